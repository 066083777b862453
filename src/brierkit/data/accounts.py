"""Counts and notes: what every result says about how it was made."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Note:
    """Something the reader should know. `code` is stable; the wording of `message` is not."""

    code: str
    message: str


@dataclass(frozen=True)
class Counts:
    """Where the input's rows went. Each is either used or excluded for exactly one reason."""

    rows_read: int = 0
    excluded: Mapping[str, int] = field(default_factory=dict)

    @property
    def rows_used(self) -> int:
        return self.rows_read - sum(self.excluded.values())

    def __add__(self, other: "Counts") -> "Counts":
        excluded = Counter(self.excluded) + Counter(other.excluded)
        return Counts(self.rows_read + other.rows_read, dict(sorted(excluded.items())))

    def excluding(self, **rows: int) -> "Counts":
        return self + Counts(0, rows)


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
