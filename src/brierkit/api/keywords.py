"""The types of the public functions' `**options`, for type checkers and editors.

`python scripts/reference.py` makes this file from the declared options. Do not edit it.
"""

from typing import Literal, TypedDict

from brierkit.options import ArrayKeywords, Text, Texts

AfterCloseChoice = Literal["prorate", "stop", "longest"]
AnchorChoice = Literal["closes", "resolves"]
BeforeFirstChoice = Literal["skip", "uniform", "reference", "crowd"]
MarginChoice = Literal["multiplicative", "power", "shin"]
MethodChoice = Literal["adjusted", "score", "peer", "median-relative", "pairwise"]
MultiChoice = Literal["split", "winner"]
PlatformChoice = Literal[
    "metaculus",
    "fatebook",
    "good-judgment",
    "confido",
    "brier-fyi",
    "forecastbench",
    "manifold",
    "all",
]
PriceOfChoice = Literal["yes", "pick"]
ReferenceUnitChoice = Literal[
    "fraction",
    "percent",
    "cents",
    "decimal-odds",
    "american-odds",
    "fractional-odds",
]
RuleChoice = Literal[
    "brier",
    "log",
    "spherical",
    "rps",
    "rps-normalized",
    "crps",
    "wis",
    "quantile",
    "interval",
]
ScaleChoice = Literal["0-1", "0-2", "confido"]
TimingChoice = Literal["answers", "prices", "form", "samples"]
TransformChoice = Literal["log1p", "symlog"]
UnansweredChoice = Literal["skip", "uniform"]
UnderOneChoice = Literal["fraction", "percent"]
UnitChoice = Literal[
    "fraction",
    "percent",
    "cents",
    "decimal-odds",
    "american-odds",
    "fractional-odds",
]
VerdictChoice = Literal["happened", "correct"]
WideChoice = Literal["options", "forecasters", "questions", "times"]


class ReadKeywords(TypedDict, total=False):
    wide: WideChoice | None
    options: Text | None
    sheet: Text | None
    encoding: Text | None
    unit: UnitChoice | None
    under_one: UnderOneChoice | None
    reference_unit: ReferenceUnitChoice | None
    margin: MarginChoice | None
    max_spread: float | None
    min_liquidity: float | None
    stale_days: float | None
    yes: Texts | None
    no: Texts | None
    annulled: Texts | None
    verdict: VerdictChoice | None
    day_first: bool | None
    month_first: bool | None
    keep_row_order: bool | None
    timezone: Text | None
    skip_invalid: bool | None
    unanswered: UnansweredChoice | None
    normalize: bool | None
    layout: Text | None


class LoadKeywords(ReadKeywords, total=False):
    scheduler: object
    rows_in_memory: int | None


class ProtocolKeywords(LoadKeywords, total=False):
    scale: ScaleChoice | None
    multi: MultiChoice | None
    floor: float | None
    level: float | None
    transform: TransformChoice | None
    timing: TimingChoice | None
    deadline: Text | None
    every: Text | None
    anchor: AnchorChoice | None
    max_age: Text | None
    before_first: BeforeFirstChoice | None
    after_close: AfterCloseChoice | None
    price_of: PriceOfChoice | None
    series: bool | None


class AnalysisKeywords(ProtocolKeywords, ArrayKeywords, total=False):
    plan: object


class PlatformKeywords(AnalysisKeywords, total=False):
    board: Text | None
    spot: Text | None
    outsider: Texts | None
    community: bool | None
    as_of: Text | None
    ordinal: bool | None
    whole_first_day: bool | None
    first_of_day: bool | None
    criterion: Text | None
    released: Texts | None


class LeaderboardKeywords(PlatformKeywords, total=False):
    stability: bool | None


class ReportKeywords(AnalysisKeywords, total=False):
    horizons: Text | None
    thresholds: Text | None
    costs: Text | None
    edge: float | None
    fee: float | None


class RecalibrationKeywords(AnalysisKeywords, total=False):
    pooled: bool | None


class ReturnsKeywords(AnalysisKeywords, total=False):
    kelly: float | None


class FetchKeywords(TypedDict, total=False):
    min_traders: int | None
    coarse: bool | None
    rate: float | None
    retries: int | None
    timeout: float | None
    base_url: Text | None
