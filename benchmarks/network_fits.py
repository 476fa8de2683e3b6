"""Networks fitted to choices: recovery of noise, the filter's speed, prediction, and people.

`network_fits:recovery`, `:information`, `:calibration`, `:speed`, `:prediction` and `:people` run
one part each.
"""

import time
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import softmax

import weberfit as wf
from benchmarks._shared import shared_folder
from benchmarks.training import has_networks
from weberfit.analysis.network_fits.filter import NetworkLikelihood
from weberfit.analysis.network_fits.noise import _noise_prior
from weberfit.analysis.network_fits.sequences import sequences_of, sittings_of
from weberfit.fitting.replay import StudyReplay
from weberfit.rnn.weights import weights_at
from weberfit.runtime.compiled.compiling import cache_folder
from weberfit.runtime.compiled.lanes import WIDTH

QUIET = {"jobs": 1, "progress": False}
READING = {"three_arms": {"arms": 3}, "gains_losses": {"reward_range": (-1, 1)}}
STUDIES = "clinical", "online", "lab", "binary", "three_arms", "four_arms", "pairs", "gains_losses"


@cache
def trained(agents, cell="elman", updates=50_000, seed=2):
    kept = cache_folder() / "benchmark-networks" / f"noisy-{cell}-{seed}"
    settings = {"noise": 0.5, "cell": cell, "updates": updates, "seed": seed}
    return wf.rnn.train("drifting", agents, keep=kept, jobs=1, **settings)


def timed(work, *arguments, **keywords):
    start = time.process_time()
    return work(*arguments, **keywords), time.process_time() - start


def plays():
    """Networks that were trained with noise 0.5 play 160 trials with other noise."""
    designs = [(50, "elman", 50_000, *own) for own in (("restless", 2), ("drifting", 1))]
    designs += [(30, cell, 10_000, "restless", 2) for cell in ("gru", "lstm")]
    for agents, cell, updates, task, games in designs:
        networks = trained(agents, cell, updates, seed=3)
        for noise in 0, 0.5, 1:
            played = networks.perturbed(noise=noise).play(task, games, 160 // games, jobs=1)
            yield f"{cell}, {games} x {160 // games} {task}, noise {noise}", noise, networks, played


def median(values):
    """With its bootstrap standard error."""
    again = np.median(np.random.default_rng(0).choice(values, (2000, len(values))), axis=1)
    return f"{np.median(values):.3f} ± {again.std():.3f}"


def recovery():
    """The default fit."""
    for label, noise, networks, played in plays():
        found, seconds = timed(wf.analysis.network_noise, networks, played, **QUIET)
        table, agents = found.summary(), len(networks)
        held = (table["noise_lo"] <= noise) & (noise <= table["noise_hi"])
        print(
            f"{label}: median {median(table['noise_mean'])}, pooled "
            f"{found.players['pooled_noise'].median():.3f}, posterior SD "
            f"{table['noise_sd'].median():.2f}, {held.sum()} of {agents} intervals hold it, "
            f"{(table['status'] == 'ok').sum()} ok; lead {found.players['lead'].median():.1f}; "
            f"{seconds / agents:.2f} CPU-s an agent",
            flush=True,
        )


def information():
    """What the choices say of the noise at the true gain of 1, on a grid, with and without priors.

    A fault in the filter would show in the pooled estimate, which no prior pulls.
    """
    grid, rng = np.arange(2 * WIDTH) * 0.05, np.random.default_rng(0)
    values, flat = np.c_[grid, np.ones_like(grid)], np.linspace(0, grid[-1], 500)

    def means(curves, draws):
        return softmax([np.interp(draws, grid, own) for own in curves], axis=1) @ draws

    for label, _, networks, played in plays():
        curves, settings = [], networks.settings
        for agent, group in enumerate(played.groups()):
            own = played.take(group.rows)
            choices = sequences_of(settings, own.arrays, sittings_of(own))
            weights = weights_at(networks.weights, agent)
            filters = NetworkLikelihood(settings, weights, False, choices).filter()
            curves.append(filters.run(values, np.full(2, 128), rng).by_block.sum(axis=1))
        curves = np.array(curves)
        default = _noise_prior(networks).values(stats.norm.ppf(np.linspace(0, 1, 502)[1:-1]))
        default = default[default <= grid[-1]]
        pooled = means(rng.choice(curves, (200, len(curves))).sum(axis=1), flat)
        print(
            f"{label}: default prior {median(means(curves, default))}, flat prior "
            f"{median(means(curves, flat))}; pooled {means([curves.sum(axis=0)], flat)[0]:.3f} ± "
            f"{pooled.std():.3f}; 0.5 is likelier than 0 for "
            f"{(curves[:, 10] > curves[:, 0]).sum()} of {len(curves)}",
            flush=True,
        )


def calibration(count=600):
    """Where noise and gain are drawn from their priors, intervals must hold them at their rate."""
    networks, rng, rows = trained(10), np.random.default_rng(0), []
    for seed in range(count):
        truth = {
            "noise": rng.rayleigh() * (rng.random() > 0.2),
            "gain": stats.fisk(4).rvs(random_state=rng),
        }
        weights = {name: stack[[seed % 10]] for name, stack in networks.weights.items()}
        reader = replace(networks, agents=(1,), weights=weights)
        player = replace(reader, weights=weights | {"output": weights["output"] * truth["gain"]})
        played = player.perturbed(noise=truth["noise"]).play("restless", 1, 80, seed=seed, jobs=1)
        (fit, _) = wf.analysis.network_noise(reader, played, seed=seed, **QUIET).fits.each
        for name, draws in zip(fit.parameters, fit.draws.T, strict=True):
            # A true 0 takes a random place among the draws that are 0.
            below, at = (fit.weights @ own for own in (draws < truth[name], draws == truth[name]))
            rows.append((name, below + rng.random() * at))
    for name, ranks in pd.DataFrame(rows).groupby(0)[1]:
        print(
            f"{name}: 95% intervals hold {ranks.between(0.025, 0.975).mean():.1%} of {count}, and "
            f"50% intervals {ranks.between(0.25, 0.75).mean():.1%}; the ranks are uniform with "
            f"p = {stats.kstest(ranks, 'uniform').pvalue:.2f}"
        )


def speed(runs=128):
    """The time to a log likelihood of unit variance, which is its variance times its time."""
    import torch

    from benchmarks._torch_filter import torch_filter

    torch.set_num_threads(1)
    torch.manual_seed(0)
    for cell, updates in ("elman", 50_000), ("gru", 10_000), ("lstm", 10_000):
        networks = trained(1, cell, updates)
        settings, played = networks.settings, networks.play("restless", 2, 80, jobs=1)
        choices = sequences_of(settings, played.arrays, sittings_of(played))
        ours = NetworkLikelihood(settings, weights_at(networks.weights, 0), False, choices).filter()
        values, rng = np.tile([0.5, 1.0], (4 * runs, 1)), np.random.default_rng(0)
        ours.run(values[:16], np.array([48]), rng)
        found, seconds = timed(ours.run, values, np.full(len(values) // 16, 48), rng)
        fused = found.by_block.sum(axis=1)
        arguments = networks.module(1), settings.units, choices, 0.5, 1.0, 48
        # Torch is quickest with about this many filters side by side, which fit in the cache.
        parts, slow = zip(
            *(timed(torch_filter, *arguments, 32) for _ in range(runs // 16)), strict=True
        )
        plain = np.concatenate(parts)
        costs = seconds / len(fused), sum(slow) / len(plain)
        means = [
            np.log(np.mean(np.exp(own - fused.mean()))) + fused.mean() for own in (fused, plain)
        ]
        print(
            f"{cell}, 48 particles: log likelihood {means[0]:.2f}, torch {means[1]:.2f}; variance "
            f"{fused.var():.3f}, torch {plain.var():.3f}; {1000 * costs[0]:.2f} ms, torch "
            f"{1000 * costs[1]:.2f}; {costs[1] * plain.var() / (costs[0] * fused.var()):.1f} times "
            "as fast at equal error",
            flush=True,
        )


def study(name):
    return wf.read_trials(shared_folder() / "data" / name / "trials.csv", **READING.get(name, {}))


def prediction(*names):
    """Held-out losses with the default settings."""
    for name in names or STUDIES:
        fitted, seconds = timed(wf.analysis.fit_networks, study(name), **QUIET)
        print(f"\n{name}, {seconds:.0f} CPU-s. {' '.join(fitted.notes)}\n{fitted}", flush=True)


def doubles(trials, model):
    """Simulated players on the people's own games, with their posterior means under a model."""
    table = wf.fit(trials, model, precision=0.3, **QUIET).summary()
    means = {name[:-5]: table[name].to_numpy() for name in table if name.endswith("_mean")}
    return wf.simulate(model, means, schedule=StudyReplay.of(trials, 0).trials).trials


def people(*names):
    """People's noise, beside that of simulated players who go through the same two steps."""
    for name in names or ("online", "lab"):
        trials = study(name)
        groups = {model: doubles(trials, model) for model in ("exact+kernel", "weber+kernel")}
        for group, players in ({"people": trials} | groups).items():
            for settings in {}, {"noise": 0.1}:
                fitted = wf.analysis.fit_networks(players, [], **settings, **QUIET)
                found, seconds = timed(wf.analysis.network_noise, fitted, players, **QUIET)
                table, lead = found.summary(), found.players["lead"]
                low, median, high = table["noise_mean"].quantile([0.25, 0.5, 0.75])
                print(
                    f"{name}, {group}, trained with noise {settings.get('noise', 0)}: loss "
                    f"{fitted.losses['network'].mean():.4f}; noise {median:.3f} [{low:.3f}, "
                    f"{high:.3f}], SD {table['noise_sd'].median():.3f}, gain "
                    f"{table['gain_mean'].median():.2f}; lead {lead.mean():.2f} ± {lead.sem():.2f}"
                    f"; {(table['status'] != 'ok').sum()} not ok; {seconds:.0f} CPU-s",
                    flush=True,
                )


def main(*parts):
    if has_networks():
        for part in parts or (
            "recovery",
            "information",
            "calibration",
            "speed",
            "prediction",
            "people",
        ):
            globals()[part]()
