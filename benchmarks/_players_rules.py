"""Learning rules from the literature, each a function that plays a whole `Game`.

They share no code with the fitter's models. A rule that calls `game.weber` is noise-free unless
`with_weber` wraps it. The parameters' distributions are ours, set for human-like play.
"""

import numpy as np

from benchmarks._players_games import greedy, probabilities, total


def with_weber(rule):
    """The rule with Weber noise, whose fraction is Beta(4, 7) across people."""

    def noisy(game):
        game.zeta = game.share(4 / 11, 11)
        rule(game)

    return noisy


def rescorla_wagner(game, alpha=None):
    """The delta rule (Rescorla & Wagner 1972), on both arms as in Findling & Wyart (2024)."""
    alpha = game.share(0.45) if alpha is None else alpha
    tau = game.positive(0.08)
    values = game.filled(0.5)
    for _ in game.trials():
        delta = game.softmax(values / tau).target - values
        values += alpha * delta + game.weber(delta)


def identical_weber(game):
    """Weber noise with one fraction and one learning rate for all."""
    game.zeta = game.same(0.25)
    rescorla_wagner(game, alpha=0.4)


def white(game):
    """Learning noise whose SD does not depend on the error, and so has no Weber fraction."""
    alpha, tau, sigma = game.share(0.45), game.positive(0.08), game.positive(0.09, 0.3)
    game.zeta = game.same(np.nan)
    values = game.filled(0.5)
    for _ in game.trials():
        delta = game.softmax(values / tau).target - values
        values += game.rng.normal(alpha * delta, sigma)


def decay(game):
    """An unseen arm's value moves towards the middle (Findling et al. 2019)."""
    alpha, tau = game.share(0.5), game.positive(0.06)
    values = game.filled(0.5)
    for _ in game.trials():
        trial = game.softmax(values / tau)
        delta = np.where(trial.seen, trial.target, 0.5) - values
        values += alpha * delta + game.weber(delta)


def frozen(game):
    """Textbook Q-learning, which updates only what it sees (Sutton & Barto 2018)."""
    alpha, tau = game.share(0.55), game.positive(0.06)
    values = game.filled(0.5)
    for _ in game.trials():
        trial = game.softmax(values / tau)
        delta = trial.seen * (trial.target - values)
        values += alpha * delta + game.weber(delta)


def forgetting(game):
    """Q-learning in which unseen values fade to zero (Ito & Doya 2009)."""
    alpha, fading, tau = game.share(0.55), game.share(0.06, 30), game.positive(0.09)
    values = game.filled(0.5)
    for _ in game.trials():
        trial = game.softmax(values / tau)
        delta = trial.seen * (trial.target - values)
        values += np.where(trial.seen, alpha * delta, -fading * values) + game.weber(delta)


def _kalman_step(game, trial, values, variance, drift, fading):
    """Update in place. Variances are in units of the rewards' own, and unseen arms fade to 0.5."""
    gain = trial.seen * variance / (variance + 1)
    delta = trial.seen * (trial.target - values)
    values += gain * delta + game.weber(delta) + ~trial.seen * fading * (0.5 - values)
    variance += drift - gain * variance


def averse_kalman(game, win_stay=0.0):
    """A Kalman filter that shuns uncertain arms (Daw et al. 2006, with a negative bonus)."""
    drift, fading = game.positive(0.25, 0.6), game.share(0.2)
    aversion, tau = game.positive(0.06, 0.5), game.positive(0.035)
    values, variance, won = game.filled(0.5), game.filled(1), 0
    for _ in game.trials():
        trial = game.softmax((values - aversion * np.sqrt(variance)) / tau + win_stay * won)
        _kalman_step(game, trial, values, variance, drift, fading)
        won = trial.taken * (trial.reward > 0.5)


def averse_kalman_win_stay(game):
    """The same, with a bonus for the arm that has just paid more than half."""
    averse_kalman(game, win_stay=game.normal(1, 0.4))


def thompson(game):
    """A Kalman filter that takes the best of a draw from each posterior (Gershman 2018)."""
    drift, fading, sd = game.positive(0.3, 0.6), game.share(0.1), game.positive(0.08, 0.3)
    values, variance = game.filled(0.5), game.filled(1)
    for _ in game.trials():
        trial = game.take(game.rng.normal(values, sd * np.sqrt(variance)).argmax(axis=-1))
        _kalman_step(game, trial, values, variance, drift, fading)


def upper_confidence(game):
    """A Kalman filter with a bonus for uncertainty (Speekenbrink & Konstantinidis 2015)."""
    drift, bonus, tau = game.positive(0.3, 0.6), game.positive(0.08, 0.5), game.positive(0.03)
    values, variance = game.filled(0.5), game.filled(1)
    for _ in game.trials():
        trial = game.softmax((values + bonus * np.sqrt(variance)) / tau)
        _kalman_step(game, trial, values, variance, drift, fading=0)


def confirmation(game):
    """News that favours the choice made teaches more (Palminteri et al. 2017)."""
    confirming, tau = game.share(0.6), game.positive(0.06)
    disconfirming = confirming * game.share(0.45)
    values = game.filled(0.5)
    for _ in game.trials():
        trial = game.softmax(values / tau)
        delta = trial.target - values
        rate = np.where((delta > 0) == trial.taken, confirming, disconfirming)
        values += rate * delta + game.weber(delta)


def reference_point(game):
    """Outcomes are gains or losses from a person's own reference (Kahneman & Tversky 1979)."""
    alpha, reference, tau = game.share(0.45), game.normal(0.48, 0.1), game.positive(0.05)
    values = game.filled(0)
    for _ in game.trials():
        trial = game.softmax(values / tau)
        gains = np.where(trial.seen, trial.target - reference, reference - trial.reward)
        values += alpha * (gains - values) + game.weber(gains - values)


def two_time_scales(game):
    """A fast and a slow value, mixed (Corrado et al. 2005; Iigaya et al. 2019)."""
    fast_rate, slow_rate = game.share(0.8), game.share(0.1, 20)
    slow_share, tau = game.share(0.6), game.positive(0.035)
    fast, slow = game.filled(0.5), game.filled(0.5)
    for _ in game.trials():
        trial = game.softmax((fast + slow_share * (slow - fast)) / tau)
        fast += fast_rate * (trial.target - fast)
        slow += slow_rate * (trial.target - slow)


def win_stay(game):
    """Win-stay, lose-shift on some trials, and values on the rest (Worthy & Maddox 2014)."""
    alpha, tau, heuristic = game.share(0.3), game.positive(0.05), game.share(0.4, 5)
    values, advised = game.filled(0.5), greedy(game.filled(0))
    for _ in game.trials():
        trial = game.sample(heuristic * advised + (1 - heuristic) * probabilities(values / tau))
        values += alpha * (trial.target - values) + game.weber(trial.target - values)
        advised = greedy(trial.taken == (trial.reward > 0.5))


def choice_kernel(game):
    """A slow trace of past choices draws the next (Wilson & Collins 2019)."""
    alpha, tau = game.share(0.5), game.positive(0.08)
    habit_rate, habit_weight = game.share(0.2), game.normal(1.5, 0.7)
    values, habit = game.filled(0.5), game.filled(0)
    for _ in game.trials():
        trial = game.softmax(values / tau + habit_weight * habit)
        delta = trial.target - values
        values += alpha * delta + game.weber(delta)
        habit += habit_rate * (trial.taken - habit)


def sticky_rewards(game):
    """Stickiness that grows with the reward, on two time scales (after Miller et al. 2021)."""
    alpha, tau = game.share(0.4), game.positive(0.09)
    fast_weight, slow_weight = game.normal(1.2, 0.5), game.normal(1.8, 0.7)
    fast_rate, slow_rate = game.share(0.8), game.share(0.1, 20)
    values, fast, slow = game.filled(0.5), game.filled(0), game.filled(0)
    for _ in game.trials():
        trial = game.softmax(values / tau + fast_weight * fast + slow_weight * slow)
        delta = trial.target - values
        values += alpha * delta + game.weber(delta)
        pleasure = trial.taken * trial.reward**2
        fast += fast_rate * (pleasure - fast)
        slow += slow_rate * (pleasure - slow)


def pearce_hall(game):
    """Surprise raises the learning rate (Pearce & Hall 1980; Li et al. 2011)."""
    scale, eta, tau = game.positive(1.4, 0.3), game.share(0.5), game.positive(0.04)
    values, associability = game.filled(0.5), game.filled(0.5)
    for _ in game.trials():
        delta = game.softmax(values / tau).target - values
        values += np.minimum(scale * associability, 1) * delta + game.weber(delta)
        associability += eta * (np.abs(delta) - associability)


def hidden_markov(game):
    """Bayesian inference on which arm is the good one, which may change (Hampton et al. 2006)."""
    hazard, gain = game.share(0.12, 20), game.positive(2.5)
    diagnosticity = game.positive(1.3, 0.3) / game.rewards.std()
    belief = greedy(game.filled(0))
    for _ in game.trials():
        trial = game.softmax(gain * np.log(belief))
        belief = probabilities(np.log(belief) + diagnosticity * trial.seen * (trial.target - 0.5))
        belief += hazard * ((1 - belief) / (game.design.arms - 1) - belief)


def epsilon_greedy(game):
    """The best arm, except on a share of random trials (Sutton & Barto 2018)."""
    alpha, epsilon = game.share(0.4), game.share(0.15, 12)
    values = game.filled(0.5)
    for _ in game.trials():
        trial = game.sample((1 - epsilon) * greedy(values) + epsilon / game.design.arms)
        values += alpha * (trial.target - values)


def utility(game):
    """An S-shaped utility, in which losses loom larger (Tversky & Kahneman 1992)."""
    alpha, tau = game.share(0.4), game.positive(0.07)
    curvature, loss_aversion = game.share(0.5), game.positive(1.3, 0.25)
    values = game.filled(0.5)
    for _ in game.trials():
        trial = game.softmax(values / tau)
        gains = 2 * np.where(trial.seen, trial.target, trial.reward) - 1
        felt = np.abs(gains) ** curvature * np.where(gains < 0, -loss_aversion, 1)
        delta = 0.5 + np.where(trial.seen, felt, -felt) / (1 + loss_aversion) - values
        values += alpha * delta + game.weber(delta)


def actor_critic(game):
    """Preferences follow a critic's error, and leak (Sutton & Barto 2018; Katahira 2018)."""
    critic_rate, leak = game.share(0.12, 20), game.share(0.3)
    step = game.positive(2.2) / game.rewards.std()
    preferences, expected = game.filled(0), game.same(0.5)
    for _ in game.trials():
        trial = game.softmax(preferences)
        preferences += step * trial.seen * (trial.target - expected) - leak * preferences
        expected = expected + critic_rate * (trial.reward - expected)


def gradient(game):
    """The gradient bandit (Williams 1992; Sutton & Barto 2018), with a leak to follow changes."""
    leak, step = game.share(0.1, 20), game.positive(3) / game.rewards.std()
    preferences, earned = game.filled(0), 0.5
    for played in game.trials():
        trial = game.softmax(preferences)
        eligibility = trial.taken - probabilities(preferences)
        preferences += step * (trial.reward - earned / (played + 1)) * eligibility
        preferences -= leak * (preferences - total(preferences) / game.design.arms)
        earned = earned + trial.reward
