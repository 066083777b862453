"""95% intervals for weighted means and for skill, for every row of a result at once."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from brierkit.analyses.units import Units
from brierkit.arrays import Floats, max_by, ratio

TAIL = 0.025


@dataclass(frozen=True)
class Estimate:
    value: Floats
    low: Floats
    high: Floats


@dataclass(frozen=True)
class _Moments:
    """Sums over each row's units, whose values u lie from 0 to 1."""

    weight: Floats  # Σw
    mean: Floats  # Σwu / Σw
    squares: Floats  # Σw²
    first: Floats  # Σw²(u − mean)
    second: Floats  # Σw²(u − mean)²

    @classmethod
    def of(cls, units: Units, weight: Floats, weighted_values: Floats) -> "_Moments":
        total = units.total(weight)
        mean = ratio(units.total(weighted_values), total)
        residual = weighted_values - weight * mean[units.row]
        sums = (units.total(x) for x in (weight * weight, weight * residual, residual * residual))
        return cls(total, mean, *sums)

    def limit(self, padding: Floats, extreme: Floats | float, level: float) -> Floats:
        """Add half a unit of the miss that has yet to happen, and match a Beta to the moments."""
        weight = self.weight + padding / 2
        mean = (self.weight * self.mean + extreme * padding / 2) / weight
        shift = self.mean - mean
        spread = self.second + 2 * shift * self.first + shift**2 * self.squares
        variance = (spread + padding**2 / 2 * (extreme - mean) ** 2) / (
            weight**2 + self.squares + padding**2 / 2
        )
        size = mean * (1 - mean) / variance - 1
        quantile = special.betaincinv(mean * size, (1 - mean) * size, level)
        return np.where((mean <= 0) | (mean >= 1) | (variance < 1e-24), mean, quantile)


def bounded_mean(
    units: Units, values: Floats, low: Floats | float, high: Floats | float
) -> Estimate:
    """The padded Beta interval, for values that could have lain anywhere in each row's range."""
    mean = units.mean(values)
    with np.errstate(divide="ignore", invalid="ignore"):
        origin = np.broadcast_to(low, units.size)
        # With no upper bound, the lower limit can still rest on the range that was seen.
        unbounded = np.isinf(high)
        top = (
            np.where(unbounded, max_by(units.row, values, units.size), high)
            if unbounded.any()
            else high
        )
        width = top - origin
        scaled = (values - origin[units.row]) / np.where(width > 0, width, 1)[units.row]
        moments = _Moments.of(units, units.weight, np.nan_to_num(units.weight * scaled))
        padding = ratio(units.total_weight, units.count)
        lower = origin + width * moments.limit(padding, 0.0, TAIL)
        upper = origin + width * moments.limit(padding, 1.0, 1 - TAIL)
    lower, upper = np.where(np.isinf(mean), mean, lower), np.where(unbounded, np.inf, upper)
    return Estimate(mean, np.minimum(lower, mean), np.maximum(upper, mean))


def unbounded_mean(units: Units, values: Floats) -> Estimate:
    """Hall's skew-corrected t interval, which is approximate. It needs two units or more."""
    mean, count = units.mean(values), units.effective_count
    with np.errstate(divide="ignore", invalid="ignore"):
        residual = units.weight / units.total_weight[units.row] * (values - mean[units.row])
        second = units.total(residual**2)
        skew = np.nan_to_num(units.total(residual**3) / second**1.5)  # of the mean
        error = np.sqrt(second * count / (count - 1))

        def limit(t: Floats) -> Floats:
            bent = 3 / skew * (np.cbrt(1 + skew * (t - skew / 6)) - 1)
            return np.asarray(mean - error * np.where(np.abs(skew) < 1e-8, t, bent))

        t = np.asarray(special.stdtrit(count - 1, 1 - TAIL), np.float64)
        return Estimate(mean, limit(t), limit(-t))


Pair = tuple[Floats, Floats]  # a forecaster's and a reference's loss in each unit


def skill(units: Units, actual: Pair, possible: list[Pair]) -> Estimate:
    """1 − ΣS/ΣR, through φ = ΣS/Σ(S + R), padded with the most extreme `possible` pair."""
    own, reference = (units.mean(values) for values in actual)
    with np.errstate(divide="ignore", invalid="ignore"):
        value = np.where((reference > 0) & np.isfinite(reference), 1 - own / reference, np.nan)
        moments = _Moments.of(
            units, units.weight * (actual[0] + actual[1]), units.weight * actual[0]
        )
        scores = np.concatenate([pair[0] for pair in possible])
        sums = scores + np.concatenate([pair[1] for pair in possible])
        row = np.tile(units.row, len(possible))
        # An outcome that the reference ruled out gives no usable extreme.
        usable = np.tile(units.weight > 0, len(possible)) & np.isfinite(sums)
        pull = scores - moments.mean[row] * sums
        limits = []
        for sign, level in ((1, 1 - TAIL), (-1, TAIL)):
            reach = np.where(usable, sign * pull, -np.inf)
            chosen = np.zeros(units.size, dtype=np.int64)
            furthest = np.flatnonzero(reach == max_by(row, np.nan_to_num(reach), units.size)[row])
            chosen[row[furthest]] = furthest
            padding = sums[chosen] * units.total_weight / units.count
            share = moments.limit(padding, np.nan_to_num(scores[chosen] / sums[chosen]), level)
            limits.append(1 - share / (1 - share))
    ruin = max_by(row, scores, units.size) == np.inf if np.isinf(scores).any() else False
    low = np.where(ruin, -np.inf, limits[0])
    high = np.where(value == -np.inf, value, limits[1])
    return Estimate(value, np.minimum(low, value), np.maximum(high, value))
