"""Grouping: the `--by` columns, entrants, and the rows of a result."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl

from brierkit.arrays import Ints, count_by, dense
from brierkit.data import Forecasts
from brierkit.errors import UsageError, listing, quote
from brierkit.readers import find_column

PERIODS = {"month": "%Y-%m", "quarter": "%Y-Q%q", "year": "%Y"}


@dataclass(frozen=True)
class Rows:
    """The rows of a result, in order, and the one that each cell belongs to."""

    code: Ints  # for each cell
    labels: pl.DataFrame  # for each row: the `--by` columns, then `forecaster`
    question_group: Ints  # for each row
    group: Ints  # for each row: shared by the rows that have the same `--by` values
    entrant: Ints  # for each row; one of its entrants, when pooled
    keys: Ints  # for each row, ascending
    key_of: Callable[[Ints, Ints], Ints]

    def __len__(self) -> int:
        return self.labels.height

    def of(self, question: Ints, entrant: Ints) -> Ints:
        """The rows of further cells, each of which must belong to one of these rows."""
        keys, code = dense(self.key_of(question, entrant))
        return np.searchsorted(self.keys, keys).take(code)

    def questions(self, question: Ints, row: Ints, pooled: bool) -> tuple[Ints, Ints]:
        """The distinct pairs of question and row among some cells. Only pooling repeats one."""
        if not pooled:
            return question, row
        return np.divmod(dense(question * len(self) + row)[0], max(len(self), 1))

    def question_counts(self, question: Ints, row: Ints, pooled: bool) -> Ints:
        return count_by(self.questions(question, row, pooled)[1], len(self))

    def table(self, **columns: object) -> pl.DataFrame:
        return labelled(self.labels, pl.DataFrame(columns, nan_to_null=True))


@dataclass(frozen=True)
class Roster:
    """What tells entrants apart: a name, and a value in each of some columns."""

    columns: tuple[str, ...]
    identities: pl.DataFrame

    def entrant(self, data: Forecasts) -> pl.Series:
        """The entrant behind each forecast of the input, or of one of its parts."""
        rows = (
            _identities(data, self.columns) if self.columns else data.forecasters.to_frame("name")
        )
        if not self.columns and rows.equals(self.identities):
            return data.forecasts["forecaster"]
        numbered = self.identities.with_row_index("entrant")
        found = rows.join(numbered, on=rows.columns, nulls_equal=True, maintain_order="left")[
            "entrant"
        ]
        return found if self.columns else found.gather(data.forecasts["forecaster"])


@dataclass(frozen=True)
class Grouping:
    """`--by` columns are of two sorts. Some describe a question. The others vary within one, such
    as a model's version, and split a forecaster into entrants who are scored apart.
    """

    by: tuple[str, ...]
    question_group: Ints
    question_labels: pl.DataFrame
    entrants: pl.DataFrame  # `name`, `group`, and `rank` in the order of the two
    entrant_labels: pl.DataFrame
    roster: Roster

    @property
    def splits(self) -> bool:
        return bool(self.roster.columns) and self.entrants["name"].is_duplicated().any()

    def rows(self, question: Ints, entrant: Ints, pooled: bool = False) -> Rows:
        """Give cells a row for each group and forecaster, or for each group if pooled."""
        who = self.entrants["group" if pooled else "rank"].to_numpy()

        def key_of(question: Ints, entrant: Ints) -> Ints:
            key: Ints = who.take(entrant)
            return key + self.question_group[question] * len(who) if self.by else key

        keys, code = dense(key_of(question, entrant))
        question_group, position = np.divmod(keys, max(len(who), 1))
        member = np.zeros_like(who)
        member[who] = np.arange(len(who))
        members = self.entrants[member[position]]
        entrant_group = members["group"].to_numpy()
        found = _pick(self.question_labels, question_group) | _pick(
            self.entrant_labels, entrant_group
        )
        name = members["name"].clear(len(keys)) if pooled else members["name"]
        labels = labelled(pl.DataFrame([found[c] for c in self.by]), name.to_frame("forecaster"))
        _, group = dense(question_group * len(who) + entrant_group)
        return Rows(code, labels, question_group, group, member[position], keys, key_of)


def labelled(labels: pl.DataFrame, figures: pl.DataFrame) -> pl.DataFrame:
    """Labels beside figures. A user's column that has a figure's name gets `by_` before it."""
    renamed = [c.alias(f"by_{c.name}") if c.name in figures else c for c in labels]
    return pl.DataFrame([*renamed, *figures])


def group(data: Forecasts, by: tuple[str, ...]) -> Grouping:
    of_questions: dict[str, pl.Series] = {}
    splitting: dict[str, str] = {}
    names = [part for name in by for part in _names(data, name)]
    for name in names:
        if (column := question_column(data, name)) is not None:
            of_questions[name] = column
        elif (found := find_column(name, data.forecast_columns.columns)) is not None:
            splitting[name] = found
        else:
            of_questions[name] = _derived(data, name)
    question_group, question_labels = _encode(of_questions, data.questions.height)
    columns = tuple(splitting.values())
    identities = data.forecasters.to_frame("name")
    if columns:
        identities = pl.concat(
            data.parts.gather(_distinct_entrants, columns), how="vertical_relaxed"
        ).unique()
        identities = identities.sort(pl.all())
    values = dict(zip(splitting, identities.drop("name"), strict=True))
    entrant_group, entrant_labels = _encode(values, identities.height)
    entrants = identities.select("name", group=entrant_group).with_columns(
        rank=pl.arg_sort_by("group", "name").arg_sort().cast(pl.Int64)
    )
    labels = question_labels, entrants, entrant_labels
    return Grouping(
        tuple(dict.fromkeys(names)), question_group, *labels, Roster(columns, identities)
    )


def question_column(data: Forecasts, name: str, any_row: bool = True) -> pl.Series | None:
    """A column of the questions table, or one that says a single thing about each question.

    With `any_row`, it is enough that one of the question's rows gives the value.
    """
    if (found := find_column(name, data.question_columns.columns)) is not None:
        return data.question_columns[found]
    if (found := find_column(name, data.forecast_columns.columns)) is None:
        return None
    parts = data.parts.gather(_lifted, found, any_row)
    lifted = [part for part in parts if part is not None]
    return pl.concat(lifted) if len(lifted) == len(parts) else None


def _lifted(data: Forecasts, name: str, any_row: bool) -> pl.Series | None:
    column = data.forecast_columns[name]
    if column.has_nulls() and not any_row:
        return None
    lifted = _constant_within(column, data.forecasts["question"], data.questions.height)
    if lifted is not None and 0 < column.null_count() < len(column) and len(data.forecasters) > 1:
        # A mark that some forecasters always carry and others never do describes them instead.
        marked = _constant_within(column, data.forecasts["forecaster"], len(data.forecasters))
        if marked is not None and marked.gather(data.forecasts["forecaster"]).equals(column):
            return None
    return lifted


def _identities(data: Forecasts, columns: tuple[str, ...]) -> pl.DataFrame:
    for name in columns:
        _check_plain(name, data.forecast_columns[name])
    values = {f"by {n}": data.forecast_columns[name] for n, name in enumerate(columns)}
    return pl.DataFrame({"name": data.forecasters.gather(data.forecasts["forecaster"]), **values})


def _distinct_entrants(data: Forecasts, columns: tuple[str, ...]) -> pl.DataFrame:
    return _identities(data, columns).unique()


def _check_plain(name: str, column: pl.Series) -> None:
    if column.dtype.is_nested():
        raise UsageError(f"--by {quote(name)} has several values in one forecast. Use another.")


def _constant_within(column: pl.Series, key: pl.Series, size: int) -> pl.Series | None:
    given = column.is_not_null()
    where = pl.Series(dtype=pl.UInt32).extend_constant(None, size)
    lifted = column.gather(where.scatter(key.filter(given), given.arg_true()))
    return lifted if (lifted.gather(key).eq_missing(column) | ~given).all() else None


def _names(data: Forecasts, text: str) -> list[str]:
    """Commas separate columns, unless a column has the whole text as its name."""
    known = find_column(text, data.question_columns.columns + data.forecast_columns.columns)
    return [text] if known else [part.strip() for part in text.split(",")]


def _derived(data: Forecasts, name: str) -> pl.Series:
    if name in ("question", "kind", "cluster", "outcome"):
        return data.questions[name]
    if name.lower() not in PERIODS:
        raise UsageError(
            f"--by {quote(name)} is not a column. Choose from "
            f"{listing([*data.spare_columns, 'outcome', *PERIODS], 23)}."
        )
    ended = data.questions.select(pl.coalesce("resolves", "closes")).to_series()
    if len(ended) and ended.is_null().all():
        raise UsageError(
            f"--by {name} goes by when questions resolved, and no column gives that. "
            "Name one with --col resolves=COLUMN."
        )
    return ended.dt.convert_time_zone(data.timezone).dt.strftime(PERIODS[name.lower()])


def _encode(columns: dict[str, pl.Series], height: int) -> tuple[Ints, pl.DataFrame]:
    """Number the distinct combinations in their natural order, where 9 comes before 10."""
    code = np.zeros(height, dtype=np.int64)
    for name, column in columns.items():
        _check_plain(name, column)
        values = column.unique()
        as_numbers = values.cast(pl.String).cast(pl.Float64, strict=False)
        values = pl.DataFrame({"n": as_numbers, "v": values}).sort("n", "v", nulls_last=True)["v"]
        rank = column.replace_strict(values, np.arange(len(values)), return_dtype=pl.Int64)
        _, code = dense(code * len(values) + rank.to_numpy())
    example = np.zeros(code.max(initial=-1) + 1, dtype=np.int64)
    example[code] = np.arange(height)
    return code, pl.DataFrame({name: column.gather(example) for name, column in columns.items()})


def _pick(labels: pl.DataFrame, rows: Ints) -> dict[str, pl.Series]:
    return {column.name: column.gather(rows) for column in labels}
