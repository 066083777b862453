"""What a report adds for the keeper of a log: open predictions and far misses."""

from datetime import datetime

import polars as pl

from brierkit.analyses.calibration.hits import interval_cells
from brierkit.analyses.findings import Findings
from brierkit.analyses.log_keeper import is_theirs
from brierkit.data import FORECAST_SCHEMA, Forecasts
from brierkit.engine import Prepared
from brierkit.engine.groups import labelled

MOST_MISSES = 5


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
        forecasts.filter(is_open & is_theirs(part, name))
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
