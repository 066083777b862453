"""Mean scores of arrays: lists, NumPy, pandas or Polars. The outcome comes first.

`rules.events` describes the forms of `y` and `p`. Masked cases are left out, but any other
missing value is an error, so that no case drops out unnoticed. `sample_weight` is
scikit-learn's name for `weights`, under which `make_scorer` passes them.
"""

from collections.abc import Callable, Iterable
from dataclasses import astuple, dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from brierkit.errors import InputError, UsageError, quote
from brierkit.rules import isotonic
from brierkit.rules.chances import Chances, check_floor
from brierkit.rules.inputs import array
from brierkit.rules.isotonic import Decomposition
from brierkit.rules.probability import rounding_slack
from brierkit.rules.shortcut import plain_brier

RuleName = Literal["brier", "log"]


def brier_score(
    y: ArrayLike,
    p: ArrayLike,
    *,
    weights: ArrayLike | None = None,
    yes: object = None,
    options: Iterable[Any] | None = None,
    normalize: bool = False,
    sample_weight: ArrayLike | None = None,
) -> float:
    """The mean Brier score: (p − y)² for yes/no, from 0 to 1; its sum over options, from 0 to 2.

    >>> round(brier_score([1, 0], [0.7, 0.4]), 4)
    0.125
    >>> round(brier_score(["draw"], [[0.5, 0.3, 0.2]], options=["win", "draw", "loss"]), 4)
    0.78
    """
    weights = _weights(weights, sample_weight)
    if weights is yes is options is None and not normalize and (score := plain_brier(y, p)):
        return score
    chances = _chances(y, p, weights=weights, yes=yes, options=options, normalize=normalize)
    return chances.mean("brier")


def log_score(
    y: ArrayLike,
    p: ArrayLike,
    *,
    weights: ArrayLike | None = None,
    floor: float | None = None,
    yes: object = None,
    options: Iterable[Any] | None = None,
    normalize: bool = False,
    sample_weight: ArrayLike | None = None,
) -> float:
    """The mean of −ln p(outcome). It is infinite at 0, unless `floor` raises that probability.

    >>> round(log_score([1, 0], [0.7, 0.4]), 4)
    0.4338
    """
    weights = _weights(weights, sample_weight)
    chances = _chances(y, p, weights=weights, yes=yes, options=options, normalize=normalize)
    return chances.mean("log", floor=floor)


def brier_skill_score(
    y: ArrayLike,
    p: ArrayLike,
    *,
    reference: ArrayLike | None = None,
    weights: ArrayLike | None = None,
    yes: object = None,
    options: Iterable[Any] | None = None,
    normalize: bool = False,
    sample_weight: ArrayLike | None = None,
) -> float:
    """1 − Brier score / the reference's Brier score. 1 is perfect, and 0 ties the reference.

    `reference` is a forecast for each case, or one for all. The default is the outcomes' own
    weighted frequency, which is known only in hindsight.

    >>> round(brier_skill_score([1, 0], [0.7, 0.4], reference=0.5), 4)
    0.5
    """
    weights = _weights(weights, sample_weight)
    chances = _chances(
        y, p, reference=reference, weights=weights, yes=yes, options=options, normalize=normalize
    )
    score = chances.mean("brier")
    if reference is None:
        rates = chances.frequencies()
        forecast = np.broadcast_to(rates, (len(rates),) * 2) if chances.rows else rates[1]
        baseline = brier_score(np.arange(len(rates)), forecast, weights=rates)
    else:
        baseline = chances.mean("brier", "reference")
    if not baseline:
        cause = "every outcome is the same, so " if reference is None else ""
        raise InputError(
            f"Skill is undefined: {cause}the reference scores a perfect 0. "
            "Give another, such as reference=0.5."
        )
    return 1 - score / baseline


def decompose(
    y: ArrayLike,
    p: ArrayLike,
    *,
    weights: ArrayLike | None = None,
    rule: RuleName = "brier",
    yes: object = None,
    options: Iterable[Any] | None = None,
    normalize: bool = False,
) -> Decomposition:
    """Split a mean score exactly: score = miscalibration − discrimination + uncertainty.

    With S the mean score, p̂ the isotonic regression of y on p and ȳ the base rate, these are
    S(p) − S(p̂), S(ȳ) − S(p̂) and S(ȳ) (Dimitriadis, Gneiting and Jordan 2021). The Brier score of
    options is split for each option against the rest, and summed.

    >>> parts = decompose([0, 1, 0, 1], [0.1, 0.4, 0.6, 0.9])
    >>> round(parts.miscalibration, 4), parts.discrimination, parts.uncertainty
    (0.06, 0.125, 0.25)
    """
    _check_rule(rule)
    chances = _chances(y, p, weights=weights, yes=yes, options=options, normalize=normalize)
    if chances.rows and rule != "brier":
        raise UsageError("With a column for each option, only rule='brier' can be decomposed.")
    chances.mean("brier")  # for its checks
    outcomes, forecasts, counts = chances.counted()
    if not chances.rows:
        return isotonic.decompose(outcomes, forecasts, counts, rule)
    total = forecasts.sum(axis=1, dtype=np.float64)
    each = [
        isotonic.decompose(outcomes == option, column / total, counts)
        for option, column in enumerate(forecasts.T)
    ]
    return Decomposition(*np.sum([astuple(parts) for parts in each], axis=0).tolist())


def scorer(rule: RuleName = "brier", *, floor: float | None = None) -> Callable[..., float]:
    """A value for scikit-learn's `scoring=`: minus the mean score, since it maximises.

    The columns of `predict_proba` are matched to the estimator's `classes_`. A class that it never
    saw has probability 0. Two classes are scored as yes/no, with Brier from 0 to 1. Unless a
    `floor` is given, the log scorer's is the machine epsilon, as scikit-learn's is. Otherwise one
    sure miss would score every candidate −inf, and a search could not rank them.

    >>> cross_val_score(model, X, y, scoring=scorer("log"))  # doctest: +SKIP
    """
    _check_rule(rule)
    check_floor(floor)
    if floor is not None and rule != "log":
        raise UsageError("floor= belongs to rule='log'.")
    return _Scorer(rule, floor)


@dataclass(frozen=True)
class _Scorer:
    rule: RuleName
    floor: float | None

    def __call__(
        self, estimator: Any, features: Any, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> float:
        if not hasattr(estimator, "predict_proba"):
            raise UsageError(
                f"{type(estimator).__name__} gives no probabilities: no predict_proba."
            )
        outcomes = array(y, "y")
        # scikit-learn fits a single column as if it were flat.
        if outcomes.shape[1:] not in ((), (1,)):
            raise UsageError("The scorer takes one label for each sample. Score each output apart.")
        classes = np.asarray(estimator.classes_).tolist()
        column = {label: at for at, label in enumerate(classes)}
        labels = outcomes.ravel().tolist()
        winners = [
            column.setdefault(x, len(column)) if x is not None and x == x else np.nan
            for x in labels
        ]
        p = np.asarray(estimator.predict_proba(features))
        p = np.pad(p, ((0, 0), (0, max(len(column), 2) - p.shape[1])))
        floor = self.floor
        if floor is None and self.rule == "log":
            floor = float(np.finfo(p.dtype if p.dtype.kind == "f" else np.float64).eps)
        score = _chances(winners, p, weights=sample_weight).mean(self.rule, floor=floor)
        return -score / (2 if self.rule == "brier" and p.shape[1] == 2 else 1)

    def _accept_sample_weight(self) -> bool:
        """A weighted search with several scorers asks this of each."""
        return True


def _chances(y: ArrayLike, p: ArrayLike, **keywords: Any) -> Chances:
    """The cases of a mean. Rows of indicators could be options or a grid of yes/no questions."""
    chances = Chances(
        y, p, **{name: value for name, value in keywords.items() if value is not None}
    )
    if not chances.rows and len(chances.shape) == 2 and chances.shape[1] > 1:
        both = [chances.arrays[name] for name in ("y", "p") if name not in chances.shared]
        if len(both) == 2 and all(
            (abs(rows[:end].sum(axis=1) - 1) <= rounding_slack(chances.shape[1])).all()
            for end in (1, None)
            for rows in both
        ):
            raise InputError(
                "Every row of y and of p sums to 1, so y looks one-hot. To score options, pass "
                "y.argmax(axis=1). To score each cell as a yes/no question, flatten both."
            )
    return chances


def _weights(weights: ArrayLike | None, sample_weight: ArrayLike | None) -> ArrayLike | None:
    if sample_weight is None:
        return weights
    if weights is not None:
        raise UsageError("weights= and sample_weight= are two names for one thing. Give one.")
    return sample_weight


def _check_rule(rule: str) -> None:
    if rule not in ("brier", "log"):
        raise UsageError(f"rule must be 'brier' or 'log', not {quote(rule)}.")
