"""The figures that need forecasts in order of probability: parts, slope, further tests and curves.

They are worked out in chunks of a few rows of the result, which stay in cache and share the cores.
"""

from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from brierkit.analyses.buckets import Bins
from brierkit.arrays import (
    Floats,
    Ints,
    as_slice,
    blocks_of_runs,
    constant,
    count_by,
    is_constant,
    ratio,
    run_starts,
    stable_order,
)
from brierkit.runtime import Columns, in_background, in_threads
from brierkit.stats.calibration import curves
from brierkit.stats.calibration.curves import ChartTable
from brierkit.stats.calibration.decomposition import (
    ExpectedLoss,
    LossSums,
    consistency_resampling,
    merge_for_resampling,
    sum_losses,
)
from brierkit.stats.calibration.forecasts import Dependence, SortedForecasts, sort_order
from brierkit.stats.calibration.significance import (
    OptionTest,
    curve_test,
    option_test,
)
from brierkit.stats.calibration.slope import Slopes, fit_slopes

Record = TypeVar("Record")

CHUNK_SIZE = 2**16  # forecasts. Each chunk seeds its own resamples, so this moves the chance level.
RESAMPLES_PER_FIT = 20  # so many cost as much as all of a forecast's other figures


@dataclass(frozen=True)
class FitSettings:
    """What the fits of all chunks share."""

    bins: Bins
    shared_options: int  # how many options all questions share; or 0
    chart_steps: int
    resamples: int
    loss: ExpectedLoss


@dataclass(frozen=True)
class ForecastFigures:
    """What each row's forecasts and outcomes say about its calibration."""

    mean_p: Floats
    observed: Floats  # the share of the weight that came true
    under_half: Floats  # the share of the weight on probabilities under 50%
    certain_misses: Floats  # how many forecasts of 0% or 100% missed
    auc: Floats
    slopes: Slopes
    curve_p_value: Floats
    worst_option: OptionTest | None  # None unless the questions share their options


@dataclass(frozen=True)
class Chunk:
    """The forecasts of a few consecutive rows, which are numbered from 0 here."""

    first_row: int  # its number in the result
    forecasts: SortedForecasts
    dependence: Dependence
    unit: Ints | None  # each forecast's, where the tests can use it


@dataclass(frozen=True)
class ChunkFit:
    """The fit of some rows."""

    losses: LossSums
    chance_loss: Floats  # the miscalibration that luck gives, times the row's weight
    figures: ForecastFigures
    charts: dict[str, ChartTable]


def split_into_chunks(forecasts: Columns, dependence: Dependence, resamples: int) -> list[Chunk]:
    """Sort the forecasts into chunks of whole rows, each about equal in work.

    `forecasts` has the columns of `SortedForecasts`, and `unit` if the tests need it.
    """
    by_row = stable_order(forecasts["row"])
    lengths = count_by(forecasts["row"], len(dependence.units))
    first_forecast = np.append(0, np.cumsum(lengths))
    first_unit = np.append(0, np.cumsum(dependence.units))
    work = lengths * np.where(dependence.independent, 1 + resamples // RESAMPLES_PER_FIT, 1)
    starts = np.flatnonzero(run_starts((np.cumsum(work) - work) // CHUNK_SIZE))

    def chunk(rows: tuple[int, int]) -> Chunk:
        """Gather the forecasts of a range of rows, in order."""
        start, stop = rows
        own = by_row[first_forecast[start] : first_forecast[stop]]
        row = constant(0, len(own))
        if stop - start > 1:
            row = np.repeat(np.arange(stop - start), lengths[start:stop])
        these = as_slice(own)
        own = own.take(sort_order(row, forecasts["event"][these], forecasts["p"][these]))
        columns = [forecasts[name] for name in ("event", "p", "weight", "yes", "squared_weight")]
        ordered = SortedForecasts(stop - start, row, *in_threads(partial(_take, at=own), columns))
        unit = forecasts["unit"].take(own) - first_unit[start] if "unit" in forecasts else None
        return Chunk(start, ordered, dependence.take(slice(start, stop)), unit)

    return in_threads(chunk, list(pairwise([0, *starts[1:], len(work)])))


def _take(values: NDArray[Any], at: Ints) -> NDArray[Any]:
    """Select values by position. A `constant` stays one, and so takes no memory."""
    return constant(values[0], len(at)) if is_constant(values) else values.take(at)


def fit_chunks(chunks: list[Chunk], settings: FitSettings) -> ChunkFit:
    """Compute every figure and chart table, and join the chunks' results."""
    return _concatenate(in_threads(partial(_fit_chunk, settings=settings), chunks))


def sum_chunk_losses(chunks: list[Chunk], settings: FitSettings) -> tuple[LossSums, Floats]:
    """Compute only the `losses` and `chance_loss` of `fit_chunks`."""
    fits = in_threads(partial(_chunk_losses, settings=settings), chunks)
    return _concatenate([fit[0] for fit in fits]), np.concatenate([fit[1] for fit in fits])


def _chunk_losses(chunk: Chunk, settings: FitSettings) -> tuple[LossSums, Floats]:
    """Compute only a chunk's `losses` and `chance_loss`, as `_fit_chunk` does."""
    chance_loss, pooled = np.full(chunk.forecasts.row_count, np.nan), chunk.forecasts.pool_events()
    if chunk.dependence.independent.any():
        chance_loss, _ = _chance_and_curve(chunk, pooled, 1, settings)
    return _sum_losses(chunk.forecasts, pooled, settings), chance_loss


def _sum_losses(
    forecasts: SortedForecasts, pooled: SortedForecasts, settings: FitSettings
) -> LossSums:
    """Sum the losses of each event's own fit, a few events at a time."""

    def of_events(some: SortedForecasts) -> LossSums:
        distinct = some.merge_ties()
        return sum_losses(distinct, settings.bins.of(distinct.p), settings.loss)

    if not forecasts.event.any():
        return of_events(pooled)  # whose isotonic fit serves the curve too
    blocks = blocks_of_runs(forecasts.event_starts)
    return LossSums.total(in_threads(lambda block: of_events(forecasts.take(block)), blocks))


def _fit_chunk(chunk: Chunk, settings: FitSettings) -> ChunkFit:
    """Compute every figure and chart table of a chunk's rows."""
    forecasts, dependence, unit = chunk.forecasts, chunk.dependence, chunk.unit
    steps = settings.chart_steps
    pooled = forecasts.pool_events()

    resampling = in_background(_chance_and_curve, chunk, pooled, steps, settings)
    auc, roc = curves.roc_curve(pooled, steps)
    histogram, murphy = curves.histogram(pooled, steps), curves.murphy_diagram(pooled, steps)

    worst_option = None
    if settings.shared_options:
        worst_option = option_test(forecasts, dependence, unit, settings.shared_options)
    weight = pooled.row_sums(pooled.weight)
    figures = ForecastFigures(
        mean_p=ratio(pooled.row_sums(pooled.weight * pooled.p), weight),
        observed=ratio(pooled.row_sums(pooled.yes), weight),
        under_half=ratio(pooled.row_sums(pooled.weight * (pooled.p < 0.5)), weight),
        certain_misses=forecasts.row_sums(np.abs(forecasts.rate - forecasts.p) == 1),
        auc=auc,
        slopes=fit_slopes(forecasts, pooled, dependence, unit),
        curve_p_value=curve_test(forecasts, dependence, unit),
        worst_option=worst_option,
    )
    losses = _sum_losses(forecasts, pooled, settings)

    chance_loss, curve = resampling()
    charts = {"curve": curve, "histogram": histogram, "murphy": murphy, "roc": roc}
    for table in charts.values():
        table["row"] = table["row"] + chunk.first_row
    return ChunkFit(losses, chance_loss, figures, charts)


def _chance_and_curve(
    chunk: Chunk, pooled: SortedForecasts, steps: int, settings: FitSettings
) -> tuple[Floats, ChartTable]:
    """Resample the rows with independent forecasts, for their chance level and their curve's band.

    Other rows get a curve with no band, and a chance level of NaN.
    """
    independent = chunk.dependence.independent
    forecasts = merge_for_resampling(chunk.forecasts)
    if forecasts is not chunk.forecasts:  # the curve is then drawn on the same grid as its band
        pooled = forecasts.pool_events()
    positions = curves.curve_positions(pooled, steps)
    low, high = np.full((2, len(positions)), np.nan)
    chance_loss = np.full(forecasts.row_count, np.nan)
    resampled = independent[forecasts.row]
    if resampled.any():
        # Options are resampled one by one, so their pooled curve has no band.
        banded = independent[pooled.row[positions]] & (not forecasts.event.any())
        among_resampled = (np.cumsum(independent[pooled.row]) - 1)[positions[banded]]
        if not resampled.all():
            forecasts = forecasts.take(resampled)
        level = consistency_resampling(
            forecasts, among_resampled, settings.resamples, settings.loss
        )
        low[banded], high[banded] = level.band_low, level.band_high
        chance_loss[independent] = level.miscalibration[independent]
    curve = curves.reliability_curve(pooled, positions)
    return chance_loss, curve | {"band_low": low, "band_high": high}


def _concatenate(parts: list[Record]) -> Record:
    """Join the chunks' results end to end: arrays, or dicts and dataclasses of them, or None."""
    values: list[Any] = parts
    first = joined = values[0]
    if isinstance(first, np.ndarray):
        joined = np.concatenate(values)
    elif isinstance(first, dict):
        joined = {name: _concatenate([value[name] for value in values]) for name in first}
    elif first is not None:
        joined = type(first)(**_concatenate([vars(value) for value in values]))
    return cast(Record, joined)
