"""The covariance of sums over clusters or over time, estimated from the terms themselves."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from brierkit.arrays import Flags, Floats, Ints, sum_by
from brierkit.stats.autocorrelation import cosine_covariance, cosine_waves


@dataclass(frozen=True)
class Clustering:
    """How the items of several samples fall into units.

    Units are numbered sample after sample. They are independent, except in a `serial` sample,
    where they are numbered in order of time.
    """

    unit: Ints  # for each item
    counts: Ints  # each sample's units
    serial: Flags  # for each sample

    @property
    def freedom(self) -> Ints:
        """The degrees of freedom of each sample's covariance."""
        return np.where(self.serial, cosine_waves(self.counts), self.counts - 1)

    def covariance(self, terms: Iterable[Floats]) -> Floats:
        """Estimate the covariance of each sample's sums, from each variable's terms.

        Independent units are not centred, as befits a test that the sums have mean 0.
        """
        sums = np.array([sum_by(self.unit, variable, self.counts.sum()) for variable in terms])
        sample = np.repeat(np.arange(len(self.counts)), self.counts)
        covariance = cross_products(sample, sums, len(self.counts))
        if self.serial.any():
            in_series = sums[:, self.serial[sample]]
            covariance[self.serial] = cosine_covariance(in_series, self.counts[self.serial])
        return covariance

    def split(self, part: Ints, parts: int) -> "Clustering":
        """Divide every sample by its items' `part`. All samples of one part come together."""
        unit = part * self.counts.sum() + self.unit
        return Clustering(unit, np.tile(self.counts, parts), np.tile(self.serial, parts))


def cross_products(sample: Ints, terms: Floats, size: int) -> Floats:
    """Compute each sample's Σ t·tᵀ, for terms shaped (variables, items)."""
    products = np.empty((size, len(terms), len(terms)))
    for i, j in zip(*np.triu_indices(len(terms)), strict=True):
        products[:, i, j] = products[:, j, i] = sum_by(sample, terms[i] * terms[j], size)
    return products
