"""The reading of a table under a plan of format 1, which stores no roles.

Such a plan sealed the forecasts as its release read them: each role went to the best-named column
that suited it. These rules are part of the format, and do not follow the rest of the inference.
"""

import re
from collections.abc import Sequence

import numpy as np
import polars as pl

from brierkit.readers.infer import format_1_names as names
from brierkit.readers.infer import headers
from brierkit.readers.infer.columns import Column, Sample
from brierkit.readers.infer.given import expressions_in
from brierkit.readers.infer.headers import EXACT, SURE, UNNAMED, VAGUE
from brierkit.readers.infer.pairs import WIDE_ROLES
from brierkit.readers.infer.readings import Reading
from brierkit.readers.infer.roles import fits
from brierkit.readers.options import ODDS_UNITS
from brierkit.readers.parse import cells
from brierkit.readers.parse.times import times
from brierkit.readers.tables import FORECASTING, QUESTION_ROLES, Roles, Sheet, fold, tidy_text

# In the order in which they choose.
_ROLES = (
    *("option", "quantile", "sample", "value", "values", "levels", "probabilities", "p"),
    *("bid", "ask", "liquidity"),
    *("resolves", "closes", "opens", "until", "time", "outcome", "side", "weight", "cluster"),
    *("kind", "options", "ordered", "status", "question", "title", "forecaster"),
)


def read_forecasts(sample: Sample, keys: Sequence[Sheet], joined: bool) -> Reading | None:
    """Return the reading of a sheet of forecasts, or None if format 1 finds none in it.

    `keys` are the sheets of questions. `joined` says that they or an export name the questions.
    """
    roles = _find_roles(sample, of_questions=False)
    _undo_guesses(sample, roles)
    wide = sample.options.wide
    if not roles.keys() & FORECASTING:
        wide, roles["p"] = _wide_columns(sample, roles, keys)
        if not roles["p"]:
            return None
    if not joined and _is_mere_wording(sample, roles):
        roles["title"] = roles.pop("question")
    by_headers = WIDE_ROLES.get(wide or "") if "p" in roles else None
    return Reading(roles, expressions_in(roles, sample.frame), by_headers)


def read_questions(sample: Sample) -> Reading:
    """Return the reading of a table of questions."""
    roles = _find_roles(sample, of_questions=True)
    return Reading(roles, expressions_in(roles, sample.frame))


def free_columns(sample: Sample, roles: Roles) -> list[Column]:
    """Return the columns that play none of these roles."""
    taken = {name for some in roles.values() for name in some}
    return [column for column in sample if column.name not in taken]


def _find_roles(sample: Sample, of_questions: bool) -> Roles:
    """Give each role the column that --col names, or else the best-named one that suits it."""
    wanted = ("question", *QUESTION_ROLES)
    roles = {
        role: some for role, some in sample.given.items() if role in wanted or not of_questions
    }
    ranks = {column: names.ranks(column.name) for column in sample}
    if of_questions:  # a question's only date is the day on which it resolved
        ranks |= {column: {"resolves": UNNAMED} for column in sample if fold(column.name) == "date"}
    for role in _ROLES:
        if role in roles or (role in sample.given_anywhere and role in QUESTION_ROLES):
            continue
        if not (role in wanted if of_questions else _is_sought(role, roles, sample)):
            continue
        free = free_columns(sample, roles)
        named = {column: ranks[column][role] for column in free if role in ranks[column]}
        ordered = sorted(named, key=lambda column: (named[column], column.name))
        suited = [column for column in ordered if _suits(role, column, named[column], sample)]
        if not suited:
            continue
        best = [column for column in suited if named[column] == named[suited[0]]]
        chosen = next((column for column in best if _is_telling(role, column)), best[0])
        roles[role] = (chosen.name,)
        clocks = [column.name for column in ordered if role == "time" and column.is_clock]
        if clocks and times(chosen.series, "UTC").bare:
            roles[role] += (clocks[0],)
    if "status" not in roles and len(roles.get("outcome", ())) == 1:
        noes = sample[roles["outcome"][0]].answers == 0
        flags = [c for c in free_columns(sample, roles) if headers.is_resolved_flag(c.name)]
        roles["status"] = tuple(c.name for c in flags if (noes & (c.answers == 1)).any())[:1]
    return {role: some for role, some in roles.items() if some}


def _is_sought(role: str, roles: Roles, sample: Sample) -> bool:
    """Say whether a sheet of forecasts can have a role, beside those that it has."""
    options = sample.options
    if role == WIDE_ROLES.get(options.wide or ""):
        return False
    if role == "value":
        return bool(roles.get("quantile") or roles.get("sample"))
    if role in ("bid", "ask"):
        return not roles.keys() & {"p", "probabilities", "values"} or options.max_spread is not None
    if role == "liquidity":
        return options.min_liquidity is not None
    if role == "side":
        return len(roles.get("p", ())) == 1 and not roles.get("option")
    if role == "title":
        return bool(roles.get("question"))
    return not (role in ("probabilities", "option") and len(roles.get("p", ())) > 1)


def _suits(role: str, column: Column, rank: int, sample: Sample) -> bool:
    """Say whether a column's content suits a role, which its header names with this rank."""
    if column.is_empty:
        if role in ("p", "outcome"):
            return rank <= SURE
        return rank == EXACT and column.series.count() > 0
    if role == "p":
        return rank == EXACT or column.is_lists or _holds_chances(column, sample)
    if role == "outcome" and rank <= SURE:
        return True
    if role in ("outcome", "side"):
        found = np.array([cells.meaning(c, cells.own_words(sample.options)) for c in column.counts])
        decided = np.isfinite(found).sum()
        return bool(decided and decided >= (found == cells.UNKNOWN).sum())
    return role in ("forecaster", "status") or fits(role, column)


def _holds_chances(column: Column, sample: Sample) -> bool:
    """Say whether enough of a column's cells could be probabilities, counting any text against."""
    most = np.inf if sample.options.unit in ODDS_UNITS else 100
    share = 0.8 if "question" in names.ranks(column.name) else 0.5
    filled = sum(count for label, count in column.counts.items() if label[0] not in "[{")
    return column.could_be_chances and (np.abs(column.filled) <= most).sum() >= share * filled


def _is_telling(role: str, column: Column) -> bool:
    """Of equally named columns, an empty one gives way, and so do 0s and 1s to probabilities."""
    if role == "p" and not column.is_lists:
        return bool(np.isin(column.meanings, (cells.UNKNOWN, cells.ANNULLED)).any())
    return not column.is_empty


def _undo_guesses(sample: Sample, roles: Roles) -> None:
    """Remove from `roles` the guesses that the table as a whole speaks against."""
    guessed = roles.keys() - sample.given_anywhere
    unfounded = set() if "value" in roles else {"quantile", "sample"}
    if not {"bid", "ask"} <= roles.keys():
        unfounded |= {"bid", "ask"}
    if "side" in guessed and not _takes_sides(sample[roles["side"][0]], sample[roles["p"][0]]):
        unfounded.add("side")
    for role in unfounded & guessed:
        del roles[role]
    lacks_question = "question" not in {*roles, *sample.given_anywhere}
    if "forecaster" in guessed and lacks_question and len(roles.get("p", ())) == 1:
        column = sample.sheet.frame[roles["forecaster"][0]]
        if fold(column.name) == "name" and column.is_unique().all():
            roles["question"] = roles.pop("forecaster")


def _takes_sides(side: Column, p: Column) -> bool:
    """Say whether `p` is confidence in a yes or a no. A no at over 50% is the only sign of it."""
    chances = np.where(p.values > 1, p.values / 100, p.values)
    is_confidence = p.says(headers.CONFIDENCE) and not (chances < 0.5).any()
    return is_confidence and bool((chances[side.answers == 0] > 0.5).any())


def _is_mere_wording(sample: Sample, roles: Roles) -> bool:
    """Say whether the question's column has repeats, with nothing to make them updates."""
    if "question" not in roles or "question" in sample.given_anywhere:
        return False
    if roles.keys() & {"time", "option", "quantile", "sample", "forecaster"}:
        return False
    column = sample.sheet.frame[roles["question"][0]]
    rank = names.ranks(column.name).get("question", EXACT)
    if rank < VAGUE or "id" in names.words(column.name):
        return False
    return column.has_nulls() or not column.is_unique().all()


def _wide_columns(
    sample: Sample, roles: Roles, keys: Sequence[Sheet]
) -> tuple[str | None, tuple[str, ...]]:
    """Return what the headers are, as --wide says it, and the columns of probabilities."""
    free = free_columns(sample, roles)
    titles = pl.Series([column.name for column in free], dtype=pl.String)
    wide, matched = sample.options.wide, list[str]()
    if wide in (None, "questions") and "question" not in roles:
        for ids in (column for key in keys for column in key.frame):
            listed = set(tidy_text(ids).str.to_lowercase())
            if len(found := [t for t in titles if fold(t) in listed]) > max(1, len(matched)):
                wide, matched = "questions", found
    if wide in (None, "times") and not matched and "time" not in roles:
        dates = [times(titles, "UTC", day_first=day).values for day in (False, True)]
        if len(dated := titles.filter(dates[0].is_not_null() | dates[1].is_not_null())) > 1:
            wide, matched = "times", dated.to_list()
    numbering = [c for c in free if c.counts_rows and c.values[0] == 1]
    likely = [c.name for c in free if _holds_chances(c, sample) and c not in numbering]
    if wide in (None, "options") or not likely:
        return None, ()
    # A question that the key lacks is still counted, if its header is like the rest.
    forms = {re.sub(r"\d+", "0", title) for title in matched}
    alike = [title for title in likely if not matched or re.sub(r"\d+", "0", title) in forms]
    return wide, tuple(title for title in titles if title in matched or title in alike)
