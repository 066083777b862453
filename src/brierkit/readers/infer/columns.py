"""What a column holds, judged from a bounded sample of rows."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import polars as pl

from brierkit.arrays import Flags, Floats, Ints
from brierkit.readers.infer import headers
from brierkit.readers.infer.given import GivenColumns, expressions_in, with_expressions
from brierkit.readers.infer.headers import LIKELY, UNNAMED
from brierkit.readers.options import ODDS_UNITS, ReadOptions
from brierkit.readers.parse import cells
from brierkit.readers.parse.times import NO_DATE, times
from brierkit.readers.tables import FORECAST_ROLES, QUESTION_ROLES, Sheet, as_text, fold
from brierkit.runtime import cached_property

SAMPLE_ROWS = 1_000
SAMPLE_CELLS = 200_000  # a very wide table gives fewer rows
FEW_ROWS = 60
FIRST_CELLS = 8
LONGEST_LABEL = 200
FEWEST_ANSWERED = 0.05  # of the cells in a column of refusals whose header says nothing
MOST_CLASSES = 20  # in a column that is read word by word
# An object or a list, perhaps cut short. Wording such as "[Work] The launch slips" is neither, and
# a list of objects, such as a history of forecasts, holds no chances of options.
_LIST = re.compile(r"""\{.*|\[\s*["'\[].*|\[[-+.,;%\s\de]*\]?""")


class Column:
    """One column of a sample. Each fact about it is worked out when it is first wanted."""

    def __init__(self, series: pl.Series, options: ReadOptions, meanings: Mapping[str, float]):
        self.name = series.name
        self.series = series
        self.words = frozenset(
            () if headers.is_made_up(self.name) else headers.all_words(self.name)
        )
        self._ranks = headers.ranks(self.name)
        self._options = options
        self._own_meanings = meanings

    def __repr__(self) -> str:
        return f"Column({self.name!r})"

    # Its header

    def rank(self, role: str) -> int:
        """Return how surely its header names a role: 0 is surest."""
        return self._ranks.get(role, UNNAMED)

    def says(self, vocabulary: frozenset[str]) -> bool:
        return not self.words.isdisjoint(vocabulary)

    @cached_property
    def subject(self) -> frozenset[str]:
        return headers.subject(self.name)

    @cached_property
    def is_verdict(self) -> bool:
        return headers.is_verdict(self.name)

    # Its cells as text

    @cached_property
    def labels(self) -> list[str]:
        """Each cell as labels are compared. A blank is an empty text."""
        column = as_text(self.series)
        if not self.series.dtype.is_numeric():
            column = column.str.head(LONGEST_LABEL)
        texts = column.to_list()
        keys = {text: cells.word_key(text or "") for text in set(texts)}
        return ["" if keys[text] in cells.BLANKS else keys[text] for text in texts]

    @cached_property
    def counts(self) -> Counter[str]:
        """How often each label occurs, blanks aside."""
        return Counter(filter(None, self.labels))

    @cached_property
    def classes(self) -> list[str]:
        """Its labels, but for those that say that a result is open or void."""
        return [label for label in self.counts if label not in (*cells.OPEN, *cells.VOID, "tbd")]

    @cached_property
    def first_cells(self) -> list[str]:
        """Its first few filled cells, which settle most questions at little cost."""
        texts = as_text(self.series.drop_nulls().head(FIRST_CELLS)).to_list()
        return [text for text in texts if text and fold(text[:LONGEST_LABEL]) not in NO_DATE]

    @cached_property
    def is_empty(self) -> bool:
        if self.series.dtype.is_numeric() and len(self.filled):  # which spares making text
            return False
        if self.series.dtype.is_nested():
            return self.series.null_count() == len(self.series)
        return not self.first_cells and not self.counts

    def equals(self, label: str) -> Flags:
        return np.array([cell == label for cell in self.labels], bool)

    @cached_property
    def is_lists(self) -> bool:
        """Whether every filled cell is a list or an object."""
        if self.series.dtype.is_nested():
            return True
        if self.series.dtype.is_numeric():
            return False
        if not all(text.lstrip()[0] in "[{" for text in self.first_cells):
            return False
        return bool(self.counts) and all(label[0] in "[{" for label in self.counts)

    @cached_property
    def has_lists(self) -> bool:
        if self.series.dtype != pl.String:
            return self.series.dtype.is_nested()
        return bool(self._numbers.bad.any()) and any(map(_LIST.fullmatch, self.counts))

    @cached_property
    def is_clock(self) -> bool:
        clock = r"(1899-12-3\d )?\d\d?:\d\d[\d:.]* ?([ap]m)?"
        return bool(self.first_cells) and all(
            re.fullmatch(clock, fold(t)) for t in self.first_cells
        )

    @cached_property
    def is_dates(self) -> bool:
        """Whether some of its first cells are whole dates."""
        if self.series.dtype in (pl.Date, pl.Datetime):
            return True
        texts = self.first_cells or [label for label in self.counts if label not in NO_DATE]
        if self.is_clock or not texts:
            return False
        some = pl.Series(texts[:FIRST_CELLS])
        return any(
            times(some, "UTC", day_first=day_first).values.is_not_null().any()
            for day_first in (False, True)
        )

    # Its cells as yes and no

    @cached_property
    def meanings(self) -> Floats:
        """Each cell as an outcome: 1, 0, unresolved, annulled or unknown."""
        if self.series.dtype.is_numeric() and not self._own_meanings:
            values = self.values
            known = np.isin(values, (0, 1)) | np.isnan(values)
            return np.where(known, values, np.where(values == 0.5, cells.ANNULLED, cells.UNKNOWN))
        common = [label for label, _ in self.counts.most_common(MOST_CLASSES)]
        found = {label: cells.meaning(label, self._own_meanings) for label in ["", *common]}
        return np.array([found.get(label, cells.UNKNOWN) for label in self.labels], np.float64)

    @cached_property
    def answers(self) -> Floats:
        """1 for yes, 0 for no, and NaN for anything else."""
        return np.where(np.isfinite(self.meanings), self.meanings, np.nan)

    @cached_property
    def is_yes_no(self) -> bool:
        """Whether it holds yes and no, apart from a few mistakes."""
        decided = np.count_nonzero(np.isfinite(self.meanings))
        unknown = np.count_nonzero(self.meanings == cells.UNKNOWN)
        if not unknown or not decided:
            return bool(decided)
        if self.is_fractions:
            return False
        if self.is_numeric and (len(self.classes) == 2 or self.largest > 1):
            return bool(50 * unknown <= decided)  # such as 1 and 2, or classes 0 to 9
        return bool(decided >= unknown)

    # Its cells as numbers

    @cached_property
    def _numbers(self) -> cells.Numbers:
        series = self.series
        if series.dtype.is_nested() or series.dtype.is_temporal() or not self._has_numbers:
            return cells.Numbers(np.full(len(series), np.nan), np.full(len(series), cells.BAD))
        return cells.numbers(series, unit=self._options.unit)

    @property
    def _has_numbers(self) -> bool:
        """Spare a column of text the cost of parsing each cell."""
        if self.series.dtype.is_numeric():
            return True
        spellings = (cells.number(text, unit=self._options.unit)[1] for text in self.first_cells)
        if not self.first_cells or any(spelling != cells.BAD for spelling in spellings):
            return True
        return bool(as_text(self.series).str.contains(r"^\s*\d*[.,]?\d+\s*%?\s*$").any())

    @property
    def values(self) -> Floats:
        """Each cell's number, or NaN."""
        return self._numbers.values

    @cached_property
    def filled(self) -> Floats:
        """The numbers alone."""
        return self.values[~np.isnan(self.values)]

    @cached_property
    def largest(self) -> float:
        return float(self.filled.max(initial=-np.inf))

    @cached_property
    def is_numeric(self) -> bool:
        """Whether most of its filled cells are numbers, refusals aside."""
        return len(self.filled) > self._unreadable

    @cached_property
    def _unreadable(self) -> int:
        """Count the cells that hold no number. Text among chances is a refusal, and is not counted.

        So a forecaster who mostly refuses is still found.
        """
        bad, numbers = int(np.count_nonzero(self._numbers.bad)), self.filled
        if not bad or not len(numbers) or self.rank("outcome") < UNNAMED:
            return bad
        named = self.rank("p") <= LIKELY and self.rank("question") == UNNAMED
        if not named and len(numbers) < max(2, FEWEST_ANSWERED * bad):
            return bad
        inside = numbers[(numbers >= 0) & (numbers <= 1)]
        fractions = len(inside) >= 0.9 * len(numbers) and (inside % 0.5).any()
        percentages = named and 20 <= self.largest <= 100
        return 0 if fractions or percentages else bad

    @cached_property
    def is_whole(self) -> bool:
        return self.is_numeric and not (self.filled % 1).any()

    @cached_property
    def is_fractions(self) -> bool:
        """Whether it holds numbers from 0 to 1, other than just the 0, 1 and 0.5 of outcomes."""
        if not self.is_numeric:
            return False
        inside = (self.filled >= 0) & (self.filled <= 1 + 1e-9)
        graded = inside & (self.filled % 0.5 != 0)
        marked = self._numbers.spelling == cells.MARKED
        return bool(inside.mean() >= 0.9 and (graded.any() or marked.any()))

    @cached_property
    def is_calls(self) -> bool:
        """Whether it holds small whole numbers: hard calls or classes rather than chances."""
        return self.is_whole and self.largest < 20 and not self.is_fractions

    @cached_property
    def could_be_chances(self) -> bool:
        """Whether its cells could be probabilities in some unit, and most are no mere bounds."""
        most = np.inf if self._options.unit in ODDS_UNITS else 100
        fitting = np.count_nonzero(np.abs(self.filled) <= most)
        cells_filled = len(self.filled) + self._unreadable
        bounds = np.count_nonzero(np.abs(self._numbers.spelling) == cells.BOUND)
        # "Prediction" may as well hold the question, so it needs more than a half.
        share = 0.8 if self.rank("question") < UNNAMED else 0.5
        enough = fitting >= share * cells_filled > 0
        return bool(enough and (2 * bounds <= cells_filled or cells_filled < 3))

    @cached_property
    def chances(self) -> Floats:
        """Its numbers as probabilities, taking bare ones for percentages if many are over 1."""
        bare = cells.is_bare(self._numbers.spelling)
        if 10 * np.count_nonzero(self.filled > 1) > len(self.filled):
            return np.where(bare, self.values / 100, self.values)
        return self.values

    @cached_property
    def counts_rows(self) -> bool:
        top = self.values[:20]
        return len(top) > 1 and top[0] in (0, 1) and bool((np.diff(top) == 1).all())

    @cached_property
    def is_measurement(self) -> bool:
        """Whether it is a quantity such as age, as a model's features are."""
        known = headers.STATISTIC | headers.IDENTIFIER | headers.PERIOD | headers.POINTS
        if (
            self.says(known | headers.TRIAL | {"line", "odds"})
            or self._ranks
            or not self.is_numeric
        ):
            return False
        return not (self.is_fractions or self.is_yes_no or self.counts_rows or self.is_dates)


class Sample:
    """Rows from all along a sheet, with a column for each expression in --col."""

    def __init__(
        self, sheet: Sheet, options: ReadOptions, *, tidy: bool = False, by: Sequence[str] = ()
    ) -> None:
        """In a `tidy` table, only a column with a role's own name plays that role.

        `by` are the columns that the caller will group by, whose purpose is therefore known.
        """
        self.by = {fold(name.partition(":")[0]) for text in by for name in (text, *text.split(","))}
        self.tidy = tidy
        self.sheet = sheet
        self.options = options
        named = GivenColumns.of(options)
        self.given = named.roles_in(sheet.frame.columns)
        self.given_anywhere = frozenset(named.given)
        self.frame = _sampled(sheet.frame)
        self.expressions = expressions_in(self.given, self.frame)
        self._meanings = cells.own_words(options)
        frame = with_expressions(self.frame, self.expressions)
        self._columns = {series.name: self.profile(series) for series in frame}

    def profile(self, series: pl.Series) -> Column:
        return Column(series, self.options, self._meanings)

    def __getitem__(self, name: str) -> Column:
        return self._columns[name]

    def __contains__(self, name: str) -> bool:
        return name in self._columns

    def __iter__(self) -> Iterator[Column]:
        """Go through the sheet's own columns that may play a role."""
        for name in self.frame.columns:
            if not self.tidy or name in (*FORECAST_ROLES, *QUESTION_ROLES):
                yield self._columns[name]

    def __len__(self) -> int:
        return self.frame.height

    @property
    def is_whole(self) -> bool:
        """Whether it has every row of the sheet."""
        return len(self) == self.sheet.frame.height

    @cached_property
    def free(self) -> list[Column]:
        """The columns to which --col gives no role."""
        taken = {name for names in self.given.values() for name in names}
        return [column for column in self if column.name not in taken]

    @cached_property
    def measurements(self) -> list[Column]:
        return [c for c in self.free if c.is_measurement and fold(c.name) not in self.by]


def holds_chances(series: pl.Series) -> bool:
    """Say whether a column could be read as probabilities, or as lists of them."""
    column = Column(_sampled(series.to_frame()).to_series(), ReadOptions(), {})
    return column.is_lists or column.could_be_chances


def first_zeros(frame: pl.DataFrame) -> Ints:
    """Find the first 0 in each column that may hold classes, which shows that they count from 0.

    Among a thousand classes, a sample could well miss it.
    """
    has_lists = any(dtype.is_nested() for dtype in frame.dtypes)
    rows: list[int] = []
    for name, dtype in frame.schema.items():
        named = "outcome" in headers.ranks(name) and (dtype.is_numeric() or dtype == pl.String)
        if named or (has_lists and dtype.is_integer()):
            zero = "0" if dtype == pl.String else 0
            rows.append((frame[name] == zero).arg_max() or 0)
    return np.array(rows, np.int64)


def _sampled(frame: pl.DataFrame) -> pl.DataFrame:
    """Take the first rows, rows from all along, and some filled cells of each sparse column."""
    size = max(FEW_ROWS, min(SAMPLE_ROWS, SAMPLE_CELLS // max(frame.width, 1)))
    if frame.height <= size:
        return frame
    # Random steps, since even ones could fall on the same member of each group of rows.
    spread = np.random.default_rng(0).integers(0, frame.height, size - size // 5)
    rows = [np.arange(size // 5), spread, first_zeros(frame)]
    sparse = [c for c in frame if 10 * c.null_count() > 9 * frame.height]
    for column in sparse[:FEW_ROWS]:
        rows.append(column.is_not_null().arg_true().head(FEW_ROWS).to_numpy())
    return frame[np.unique(np.concatenate(rows))]
