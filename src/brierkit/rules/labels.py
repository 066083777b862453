"""Outcomes given as labels, turned into 0 and 1 or into the positions of their options."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from brierkit.arrays import Floats
from brierkit.errors import InputError, UsageError, listing, quote
from brierkit.rules.inputs import Array, column_names, is_numeric

_YES_NO_WORDS = {
    "yes": 1.0,
    "y": 1.0,
    "true": 1.0,
    "no": 0.0,
    "n": 0.0,
    "false": 0.0,
    1: 1.0,
    0: 0.0,
}

# Reduces a label to what it is matched by.
LabelKey = Callable[[Any], Any]


def _normalize(label: Any) -> str | float:
    """Reduce a label to a number if it reads as one, or else to lower-case text.

    Polars names a column "2" where the outcome is 2, and the two must match.
    """
    try:
        return float(label)
    except (TypeError, ValueError):
        return str(label).strip().casefold()


def _yes_no_meaning(label: Any) -> str | float:
    """Normalize a label, and read the words for yes and no as 1 and 0."""
    return _YES_NO_WORDS.get(word := _normalize(label), word)


def _choose_key(labels: Sequence[Any]) -> LabelKey:
    """Choose the loosest way of matching these labels that still tells them all apart."""
    keys: list[LabelKey] = [_normalize, str]
    if all(_normalize(label) in _YES_NO_WORDS for label in labels):
        keys.insert(0, _yes_no_meaning)
    for key in keys:
        if len(set(map(key, labels))) == len(labels):
            return key
    raise InputError(f"The options repeat: {listing(labels)}. Name each one once.")


def _is_blank(label: Any) -> bool:
    """Return whether a label is None, empty or NaN, which NumPy may have turned into "nan"."""
    return label is None or (word := _normalize(label)) == "" or word != word


def option_list(options: Iterable[Any]) -> list[Any]:
    """Return `options=` as a list, or raise if it has no order."""
    if not isinstance(options, Iterable) or isinstance(options, set | frozenset):
        raise UsageError("options= takes a list: the label of each column, in order.")
    return list(options)


def _recode(y: Array, codes: Callable[[list[Any]], list[float]]) -> Floats:
    """Replace each label by its code, or NaN if missing. `codes` encodes the distinct labels."""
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


def encode_yes_no(y: Array, yes: object) -> Array:
    """Encode outcomes as 1 for yes and 0 for no. Which of two labels means yes is never guessed."""

    if yes is None and is_numeric(y):
        return y
    return _recode(y, lambda labels: _yes_no_codes(labels, yes))


def _yes_no_codes(labels: list[Any], yes: object) -> list[float]:
    """Give each distinct label 1 or 0, or raise if they are not clearly a yes and a no."""
    meanings = [_yes_no_meaning(label) for label in labels]
    wanted = _yes_no_meaning(1 if yes is None else yes)
    distinct = {*meanings, wanted}
    is_pair = distinct <= {0, 1} if yes is None else len(distinct) <= 2
    # If no outcome is `yes`, it must at least be a label of their sort: a word, or a number.
    yes_fits = (
        wanted in meanings
        or len(set(map(type, distinct))) == 1
        or all(isinstance(label, str) for label in (*labels, yes))
    )
    if is_pair and yes_fits:
        return [float(meaning == wanted) for meaning in meanings]
    found = listing(labels) if yes is None else f"{listing(labels)}, and yes is {quote(yes)}"
    raise InputError(
        f"y holds {found}. Yes/no outcomes take two labels, with yes= naming the one that means "
        "yes. For more, give p a column for each option."
    )


def yes_column(labels: Sequence[Any], yes: object) -> int:
    """Choose which of two columns is yes: the one named, one that says so, or else the second."""
    meanings = [_yes_no_meaning(label) for label in labels]
    if yes is None:
        return 0 if meanings == [1, 0] else 1
    if _yes_no_meaning(yes) not in meanings:
        raise InputError(f"yes is {quote(yes)}, but the columns are {listing(labels)}.")
    return meanings.index(_yes_no_meaning(yes))


def encode_options(y: Array, labels: Sequence[Any] | None, *, named: bool) -> Array:
    """Encode each outcome as its column, from 0. `named` says that the caller listed the labels."""
    labels = labels or []
    key = _choose_key(labels)
    place = {key(label): float(at) for at, label in enumerate(labels)}
    if is_numeric(y) and all(label == at for label, at in place.items()):
        return y
    labels_are_words = all(isinstance(_normalize(label), str) for label in labels)
    if is_numeric(y) and labels_are_words and key is not _yes_no_meaning:
        if not named and _positions_are_ambiguous(list(map(str, labels))):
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
                "List the label of each column, in order, as options=[...] or "
                "options=model.classes_."
            )
        return [place[key(label)] for label in found]

    return _recode(y, codes)


def _positions_are_ambiguous(names: list[str]) -> bool:
    """Return whether numeric outcomes could mean something other than these columns' positions.

    They could with p1, p2 and p3, and with two columns, either of which might be yes.
    """
    stem, *others = {name.rstrip("0123456789") for name in names}
    if not others:
        return names != [f"{stem}{at}" for at in range(len(names))]
    return len(names) == 2


def order_columns(rows: Array, source: Any, labels: Sequence[Any] | None, name: str) -> Array:
    """Put the columns of `rows` in the order of the labels, if their `source` names them."""
    count, names = rows.shape[-1], column_names(source)
    if labels is not None and len(labels) != count:
        raise InputError(
            f"There are {len(labels)} options, but {name} has {count} columns. "
            "Give one column for each option."
        )
    if names is None:
        return rows
    candidates: list[Sequence[Any]] = [labels or []]
    if name == "reference":
        # A reference such as y.value_counts() is labelled as y is, which may be by position.
        candidates.append(range(count))
    for wanted in candidates:
        key = _choose_key(wanted)
        found = {key(each): at for at, each in enumerate(names)}
        if order := [found[key(each)] for each in wanted if key(each) in found]:
            if len(order) < count:
                raise InputError(
                    f"The columns of {name} are {listing(names)}, but the options are "
                    f"{listing(list(wanted))}. Make them match."
                )
            return rows if order == sorted(order) else rows[..., order]
    return rows


def is_out_of_order(y: Any, p: Any) -> bool:
    """Say whether p's column names, as numbers or as y's ordered categories, are out of order."""
    names, dtype = column_names(p) or [], getattr(y, "dtype", None)
    ranks = [_normalize(name) for name in names]
    if getattr(dtype, "ordered", False) or type(dtype).__name__ == "Enum":
        place = {_normalize(label): float(at) for at, label in enumerate(dtype.categories)}  # type: ignore[union-attr]
        ranks = [place.get(rank, "") for rank in ranks]
    known = all(isinstance(rank, float) for rank in ranks)
    return known and sorted(ranks) not in (ranks, ranks[::-1])


def check_order(y: Any, p: Any) -> None:
    """Raise if p's columns are out of order."""
    if is_out_of_order(y, p):
        names = column_names(p) or []
        raise InputError(
            f"The columns {listing(names)} look out of order, which changes this score. "
            "List them from lowest to highest, as options=[...]."
        )
