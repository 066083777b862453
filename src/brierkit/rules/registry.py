"""The scoring rules that `--rule` can name, with everything that is known about each.

To add a rule, write its loss function here and add a `Rule` to `RULES`. The engine, the analyses
and the views read the record's fields, and never test a rule's name.

A loss function has one of two forms, by the kinds of forecast that it scores:

- `loss(p, settings)` for probabilities. `p` is shaped (cases,) for yes/no and (options, cases)
  otherwise. The result is the loss under every possible outcome, shaped (outcomes, cases).
- `loss(y, values, levels, settings)` for numbers. `y` is shaped (cases,) and `values` (cases,
  width). `levels` is one row for quantiles, a row for each case for CDFs, and None for samples.
  The result is shaped (cases,).
"""

import typing
from collections.abc import Callable, Collection
from dataclasses import dataclass

import numpy as np

from brierkit.arrays import Floats
from brierkit.errors import UsageError
from brierkit.rules import distributions, probability, quantiles

PROBABILITY_KINDS = ("binary", "options")


class RuleSettings(typing.Protocol):
    """The options that choose and adjust a rule. `brierkit.Protocol` has them all."""

    @property
    def rule(self) -> str | None: ...
    @property
    def scale(self) -> str | None: ...
    @property
    def multi(self) -> str | None: ...
    @property
    def floor(self) -> float | None: ...
    @property
    def level(self) -> float | None: ...


@dataclass(frozen=True, kw_only=True)
class Rule:
    """A scoring rule, as a loss: lower is better. Only the first five fields are required."""

    name: str  # as given to --rule
    title: str
    explanation: str  # one sentence, for a report's glossary
    kinds: tuple[str, ...]  # the kinds of forecast that it scores
    loss: Callable[..., Floats]

    # The largest loss on questions with up to so many options. None if there is no limit.
    bound: Callable[[int, RuleSettings], float] | None = None
    # Which of --scale, --multi, --floor, --level and --transform it takes.
    options: tuple[str, ...] = ()
    # If --level is the coverage of a central interval, its default outside a log of intervals.
    default_coverage: float | None = None

    abbreviation: str | None = None  # for a chart's axis
    units: str = ""  # follows the title where the rule is stated

    ordered: bool = False  # it scores cumulative probabilities, so the options need an order
    local: bool = False  # it looks only at the probability of what happened
    quadratic: bool = False  # it is a sum of squared errors
    infinite_on_sure_miss: bool = False  # an outcome that was given 0% has an infinite loss
    averages_levels: bool = False  # without --level, it is a mean over a forecast's quantiles
    has_wis_parts: bool = False  # it is dispersion + underprediction + overprediction
    # If the loss of so many options is a weighted sum of yes/no losses, the weight of each. None if
    # it is no such sum. Then only its yes/no questions can be decomposed.
    event_weight: Callable[[int, RuleSettings], float] | None = None

    @property
    def numeric(self) -> bool:
        """Whether it scores forecasts of numbers, rather than probabilities."""
        return not self.scores_any(PROBABILITY_KINDS)

    @property
    def short_title(self) -> str:
        """The abbreviation if there is one, or else the title."""
        return self.abbreviation or self.title

    def scores_any(self, kinds: Collection[str]) -> bool:
        """Return whether the rule scores at least one of these kinds of forecast."""
        return any(kind in kinds for kind in self.kinds)


def _brier_loss(p: Floats, settings: RuleSettings) -> Floats:
    """Compute the Brier score on the 0-1 scale, or on the 0-2 scale if that was asked for."""
    if p.ndim == 1 or settings.multi == "winner":
        losses = probability.winner_brier(p)
    elif settings.multi == "split":
        losses = probability.brier(p) / len(p)
    else:
        losses = probability.brier(p) / 2
    return 2 * losses if settings.scale == "0-2" else losses


def _crps_loss(y: Floats, values: Floats, levels: Floats | None, settings: RuleSettings) -> Floats:
    """Compute the CRPS of samples, or of CDFs if there are levels."""
    if levels is None:
        return distributions.crps_ensemble(y, values)
    # Short rows are padded with NaN. Repeating a CDF's last knot instead adds nothing to its score.
    knots = np.fmax.accumulate(values, axis=1)
    cdf = np.fmax.accumulate(levels, axis=1)
    return distributions.crps_cdf(y, knots, cdf)


def _wis_loss(y: Floats, values: Floats, levels: Floats, settings: RuleSettings) -> Floats:
    """Compute the weighted interval score, taking crossed quantiles as they are."""
    return quantiles.wis(y, values, levels, allow_crossing=True)


def _pinball_loss(y: Floats, values: Floats, levels: Floats, settings: RuleSettings) -> Floats:
    """Compute the pinball loss at --level, or else its mean over the levels: half the WIS."""
    if settings.level is None:
        return _wis_loss(y, values, levels, settings) / 2
    predicted = _quantile_at(settings.level, values, levels, settings)
    return quantiles.quantile(y, predicted, settings.level)


def _interval_loss(y: Floats, values: Floats, levels: Floats, settings: RuleSettings) -> Floats:
    """Compute the score of the central interval whose coverage is --level, or of the widest."""
    coverage = settings.level or 1 - 2 * float(levels[0])
    lower = _quantile_at((1 - coverage) / 2, values, levels, settings)
    upper = _quantile_at((1 + coverage) / 2, values, levels, settings)
    return quantiles.interval(y, lower, upper, level=coverage, allow_crossing=True)


def _quantile_at(level: float, values: Floats, levels: Floats, settings: RuleSettings) -> Floats:
    """Return each forecast's quantile at one level, or raise if the forecasts lack it."""
    distance = np.abs(levels - level)
    if distance.min() > quantiles.LEVEL_TOLERANCE:
        raise UsageError(
            f"--rule {settings.rule} needs the {level:g} quantile, and some forecasts "
            f"have only {', '.join(f'{x:g}' for x in levels)}. Choose another --level."
        )
    return values[:, distance.argmin()]


_ALL = [
    Rule(
        name="brier",
        title="Brier score",
        explanation="The squared gap between the chance given and what happened, on average.",
        kinds=PROBABILITY_KINDS,
        loss=_brier_loss,
        bound=lambda options, settings: 2.0 if settings.scale == "0-2" else 1.0,
        options=("scale", "multi"),
        quadratic=True,
        event_weight=lambda options, settings: 1 / options if settings.multi else 0.5,
    ),
    Rule(
        name="log",
        title="Log score",
        explanation=(
            "How surprising the outcomes were under the forecasts; it punishes sure misses hardest."
        ),
        kinds=PROBABILITY_KINDS,
        loss=lambda p, settings: probability.log(p, settings.floor or 0.0),
        options=("floor",),
        units="in natural logs",
        local=True,
        infinite_on_sure_miss=True,
        event_weight=lambda options, settings: 1.0,
    ),
    Rule(
        name="spherical",
        title="Spherical score",
        explanation="How far the forecast points away from the outcome; gentle on sure misses.",
        kinds=PROBABILITY_KINDS,
        loss=lambda p, settings: probability.spherical(p),
        bound=lambda options, settings: 1.0,
        units="from 0 to 1",
    ),
    Rule(
        name="rps",
        title="Ranked probability score",
        explanation=(
            "Like the Brier score, but a near miss among ordered options costs less than a far one."
        ),
        kinds=PROBABILITY_KINDS,
        loss=lambda p, settings: probability.rps(p),
        bound=lambda options, settings: options - 1.0,
        abbreviation="RPS",
        units="summed over the ordered splits",
        ordered=True,
        quadratic=True,
        event_weight=lambda options, settings: 1.0,
    ),
    Rule(
        name="rps-normalized",
        title="Normalized ranked probability score",
        explanation="The ranked probability score, in which near misses cost less, from 0 to 1.",
        kinds=PROBABILITY_KINDS,
        loss=lambda p, settings: probability.normalized_rps(p),
        bound=lambda options, settings: 1.0,
        abbreviation="Normalized RPS",
        units="from 0 to 1",
        ordered=True,
        quadratic=True,
        event_weight=lambda options, settings: 1 / (options - 1),
    ),
    Rule(
        name="crps",
        title="Continuous ranked probability score",
        explanation=(
            "How far a forecast's distribution lay from the outcome, in the outcome's units."
        ),
        kinds=("sample", "cdf"),
        loss=_crps_loss,
        options=("transform",),
        abbreviation="CRPS",
    ),
    Rule(
        name="wis",
        title="Weighted interval score",
        explanation=(
            "The width of a forecast's intervals plus penalties for misses, in the outcome's units."
        ),
        kinds=("quantile",),
        loss=_wis_loss,
        options=("transform",),
        averages_levels=True,
        has_wis_parts=True,
    ),
    Rule(
        name="quantile",
        title="Quantile (pinball) loss",
        explanation="How far each quantile lay from the outcome, weighted by its level.",
        kinds=("quantile",),
        loss=_pinball_loss,
        options=("level", "transform"),
        averages_levels=True,
    ),
    Rule(
        name="interval",
        title="Interval score",
        explanation="An interval's width, plus a penalty when the outcome fell outside.",
        kinds=("quantile",),
        loss=_interval_loss,
        options=("level", "transform"),
        default_coverage=0.9,
    ),
]
RULES = {rule.name: rule for rule in _ALL}

# The default rule for each kind of forecast. In a mixed input, the first kind here decides.
DEFAULT_RULES = {
    "binary": RULES["brier"],
    "options": RULES["brier"],
    "quantile": RULES["wis"],
    "sample": RULES["crps"],
    "cdf": RULES["crps"],
}


def default_rule(kinds: Collection[str], intervals: bool = False) -> Rule:
    """Return the rule that scores these kinds of forecast when none is named.

    `intervals` says that the quantiles are the ends of intervals.
    """
    kind = next(kind for kind in DEFAULT_RULES if kind in kinds)
    return RULES["interval"] if intervals and kind == "quantile" else DEFAULT_RULES[kind]


def rule_of(settings: RuleSettings) -> Rule:
    """Return the rule that a protocol names, or the default for yes/no if it names none yet."""
    return RULES[settings.rule] if settings.rule else DEFAULT_RULES["binary"]
