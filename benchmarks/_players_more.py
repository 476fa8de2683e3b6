"""Further rules, which were set aside while the verdict was developed and serve to check it."""

import numpy as np

from benchmarks._players_games import total
from benchmarks._players_rules import forgetting, pearce_hall, upper_confidence, with_weber


def volatile_kalman(game):
    """The learning rate follows an estimate of the volatility (Piray & Daw 2020)."""
    noise, updating, tau = game.positive(0.04, 0.6), game.share(0.3), game.positive(0.045)
    values, variance, volatility = game.filled(0.5), game.filled(noise), game.filled(0.01)
    for _ in game.trials():
        trial = game.softmax(values / tau)
        gain = (variance + volatility) / (variance + volatility + noise)
        step = gain * (trial.target - values)
        covariance, after = (1 - gain) * variance, (1 - gain) * (variance + volatility)
        volatility += updating * (step**2 + variance + after - 2 * covariance - volatility)
        values, variance = values + step + game.weber(trial.target - values), after


def window(game):
    """The plain mean of the last few trials, with all else forgotten (Hertwig et al. 2004)."""
    span, tau = game.rng.integers(2, 8, game.zeta.shape), game.positive(0.04)
    ages = np.arange(7).reshape(-1, 1, 1, 1)
    recent = np.full((len(ages), *game.shape), 0.5)
    for _ in game.trials():
        trial = game.softmax((recent * (ages < span)).sum(axis=0) / span / tau)
        recent = np.concatenate([trial.target[None], recent[:-1]])


def satisficing(game):
    """Leave an arm once it falls short of a moving aspiration (Simon 1955; Charnov 1976)."""
    alpha, adapting = game.share(0.6), game.share(0.08, 20)
    tolerance, tau = game.normal(0.07, 0.04) * game.rewards.std() / 0.2, game.positive(0.03)
    held, aspiration, weights, last = 0.5, 0.5, game.filled(1), False
    for _ in game.trials():
        trial = game.sample(weights)
        held = np.where(total(trial.taken & last), held, aspiration)
        held = held + alpha * (trial.reward - held)
        aspiration = aspiration + adapting * (trial.reward - aspiration)
        stay = 0.5 + np.tanh((held + tolerance - aspiration) / (2 * tau)) / 2
        weights = np.where(trial.taken, stay, (1 - stay) / (game.design.arms - 1))
        last = trial.taken


def annealing(game):
    """Choices grow more consistent as a block goes on (Yechiam & Busemeyer 2005)."""
    alpha, tau, cooling = game.share(0.4), game.positive(0.12), game.normal(0.8, 0.3)
    values = game.filled(0.5)
    for played in game.trials():
        trial = game.softmax(values * ((played + 1) / 10) ** cooling / tau)
        values += alpha * (trial.target - values) + game.weber(trial.target - values)


def falling_rate(game):
    """A rate of 1 / n in an arm's outcomes, down to a floor (Sutton & Barto 2018)."""
    floor, tau = game.share(0.15, 12), game.positive(0.03)
    values, counts = game.filled(0.5), game.filled(0)
    for _ in game.trials():
        trial = game.softmax(values / tau)
        counts += trial.seen
        rate = np.maximum(1 / np.maximum(counts, 1), floor)
        values += trial.seen * rate * (trial.target - values)


def matching(game):
    """Choices match a power of each arm's recent returns (Herrnstein 1961; Baum 1974)."""
    alpha, sensitivity = game.share(0.5), game.positive(7)
    returns = game.filled(0.5)
    for _ in game.trials():
        trial = game.sample((returns + 0.02) ** sensitivity)
        returns += alpha * (np.where(trial.seen, trial.target, 0.4) - returns)


def episodic(game):
    """Each choice rests on a few recalled trials, mostly recent ones (Bornstein et al. 2017)."""
    recency, tau = game.share(0.5), game.positive(0.04)
    episodes = np.full((game.design.trials + 1, *game.shape), 0.5)
    for played in game.trials():
        ages = game.rng.geometric(recency, (3, *game.shape[:2], 1)) - 1
        recalled = np.take_along_axis(episodes, np.maximum(played - ages, 0), axis=0)
        episodes[played + 1] = game.softmax(recalled.mean(axis=0) / tau).target


def disengaging(game):
    """Learning is exact, but runs of choices ignore it for a side (Ashwood et al. 2022)."""
    alpha, tau = game.share(0.45), game.positive(0.04)
    drifting_off, returning = game.share(0.04, 40), game.share(0.2, 20)
    side = game.rng.normal(0, 0.7, (game.design.people, 1, game.design.arms))
    values, engaged = game.filled(0.5), np.ones((*game.shape[:2], 1), bool)
    for _ in game.trials():
        trial = game.softmax(np.where(engaged, values / tau, side))
        values += alpha * (trial.target - values)
        engaged ^= game.rng.random(engaged.shape) < np.where(engaged, drifting_off, returning)


def trend(game):
    """Choices extrapolate the recent prediction errors (Wittmann et al. 2016)."""
    alpha, tau = game.share(0.35), game.positive(0.08)
    trend_rate, foresight = game.share(0.4), game.normal(0.5, 0.3)
    values, expected, slope = game.filled(0.5), game.filled(0.5), game.filled(0)
    for _ in game.trials():
        trial = game.softmax((values + foresight * slope) / tau)
        delta = trial.target - values
        values += alpha * delta + game.weber(delta)
        # The trend is that of the outcomes, so all of the noise stays in the values.
        slope += trend_rate * (trial.seen * (trial.target - expected) - slope)
        expected += alpha * (trial.target - expected)


def change_points(game):
    """A large error suggests a change, and is learned from faster (Nassar et al. 2010)."""
    alpha, hazard, tau = game.share(0.3), game.share(0.1, 20), game.positive(0.07)
    sd = game.positive(0.9, 0.2) * game.rewards.std()
    values = game.filled(0.5)
    for _ in game.trials():
        delta = game.softmax(values / tau).target - values
        usual = (1 - hazard) * np.exp(-((delta / sd) ** 2) / 2) / (sd * np.sqrt(2 * np.pi))
        changed = hazard / (hazard + usual)
        values += (alpha + (1 - alpha) * changed) * delta + game.weber(delta)


FURTHER_NOISE_FREE = {
    "volatile-kalman": volatile_kalman,
    "window": window,
    "satisficing": satisficing,
    "annealing": annealing,
    "falling-rate": falling_rate,
    "matching": matching,
    "episodic": episodic,
    "disengaging": disengaging,
}
FURTHER_NOISY = {
    "weber-trend": with_weber(trend),
    "weber-change-points": with_weber(change_points),
    "weber-pearce-hall": with_weber(pearce_hall),
    "weber-volatile-kalman": with_weber(volatile_kalman),
    "weber-annealing": with_weber(annealing),
    "weber-upper-confidence": with_weber(upper_confidence),
    "weber-forgetting": with_weber(forgetting),
}
