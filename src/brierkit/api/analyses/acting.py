"""The public functions on using forecasts: `value` and `returns`."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Unpack

from brierkit.api.keywords import (
    AnalysisKeywords,
    ReturnsKeywords,
    RuleChoice,
)
from brierkit.api.registry import all_keywords, analysis
from brierkit.options import Text, Texts, Values

if TYPE_CHECKING:
    from brierkit.api.loading import Source
    from brierkit.api.result import Result


@analysis(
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


@analysis(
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
