"""Outcomes given as labels, turned into 0 and 1 or into the positions of their options."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from brierkit.arrays import Floats
from brierkit.errors import InputError, UsageError, listing, quote
from brierkit.rules.inputs import Array, column_names, is_numeric

_WORDS = {"yes": 1.0, "y": 1.0, "true": 1.0, "no": 0.0, "n": 0.0, "false": 0.0, 1: 1.0, 0: 0.0}

Key = Callable[[Any], Any]


def _word(label: Any) -> str | float:
    """A label without its case or type. Polars names a column "2" where the outcome is 2."""
    try:
        return float(label)
    except (TypeError, ValueError):
        return str(label).strip().casefold()


def _meaning(label: Any) -> str | float:
    return _WORDS.get(word := _word(label), word)


def _key(labels: Sequence[Any]) -> Key:
    """What to match these labels by: the loosest reading that tells them all apart."""
    keys: list[Key] = [_meaning, _word, str]
    for key in keys if all(_word(label) in _WORDS for label in labels) else keys[1:]:
        if len(set(map(key, labels))) == len(labels):
            return key
    raise InputError(f"The options repeat: {listing(labels)}. Name each one once.")


def _is_blank(label: Any) -> bool:
    """NumPy turns a NaN in a list of words into the word "nan"."""
    return label is None or (word := _word(label)) == "" or word != word


def listed(options: Iterable[Any]) -> list[Any]:
    if not isinstance(options, Iterable) or isinstance(options, set | frozenset):
        raise UsageError("options= takes a list: the label of each column, in order.")
    return list(options)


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
        words, wanted = [_meaning(label) for label in labels], _meaning(1 if yes is None else yes)
        known = {*words, wanted}
        # If no outcome is `yes`, it must at least be a label of their sort: a word, or a number.
        if (yes is not None or known <= {0, 1}) and len(known) <= 2:
            alike = wanted in words or len(set(map(type, known))) == 1
            if alike or all(isinstance(label, str) for label in (*labels, yes)):
                return [float(each == wanted) for each in words]
        raise InputError(
            f"y holds {listing(labels)}"
            + ("" if yes is None else f", and yes is {quote(yes)}")
            + ". Yes/no outcomes take two labels, with yes= naming the one that means yes. "
            "For more, give p a column for each option."
        )

    return y if yes is None and is_numeric(y) else _recoded(y, codes)


def positions(y: Array, labels: Sequence[Any] | None, *, named: bool) -> Array:
    """Each outcome's column, from 0. `named` says that the caller listed the labels."""
    labels = labels or []
    key = _key(labels)
    place = {key(label): float(at) for at, label in enumerate(labels)}
    if is_numeric(y) and all(label == at for label, at in place.items()):
        return y
    if (
        is_numeric(y)
        and all(isinstance(_word(label), str) for label in labels)
        and key is not _meaning
    ):
        if not named and _doubtful(list(map(str, labels))):
            raise InputError(
                f"y holds numbers, and it is unclear which is which of {listing(labels)}. "
                "List the number that y uses for each column, as options=[...], or for yes/no "
                "pass the probability of yes alone."
            )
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


def _doubtful(names: list[str]) -> bool:
    """Whether outcomes that are numbers could mean something other than these columns' positions.

    They could with p1, p2 and p3, and with two columns, either of which might be yes.
    """
    stem, *others = {name.rstrip("0123456789") for name in names}
    if not others:
        return names != [f"{stem}{at}" for at in range(len(names))]
    return len(names) == 2


def in_order(rows: Array, source: Any, labels: Sequence[Any] | None, name: str) -> Array:
    """The columns in the order of the labels, where `source` has names for them."""
    count, names = rows.shape[-1], column_names(source)
    if labels is not None and len(labels) != count:
        raise InputError(
            f"There are {len(labels)} options, but {name} has {count} columns. "
            "Give one column for each option."
        )
    if names is None:
        return rows
    # A reference such as y.value_counts() is labelled as y is, which may be by position.
    for wanted in (labels or [], *[range(count)] * (name == "reference")):
        key = _key(wanted)
        found = {key(each): at for at, each in enumerate(names)}
        if order := [found[key(each)] for each in wanted if key(each) in found]:
            if len(order) < count:
                raise InputError(
                    f"The columns of {name} are {listing(names)}, but the options are "
                    f"{listing(list(wanted))}. Make them match."
                )
            return rows if order == sorted(order) else rows[..., order]
    return rows


def check_order(y: Any, p: Any) -> None:
    """Refuse columns whose names, as numbers or as y's ordered categories, are out of order."""
    names, dtype = column_names(p) or [], getattr(y, "dtype", None)
    ranks = [_word(name) for name in names]
    if getattr(dtype, "ordered", False) or type(dtype).__name__ == "Enum":
        place = {_word(label): float(at) for at, label in enumerate(dtype.categories)}  # type: ignore[union-attr]
        ranks = [place.get(rank, "") for rank in ranks]
    if all(isinstance(rank, float) for rank in ranks) and sorted(ranks) not in (ranks, ranks[::-1]):
        raise InputError(
            f"The columns {listing(names)} look out of order, which changes this score. "
            "List them from lowest to highest, as options=[...]."
        )
