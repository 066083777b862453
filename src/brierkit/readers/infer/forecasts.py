"""The ways in which a sheet's columns could hold the forecasts."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import combinations
from typing import Literal

import numpy as np
import polars as pl

from brierkit.readers.infer import headers
from brierkit.readers.infer.columns import Column, Sample
from brierkit.readers.infer.headers import EXACT, LIKELY, SURE, UNNAMED, VAGUE
from brierkit.readers.parse.times import times
from brierkit.readers.tables import Roles, fold
from brierkit.runtime import cached_property

MOST_SINGLES = 12
MOST_COMPARED = 40  # columns that are checked against each other in pairs
SUM_TOLERANCE = 0.031
FIRST_NAMES = ("max", "kelly")  # that are also names of statistics

# One column of chances; a column for each option, forecaster, question or date; or other roles,
# such as quantiles and their values.
Shape = Literal["single", "options", "forecasters", "questions", "times", "other"]
WIDE_SHAPES: dict[str, Shape] = {
    "forecasters": "forecasters",
    "questions": "questions",
    "times": "times",
}


@dataclass(frozen=True)
class Forecast:
    """A candidate for the forecasts: the columns of `p`, and what they are."""

    shape: Shape
    columns: tuple[Column, ...] = ()
    given: bool = False
    other_roles: Roles = field(default_factory=dict)  # that go with it, such as `option`
    among_options: bool = False  # it is one of three or more columns that sum to 1

    @property
    def first(self) -> Column:
        return self.columns[0]

    @property
    def is_binary(self) -> bool:
        """Whether each of its cells is the chance of one thing in that row."""
        plain = self.shape in ("single", "forecasters") and not self.other_roles
        return plain and not self.first.has_lists

    @cached_property
    def rank(self) -> int:
        return min((column.rank("p") for column in self.columns), default=0)

    @cached_property
    def words(self) -> frozenset[str]:
        """The words that all of its headers have."""
        return frozenset.intersection(*(column.words for column in self.columns))

    @cached_property
    def subject(self) -> frozenset[str]:
        return frozenset.intersection(*(column.subject for column in self.columns))

    @property
    def is_confidence(self) -> bool:
        return not self.words.isdisjoint(headers.CONFIDENCE)

    @cached_property
    def never_under_half(self) -> bool:
        return not any((column.chances < 0.5).any() for column in self.columns)


def forecast_candidates(
    sample: Sample, other_roles: Roles, reference: str | None, form: Sequence[Column]
) -> list[Forecast]:
    """List the candidates.

    `other_roles` are the roles that give forecasts another form, such as `quantile`. `reference`
    is a column, or several between commas, that the caller will score against. `form` are the
    columns that a key names.
    """
    wide = WIDE_SHAPES.get(sample.options.wide or "")
    if "p" in sample.given:
        return [_given(sample, other_roles)]
    taken = {name for names in other_roles.values() for name in names}
    references = {fold(name) for name in (reference, *reference.split(","))} if reference else set()
    free = [c for c in sample.free if c.name not in taken and fold(c.name) not in references]
    named = sorted((c for c in free if _is_named_chance(c)), key=lambda c: c.rank("p"))
    if other_roles:
        singles = [Forecast("single", (column,), False, other_roles) for column in named]
        if "option" in other_roles and not other_roles.keys() - {"option"}:
            return singles or [
                Forecast("single", (column,), False, other_roles) for column in _unnamed(free)
            ]
        return singles or [Forecast("other", other_roles=other_roles)]
    if form and not (named and named[0].rank("p") <= SURE):
        return [Forecast("questions", tuple(form))]
    if not named and wide in (None, "times") and (dated := _dated(free)):
        return [Forecast("times", dated)]
    if wide:
        likely = tuple(c for c in free if _could_be_forecasts(c) and c.rank("outcome") > LIKELY)
        return [Forecast(wide, likely, given=True)] if likely else []
    if named and named[0].rank("p") == EXACT and not named[0].is_calls:
        return [Forecast("single", (column,)) for column in named[:MOST_SINGLES]]
    chances = dict.fromkeys([*named, *_unnamed(free)])
    in_order = [column for column in free if column in chances]
    classes = list(_option_sets(in_order, free))
    found = [Forecast("options", _home_draw_away(columns)) for columns in classes]
    taken = {column.name for columns in classes for column in columns}
    loose = [column for column in in_order if column.name not in taken]
    found += [Forecast("forecasters", columns) for columns in _alike(loose, sample)]
    for column in list(chances)[:MOST_SINGLES]:
        found.append(Forecast("single", (column,), among_options=column.name in taken))
    return found


def _given(sample: Sample, other_roles: Roles) -> Forecast:
    """Return the forecasts that --col p= names."""
    columns = tuple(sample[name] for name in sample.given["p"])
    if not columns:
        return Forecast("other", given=True, other_roles=other_roles)
    if wide := WIDE_SHAPES.get(sample.options.wide or ""):
        return Forecast(wide, columns, True, other_roles)
    return Forecast("options" if len(columns) > 1 else "single", columns, True, other_roles)


def _is_named_chance(column: Column) -> bool:
    """Test whether a column's name marks it as `p`, and its cells do not rule that out.

    One with the role's own name gets the benefit of the doubt, so that its bad cells are reported.
    """
    rank = column.rank("p")
    if rank == UNNAMED or (
        rank > SURE and column.says(headers.STATISTIC - {"max", "margin"} | {"id"})
    ):
        return False
    if rank > SURE and column.rank("outcome") < UNNAMED and column.is_yes_no:
        return False  # such as prob1_outcome
    if rank == EXACT or column.is_empty:
        return rank <= SURE
    # These name many things besides chances, such as goals and temperatures.
    vague = column.words & {"score", "risk", "logit"} or (
        rank == VAGUE and column.says(headers.PREDICTED)
    )
    if vague:
        return column.is_fractions
    return column.could_be_chances or column.has_lists


def _could_be_forecasts(column: Column) -> bool:
    return column.could_be_chances and not column.counts_rows and not column.is_dates


def _unnamed(free: Sequence[Column]) -> list[Column]:
    """Return the columns of fractions, or failing those the ones that may be percentages."""
    other = headers.STATISTIC | headers.IDENTIFIER
    unknown = [c for c in free if not c.says(other - {"no"}) and c.rank("outcome") > SURE]
    if fractions := [column for column in unknown if column.is_fractions]:
        known = set(fractions)
        return [c for c in free if c in known or _is_entrant(c, fractions, free)]
    if any(_is_named_chance(column) and not column.is_calls for column in free):
        return []
    unknown = [c for c in unknown if not c.says(headers.POINTS | headers.PERIOD)]
    return [c for c in unknown if _could_be_forecasts(c) and not c.is_calls and c.filled.min() >= 0]


def _is_entrant(column: Column, fractions: Sequence[Column], free: Sequence[Column]) -> bool:
    """Say whether a column is a forecaster, though alone it would be passed over.

    That is someone called Max, or who says only 0, 50% and 100%, among columns named by people.
    """
    if any(c.rank("p") < UNNAMED and not c.is_calls and c.could_be_chances for c in free):
        return False
    if fold(column.name) in FIRST_NAMES:
        highest = np.fmax.reduce([other.values for other in fractions])
        is_maximum = np.array_equal(column.values, highest, equal_nan=True)
        has_minimum = any(fold(other.name) == "min" for other in free)
        return column.is_fractions and not is_maximum and not has_minimum
    if len(fractions) < 2 or column.says(headers.STATISTIC) or column.rank("outcome") < UNNAMED:
        return False
    return column.is_numeric and 0.5 in column.filled and set(column.filled) <= {0, 0.5, 1}


def _dated(free: Sequence[Column]) -> tuple[Column, ...]:
    """Return the columns whose headers are dates, if there are several."""
    with_digits = [column for column in free if sum(map(str.isdigit, column.name)) >= 4]
    if len(with_digits) < 2:
        return ()
    names = pl.Series([column.name for column in with_digits], dtype=pl.String)
    dated = times(names, "UTC").values.is_not_null()
    dated |= times(names, "UTC", day_first=True).values.is_not_null()
    found = tuple(column for column, is_date in zip(with_digits, dated, strict=True) if is_date)
    return found if len(found) > 1 and any(map(_could_be_forecasts, found)) else ()


def sum_to_one(columns: Sequence[Column]) -> bool:
    """Say whether nearly every filled row sums to 1, or to 100."""
    values = np.stack([column.values for column in columns])
    sums = np.nansum(values, axis=0)[~np.isnan(values).all(axis=0)]
    misses = min(np.count_nonzero(np.abs(sums / whole - 1) > SUM_TOLERANCE) for whole in (1, 100))
    # One row in a short table may be a total or a mistake.
    allowed = max(len(sums) // 20, 1 if len(sums) > 3 else 0)
    return bool(len(sums) and misses <= allowed)


def _option_sets(chances: Sequence[Column], free: Sequence[Column]) -> Iterator[tuple[Column, ...]]:
    """Yield sets of three or more columns that sum to 1: neighbours, or those that share a word."""
    if not chances or (len(chances) == 1 and chances[0].rank("p") <= SURE):
        return
    # A class that is never likely may hold nothing but zeros, or a name such as "high".
    known = set(chances)
    numeric = [c for c in free if c.is_numeric and (c in known or c.is_fractions or c.largest == 0)]
    if len(numeric) < 3:
        return
    used: set[Column] = set()
    for columns in [*_sharing_a_word(numeric), *_runs_of_one(numeric)]:
        if len(columns) < 3 or not used.isdisjoint(columns) or not sum_to_one(columns):
            continue
        # Three columns may be yes, no, and something that is always nearly 0.
        if len(columns) > 3 or not any(sum_to_one(pair) for pair in combinations(columns, 2)):
            used.update(columns)
            yield columns


def _home_draw_away(columns: tuple[Column, ...]) -> tuple[Column, ...]:
    """Put a match's three results in their natural order, and leave other options as they are."""
    shared = frozenset.intersection(*(column.words for column in columns))
    by_result = {headers.match_result(column.words - shared): column for column in columns}
    if len(columns) == 3 and by_result.keys() == set(headers.MATCH_RESULTS):
        return tuple(by_result[result] for result in headers.MATCH_RESULTS)
    return columns


def _runs_of_one(columns: Sequence[Column]) -> Iterator[tuple[Column, ...]]:
    """Yield, for each start, the run of neighbours whose means come closest to summing to 1."""
    ends = np.cumsum([column.filled.mean() for column in columns])
    for start, before in enumerate([0.0, *ends[:-1]][:MOST_COMPARED]):
        for whole in (1, 100):
            gaps = np.abs((ends - before) / whole - 1).round(9)
            if gaps.min() <= SUM_TOLERANCE:
                yield tuple(columns[start : np.flatnonzero(gaps == gaps.min())[-1] + 1])


def _sharing_a_word(columns: Sequence[Column]) -> list[tuple[Column, ...]]:
    """Return the sets of columns whose headers have a word in common, the largest first."""
    by_word: dict[str, list[Column]] = defaultdict(list)
    for column in columns:
        for word in sorted(column.words):
            by_word[word].append(column)
    sets = dict.fromkeys(tuple(some) for some in by_word.values() if len(some) > 1)
    return sorted(sets, key=len, reverse=True)


def _alike(chances: Sequence[Column], sample: Sample) -> list[tuple[Column, ...]]:
    """Return the sets of columns that could be several forecasters' chances of the same thing."""
    graded = [c for c in chances if not c.is_calls and not c.is_empty and not c.is_lists]
    if len(graded) < 2:
        return []
    best = min(column.rank("p") for column in graded)
    members = [column for column in graded if column.rank("p") == best]
    names_own_chance = best <= LIKELY and not all(c.says(headers.BENCHMARK) for c in members)
    if best <= SURE:
        return []
    if any("odds" in c.words and c.largest > 1 for c in members) and not sample.options.unit:
        return _alike([column for column in graded if column not in members], sample)
    if not names_own_chance and (best == UNNAMED or not sample.measurements):
        members = [column for column in graded if column.is_fractions or column in members]
    if best == UNNAMED and not sample.options.unit:
        members = [c for c in members if c.is_fractions or not c.is_whole or _spans_percent(c)]
    if len(chances_alone := [c for c in members if not c.says(headers.CONFIDENCE)]) > 1:
        members = chances_alone
    if len(members) > 1 and not _disagree(members):
        return [tuple(members)]
    return [some for some in _sharing_a_word(members)[:MOST_SINGLES] if not _disagree(some)]


def _spans_percent(column: Column) -> bool:
    return headers.says_percent(column.name) or column.largest > 50


def _disagree(columns: Sequence[Column]) -> bool:
    """Say whether some of the columns are chances of different things."""
    if len({column.says(headers.CONFIDENCE) for column in columns}) > 1:
        return True
    if len({headers.side(column.words, headers.SIDES[0]) for column in columns}) > 2:
        return True
    if len({headers.is_of_no(column.name) for column in columns}) > 1 and not all(
        column.name[-1].isdigit() for column in columns
    ):
        return True
    return any(are_opposed(*pair) for pair in combinations(columns[:MOST_COMPARED], 2))


def move_together(columns: Sequence[Column]) -> bool:
    """Say whether three or more columns rise and fall together, as forecasts of one thing do."""
    values = np.stack([column.values for column in columns[:MOST_COMPARED]])
    values = values[:, ~np.isnan(values).any(axis=0)]
    if len(columns) < 3 or values.shape[1] < 20 or not values.std(axis=1).all():
        return False
    return bool(np.corrcoef(values).min() > 0.5)


def are_opposed(one: Column, other: Column) -> bool:
    """Say whether one column rises as the other falls, as the chances of yes and no do."""
    both = ~np.isnan(one.chances + other.chances)
    first, second = one.chances[both], other.chances[both]
    if len(first) and (np.abs(first + second - 1) <= SUM_TOLERANCE).mean() >= 0.95:
        return True
    if len(first) < 20 or not first.std() or not second.std():
        return False
    return bool(np.corrcoef(first, second)[0, 1] < -0.7)
