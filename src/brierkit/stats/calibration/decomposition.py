"""A score's parts, by isotonic regression (CORP) and by buckets (Murphy), and their chance level.

score = miscalibration − discrimination + uncertainty
      = reliability − resolution + uncertainty + within_bin_variance − within_bin_covariance
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from brierkit.arrays import Flags, Floats, Ints, ratio, run_starts, sum_by
from brierkit.rules import isotonic
from brierkit.stats.calibration.forecasts import SortedForecasts
from brierkit.stats.segments import Segments

# Given (event, p, rate): the mean loss of saying p about events that happen at that rate.
ExpectedLoss = Callable[[Ints, Floats, Floats], Floats]

GRID = 10_000  # a row with more forecasts than this is resampled on a grid of so many steps
ONE_IN = 20  # the band leaves out one resample in this many on each side
MOST_RESAMPLES = 1_000
OUTCOME_BUDGET = 6_000_000  # outcomes drawn in all, unless the fewest resamples need more
OUTCOMES_AT_ONCE = 2**17


@dataclass(frozen=True)
class LossSums:
    """Each row's weighted sums of the losses that `decompose` sets against each other."""

    recalibrated: Floats  # of saying the isotonic fit
    base_rate: Floats  # of always saying the base rate
    bucket_mean: Floats  # of saying each bucket's mean forecast
    bucket_rate: Floats  # of saying how often things happened in each bucket
    within_buckets: Floats  # the spread of the forecasts within their buckets
    bucket_luck: Floats  # what fitting the buckets' rates to the outcomes gains by luck
    base_rate_luck: Floats  # the same for the base rate

    @classmethod
    def total(cls, parts: list["LossSums"]) -> "LossSums":
        """Add up the sums of separate events."""
        return cls(*np.sum([list(vars(part).values()) for part in parts], axis=0))


def sum_losses(distinct: SortedForecasts, bucket: Ints, expected_loss: ExpectedLoss) -> LossSums:
    """Sum the losses of both decompositions, given forecasts with ties merged and their buckets."""
    whole = distinct.merge_runs(distinct.event_starts)
    buckets = distinct.merge_runs(run_starts(bucket))

    def loss(items: SortedForecasts, p: Floats, rate: Floats, scale: Floats | float = 1) -> Floats:
        """Sum, in each row, the loss of saying `p` where things happen at `rate`."""
        return items.row_sums(items.weight * scale * expected_loss(items.event, p, rate))

    def luck(items: SortedForecasts) -> Floats:
        """Estimate what fitting rates gains by luck: loss / (n − 1), after Ferro and Fricker."""
        freedom = ratio(items.weight**2, items.squared_weight) - 1
        scale = np.where(freedom > 1e-9, ratio(np.ones(1), freedom), 0)
        return loss(items, items.rate, items.rate, scale)

    return LossSums(
        recalibrated=_isotonic_loss(distinct, distinct.isotonic_fit, expected_loss),
        base_rate=loss(whole, whole.rate, whole.rate),
        bucket_mean=loss(buckets, buckets.p, buckets.rate),
        bucket_rate=loss(buckets, buckets.rate, buckets.rate),
        within_buckets=loss(buckets, buckets.p, buckets.p) - loss(distinct, distinct.p, distinct.p),
        bucket_luck=luck(buckets),
        base_rate_luck=luck(whole),
    )


def _isotonic_loss(
    distinct: SortedForecasts, fit: isotonic.Blocks, expected_loss: ExpectedLoss
) -> Floats:
    """Sum each row's loss under an isotonic fit, or under several that lie end to end."""
    item, rate = fit.start % max(len(distinct), 1), fit.rate
    losses = fit.weight * expected_loss(distinct.event.take(item), rate, rate)
    return sum_by(distinct.row.take(item), losses, distinct.row_count)


def decompose(
    score: Floats, sums: LossSums, weight: Floats, correctable: Flags
) -> dict[str, Floats]:
    """Split each row's score both ways, and return the parts by their names in the result.

    `weight` is each row's total. The parts that are corrected for luck are NaN unless the row is
    `correctable`.
    """
    mean = LossSums(**{name: ratio(total, weight) for name, total in vars(sums).items()})
    bucket_luck = np.where(correctable, mean.bucket_luck, np.nan)
    base_rate_luck = np.where(correctable, mean.base_rate_luck, np.nan)
    with np.errstate(invalid="ignore"):
        reliability = mean.bucket_mean - mean.bucket_rate
        resolution = mean.base_rate - mean.bucket_rate
        parts = {
            "miscalibration": score - mean.recalibrated,
            "discrimination": mean.base_rate - mean.recalibrated,
            "uncertainty": mean.base_rate,
            "reliability": reliability,
            "resolution": resolution,
            "within_bin_variance": mean.within_buckets,
            "within_bin_covariance": mean.bucket_mean + mean.within_buckets - score,
            "reliability_corrected": reliability - bucket_luck,
            "resolution_corrected": resolution - bucket_luck + base_rate_luck,
            "uncertainty_corrected": mean.base_rate + base_rate_luck,
        }
    # A difference of equal sums is 0, not rounding error on either side of it.
    return {name: np.where(np.abs(part) < 1e-14, 0, part) for name, part in parts.items()}


@dataclass(frozen=True)
class ChanceLevel:
    """What luck alone gives forecasts that are calibrated."""

    miscalibration: Floats  # for each row: the mean over resamples, times the row's weight
    band_low: Floats  # the 90% band of the fitted curve, at each position asked for
    band_high: Floats


def resample_count(lengths: Ints) -> int:
    """Choose how many resamples the budget allows for rows with so many forecasts.

    It is one less than a multiple of 20, so that the band's ends are order statistics.
    """
    cost = np.where(lengths > GRID, 3 * GRID, lengths).sum()  # merged forecasts draw more slowly
    rounds = OUTCOME_BUDGET // (ONE_IN * max(cost, 1))
    return ONE_IN * int(np.clip(rounds, 1, MOST_RESAMPLES // ONE_IN)) - 1


def merge_for_resampling(forecasts: SortedForecasts) -> SortedForecasts:
    """Merge close forecasts on the grid, in the rows that have very many."""
    long = forecasts.counts > GRID
    if not long.any():
        return forecasts
    return forecasts.merge_runs(run_starts(np.rint(forecasts.p * GRID)) | ~long[forecasts.row])


def consistency_resampling(
    forecasts: SortedForecasts, positions: Ints, resamples: int, expected_loss: ExpectedLoss
) -> ChanceLevel:
    """Draw outcomes from the forecasts themselves, and refit the isotonic curve each time.

    `positions` are where the band is wanted, among the forecasts once their ties are merged. The
    draws are seeded, so the result is always the same.
    """
    distinct = forecasts.merge_ties()
    curves = np.empty((resamples, len(positions)))
    all_yes, recalibrated_loss = np.zeros(len(distinct)), np.zeros(distinct.row_count)
    # Several resamples are fitted at once, laid end to end.
    at_once = int(np.clip(OUTCOMES_AT_ONCE // max(len(forecasts), 1), 1, resamples))
    weight, starts = np.tile(distinct.weight, at_once), np.tile(distinct.event_starts, at_once)
    done = 0
    for yes in _draw_outcomes(forecasts, resamples, at_once):
        fit = isotonic.fit(yes.ravel(), weight[: yes.size], starts[: yes.size])
        if len(positions):
            fitted = np.repeat(fit.rate, np.diff(fit.start, append=yes.size)).reshape(yes.shape)
            curves[done : done + len(yes)] = fitted.take(positions, axis=1)
        recalibrated_loss += _isotonic_loss(distinct, fit, expected_loss)
        all_yes += yes.sum(axis=0)
        done += len(yes)

    # The forecasts' own loss is taken on the same outcomes, so that most of the luck cancels.
    rate = np.minimum(all_yes / resamples / distinct.weight, 1)
    own_loss = distinct.row_sums(distinct.weight * expected_loss(distinct.event, distinct.p, rate))
    outside = resamples // ONE_IN
    ordered = np.sort(curves.T, axis=1)
    return ChanceLevel(
        own_loss - recalibrated_loss / resamples, ordered[:, outside], ordered[:, -1 - outside]
    )


def _draw_outcomes(forecasts: SortedForecasts, resamples: int, at_once: int) -> Iterator[Floats]:
    """Yield the weight that came true, shaped (resamples, distinct forecasts), a few at a time."""
    tie_starts = forecasts.event_starts | run_starts(forecasts.p)
    ties, has_ties = Segments.of(tie_starts), not tie_starts.all()
    if has_ties and np.ptp(forecasts.weight):
        # Ties are drawn in order of weight, so that the file's order does not matter.
        forecasts = forecasts.take(np.lexsort((forecasts.weight, np.cumsum(tie_starts))))
    p, weight, rng = forecasts.p, forecasts.weight, np.random.default_rng(0)

    # A merged item is drawn as a binomial, over as many equal forecasts as would vary as much.
    count = np.maximum(np.rint(weight**2 / np.maximum(forecasts.squared_weight, 1e-300)), 1)
    merged = np.flatnonzero(count > 1)
    trials = count[merged, None].astype(np.int64)
    merged_rate = rng.binomial(trials, p[merged, None], (len(merged), resamples)) / trials
    merged_yes = np.multiply(merged_rate.T, weight[merged], order="C")

    chance = p.astype(np.float32)
    for done in range(0, resamples, at_once):
        size = min(at_once, resamples - done)
        yes = (rng.random((size, len(p)), np.float32) < chance) * weight
        yes[:, merged] = merged_yes[done : done + size]
        yield ties.sums(yes) if has_ties else yes
