"""The gates that a comparison can be asked to pass, for use in a pipeline."""

import math
from dataclasses import dataclass
from typing import Any, Literal

import polars as pl

from brierkit.engine import Protocol
from brierkit.engine.losses import on_reported_scale
from brierkit.errors import UsageError, quote
from brierkit.options import Options, option

ROUNDING = 1e-12


@dataclass(frozen=True)
class Margin:
    """How much worse than B's score A's may be."""

    size: float
    relative: bool  # a share of B's loss, and not an amount on the score's scale

    @classmethod
    def parse(cls, text: str) -> "Margin":
        """Read an amount such as "0.005", or a share such as "2%"."""
        relative = text.strip().endswith("%")
        try:
            size = float(text.strip().removesuffix("%"))
        except ValueError:
            size = math.nan
        if not math.isfinite(size):
            raise UsageError(
                "--fail-if-worse-by takes a number, such as 0.005, or a share of B's score, such "
                f"as 2%, not {quote(text)}."
            )
        return cls(size / 100 if relative else size, relative)

    def amount(self, score_b: float, protocol: Protocol) -> float:
        """Return the margin on the scale that is shown, given B's score on it."""
        if not self.relative:
            return self.size
        loss = 1 - score_b if protocol.higher_is_better else score_b
        return self.size * loss if math.isfinite(loss) else 0.0

    def check_can_fail(self, worst_loss: float | None, protocol: Protocol) -> None:
        """Raise if no difference could exceed the margin, as when 2 is typed for 2%."""
        if self.relative or worst_loss is None:
            return
        widest = abs(on_reported_scale(worst_loss, protocol) - on_reported_scale(0.0, protocol))
        if self.size >= widest:
            raise UsageError(
                f"--fail-if-worse-by {self} would pass any model, since these scores differ by at "
                f"most {widest:g}. For a share of B's score, write {self}%."
            )

    def __str__(self) -> str:
        return f"{self.size * 100:g}%" if self.relative else f"{self.size:g}"


@dataclass(frozen=True)
class GateFailure:
    """One way in which one row of a comparison fails a gate."""

    reason: Literal["not_comparable", "worse", "may_be_worse", "skipped", "low_coverage"]
    row: int
    # For "worse", the least by which A is. For "may_be_worse", the most.
    worse_by: float = math.nan
    allowed: float = math.nan  # the margin, on the scale that is shown


@dataclass(frozen=True, kw_only=True)
class Gates(Options):
    fail_if_worse_by: str | None = option(
        None,
        "Exit 1 unless A is shown to be no worse than B by more than this, and skips none of "
        "B's questions. Give a share of B's score, such as 2%, or an amount, such as 0.005.",
        metavar="MARGIN",
    )
    min_coverage: float | None = option(
        None,
        "Exit 1 if A answered under this share of the questions. Allows skips down to that.",
        kind=float,
        within=(0, 1),
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.fail_if_worse_by is not None:
            Margin.parse(self.fail_if_worse_by)

    @property
    def margin(self) -> Margin | None:
        """The margin of `--fail-if-worse-by`, if given."""
        return None if self.fail_if_worse_by is None else Margin.parse(self.fail_if_worse_by)

    @property
    def gated(self) -> bool:
        """Whether any gate is set."""
        return self.fail_if_worse_by is not None or self.min_coverage is not None

    def failures(self, table: pl.DataFrame, protocol: Protocol) -> list[GateFailure]:
        """List the gates that each row fails. Under `--by`, every group must pass."""
        if not self.gated:
            return []
        margin, failures = self.margin, []
        for number, row in enumerate(table.iter_rows(named=True)):
            if margin is not None and (failure := _check_margin(number, row, margin, protocol)):
                failures.append(failure)
            if self.min_coverage is None:
                if row["only_b"]:
                    failures.append(GateFailure("skipped", number))
            elif row["coverage_a"] < self.min_coverage - ROUNDING:
                failures.append(GateFailure("low_coverage", number))
        return failures


def _check_margin(
    number: int, row: dict[str, Any], margin: Margin, protocol: Protocol
) -> GateFailure | None:
    """Return a failure unless the row's whole interval lies within the margin."""
    if row["low"] is None or row["high"] is None:
        return GateFailure("not_comparable", number)
    least, most = row["low"], row["high"]  # by which A is worse
    if protocol.higher_is_better:
        least, most = -most, -least
    allowed = margin.amount(row["score_b"], protocol)
    if most <= allowed + ROUNDING:
        return None
    if least > allowed:
        return GateFailure("worse", number, least, allowed)
    return GateFailure("may_be_worse", number, most, allowed)
