"""The protocol's rule and scale: choosing them, applying them and describing them."""

from dataclasses import replace
from typing import TypeVar

import numpy as np
import polars as pl

from brierkit.arrays import Floats
from brierkit.data import values_in
from brierkit.engine.protocol import Protocol
from brierkit.errors import UsageError, listing
from brierkit.rules.registry import RULES, default_rule, rule_of

Score = TypeVar("Score", float, Floats, pl.Expr)

# The options that only some rules take.
RULE_OPTIONS = ("scale", "multi", "floor", "level", "transform")
# A yes/no Brier score b, from 0 to 1, is origin + unit × b on each scale.
SCALE_ORIGIN_AND_UNIT = {"0-1": (0, 1), "0-2": (0, 2), "confido": (1, -4)}
SCALE_WORDS = {
    "0-1": "on the 0-1 scale",
    "0-2": "on the 0-2 scale (summed over options)",
    "confido": "on Confido's scale (1 is best, -3 worst)",
}


def resolve_rule(protocol: Protocol, questions: pl.DataFrame, intervals: bool = False) -> Protocol:
    """Fill in the protocol's rule, level and scale to suit the questions that have forecasts.

    In a log of `intervals` each has its own level. Raise if the options that were asked for cannot
    score these questions.
    """
    kinds = values_in(questions["kind"]) or {"binary"}
    rule = RULES[protocol.rule] if protocol.rule else default_rule(kinds, intervals)
    if not rule.scores_any(kinds):
        suited = ", ".join(name for name, other in RULES.items() if other.scores_any(kinds))
        raise UsageError(f"--rule {rule.name} does not suit these forecasts. Use {suited}.")
    check_rule_options(protocol, rule.name)
    if rule.ordered and not _with_many_options(questions)["ordered"].all():
        raise UsageError(
            f"--rule {rule.name} needs the options' order, which the input does not show. "
            "Give it as --options low,mid,high."
        )
    if intervals and rule.numeric:
        return replace(protocol, rule=rule.name)
    if rule.default_coverage is not None:
        return replace(protocol, rule=rule.name, level=protocol.level or rule.default_coverage)
    if "scale" in rule.options:
        if "options" in kinds:
            scale = _choose_scale(protocol, questions)
        else:
            scale = protocol.scale or "0-1"
        return replace(protocol, rule=rule.name, scale=scale)
    return replace(protocol, rule=rule.name)


def require_probabilities(protocol: Protocol, purpose: str) -> None:
    """Raise if the protocol's rule scores numbers. `purpose` is the subject of the message."""
    if protocol.numeric:
        raise UsageError(f"{purpose} needs probabilities, and these are forecasts of a number.")


def _choose_scale(protocol: Protocol, questions: pl.DataFrame) -> str:
    """Return the Brier scale for questions with options, or raise if they do not fit on it."""
    if protocol.multi:
        return protocol.scale or "0-1"
    scale = protocol.scale or "0-2"
    if scale == "0-2":
        return scale
    if names := _with_many_options(questions)["question"].to_list():
        raise UsageError(
            f"--scale {scale} is for yes/no questions, and nothing converts with three or more "
            f"options ({listing(names, 3)}). Use --scale 0-2, or say how: "
            "--multi split (each option as its own yes/no) or --multi winner."
        )
    return scale


def _with_many_options(questions: pl.DataFrame) -> pl.DataFrame:
    """Select the resolved questions that have three or more options."""
    resolved = questions.filter(kind="options", status="resolved")
    return resolved.filter(pl.col("options").list.len() > 2)


def check_rule_options(protocol: Protocol, name: str) -> None:
    """Raise if the protocol sets an option that the named rule does not take."""
    rule = RULES[name]
    for option in RULE_OPTIONS:
        if getattr(protocol, option) is not None and option not in rule.options:
            owners = " or ".join(other.name for other in RULES.values() if option in other.options)
            raise UsageError(f"--{option} belongs to --rule {owners}, not {name}.")
    if rule.default_coverage is not None and protocol.level in (0, 1):
        raise UsageError("An interval's --level lies between 0 and 1, such as 0.9.")


def probability_losses(protocol: Protocol, p: Floats) -> Floats:
    """Compute each forecast's loss under each outcome, shaped (outcomes, forecasts).

    `p` is shaped (forecasts,) for yes/no, and (options, forecasts) otherwise.
    """
    if not p.size:  # a batch with no forecasts counts as yes/no, even under a rule for numbers
        return np.empty((2 if p.ndim == 1 else len(p), 0))
    return rule_of(protocol).loss(p, protocol)


def worst_loss(protocol: Protocol, options: int) -> float | None:
    """Return the largest loss on questions with up to so many options, or None if unbounded."""
    bound = rule_of(protocol).bound
    return None if bound is None else bound(options, protocol)


def on_reported_scale(loss: Score, protocol: Protocol) -> Score:
    """Put a loss on the scale that was asked for. Only Confido's differs from the engine's."""
    return convert(loss, "0-1", "confido") if protocol.scale == "confido" else loss


def reported_unit(protocol: Protocol) -> float:
    """Return how far one unit of loss moves a score on the scale that was asked for."""
    return abs(on_reported_scale(1.0, protocol) - on_reported_scale(0.0, protocol))


def convert(score: Score, source: str, target: str) -> Score:
    """Convert a yes/no Brier score from one scale to another."""
    source_origin, source_unit = SCALE_ORIGIN_AND_UNIT[source]
    target_origin, target_unit = SCALE_ORIGIN_AND_UNIT[target]
    return target_origin + target_unit * ((score - source_origin) / source_unit)


def rule_words(protocol: Protocol) -> str:
    """Describe the rule, its options and its direction in one sentence."""
    rule = rule_of(protocol)
    units = SCALE_WORDS[protocol.scale] if protocol.scale else rule.units
    parts = [f"{rule.title} {units}".strip()]
    if protocol.multi == "split":
        parts.append("each option as its own yes/no")
    elif protocol.multi == "winner":
        parts.append("the winning option only")
    if protocol.floor:
        parts.append(f"probabilities raised to at least {protocol.floor:g}")
    if protocol.level is not None:
        parts.append(f"at the {protocol.level * 100:g}% level")
    elif rule.default_coverage is not None:
        parts.append("each at its own level")
    if protocol.transform == "log1p":
        parts.append("of log(1 + value)")
    elif protocol.transform == "symlog":
        parts.append("on a log scale (symlog)")
    return f"{', '.join(parts)}; {protocol.direction}."
