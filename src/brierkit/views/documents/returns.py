"""Returns: what betting would have made, and whether that could be luck."""

import math
from dataclasses import replace
from functools import partial
from typing import Any

import polars as pl

from brierkit.analyses.findings import Findings
from brierkit.analyses.returns import ReturnsFacts
from brierkit.analyses.returns.prices import PriceSource
from brierkit.data import Note, plural
from brierkit.engine import ResolvedProtocol
from brierkit.errors import quote
from brierkit.views.blocks import (
    Block,
    Column,
    Table,
    count,
    figure,
    interval,
    labels,
    number,
    span,
)
from brierkit.views.notes import evidence_words, nouns, shortage

# These say that a margin was taken out, or not, for scoring. Bets always pay it.
NOTES_ON_SCORING = ("margin", "margin_kept", "raw_sum")
ROUNDED_MARGIN = 5e-5  # which would be shown as 0.0%
signed_stakes = partial(number, digits=2, sign="+")


def describe(findings: Findings) -> Findings:
    """Word the verdict, the notes and the protocol's lines from the facts."""
    facts, protocol = findings.facts, findings.protocol
    assert isinstance(facts, ReturnsFacts)
    lines = {"bets": _bet_words(facts), "bought": _price_words(facts)}
    lines["timing"] = _timing_words(protocol, facts)
    lines |= evidence_words(facts.evidence)
    notes = [note for note in facts.input_notes if note.code not in NOTES_ON_SCORING]
    if (ask := facts.source.unused_ask) and (facts.margin or 0) < ROUNDED_MARGIN:
        message = f"The spread is not paid. To buy at the quotes, give --reference {ask}."
        notes.append(Note("unused_quotes", message))
    verdict = _verdict(findings, facts)
    if (findings.rows["profit"] > 0).any() and _is_free(facts):
        verdict += " No spread or fee was paid, so real bets would do worse."
    return replace(findings, verdict=verdict, notes=notes, protocol=protocol.with_words(lines))


def body(findings: Findings) -> list[Block]:
    """Tabulate each row's bets and, for a single row, those in each band of edge."""
    rows = findings.rows
    flat = [
        count("Bets", "bets"),
        figure("Profit", "profit", signed_stakes),
        figure("Return", "roi", signed_percent),
        interval("roi_low", "roi_high", signed_percent),
    ]
    more = [
        replace(figure("Expected", "expected_roi", signed_percent), spare=True),
        figure("Kelly growth", "kelly_growth", _growth),
    ]
    tables: list[Block] = [Table(rows, [*labels(findings), *flat, *more])]
    if rows.height == 1 and len(rows["by_edge"][0]) > 1:
        tables.append(
            Table(rows["by_edge"][0].struct.unnest(), [Column("Edge", band, True), *flat])
        )
    return tables


def signed_percent(value: float | None) -> str:
    """Format a return, such as +4.2%."""
    return "-" if value is None else f"{value:+z,.{1 if abs(value) < 1 else 0}%}"


def band(row: dict[str, Any]) -> str:
    """Name a band of edge, in percentage points."""
    low, high = (round(100 * row[end]) for end in ("edge_from", "edge_to"))
    return f"over {low} points" if high == 100 else f"{low} to {high} points"


def _growth(value: float | None) -> str:
    return "ruin" if value == -math.inf else number(value, digits=4, sign="+")


def _is_free(facts: ReturnsFacts) -> bool:
    """Tell whether the bets paid no spread, margin or fee."""
    terms = facts.terms
    has_fees = terms.fee or terms.fee_rate or terms.commission
    return not has_fees and facts.margin is not None and facts.margin < ROUNDED_MARGIN


def _timing_words(protocol: ResolvedProtocol, facts: ReturnsFacts) -> str:
    """Say which forecasts bet, and when."""
    if protocol.at:
        return protocol.words["timing"]
    if protocol.every not in (None, "continuous"):
        return f"Each forecast may bet once, at its first point on a grid of {protocol.every}."
    if facts.timed:
        return "Each forecast or update may bet once, at the prices of its moment."
    return "Each forecast may bet once."


def _bet_words(facts: ReturnsFacts) -> str:
    """Say when a bet is made, and what it stakes and costs."""
    terms, costs = facts.terms, []
    if terms.fee:
        costs.append(f"a fee of {terms.fee:g} a contract")
    if terms.fee_rate:
        costs.append(f"a fee of {terms.fee_rate:g} × price × (1 − price) a contract")
    if terms.commission:
        costs.append(f"{100 * terms.commission:g}% of net winnings")
    over = f" by over {100 * terms.edge:g} points" if terms.edge else ""
    after = f"after {' and '.join(costs)}" if costs else "with no fees"
    return (
        f"A stake of 1 on the outcome whose chance is furthest above its price{over}, {after}. "
        f"Kelly growth is a bankroll's mean log growth for each forecast, at {terms.kelly:g} of "
        "the Kelly stake."
    )


def _price_words(facts: ReturnsFacts) -> str:
    """Say which prices were paid, how large their margin was, and what is known of their times."""
    sentences = [f"At {_source_words(facts.source, facts.options)}."]
    if facts.margin is None:
        sentences.append("Only an outcome with a price of its own is on sale.")
    elif abs(facts.margin) < ROUNDED_MARGIN:
        sentences.append("They have no spread or margin.")
    elif facts.margin < 0:
        sentences.append(
            f"They sum to only {1 + facts.margin:.1%} on average, so check that they are prices "
            "to buy at."
        )
    else:
        sentences.append(f"Their spread or margin, {facts.margin:.1%} on average, is paid.")
    if not facts.timed:
        sentences.append("Check that they were still on offer when each forecast was made.")
    return " ".join(sentences)


def _source_words(source: PriceSource, options: tuple[str, ...]) -> str:
    if source.rival:
        return f"the prices of {source.rival}"
    sides = [f"{quote(source.ask.name)} for yes"] if source.ask else []
    if source.bid:
        sides.append(f"1 minus {quote(source.bid.name)} for no")
    if len(source.columns) == 1:
        whose = "each pick's price" if source.pick else "the prices"
        return f"{whose} in {quote(source.columns[0].name)}"
    outcomes = [quote(option) for option in options] or ["yes", "no"]
    for column, outcome in zip(source.columns, outcomes, strict=False):
        sides.append(f"{quote(column.name)} for {outcome}")
    return ", ".join(sides)


def _verdict(findings: Findings, facts: ReturnsFacts) -> str:
    """Give the return, and say whether it could be luck."""
    rows = findings.rows
    if rows.is_empty():
        if findings.counts.excluded.get("without_a_price"):
            return (
                "No forecast had a price at its moment, so there are no bets. A question with "
                "options needs a price for each."
            )
        return "No forecast can be scored yet, so there are no bets."
    if not rows["bets"].sum():
        return "No forecast was far enough from its prices to bet."
    if rows.height > 1:
        return _verdict_on_many(rows, facts.clear_profits)
    row = rows.row(0, named=True)
    bets = plural(row["bets"], "bet")
    if row["n"] < row["bets"]:
        bets += f" on {plural(row['n'], 'question')}"
    result = "lost" if row["roi"] < 0 else "made a profit of"
    verdict = f"{bets} would have {result} {signed_percent(abs(row['roi']))[1:]} of the stakes"
    if row["roi_low"] is None:
        return f"{verdict}. That could be luck: it is one piece of evidence."
    verdict += f" (95% interval {span(row['roi_low'], row['roi_high'], signed_percent)})."
    if row["roi_low"] > 0:
        return f"{verdict} That is unlikely to be luck, unless you tried several ways to bet."
    if row["roi_high"] < 0:
        return f"{verdict} That is unlikely to be bad luck."
    verdict += " That loss could be bad luck" if row["roi"] < 0 else " That profit could be luck"
    if lack := shortage(row["n"], int(facts.units[0]), cluster=nouns(facts.evidence).cluster):
        return f"{verdict}: there are {lack} to tell."
    return f"{verdict}."


def _verdict_on_many(rows: pl.DataFrame, clear: int) -> str:
    """Count the rows with a profit, and those whose profit is clear."""
    ahead = int((rows["profit"] > 0).sum())
    if not ahead:
        return f"None of these {rows.height:,} would have made a profit."
    verdict = f"{ahead:,} of these {rows.height:,} would have made a profit"
    if not clear:
        return (
            f"{verdict}, but among {rows.height:,} {'it' if ahead == 1 else 'each'} could be luck."
        )
    return f"{verdict}. For {clear:,}, that is unlikely to be luck, even among {rows.height:,}."
