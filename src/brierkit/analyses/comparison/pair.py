"""The comparison as a result: its options, its two forecasters and its rows."""

import math
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from brierkit.analyses.comparison.dependence import in_order, sequential, serial
from brierkit.analyses.comparison.gates import Gates
from brierkit.analyses.comparison.words import comparison_notes, comparison_verdict
from brierkit.analyses.evidence import evidence_words
from brierkit.analyses.findings import Findings
from brierkit.analyses.gaps import cell_gaps, mean_gap
from brierkit.analyses.intervals import TAIL
from brierkit.analyses.own_outcomes import joined_by_case
from brierkit.analyses.positions import joined_by_position
from brierkit.analyses.series import find_series
from brierkit.analyses.timing_notes import with_unused_updates
from brierkit.analyses.units import Units, evidence_key
from brierkit.arrays import Flags, Floats, ratio, sum_by
from brierkit.data import Forecasts, plural
from brierkit.engine import Cells, Prepared, Protocol, prepare
from brierkit.engine.groups import labelled
from brierkit.engine.losses import shown, worst_loss
from brierkit.engine.prepared import find_forecaster
from brierkit.engine.relative import head_to_head
from brierkit.engine.windows import option_counts
from brierkit.errors import UsageError, listing, quote
from brierkit.options import option
from brierkit.readers import ReadOptions

# How far from zero, in 95% half-widths, a true gap must lie to be detected four times in five.
POWER = (1.96 + 0.84) / 1.96


@dataclass(frozen=True, kw_only=True)
class CompareOptions(Gates):
    pair: tuple[str, ...] = option((), "The two forecasters, if there are more.", metavar="A B")
    sequential: bool = option(False, "A verdict that stays valid however often you look.")


def comparison(data: Forecasts, protocol: Protocol, options: CompareOptions) -> Findings:
    if options.sequential and protocol.series:
        raise UsageError(
            "--sequential takes questions to be independent, and a series is not. "
            "Give one of them, or name related questions with --col cluster=COLUMN."
        )
    data = joined_by_case(joined_by_position(data))
    names = _names(data, options.pair, protocol.forecaster)
    named = options.pair or protocol.forecaster
    if options.gated and not named and _columns_were_guessed(data):
        raise UsageError(
            f"A gate must know which of the columns {listing(names)} is the new model (A) and "
            "which is the baseline (B). Name them with --pair A B."
        )
    prepared = prepare(data, replace(protocol, forecaster=names), pair=True)
    a, b = _entrants(prepared, names)
    due = _due(prepared) if options.sequential else prepared.in_play
    cells = prepared.cells(head_to_head, a, b, due, prepared.timed)
    table, units, widened = _table(prepared, cells, options, names, (a, b))
    failures = options.failures(table, prepared.protocol)
    series = None if options.sequential else find_series(prepared)
    words = {**prepared.protocol.words, **evidence_words(prepared, series)}
    if protocol.before_first != "reference":
        del words["reference"]
    words["method"] = _method_words(prepared, options, widened)
    findings = Findings(
        "compare",
        table,
        replace(prepared.protocol, words=words),
        cells.counts,
        prepared.notes() + comparison_notes(prepared, cells, table, due),
        comparison_verdict(table, units, options, failures),
        {"questions": _per_question(prepared, cells)},
        failed=bool(failures),
    )
    return with_unused_updates(findings, prepared)


def _names(data: Forecasts, pair: tuple[str, ...], shown: tuple[str, ...]) -> tuple[str, ...]:
    known = data.forecasters.drop_nulls().to_list()
    if len(known) < 2:
        raise UsageError(
            "There is only one forecaster here. Give two files, or name the column that tells "
            "forecasters apart with --col forecaster=COLUMN. If two files use one name, "
            "--col forecaster= calls each by its file."
        )
    if pair and shown:
        raise UsageError("--pair already says whom to compare. Leave out --forecaster.")
    wanted = pair or shown or known
    if len(wanted) != 2:
        raise UsageError(
            f"Choose two of the {plural(len(known), 'forecaster')} with --pair A B: "
            f"{listing(known)}. `brierkit leaderboard` ranks them all."
        )
    flag = "--forecaster" if shown else "--pair"
    names = tuple(find_forecaster(data.forecasters, name, flag) for name in wanted)
    if names[0] == names[1]:
        raise UsageError(f"{flag} names {quote(names[0])} twice. Name two forecasters.")
    return names


def _columns_were_guessed(data: Forecasts) -> bool:
    """Whether the forecasters are columns of one table, in an order that the user did not give."""
    asked = isinstance(data.reading, ReadOptions) and data.reading.wide
    return data.roles.get("forecaster") == "the headers" and not asked


def _entrants(prepared: Prepared, names: tuple[str, ...]) -> tuple[int, int]:
    entrants = prepared.grouping.entrants.with_row_index("id")
    found = pl.concat([entrants.filter(name=name) for name in names])
    if found.height != 2 or found["group"].n_unique() > 1:
        raise UsageError(
            f"--by {listing(prepared.grouping.entrant_labels.columns)} differs between forecasts "
            "of one question, so it makes no groups of shared questions. Pick one value with "
            "--where, "
            "or make it part of the question with --col question=A+B."
        )
    return found["id"][0], found["id"][1]


def _due(prepared: Prepared) -> Flags:
    """While some questions are still open, those that resolved ahead of schedule lean to yes."""
    questions = prepared.data.questions
    if not (questions["status"] == "unresolved").any():
        return prepared.in_play
    now = pl.col("resolves").filter(pl.col("status") == "resolved").max()
    early = questions.select((pl.col("closes") > now) & pl.col("resolves").is_not_null())
    due: Flags = prepared.in_play & ~early.to_series().fill_null(False).to_numpy()
    return due


def _table(
    prepared: Prepared,
    cells: Cells,
    options: CompareOptions,
    names: tuple[str, ...],
    who: tuple[int, int],
) -> tuple[pl.DataFrame, Units, bool]:
    own, matched, protocol = cells.own, cells.matched, prepared.protocol
    assert matched is not None
    played = np.flatnonzero(prepared.in_play)
    rows = prepared.grouping.rows(played, np.full(len(played), who[0]), pooled=True)
    row_of = np.zeros(len(prepared.windows), dtype=np.int64)
    row_of[played] = rows.code
    question, size = matched["question"].to_numpy(), len(rows)
    key = evidence_key(prepared.data.questions, question)
    units = Units.of(row_of[question], matched["weight"].to_numpy(), size, key)
    figures, widened = _test(prepared, options, units, matched)
    difference, low, high = (figures.pop(name) for name in ("difference", "low", "high"))
    n = np.bincount(row_of[question], minlength=size)
    verdict = np.select([high < 0, low > 0], ["a", "b"], "undecided")
    with np.errstate(invalid="ignore", over="ignore"):
        reach = np.where(difference > 0, difference - low, high - difference)
        more = np.ceil(n * (ratio(POWER * reach, np.abs(difference)) ** 2 - 1))
    more = np.where((verdict == "undecided") & (np.abs(more) < 1e12), more, np.nan)

    answered = np.zeros((2, len(prepared.windows)), dtype=np.bool_)
    for line, entrant in zip(answered, who, strict=True):
        line[own.filter(pl.col("covered").is_not_nan(), entrant=entrant)["question"]] = True
    answered = answered[:, played]
    only = sum_by(rows.code, answered & ~answered[::-1], size).astype(np.int64)
    coverage = sum_by(rows.code, answered, size) / np.bincount(rows.code, minlength=size)
    if protocol.higher_is_better:
        difference, low, high = (shown(x, protocol) - 1 for x in (difference, high, low))
    scores = (units.mean(units.merged(matched[c].to_numpy())) for c in ("score", "reference"))
    table = pl.DataFrame(
        {"a": [names[0]] * size, "b": [names[1]] * size, "n": n}
        | {f"score_{side}": shown(x, protocol) for side, x in zip("ab", scores, strict=True)}
        | {"difference": difference, "low": low, "high": high, "p_value": figures.pop("p_value")}
        | {"verdict": verdict, "only_a": only[0], "only_b": only[1]}
        | {"coverage_a": coverage[0], "coverage_b": coverage[1], "more_questions": more}
        | figures,
        schema_overrides={"a": pl.String, "b": pl.String},
    ).fill_nan(None)
    table = table.with_columns(pl.col("more_questions").cast(pl.Int64))
    return labelled(rows.labels.drop("forecaster"), table), units, widened


def _test(
    prepared: Prepared, options: CompareOptions, units: Units, matched: pl.DataFrame
) -> tuple[dict[str, Floats], bool]:
    """The figures, and whether dependence widened any interval."""
    values, *possible = cell_gaps(matched)
    gap = mean_gap(units, values, *(() if prepared.protocol.numeric else possible))
    plain = gap
    question = matched["question"].to_numpy()
    if options.sequential:
        series = in_order(prepared, units, values, question)
        return {"difference": gap.value} | sequential(series, _bound(prepared)), False
    gap = serial(prepared, gap, units, values, question)
    low, high = gap.limits(TAIL)
    figures = {"difference": gap.value, "low": low, "high": high, "p_value": gap.p_value()}
    return figures, not np.array_equal((low, high), plain.limits(TAIL), equal_nan=True)


def _bound(prepared: Prepared) -> float:
    """The largest gap that the rule allows, known before any outcome."""
    protocol = prepared.protocol
    options = option_counts(prepared.data.questions).max(initial=2)
    if bound := -math.log(protocol.floor) if protocol.floor else worst_loss(protocol, int(options)):
        return bound
    remedy = "Leave it out." if protocol.numeric else "Set a --floor, such as 0.01."
    raise UsageError(
        f"--sequential needs a bounded score, and --rule {protocol.rule} is not. {remedy}"
    )


def _per_question(prepared: Prepared, cells: Cells) -> pl.DataFrame:
    matched, protocol = cells.matched, prepared.protocol
    assert matched is not None
    return matched.select(
        prepared.data.questions["question"].gather(matched["question"]),
        score_a=shown(pl.col("score"), protocol),
        score_b=shown(pl.col("reference"), protocol),
        weight="weight",
    ).sort("question")


def _method_words(prepared: Prepared, options: CompareOptions, widened: bool) -> str:
    test = "Paired, on the questions and moments that both forecast."
    if options.sequential:
        return f"{test} A verdict needs an e-value of {1 / TAIL:g}, so you can look at any time."
    if prepared.protocol.series or widened:
        return f"{test} The interval allows for dependence between neighbouring questions."
    return f"{test} The interval is approximate." if prepared.protocol.numeric else test
