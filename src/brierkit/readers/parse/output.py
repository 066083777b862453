"""The last step of parsing: lay out `Forecasts`, list what was left out, and give an example."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from brierkit.arrays import Flags, Ints, count_by, dense, marked, stable_order
from brierkit.data import FORECAST_SCHEMA, RECORD, CountedNote, Counts, Forecasts, plural
from brierkit.errors import quote
from brierkit.readers.codes import differs
from brierkit.readers.parse import cells
from brierkit.readers.parse.choices import Vectors
from brierkit.readers.parse.contracts import contract_prices
from brierkit.readers.parse.questions import BINARY, QuestionData, questions_with_forecasts
from brierkit.readers.parse.ragged import as_lists
from brierkit.readers.parse.rows import INVALID, REASONS, ForecastRows, RowStatus
from brierkit.readers.tables import HEADERS, Positions, Table, as_text, stack, tidy_text

EXCLUDED = "excluded rows"  # the attachment that lists them, with the input's columns after these
EXCLUDED_COLUMNS = ("file", "row", "column", "reason", "detail")
FIRST_ROWS = 5_000  # in which the example nearly always is
SHOWN_OPTIONS = 3
_NO_COLUMN = "\x1f"


def to_forecasts(
    row_status: RowStatus, rows: ForecastRows, questions: QuestionData, vectors: Vectors
) -> Forecasts:
    """Drop the rows and questions that were left out, count them, and lay out `Forecasts`."""
    live = row_status.live
    sizes = None  # how many input rows each row stands for, if not always one
    if "rows" in row_status:
        sizes = row_status.column("rows").fill_null(1).cast(pl.Int64).to_numpy()
    keep = live
    if vectors.leader is not None:
        keep = live & (vectors.leader == np.arange(len(row_status)))
    frame = _forecast_columns(row_status, rows, vectors, sizes, keep)

    table = questions.table(vectors.kinds, vectors.ordered)
    if vectors.labels.known.any():
        table = table.with_columns(options=vectors.labels.column())
    question_columns = questions.own_columns()
    wanted = questions_with_forecasts(row_status, rows, questions) | questions.listed()
    wanted &= ~questions.invalid()
    if not wanted.all():
        frame = _renumber(frame, "question", wanted)
        table = table.filter(wanted)
        if question_columns.width:
            question_columns = question_columns.filter(wanted)

    names = rows.names
    if not live.all() and frame.height:
        active = marked(frame["forecaster"].to_numpy(), len(names))
        frame = _renumber(frame, "forecaster", active)
        names = names.filter(active)

    frame = pl.DataFrame(
        {
            name: frame[name].cast(dtype)
            for name, dtype in FORECAST_SCHEMA.items()
            if name in frame and (frame[name].null_count() < frame.height or frame.is_empty())
        }
    )
    data = Forecasts(
        frame,
        table,
        names.rename("forecaster"),
        Counts(len(row_status) if sizes is None else int(sizes.sum())),
        forecast_columns=_input_columns(row_status, vectors, keep),
        question_columns=question_columns,
        listed=questions.listed_rows(),
        notes=tuple(rows.notes),
        bare_dates=rows.bare_dates and "time" in frame,
    )
    data = _with_example(data, row_status, keep)
    return data if live.all() else _with_exclusions(data, row_status, rows, questions, sizes)


def _forecast_columns(
    row_status: RowStatus,
    rows: ForecastRows,
    vectors: Vectors,
    sizes: Positions | None,
    keep: Flags,
) -> pl.DataFrame:
    """Tabulate the parsed columns of the rows to `keep`, one for each forecast."""
    columns = {"question": pl.Series(rows.question), "forecaster": pl.Series(rows.forecaster)}
    columns |= {"row": row_status.column("row"), **rows.times, **_until_thin(row_status, rows)}
    if "record" in row_status:
        columns["record"] = row_status.column("record", _records).fill_null("answers")
    binary = vectors.kinds == BINARY
    if "p" in rows.numbers and binary.any():
        if binary.all():
            columns["p"] = pl.Series(rows.numbers["p"])
        else:
            p = np.where(binary.take(rows.question), rows.numbers["p"], np.nan)
            columns["p"] = pl.Series(p, nan_to_null=True)
    if vectors.leader is not None:
        live = row_status.live
        weights = None if sizes is None else sizes[live]
        columns["rows"] = pl.Series(np.bincount(vectors.leader[live], weights, len(row_status)))
    elif sizes is not None:
        columns["rows"] = pl.Series(sizes)
    frame = pl.DataFrame(columns)
    if not keep.all():
        frame = frame.filter(keep)
    listed = {
        "values": vectors.values,
        "levels": vectors.levels,
        "contract_prices": contract_prices(row_status, rows, vectors),
    }
    for name, lists in listed.items():
        if lists is not None:
            frame = frame.with_columns(lists.filter(keep).series().alias(name))
    return frame


def _input_columns(row_status: RowStatus, vectors: Vectors, keep: Flags) -> pl.DataFrame:
    """Return the input's own columns, with a row for each forecast."""
    own = stack([_with_height(table.own, len(table)) for table, _ in row_status.tables])
    if vectors.leader is not None:
        own = _one_row_per_forecast(own, vectors.leader, row_status.live, keep, vectors.position)
    elif not keep.all():
        own = own.filter(keep)
    return own.drop(_NO_COLUMN) if _NO_COLUMN in own else own


def _renumber(frame: pl.DataFrame, column: str, kept: Flags) -> pl.DataFrame:
    """Turn a column of positions in a list into positions among the list's `kept` items."""
    positions = (np.cumsum(kept) - 1).take(frame[column].to_numpy())
    return frame.with_columns(pl.Series(column, positions))


def _records(column: pl.Series) -> pl.Series:
    """Parse the `record` column as its enum."""
    if column.dtype == RECORD:
        return column
    return tidy_text(column).str.to_lowercase().cast(RECORD, strict=False)


def _with_height(own: pl.DataFrame, height: int) -> pl.DataFrame:
    """Give a frame with no columns a placeholder, so that it can have `height` rows."""
    return own if own.width else pl.Series(_NO_COLUMN).clear(height).to_frame()


def _one_row_per_forecast(
    own: pl.DataFrame, leader: Positions, live: Flags, keep: Flags, position: Positions | None
) -> pl.DataFrame:
    """Reduce the input's columns to a row for each forecast.

    A column that differs among a forecast's rows becomes a list, in the order of the question's
    options.
    """
    heads = np.flatnonzero(keep)
    merged, forecast = own[heads], (np.cumsum(keep) - 1).take(leader).clip(0)
    if not len(heads):
        return merged
    changes = differs(own, forecast, heads)
    if varying := [c for c, changed in zip(own, changes, strict=True) if live[changed].any()]:
        members = np.flatnonzero(live)
        forecast = forecast.take(members)
        place = np.zeros_like(members) if position is None else position.take(members)
        members = members.take(_order_within(forecast, place))
        sizes = count_by(forecast, len(heads))
        merged = merged.with_columns(as_lists(c.rechunk().gather(members), sizes) for c in varying)
    return merged


def _order_within(forecast: Ints, position: Positions) -> Ints:
    """Order rows by forecast and position. Where no two share both, their ranks give the order."""
    pairs, rank = dense(forecast * (int(position.max()) + 1) + position)
    if len(pairs) < len(rank):
        return stable_order(rank)
    order = np.empty_like(rank)
    order[rank] = np.arange(len(rank))
    return order


def _until_thin(row_status: RowStatus, rows: ForecastRows) -> dict[str, pl.Series]:
    """Return an `until` column that ends each quote when its market next turns thin, if any."""
    if "time" not in rows.times or not row_status.reasons.any():
        return {}
    if not (thin := row_status.reasons == REASONS.index("thin")).any():
        return {}
    frame = pl.DataFrame({"question": rows.question, "forecaster": rows.forecaster, **rows.times})
    ended = (
        pl.when("thin").then("time").backward_fill().over("question", "forecaster", order_by="time")
    )
    until = pl.min_horizontal(ended, "until") if "until" in frame else ended
    return {"until": frame.with_columns(thin=thin).select(until).to_series()}


def _with_exclusions(
    data: Forecasts,
    row_status: RowStatus,
    rows: ForecastRows,
    questions: QuestionData,
    sizes: Positions | None,
) -> Forecasts:
    """Add the counts of the rows that were left out, their list, and a note on invalid ones."""
    totals = np.bincount(row_status.reasons, sizes, len(REASONS))
    counts = data.counts.excluding(**{r: int(n) for r, n in zip(REASONS, totals, strict=True) if r})
    detail = pl.Series(dtype=pl.String).clear(len(row_status))
    for found in questions.row_status.rejections:
        on_question = np.isin(rows.question, questions.question[found.rows])
        detail = detail.scatter(np.flatnonzero(on_question), found.summary)
    for found in row_status.rejections:
        detail = detail.scatter(found.rows, found.summary)
    lists = []
    for (table, _), start in zip(row_status.tables, row_status.starts, strict=False):
        out = np.flatnonzero(row_status.reasons[start : start + len(table)])
        reasons = pl.Series(REASONS).gather(row_status.reasons[start + out])
        lists.append(list_excluded(table.take(out), reasons, detail.gather(start + out)))
    notes = data.notes
    if totals[INVALID] and (problems := row_status.problems() or questions.row_status.problems()):
        text = f"Left out {{}}. The first: {problems[0]}"
        notes = (*notes, CountedNote.of("invalid", int(totals[INVALID]), "invalid row", text))
    return replace(data, counts=counts, notes=notes, attachments={EXCLUDED: stack(lists)})


def list_excluded(
    table: Table, reason: pl.Series | str, detail: pl.Series | None = None
) -> pl.DataFrame:
    """Lay out a table's rows as the list of exclusions shows them."""
    header = pl.col("header") if "header" in table else pl.lit(None)
    text = {"column": header, "reason": pl.lit(reason), "detail": pl.lit(detail)}
    listed = table.cells.with_columns(**{k: v.cast(pl.String) for k, v in text.items()})
    own = [c.alias(f"input {c.name}") if c.name in EXCLUDED_COLUMNS else c for c in table.own]
    return listed.select(EXCLUDED_COLUMNS).with_columns(own)


# The example: a real row in words, which shows at a glance that the file was read as meant.


def _with_example(data: Forecasts, row_status: RowStatus, kept: Flags) -> Forecasts:
    """Describe the first forecast on a resolved question. `kept` marks the rows in use."""
    if data.forecasts.is_empty():
        return data
    # What "right" means shows only on a forecast under 50%.
    judged = any(
        dialect.options.verdict and not table.claim for table, dialect in row_status.tables
    )
    place = _first_resolved(data, under_half=judged and "p" in data.forecasts)
    early = np.flatnonzero(kept[: 2 * FIRST_ROWS])
    table, cell = row_status.locate(
        int((early if place < len(early) else np.flatnonzero(kept))[place])
    )
    forecast = data.forecasts.row(place, named=True)
    question = data.questions.row(forecast["question"], named=True)
    name = data.forecasters[forecast["forecaster"]]
    if question["kind"] == "binary":
        words = _describe_binary(forecast["p"], question, table, cell)
    else:
        said = (
            _describe_interval(forecast)
            if "low" in table
            else _describe_distribution(forecast, question)
        )
        words = f"{said}{_name_question(question, table, ' for ')}; {_describe_outcome(question)}"
    start = f"Row {forecast['row']}" if name is None else f"Row {forecast['row']}, {quote(name)}"
    order = forecast["row"]  # among the examples of several partitions, the least is shown
    if question["status"] != "resolved":
        order += 2**32
    return replace(data, example=f"{start}: {words}", example_row=order)


def _first_resolved(data: Forecasts, under_half: bool) -> int:
    """Find the first forecast on a resolved question, preferring one under 50% if asked."""
    if not under_half and data.questions["status"][data.forecasts["question"][0]] == "resolved":
        return 0
    for forecasts in (data.forecasts.head(FIRST_ROWS), data.forecasts):
        wanted = data.questions["status"].gather(forecasts["question"]) == "resolved"
        if under_half and (low := wanted & (forecasts["p"] < 0.5)).any():
            wanted = low
        if wanted.any():
            return int(wanted.to_numpy().argmax())
    return 0


def _percent(p: float) -> str:
    """Show a chance to the nearest percent, or with more digits where it is nearly certain."""
    if 0.05 <= p <= 0.95:
        return f"{p:.0%}"
    gap = float(f"{100 * min(p, 1 - p):.2g}")
    return f"{gap if p < 0.5 else 100 - gap:.10g}%"


def _name_question(question: dict[str, Any], table: Table, preposition: str) -> str:
    """Name the question, unless its id is just the number of its row."""
    if question["title"] is None and "question" not in table.columns and table.own.width:
        return ""
    name = question["title"] or question["question"]
    return preposition + (quote(name) if " " in name else f"question {quote(name)}")


def _describe_binary(p: float, question: dict[str, Any], table: Table, cell: pl.DataFrame) -> str:
    """Put a yes/no forecast and its outcome in words."""
    happened = question["outcome"]
    if claim := table.claim:
        subject = (as_text(cell["subject"])[0] or "").strip() if "subject" in cell else ""
        shown = subject if claim.text.startswith("{}") and len(subject) < 40 else quote(subject)
        result = claim.came_true if happened else claim.came_false
        ending = _describe_outcome(question) if happened is None else result.replace("{}", shown)
        text = claim.text.replace("{}", shown) if "subject" in cell else claim.text
        return f"{_percent(p)} that {text}; {ending}"
    column = table.columns.get("outcome", HEADERS)
    if not (named := _name_question(question, table, " on ")) and column != HEADERS:
        named = f" for {quote(column)}"
    if "side" in cell and cells.meaning(as_text(cell["side"])[0], {}) == 0:
        return f"{_percent(1 - p)} sure of no{named}; {_describe_outcome(question)}"
    return f"{_percent(p)} chance of yes{named}; {_describe_outcome(question)}"


def _describe_interval(forecast: dict[str, Any]) -> str:
    """Put an interval and its confidence in words."""
    (low, high), (lower, upper) = forecast["values"], forecast["levels"]
    return f"{_percent(upper - lower)} sure of {low:,.10g} to {high:,.10g}"


def _describe_distribution(forecast: dict[str, Any], question: dict[str, Any]) -> str:
    """Put a forecast over options or numbers in words."""
    values = forecast["values"]
    if question["kind"] == "options":
        likeliest = sorted(np.argsort(values, kind="stable")[::-1][:SHOWN_OPTIONS])
        text = ", ".join(
            f"{_percent(values[n])} {quote(question['options'][n])}" for n in likeliest
        )
        return text + (" and so on" if len(values) > SHOWN_OPTIONS else "")
    noun = {"quantile": "quantile", "sample": "sample", "cdf": "point"}[question["kind"]]
    return f"{plural(len(values), noun)} from {min(values):.6g} to {max(values):.6g}"


def _describe_outcome(question: dict[str, Any]) -> str:
    """Put a question's outcome in words."""
    outcome = question["outcome"]
    if outcome is None:
        return f"it is {question['status']}"
    if question["kind"] == "binary":
        return f"the outcome was {'yes' if outcome else 'no'}"
    if question["kind"] == "options":
        return f"the outcome was {quote(question['options'][int(outcome)])}"
    return f"the outcome was {outcome:.6g}"
