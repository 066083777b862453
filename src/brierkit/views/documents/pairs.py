"""Every pair of several forecasters: the verdict, and a table with a row for each pair."""

from dataclasses import replace
from typing import Any

import polars as pl

from brierkit.analyses.comparison.analysis import PairsFacts
from brierkit.analyses.findings import Findings
from brierkit.data import Note
from brierkit.stats.intervals import TAIL
from brierkit.views.blocks import (
    Block,
    Column,
    Table,
    count,
    figure,
    interval,
    label,
    labels,
    p_value,
    signed,
)
from brierkit.views.documents.compare import comparison_notes
from brierkit.views.notes import caveat_notes, evidence_words


def describe(findings: Findings) -> Findings:
    """Word the verdict, the notes and the protocol's lines from the facts."""
    facts, protocol = findings.facts, findings.protocol
    assert isinstance(facts, PairsFacts)
    first = facts.pairs[0]
    words = {**protocol.words, **evidence_words(first.evidence), "method": _method_words(facts)}
    if protocol.before_first != "reference":
        del words["reference"]
    notes = comparison_notes(findings, max(pair.held_back for pair in facts.pairs))
    notes += [note for pair in facts.pairs for note in caveat_notes(pair.caveats)]
    if findings.rows.height > len(facts.pairs):
        text = "The correction is for the pairs within a group. Each group is tested alone."
        notes.append(Note("many_tests", text))
    distinct = {note.code: note for note in notes}
    return replace(
        findings,
        protocol=protocol.with_words(words),
        notes=[*findings.notes, *distinct.values()],
        verdict=_verdict(findings, facts),
    )


def _method_words(facts: PairsFacts) -> str:
    """Word the protocol's line on the tests."""
    pairs = len(facts.pairs)
    text = (
        "Each pair is compared on the questions and moments that both forecast. Intervals and "
        f"p-values are corrected for the {pairs} pairs (Bonferroni), so all hold together at 95%."
    )
    if facts.pairs[0].options.sequential:
        return f"{text} A verdict needs an e-value of {pairs / TAIL:g}."
    if any(pair.widened for pair in facts.pairs):
        return f"{text} They allow for dependence between neighbouring questions."
    return text


def _verdict(findings: Findings, facts: PairsFacts) -> str:
    """Count the clear differences, and name anyone who beat all the others."""
    rows = findings.rows
    if not rows["n"].sum():
        return "Nothing to compare: no two had forecasts standing on the same question."
    decided = rows.filter(pl.col("verdict") != "undecided")
    pairs = f"{rows.height:,} pairs of {len(facts.names)} forecasters"
    if rows.height > len(facts.pairs):
        pairs = f"{rows.height:,} pairs in all the groups"
    if decided.is_empty():
        return f"No clear difference in any of the {pairs}."
    counted = f"a clear difference in {decided.height:,} of the {pairs}"
    winners = [_winner(row) for row in decided.to_dicts()]
    for name in facts.names:
        if winners.count(name) == rows.filter((pl.col("a") == name) | (pl.col("b") == name)).height:
            return f"{name} is better than each of the others, with {counted}."
    return f"There is {counted}, and no one is clearly better than all the others."


def _winner(row: dict[str, Any]) -> str:
    """Name the better of a pair, or give a question mark."""
    return "?" if row["verdict"] == "undecided" else str(row[row["verdict"]])


def body(findings: Findings) -> list[Block]:
    """Lay out a row for each pair."""
    columns = [
        *labels(findings),
        label("a", "A"),
        label("b", "B"),
        count("N", "n"),
        replace(figure("Score A", "score_a"), spare=True),
        replace(figure("Score B", "score_b"), spare=True),
        figure("A - B", "difference", signed),
        interval("low", "high", signed),
        figure("p", "p_value", p_value),
        Column("Better", _winner, text=True),
    ]
    return [Table(findings.rows, columns)]
