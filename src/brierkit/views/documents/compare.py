"""A comparison: its sentences, and a card for one row or a table under `--by`."""

import math
from dataclasses import replace
from functools import partial
from typing import Any

import polars as pl

from brierkit.analyses.comparison.analysis import ComparisonFacts
from brierkit.analyses.comparison.gates import GateFailure, Gates
from brierkit.analyses.findings import Findings
from brierkit.data import Note, plural
from brierkit.engine import Protocol
from brierkit.rules.registry import rule_of
from brierkit.stats.intervals import TAIL
from brierkit.views.blocks import (
    Block,
    Column,
    Facts,
    Table,
    count,
    figure,
    interval,
    label,
    labels,
    p_value,
    percent,
    precise,
    signed,
    span,
)
from brierkit.views.notes import (
    Nouns,
    caveat_notes,
    evidence_words,
    nouns,
    nouns_of,
    sample_words,
    shortage,
    with_unused_updates,
)

FAILURES_NAMED = 2


def describe(findings: Findings) -> Findings:
    """Word the verdict, the notes and the protocol's lines from the facts."""
    facts, protocol = findings.facts, findings.protocol
    assert isinstance(facts, ComparisonFacts)
    words = {**protocol.words, **evidence_words(facts.evidence)}
    if protocol.before_first != "reference":
        del words["reference"]
    words["method"] = _method_words(facts, protocol)
    worded = replace(
        findings,
        protocol=protocol.with_words(words),
        notes=findings.notes
        + comparison_notes(findings, facts.held_back)
        + _many_tests(findings.rows)
        + caveat_notes(facts.caveats),
        verdict=_verdict(findings, facts),
    )
    return with_unused_updates(worded, facts.unused_updates)


def _method_words(facts: ComparisonFacts, protocol: Protocol) -> str:
    """Word the protocol's line on the test."""
    test = "Paired, on the questions and moments that both forecast."
    if facts.options.sequential:
        return f"{test} A verdict needs an e-value of {1 / TAIL:g}, so you can look at any time."
    if protocol.series or facts.widened:
        return f"{test} The interval allows for dependence between neighbouring questions."
    if protocol.numeric:
        return f"{test} The interval is approximate."
    return test


def _verdict(findings: Findings, facts: ComparisonFacts) -> str:
    """Say in one sentence whether the gates were passed or, with none, who is better."""
    rows = findings.rows
    if facts.options.gated:
        return _gate_verdict(findings, facts)
    if rows.is_empty():
        return "Nothing to compare: no forecast stands on a resolved question."
    called = nouns(facts.evidence)
    samples = zip(rows["n"], facts.units, facts.effective_units, strict=True)
    shortages = [shortage(n, units, worth, called.cluster) for n, units, worth in samples]
    if rows.height == 1:
        return _single_verdict(rows.row(0, named=True), int(facts.units[0]), shortages[0], called)
    return _groups_verdict(rows, shortages)


def _gate_verdict(findings: Findings, facts: ComparisonFacts) -> str:
    """Say which gates were passed, or name the first few failures."""
    rows, gates, failures = findings.rows, facts.options, facts.failures
    if rows.is_empty():
        return "Failed: no question is resolved."
    if failures:
        reasons = [_failure_words(findings, gates, each) for each in failures[:FAILURES_NAMED]]
        if len(failures) > FAILURES_NAMED:
            reasons.append(f"and {len(failures) - FAILURES_NAMED:,} more")
        return f"Failed: {'; '.join(reasons)}."
    passed = []
    if gates.margin is not None:
        passed.append(f"is no worse than {rows['b'][0]} by more than {gates.margin}")
    if gates.min_coverage is not None:
        passed.append(f"answered at least {gates.min_coverage * 100:g}% of the questions")
    return f"Passed: {rows['a'][0]} {' and '.join(passed)}."


def _failure_words(findings: Findings, gates: Gates, failure: GateFailure) -> str:
    """Word one failed gate as a clause."""
    row = findings.rows.row(failure.row, named=True)
    a, b, by = row["a"], row["b"], findings.rows.columns[: len(findings.protocol.by)]
    where = " where " + " and ".join(f"{name} is {row[name]}" for name in by) if by else ""
    if failure.reason == "not_comparable":
        return f"{a} and {b} cannot be compared{where}"
    if failure.reason == "skipped":
        return (
            f"{a} skipped {plural(row['only_b'], 'question')} that {b} answered{where}, "
            "which only --min-coverage can allow"
        )
    if failure.reason == "low_coverage":
        assert gates.min_coverage is not None
        return (
            f"{a} answered {math.floor(row['coverage_a'] * 1000) / 10:g}% of the "
            f"questions{where}, and {gates.min_coverage * 100:g}% is required"
        )
    allowed = str(gates.margin)
    if gates.margin is not None and gates.margin.relative:
        allowed += f" ({failure.allowed:.3g})"
    if failure.reason == "worse":
        return (
            f"{a} is worse than {b} by at least {failure.worse_by:.3g}{where}, "
            f"and {allowed} is allowed"
        )
    amount = "any amount" if math.isinf(failure.worse_by) else f"up to {failure.worse_by:.3g}"
    return (
        f"{a} may be worse than {b} by {amount}{where}, which these questions cannot rule out, "
        f"and {allowed} is allowed"
    )


def _single_verdict(row: dict[str, Any], units: int, lacking: str | None, called: Nouns) -> str:
    """Say who is better in a comparison of one row. `lacking` is what there is too little of."""
    a, b, score_a, score_b = row["a"], row["b"], row["score_a"], row["score_b"]
    if not row["n"]:
        return f"Nothing to compare: {a} and {b} never had forecasts standing on the same question."
    shared = sample_words(row["n"], units, f"shared {called.question}", called.cluster)
    if row["low"] == row["high"] == 0:
        return f"Nothing tells {a} and {b} apart: their forecasts score alike on {shared}."
    if row["verdict"] == "b":
        return f"{b} is better than {a}, {_scoring(score_b, score_a, shared)}."
    scoring = _scoring(score_a, score_b, shared)
    if row["verdict"] == "a":
        return f"{a} is better than {b}, {scoring}."
    if lacking:
        return f"{lacking.capitalize()} to tell whether {a} or {b} is better, {scoring}."
    return f"No clear difference between {a} and {b}, {scoring}."


def _scoring(one: float | None, other: float | None, sample: str) -> str:
    """Give two scores on a sample, with digits enough to differ. Undefined scores are left out."""
    if one is None or other is None or not math.isfinite(one + other):
        return f"on {sample}"
    digits = next((n for n in (3, 4, 5) if f"{one:.{n}g}" != f"{other:.{n}g}"), 3)
    first, second = (f"{x:,.0f}" if abs(x) >= 100 else f"{x:#.{digits}g}" for x in (one, other))
    return f"scoring {first} against {second} on {sample}"


def _groups_verdict(rows: pl.DataFrame, shortages: list[str | None]) -> str:
    """Count the `--by` groups that each forecaster wins, and those that are undecided."""
    a, b, groups = rows["a"][0], rows["b"][0], plural(rows.height, "group")
    verdicts = rows["verdict"].to_list()
    undecided = [why for why, side in zip(shortages, verdicts, strict=True) if side == "undecided"]
    short = [why for why in undecided if why]
    cause = short[0] if len(set(short)) == 1 else "too little evidence"
    if len(short) == rows.height:
        return f"{cause.capitalize()} to tell whether {a} or {b} is better in any of {groups}."
    if len(undecided) == rows.height:
        return f"No clear difference between {a} and {b} in any of {groups}."
    clauses = []
    if "a" in verdicts:
        clauses.append(f"{a} is better in {verdicts.count('a'):,}")
    if "b" in verdicts:
        clauses.append(f"{b} is better in {verdicts.count('b'):,}")
    if len(undecided) > len(short):
        clauses.append(f"{len(undecided) - len(short):,} showed no clear difference")
    if short:
        clauses.append(f"{len(short):,} had {cause} to tell")
    if len(clauses) == 1:
        return f"Of {groups}, {clauses[0]}."
    return f"Of {groups}, {', '.join(clauses[:-1])} and {clauses[-1]}."


def comparison_notes(findings: Findings, held_back: int) -> list[Note]:
    """Word the notes that are particular to a comparison."""
    rows, protocol, notes = findings.rows, findings.protocol, []
    open_ended = rows["low"].is_infinite().any() or rows["high"].is_infinite().any()
    if open_ended and rule_of(protocol).infinite_on_sure_miss:
        message = (
            "Forecasts of 0% or 100% can have an infinite log score, which leaves the interval "
            "open. Set a --floor, such as 0.001, to bound it."
        )
        notes.append(Note("infinite_score", message))
    if held_back:
        message = (
            f"Held back {plural(held_back, 'question')} that resolved before a scheduled "
            "close that is still to come: early resolutions lean to yes."
        )
        notes.append(Note("not_yet_due", message))
    if protocol.reference != "base-rate" and protocol.before_first != "reference":
        message = "--reference plays no part here: the two are measured against each other."
        notes.append(Note("reference_unused", message))
    return notes


def _many_tests(rows: pl.DataFrame) -> list[Note]:
    """Warn that groups are tested alone, if there are several and one has a verdict."""
    if rows.height < 2 or (rows["verdict"] == "undecided").all():
        return []
    message = (
        f"Each of the {rows.height:,} groups is tested alone, and luck decides up to one in "
        "twenty where neither forecaster is better."
    )
    return [Note("many_tests", message)]


def body(findings: Findings) -> list[Block]:
    """Lay out a card for a single comparison, or a table with a row for each `--by` group."""
    rows = findings.rows
    first = rows.row(0, named=True)
    if rows.height == 1:
        return _card(findings, first)
    columns = [
        *labels(findings),
        count("N", "n"),
        figure("A", "score_a"),
        figure("B", "score_b"),
        figure("A - B", "difference", signed),
        interval("low", "high", signed),
        figure("p", "p_value", p_value),
        Column("Better", _winner),
    ]
    skipped = (
        f"A skipped {rows['only_b'].sum():,} that B answered; B skipped {rows['only_a'].sum():,}"
    )
    return [
        Facts([("A", first["a"]), ("B", first["b"]), ("Skipped", skipped)]),
        Table(rows, columns),
    ]


def _winner(row: dict[str, str]) -> str:
    return "?" if row["verdict"] == "undecided" else row["verdict"].upper()


def _card(findings: Findings, row: dict[str, Any]) -> list[Block]:
    """Lay out the two forecasters' figures, and then the test of their difference."""
    sides = pl.DataFrame(
        {
            "name": [row["a"], row["b"]],
            "score": [row["score_a"], row["score_b"]],
            "coverage": [row["coverage_a"], row["coverage_b"]],
            "skipped": [row["only_b"], row["only_a"]],
        }
    )
    columns = [
        label("name", "Forecaster"),
        figure("Score where both forecast", "score", precise),
        figure("Coverage", "coverage", percent),
        count("Skipped", "skipped"),
    ]
    facts = [(column.header, column.cell(row)) for column in labels(findings)]
    question = nouns_of(findings).question
    if row["n"]:
        favoured = row["b"] if findings.protocol.higher_is_better else row["a"]
        change = partial(precise, sign="+")
        difference = (
            f"{change(row['difference'])} (95% interval {span(row['low'], row['high'], change)}) "
            f"on {plural(row['n'], question)}; below 0 favours {favoured}"
        )
        facts += [("Difference", difference), ("p-value", p_value(row["p_value"]))]
    if row.get("e_value_a") is not None:
        sizes = f"{row['e_value_a']:.3g} for {row['a']}, {row['e_value_b']:.3g} for {row['b']}"
        facts.append(("e-value", sizes))
    if more := row["more_questions"]:
        rounded = int(float(f"{more:.2g}"))
        amount = "Over a million more" if more > 1e6 else f"About {rounded:,} more"
        facts.append(("To settle", f"{amount} {question}s, if the true difference is this large"))
    return [Table(sides, columns), Facts(facts)]
