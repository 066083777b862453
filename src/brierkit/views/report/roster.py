"""The table of forecasters, and what each one's view shows, within a fixed size."""

import json
from typing import Any

import polars as pl

from brierkit.views.blocks import Table
from brierkit.views.charts.chart import shown
from brierkit.views.charts.score import reference_name
from brierkit.views.documents.calls import call_columns
from brierkit.views.report.parts import Results, Roster

MOST_LISTED = 10_000
ROWS_BUDGET, VIEWS_BUDGET = 900_000, 2_400_000  # bytes; with the charts, a page stays under 5 MB
BATCH = 500  # views made at a time, until the budget is spent
MOST_BUCKETS = 25


def roster(table: Table, results: Results) -> Roster:
    rows, spent = [], 0
    for cells in table.cells(MOST_LISTED):
        rows.append([shown(cell) for cell in cells])
        if (spent := spent + _size(rows[-1])) > ROWS_BUDGET:
            break
    calls = results.get("forecaster_calls")
    columns = call_columns(calls) if calls else []
    views, texts = _views(table.rows["forecaster"].head(min(len(rows), featured(results))), results)
    compared = calls is not None and not calls.rows["reference_score"].is_null().all()
    unlisted = table.rows.height - len(rows)
    data = {
        "headers": [column.header for column in table.columns],
        "name": [column.header for column in table.columns].index("Forecaster"),
        "rows": rows,
        "views": views,
        "calls": {
            "titles": ["Best calls", "Worst calls"],
            "headers": [column.header for column in columns],
            "styles": ["text" if column.text else "" for column in columns],
            "texts": texts,
        },
        "unlisted": f"The last {unlisted:,} are not in this file; see brierkit leaderboard."
        * bool(unlisted),
        "note": f"Reference for these calls: {reference_name(calls)}."
        if calls and compared
        else "",
        "noView": f"To stay small, this file has more only on the first {len(views):,}. "
        "Make a report with --forecaster NAME for anyone else.",
    }
    return Roster(table, data)


def featured(results: Results) -> int:
    """How many forecasters, from the first, have analyses of their own."""
    own = results.get("forecaster_calls") or results.get("forecaster_calibration")
    return (len(own.protocol.forecaster) if own else 0) or results["score"].rows.height


def _views(names: pl.Series, results: Results) -> tuple[list[Any], list[str]]:
    """For each name: a finding, buckets, best calls and worst calls. Calls share their texts."""
    texts: dict[str, int] = {}
    views: list[Any] = []
    spent = 0
    for start in range(0, len(names), BATCH):
        batch = names.slice(start, BATCH)
        buckets, calls = _buckets(batch, results), _calls(batch, results)
        for name in batch:
            view = buckets.get(name, ["", []])
            for side in ("best", "worst"):
                view.append([])
                for call in calls.get((name, side), []):
                    spent += sum(_size(cell) for cell, text in call if text and cell not in texts)
                    view[-1].append(
                        [texts.setdefault(c, len(texts)) if text else c for c, text in call]
                    )
            views.append(view)
            if (spent := spent + _size(view)) > VIEWS_BUDGET:
                return views, list(texts)
    return views, list(texts)


def _of(names: pl.Series, rows: pl.DataFrame) -> pl.DataFrame:
    return rows.filter(pl.col("forecaster").is_in(names.to_list(), nulls_equal=True))


def _buckets(names: pl.Series, results: Results) -> dict[str, list[Any]]:
    """The finding, and each bucket: whole percentages (said, happened, limits), then questions."""
    found = results.get("forecaster_calibration")
    if found is None or found.protocol.numeric:
        return {}
    rows = _of(names, found.rows).filter(pl.col("buckets").list.len().is_between(1, MOST_BUCKETS))
    shares = pl.col("mean_p", "observed", "observed_low", "observed_high")
    figures = pl.concat_list((100 * shares).round().cast(pl.Int64), pl.col("n").cast(pl.Int64))
    buckets = rows.select("forecaster", "buckets").explode("buckets").unnest("buckets")
    listed = buckets.select("forecaster", figures=figures).group_by("forecaster").agg("figures")
    listed = listed.join(rows.select("forecaster", "finding"), on="forecaster", nulls_equal=True)
    return {
        name: [f"{word.capitalize()}." if word else "", each]
        for name, each, word in listed.iter_rows()
    }


def _calls(
    names: pl.Series, results: Results
) -> dict[tuple[str, str], list[list[tuple[str, bool]]]]:
    """Each call's cells, and whether each is text."""
    calls: dict[tuple[str, str], list[list[tuple[str, bool]]]] = {}
    if found := results.get("forecaster_calls"):
        columns = call_columns(found)
        for row in _of(names, found.rows).to_dicts():
            cells = [(shown(c.cell(row)) if c.text else c.cell(row), c.text) for c in columns]
            calls.setdefault((row["forecaster"], row["call"]), []).append(cells)
    return calls


def _size(value: object) -> int:
    """An upper bound on the bytes in the page, where these four characters are escaped too."""
    text = json.dumps(value, separators=(",", ":"))
    return len(text) + 5 * sum(map(text.count, "<>&'")) + 1
