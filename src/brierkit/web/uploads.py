"""The page's steps for files: what was found in them, and then their report."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from typing import Any

import polars as pl

from brierkit.analyses.recalibration import RecalibrationOptions, recalibrate_prepared
from brierkit.analyses.report import without_groups
from brierkit.api.loading import load_with_protocol, read
from brierkit.api.recalibrated_copy import recalibrated_columns
from brierkit.api.recalibration import Recalibration
from brierkit.api.report import report
from brierkit.api.wording import reworded
from brierkit.data import Forecasts
from brierkit.engine import prepare
from brierkit.engine.groups import PERIODS
from brierkit.errors import BrierkitError, InputError
from brierkit.readers import ReadOptions
from brierkit.readers.canonical import canonical_tables
from brierkit.readers.files.sources import expand
from brierkit.readers.infer.columns import holds_chances
from brierkit.readers.infer.given import GivenColumns
from brierkit.readers.infer.readings import likely_roles
from brierkit.readers.tables import FORECAST_ROLES, QUESTION_ROLES, Sheet, as_text
from brierkit.views.blocks import EXCLUSIONS
from brierkit.views.formats import formatted, spreadsheet_safe
from brierkit.web.calls import Call
from brierkit.web.controls import ROLES, failure, on_page, role_label
from brierkit.web.rendering import render

ALWAYS_OFFERED = 8  # of `ROLES`; the others show once they are in use or asked for
PREVIEW_TABLES, PREVIEW_ROWS, PREVIEW_COLUMNS, PREVIEW_CHARACTERS = 3, 3, 60, 60
MOST_CHOICES = 200
DOWNLOADS = ("score", "calibration", "leaderboard", "compare", "horizons", "categories", "calls")


@dataclass(frozen=True)
class Role:
    """A row of the form that chooses columns: a role, and the column that plays it."""

    name: str
    label: str
    value: str  # its column, or "" for none
    columns: list[str]  # all that `value` stands for
    chosen: bool  # by the user, as opposed to detected
    offered: bool


def inspected(call: Call) -> dict[str, Any]:
    """Describe the columns and their roles. Files that cannot be read yet still show theirs."""
    failed: dict[str, Any] = {"error": None}
    data, named, reading = None, GivenColumns({}), ReadOptions()
    try:
        options = call.options(report)
        options = {name: options[name] for name in ReadOptions.specs() if name in options}
        reading = ReadOptions(**options)
        named = GivenColumns.of(reading)
        data = read(call.forecasts, **options)
    except BrierkitError as error:
        failed = failure(error)
    titled = [] if data and data.layout else list(islice(_sheets(call, reading), MOST_CHOICES))
    titles = list(dict.fromkeys(title for title, _ in titled if title))
    titled.sort(key=lambda pair: pair[0] != reading.sheet)  # the chosen one first
    sheets = [sheet for _, sheet in titled]
    detected = data.roles if data else _guessed(sheets, failed["controls"])
    headers = list(dict.fromkeys(column for sheet in sheets for column in sheet.frame.columns))
    roles = list(_roles(detected, named, headers))
    previews = [_preview(sheet, roles) for sheet in sheets[:PREVIEW_TABLES]]
    return {
        **failed,
        "found": _found(data) if data else "",
        "columns": render("columns", roles=roles, headers=headers, previews=previews),
        "choices": {"sheet": {"Sheets": titles}, **(_choices(data) if data else {})},
        "entrants": len(data.forecasters) if data else 0,
    }


def report_reply(call: Call) -> dict[str, Any]:
    """Reply with the report and its main tables as CSV and JSON, or with the failure."""
    try:
        made = reworded(call.to(report), on_page)
    except BrierkitError as error:
        return failure(error)
    tables = {
        name: {kind: formatted(made.results[name], kind) + "\n" for kind in ("csv", "json")}
        for name in DOWNLOADS
        if name in made.results
    }
    if made.source[2].contest and "leaderboard" in tables:
        tables = {"standings": tables.pop("leaderboard"), **tables}
    recalibrates = "calibration" in made.results and not made.results["score"].protocol.numeric
    return {"html": made.html, "tables": tables, "recalibrates": recalibrates}


def recalibrated(call: Call) -> dict[str, Any]:
    """Reply with every forecast beside its recalibrated value, as CSV, and the verdict on that.

    The call has a report's options. Each forecaster gets one map, whatever the grouping.
    """
    try:
        data, protocol = without_groups(*load_with_protocol(call.forecasts, call.options(report)))
        fit = Recalibration.of(
            recalibrate_prepared(prepare(data, protocol), RecalibrationOptions())
        )
        has_yes_no = bool((data.questions["kind"] == "binary").any())
        added = recalibrated_columns(data, fit.map, yes_no_only=has_yes_no)
    except BrierkitError as error:
        return failure(error)
    table = canonical_tables(data)["forecasts"].drop(added.columns, strict=False).hstack(added)
    first = [name for name in ("question", "forecaster", "time", "p") if name in table]
    table = table.select(*first, *added.columns, pl.exclude(*first, *added.columns))
    verdict = on_page(fit.verdict)
    if blank := added.to_series().null_count():
        verdict += f" Left blank, as not yes/no or with no map of their own: {blank:,}."
    return {"csv": spreadsheet_safe(table).write_csv(), "verdict": verdict}


def _sheets(call: Call, reading: ReadOptions) -> Iterator[tuple[str, Sheet]]:
    """Yield every table in the uploads that can be opened, after its title if it has one."""
    for upload in call.forecasts + call.questions:
        try:
            for file in expand(upload, options=reading):
                yield from zip(file.titles, file.sheets, strict=True)
        except InputError:
            continue  # reading it has already said why


def _guessed(sheets: list[Sheet], controls: list[dict[str, str]]) -> dict[str, str]:
    """Guess the roles from each table alone, for files that cannot be read as a whole.

    A role that the error asks for stays blank, since a list cannot be changed to what it shows.
    """
    roles: dict[str, str] = {}
    for sheet in sheets:
        roles = likely_roles(sheet, ReadOptions()) | roles
    asked = {control["text"] for control in controls}
    return {role: column for role, column in roles.items() if f"“{role_label(role)}”" not in asked}


def _roles(detected: Mapping[str, str], named: GivenColumns, headers: list[str]) -> Iterator[Role]:
    """Yield each role with its column: the user's choice, or else the one detected."""
    names = dict.fromkeys([*ROLES, *FORECAST_ROLES, *QUESTION_ROLES])
    for place, name in enumerate(names):
        value, chosen = named.given.get(name, detected.get(name, "")), name in named.given
        offered = place < ALWAYS_OFFERED or bool(value) or chosen
        columns = [column for column in _columns_in(value, headers) if column in headers]
        yield Role(name, role_label(name), value, columns, chosen, offered)


def _columns_in(label: str, columns: list[str]) -> list[str]:
    """List the columns behind a role's label, such as "year+state" or "q1,…,q50"."""
    parts = re.split(r" or |[,+]", label)
    if parts[1:2] == ["…"] and {parts[0], parts[-1]} <= set(columns):
        return columns[columns.index(parts[0]) : columns.index(parts[-1]) + 1]
    return [label, *parts]


def _preview(sheet: Sheet, roles: list[Role]) -> dict[str, Any]:
    """Describe a table's first rows, with each column's role."""
    labels = {
        column: role.label
        for role in reversed(roles)
        for column in _columns_in(role.value, sheet.frame.columns)
    }
    columns = sheet.frame.columns[:PREVIEW_COLUMNS]
    cells = [
        as_text(sheet.frame[column].head(PREVIEW_ROWS)).str.head(PREVIEW_CHARACTERS).fill_null("")
        for column in columns
    ]
    return {
        "name": sheet.name,
        "shape": sheet.frame.shape,
        "headers": [(column, labels.get(column)) for column in columns],
        "rows": list(zip(*cells, strict=True)),
    }


def _found(data: Forecasts) -> str:
    """Render the summary of what was read and what was left out."""
    resolved = (data.questions["status"] == "resolved").sum()
    left_out = [
        f"{rows:,} {EXCLUSIONS.get(reason, reason.replace('_', ' '))}"
        for reason, rows in data.counts.excluded.items()
    ]
    notes = [on_page(note.message) for note in data.notes]
    return render("found", data=data, resolved=resolved, left_out=", ".join(left_out), notes=notes)


def _choices(data: Forecasts) -> dict[str, dict[str, list[str]]]:
    """List what these forecasts can be compared with and grouped by, under headings."""
    used = {*data.roles.values(), *data.roles.get("p", "").split(",")}
    spare = {
        column.name: column
        for column in (*data.question_columns, *data.forecast_columns)
        if column.name not in used
    }
    dated = data.questions.select(pl.coalesce("resolves", "closes").is_not_null().any()).item()
    names = data.forecasters.drop_nulls().sort().head(MOST_CHOICES).to_list()
    several = len(names) > 1
    return {
        "reference": {
            "The others": ["crowd"] if several else [],
            "A column": [name for name, column in spare.items() if holds_chances(column)],
            "A forecaster": names if several else [],
        },
        "by": {
            "A column": list(spare)[:MOST_CHOICES],
            "When it resolved": list(PERIODS) if dated else [],
        },
    }
