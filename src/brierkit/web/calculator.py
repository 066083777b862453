"""The grid of typed yes/no forecasts: its score, and the working behind it."""

from typing import Any

import polars as pl

from brierkit.api.analyses import score
from brierkit.api.loading import read
from brierkit.data import Forecasts
from brierkit.engine.losses import convert
from brierkit.engine.protocol import SCALES
from brierkit.errors import InputError, Problem, UsageError, quote
from brierkit.rules import brier
from brierkit.web.rendering import figure, render

MOST_ROWS = 500
COLUMNS = ("question", "p", "outcome")
EXAMPLE = [
    ["The parcel arrives", "80%", "yes"],
    ["The picnic stays dry", "70%", "yes"],
    ["We ship on time", "70%", "no"],
    ["The home side wins", "90%", "yes"],
]


def calculate(request: dict[str, Any]) -> dict[str, Any]:
    """Score the grid: each row's working or error, and the result if there is one."""
    grid = _grid(request.get("rows"))
    table = pl.DataFrame(grid, dict.fromkeys(COLUMNS, pl.String), orient="row").drop("question")
    rows: list[dict[str, Any]] = [
        {"note": "needs a chance"} if outcome.strip() and not p.strip() else {}
        for _, p, outcome in grid
    ]
    try:
        data = read(table, layout="table", columns={"p": "p", "outcome": "outcome"})
    except InputError as error:
        return _marked_mistakes(grid, rows, error)
    if "values" in data.forecasts:
        return _refused(rows, "The grid takes yes/no forecasts. For several options, score a file.")
    terms = _terms(data)
    for term in terms.iter_rows(named=True):
        rows[term["row"] - 1] = _working(term)
    return {"rows": rows, **_result(data, terms, sum(map(bool, rows)))}


def _marked_mistakes(
    grid: list[list[str]], rows: list[dict[str, Any]], error: InputError
) -> dict[str, Any]:
    """Mark the rows that could not be read, and ask for them to be corrected."""
    mistakes = {problem.row or 1: _mistake(problem) for problem in error.problems}
    if not mistakes:
        # The reader names no row when it cannot tell what a bare 1 means.
        unclear = {"column": COLUMNS.index("p"), "error": "Is '1' 1% or 100%? Write which."}
        mistakes = {n: unclear for n, (_, p, _) in enumerate(grid, 1) if p.strip() == "1"}
    if not mistakes:
        return _refused(rows, str(error))
    marked = [mistakes.get(number, row) for number, row in enumerate(rows, 1)]
    noun = "rows" if len(mistakes) > 1 else "row"
    numbers = ", ".join(map(str, sorted(mistakes)))
    return _refused(marked, f"Correct {noun} {numbers} to see the score.")


def _mistake(problem: Problem) -> dict[str, Any]:
    """Word a bad cell for the grid. The reader's own remedies name flags, which it lacks."""
    column, advice = "p", f"{problem.reason}. Write a chance like 70% or 0.7."
    if problem.column == "outcome":
        column, advice = "outcome", "is not clear. Write yes or no, or leave it empty for now."
    return {"column": COLUMNS.index(column), "error": f"{quote(problem.value)} {advice}"}


def _refused(rows: list[dict[str, Any]], error: str) -> dict[str, Any]:
    """Answer with an error in place of a result."""
    return {"rows": rows, "error": error, "result": render("result", row=None)}


def _grid(rows: object) -> list[list[str]]:
    """Check that the request holds rows of three texts, and return them."""
    if not isinstance(rows, list) or not all(
        isinstance(row, list) and list(map(type, row)) == [str] * len(COLUMNS) for row in rows
    ):
        raise UsageError("Send 'rows', each with a question, a chance and an outcome as text.")
    check_length(rows)
    return [[cell.encode(errors="replace").decode() for cell in row] for row in rows]


def check_length(rows: list[Any]) -> None:
    """Raise if there are more rows than the grid holds."""
    if len(rows) > MOST_ROWS + 1:  # the page keeps an empty row at the end
        raise UsageError(
            f"The grid holds {MOST_ROWS} rows. For more, paste them under a header row such as "
            "'question, p, outcome', or score a file."
        )


def _terms(data: Forecasts) -> pl.DataFrame:
    """List each forecast as the library read it, with its score if it has one."""
    terms = data.questions.select("outcome", "status")[data.forecasts["question"]]
    if terms.is_empty():
        return terms
    terms = terms.hstack(data.forecasts.select("row", "p"))
    errors = pl.Series(brier(terms["outcome"].fill_null(0).to_numpy(), terms["p"].to_numpy()))
    return terms.with_columns(score=pl.when(status="resolved").then(errors))


def _working(term: dict[str, Any]) -> dict[str, Any]:
    """Write out one row's sum, or say why it has none."""
    if term["score"] is None:
        return {"note": "annulled" if term["status"] == "annulled" else "not resolved yet"}
    return {
        "happened": bool(term["outcome"]),
        "sum": f"({figure(term['p'], 6)} − {figure(term['outcome'])})² =",
        "score": figure(term["score"], 6),
        "share": term["score"],
    }


def _result(data: Forecasts, terms: pl.DataFrame, entered: int) -> dict[str, str]:
    """Score the forecasts, and render the result and the steps that lead to it."""
    result = score(data)
    row = result.rows.row(0, named=True) if result.rows.height else None
    values: dict[str, Any] = {
        "row": row,
        "verdict": result.verdict,
        "percent": any(note.code == "percent" for note in data.notes),
        "unscored": entered - (row["n"] if row else 0),
    }
    if row:
        values |= {
            "scales": {scale: convert(row["score"], "0-1", scale) for scale in SCALES},
            "overall": result.details["overall"].row(0, named=True),
            "first": _working(terms.drop_nulls("score").row(0, named=True)),
            "terms": terms["score"].drop_nulls().to_list(),
        }
    return {
        "score": figure(row["score"]) if row else "–",
        "result": render("result", **values),
        "steps": render("steps", **values),
    }
