"""Calibration in words: its verdict, its notes and its lines of the protocol."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from brierkit.analyses.calibration import CalibrationFacts, ProbabilityFacts
from brierkit.analyses.calibration.diagnosis import CLEAR, OPTION_TOO_HIGH, OPTION_TOO_LOW
from brierkit.analyses.evidence import FEW_CLUSTERS, FEW_QUESTIONS
from brierkit.analyses.findings import Findings
from brierkit.arrays import Flags
from brierkit.data import Note, plural
from brierkit.errors import quote
from brierkit.stats.calibration.significance import OptionTest
from brierkit.views.hits import with_hits_verdict
from brierkit.views.notes import (
    caveat_notes,
    evidence_words,
    nouns,
    sample_words,
    shortage,
    with_unused_updates,
)

FEW_RESAMPLES = 99
LARGE_BIAS = 1.1  # the ratio of what happened to what was forecast, or the reverse
SHORT_SERIES = 60  # dates, which give the cosine estimator 6 degrees of freedom
FIRST_FORECASTS = "each answer's first forecast, since one left standing goes stale."
# Each finding, and how it completes "These forecasts ...".
MEANINGS = {
    "too high": "run too high: things happened less often than forecast",
    "too low": "run too low: things happened more often than forecast",
    "overconfident": "are overconfident: they should sit further from 0% and 100%",
    "underconfident": "are underconfident: they could sit closer to 0% and 100%",
    "favourite-longshot bias": "show favourite-longshot bias: longshots won less often than "
    "priced, and favourites more often",
    "reverse longshot bias": "show a reverse favourite-longshot bias: longshots won more often "
    "than priced, and favourites less often",
    "curved": "are miscalibrated in places: too high at some chances and too low at others",
    "certain and wrong": "are not calibrated: something given 0% happened, or something given "
    "100% did not",
    "too narrow": "are overconfident: their intervals held the outcome less often than stated",
    "too wide": "are underconfident: their intervals held the outcome more often than stated",
}


def facts_of(findings: Findings) -> CalibrationFacts:
    """Return a calibration result's facts, with their type."""
    assert isinstance(findings.facts, CalibrationFacts)
    return findings.facts


def describe(findings: Findings) -> Findings:
    """Word the verdict, the notes and the protocol's lines from the facts."""
    facts = facts_of(findings)
    if facts.probabilities is None:
        own_notes = _numeric_notes(findings)
    else:
        own_notes = _probability_notes(findings, facts.probabilities)
    clause = _verdict_clause(findings)
    worded = replace(
        findings,
        verdict=with_hits_verdict(findings, clause[0].upper() + clause[1:]),
        notes=[*facts.input_notes, *own_notes, *caveat_notes(facts.caveats)],
        protocol=findings.protocol.with_words(_protocol_lines(findings)),
    )
    worded = with_unused_updates(worded, facts.unused_updates)
    return replace(worded, notes=[*worded.notes, *findings.notes])


def pooled_verdict(findings: Findings) -> str:
    """Word the verdict on all forecasters together, to stand beside that on each."""
    worded = replace(findings, verdict=f"Taken together, {_verdict_clause(findings)}")
    return with_unused_updates(worded, facts_of(findings).unused_updates).verdict


def _verdict_clause(findings: Findings) -> str:
    """Word the verdict without its opening capital, so that other words can lead into it."""
    rows = findings.rows
    if not rows["finding"].is_null().all():
        return _verdict_on_one(findings) if rows.height == 1 else _verdict_on_many(findings)
    if rows["score"].is_null().all():
        return "nothing to check: no forecast with any weight stands on a resolved question."
    return "no forecast has both ends of a central interval, so there is no coverage to check."


def _verdict_on_many(findings: Findings) -> str:
    """Say how many rows look miscalibrated, and how most often."""
    rows = findings.rows
    noun = "forecaster"
    if findings.protocol.by:
        noun = "group" if rows["forecaster"].n_unique() == 1 else "result"
    tested = rows["finding"].drop_nulls()
    whole, flagged = plural(len(tested), noun), tested.filter(tested != CLEAR)
    if flagged.is_empty():
        lacks = set(map(shortage, rows["n"], facts_of(findings).units))
        if None in lacks:
            return f"none of the {whole} shows a clear sign of miscalibration."
        lack = max(map(str, lacks))
        return f"none of the {whole} looks miscalibrated, but each has {lack} to tell."
    common, times = flagged.value_counts().sort("count", "finding", descending=True).row(0)
    how = common if times == len(flagged) else f"most often {common}"
    return (
        f"of {whole}, {len(flagged):,} {'looks' if len(flagged) == 1 else 'look'} miscalibrated "
        f"({how}); chance alone would flag about 1 in 20."
    )


def _verdict_on_one(findings: Findings) -> str:
    """Say whether the only row is calibrated, and if not, how and by how much."""
    facts, row = facts_of(findings), findings.rows.row(0, named=True)
    finding, questions, units = row["finding"], row["n"], int(facts.units[0])
    subject = "prices" if facts.priced else "forecasts"
    called = nouns(facts.evidence)
    lead = f"on {sample_words(questions, units, *called)}, these {subject}"
    if finding == CLEAR:
        to_tell = f"to tell whether these {subject} are calibrated."
        if lack := shortage(questions, units, cluster=called.cluster):
            count = units if units < questions and questions >= FEW_QUESTIONS else questions
            return f"{lack} ({count}) {to_tell}"
        if _is_short_series(facts)[0]:
            return f"too few dates ({units}) in this series {to_tell}"
        return f"{lead} show no clear sign of miscalibration."
    if facts.probabilities is None:
        return f"{lead} {MEANINGS[finding]}."
    if row["slope_high"] is not None and row["slope_high"] < 0:
        return (
            f"{lead} point the wrong way: the higher the forecast, the less often it happened "
            f"(slope {row['slope']:.2f}, where 1 is right). Check what they are chances of."
        )
    option = facts.probabilities.worst_option
    if option is not None and finding in (OPTION_TOO_HIGH, OPTION_TOO_LOW):
        return f"{lead} put {_option_words(row['option'], option)}."
    sentence = f"{lead} {MEANINGS[finding]}{_size_words(row, facts.probabilities)}."
    if option is not None and row["option"]:
        return f"{sentence} They also put {_option_words(row['option'], option)}."
    return sentence + _bias_words(row, facts.probabilities)


def _bias_words(row: dict[str, Any], facts: ProbabilityFacts) -> str:
    """Word a large and clear bias as a further sentence, where the finding is about the slope."""
    if row["finding"] not in ("overconfident", "underconfident") or row["slope"] is None:
        return ""
    low, high = (row.get(f"observed_over_expected_{end}") for end in ("low", "high"))
    if facts.one_sided[0] or low is None or high is None:
        return ""
    if low <= LARGE_BIAS and high >= 1 / LARGE_BIAS:
        return ""
    side = "low" if low > 1 else "high"
    return f" They also run too {side} {_rate_words(facts.mean_p[0], facts.observed[0])}."


def _option_words(name: str, test: OptionTest) -> str:
    """Word the first row's worst option, as in "the option 'draw' too high (...)"."""
    side = "high" if test.z[0] > 0 else "low"
    return f"the option {quote(name)} too {side} {_rate_words(test.mean_p[0], test.observed[0])}"


def _size_words(row: dict[str, Any], facts: ProbabilityFacts) -> str:
    """Word the estimate behind the first row's finding, in brackets after a space, if any."""
    finding = row["finding"]
    if finding == "certain and wrong" and facts.certain_misses[0] >= 1:
        return f" ({plural(int(facts.certain_misses[0]), 'time')})"
    if finding in ("curved", "certain and wrong"):
        return ""
    biased_picks = facts.one_sided[0] and abs(row["bias"]) >= 0.01
    if finding in ("too high", "too low") or row["slope"] is None or biased_picks:
        return f" {_rate_words(facts.mean_p[0], facts.observed[0])}"
    return f" (slope {row['slope']:.2f}, where 1 is right)"


def _rate_words(mean_p: float, observed: float) -> str:
    """Set the mean forecast beside what happened, with digits enough to tell them apart."""
    gap, digits = abs(mean_p - observed), 0
    if gap < 0.02:
        digits = int(np.clip(np.ceil(-np.log10(gap + 1e-12)) - 1, 0, 6))
    return f"({mean_p:.{digits}%} forecast on average, {observed:.{digits}%} happened)"


def _is_short_series(facts: CalibrationFacts) -> Flags:
    """Mark the rows that are a series too short for the test to have much power."""
    if facts.probabilities is None:
        return np.zeros(len(facts.units), np.bool_)
    return facts.probabilities.serial & (facts.units < SHORT_SERIES)


def _protocol_lines(findings: Findings) -> dict[str, str]:
    """Add the lines on evidence, options and prices, and drop the reference if it is unused."""
    facts = facts_of(findings)
    lines = {**findings.protocol.words, **evidence_words(facts.evidence)}
    if findings.protocol.before_first != "reference":
        del lines["reference"]
    if facts.probabilities is not None and facts.probabilities.splits:
        lines["splits"] = "Each is judged as a yes/no event: this option or an earlier one."
    if facts.probabilities is not None and facts.probabilities.options_pooled:
        lines["options"] = (
            "The questions differ in their options, so all options are pooled, and uncertainty is "
            "the score of giving every option the same chance."
        )
    if facts.priced:
        lines["prices"] = (
            "The slope measures favourite-longshot bias: above 1, longshots were priced too high "
            "and favourites too low."
        )
    return lines


def _numeric_notes(findings: Findings) -> list[Note]:
    """Say which forecasts the coverage and ranks rest on."""
    notes = []
    if facts_of(findings).first_forecasts:
        notes.append(Note("first_forecasts", f"Coverage and ranks use {FIRST_FORECASTS}"))
    if findings.protocol.before_first != "skip":
        message = "Coverage and ranks leave out the forecasts that stand in for missing ones."
        notes.append(Note("stand_ins", message))
    return notes


def _probability_notes(findings: Findings, found: ProbabilityFacts) -> list[Note]:
    """Say which forecasts the figures rest on, and where they are weak or approximate."""
    facts, rows, notes = facts_of(findings), findings.rows, []
    if facts.first_forecasts:
        message = (
            f"The buckets, curve, test and slope use {FIRST_FORECASTS} The score and its parts "
            "weight updates by time, as everything does under --every continuous."
        )
        notes.append(Note("first_forecasts", message))
    if found.weights_follow_durations:
        message = (
            "Updates are weighted by how long each question turned out to run. If questions end "
            "early when they happen, honest forecasts look too low. Check with --at first."
        )
        notes.append(Note("weights_follow_durations", message))
    notes += _weak_test_notes(rows, facts)
    if findings.protocol.before_first != "skip":
        message = (
            "The forecasts that stand in for missing ones are judged too, each at its mean over "
            "the gap that it fills."
        )
        notes.append(Note("stand_ins", message))
    if rows["score"].is_infinite().any():
        message = (
            "A forecast gave 0% to what happened, so the log score and its miscalibration are "
            "infinite. Set a --floor, such as 0.001, to bound them."
        )
        notes.append(Note("infinite_score", message))
    if certain := int(found.certain_misses[rows["slope"].is_not_null().to_numpy()].sum()):
        message = (
            f"{plural(certain, 'forecast')} of exactly 0% or 100% missed. For the slope alone, "
            "such forecasts are moved just inside certainty, and it is sensitive to how far."
        )
        notes.append(Note("slope_clipped", message))
    if found.grid_steps:
        message = (
            f"On an input this large, each row's forecasts are merged into {found.grid_steps:,} "
            "steps for the parts, curves, slope, ECE and further tests. The score and buckets are "
            "exact."
        )
        notes.append(Note("parts_on_grid", message))
    if found.resamples is not None and found.resamples < FEW_RESAMPLES:
        message = (
            f"With so many forecasts, each chance level rests on {found.resamples} redraws and is "
            "rough. --forecaster NAME gives a finer one."
        )
        notes.append(Note("few_redraws", message))
    return notes


def _weak_test_notes(rows: pl.DataFrame, facts: CalibrationFacts) -> list[Note]:
    """Warn where a row passed a test that has little power: few clusters, or a short series."""

    def where(count: int) -> str:
        return f" in {plural(count, 'row')}" if rows.height > 1 else ""

    notes = []
    clear = (rows["finding"] == CLEAR).fill_null(False).to_numpy()
    few_clusters = (facts.units < FEW_CLUSTERS) & (facts.units < rows["n"].to_numpy() / 2)
    if weak := int(np.count_nonzero(clear & few_clusters)):
        message = (
            f"With under {FEW_CLUSTERS} clusters{where(weak)}, the test takes each to move as one, "
            "and can miss even a large fault."
        )
        notes.append(Note("weak_test", message))
    if short := int(np.count_nonzero(clear & _is_short_series(facts))):
        message = (
            f"With a series of under {SHORT_SERIES} dates{where(short)}, the test can miss even a "
            "large fault."
        )
        notes.append(Note("short_series", message))
    return notes
