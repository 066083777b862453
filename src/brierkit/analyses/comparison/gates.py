"""The gates that a comparison can be asked to pass, for use in a pipeline."""

import math
from dataclasses import dataclass
from typing import Any

import polars as pl

from brierkit.data import plural
from brierkit.engine import Protocol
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
        """The margin on the scale that is shown."""
        if not self.relative:
            return self.size
        loss = 1 - score_b if protocol.higher_is_better else score_b
        return self.size * loss if math.isfinite(loss) else 0.0

    def __str__(self) -> str:
        return f"{self.size * 100:g}%" if self.relative else f"{self.size:g}"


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
        return None if self.fail_if_worse_by is None else Margin.parse(self.fail_if_worse_by)

    @property
    def gated(self) -> bool:
        return self.fail_if_worse_by is not None or self.min_coverage is not None

    def failures(self, table: pl.DataFrame, protocol: Protocol) -> list[str]:
        """Why each gate that was not met was not. Under `--by`, every group must meet it."""
        margin, least = self.margin, self.min_coverage
        if table.is_empty():
            return ["no question is resolved"] if self.gated else []
        found = []
        for row in table.to_dicts():
            group = " and ".join(f"{c} is {row[c]}" for c in table.columns[: len(protocol.by)])
            where = f" where {group}" if group else ""
            if margin is not None and (worse := _worse(row, margin, protocol, where)):
                found.append(worse)
            if margin is not None and least is None and row["only_b"]:
                found.append(
                    f"{row['a']} skipped {plural(row['only_b'], 'question')} that {row['b']} "
                    f"answered{where}, which only --min-coverage can allow"
                )
            if least is not None and row["coverage_a"] < least - ROUNDING:
                found.append(
                    f"{row['a']} answered {math.floor(row['coverage_a'] * 1000) / 10:g}% of the "
                    f"questions{where}, and {least * 100:g}% is required"
                )
        return found


def _worse(row: dict[str, Any], margin: Margin, protocol: Protocol, where: str) -> str | None:
    a, b = row["a"], row["b"]
    if row["low"] is None or row["high"] is None:
        return f"{a} and {b} cannot be compared{where}"
    sign = -1 if protocol.higher_is_better else 1
    best, worst = sorted(sign * row[side] for side in ("low", "high"))
    amount = margin.amount(row["score_b"], protocol)
    if worst <= amount + ROUNDING:
        return None
    allowed = f"{margin} ({amount:.3g})" if margin.relative else str(margin)
    if best > amount:
        return f"{a} is worse than {b} by at least {best:.3g}{where}, and {allowed} is allowed"
    size = "any amount" if math.isinf(worst) else f"up to {worst:.3g}"
    return (
        f"{a} may be worse than {b} by {size}{where}, which these questions cannot rule out, "
        f"and {allowed} is allowed"
    )
