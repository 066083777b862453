import polars as pl
import pytest
from pytest import approx

import brierkit as bk


def records(source, **options):
    return bk.score(source, platform="good-judgment", per_question=True, **options).rows


def test_the_published_example(exports):
    rows = records(exports / "cultivate").filter(question="1")
    assert rows["score"].to_list() == approx([0.0114, 1.2357, 0.0002], abs=5e-5)
    assert rows["relative"].to_list() == approx([-0.43, 0.7943, -0.00137], abs=2e-5)
    assert rows["participation"].to_list() == approx([1, 1, 2 / 7])
    result = bk.leaderboard(exports / "cultivate", platform="good-judgment")
    assert result.rows["forecaster"].to_list() == ["1", "3", "2"]
    assert "4 of the export's 4" in result.notes[0].message


@pytest.mark.parametrize(
    ("chances", "outcome", "ordinal", "score"),
    [
        ([0.6, 0.1, 0.3], 0, False, 0.26),
        ([0.15, 0.45, 0.25, 0.15], 2, False, 0.81),
        ([0.15, 0.45, 0.25, 0.15], 2, True, 0.27),
        ([0.25, 0.25, 0.3, 0.2], 1, True, 0.235),
    ],
)
def test_options(question, chances, outcome, ordinal, score):
    table = question(("a", 0, chances), outcome=outcome)
    assert records(table, ordinal=ordinal)["score"][0] == approx(score)
    assert records(table.with_columns(ordered=ordinal))["score"][0] == approx(score)


def test_exports_say_which_questions_are_ordered(exports):
    assert records(exports / "cultivate").filter(question="2")["score"][0] == approx(0.27)
    assert records(exports / "good-judgment").filter(question="2-6")["score"][0] == approx(0.27)


def test_only_whole_days_count_and_each_days_last_forecast(question):
    table = question(("a", 0.1, 0.1), ("a", 0.9, 0.5), ("b", 11.2, 1.0), closes=30, resolves=11.25)
    assert records(table).select("forecaster", "score", "days").rows() == [("a", 0.5, 11)]


def test_where_days_begin(question):
    table = question(("a", 0.25, 0.5), opens=0.25)
    assert records(table)["days"][0] == 10
    assert records(table, whole_first_day=True)["days"][0] == 9
    # In California it opens on the evening before, and closes in an afternoon.
    rows = records(question(("a", 0.25, 1.0), ("a", 0.5, 0.0), opens=0.25), timezone="US/Pacific")
    assert rows.select("days", "score").row(0) == approx((10, 1.8))


def test_a_withdrawal_ends_participation(exports):
    row = records(exports / "good-judgment").filter(question="1-0", forecaster="2")
    assert row.select("days", "participation").row(0) == (2, 0.5)


def test_the_projects_own_files(shared):
    expected = pl.read_csv(shared / "gjp/expected_by_user_question.csv")
    rows = records(shared / "gjp/survey_fcasts_yr1_week1.csv", questions=shared / "gjp/ifps.csv")
    rows = rows.with_columns(pl.col("forecaster").cast(int)).sort("question", "forecaster")
    expected = expected.sort("ifp_id", "user_id")
    assert rows["days"].to_list() == expected["days_scored"].to_list()
    assert rows["score"].to_list() == approx(expected["brier_daily"].to_list(), abs=1e-6)


def test_codes_that_a_spreadsheet_gave_decimals(exports, altered):
    before = records(exports / "good-judgment")
    altered(exports / "good-judgment/ifps.csv", "2-6,6,", "2-6,6.0,")
    altered(exports / "good-judgment/survey_fcasts.csv", ",2,4,", ",2,4.0,")
    assert records(exports / "good-judgment").equals(before)


@pytest.mark.parametrize(("board", "score"), [("sum", 0.25), ("days", 0.5 * 10 / 12)])
def test_what_a_total_is_averaged_over(question, board, score):
    table = pl.concat([question(("a", 0, 0.5)), question(("a", 8, 1.0), name="r")])
    assert bk.score(table, platform="good-judgment", board=board).rows["score"][0] == approx(score)
