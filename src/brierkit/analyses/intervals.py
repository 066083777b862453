"""Intervals for weighted means and for skill, for every row of a result at once."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce

import numpy as np
from scipy import special

from brierkit.analyses.beta import beta_quantile
from brierkit.analyses.units import Units
from brierkit.arrays import Flags, Floats, Ints, max_by, ratio

TAIL = 0.025
# Both were chosen by simulation: see docs/methods.md.
HEAVY_SHARE = 0.75
LEVERAGE = 4

Tail = Floats | float  # the chance left out on each side: one for all rows, or one for each
Pair = tuple[Floats, Floats]


@dataclass(frozen=True)
class Estimate:
    """Values with their 95% limits. `limits` gives any others without a new pass over the units."""

    value: Floats
    low: Floats
    high: Floats
    limits: Callable[[Tail], Pair]


@dataclass(frozen=True)
class _Moments:
    """Sums over each row's units, whose values u lie from 0 to 1."""

    weight: Floats  # Σw
    mean: Floats  # Σwu / Σw
    squares: Floats  # Σw²
    first: Floats  # Σw²(u − mean)
    second: Floats  # Σw²(u − mean)²

    def beta(
        self, padding: Floats, extreme: Floats | float, upper: bool
    ) -> Callable[[Tail], Floats]:
        """Add half a unit of the miss that has yet to happen, and match a Beta to the moments."""
        weight = self.weight + padding / 2
        mean = (self.weight * self.mean + extreme * padding / 2) / weight
        shift = self.mean - mean
        spread = self.second + 2 * shift * self.first + shift**2 * self.squares
        variance = (spread + padding**2 / 2 * (extreme - mean) ** 2) / (
            weight**2 + self.squares + padding**2 / 2
        )
        size = np.maximum(mean * (1 - mean) / variance - 1, 1e-3)
        certain = (mean <= 0) | (mean >= 1) | (variance < 1e-24)
        a, b = np.where(certain, np.nan, mean * size), (1 - mean) * size
        return lambda tail: np.where(certain, mean, beta_quantile(a, b, tail, upper))


def _padding(total: Floats, count: Floats | Ints, effective: Floats) -> Pair:
    """The weight of the miss that has yet to happen, and what the spread seen is multiplied by.

    Where a few units carry most of the weight, the miss could be one of them, and they pull the
    mean so close that their own distances from it are too small.
    """
    mean = ratio(total, count)
    weight = np.maximum(mean, HEAVY_SHARE * ratio(total, effective))
    return weight, 1 + LEVERAGE * (1 - mean / weight) / effective


def bounded_mean(
    units: Units, values: Floats, low: Floats | float, high: Floats | float
) -> Estimate:
    """The padded Beta interval, for values that could have lain anywhere in each row's range."""
    mean, unbounded = units.mean(values), np.isinf(high)
    with np.errstate(divide="ignore", invalid="ignore"):
        # With no upper bound, the lower limit can still rest on the range that was seen.
        if unbounded.any():
            seen = max_by(units.row, np.where(units.weight > 0, values, -np.inf), units.size)
            high = np.where(unbounded, seen, high)
        width = np.asarray(high - low)
        scale = np.where(width > 0, width, 1)
        first, second = 0.0 * mean, np.zeros(units.size)
        for these, part in units.parts():
            residual = part.weighted(values[these] - part.each(mean))
            first += 0.0 if units.equal else part.total(part.weighted(residual)) / scale
            second += part.total(np.square(residual, out=residual))
        padding, widening = _padding(units.total_weight, units.count, units.effective_count)
        second *= widening / scale**2
        moments = _Moments(units.total_weight, (mean - low) / scale, units.squares, first, second)
        betas = moments.beta(padding, 0.0, False), moments.beta(padding, 1.0, True)

    def limits(tail: Tail) -> Pair:
        with np.errstate(invalid="ignore"):
            lower, upper = (low + width * beta(tail) for beta in betas)
        lower, upper = np.where(np.isinf(mean), mean, lower), np.where(unbounded, np.inf, upper)
        return np.minimum(lower, mean), np.maximum(upper, mean)

    return Estimate(mean, *limits(TAIL), limits)


def share_sums(units: Units, shares: Floats) -> Floats:
    """All that `share_of_sums` needs, in lines that can be added up over separate units."""
    own = units.weighted(shares)
    sums = map(units.total, (own, units.weighted(own), own * own))
    return np.array([units.count, units.total_weight, units.squares, *sums])


def share_of_sums(sums: Floats) -> tuple[Floats, Floats, Floats]:
    """The mean and 95% limits that `bounded_mean` gives for values from 0 to 1."""
    count, total, squares, own, across, own_squares = sums
    with np.errstate(divide="ignore", invalid="ignore"):
        mean = np.minimum(own / total, 1)
        first = across - mean * squares
        second = np.maximum(own_squares - mean * (across + first), 0)
        padding, widening = _padding(total, count, total**2 / squares)
        moments = _Moments(total, mean, squares, first, widening * second)
        low, high = (moments.beta(padding, float(up), up)(TAIL) for up in (False, True))
    return mean, np.minimum(low, mean), np.maximum(high, mean)


def unbounded_mean(units: Units, values: Floats, signed: bool = False) -> Estimate:
    """Hall's skew-corrected t interval, which is approximate. It needs two units or more.

    `signed` values have outliers either way, so their skew may be luck and only widens it.
    """
    mean, count = units.mean(values), units.effective_count
    with np.errstate(divide="ignore", invalid="ignore"):
        residual = units.weighted(values - units.each(mean)) / units.each(units.total_weight)
        second = units.total(squares := np.square(residual))
        skew = np.nan_to_num(units.total(squares * residual) / second**1.5)  # of the mean
        error = np.sqrt(second * count / (count - 1))

    def limits(tail: Tail) -> Pair:
        t = np.abs(special.stdtrit(count - 1, tail), dtype=np.float64)
        below, above = (_hall_quantile(side, skew, signed) for side in (t, -t))
        with np.errstate(invalid="ignore"):
            return mean - error * below, mean - error * above

    return Estimate(mean, *limits(TAIL), limits)


def _hall_quantile(t: Floats, skew: Floats, signed: bool) -> Floats:
    """A quantile of t, corrected for the skewness of the mean. If `signed`, only outwards."""
    with np.errstate(all="ignore"):
        bent = 3 / skew * (np.cbrt(1 + skew * (t - skew / 6)) - 1)
        plain = (np.abs(skew) < 1e-8) | signed & (np.abs(bent) < np.abs(t))
    return np.where(plain, t, bent)


def unbounded_skill(
    units: Units, actual: Pair, serial: Callable[[Floats], Pair] | None = None
) -> tuple[Floats, Floats, Floats]:
    """1 − ΣS/ΣR and its 95% limits by Fieller's method, for losses that have no upper bound.

    The interval holds each skill θ for which the signed `unbounded_mean` of S − (1 − θ)R reaches
    0. For a series, `serial` takes terms shaped (2, units) to the covariance of each row's sums
    and its degrees of freedom, and the wider of the two intervals is used.
    """
    with np.errstate(all="ignore"):
        scale, count = units.mean(actual[1]), units.effective_count
        estimate = np.where((scale > 0) & np.isfinite(scale), units.mean(actual[0]) / scale, np.nan)
        # The moments of S − rR are polynomials in r, so the search needs no pass over the units.
        gap, base = terms = np.array(
            [actual[0] - units.each(estimate) * actual[1], actual[1] - units.each(scale)]
        )
        terms[:] = units.weighted(terms) / units.each(units.total_weight * scale)
        second = [units.total(gap ** (2 - k) * base**k) for k in range(3)]
        third = [units.total(gap ** (3 - k) * base**k) for k in range(4)]
        t = -special.stdtrit(count - 1, TAIL)
        in_series = serial(terms) if serial else None

        def excluded(share: Floats) -> Flags:
            """Whether the ratio r = share / (1 − share) is ruled out."""
            d = estimate - share / (1 - share)  # the mean of S − rR, in units of R's mean
            variance = np.maximum(second[0] + 2 * d * second[1] + d**2 * second[2], 0)
            cubes = third[0] + 3 * d * third[1] + 3 * d**2 * third[2] + d**3 * third[3]
            quantile = _hall_quantile(np.sign(d) * t, np.nan_to_num(cubes / variance**1.5), True)
            reach = np.abs(quantile) * np.sqrt(variance * count / (count - 1))
            if in_series:
                matrix, freedom = in_series
                variance = matrix[:, 0, 0] + 2 * d * matrix[:, 0, 1] + d**2 * matrix[:, 1, 1]
                reach = np.fmax(reach, -special.stdtrit(freedom, TAIL) * np.sqrt(variance))
            return np.asarray(np.abs(d) > reach)

        value, start = 1 - estimate, estimate / (1 + estimate)
        low, high = (2 - 1 / (1 - _boundary(excluded, start, end)) for end in (1.0, 0.0))
    identical = units.total(units.weighted(np.abs(actual[0] - actual[1]))) == 0
    low, high = np.where(identical, value, low), np.where(identical, value, high)
    return value, np.minimum(low, value), np.maximum(high, value)


def _boundary(excluded: Callable[[Floats], Flags], start: Floats, end: float) -> Floats:
    """By bisection, the point between `start` and `end` from which shares are excluded.

    A share of ½, which is no skill, is tried first. So the interval holds it exactly when the
    paired comparison is undecided.
    """
    inside, outside = start, np.full(len(start), end)
    trial = np.where((start - 0.5) * (end - 0.5) < 0, 0.5, (inside + outside) / 2)
    for _ in range(40):
        out = excluded(trial)
        inside, outside = np.where(out, inside, trial), np.where(out, trial, outside)
        trial = (inside + outside) / 2
    return np.where(outside == end, end, trial)


def skill(units: Units, actual: Pair, possible: list[Pair]) -> Estimate:
    """1 − ΣS/ΣR, through φ = ΣS/Σ(S + R), padded with the most extreme `possible` pair.

    A pair is a forecaster's and a reference's loss in each unit.
    """
    with np.errstate(divide="ignore", invalid="ignore"):
        own, reference = map(units.weighted_total, actual)
        value = np.where((reference > 0) & np.isfinite(reference), 1 - own / reference, np.nan)
        share = own / (own + reference)
        sums = np.zeros((3, units.size))
        extremes = [_Extreme(upper, units.size) for upper in (True, False)]
        for these, part in units.parts():
            shares, score = part.each(share), part.weighted(actual[0][these])
            weight = part.weighted(actual[1][these]) + score
            residual = score - weight * shares
            sums += [*map(part.total, (weight**2, weight * residual, residual**2))]
            pairs = [(scores[these], theirs[these]) for scores, theirs in possible]
            pulls = [_pull(part, pair, shares) for pair in pairs]
            for extreme in extremes:
                extreme.consider(part, pairs, pulls)
        padding, widening = _padding(units.total_weight, units.count, units.effective_count)
        moments = _Moments(own + reference, share, sums[0], sums[1], widening * sums[2])
        betas = [
            moments.beta(e.total * padding, np.nan_to_num(e.score / e.total), e.upper)
            for e in extremes
        ]
    ruin = np.zeros(units.size, np.bool_)
    for scores, _ in possible:
        if scores.max(initial=0) == np.inf:
            ruin[units.row[np.isinf(scores) & (units.weight > 0)]] = True

    def limits(tail: Tail) -> Pair:
        with np.errstate(divide="ignore", invalid="ignore"):
            low, high = (2 - 1 / (1 - beta(tail)) for beta in betas)
        low, high = np.where(ruin, -np.inf, low), np.where(value == -np.inf, value, high)
        return np.minimum(low, value), np.maximum(high, value)

    return Estimate(value, *limits(TAIL), limits)


def _pull(units: Units, pair: Pair, shares: Floats) -> Floats:
    """How far each unit's pair would move φ. NaN where it gives no usable extreme: it has no
    weight, or one side ruled the outcome out.
    """
    pull = pair[0] + pair[1]
    pull *= shares
    np.subtract(pair[0], pull, out=pull)
    if not (units.equal and np.isfinite(pull.sum())):
        pull[(units.weight == 0) | np.isinf(pull)] = np.nan
    return pull


class _Extreme:
    """Each row's S and S + R in the pair that pulls furthest up, or down, of those seen so far."""

    def __init__(self, upper: bool, size: int) -> None:
        self.upper, self.further = upper, np.fmax if upper else np.fmin
        self.reach, self.score, self.total = np.full((3, size), np.nan)

    def consider(self, units: Units, pairs: list[Pair], pulls: list[Floats]) -> None:
        reach = reduce(self.further, pulls)
        # Few units pass the furthest of a sample, and only those are looked at.
        self.further.at(self.reach, units.row[::32], reach[::32])
        short = (np.less if self.upper else np.greater)(reach, units.each(self.reach))
        rivals = np.flatnonzero(~short)
        row = units.row.take(rivals)
        self.further.at(self.reach, row, reach := reach.take(rivals))
        best = rivals[reach == self.reach.take(row)]
        for (own, theirs), pull in zip(pairs, pulls, strict=True):
            at = best[pull[best] == self.reach[units.row[best]]]
            self.score[units.row[at]], self.total[units.row[at]] = own[at], own[at] + theirs[at]
