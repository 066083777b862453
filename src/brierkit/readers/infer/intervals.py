"""Logs of intervals: a low end, a high end, a confidence and the actual value in each row.

The columns are found here and then named as --col would name them, so the rest of the reading is
the same as for any sheet. Yes/no rows among the intervals become a sheet of their own.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from brierkit.data import Note
from brierkit.errors import UsageError, listing, quote
from brierkit.readers.infer import headers
from brierkit.readers.infer.columns import Column, Sample
from brierkit.readers.infer.forecasts import sum_to_one
from brierkit.readers.infer.headers import LIKELY, SURE, UNNAMED
from brierkit.readers.infer.roles import other_forecast_roles
from brierkit.readers.options import AmbiguityError
from brierkit.readers.parse import cells
from brierkit.readers.parse.intervals import split_ranges
from brierkit.readers.tables import INTERVAL_ROLES, Sheet, fold, tidy_text

LOW = frozenset({"low", "lower", "lo", "lowest", "min", "minimum", "lb", "from"})
HIGH = frozenset({"high", "upper", "hi", "highest", "max", "maximum", "ub", "to"})
RANGE = frozenset({"range", "interval", "ci"})
LEVEL = headers.CONFIDENCE | RANGE | {"level", "coverage"}
USUAL_LEVELS = (0.9, 0.8, 0.95)
_PERCENTILE = re.compile(r"(?:[pq]|quantile|percentile) ?[\d.]+|[\d.]+ ?(?:%|st|nd|rd|th).*")
_NUMBER = re.compile(r"\d+(?:\.\d+)?")


@dataclass(frozen=True)
class Ends:
    """The columns of an interval's two ends, or twice a column of ranges such as "10 to 20"."""

    low: str
    high: str
    level: float | None = None  # the confidence that the headers state


def split_intervals(sample: Sample, notes: list[Note]) -> list[Sample]:
    """Return a sheet's samples: itself, or its intervals after any yes/no rows."""
    candidates = _candidate_ends(sample)
    if not candidates:
        return [sample]
    ends, sheet = candidates[0], sample.sheet
    has_ends = _is_filled(sheet, ends.low) | _is_filled(sheet, ends.high)
    intervals = _resampled(sample, sheet.filter(has_ends), sample.options.columns)
    roles = _interval_roles(intervals, ends)
    if roles is None:
        return [sample]
    if others := [name for other in candidates[1:] for name in (other.low, other.high)]:
        text = f"{listing(others)} went unused. To score those, give --col low= and --col high=."
        notes.append(Note("other_intervals", text))

    named = [*sample.options.columns, "p=", *(f"{role}={name}" for role, name in roles.items())]
    rest = _yes_no_rows(sample, sheet.filter(~has_ends), roles)
    if rest is None:
        return [_resampled(sample, sheet, named)]
    return [rest, _resampled(sample, intervals.sheet, named)]


def as_answer_key(sample: Sample) -> Sample:
    """Name the column of actual values, such as Answer, in a sheet that comes beside intervals.

    Beside chances, a column of numbers under so vague a name is not taken for the outcome.
    """
    if sample.given.get("low") or "outcome" in sample.given_anywhere:
        return sample
    results = [column for column in _named_results(sample.free) if not column.is_empty]
    if len(results) != 1 or not _holds_amounts(results[0]) or results[0].rank("outcome") <= SURE:
        return sample
    return _resampled(sample, sample.sheet, [*sample.options.columns, f"outcome={results[0].name}"])


def _resampled(sample: Sample, sheet: Sheet, columns: Sequence[str]) -> Sample:
    """Sample some of a sheet's rows, under other values of --col."""
    options = replace(sample.options, columns=tuple(columns))
    return Sample(sheet, options, tidy=sample.tidy, by=sorted(sample.by))


def _is_filled(sheet: Sheet, name: str) -> pl.Series:
    """Mark the rows that have something in this column."""
    text = tidy_text(sheet.frame[name]).str.to_lowercase()
    return ~text.is_in(list(cells.BLANKS)).fill_null(True)


# The two ends.


def _candidate_ends(sample: Sample) -> list[Ends]:
    """List the pairs of columns that may be an interval's ends, the nearest to 90% first."""
    given = [sample.given.get(role) for role in ("low", "high")]
    if given != [None, None]:
        return _given_ends(sample, *given)
    free = sample.free
    lows, highs = ([c for c in free if c.says(side) and _holds_amounts(c)] for side in (LOW, HIGH))
    found = [
        Ends(low.name, high.name, _stated_level(low.name, high.name))
        for low in lows
        for high in highs
        if low is not high and _are_a_pair(low, high, only=len(lows) == len(highs) == 1)
    ]
    numbered = list(filter(_is_percentile, free))
    percentiles = {} if _are_classes(numbered) else {_share(c.name): c.name for c in numbered}
    found += [
        Ends(low, percentiles[round(1 - share, 6)], round(1 - 2 * share, 6))
        for share, low in percentiles.items()
        if share is not None and 0 < share < 0.5 and round(1 - share, 6) in percentiles
    ]
    found += [
        Ends(c.name, c.name, _stated_level(c.name, c.name))
        for c in free
        if c.says(RANGE) and _holds_ranges(c)
    ]
    return sorted(found, key=lambda ends: abs((ends.level or 0.9) - 0.9))


def _given_ends(
    sample: Sample, low: tuple[str, ...] | None, high: tuple[str, ...] | None
) -> list[Ends]:
    """Return the ends that --col names, or none if it leaves them unused."""
    if low == () or high == ():
        return []
    if not low or not high or {*low, *high} - set(sample.frame.columns) or len(low + high) > 2:
        raise UsageError("Name one column for each end: --col low=COLUMN --col high=COLUMN.")
    return [Ends(low[0], high[0], _stated_level(low[0], high[0]))]


def _are_a_pair(low: Column, high: Column, only: bool) -> bool:
    """Say whether two headers differ only in their end, or if the `only` ones, in a number too."""
    differing = (low.words - LOW) ^ (high.words - HIGH)
    if not differing:
        return True
    return only and all(word.isdigit() or word in LEVEL for word in differing)


def _is_percentile(column: Column) -> bool:
    """Say whether a column is headed like "5%", "95th percentile" or "p10", and holds numbers."""
    named = _PERCENTILE.fullmatch(fold(column.name).replace("_", " "))
    return bool(named) and not column.says(LOW | HIGH) and _holds_amounts(column)


def _are_classes(columns: Sequence[Column]) -> bool:
    """Say whether columns such as p_0 to p_99 sum to 1, and do not just rise as percentiles do."""
    if len(columns) < 3 or not sum_to_one(columns):
        return False
    return bool((np.diff([column.values for column in columns], axis=0) < 0).any())


def _holds_amounts(column: Column) -> bool:
    """Say whether a column holds numbers, some of which may be written like 500k."""
    if column.is_numeric:
        return True
    if column.series.dtype != pl.String or not column.first_cells:
        return False
    return bool(cells.amounts(pl.Series(column.first_cells)).bad.mean() < 0.5)


def _holds_ranges(column: Column) -> bool:
    """Say whether most of a column's first cells are two numbers, such as "10-20"."""
    if column.series.dtype != pl.String or not column.first_cells:
        return False
    low, high = (cells.amounts(end).values for end in split_ranges(pl.Series(column.first_cells)))
    return bool(np.mean(low <= high) > 0.5)


def _share(header: str) -> float | None:
    """Read the first number in a header as a share: 0.9 from "90%", "p90" or "q0.9"."""
    found = _NUMBER.search(header)
    if found is None or not 0 < (number := float(found[0])) < 100:
        return None
    return round(number if number < 1 and "%" not in header else number / 100, 6)


def _stated_level(low: str, high: str) -> float | None:
    """Find the confidence in two headers: "Low (90%)" and "High (90%)", or "5%" and "95%"."""
    shares = sorted({share for share in map(_share, (low, high)) if share is not None})
    if len(shares) == 1 and shares[0] >= 0.5:
        return shares[0]
    if len(shares) == 2 and abs(sum(shares) - 1) < 1e-9:
        return round(shares[1] - shares[0], 6)
    return None


# The confidence and the actual value.


def _interval_roles(sample: Sample, ends: Ends) -> dict[str, str] | None:
    """Name the roles' columns in the rows that have ends. None if these are no interval forecasts.

    A low and a high also occur as a day's prices, as a bracket whose chance is forecast, and as the
    limits of a probability.
    """
    is_given = "low" in sample.given
    free = [c for c in sample.free if c.name not in (ends.low, ends.high) and not c.is_empty]
    results = [sample[name] for name in sample.given.get("outcome", ())]
    results = [c for c in results if not c.is_empty] or _named_results(free)
    chances = [sample[name] for name in sample.given.get("p", ()) if not sample[name].is_empty]
    chances = chances or [c for c in free if _is_named_chance(c) and not _is_percentile(c)]
    stated = [c for c in free if c.says(LEVEL) and not c.says(LOW | HIGH) and _holds_levels(c)]
    stated.sort(key=lambda column: not column.says(headers.CONFIDENCE))
    actual = next((c for c in results if _holds_amounts(c) and not c.is_yes_no), None)
    if actual is None and (stated or ends.level) and _are_small_counts(sample, ends):
        actual = next((c for c in results if c.is_numeric and c.rank("outcome") <= SURE), None)
    judged = any(column.is_yes_no for column in results if column is not actual)

    if not is_given:
        others = [name for names in other_forecast_roles(sample).values() for name in names]
        if not all(sample[name].is_empty for name in others):
            return None
        rivals = [c for c in chances if c not in stated and (c.is_fractions or c.rank("p") < SURE)]
        if rivals and (judged or stated or ends.level or actual is None or len(rivals) > 1):
            return None
        if actual is None and (judged or not (stated or ends.level)):
            return None
        if actual is None and sample[ends.high].is_fractions and not sample.tidy:
            return None
        stated = stated or [column for column in rivals if _holds_levels(column)]
        if not (stated or ends.level) and (judged or chances):
            return None

    roles = {"low": ends.low, "high": ends.high}
    if "level" not in sample.given:
        roles["level"] = _level(sample, ends, stated or chances)
    if outcome := actual or next(iter(results), None) or _empty_result(sample):
        roles["outcome"] = outcome.name
    return roles


def _are_small_counts(sample: Sample, ends: Ends) -> bool:
    """Say whether the intervals are like 0 to 3, so that 0 and 1 may be their actual values."""
    high = sample[ends.high]
    return high.is_calls and high.largest > 1 and bool((sample[ends.low].filled <= 1).any())


def _is_named_chance(column: Column) -> bool:
    return column.rank("p") <= LIKELY and column.could_be_chances


def _named_results(columns: Sequence[Column]) -> list[Column]:
    """Return the columns that are named for what happened, the surest first."""
    named = [column for column in columns if column.rank("outcome") < UNNAMED]
    return sorted(named, key=lambda column: column.rank("outcome"))


def _empty_result(sample: Sample) -> Column | None:
    """Return the column that will hold the actual values, where all are still to come."""
    return next(iter(_named_results([c for c in sample.free if c.is_empty])), None)


def _holds_levels(column: Column) -> bool:
    """Say whether most of a column's cells could be confidences, and are no ratings such as 3."""
    if not column.could_be_chances or column.is_calls:
        return False
    chances = column.chances[~np.isnan(column.chances)]
    return bool(np.mean(chances > 0) > 0.5)


def _level(sample: Sample, ends: Ends, columns: Sequence[Column]) -> str:
    """Return the confidence as --col would give it: a column, or else the headers' number."""
    if columns and (ends.level is None or columns[0].says(LEVEL)):
        return columns[0].name
    if ends.level is not None:
        return str(ends.level)
    raise AmbiguityError(
        f"{sample.sheet.name} has intervals in {quote(ends.low)}, and does not say how sure they "
        "are. Add a column Confidence, or give one for all, as in --col level=0.9.",
        alternatives=[{"columns": (f"level={level}",)} for level in USUAL_LEVELS],
    )


def _yes_no_rows(sample: Sample, rest: Sheet, roles: dict[str, str]) -> Sample | None:
    """Sample the rows that have no ends, if they hold yes/no forecasts.

    Columns that only the intervals use are dropped. A confidence with neither ends nor an outcome
    is no sign of such rows, as it may have been filled in ahead.
    """
    if rest.frame.is_empty():
        return None
    found = _resampled(sample, rest, sample.options.columns)
    chances = [found[name] for name in found.given.get("p", ())]
    chances = [c for c in chances if not c.is_empty] or list(filter(_is_named_chance, found.free))
    has_own_column = any(column.name != roles.get("level") for column in chances)
    if not has_own_column and not (chances and any(column.is_yes_no for column in found)):
        return None
    unused = [name for name in dict.fromkeys(roles.values()) if name in rest.frame]
    unused = [name for name in unused if found[name].is_empty]
    if all(column.name in unused for column in _named_results(list(found))):
        unused = [name for name in unused if name != roles.get("outcome")]
    kept = [
        text
        for text in sample.options.columns
        if fold(text.partition("=")[0]) not in INTERVAL_ROLES
        and text.partition("=")[2] not in unused
    ]
    return _resampled(sample, replace(rest, frame=rest.frame.drop(unused)), kept)
