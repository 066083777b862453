"""Strict scoring of adjudicated JSON records, in which nothing is guessed or mended."""

import json
import math
from pathlib import Path
from typing import Any

import polars as pl

from brierkit.api.analyses import score
from brierkit.api.keywords import ScaleChoice
from brierkit.errors import InputError, quote

FIELDS = {"binary": ("question_id", "p", "outcome"), "categorical": ("probabilities", "outcome")}
SUM_TOLERANCE = 1e-6


def score_records(path: str, mode: str = "binary") -> dict[str, Any]:
    """Compute the mean Brier score of a file's records: 0-1 if binary, 0-2 if categorical."""
    try:
        records = json.loads(Path(path).read_bytes(), object_pairs_hook=_without_repeats)
    except (OSError, ValueError, RecursionError) as error:
        raise InputError(f"{quote(path)} cannot be read as JSON: {error}.") from error
    if not isinstance(records, list):
        raise InputError(f"{quote(path)} must hold a JSON list of records.")
    seen: dict[str, int] = {}
    for number, record in enumerate(records, 1):
        name = record.get("question_id") if isinstance(record, dict) else None
        fault = _fault(record, mode)
        if not fault and name is not None and seen.setdefault(str(name), number) != number:
            fault = f"question_id repeats that of record {seen[str(name)]}. Keep one of them"
        if fault:
            named = "" if name is None else f" (question_id {quote(name)})"
            raise InputError(f"{quote(path)}, record {number}{named}: {fault}.")

    resolved = [record for record in records if record["outcome"] is not None]
    field = "p" if mode == "binary" else "probabilities"
    scale: ScaleChoice = "0-1" if mode == "binary" else "0-2"
    mean = None
    if resolved:
        chances = pl.Float64 if mode == "binary" else pl.List(pl.Float64)
        table = pl.DataFrame(
            {name: [record[name] for record in resolved] for name in (field, "outcome")},
            {field: chances, "outcome": pl.Int64},
            strict=False,
        )
        mean = score(table, scale=scale, unit="fraction").rows["score"][0]
    excluded = len(records) - len(resolved)
    return {"mode": mode, "scale": scale, "score": mean, "n": len(resolved), "excluded": excluded}


def _without_repeats(fields: list[tuple[str, Any]]) -> dict[str, Any]:
    """Build a JSON object, and raise if it gives a field twice."""
    if len(record := dict(fields)) < len(fields):
        raise ValueError(f"a field is given twice in {quote(json.dumps(record))}")
    return record


def _fault(record: object, mode: str) -> str | None:
    """Say what is wrong with a record and how to mend it, or return None if it is sound."""
    if not isinstance(record, dict):
        return f"it must be an object with {', '.join(FIELDS[mode])}"
    if missing := [name for name in FIELDS[mode] if name not in record]:
        fault = f"{missing[0]} is missing; {mode} records need {', '.join(FIELDS[mode])}"
        if mode == "binary" and "probabilities" in record:
            fault += ", or give --mode categorical"
        return fault
    name = record.get("question_id")
    if (type(name) not in (str, int) or name == "") and (name is not None or mode == "binary"):
        return "question_id must be text or a whole number"
    chances = [record["p"]] if mode == "binary" else record["probabilities"]
    if mode == "categorical" and not (isinstance(chances, list) and len(chances) > 1):
        return "probabilities must be a list of two or more numbers"
    for chance in chances:
        if type(chance) not in (int, float) or not 0 <= chance <= 1:
            return f"{json.dumps(chance)[:40]} is not a probability. Give a number from 0 to 1"
    if mode == "categorical" and round(abs(math.fsum(chances) - 1), 15) > SUM_TOLERANCE:
        return f"probabilities sum to {math.fsum(chances):.9g}. Make them sum to 1"
    outcome, last = record["outcome"], max(len(chances) - 1, 1)
    accepted = (int, float, bool) if mode == "binary" else (int,)
    if outcome is not None and (type(outcome) not in accepted or outcome not in range(last + 1)):
        return (
            f"outcome is {json.dumps(outcome)[:40]}. Give a whole number from 0 to {last}, or null"
        )
    return None
