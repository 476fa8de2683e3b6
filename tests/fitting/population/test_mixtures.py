import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.special import expit, logsumexp, softmax

from weberfit.fitting.population.integrals import Effects, Integrals
from weberfit.fitting.population.mixtures import fit_mixture, multiply

FAMILIES = [[0], [0, 1, 2], [0, 0, 1]]


def forms_of(centres, covariances):
    identity = np.broadcast_to(np.eye(centres.shape[-1]), covariances.shape)
    shifts = np.concatenate([identity, -centres[..., None]], -1)
    forms = shifts.mT @ np.linalg.inv(covariances) @ shifts
    forms[..., -1, -1] += np.linalg.slogdet(2 * np.pi * covariances)[1]
    return forms


def problem(seed, conditions, families):
    """Two people with normalised Gaussian components; the second lacks the last condition."""
    rng, width = np.random.default_rng(seed), len(families)
    centres = rng.normal(size=(2 * conditions, 2, width))
    roots = rng.normal(size=(*centres.shape, width)) / 2
    covariances = roots @ roots.mT + 0.05 * np.eye(width)
    forms = forms_of(centres, covariances)
    units = np.arange(2 * conditions).reshape(2, -1)
    units[1, 1:][-1:] = -1
    effects = rng.uniform(0, 1, (3, conditions * width, 2))
    effects[2] *= conditions > 1 or len({*families}) < width
    return multiply(forms, units, np.array(families)), effects, (centres, covariances, units)


def dense(mixtures, effects, gaussians, person):
    """Textbook Gaussian algebra: the log marginal, and the posterior mean and covariance."""
    (centres, covariances, units), family = gaussians, mixtures.families
    family = np.tile(family, units.shape[1])
    mean, own, shared = effects[..., person]
    prior = np.diag(own**2) + np.outer(shared, shared) * np.equal.outer(family, family)
    present = units[person][units[person] >= 0]
    seen, width = len(present) * centres.shape[-1], centres.shape[-1]
    logs, means, squares = [], [], []
    for picks in np.ndindex((2,) * len(present)):
        total = prior[:seen, :seen].copy()
        for at, (unit, pick) in zip(range(0, seen, width), zip(present, picks)):  # noqa: B905
            total[at : at + width, at : at + width] += covariances[unit, pick]
        observed = centres[present, picks].ravel()
        gain = prior[:, :seen] @ np.linalg.inv(total)
        logs.append(stats.multivariate_normal(mean[:seen], total).logpdf(observed))
        means.append(mean + gain @ (observed - mean[:seen]))
        squares.append(prior - gain @ prior[:seen] + np.outer(means[-1], means[-1]))
    middle = softmax(logs) @ means
    return (
        logsumexp(logs),
        middle,
        np.tensordot(softmax(logs), squares, 1) - np.outer(middle, middle),
    )


@given(st.integers(0, 10**6), st.integers(1, 3), st.sampled_from(FAMILIES))
def test_integral_and_gradients_match_dense_algebra(seed, conditions, families):
    mixtures, effects, gaussians = problem(seed, conditions, families)
    logs, *gradients = Integrals(mixtures)(Effects(*effects))
    direction = np.random.default_rng(seed).normal(size=effects.shape) * (effects != 0)
    for person in 0, 1:
        at = [
            dense(mixtures, effects + h * direction, gaussians, person)[0] for h in (0, 1e-6, -1e-6)
        ]
        assert logs[person] == pytest.approx(at[0], abs=1e-4, rel=1e-5)
        slope = (np.array(gradients) * direction)[..., person].sum()
        assert slope == pytest.approx((at[1] - at[2]) / 2e-6, abs=1e-3, rel=1e-4)


@pytest.mark.parametrize("correlation", [0.5, 0.999])
def test_single_precision_holds_for_sharp_likelihoods_of_long_data(correlation):
    """SDs near 0.001 take about a million choices."""
    rng = np.random.default_rng(0)
    centres = rng.normal(-1, 0.4, 3) + rng.normal(0, 0.4 * (1 - correlation) ** 0.5, (2, 2, 3))
    root = rng.normal(size=(3, 3)) + 2 * np.eye(3)
    covariances = np.broadcast_to(1e-6 * root @ root.T, (2, 2, 3, 3))
    gaussians = centres, covariances, np.array([[0, 1]])
    forms = forms_of(centres, covariances)
    forms[..., -1, -1] += 1e6
    mixtures = multiply(forms, gaussians[2], np.arange(3))
    loadings = [-1, 0.4 * (1 - correlation) ** 0.5, 0.4 * correlation**0.5]
    effects = np.array(loadings)[:, None, None] * np.ones((6, 1))
    found = Integrals(mixtures)(Effects(*effects))
    assert found.logs[0] == pytest.approx(dense(mixtures, effects, gaussians, 0)[0] - 1e6, abs=0.01)
    scores = Integrals(mixtures).draw([Effects(*effects)] * 2000, rng)[1].reshape(-1, 2, 1, 3)
    distances = (((scores - centres) @ np.linalg.inv(1e-3 * root).T) ** 2).sum(axis=-1)
    assert distances.min(axis=-1).mean() == pytest.approx(3, rel=0.1)


@pytest.mark.parametrize("conditions", [1, 2])
def test_people_are_drawn_from_their_posterior(conditions):
    mixtures, effects, gaussians = problem(1, conditions, [0, 1, 2])
    count, rng = 40_000, np.random.default_rng(0)
    scores = Integrals(mixtures).draw([Effects(*effects)] * count, rng)[1][:, 0].T
    _, mean, covariance = dense(mixtures, effects, gaussians, 0)
    np.testing.assert_allclose(scores.mean(axis=1), mean, atol=0.02)
    np.testing.assert_allclose(np.cov(scores), covariance, atol=0.02)


@pytest.mark.parametrize(("centre", "sd"), [(0, 1), (0.4, 0.7), (-0.5, 0.5), (0.2, 0.0)])
def test_mixtures_follow_a_plateau_even_where_the_population_has_no_spread(centre, sd):
    def likelihood(z):
        return expit(2 - 2 * z[:, 0]) * np.exp(-2 * (z[:, 1] - z[:, 0] / 2) ** 2)

    rng = np.random.default_rng(0)
    z = rng.normal(size=(20_000, 2))
    masses, reference = likelihood(z), (np.zeros(2), np.ones(2))
    forms = fit_mixture(z, masses / masses.sum(), np.log(masses.mean()), reference, 4, rng)
    mixtures = multiply(forms[None], np.array([[0]]), np.arange(2))
    found = Integrals(mixtures)(Effects(*(np.full((2, 1), float(x)) for x in (centre, sd, 0)))).logs
    assert found[0] == pytest.approx(np.log(likelihood(centre + sd * z).mean()), abs=0.05)
