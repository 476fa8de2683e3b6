"""Simulated cohorts whose learning noise is known, as controls for the verdict.

Nothing here uses the fitter's models or tasks. Only the networks come from weberfit.
"""

import zlib
from functools import cache
from typing import NamedTuple

import numpy as np

import weberfit as wf
from benchmarks import _players_rules as rules
from benchmarks._players_games import DESIGNS, Game
from benchmarks._players_more import FURTHER_NOISE_FREE, FURTHER_NOISY
from benchmarks._players_rules import with_weber
from weberfit.runtime.compiled.compiling import cache_folder

_AGENTS = 10


@cache
def _trained(task):
    kept = cache_folder() / "benchmark-networks" / task
    return wf.rnn.train(task, agents=_AGENTS, noise=0, keep=kept, jobs=1)


class Networks(NamedTuple):
    """Networks that were trained on a task with no noise. Ten of them share out the people."""

    task: str

    def __call__(self, game):
        design = game.design
        stand_ins = game.rng.integers(design.arms, size=(design.trials, *game.shape[:2]))
        game.choices = list(stand_ins)
        schedule = game.table()
        seed = int(game.rng.integers(2**31))
        played = _trained(self.task).play(yoke=schedule, seed=seed, jobs=1).table
        # With fewer people than networks, some people's games are played more than once.
        played = played.drop_duplicates(["yoked_to", "block", "trial"])
        choices = played.sort_values(["trial", "yoked_to", "block"])["choice"].to_numpy(int)
        game.choices = list(choices.reshape(stand_ins.shape))


RULES = {
    "rescorla-wagner": rules.rescorla_wagner,
    "averse-kalman": rules.averse_kalman,
    "thompson": rules.thompson,
    "upper-confidence": rules.upper_confidence,
    "confirmation": rules.confirmation,
    "reference-point": rules.reference_point,
    "two-time-scales": rules.two_time_scales,
    "win-stay": rules.win_stay,
    "choice-kernel": rules.choice_kernel,
    "sticky-rewards": rules.sticky_rewards,
    "pearce-hall": rules.pearce_hall,
    "hidden-markov": rules.hidden_markov,
    "epsilon-greedy": rules.epsilon_greedy,
    "utility": rules.utility,
    "actor-critic": rules.actor_critic,
    "gradient": rules.gradient,
    "forgetting": rules.forgetting,
}


def mixed(game):
    """The people take the rules in turn."""
    played = []
    for rule in RULES.values():
        game.choices = []
        rule(game)
        played.append(game.choices)
    people = np.arange(game.design.people)
    own = np.asarray(played)[game.rng.permutation(len(RULES))[people % len(RULES)], :, people]
    game.choices = list(own.swapaxes(0, 1))


NOISE_FREE = RULES | {
    "mixed": mixed,
    "networks-bandit": Networks("bandit"),
    "networks-drifting": Networks("drifting"),
}
NOISY = {
    "weber": with_weber(rules.rescorla_wagner),
    "weber-identical": rules.identical_weber,
    "weber-decay": with_weber(rules.decay),
    "weber-frozen": with_weber(rules.frozen),
    "weber-kernel": with_weber(rules.choice_kernel),
    "weber-sticky-rewards": with_weber(rules.sticky_rewards),
    "weber-utility": with_weber(rules.utility),
    "weber-averse-kalman": with_weber(rules.averse_kalman_win_stay),
    "weber-confirmation": with_weber(rules.confirmation),
    "weber-reference-point": with_weber(rules.reference_point),
    "weber-win-stay": with_weber(rules.win_stay),
    "white": rules.white,
}
COHORTS = NOISE_FREE | NOISY | FURTHER_NOISE_FREE | FURTHER_NOISY


def applies(name, design):
    """Whether a cohort can play a design: networks know only two arms and partial feedback."""
    study = DESIGNS[design]
    return not isinstance(COHORTS[name], Networks) or (study.arms, study.feedback) == (2, "partial")


def play(name, design, seed, people=None):
    """The finished `Game`, whose `zeta` has each person's truth."""
    if not applies(name, design):
        raise ValueError(f"The cohort {name} cannot play the design {design}.")
    study = DESIGNS[design]._replace(people=people or DESIGNS[design].people)
    game = Game(study, np.random.default_rng([seed, zlib.crc32(f"{name} {design}".encode())]))
    COHORTS[name](game)
    return game


def cohort(name, design, seed, people=None):
    """A trial table. `attrs["zeta"]` is its players' mean Weber fraction: NaN for white noise."""
    game = play(name, design, seed, people)
    table = game.table()
    table.attrs["zeta"] = float(game.zeta.mean())
    return table
