"""The options that say how to read an input, and the error that asks for more of them."""

import zoneinfo
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from brierkit.errors import InputError, Problem, UsageError, quote
from brierkit.options import Options, option

ODDS_UNITS = ("decimal-odds", "american-odds", "fractional-odds")
UNITS = ("fraction", "percent", "cents", *ODDS_UNITS)


@dataclass(frozen=True, kw_only=True)
class ReadOptions(Options):
    """What a file cannot say for itself. Most files need none of these."""

    questions: Any = option(
        None, "A second table with each question's outcome.", kind=object, metavar="FILE"
    )
    columns: tuple[str, ...] = option(
        (),
        "Which column plays a role, such as p=Credence, question=year+state or p=H,D,A. "
        "ROLE= leaves a role unused.",
        flag="--col",
        metavar="ROLE=COLUMN",
    )
    where: tuple[str, ...] = option(
        (), "Keep only the rows with this value (or without it, with !=).", metavar="COLUMN=VALUE"
    )
    wide: str | None = option(
        None,
        "What the headers of several p columns are (default: options).",
        choices=("options", "forecasters", "questions", "times"),
    )
    options: str | None = option(None, "The options' labels, in order.", metavar="A,B,C")
    sheet: str | None = option(None, "Which sheet of a workbook to read.", metavar="NAME")
    encoding: str | None = option(
        None, "The encoding of text files, such as cp1250 (default: detected).", metavar="NAME"
    )
    unit: str | None = option(None, "What bare numbers in the p column are.", choices=UNITS)
    under_one: str | None = option(
        None,
        "Among percentages, what the numbers of a forecaster who never goes over 1 are.",
        choices=("fraction", "percent"),
    )
    reference_unit: str | None = option(
        None, "What bare numbers in the --reference column are.", choices=UNITS
    )
    margin: str = option(
        "multiplicative",
        "How to take the bookmaker's margin out of odds.",
        choices=("multiplicative", "power", "shin"),
    )
    max_spread: float | None = option(
        None, "Leave out quotes whose ask is further above the bid.", kind=float, within=(0, 1)
    )
    min_liquidity: float | None = option(
        None, "Leave out quotes with less liquidity.", kind=float, within=(0, float("inf"))
    )
    stale_days: float | None = option(
        None,
        "A market's price lapses once it has not moved for this many days.",
        kind=float,
        within=(0, 1e5),
    )
    yes: tuple[str, ...] = option((), "An outcome that means yes.", metavar="WORD")
    no: tuple[str, ...] = option((), "An outcome that means no.", metavar="WORD")
    annulled: tuple[str, ...] = option((), "An outcome that means annulled.", metavar="WORD")
    verdict: str | None = option(
        None,
        "Whether 'right' means that the event happened or that the forecast leaned correctly.",
        choices=("happened", "correct"),
    )
    day_first: bool = option(False, "Read 01/02/2025 as 1 February.")
    month_first: bool = option(False, "Read 01/02/2025 as January 2.")
    keep_row_order: bool = option(
        False, "Of two forecasts on one date, take the lower row as the newer in any log."
    )
    timezone: str = option("UTC", "The zone of times that name none.", metavar="ZONE")
    skip_invalid: bool = option(False, "Count and leave out invalid rows instead of stopping.")
    unanswered: str | None = option(
        None,
        "What to do with refusals and unparsed answers: skip them, or score them as equal "
        "chances (default: skip blanks, and stop at anything unreadable).",
        choices=("skip", "uniform"),
    )
    normalize: bool = option(False, "Rescale the options' probabilities whatever their sum.")
    layout: str | None = option(
        None, "Read the input as this export; 'table' for none.", metavar="NAME"
    )
    # No option of the user's. Plans and tidy tables of format 1 were stored by a simpler reader,
    # and their figures may not change, so this turns off what has been learned since.
    format_1: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.day_first and self.month_first:
            raise UsageError("Give --day-first or --month-first, not both.")
        if len({label.casefold() for label in self.labels}) < len(self.labels) or "" in self.labels:
            raise UsageError(f"--options needs a distinct label for each: {quote(self.options)}.")
        if self.encoding is not None:
            _check_encoding(self.encoding)
        if self.timezone.upper() == "UTC":
            object.__setattr__(self, "timezone", "UTC")
        else:
            zones = {zone.lower(): zone for zone in zoneinfo.available_timezones()}
            if self.timezone.lower() not in zones.keys() - {"localtime", "factory"}:
                raise UsageError(
                    f"--timezone {quote(self.timezone)} is unknown. Use a name like Europe/Paris."
                )
            object.__setattr__(self, "timezone", zones[self.timezone.lower()])

    @property
    def labels(self) -> tuple[str, ...]:
        """The labels given by --options."""
        return tuple(label.strip() for label in self.options.split(",")) if self.options else ()


def _check_encoding(name: str) -> None:
    """Raise if Python has no text encoding of this name."""
    try:
        "text".encode(name)
    except (LookupError, ValueError):
        raise UsageError(
            f"--encoding {quote(name)} is unknown. Use a name like utf-8, cp1250 or latin-1."
        ) from None


class AmbiguityError(InputError):
    """The input can be read in more than one way, such as in two units or orders of date.

    `alternatives` holds the read options that would decide it, as keywords, most likely first.
    `readers.offers` tries them, and offers the user those that work.
    """

    def __init__(
        self,
        message: str,
        problems: Sequence[Problem] = (),
        alternatives: Sequence[Mapping[str, object]] = (),
    ) -> None:
        super().__init__(message, problems)
        self.alternatives: tuple[Mapping[str, object], ...] = tuple(alternatives)
