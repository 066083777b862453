"""Lists of numbers of any length, as flat arrays."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from brierkit.arrays import Flags, Floats
from brierkit.readers.tables import Positions


@dataclass
class Ragged:
    """A list of numbers for each row, end to end."""

    values: Floats
    sizes: Positions

    @classmethod
    def empty(cls, rows: int) -> "Ragged":
        """Make an empty list for each of so many rows."""
        return cls(np.empty(0), np.zeros(rows, np.int64))

    @property
    def owner(self) -> Positions:
        """The row that each value belongs to."""
        return np.repeat(np.arange(len(self.sizes)), self.sizes)

    def sums(self) -> Floats:
        """Add up each row's values in turn. Another order would move stored plans' last digits."""
        return np.asarray(np.bincount(self.owner, self.values, len(self.sizes)), np.float64)

    def any(self, marked: Flags) -> Flags:
        """Mark the rows that have a marked value."""
        found = np.zeros(len(self.sizes), bool)
        if marked.any():
            found[self.owner[marked]] = True
        return found

    def filter(self, keep: Flags, *, blank: bool = False) -> "Ragged":
        """Keep only the marked rows. With `blank` the others stay, as empty lists."""
        sizes = np.where(keep, self.sizes, 0) if blank else self.sizes[keep]
        if sizes.sum() == len(self.values):  # only empty lists go
            return Ragged(self.values, sizes)
        return Ragged(self.values[np.repeat(keep, self.sizes)], sizes)

    def series(self) -> pl.Series:
        """Convert to a Polars list column."""
        return as_lists(pl.Series(self.values, dtype=pl.Float64), self.sizes)


def as_lists(flat: pl.Series, sizes: Positions) -> pl.Series:
    """Cut a flat column into lists of these sizes. An empty list becomes null."""
    width = int(sizes.max(initial=0))
    if width and (sizes == width).all() and not flat.dtype.is_nested():
        return flat.reshape((-1, width)).arr.to_list()
    owner = pl.Series(np.repeat(np.arange(len(sizes)), sizes)).set_sorted()
    lists = pl.DataFrame({"row": owner, "items": flat}).group_by("row", maintain_order=True)
    places = pl.Series(np.cumsum(sizes > 0) - 1).set(pl.Series(sizes == 0), None)
    return lists.agg("items")["items"].gather(places).rename(flat.name)


def interleaved(lists: list[Ragged]) -> Ragged | None:
    """Merge sets of lists that fill different rows. Return None if there are none."""
    if len(lists) < 2:
        return lists[0] if lists else None
    order = np.argsort(np.concatenate([some.owner for some in lists]), kind="stable")
    values = np.concatenate([some.values for some in lists])
    return Ragged(values[order], np.sum([some.sizes for some in lists], axis=0))
