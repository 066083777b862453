"""Mean scores of arrays: lists, NumPy, pandas or Polars. The outcome comes first.

Masked cases are left out. Any other missing value is an error, so that no case drops out unnoticed.
"""

from collections.abc import Callable, Iterable
from dataclasses import astuple, dataclass
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import ArrayLike

from brierkit.errors import InputError, UsageError, quote
from brierkit.rules import isotonic
from brierkit.rules.events import BRIER, LOG
from brierkit.rules.inputs import Array, as_array, column_names
from brierkit.rules.isotonic import Decomposition
from brierkit.rules.labels import option_list
from brierkit.rules.probability import rounding_slack, squared_error, yes_no_log_loss
from brierkit.rules.probability_cases import ProbabilityCases, check_floor
from brierkit.rules.registry import RULES

# The rules that `scorer` and `decompose` take, and the formulas that each of those uses.
MetricName = Literal["brier", "log"]
_FORMULAS = {"brier": BRIER, "log": LOG}
_YES_NO_LOSSES: dict[str, isotonic.YesNoLoss] = {"brier": squared_error, "log": yes_no_log_loss}


def brier_score(
    y: ArrayLike,
    p: ArrayLike,
    *,
    weights: ArrayLike | None = None,
    scale: Literal["0-1", "0-2"] | None = None,
    yes: object = None,
    options: Iterable[Any] | None = None,
    normalize: bool = False,
    sample_weight: ArrayLike | None = None,
) -> float:
    """Compute the mean Brier score.

    For yes/no it is the mean of (p − y)², from 0 to 1. For options it is the mean of
    Σₖ (pₖ − 1{y = k})², from 0 to 2.

    Parameters
    ----------
    y
        The outcomes: 0 and 1, booleans or labels for yes/no; labels or positions from 0 for
        options.
    p
        The probabilities of yes, in the shape of `y`; or one for each option, on an extra last
        axis.
    weights
        A weight for each case, finite and not negative. The default is equal weights.
    scale
        "0-1" or "0-2", which is twice as large. The default is "0-1" for yes/no, and "0-2" for
        options. "0-1" with two columns gives scikit-learn's figure.
    yes
        For yes/no outcomes with other labels, the label that means yes.
    options
        The label of each column of `p`, in order. The default is a frame's column names.
    normalize
        Accept rows of options with any positive sum, and rescale them to sum to 1.
    sample_weight
        scikit-learn's name for `weights`. Give only one of the two.

    Returns
    -------
    float
        The weighted mean over the cases. Lower is better.

    Examples
    --------
    >>> round(bk.brier_score([1, 0], [0.7, 0.4]), 4)
    0.125
    >>> round(bk.brier_score(["draw"], [[0.5, 0.3, 0.2]], options=["win", "draw", "loss"]), 4)
    0.78
    """
    if scale not in (None, "0-1", "0-2"):
        raise UsageError(f"scale must be '0-1' or '0-2', not {quote(scale)}.")
    weights = _either_weights(weights, sample_weight)
    cases = cases_for_mean(y, p, weights=weights, yes=yes, options=options, normalize=normalize)
    score = cases.mean(BRIER)
    if scale == "0-1" and cases.has_options:
        return score / 2
    if scale == "0-2" and not cases.has_options:
        return score * 2
    return score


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
    """Compute the mean log score, also known as log loss.

    It is the mean of −ln p(outcome), which is infinite if something that happened was given 0.

    Parameters
    ----------
    y, p, weights, yes, options, normalize, sample_weight
        As in `brier_score`.
    floor
        Raise the probability of what happened to at least this, which must be under 0.5.

    Returns
    -------
    float
        The weighted mean over the cases. Lower is better.

    Examples
    --------
    >>> round(bk.log_score([1, 0], [0.7, 0.4]), 4)
    0.4338
    """
    weights = _either_weights(weights, sample_weight)
    cases = cases_for_mean(y, p, weights=weights, yes=yes, options=options, normalize=normalize)
    return cases.mean(LOG, floor=floor)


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
    """Compute the Brier skill score against a reference forecast.

    It is 1 − (mean Brier score of p) / (mean Brier score of the reference).

    Parameters
    ----------
    y, p, weights, yes, options, normalize, sample_weight
        As in `brier_score`.
    reference
        A forecast for each case, or one for all. The default is the outcomes' own weighted
        frequency, which is known only in hindsight.

    Returns
    -------
    float
        1 is perfect, 0 ties the reference, and below 0 is worse than it.

    Examples
    --------
    >>> round(bk.brier_skill_score([1, 0], [0.7, 0.4], reference=0.5), 4)
    0.5
    """
    weights = _either_weights(weights, sample_weight)
    cases = cases_for_mean(
        y, p, reference=reference, weights=weights, yes=yes, options=options, normalize=normalize
    )
    score = cases.mean(BRIER)
    baseline = _base_rate_brier(cases) if reference is None else cases.mean(BRIER, "reference")
    if not baseline:
        cause = "every outcome is the same, so " if reference is None else ""
        raise InputError(
            f"Skill is undefined: {cause}the reference scores a perfect 0. "
            "Give another, such as reference=0.5."
        )
    return 1 - score / baseline


def _base_rate_brier(cases: ProbabilityCases) -> float:
    """Compute the mean Brier score of always forecasting the outcomes' own frequencies."""
    rates = cases.frequencies()
    outcomes = np.arange(len(rates))
    forecast = np.broadcast_to(rates, (len(rates), len(rates))) if cases.has_options else rates[1]
    return brier_score(outcomes, forecast, weights=rates)


def decompose(
    y: ArrayLike,
    p: ArrayLike,
    *,
    weights: ArrayLike | None = None,
    rule: MetricName = "brier",
    yes: object = None,
    options: Iterable[Any] | None = None,
    normalize: bool = False,
) -> Decomposition:
    """Split a mean score exactly: score = miscalibration − discrimination + uncertainty.

    Let S be the mean score, p̂ the isotonic regression of y on p, and ȳ the base rate. The parts
    are S(p) − S(p̂), S(ȳ) − S(p̂) and S(ȳ) (Dimitriadis, Gneiting and Jordan 2021). The Brier score
    of options is split for each option against the rest, and summed.

    Parameters
    ----------
    y, p, weights, yes, options, normalize
        As in `brier_score`.
    rule
        "brier", or "log" for yes/no forecasts.

    Returns
    -------
    Decomposition
        The fields `score`, `miscalibration`, `discrimination` and `uncertainty`.

    Examples
    --------
    >>> parts = bk.decompose([0, 1, 0, 1], [0.1, 0.4, 0.6, 0.9])
    >>> round(parts.miscalibration, 4), parts.discrimination, parts.uncertainty
    (0.06, 0.125, 0.25)
    """
    _check_rule(rule)
    cases = cases_for_mean(y, p, weights=weights, yes=yes, options=options, normalize=normalize)
    if cases.has_options and not RULES[rule].quadratic:
        raise UsageError("With a column for each option, only rule='brier' can be decomposed.")
    cases.mean(BRIER)  # raises at an invalid or missing value
    outcomes, forecasts, case_weights = cases.counted()
    if not cases.has_options:
        return isotonic.decompose(outcomes, forecasts, case_weights, _YES_NO_LOSSES[rule])
    total = forecasts.sum(axis=1, dtype=np.float64)
    per_option = [
        isotonic.decompose(outcomes == option, column / total, case_weights)
        for option, column in enumerate(forecasts.T)
    ]
    return Decomposition(*np.sum([astuple(parts) for parts in per_option], axis=0).tolist())


def scorer(rule: MetricName = "brier", *, floor: float | None = None) -> Callable[..., float]:
    """Make a scorer for scikit-learn's `scoring=`.

    The columns of `predict_proba` are matched to the estimator's `classes_`. A class that it never
    saw has probability 0. Two classes are scored as yes/no, with Brier from 0 to 1.

    Parameters
    ----------
    rule
        "brier" or "log".
    floor
        For the log score, the least probability of what happened. The default is the machine
        epsilon, as in scikit-learn. Without one, a single sure miss would score every candidate
        −inf, and a search could not rank them.

    Returns
    -------
    callable
        `scorer(estimator, X, y)`, which gives minus the mean score, since scikit-learn maximises.

    Examples
    --------
    >>> from sklearn.dummy import DummyClassifier
    >>> X, y = [[0], [1], [2], [3]], [0, 0, 0, 1]
    >>> bk.scorer("brier")(DummyClassifier().fit(X, y), X, y)
    -0.1875
    """
    _check_rule(rule)
    check_floor(floor)
    if floor is not None and "floor" not in RULES[rule].options:
        raise UsageError("floor= belongs to rule='log'.")
    return _SklearnScorer(rule, floor)


@dataclass(frozen=True)
class _SklearnScorer:
    """A scikit-learn scorer. It is a class so that parallel searches can pickle it."""

    rule: MetricName
    floor: float | None

    def __call__(
        self, estimator: Any, features: Any, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> float:
        """Return minus the mean score of the estimator's probabilities for these features."""
        if not hasattr(estimator, "predict_proba"):
            raise UsageError(
                f"{type(estimator).__name__} gives no probabilities: no predict_proba."
            )
        outcomes = as_array(y, "y")
        # scikit-learn fits a single column as if it were flat.
        if outcomes.shape[1:] not in ((), (1,)):
            raise UsageError("The scorer takes one label for each sample. Score each output apart.")
        winners, class_count = _class_positions(outcomes.ravel().tolist(), estimator.classes_)
        p = np.asarray(estimator.predict_proba(features))
        p = np.pad(p, ((0, 0), (0, max(class_count, 2) - p.shape[1])))
        rule = RULES[self.rule]
        floor = self.floor
        if floor is None and rule.infinite_on_sure_miss:
            floor = float(np.finfo(p.dtype if p.dtype.kind == "f" else np.float64).eps)
        cases = cases_for_mean(winners, p, weights=sample_weight)
        score = cases.mean(_FORMULAS[self.rule], floor=floor)
        if "scale" in rule.options and p.shape[1] == 2:
            score /= 2  # two classes are yes/no, on the 0-1 scale
        return -score

    def _accept_sample_weight(self) -> bool:
        """Tell a weighted search with several scorers that this one takes weights."""
        return True


def _class_positions(labels: list[Any], classes: ArrayLike) -> tuple[list[float], int]:
    """Return each label's column, or NaN if it is missing, and the number of columns needed.

    A label that is not among the estimator's classes gets a new column at the end.
    """
    columns = {label: at for at, label in enumerate(np.asarray(classes).tolist())}
    positions = [
        np.nan if label is None or label != label else columns.setdefault(label, len(columns))
        for label in labels
    ]
    return positions, len(columns)


def cases_for_mean(y: ArrayLike, p: ArrayLike, **keywords: Any) -> ProbabilityCases:
    """Line up the inputs of a mean score, and raise if the outcomes look one-hot.

    One-hot rows could be options or a grid of yes/no questions, whose means differ.
    """
    given = {name: value for name, value in keywords.items() if value is not None}
    cases = ProbabilityCases(y, p, **given)
    is_grid = not cases.has_options and len(cases.shape) == 2 and cases.shape[1] > 1
    if is_grid and "p" not in cases.shared:
        y_rows, p_rows = cases.arrays["y"], cases.arrays["p"]
        # The first rows nearly always settle it, which spares a pass over the rest.
        if all(map(_rows_sum_to_one, (y_rows[:1], p_rows[:1], y_rows, p_rows))):
            raise InputError(
                "Every row of y and of p sums to 1, so y looks one-hot. To score options, pass "
                "y.argmax(axis=1). To score each cell as a yes/no question, flatten both."
            )
    return cases


def labelled_cases(
    y: ArrayLike,
    p: ArrayLike,
    weights: ArrayLike | None,
    yes: object,
    options: Iterable[Any] | None,
    normalize: bool | None,
) -> tuple[ProbabilityCases, list[Any]]:
    """Line up a classifier's output, and list its columns' labels, if it has columns.

    With two columns, `yes` is left for the caller to choose between them.
    """
    labels = None if options is None else option_list(options)
    if yes is not None and as_array(p, "p").shape[1:] == (2,) and np.ndim(y) == 1:
        yes = None
    cases = cases_for_mean(y, p, weights=weights, yes=yes, options=labels, normalize=normalize)
    if not cases.has_options:
        return cases, []
    return cases, labels or column_names(p) or list(range(cases.width))


def _rows_sum_to_one(rows: Array) -> bool:
    return bool((abs(rows.sum(axis=1) - 1) <= rounding_slack(rows.shape[1])).all())


def _either_weights(weights: ArrayLike | None, sample_weight: ArrayLike | None) -> ArrayLike | None:
    """Return the weights under whichever name they were given, or raise if under both."""
    if sample_weight is None:
        return weights
    if weights is not None:
        raise UsageError("weights= and sample_weight= are two names for one thing. Give one.")
    return sample_weight


def _check_rule(rule: str) -> None:
    if rule not in get_args(MetricName):
        raise UsageError(f"rule must be 'brier' or 'log', not {quote(rule)}.")
