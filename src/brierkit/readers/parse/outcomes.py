"""What each question's outcome means, which depends on the kind of its forecasts."""

import functools
from collections.abc import Callable, Mapping, Sequence

import numpy as np
import polars as pl

from brierkit.arrays import Flags, Floats
from brierkit.errors import Problem, listing
from brierkit.readers.infer import headers, shapes
from brierkit.readers.options import AmbiguityError
from brierkit.readers.parse import cells
from brierkit.readers.parse.cells import ANNULLED, UNKNOWN
from brierkit.readers.parse.choices import Vectors
from brierkit.readers.parse.questions import BINARY, OPTIONS, QUANTILE, Facts
from brierkit.readers.parse.rows import Ledger, Rows
from brierkit.readers.tables import Table, as_text, distinct, tidy_text

Words = Mapping[str, float]
Aliases = Mapping[str, int]  # an option's position, by each name that an outcome may give it


def read_outcomes(facts: Facts, vectors: Vectors, wide: Sequence[Table]) -> None:
    """Read each question's outcome. `wide` are the tables that have a column for each option."""
    ledger = facts.ledger
    if not len(ledger) or not ("outcome" in ledger or "status" in ledger):
        return
    column, kind = ledger.column("outcome"), vectors.kinds.take(facts.question)
    words, outcomes = cells.own_words(facts.reading), np.full(len(ledger), np.nan)

    def store(these: Flags, found: Floats, reason: str | Callable[[int], str], remedy: str) -> None:
        outcomes[these] = found
        ledger.reject(outcomes == UNKNOWN, "outcome", reason, remedy)

    if (numeric := kind >= QUANTILE).any():
        read = ledger.numbers("outcome")
        found = np.where(read.bad, UNKNOWN, read.values)
        worded = numeric & (read.bad | bool(words))
        said = _statuses(column.filter(worded), words)
        found[worded] = np.where(said == UNKNOWN, found[worded], said)
        remedy = "Write it like 1234.5, or leave it empty until it is known."
        store(numeric, found[numeric], "is not clearly a number", remedy)
    if (binary := kind == BINARY).any():
        found = cells.meanings(column if binary.all() else column.filter(binary), words)
        remedy = "Say what it means with --yes, --no or --annulled, or correct it."
        if len(set(as_text(column.filter(binary).head(100)).cast(pl.Float64, strict=False))) > 5:
            remedy = "Say what p is the chance of, as in --col 'outcome=COLUMN > 0'."
        store(binary, found, "is neither yes nor no", remedy)
    if (chosen := kind == OPTIONS).any():
        named = {
            facts.reading.labels or table.headers: shapes.aliases(table.headers)
            | {label: place for place, label in enumerate(table.aliases)}
            for table in wide
        }
        remedy = "Correct it, or give the options' labels in order with --options, or --annulled."
        if any(len(some) == 2 for some in named) and not facts.reading.labels:
            remedy += " If 1 means the first of two columns, give --options 1,0."
        store(
            chosen,
            _positions(column.filter(chosen), facts.question[chosen], vectors, named, words),
            lambda row: (
                f"is not one of {listing(vectors.options[int(facts.question[row])].to_list())}"
            ),
            remedy,
        )
    if "status" in ledger:
        _apply_status(ledger, outcomes, binary, words)
    facts.merge("outcome", pl.Series(outcomes, nan_to_null=True))


def _apply_status(ledger: Ledger, outcomes: Floats, binary: Flags, words: Words) -> None:
    """An unticked box beside an open question is no "no". A status such as "draw" says nothing."""
    status = ledger.column("status")
    text = tidy_text(status).str.to_lowercase().fill_null("")
    flagged = ledger.per_row(lambda t, _: headers.is_resolved_flag(t.columns.get("status", "")))
    waiting = text.is_in(cells.OPEN).to_numpy() | (flagged & (cells.meanings(status, {}) == 0))
    reason, remedy = "stands beside the outcome yes", "Correct it, or give --col status=."
    # A side that leads a match in play has not won it, and that is nobody's mistake.
    stated = ledger.per_row(lambda table, _: not (table.claim and table.claim.derived))
    ledger.reject(waiting & binary & stated & (outcomes == 1), "status", reason, remedy)
    outcomes[waiting] = np.nan
    void = [*cells.VOID, *(word for word, means in words.items() if means == ANNULLED)]
    outcomes[text.is_in(void).to_numpy()] = ANNULLED


def _status(key: str, words: Words) -> float:
    """Unresolved or annulled, if a word says so."""
    found = words.get(key, cells.WORDS.get(key, UNKNOWN))
    return UNKNOWN if np.isfinite(found) else found


def _statuses(column: pl.Series, words: Words) -> Floats:
    codes, first = distinct(column)
    found = [_status(cells.word_key(text or ""), words) for text in as_text(column.gather(first))]
    return np.array(found, np.float64).take(codes)


def _positions(
    outcomes: pl.Series,
    question: np.ndarray,
    vectors: Vectors,
    named: Mapping[tuple[str, ...], Aliases],
    words: Words,
) -> Floats:
    """Each outcome's position among its question's options, found once for each distinct case."""
    option_set, examples = distinct(vectors.options.list.join("\0"))
    label_sets = [tuple(labels or ()) for labels in vectors.options.gather(examples).to_list()]
    setting = (option_set.astype(np.int64) * 2 + vectors.by_position).take(question)
    spelled, spellings = distinct(outcomes)
    codes, first = distinct(pl.Series(setting * len(spellings) + spelled))
    cases = zip(
        as_text(outcomes.gather(first)),
        [label_sets[number] for number in option_set[question[first]]],
        vectors.by_position[question[first]],
        strict=True,
    )
    found = [
        _position(text or "", labels, ordered, named.get(labels), words)
        for text, labels, ordered in cases
    ]
    return np.array(found, np.float64).take(codes)


def _position(
    text: str, labels: tuple[str, ...], ordered: bool, aliases: Aliases | None, words: Words
) -> float:
    """Return an outcome's position. There are `aliases` if the options came as columns."""
    if text.startswith(shapes.POSITION) and text[1:].isdecimal() and len(text) < 9:
        return int(text[1:]) if ordered and int(text[1:]) < len(labels) else UNKNOWN
    key = cells.word_key(text)
    if words.get(key) == ANNULLED:
        return ANNULLED
    if text and text in labels:
        return labels.index(text)
    keys = _label_keys(labels)
    if key and key in keys:
        return keys.index(key)
    if aliases and key in aliases:
        return aliases[key]
    said = cells.meaning(key, words)
    if sorted(keys) == ["no", "yes"] and np.isfinite(said) and not (ordered and key.isdecimal()):
        return keys.index("yes" if said else "no")
    if key.isdecimal() and len(key) < 9 and ordered and not any(map(str.isdecimal, keys)):
        # With two columns, 1 could be the second of them or "yes, the first".
        clear = not (aliases and len(labels) == 2)
        return int(key) if clear and int(key) < len(labels) else UNKNOWN
    # Among three or more options a draw is likely to be one of them, under another label.
    return UNKNOWN if key in ("draw", "tie", "tied") and len(keys) > 2 else _status(key, words)


@functools.lru_cache(maxsize=8)
def _label_keys(labels: tuple[str, ...]) -> tuple[str, ...]:
    """The labels as they are compared. A thousand classes have as many outcomes to look up."""
    return tuple(cells.word_key(label or "") for label in labels)


def check_verdicts(forecasts: Ledger, rows: Rows, facts: Facts, vectors: Vectors) -> None:
    """On a 10% forecast, "right" may mean that the event happened or that it did not."""
    ledger = facts.ledger
    if all(how.reading.verdict for _, how in ledger.parts) or "outcome" not in ledger:
        return
    column = ledger.column("outcome")
    headed = ledger.per_row(lambda table, _: headers.is_verdict(table.columns.get("outcome", "")))
    if column.dtype.is_numeric() and not headed.any():
        return
    codes, first = distinct(column)
    words = cells.own_words(facts.reading)
    keys = [cells.word_key(text or "").strip("*_.! ") for text in as_text(column.gather(first))]
    own = np.array([key in words for key in keys], bool).take(codes)
    # Beside a pick, a win is the pick's.
    verdicts = [*cells.VERDICTS, *(cells.WINS + cells.LOSSES) * facts.sided]
    judged = np.array([key in verdicts for key in keys], bool).take(codes)
    unsettled = ledger.per_row(lambda _, how: not how.reading.verdict)
    unsure = (judged | headed) & ~own & unsettled & ledger.live
    if unsure.any():
        leaning_no = _leaning_no(forecasts, rows, facts, vectors)
        unsure &= np.isfinite(cells.meanings(column, words)) & leaning_no.take(facts.question)
    if unsure.any():
        table, cell = ledger.locate(int(unsure.argmax()))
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


def _leaning_no(ledger: Ledger, rows: Rows, facts: Facts, vectors: Vectors) -> Flags:
    found = np.zeros(facts.size, bool)
    if "p" in rows.numbers:
        found[rows.question[ledger.live & (rows.numbers["p"] < 0.5)]] = True
    return np.asarray(found & (vectors.kinds == BINARY))
