import numpy as np
import pytest

import weberfit as wf
from weberfit.fitting.replay import StudyReplay, posterior_players


def test_players_meet_the_forced_and_missed_trials_and_the_feedback(untidy_trials):
    fits, arrays = wf.fit(untidy_trials, "exact", by="feedback"), untidy_trials.arrays
    setup, rng = fits.setup("exact"), np.random.default_rng(0)
    for fit in fits.each:
        rows, players = fits.group(fit).rows, posterior_players(setup, fit, 3, rng)
        played = StudyReplay.of(untidy_trials, 0).part(fits.group(fit)).play(setup, players, rng)
        imposed, same = (
            arrays.forced[rows] | (arrays.choice[rows] < 0),
            played.choice == arrays.choice[rows],
        )
        assert same[:, imposed].all()
        assert not same.all()
        for name in "reward", "other_reward":
            theirs = np.broadcast_to(getattr(arrays, name)[rows], same.shape)[same]
            assert getattr(played, name)[same] == pytest.approx(theirs, nan_ok=True)


def test_each_player_keeps_its_own_choices_and_rewards(untidy_trials):
    fits, rng = wf.fit(untidy_trials, "exact"), np.random.default_rng(0)
    fit, setup = fits.each[1], fits.setup("exact")
    replay = StudyReplay.of(untidy_trials, 0).part(fits.group(fit))
    players = replay.as_participants(replay.play(setup, posterior_players(setup, fit, 3, rng), rng))
    rewards = untidy_trials.schedule()[fits.group(fit).rows]
    assert len({player.arrays.choice.tobytes() for player in players}) == 3
    for player in players:
        (answered,) = np.nonzero(player.arrays.choice >= 0)
        paid = rewards[answered, player.arrays.choice[answered]]
        assert player.arrays.reward[answered] == pytest.approx(paid)


def test_players_are_not_given_a_persons_own_accuracy():
    trials = wf.simulate("exact", task="reversal", participants=2).trials
    fits = wf.fit(trials, "exact+alpha~correct")
    with pytest.raises(wf.WeberfitError, match="own choices"):
        wf.analysis.predictive_checks(fits)
    assert len(wf.analysis.predictive_checks(fits, one_step=True, held_out=False).summary)
