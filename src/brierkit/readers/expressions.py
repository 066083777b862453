"""SQL expressions over a table's own columns, such as `obs > 0.2` or `1 - p_dry`.

Polars parses and evaluates them. Its parser also runs subqueries, which can open files, and its
aggregates would differ between the parts of a large input. So it sees only a list of tokens that
are each a column, a literal, an operator, or a keyword or function that works within one row.
"""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from brierkit.arrays import Flags
from brierkit.errors import InputError, UsageError, listing, quote
from brierkit.readers.parse import cells
from brierkit.readers.parse.times import times
from brierkit.readers.tables import as_text, find_column

LONGEST = 1_000  # characters
DEEPEST = 20  # levels of brackets
KEYWORDS = frozenset(
    {"and", "or", "not", "in", "is", "null", "true", "false", "between", "like"}
    | {"case", "when", "then", "else", "end"}
)
FUNCTIONS = frozenset(
    {"abs", "sign", "round", "floor", "ceil", "exp", "ln", "log10", "sqrt", "pow"}
    | {"least", "greatest", "coalesce", "nullif", "length", "left", "right", "substr"}
    | {"starts_with", "ends_with"}
)
# Words that stand where a result is not known.
NOT_YET_NAMED = frozenset({"tbd", "tba"})
NO_RESULT = frozenset({*cells.OPEN, *cells.VOID, *NOT_YET_NAMED})

_TOKEN = re.compile(
    r"""\s*(?:
        (?P<text>'(?:[^'\\]|'')*')
      | (?P<quoted>"(?:[^"]|"")+")
      | (?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?)(?![\w.])
      | (?P<word>[^\W\d]\w*(?:\.\w+)*)
      | (?P<operator><=|>=|<>|!=|==|\|\||[-+*/%<>=(),])
    )\s*""",
    re.VERBOSE,
)
_TYPED_FROM = 2_000  # distinct cells
_FIRST_ROWS = 100_000  # in which those are looked for
_EMPTY = sorted(cells.BLANKS - {"none"})


@dataclass(frozen=True)
class Expression:
    """An expression whose columns are known to exist, each with the type that it is read as."""

    text: str  # as the user wrote it, and the name of its result
    sql: str  # in which the columns are called c0, c1 and so on
    columns: tuple[str, ...]
    types: tuple[str, ...]  # number, boolean, time, day-first time, text or blank
    decimal: str | None  # the table's decimal mark, where it shows
    no_result: frozenset[str]  # the words that say so in these columns

    @classmethod
    def parse(cls, text: str, frame: pl.DataFrame) -> "Expression":
        """Check an expression against a table, and raise `UsageError` if it does not suit it."""
        tokens, columns = _translate(text, frame.columns)
        decimal = decimal_mark(frame)
        types = tuple(_type_of(frame[name], decimal) for name in columns)
        if any(kind.endswith("time") for kind in types):
            tokens = [_as_time(token, "day-first time" in types) for token in tokens]
        # A word such as "pending" that both a pick and the truth have is one of their classes.
        words = Counter(
            word
            for name, kind in zip(columns, types, strict=True)
            if kind == "text"
            for word in NO_RESULT.intersection(_distinct_cells(frame[name]))
        )
        classes = {word for word, count in words.items() if count > 1} - NOT_YET_NAMED
        # In brackets, a stray second word is an error rather than an alias.
        sql = f"( {' '.join(tokens)} )"
        expression = cls(text, sql, columns, types, decimal, NO_RESULT - classes)
        expression.evaluate(frame.head(1))
        return expression

    @classmethod
    def constant(cls, number: str) -> "Expression":
        """Make the expression that has this number in every row."""
        return cls(number, number, (), (), None, frozenset())

    def evaluate(self, frame: pl.DataFrame) -> pl.Series:
        """Return the value in each row: null where a cell that it needs is blank or unreadable."""
        return self._run(frame)[0]

    def evaluate_checked(self, frame: pl.DataFrame) -> pl.Series:
        """Return the value in each row, and raise `InputError` at an unreadable cell."""
        result, unreadable = self._run(frame)
        for name, kind, bad in zip(self.columns, self.types, unreadable, strict=True):
            if bad.any():
                cell = frame[name][int(bad.argmax())]
                raise InputError(
                    f"In {quote(self.text)}, the column {quote(name)} is read as a {kind}, which "
                    f"its cell {quote(cell)} is not. Correct the cell, or leave it empty."
                )
        return result

    def evaluate_as_cells(self, frame: pl.DataFrame) -> pl.Series:
        """Return the values as cells for the reader.

        A cell that is unreadable, or that says the result is not known, stands in for its row's
        value. The reader then reports or counts it like any other cell.
        """
        result, unreadable = self._run(frame)
        for name, kind, odd in zip(self.columns, self.types, unreadable, strict=True):
            if kind == "text":
                odd = _folded(frame[name]).is_in(self.no_result).fill_null(False).to_numpy()
            if odd.any():
                result = as_text(frame[name]).zip_with(pl.Series(odd), as_text(result))
        return result.rename(self.text)

    def _run(self, frame: pl.DataFrame) -> tuple[pl.Series, list[Flags]]:
        typed = [
            _typed(frame[name], kind, self.decimal)
            for name, kind in zip(self.columns, self.types, strict=True)
        ]
        table = pl.DataFrame({f"c{place}": values for place, (values, _) in enumerate(typed)})
        if not typed:
            return pl.repeat(float(self.sql), frame.height, eager=True).rename(self.text), []
        try:
            result = table.with_columns(result=pl.sql_expr(self.sql))["result"]
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException):
            kinds = ", ".join(
                f"{quote(name)} as {kind}"
                for name, kind in zip(self.columns, self.types, strict=True)
            )
            raise UsageError(
                f"{quote(self.text)} is not an expression that can be worked out, reading {kinds}. "
                "Write it as in SQL, such as: volume > 100 and topic = 'sport'"
            ) from None
        return result.rename(self.text), [bad for _, bad in typed]


def is_expression(text: str) -> bool:
    """Say whether text that names no column has an operator or a keyword in it."""
    return bool(re.search(r"(?i)[-+*/%<>=(|]|\s(is|in|like|between|when|and|or)\s|^not\s", text))


def named_columns(text: str, known: Sequence[str]) -> tuple[str, ...]:
    """Return the columns that an expression uses, and raise `UsageError` if one is unknown."""
    return _translate(text, known)[1]


def column_sql(name: str) -> str:
    """Spell a column's name as an expression needs it."""
    plain = re.fullmatch(r"[^\W\d]\w*(\.\w+)*", name) and name.lower() not in KEYWORDS
    return name if plain else '"' + name.replace('"', '""') + '"'


def literal_sql(label: str) -> str:
    """Spell a cell's value as an expression needs it."""
    if re.fullmatch(r"-?[0-9]+(\.[0-9]+)?|true|false", label):
        return label
    return "'" + label.replace("'", "''") + "'"


def _translate(text: str, known: Sequence[str]) -> tuple[list[str], tuple[str, ...]]:
    """Return an expression's tokens, each of them allowed, and the columns that it uses."""
    if len(text) > LONGEST:
        raise UsageError(f"An expression may have at most {LONGEST:,} characters.")
    tokens: list[str] = []
    columns: dict[str, str] = {}
    position = depth = 0
    while position < len(text):
        if not (found := _TOKEN.match(text, position)):
            raise UsageError(
                f"{quote(text)} cannot be read as an expression from {quote(text[position:])}. "
                "Put text in single quotation marks, and a column's name in double ones."
            )
        position, kind = found.end(), found.lastgroup
        token = found[kind or 0]
        depth += (token == "(") - (token == ")")
        if depth > DEEPEST:
            raise UsageError(f"An expression may have at most {DEEPEST} levels of brackets.")
        called = token.lower() in FUNCTIONS and text[position:].startswith("(")
        if kind == "text":
            token = re.sub(r"(?<=\w)\.'$", "'", token.casefold())
        elif kind == "quoted" or (kind == "word" and token.lower() not in KEYWORDS and not called):
            name = token[1:-1].replace('""', '"') if kind == "quoted" else token
            if (column := find_column(name, known)) is None:
                raise UsageError(
                    f"In {quote(text)}, there is no column {quote(name)}. Put text in single "
                    f"quotation marks. The columns are {listing(known, 20)}."
                )
            token = columns.setdefault(column, f"c{len(columns)}")
        tokens.append(token)
    if not columns:
        raise UsageError(f"{quote(text)} names no column. The columns are {listing(known, 20)}.")
    return tokens, tuple(columns)


def decimal_mark(frame: pl.DataFrame) -> str | None:
    """Return the decimal mark that a table's first rows show, which tells what 1.200 is."""
    texts = frame.head(_TYPED_FROM).select(pl.col(pl.String))
    for mark, pattern in ((",", r"^-?\d*,(\d\d?|\d{4,})%?$"), (".", r"^-?\d*\.(\d\d?|\d{4,})%?$")):
        if any(column.str.contains(pattern).any() for column in texts):
            return mark
    return None


def _as_time(token: str, day_first: bool) -> str:
    """Respell a literal that is a whole date as times are spelled for comparing."""
    if not (token.startswith("'") and re.search(r"\d{4}", token)):
        return token
    spelled = _spelled_times(pl.Series([token.strip("'").upper()]), day_first)[0][0]
    return token if spelled is None or token.strip("'").isdigit() else f"'{spelled}'"


def _spelled_times(column: pl.Series, day_first: bool) -> tuple[pl.Series, Flags]:
    """Return times as ISO text, which compares rightly, and which cells are no times."""
    dates = times(column, "UTC", day_first=day_first)
    return dates.values.dt.strftime("%Y-%m-%d %H:%M:%S").str.strip_suffix(" 00:00:00"), dates.bad


def _distinct_cells(column: pl.Series) -> pl.Series:
    some = column.drop_nulls().head(_FIRST_ROWS).unique(maintain_order=True).head(_TYPED_FROM)
    return _folded(some).drop_nulls()


def _folded(column: pl.Series) -> pl.Series:
    """Return text as `cells.word_key` compares it, with blanks as null."""
    text = as_text(column).str.normalize("NFKC").str.replace_all(r"\s+", " ").str.strip_chars()
    text = text.str.to_lowercase().str.replace_many(["’", "ß", "ς", "\ufe0f"], ["'", "ss", "σ", ""])
    text = text.str.strip_suffix(".")
    return text.set(text.is_in(_EMPTY).fill_null(False), None)


def _type_of(column: pl.Series, decimal: str | None) -> str:
    """Say what most of a column's distinct cells are."""
    if column.dtype in (pl.Date, pl.Datetime):
        return "time"
    if column.dtype.is_numeric():
        return "number"
    some = _distinct_cells(column)
    some = some.filter(~some.is_in(NO_RESULT))
    if some.is_empty():
        return "blank"
    if some.is_in(["true", "false"]).all():
        return "boolean"
    if 2 * np.count_nonzero(cells.numbers(some, decimal or ".").bad) < len(some):
        return "number"
    if not some.str.contains(r"\d{4}|\d[-/.]\d+[-/.]\d").all():
        return "text"
    some = some.str.to_uppercase()
    month_first, day_first = (times(some, "UTC", day_first=order) for order in (False, True))
    if month_first.bad.any():
        return "text" if day_first.bad.any() else "day-first time"
    if day_first.bad.any() or month_first.values.equals(day_first.values):
        return "time"
    raise UsageError(
        f"The dates in {quote(column.name)} could have their day or their month first. "
        "To use them in an expression, write them like 2025-01-31."
    )


def _typed(column: pl.Series, kind: str, decimal: str | None) -> tuple[pl.Series, Flags]:
    """Return a column's values as one type, and which cells are not of that type."""
    if kind == "blank":  # in the rows that were seen, which may not be these
        kind = _type_of(column, decimal)
    if kind == "number":
        read = cells.numbers(column, decimal)
        return pl.Series(read.values, nan_to_null=True), read.bad
    if kind.endswith("time"):
        return _spelled_times(column, day_first=kind != "time")
    text = _folded(column)
    if kind == "text":
        return text, np.zeros(len(column), bool)
    if kind == "blank":
        odd = text.is_not_null().to_numpy()
        return pl.repeat(None, len(column), eager=True), odd
    values = text.replace_strict({"true": True, "false": False}, default=None)
    return values.cast(pl.Boolean), (values.is_null() & text.is_not_null()).to_numpy()
