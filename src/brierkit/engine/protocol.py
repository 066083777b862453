"""The protocol: every choice that gives a score its meaning."""

from dataclasses import dataclass

from brierkit.data import RECORD
from brierkit.errors import UsageError
from brierkit.options import Options, option
from brierkit.rules.registry import RULES, rule_of

SCALES = ("0-1", "0-2", "confido")


@dataclass(frozen=True, kw_only=True)
class Protocol(Options):
    """What is scored, when, and against what. The data settles whatever is left as None."""

    rule: str | None = option(
        None, "The scoring rule. Default: brier for probabilities.", choices=tuple(RULES)
    )
    scale: str | None = option(
        None, "The Brier scale. Default: 0-1 for yes/no, 0-2 with options.", choices=SCALES
    )
    multi: str | None = option(
        None,
        "Put three or more options on the 0-1 scale: each as its own yes/no, or only the winner.",
        choices=("split", "winner"),
    )
    floor: float | None = option(
        None, "Raise smaller probabilities to this in the log rule.", kind=float, within=(0, 0.5)
    )
    level: float | None = option(
        None,
        "The coverage for --rule interval (default 0.9, or in a log of intervals each one's own), "
        "or one level for --rule quantile.",
        kind=float,
        within=(0, 1),
    )
    transform: str | None = option(
        None,
        "For targets of different sizes: score log(1 + value), or with symlog that of the value's "
        "size, with its sign.",
        choices=("log1p", "symlog"),
    )
    timing: str | None = option(
        None,
        "The kind of record, which decides the forecasts that count: answers that may be updated, "
        "market prices, a form's entries or repeated samples. Default: from the input's shape.",
        choices=tuple(RECORD.categories),
    )
    deadline: str | None = option(
        None, "Close every question by this moment, so that later entries are late.", metavar="TIME"
    )
    every: str | None = option(
        None, "Weight forecasts by time: continuous, or a grid step such as 1d.", metavar="STEP"
    )
    at: str | None = option(
        None,
        "Score one moment: 24h (before the close), +7d (after opening), 50%, 2025-06-01, "
        "first or last. To compare several, use `brierkit horizons`.",
        listed=True,
        metavar="WHEN",
    )
    anchor: str = option("closes", "What --at counts back from.", choices=("closes", "resolves"))
    max_age: str | None = option(
        None, "A forecast older than this, such as 3d, no longer stands.", metavar="AGE"
    )
    before_first: str = option(
        "skip",
        "What stands in for a missing forecast, on unanswered questions too.",
        choices=("skip", "uniform", "reference", "crowd"),
    )
    after_close: str | None = option(
        None,
        "Weight a question that ended early by the share of its schedule that ran, or fully; "
        "`longest` takes the longest run as the schedule where there is no close. Default: "
        "prorate. Without --at, this option, --max-age and --before-first imply --every "
        "continuous.",
        choices=("prorate", "stop", "longest"),
    )
    reference: str = option(
        "base-rate",
        "The baseline for skill: base-rate, past-rate, uniform, crowd, a probability, a column, "
        "the odds on each outcome (home_odds,away_odds), an expression or a forecaster.",
        metavar="BASELINE",
    )
    price_of: str | None = option(
        None,
        "Whose price a reference column holds, beside picks of yes or no.",
        choices=("yes", "pick"),
    )
    series: bool = option(False, "The questions follow each other in time, and may be dependent.")
    forecaster: tuple[str, ...] = option(
        (), "Show only this forecaster; the crowd is still everyone.", metavar="NAME"
    )
    by: tuple[str, ...] = option(
        (),
        "Group by a column, an expression, bands (volume:5 or volume:1000,10000), or the "
        "month, quarter or year of resolution.",
        metavar="COLUMN",
    )

    infer_series: bool = True  # from regular dates; a plan of format 1 knew of no such unit
    dates_meet_last_price: bool = True  # under such a plan, a date is always its day's start

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.every is not None and self.at is not None:
            raise UsageError("--every and --at are two ways to handle time. Give one of them.")

    def check_one_timing(self) -> None:
        """Raise if `--timing` was given beside an option that would overrule it."""
        if self.timing is None:
            return
        given = [name for name in ("every", "at", "max_age", "after_close") if getattr(self, name)]
        if self.before_first != "skip" and self.timing in ("answers", "prices"):
            given.append("before_first")
        if given:
            raise UsageError(
                f"--timing and {self.flag(given[0])} are two ways to handle time. Give one of them."
            )

    @property
    def numeric(self) -> bool:
        """Whether the rule scores forecasts of a number, and not probabilities."""
        return rule_of(self).numeric

    @property
    def higher_is_better(self) -> bool:
        """Whether a higher score is a better one, which it is only on Confido's scale."""
        return self.scale == "confido"

    @property
    def direction(self) -> str:
        """Either "higher is better" or "lower is better"."""
        return "higher is better" if self.higher_is_better else "lower is better"
