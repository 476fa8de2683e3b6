"""Both filters under a learned correction, against a plain learner who has the same biases."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from tests.plain import Learner, bootstrap, log_mean, mixed_trials
from tests.plain_tasks import (
    TASKS,
    as_trials,
    four_arms,
    played,
    template,
    triples,
    two_arms,
    values_for,
)
from weberfit.fitting.participant_data import ParticipantData
from weberfit.fitting.verdict.bases import built_in
from weberfit.fitting.verdict.history import History, histories
from weberfit.fitting.verdict.posteriors import Cohort, Member, Normals
from weberfit.fitting.verdict.rules import OWN_WEIGHT, SCALINGS, ZETA_SPREAD, Rule
from weberfit.fitting.verdict.scoring import SCORING

FEATURES = 4


class Case:
    """One person, with made-up features and a rule on the model `spec`."""

    def __init__(self, trials, spec="weber+lapse", zeta=0.0):
        rng, self.trials, self.spec = np.random.default_rng(1), trials, spec
        self.base, self.data = (
            built_in(trials, spec, {}),
            ParticipantData("p", None, trials.arrays, {}),
        )
        rivals = histories([trials.arrays])[1][0].rivals
        contrasts = rng.normal(size=(*rivals.shape, FEATURES)) * (rivals >= 0)[..., None]
        self.history = History(rivals, contrasts.astype(np.float32))
        size, weights = 2 + len(self.base.free), rng.normal(0, 0.2, (SCALINGS, FEATURES))
        mean = rng.normal(0, 0.4, size)
        self.rule = Rule(
            zeta, weights, np.ones((SCALINGS, 1)), np.array([2]), mean, np.eye(size), 0.3
        )

    def plain(self, scores, samples=1):
        """The log likelihood from a textbook filter, with the correction as the docs state it."""
        rule, (rivals, contrasts) = self.rule, self.history
        named = zip(self.base.free, scores[1:], strict=False)
        parameters = {name: float(self.base.priors[name].values(score)) for name, score in named}
        noise = rule.zeta * np.exp(ZETA_SPREAD * scores[0])
        white = np.nanstd(self.trials.arrays.reward)
        parameters |= {"sigma": noise * white} if "white" in self.spec else {"zeta": noise}
        sharpness = 0.1 / parameters["tau"]
        weights = np.array([1, sharpness, sharpness * (scores[1] - rule.centre)]) @ rule.weights
        weights[2] += OWN_WEIGHT * scores[-1]
        added = np.zeros((len(self.trials), self.trials.arms + 1))
        rows = np.flatnonzero(self.trials.arrays.choice >= 0)
        added[rows[:, None], rivals] = contrasts @ weights

        class Corrected(Learner):
            def chances(self, row):
                self.added = added[row.Index, :-1, None]
                return super().chances(row)

            def biases(self):
                return super().biases() + self.added

        return bootstrap(self.trials, self.spec, parameters, samples, Corrected)

    def slopes(self, rule=None):
        """Of the moment filter, at the population's mean."""
        cohort = Cohort([Member(self.data, self.history)], self.base, 0)
        point = Normals(self.rule.mean[None], 1e-3 * self.rule.covariance[None])
        return cohort.slopes(rule or self.rule, point, shared=True)


def person(task):
    return played(task, "weber", values_for("weber"))


def always_two(_):
    return mixed_trials()


def difference(function, step=0.01):
    return (function(step) - function(-step)) / (2 * step)


@pytest.mark.parametrize("spec", ["weber+lapse", "weber+kalman+lapse"])
@pytest.mark.parametrize("task", TASKS)
def test_without_noise_the_moment_filter_and_its_slopes_are_exact(task, spec):
    case = Case(person(task), spec)
    slopes, rule = case.slopes(), case.rule
    assert slopes.heights[0] == pytest.approx(case.plain(rule.mean), abs=0.03)
    axes = np.eye(len(rule.mean))
    expected = [
        difference(lambda step, axis=axis: case.plain(rule.mean + step * axis)) for axis in axes
    ]
    assert_allclose(slopes.gradient[0], expected, rtol=0.03, atol=0.03)

    def with_weight(place, step):
        case.rule = rule._replace(
            weights=rule.weights + step * (np.arange(12) == place).reshape(3, 4)
        )
        return case.plain(rule.mean)

    expected = [difference(lambda step, at=at: with_weight(at, step)) for at in (0, 5, 11)]
    assert_allclose(slopes.shared_gradient[0, [0, 5, 11]], expected, rtol=0.03, atol=0.03)


def test_the_information_is_a_logistic_regressions():
    case = Case(person(four_arms), "weber")
    [odds] = Cohort([Member(case.data, case.history)], case.base, 0).odds(
        case.rule, case.rule.mean[None]
    )
    chances = np.exp(odds) / (1 + np.exp(odds).sum(axis=1, keepdims=True))
    expected = sum(
        x.T @ (np.diag(p) - np.outer(p, p)) @ x
        for x, p in zip(case.history.contrasts, chances, strict=True)
    )
    assert_allclose(case.slopes().shared_curvature[:FEATURES, :FEATURES], expected, atol=0.1)


@pytest.mark.parametrize("task", [two_arms, four_arms, triples])
def test_with_noise_the_moment_filter_comes_closer_and_has_its_own_slopes(task):
    case = Case(person(task), zeta=0.3)
    slopes, rule = case.slopes(), case.rule
    truth, without = case.plain(rule.mean, 20_000), case.slopes(rule._replace(zeta=0.0)).heights[0]
    # It is only an approximation, whose bias the simulated doubles measure and take out.
    assert abs(slopes.heights[0] - truth) < abs(without - truth)

    def height(step):
        return case.slopes(rule._replace(zeta=rule.zeta * np.exp(ZETA_SPREAD * step))).heights[0]

    assert slopes.gradient[0, 0] == pytest.approx(difference(height, 0.05), rel=0.05, abs=0.01)


@pytest.mark.parametrize("zeta", [0.3, 0.8, 1.5])
@pytest.mark.parametrize("seed", range(3))
def test_someone_who_takes_the_arms_in_turn_weighs_no_more_than_a_few_others(seed, zeta):
    table = template(np.random.default_rng(seed), 4, length=150).table
    turns = table.index % 4
    table["choice"] = pd.array(turns, "Int8")
    table["reward"] = table.filter(like="reward_").to_numpy()[table.index, turns]
    case = Case(as_trials(table, 4), "weber+frozen+lapse", zeta)
    case.rule.mean[1:4] = -2, -2, 3  # slow and nearly greedy, so that most choices are lapses
    noisy, exact = case.slopes(), case.slopes(case.rule._replace(zeta=0.0))
    for name in "shared_gradient", "shared_curvature":
        assert np.abs(getattr(noisy, name)).max() < 10 * np.abs(getattr(exact, name)).max()


def test_with_noise_the_chances_of_all_arms_sum_to_one():
    trials, chances = person(four_arms), []
    for arm in range(4):
        choice = trials.arrays.choice.copy()
        choice[-1] = arm
        case = Case(trials, zeta=0.5)
        case.rule = case.rule._replace(weights=0 * case.rule.weights, personal=np.array([0]))
        case.data = case.data._replace(arrays=replace(trials.arrays, choice=choice))
        rivals = histories([case.data.arrays])[1][0].rivals
        case.history = History(rivals, 0 * case.history.contrasts)
        chances.append(case.slopes().heights[0])
    case.data = case.data._replace(
        arrays=replace(trials.arrays, forced=np.arange(len(trials)) == len(trials) - 1)
    )
    case.history = case.history._replace(rivals=histories([case.data.arrays])[1][0].rivals)
    assert np.exp(np.array(chances) - case.slopes().heights[0]).sum() == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize(
    ("task", "spec"),
    [
        (always_two, "weber+lapse"),
        (always_two, "weber+frozen"),
        (always_two, "white"),
        (triples, "weber"),
    ],
)
def test_the_evidence_is_that_of_a_plain_filter(task, spec):
    case = Case(task(None) if task is always_two else person(task), spec, zeta=0.5)
    case.rule = rule = case.rule._replace(covariance=1e-6 * case.rule.covariance)
    correction, guess = (
        (case.history.rivals, rule.terms(case.history)),
        (rule.mean, rule.covariance),
    )
    found = [SCORING.work(case.data, case.base, rule, correction, guess, seed) for seed in range(8)]
    assert np.mean(found) == pytest.approx(case.plain(rule.mean, 50_000), abs=0.1)


def test_the_evidence_averages_over_the_population_from_a_poor_guess():
    case, rng = Case(mixed_trials(length=8)), np.random.default_rng(0)
    size = len(case.rule.mean)
    covariance = 0.3 * np.eye(size) + 0.2
    case.rule = rule = case.rule._replace(covariance=covariance)
    truth = log_mean(
        [case.plain(own) for own in rng.multivariate_normal(rule.mean, covariance, 400)]
    )
    correction, guess = (
        (case.history.rivals, rule.terms(case.history)),
        (rule.mean + 0.5, covariance / 2),
    )
    found = [SCORING.work(case.data, case.base, rule, correction, guess, seed) for seed in range(8)]
    assert np.mean(found) == pytest.approx(truth, abs=0.2)
