"""How often a population's 95% intervals hold the truth, over simulated cohorts.

In the part `groups`, a cohort has two groups whose mean zeta differs by 0.1. In `large` it is 200
varied people, and in `paired` 60 in two conditions, whose zeta also rises with age. Parameters
come from beta and lognormal distributions, not from the family that the population model assumes.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats

import weberfit as wf

COHORTS = {"groups": 200, "large": 30, "paired": 30}
SIZES = (12, 12, 24, 24, 60)
# Each parameter's mean and SD in the first group.
KINDS = {
    "varied": {"alpha": (0.5, 0.15), "tau": (0.055, 0.03), "zeta": (0.33, 0.14)},
    "alike": {"alpha": (0.4, 0.02), "tau": (0.05, 0.004), "zeta": (0.25, 0.02)},
}
DIFFERENCES = {"alpha": 0.0, "tau": 0.0, "zeta": 0.1}
# In `paired`: of normal scores across conditions, and zeta's rise for each year of ages 20 to 60.
CORRELATION, SLOPE = 0.6, 0.004
QUIETLY = {"jobs": 1, "progress": False}


def distribution(name: str, mean: float, sd: float) -> object:
    if name == "tau":
        shape = np.sqrt(np.log1p((sd / mean) ** 2))
        return stats.lognorm(shape, scale=mean * np.exp(-(shape**2) / 2))
    count = mean * (1 - mean) / sd**2 - 1
    return stats.beta(mean * count, (1 - mean) * count)


def groups(number: int) -> pd.DataFrame:
    kind, size = list(KINDS)[number % len(KINDS)], SIZES[number % len(SIZES)]
    sets, people = {}, []
    for side, group in enumerate("ab"):
        spread = {
            name: distribution(name, mean + side * DIFFERENCES[name], sd)
            for name, (mean, sd) in KINDS[kind].items()
        }
        simulated = wf.simulate("weber", spread, participants=size // 2, seed=2 * number + side)
        sets[group] = wf.fit(simulated.trials, "weber", seed=number, **QUIETLY)
        people.append(simulated.parameters)
    found = wf.population.fit(sets, free_repeat=False, seed=number, **QUIETLY)
    table, individuals = found.summary().set_index(["parameter", "term"]), found.individuals()
    rows = []
    for name, (mean, sd) in KINDS[kind].items():
        truths = {"mean[group=a]": mean, "sd[group=a]": sd, "group[b]": DIFFERENCES[name]}
        row = {"cohort": number, "kind": kind, "size": size, "parameter": name}
        for label, (term, truth) in zip(("mean", "sd", "difference"), truths.items(), strict=True):
            row[label] = table.loc[(name, term), "lo"] <= truth <= table.loc[(name, term), "hi"]
        own = pd.concat(people)[name].to_numpy()
        for label, column in ("shrunken", "mean"), ("separate", "separate"):
            row[label] = ((individuals[f"{name}_{column}"] - own) ** 2).mean()
        row["true_sd"], row["fitted_sd"] = sd, table.loc[(name, "sd[group=a]"), "mean"]
        row["detected"] = table.loc[(name, "group[b]"), "lo"] > 0
        rows.append(row | {"divergences": found.divergences, "warned": bool(found.notes)})
    return pd.DataFrame(rows)


def large(number: int) -> pd.DataFrame:
    spread = {name: distribution(name, *moments) for name, moments in KINDS["varied"].items()}
    trials = wf.simulate("weber", spread, participants=200, seed=1000 + number).trials
    fits = wf.fit(trials, "weber", seed=number, **QUIETLY)
    truths = {
        (name, term): truth
        for name, moments in KINDS["varied"].items()
        for term, truth in zip(("mean", "sd"), moments, strict=True)
    }
    return beside(wf.population.fit(fits, seed=number, **QUIETLY), truths, number)


def paired(number: int) -> pd.DataFrame:
    rng, age = np.random.default_rng(number), np.linspace(20, 60, 60)
    common, tables = rng.standard_normal((3, len(age))), []
    for side, condition in enumerate("ab"):
        scores = CORRELATION**0.5 * common + (1 - CORRELATION) ** 0.5 * rng.normal(
            size=common.shape
        )
        values = {}
        for (name, (mean, sd)), own in zip(KINDS["varied"].items(), scores, strict=True):
            means = mean + side * DIFFERENCES[name] + (name == "zeta") * SLOPE * (age - 40)
            values[name] = distribution(name, means, sd).ppf(stats.norm.cdf(own))
        seed = 2000 + 2 * number + side
        table = wf.simulate("weber", values, participants=len(age), seed=seed).trials.table
        tables.append(table.assign(block=table["block"] + 2 * side, condition=condition))
    trials = wf.read_trials(pd.concat(tables), reward_range=(0, 100))
    found = wf.population.fit(
        wf.fit(trials, "weber", by="condition", seed=number, **QUIETLY),
        formula="zeta ~ age",
        covariates=pd.DataFrame({"participant": trials.participants, "age": age}),
        free_repeat=False,
        seed=number,
        **QUIETLY,
    )
    truths = {}
    for name, (mean, _) in KINDS["varied"].items():
        truths[name, "mean[condition=a]"], truths[name, "condition[b]"] = mean, DIFFERENCES[name]
        truths[name, "age"], truths[name, "correlation"] = (name == "zeta") * SLOPE, CORRELATION
    return beside(found, truths, number)


def beside(found: "wf.population.Population", truths: dict, number: int) -> pd.DataFrame:
    table = found.summary().set_index(["parameter", "term"]).loc[list(truths)].reset_index()
    flaws = {"divergences": found.divergences, "warned": bool(found.notes)}
    return table.assign(truth=list(truths.values()), cohort=number, **flaws)


def report_terms(table: pd.DataFrame) -> None:
    """A bias shows in the mean error long before it shows in the count."""
    held = table["truth"].between(table["lo"], table["hi"])
    table = table.assign(cohorts=1, held=held, error=table["mean"] - table["truth"])
    terms = table.groupby(["parameter", "term"])
    counts = terms[["cohorts", "held", "warned", "divergences"]].sum()
    errors = terms["error"].agg(bias="mean", bias_se="sem", scatter="std")
    print(pd.concat([counts, errors, terms["sd"].mean()], axis=1).round(4).to_string(), "\n")


def report_groups(table: pd.DataFrame) -> None:
    table = table.assign(cohorts=1, closer=table["shrunken"] < table["separate"])
    counts = ["cohorts", "mean", "sd", "difference", "closer", "detected", "warned", "divergences"]
    for keys in ["parameter"], ["parameter", "kind", "size"]:
        cells = table.groupby(keys)
        errors = np.sqrt(cells[["shrunken", "separate"]].mean()).add_suffix("_rmse")
        spreads = cells[["true_sd", "fitted_sd"]].median()
        print(pd.concat([cells[counts].sum(), errors, spreads], axis=1).round(3).to_string(), "\n")


def planned_power() -> None:
    """What `group_power` predicts for the share of cohorts in which zeta is `detected`."""
    for kind, moments in KINDS.items():
        spread = {name: distribution(name, *pair) for name, pair in moments.items()}
        sizes = sorted({size // 2 for size in SIZES})
        print(
            kind,
            wf.analysis.group_power(DIFFERENCES["zeta"], parameters=spread, participants=sizes),
        )


def main(part: str | None = None, record: Path | str | None = None) -> None:
    """With a file to `record` a part in, one that was stopped goes on where it was."""
    for name in [part] if part else COHORTS:
        cohort = {"groups": groups, "large": large, "paired": paired}[name]
        done = [pd.read_csv(record)] if record and Path(record).exists() else []
        for number in range(done[0]["cohort"].nunique() if done else 0, COHORTS[name]):
            done.append(cohort(number))
            if record:
                pd.concat(done).to_csv(record, index=False)
        if name == "groups":
            report_groups(pd.concat(done))
            planned_power()
        else:
            report_terms(pd.concat(done))


if __name__ == "__main__":
    main(*sys.argv[1:])
