"""The expected calibration error (ECE), binned and smooth, and what luck alone makes of each.

A residual is weight × (outcome − probability). The ECE sums the residuals of similar forecasts,
and adds up the absolute sums. Each function here takes residuals whose weights sum to 1 in a row.
"""

from collections.abc import Callable
from functools import partial, reduce

import numpy as np

from brierkit.arrays import Floats, Ints, ratio, sum_by
from brierkit.runtime import blocks, in_threads

DEFAULT_BINS = 15
EDGE_TOLERANCE = 1e-9  # 0.3 and 1 - 0.9 are a little under the edges that they are meant to be on
# Smoothing starts on the coarsest grid, and moves on while the bandwidth spans too few steps.
GRID_STEPS = (128, 1024, 8192)
STEPS_PER_BANDWIDTH = 5
GRID_VALUES_AT_ONCE = 2**16
BANDWIDTH_TOLERANCE = 1e-3  # relative


def equal_width_bin(p: Floats, count: int) -> Ints:
    """Number each probability's bin. A bin holds its lower edge, and 1 gets the number `count`."""
    return (p * (count * (1 + EDGE_TOLERANCE))).astype(np.int64)


def equal_count_starts(ordered: Floats, count: int, weight: Floats | None = None) -> Ints:
    """Find where each bin of about equal weight starts among sorted probabilities.

    Equal probabilities stay together, in the bin of their middle rank. Empty bins are left out.
    """
    size = len(ordered)
    before = None if weight is None else np.cumulative_sum(weight, include_initial=True)
    cuts = np.arange(1, count) * (size if before is None else before[-1]) / count
    at = cuts.astype(np.int64) if before is None else np.searchsorted(before, cuts, "right") - 1
    straddling = ordered[np.minimum(at, size - 1)]
    first, end = (np.searchsorted(ordered, straddling, side) for side in ("left", "right"))
    middle = (first + end) / 2 if before is None else (before[first] + before[end]) / 2
    starts = np.where(middle >= cuts * (1 - 1e-12), first, end)
    return np.union1d([0], starts[starts < size])


def expected_absolute_sum(
    weight: Floats, squares: Floats, mean: Floats, variance: Floats
) -> Floats:
    """Approximate the mean absolute sum of each bin's residuals, if the forecasts are calibrated.

    The arguments are sums over a bin: of w, w², w·p and w²·p·(1 − p). The answer is de Moivre's
    mean absolute deviation of the nearest binomial, rescaled to the bin's variance. It is exact
    where a bin's forecasts are all alike. A normal approximation would overstate sparse bins.
    """
    from scipy.special import gammaln

    expected = np.zeros(len(weight))
    varies = (variance > 0) & (mean > 0) & (mean < weight)
    p = mean[varies] / weight[varies]
    n = np.maximum(np.rint(ratio(weight**2, squares)[varies]), 1)
    m = np.minimum(np.floor(n * p) + 1, n)
    log_choose = gammaln(n + 1) - gammaln(m + 1) - gammaln(n - m + 1)
    deviation = 2 * m * np.exp(log_choose + m * np.log(p) + (n - m + 1) * np.log1p(-p))
    expected[varies] = deviation * np.sqrt(variance[varies] / (n * p * (1 - p)))
    return expected


def spread_on_grid(
    p: Floats, values: Floats, steps: int, row: Ints | None = None, rows: int = 1
) -> Floats:
    """Share each value between the two nearest of `steps` + 1 points, and sum them in each row."""
    position = p * steps
    below = np.minimum(position.astype(np.int64), steps - 1)
    upper_share = (position - below) * values
    if row is not None:
        below += row * (steps + 1)
    grid = sum_by(below, values - upper_share, rows * (steps + 1))
    grid[1:] += sum_by(below, upper_share, rows * (steps + 1))[:-1]
    return grid.reshape(rows, steps + 1)


def smooth_ece(row: Ints, p: Floats, residual: Floats, rows: int) -> Floats:
    """Compute each row's smooth ECE (Błasiok and Nakkiran 2024). `row` must be ascending.

    Smooth the residuals by a Gaussian of width σ that is reflected at 0 and 1, and integrate their
    absolute value. That falls as σ grows. The smooth ECE is the σ at which the two are equal.
    """
    return _solve_on_grids(_smoothed_error, row, p, residual, rows)


def chance_smooth_ece(row: Ints, p: Floats, variance: Floats, rows: int) -> Floats:
    """Approximate the smooth ECE of calibrated forecasts, given each residual's variance.

    It is the σ that equals the expected integral, with the smoothed residuals taken as normal.
    """
    return _solve_on_grids(_expected_smoothed_error, row, p, variance, rows)


# Given the grids of some rows: a function from each row's bandwidth to its error.
ErrorCurve = Callable[[Floats], Callable[[Floats], Floats]]


def _solve_on_grids(curve: ErrorCurve, row: Ints, p: Floats, values: Floats, rows: int) -> Floats:
    """Find each row's bandwidth that equals its error, on a grid that is fine enough for it."""
    finest = GRID_STEPS[-1]
    if len(p) > 4 * rows * finest > 0:
        # The finest grid holds the others' points, so it gives them the sums that the items would.
        values = _grid_of_rows(p, values, finest, row, rows).ravel()
        row, point = np.divmod(np.arange(len(values)), finest + 1)
        p = point / finest

    def solve(chosen: Ints, steps: int) -> Floats:
        items, local_row = _items_of_rows(row, chosen)
        grid = _grid_of_rows(p[items], values[items], steps, local_row, len(chosen))
        return _fixed_point(curve(grid), len(chosen), 0.1 / steps)

    bandwidth, pending = np.zeros(rows), np.arange(rows)
    for steps in GRID_STEPS:
        if not len(pending):
            break
        chunks = np.array_split(pending, -(-len(pending) * steps // GRID_VALUES_AT_ONCE))
        bandwidth[pending] = np.concatenate(in_threads(partial(solve, steps=steps), chunks))
        pending = pending[bandwidth[pending] * steps < STEPS_PER_BANDWIDTH]
    return bandwidth


def _grid_of_rows(p: Floats, values: Floats, steps: int, row: Ints, rows: int) -> Floats:
    """Compute `spread_on_grid` a block at a time."""

    def spread(part: slice) -> Floats:
        return spread_on_grid(p[part], values[part], steps, row[part] if rows > 1 else None, rows)

    return reduce(np.add, in_threads(spread, blocks(len(p), 4 * rows * steps)))


def _items_of_rows(row: Ints, chosen: Ints) -> tuple[Ints | slice, Ints]:
    """Select the items of some rows, and number those rows from 0."""
    first, end = np.searchsorted(row, chosen), np.searchsorted(row, chosen, "right")
    lengths = end - first
    local_row = np.repeat(np.arange(len(chosen)), lengths)
    if end[-1] - first[0] == len(local_row):
        return slice(first[0], end[-1]), local_row
    skipped = first - (np.cumsum(lengths) - lengths)
    return np.arange(len(local_row)) + skipped[local_row], local_row


def _fixed_point(error_at: Callable[[Floats], Floats], rows: int, least: float) -> Floats:
    """Solve error_at(σ) = σ by bisection. As the error falls with σ, it too bounds the answer."""
    low, high = np.zeros(rows), np.ones(rows)
    while (unsolved := high - low > BANDWIDTH_TOLERANCE * np.maximum(high, least)).any():
        middle = np.maximum((low + high) / 2, 1e-12)
        error = error_at(middle)
        low = np.where(unsolved, np.maximum(low, np.minimum(middle, error)), low)
        high = np.where(unsolved, np.minimum(high, np.maximum(middle, error)), high)
    return np.minimum(error_at(np.maximum(high, 1e-12)), high)


def _smoother(grid: Floats) -> Callable[[Floats], Floats]:
    """Return a function that smooths each row by a reflected Gaussian, giving densities.

    Mirroring the grid makes the reflection a circular convolution, which is a product of spectra.
    """
    steps = grid.shape[1] - 1
    mirrored = np.hstack([grid, grid[:, -2:0:-1]])
    mirrored[:, [0, steps]] *= 2  # each end is its own mirror image
    spectrum = np.fft.rfft(mirrored).real * steps
    exponent = -((np.pi * np.arange(steps + 1)) ** 2) / 2

    def smooth(bandwidth: Floats) -> Floats:
        damping = np.exp(np.maximum(exponent * bandwidth[:, None] ** 2, -100))
        densities: Floats = np.fft.irfft(spectrum * damping)
        return densities[:, : steps + 1]

    return smooth


def _integral(values: Floats) -> Floats:
    """Integrate each row from 0 to 1 by the trapezoid rule."""
    total: Floats = values.sum(axis=1) - (values[:, 0] + values[:, -1]) / 2
    return total / int(values.shape[1] - 1)


def _smoothed_error(residuals: Floats) -> Callable[[Floats], Floats]:
    smooth = _smoother(residuals)
    return lambda bandwidth: _integral(np.abs(smooth(bandwidth)))


def _expected_smoothed_error(variances: Floats) -> Callable[[Floats], Floats]:
    """Give the mean of `_smoothed_error` over normal residuals that have these variances."""
    smooth, points = _smoother(variances), np.linspace(0, 1, variances.shape[1])

    def error_at(bandwidth: Floats) -> Floats:
        # A squared Gaussian is a narrower one. Its product with its reflection adds a term at each
        # end.
        width = bandwidth[:, None]
        variance = smooth(bandwidth / np.sqrt(2)) / (2 * np.sqrt(np.pi) * width)
        near_zero = np.exp(np.maximum(-((points / width) ** 2), -100))
        for near_end in (near_zero, near_zero[:, ::-1]):
            variance += near_end * np.vecdot(near_end, variances)[:, None] / (np.pi * width**2)
        return _integral(np.sqrt(2 / np.pi * np.maximum(variance, 0)))

    return error_at
