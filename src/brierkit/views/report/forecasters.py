"""The report's table of forecasters, and what each one's view shows, within a fixed size."""

import json
from typing import Any

import polars as pl

from brierkit.views.blocks import Column, Table
from brierkit.views.charts.chart import shown
from brierkit.views.documents.calls import call_columns
from brierkit.views.report.parts import ForecasterTable, Results

MOST_LISTED = 10_000
ROWS_BUDGET, VIEWS_BUDGET = 900_000, 2_400_000  # bytes; with the charts, a page stays under 5 MB
VIEWS_AT_ONCE = 500  # so that few are made after the budget is spent
MOST_BUCKETS = 25


def forecaster_table(table: Table, results: Results) -> ForecasterTable:
    """Attach to a table of forecasters the data that the page's script searches and shows."""
    rows, spent = [], 0
    for cells in table.cells(MOST_LISTED):
        rows.append([shown(cell) for cell in cells])
        spent += _size_in_page(rows[-1])
        if spent > ROWS_BUDGET:
            break
    calls = results.get("forecaster_calls")
    columns = call_columns(calls) if calls else []
    names = table.rows["forecaster"].head(min(len(rows), featured_count(results)))
    views, texts = _views(names, results, columns)

    unlisted = reference = ""
    if more := table.rows.height - len(rows):
        unlisted = f"The last {more:,} are not in this file; see brierkit leaderboard."
    if calls and not calls.rows["reference_score"].is_null().all():
        reference = f"Reference for these calls: {calls.protocol.reference_name}."
    headers = [column.header for column in table.columns]
    data = {
        "headers": headers,
        "name": headers.index("Forecaster"),
        "rows": rows,
        "views": views,
        "calls": {
            "titles": ["Best calls", "Worst calls"],
            "headers": [column.header for column in columns],
            "styles": ["text" if column.text else "" for column in columns],
            "texts": texts,
        },
        "unlisted": unlisted,
        "note": reference,
        "noView": f"To stay small, this file has more only on the first {len(views):,}. "
        "Make a report with --forecaster NAME for anyone else.",
    }
    return ForecasterTable(table, data)


def featured_count(results: Results) -> int:
    """Count the forecasters, from the first, who have analyses of their own."""
    own = results.get("forecaster_calls") or results.get("forecaster_calibration")
    if own and own.protocol.forecaster:
        return len(own.protocol.forecaster)
    return results["score"].rows.height


def _views(
    names: pl.Series, results: Results, columns: list[Column]
) -> tuple[list[Any], list[str]]:
    """Build each name's view, until the budget is spent: finding, buckets, best and worst calls.

    Many calls repeat a text, such as a question's title. So each text is kept once, in a list that
    is returned too, and a call holds its position there.
    """
    texts: dict[str, int] = {}
    views: list[Any] = []
    spent = 0

    def encode(call: dict[str, Any]) -> list[str | int]:
        """Format a call's cells, and charge its new texts to the budget."""
        nonlocal spent
        cells: list[str | int] = []
        for column in columns:
            if not column.text:
                cells.append(column.cell(call))
                continue
            text = shown(column.cell(call))
            if text not in texts:
                texts[text] = len(texts)
                spent += _size_in_page(text)
            cells.append(texts[text])
        return cells

    for start in range(0, len(names), VIEWS_AT_ONCE):
        some = names.slice(start, VIEWS_AT_ONCE)
        calibration, calls = _calibration_by_name(some, results), _calls_by_name(some, results)
        for name in some:
            finding, buckets = calibration.get(name, ("", []))
            best = [encode(call) for call in calls.get((name, "best"), [])]
            worst = [encode(call) for call in calls.get((name, "worst"), [])]
            views.append([finding, buckets, best, worst])
            spent += _size_in_page(views[-1])
            if spent > VIEWS_BUDGET:
                return views, list(texts)
    return views, list(texts)


def _calibration_by_name(names: pl.Series, results: Results) -> dict[str, tuple[str, list[Any]]]:
    """Look up each name's finding and buckets.

    A bucket is four whole percentages (said, happened, and its limits), then its questions.
    """
    found = results.get("forecaster_calibration")
    if found is None or found.protocol.numeric:
        return {}
    rows = _rows_of(names, found.rows)
    rows = rows.filter(pl.col("buckets").list.len().is_between(1, MOST_BUCKETS))
    shares = pl.col("mean_p", "observed", "observed_low", "observed_high")
    figures = pl.concat_list((100 * shares).round().cast(pl.Int64), pl.col("n").cast(pl.Int64))
    buckets = rows.select("forecaster", "buckets").explode("buckets").unnest("buckets")
    listed = buckets.select("forecaster", figures=figures).group_by("forecaster").agg("figures")
    listed = listed.join(rows.select("forecaster", "finding"), on="forecaster", nulls_equal=True)
    return {
        name: (f"{finding.capitalize()}." if finding else "", own_buckets)
        for name, own_buckets, finding in listed.iter_rows()
    }


def _calls_by_name(
    names: pl.Series, results: Results
) -> dict[tuple[str, str], list[dict[str, Any]]]:
    """Group these forecasters' calls by name and by side, which is "best" or "worst"."""
    calls: dict[tuple[str, str], list[dict[str, Any]]] = {}
    if found := results.get("forecaster_calls"):
        for row in _rows_of(names, found.rows).to_dicts():
            calls.setdefault((row["forecaster"], row["call"]), []).append(row)
    return calls


def _rows_of(names: pl.Series, rows: pl.DataFrame) -> pl.DataFrame:
    """Keep the rows of these forecasters."""
    return rows.filter(pl.col("forecaster").is_in(names.to_list(), nulls_equal=True))


def _size_in_page(value: object) -> int:
    """Bound the bytes that a value takes in the page, which escapes four more characters."""
    text = json.dumps(value, separators=(",", ":"))
    return len(text) + 5 * sum(map(text.count, "<>&'")) + 1
