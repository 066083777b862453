"""What every analysis returns."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import date, time, timedelta
from decimal import Decimal
from typing import Any

import polars as pl

from brierkit.data import Counts, Note
from brierkit.data.accounts import UnansweredNote
from brierkit.engine import ResolvedProtocol


@dataclass(frozen=True, repr=False, eq=False)
class Findings:
    """What an analysis found, as data: rows of figures, their protocol and typed `facts`.

    Findings are not yet worded and cannot show themselves, so an analysis needs no view. Their
    subclass `Result` is the other half: `Result.of` has the view word the facts, and can print
    and plot.
    """

    analysis: str  # names the view that shows it
    rows: pl.DataFrame
    protocol: ResolvedProtocol
    counts: Counts
    notes: list[Note]
    verdict: str = ""  # one plain sentence, which the view fills in
    details: Mapping[str, pl.DataFrame] = field(default_factory=dict)  # further tables, for views
    failed: bool = False  # a gate that the user set was not met
    # The analysis's own record of what it found, from which its view words the verdict.
    facts: object = None

    @property
    def unanswered(self) -> dict[str | None, int]:
        """The number of blank or unreadable answers by each forecaster who has any."""
        notes = [note for note in self.notes if isinstance(note, UnansweredNote)]
        return dict(notes[0].counts) if notes else {}

    def to_dict(self) -> dict[str, Any]:
        """Convert to plain values that make strict JSON: undefined is None, infinite is "inf"."""
        counts = self.counts
        return {
            "protocol": self.protocol.to_dict(),
            "counts": {
                "rows_read": counts.rows_read,
                "rows_used": counts.rows_used,
                "excluded": dict(counts.excluded),
            },
            "rows": _plain(self.rows.to_dicts()),
            "notes": [{"code": note.code, "message": note.message} for note in self.notes],
        }


class LazyDetails(Mapping[str, pl.DataFrame]):
    """Details of which some are given as functions, to be called when a view first reads them."""

    def __init__(self, **tables: pl.DataFrame | Callable[[], pl.DataFrame]) -> None:
        self._tables = tables

    def __getitem__(self, name: str) -> pl.DataFrame:
        table = self._tables[name]
        if not isinstance(table, pl.DataFrame):
            table = self._tables[name] = table()
        return table

    def __iter__(self) -> Iterator[str]:
        return iter(self._tables)

    def __len__(self) -> int:
        return len(self._tables)

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle the tables themselves."""
        return dict, (dict(self),)


def _plain(value: Any) -> Any:
    """Convert a value, and any inside it, to what strict JSON can hold."""
    if isinstance(value, float):
        if math.isnan(value):
            return None
        return value if math.isfinite(value) else str(value)
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_plain(item) for item in value]
    if isinstance(value, date | time):
        return value.isoformat()
    return str(value) if isinstance(value, timedelta | Decimal | bytes) else value
