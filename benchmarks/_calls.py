"""Every public call, a line each, by part. A line that starts with `given` is not timed.

`n` is the number of people or agents' games, `out` an empty folder, and `study` simulated trials.
"""

CALLS = {
    "data": """
        wf.simulate("weber+decay", participants=n, task="volatile-random").trials
        wf.simulate("white", schedule=study).trials
        study.to_csv(out / "study.csv")
        study.save(out / "study.parquet")
        wf.read_trials(out / "study.csv")
        wf.read_trials(out / "study.parquet")
        wf.read_trials(study.table)
        study.behaviour("group")
        study.take(study.groups()[0].rows)
        analysis.learning_rates(study)
        analysis.learning_rates(study, each_block=True)
    """,
    "fits": """
        wf.fit(study, "exact")
        wf.fit(study, "weber+kalman+lapse")
        wf.fit(study, by="group", verdict=False)
        fits = wf.fit(study, by="group")
        fits.summary()
        fits.parameters()
        fits.rivals.table
        compared = fits.compare()
        compared.monte_carlo()
        compared.between_groups()
        compared.fixed_effects()
        compared.families({"noise": ["white", "weber"], "none": ["exact"]}).table
        wf.compare_models(fits.summary(), by="group").table
        fits.posterior("weber")
        fits.save(out / "fits")
        wf.load(out / "fits")
        paths = fits.trajectories("weber")
        counts = fits.non_greedy(paths)
        wf.write_results(fits, out / "results")
        report.write_comparison({"fits": fits}, out / "compared")
        draw(plots.verdict(fits))
        draw(plots.weber_fractions(fits))
        draw(plots.evidence(fits))
        draw(plots.parameter(fits, "weber", "alpha"))
        draw(plots.model_frequencies(compared))
        draw(plots.fixed_effects(compared))
        draw(plots.sensitivity(compared))
        draw(plots.value_trajectory(paths))
        draw(plots.noise_share(counts))
    """,
    "checks": """
        fits = wf.fit(study, "exact,weber")
        analysis.predictive_checks(fits, "exact")
        analysis.predictive_checks(fits, one_step=True, held_out=False)
        checks = analysis.predictive_checks(fits)
        analysis.noise_free_floor(fits)
        curve = analysis.performance_by_noise(fits, bins=3, repeats=1)
        recovery = analysis.recover(fits, repeats=1)
        report.write_recovery(recovery, out / "recovery")
        plan = analysis.recover(None, "weber", participants=n, trials=[11, 23])
        draw(plots.stay_by_reward(checks))
        draw(plots.reward_weights(checks))
        draw(plots.observed_against_predicted(checks))
        draw(plots.held_out_scores(checks))
        draw(plots.performance_curve(curve))
        draw(plots.recovered_parameter(recovery))
        draw(plots.trade_off(recovery))
        draw(plots.noise_floor(recovery))
        draw(plots.confusion_matrix(recovery))
        draw(plots.trials_needed(plan))
        twice = wf.simulate(participants=n, plays=2, bias_share=0.5).trials
        analysis.repeated_blocks(twice)
        split = analysis.bias_and_variance(wf.fit(twice, "weber"))
        draw(plots.agreement_by_share(split))
        draw(plots.agreement_by_person(split))
    """,
    "population": """
        fits = wf.fit(study, "weber")
        found = population.fit(fits, formula="zeta ~ group", free_repeat=False)
        found.summary()
        found.individuals()
        population.compare({"one": found, "same": found})
        report.write_population(found, out / "population")
        population.load(out / "population")
        draw(plots.population_difference(found))
        draw(plots.population_groups(found))
        draw(plots.shrinkage(found))
        population.joint_model(fits)
        population.latent_model(fits, study.participants[0])
        population.particle_model(fits, study.participants[0])
    """,
    "planning": """
        fits = wf.fit(study, "weber")
        analysis.split_half(fits)
        analysis.group_power(0.1, players=n + 20, blocks=3, trials=43)
    """,
    "networks": """
        bandit = rnn.train("volatile", 11, noise=0.5, updates=10 * n)
        weather = rnn.train("weather", 11, noise=1, updates=2 * n)
        bandit.save(out / "networks")
        rnn.load(out / "networks")
        bandit.play("drifting", n)
        bandit.play(yoke=study)
        recording = bandit.record("reversal", n)
        recording.save_activity(out / "activity.npz")
        curves = analysis.reversal_curves(recording.trials)
        analysis.reversal_speeds(curves)
        analysis.decoded_trajectories(recording)
        analysis.noise_by_update(bandit, recording)
        forecasts = weather.forecast(7, 30 * n, activity=True)
        analysis.ideal_observer(forecasts.trials)
        analysis.psychophysical_kernels(forecasts.trials)
        analysis.cue_reliabilities(forecasts.trials)
        analysis.activity_components(forecasts)
        analysis.output_by_cue(weather.forecast(7, 30 * n, repeated=True, activity=True))
        analysis.input_geometry(weather)
        beside = analysis.compare_networks({"ours": bandit}, games=1 + n // 50, quick=True)
        rnn.borrow(bandit.module(1))
        wf.compare_agents({"coin": lambda turn: [0.5, 0.5]}, study, out / "agents")
        draw(plots.network_earnings(beside.table))
        given played = recording.trials.table
        draw(plots.learning_curves(bandit))
        fitted = analysis.fit_networks(study, "exact", updates=100)
        draw(plots.prediction_gaps(fitted))
        report.write_network_fits(fitted, out / "fitted")
        noise = analysis.network_noise(fitted, study)
        report.write_network_noise(noise, out / "noise")
        draw(plots.mean_curves(played, "trial", "correct", "participant"))
        draw(plots.mean_dots(played, "participant", "reward"))
        draw(plots.mean_matrix(played, "trial", "block", "correct"))
    """,
    "controller": """
        task = rnn.controller.train_task(input_noise=2, updates=n)
        rnn.controller.task_from_module(task.module(), 2, input_noise=2, start_sd=0.1)
        activity = task.run(100 * n)
        task.psychometric(trials=100 * n)
        given motion, payoff = rnn.controller.Motion(37, 2), rnn.controller.Payoff(0.002)
        rnn.controller.fixed_lengths(motion, payoff)
        rnn.controller.optimal_rule(motion, payoff)
        trained = rnn.controller.train(task, [0.002], trials=20 * n)
        played = trained.play(100 * n)
        trained.score(100 * n)
        trained.save(out / "controllers")
        rnn.controller.load(out / "controllers")
        draw(plots.chronometric(played))
        draw(plots.steps_by_cost(trained))
        draw(plots.stopping_boundary(trained, 0.002))
        draw(plots.unit_activity(activity))
    """,
}

COMMANDS = """
    simulate --participants {n} --blocks 3 --trials 43 --out {out}/simulated.csv
    check {study}
    fit {study} --out {out}/fits
    compare {out}/fits --out {out}/compared
    recover {out}/fits --models weber --repeats 1 --out {out}/recovery
    population {out}/fits --out {out}/population
    reliability {out}/fits --out {out}/reliability
    power --difference 0.1 --players {players} --out {out}/power
    rnn train --task volatile --agents 11 --updates {n}0 --out {out}/networks
    rnn play {out}/networks --task reversal --games {n} --out {out}/played.csv
    agents {study} --agent ours={out}/networks --quick --out {out}/agents
    rnn fit {study} --out {out}/fitted
    rnn noise {out}/fitted {study} --out {out}/noise
    simulate --participants {n} --plays 2 --bias-share 0.5 --out {out}/twice.csv
    fit {out}/twice.csv --models exact,weber --out {out}/twice
    simulate --participants {n} --task daw --blocks 1 --trials 129 --out {out}/arms.csv
    fit {out}/arms.csv --out {out}/arms
"""
