"""The value of acting: at which thresholds the forecasts beat never and always acting."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from brierkit.analyses.findings import Findings
from brierkit.analyses.value import ValueFacts
from brierkit.data import Note
from brierkit.views.blocks import (
    Block,
    Column,
    Table,
    Text,
    count,
    figure,
    interval,
    labels,
    number,
    percent,
    signed,
    span,
)
from brierkit.views.notes import evidence_words, nouns, sample_words, shortage

SHOWN = (0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)
SHOWN_IF_RARE = (0.01, 0.02, 0.03, 0.05, 0.1, 0.15, 0.2, 0.3, 0.5)
RARE = 0.1
MOST_RANGES = 3
MOST_LISTED = 5
DEFAULTS = "always acting and never acting"
HELPS = pl.col("gain_low") > 0
HARMS = pl.col("gain_high") < 0


def describe(findings: Findings) -> Findings:
    """Word the verdict, the notes and the protocol's lines from the facts."""
    facts, protocol = findings.facts, findings.protocol
    assert isinstance(facts, ValueFacts)
    measure = (
        "Act when the chance is at least the threshold t. Net benefit is the hits, less "
        "t / (1 − t) for each false alarm, per question; never acting has 0."
    )
    if not facts.paired:
        measure += f" Relative value is 0% for the better of {DEFAULTS}, and 100% if perfect."
    elif len(facts.thresholds) > 1:
        measure += " Each interval is for one threshold; the verdict allows for their number."
    if facts.per_class:
        measure += " Each option is judged against the rest."
    lines = {"measure": measure, "timing": protocol.words["timing"]}
    lines |= evidence_words(facts.evidence)
    notes = [*facts.input_notes, *findings.notes]
    if findings.rows["yes_share"].is_in([0.0, 1.0]).any() and not facts.paired:
        message = "Where every question resolved the same way, relative value is undefined."
        notes.append(Note("one_outcome", message))
    verdict = _verdict(findings.rows, facts)
    if facts.costs:
        alarm, miss = facts.costs
        verdict = (
            f"If a false alarm costs {alarm:,g} and a miss {miss:,g}, act from "
            f"{threshold(facts.thresholds[0])}, as long as the forecasts are calibrated. {verdict}"
        )
    return replace(findings, verdict=verdict, notes=notes, protocol=protocol.with_words(lines))


def body(findings: Findings) -> list[Block]:
    """Tabulate some thresholds or, for several whole curves, where each is of use."""
    facts, rows = findings.facts, findings.rows
    assert isinstance(facts, ValueFacts)
    columns = [*labels(findings), figure("Threshold", "threshold", threshold)]
    columns += _paired_columns(rows) if facts.paired else _columns()
    if facts.chosen:
        return [Table(rows, columns), *_operating_point(rows, facts)]
    more = Text("To see other thresholds, give --thresholds, or your --costs.")
    if len(facts.units) > 1:
        return [_summary(findings, facts), more]
    shown = SHOWN_IF_RARE if rows["yes_share"][0] < RARE else SHOWN
    return [Table(rows.filter(pl.col("threshold").is_in(shown)), columns), more]


def threshold(value: float) -> str:
    """Format a threshold as a percentage."""
    return f"{100 * value:.4g}%"


def _operating_point(rows: pl.DataFrame, facts: ValueFacts) -> list[Block]:
    """Say what is caught and what is acted on in vain, if there is one curve and one threshold."""
    if facts.paired or rows.height != 1 or rows["yes_share"][0] in (0, 1):
        return []
    hits, alarms = (percent(rows[name][0]) for name in ("hit_rate", "false_alarm_rate"))
    return [Text(f"You would act on {hits} of what happened, and on {alarms} of what did not.")]


def _columns() -> list[Column]:
    return [
        replace(figure("Acted on", "acted", percent), spare=True),
        figure("Net benefit", "net_benefit"),
        interval("low", "high"),
        figure("Act always", "act_always"),
        figure("Relative value", "relative_value", percent),
        Column("Beats both", _beats_both, text=True),
    ]


def _paired_columns(rows: pl.DataFrame) -> list[Column]:
    return [
        figure(rows["a"][0], "net_benefit_a"),
        figure(rows["b"][0], "net_benefit_b"),
        figure("Difference", "difference", signed),
        interval("low", "high", signed),
        Column("Better", lambda row: row.get(row["verdict"], "unclear"), text=True),
    ]


def _beats_both(row: dict[str, Any]) -> str:
    if (row["gain_low"] or 0) > 0:
        return "yes"
    return "no" if row["gain_high"] is not None and row["gain_high"] <= 0 else "unclear"


def _summary(findings: Findings, facts: ValueFacts) -> Table:
    """Make a table with a row for each curve, and the thresholds at which it is clearly better."""
    rows, size = findings.rows, len(facts.thresholds)
    tests = {"Beats both defaults": HELPS, "Worse than a default": HARMS}
    if facts.paired:
        tests = {f"{rows[side][0]} is better": pl.col("verdict") == side for side in "ab"}

    def where(test: pl.Expr, row: dict[str, Any]) -> str:
        return _ranges(rows.slice(row["first row"], size), test) or "-"

    columns = [Column(name, partial(where, test), text=True) for name, test in tests.items()]
    firsts = rows.with_columns(pl.int_range(pl.len()).alias("first row")).gather_every(size)
    return Table(firsts, [*labels(findings), count("N", "n"), *columns])


def _ranges(curve: pl.DataFrame, test: pl.Expr) -> str:
    """List the runs of thresholds that pass a test, such as "5% to 40%, 55%"."""
    passed = curve.select(test.fill_null(False)).to_series().to_numpy()
    edges = np.flatnonzero(np.diff(passed, prepend=False, append=False))
    names = [threshold(each) for each in curve["threshold"]]
    if len(names) <= MOST_LISTED:  # nothing is known between a few chosen thresholds
        return ", ".join(np.array(names)[passed])
    runs = [
        names[start] if stop == start + 1 else f"{names[start]} to {names[stop - 1]}"
        for start, stop in edges.reshape(-1, 2)
    ]
    if len(runs) > MOST_RANGES:
        return f"{names[edges[0]]} to {names[edges[-1] - 1]}, with gaps"
    return ", ".join(runs)


def _verdict(rows: pl.DataFrame, facts: ValueFacts) -> str:
    """Say where acting on the forecasts is clearly better."""
    if rows.is_empty():
        if facts.paired:
            return "The two share no question that can be scored, so they cannot be compared."
        return "No forecast can be scored yet, so there is no value to measure."
    if len(facts.units) > 1:
        return _verdict_on_many(rows, facts)
    if not facts.paired and rows["yes_share"][0] in (0, 1):
        best = "always" if rows["yes_share"][0] else "never"
        return f"Every question resolved the same way, so no forecast could beat {best} acting."
    verdict, is_clear = (_paired_verdict if facts.paired else _single_verdict)(rows, facts)
    lack = shortage(rows["n"][0], int(facts.units[0]), cluster=nouns(facts.evidence).cluster)
    if lack and not is_clear:
        verdict += f" There are {lack} to tell."
    return verdict


def _single_verdict(curve: pl.DataFrame, facts: ValueFacts) -> tuple[str, bool]:
    """Word one curve, and say whether it shows anything clearly."""
    helps, harms = _ranges(curve, HELPS), _ranges(curve, HARMS)
    sample = sample_words(curve["n"][0], int(facts.units[0]), *nouns(facts.evidence))
    start = f"On {sample}, acting on these forecasts"
    where = "at thresholds of" if curve.height > 1 else "at a threshold of"
    if helps:
        verdict = f"{start} beats both {DEFAULTS} {where} {helps}."
    elif curve.height > 1:
        verdict = f"{start} does not clearly beat both {DEFAULTS} at any threshold."
    else:
        verdict = f"{start} does not clearly beat both {DEFAULTS}."
    if harms:
        verdict += f" It is worse than one of them at {harms}."
    row = curve.row(0, named=True)
    if facts.costs and row["gain_low"] is not None:
        # A hit is one unit of net benefit, and spares one miss.
        saved, low, high = (facts.costs[1] * row[f"gain{end}"] for end in ("", "_low", "_high"))
        default = "always" if row["act_always"] > 0 else "never"
        effect = f"saves {number(saved)} a question (95% interval {span(low, high)})"
        if saved < 0:
            effect = f"costs {number(-saved)} more a question (95% interval {span(-high, -low)})"
        verdict += f" Against {default} acting, it {effect}."
    if harms:
        verdict += " Calibrated forecasts are never worse than a default, so recalibrate these."
    return verdict, bool(helps or harms)


def _paired_verdict(curve: pl.DataFrame, facts: ValueFacts) -> tuple[str, bool]:
    """Word the difference between two curves, and say whether it is clear anywhere."""
    question, cluster = nouns(facts.evidence)
    sample = sample_words(curve["n"][0], int(facts.units[0]), f"shared {question}", cluster)
    start = f"On {sample},"
    clauses = [
        f"acting on {curve[side][0]} is better at {ranges}"
        for side in "ab"
        if (ranges := _ranges(curve, pl.col("verdict") == side))
    ]
    if clauses:
        return f"{start} {', and '.join(clauses)}.", True
    where = "any threshold" if curve.height > 1 else threshold(curve["threshold"][0])
    return (
        f"{start} neither {curve['a'][0]} nor {curve['b'][0]} is clearly better at {where}.",
        False,
    )


def _verdict_on_many(rows: pl.DataFrame, facts: ValueFacts) -> str:
    """Count the curves that are clearly better somewhere."""
    test = pl.col("verdict") != "undecided" if facts.paired else HELPS
    passed = rows.select(test.fill_null(False)).to_numpy().reshape(len(facts.units), -1)
    clear = int(passed.any(axis=1).sum())
    share = f"{clear:,} of the {len(passed):,}" if clear else f"none of the {len(passed):,}"
    where = " at some threshold" if clear and len(facts.thresholds) > 1 else ""
    if facts.paired:
        return f"One of the two is clearly better{where} in {share} groups."
    return f"Acting on the forecasts clearly beats both {DEFAULTS}{where} for {share}."
