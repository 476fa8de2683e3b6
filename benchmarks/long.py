"""Long data: how a fit's cost grows with the trials, and whether its stated error holds."""

import time
from unittest import mock

import numpy as np
from scipy.special import logsumexp

import weberfit as wf
from benchmarks._shared import shared_folder
from weberfit.fitting.evidence import long_data
from weberfit.fitting.filter.likelihood import Likelihood

HUMAN_LIKE = {"alpha": 0.5, "tau": 0.04, "zeta": 0.4}
SLOW = {"alpha": 0.08, "tau": 0.01, "zeta": 0.08}
SHAPES = [(1, 1440), (10, 500), (1, 5000), (100, 500), (1, 50_000)]
SEEDS = 10


def learner(model, parameters, blocks, trials, **design):
    design |= {"participants": 1, "blocks": blocks, "trials": trials}
    return wf.simulate(model, parameters, **design).trials


def joined(study, trials, arms=2):
    """Real people, one after another, as if they were one."""
    path = shared_folder() / "data" / study / "trials.csv"
    table = wf.read_trials(path, arms=arms).table.iloc[:trials]
    blocks = table.groupby(["participant", "block"], sort=False, observed=True).ngroup()
    return wf.read_trials(table.assign(participant="joined", block=blocks), arms=arms)


def timed(trials, model, seed=0, **settings):
    start = time.process_time()
    [fit] = wf.fit(trials, model, seed=seed, jobs=1, progress=False, **settings).each
    return fit, time.process_time() - start


def report_cost(name, trials, model, seeds):
    fits, seconds = zip(*(timed(trials, model, seed) for seed in range(seeds)), strict=True)
    print(
        f"{name}, {model}: {np.mean(seconds):.1f} CPU-s, {[fit.status for fit in fits]}, "
        f"error {np.mean([fit.log_evidence_se for fit in fits]):.2f}, "
        f"means {fits[0].statistics[:, 0].round(4)}",
        flush=True,
    )


def cost():
    timed(learner("weber", HUMAN_LIKE, 1, 10), "weber")
    for shape in SHAPES:
        report_cost(f"simulated, {shape}", learner("weber", HUMAN_LIKE, *shape), "weber", 3)
    for length in 5000, 50_000:
        report_cost(f"real, {length} trials", joined("clinical", length), "weber", 1)


def million():
    trials = learner("weber", HUMAN_LIKE, 1, 1_000_000)
    for model in "exact", "weber":
        report_cost("simulated, a million trials", trials, model, 1)


def scatter():
    """Against importance sampling with as many particles as the whole data need."""
    cases = {
        "one block": (learner("weber", HUMAN_LIKE, 1, 4000), "weber"),
        "slow learner": (learner("weber", SLOW, 1, 4000), "weber"),
        "no noise": (learner("exact", {"alpha": 0.5, "tau": 0.08}, 8, 500), "weber"),
        "wrong noise": (learner("weber", HUMAN_LIKE, 8, 500), "white"),
        "real, two arms": (joined("lab", 4000), "weber"),
        "real, three arms": (joined("three_arms", 4000, arms=3), "weber"),
    }
    for name, (trials, model) in cases.items():
        with mock.patch.object(long_data, "LONG_TRIALS", len(trials)):
            reference, slow = timed(trials, model)
        fits, seconds = zip(*(timed(trials, model, seed) for seed in range(SEEDS)), strict=True)
        gaps = np.array([fit.log_evidence for fit in fits]) - reference.log_evidence
        errors = np.hypot([fit.log_evidence_se for fit in fits], reference.log_evidence_se)
        means, sds = np.array([fit.statistics.T[:2] for fit in fits]).swapaxes(0, 1)
        shifts = (means - reference.statistics[:, 0]) / reference.statistics[:, 1]
        widths = np.mean(sds / reference.statistics[:, 1])
        print(
            f"{name}: {sum(fit.status == 'ok' for fit in fits)} of {SEEDS} ok, mean gap "
            f"{gaps.mean():.2f}, RMS z {np.sqrt(np.mean((gaps / errors) ** 2)):.2f}, RMS shift "
            f"{np.sqrt(np.mean(shifts**2)):.2f} SD, SDs {widths:.2f}"
            f" times; {np.mean(seconds):.1f} CPU-s against {slow:.1f} ({reference.status})",
            flush=True,
        )


def drift():
    """A small bias for each trial would add up. Blocks are independent, which gives the truth."""
    cases = {"simulated": learner("weber", HUMAN_LIKE, 100, 500), "real": joined("online", 20_000)}
    for name, trials in cases.items():
        fits = [timed(trials, "weber", seed, priors=HUMAN_LIKE)[0] for seed in range(5)]
        rows = np.arange(len(trials))
        likelihood = Likelihood.of(wf.model("weber"), trials.arrays, rows, {})
        values = np.tile([HUMAN_LIKE[own] for own in likelihood.parameter_index.names], (32, 1))
        blocks = likelihood.estimate(values, 2048, np.random.default_rng(0))
        truth = (logsumexp(blocks, axis=0) - np.log(len(blocks))).sum()
        print(
            f"{name}, {len(trials)} trials, fixed parameters: off by "
            f"{[round(fit.log_evidence - float(truth), 2) for fit in fits]}, with stated errors of "
            f"{[round(fit.log_evidence_se, 2) for fit in fits]}, {[fit.status for fit in fits]}; "
            f"the truth's is {np.sqrt(blocks.var(axis=0).sum() / len(blocks)):.2f}",
            flush=True,
        )


def main(part=None):
    for run in scatter, drift, cost, million:
        if part in (None, run.__name__):
            run()
