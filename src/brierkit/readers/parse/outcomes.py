"""Parse each question's outcome, whose meaning depends on the kind of its forecasts."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from brierkit.arrays import Flags, Floats, marked, select
from brierkit.errors import Problem, listing
from brierkit.readers.infer import headers, shapes
from brierkit.readers.options import AmbiguityError
from brierkit.readers.parse import cells
from brierkit.readers.parse.cells import ANNULLED, UNKNOWN
from brierkit.readers.parse.choices import Vectors
from brierkit.readers.parse.questions import BINARY, OPTIONS, QUANTILE, QuestionData
from brierkit.readers.parse.rows import ForecastRows, RowStatus
from brierkit.readers.tables import Table, as_text, distinct, tidy_text
from brierkit.runtime import cached_property

Words = Mapping[str, float]
Aliases = Mapping[str, int]  # an option's position, by each name that an outcome may give it


@dataclass(frozen=True)
class _OptionSet:
    """A list of options, indexed once, since a thousand classes have as many outcomes."""

    labels: tuple[str, ...]
    aliases: Aliases | None  # if the options came as columns

    @classmethod
    def of(cls, labels: Sequence[str], named: Mapping[tuple[str, ...], Aliases]) -> "_OptionSet":
        return cls(tuple(labels), named.get(tuple(labels)))

    @cached_property
    def by_label(self) -> Aliases:
        return _first_places(self.labels)

    @cached_property
    def by_key(self) -> Aliases:
        return _first_places([cells.word_key(label or "") for label in self.labels])

    @cached_property
    def has_numbers(self) -> bool:
        return any(map(str.isdecimal, self.by_key))


def _first_places(names: Sequence[str]) -> Aliases:
    """Map each name to the position at which it first occurs."""
    return {names[place]: place for place in reversed(range(len(names)))}


def read_outcomes(
    questions: QuestionData, vectors: Vectors, wide: Sequence[Table], refused: Flags
) -> None:
    """Read each question's outcome.

    `wide` are the tables that have a column for each option. On the `refused` questions, an
    answer that nobody marked is wrong.
    """
    row_status = questions.row_status
    if not len(row_status) or not ("outcome" in row_status or "status" in row_status):
        return
    column, kind = row_status.column("outcome"), select(vectors.kinds, questions.question)
    words, outcomes = cells.own_words(questions.read_options), np.full(len(row_status), np.nan)

    def store(these: Flags, found: Floats, reason: str | Callable[[int], str], remedy: str) -> None:
        """Record the outcomes of these rows, and reject those that were not understood."""
        outcomes[slice(None) if these.all() else these] = found
        row_status.reject(outcomes == UNKNOWN, "outcome", reason, remedy)

    if (numeric := kind >= QUANTILE).any():
        read = row_status.amounts("outcome")
        found = np.where(read.bad, UNKNOWN, read.values)
        worded = numeric & (read.bad | bool(words))
        said = _statuses(column.filter(worded), words)
        found[worded] = np.where(said == UNKNOWN, found[worded], said)
        remedy = "Write it like 1234.5, or leave it empty until it is known."
        store(numeric, found[numeric], "is not clearly a number", remedy)
    if (binary := kind == BINARY).any():
        found = cells.meanings(column if binary.all() else column.filter(binary), words)
        remedy = "Say what it means with --yes, --no or --annulled, or correct it."
        if (found == UNKNOWN).any() and _holds_many_numbers(column.filter(binary)):
            remedy = "Say what p is the chance of, as in --col 'outcome=COLUMN > 0'."
        store(binary, found, "is neither yes nor no", remedy)
    if (chosen := kind == OPTIONS).any():
        named = {
            questions.read_options.labels or table.headers: shapes.aliases(table.headers)
            | {label: place for place, label in enumerate(table.aliases)}
            for table in wide
        }
        remedy = "Correct it, or give the options' labels in order with --options, or --annulled."
        if any(len(some) == 2 for some in named) and not questions.read_options.labels:
            remedy += " If 1 means the first of two columns, give --options 1,0."
        store(
            chosen,
            _positions(column.filter(chosen), questions.question[chosen], vectors, named, words),
            lambda row: f"is not one of {listing(vectors.labels.of(questions.question[row]))}",
            remedy,
        )
    if refused.any():
        _mark_wrong(outcomes, column, questions, refused)
    if "status" in row_status:
        _apply_status(row_status, outcomes, binary, words)
    questions.merge("outcome", pl.Series(outcomes, nan_to_null=True))


def _mark_wrong(
    outcomes: Floats, column: pl.Series, questions: QuestionData, refused: Flags
) -> None:
    """Give the outcome no to each refused question whose outcome is blank in all of its rows."""
    text = tidy_text(column).str.to_lowercase().fill_null("")
    given = marked(questions.question[~text.is_in(cells.BLANKS).to_numpy()], questions.size)
    outcomes[(refused & ~given).take(questions.question)] = 0


def _holds_many_numbers(column: pl.Series) -> bool:
    """Say whether a column starts with so many different numbers that it must be a measurement."""
    return len(set(as_text(column.head(100)).cast(pl.Float64, strict=False))) > 5


def _apply_status(row_status: RowStatus, outcomes: Floats, binary: Flags, words: Words) -> None:
    """Mark outcomes as unresolved or annulled where the status column says so.

    An unticked box beside an open question thus does not count as no. A status such as "draw"
    changes nothing.
    """
    status = row_status.column("status")
    text = tidy_text(status).str.to_lowercase().fill_null("")
    flagged = row_status.per_row(lambda t, _: headers.is_resolved_flag(t.columns.get("status", "")))
    waiting = text.is_in(cells.OPEN).to_numpy() | (flagged & (cells.meanings(status, {}) == 0))
    reason, remedy = "stands beside the outcome yes", "Correct it, or give --col status=."
    # A side that leads a match in play has not won it, and that is nobody's mistake.
    stated = row_status.per_row(lambda table, _: not (table.claim and table.claim.derived))
    row_status.reject(waiting & binary & stated & (outcomes == 1), "status", reason, remedy)
    outcomes[waiting] = np.nan
    void = [*cells.VOID, *(word for word, means in words.items() if means == ANNULLED)]
    outcomes[text.is_in(void).to_numpy()] = ANNULLED


def _status_of_word(key: str, words: Words) -> float:
    """Return `UNRESOLVED` or `ANNULLED` if a word means that, and otherwise `UNKNOWN`."""
    found = words.get(key, cells.WORDS.get(key, UNKNOWN))
    return UNKNOWN if np.isfinite(found) else found


def _statuses(column: pl.Series, words: Words) -> Floats:
    """Apply `_status_of_word` to each cell."""
    codes, first = distinct(column)
    found = [
        _status_of_word(cells.word_key(text or ""), words) for text in as_text(column.gather(first))
    ]
    return np.array(found, np.float64).take(codes)


def _positions(
    outcomes: pl.Series,
    question: np.ndarray,
    vectors: Vectors,
    named: Mapping[tuple[str, ...], Aliases],
    words: Words,
) -> Floats:
    """Find each outcome's position among its question's options, once for each distinct case."""
    lists = vectors.labels.lists
    same, examples = distinct(lists.list.join("\0"))
    option_set = same.take(vectors.labels.place)
    label_sets = [_OptionSet.of(labels or (), named) for labels in lists.gather(examples).to_list()]
    setting = (option_set.astype(np.int64) * 2 + vectors.by_position).take(question)
    spelled, spellings = distinct(outcomes)
    codes, first = distinct(pl.Series(setting * len(spellings) + spelled))
    cases = zip(
        as_text(outcomes.gather(first)),
        [label_sets[number] for number in option_set[question[first]]],
        vectors.by_position[question[first]],
        strict=True,
    )
    found = [_position(text or "", options, ordered, words) for text, options, ordered in cases]
    return np.array(found, np.float64).take(codes)


def _position(text: str, options: _OptionSet, ordered: bool, words: Words) -> float:
    """Return an outcome's position among the options."""
    count, aliases = len(options.labels), options.aliases
    if text.startswith(shapes.POSITION) and text[1:].isdecimal() and len(text) < 9:
        return int(text[1:]) if ordered and int(text[1:]) < count else UNKNOWN
    key = cells.word_key(text)
    if words.get(key) == ANNULLED:
        return ANNULLED
    if text and text in options.by_label:
        return options.by_label[text]
    keys = options.by_key
    if key and key in keys:
        return keys[key]
    if aliases and key in aliases:
        return aliases[key]
    said = cells.meaning(key, words)
    is_yes_no = count == 2 and keys.keys() == {"no", "yes"}
    if is_yes_no and np.isfinite(said) and not (ordered and key.isdecimal()):
        return keys["yes" if said else "no"]
    if key.isdecimal() and len(key) < 9 and ordered and not options.has_numbers:
        # With two columns, 1 could be the second of them or "yes, the first".
        clear = not (aliases and count == 2)
        return int(key) if clear and int(key) < count else UNKNOWN
    # Among three or more options a draw is likely to be one of them, under another label.
    return UNKNOWN if key in ("draw", "tie", "tied") and count > 2 else _status_of_word(key, words)


def check_verdicts(
    forecasts: RowStatus, rows: ForecastRows, questions: QuestionData, vectors: Vectors
) -> None:
    """Raise `AmbiguityError` if "right" or "wrong" judges a forecast under 50%.

    On a 10% forecast, "right" may mean that the event happened or that it did not.
    """
    row_status = questions.row_status
    if (
        all(dialect.options.verdict for _, dialect in row_status.tables)
        or "outcome" not in row_status
    ):
        return
    column = row_status.column("outcome")
    headed = row_status.per_row(
        lambda table, _: headers.is_verdict(table.columns.get("outcome", ""))
    )
    if column.dtype.is_numeric() and not headed.any():
        return
    codes, first = distinct(column)
    words = cells.own_words(questions.read_options)
    keys = [cells.word_key(text or "").strip("*_.! ") for text in as_text(column.gather(first))]
    own = np.array([key in words for key in keys], bool).take(codes)
    verdicts = list(cells.VERDICTS)
    if questions.has_sides:  # beside a pick, a win is the pick's
        verdicts += cells.WINS + cells.LOSSES
    judged = np.array([key in verdicts for key in keys], bool).take(codes)
    unspecified = row_status.per_row(lambda _, dialect: not dialect.options.verdict)
    unsure = (judged | headed) & ~own & unspecified & row_status.live
    if unsure.any():
        leaning_no = _leaning_no(forecasts, rows, questions, vectors)
        unsure &= np.isfinite(cells.meanings(column, words)) & leaning_no.take(questions.question)
    if unsure.any():
        table, cell = row_status.locate(int(unsure.argmax()))
        place = cell["file"][0], cell["row"][0], table.columns.get("outcome")
        remedy = (
            "Give --verdict happened if it says that the event took place, or --verdict correct "
            "if it says that the forecast leaned the right way."
        )
        raise AmbiguityError(
            "Right and wrong can mean two things where a forecast is under 50%.",
            [Problem(*place, as_text(cell["outcome"])[0], "judges such a forecast", remedy)],
            [{"verdict": "happened"}, {"verdict": "correct"}],
        )


def _leaning_no(
    row_status: RowStatus, rows: ForecastRows, questions: QuestionData, vectors: Vectors
) -> Flags:
    """Mark the yes/no questions that have a forecast under 50%."""
    found = np.zeros(questions.size, bool)
    if "p" in rows.numbers:
        found[rows.question[row_status.live & (rows.numbers["p"] < 0.5)]] = True
    return np.asarray(found & (vectors.kinds == BINARY))
