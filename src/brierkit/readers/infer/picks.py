"""Picks: the columns that say which answer a forecaster went with, and how they bear on `p`."""

from collections.abc import Sequence

import numpy as np

from brierkit.arrays import Floats
from brierkit.readers.expressions import column_sql, literal_sql
from brierkit.readers.infer import headers
from brierkit.readers.infer.columns import Column
from brierkit.readers.infer.forecasts import Forecast
from brierkit.readers.infer.headers import UNNAMED
from brierkit.readers.parse import cells

# The share of pairs of a yes and a no in which the yes has the higher p. Rounding spoils a few.
THRESHOLD_AGREEMENT = 0.99
# Labels that are in order by chance are rare from this many rows on.
TELLING_ROWS = 12
_PICK = headers.PREDICTED | headers.BET
_NO_PICK = (
    headers.POINTS | headers.PERIOD | headers.VARIANT | {"id", "time", "at", "version", "margin"}
)


def is_pick(column: Column) -> bool:
    """Say whether a column is named like a pick, and holds labels."""
    named = column.rank("side") < UNNAMED or column.says(_PICK)
    named |= "answer" in column.words and not column.says(headers.TRUTH)
    if not named or column.is_verdict or column.says(_NO_PICK):
        return False
    if column.is_numeric:
        return column.is_whole
    return bool(column.classes) and not column.is_lists


def yes_and_no(pick: Column) -> tuple[str | None, str | None]:
    """Return the labels by which a pick says yes and no, such as buy_yes and buy_no."""
    if pick.is_yes_no:
        said = {cells.meaning(label, {}): label for label in reversed(pick.classes)}
        return said.get(1.0), said.get(0.0)
    for label in pick.classes[:10]:
        if "yes" in headers.all_words(label) and label.replace("yes", "no") in pick.counts:
            return label, label.replace("yes", "no")
    return None, None


def says_yes_or_no(pick: Column) -> bool:
    return pick.is_yes_no or yes_and_no(pick) != (None, None)


def says_sql(pick: Column, yes: str | None, no: str | None) -> str:
    """Spell an expression that is true where a column has one label, false where the other."""
    name = column_sql(pick.name)
    if yes is None:
        return f"{name} != {literal_sql(no or '')}"
    if no is None or len(pick.classes) <= 2:
        return f"{name} = {literal_sql(yes)}"
    return f"case {name} when {literal_sql(yes)} then true when {literal_sql(no)} then false end"


def threshold_label(forecast: Forecast, pick: Column) -> str | None:
    """Return the label that a two-way pick takes whenever `p` is over some threshold.

    `p` is then the chance of that label, rather than confidence in whichever was picked.
    """
    yes, no = yes_and_no(pick)
    worded = yes is None or no is None
    labels = pick.classes if worded else [str(yes), str(no)]
    if len(labels) != 2 or (worded and pick.counts.total() < TELLING_ROWS):
        return None
    if forecast.never_under_half and (worded or forecast.is_confidence):
        return None
    for column in forecast.columns[:10]:
        first, second = (column.chances[pick.equals(label)] for label in labels)
        agreement = _share_higher(first[~np.isnan(first)], second[~np.isnan(second)])
        if agreement >= THRESHOLD_AGREEMENT:
            return labels[0]
        reversed_by_chance = forecast.never_under_half or pick.counts.total() < TELLING_ROWS
        if agreement <= 1 - THRESHOLD_AGREEMENT and not reversed_by_chance:
            return labels[1]
    return None


def _follows(values: Floats, pick: Column) -> bool:
    """Say whether a pick is yes where some values are over 0, and no where they are under."""
    yes, no = (values[pick.equals(label or "?")] for label in yes_and_no(pick))
    if min(len(yes), len(no)) < TELLING_ROWS / 4:
        return False
    return bool(np.r_[yes >= 0, no <= 0].mean() >= THRESHOLD_AGREEMENT)


def is_confidence_in(forecast: Forecast, pick: Column) -> bool:
    """Say whether `p` is the chance that the pick is right."""
    if threshold_label(forecast, pick) is not None or names_one_answer(forecast, pick):
        return False
    if forecast.is_confidence:
        return True
    if says_yes_or_no(pick):
        # People bet against what they think likely, wherever the price is too high.
        return forecast.never_under_half and not is_bet(pick)
    return forecast.never_under_half or len(pick.classes) > 2 or pick.says(headers.BET)


def is_bet(pick: Column) -> bool:
    return pick.says(headers.BET - {"pick", "picked", "lean"})


def follows_the_edge(forecast: Forecast, pick: Column, others: Sequence[Column]) -> bool:
    """Say whether a bet is on yes wherever `p` is over a price, and on no elsewhere."""
    prices = [column for column in others if column.is_fractions and column is not forecast.first]
    return any(_follows(forecast.first.chances - price.chances, pick) for price in prices[:10])


def names_one_answer(forecast: Forecast, pick: Column) -> bool:
    """Say whether the header of `p` tells whose chance it is, as `home_win_prob` does."""
    if not forecast.subject.isdisjoint({"yes", "no", "home", "away", "positive", "0", "1", "2"}):
        return not forecast.subject <= pick.subject  # `conf_1` may go with `pred_1`
    return any(names_label(forecast, label) for label in pick.classes[:20])


def names_label(forecast: Forecast, label: str) -> bool:
    """Say whether the header of `p` has a label in it, or another word for the same side."""
    found = frozenset(headers.all_words(label)) - headers.WON - {"team"}
    if found and found <= forecast.words and not found.isdisjoint(forecast.subject):
        return True
    home_or_away = headers.side(forecast.words - {"a", "h"}, headers.SIDES[0])
    return (
        len(found) == 1
        and home_or_away is not None
        and home_or_away == headers.side(found, headers.SIDES[0])
    )


def _share_higher(first: Floats, second: Floats) -> float:
    """Return the share of pairs in which the first value is higher. Ties count half."""
    if not len(first) or not len(second):
        return 0.5
    ordered = np.sort(second)
    below = ordered.searchsorted(first, "left") + ordered.searchsorted(first, "right")
    return float(below.sum() / (2 * len(first) * len(second)))
