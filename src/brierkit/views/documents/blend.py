"""Whether A adds anything to B: the verdict, the weights and the gain."""

from dataclasses import replace
from functools import partial

from brierkit.analyses.combination.pair import BlendFacts
from brierkit.analyses.findings import Findings
from brierkit.data import Note, plural
from brierkit.views.blocks import Block, Table, count, figure, interval, labels, number, signed
from brierkit.views.documents.combine import AVERAGED
from brierkit.views.notes import (
    LITTLE_EVIDENCE,
    OVERLAPPING,
    evidence_words,
    nouns,
    sample_words,
    shortage,
    with_unused_updates,
)


def describe(findings: Findings) -> Findings:
    """Word the verdict and the protocol's lines from the facts."""
    facts, protocol = findings.facts, findings.protocol
    assert isinstance(facts, BlendFacts)
    a, b = protocol.forecaster
    lines = {**protocol.words, **evidence_words(facts.evidence)}
    del lines["reference"]
    if facts.only_samples:
        lines["timing"] = AVERAGED
    lines["method"] = f"Logistic regression on the log-odds of {a} (A) and {b} (B)."
    if facts.in_time:
        lines["gain"] = f"Over B as given or recalibrated, whichever is better. {_judged(facts)}"
    notes = [*facts.input_notes, *findings.notes]
    if facts.dated and not all(facts.in_time):
        notes.append(OVERLAPPING)
    if facts.moments is not None:
        message = (
            f"To fit in memory, each question is sampled at up to {plural(facts.moments, 'moment')}"
            ", so the scores may differ a little from those of `compare`."
        )
        notes.append(Note("moments_sampled", message))
    verdict = _verdict(findings, facts)
    worded = replace(findings, verdict=verdict, notes=notes, protocol=protocol.with_words(lines))
    return with_unused_updates(worded, facts.unused_updates)


def body(findings: Findings) -> list[Block]:
    """Tabulate the held-out scores and the gain, and then the weights."""
    groups, weight = labels(findings), partial(number, digits=2)
    scores = [
        count("N", "n"),
        figure("B", "score_b"),
        replace(figure("Recalibrated", "recalibrated_score_b"), spare=True),
        figure("With A", "combined_score"),
        figure("Gain", "gain", signed),
        interval("gain_low", "gain_high", signed),
    ]
    weights = [
        figure("Weight of A", "weight_a", weight),
        interval("weight_a_low", "weight_a_high", weight),
        figure("Weight of B", "weight_b", weight),
        interval("weight_b_low", "weight_b_high", weight),
    ]
    return [Table(findings.rows, [*groups, *columns]) for columns in (scores, weights)]


def _judged(facts: BlendFacts) -> str:
    """Say which questions the gain was measured on."""
    later = "by fits to outcomes that were known at the time, so the earliest are not in N"
    folds = "in up to ten folds, each by a fit to the others"
    if all(facts.in_time):
        return f"Questions are judged {later}."
    if any(facts.in_time):
        return f"Questions are judged {later}; or, where dates give no order, {folds}."
    return f"Questions are judged {folds}."


def _verdict(findings: Findings, facts: BlendFacts) -> str:
    """Say whether the gain is clearly above zero or, failing that, the weight of A.

    The weight tests whether A knows anything more, and needs far fewer questions than the gain.
    """
    rows, (a, b) = findings.rows, findings.protocol.forecaster
    if rows.is_empty():
        return f"No question that can be scored has forecasts by both {a} and {b}."
    if rows.height > 1:
        return (
            f"{a} clearly adds to {b} in {(rows['gain_low'] > 0).sum():,} of these "
            f"{rows.height:,} groups. Luck alone could do that for up to 1 in 40."
        )
    row = rows.row(0, named=True)
    if not row["n"]:
        return f"There are too few independent questions to tell whether {a} adds to {b}."
    question, cluster = nouns(facts.evidence)
    questions = sample_words(row["n"], facts.units[0], f"held-out {question}", cluster)
    if (row["gain_low"] or 0) > 0:
        verdict = (
            f"{a} adds to {b}: on {questions}, blending it in improved the score by "
            f"{number(row['gain'])}, to {number(row['combined_score'])}."
        )
        if (row["weight_a"] or 0) < 0:
            verdict += f" But its weight is negative: it helps to lean away from {a}."
        return verdict
    is_worse = (row["gain_high"] or 0) < 0
    effect = f"did worse than {b} alone" if is_worse else "brought no clear gain"
    unproven = f"on {questions}, a blend {effect}."
    if shortage(row["n"], facts.units[0]):
        return f"{a} is not shown to add to {b}: {unproven} {LITTLE_EVIDENCE}"
    if (row["weight_a_low"] or 0) > 0:
        if is_worse:
            return (
                f"{a} is not shown to add to {b}: {unproven} Its weight is above zero only in a "
                "fit to all the questions."
            )
        return (
            f"{a} seems to know something that {b} does not: its weight is clearly above zero. "
            f"Whether that pays is not yet shown: {unproven}"
        )
    return f"{a} is not shown to add to {b}: {unproven}"
