"""The registry of analyses, and the public function of each.

To add an analysis, write its module in `brierkit.analyses`, its view in `views.documents`, and its
function here. The library, the command, the page's API and the reference all read `ANALYSES`.
Each function imports what it needs when it is called, so that listing the analyses loads nothing.
"""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import TYPE_CHECKING, Unpack

from brierkit.api.keywords import (
    AnalysisKeywords,
    LeaderboardKeywords,
    MethodChoice,
    PlatformChoice,
    PlatformKeywords,
    RecalibrationKeywords,
    ReturnsKeywords,
    RuleChoice,
)
from brierkit.api.registry import SHARED_GROUPS, Analysis, Function, accepts, all_keywords
from brierkit.errors import UsageError
from brierkit.options import Text, Texts, Values

if TYPE_CHECKING:
    from os import PathLike

    from brierkit.analyses.recalibration.maps import RecalibrationMap
    from brierkit.api.loading import Source
    from brierkit.api.recalibration import Recalibration
    from brierkit.api.result import Result

__all__ = [
    "calibration",
    "combine",
    "compare",
    "horizons",
    "leaderboard",
    "recalibrate",
    "returns",
    "score",
    "value",
]

ANALYSES: dict[str, Analysis] = {}


def _register(*groups: str, purpose: str, example: str) -> Callable[[Function], Function]:
    """Add a function to `ANALYSES`. It accepts `groups` and the options that all analyses share."""

    def decorate(function: Function) -> Function:
        run = accepts(*groups, *SHARED_GROUPS)(function)
        ANALYSES[run.__name__] = Analysis(run.__name__, run, purpose, example)
        return run

    return decorate


@_register(
    "brierkit.analyses.scorecard:ScoreOptions",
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
    from brierkit.analyses.scorecard import ScoreOptions, scorecard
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


@_register(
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


@_register(
    "brierkit.analyses.leaderboard:LeaderboardOptions",
    "brierkit.platforms:PlatformOptions",
    purpose="Who is best, whichever questions they answered?",
    example="forecasts.csv --questions questions.csv --min-coverage 0.5",
)
def leaderboard(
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
    contest: bool = False,
    method: MethodChoice | None = None,
    min_coverage: float | None = None,
    explain: str | None = None,
    platform: PlatformChoice | None = None,
    **options: Unpack[LeaderboardKeywords],
) -> "Result":
    """Rank forecasters fairly, whichever questions they answered, and say who could be first.

    Parameters
    ----------
    source, p, questions, columns, where, rule, at, reference, forecaster, by, platform
        As in `score`. Files that name no forecaster are one forecaster each.
    contest
        Rank by a contest's rules: each entrant's last entry in time counts, a skip is equal
        chances, the plain mean ranks, and ties share a place. The rows then have `rank`,
        `forecaster`, `score`, `n`, `answered`, `coverage` and the `uncounted` entries; and while
        questions are open, `can_win`, `can_win_proven`, `chance_to_win` and `key_questions`.
    method
        How to rate. The default is "adjusted" for probabilities, which allows for the difficulty
        of each question, and "pairwise" for numbers.
    min_coverage
        Rank only those who answered this share of the questions.
    explain
        List instead the questions that won and lost this forecaster's place.
    **options
        Any other option of `brierkit leaderboard --help-all`, with underscores for dashes, such
        as `stability=True` for the leaders' ranks under other rules and methods.

    Returns
    -------
    Result
        Under the adjusted method, its `rows` have a row for each `forecaster`, with:

        - `rank`, `rank_low`, `rank_high`: the rank by rating, and where true skill could rank.
        - `could_be_first`: true unless the evidence shows that someone is better.
        - `rating`: the adjusted score, shrunk towards the field's mean while evidence is thin.
        - `adjusted`, `low`, `high`: the score to expect on all questions, and its 95% interval.
        - `evidence`: how many whole questions the rating rests on.
        - `score`, `n`, `coverage`: as `score` gives them.
        - `group`: the set of forecasters, linked by shared questions, that the rank is within.

    Examples
    --------
    >>> import brierkit as bk
    >>> contest = {
    ...     "question": ["rain", "rain", "snow", "snow"],
    ...     "forecaster": ["Ann", "Bob", "Ann", "Bob"],
    ...     "p": [0.6, 0.9, 0.4, 0.2],
    ...     "outcome": ["yes", "yes", "no", "no"],
    ... }
    >>> bk.leaderboard(contest).rows.select("rank", "forecaster").rows()
    [(1, 'Bob'), (2, 'Ann')]
    """
    keywords = all_keywords(locals())
    from brierkit.analyses.leaderboard import LeaderboardOptions, leaderboard
    from brierkit.api.loading import load_with_protocol, with_planned_ranking
    from brierkit.api.result import Result
    from brierkit.platforms import PlatformOptions

    if PlatformOptions.from_keywords(keywords).changed():
        from brierkit.api.platforms import score_on_platform

        return score_on_platform(source, keywords, ranked=True)
    keywords = with_planned_ranking(keywords)
    own_options = LeaderboardOptions.from_keywords(keywords)
    data, protocol = load_with_protocol(source, keywords, name_by_file=True)
    if own_options.contest:
        from brierkit.analyses.contest import rank_contest

        return Result.of(rank_contest(data, protocol, own_options))
    return Result.of(leaderboard(data, protocol, own_options))


@_register(
    "brierkit.analyses.comparison:CompareOptions",
    purpose="Which of two is better? Can gate a pipeline.",
    example="model-a.csv model-b.csv --fail-if-worse-by 2%",
)
def compare(
    source: "Source",
    a: object = None,
    b: object = None,
    *,
    questions: "Source | None" = None,
    columns: Texts | None = None,
    where: Texts | None = None,
    rule: RuleChoice | None = None,
    at: Text | None = None,
    reference: str | float | Values | None = None,
    forecaster: Texts | None = None,
    by: Texts | None = None,
    pair: Texts | None = None,
    fail_if_worse_by: str | float | None = None,
    min_coverage: float | None = None,
    sequential: bool = False,
    **options: Unpack[AnalysisKeywords],
) -> "Result":
    """Say which of two forecasters, or two files, is better on the questions that they share.

    With three or more, compare every pair and correct for their number (Bonferroni). The rows
    then also have `raw_p_value`, from before the correction.

    Parameters
    ----------
    source, questions, columns, where, rule, at, reference, forecaster, by
        As in `score`. Files that name no forecaster are one forecaster each.
    a, b, pair
        Just these two forecasters: as `a` and `b`, or as a `pair`. One may be a column, such as
        a market's price. If they are arrays of probabilities, `source` is the array of outcomes.
    fail_if_worse_by
        Set the result's `failed` unless A is shown to be no worse than B by more than this: a
        share of B's score, such as "2%", or an amount, such as 0.005.
    min_coverage
        Set `failed` if A answered under this share of the questions.
    sequential
        Give a verdict that stays valid however often you look.
    **options
        Any other option of `brierkit compare --help-all`, with underscores for dashes.

    Returns
    -------
    Result
        Its `rows` have one row for each pair and group, with these columns:

        - `a`, `b`: the two forecasters.
        - `n`, `score_a`, `score_b`: the shared questions, and each one's score on them.
        - `difference`, `low`, `high`, `p_value`: A's score minus B's, its 95% interval and test.
        - `verdict`: "a", "b" or "undecided".
        - `only_a`, `only_b`: the questions that only this one answered.
        - `coverage_a`, `coverage_b`: each one's share of all the resolved questions.
        - `more_questions`: roughly how many more would give a verdict, if there is none.

    Examples
    --------
    >>> import brierkit as bk
    >>> contest = {
    ...     "question": ["rain", "rain", "snow", "snow"],
    ...     "forecaster": ["Ann", "Bob", "Ann", "Bob"],
    ...     "p": [0.6, 0.9, 0.4, 0.2],
    ...     "outcome": ["yes", "yes", "no", "no"],
    ... }
    >>> row = bk.compare(contest, "Ann", "Bob").rows.row(0, named=True)
    >>> round(row["difference"], 3), row["verdict"]
    (0.135, 'undecided')
    """
    keywords = all_keywords(locals())
    from brierkit.analyses.comparison import CompareOptions, comparison
    from brierkit.api.loading import load_with_protocol
    from brierkit.api.result import Result

    named = [name for name in (a, b) if name is not None]
    if named and pair:
        raise UsageError("Name the two forecasters once: as arguments, or with pair=.")
    own_options = CompareOptions.from_keywords(keywords | {"pair": named or pair})
    data, protocol = load_with_protocol(source, keywords, name_by_file=True)
    return Result.of(comparison(data, protocol, own_options))


@_register(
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


@_register(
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


@_register(
    "brierkit.analyses.value:ValueOptions",
    purpose="Is acting on them worth it, and from what chance?",
    example="model-a.csv --costs 1,9",
)
def value(
    source: "Source",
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
    pooled: bool = False,
    thresholds: Text | Values | None = None,
    costs: Text | None = None,
    pair: Texts | None = None,
    **options: Unpack[AnalysisKeywords],
) -> "Result":
    """Measure what acting on the forecasts is worth, against always acting and never acting.

    Parameters
    ----------
    source, p, questions, columns, where, at, forecaster, by, pooled
        As in `score`. With three or more options, each is judged against the rest.
    rule, reference
        Play no part, except the reference as the stand-in of `before_first="reference"`.
    thresholds
        Act when the chance is at least this. The default is each percent from 1% to 99%.
    costs
        What a false alarm and a miss each cost, such as (1, 9). They set the one threshold.
    pair
        Two forecasters. The rows then have `net_benefit_a`, `net_benefit_b`, their `difference`
        with `low` and `high`, and a `verdict` that allows for the number of thresholds.
    **options
        Any other option of `brierkit value --help-all`, with underscores for dashes.

    Returns
    -------
    Result
        Its `rows` have a row for each `forecaster`, group and `threshold`, with these columns:

        - `net_benefit`, `low`, `high`: the hits less the weighted false alarms, per question, and
          the 95% interval. Never acting has 0.
        - `act_always`: the net benefit of always acting.
        - `gain`, `gain_low`, `gain_high`: net benefit over the better of always and never acting.
        - `relative_value`, `relative_value_low`, `relative_value_high`: that gain as a share of
          a perfect forecast's.
        - `acted`, `hit_rate`, `false_alarm_rate`: the share acted on of all questions, of those
          that happened, and of those that did not.
        - `yes_share`, `n`: the share that happened, and the questions scored.

    Examples
    --------
    >>> import brierkit as bk
    >>> rows = bk.value([1, 1, 0, 0], [0.9, 0.6, 0.3, 0.1], costs=(1, 4)).rows
    >>> rows.select("threshold", "net_benefit", "act_always", "relative_value").row(0)
    (0.2, 0.4375, 0.375, 0.5)
    """
    keywords = all_keywords(locals())
    from brierkit.analyses.value import ValueOptions, decision_value
    from brierkit.api.loading import load_with_protocol
    from brierkit.api.result import Result

    if isinstance(thresholds, Iterable) and not isinstance(thresholds, str):
        keywords["thresholds"] = list(thresholds)
    own_options = ValueOptions.from_keywords(keywords)
    data, protocol = load_with_protocol(source, keywords, name_by_file=bool(pair))
    return Result.of(decision_value(data, protocol, own_options))


@_register(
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


@_register(
    "brierkit.analyses.returns:ReturnsOptions",
    purpose="Would betting on them have paid?",
    example="market.csv --reference market --fee 0.01",
)
def returns(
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
    edge: float | None = None,
    fee: float | None = None,
    fee_rate: float | None = None,
    commission: float | None = None,
    **options: Unpack[ReturnsKeywords],
) -> "Result":
    """Bet on each forecast at the prices of its moment, and say whether a profit could be luck.

    Parameters
    ----------
    source, p, questions, columns, where, at, forecaster, by, pooled
        As in `score`.
    rule
        Plays no part.
    reference
        The prices: a forecaster such as a market or a bookmaker, a column of prices or odds,
        "bid,ask", or a column for each option between commas. Any spread or margin is paid.
    edge
        Bet only if the chance is over the price and its costs by this much. The default is 0.
    fee, commission
        What is paid on top for each contract that pays 1, and the share of a bet's net winnings
        that an exchange keeps. Both are 0 by default.
    fee_rate
        A further fee on each contract, of this times price times (1 - price).
    **options
        Any other option of `brierkit returns --help-all`, with underscores for dashes, such as
        `kelly`, the fraction of the Kelly stake behind `kelly_growth`.

    Returns
    -------
    Result
        Its `rows` have a row for each `forecaster` and group, with these columns:

        - `bets`, `won`, `staked`, `profit`: the bets, each of which stakes its question's weight.
        - `roi`, `roi_low`, `roi_high`: the profit over the stakes, and its 95% interval.
        - `expected_roi`: the return to expect if the forecasts were right.
        - `kelly_growth`: the mean log growth of a bankroll, for each forecast.
        - `forecasts`, `n`: the forecasts that had a price, and the questions that were bet on.
        - `by_edge`: the bets, profit and return in each band of edge.

    Examples
    --------
    >>> import brierkit as bk
    >>> log = {"p": [0.7, 0.2], "market": [0.5, 0.4], "outcome": ["yes", "yes"]}
    >>> bk.returns(log, reference="market").rows.select("bets", "won", "profit").row(0)
    (2, 1, 0.0)
    """
    keywords = all_keywords(locals())
    from brierkit.analyses.returns import ReturnsOptions, betting_returns
    from brierkit.api.loading import load_with_protocol
    from brierkit.api.result import Result

    own_options = ReturnsOptions.from_keywords(keywords)
    data, protocol = load_with_protocol(source, keywords)
    return Result.of(betting_returns(data, protocol, own_options))
