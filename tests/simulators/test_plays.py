import numpy as np
import pandas as pd
import pytest

import weberfit as wf

WHITE = {"alpha": 0.0, "sigma": 0.1}  # whose values' steps are the noise itself


def noise(simulation, *shape):
    return np.diff(simulation.values.reshape(*shape), axis=-2) / 0.1


def correlation(one, other):
    return np.corrcoef(one.ravel(), other.ravel())[0, 1]


@pytest.mark.parametrize("share", [0, 0.3, 1])
def test_plays_have_a_share_of_the_noise_in_common(share):
    size = {"participants": 50, "blocks": 2, "trials": 41, "arms": 3, "plays": 3}
    steps = noise(wf.simulate("white", WHITE, **size, bias_share=share), 50, 3, 2, 41, 3)
    assert steps.std() == pytest.approx(1, abs=0.02)
    assert correlation(steps[:, 0], steps[:, 2]) == pytest.approx(share, abs=0.03)
    for axis in 0, 2, 3, 4:  # nothing is common to people, sequences, trials or arms
        assert abs(correlation(steps, np.roll(steps, 1, axis))) < 0.03


def test_common_noise_follows_a_schedules_swapped_arms():
    once = wf.simulate(participants=1, blocks=1, trials=41).trials.table
    swapped = once.assign(block=2, choice=1 - once["choice"])
    swapped = swapped.rename(columns={"reward_0": "reward_1", "reward_1": "reward_0"})
    schedule = pd.concat([once, swapped], ignore_index=True)
    simulation = wf.simulate("white", WHITE, schedule=schedule, participants=20, bias_share=1)
    steps = noise(simulation, 20, 2, 41, 2)
    np.testing.assert_allclose(steps[:, 0], steps[:, 1, :, ::-1], atol=1e-4)
    assert abs(correlation(steps[1:], steps[:-1])) < 0.1


def test_the_command_writes_repeated_offers_and_rewards(cli, tmp_path):
    design = "--task", "selection", "--trials", 90, "--blocks", 2, "--participants", 3
    code, _ = cli(
        "simulate", *design, "--plays", 2, "--bias-share", 0.4, "--out", tmp_path / "s.csv"
    )
    table = pd.read_csv(tmp_path / "s.csv").fillna(-1)
    games = table.filter(regex="offered|reward_").to_numpy().reshape(3, 2, 2, -1)
    assert code == 0 and (games[:, 0] == games[:, 1]).all()
    assert (games[:, :, 0] != games[:, :, 1]).any() and (games[0] != games[1]).any()
    assert {*pd.read_csv(tmp_path / "s_parameters.csv")["bias_share"]} == {0.4}


def test_bad_designs_are_refused():
    schedule = wf.simulate(participants=2).trials
    for settings, message in [
        ({"bias_share": 0.5}, "Set plays"),
        ({"plays": 0}, "plays must be"),
        ({"plays": 2, "bias_share": 1.5}, "from 0 to 1"),
        ({"plays": 2, "bias_share": float("nan")}, "from 0 to 1"),
        ({"plays": 10**9}, "limit"),
        ({"schedule": schedule, "plays": 2}, "Leave them out"),
        ({"schedule": schedule, "bias_share": 0.5}, "has none"),
    ]:
        with pytest.raises(wf.WeberfitError, match=message):
            wf.simulate(**settings)
