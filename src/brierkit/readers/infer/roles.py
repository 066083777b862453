"""The roles beside the probability and the outcome, each found by its name and its content."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

import polars as pl

from brierkit.data import KIND, RECORD, Note
from brierkit.errors import listing, quote
from brierkit.readers.infer import headers
from brierkit.readers.infer.columns import Column, Sample
from brierkit.readers.infer.headers import EXACT, LIKELY, SURE, UNNAMED, VAGUE
from brierkit.readers.options import AmbiguityError
from brierkit.readers.parse import cells
from brierkit.readers.parse.times import NO_DATE, joined_time, times
from brierkit.readers.tables import INTERVAL_ROLES, TIME_ROLES, Roles, fold

# In the order in which they choose.
QUESTION_DATES = ("resolves", "closes", "opens")
QUESTION_FACTS = ("weight", "cluster", "kind", "options", "ordered")
FORECAST_FACTS = ("until", "time", "record", "contract_prices")


def _is_separated(column: Column) -> bool:
    separated = sum(bool(re.search(r"[|;]", label)) for label in column.counts)
    return 2 * separated >= len(column.counts)


def _is_wording_or_id(column: Column) -> bool:
    """Test whether a column names questions. "Prediction" may hold a number, or yes and no."""
    if column.rank("question") < VAGUE or "id" in column.words:
        return True
    numbers = len(column.filled) == column.counts.total()
    return not (numbers or column.is_fractions or (column.meanings != cells.UNKNOWN).all())


def _is_status(column: Column) -> bool:
    known = any(label in (*cells.OPEN, *cells.VOID) for label in column.counts)
    return known or column.rank("status") <= SURE


# For each role, whether a filled column's content suits it. Any content suits the others.
_FITS: dict[str, Callable[[Column], bool]] = {
    **dict.fromkeys(("quantile", "value", "bid", "ask", "liquidity"), lambda c: len(c.filled) > 0),
    **dict.fromkeys(("values", "levels", "contract_prices"), lambda c: c.is_lists),
    "probabilities": lambda c: (
        c.rank("probabilities") == EXACT
        or c.is_lists
        or (c.rank("probabilities") == SURE and _is_separated(c))
    ),
    "options": lambda c: c.is_lists or (c.rank("options") == EXACT and _is_separated(c)),
    "ordered": lambda c: c.is_yes_no,
    "weight": lambda c: len(c.filled) > 0 and not re.search(r"[(\[]", c.name),  # not Weight (kg)
    "kind": lambda c: set(c.counts) <= set(KIND.categories),
    "record": lambda c: set(c.counts) <= set(RECORD.categories),
    "status": _is_status,
    "question": _is_wording_or_id,
    "forecaster": lambda c: c.rank("forecaster") == EXACT or not (c.is_fractions or c.is_lists),
}


def fits(role: str, column: Column) -> bool:
    """Say whether a column's content suits a role.

    One with the role's own name gets the benefit of the doubt, so that its bad cells are reported.
    """
    exact = column.rank(role) == EXACT
    if column.series.dtype.is_temporal():
        return role in TIME_ROLES or role not in _FITS or role == "question"
    if column.is_empty:
        return exact
    if role not in TIME_ROLES:
        return _FITS.get(role, lambda _: True)(column)
    if exact and not column.is_clock:
        return bool(column.first_cells) or not all(label in NO_DATE for label in column.counts)
    return column.is_dates


def named_for(role: str, columns: Sequence[Column]) -> list[Column]:
    """Return the columns that are named for a role and suit it, the surest first."""
    found = [c for c in columns if c.rank(role) < UNNAMED and fits(role, c)]
    return sorted(found, key=lambda column: column.rank(role))


def surest(role: str, columns: Sequence[Column]) -> list[Column]:
    """Return the equally well named columns that come first, without any that repeats another."""
    found = named_for(role, columns)
    best = [column for column in found if column.rank(role) == found[0].rank(role)]
    filled = [column for column in best if not column.is_empty] or best
    return filled[:1] + [c for c in filled[1:] if not c.series.equals(filled[0].series)]


def other_forecast_roles(sample: Sample) -> Roles:
    """Return the roles that give the forecasts another form than one chance in each row."""
    roles = {
        role: names
        for role, names in sample.given.items()
        if role in ("option", "quantile", "value", "values", "levels", "probabilities")
    }
    if sample.given.get("low"):
        return {role: sample.given[role] for role in INTERVAL_ROLES if role in sample.given}
    free = list(sample.free)

    def find(role: str, suits: Callable[[Column], bool] = lambda _: True) -> None:
        found = [column for column in named_for(role, free) if suits(column)]
        if found and role not in sample.given:
            roles[role] = (found[0].name,)
            free.remove(found[0])

    several = len(sample.given.get("p", ())) > 1 or sample.options.wide is not None
    if len(sample.given.get("p", ())) <= 1:
        find("option", lambda column: "option" in column.words or _repeats_a_question(sample))
    levels, draws = (sample.given.get(r) or named_for(r, free) for r in ("quantile", "sample"))
    if levels or draws:
        find("value", lambda column: bool(levels) or not _is_chance_of_yes(sample, column))
    if roles.get("value"):
        roles["sample"] = sample.given.get("sample", ())
        find("quantile")
        find("sample")
    find("values")
    if roles.get("values"):
        find("levels")
    if not several:
        find("probabilities")
    has_p = sample.given.get("p") or any(c.could_be_chances for c in named_for("p", free))
    if not has_p and not roles.keys() & {"probabilities", "values"}:
        roles |= _quotes(sample, free)
    return {role: names for role, names in roles.items() if names}


def _repeats_a_question(sample: Sample) -> bool:
    ids = [sample[name] for name in sample.given.get("question", ())]
    ids = ids or named_for("question", sample.free)
    return any(len(column.counts) < len(sample) for column in ids[:1])


def _is_chance_of_yes(sample: Sample, column: Column) -> bool:
    results = [c for c in sample if c.rank("outcome") <= LIKELY and not c.is_empty]
    return column.is_fractions and bool(results) and all(c.is_yes_no for c in results)


def _quotes(sample: Sample, free: Sequence[Column]) -> Roles:
    """Return the bid and the ask. One alone is no quote, unless the user named it."""
    found = {
        role: sample.given.get(role, tuple(c.name for c in named_for(role, free)[:1]))
        for role in ("bid", "ask")
    }
    if all(found.values()):
        return found
    return {role: names for role, names in found.items() if role in sample.given}


@dataclass
class OptionalRoles:
    """Finds the optional roles of one sheet, among the columns that are still free."""

    sample: Sample
    free: list[Column]
    joined: bool = False  # another table says when the questions end
    by_names: bool = False  # nothing is asked about
    roles: Roles = field(default_factory=dict)
    notes: list[Note] = field(default_factory=list)

    def find(self, wanted: Sequence[str]) -> None:
        """Give each role the column that --col names, or else the one that suits it."""
        for role in wanted:
            if role in self.sample.given:
                self.roles[role] = self.sample.given[role]
            elif role in self.sample.given_anywhere and role not in FORECAST_FACTS:
                continue  # it is in another table
            elif role in TIME_ROLES:
                self.take(role, self._date(role))
            elif role in ("weight", "cluster"):
                self.take(role, self._unless_a_feature(role))
            else:
                self.take(role, surest(role, self.free)[:1])

    def take(self, role: str, columns: Sequence[Column]) -> None:
        if columns:
            self.roles[role] = tuple(column.name for column in columns)
            self.free = [column for column in self.free if column not in columns]

    def find_quotes(self) -> None:
        """Find what --max-spread and --min-liquidity test, beside a column of prices."""
        if self.sample.options.max_spread is not None or "bid" in self.sample.given:
            self.roles |= _quotes(self.sample, self.free)
        if self.sample.options.min_liquidity is not None or "liquidity" in self.sample.given:
            self.find(["liquidity"])

    def find_status(self, outcome: Column | None) -> None:
        """Find the status, or a yes/no column "Resolved" that is not the outcome over again."""
        self.find(["status"])
        if "status" in self.roles or outcome is None:
            return
        flags = [column for column in self.free if headers.is_resolved_flag(column.name)]
        self.take("status", [c for c in flags if ((c.answers == 1) & (outcome.answers == 0)).any()])

    def unread_dates(self) -> Iterator[Note]:
        """Yield a note for each column whose name promised dates that its cells do not hold."""
        vacant = set(TIME_ROLES) - self.roles.keys() - self.sample.given_anywhere
        for column in self.free:
            named = any(column.rank(role) <= SURE for role in vacant)
            if (
                named or (fold(column.name) == "date" and "time" in vacant)
            ) and not column.is_dates:
                for label in [label for label in column.counts if label not in NO_DATE][:1]:
                    text = f"{quote(column.name)} goes unused: {quote(label)} is not a whole date."
                    yield Note("unread_dates", text)

    def _date(self, role: str) -> list[Column]:
        """Return a role's date, with its time of day if that has a column to itself.

        A date that is in doubt gives way, unless the result depends on it.
        """
        found = surest(role, self.free)
        if role == "time" and not found and not self.by_names:
            return self._year_month_day()
        if role == "resolves":  # "resolved at" tells what happened; "resolution date" may be a plan
            found = [c for c in found if c.words & {"resolved", "settled", "actual"}] or found
        names = listing([column.name for column in found])
        if len(found) > 1 and self._dates_matter():
            raise AmbiguityError(
                f"In {self.sample.sheet.name}, more than one column could be {role}: {names}.",
                alternatives=[{"columns": (f"{role}={column.name}",)} for column in found],
            )
        guessed = len(found) == 1 and found[0].rank(role) > EXACT
        if len(found) > 1 or (guessed and _has_bad_dates(found[0]) and not self._dates_matter()):
            why = "either could be it" if len(found) > 1 else "some of its cells are not dates"
            text = f"{names} went unused as {role}: {why}, and the scores do not depend on it."
            self.notes.append(Note("role_dropped", f"{text} Choose with --col {role}=COLUMN."))
            self.free = [column for column in self.free if column not in found]
            return []
        clocks = [c for c in self.free if c.rank("time") < UNNAMED and c.is_clock]
        if role == "time" and found and clocks and times(found[0].series, "UTC").bare:
            return [*found, clocks[0]]
        return found

    def _year_month_day(self) -> list[Column]:
        """Return the columns Year, Month and Day, if together they make whole dates."""
        by_name = {fold(column.name): column for column in self.free}
        parts = [by_name[name] for name in ("year", "month", "day") if name in by_name]
        if len(parts) < 3 or not (parts[0].filled >= 1000).all():
            return []
        dates = times(joined_time([part.series for part in parts]), "UTC")
        return [] if dates.bad.any() or not dates.values.count() else parts

    def _dates_matter(self) -> bool:
        """Say whether any forecast is an update, or may be late."""
        sample = self.sample
        made = named_for("time", list(sample))
        if self.joined or not made:
            return self.joined
        if _repeats_a_question(sample) or sample.options.wide:
            return True
        ends = [
            column for role in ("closes", "resolves") for column in named_for(role, list(sample))
        ]
        return any(
            (times(one.series, "UTC").values >= times(end.series, "UTC", end=True).values).any()
            for one in made
            for end in ends
        )

    def _unless_a_feature(self, role: str) -> list[Column]:
        """Return a weight or a cluster, unless it may be one of a model's features."""
        found = surest(role, self.free)[:1]
        if (
            found
            and found[0].rank(role) == EXACT
            and not self.by_names
            and among_features(self.sample)
        ):
            name = found[0].name
            raise AmbiguityError(
                f"In {self.sample.sheet.name}, {quote(name)} may be each question's {role}, or "
                f"just one more measurement like {quote(self.sample.measurements[0].name)}.",
                alternatives=[{"columns": (f"{role}=",)}, {"columns": (f"{role}={name}",)}],
            )
        return found


def among_features(sample: Sample) -> bool:
    """Say whether a sheet looks like a classifier's cases with their measurements."""
    of_questions = "question" in sample.given or any("question" in c.words for c in sample)
    found = sample.measurements if not of_questions else []
    return len(found) > 1 or any("age" in column.words for column in found)


def _has_bad_dates(column: Column) -> bool:
    if column.series.dtype != pl.String:
        return False
    return all(times(column.series, "UTC", day_first=day).bad.any() for day in (False, True))
