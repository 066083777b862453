"""The score at each horizon: its verdict, its notes and its table."""

from dataclasses import replace

from brierkit.analyses.findings import Findings
from brierkit.analyses.horizons import Horizon, HorizonFacts
from brierkit.data import Note, plural
from brierkit.engine.resolved import timing_words
from brierkit.views.blocks import Block, Table, label, labels
from brierkit.views.documents.score import score_columns
from brierkit.views.notes import caveat_notes, evidence_words, nouns


def describe(findings: Findings) -> Findings:
    """Word the verdict, the notes and the protocol's lines from the facts."""
    facts, protocol = findings.facts, findings.protocol
    assert isinstance(facts, HorizonFacts)
    notes = [
        *facts.input_notes,
        *_slope_notes(facts.horizons),
        *_left_out_notes(facts),
        *caveat_notes(facts.caveats),
        *findings.notes,
    ]
    timing = _timing_line(facts.horizons)
    lines = {**protocol.words, "timing": timing, **evidence_words(facts.evidence)}
    verdict = _verdict(facts, protocol.direction)
    return replace(findings, verdict=verdict, notes=notes, protocol=protocol.with_words(lines))


def body(findings: Findings) -> list[Block]:
    """Tabulate the scores, with a line for each row and horizon."""
    columns = [*labels(findings), label("at", "At"), *score_columns(findings.rows)]
    return [Table(findings.rows, columns)]


def _verdict(facts: HorizonFacts, direction: str) -> str:
    """Say how the score changed from the first horizon to the last."""
    if not facts.questions:
        return "No question has a forecast at every horizon. List nearer ones with --at."
    first, last = facts.horizons[0], facts.horizons[-1]
    if len(facts.horizons) == 1:
        change = f"was {_score_words(first)}"
    elif all(horizon.score == first.score for horizon in facts.horizons):
        change = f"was {first.score:.4f} throughout, as no forecast changed"
    else:
        change = f"went from {_score_words(first)} to {_score_words(last)}"
    score = "overall score" if facts.overall else "score"
    sample = plural(facts.questions, nouns(facts.evidence).question)
    return f"On the same {sample}, the {score} {change} ({direction})."


def _score_words(horizon: Horizon) -> str:
    """Word a horizon's score, as in "0.1234 at 7d"."""
    if horizon.name in ("first", "last"):
        return f"{horizon.score:.4f} on {horizon.name} forecasts"
    return f"{horizon.score:.4f} at {horizon.name}"


def _timing_line(horizons: list[Horizon]) -> str:
    """Describe horizons of one kind in one sentence, and those of several kinds one by one."""
    if len({horizon.timing.mode for horizon in horizons}) > 1:
        return " ".join(horizon.protocol.words["timing"] for horizon in horizons)
    *others, last = (horizon.name for horizon in horizons)
    listed = f"{', '.join(others)} and {last}" if others else last
    return timing_words(replace(horizons[0].protocol, at=listed), horizons[0].timing)


def _left_out_notes(facts: HorizonFacts) -> list[Note]:
    """Say how many answers lack a horizon, and how many each horizon has alone."""
    if not facts.answers_left_out:
        return []
    whole = plural(facts.answers, "answer" if facts.several_forecasters else "question")
    if facts.several_forecasters and facts.questions_left_out:
        whole += f" ({plural(facts.questions_left_out, 'question')} altogether)"
    counts = ", ".join(f"{horizon.answers:,} at {horizon.name}" for horizon in facts.horizons)
    message = (
        f"To keep the rows comparable, this leaves out {facts.answers_left_out:,} of {whole} "
        f"for lack of a forecast at some horizon. Each horizon alone has {counts}."
    )
    return [Note("horizons_matched", message)]


def _slope_notes(horizons: list[Horizon]) -> list[Note]:
    """Give the favourite-longshot slope of prices at each horizon that has one."""
    figures = []
    for horizon in horizons:
        if horizon.slope is not None:
            slope, low, high = horizon.slope
            figures.append(f"{slope:.2f} ({low:.2f} to {high:.2f}) at {horizon.name}")
    if not figures:
        return []
    message = (
        "The favourite-longshot slope, on all questions open at each horizon, is "
        f"{', '.join(figures)}. Above 1, longshots were priced too high and favourites too low."
    )
    return [Note("favourite_longshot", message)]
