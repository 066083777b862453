"""From a sheet and its reading to a table with one forecast, or one option of it, in each row."""

import json
import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile

import numpy as np
import polars as pl

from brierkit.data import RECORD
from brierkit.errors import UsageError, listing
from brierkit.readers.infer.given import GivenColumns, expressions_in, with_expressions
from brierkit.readers.infer.people import full_names, names_by_address
from brierkit.readers.infer.readings import Reading
from brierkit.readers.options import ReadOptions
from brierkit.readers.parse import cells
from brierkit.readers.parse.intervals import split_ranges
from brierkit.readers.parse.times import joined_time
from brierkit.readers.tables import (
    HEADERS,
    TIME_ROLES,
    Roles,
    Sheet,
    Table,
    as_text,
    distinct,
    stack,
    tidy_text,
)

POSITION = "\x1f"  # before a number, in an outcome: the option at that position


def shape(
    sheet: Sheet, reading: Reading, options: ReadOptions, *, name_rows: bool = False
) -> Table:
    """Lay a sheet out under its roles.

    `name_rows` puts the file's name into the ids of rows that have no question.
    """
    frame = with_expressions(sheet.frame, reading.expressions)
    roles = dict(reading.roles)
    labels = {role: _label(role, names) for role, names in roles.items()}
    record = _record(roles, reading.wide)
    spread = roles.pop("p") if reading.wide else ()
    own_outcomes = roles.pop("outcome") if len(roles.get("outcome", ())) == len(spread) > 1 else ()
    if len(roles.get("p", ())) > 1:
        order = options.labels or _stated_order(frame, roles.get("outcome", ()))
        roles["probabilities"] = _in_order_of(() if options.format_1 else order, roles.pop("p"))
        labels["probabilities"] = labels.pop("p")
    if "value" not in roles:
        roles.pop("sample", None)  # it has told the kind of record, and has no more to say
    email, surname = roles.pop("email", ()), roles.pop("surname", ())
    chosen = {role: _joined(role, [frame[c] for c in names]) for role, names in roles.items()}
    if "low" in roles and roles["low"] == roles["high"]:
        chosen["low"], chosen["high"] = split_ranges(chosen["low"])
    is_form = reading.wide == "question" and not own_outcomes
    if surname:
        chosen["forecaster"] = full_names(chosen["forecaster"], frame[surname[0]])
    if email:
        addresses = frame[email[0]]
        chosen["forecaster"] = names_by_address(chosen["forecaster"], addresses, is_form=is_form)
        del labels["email"]
    place = pl.concat_str("file", "row", separator=":") if name_rows else pl.col("row")
    if "question" not in chosen and name_rows:
        chosen["question"] = sheet.places.select(place).to_series()
    chosen.setdefault("question", sheet.places["row"])
    if is_form and frame.height > 1 and not options.format_1:
        # An entry with no name is a person of its own.
        by_row = sheet.places.select("row " + place.cast(pl.String)).to_series()
        named = chosen.get("forecaster")
        chosen["forecaster"] = by_row if named is None else tidy_text(named).fill_null(by_row)
    if record and "record" not in chosen and not own_outcomes:
        chosen["record"] = pl.repeat(record, frame.height, dtype=RECORD, eager=True)
    if reading.subject:
        chosen["subject"] = frame[reading.subject]
    if reading.subject and reading.truth and "outcome" in chosen:
        # With no pick the comparison is null, but the question is not open: the answer is missing.
        no_pick = tidy_text(frame[reading.subject]).is_null()
        no_pick &= tidy_text(frame[reading.truth]).is_not_null()
        chosen["no_pick"] = no_pick
        chosen["outcome"] = pl.select(
            pl.when(no_pick).then(False).otherwise(chosen["outcome"])
        ).to_series()
    # Unlike hstack, this leaves the columns in the chunks that they were read in, uncopied.
    placed = pl.concat([pl.DataFrame(chosen), sheet.places], how="horizontal")
    table = Table(sheet.name, placed, sheet.frame, labels, claim=reading.claim)
    if reading.verdict and not options.verdict:
        table = table.knowing(verdict=reading.verdict)
    if len(headers := roles.get("probabilities", ())) > 1:
        if options.labels and len(options.labels) != len(headers):
            raise UsageError(f"--options needs a label for each of the columns {listing(headers)}.")
        alias = dict(zip(reading.roles.get("p", ()), reading.aliases, strict=False))
        called = tuple(alias[header] for header in headers if header in alias)
        return replace(table, headers=headers, aliases=called)
    if reading.wide:
        return _lengthened(table, frame, spread, reading.wide, own_outcomes)
    return _unpacked(table)


def _record(roles: Roles, wide: str | None) -> str | None:
    """Return the kind of record that a table's shape shows it to be, unless it is plain answers."""
    if wide == "time" or "bid" in roles or "ask" in roles:
        return "prices"
    if wide == "question":
        return "form"
    if "sample" in roles and "value" not in roles:
        return "samples"
    return None


def _stated_order(frame: pl.DataFrame, outcome: Sequence[str]) -> list[str]:
    """List the categories of an outcome whose type gives them an order."""
    dtype = frame.schema[outcome[0]] if len(outcome) == 1 else None
    return dtype.categories.to_list() if isinstance(dtype, pl.Enum) else []


def _in_order_of(labels: Sequence[str], headers: tuple[str, ...]) -> tuple[str, ...]:
    """Put the options' columns in the order of the labels, if those are their headers."""
    if not labels:
        return headers
    known = aliases(headers)
    places = [known.get(cells.word_key(label), -1) for label in labels]
    if sorted(places) == list(range(len(headers))):
        return tuple(headers[place] for place in places)
    return headers


def recast(
    forecasts: Sequence[Table], questions: Sequence[Table], options: ReadOptions
) -> tuple[list[Table], list[Table]]:
    """Return an export's tables with the roles that --col gives to their own columns."""
    given, tables = GivenColumns.of(options), [*forecasts, *questions]
    found = [given.roles_in(table.own.columns) for table in tables]
    moved = {role for roles in found for role in roles} - {"p"}
    if "question" in moved and not all(roles.get("question") for roles in found):
        moved.remove("question")  # an export's tables must go on naming questions alike
    recast = [_recast(table, roles, moved) for table, roles in zip(tables, found, strict=True)]
    return recast[: len(forecasts)], recast[len(forecasts) :]


def _recast(table: Table, roles: Roles, moved: set[str]) -> Table:
    """Take the `moved` roles from a table, and give back those that `roles` has columns for."""
    roles = {role: names for role, names in roles.items() if names and role in moved}
    own = with_expressions(table.own, expressions_in(roles, table.own))
    given = {role: _joined(role, [own[c] for c in names]) for role, names in roles.items()}
    columns = {role: label for role, label in table.columns.items() if role not in moved}
    return replace(
        table,
        cells=table.cells.drop(moved, strict=False).with_columns(**given),
        columns=columns | {role: _label(role, names) for role, names in roles.items()},
    )


def _label(role: str, names: Sequence[str]) -> str:
    if role not in ("p", "probabilities", "outcome"):
        return "+".join(names)
    return ",".join(names) if len(names) <= 6 else f"{names[0]},…,{names[-1]}"


def _joined(role: str, columns: list[pl.Series]) -> pl.Series:
    """Make one column of a role's several: a list, a position, a time or a longer name."""
    if len(columns) == 1:
        return columns[0]
    if role == "outcome":
        return _one_hot(columns)
    if role in ("probabilities", "values"):
        if not all(column.dtype in (pl.Float64, pl.Int64) for column in columns):
            columns = [as_text(column) for column in columns]
        return pl.DataFrame(columns).select(pl.concat_arr(pl.all()).arr.to_list()).to_series()
    if role in TIME_ROLES:
        return joined_time(columns)
    texts = pl.DataFrame([tidy_text(column) for column in columns])
    if role not in ("question", "forecaster", "cluster", "title", "option", "sample"):
        raise UsageError(f"--col {role} takes one column, not {listing(texts.columns)}.")
    joined = pl.concat_str(pl.all().fill_null(""), separator=" | ")
    return texts.select(pl.when(pl.any_horizontal(pl.all().is_not_null())).then(joined)).to_series()


def _one_hot(columns: list[pl.Series]) -> pl.Series:
    """Return the position of the column that says yes. Halves annul, and no yes is unresolved."""
    marks = np.stack([cells.meanings(column, {}) for column in columns], axis=1)
    winners, unknown = (marks == 1).sum(axis=1), (marks == cells.UNKNOWN).any(axis=1)
    as_typed = pl.concat_str([as_text(c) for c in columns], separator=", ", ignore_nulls=True)
    return pl.select(
        pl.when(pl.Series(unknown | (winners > 1)))
        .then(as_typed)
        .when(pl.Series(winners == 1))
        .then(POSITION + pl.Series((marks == 1).argmax(axis=1)).cast(pl.String))
        .when(pl.Series((marks == cells.ANNULLED).any(axis=1)))
        .then(pl.lit("annulled"))
    ).to_series()


def _lengthened(
    table: Table, frame: pl.DataFrame, headers: Sequence[str], role: str, outcomes: Sequence[str]
) -> Table:
    """Give a row to each cell of the columns whose headers are forecasters, questions or times.

    With `outcomes`, each column has its own outcome column, so each cell is its own question.
    """
    height, width = len(table), len(headers)
    rows, places = np.divmod(np.arange(height * width, dtype=np.uint32), np.uint32(width))

    def stacked(names: Sequence[str]) -> pl.Series:
        column = stack([frame[name].rename("cell").to_frame() for name in names])["cell"]
        return column.gather(places * height + rows)

    names = pl.Series(headers, dtype=pl.Enum(headers)).gather(places)
    long = replace(table, own=table.own.drop(*headers, *outcomes, strict=False)).take(rows)
    added = {"p": stacked(headers), role: names, "header": names}
    if role == "forecaster" and role in long:  # such as the prompt that each model was given
        added[role] = as_text(names) + " | " + as_text(long.cells[role])
    if outcomes:
        row = as_text(long.cells["question"])
        added |= {"outcome": stacked(outcomes), "question": row + " | " + as_text(names)}
        if "cluster" not in long:
            added["cluster"] = row
    own = long.own if role in long.own else pl.DataFrame([*long.own, as_text(names).rename(role)])
    columns = {**table.columns, role: HEADERS}
    return replace(long, cells=long.cells.with_columns(**added), own=own, columns=columns)


def _unpacked(table: Table) -> Table:
    """Move lists out of `p`, and give each entry of {"a": 0.2, "b": 0.8} a row."""
    given = table.cells
    if "p" in table and "probabilities" not in table:
        if given["p"].dtype.is_nested():
            given = given.rename({"p": "probabilities"})
        elif given["p"].dtype == pl.String and _starts(given["p"], "[", "{").any():
            listed = _starts(given["p"], "[", "{")
            p = pl.col("p")
            given = given.with_columns(
                probabilities=pl.when(listed).then(p), p=pl.when(~listed).then(p)
            )
    if "probabilities" not in given:
        return table
    columns = {**table.columns}
    columns.setdefault("probabilities", columns.get("p", "p"))
    table, vectors = replace(table, cells=given, columns=columns), given["probabilities"]
    if vectors.dtype == pl.Struct:
        vectors = vectors.struct.json_encode()
    if vectors.dtype != pl.String or not _starts(vectors, "{").any():
        return table
    codes, first = distinct(vectors)
    entries = [_entries(text) for text in vectors.gather(first)]
    schema = pl.List(pl.Struct({"option": pl.String, "p": pl.String}))
    packed = pl.Series(entries, dtype=schema).gather(codes)
    rows = np.repeat(np.arange(len(table)), packed.list.len().to_numpy())
    flat, long = packed.explode().struct.unnest(), table.take(rows)
    keyed = flat["option"].is_not_null()

    def unless_keyed(role: str) -> pl.Expr:
        return pl.when(~keyed).then(as_text(long.cells[role]) if role in long else None)

    given = long.cells.with_columns(
        probabilities=unless_keyed("probabilities"),
        option=pl.coalesce(flat["option"], unless_keyed("option")),
        p=pl.coalesce(flat["p"], unless_keyed("p")),
        rows=pl.Series(np.diff(rows, prepend=-1), dtype=pl.UInt32),
    )
    label = columns["probabilities"]
    return replace(long, cells=given, columns={"p": label, "option": label, **columns})


def _starts(text: pl.Series, *openings: str) -> pl.Series:
    tests = [pl.first().str.starts_with(opening) for opening in openings]
    return text.to_frame().select(pl.any_horizontal(tests).fill_null(False)).to_series()


def _entries(text: str | None) -> list[dict[str, str | None]]:
    """Return the options of a JSON object with their chances, or one blank entry."""
    try:
        found = [(key, p) for key, p in json.loads(text or "").items() if p is not None]
    except (ValueError, AttributeError, RecursionError):
        found = []
    return [{"option": key, "p": str(p)} for key, p in found] or [{"option": None, "p": None}]


def aliases(headers: Sequence[str]) -> dict[str, int]:
    """Return what an outcome may call each option: its header, with or without the shared part.

    Numbers are left out, because the 1 of prob1 could as well be a position.
    """
    keys = [cells.word_key(header) for header in headers]
    start, end = _shared_words(keys), _shared_words([key[::-1] for key in keys])
    short = [key[start : len(key) - end].strip("()[] ") for key in keys]
    found = {key: place for place, key in enumerate(short) if key and not key.isdigit()}
    return found | {key: place for place, key in enumerate(keys)}


def _shared_words(texts: Sequence[str]) -> int:
    """Return the length of the whole words that all the texts start with."""
    shared = takewhile(lambda letters: len(set(letters)) == 1, zip(*texts, strict=False))
    return len(re.sub(r"[^\W_]+$", "", "".join(letters[0] for letters in shared)[:200]))
