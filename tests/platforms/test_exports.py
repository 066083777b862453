"""Each export is recognised with no flags, scored under our own rules, and refused if damaged."""

import shutil
from datetime import UTC, datetime

import polars as pl
import pytest
from pytest import approx

import brierkit as bk


def scores(source, **options):
    rows = bk.score(source, per_question=True, **options).rows
    return {(row["question"], row["forecaster"]): row["score"] for row in rows.to_dicts()}


def rewritten(path, change):
    change(pl.read_csv(path, infer_schema=False)).write_csv(path)


def test_metaculus_keeps_aggregates_out(exports, tmp_path):
    data = bk.read(shutil.make_archive(tmp_path / "download", "zip", exports / "metaculus"))
    assert data.layout == "metaculus"
    assert data.forecasters.to_list() == ["user-a", "user-b", "user-c"]
    assert bk.score(data).counts.excluded.items() >= {"aggregate": 5, "other_kind": 1}.items()
    found = scores(data, every="continuous")
    assert found["1", "user-a"] == approx((0.32 + 0.08) / 2)
    # Until it was added, the winner was part of "Other".
    assert found["2", "user-a"] == approx((0.375 + 0.34375) / 2)


@pytest.mark.parametrize(
    ("resolution", "outcome"), [("2.1", 2.1), ("9", 4), ("below_lower_bound", 0)]
)
def test_metaculus_numbers_are_scored_over_their_range(exports, altered, resolution, outcome):
    altered(exports / "metaculus/question_data.csv", ",2.1,", f",{resolution},")
    altered(exports / "metaculus/forecast_data.csv", '1.0]",0.3', '1.0]",')
    result = bk.score(exports / "metaculus", rule="crps")
    whole = bk.rules.crps_cdf([outcome], range(5), [[0, 0.1, 0.3, 0.6, 1]])[0]
    assert result.rows["score"][0] == approx(whole / 4)
    assert any("divided by the range" in note.message for note in result.notes)


def test_metaculus_anonymized_and_older_headers(exports):
    folder = exports / "metaculus"
    (folder / "score_data.csv").unlink()
    before = sorted(scores(folder).values())
    name = pl.col("Forecaster Username")
    token = name.str.replace("user-", "0" * 63).alias("Forecaster (Anonymized)")
    old = ["Forecaster ID", "Forecaster Username", "Is Bot"]
    rewritten(folder / "forecast_data.csv", lambda table: table.with_columns(token).drop(old))
    rewritten(
        folder / "question_data.csv", lambda table: table.rename({"MC Options (All)": "MC Options"})
    )
    assert sorted(scores(folder).values()) == before


def test_python_in_a_cell_is_never_run(exports, altered, tmp_path):
    mark = tmp_path / "ran"
    altered(exports / "metaculus/question_data.csv", "['Alder'", f"[open({str(mark)!r}, 'w').name")
    with pytest.raises(
        bk.InputError, match=r"question_data.csv, row 3, column 'MC Options \(All\)'"
    ):
        bk.read(exports / "metaculus")
    assert not mark.exists()


def test_fatebook(exports):
    data = bk.read(exports / "fatebook.csv")
    assert data.forecasts["time"][0] == datetime(2025, 3, 1, 8, 5, 7, tzinfo=UTC)
    assert any("read as UTC" in note.message for note in data.notes)
    assert data.questions["question"].n_unique() == 7
    assert bk.score(data).counts.excluded.items() >= {"annulled": 2, "unresolved": 1}.items()
    # Joining late earns nothing, and three options weigh as one question.
    assert scores(data)["Will the café open?", "guest"] == approx(0.0001)
    first = bk.score(data, forecaster="owner", at="first")
    assert first.rows["score"][0] == approx((0.01 + 0.26 / 3) / 2)


def test_fatebook_tournament_and_older_headers(exports):
    table = pl.read_csv(exports / "fatebook.csv", infer_schema=False).head(5)
    tournament = table.select(pl.lit("Cup").alias("Tournament name"), *table.columns[:10])
    older = table.drop("Multiple choice option", "Question tags").rename(
        {"Resolution": "Question resolution", "Resolved at": "Question resolved at"}
    )
    assert scores(tournament) == scores(older) == scores(table)
    assert len(scores(table)) == 3
    tournament.write_csv(exports / "cup.csv")
    personal = exports / "fatebook.csv"
    assert scores([exports / "cup.csv", personal]) == scores(personal)


def test_a_fatebook_title_that_reads_like_an_option(exports):
    table = pl.read_csv(exports / "fatebook.csv", infer_schema=False)
    option = table.drop_nulls("Multiple choice option").row(0)
    title = pl.col("Question title").replace("Will the café open?", f"{option[0]}: {option[1]}")
    assert sorted(scores(table.with_columns(title)).values()) == sorted(scores(table).values())


def test_reading_options_still_apply(exports):
    data = bk.read(
        exports / "fatebook.csv", columns={"closes": ""}, where="Forecast created by=guest"
    )
    assert data.questions["closes"].is_null().all()
    assert data.forecasters.to_list() == ["guest"]
    rows = bk.score(exports / "metaculus", platform="metaculus", where="Question Type=binary").rows
    assert rows.filter(forecaster="user-a")["baseline"][0] == approx(37.644252)


def test_good_judgment_project(exports):
    data = bk.read(exports / "good-judgment")
    assert data.counts.excluded == {"no_forecaster": 2, "withdrawal": 2}
    assert data.questions["options"][0].to_list() == ["Yes", "No"]
    assert scores(data) == approx({("1-0", "1"): 0.08, ("1-0", "2"): 0.5, ("2-6", "1"): 0.81})


def test_cultivate(exports):
    found = scores(exports / "cultivate", at="last")
    assert found == approx(
        {("1", "1"): 0.005, ("1", "2"): 1.28, ("1", "3"): 0.0002, ("2", "1"): 0.81}
    )


def test_confidos_brier_column_is_not_used(exports):
    result = bk.score(exports / "confido.csv", at="last")
    assert result.rows["score"].to_list() == approx([(0.01 + 0.49) / 2, 0.64])
    assert result.counts.excluded["other_kind"] == 1


@pytest.mark.parametrize("name", ["predictionbook.csv", "predictionbook.json"])
def test_predictionbook_against_its_own_test(exports, name):
    assert bk.score(exports / name).rows.select("score", "n").row(0) == approx((0.33, 3))


def test_predictionbooks_means_are_not_passed_off_as_the_users_own(exports):
    assert bk.score(exports / "predictionbook.csv").rows["forecaster"][0] == "everyone's mean"


def test_forecastbench(exports):
    result = bk.score(exports / "forecastbench", reference="freeze_datetime_value")
    assert result.rows.select("score", "reference_score").row(0) == approx((0.07, 0.09))
    assert result.counts.excluded == {"unresolved": 2}


@pytest.mark.parametrize(
    ("file", "old", "new", "column"),
    [
        (
            "metaculus/forecast_data.csv",
            "0.25, None, 0.5]",
            "0.25, 0.5]",
            "Probability Yes Per Category",
        ),
        ("metaculus/forecast_data.csv", "0.6, 1.0]", "0.6", "Continuous CDF"),
        ("metaculus/forecast_data.csv", "0.1, 0.3,", "0.3, 0.1,", "Continuous CDF"),
        ("metaculus/forecast_data.csv", "0.1, 0.3,", "0.1, nan,", "Continuous CDF"),
        ("metaculus/forecast_data.csv", "0.55,,,0.55\n", "0.5", "Probability of Resolution"),
        ("metaculus/forecast_data.csv", ",0.9,", ",90,", "Probability Yes"),
        ("metaculus/forecast_data.csv", "\n4,2,", "\n5,2,", "Question ID"),
        ("metaculus/forecast_data.csv", "Start Time", "Begun", "Start Time"),
        ("metaculus/question_data.csv", ",Elm,", ",Oak,", "Resolution"),
        ("metaculus/question_data.csv", ",numeric,", ",ranking,", "Question Type"),
        ("metaculus/question_data.csv", "Open Time", "Opened", "Open Time"),
        ("metaculus/score_data.csv", "60.819766,1\n", "60.8", "Coverage"),
        ("fatebook.csv", "YES", "MAYBE", "Resolution"),
        ("fatebook.csv", ",0.99,", ",99,", "Forecast (scale = 0-1)"),
        ("fatebook.csv", "Resolved at", "Judged", "Resolved at"),
        ("fatebook.csv", "7,,,,,,,false,,work\n", "7,", "Question shared publicly"),
        ("good-judgment/survey_fcasts.csv", "0.7,2011-09-02 12:00:00\n", "0.", "timestamp"),
        ("good-judgment/ifps.csv", "9/5/11,a", "9/5/11,e", "outcome"),
        ("cultivate/prediction_sets.json", '"answer_id": 23', '"answer_id": 24', "answer_id"),
        ("cultivate/prediction_sets.json", "0.99", '"high"', "forecasted_probability"),
        ("confido.csv", ",0.7,0,", ",0.7,2,", "resolution"),
        ("confido.csv", ",0.9,1,0.96,,", ",0.", "brier"),
        ("confido.csv", "1.0E-4,,,,\n", "", "probability"),
        ("predictionbook.csv", ",70,", ",170,", "mean_confidence"),
        ("predictionbook.json", '"confidence": 70', '"confidence": "most"', "confidence"),
        ("forecastbench/model-a.json", "0.9", '"likely"', "forecast"),
        ("forecastbench/model-a.json", '"model"', '"name"', "model"),
        (
            "forecastbench/2025-03-02_resolution_set.json",
            '"resolved_to": 1.0',
            '"to": 1',
            "resolved_to",
        ),
    ],
)
def test_damage_names_the_file_and_the_column(exports, altered, file, old, new, column):
    altered(exports / file, old, new)
    with pytest.raises(bk.InputError) as caught:
        bk.read(exports / file.partition("/")[0])
    assert file.rpartition("/")[2] in str(caught.value)
    assert repr(column) in str(caught.value)


@pytest.mark.parametrize(
    ("file", "lacking"),
    [
        ("metaculus/forecast_data.csv", "question_data.csv"),
        ("good-judgment/survey_fcasts.csv", "ifps.csv"),
        ("cultivate/prediction_sets.json", "/api/v1/questions"),
        ("forecastbench/model-a.json", "2025-03-02_resolution_set.json"),
    ],
)
def test_part_of_an_export_names_the_rest(exports, file, lacking):
    with pytest.raises(bk.InputError, match=lacking):
        bk.read(exports / file)
