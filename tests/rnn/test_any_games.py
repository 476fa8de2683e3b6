"""Networks on more arms, offers and every feedback, against a module that is stepped by hand."""

import numpy as np
import pandas as pd
import pytest

import weberfit as wf
from weberfit import rnn

torch = pytest.importorskip("torch")


def untrained(arms, sees, cell="elman"):
    """Large random weights, so that every input shows in the choices."""
    networks = rnn.train("daw", 2, updates=0, arms=arms, units=8, cell=cell)
    settings = rnn.Settings(task="function", arms=arms, sees=sees, units=8, cell=cell, updates=0)
    rng = np.random.default_rng(0)
    weights = {name: rng.normal(0, 0.4, stack.shape) for name, stack in networks.weights.items()}
    weights["input"] = rng.normal(size=(2, settings.inputs, weights["input"].shape[2]))
    weights = {name: stack.astype(np.float32) for name, stack in weights.items()}
    return rnn.Population(settings, (1, 2), weights, networks.curves, settings.perturbation)


@torch.no_grad()
def by_hand(networks, trials):
    """Each row's log odds, from nothing but what the table says was seen."""
    arrays, arms, sees = trials.arrays, trials.arms, networks.settings.sees
    found = np.full((len(trials), arms - 1), np.nan)
    for name, _, rows in trials.groups():
        module, block = networks.module(int(name[3:6])), None
        for row in rows[arrays.choice[rows] >= 0]:
            starts = trials.table.block[row] != block
            if block is None or (starts and "start" not in sees):
                state = torch.zeros(1, 16 if networks.settings.cell == "lstm" else 8)
                past = np.zeros(2 * arms + 3)
            block = trials.table.block[row]
            inputs = [*past, *arrays.offered[row], *[starts] * ("start" in sees)]
            state = module.step(torch.tensor([[*map(float, inputs)]]), state, torch.zeros(1, 8))
            logits = module.readout(state)[0].numpy()
            found[row] = logits[1:] - logits[0]
            feedback = trials.table.feedback[row]
            past = np.nan_to_num(
                [
                    2 * arrays.reward[row] - 1,
                    *np.eye(arms)[arrays.choice[row]],
                    *2 * arrays.shown[row] - 1,
                    *(feedback == "complete", feedback == "none"),
                ]
            )
    return found


@pytest.mark.parametrize(("cell", "more"), [("elman", ()), ("lstm", ("start",))])
def test_networks_see_what_their_table_says(cell, more):
    table = wf.simulate(participants=3, blocks=2, task="selection", trials=60).trials.table.copy()
    learning = table.feedback != "none"
    table.loc[learning & (table.trial % 3 == 0), "feedback"] = "complete"
    table.loc[[7, 60], ["choice", "reward"]] = np.nan
    people = wf.read_trials(table)
    networks = untrained(6, ("shown", "feedback", "offers", *more), cell)
    borrowed = rnn.borrow(
        [networks.module(1), networks.module(2)], arms=6, sees=networks.settings.sees
    )
    for players, game in (
        (networks, {"yoke": people}),
        (borrowed, {"yoke": people}),
        (networks, {"task": "selection", "games": 2, "trials": 60}),
    ):
        recording = players.record(**game)
        trials = recording.trials
        np.testing.assert_allclose(recording.log_odds, by_hand(networks, trials), atol=2e-3)
        assert len(trials.notes) == 1
        checked = wf.read_trials(trials.table.drop(columns="yoked_to", errors="ignore"))
        pd.testing.assert_frame_equal(checked.table, trials.table[checked.table.columns])
