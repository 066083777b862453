"""Each method of pooling beside the best member: the verdict, the table and how it was made."""

from dataclasses import replace
from typing import Any

import polars as pl

from brierkit.analyses.combination.methods import BEST_MEMBER, CombinationFacts
from brierkit.analyses.findings import Findings
from brierkit.data import Note, plural
from brierkit.views.blocks import (
    LISTED_ROWS,
    Block,
    Column,
    Table,
    count,
    figure,
    interval,
    labels,
    number,
    signed,
)
from brierkit.views.charts.chart import shown
from brierkit.views.notes import evidence_words

LONGEST_NAME = 40
AVERAGED = "Each forecaster's samples are first averaged into one forecast."


def describe(findings: Findings) -> Findings:
    """Word the verdict, the notes and the protocol's lines from the facts."""
    facts, protocol = findings.facts, findings.protocol
    assert isinstance(facts, CombinationFacts)
    lines = {**protocol.words, **evidence_words(facts.evidence)}
    if not _has_reference(findings):
        del lines["reference"]
    if facts.timed and not (protocol.at or protocol.every):
        lines["timing"] = (
            "Each pool is of the forecasts standing at each moment, and is weighted by time."
            if facts.moving
            else "Each pool and its members are scored once, when the last of them came in."
        )
    if facts.samples_averaged:
        lines["timing"] = f"{lines['timing']} {AVERAGED}" if facts.timed else AVERAGED
    if findings.rows.height:
        lines |= _method_words(facts)
    notes = [*facts.input_notes, *findings.notes]
    if facts.reference_dropped:
        message = "--reference crowd plays no part here: the crowd is the row of the median."
        notes.append(Note("reference_unused", message))
    verdict = _verdict(findings, facts)
    return replace(findings, verdict=verdict, notes=notes, protocol=protocol.with_words(lines))


def body(findings: Findings) -> list[Block]:
    """Tabulate the methods and the best member."""
    return [Table(findings.rows, columns(findings), brief_rows=LISTED_ROWS)]


def columns(findings: Findings) -> list[Column]:
    """List the columns: each row's score, and its gain over the best member or its skill."""
    scores = [
        *labels(findings),
        Column("Method", row_name, text=True),
        figure("Score", "score"),
        replace(interval("low", "high"), spare=True),
        count("N", "n"),
    ]
    name = "skill" if _has_reference(findings) else "gain"
    limits = interval(f"{name}_low", f"{name}_high", signed)
    return [*scores, figure(name.capitalize(), name, signed), limits]


def row_name(row: dict[str, Any]) -> str:
    """Name a row by its method, or by who the best member is."""
    if row["method"] != BEST_MEMBER:
        return str(row["method"])
    return "one sample" if row["members"] == 1 else f"best: {_name(row)}"


def _name(row: dict[str, Any]) -> str:
    return shown(row["best_member"] or "(blank)", LONGEST_NAME)


def _has_reference(findings: Findings) -> bool:
    """Tell whether the user named a reference."""
    return findings.protocol.reference_kind != "base-rate"


def _method_words(facts: CombinationFacts) -> dict[str, str]:
    """Say what the gain is over, and where any weights came from."""
    if facts.of_samples:
        return {"gain": "Over the mean score of single samples."}
    lines = {
        "gain": "Over the best member, where both had a forecast. That member is picked with "
        "hindsight, from those who answered at least half as many questions as the busiest."
    }
    if facts.weights_in_time and facts.outcomes_dated:
        lines["weights"] = "From questions that had ended before each forecast was made."
    elif facts.weights_in_time:
        lines["weights"] = (
            "From earlier questions, which are taken to have resolved by then. If they had not, "
            "say when with --col resolves=COLUMN."
        )
    elif facts.weights_in_time is not None:
        lines["weights"] = "Dates give no order, so each of up to ten folds learns from the others."
    return lines


def _verdict(findings: Findings, facts: CombinationFacts) -> str:
    """Give the range of the methods' scores, and set it against the members'."""
    rows = findings.rows.drop_nulls("score")
    pools = rows.filter(pl.col("method") != BEST_MEMBER)
    if pools.is_empty():
        return "No question that can be scored has two forecasts to pool."
    if findings.protocol.by:
        beaten = pools.filter(pl.col("gain_low") > 0).height
        rival = "a single sample" if facts.of_samples else "the best member, picked with hindsight"
        return f"Of these {plural(pools.height, 'pool')}, {beaten or 'none'} clearly beat {rival}."

    pools = pools.sort("score", descending=findings.protocol.higher_is_better, maintain_order=True)
    top, bottom = pools.row(0, named=True), pools.row(-1, named=True)
    who = "the samples" if facts.of_samples else plural(top["members"], "forecaster")
    scores = f"{number(top['score'])} ({top['method']})"
    if pools.height > 1:
        scores = f"from {scores} to {number(bottom['score'])} ({bottom['method']})"
    average = "a single sample" if facts.of_samples else "the average member"
    verdict = (
        f"Pooling {who} scores {scores}, against {number(top['average_member_score'])} for "
        f"{average}."
    )
    if facts.of_samples or top["gain"] is None:
        return verdict
    if (pools["gain_low"] > 0).all():
        standing = "clearly did worse than " + ("every pool" if pools.height > 1 else "the pool")
    elif (pools["gain_high"] < 0).all():
        standing = "did better, but was picked with hindsight and may not do so again"
    elif (best := rows.filter(method=BEST_MEMBER).row(0, named=True))["n"] == top["n"]:
        standing = f"scored {number(best['score'])}, but was picked with hindsight"
    else:  # so their score is of other questions than the pools'
        standing = (
            f"was picked with hindsight. On the {plural(best['n'], 'question')} that they "
            f"answered, the gain of {top['method']} over them is {signed(top['gain'])}"
        )
    return f"{verdict} The best member, {_name(top)}, {standing}."
