"""A line on each term that a report uses."""

from brierkit.engine import Protocol
from brierkit.rules.registry import rule_of

TERMS = {
    "Reference": "The forecast to beat, scored on the same questions at the same moments.",
    "Base rate": "How often each outcome came about; forecasting it every time takes no insight.",
    "Skill": "The share of the reference's error that was avoided: 0 is a tie, 1 is perfect.",
    "95% interval": "Where the figure would plausibly settle over many more questions like these.",
    "Paired difference": "One's score minus the other's, question by question. Hard questions are "
    "hard for both, so it can be clear even where the two scores' own intervals overlap.",
    "N": "The number of questions scored.",
    "Coverage": "The share of the resolved questions that were answered.",
    "Calibration": "Forecasts are calibrated if things given a 70% chance happen 70% of the time.",
    "Miscalibration": "The part of the score that relabelling the probabilities would remove.",
    "Discrimination": "What was gained by telling what would happen from what would not.",
    "Uncertainty": "The score of the best forecast that never varies: how hard the questions were.",
    "Chance band": "Where the fitted curve of a calibrated forecaster would mostly lie, by luck.",
    "Bucket": "The forecasts that gave about the same chance, such as 70% to 80%. A question "
    "counts in every bucket that one of its forecasts fell in.",
    "Fitted curve": "The rising curve that best fits the outcomes (isotonic), with no buckets.",
    "Interval coverage": "How often the outcome fell inside a forecast's central interval.",
    "Hit rate": "The share of intervals that held the actual value.",
    "Width needed": "How many times as wide an interval had to be, about the same middle.",
    "Horizon": "The moment at which forecasts are scored: 7d is seven days before the close.",
    "Rating": "The score relative to the crowd, pulled towards average when evidence is thin.",
    "Adjusted": "The score relative to the crowd at each moment, allowing for who else answered.",
    "Could rank": "The places that are plausible, given the luck of the questions.",
    "Protocol": "The choices that give a score its meaning. Compare only like with like.",
}


def terms(*names: str) -> dict[str, str]:
    """Look up the explanations of these terms."""
    return {name: TERMS[name] for name in names}


def said_term(kinds: set[str], protocol: Protocol) -> dict[str, str]:
    """Explain the column "Said" for these kinds of question and this timing."""
    chances = {"binary": "yes", "options": "the option that won"}
    given = ", or to ".join(words for kind, words in chances.items() if kind in kinds)
    what = f"The chance given to {given}" if given else "The median of the forecast"
    if protocol.every or protocol.timing == "prices":
        what += ", averaged over the moments that were scored"
    elif not protocol.at and protocol.timing != "form":
        what += ", averaged if several forecasts were scored"
    return {"Said": f"{what}."}


def rule_term(protocol: Protocol) -> dict[str, str]:
    """Explain the scoring rule, and which direction is better."""
    rule = rule_of(protocol)
    return {rule.title: f"{rule.explanation} {protocol.direction.capitalize()}."}
