"""The public functions that make better forecasts: `recalibrate` and `combine`."""

from typing import TYPE_CHECKING, Unpack

from brierkit.api.keywords import (
    AnalysisKeywords,
    RecalibrationKeywords,
    RuleChoice,
)
from brierkit.api.registry import all_keywords, analysis
from brierkit.options import Text, Texts, Values

if TYPE_CHECKING:
    from os import PathLike

    from brierkit.analyses.recalibration.maps import RecalibrationMap
    from brierkit.api.loading import Source
    from brierkit.api.recalibration import Recalibration
    from brierkit.api.result import Result


@analysis(
    "brierkit.analyses.recalibration:RecalibrationOptions",
    purpose="What should I have said, and would it have helped?",
    example="model-a.csv --save map.json",
)
def recalibrate(
    source: "Source | None" = None,
    p: Values | None = None,
    *,
    questions: "Source | None" = None,
    columns: Texts | None = None,
    where: Texts | None = None,
    rule: RuleChoice | None = None,
    at: Text | None = None,
    reference: str | float | None = None,
    forecaster: Texts | None = None,
    by: Texts | None = None,
    method: str | None = None,
    save: "str | PathLike[str] | None" = None,
    map: "str | PathLike[str] | RecalibrationMap | None" = None,
    apply: "Source | None" = None,
    output: "str | PathLike[str] | None" = None,
    **options: Unpack[RecalibrationKeywords],
) -> "Recalibration":
    """Fit a map from the probabilities given to better ones, and measure its gain out of sample.

    Parameters
    ----------
    source, p, questions, columns, where, rule, at, forecaster, by
        As in `score`. `source` may be left out if `map` and `apply` are given.
    reference
        Plays a part only as the stand-in of `before_first="reference"`.
    method
        "auto" (the default) is a cautious average of several maps. The others are "logistic",
        "beta" and "isotonic" for yes/no, and "temperature" and "vector" for options.
    save
        Write the map to this JSON file.
    map
        Use this saved map, and fit none.
    apply, output
        Copy the table `apply` (by default, `source`) to `output`, with `p_recalibrated` added.
    **options
        Any other option of `brierkit recalibrate --help-all`, with underscores for dashes, such
        as `pooled=True` for one map over all forecasters.

    Returns
    -------
    Result
        It also has `apply(p)`, which maps new probabilities, and `save(path)`. Its `rows` have a
        row for each `forecaster` and group, with these columns:

        - `n`, `score`, `recalibrated_score`: the held-out questions, and both scores on them.
        - `gain`, `gain_low`, `gain_high`: how much better the second is, and its 95% interval.
        - `advice`: some probabilities that were often given, each with what to say instead.

    Examples
    --------
    >>> import brierkit as bk
    >>> result = bk.recalibrate({"p": [0.9] * 100, "outcome": [1, 1, 1, 0, 0] * 20})
    >>> result.rows["gain_low"][0] > 0, result.apply([0.9]).round(1).tolist()
    (True, [0.6])
    """
    keywords = all_keywords(locals())
    from brierkit.api.recalibration import run_recalibration

    return run_recalibration(source, keywords)


@analysis(
    "brierkit.analyses.combination:CombineOptions",
    purpose="How good is the crowd or ensemble, and does A add to B?",
    example="forecasts.csv --questions questions.csv -o pooled.csv",
)
def combine(
    source: "Source",
    p: Values | None = None,
    *,
    questions: "Source | None" = None,
    columns: Texts | None = None,
    where: Texts | None = None,
    rule: RuleChoice | None = None,
    at: Text | None = None,
    reference: str | float | Values | None = None,
    forecaster: Texts | None = None,
    by: Texts | None = None,
    method: str | None = None,
    pair: Texts | None = None,
    output: "str | PathLike[str] | None" = None,
    **options: Unpack[AnalysisKeywords],
) -> "Result":
    """Pool forecasters or samples by each method, and score the pools beside the best member.

    Parameters
    ----------
    source, p, questions, columns, where, rule, at, reference
        As in `score`. Files that name no forecaster are one forecaster each, and `p` is a dict of
        the members' probabilities. A forecaster who is the reference is not pooled.
    forecaster
        Pool only these forecasters.
    by
        As in `score`. Forecasters who differ in a column, such as their team, are pooled apart.
    method
        Only one of "mean", "median", "trimmed", "geometric", "extremized" and "weighted".
    pair
        Test instead whether the first of these two adds anything to the second. One may be a
        column, such as a market's price.
    output
        Write the pooled forecasts, open questions included, to this .csv or .parquet file.
    **options
        Any other option of `brierkit combine --help-all`, with underscores for dashes.

    Returns
    -------
    Result
        Its `rows` have a row for each `method` and group, and one whose method is "best member":

        - `score`, `low`, `high`, `n`: the mean score, its 95% interval and the questions scored.
        - `gain`, `gain_low`, `gain_high`: how much better it is than the best member.
        - `reference_score`, `skill`, `skill_low`, `skill_high`: as in `score`.
        - `members`, `average_member_score`, `best_member`: how many were pooled, their mean score,
          and who did best, with hindsight.

        With a pair, each group has one row. It has weight_a and weight_b from a logistic
        regression on both log-odds, and the blend's gain out of sample, each with its limits.

    Examples
    --------
    >>> import brierkit as bk
    >>> members = {"Ann": [0.9, 0.5], "Bob": [0.5, 0.1]}
    >>> rows = bk.combine([1, 0], members, method="mean").rows
    >>> rows["method"].to_list(), rows["score"].round(2).to_list()
    (['mean', 'best member'], [0.09, 0.13])
    """
    keywords = all_keywords(locals())
    from brierkit.api.combination import run_combination

    return run_combination(source, keywords)
