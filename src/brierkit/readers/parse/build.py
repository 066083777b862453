"""From settled tables to `Forecasts`. Nothing is inferred here, and questions are independent,
so a part of the input that holds whole questions can be built alone."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from brierkit.arrays import Flags
from brierkit.data import CountedNote, Forecasts
from brierkit.errors import InvalidRowsError, listing
from brierkit.readers.options import ReadOptions
from brierkit.readers.parse.choices import Vectors
from brierkit.readers.parse.finish import finish, forecast_questions
from brierkit.readers.parse.ledger import INVALID, Ledger, Part
from brierkit.readers.parse.outcomes import check_verdicts, read_outcomes
from brierkit.readers.parse.questions import BINARY, Facts, positions_in
from brierkit.readers.parse.rows import Rows, read_details, read_forecasts
from brierkit.readers.parse.vectors import assemble
from brierkit.readers.tables import Positions

FEW_ROWS = 5  # may be left out of any table without spoiling its score


def build(
    forecasts: Sequence[Part],
    questions: Sequence[Part],
    reading: ReadOptions,
    filtered: pl.Series | None,
    typed: bool,
) -> Forecasts:
    """`filtered` holds the ids of the questions that --where took out of the questions tables.

    `typed` says that names may have been typed by hand, and that every row is here to compare.
    """
    ledger = Ledger(forecasts)
    rows = read_forecasts(ledger, reading, [table for table, _ in questions] if typed else None)
    facts = Facts(ledger, rows, questions, reading)
    if questions:
        _exclude_unlisted(ledger, rows, facts, filtered)
    read_details(ledger, rows)
    facts.require(forecast_questions(ledger, rows, facts))
    facts.read()
    _exclude_questions(ledger, rows, facts)
    vectors = assemble(ledger, rows, facts, reading)
    _reject_untimed(ledger, rows, vectors.leader)
    facts.require(forecast_questions(ledger, rows, facts))
    read_outcomes(facts, vectors, [table for table, _ in forecasts if table.headers])
    _exclude_questions(ledger, rows, facts)
    check_verdicts(facts, lambda: _leaning_no(ledger, rows, facts, vectors))
    if not reading.skip_invalid:
        _stop_if_invalid(facts.ledger, ledger)
    return finish(ledger, rows, facts, vectors)


def _exclude_unlisted(ledger: Ledger, rows: Rows, facts: Facts, filtered: pl.Series | None) -> None:
    unlisted = ~facts.described()[: len(rows.ids)] & rows.ids.is_not_null().to_numpy()
    if filtered is not None and unlisted.any():
        left_out = unlisted & (positions_in(rows.ids, filtered.unique()) >= 0)
        ledger.exclude(left_out.take(rows.question), "filtered")
    if unlisted.any() and (lost := unlisted.take(rows.question) & ledger.live).any():
        ledger.exclude(lost, "no_question")
        ids = rows.ids.gather(np.unique(rows.question[lost])[:5]).to_list()
        text = f"No question matches {{}}, such as those on {listing(ids)}."
        rows.notes.append(CountedNote.of("no_question", int(lost.sum()), "forecast row", text))


def _exclude_questions(ledger: Ledger, rows: Rows, facts: Facts) -> None:
    if facts.ledger.rejections:
        ledger.exclude(facts.invalid().take(rows.question), "invalid")


def _reject_untimed(ledger: Ledger, rows: Rows, leader: Positions | None) -> None:
    """A forecast with no time cannot be put in order among others."""
    if "time" not in rows.times or not rows.times["time"].has_nulls():
        return
    untimed = rows.times["time"].is_null().to_numpy()
    if untimed[ledger.live].all():
        del rows.times["time"]
        return
    pair = rows.question.astype(np.int64) << 32 | rows.forecaster
    leads = ledger.live if leader is None else ledger.live & (leader == np.arange(len(ledger)))
    pairs = pl.Series(pair[leads])
    several = pl.Series(pair).is_in(pairs.filter(pairs.is_duplicated()).implode()).to_numpy()
    reason = "gives no time, though its forecaster has other forecasts on the question"
    ledger.reject(untimed & several, "time", reason, "Fill it in.")


def _stop_if_invalid(questions: Ledger, forecasts: Ledger) -> None:
    ledgers = questions, forecasts
    if count := sum(len(found.rows) for ledger in ledgers for found in ledger.rejections):
        problems = [problem for ledger in ledgers for problem in ledger.problems()]
        lost, kept = (
            np.count_nonzero(forecasts.reasons == INVALID),
            np.count_nonzero(forecasts.live),
        )
        raise InvalidRowsError(count, problems, mostly=too_many_invalid(int(lost), int(kept)))


def too_many_invalid(invalid: int, used: int) -> bool:
    """Say whether so many rows are invalid that the rest would give a misleading score."""
    return invalid > max(FEW_ROWS, used / 4) or not used


def _leaning_no(ledger: Ledger, rows: Rows, facts: Facts, vectors: Vectors) -> Flags:
    found = np.zeros(facts.size, bool)
    if "p" in rows.numbers:
        found[rows.question[ledger.live & (rows.numbers["p"] < 0.5)]] = True
    return np.asarray(found & (vectors.kinds == BINARY))
