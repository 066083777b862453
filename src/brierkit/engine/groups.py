"""Grouping: the `--by` columns, entrants, and the rows of a result."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl

from brierkit.arrays import Ints, constant, count_by, dense
from brierkit.data import Forecasts, Note
from brierkit.engine.labels import PERIODS as PERIODS
from brierkit.engine.labels import find_labels, split_names
from brierkit.engine.variables import (
    Variable,
    question_values,
)
from brierkit.errors import UsageError, listing, quote
from brierkit.readers import find_column
from brierkit.readers.codes import gather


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
        """Return the rows of further cells, each of which must belong to one of these rows."""
        keys, code = dense(self.key_of(question, entrant))
        return np.searchsorted(self.keys, keys).take(code)

    def questions(self, question: Ints, row: Ints, pooled: bool) -> tuple[Ints, Ints]:
        """List the distinct pairs of question and row among cells. Only pooling repeats one."""
        if not pooled:
            return question, row
        return np.divmod(dense(question * len(self) + row)[0], max(len(self), 1))

    def question_counts(self, question: Ints, row: Ints, pooled: bool) -> Ints:
        """Count each row's distinct questions among some cells."""
        return count_by(self.questions(question, row, pooled)[1], len(self))

    def table(self, **columns: object) -> pl.DataFrame:
        """Build a table of the rows' labels and these columns, in which NaN becomes null."""
        return labelled(self.labels, pl.DataFrame(columns, nan_to_null=True))


@dataclass(frozen=True)
class Roster:
    """What tells entrants apart: a name, and a value in each of some columns."""

    columns: tuple[str, ...]  # as --by names them
    variables: tuple[Variable, ...]
    identities: pl.DataFrame

    def entrant(self, data: Forecasts) -> pl.Series:
        """Return the entrant behind each forecast of the input, or of one of its parts."""
        rows = (
            _identities(data, self.variables) if self.columns else data.forecasters.to_frame("name")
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
    """The groups that `--by` makes of the questions and of the forecasters.

    Some columns describe a question. The others vary within one, such as a model's version, and
    split a forecaster into entrants who are scored apart.
    """

    by: tuple[str, ...]
    question_group: Ints
    question_labels: pl.DataFrame
    entrants: pl.DataFrame  # `name`, `group`, and `rank` in the order of the two
    entrant_labels: pl.DataFrame
    roster: Roster
    notes: tuple[Note, ...] = ()

    @property
    def splits(self) -> bool:
        """Whether some forecaster is split into several entrants."""
        return bool(self.roster.columns) and self.entrants["name"].is_duplicated().any()

    def rows(self, question: Ints, entrant: Ints, pooled: bool = False) -> Rows:
        """Give cells a row for each group and forecaster, or for each group if pooled."""
        who = self.entrants["group" if pooled else "rank"].to_numpy()

        def key_of(question: Ints, entrant: Ints) -> Ints:
            key: Ints = who.take(entrant) if who.any() else constant(0, len(entrant))
            return key + self.question_group[question] * len(who) if self.by else key

        keys, code = dense(key_of(question, entrant))
        question_group, position = np.divmod(keys, max(len(who), 1))
        member = np.zeros_like(who)
        member[who] = np.arange(len(who))
        entrant = member[position]
        entrant_group = self.entrants["group"].to_numpy()[entrant]
        found = _pick(self.question_labels, question_group) | _pick(
            self.entrant_labels, entrant_group
        )
        names = self.entrants["name"]
        name = names.clear(len(keys)) if pooled else gather(names, entrant)
        labels = labelled(pl.DataFrame([found[c] for c in self.by]), name.to_frame("forecaster"))
        _, group = dense(question_group * len(who) + entrant_group)
        return Rows(code, labels, question_group, group, entrant, keys, key_of)


def labelled(labels: pl.DataFrame, figures: pl.DataFrame) -> pl.DataFrame:
    """Put labels beside figures. A user's column that has a figure's name gets `by_` before it."""
    if not labels.width:
        return figures
    renamed = [c.alias(f"by_{c.name}") if c.name in figures else c for c in labels]
    return pl.DataFrame(renamed).hstack(figures)


def group(data: Forecasts, by: tuple[str, ...]) -> Grouping:
    """Group the questions, and split the forecasters into entrants, by the `--by` names."""
    of_questions: dict[str, pl.Series] = {}
    splitting: dict[str, Variable] = {}
    notes: list[Note] = []
    names = tuple(dict.fromkeys(name for text in by for name in split_names(data, text)))
    for name in names:
        found = find_labels(data, name, notes)
        if isinstance(found, Variable):
            splitting[name] = found
        else:
            of_questions[name] = found
    question_group, question_labels = _encode(of_questions, data.questions.height)
    variables = tuple(splitting.values())
    identities = data.forecasters.to_frame("name")
    if variables:
        identities = pl.concat(
            data.parts.gather(_distinct_entrants, variables), how="vertical_relaxed"
        ).unique()
        identities = identities.sort(pl.all())
    values = dict(zip(splitting, identities.get_columns()[1:], strict=True))
    entrant_group, entrant_labels = _encode(values, identities.height)
    entrants = _ranked_entrants(identities["name"], entrant_group)
    roster = Roster(tuple(splitting), variables, identities)
    return Grouping(
        names, question_group, question_labels, entrants, entrant_labels, roster, tuple(notes)
    )


def _ranked_entrants(names: pl.Series, group: Ints) -> pl.DataFrame:
    """Tabulate the entrants' names and groups, and their ranks in the order of group and name."""
    entrants = pl.DataFrame([names, pl.Series("group", group)])
    if entrants.height == 1:
        return entrants.hstack([pl.Series("rank", np.zeros(1, np.int64))])
    return entrants.with_columns(rank=pl.arg_sort_by("group", "name").arg_sort().cast(pl.Int64))


def question_column(data: Forecasts, name: str, any_row: bool = True) -> pl.Series | None:
    """Return each question's value of a named column or expression, or None if it has none."""
    variable = Variable.find(data, name)
    return None if variable is None else question_values(data, variable, any_row)


def _identities(data: Forecasts, variables: tuple[Variable, ...]) -> pl.DataFrame:
    """Return each forecast's forecaster, and its value of each variable."""
    values = {f"by {n}": variable.values(data) for n, variable in enumerate(variables)}
    return pl.DataFrame({"name": data.forecasters.gather(data.forecasts["forecaster"]), **values})


def _distinct_entrants(data: Forecasts, variables: tuple[Variable, ...]) -> pl.DataFrame:
    return _identities(data, variables).unique()


def _encode(columns: dict[str, pl.Series], height: int) -> tuple[Ints, pl.DataFrame]:
    """Number the distinct combinations in their natural order, where 9 comes before 10."""
    code = constant(0, height)
    if not columns:
        return code, pl.DataFrame()
    for column in columns.values():
        values = column.unique()
        as_numbers = values.cast(pl.String).cast(pl.Float64, strict=False)
        values = pl.DataFrame({"n": as_numbers, "v": values}).sort("n", "v", nulls_last=True)["v"]
        rank = column.replace_strict(values, np.arange(len(values)), return_dtype=pl.Int64)
        _, code = dense(code * len(values) + rank.to_numpy())
    example = np.zeros(code.max(initial=-1) + 1, dtype=np.int64)
    example[code] = np.arange(height)
    return code, pl.DataFrame({name: column.gather(example) for name, column in columns.items()})


def _pick(labels: pl.DataFrame, rows: Ints) -> dict[str, pl.Series]:
    """Select some rows of each column of labels."""
    return {column.name: column.gather(rows) for column in labels}


def find_forecaster(names: pl.Series, wanted: str, flag: str) -> str:
    """Return the name that matches `wanted` whatever the letter case, or raise for `flag`."""
    known = names.drop_nulls().unique(maintain_order=True).to_list()
    if (found := find_column(wanted, known)) is None:
        remedy = (
            f"Choose from {listing(known)}" if known else "Name them with --col forecaster=COLUMN"
        )
        raise UsageError(f"{flag} {quote(wanted)} is not a forecaster here. {remedy}.")
    return found
