"""What a report adds for the keeper of a log: finer buckets, open predictions and far misses."""

from dataclasses import replace
from datetime import datetime

import numpy as np
import polars as pl

from brierkit.analyses.buckets import Bins, automatic_bins
from brierkit.analyses.calibration.hits import interval_cells
from brierkit.analyses.findings import Findings
from brierkit.arrays import Ints
from brierkit.data import FORECAST_SCHEMA, Forecasts
from brierkit.engine import Prepared
from brierkit.engine.groups import labelled

MOST_MISSES = 5
NEAR_CERTAINTIES = np.array([0.01, 0.05, 0.95, 0.99, 0.999])


def log_keeper(prepared: Prepared) -> pl.Series | None:
    """Name the only forecaster who is judged, if the input may be their log. The name may be null.

    Prices, arrays and a model's quantiles are no log.
    """
    data, shown = prepared.data, prepared.without_reference().shown
    if data.priced or data.from_arrays or (prepared.protocol.numeric and not data.has_intervals):
        return None
    return prepared.grouping.entrants["name"].filter(shown) if shown.sum() == 1 else None


def personal_bins(data: Forecasts, name: str | None) -> Bins:
    """Make the default buckets, and start another at each of `NEAR_CERTAINTIES` that was said.

    So 90%, 95% and 99% stay apart, as do 1%, 5% and 10%.
    """
    bins = automatic_bins(data)
    said = np.sum(data.parts.gather(_times_said, name), axis=0) > 0
    edges = np.union1d(np.append(bins.low, 1).round(9), NEAR_CERTAINTIES[said])
    return replace(Bins.between(edges), automatic=True)


def _times_said(part: Forecasts, name: str | None) -> Ints:
    """Count a forecaster's yes/no forecasts at each of `NEAR_CERTAINTIES`."""
    if "p" not in part.forecasts:
        return np.zeros(len(NEAR_CERTAINTIES), np.int64)
    p = part.forecasts["p"].filter(_is_theirs(part, name)).round(9)
    return np.array([(p == value).sum() for value in NEAR_CERTAINTIES])


def _is_theirs(part: Forecasts, name: str | None) -> pl.Series:
    """Mark one forecaster's forecasts."""
    return part.forecasters.eq_missing(name).gather(part.forecasts["forecaster"])


def open_predictions(prepared: Prepared, name: str | None, now: datetime) -> Findings:
    """List one forecaster's latest forecast on each unresolved question, the soonest due first.

    A question is `due` at its close, or failing that at its date of resolution, and `overdue` once
    that has passed.
    """
    data = prepared.data
    times = pl.col("time", "due")
    rows = pl.concat(data.parts.gather(_open_rows, name)).with_columns(overdue=pl.col("due") < now)
    rows = rows.with_columns(
        pl.col("overdue").fill_null(False), times.dt.convert_time_zone(data.timezone)
    )
    rows = rows.sort("due", "time", nulls_last=True, maintain_order=True)
    today = pl.select(today=pl.lit(now).dt.convert_time_zone(data.timezone))
    return Findings("open", rows, prepared.protocol, prepared.counts, [], details={"today": today})


def _open_rows(part: Forecasts, name: str | None) -> pl.DataFrame:
    """Find a forecaster's latest forecasts on one part's unresolved questions."""
    forecasts, columns = part.forecasts, ("time", "p", "values", "levels")
    is_open = (part.questions["status"] == "unresolved").gather(forecasts["question"])
    absent = {c: pl.lit(None, FORECAST_SCHEMA[c]) for c in columns if c not in forecasts}
    latest = (
        forecasts.filter(is_open & _is_theirs(part, name))
        .with_columns(**absent)
        .sort("time", maintain_order=True)
        .unique("question", keep="last", maintain_order=True)
    )
    questions = part.questions[latest["question"]].select(
        "question",
        "kind",
        "options",
        title=pl.coalesce("title", "question"),
        due=pl.coalesce("closes", "resolves"),
    )
    return questions.hstack(latest.select(columns))


def furthest_misses(prepared: Prepared) -> Findings:
    """List the intervals that missed by the most, measured in their own widths."""
    cells = interval_cells(prepared).filter(pl.col("distance") > 1)
    cells = cells.sort(-pl.col("distance"), "question", "entrant").head(MOST_MISSES)
    rows = prepared.rows(cells)
    questions = prepared.data.questions[cells["question"]].select(
        "question", title=pl.coalesce("title", "question"), outcome="outcome"
    )
    figures = questions.hstack(cells.select("stated", "low", "high", "distance"))
    table = labelled(rows.labels[rows.code], figures)
    return Findings("misses", table, prepared.protocol, prepared.counts, [])
