"""The public functions that set forecasters against each other: `leaderboard` and `compare`."""

from typing import TYPE_CHECKING, Unpack

from brierkit.api.keywords import (
    AnalysisKeywords,
    LeaderboardKeywords,
    MethodChoice,
    PlatformChoice,
    RuleChoice,
)
from brierkit.api.registry import all_keywords, analysis
from brierkit.errors import UsageError
from brierkit.options import Text, Texts, Values

if TYPE_CHECKING:
    from brierkit.api.loading import Source
    from brierkit.api.result import Result


@analysis(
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


@analysis(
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
