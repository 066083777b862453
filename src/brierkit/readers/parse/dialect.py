"""Infer a table's dialect: its unit, decimal mark, and order of day and month.

Each rule first picks the few rows that bear on it, and decides from those alone. The rows picked
from the chunks of a table include those picked from the whole, so a large input gets the same
dialect from the `evidence_rows` of its chunks.
"""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from brierkit.data import Note
from brierkit.errors import InputError, Problem, listing, quote
from brierkit.readers.infer import headers
from brierkit.readers.options import AmbiguityError, ReadOptions
from brierkit.readers.parse import cells
from brierkit.readers.parse.cleanup import spelling_keys
from brierkit.readers.parse.times import date_order_rows, infer_date_order
from brierkit.readers.tables import Positions, Table, as_text, distinct, from_one_file, identify

_NUMBER_ROLES = ("value", "low", "high", "weight", "liquidity", "outcome")
# Numbers in which a mark can only be the decimal one.
_DECIMAL_PATTERNS = {
    ",": r"\d,(\d\d?|\d{4,})$|^-?0,\d|\.\d{3},",
    ".": r"\d\.(\d\d?|\d{4,})$|^-?0?\.\d|,\d{3}[.,]",
}
# Nobody writes a decimal as 1,200 in a column where they also write 40.
_THOUSANDS_PATTERNS = {"round": r"\d,\d00$", "whole": r"^[^.,]*\d$"}
_MOST_LABELS = 20_000
_FLAGGED_ROWS = 500

_ROLES = ("p", "probabilities", "bid", "ask")
_SAMPLED_VALUES = 500
_SAMPLED_LISTS = 20  # fewer, as each may bring thousands of numbers along

# The kinds of cell. Bare numbers come first.
_NOT_POSITIVE = 0
_SMALL = 1  # between 0 and 1
_ONE = 2
_WHOLE = 3  # over 1, with no decimals
_DECIMAL = 4  # over 1, with decimals
_SIGNED = 5  # with a percent sign
_OTHER = 6  # with another unit of its own, as in 70¢ or 1 in 4
_BLANK = 7
_KIND = pl.col("kind")
_BARE, _OVER_ONE = _KIND <= _DECIMAL, _KIND.is_in([_WHOLE, _DECIMAL])


@dataclass(frozen=True)
class Dialect:
    """How to read one table's cells."""

    options: ReadOptions  # the user's options, and the ones that a layout fixed
    unit: str = "fraction"
    decimal: str | None = None  # the decimal mark, where the table shows it
    day_first: bool = False
    unsure_date: Problem | None = None  # a date that nothing in the table shows the order of
    flags: bool = False  # each option's row says in `outcome` whether it won
    notes: tuple[Note, ...] = ()
    fractions: frozenset[str] = frozenset()  # forecasters whose `p` is in fractions, not in `unit`

    def probabilities(self, table: Table, role: str) -> cells.Numbers:
        """Parse a role's cells as probabilities. They are blank if the table lacks the role."""
        column = table.cells[role] if role in table else pl.Series(role).clear(len(table))
        read = cells.probabilities(column, self.unit, self.decimal)
        if not self.fractions:
            return read
        plain = cells.probabilities(column, "fraction", self.decimal)
        theirs = _rows_in_fractions(table.cells["forecaster"], self.fractions)
        return cells.Numbers(
            np.where(theirs, plain.values, read.values),
            np.where(theirs, plain.spelling, read.spelling),
        )


TableAndDialect = tuple[Table, Dialect]


def infer_dialects(tables: Sequence[Table], options: ReadOptions) -> list[TableAndDialect]:
    """Pair each table with its dialect. A table is split by file if its files disagree."""
    return [pair for table in tables for pair in _dialects_of_files(table, options)]


def _dialects_of_files(table: Table, options: ReadOptions) -> list[TableAndDialect]:
    """Infer one dialect for stacked files, or else one for each, as when one is in percent."""
    if from_one_file(table.cells):
        return [(table, infer_dialect(table, options))]
    with suppress(InputError):
        return [(table, infer_dialect(table, options, outliers=False))]
    runs = table.cells["file"].rle().struct.unnest()
    pairs = []
    for (length, name), end in zip(runs.iter_rows(), runs["len"].cum_sum(), strict=True):
        file = replace(table.take(np.arange(end - length, end)), name=name)
        pairs.append((file, infer_dialect(file, options)))
    return pairs


def infer_dialect(table: Table, options: ReadOptions, *, outliers: bool = True) -> Dialect:
    """Infer how to read a table's cells. `outliers` lets a few numbers differ in scale."""
    options = replace(options, **table.known) if table.known else options
    found = _infer_unit(table, options, outliers=outliers)
    day_first, unsure = infer_date_order(table, options)
    return Dialect(
        options,
        unit=found.unit,
        decimal=_decimal_mark(table.cells, found.unit, options),
        day_first=day_first,
        unsure_date=unsure,
        flags="option" in table and "outcome" in table and _has_flags(table.cells, options),
        notes=found.notes,
        fractions=found.fractions,
    )


def evidence_rows(table: Table) -> Positions:
    """Pick a few rows from which `infer_dialect` gives the same answer as from all."""
    rows = [*_unit_rows(table), *date_order_rows(table)]
    rows += _first_marks(table.cells).values()
    if "option" in table and "outcome" in table:
        rows.append(_flag_rows(table.cells))
    first = np.arange(min(1, len(table)))
    return np.unique(np.concatenate([first, *(some.to_numpy() for some in rows)]).astype(np.int64))


def _first_marks(rows: pl.DataFrame) -> dict[tuple[str, str], pl.Series]:
    """Find the first row that shows "," or "." to be the decimal mark, in each column of text.

    The keys are (role, mark). The mark "any" gives the first row that has a comma at all, and
    the names of `_THOUSANDS_PATTERNS` give the first row that fits each.
    """
    patterns = {**_DECIMAL_PATTERNS, **_THOUSANDS_PATTERNS, "any": ","}
    return {
        (role, mark): rows[role].str.contains(pattern).arg_true().head(1)
        for role in (*_NUMBER_ROLES, "p", "quantile")
        if rows.schema.get(role) == pl.String
        for mark, pattern in patterns.items()
    }


def _decimal_mark(rows: pl.DataFrame, unit: str, options: ReadOptions) -> str | None:
    """Infer the decimal mark from numbers such as 0,5. Return None if none shows it.

    It decides whether 1,234 and 1.234 are a little over one or over a thousand.
    """
    texts = {role for role, dtype in rows.schema.items() if dtype == pl.String}
    sought = texts & set(_NUMBER_ROLES)
    if unit == "american-odds":
        sought |= texts & {"p"}
    if "value" not in rows and "values" not in rows and "p" in rows:
        sought -= {"outcome"}
    shown = sought | texts & {"p", "quantile"}
    if not sought:
        return None
    has_comma = pl.col(sought if options.format_1 else shown).str.contains(",").any()
    if not rows.select(pl.any_horizontal(has_comma)).item():
        return None
    first = _first_marks(rows.select(shown))

    def shows(roles: set[str], mark: str) -> bool:
        return any(len(first[role, mark]) for role in roles)

    if shows(sought, ".") and not shows(sought, "any"):
        return "."
    for mark in _DECIMAL_PATTERNS:
        if shows(shown, mark):
            return mark
    if any(shows({role}, "round") and shows({role}, "whole") for role in sought):
        return "."
    return None


def _flag_rows(rows: pl.DataFrame) -> pl.Series:
    """Pick evidence for `_has_flags`: the first row of each option and outcome, and the top."""
    named = rows[["question", "option", "outcome"]].with_row_index("position")
    if named["option"].has_nulls():
        named = named.drop_nulls("option")
    firsts = [pl.Series(distinct(named[role])[1][:_MOST_LABELS]) for role in ("option", "outcome")]
    return named["position"].gather(pl.concat(firsts)).append(named["position"][:_FLAGGED_ROWS])


def _has_flags(rows: pl.DataFrame, options: ReadOptions) -> bool:
    """Say whether each option's row holds a yes or no, and not the name of the winner."""
    named = rows[["question", "option", "outcome"]]
    named = named.drop_nulls("option") if named["option"].has_nulls() else named
    outcomes = named["outcome"].gather(distinct(named["outcome"])[1])
    words = cells.own_words(options)
    if any(cells.meaning(text, words) == cells.UNKNOWN for text in as_text(outcomes)):
        return False
    labels = as_text(named["option"].unique())
    keys = {cells.word_key(text) for text in labels}
    if not any(cells.word_key(text or "") in keys for text in as_text(outcomes)):
        return True
    pairs = named.select("question", "outcome").unique()
    marks = pairs.with_columns(outcome=cells.meanings(pairs["outcome"], words))
    return bool(
        marks.filter(pl.col("outcome").is_finite()).unique()["question"].is_duplicated().any()
    )


# The unit of bare numbers: fractions, percentages or odds.


@dataclass(frozen=True)
class InferredUnit:
    """The unit of a table's bare numbers."""

    unit: str = "fraction"
    fractions: frozenset[str] = frozenset()  # the keys of forecasters who wrote fractions instead
    notes: tuple[Note, ...] = ()


def _unit_rows(table: Table) -> list[pl.Series]:
    """Pick the rows that `_infer_unit` looks at."""
    if not any(role in table for role in _ROLES):
        return []
    evidence = _unit_evidence(table)
    if _may_differ_by_forecaster(table):
        evidence = _evidence_by_forecaster(table, evidence)
    return [evidence["position"]]


def _infer_unit(table: Table, options: ReadOptions, *, outliers: bool = True) -> InferredUnit:
    """Infer the unit of a table's probabilities, or raise `AmbiguityError`.

    With `outliers`, a few numbers over 1 among fractions are left to be rejected row by row, and a
    few under 1 among percentages are percentages too.
    """
    roles = [role for role in _ROLES if role in table]
    if not roles or options.unit == "fraction" or "unit" in table.known:
        return InferredUnit(options.unit or "fraction")
    column = table.columns.get(roles[0], roles[0])
    if options.unit not in (None, "percent") and options.under_one is None:
        return InferredUnit(options.unit or "fraction")
    hinted = options.unit or headers.says_percent(column) or _says_odds(column)
    if not hinted and all(_are_plain_fractions(table.cells[role]) for role in roles):
        return InferredUnit()
    evidence = _unit_evidence(table)
    mixed = _has(evidence, _SMALL) and _has(evidence, _WHOLE, _DECIMAL, _SIGNED)
    if mixed and _may_differ_by_forecaster(table):
        each = _evidence_by_forecaster(table, evidence)
        if units := _units_by_forecaster(table, column, each, options):
            return units
    if (
        options.under_one == "fraction"
        and not options.unit
        and not _has(evidence, _WHOLE, _DECIMAL)
    ):
        return InferredUnit()
    if options.unit:
        return InferredUnit(options.unit, notes=_outlier_notes(table, evidence, options.unit))
    return _unit_from_evidence(table, column, evidence, options, outliers)


def _rows_in_fractions(forecasters: pl.Series, keys: frozenset[str]) -> np.ndarray:
    """Mark the rows of the forecasters who are listed in `InferredUnit.fractions`."""
    codes, names, _ = identify(forecasters)
    return _name_keys(names).is_in(list(keys)).fill_null(False).to_numpy().take(codes)


def _name_keys(names: pl.Series) -> pl.Series:
    """Normalise names, so that spellings that the reader may later merge have one key."""
    return spelling_keys(names).str.to_lowercase()


def _may_differ_by_forecaster(table: Table) -> bool:
    """Say whether each forecaster may have a unit of their own: each row holds one chance."""
    roles = [role for role in _ROLES if role in table]
    return roles == ["p"] and "forecaster" in table and not table.cells.schema["p"].is_nested()


def _says_odds(column: str) -> bool:
    return "odds" in headers.words(column)


def _are_plain_fractions(column: pl.Series) -> bool:
    """Test quickly whether a column is clearly in fractions, and needs no closer look."""
    if column.dtype.is_numeric():
        return not (column > 1).any()
    if column.dtype != pl.String or column.name == "probabilities":
        return False
    cell, number = pl.first(), pl.first().cast(pl.Float64, strict=False)
    marked = cell.str.ends_with("%")
    odd = (number > 1) | number.is_null() & ~marked & ~cell.str.starts_with("0,")
    if column.to_frame().select(odd.any()).item():
        return False
    return not ((column == "1").any() and column.str.ends_with("%").any())


def _distinct_cells(table: Table) -> pl.DataFrame:
    """Classify the first cell of each distinct value. A list counts as its maximum."""
    found = []
    for role in (role for role in _ROLES if role in table):
        column = table.cells[role]
        if column.dtype.is_nested() or role == "probabilities":
            column = _largest(column)
        first = distinct(column)[1]
        found.append(_classify(column.gather(first), first).filter(_KIND != _BLANK))
    return pl.concat(found)


def _classify(column: pl.Series, positions: Positions) -> pl.DataFrame:
    """Tabulate each cell's `position`, `value`, `kind`, and whether it is a `ratio` like 1/4."""
    read = cells.numbers(column)
    values, marked = read.values, ~cells.is_bare(read.spelling)
    signed = ratio = np.zeros(len(column), bool)
    if column.dtype == pl.String:
        signed = column.str.ends_with("%").fill_null(False).to_numpy()
        ratio = column.str.contains_any(["/", ":"]).fill_null(False).to_numpy()
    over = values > 1 + 1e-12
    kinds = np.full(len(column), _NOT_POSITIVE, np.uint8)
    kinds[values > 0] = _SMALL
    kinds[values >= 1] = _ONE
    kinds[over] = _DECIMAL
    kinds[over & (values == np.floor(values))] = _WHOLE
    kinds[marked] = _OTHER
    kinds[signed] = _SIGNED
    kinds[np.isnan(values)] = _BLANK
    return pl.DataFrame(
        {"position": positions.astype(np.int64), "value": values, "kind": kinds, "ratio": ratio}
    )


def _largest(column: pl.Series) -> pl.Series:
    """Return the largest bare number in each list."""
    if column.dtype == pl.Struct:
        return pl.Series(dtype=pl.Float64).clear(len(column))
    lists = cells.number_lists(column)
    if isinstance(lists.dtype, pl.List) and lists.dtype.inner.is_numeric():
        return lists.list.max().cast(pl.Float64)
    read = cells.numbers(lists.explode(empty_as_null=False, keep_nulls=False))
    sizes = lists.list.len().fill_null(0).to_numpy().astype(np.int64)
    largest = np.full(len(lists), np.nan)
    if (filled := sizes > 0).any():
        bare = np.where(cells.is_bare(read.spelling), read.values, np.nan)
        largest[filled] = np.fmax.reduceat(bare, (np.cumsum(sizes) - sizes)[filled])
    return pl.Series(largest)


def _unit_evidence(table: Table) -> pl.DataFrame:
    """Pick the first cell of each kind, the extremes, and a sample of distinct bare numbers.

    The sample is the numbers with the least hashes, so that chunks of a table choose the same.
    """
    found, value = _distinct_cells(table), pl.col("value")
    firsts = found.filter((_KIND + 8 * pl.col("ratio").cast(pl.UInt8)).is_first_distinct())
    bare = found.filter(_BARE).filter(value.is_first_distinct())
    extremes = bare.filter((value == value.min()) | (value == value.max()))
    size = _SAMPLED_LISTS if "probabilities" in table else _SAMPLED_VALUES
    sample = bare.bottom_k(size, by=value.hash(0))
    return pl.concat([firsts, extremes, sample]).unique().sort("position", "value")


def _evidence_by_forecaster(table: Table, evidence: pl.DataFrame) -> pl.DataFrame:
    """Add each forecaster's first two cells of each kind to the evidence, with `name` and `key`."""
    column = table.cells["p"]
    codes, first = distinct(column)
    kinds = _classify(column.gather(first), first)["kind"].to_numpy().take(codes)
    owners, names, _ = identify(table.cells["forecaster"])
    groups = owners.astype(np.int64) * (_BLANK + 1) + kinds
    rows = np.arange(len(groups))
    leading = np.full((2, len(names) * (_BLANK + 1)), -1)
    for place in leading:
        place[groups[::-1]] = rows[::-1]  # the earliest is written last
        rest = place.take(groups) != rows
        rows, groups = rows[rest], groups[rest]
    positions = np.union1d(leading[leading >= 0], evidence["position"].to_numpy())
    chosen = _classify(column.gather(positions), positions)
    who = owners.take(positions)
    return chosen.with_columns(name=names.gather(who), key=_name_keys(names).gather(who)).filter(
        _KIND != _BLANK
    )


def _has(found: pl.DataFrame, *kinds: int) -> bool:
    """Say whether any of the classified cells is of one of these kinds."""
    return found["kind"].is_in(kinds).any()


def _distinct_values(found: pl.DataFrame, which: pl.Expr) -> pl.Series:
    return found.filter(which)["value"].unique()


def _has_a_column_each(table: Table) -> bool:
    """Say whether the input had a column for each forecaster."""
    if "header" not in table or "forecaster" not in table:
        return False
    header, forecaster = (
        as_text(table.cells[role].head(1000)) for role in ("header", "forecaster")
    )
    pairs = pl.DataFrame([header, forecaster]).unique()
    return pairs.height == header.n_unique() == forecaster.n_unique()


def _units_by_forecaster(
    table: Table, column: str, each: pl.DataFrame, options: ReadOptions
) -> InferredUnit | None:
    """Infer the units where only some forecasters keep between 0 and 1. Else return None."""
    keeps_small = (_KIND == _SMALL).any() & ~_OVER_ONE.any() & (_BARE.sum() > 1)
    is_small = keeps_small.over("key") & pl.col("key").is_not_null()
    small, others = each.filter(is_small), each.filter(~is_small)
    if small.is_empty():
        return None
    names = small["name"].unique(maintain_order=True).to_list()
    own_columns = _has_a_column_each(table)
    if own_columns:
        column = ",".join(others["name"].drop_nulls().unique(maintain_order=True))
    if options.unit:
        units = InferredUnit(options.unit)
        if not _has(others, _WHOLE, _DECIMAL, _SIGNED):
            return None
    elif others.filter(_OVER_ONE).height < 2:
        return None
    else:
        try:
            units = _unit_from_evidence(table, column, others, options, outliers=True)
        except AmbiguityError as error:
            if _has(others, _SMALL):
                return None
            both = [{**unit, "under_one": "fraction"} for unit in error.alternatives]
            message = f"{error.args[0]} Add --under-one fraction for {listing(names, 3)}."
            raise AmbiguityError(message, error.problems, both) from None
    if units.unit == "fraction":
        return None
    choice = options.under_one
    if own_columns and not options.unit and not any(map(headers.says_percent, names)):
        choice = choice or "fraction"
    if choice is None:
        raise AmbiguityError(
            f"{table.name} is in percent, but no answer of {listing(names, 3)} is over 1. Give "
            "--under-one fraction if their 0.9 means 90%, or --under-one percent if it means 0.9%.",
            [_problem(table, small.filter(_KIND == _SMALL), "may be a fraction")],
            [{"under_one": "fraction"}, {"under_one": "percent"}],
        )
    if choice != "fraction":
        return units
    note = Note("fractions", f"The numbers of {listing(names, 3)} are read as fractions.")
    return InferredUnit(units.unit, frozenset(small["key"]), (*units.notes, note))


def _unit_from_evidence(
    table: Table, column: str, found: pl.DataFrame, options: ReadOptions, outliers: bool
) -> InferredUnit:
    """Choose between fractions and percent by the header and the numbers, or raise."""
    _check_apparent_fractions(table, column, found)
    if not options.format_1:
        _check_splits(table, column, found)
    small, over = _distinct_values(found, _KIND == _SMALL), _distinct_values(found, _OVER_ONE)
    if over.is_empty():
        return InferredUnit()
    top = over.to_numpy().max()
    like_percentages = 20 <= top <= 100 and not _says_odds(column)
    # One who writes 20.5 may write 0.5. Among whole numbers, 0.9 is more likely a mistake for 90.
    finely_given = _has(found, _DECIMAL) or (len(small) == 1 and small[0] <= 0.5)
    if headers.says_percent(column) and 3 * len(small) < len(over):
        why = "as its header says"
    elif like_percentages and small.is_empty():
        why = f"because they run up to {top:g} and none lies between 0 and 1"
    elif like_percentages and outliers and finely_given and 4 * len(small) <= len(over):
        why = f"because they run up to {top:g} and few lie between 0 and 1"
    elif outliers and len(over) < len(small):
        return InferredUnit()
    else:
        bare = _distinct_values(found, _BARE).to_numpy()
        raise AmbiguityError(
            f"In {table.name}, the numbers in {quote(column)} run from {bare.min():g} to {top:g}, "
            "so they are neither fractions nor clearly percentages. Say what they are with "
            "--unit percent, cents, decimal-odds, american-odds, fractional-odds or fraction.",
            [_problem(table, found.filter(_OVER_ONE), "is over 1")] if "p" in table else [],
            [{"unit": unit} for unit in possible_units(column, bare)],
        )
    note = Note("percent", f"Numbers in {quote(column)} are read as percent, {why}.")
    return InferredUnit("percent", notes=(note, *_outlier_notes(table, found, "percent")))


def possible_units(column: str, values: np.ndarray) -> list[str]:
    """List the units in which bare numbers, some outside 0 to 1, are valid, likeliest first."""
    if (np.abs(values) >= 100).all():
        return ["american-odds"]
    units = ["percent"] if np.median(values) <= 100 else []
    if values.min() > 1:
        like_odds = _says_odds(column) or (values % 1).any()
        units.insert(0 if like_odds and np.median(values) < 20 else len(units), "decimal-odds")
    return units


def is_split(text: str) -> bool:
    """Say whether a cell is like 50/50 or 30/70, which people write for yes and no."""
    parts = re.fullmatch(r"\s*([0-9]{1,2}) ?/ ?([0-9]{1,2})\s*", text)
    return parts is not None and int(parts[1]) + int(parts[2]) == 100


def _check_splits(table: Table, column: str, found: pl.DataFrame) -> None:
    """Raise if every ratio among the probabilities is like 50/50."""
    if "p" not in table:
        return
    ratios = found.filter("ratio")
    if ratios.height and all(map(is_split, as_text(table.cells["p"].gather(ratios["position"])))):
        raise AmbiguityError(
            f"In {table.name}, {quote(column)} may hold the chances of yes and no. If 50/50 means "
            "50%, write that. If it means 50 out of 50, give --unit fraction.",
            [_problem(table, ratios, "has two parts that add up to 100")],
            [{"unit": "fraction"}],
        )


def _check_apparent_fractions(table: Table, column: str, found: pl.DataFrame) -> None:
    """Raise if cells would pass for fractions, but the header or other cells suggest otherwise."""
    if "p" not in table:
        return
    if _says_odds(column) and found["ratio"].any():
        raise AmbiguityError(
            f"In {table.name}, {quote(column)} may hold odds against or chances. Give --unit "
            "fractional-odds if 1/4 is an 80% chance, or --unit fraction if it is 25%.",
            alternatives=[{"unit": "fractional-odds"}, {"unit": "fraction"}],
        )
    if _has(found, _SIGNED) and _has(found, _ONE) and not _has(found, _SMALL):
        raise AmbiguityError(
            f"In {table.name}, {quote(column)} has a bare 1 among percentages. Write it as 1% or "
            "100%, or give --unit percent or --unit fraction.",
            [_problem(table, found.filter(_KIND == _ONE), "has no percent sign")],
            [{"unit": "percent"}, {"unit": "fraction"}],
        )
    # The headers of a form are its questions, and the sign in "over 3%" is no unit either.
    names_unit = "header" not in table or _has_a_column_each(table)
    says_percent = names_unit and headers.says_percent(re.sub(r"(?<!-10)\d ?%", "", column))
    small = found.filter(_KIND == _SMALL, ~pl.col("ratio"))
    if says_percent and small.height and not _has(found, _WHOLE, _DECIMAL):
        raise AmbiguityError(
            f"In {table.name}, the header {quote(column)} says percent, but no number is over 1. "
            "Give --unit fraction if 0.5 means 50%, or --unit percent if it means 0.5%.",
            alternatives=[{"unit": "fraction"}, {"unit": "percent"}],
        )


def _outlier_notes(table: Table, found: pl.DataFrame, unit: str) -> tuple[Note, ...]:
    """Note a bare number that is read as percent but is unlike the rest of its column."""
    if unit != "percent" or "p" not in table:
        return ()
    small, over = _distinct_values(found, _KIND == _SMALL), _distinct_values(found, _OVER_ONE)
    if _has(found, _SIGNED) and len(small) + len(over) == 1:
        odd, reason = (_KIND == _SMALL) | _OVER_ONE, "has no percent sign"
    elif len(over) == 1 and len(small) > 2:
        odd, reason = _OVER_ONE, "is the only number over 1"
    elif 0 < len(small) < len(over):
        odd, reason = _KIND == _SMALL, "is under 1"
    else:
        return ()
    chosen = found.filter(odd)
    problem = _problem(table, chosen, f"{reason}, and is read as {chosen['value'][0]:g}%")
    return (Note("odd_cell", str(replace(problem, remedy="Check that this is meant."))),)


def _problem(table: Table, found: pl.DataFrame, reason: str) -> Problem:
    """Describe the first of some classified cells by its file, row and column."""
    row = table.cells.row(found["position"][0], named=True)
    column = row.get("header") or table.columns.get("p")
    remedy = "Correct it, or say how to read it."
    return Problem(row["file"], row["row"], column, str(row["p"]), reason, remedy)
