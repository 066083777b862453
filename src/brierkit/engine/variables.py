"""What `--by` and `--reference` name: a column or an expression, perhaps banded or respelled."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np
import polars as pl

from brierkit.data import Forecasts
from brierkit.errors import UsageError, quote
from brierkit.readers import find_column
from brierkit.readers.expressions import Expression, is_expression, named_columns
from brierkit.readers.parse.cleanup import spelling_keys
from brierkit.readers.tables import tidy_text

MOST_BANDS = 100
SAMPLED_CELLS = 200  # of each column, from which an expression tells its type
NUMBER = r"\s*[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d{1,2})?\s*"
BANDS = re.compile(rf"(?s)(.+):({NUMBER}(?:,{NUMBER})*)")


@dataclass(frozen=True)
class Bands:
    """Ranges of a number. Each holds its lower edge."""

    edges: tuple[float, ...]

    @classmethod
    def parse(cls, name: str, text: str) -> "Bands | int":
        """Parse the text after a colon as the bands' edges, or as the number of bands wanted."""
        if not text.strip().isdigit():
            edges = tuple(map(float, text.split(",")))
            if any(low >= high for low, high in pairwise(edges)):
                raise UsageError(f"--by {quote(name)} needs its edges in rising order.")
            return cls(edges)
        if not 2 <= float(text) <= MOST_BANDS:
            raise UsageError(
                f"--by {quote(name)} takes a count of bands from 2 to {MOST_BANDS}. "
                f"For one edge, add a decimal point: {quote(name.strip() + '.0')}."
            )
        return int(text)

    @classmethod
    def of_equal_count(cls, counts: pl.DataFrame, bands: int) -> "Bands":
        """Cut between distinct values, as near as their `count`s allow to equal shares."""
        counts = counts.sort("value")
        if counts.height < 2:
            return cls(())
        running = counts["count"].cast(pl.Int64).cum_sum().to_numpy()
        below = running[:-1]
        targets = running[-1] * np.arange(1, bands) / bands
        nearest = np.searchsorted((below[:-1] + below[1:]) / 2, targets)
        return cls(tuple(counts["value"].gather(np.unique(nearest) + 1)))

    @property
    def labels(self) -> list[str]:
        """The name of each band, in rising order."""
        if not self.edges:
            return ["all"]
        shown = [f"{edge:,.10g}" for edge in self.edges]
        if len(set(shown)) < len(shown):
            shown = [f"{edge:,}" for edge in self.edges]
        between = [f"{low} to {high}" for low, high in pairwise(shown)]
        return [f"under {shown[0]}", *between, f"{shown[-1]} or more"]

    def label(self, values: pl.Series) -> pl.Series:
        """Replace each number by its band's name."""
        numbers = values.cast(pl.Float64).fill_nan(None)
        band = pl.Series(np.searchsorted(self.edges, numbers.to_numpy(), side="right"))
        labels = pl.Series(values.name, self.labels, pl.Enum(self.labels))
        return labels.gather(band.set(numbers.is_null(), None))


@dataclass(frozen=True)
class Variable:
    """A value for each question or for each forecast. It reads any part of an input alike."""

    source: str | Expression
    of_questions: bool  # it needs only the questions' own columns
    spellings: Mapping[str, str | None] = field(default_factory=dict)  # as written: as shown
    bands: Bands | None = None

    @classmethod
    def find(cls, data: Forecasts, text: str) -> "Variable | None":
        """Find the column with this name, or else parse the text as an expression, if it is one."""
        if (found := find_column(text, data.question_columns.columns)) is not None:
            return cls(found, of_questions=True)
        if (found := find_column(text, data.forecast_columns.columns)) is not None:
            return cls(found, of_questions=False)
        # Without a column in it, "30%" or "past-rat" is something else.
        words = text.casefold()
        known = (re.escape(name.casefold()) for name in column_names(data))
        if is_expression(text) and any(re.search(rf"(?<!\w){name}(?!\w)", words) for name in known):
            return cls.of_expression(data, text)
        return None

    @classmethod
    def of_expression(cls, data: Forecasts, text: str) -> "Variable":
        """Parse an expression, whose columns' types are told from their first cells."""
        columns = named_columns(text, column_names(data))
        sample = pl.DataFrame([first_cells(data, name) for name in columns])
        of_questions = all(name in data.question_columns for name in columns)
        return cls(Expression.parse(text, sample), of_questions)

    @property
    def name(self) -> str:
        """The column's name, or the expression's text."""
        return self.source if isinstance(self.source, str) else self.source.text

    def values(self, data: Forecasts) -> pl.Series:
        """Evaluate for each question if `of_questions`, and otherwise for each forecast."""
        if isinstance(self.source, str):
            return self.relabel(self._column(data, self.source))
        frame = pl.DataFrame([self._column(data, name) for name in self.source.columns])
        return self.relabel(self.source.evaluate_checked(frame))

    def relabel(self, values: pl.Series) -> pl.Series:
        """Put values into their bands, or into their usual spellings."""
        if self.bands is not None:
            return self.bands.label(values)
        return values.cast(pl.String).replace(self.spellings) if self.spellings else values

    def _column(self, data: Forecasts, name: str) -> pl.Series:
        """Return a column, repeating a question's value for its forecasts where need be."""
        if name not in data.question_columns:
            return data.forecast_columns[name]
        column = data.question_columns[name]
        return column if self.of_questions else column.gather(data.forecasts["question"])


def question_values(data: Forecasts, variable: Variable, any_row: bool = True) -> pl.Series | None:
    """Return a variable's value on each question, or None if it varies within one.

    With `any_row`, it is enough that one of the question's rows gives the value.
    """
    if variable.of_questions:
        return variable.values(data)
    parts = data.parts.gather(_question_values_in_part, variable, any_row)
    lifted = [part for part in parts if part is not None]
    return pl.concat(lifted) if len(lifted) == len(parts) else None


def _question_values_in_part(
    data: Forecasts, variable: Variable, any_row: bool
) -> pl.Series | None:
    """Do what `question_values` does, for one part of the input."""
    column = variable.values(data)
    if column.has_nulls() and not any_row:
        return None
    lifted = _constant_within(column, data.forecasts["question"], data.questions.height)
    if lifted is not None and 0 < column.null_count() < len(column) and len(data.forecasters) > 1:
        # A mark that some forecasters always carry and others never do describes them instead.
        marked = _constant_within(column, data.forecasts["forecaster"], len(data.forecasters))
        if marked is not None and marked.gather(data.forecasts["forecaster"]).equals(column):
            return None
    return lifted


def _constant_within(column: pl.Series, key: pl.Series, size: int) -> pl.Series | None:
    """Return the column's one value for each of `size` keys, or None if some key has two."""
    given = column.is_not_null()
    where = pl.Series(dtype=pl.UInt32).extend_constant(None, size)
    lifted = column.gather(where.scatter(key.filter(given), given.arg_true()))
    return lifted if (lifted.gather(key).eq_missing(column) | ~given).all() else None


def column_names(data: Forecasts) -> list[str]:
    """List the input's own columns, of questions and then of forecasts."""
    return list(dict.fromkeys(data.question_columns.columns + data.forecast_columns.columns))


def value_counts(values: pl.Series) -> pl.DataFrame:
    """Count each `value` that is not blank."""
    filled = values.drop_nans() if values.dtype.is_float() else values
    return filled.drop_nulls().alias("value").value_counts()


def merged_spellings(counts: pl.DataFrame) -> dict[str, str | None]:
    """Map each label that is another spelling of one to the commonest spelling."""
    written = counts["value"].cast(pl.String)
    labels = pl.DataFrame({"written": written, "tidy": tidy_text(written), "n": counts["count"]})
    labels = labels.with_columns(key=spelling_keys(labels["tidy"]))
    if labels["key"].n_unique() == labels.height:
        return {}
    tidy = pl.col("tidy")
    # Ties do not go by the order of the rows, which differs when the input is in parts.
    ranked = labels.sort(
        -pl.col("n").cast(pl.Int64).sum().over("tidy"),
        tidy == tidy.str.to_uppercase(),
        tidy.str.len_chars(),
        tidy,
    )
    shown = ranked.select("written", shown=tidy.first().over("key"))
    return dict(shown.filter(pl.col("written").ne_missing(pl.col("shown"))).iter_rows())


def first_cells(data: Forecasts, name: str) -> pl.Series:
    """Take the first SAMPLED_CELLS values of a column that are not blank, padded with nulls."""
    if name in data.question_columns:
        filled = data.question_columns[name].drop_nulls()
    else:
        filled = pl.concat(data.parts.gather(_first_in_part, name))
    filled = filled.head(SAMPLED_CELLS)
    return filled.extend_constant(None, SAMPLED_CELLS - len(filled))


def _first_in_part(data: Forecasts, name: str) -> pl.Series:
    """Take one part's first values of a column that are not blank."""
    return data.forecast_columns[name].drop_nulls().head(SAMPLED_CELLS)
