"""The comparison in words: its gates, its verdict and its notes."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from brierkit.analyses.checks import checks
from brierkit.arrays import Flags
from brierkit.data import Note, plural
from brierkit.engine import Cells, Protocol, Study
from brierkit.options import Options, option

ROUNDING = 1e-12


@dataclass(frozen=True, kw_only=True)
class Gates(Options):
    fail_if_worse_by: float | None = option(
        None,
        "Exit 1 unless A is shown to be no worse than B by more than this, and skips none of "
        "B's questions.",
        kind=float,
    )
    min_coverage: float | None = option(
        None,
        "Exit 1 if A answered under this share of the questions. Allows skips down to that.",
        kind=float,
        within=(0, 1),
    )

    def failures(self, table: pl.DataFrame, protocol: Protocol) -> list[str]:
        """Why each gate that was not met was not. Under `--by`, every group must meet it."""
        margin, least = self.fail_if_worse_by, self.min_coverage
        if table.is_empty():
            return ["no question is resolved"] * (margin is not None or least is not None)
        found = []
        for row in table.to_dicts():
            where = " and ".join(f"{c} is {row[c]}" for c in table.columns[: len(protocol.by)])
            where = f" where {where}" * bool(where)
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


def _worse(row: dict[str, Any], margin: float, protocol: Protocol, where: str) -> str | None:
    a, b = row["a"], row["b"]
    if row["low"] is None or row["high"] is None:
        return f"{a} and {b} cannot be compared{where}"
    sign = -1 if protocol.higher_is_better else 1
    best, worst = sorted(sign * row[side] for side in ("low", "high"))
    if worst <= margin + ROUNDING:
        return None
    if best > margin:
        return f"{a} is worse than {b} by at least {best:.3g}{where}, and {margin:g} is allowed"
    size = "any amount" if math.isinf(worst) else f"up to {worst:.3g}"
    return (
        f"{a} may be worse than {b} by {size}{where}, with too few questions to rule that out, "
        f"and {margin:g} is allowed"
    )


def comparison_verdict(table: pl.DataFrame, gates: Gates, failures: list[str]) -> str:
    if failures:
        more = f"; and {len(failures) - 2:,} more" * (len(failures) > 2)
        return f"Failed: {'; '.join(failures[:2])}{more}."
    if table.is_empty():
        return "Nothing to compare: no forecast stands on a resolved question."
    first = table.row(0, named=True)
    found = _one(first) if table.height == 1 else _several(table, first["a"], first["b"])
    passed = []
    if gates.fail_if_worse_by is not None:
        passed.append(f"is no worse than {first['b']} by more than {gates.fail_if_worse_by:g}")
    if gates.min_coverage is not None:
        passed.append(f"answered at least {gates.min_coverage * 100:g}% of the questions")
    return f"Passed: {first['a']} {' and '.join(passed)}." if passed else found


def _one(row: dict[str, Any]) -> str:
    a, b, shared = row["a"], row["b"], plural(row["n"], "shared question")
    if not row["n"]:
        return f"Nothing to compare: {a} and {b} never had forecasts standing on the same question."
    if row["verdict"] != "undecided":
        winner, loser = (a, b) if row["verdict"] == "a" else (b, a)
        return f"{winner} is better than {loser}, on {shared}."
    if row["low"] == row["high"] == 0:
        return f"Nothing tells {a} and {b} apart: their forecasts score alike on {shared}."
    return f"Too few questions to tell whether {a} or {b} is better, on {shared}."


def _several(table: pl.DataFrame, a: str, b: str) -> str:
    wins = {side: int((table["verdict"] == side).sum()) for side in ("a", "b", "undecided")}
    parts = [
        f"{name} is better in {wins[side]:,}" for side, name in (("a", a), ("b", b)) if wins[side]
    ]
    groups = plural(table.height, "group")
    if not parts:
        return f"Too few questions to tell whether {a} or {b} is better in any of {groups}."
    parts += [f"{wins['undecided']:,} had too few questions to tell"] * bool(wins["undecided"])
    return f"Of {groups}, {', '.join(parts[:-1])}{' and ' * (len(parts) > 1)}{parts[-1]}."


def comparison_notes(study: Study, cells: Cells, table: pl.DataFrame, due: Flags) -> list[Note]:
    notes, protocol = [], study.protocol
    if any(table[side].is_infinite().any() for side in ("low", "high")) and protocol.rule == "log":
        message = (
            "Forecasts of 0% or 100% can have an infinite log score, which leaves the interval "
            "open. Set a --floor, such as 0.001, to bound it."
        )
        notes.append(Note("infinite_score", message))
    if held := int(np.count_nonzero(study.in_play & ~due)):
        message = (
            f"Held back {plural(held, 'question')} that resolved before a scheduled close that is "
            "still to come: early resolutions lean to yes."
        )
        notes.append(Note("not_yet_due", message))
    if table.height > 1 and (table["verdict"] != "undecided").any():
        message = (
            f"Each of the {table.height:,} groups is tested alone, and luck decides up to one in "
            "twenty where neither forecaster is better."
        )
        notes.append(Note("many_tests", message))
    if protocol.reference != "base-rate" and protocol.before_first != "reference":
        message = "--reference plays no part here: the two are measured against each other."
        notes.append(Note("reference_unused", message))
    return notes + checks(study, cells)
