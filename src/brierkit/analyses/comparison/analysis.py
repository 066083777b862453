"""The comparison as an analysis: options in, findings out."""

from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
import polars as pl

from brierkit.analyses.caveats import Caveat
from brierkit.analyses.checks import run_checks
from brierkit.analyses.comparison.gates import GateFailure, Gates
from brierkit.analyses.comparison.paired import PairedTest, paired_test, sequential_test
from brierkit.analyses.comparison.sides import Sides
from brierkit.analyses.evidence import Evidence, evidence_key, find_series, summarise_evidence
from brierkit.analyses.findings import Findings
from brierkit.analyses.pooled import UnusedUpdates, count_unused_updates
from brierkit.arrays import Flags, Floats, Ints, marked, ratio
from brierkit.data import Forecasts
from brierkit.engine import Prepared, Protocol, prepare
from brierkit.engine.groups import labelled
from brierkit.engine.losses import on_reported_scale, worst_loss
from brierkit.engine.relative import head_to_head
from brierkit.engine.windows import option_counts
from brierkit.errors import UsageError, listing
from brierkit.options import option
from brierkit.readers import ReadOptions
from brierkit.stats.intervals import TAIL
from brierkit.stats.units import Units

# How far from zero, in 95% half-widths, a true gap must lie to be detected four times in five.
DETECTABLE_GAP = (1.96 + 0.84) / 1.96
MOST_MORE_QUESTIONS = 1e12
# Only shared questions are compared, so what skipping does to a raw score is beside the point.
IRRELEVANT_CAVEATS = ("low_coverage", "selection")


@dataclass(frozen=True, kw_only=True)
class CompareOptions(Gates):
    pair: tuple[str, ...] = option(
        (),
        "The two to compare (default: every pair). One may be a column, such as a price.",
        metavar="A B",
    )
    sequential: bool = option(False, "A verdict that stays valid however often you look.")


@dataclass(frozen=True)
class ComparisonFacts:
    """What the comparison's sentences need beyond its rows."""

    options: CompareOptions
    failures: list[GateFailure]
    units: Ints  # for each row: its clusters, or its questions where there are none
    effective_units: Floats  # for each row
    widened: bool  # autocorrelation widened some interval
    held_back: int  # questions that are not yet due
    evidence: Evidence
    caveats: list[Caveat]
    unused_updates: UnusedUpdates


@dataclass(frozen=True)
class PairsFacts:
    """What the sentences on every pair of several forecasters need beyond the rows."""

    names: tuple[str, ...]
    pairs: list[ComparisonFacts]


def comparison(data: Forecasts, protocol: Protocol, options: CompareOptions) -> Findings:
    """Compare two forecasters by a paired test, or each pair of several.

    A pair is compared on the questions and moments that it shares. One side may be a column.
    """
    sides = _choose_sides(data, protocol, options)
    if len(sides.names) > 2:
        return _compare_every_pair(sides, protocol, options)
    return _compare(sides.prepare(sides.names, protocol), options)


def comparison_prepared(prepared: Prepared, options: CompareOptions) -> Findings:
    """Give what `comparison` gives, reusing an input that another analysis has prepared."""
    sides = _choose_sides(prepared.data, prepared.asked, options)
    if sides.matched is prepared.data and sides.column is None and len(sides.names) == 2:
        protocol = replace(prepared.asked, forecaster=sides.names)
        return _compare(prepared.under(protocol, pair=True), options)
    return comparison(prepared.data, prepared.asked, options)


def _choose_sides(data: Forecasts, protocol: Protocol, options: CompareOptions) -> Sides:
    """Check the options, and find whom they compare."""
    if options.sequential and protocol.series:
        raise UsageError(
            "--sequential takes questions to be independent, and a series is not. "
            "Give one of them, or name related questions with --col cluster=COLUMN."
        )
    sides = Sides.choose(data, options.pair, protocol.forecaster)
    named = options.pair or protocol.forecaster
    if options.gated and len(sides.names) > 2:
        raise UsageError(
            f"A gate must know which of {listing(sides.names)} is the new model (A) and which is "
            "the baseline (B). Name them with --pair A B."
        )
    if options.gated and not named and _columns_were_guessed(data):
        raise UsageError(
            f"A gate must know which of the columns {listing(sides.names)} is the new model (A) "
            "and which is the baseline (B). Name them with --pair A B."
        )
    return sides


def _compare_every_pair(sides: Sides, protocol: Protocol, options: CompareOptions) -> Findings:
    """Compare each pair as if alone, with a Bonferroni correction for the number of pairs.

    Unlike a stepwise correction, it gives intervals that agree with the p-values.
    """
    forecasters = tuple(name for name in sides.names if name != sides.column)
    whole = prepare(sides.matched, replace(protocol, forecaster=forecasters), pair=True)
    pairs, found = list(combinations(sides.names, 2)), []
    for pair in pairs:
        if sides.column in pair:  # which adds rows to the input
            prepared = sides.prepare(pair, protocol)
        else:
            prepared = whole.under(replace(protocol, forecaster=pair), pair=True)
        found.append(_compare(prepared, options, TAIL / len(pairs)))
    rows = pl.concat([each.rows for each in found], how="vertical_relaxed").with_columns(
        p_value=(pl.col("p_value") * len(pairs)).clip(upper_bound=1), raw_p_value="p_value"
    )
    if by := rows.columns[: len(protocol.by)]:
        rows = pl.concat(rows.partition_by(by, maintain_order=True) or [rows])

    # The accounts are of every row that could be scored, whichever pairs it came into.
    counts = whole.without_reference().cells().counts
    facts = [each.facts for each in found if isinstance(each.facts, ComparisonFacts)]
    return Findings(
        "pairs",
        rows,
        replace(found[0].protocol, forecaster=sides.names),
        counts,
        whole.notes(),
        facts=PairsFacts(sides.names, facts),
    )


def _compare(prepared: Prepared, options: CompareOptions, tail: float = TAIL) -> Findings:
    """Compare the two forecasters whom the input shows, with `tail` left out on each side."""
    protocol = prepared.protocol
    if options.margin is not None:
        most_options = int(option_counts(prepared.data.questions).max(initial=2))
        options.margin.check_can_fail(worst_loss(protocol, most_options), protocol)
    a, b = find_entrants(prepared, protocol.forecaster)
    due = _due_questions(prepared) if options.sequential else prepared.in_play
    cells = prepared.cells(head_to_head, a, b, due, prepared.timed)
    matched = cells.matched
    assert matched is not None

    labels, row_of_question = _question_rows(prepared, a)
    question = matched["question"].to_numpy()
    row, key = row_of_question[question], evidence_key(prepared.data.questions, question)
    units = Units.of(row, matched["weight"].to_numpy(), labels.height, key)
    if options.sequential:
        test = sequential_test(prepared, units, matched, tail)
    else:
        test = paired_test(prepared, units, matched, tail)
    shared = np.bincount(row, minlength=labels.height)
    coverage = _coverage_columns(prepared, cells.own, a, b, row_of_question)
    table = _table(protocol, matched, units, shared, test, coverage)
    table = labelled(labels.drop("forecaster"), table)

    caveats = run_checks(prepared, cells)
    facts = ComparisonFacts(
        options=options,
        failures=options.failures(table, protocol),
        units=units.count,
        effective_units=units.effective_count,
        widened=test.widened,
        held_back=int(np.count_nonzero(prepared.in_play & ~due)),
        evidence=summarise_evidence(
            prepared, None if options.sequential else find_series(prepared)
        ),
        caveats=[caveat for caveat in caveats if caveat.code not in IRRELEVANT_CAVEATS],
        unused_updates=count_unused_updates(prepared),
    )
    return Findings(
        "compare",
        table,
        protocol,
        cells.counts,
        prepared.notes(),
        details={"questions": _per_question(prepared, matched)},
        failed=bool(facts.failures) or (options.gated and table.is_empty()),
        facts=facts,
    )


def _columns_were_guessed(data: Forecasts) -> bool:
    """Say whether the forecasters are columns of a table, in an order the user did not give."""
    asked = isinstance(data.read_options, ReadOptions) and data.read_options.wide
    return data.roles.get("forecaster") == "the headers" and not asked


def find_entrants(prepared: Prepared, names: tuple[str, ...]) -> tuple[int, int]:
    """Find the two forecasters' entrant numbers. Raise if `--by` splits or separates them."""
    entrants = prepared.grouping.entrants.with_row_index("id")
    found = pl.concat([entrants.filter(name=name) for name in names])
    if found.height != 2 or found["group"].n_unique() > 1:
        raise UsageError(
            f"--by {listing(prepared.grouping.entrant_labels.columns)} differs between forecasts "
            "of one question, so it makes no groups of shared questions. Pick one value with "
            "--where, or make it part of the question with --col question=A+B."
        )
    return found["id"][0], found["id"][1]


def _due_questions(prepared: Prepared) -> Flags:
    """Mark the questions in play, less any whose close is still to come while others are open.

    Those resolved ahead of schedule, so they lean to yes. The latest resolution stands for now.
    """
    questions = prepared.data.questions
    if not (questions["status"] == "unresolved").any():
        return prepared.in_play
    now = pl.col("resolves").filter(pl.col("status") == "resolved").max()
    early = questions.select((pl.col("closes") > now) & pl.col("resolves").is_not_null())
    due: Flags = prepared.in_play & ~early.to_series().fill_null(False).to_numpy()
    return due


def _question_rows(prepared: Prepared, entrant: int) -> tuple[pl.DataFrame, Ints]:
    """Return the labels of the result's rows, and the row of each question in play."""
    played = np.flatnonzero(prepared.in_play)
    rows = prepared.grouping.rows(played, np.full(len(played), entrant), pooled=True)
    row_of_question = np.zeros(len(prepared.windows), dtype=np.int64)
    row_of_question[played] = rows.code
    return rows.labels, row_of_question


def _coverage_columns(
    prepared: Prepared, own: pl.DataFrame, a: int, b: int, row_of_question: Ints
) -> dict[str, Ints | Floats]:
    """Count the questions that only A or only B answered, and give the share that each did."""
    row = row_of_question[prepared.in_play]
    offered = np.bincount(row)

    def answered_by(entrant: int) -> Flags:
        question = own.filter(pl.col("covered").is_not_nan(), entrant=entrant)["question"]
        return marked(question.to_numpy(), len(prepared.windows))[prepared.in_play]

    def count(questions: Flags) -> Ints:
        return np.bincount(row[questions], minlength=len(offered))

    by_a, by_b = answered_by(a), answered_by(b)
    return {
        "only_a": count(by_a & ~by_b),
        "only_b": count(by_b & ~by_a),
        "coverage_a": count(by_a) / offered,
        "coverage_b": count(by_b) / offered,
    }


def _table(
    protocol: Protocol,
    matched: pl.DataFrame,
    units: Units,
    shared: Ints,
    test: PairedTest,
    coverage: dict[str, Ints | Floats],
) -> pl.DataFrame:
    """Build the result's figures on the scale asked for. `shared` counts each row's questions."""
    difference, low, high = test.difference, test.low, test.high
    if protocol.higher_is_better:
        origin = on_reported_scale(0.0, protocol)
        difference, low, high = (
            on_reported_scale(x, protocol) - origin for x in (difference, high, low)
        )
    a, b = protocol.forecaster
    table = pl.DataFrame(
        {
            "a": pl.repeat(a, units.size, dtype=pl.String, eager=True),
            "b": pl.repeat(b, units.size, dtype=pl.String, eager=True),
            "n": shared,
            "score_a": on_reported_scale(
                units.mean(units.merged(matched["score"].to_numpy())), protocol
            ),
            "score_b": on_reported_scale(
                units.mean(units.merged(matched["reference"].to_numpy())), protocol
            ),
            "difference": difference,
            "low": low,
            "high": high,
            "p_value": test.p_value,
            "verdict": np.select([test.high < 0, test.low > 0], ["a", "b"], "undecided"),
            **coverage,
            "more_questions": _more_questions(test, shared),
            **test.e_values,
        }
    )
    return table.fill_nan(None).with_columns(pl.col("more_questions").cast(pl.Int64))


def _more_questions(test: PairedTest, shared: Ints) -> Floats:
    """Estimate how many more questions would give a verdict with 80% power; NaN if there is one.

    The margin that faces zero shrinks as 1 / √n, and the true difference is taken as the one seen.
    """
    difference = test.difference
    with np.errstate(invalid="ignore", over="ignore"):
        margin = np.where(difference > 0, difference - test.low, test.high - difference)
        more = np.ceil(shared * (ratio(DETECTABLE_GAP * margin, np.abs(difference)) ** 2 - 1))
    decided = (test.high < 0) | (test.low > 0)
    return np.where(~decided & (np.abs(more) < MOST_MORE_QUESTIONS), more, np.nan)


def _per_question(prepared: Prepared, matched: pl.DataFrame) -> pl.DataFrame:
    """List both scores on each shared question, in order of id."""
    return matched.select(
        prepared.data.questions["question"].gather(matched["question"]),
        score_a=on_reported_scale(pl.col("score"), prepared.protocol),
        score_b=on_reported_scale(pl.col("reference"), prepared.protocol),
        weight="weight",
    ).sort("question")
