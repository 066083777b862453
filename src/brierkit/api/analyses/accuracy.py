"""The public functions that judge each forecaster: `score`, `calibration` and `horizons`."""

from dataclasses import replace
from typing import TYPE_CHECKING, Unpack

from brierkit.api.keywords import (
    AnalysisKeywords,
    PlatformChoice,
    PlatformKeywords,
    RuleChoice,
)
from brierkit.api.registry import all_keywords, analysis
from brierkit.errors import UsageError
from brierkit.options import Text, Texts, Values

if TYPE_CHECKING:
    from brierkit.api.loading import Source
    from brierkit.api.result import Result


@analysis(
    "brierkit.analyses.score:ScoreOptions",
    "brierkit.platforms:PlatformOptions",
    purpose="How good are they, and do they beat the base rate?",
    example="forecasts.csv --questions questions.csv --reference crowd",
)
def score(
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
    pooled: bool = False,
    per_question: bool = False,
    trend: bool = False,
    platform: PlatformChoice | None = None,
    **options: Unpack[PlatformKeywords],
) -> "Result":
    """Score forecasts: each forecaster's score and skill, with intervals.

    Parameters
    ----------
    source, questions, columns, where
        The forecasts and how to read them, as in `read`. `source` may be what `read` returned.
    p
        With this, `source` is an array of outcomes, and `p` their probabilities as in
        `brier_score`, or a dict of several models' by name. Two columns are yes/no, and the second
        is yes. `by`, `reference`, `weights` and `clusters` then take arrays too.
    rule
        The scoring rule. The default suits the kind of forecast: "brier" for probabilities.
    at
        Score one moment, such as "24h" before the close, "50%", "2025-06-01" or "last". The
        default timing follows the kind of record.
    reference
        The baseline for skill: "base-rate" (the default), "past-rate", "uniform", "crowd", a
        probability, a column, an expression or a forecaster.
    forecaster
        Show only these forecasters. The crowd is still everyone.
    by
        Group by columns, bands such as "volume:5", or the "month", "quarter" or "year".
    pooled
        Give one row over all forecasters.
    per_question
        Give a row for each forecaster and question.
    trend
        Find whether the score or calibration changes with the date of the forecasts.
    platform
        Score by a platform's own rules, with that platform's columns.
    **options
        Any other option of `brierkit score --help-all`, with underscores for dashes.

    Returns
    -------
    Result
        Its `rows` have a row for each `forecaster` and group, with these columns:

        - `score`, `low`, `high`: the mean score and its 95% interval.
        - `n`, `effective_n`: the questions scored, and how many independent ones they are worth.
        - `coverage`, `time_coverage`: the share of questions answered, and of their time.
        - `yes_share`: the share of the yes/no questions that resolved yes.
        - `matched_n`, `matched_score`, `reference_score`: the questions on which the reference
          has a forecast too, and both scores on those.
        - `skill`, `skill_low`, `skill_high`: skill against the reference, and its 95% interval.

        A log of intervals adds its hit rate, its misses and how much wider it should have been.
        A trend gives each row's change in a year instead, in the score and in overconfidence.

    Examples
    --------
    >>> import brierkit as bk
    >>> log = {"p": [0.8, 0.7, 0.7, 0.9], "outcome": ["yes", "yes", "no", "yes"]}
    >>> row = bk.score(log, reference=0.5).rows.row(0, named=True)
    >>> round(row["score"], 4), round(row["skill"], 2), row["n"]
    (0.1575, 0.37, 4)
    """
    keywords = all_keywords(locals())
    from brierkit.analyses.score import ScoreOptions, scorecard
    from brierkit.api.loading import load_with_protocol
    from brierkit.api.result import Result
    from brierkit.platforms import PlatformOptions

    if PlatformOptions.from_keywords(keywords).changed():
        from brierkit.api.platforms import score_on_platform

        return score_on_platform(source, keywords)
    if options.get("anchor") == "resolves" and not (at or options.get("plan")):
        raise UsageError("--anchor says what --at counts back from. Add a checkpoint: --at 24h.")
    own_options = ScoreOptions.from_keywords(keywords)
    data, protocol = load_with_protocol(source, keywords)
    return Result.of(scorecard(data, protocol, own_options), data)


@analysis(
    "brierkit.analyses.calibration:CalibrationOptions",
    purpose="Do things happen as often as forecast?",
    example="predictions.csv --bins 5 --plot calibration.svg",
)
def calibration(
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
    pooled: bool = False,
    bins: Text | None = None,
    per_class: bool = False,
    **options: Unpack[AnalysisKeywords],
) -> "Result":
    """Check whether things happen as often as forecast, and split the score into its parts.

    Parameters
    ----------
    source, p, questions, columns, where, rule, at, forecaster, by, pooled
        As in `score`.
    reference
        Plays a part only as the stand-in of `before_first="reference"`.
    bins
        How many buckets of equal width, "count:10" for ten of equal count, a list of their edges,
        or "distinct" for one bucket to each value. The default is 10, with more for rare events.
    per_class
        Give a row and a curve for each option against the rest, labelled in a further column.
    **options
        Any other option of `brierkit calibration --help-all`, with underscores for dashes.

    Returns
    -------
    Result
        For probabilities, its `rows` have a row for each `forecaster` and group, with:

        - `score`, `n`: the mean score and the questions scored.
        - `p_value`, `finding`, `option`: the test that the forecasts are calibrated, what is
          wrong if it fails, and which option is most at fault.
        - `miscalibration`, `discrimination`, `uncertainty`: the score's parts, from isotonic
          regression; and `chance_miscalibration`, which luck alone would give.
        - `reliability`, `resolution`, `within_bin_variance`, `within_bin_covariance`: Murphy's
          parts, which depend on the buckets.
        - `reliability_corrected`, `resolution_corrected`, `uncertainty_corrected`: the same,
          corrected for sampling bias.
        - `bias`: the mean forecast minus the share that happened.
        - `slope`, `slope_low`, `slope_high`, `intercept`, `calibration_in_the_large`: logistic
          regression of the outcome on the forecast's log-odds.
        - `ece`, `smooth_ece`, `classwise_ece`: the expected calibration errors, as in
          calibration_error. The first two are top-label where there are options.
        - `chance_ece`, `chance_smooth_ece`, `chance_classwise_ece`: what luck alone would give.
        - `observed_over_expected`, `observed_over_expected_low`, `observed_over_expected_high`:
          the share that happened over the mean forecast, and its 95% interval.
        - `auc`: the area under the ROC curve.
        - `buckets`: each bucket's mean forecast and observed frequency.

    Examples
    --------
    >>> import brierkit as bk
    >>> log = {"p": [0.9] * 100, "outcome": [1] * 60 + [0] * 40}
    >>> row = bk.calibration(log).rows.row(0, named=True)
    >>> round(row["bias"], 2), round(row["miscalibration"], 2), row["p_value"] < 0.05
    (0.3, 0.09, True)
    """
    keywords = all_keywords(locals())
    from brierkit.analyses.calibration import CalibrationOptions, calibrate
    from brierkit.api.loading import load_with_protocol
    from brierkit.api.result import Result
    from brierkit.data import Note

    own_options = CalibrationOptions.from_keywords(keywords)
    data, protocol = load_with_protocol(source, keywords)
    result = Result.of(calibrate(data, protocol, own_options))
    if reference is not None and protocol.before_first != "reference":
        message = "--reference plays no part here: forecasts are set against what happened."
        return replace(result, notes=[*result.notes, Note("reference_unused", message)])
    return result


@analysis(
    "brierkit.analyses.scorecard:Pooling",
    purpose="How accurate are they a month, a week and a day ahead?",
    example="forecasts.csv --questions questions.csv --at 30d,7d,24h --pooled",
)
def horizons(
    source: "Source",
    *,
    questions: "Source | None" = None,
    columns: Texts | None = None,
    where: Texts | None = None,
    rule: RuleChoice | None = None,
    at: Text | None = None,
    reference: str | float | Values | None = None,
    forecaster: Texts | None = None,
    by: Texts | None = None,
    pooled: bool = False,
    **options: Unpack[AnalysisKeywords],
) -> "Result":
    """Show accuracy by horizon, on the questions that have a forecast at every one.

    Parameters
    ----------
    source, questions, columns, where, rule, reference, forecaster, by, pooled
        As in `score`.
    at
        The horizons. The default is ["30d", "7d", "24h"] before the close.
    **options
        Any other option of `brierkit horizons --help-all`, with underscores for dashes.

    Returns
    -------
    Result
        Its `rows` have a row for each `forecaster` and horizon: `at`, then the columns of `score`.

    Examples
    --------
    >>> import brierkit as bk
    >>> updates = {
    ...     "question": ["rain", "rain"],
    ...     "time": ["2025-06-01", "2025-06-28"],
    ...     "closes": ["2025-06-30", "2025-06-30"],
    ...     "p": [0.5, 0.9],
    ...     "outcome": ["yes", "yes"],
    ... }
    >>> rows = bk.horizons(updates, at=["7d", "24h"]).rows
    >>> rows["at"].to_list(), rows["score"].round(2).to_list()
    (['7d', '24h'], [0.25, 0.01])
    """
    keywords = all_keywords(locals())
    from brierkit.analyses.horizons import horizons
    from brierkit.analyses.scorecard import Pooling
    from brierkit.api.loading import load_with_protocol
    from brierkit.api.result import Result

    own_options = Pooling.from_keywords(keywords)
    # The horizons are this analysis's own timing, so they replace a plan's rather than clash.
    data, protocol = load_with_protocol(source, keywords | {"at": None})
    every = None if options.get("plan") else protocol.every
    protocol = replace(protocol, at=keywords["at"], every=every)
    return Result.of(horizons(data, protocol, own_options))
