"""Further baselines, for when the base rate alone would give a false impression of skill."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from brierkit.arrays import Ints, dense
from brierkit.data import Forecasts
from brierkit.engine.groups import question_column

CATEGORY_COLUMNS = ("category", "topic", "tag")
MOST_CATEGORIES = 25
# Hindsight flatters the rate of a small category, and would hide real skill.
QUESTIONS_PER_CATEGORY = 20


@dataclass(frozen=True)
class Baselines:
    """Skill against other baselines. Each table has a line for each row of the scorecard, with
    `skill`, `skill_low` and `skill_high`. It is None where the verdict has no need of it.
    """

    uniform: pl.DataFrame | None = None
    within_category: pl.DataFrame | None = None
    category: str = ""  # the column's name


def category_column(data: Forecasts) -> pl.Series | None:
    """A column that sorts the questions into a few categories, found by its name."""
    for name in CATEGORY_COLUMNS:
        column = question_column(data, name)
        if column is None or column.dtype.is_nested():
            continue
        if 1 < column.n_unique() <= MOST_CATEGORIES:
            return column
    return None


def category_pools(category: pl.Series, question: Ints, row: Ints) -> Ints | None:
    """Number the cells by their row and category. None if the categories are too small."""
    code = category.cast(pl.String).rank("dense").fill_null(0).to_numpy().astype(np.int64)
    pools, pool = dense(row * (MOST_CATEGORIES + 1) + code[question])
    answers = min(len(question) / len(pools), len(category) / category.n_unique())
    return pool if answers >= QUESTIONS_PER_CATEGORY else None
