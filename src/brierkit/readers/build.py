"""From settled tables to `Forecasts`. Nothing is inferred here, and questions are independent,
so a part of the input that holds whole questions can be built alone."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from brierkit.data import FORECAST_SCHEMA, Counts, Forecasts, Note, plural
from brierkit.errors import SHOWN_PROBLEMS, InputError, listing
from brierkit.readers.ledger import INVALID, REASONS, Ledger, Part
from brierkit.readers.questions import BINARY, Facts, positions_in
from brierkit.readers.reading import Reading
from brierkit.readers.rows import Rows, read_details, read_forecasts
from brierkit.readers.tables import Mask, Positions, stack
from brierkit.readers.vectors import Vectors, assemble

EXCLUDED = "excluded rows"  # the attachment that lists them: file, row, reason and detail


def build(
    forecasts: Sequence[Part],
    questions: Sequence[Part],
    reading: Reading,
    filtered: pl.Series | None = None,
) -> Forecasts:
    """`filtered` holds the ids of the questions that --where took out of the questions tables."""
    ledger = Ledger(forecasts)
    rows = read_forecasts(ledger, reading)
    facts = Facts(ledger, rows, questions, reading)
    if questions:
        _exclude_unlisted(ledger, rows, facts, filtered)
    read_details(ledger, rows)
    facts.read(_wanted(ledger, rows, facts))
    _exclude_questions(ledger, rows, facts)
    vectors = assemble(ledger, rows, facts, reading)
    _reject_untimed(ledger, rows, vectors.leader)
    facts.ledger.exclude(~_wanted(ledger, rows, facts).take(facts.question), "blank")
    facts.read_outcomes(vectors.kinds, vectors.options, vectors.by_position)
    _exclude_questions(ledger, rows, facts)
    if not reading.skip_invalid:
        _stop_if_invalid(facts.ledger, ledger)
    facts.check_verdicts(lambda: _leaning_no(ledger, rows, facts, vectors))
    return _forecasts(ledger, rows, facts, vectors)


def _wanted(ledger: Ledger, rows: Rows, facts: Facts) -> Mask:
    """The questions that have a forecast, or that an export lists for their own sake."""
    wanted = np.ones(facts.size, bool)
    if ledger.reasons.any():
        wanted[: len(rows.ids)] = False
        wanted[rows.question[ledger.live]] = True
    return wanted


def _exclude_unlisted(ledger: Ledger, rows: Rows, facts: Facts, filtered: pl.Series | None) -> None:
    unlisted = ~facts.described()[: len(rows.ids)] & rows.ids.is_not_null().to_numpy()
    if filtered is not None and unlisted.any():
        left_out = unlisted & (positions_in(rows.ids, filtered.unique()) >= 0)
        ledger.exclude(left_out.take(rows.question), "filtered")
    if unlisted.any() and (lost := unlisted.take(rows.question) & ledger.live).any():
        ledger.exclude(lost, "no_question")
        ids = rows.ids.gather(np.unique(rows.question[lost])).to_list()
        text = f"No row of the questions table matches {plural(int(lost.sum()), 'forecast row')}"
        rows.notes.append(Note("no_question", f"{text}, on {listing(ids, 5)}."))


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


def _stop_if_invalid(*ledgers: Ledger) -> None:
    if count := sum(len(found.rows) for ledger in ledgers for found in ledger.rejections):
        problems = [problem for ledger in ledgers for problem in ledger.problems()]
        problems.sort(key=lambda problem: (problem.file, problem.row))
        shown = f" The first {SHOWN_PROBLEMS}:" if count > SHOWN_PROBLEMS else ""
        raise InputError(
            f"{plural(count, 'row')} cannot be read. Correct {'them' if count > 1 else 'it'}, "
            f"or count and leave {'them' if count > 1 else 'it'} out with --skip-invalid.{shown}",
            problems,
        )


def _leaning_no(ledger: Ledger, rows: Rows, facts: Facts, vectors: Vectors) -> Mask:
    found = np.zeros(facts.size, bool)
    if "p" in rows.numbers:
        found[rows.question[ledger.live & (rows.numbers["p"] < 0.5)]] = True
    return found & (vectors.kinds == BINARY)


def _forecasts(ledger: Ledger, rows: Rows, facts: Facts, vectors: Vectors) -> Forecasts:
    live = ledger.live
    sizes = (
        ledger.column("rows").fill_null(1).cast(pl.Int64).to_numpy() if "rows" in ledger else None
    )
    columns = {"question": pl.Series(rows.question), "forecaster": pl.Series(rows.forecaster)}
    columns |= {"row": ledger.column("row"), **rows.times, **_ended_by_thin(ledger, rows)}
    if "p" in rows.numbers and (binary := vectors.kinds == BINARY).any():
        p = rows.numbers["p"]
        mixed = not binary.all()
        p = np.where(binary.take(rows.question), p, np.nan) if mixed else p
        columns["p"] = pl.Series(p, nan_to_null=mixed)
    own = stack([_own(table.own, len(table)) for table, _ in ledger.parts])
    keep = live
    if (leader := vectors.leader) is not None:
        keep = live & (leader == np.arange(len(ledger)))
        counts = np.bincount(leader[live], None if sizes is None else sizes[live], len(ledger))
        columns["rows"] = pl.Series(counts)
        own = _gathered(own, leader, live, keep, vectors.position)
    elif sizes is not None:
        columns["rows"] = pl.Series(sizes)
    frame = pl.DataFrame(columns)
    if not keep.all():
        frame = frame.filter(keep)
        own = own.filter(keep) if leader is None else own
    for name, lists in (("values", vectors.values), ("levels", vectors.levels)):
        if lists is not None:
            frame = frame.with_columns(lists.filter(keep).series().alias(name))
    questions, question_columns = (
        facts.table(vectors.kinds, vectors.options, vectors.ordered),
        facts.own_columns(),
    )
    names = rows.names
    if not (wanted := _wanted(ledger, rows, facts) & ~facts.invalid()).all():
        frame = frame.with_columns(
            question=(np.cumsum(wanted) - 1).take(frame["question"].to_numpy())
        )
        questions = questions.filter(wanted)
        question_columns = (
            question_columns.filter(wanted) if question_columns.width else question_columns
        )
    if not live.all() and frame.height:
        active = np.bincount(frame["forecaster"].to_numpy(), minlength=len(names)) > 0
        frame = frame.with_columns(
            forecaster=(np.cumsum(active) - 1).take(frame["forecaster"].to_numpy())
        )
        names = names.filter(active)
    frame = pl.DataFrame(
        {
            name: frame[name].cast(dtype)
            for name, dtype in FORECAST_SCHEMA.items()
            if name in frame and (frame[name].null_count() < frame.height or frame.is_empty())
        }
    )
    total = len(ledger) if sizes is None else int(sizes.sum())
    data = Forecasts(
        frame,
        questions,
        names.rename("forecaster"),
        Counts(total),
        forecast_columns=own.drop(_NO_COLUMN, strict=False),
        question_columns=question_columns,
        notes=tuple(rows.notes),
        bare_dates=rows.bare_dates and "time" in frame,
    )
    return data if live.all() else _with_exclusions(data, ledger, facts, sizes)


_NO_COLUMN = "\x1f"


def _own(own: pl.DataFrame, height: int) -> pl.DataFrame:
    """A frame with no columns cannot say how many rows it has."""
    return own if own.width else pl.Series(_NO_COLUMN).clear(height).to_frame()


def _gathered(
    own: pl.DataFrame, leader: Positions, live: Mask, keep: Mask, position: Positions | None
) -> pl.DataFrame:
    """A row for each forecast. A column that differs among a forecast's rows becomes a list, in
    the order of the question's options."""
    members = np.flatnonzero(live)
    heads = own[leader[members]]
    own_rows = own if live.all() else own[members]
    varying = [c.name for c in own_rows if not c.eq_missing(heads[c.name]).all()]
    gathered = own.filter(keep)
    if varying:
        place = np.zeros(len(members), np.int64) if position is None else position[members]
        keys = pl.Series(_NO_COLUMN + "key", leader[members] << 16 | place)
        ordered = own_rows.select(varying).with_columns(keys)
        if not keys.is_sorted():
            ordered = ordered.sort(keys.name, maintain_order=True)
        forecast = (pl.col(keys.name) // 2**16).set_sorted()
        lists = ordered.group_by(forecast, maintain_order=True).agg(varying)
        gathered = gathered.with_columns(lists.select(varying))
    return gathered


def _ended_by_thin(ledger: Ledger, rows: Rows) -> dict[str, pl.Series]:
    """A quote stands only until the market turns thin."""
    if "time" not in rows.times or not ledger.reasons.any():
        return {}
    if not (thin := ledger.reasons == REASONS.index("thin")).any():
        return {}
    frame = pl.DataFrame({"question": rows.question, "forecaster": rows.forecaster, **rows.times})
    ended = (
        pl.when("thin").then("time").backward_fill().over("question", "forecaster", order_by="time")
    )
    until = pl.min_horizontal(ended, "until") if "until" in frame else ended
    return {"until": frame.with_columns(thin=thin).select(until).to_series()}


def _with_exclusions(
    data: Forecasts, ledger: Ledger, facts: Facts, sizes: Positions | None
) -> Forecasts:
    totals = np.bincount(ledger.reasons, sizes, len(REASONS))
    counts = data.counts.excluding(**{r: int(n) for r, n in zip(REASONS, totals, strict=True) if r})
    out = np.flatnonzero(ledger.reasons)
    detail = pl.Series("detail", dtype=pl.String).clear(len(ledger))
    for found in ledger.rejections:
        reason = found.reason if isinstance(found.reason, str) else "does not fit the rest"
        detail = detail.scatter(found.rows, f"{found.role} {reason}")
    listed = pl.DataFrame(
        [
            ledger.column("file").gather(out),
            ledger.column("row").gather(out),
            ledger.column("header", lambda column: column.cast(pl.String))
            .gather(out)
            .rename("column"),
            pl.Series("reason", REASONS).gather(ledger.reasons[out]),
            detail.gather(out),
        ]
    )
    notes = data.notes
    if totals[INVALID] and (problems := ledger.problems() or facts.ledger.problems()):
        text = f"Left out {plural(int(totals[INVALID]), 'invalid row')}. The first: {problems[0]}"
        notes = (*notes, Note("invalid", text))
    return replace(data, counts=counts, notes=notes, attachments={EXCLUDED: listed})
