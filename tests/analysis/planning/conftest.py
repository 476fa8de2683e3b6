import pandas as pd
import pytest
from scipy import stats

import weberfit as wf
from tests.fitting.population.conftest import cohort, sessions  # noqa: F401


@pytest.fixture(scope="session")
def perseverers():
    """Default fits of noise-free players who repeat their choices, whose best model is a rival."""
    truth = {"alpha": stats.uniform(0.15, 0.3), "tau": 0.1, "repeat": stats.uniform(1, 1.5)}
    design = {"participants": 10, "trials": 60, "feedback": "complete"}
    return wf.fit(wf.simulate("exact+repeat", truth, **design).trials, progress=False)


@pytest.fixture(scope="session")
def two_by_two():
    """Two visits with two tasks each. People keep their alpha in one task, and not in the other."""
    alpha, tables = stats.uniform(0.1, 0.8).ppf([(i + 0.5) / 12 for i in range(12)]), []
    for number, (visit, task) in enumerate((v, t) for v in "ab" for t in ("kept", "reversed")):
        own = alpha[::-1] if (visit, task) == ("b", "reversed") else alpha
        played = wf.simulate("exact+tau=0.05", {"alpha": own}, participants=12, seed=number)
        table = played.trials.table
        tables.append(table.assign(block=table["block"] + 2 * number, visit=visit, task=task))
    return wf.read_trials(pd.concat(tables), reward_range=(0, 100))
