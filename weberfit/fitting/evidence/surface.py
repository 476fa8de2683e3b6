"""A smooth surface through noisy log likelihoods, by Gaussian-process regression.

Over the narrow posterior of long data the surface is nearly a paraboloid. A process with a long
range finds that, and can still follow a curved ridge, a prior's end or a second mode.
"""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist

_RANGES = (3.0, 6.0, 12.0)  # of the correlation, in SDs of the draws around one mode
_SIGNAL_RATIOS = np.logspace(0, 11, 34)  # the surface's variance over that of the noise
# The likeliest surface is too stiff to be unbiased at its peak, so it is given more freedom.
_UNDERSMOOTHING = 50
# A lone height can be far too high. So the surface must be sure to within this variance, or to
# within this share of a height's own, which for the longest data is hundreds of squared nats.
_MOST_DOUBT, _MOST_SHARE = 4.0, 0.25


@dataclass(frozen=True)
class Surface:
    """The regression of noisy heights on their places.

    Attributes:
        axes: Turn parameter values into places, at which the correlation is exp(-distance² / 2).
        ratio: The surface's prior variance, over `noise`.
        noise: The variance of a height whose relative SD is 1.
        most_doubt: Where its variance over `noise` is larger, the surface is not used.
        root: Times its transpose, the inverse of the heights' covariance over `noise`.
    """

    axes: np.ndarray
    places: np.ndarray
    heights: np.ndarray
    ratio: float
    noise: float
    most_doubt: float
    root: np.ndarray

    @classmethod
    def through(
        cls, values: np.ndarray, heights: np.ndarray, sds: np.ndarray, covariance: np.ndarray
    ) -> "Surface":
        """The likeliest surface, given the heights' relative `sds` and a mode's `covariance`."""
        whitening = np.linalg.inv(np.linalg.cholesky(covariance)).T
        centred, found = (heights - heights.mean()) / sds, []
        most_doubt = max(_MOST_DOUBT, _MOST_SHARE * np.median(sds) ** 2)
        for axes in (whitening / reach for reach in _RANGES):
            places = values @ axes
            sizes, shapes = np.linalg.eigh(_correlations(places, places) / np.outer(sds, sds))
            sizes = np.maximum(sizes, 0)
            variances = 1 + np.outer(_SIGNAL_RATIOS, sizes)
            noises = np.mean((centred @ shapes) ** 2 / variances, axis=1) + 1e-12
            deviances = np.log(noises) + np.log(variances).mean(axis=1)
            best = deviances.argmin()
            ratio = _UNDERSMOOTHING * _SIGNAL_RATIOS[best]
            root = shapes / sds[:, None] / np.sqrt(1 + ratio * sizes)
            surface = cls(axes, places, heights, ratio, noises[best], most_doubt, root)
            found.append((deviances[best], surface))
        return min(found, key=lambda pair: pair[0])[1]

    def at(self, values: np.ndarray) -> np.ndarray:
        """The height at each of these draws; -inf where too few heights bear on it."""
        links, mean = self._links(values), self.heights.mean()
        heights = mean + links @ ((self.heights - mean) @ self.root)
        return np.where(self.ratio - (links**2).sum(axis=1) > self.most_doubt, -np.inf, heights)

    def variances_of_sums(self, values: np.ndarray, factors: np.ndarray) -> np.ndarray:
        """For each row of `factors`, how uncertain its product with these draws' heights is."""
        places = values @ self.axes
        before = self.ratio * (factors @ _correlations(places, places) * factors).sum(axis=1)
        explained = ((factors @ self._links(values)) ** 2).sum(axis=1)
        return self.noise * np.maximum(before - explained, 0)

    def leaving_out(self) -> np.ndarray:
        """The matrix that takes from each height what all the others predict for it."""
        inverse = self.root @ self.root.T
        contrasts = inverse - inverse.mean(axis=1, keepdims=True)
        return contrasts / contrasts.diagonal()[:, None]

    def _links(self, values: np.ndarray) -> np.ndarray:
        return self.ratio * _correlations(values @ self.axes, self.places) @ self.root


def standardised(values: np.ndarray) -> np.ndarray:
    """(draws, parameters), in SDs from their means."""
    return (values - values.mean(axis=0)) / values.std(axis=0)


def _correlations(places: np.ndarray, others: np.ndarray) -> np.ndarray:
    return np.exp(-0.5 * cdist(places, others, "sqeuclidean"))
