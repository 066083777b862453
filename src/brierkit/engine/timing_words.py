"""The timing in words, as every result prints it."""

import re

from brierkit.engine.answers import Census, Treatment
from brierkit.engine.protocol import Protocol
from brierkit.engine.timing import Timing

ALONE = {
    Treatment.SINGLE: "A forecast that was never updated counts once, at the moment it was made.",
    Treatment.BY_TIME: "An updated or withdrawn answer is weighted by time, and counts in "
    "proportion if its question ended early.",
    Treatment.FIRST: "An updated answer with no scheduled close is scored on its first forecast.",
    Treatment.PRICES: "Each price is weighted by the time it stood, and a market that ended early "
    "counts in proportion.",
    Treatment.FORM: "Each entrant's last entry on the form counts.",
    Treatment.SAMPLES: "Repeated samples are one answer, with the mean of their scores.",
}
PAIR = (
    "A question is weighted by time where it has a scheduled close and either side updated, or "
    "where both are prices. Otherwise it is scored at the first moment when both had a forecast."
)
FIELD = (
    "Ratings compare forecasts that stood at the same moment: throughout a question with a "
    "scheduled close, and otherwise as forecasters came in."
)


def timing_words(protocol: Protocol, timing: Timing, census: Census | None = None) -> str:
    """Describe a timing. A census narrows the default's rules to those that the data calls on."""
    sentences = _by_answer(timing, census) if timing.by_answer else [_chosen(protocol, timing)]
    if protocol.deadline:
        sentences.append(f"Entries after {protocol.deadline} are late.")
    if protocol.max_age:
        sentences.append(f"A forecast lapses after {protocol.max_age}.")
    if protocol.before_first != "skip":
        sentences.append(f"The {protocol.before_first} forecast stands in for a missing one.")
    if timing.mode == "every" and protocol.after_close == "stop":
        sentences.append("Every question counts fully, however early it ended.")
    elif timing.mode == "every":
        sentences.append("A question that ended early counts in proportion.")
    if timing.schedule or (timing.mode == "every" and protocol.after_close == "longest"):
        sentences.append("One with no scheduled close counts by how long it ran.")
    # Someone who meant months should see what was understood.
    return re.sub(r"(?i)(?<=\d) ?m\b", " minutes", " ".join(sentences))


def _by_answer(timing: Timing, census: Census | None) -> list[str]:
    if census is None or not census.answers.any():
        return [ALONE[Treatment.SINGLE], ALONE[Treatment.BY_TIME], ALONE[Treatment.FIRST]]
    # Prices come last, as the sentence on those with no scheduled close follows.
    present = sorted(filter(census.has, Treatment), key=lambda kind: kind == Treatment.PRICES)
    sentences = [ALONE[treatment] for treatment in present]
    whole = (Treatment.FORM, Treatment.SAMPLES)
    if not timing.together or census.only(Treatment.PRICES) or census.only(*whole):
        return sentences
    if timing.pair:
        return [*(ALONE[treatment] for treatment in whole if census.has(treatment)), PAIR]
    return [FIELD, *sentences]


def _chosen(protocol: Protocol, timing: Timing) -> str:
    if timing.pair and timing.mode in ("first", "last"):
        return f"Their forecasts at the {timing.mode} moment when both had one."
    if timing.continuous:
        return "Each forecast is weighted by the time it stood."
    deadline = "it resolved" if timing.from_resolution else "its scheduled close"
    at = (protocol.at or "").strip().removeprefix("+")
    return {
        "once": "One forecast per question; the data has no times.",
        "first": "Each forecaster's first forecast on each question.",
        "last": "Each forecaster's last forecast before each question ended.",
        "every": f"Each forecast is weighted by the points it stood at, every {protocol.every}.",
        "before": f"The forecast standing on each question {at} before {deadline}.",
        "after": f"The forecast standing on each question {at} after it opened.",
        "fraction": f"The forecast standing {at} of the way from opening to {deadline}.",
        "moment": f"The forecast standing at {at}.",
    }[timing.mode]
