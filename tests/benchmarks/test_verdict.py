"""The verdict's benchmark counts and prints made-up verdicts rightly."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from benchmarks import verdict

NOISY = {
    "verdict": "noisy",
    "lead": 1,
    "lead_se": 0.2,
    "zeta": 0.27,
    "zeta_lo": 0.2,
    "zeta_hi": 0.3,
    "noise": "weber",
    "n": 34,
    "more": 0,
}
CLEAN = NOISY | {"verdict": "noise-free", "zeta": 0.02, "zeta_lo": 0.0, "zeta_hi": 0.05}
CHANCE = dict.fromkeys(NOISY, np.nan) | {"verdict": "chance"}


@pytest.fixture
def printed(monkeypatch, capsys):
    """The rows of a part, whose fits give these verdicts in turn."""

    def run(command, *verdicts):
        given = iter(verdicts)

        def judge(trials, *_, **__):
            found = pd.DataFrame([next(given)])
            people = pd.concat([found] * len(trials.participants))
            return SimpleNamespace(table=found, people=people), 1

        monkeypatch.setattr(verdict, "timed_verdict", judge)
        verdict.main(*command.split(":"))
        assert next(given, None) is None
        return [line[2:-2].split(" | ") for line in capsys.readouterr().out.splitlines()[3:]]

    return run


def test_controls_are_held_to_their_targets(printed):
    high = CLEAN | {"zeta_lo": 0.1}
    rows = printed("controls:thompson:lab:people=2:seeds=4", NOISY, CLEAN, high, CHANCE)
    assert [row[6] for row in rows] == ["**no**", "yes", "**no**", "yes"]
    assert rows[0][1:6] == ["lab, 2 x 448", "noisy", "+1.00 ± 0.20", "0.27 [0.20, 0.30]", "0.00"]
    assert rows[3][2:5] == ["chance", "", ""]
    far, unsettled = NOISY | {"zeta": 0.31}, NOISY | {"verdict": "unsettled"}
    rows = printed("controls:weber-identical:lab:people=2:seeds=3", NOISY, far, unsettled)
    assert [row[6] for row in rows] == ["yes", "**no**", "**no**"]


def test_power_counts_verdicts_and_errors(printed):
    [row] = printed("power:weber-identical:lab:people=2:seeds=3", NOISY, NOISY, CLEAN)
    assert row[2:] == ["2 of 3", "1 of 3", "-0.063", "2 of 3", "2 of 3", "67%"]


def test_false_verdicts_are_pooled_and_named(printed):
    rows = printed("false:utility:lab:people=2,3:seeds=2", NOISY, CLEAN, CLEAN, CHANCE)
    assert [row[2] for row in rows] == ["1", "0", "1"]
    assert rows[2] == ["all", "4", "1", "2", "0", "1", "25.0% [0.6%, 80.6%]", "1", "utility (1)"]


def test_studies_are_read_and_split_by_condition(shared, printed):
    rows = printed(
        "studies:clinical:three_arms:gains_losses", NOISY | {"group": "Healthy"}, CLEAN, CLEAN
    )
    assert [row[:4] for row in rows] == [
        ["clinical", "Healthy", "34", "noisy"],
        ["three_arms", "", "34", "noise-free"],
        ["gains_losses", "", "34", "noise-free"],
    ]


def test_cost_is_the_default_fit_over_the_one_without(monkeypatch, capsys):
    monkeypatch.setattr(verdict, "timed_fit", lambda _, verdict=True: 5 if verdict else 2)
    verdict.main("cost", "people=4")
    assert capsys.readouterr().out.endswith("| online, 4 x 144 | 2.0 | 5.0 | 2.50 | 1250 |\n")


@pytest.mark.parametrize("command", ["contrls", "controls:webr", "power:seed=2", "false:weber"])
def test_a_slip_is_refused_before_any_fit(printed, command):
    with pytest.raises(SystemExit, match=r"parts are|Unknown|has no"):
        printed(command)
