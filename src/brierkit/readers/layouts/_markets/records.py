"""The records that every venue's replies are read into, and helpers for parsing them."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from operator import itemgetter
from typing import Any, Self

import numpy as np
import polars as pl

from brierkit.arrays import Flags, Floats
from brierkit.errors import BrierkitError, InputError
from brierkit.readers.files.documents import parse_json
from brierkit.readers.files.sources import File
from brierkit.readers.layouts._shapes import MALFORMED, ShapeError, explain
from brierkit.readers.tables import Positions

NEWEST_FORMAT = 1
FIRST_SECOND, LAST_SECOND = 5e8, 7e9  # 1985 and 2191; dates outside them mean "none" or "never"
# Tags have no order, so a market's category is the first of these that it has.
BROAD = (
    *("sports", "crypto", "politics", "geopolitics", "economics", "economy", "finance"),
    *("business", "technology", "tech", "ai", "science", "weather", "culture", "pop-culture"),
    *("entertainment", "world"),
)


@dataclass(frozen=True)
class Prices:
    """A market's price history, as parallel arrays.

    `time` is when a price became known, in seconds. NaN in `p` means that there is no price from
    then on. A group's `p` has a column for each option.
    """

    time: Floats
    p: Floats
    liquidity: Floats
    rows: Floats  # how many of the input's records each stands for
    # Where they differ from `p`: what no and yes, or each option, cost to buy, in a column each.
    contracts: Floats | None = None

    @classmethod
    def of(
        cls,
        time: Floats,
        p: Floats,
        liquidity: Floats | float = np.nan,
        contracts: Floats | None = None,
    ) -> Self:
        """Check that prices and times are in range, and sort them by time."""
        if ((p < 0) | (p > 1)).any() or not ((time > FIRST_SECOND) & (time < LAST_SECOND)).all():
            raise ShapeError("a price or its time is out of range")
        prices = cls(time, p, np.zeros(len(p)) + liquidity, np.ones(len(p)), contracts)
        if (time[1:] < time[:-1]).any():
            return prices.take(np.argsort(time, kind="stable"))
        return prices

    def take(self, rows: Flags | Positions | slice) -> Self:
        """Return the prices at these positions."""
        contracts = None if self.contracts is None else self.contracts[rows]
        return type(self)(
            self.time[rows], self.p[rows], self.liquidity[rows], self.rows[rows], contracts
        )

    def contract_prices(self) -> Floats:
        """Return what each outcome cost to buy. Without quotes, that is its probability."""
        if self.contracts is None:
            return np.column_stack([1 - self.p, self.p])
        return self.contracts

    def __len__(self) -> int:
        return len(self.time)

    @property
    def step(self) -> float:
        """The usual time from one price to the next, or 0."""
        steps = np.diff(np.unique(self.time))
        return float(np.median(steps)) if len(steps) else 0


NO_PRICES = Prices.of(np.empty(0), np.empty(0))


@dataclass
class Market:
    """A yes/no market; or, with `options`, an exclusive group. Times are in seconds."""

    id: str
    file: str
    title: str | None
    outcome: str | None  # yes, no, an option, or None if it is unresolved or void
    void: str | None  # why it is annulled
    opens: float | None
    closes: float | None  # as scheduled; None where the venue has overwritten that
    ends: float | None  # when trading really stopped
    prices: Prices = NO_PRICES
    event: str | None = None
    category: str | None = None
    volume: float | None = None
    label: str | None = None  # its name among its siblings, or the side that is priced
    aliases: Sequence[str | None] = ()
    group: str | None = None  # the exclusive group, if all of it is at hand
    group_title: str | None = None
    is_other: bool = False  # it stands for every option that is not listed yet
    options: list[str] | None = None
    raw_sums: Floats | None = None

    def __post_init__(self) -> None:
        """Check the ids, repair the text, and drop a close that is not after the opening."""
        if not all(isinstance(name, str | None) for name in (self.id, self.group, *self.aliases)):
            raise ShapeError("an id is not text")
        self.title, self.label, self.group_title, self.category = (
            # A title that was cut short may end in half an emoji.
            text and str(text).encode(errors="replace").decode()
            for text in (self.title, self.label, self.group_title, self.category)
        )
        if self.closes is not None and self.closes <= (self.opens or 0):
            self.closes = None


@dataclass
class VenueMarkets:
    """The markets read from one venue, with counts of what was left out or needs a note."""

    venue: str
    markets: list[Market] = field(default_factory=list)
    excluded: Counter[str] = field(default_factory=Counter)
    sampling: Counter[str] = field(default_factory=Counter)  # markets, by what their prices are
    remarks: Counter[str] = field(default_factory=Counter)  # markets, by the code of a note
    set_aside: dict[str, str] = field(default_factory=dict)  # market: why
    not_due: set[str] = field(default_factory=set)  # markets that `fetch` left out of a listing
    broken_groups: set[str] = field(default_factory=set)  # those that lost a member
    attachments: dict[str, pl.DataFrame] = field(default_factory=dict)

    @contextmanager
    def set_aside_on_error(self, name: object, file: str, group: object = None) -> Iterator[None]:
        """Set a market aside if its record is malformed, so that the rest can be read."""
        try:
            yield
        except BrierkitError:
            raise
        except MALFORMED as error:
            self.broken_groups.add(str(group))
            self.set_aside[str(name or file)] = (
                f"In {file}, it is not in the documented form: {explain(error)}."
            )

    def documents(self, files: Sequence[File]) -> Iterator[tuple[File, Any, dict[str, Any] | None]]:
        """Yield each file, its replies, and its whole document if `fetch` wrote it.

        Files are parsed one at a time and not cached, since a folder may hold thousands.
        """
        for file in files:
            document = parse_json(file.name, file.utf8)
            if not isinstance(document, dict) or "brierkit_markets" not in document:
                yield file, document if isinstance(document, list) else [document], None
                continue
            if document["brierkit_markets"] not in range(1, NEWEST_FORMAT + 1):
                raise InputError(f"{file.name} was saved by a newer brierkit. Upgrade to read it.")
            with self.set_aside_on_error(None, file.name):
                self.set_aside |= {
                    name: str(why) for name, why in document.get("failed", {}).items()
                }
                self.not_due.update(document.get("not_due", []))
            if isinstance(replies := document.get("replies"), list):
                yield file, replies, document


def seconds(text: object) -> float | None:
    """Convert an ISO time or milliseconds to seconds. Return None if it is missing or absurd."""
    if isinstance(text, int | float):
        value = text / 1000
    else:
        try:
            moment = datetime.fromisoformat(str(text))
        except ValueError:
            return None
        value = (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
    return value if FIRST_SECOND < value < LAST_SECOND else None


def names_in(file: File) -> list[str]:
    """Return the ids that a file's name may hold, with the likeliest first."""
    stem = file.stem.rpartition("/")[2]
    # Numbers come longest first, since only a token says which side is priced.
    numbers = sorted(re.findall(r"0x\w{64}|\d{5,}", stem), key=len, reverse=True)
    return [stem, *numbers, *re.split(r"[_ ]", stem), *re.split(r"[_. ]", stem)]


def column(records: Sequence[Any], key: str) -> Floats:
    """Return one key of every record as an array, raising if any value is missing."""
    values = np.fromiter(map(itemgetter(key), records), np.float64, len(records))
    if np.isnan(values).any():
        raise ShapeError(f"a record has no '{key}'")
    return values


def number(value: Any) -> float | None:
    """Convert a value to a float, or a blank to None."""
    return None if value in (None, "") else float(value)


def slug(words: str) -> str:
    """Convert "Pop Culture" to "pop-culture"."""
    return "-".join(words.lower().split())


def category(tags: Sequence[str], asked: str | None = None) -> str | None:
    """Choose one of a market's tags: the one `asked` for, a broad one, or the first by name."""
    names = [slug(tag).removesuffix("-default") for tag in [asked or "", *tags]]
    tagged = [name for name in names[1:] if name not in ("", "all")]
    return next((name for name in (names[0], *BROAD) if name in tagged), min(tagged, default=None))


def width_words(length: float) -> str:
    """Describe a length in seconds, such as "3-hour"."""
    size, unit = next(
        (size, unit)
        for size, unit in ((86_400, "day"), (3_600, "hour"), (60, "minute"), (1, "second"))
        if length >= 0.95 * size or size == 1
    )
    return f"{round(length / size)}-{unit}"
