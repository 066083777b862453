"""The comparison in words: its verdict and its notes."""

import math
from typing import Any

import numpy as np
import polars as pl

from brierkit.analyses.checks import checks
from brierkit.analyses.comparison.gates import Gates
from brierkit.analyses.evidence import sample_words, shortage
from brierkit.analyses.units import Units
from brierkit.arrays import Flags
from brierkit.data import Note, plural
from brierkit.engine import Cells, Prepared
from brierkit.rules.registry import rule_of


def comparison_verdict(table: pl.DataFrame, units: Units, gates: Gates, failures: list[str]) -> str:
    """One sentence: whether the gates were met or, with none, who is better."""
    if failures:
        more = f"; and {len(failures) - 2:,} more" if len(failures) > 2 else ""
        return f"Failed: {'; '.join(failures[:2])}{more}."
    if table.is_empty():
        return "Nothing to compare: no forecast stands on a resolved question."
    first = table.row(0, named=True)
    passed = []
    if gates.margin is not None:
        passed.append(f"is no worse than {first['b']} by more than {gates.margin}")
    if gates.min_coverage is not None:
        passed.append(f"answered at least {gates.min_coverage * 100:g}% of the questions")
    if passed:
        return f"Passed: {first['a']} {' and '.join(passed)}."
    lacking = list(map(shortage, table["n"], units.count, units.effective_count))
    if table.height == 1:
        return _one(first, int(units.count[0]), lacking[0])
    return _several(table, lacking, first["a"], first["b"])


def _one(row: dict[str, Any], units: int, lacking: str | None) -> str:
    a, b = row["a"], row["b"]
    if not row["n"]:
        return f"Nothing to compare: {a} and {b} never had forecasts standing on the same question."
    shared = sample_words(row["n"], units).replace("question", "shared question")
    if row["low"] == row["high"] == 0:
        return f"Nothing tells {a} and {b} apart: their forecasts score alike on {shared}."
    scores = row["score_a"], row["score_b"]
    if row["verdict"] == "a":
        return f"{a} is better than {b}, {_against(*scores)}on {shared}."
    if row["verdict"] == "b":
        return f"{b} is better than {a}, {_against(*reversed(scores))}on {shared}."
    if lacking:
        return (
            f"{lacking.capitalize()} to tell whether {a} or {b} is better, "
            f"{_against(*scores)}on {shared}."
        )
    return f"No clear difference between {a} and {b}, {_against(*scores)}on {shared}."


def _against(one: float | None, other: float | None) -> str:
    """Two scores with enough digits to tell them apart, or nothing if either is undefined."""
    if one is None or other is None or not math.isfinite(one + other):
        return ""
    digits = next((n for n in (3, 4, 5) if f"{one:.{n}g}" != f"{other:.{n}g}"), 3)
    spelled = [f"{x:,.0f}" if abs(x) >= 100 else f"{x:#.{digits}g}" for x in (one, other)]
    return f"scoring {spelled[0]} against {spelled[1]} "


def _several(table: pl.DataFrame, lacking: list[str | None], a: str, b: str) -> str:
    verdicts, groups = table["verdict"].to_list(), plural(table.height, "group")
    undecided = [why for why, side in zip(lacking, verdicts, strict=True) if side == "undecided"]
    short = [why for why in undecided if why]
    cause = short[0] if len(set(short)) == 1 else "too little evidence"
    if len(short) == table.height:
        return f"{cause.capitalize()} to tell whether {a} or {b} is better in any of {groups}."
    if len(undecided) == table.height:
        return f"No clear difference between {a} and {b} in any of {groups}."
    counts = {
        f"{a} is better in {verdicts.count('a'):,}": verdicts.count("a"),
        f"{b} is better in {verdicts.count('b'):,}": verdicts.count("b"),
        f"{len(undecided) - len(short):,} showed no clear difference": len(undecided) - len(short),
        f"{len(short):,} had {cause} to tell": len(short),
    }
    *parts, last = (words for words, count in counts.items() if count)
    return f"Of {groups}, {', '.join(parts)} and {last}." if parts else f"Of {groups}, {last}."


def comparison_notes(
    prepared: Prepared, cells: Cells, table: pl.DataFrame, due: Flags
) -> list[Note]:
    notes, protocol = [], prepared.protocol
    open_ended = any(table[side].is_infinite().any() for side in ("low", "high"))
    if open_ended and rule_of(protocol).infinite_on_sure_miss:
        message = (
            "Forecasts of 0% or 100% can have an infinite log score, which leaves the interval "
            "open. Set a --floor, such as 0.001, to bound it."
        )
        notes.append(Note("infinite_score", message))
    if held := int(np.count_nonzero(prepared.in_play & ~due)):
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
    # Only shared questions are compared, so what skipping does to a raw score is beside the point.
    return notes + [
        n for n in checks(prepared, cells) if n.code not in ("low_coverage", "selection")
    ]
