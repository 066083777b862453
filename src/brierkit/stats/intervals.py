"""Confidence intervals for weighted means and for skill, for every row of a result at once.

              bounded losses                  unbounded losses
    mean      `bounded_mean` (padded Beta)    `unbounded_mean` (Hall's t)
    skill     `skill` (padded Beta)           `unbounded_skill` (Fieller)

docs/methods.md gives the formulas and their simulated coverage.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce

import numpy as np
from scipy import special

from brierkit.arrays import Flags, Floats, Ints, marked, max_by, ratio
from brierkit.runtime import cached_property, in_threads, small_blocks
from brierkit.stats.units import Units

TAIL = 0.025  # the probability that a 95% interval leaves out on each side
# These two allow for unequal weights in `_padding`. They were chosen by simulation.
HEAVY_SHARE = 0.75
LEVERAGE = 4

Tail = Floats | float  # one for all rows, or one for each
Pair = tuple[Floats, Floats]


@dataclass(frozen=True)
class Estimate:
    """A figure for each row. `limits(tail)` gives the interval with `tail` left out each side."""

    value: Floats
    limits: Callable[[Tail], Pair]

    @cached_property
    def interval(self) -> Pair:
        """The lower and upper 95% limits."""
        return self.limits(TAIL)

    @property
    def low(self) -> Floats:
        """The lower 95% limit."""
        return self.interval[0]

    @property
    def high(self) -> Floats:
        """The upper 95% limit."""
        return self.interval[1]

    def p_value(self) -> Floats:
        """Test against zero by inverting the interval, so that test and interval agree.

        The p-value is twice the tail at which a limit just reaches zero, found by bisection.
        """
        log_holding_zero = np.full(len(self.value), np.log(1e-16))
        log_excluding_zero = np.full(len(self.value), np.log(0.5))
        for _ in range(44):
            middle = (log_holding_zero + log_excluding_zero) / 2
            low, high = self.limits(np.exp(middle))
            excludes_zero = (low > 0) | (high < 0)
            log_holding_zero = np.where(excludes_zero, log_holding_zero, middle)
            log_excluding_zero = np.where(excludes_zero, middle, log_excluding_zero)
        p_value = np.minimum(2 * np.exp(log_excluding_zero), 1)
        return np.where(np.isnan(self.value), np.nan, p_value)


@dataclass(frozen=True)
class _PaddedBeta:
    """For each row, the Beta distribution from which one limit of an interval is read."""

    mean: Floats
    size: Floats  # a + b
    degenerate: Flags  # all of its mass is at the mean

    def quantile(self, tail: Tail, upper: bool) -> Floats:
        """Find the value that has `tail` of the probability below it, or above it if `upper`."""
        a = np.where(self.degenerate, np.nan, self.mean * self.size)
        b = (1 - self.mean) * self.size
        inverse = special.betainccinv if upper else special.betaincinv
        a, b, tails = np.broadcast_arrays(a, b, tail)
        # Each inverse takes microseconds, so a large field's are shared among the cores.
        parts = small_blocks(len(a))
        found = in_threads(lambda rows: inverse(a[rows], b[rows], tails[rows]), parts)
        return np.where(self.degenerate, self.mean, np.concatenate(found))

    def distinct(self) -> tuple["_PaddedBeta", Ints]:
        """Return the distinct distributions, and each row's position among them."""
        pairs = self.mean + 1j * self.size  # as complex numbers, which NumPy can sort
        _, first, position = np.unique(
            pairs, return_index=True, return_inverse=True, equal_nan=False
        )
        return _PaddedBeta(self.mean[first], self.size[first], self.degenerate[first]), position


@dataclass(frozen=True)
class _WeightedSums:
    """Sums over each row's units, which have weights w and values u from 0 to 1."""

    weight: Floats  # Σw
    mean: Floats  # Σwu / Σw
    squares: Floats  # Σw²
    first: Floats  # Σw²(u − mean)
    second: Floats  # Σw²(u − mean)²

    def padded_beta(self, padding: Floats, extreme: Floats | float) -> _PaddedBeta:
        """Add half a unit of weight `padding` at the value `extreme`, and fit a Beta by moments.

        The added half unit stands for the rare large miss that a small sample has not yet seen.
        """
        weight = self.weight + padding / 2
        mean = (self.weight * self.mean + extreme * padding / 2) / weight
        shift = self.mean - mean
        spread = self.second + 2 * shift * self.first + shift**2 * self.squares
        padded_spread = spread + padding**2 / 2 * (extreme - mean) ** 2
        variance = padded_spread / (weight**2 + self.squares + padding**2 / 2)
        size = np.maximum(mean * (1 - mean) / variance - 1, 1e-3)
        return _PaddedBeta(mean, size, degenerate=(mean <= 0) | (mean >= 1) | (variance < 1e-24))


def _padding(total_weight: Floats, count: Floats | Ints, effective_count: Floats) -> Pair:
    """Return the weight of the padding unit, and the factor that widens the observed spread.

    With equal weights these are the mean weight and 1. Both grow where a few units carry most of
    the weight: the unseen miss could be as heavy as they are, and they pull the mean so close
    that their own residuals are too small.
    """
    mean_weight = ratio(total_weight, count)
    padding = np.maximum(mean_weight, HEAVY_SHARE * ratio(total_weight, effective_count))
    widening = 1 + LEVERAGE * (1 - mean_weight / padding) / effective_count
    return padding, widening


def bounded_mean(
    units: Units, values: Floats, low: Floats | float, high: Floats | float
) -> Estimate:
    """Estimate each row's mean of values that lie from `low` to `high`, by the padded Beta method.

    Where `high` is infinite, so is the upper limit, and the lower rests on the largest value seen.
    """
    mean = units.mean(values)
    unbounded = np.isinf(high)
    with np.errstate(divide="ignore", invalid="ignore"):
        if unbounded.any():
            largest = max_by(units.row, np.where(units.weight > 0, values, -np.inf), units.size)
            high = np.where(unbounded, largest, high)
        width = np.asarray(high - low)
        scale = np.where(width > 0, width, 1)
        first, second = _residual_sums(units, values, mean)
        padding, widening = _padding(units.total_weight, units.count, units.effective_count)
        sums = _WeightedSums(
            weight=units.total_weight,
            mean=(mean - low) / scale,
            squares=units.squares,
            first=first / scale,
            second=widening * second / scale**2,
        )
        lower_beta, upper_beta = sums.padded_beta(padding, 0.0), sums.padded_beta(padding, 1.0)

    def limits(tail: Tail) -> Pair:
        with np.errstate(invalid="ignore"):
            lower = low + width * lower_beta.quantile(tail, upper=False)
            upper = low + width * upper_beta.quantile(tail, upper=True)
        lower = np.where(np.isinf(mean), mean, lower)
        upper = np.where(unbounded, np.inf, upper)
        return np.minimum(lower, mean), np.maximum(upper, mean)

    return Estimate(mean, limits)


def _residual_sums(units: Units, values: Floats, mean: Floats) -> Pair:
    """Compute each row's Σw²(x − mean) and Σw²(x − mean)²."""

    def sum_block(block: slice) -> Floats:
        some = units.take(block)
        with np.errstate(invalid="ignore"):
            residual = some.weighted(values[block] - some.each(mean))
            return np.array([some.weighted_total(residual), some.total(residual**2)])

    first, second = np.sum(in_threads(sum_block, units.blocks()), axis=0)
    return first, second


def share_sums(units: Units, shares: Floats) -> Floats:
    """Compute each row's n, Σw, Σw², Σwu, Σw²u and Σw²u², for values u from 0 to 1.

    The sums of separate batches can be added, and then given to `share_of_sums`.
    """
    weighted = units.weighted(shares)
    return np.array(
        [
            units.count,
            units.total_weight,
            units.squares,
            units.total(weighted),
            units.weighted_total(weighted),
            units.total(weighted**2),
        ]
    )


def share_of_sums(sums: Floats, tail: float = TAIL) -> tuple[Floats, Floats, Floats]:
    """Compute the mean and limits of `bounded_mean` from the output of `share_sums`."""
    count, sum_w, sum_ww, sum_wu, sum_wwu, sum_wwuu = sums
    with np.errstate(divide="ignore", invalid="ignore"):
        mean = np.minimum(sum_wu / sum_w, 1)
        first = sum_wwu - mean * sum_ww
        second = np.maximum(sum_wwuu - mean * (sum_wwu + first), 0)
        padding, widening = _padding(sum_w, count, sum_w**2 / sum_ww)
        centred = _WeightedSums(sum_w, mean, sum_ww, first, widening * second)
        # Quantiles are slow to find, and many small buckets share their counts, such as 3 of 10.
        lower_beta, lower_position = centred.padded_beta(padding, 0.0).distinct()
        upper_beta, upper_position = centred.padded_beta(padding, 1.0).distinct()
        low = lower_beta.quantile(tail, upper=False)[lower_position]
        high = upper_beta.quantile(tail, upper=True)[upper_position]
    return mean, np.minimum(low, mean), np.maximum(high, mean)


def skill(units: Units, actual: Pair, possible: list[Pair]) -> Estimate:
    """Estimate each row's skill, 1 − ΣS/ΣR, with a padded Beta interval on φ = ΣS / Σ(S + R).

    A pair holds the forecaster's loss S and the reference's loss R in each unit: `actual` under
    the outcomes that came about, and `possible` under others. Skill is 2 − 1/(1 − φ). Each limit
    is padded with the possible pair that would move φ furthest its way.
    """
    with np.errstate(divide="ignore", invalid="ignore"):
        own, reference = units.weighted_total(actual[0]), units.weighted_total(actual[1])
        value = np.where((reference > 0) & np.isfinite(reference), 1 - own / reference, np.nan)
        phi = own / (own + reference)
        padding, widening = _padding(units.total_weight, units.count, units.effective_count)
        sums = _phi_sums(units, actual, phi, own + reference, widening)
        candidates, pairs = _padding_candidates(units, possible, phi)
        influences = [_influence(candidates, pair, phi) for pair in pairs]

        def padded(furthest: np.ufunc) -> _PaddedBeta:
            score, total = _extreme_pair(candidates, pairs, influences, furthest)
            return sums.padded_beta(total * padding, np.nan_to_num(score / total))

        worst_case, best_case = padded(np.fmax), padded(np.fmin)
    could_be_infinite = np.zeros(units.size, np.bool_)
    for scores, _ in possible:
        if (infinite := np.isinf(scores)).any():
            could_be_infinite |= marked(units.row[infinite & (units.weight > 0)], units.size)

    def limits(tail: Tail) -> Pair:
        with np.errstate(divide="ignore", invalid="ignore"):
            low = 2 - 1 / (1 - worst_case.quantile(tail, upper=True))
            high = 2 - 1 / (1 - best_case.quantile(tail, upper=False))
        # Padding with a reference's infinite loss leaves a limit undefined, and so unbounded.
        low = np.where(could_be_infinite | np.isnan(low), -np.inf, low)
        high = np.where(value == -np.inf, value, np.where(np.isnan(high), 1, high))
        return np.minimum(low, value), np.maximum(high, value)

    return Estimate(value, limits)


def _phi_sums(
    units: Units, actual: Pair, phi: Floats, total: Floats, widening: Floats
) -> _WeightedSums:
    """Sum over the units for φ, which is the mean of S / (S + R) under the weights w(S + R)."""

    def sum_block(block: slice) -> Floats:
        some, own, reference = units.take(block), actual[0][block], actual[1][block]
        with np.errstate(invalid="ignore"):
            weight = some.weighted(own + reference)
            residual = some.weighted(own) - weight * some.each(phi)
            return np.array([some.total(x) for x in (weight**2, weight * residual, residual**2)])

    squares, first, second = np.sum(in_threads(sum_block, units.blocks()), axis=0)
    return _WeightedSums(total, phi, squares, first, widening * second)


def _padding_candidates(units: Units, pairs: list[Pair], phi: Floats) -> tuple[Units, list[Pair]]:
    """Keep the units that have the largest or least influence of their row within some block."""
    if len(units.blocks()) == 1:
        return units, pairs

    def search(block: slice) -> Ints:
        some = units.take(block)
        found = np.zeros(len(some.row), np.bool_)
        for own, reference in pairs:
            influence = _influence(some, (own[block], reference[block]), phi)
            for furthest in (np.fmax, np.fmin):
                found |= influence == some.each(some.extreme(influence, furthest))
        return np.flatnonzero(found) + int(block.start)

    kept = np.concatenate(in_threads(search, units.blocks()))
    return units.take(kept), [(own[kept], reference[kept]) for own, reference in pairs]


def _influence(units: Units, pair: Pair, phi: Floats) -> Floats:
    """Compute S − φ(S + R): how far each unit's pair of losses would move φ.

    It is NaN where the pair cannot serve as padding: the unit has no weight or an infinite loss.
    """
    own, reference = pair
    with np.errstate(invalid="ignore"):
        influence: Floats = own - (own + reference) * units.each(phi)
    influence[np.isinf(influence)] = np.nan
    if not units.equal:
        influence[units.weight == 0] = np.nan
    return influence


def _extreme_pair(
    units: Units, pairs: list[Pair], influences: list[Floats], furthest: np.ufunc
) -> Pair:
    """Find each row's S and S + R in the pair of largest (`np.fmax`) or least influence."""
    score, total = np.full((2, units.size), np.nan)
    extreme = reduce(furthest, (units.extreme(influence, furthest) for influence in influences))
    row_extreme = units.each(extreme)
    for (own, reference), influence in zip(pairs, influences, strict=True):
        at = np.flatnonzero(influence == row_extreme)
        score[units.row[at]] = own[at]
        total[units.row[at]] = own[at] + reference[at]
    return score, total


def unbounded_mean(units: Units, values: Floats, signed: bool = False) -> Estimate:
    """Estimate each row's mean, with Hall's skew-corrected t interval. It needs two units or more.

    `signed` values have outliers either way, so their skew may be luck, and can only widen it.
    """
    mean, count = units.mean(values), units.effective_count
    with np.errstate(divide="ignore", invalid="ignore"):
        residual = units.weighted(values - units.each(mean)) / units.each(units.total_weight)
        squares = residual**2
        variance = units.total(squares)
        skew = np.nan_to_num(units.total(squares * residual) / variance**1.5)  # of the mean
        standard_error = np.sqrt(variance * count / (count - 1))

    def limits(tail: Tail) -> Pair:
        t = np.abs(special.stdtrit(count - 1, tail), dtype=np.float64)
        with np.errstate(invalid="ignore"):
            low = mean - standard_error * _hall_quantile(t, skew, signed)
            high = mean - standard_error * _hall_quantile(-t, skew, signed)
        return low, high

    return Estimate(mean, limits)


def _hall_quantile(t: Floats, skew: Floats, only_outwards: bool) -> Floats:
    """Correct a quantile of t for the skewness of the mean, by Hall's cubic transformation."""
    with np.errstate(all="ignore"):
        corrected = 3 / skew * (np.cbrt(1 + skew * (t - skew / 6)) - 1)
        keep_t = np.abs(skew) < 1e-8
        if only_outwards:
            keep_t = keep_t | (np.abs(corrected) < np.abs(t))
    return np.where(keep_t, t, corrected)


def unbounded_skill(
    units: Units, actual: Pair, serial: Callable[[Floats], Pair] | None = None
) -> tuple[Floats, Floats, Floats]:
    """Compute skill, 1 − ΣS/ΣR, and its 95% limits by Fieller's method, for unbounded losses.

    The interval holds each ratio r = 1 − skill for which the signed `unbounded_mean` of S − rR
    reaches 0. For a series, `serial` takes terms shaped (2, units) to the covariance of each row's
    sums and its degrees of freedom, and the wider of the two intervals is used.
    """
    own, reference = actual
    count = units.effective_count
    with np.errstate(all="ignore"):
        scale = units.mean(reference)
        loss_ratio = np.where((scale > 0) & np.isfinite(scale), units.mean(own) / scale, np.nan)
        # With d = loss_ratio − r, the residuals of S − rR are x + d·y. So their moments are
        # polynomials in d, and the search needs no further pass over the units.
        terms = np.array([own - units.each(loss_ratio) * reference, reference - units.each(scale)])
        terms = units.weighted(terms) / units.each(units.total_weight * scale)
        x, y = terms
        second = [units.total(x ** (2 - k) * y**k) for k in range(3)]
        third = [units.total(x ** (3 - k) * y**k) for k in range(4)]
        t = -special.stdtrit(count - 1, TAIL)
        in_series = serial(terms) if serial else None

        def is_rejected(phi: Floats) -> Flags:
            """Test the ratio r = φ / (1 − φ)."""
            d = loss_ratio - phi / (1 - phi)  # the mean of S − rR, in units of R's mean
            variance = np.maximum(second[0] + 2 * d * second[1] + d**2 * second[2], 0)
            cubes = third[0] + 3 * d * third[1] + 3 * d**2 * third[2] + d**3 * third[3]
            skew = np.nan_to_num(cubes / variance**1.5)
            quantile = _hall_quantile(np.sign(d) * t, skew, only_outwards=True)
            margin = np.abs(quantile) * np.sqrt(variance * count / (count - 1))
            if in_series:
                matrix, freedom = in_series
                variance = matrix[:, 0, 0] + 2 * d * matrix[:, 0, 1] + d**2 * matrix[:, 1, 1]
                margin = np.fmax(margin, -special.stdtrit(freedom, TAIL) * np.sqrt(variance))
            return np.asarray(np.abs(d) > margin)

        value = 1 - loss_ratio
        observed_phi = loss_ratio / (1 + loss_ratio)
        low = 2 - 1 / (1 - _bisect(is_rejected, observed_phi, 1.0))
        high = 2 - 1 / (1 - _bisect(is_rejected, observed_phi, 0.0))
    identical = units.weighted_total(np.abs(own - reference)) == 0
    low, high = np.where(identical, value, low), np.where(identical, value, high)
    return value, np.minimum(low, value), np.maximum(high, value)


def _bisect(is_rejected: Callable[[Floats], Flags], start: Floats, end: float) -> Floats:
    """Find the φ between `start` and `end` from which values are rejected.

    φ = ½, which is no skill, is tried first. So the interval holds it exactly when the paired
    comparison is undecided.
    """
    inside, outside = start, np.full(len(start), end)
    trial = np.where((start - 0.5) * (end - 0.5) < 0, 0.5, (inside + outside) / 2)
    for _ in range(40):
        rejected = is_rejected(trial)
        inside, outside = np.where(rejected, inside, trial), np.where(rejected, trial, outside)
        trial = (inside + outside) / 2
    return np.where(outside == end, end, trial)
