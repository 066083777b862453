"""Confido: one checkpoint on each yes/no question, and scores that add up."""

import numpy as np
import polars as pl

from brierkit.data import Forecasts, Note
from brierkit.engine.losses import convert
from brierkit.engine.timing import Timing, checkpoint, parse_timing
from brierkit.engine.windows import NEVER
from brierkit.platforms import reshape
from brierkit.platforms.export_checks import report_reproduced
from brierkit.platforms.scores import (
    AppliedRules,
    Request,
    Scores,
    Total,
    Unsupported,
    engine_notes,
)

TITLE = "Confido"
ACCEPTS = ("at",)
BOARDS = ()
POINTS = Total(
    "score",
    "score",
    "-3 to 1 a question, summed",
    "Scores one late forecast on each yes/no question; 50% earns 0, and a skip costs nothing.",
    higher_is_better=True,
)
FIGURES = (POINTS,)
TOLERANCE = 1e-6


def score(request: Request) -> Scores:
    """Score one forecast on each yes/no question as 1 - 4 x Brier, and sum the scores."""
    data = reshape.never_withdrawn(reshape.yes_no_only(request.data, TITLE))
    timing = parse_timing(request.protocol, data.timezone)
    pick = "first" if timing.mode == "first" else "last"
    choices, notes = AppliedRules(timing=pick), []
    if not timing.picks:
        data = _end_at_score_time(data, timing)
        choices = AppliedRules(timing=str(request.protocol.at))
    elif timing.mode == "once" and "time" in data.forecasts:
        message = "Confido scores a moment that the room sets. Give it with --at, if not the end."
        notes.append(Note("score_time", message))
    # With no times, only the user can say which of two forecasts is the later.
    at = pick if "time" in data.forecasts else request.protocol.at
    prepared = reshape.prepare_reshaped(data, TITLE, at=at, scale="0-1")
    cells = prepared.cells()
    points = cells.own.select(
        "question",
        forecaster="entrant",
        score=convert(pl.col("score"), "0-1", "confido"),
        relative=pl.lit(None, pl.Float64),
    )
    checks, details = report_reproduced(_check_export(request))
    notes = [*checks, *engine_notes(prepared, "yes/no questions"), *notes]
    totals = {"score": pl.col("score").sum(), "mean_score": pl.col("score").mean(), "n": pl.len()}
    return Scores(
        points, data.forecasters, cells.counts, notes, totals, POINTS, choices, details=details
    )


def _end_at_score_time(data: Forecasts, timing: Timing) -> Forecasts:
    """End each question at its score time, so that its last forecasts are those standing then."""
    windows = reshape.windows_of(data)
    moment = checkpoint(timing, windows)
    if "time" not in data.forecasts or (moment == NEVER).all():
        raise Unsupported(
            "This score time needs the time of each forecast and of each question's close. "
            "Name their columns with --col time=COLUMN and --col closes=COLUMN."
        )
    data = reshape.drop_questions(data, moment == NEVER, "no_end")
    # A question that ended before its score time is still scored, on its last forecasts.
    end = np.minimum(windows.end, moment + 1)
    return reshape.with_windows(data, np.minimum(windows.opens, end - 1), end)


def _check_export(request: Request) -> pl.DataFrame:
    """Compare the export's score on every row with ours, whether or not the row counts."""
    data = request.data
    if data.layout != "confido" or "confido_score" not in data.forecast_columns:
        return pl.DataFrame()
    asked = data.questions.select("question", "outcome")[data.forecasts["question"]]
    rows = asked.select(
        "question",
        forecaster=data.forecasters.gather(data.forecasts["forecaster"]),
        figure=pl.lit("score"),
        exported=data.forecast_columns["confido_score"],
        computed=convert((data.forecasts["p"] - pl.col("outcome")) ** 2, "0-1", "confido"),
    )
    agree = (pl.col("exported") - pl.col("computed")).abs() <= TOLERANCE
    return rows.with_columns(agree=agree)
