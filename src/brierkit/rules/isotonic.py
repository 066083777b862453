"""Isotonic regression of outcomes on forecasts, and the decomposition of a score that it gives."""

from dataclasses import dataclass

import numpy as np

from brierkit.arrays import Flags, Floats, Ints, run_starts, stable_order, weighted
from brierkit.rules import probability

BLOCK = 2**15  # cases scored at a time, to stay in cache
PATIENCE = 12  # sweeps' worth of work after which pooling goes on one block at a time


@dataclass(frozen=True)
class Decomposition:
    """score = miscalibration − discrimination + uncertainty."""

    score: float
    miscalibration: float
    discrimination: float
    uncertainty: float


@dataclass(frozen=True)
class Blocks:
    """Runs of points that share one fitted value."""

    start: Ints
    yes: Floats
    weight: Floats

    @property
    def rate(self) -> Floats:
        return np.minimum(self.yes / self.weight, 1)


def snap_ties(p: Floats) -> Floats:
    """Make probabilities equal that differ only by rounding error, as 0.1 + 0.2 and 0.3 do.

    Each is rounded to 15 decimals, unless that would move it by over 10⁻¹² of its own value. So
    1e-17 and 1e-16 stay apart.
    """
    rounded = np.rint(p * 1e15) / 1e15
    return np.where(np.abs(rounded - p) <= 1e-12 * p, rounded, p) + 0.0  # and −0 becomes 0


def fit(yes: Floats, weight: Floats, first: Flags) -> Blocks:
    """Pool adjacent violators, in many series at once. `first` marks where each series starts.

    Points are in order of forecast. Each has a positive weight, of which `yes` is the part that
    happened. A sweep pools every falling run, which shrinks all but contrived input fast.
    """
    # Complex addition sums both columns in one pass.
    both = np.empty(len(yes), np.complex128)
    both.real, both.imag = yes, weight
    start, work, rate = None, PATIENCE * len(yes) + 10**6, yes / weight
    while True:
        opens = first.copy()
        opens[1:] |= rate[1:] > rate[:-1]
        kept = np.flatnonzero(opens)
        done = len(kept) == len(both) or work < 0
        if work < 0:
            from scipy.optimize import isotonic_regression

            apart = rate + 2 * np.cumsum(first)
            kept = isotonic_regression(apart, weights=both.imag).blocks[:-1].astype(np.int64)
        work -= len(both) + 1_000
        both, first = np.add.reduceat(both, kept), first.take(kept)
        start, rate = kept if start is None else start.take(kept), both.real / both.imag
        if done:
            return Blocks(start, both.real, both.imag)


def decompose(
    y: Floats, p: Floats, weights: Floats | None = None, rule: str = "brier"
) -> Decomposition:
    """The CORP decomposition of a yes/no Brier (0-1) or log score, from checked flat arrays."""
    if weights is not None:
        weights = weights / weights.max()
        if not (counted := weights > 0).all():
            y, p, weights = y[counted], p[counted], weights[counted]
    # A probability's bits sort as it does. Yes goes before no, so ties fall and are always pooled.
    packed, total = np.empty(len(p), np.int64), 0.0
    for start in range(0, len(p), BLOCK):
        part = slice(start, start + BLOCK)
        no = y[part] == 0
        chance = np.asarray(p[part], np.float64)
        np.left_shift(snap_ties(chance).view(np.int64), 1, out=packed[part])
        packed[part] |= no
        loss = _loss(rule, chance, no)
        total += (loss if weights is None else loss * weights[part]).sum()
    yes, weight = _falling_runs(packed, weights)
    blocks = fit(yes, weight, np.arange(len(yes)) == 0)
    overall = Blocks(blocks.start[:1], blocks.yes.sum(keepdims=True), weight.sum(keepdims=True))
    score, fitted, uncertainty = (
        float(x / overall.weight[0]) for x in (total, _best(rule, blocks), _best(rule, overall))
    )
    return Decomposition(score, max(score - fitted, 0), max(uncertainty - fitted, 0), uncertainty)


def _falling_runs(packed: Ints, weights: Floats | None) -> tuple[Floats, Floats]:
    """Sort the cases, and sum each run of yes with the run of no that follows it."""
    if weights is None:
        packed.sort()
    else:
        order = _order(packed)
        packed, weights = packed.take(order), weights.take(order)
    no = (packed.astype(np.uint8) & 1).view(np.bool_)
    starts = np.flatnonzero(run_starts(no))
    sums = np.diff(starts, append=len(no)) if weights is None else np.add.reduceat(weights, starts)
    runs = np.concatenate([np.zeros(int(no[0])), sums, np.zeros(int(not no[-1]))])
    return runs[::2], runs[::2] + runs[1::2]


def _order(packed: Ints) -> Ints:
    """Sort by the leading bits, and by the rest only if some that share those are out of order."""
    order = stable_order(packed >> len(packed).bit_length())
    ordered = packed.take(order)
    return order if (ordered[1:] >= ordered[:-1]).all() else order[ordered.argsort(kind="stable")]


def _loss(rule: str, p: Floats, no: Flags) -> Floats:
    if rule == "brier":
        return np.asarray(probability.squared_error(np.asarray(~no, np.float64), p))
    return probability.log_loss(np.abs(no - p))


def _best(rule: str, blocks: Blocks) -> float:
    """The summed loss of forecasting each block's own rate."""
    losses = (probability.missed if rule == "brier" else probability.log)(blocks.rate)
    outcomes = np.stack([np.maximum(blocks.weight - blocks.yes, 0), blocks.yes])
    return float(weighted(losses, outcomes).sum())
