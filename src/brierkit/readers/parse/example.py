"""A real row in words, by which a user can see at a glance that their file was read as meant."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from brierkit.arrays import Flags
from brierkit.data import Forecasts, plural
from brierkit.errors import quote
from brierkit.readers.parse import cells
from brierkit.readers.parse.ledger import Ledger
from brierkit.readers.tables import HEADERS, Table, as_text

FIRST_ROWS = 5_000  # in which the example nearly always is
SHOWN_OPTIONS = 3


def with_example(data: Forecasts, ledger: Ledger, kept: Flags) -> Forecasts:
    """Describe the first forecast on a resolved question. `kept` marks the ledger's used rows."""
    if data.forecasts.is_empty():
        return data
    # What "right" means shows only on a forecast under 50%.
    judged = any(how.reading.verdict and not table.claim for table, how in ledger.parts)
    place = _first_resolved(data, under_half=judged and "p" in data.forecasts)
    early = np.flatnonzero(kept[: 2 * FIRST_ROWS])
    table, cell = ledger.locate(int((early if place < len(early) else np.flatnonzero(kept))[place]))
    forecast = data.forecasts.row(place, named=True)
    question = data.questions.row(forecast["question"], named=True)
    name = data.forecasters[forecast["forecaster"]]
    if question["kind"] == "binary":
        words = _binary(forecast["p"], question, table, cell)
    else:
        words = f"{_distribution(forecast, question)}{_on(question, table, ' for ')}"
        words += f"; {_outcome(question)}"
    start = f"Row {forecast['row']}" if name is None else f"Row {forecast['row']}, {quote(name)}"
    unresolved = question["status"] != "resolved"
    order = forecast["row"] + unresolved * 2**32
    return replace(data, example=f"{start}: {words}", example_row=order)


def _first_resolved(data: Forecasts, under_half: bool) -> int:
    for forecasts in (data.forecasts.head(FIRST_ROWS), data.forecasts):
        wanted = data.questions["status"].gather(forecasts["question"]) == "resolved"
        if under_half and (low := wanted & (forecasts["p"] < 0.5)).any():
            wanted = low
        if wanted.any():
            return int(wanted.arg_true()[0])
    return 0


def _percent(p: float) -> str:
    """Show a chance to the nearest percent, or with more digits where it is nearly certain."""
    if 0.05 <= p <= 0.95:
        return f"{p:.0%}"
    gap = float(f"{100 * min(p, 1 - p):.2g}")
    return f"{gap if p < 0.5 else 100 - gap:.10g}%"


def _on(question: dict[str, Any], table: Table, preposition: str) -> str:
    """Name the question, unless its id is just the number of its row."""
    if question["title"] is None and "question" not in table.columns and table.own.width:
        return ""
    name = question["title"] or question["question"]
    return preposition + (quote(name) if " " in name else f"question {quote(name)}")


def _binary(p: float, question: dict[str, Any], table: Table, cell: pl.DataFrame) -> str:
    happened = question["outcome"]
    if claim := table.claim:
        subject = (as_text(cell["subject"])[0] or "").strip() if "subject" in cell else ""
        shown = subject if claim.text.startswith("{}") and len(subject) < 40 else quote(subject)
        result = claim.came_true if happened else claim.came_false
        ending = _outcome(question) if happened is None else result.replace("{}", shown)
        text = claim.text.replace("{}", shown) if "subject" in cell else claim.text
        return f"{_percent(p)} that {text}; {ending}"
    column = table.columns.get("outcome", HEADERS)
    if not (named := _on(question, table, " on ")) and column != HEADERS:
        named = f" for {quote(column)}"
    if "side" in cell and cells.meaning(as_text(cell["side"])[0], {}) == 0:
        return f"{_percent(1 - p)} sure of no{named}; {_outcome(question)}"
    return f"{_percent(p)} chance of yes{named}; {_outcome(question)}"


def _distribution(forecast: dict[str, Any], question: dict[str, Any]) -> str:
    values = forecast["values"]
    if question["kind"] == "options":
        likeliest = sorted(np.argsort(values, kind="stable")[::-1][:SHOWN_OPTIONS])
        text = ", ".join(
            f"{_percent(values[n])} {quote(question['options'][n])}" for n in likeliest
        )
        return text + (" and so on" if len(values) > SHOWN_OPTIONS else "")
    noun = {"quantile": "quantile", "sample": "sample", "cdf": "point"}[question["kind"]]
    return f"{plural(len(values), noun)} from {min(values):.6g} to {max(values):.6g}"


def _outcome(question: dict[str, Any]) -> str:
    outcome = question["outcome"]
    if outcome is None:
        return f"it is {question['status']}"
    if question["kind"] == "binary":
        return f"the outcome was {'yes' if outcome else 'no'}"
    if question["kind"] == "options":
        return f"the outcome was {quote(question['options'][int(outcome)])}"
    return f"the outcome was {outcome:.6g}"
