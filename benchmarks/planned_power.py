"""What `power` predicts, beside how often population fits of simulated studies find the effect.

`python -m benchmarks planned_power:N` runs N studies of each kind, with the effect and without.
Their zetas are beta distributed, which is not the family that either model assumes.
"""

import numpy as np
import pandas as pd
from scipy import stats

import weberfit as wf

STUDIES = 20
CORRELATION, DIFFERENCE, STABILITY = 0.5, 0.1, 0.5
PEOPLE = {"correlation": 40, "within": 24}
SPREADS = {
    "alpha": stats.beta(5, 5),
    "tau": stats.lognorm(0.5, scale=0.05),
    "zeta": stats.beta(4, 7),
}
QUIET = {"jobs": 1, "progress": False}


def related(correlation: float, people: int, rng: np.random.Generator) -> np.ndarray:
    """(2, people) standard normal numbers."""
    return rng.multivariate_normal([0, 0], [[1, correlation], [correlation, 1]], people).T


def study(kind: str, size: float, seed: int) -> pd.Series:
    """The effect's row in the population of one study."""
    rng, people = np.random.default_rng(seed), PEOPLE[kind]
    scores = {
        name: related(STABILITY if kind == "within" else size, people, rng) for name in SPREADS
    }
    truth = {name: own.ppf(stats.norm.cdf(scores[name])) for name, own in SPREADS.items()}
    truth["zeta"][1] += size
    tables = []
    for side in range(2 if kind == "within" else 1):
        values = {name: pair[side] for name, pair in truth.items()}
        table = wf.simulate("weber", values, participants=people, seed=2 * seed + side).trials.table
        x = side if kind == "within" else scores["zeta"][1].repeat(len(table) // people)
        tables.append(table.assign(block=table["block"] + 2 * side, x=x))
    trials = wf.read_trials(pd.concat(tables), reward_range=(0, 100))
    fits = wf.fit(trials, "weber", by="x" if kind == "within" else None, seed=seed, **QUIET)
    formula = None if kind == "within" else "zeta ~ x"
    found = wf.population.fit(fits, formula=formula, free_repeat=False, quick=True, **QUIET)
    return found.summary().set_index(["parameter", "term"]).loc["zeta", *found.effects("zeta")]


def main(studies: int | str = STUDIES) -> None:
    effects = {
        "correlation": (CORRELATION, {"correlation": CORRELATION}),
        "within": (DIFFERENCE, {"difference": DIFFERENCE, "within": True, "stability": STABILITY}),
    }
    seeds = iter(range(4 * int(studies)))
    for kind, (size, effect) in effects.items():
        planned = wf.analysis.power(
            **effect, parameters=SPREADS, participants=PEOPLE[kind], **QUIET
        )
        predicted = planned.table.iloc[0]
        real, null = (
            pd.DataFrame([study(kind, own, next(seeds)) for _ in range(int(studies))])
            for own in (size, 0.0)
        )
        print(
            f"{kind}, {PEOPLE[kind]} people: predicted {predicted['power']:.0%}, "
            f"found in {(real['lo'] > 0).sum()} of {studies}; with no effect, in "
            f"{((null['lo'] > 0) | (null['hi'] < 0)).sum()} of {studies}. The effect over its "
            f"error: predicted {size / predicted['standard_error']:.2f}, "
            f"found {(z := real['mean'] / real['sd']).mean():.2f} +- {z.sem():.2f}; with no "
            f"effect its SD is {(null['mean'] / null['sd']).std():.2f}.",
            flush=True,
        )
