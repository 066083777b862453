"""Counts and notes: what every result says about how it was made."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from brierkit.errors import quote

MOST_NAMED = 10  # forecasters in a note


@dataclass(frozen=True)
class Note:
    """Something the reader should know. `code` is stable; the wording of `message` is not."""

    code: str
    message: str


@dataclass(frozen=True)
class CountedNote(Note):
    """A note about some number of things, which parts of a large input can add up."""

    count: int
    noun: str
    text: str  # in which the first {} stands for the count and its noun

    @classmethod
    def of(cls, code: str, count: int, noun: str, text: str) -> "CountedNote":
        """Build the note, putting the count and its noun into `text`."""
        return cls(code, text.replace("{}", plural(count, noun), 1), count, noun, text)


@dataclass(frozen=True)
class UnansweredNote(Note):
    """How many answers of each forecaster were blank or unreadable."""

    counts: tuple[tuple[str | None, int], ...]  # the most first; None is a nameless forecaster
    scored: bool  # as equal chances

    @classmethod
    def of(cls, counts: Mapping[str | None, int], scored: bool) -> "UnansweredNote":
        """Build the note, naming the forecasters with the most."""
        ranked = tuple(sorted(counts.items(), key=lambda item: (-item[1], item[0] or "")))
        each = [f"{n:,} by {quote(name)}" for name, n in ranked[:MOST_NAMED] if name is not None]
        if len(ranked) > MOST_NAMED:
            each.append(f"and more by {plural(len(ranked) - MOST_NAMED, 'other')}")
        answers = plural(sum(counts.values()), "blank or unreadable answer")
        if each:
            answers += f" ({', '.join(each)})"
        if scored:
            return cls("unanswered", f"Read {answers} as equal chances.", ranked, scored)
        message = f"Left out {answers}. --unanswered uniform scores them as equal chances."
        return cls("unanswered", message, ranked, scored)


def merged_notes(notes: Iterable[Note]) -> tuple[Note, ...]:
    """Keep the first note of each code, adding up the counts of counted notes."""
    merged: dict[str, Note] = {}
    for note in notes:
        first = merged.get(note.code)
        if isinstance(first, CountedNote) and isinstance(note, CountedNote):
            merged[note.code] = first.of(
                note.code, first.count + note.count, first.noun, first.text
            )
        if isinstance(first, UnansweredNote) and isinstance(note, UnansweredNote):
            counts = Counter(dict(first.counts)) + Counter(dict(note.counts))
            merged[note.code] = first.of(counts, first.scored)
        merged.setdefault(note.code, note)
    return tuple(merged.values())


@dataclass(frozen=True)
class Counts:
    """Where the input's rows went. Each is either used or excluded for exactly one reason."""

    rows_read: int = 0
    excluded: Mapping[str, int] = field(default_factory=dict)

    @property
    def rows_used(self) -> int:
        """The number of rows that were not excluded."""
        return self.rows_read - sum(self.excluded.values())

    def __add__(self, other: "Counts") -> "Counts":
        excluded = Counter(self.excluded) + Counter(other.excluded)
        return Counts(self.rows_read + other.rows_read, dict(sorted(excluded.items())))

    def excluding(self, **rows: int) -> "Counts":
        """Exclude more rows, given by reason."""
        return self + Counts(0, rows)


def plural(count: int, noun: str) -> str:
    """Write a count with its noun, such as "1 row" or "1,200 rows"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
