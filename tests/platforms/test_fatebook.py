"""Expected values are the output of Fatebook's own code."""

import json

import polars as pl
import pytest
from pytest import approx

import brierkit as bk

SECOND = 1 / 86_400


def records(source, **options):
    return bk.score(source, platform="fatebook", per_question=True, **options).rows


@pytest.fixture(scope="module")
def export(shared):
    """The sample export, with every score that it holds overwritten."""
    table = pl.read_csv(shared / "fatebook-export/fatebook-forecasts.csv", infer_schema=False)
    return bk.read(table.with_columns(pl.col("^Your .*$").str.replace(".+", "9")))


def test_every_record_of_the_export(shared, export):
    expected = pl.read_csv(shared / "fatebook-export/expected.csv", try_parse_dates=True)
    ours = records(export).select(
        "question", "created", "option", "forecaster", "score", "relative", "rank"
    )
    assert ours.height == expected.height == 190
    found = {row[:4]: row[4:] for row in ours.iter_rows()}
    for row in expected.iter_rows():
        assert found[row[:4]] == approx(row[4:], abs=1e-12)


def test_track_record(shared, export):
    expected = json.loads((shared / "fatebook-export/expected-summary.json").read_text("utf-8"))
    options = {"as_of": expected["as_of"], "forecaster": expected["exporting_user"]}
    row = bk.score(export, platform="fatebook", **options).rows
    totals = [*expected["all_time"].values(), *expected["last_91_days"].values()]
    found = row.select("score", "relative", "recent_score", "recent_relative", "n").row(0)
    assert found == approx([*totals, expected["score_records"]], abs=1e-12)


def test_three_forecasters(exports):
    rows = records(exports / "fatebook.csv").filter(question="Will the café open?")
    assert rows["forecaster"].to_list() == ["colleague", "guest", "owner"]
    assert rows["score"].to_list() == approx([1.2357142857, 0.0000571429, 0.0114285714], abs=1e-9)
    assert rows["relative"].to_list() == approx([0.7942857143, -0.0013714286, -0.43], abs=1e-9)
    assert rows["rank"].to_list() == [3, 2, 1]


@pytest.mark.parametrize(
    ("days", "outcome", "forecasts", "score"),
    [
        (0.7, 1, {0: 0.9, 0.21: 0.95}, 0.00845),
        (1, 1, {0: 0.0, 0.5: 1.0}, 0.5),
        (1, 1, {0.5: 0.2, 0.75: 0.8}, 0.245),
        (1.5, 1, {0: 0.6, 1.25: 1.0}, 0.24),
        (10, 0, {9: 0.5}, 0.05),
        (2 + 5 * SECOND, 1, {0: 0.5}, 0.75),
    ],
)
def test_one_forecaster(question, days, outcome, forecasts, score):
    table = question(*(("a", *one) for one in forecasts.items()), outcome=outcome, resolves=days)
    assert records(table).select("score", "relative").row(0) == approx((score, None))


def test_each_option_is_a_question(question, exports):
    table = question(("a", 0, [0.6, 0.1, 0.3]), outcome=0)
    for rows in (records(table), records(exports / "fatebook.csv").filter(question="Which tree?")):
        assert rows.sort("option")["score"].to_list() == approx([0.32, 0.02, 0.18])
    assert bk.score(table, platform="fatebook").counts.rows_used == 1


def test_a_solo_question_dilutes_only_the_sites_relative_total(question):
    shared = question(("a", 0, 1.0), ("b", 0, 1 - 0.2**0.5))
    table = pl.concat([shared, question(("a", 0, 0.5), name="solo")])
    row = bk.score(table, platform="fatebook", forecaster="a").rows
    assert row.select("relative", "shared_relative").row(0) == approx((-0.1, -0.2))


def test_recent_goes_by_resolution(question):
    old = question(("a", -410, 0.2), name="old", opens=-410, closes=-400)
    new = question(("a", -20, 0.9), opens=-20, closes=-10)
    row = bk.score(pl.concat([old, new]), platform="fatebook", as_of="2025-01-01").rows
    assert row.select("recent_score", "score").row(0) == approx((0.02, 0.65))


def test_exported_scores_are_checked(exports, altered):
    path = exports / "fatebook.csv"
    assert "3 of the export's 3" in bk.score(path, platform="fatebook").notes[0].message
    altered(path, "0.32", "0.5")
    differing = bk.score(path, platform="fatebook").notes[1].message
    assert "'Which tree?', 'owner', score: exported 0.5, computed 0.32" in differing
    assert records(path)["differs"].count() == 3
