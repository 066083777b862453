"""A group of headers that is repeated side by side, such as a probability and its outcome."""

import re
from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from brierkit.data import Note
from brierkit.errors import listing, quote
from brierkit.readers.infer.headers import is_known, ranks, words
from brierkit.readers.tables import Sheet, as_text

GROUP = "group"


def stack_repeated_groups(sheet: Sheet, notes: list[Note]) -> Sheet:
    """Set repeated groups of columns one below another, each on questions of its own.

    "Tea chance, Tea outcome, Rum chance, Rum outcome" becomes "chance, outcome, group". Groups
    that are several forecasters of the same questions are left side by side.
    """
    frame = sheet.frame
    groups = _groups(frame.columns)
    if not groups or GROUP in frame or _are_forecasters(frame, groups):
        return sheet
    grouped = {column for columns in groups.values() for column in columns.values()}
    shared = [column for column in frame.columns if column not in grouped]
    if set(shared) & set(next(iter(groups.values()))):
        return sheet
    question = next((column for column in shared if "question" in ranks(column)), None)
    parts = []
    for label, columns in groups.items():
        part = frame.select(*shared, **columns).with_columns(pl.lit(label).alias(GROUP))
        if question:
            part = part.with_columns((label + ": " + as_text(frame[question])).alias(question))
        elif not any("question" in ranks(header) for header in columns):
            part = part.with_columns(question=label + ": row " + as_text(sheet.places["row"]))
        filled = pl.any_horizontal(pl.col(list(columns)).is_not_null())
        parts.append(replace(sheet, frame=part).filter(filled))
    # A row with no forecast in any group stays once, to be counted as blank.
    empty = sheet.filter(pl.all_horizontal(pl.col(list(grouped)).is_null()))
    parts.append(replace(empty, frame=empty.frame.select(shared)))
    text = (
        f"In {sheet.name}, the groups of columns {listing(list(groups))} are taken as separate "
        f"questions. The column {quote(GROUP)} tells them apart."
    )
    notes.append(Note("stacked_groups", text))
    return Sheet.stack(parts)


def _groups(headers: Sequence[str]) -> dict[str, dict[str, str]]:
    """For each group's label, its columns by their common names. Empty if no group repeats."""
    groups: dict[str, dict[str, str]] = {}
    seen: dict[str, int] = {}
    for header in headers:
        plain = re.sub(r" \(column \d+\)$", "", header)
        if is_known(plain):  # the same headers again, which are numbered as they come
            seen[plain] = seen.get(plain, 0) + 1
            label, common = str(seen[plain]), plain
        else:
            label, _, common = plain.rpartition(" ")
            if not is_known(common):
                common, _, label = plain.partition(" ")
        if label and is_known(common):
            groups.setdefault(label, {})[common] = header
    whole = {label: group for label, group in groups.items() if _is_forecast(list(group))}
    if len(whole) < 2:
        return {}
    repeated = set.intersection(*map(set, whole.values()))
    if not _is_forecast(list(repeated)):
        return {}
    return {
        label: {common: header for common, header in group.items() if common in repeated}
        for label, group in whole.items()
    }


def _is_forecast(headers: Sequence[str]) -> bool:
    return {"p", "outcome"} <= {role for header in headers for role in ranks(header)}


def _are_forecasters(frame: pl.DataFrame, groups: dict[str, dict[str, str]]) -> bool:
    """Whether the groups say who was correct on a row's one question, or share its outcome."""
    first = next(iter(groups.values()))
    if any("question" in ranks(common) and "p" not in ranks(common) for common in first):
        return False
    outcome = next(common for common in first if "outcome" in ranks(common))
    if {"correct", "right"} & set(words(outcome)):
        return True
    outcomes = frame.select(group[outcome] for group in groups.values())
    distinct = pl.concat_list(pl.all()).list.drop_nulls().list.n_unique()
    return bool(outcomes.select((distinct <= 1).all()).item())
