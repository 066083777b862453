"""Whether a column beside picks of yes or no holds the price of yes, or of each row's pick."""

from collections.abc import Mapping
from dataclasses import dataclass

import polars as pl

from brierkit.data import Forecasts
from brierkit.engine.variables import Variable
from brierkit.errors import OpenChoiceError, UsageError, quote
from brierkit.readers import ReadOptions
from brierkit.readers.infer.headers import is_of_no, words
from brierkit.readers.parse.cells import meanings, own_words


@dataclass(frozen=True)
class Pick:
    """A column that says yes or no in each row."""

    name: str
    source: Variable
    own_words: Mapping[str, float]  # from --yes and --no

    @classmethod
    def find(cls, data: Forecasts) -> "Pick | None":
        """Find the column that plays the role of `side`, or else a spare one with that word."""
        spare = (name for name in data.spare_columns if words(name)[-1:] == ["side"])
        name = data.roles.get("side") or next(spare, None)
        if not name or not (source := Variable.find(data, name)):
            return None
        reading = data.read_options
        return cls(name, source, own_words(reading) if isinstance(reading, ReadOptions) else {})

    def is_no(self, part: Forecasts) -> pl.Series:
        """Mark the forecasts whose pick is no."""
        values = self.source.values(part)
        if values.dtype.is_nested():  # a row for each option
            values = pl.Series(dtype=pl.String).clear(len(values))
        is_no = pl.Series(meanings(values, self.own_words) == 0)
        return is_no.gather(part.forecasts["question"]) if self.source.of_questions else is_no


def priced_pick(data: Forecasts, prices: Variable, price_of: str | None) -> Pick | None:
    """Find the picks of yes or no, if these are their prices. Raise if that is unclear."""
    pick, source = Pick.find(data), prices.source
    if price_of == "pick":
        if not pick:
            raise UsageError("--price-of pick needs picks of yes or no, in a column called side.")
        return pick
    name, columns = (source, ()) if isinstance(source, str) else (source.text, source.columns)
    named = words(name)
    # An expression that looks at the pick has already turned its price.
    if price_of == "yes" or "yes" in named or (pick and pick.name in columns):
        return None
    if pick and any(data.parts.gather(_has_a_pick_of_no, pick)):
        raise OpenChoiceError(
            f"{quote(name)} could be the price of yes, or of each row's pick in "
            f"{quote(pick.name)}. Say which with --price-of yes or --price-of pick."
        )
    if "no" in named and not (columns or "vig" in named or is_of_no(data.roles.get("p", ""))):
        raise UsageError(
            f"{quote(name)} looks like the price of no. Name the price of yes, or if this is it, "
            "add --price-of yes."
        )
    return None


def _has_a_pick_of_no(part: Forecasts, pick: Pick) -> bool:
    is_binary = (part.questions["kind"] == "binary").gather(part.forecasts["question"])
    return (pick.is_no(part) & is_binary).any()
