"""How often two groups of networks of one recipe differ in zeta, by a 95% interval.

Each split draws two groups from 50 networks, yokes both to the same simulated people, and contrasts
them with the ordinary `fit` and a quick `population`. `python -m benchmarks agents:SPLITS` sets the
number of splits.
"""

import time
from dataclasses import replace

import numpy as np
from scipy import stats

import weberfit as wf
from weberfit.runtime.compiled.compiling import cache_folder

_PEOPLE = 12
# Agents in a group, and whether each counts once.
_DESIGNS = (1, False), (2, True), (4, True), (12, True)


def _some(networks, places):
    return replace(
        networks,
        agents=tuple(networks.agents[place] for place in places),
        weights={name: stack[places] for name, stack in networks.weights.items()},
        curves=networks.curves[places],
    )


def _differ(groups, people, nested, seed):
    sets = {}
    for name, networks in zip("ab", groups, strict=True):
        table = networks.play(yoke=people, seed=seed, jobs=1).table
        table = table if nested else table.drop(columns=["agent", "yoked_to"])
        trials = wf.read_trials(table, reward_range=people.reward_range)
        sets[name] = wf.fit(trials, "weber", seed=seed, jobs=1, progress=False)
    found = wf.population.fit(
        sets, free_repeat=False, quick=True, seed=seed, jobs=1, progress=False
    )
    row = found.summary().set_index(["parameter", "term"]).loc["zeta", "group[b]"]
    return row["lo"] > 0 or row["hi"] < 0, row["hi"] - row["lo"]


def main(splits="60") -> None:
    """Print the share of splits whose interval leaves out 0, which should be 5% at most."""
    kept = cache_folder() / "benchmark-networks" / "noisy-drifting"
    networks = wf.rnn.train("drifting", agents=50, noise=0.5, keep=kept, jobs=1)
    for size, nested in _DESIGNS:
        rng, start, found = np.random.default_rng(size), time.process_time(), []
        for seed in range(int(splits)):
            people = wf.simulate(participants=_PEOPLE, seed=seed).trials
            places = rng.permutation(len(networks))[: 2 * size].reshape(2, size)
            found.append(_differ([_some(networks, own) for own in places], people, nested, seed))
        alarms, widths = np.transpose(found)
        lo, hi = stats.binomtest(int(alarms.sum()), len(alarms)).proportion_ci()
        print(
            f"{size} against {size}, {'each agent' if nested else 'each play'} counted once: "
            f"{alarms.sum():.0f} of {len(alarms)} differ [{lo:.0%}, {hi:.0%}]; median width "
            f"{np.median(widths):.2f}; {time.process_time() - start:.0f} CPU-s",
            flush=True,
        )
