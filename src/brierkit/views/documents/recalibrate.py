"""Recalibration: the advice in words, the gain, and how it was judged."""

from dataclasses import replace
from typing import Any

import polars as pl

from brierkit.analyses.findings import Findings
from brierkit.analyses.recalibration import RecalibrationFacts
from brierkit.data import Note
from brierkit.views.blocks import Block, Column, Table, count, figure, interval, labels, number
from brierkit.views.notes import (
    LITTLE_EVIDENCE,
    OVERLAPPING,
    evidence_words,
    nouns,
    sample_words,
    shortage,
)

METHODS = {
    "auto": "An average of several maps and of no change, each weighted by its evidence.",
    "logistic": "Logistic regression on the log-odds.",
    "beta": "Beta calibration.",
    "isotonic": "Isotonic regression.",
    "temperature": "Temperature scaling.",
    "vector": "Vector scaling: a slope and an intercept for each option.",
}
LEAVE = "Leave them as they are"


def describe(findings: Findings) -> Findings:
    """Word the verdict, the notes and the protocol's lines from the facts."""
    facts, protocol = findings.facts, findings.protocol
    assert isinstance(facts, RecalibrationFacts)
    lines = {**protocol.words, **evidence_words(facts.evidence)}
    lines.pop("reference", None)
    if facts.first_forecasts:
        lines["timing"] = "Each answer's first forecast. Any prices are weighted by time."
    lines["method"] = METHODS.get(facts.map.method, facts.map.method)
    if findings.rows.height:
        lines["judged"] = _judged_words(facts)
    notes = [*facts.input_notes, *findings.notes]
    if facts.dated and not facts.saved and not facts.in_time[facts.units > 0].all():
        notes.append(OVERLAPPING)
    if facts.one_outcome:
        message = "Every question resolved the same way. Check that none is missing."
        notes.append(Note("one_outcome", message))
    verdict = _verdict(findings.rows, facts)
    return replace(findings, verdict=verdict, notes=notes, protocol=protocol.with_words(lines))


def body(findings: Findings) -> list[Block]:
    """Tabulate the gains and, where the gain is clear, what to say."""
    rows = findings.rows
    columns = [
        *labels(findings),
        count("N", "n"),
        figure("Score", "score"),
        figure("Recalibrated", "recalibrated_score"),
        figure("Gain", "gain"),
        interval("gain_low", "gain_high"),
    ]
    if rows.height > 1:
        # Advice has its own table, because a terminal has no room for one more column.
        helped = rows.filter(pl.col("gain_low") > 0)
        if helped.is_empty():
            return [Table(rows, columns)]
        largest = Column("Largest change", _short_advice, text=True)
        return [Table(rows, columns), Table(helped, [*labels(findings), largest])]
    if not _helps(rows.row(0, named=True)):
        return [Table(rows, columns)]
    advice = [figure("When you feel", "said", chance), figure("Say", "say", chance)]
    return [Table(rows, columns), Table(rows["advice"][0].struct.unnest(), advice)]


def chance(p: float) -> str:
    """Format a probability as a percentage, with a decimal near 0% and 100%.

    Only certainty is shown as 0% or 100%.
    """
    if 0 < p <= 0.0005:
        return "under 0.1%"
    if 0.9995 <= p < 1:
        return "over 99.9%"
    return f"{p:.1%}" if 0 < min(p, 1 - p) < 0.0095 else f"{p:.0%}"


def _helps(row: dict[str, Any]) -> bool:
    """Tell whether the whole interval of a row's gain is above zero."""
    return bool((row["gain_low"] or 0) > 0)


def _largest_change(row: dict[str, Any]) -> tuple[str, str]:
    """Format the probability that the advice moves most, and what it becomes."""
    pair = max(row["advice"], key=lambda pair: abs(pair["say"] - pair["said"]))
    return chance(pair["said"]), chance(pair["say"])


def _short_advice(row: dict[str, Any]) -> str:
    return "for {} say {}".format(*_largest_change(row))


def _verdict(rows: pl.DataFrame, facts: RecalibrationFacts) -> str:
    """Give the advice for one row, or say how many rows gain."""
    if rows.is_empty():
        if facts.saved:
            return "No forecast here can be scored yet, so the saved map was not judged."
        return "No forecast can be scored yet, so there is nothing to learn from."
    if rows.height > 1:
        helped = int((rows["gain_low"] > 0).sum())
        if not helped:
            return f"{LEAVE}: recalibrating clearly helps none of these {rows.height:,}."
        return (
            f"Recalibrating clearly helps {helped:,} of these {rows.height:,}. "
            "Luck alone could do that for up to 1 in 40."
        )
    row = rows.row(0, named=True)
    if not row["n"]:
        return f"{LEAVE}: there are too few independent questions to test a change."
    question, cluster = nouns(facts.evidence)
    noun = question if facts.saved else f"held-out {question}"
    questions = sample_words(row["n"], int(facts.units[0]), noun, cluster)
    if _helps(row):
        said, say = _largest_change(row)
        subject = " about your favourite" if facts.has_options else ""
        return (
            f"When you feel {said}{subject}, say {say}. On {questions}, recalibrating improved "
            f"the score by {number(row['gain'])}, to {number(row['recalibrated_score'])}."
        )
    if facts.saved and (row["gain_high"] or 0) < 0:
        return f"{LEAVE}: on {questions}, this map made the score worse."
    verdict = f"{LEAVE}: on {questions}, recalibrating brought no clear gain."
    if shortage(row["n"], int(facts.units[0])):
        verdict += f" {LITTLE_EVIDENCE}"
    return verdict


def _judged_words(facts: RecalibrationFacts) -> str:
    """Say which questions the gain was measured on."""
    if facts.saved:
        return "With the saved map. The gain is out of sample only if it was fitted to others."
    later = "by maps fitted to outcomes that were known at the time, so the earliest are not in N"
    folds = "in up to ten folds, each by a map fitted to the others"
    if facts.in_time.all():
        return f"Out of sample, {later}."
    if facts.in_time.any():
        return f"Out of sample, {later}; or, where dates give no order, {folds}."
    return f"Out of sample, {folds}."
