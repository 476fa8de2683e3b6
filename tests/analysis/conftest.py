import pytest
from scipy import stats

import weberfit as wf


@pytest.fixture(scope="session")
def noisy_study():
    return wf.simulate("weber", {"zeta": 0.45}, participants=16, seed=1)


@pytest.fixture(scope="session")
def noisy_fits(noisy_study):
    return wf.fit(noisy_study.trials, ["exact", "weber"])


@pytest.fixture(scope="session")
def unrecorded_fits(noisy_study):
    table = noisy_study.trials.table.drop(columns=["reward_0", "reward_1"])
    return wf.fit(wf.read_trials(table, reward_range=(0, 100)), ["exact", "weber"])


def _shrinking(p, memory, trial):
    memory.count += 1
    rate = max(p.least_rate, 1 / memory.count)
    return wf.update(wf.arm(trial.reward, rate, p.kappa), wf.arm(1 - trial.reward, rate, p.kappa))


@pytest.fixture(scope="session")
def own_model():
    parameters = {"least_rate": stats.uniform(0.1, 0.8), "kappa": stats.uniform(0, 0.8)}
    return wf.Model("<b>$own$</b>", _shrinking, parameters, memory={"count": 0.0})
