"""The control cohorts are what their names say."""

import numpy as np
import pytest

import weberfit as wf
from benchmarks import _players
from benchmarks._players import COHORTS, NOISE_FREE, NOISY, Networks, cohort, play
from benchmarks._players_games import DESIGNS, Game
from benchmarks._players_more import FURTHER_NOISE_FREE, FURTHER_NOISY

RULES = [name for name, rule in COHORTS.items() if not isinstance(rule, Networks)]
# These draw more than the choice itself, though nothing drawn enters what they learn.
DRAWING_AT_CHOICE = {"episodic", "disengaging", "thompson"}


class Watched(Game):
    """Keeps the log weights behind each choice, and what the choice showed."""

    def __init__(self, design, people):
        super().__init__(DESIGNS[design]._replace(people=people), np.random.default_rng(0))
        self.log_weights, self.shown = [], []

    def softmax(self, log_weights):
        self.log_weights.append(log_weights.copy())
        self.shown.append(super().softmax(log_weights))
        return self.shown[-1]


class Replayed(Watched):
    """The same people make given choices, while all their draws after the first choice differ."""

    def __init__(self, choices, seed):
        super().__init__("online", len(choices[0]))
        self.given, self.later = choices, np.random.default_rng(seed)

    def take(self, choice):
        self.rng = self.later
        return super().take(self.given[len(self.choices)])


@pytest.mark.parametrize("design", DESIGNS)
def test_every_rule_beats_chance(design):
    for name in RULES:
        game = play(name, design, 0, people=30)
        best = (game.choices == game.means.argmax(axis=-1)).mean(axis=(0, 2))
        assert best.mean() - 3 * best.std() / np.sqrt(30) > 1 / game.design.arms, name


@pytest.mark.parametrize("name", sorted(set(RULES) - DRAWING_AT_CHOICE - {"mixed"}))
def test_history_fixes_the_policy_of_noise_free_rules_alone(name):
    choices = play(name, "online", 0, people=3).choices
    first, second = Replayed(choices, 1), Replayed(choices, 2)
    COHORTS[name](first), COHORTS[name](second)
    assert np.isfinite(first.log_weights).all() and len(first.log_weights) == 72
    assert np.array_equal(first.log_weights, second.log_weights) == (
        name in NOISE_FREE | FURTHER_NOISE_FREE
    )


@pytest.mark.parametrize(
    ("name", "unseen"),
    [
        ("weber", "mirror"),
        ("weber-identical", "mirror"),
        ("weber-decay", 0.5),
        ("weber-frozen", None),
    ],
)
def test_updates_scatter_by_zeta_times_the_error(name, unseen):
    game = Watched("lab", 40)
    COHORTS[name](game)
    values = np.array(game.log_weights) * 0.5 / game.log_weights[0]
    taken = np.array([trial.taken for trial in game.shown])[:-1]
    reward = (game.rewards[:-1] * taken).sum(axis=-1, keepdims=True)
    other = {"mirror": 1 - reward, 0.5: 0.5, None: values[:-1]}[unseen]
    delta, step = np.where(taken, reward, other) - values[:-1], np.diff(values, axis=0)
    moved = np.abs(delta) > 1e-9
    rates = np.where(moved, step / np.where(moved, delta, 1), np.nan)
    assert np.allclose(step[~moved], 0)
    ratio = np.nanstd(rates, axis=(0, 2, 3)) / game.zeta.ravel()
    assert ratio == pytest.approx(1, abs=0.15) and ratio.mean() == pytest.approx(1, abs=0.02)


def test_the_truth_is_the_mean_of_the_players_drawn():
    for name in RULES:
        zeta = cohort(name, "online", 0, people=3).attrs["zeta"]
        assert (zeta != 0) == (name in NOISY | FURTHER_NOISY), name
    zetas = play("weber", "online", 0).zeta
    assert cohort("weber", "online", 0).attrs["zeta"] == zetas.mean()
    assert (zetas.mean(), zetas.std()) == pytest.approx((0.364, 0.139), abs=0.03)


@pytest.mark.parametrize("design", DESIGNS)
def test_the_reader_sees_what_was_played(design):
    game = play("mixed", design, 3, people=4)
    table = wf.read_trials(cohort("mixed", design, 3, people=4)).table
    choices = np.array(game.choices)
    paid = np.take_along_axis(game.rewards, choices[..., None], axis=-1)[..., 0]
    assert np.array_equal(table["choice"], choices.transpose(1, 2, 0).ravel())
    assert np.allclose(table["reward"] / game.design.top_reward, paid.transpose(1, 2, 0).ravel())
    assert not table["choice"].equals(wf.read_trials(cohort("mixed", design, 4, 4)).table["choice"])


@pytest.mark.parametrize("people", [2, 7])
def test_networks_play_each_persons_own_games(monkeypatch, people):
    pytest.importorskip("safetensors", reason="needs the rnn extra")
    networks = wf.rnn.train("drifting", agents=3, updates=6000, learning_rate=0.001, jobs=1)
    monkeypatch.setattr(_players, "_trained", lambda task: networks)
    game = play("networks-drifting", "lab", 0, people)
    assert (game.choices == game.means.argmax(axis=-1)).mean(axis=(0, 2)).min() > 0.55
    with pytest.raises(ValueError, match="cannot play"):
        cohort("networks-drifting", "four-arms", 0)
