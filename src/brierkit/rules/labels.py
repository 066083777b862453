"""Outcomes given as labels, turned into 0 and 1 or into the positions of their options."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from brierkit.arrays import Floats
from brierkit.errors import InputError, listing, quote
from brierkit.rules.inputs import Array, column_names, is_numeric

_WORDS = {"yes": 1.0, "y": 1.0, "true": 1.0, "no": 0.0, "n": 0.0, "false": 0.0, 1: 1.0, 0: 0.0}


def key(label: Any) -> str | float:
    """What labels are matched by. Polars names a column "2" where the outcome is 2."""
    try:
        return float(label)
    except (TypeError, ValueError):
        return str(label)


def _word(label: Any) -> str | float:
    found = key(label)
    return found.strip().casefold() if isinstance(found, str) else found


def _is_blank(label: Any) -> bool:
    """NumPy turns a NaN in a list of words into the word "nan"."""
    return label is None or (word := _word(label)) == "" or word != word


def _recoded(y: Array, codes: Callable[[list[Any]], list[float]]) -> Floats:
    """Replace each label by its code, given those of the distinct ones. Missing is NaN."""
    if is_numeric(y):
        distinct = np.unique(y)
        present = distinct[distinct == distinct].tolist()
        return np.array([*codes(present), np.nan])[np.searchsorted(distinct, y)]
    labels = y.ravel().tolist()
    try:
        present = [label for label in dict.fromkeys(labels) if not _is_blank(label)]
    except TypeError:
        raise InputError("y must hold one outcome in each place. Flatten it.") from None
    found = map(dict(zip(present, codes(present), strict=True)).get, labels)
    return np.array(list(found), dtype=np.float64).reshape(y.shape)


def yes_or_no(y: Array, yes: object) -> Array:
    """1 for yes and 0 for no. Which of two labels means yes is never guessed."""

    def codes(labels: list[Any]) -> list[float]:
        words = [_word(label) for label in labels]
        if yes is None and all(each in _WORDS for each in words):
            return [_WORDS[each] for each in words]
        if yes is not None and len({*words, _word(yes)}) <= 2:
            return [float(each == _word(yes)) for each in words]
        raise InputError(
            f"y holds {listing(labels)}"
            + ("" if yes is None else f", and yes is {quote(yes)}")
            + ". Yes/no outcomes take two labels, with yes= naming the one that means yes. "
            "For more, give p a column for each option."
        )

    return y if yes is None and is_numeric(y) else _recoded(y, codes)


def positions(y: Array, labels: Sequence[Any] | None, *, named: bool) -> Array:
    """Each outcome's column, from 0. `named` says that the caller listed the labels."""
    if labels is None:
        if is_numeric(y):
            return y
        labels = []
    place = {key(label): float(at) for at, label in enumerate(labels)}
    if len(place) < len(labels):
        raise InputError(f"The options repeat: {listing(labels)}. Name each one once.")
    if is_numeric(y) and all(isinstance(label, str) for label in place):
        meanings = [_WORDS.get(_word(label)) for label in labels]
        if len(labels) == 2 and meanings != [0, 1] and (meanings == [1, 0] or not named):
            raise InputError(
                f"y holds numbers, which could mean either of the columns {listing(labels)}. Pass "
                "the probability of yes alone, or list each column's number, as in options=[1, 0]."
            )
        return y
    if is_numeric(y) and all(label == at for label, at in place.items()):
        return y

    def codes(found: list[Any]) -> list[float]:
        if unknown := [label for label in found if key(label) not in place]:
            known = f"the options are {listing(labels)}" if labels else "p's columns have no names"
            raise InputError(
                f"y holds {listing(unknown)}, but {known}. "
                "List the label of each column, in order, as options=[...]."
            )
        return [place[key(label)] for label in found]

    return _recoded(y, codes)


def in_order(rows: Array, source: Any, labels: Sequence[Any] | None, name: str) -> Array:
    """The columns in the order of the labels, where `source` has names for them."""
    if labels is None:
        return rows
    if len(labels) != rows.shape[-1]:
        raise InputError(
            f"There are {len(labels)} options, but {name} has {rows.shape[-1]} columns. "
            "Give one column for each option."
        )
    names = column_names(source) or []
    found, wanted = [key(each) for each in names], [key(each) for each in labels]
    # Names that are only positions, or that match no label, leave the columns as they lie.
    if found in (wanted, list(range(len(found)))) or not set(found) & set(wanted):
        return rows
    if set(found) != set(wanted):
        raise InputError(
            f"The columns of {name} are {listing(names)}, but the options are {listing(labels)}. "
            "Make them match."
        )
    return rows[..., [found.index(each) for each in wanted]]
