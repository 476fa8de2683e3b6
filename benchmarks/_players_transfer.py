"""Simulated players of pairs that are followed by a transfer phase (after Bavard et al. 2018)."""

from itertools import combinations

import numpy as np
import pandas as pd

from benchmarks._players_games import Design, Game

STAKES = np.repeat([1, 0.1, -1, -0.1], 2)
CHANCES = np.array([0.75, 0.25, 0.75, 0.25, 0.25, 0.75, 0.25, 0.75])
PEOPLE, LESSONS, TESTS = 60, 40, 4  # The last two are for each pair.


def _offers(rng):
    """(trials, 2) arms for one person: the four pairs in random order, then all pairings."""
    learning = np.tile(np.arange(8).reshape(4, 2), (LESSONS, 1))
    transfer = np.tile(list(combinations(range(8), 2)), (TESTS, 1))
    return np.vstack([rng.permutation(learning), rng.permutation(transfer)])


def transfer_cohort(seed, people=PEOPLE, adapting=False, liking=False, noisy=False):
    """A trial table on a scale of -1 to 1, and the players' mean Weber fraction.

    Players who are `adapting` judge an outcome partly by its pair's range, and those with a
    `liking` each prefer some arms for no reason.
    """
    rng = np.random.default_rng([seed, adapting, liking, noisy])
    game = Game(Design(people, 1, 1, lambda shape, _: (np.zeros(shape),) * 2), rng)
    alpha, tau = game.share(0.3)[:, 0], game.positive(0.06)[:, 0]
    zeta, adapted = noisy * game.share(4 / 11, 11)[:, 0], adapting * game.share(0.6, 4)[:, 0]
    likings, values = liking * rng.normal(0, 0.7, (people, 8)), np.full((people, 8), 0.5)
    everyone, trials = np.arange(people)[:, None], []
    for trial, offer in enumerate(np.stack([_offers(rng) for _ in range(people)], axis=1)):
        appeal = (values / tau + likings)[everyone, offer] + rng.gumbel(size=offer.shape)
        choice = offer[everyone, appeal.argmax(axis=1)[:, None]]
        stake, taught = STAKES[choice], trial < 4 * LESSONS
        reward = stake * (rng.random(choice.shape) < CHANCES[choice])
        felt = (1 - adapted) * (reward + 1) / 2 + adapted * (reward / abs(stake) + (stake < 0))
        delta = taught * (felt - values[everyone, choice])
        values[everyone, choice] += rng.normal(alpha * delta, zeta * abs(delta))
        columns = {
            "participant": [f"sim{person:04}" for person in range(1, people + 1)],
            "trial": trial + 1,
            "offered": [f"{first}|{second}" for first, second in offer],
            "choice": choice[:, 0],
            "reward": reward[:, 0] if taught else np.nan,
            "feedback": "partial" if taught else "none",
        }
        trials.append(pd.DataFrame(columns))
    return pd.concat(trials).sort_values(["participant", "trial"]), float(zeta.mean())
