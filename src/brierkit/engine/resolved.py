"""The resolved protocol: what the user's options came to on their data, and how it is worded."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any, Literal, Self

from brierkit.data import plural
from brierkit.engine.answers import Treatment
from brierkit.engine.losses import rule_words
from brierkit.engine.protocol import Protocol
from brierkit.engine.timing import Timing
from brierkit.errors import listing

ReferenceKind = Literal["none", "base-rate", "uniform", "question", "row", "crowd", "rival"]
ReferenceLabel = Literal["hindsight", "ex ante", "supplied", "concurrent"]

TREATMENT_SENTENCES = {
    Treatment.SINGLE: "A forecast that was never updated counts once, at the moment it was made.",
    Treatment.BY_TIME: "An updated or withdrawn answer is weighted by time, and counts in "
    "proportion if its question ended early.",
    Treatment.FIRST: "An updated answer with no scheduled close is scored on its first forecast.",
    Treatment.PRICES: "Each price is weighted by the time it stood, and a market that ended early "
    "counts in proportion.",
    Treatment.FORM: "Each entrant's last entry on the form counts.",
    Treatment.SAMPLES: "Repeated samples are one answer, with the mean of their scores.",
}
BRIEF_TREATMENT_SENTENCES = TREATMENT_SENTENCES | {
    Treatment.SINGLE: "Each forecast counts once.",
    Treatment.BY_TIME: "Updated answers are weighted by time.",
    Treatment.FIRST: "With no scheduled close, the first forecast counts.",
    Treatment.PRICES: "Prices are weighted by time.",
}
PAIR_SENTENCE = (
    "A question is weighted by time where it has a scheduled close and either side updated, or "
    "where both are prices. Otherwise it is scored at the first moment when both had a forecast."
)
RATINGS_SENTENCE = (
    "Ratings compare forecasts that stood at the same moment: throughout a question with a "
    "scheduled close, and otherwise as forecasters came in."
)


@dataclass(frozen=True)
class AppliedTiming:
    """The timing, and what it met in the data."""

    timing: Timing
    treatments: frozenset[Treatment] = frozenset()  # those that some answer gets by default
    endless_questions: int = 0  # weighted by time, and with no end but their last forecast


@dataclass(frozen=True, kw_only=True)
class ResolvedProtocol(Protocol):
    """A protocol with its defaults filled in from the data, and what its options referred to."""

    applied_timing: AppliedTiming | None = field(default=None, compare=False)
    split_by: tuple[str, ...] = ()  # the --by columns that split a forecaster into series
    reference_kind: ReferenceKind = "none"
    reference_title: str = "no reference"  # completes "better than ..."
    reference_label: ReferenceLabel | None = None
    reference_detail: str = ""  # follows the title in the protocol's line on the reference
    rival: str | None = None  # the forecaster who is the reference
    method: str | None = None  # how a leaderboard rated the forecasters
    columns: Mapping[str, str] = field(default_factory=dict, compare=False)  # role: column
    example: str = field(default="", compare=False)  # a real row of the input, in words
    wording: Mapping[str, str] | None = field(default=None, compare=False)  # see `with_words`

    @classmethod
    def of(cls, protocol: Protocol, **resolved: Any) -> Self:
        """Copy a protocol's options, and add the `resolved` fields."""
        options = {option.name: getattr(protocol, option.name) for option in fields(Protocol)}
        return cls(**(options | resolved))

    @property
    def reference_name(self) -> str:
        """The reference at the start of a sentence, such as "The base rate"."""
        if self.reference_kind == "rival":
            return f"The forecaster {self.reference_title}"
        return self.reference_title[0].upper() + self.reference_title[1:]

    @property
    def words(self) -> Mapping[str, str]:
        """The protocol in sentences, keyed by topic: a view's own, or else made from the fields."""
        return _standard_words(self) if self.wording is None else self.wording

    @property
    def brief_words(self) -> Mapping[str, str]:
        """The same `words`, with the standard sentences shortened. A view's own are kept whole."""
        standard, brief = _standard_words(self), _standard_words(self, brief=True)
        return {
            topic: brief[topic] if text == standard.get(topic) else text
            for topic, text in self.words.items()
        }

    def with_words(self, words: Mapping[str, str]) -> Self:
        """Return the same protocol, described by these sentences, keyed by topic."""
        return replace(self, wording=words)

    def to_dict(self) -> dict[str, Any]:
        """Return the options and what they came to, as plain values for JSON."""
        return {name: getattr(self, name) for name in self.specs()} | {
            "forecaster": list(self.forecaster),
            "by": list(self.by),
            "reference_label": self.reference_label,
            "direction": self.direction,
            "words": dict(self.words),
            "columns": dict(self.columns),
            "example": self.example,
        }

    def __str__(self) -> str:
        return "\n".join(f"{topic.capitalize()}: {text}" for topic, text in self.words.items())


def _standard_words(protocol: ResolvedProtocol, brief: bool = False) -> dict[str, str]:
    """Describe the rule, the timing and the reference. Nothing is said before they are resolved."""
    applied = protocol.applied_timing
    if applied is None:
        return {}
    timing = [timing_words(protocol, applied.timing, applied.treatments, brief)]
    if protocol.split_by:
        columns = listing(protocol.split_by)
        timing.append(f"A forecaster has a separate series, in the crowd too, for each {columns}.")
    if applied.endless_questions:
        questions = plural(applied.endless_questions, "question")
        timing.append(f"With no end given, {questions} ran to the last forecast.")
    label = f" ({protocol.reference_label})" if protocol.reference_label else ""
    if brief:
        reference = f"Reference: {protocol.reference_title}{label}."
    else:
        reference = f"{protocol.reference_name}{label}{protocol.reference_detail}."
    return {"rule": rule_words(protocol), "timing": " ".join(timing), "reference": reference}


def timing_words(
    protocol: Protocol,
    timing: Timing,
    treatments: frozenset[Treatment] = frozenset(),
    brief: bool = False,
) -> str:
    """Describe a timing. Of the default's rules, only those for `treatments` are given."""
    if timing.by_answer and brief and treatments:
        sentences = _brief_timing_sentences(timing, treatments)
    elif timing.by_answer:
        sentences = _default_timing_sentences(timing, treatments)
    else:
        sentences = [_chosen_timing_sentence(protocol, timing)]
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
    # Someone who meant months by "3m" should see what was understood.
    return re.sub(r"(?i)(?<=\d) ?m\b", " minutes", " ".join(sentences))


def _default_timing_sentences(timing: Timing, treatments: frozenset[Treatment]) -> list[str]:
    """Describe each treatment that occurs, or the three usual ones if none is known."""
    if not treatments:
        usual = (Treatment.SINGLE, Treatment.BY_TIME, Treatment.FIRST)
        return [TREATMENT_SENTENCES[treatment] for treatment in usual]
    # Prices come last, as the sentence on those with no scheduled close follows.
    in_order = sorted(treatments, key=lambda treatment: (treatment == Treatment.PRICES, treatment))
    sentences = [TREATMENT_SENTENCES[treatment] for treatment in in_order]
    untimed = {Treatment.FORM, Treatment.SAMPLES}
    if not timing.together or treatments == {Treatment.PRICES} or treatments <= untimed:
        return sentences
    if timing.pair:
        return [*(TREATMENT_SENTENCES[each] for each in in_order if each in untimed), PAIR_SENTENCE]
    return [RATINGS_SENTENCE, *sentences]


def _brief_timing_sentences(timing: Timing, treatments: frozenset[Treatment]) -> list[str]:
    """Name each treatment that occurs. Beside others, that of a single forecast goes unsaid."""
    named = treatments - {Treatment.SINGLE} or treatments
    if timing.pair and Treatment.FIRST in named:  # a pair starts where both have a forecast
        return _default_timing_sentences(timing, treatments)
    in_order = sorted(named, key=lambda treatment: (treatment == Treatment.PRICES, treatment))
    return [BRIEF_TREATMENT_SENTENCES[treatment] for treatment in in_order]


def _chosen_timing_sentence(protocol: Protocol, timing: Timing) -> str:
    """Describe a timing that was chosen with --at or --every, or the lack of times."""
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
