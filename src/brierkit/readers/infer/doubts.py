"""Second thoughts about the roles of a table that is known to hold forecasts."""

import numpy as np
import polars as pl

from brierkit.errors import InputError, quote
from brierkit.readers.infer import headers
from brierkit.readers.infer.roles import Named, Roles, only_column, sample
from brierkit.readers.options import ReadOptions
from brierkit.readers.parse import cells
from brierkit.readers.tables import Sheet

ROWS_LOOKED_AT = 50_000
TELLING_REPEATS = 10  # of each of two outcomes, which chance seldom gives


def check_rivals(sheet: Sheet, roles: Roles, reading: ReadOptions) -> None:
    for role in ("p", "outcome"):
        if role in roles.keys() - Named.of(reading).given.keys():
            only_column(
                sheet, role, [roles[role][0], *_rivals(sheet, roles, role)], questions=False
            )


def _rivals(sheet: Sheet, roles: Roles, role: str) -> list[str]:
    """Columns that lost on their names, but whose content makes the winner doubtful."""
    chosen, taken = roles[role][0], {column for columns in roles.values() for column in columns}
    free = [column for column in sheet.frame if column.name not in taken]
    if role == "outcome" and headers.is_resolved_flag(chosen):
        settled = cells.meanings(sheet.frame[chosen], {}) == 1
        answers = {column.name: np.isfinite(cells.meanings(column, {})) for column in free}
        return [c for c, given in answers.items() if (given == settled).all() and not given.all()]
    if role == "p" and headers.is_confidence(chosen):
        free = [column for column in free if headers.ranks(column.name).get("p", 9) <= 2]
    elif role != "p" or not headers.is_anothers(chosen):
        return []
    return [c.name for c in free if not headers.is_anothers(c.name) and _holds_chances(c)]


def _holds_chances(column: pl.Series) -> bool:
    """Whether it holds probabilities, going by the cells alone or by a percent's telling name."""
    if {"brier", "score", "loss", "error", "edge"} & set(headers.words(column.name)):
        return False
    values = cells.numbers(sample(column)).values
    top = 100 if "p" in headers.ranks(column.name) else 1
    return bool(2 * ((values > 0) & (values < top)).sum() > len(values))


def wording_as_title(sheet: Sheet, roles: Roles, reading: ReadOptions) -> Roles:
    """Wording that repeats, with nothing to make the repeats updates, is no question's id."""
    if "question" not in roles or "question" in Named.of(reading).given:
        return roles
    column = roles["question"][0]
    if headers.ranks(column).get("question", 0) < 3 or "id" in headers.words(column):
        return roles
    if roles.keys() & {"time", "option", "quantile", "sample", "forecaster"}:
        return roles
    if sheet.frame[column].is_unique().all() and not sheet.frame[column].has_nulls():
        return roles
    return {**{r: c for r, c in roles.items() if r != "question"}, "title": (column,)}


def check_unnamed_question(sheet: Sheet, roles: Roles, reading: ReadOptions) -> None:
    """Timed rows are no separate questions if some other column settles their outcome."""
    if "question" in roles or "question" in Named.of(reading).given or reading.wide:
        return
    if "time" not in roles or len(roles.get("outcome", ())) != 1:
        return
    taken, outcome = {c for columns in roles.values() for c in columns}, roles["outcome"][0]
    frame = sheet.frame.head(ROWS_LOOKED_AT).drop_nulls(outcome)
    for column in frame:
        if column.name in taken or not (column.dtype == pl.String or column.dtype.is_integer()):
            continue
        if (column.cast(pl.Float64, strict=False) % 1 > 0).any():  # a score, worked out by hand
            continue
        pairs = pl.DataFrame({"id": column, "outcome": frame[outcome]}).drop_nulls()
        ids = pairs.group_by("id", "outcome").len()
        each = ids.group_by("outcome").agg(ids=pl.len(), repeats=(pl.col("len") - 1).sum())
        telling = each.filter(pl.col("ids") > 1, pl.col("repeats") >= TELLING_REPEATS)
        if telling.height > 1 and ids["id"].is_unique().all():
            raise InputError(
                f"In {sheet.name}, rows with the same {quote(column.name)} always have the same "
                f"outcome. If they are updates on one question, give --col "
                f"question={quote(column.name)}. If each row is its own, give --col question=."
            )
