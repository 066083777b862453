"""The protocol's rule and scale: settling them, applying them and naming them."""

from dataclasses import replace
from typing import TypeVar

import polars as pl

from brierkit.arrays import Floats
from brierkit.engine.protocol import RULES, Protocol
from brierkit.errors import UsageError, listing
from brierkit.rules import probability

Figure = TypeVar("Figure", float, Floats, pl.Expr)

DEFAULT_RULES = {
    "binary": "brier",
    "options": "brier",
    "quantile": "wis",
    "sample": "crps",
    "cdf": "crps",
}
DEFAULT_INTERVAL = 0.9
# The options that belong to some rules only.
RULE_OPTIONS = {
    "scale": ("brier",),
    "multi": ("brier",),
    "floor": ("log",),
    "level": ("quantile", "interval"),
    "transform": ("crps", "wis", "quantile", "interval"),
}
NAMES = {
    "brier": "Brier score",
    "log": "Log score",
    "spherical": "Spherical score",
    "rps": "Ranked probability score",
    "rps-normalized": "Normalized ranked probability score",
    "crps": "Continuous ranked probability score",
    "wis": "Weighted interval score",
    "quantile": "Quantile (pinball) loss",
    "interval": "Interval score",
}


def settle_rule(protocol: Protocol, questions: pl.DataFrame) -> Protocol:
    """Fix the rule and scale from the questions that have forecasts."""
    kinds = set(questions["kind"].unique()) or {"binary"}
    rule = protocol.rule or next(rule for kind, rule in DEFAULT_RULES.items() if kind in kinds)
    if not kinds & set(RULES[rule]):
        suited = [name for name, accepted in RULES.items() if kinds & set(accepted)]
        raise UsageError(f"--rule {rule} does not suit these forecasts. Use {', '.join(suited)}.")
    check_rule_options(protocol, rule)
    vectors = questions if "options" in kinds else questions.clear()
    vectors = vectors.filter(kind="options", status="resolved")
    many = vectors.filter(pl.col("options").list.len() > 2)
    if rule.startswith("rps") and not many["ordered"].all():
        raise UsageError(
            f"--rule {rule} needs the options' order, and row order is not one. "
            "Give it as --options low,mid,high."
        )
    if rule == "interval":
        return replace(protocol, rule=rule, level=protocol.level or DEFAULT_INTERVAL)
    if rule != "brier":
        return replace(protocol, rule=rule)
    scale = protocol.scale or ("0-2" if "options" in kinds and not protocol.multi else "0-1")
    if scale != "0-2" and many.height and not protocol.multi:
        raise UsageError(
            f"--scale {scale} is for yes/no questions, and nothing converts with three or more "
            f"options ({listing(many['question'].to_list(), 3)}). Use --scale 0-2, or say how: "
            "--multi split (each option as its own yes/no) or --multi winner."
        )
    return replace(protocol, rule=rule, scale=scale, higher_is_better=scale == "confido")


def check_rule_options(protocol: Protocol, rule: str) -> None:
    for name, rules in RULE_OPTIONS.items():
        if getattr(protocol, name) is not None and rule not in rules:
            raise UsageError(f"--{name} belongs to --rule {' or '.join(rules)}, not {rule}.")
    if rule == "interval" and protocol.level in (0, 1):
        raise UsageError("An interval's --level lies between 0 and 1, such as 0.9.")


def probability_losses(protocol: Protocol, p: Floats) -> Floats:
    """The loss under each outcome, shaped (outcomes, forecasts). See `rules.probability`."""
    if protocol.rule == "log":
        return probability.log(p, protocol.floor or 0.0)
    if protocol.rule == "spherical":
        return probability.spherical(p)
    if protocol.rule != "brier":
        losses = probability.rps(p)
        return losses if protocol.rule == "rps" else losses / (len(losses) - 1)
    if p.ndim == 1 or protocol.multi == "winner":
        losses = probability.missed(p)
    else:
        losses = probability.brier(p) / (len(p) if protocol.multi else 2)
    return 2 * losses if protocol.scale == "0-2" else losses


def worst_loss(protocol: Protocol, options: int) -> float | None:
    """The rule's upper bound on questions with up to so many options, if it has one."""
    if protocol.numeric or protocol.rule == "log":
        return None
    return options - 1.0 if protocol.rule == "rps" else 2.0 if protocol.scale == "0-2" else 1.0


def shown(loss: Figure, protocol: Protocol) -> Figure:
    """A loss on the scale that the reader asked for. Only Confido's differs."""
    return convert(loss, "0-1", "confido") if protocol.scale == "confido" else loss


def convert(score: Figure, source: str, target: str) -> Figure:
    """A yes/no Brier score on another scale."""
    lines = {"0-1": (0, 1), "0-2": (0, 2), "confido": (1, -4)}
    (source_origin, source_unit), (origin, unit) = lines[source], lines[target]
    return origin + unit * ((score - source_origin) / source_unit)


def rule_words(protocol: Protocol) -> str:
    details = {
        "0-1": "on the 0-1 scale",
        "0-2": "on the 0-2 scale (summed over options)",
        "confido": "on Confido's scale (1 is best, -3 worst)",
        "log": "in natural logs",
        "spherical": "from 0 to 1",
        "rps": "summed over the ordered splits",
        "rps-normalized": "from 0 to 1",
    }
    rule = protocol.rule or "brier"
    parts = [f"{NAMES[rule]} {details.get(protocol.scale or rule, '')}".strip()]
    if protocol.multi:
        split = protocol.multi == "split"
        parts.append("each option as its own yes/no" if split else "the winning option only")
    if protocol.floor:
        parts.append(f"probabilities raised to at least {protocol.floor:g}")
    if protocol.level is not None:
        parts.append(f"at the {protocol.level * 100:g}% level")
    if protocol.transform:
        parts.append("of log(1 + value)")
    return f"{', '.join(parts)}; {protocol.direction}."
