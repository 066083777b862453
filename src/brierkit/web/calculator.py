"""The grid of typed yes/no forecasts: its score, and the working behind it."""

import math
from typing import Any

import polars as pl

from brierkit.analyses.score import ScoreOptions, score_prepared
from brierkit.analyses.scorecard import Scorecard
from brierkit.api.result import Result
from brierkit.data import TIME, Forecasts
from brierkit.engine import Prepared, Protocol, prepare
from brierkit.engine.losses import convert
from brierkit.engine.protocol import SCALES
from brierkit.errors import SHOWN_PROBLEMS, BrierkitError, UsageError
from brierkit.readers import Purpose, ReadOptions
from brierkit.readers.pipeline import read_in_memory
from brierkit.rules import brier
from brierkit.views.blocks import EXCLUSIONS
from brierkit.views.spelling import Mention, respell
from brierkit.web.grid import FILE_NAME, MOST_ROWS, OPTIONAL_COLUMNS, REFERENCES, TIMINGS, Grid
from brierkit.web.mistakes import Mistake, find_mistakes, two_way_dates
from brierkit.web.rendering import figure, render

EXAMPLE = [
    {"question": "The parcel arrives", "p": "80%", "outcome": "yes"},
    {"question": "The picnic stays dry", "p": "70%", "outcome": "yes"},
    {"question": "We ship on time", "p": "70%", "outcome": "no"},
    {"question": "The home side wins", "p": "90%", "outcome": "yes"},
]
# What the page's template needs to draw the grid and its controls.
LAYOUT = {
    "example": EXAMPLE,
    "most_rows": MOST_ROWS,
    "optional": OPTIONAL_COLUMNS,
    "references": REFERENCES,
    "timings": TIMINGS,
}
REFERENCE_NAMES = {"": "the base rate", "uniform": "always 50%", "benchmark": "the benchmark"}
# The buttons beside an update that has no date, and what each changes on the page.
UPDATE_REMEDIES = [
    {"label": "Add dates", "change": {"at": ""}, "columns": ["time", "closes"]},
    {"label": "Count the first", "change": {"at": "first"}, "columns": []},
    {"label": "Count the last", "change": {"at": "last"}, "columns": []},
]

Answer = dict[str, Any]


def calculate(state: dict[str, Any]) -> Answer:
    """Score the page's state.

    The answer has the grid's `file` and the `options` that it is scored with, the working or the
    mistake of its `rows` by number, and either an `error` or the `score`.
    """
    grid = Grid.of(state)
    file = {"name": FILE_NAME, "text": grid.csv}
    return {"file": file, "options": grid.options, **_answer(grid)}


def scored(grid: Grid) -> tuple[Prepared, Result]:
    """Read and score the grid's file as the command does, keeping it prepared for more figures."""
    purpose = Purpose(reference=grid.options.get("reference"))
    # Until an outcome is known, the reader would look for one in the other columns.
    data = read_in_memory(grid.file, ReadOptions(columns=("outcome=outcome",)), purpose)
    prepared = prepare(data, Protocol(**grid.options))
    return prepared, Result.of(score_prepared(prepared, ScoreOptions()))


def _answer(grid: Grid) -> Answer:
    """Give the result, or say what stands in its way."""
    if mistakes := find_mistakes(grid):
        return _marked(mistakes)
    if not grid.has("p"):
        return {**_no_score(), "rows": {n: {"note": "needs a chance"} for n in grid.rows}}
    try:
        prepared, result = scored(grid)
    except BrierkitError as error:
        if isinstance(error, UsageError) and grid.checkpoint:
            return _refused("A checkpoint needs dates under “Made on” and “Closes”.")
        found = [Mistake.of(problem, grid) for problem in getattr(error, "problems", ())]
        if mistakes := [mistake for mistake in found if mistake] or two_way_dates(grid):
            return _marked(mistakes)
        return _refused(_for_grid(str(error)))
    scores = _question_scores(prepared)
    rows = _rows(grid, prepared.data, scores)
    if result.rows.is_empty():
        return {**_no_score(_for_grid(result.verdict)), "rows": rows}
    return {**_result(grid, prepared, result, rows), "rows": rows}


def _no_score(verdict: str = "") -> Answer:
    return {"result": render("result", row=None, verdict=verdict)}


def _refused(error: str) -> Answer:
    """Answer with an error in place of a result."""
    return {"error": error, **_no_score(error)}


def _marked(mistakes: list[Mistake]) -> Answer:
    """Mark each row's first mistake, and ask for them to be corrected."""
    rows = {m.row: {"column": m.column, "error": m.message} for m in reversed(mistakes)}
    numbers = sorted(rows)
    listed = ", ".join(map(str, numbers[:SHOWN_PROBLEMS]))
    if len(numbers) > SHOWN_PROBLEMS:
        listed += f" and {len(numbers) - SHOWN_PROBLEMS} more"
    noun = "rows" if len(numbers) > 1 else "row"
    if mistakes[0].undated_update:
        error = f"Which forecast counts? There is an update in {noun} {listed}."
        return {**_refused(error), "rows": rows, "remedies": UPDATE_REMEDIES}
    return {**_refused(f"Correct {noun} {listed} to see the score."), "rows": rows}


def _for_grid(text: str) -> str:
    """Respell the flags in a message as what one does in the grid."""

    def spell(mention: Mention) -> str | None:
        for role, column in mention.roles.items():
            if role in OPTIONAL_COLUMNS:
                return f"“{OPTIONAL_COLUMNS[role]}” {'ticked' if column else 'unticked'}"
        return {"at": "“Timing”", "reference": "“Compare with”"}.get(mention.name)

    return respell(text, spell)


def _question_scores(prepared: Prepared) -> dict[int, float]:
    """Return the score of each question that has one, by its position."""
    cells = prepared.cells().own
    return dict(cells.select("question", "score").iter_rows()) if cells.height else {}


def _rows(grid: Grid, data: Forecasts, scores: dict[int, float]) -> dict[int, Answer]:
    """Give each row its working, or the reason that it has none."""
    rows: dict[int, Answer] = {
        number: {"note": "read as a total" if _is_total(row, data) else "needs a chance"}
        for number, row in grid.rows.items()
    }
    for question, forecasts in _forecasts_by_question(grid, data).items():
        first = forecasts[0]
        if first["status"] != "resolved":
            note = "annulled" if first["status"] == "annulled" else "not resolved yet"
            rows |= {forecast["row"]: {"note": note} for forecast in forecasts}
            continue
        counted = _counted(forecasts, scores.get(question), grid.at)
        for forecast in forecasts:
            working = counted.get(forecast["row"], {"note": _why_unused(forecast, grid)})
            rows[forecast["row"]] = {"happened": bool(first["outcome"]), **working}
    return rows


def _is_total(row: dict[str, str], data: Forecasts) -> bool:
    """Say whether a row that was not read as a forecast was taken for a closing row of totals."""
    return bool(row["p"]) and any(note.code == "summary" for note in data.notes)


def _forecasts_by_question(grid: Grid, data: Forecasts) -> dict[int, list[dict[str, Any]]]:
    """List each question's forecasts in the order that they were made, with their errors."""
    if data.forecasts.is_empty():
        return {}
    table = data.questions.select("outcome", "status", "closes")
    table = table[data.forecasts["question"]].hstack(data.forecasts)
    errors = brier(table["outcome"].fill_null(0).to_numpy(), table["p"].to_numpy())
    time = pl.col("time") if "time" in table else pl.lit(None, TIME)
    checkpoint = pl.col("closes").dt.offset_by(f"-{grid.checkpoint or '0h'}")
    table = table.with_columns(
        time=time, error=errors, late=time >= pl.col("closes"), past_checkpoint=time > checkpoint
    ).sort("time", "row")
    found: dict[int, list[dict[str, Any]]] = {}
    for forecast in table.iter_rows(named=True):
        forecast["row"] = grid.numbers[forecast["row"]]
        found.setdefault(forecast["question"], []).append(forecast)
    return found


def _counted(forecasts: list[dict[str, Any]], score: float | None, at: str) -> dict[int, Answer]:
    """Write out the rows behind a question's score: one forecast, or several weighted by time."""
    if score is None:
        return {}
    in_time = [forecast for forecast in forecasts if not forecast["late"]]
    shown = {"score": figure(score, 6), "share": score}
    alone = [one for one in in_time if math.isclose(one["error"], score, abs_tol=1e-12)]
    if alone:
        # Updates may repeat a chance. Of those, the timing tells which one counts.
        standing = [one for one in alone if not one["past_checkpoint"]] or alone
        one = standing[0] if at in ("", "first") else standing[-1]
        working = f"({figure(one['p'], 6)} − {figure(one['outcome'])})² ="
        return {one["row"]: {"sum": working, **shown}}
    *earlier, last = (forecast["row"] for forecast in in_time)
    rows: dict[int, Answer] = {row: {"note": f"averaged in row {last}"} for row in earlier}
    return rows | {last: {"sum": "mean by time =", "averaged": True, **shown}}


def _why_unused(forecast: dict[str, Any], grid: Grid) -> str:
    """Say why a forecast on a resolved question has no part in the score."""
    if forecast["late"]:
        return "made too late"
    return "not at the checkpoint" if grid.checkpoint else "another counts"


def _result(grid: Grid, prepared: Prepared, result: Result, rows: dict[int, Answer]) -> Answer:
    """Render the result, and the steps that lead to it."""
    row = result.rows.row(0, named=True)
    categories = []
    if grid.has("category"):
        grouped = prepared.under(Protocol(by=("category",), **grid.options))
        categories = Scorecard.of(grouped, grouped.cells()).table().to_dicts()
    workings = [working for working in rows.values() if "score" in working]
    flags = [f"--{name} {value}" for name, value in grid.options.items()]
    left_out = [
        f"{count} {EXCLUSIONS.get(reason, reason.replace('_', ' '))}"
        for reason, count in result.counts.excluded.items()
    ]
    values = {
        "row": row,
        "verdict": _for_grid(result.verdict),
        "reference": REFERENCE_NAMES[grid.options.get("reference", "")],
        "against_base_rate": "reference" not in grid.options,
        "left_out": left_out,
        "timing": result.protocol.words["timing"] if grid.has("time") else "",
        "categories": categories,
        "buckets": result.details["buckets"].to_dicts(),
        "scales": {scale: convert(row["score"], "0-1", scale) for scale in SCALES},
        "overall": result.details["overall"].row(0, named=True),
        "first": workings[0],
        "averaged": any(working.get("averaged") for working in workings),
        "terms": [working["share"] for working in workings],
        "command": " ".join(["brierkit score", FILE_NAME, *flags]),
    }
    return {
        "score": figure(row["score"]),
        "result": render("result", **values),
        "steps": render("steps", **values),
    }
