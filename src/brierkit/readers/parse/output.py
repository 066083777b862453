"""The last step of a build: drop what was left out, count it, and lay out the tables."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from brierkit.arrays import Flags, count_by, marked, stable_order
from brierkit.data import FORECAST_SCHEMA, RECORD, CountedNote, Counts, Forecasts, plural
from brierkit.errors import quote
from brierkit.readers.codes import differs
from brierkit.readers.parse import cells
from brierkit.readers.parse.choices import Vectors
from brierkit.readers.parse.questions import BINARY, Facts, forecast_questions
from brierkit.readers.parse.ragged import as_lists
from brierkit.readers.parse.rows import INVALID, REASONS, Ledger, Rows
from brierkit.readers.tables import HEADERS, Positions, Table, as_text, stack, tidy_text

EXCLUDED = "excluded rows"  # the attachment that lists them, with the input's columns after these
EXCLUDED_COLUMNS = ("file", "row", "column", "reason", "detail")


def finish(ledger: Ledger, rows: Rows, facts: Facts, vectors: Vectors) -> Forecasts:
    live = ledger.live
    sizes = (
        ledger.column("rows").fill_null(1).cast(pl.Int64).to_numpy() if "rows" in ledger else None
    )
    columns = {"question": pl.Series(rows.question), "forecaster": pl.Series(rows.forecaster)}
    columns |= {"row": ledger.column("row"), **rows.times, **_ended_by_thin(ledger, rows)}
    if "record" in ledger:
        columns["record"] = ledger.column("record", _records).fill_null("answers")
    if "p" in rows.numbers and (binary := vectors.kinds == BINARY).any():
        p = rows.numbers["p"]
        mixed = not binary.all()
        p = np.where(binary.take(rows.question), p, np.nan) if mixed else p
        columns["p"] = pl.Series(p, nan_to_null=mixed)
    own = stack([_own(table.own, len(table)) for table, _ in ledger.parts])
    keep = live
    if (leader := vectors.leader) is not None:
        keep = live & (leader == np.arange(len(ledger)))
        counts = np.bincount(leader[live], None if sizes is None else sizes[live], len(ledger))
        columns["rows"] = pl.Series(counts)
        own = _gathered(own, leader, live, keep, vectors.position)
    elif sizes is not None:
        columns["rows"] = pl.Series(sizes)
    frame = pl.DataFrame(columns)
    if not keep.all():
        frame = frame.filter(keep)
        own = own.filter(keep) if leader is None else own
    for name, lists in (("values", vectors.values), ("levels", vectors.levels)):
        if lists is not None:
            frame = frame.with_columns(lists.filter(keep).series().alias(name))
    questions, question_columns = (
        facts.table(vectors.kinds, vectors.options, vectors.ordered),
        facts.own_columns(),
    )
    names = rows.names
    wanted = (forecast_questions(ledger, rows, facts) | facts.listed()) & ~facts.invalid()
    if not wanted.all():
        frame = frame.with_columns(
            question=(np.cumsum(wanted) - 1).take(frame["question"].to_numpy())
        )
        questions = questions.filter(wanted)
        question_columns = (
            question_columns.filter(wanted) if question_columns.width else question_columns
        )
    if not live.all() and frame.height:
        active = marked(frame["forecaster"].to_numpy(), len(names))
        frame = frame.with_columns(
            forecaster=(np.cumsum(active) - 1).take(frame["forecaster"].to_numpy())
        )
        names = names.filter(active)
    frame = pl.DataFrame(
        {
            name: frame[name].cast(dtype)
            for name, dtype in FORECAST_SCHEMA.items()
            if name in frame and (frame[name].null_count() < frame.height or frame.is_empty())
        }
    )
    total = len(ledger) if sizes is None else int(sizes.sum())
    data = Forecasts(
        frame,
        questions,
        names.rename("forecaster"),
        Counts(total),
        forecast_columns=own.drop(_NO_COLUMN, strict=False),
        question_columns=question_columns,
        notes=tuple(rows.notes),
        bare_dates=rows.bare_dates and "time" in frame,
    )
    data = with_example(data, ledger, keep)
    return data if live.all() else _with_exclusions(data, ledger, rows, facts, sizes)


def _records(column: pl.Series) -> pl.Series:
    if column.dtype == RECORD:
        return column
    return tidy_text(column).str.to_lowercase().cast(RECORD, strict=False)


_NO_COLUMN = "\x1f"


def _own(own: pl.DataFrame, height: int) -> pl.DataFrame:
    """A frame with no columns cannot say how many rows it has."""
    return own if own.width else pl.Series(_NO_COLUMN).clear(height).to_frame()


def _gathered(
    own: pl.DataFrame, leader: Positions, live: Flags, keep: Flags, position: Positions | None
) -> pl.DataFrame:
    """A row for each forecast. A column that differs among a forecast's rows becomes a list, in
    the order of the question's options."""
    heads = np.flatnonzero(keep)
    gathered, forecast = own[heads], (np.cumsum(keep) - 1).take(leader).clip(0)
    if not len(heads):
        return gathered
    changes = differs(own, forecast, heads)
    if varying := [c for c, changed in zip(own, changes, strict=True) if live[changed].any()]:
        members = np.flatnonzero(live)
        keys = [forecast] if position is None else [forecast, position]
        members = members.take(stable_order(*(key.take(members) for key in keys)))
        sizes = count_by(forecast.take(members), len(heads))
        gathered = gathered.with_columns(as_lists(c.gather(members), sizes) for c in varying)
    return gathered


def _ended_by_thin(ledger: Ledger, rows: Rows) -> dict[str, pl.Series]:
    """A quote stands only until the market turns thin."""
    if "time" not in rows.times or not ledger.reasons.any():
        return {}
    if not (thin := ledger.reasons == REASONS.index("thin")).any():
        return {}
    frame = pl.DataFrame({"question": rows.question, "forecaster": rows.forecaster, **rows.times})
    ended = (
        pl.when("thin").then("time").backward_fill().over("question", "forecaster", order_by="time")
    )
    until = pl.min_horizontal(ended, "until") if "until" in frame else ended
    return {"until": frame.with_columns(thin=thin).select(until).to_series()}


def _with_exclusions(
    data: Forecasts, ledger: Ledger, rows: Rows, facts: Facts, sizes: Positions | None
) -> Forecasts:
    totals = np.bincount(ledger.reasons, sizes, len(REASONS))
    counts = data.counts.excluding(**{r: int(n) for r, n in zip(REASONS, totals, strict=True) if r})
    detail = pl.Series(dtype=pl.String).clear(len(ledger))
    for found in facts.ledger.rejections:
        on_question = np.isin(rows.question, facts.question[found.rows])
        detail = detail.scatter(np.flatnonzero(on_question), found.summary)
    for found in ledger.rejections:
        detail = detail.scatter(found.rows, found.summary)
    lists = []
    for (table, _), start in zip(ledger.parts, ledger.starts, strict=False):
        out = np.flatnonzero(ledger.reasons[start : start + len(table)])
        reasons = pl.Series(REASONS).gather(ledger.reasons[start + out])
        lists.append(listed_rows(table.take(out), reasons, detail.gather(start + out)))
    notes = data.notes
    if totals[INVALID] and (problems := ledger.problems() or facts.ledger.problems()):
        text = f"Left out {{}}. The first: {problems[0]}"
        notes = (*notes, CountedNote.of("invalid", int(totals[INVALID]), "invalid row", text))
    return replace(data, counts=counts, notes=notes, attachments={EXCLUDED: stack(lists)})


def listed_rows(
    table: Table, reason: pl.Series | str, detail: pl.Series | None = None
) -> pl.DataFrame:
    """Rows as the list of exclusions shows them."""
    header = pl.col("header") if "header" in table else pl.lit(None)
    text = {"column": header, "reason": pl.lit(reason), "detail": pl.lit(detail)}
    listed = table.cells.with_columns(**{k: v.cast(pl.String) for k, v in text.items()})
    own = [c.alias(f"input {c.name}") if c.name in EXCLUDED_COLUMNS else c for c in table.own]
    return listed.select(EXCLUDED_COLUMNS).with_columns(own)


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
