"""Real files, against the figures that their READMEs give."""

import polars as pl
import pytest
from readers.support import brier, load, scored

from brierkit.errors import InputError


@pytest.mark.parametrize(
    ("path", "options", "n", "expected"),
    [
        ("messy_logs/annual_2021.csv", {}, 46, 0.182620),
        ("messy_logs/model_release_scorecard.csv", {"verdict": "happened"}, 25, 0.180100),
        ("messy_logs/senate_2008_2012.csv", {}, 207, 0.031683),
        (
            "messy_logs/party_form_responses.csv",
            {"questions": "messy_logs/party_form_outcomes.csv"},
            175,
            0.257870,
        ),
        (
            "messy_logs/pollsavvy_states.csv",
            {
                "questions": "election2016/outcomes.csv",
                "columns": {"p": "winprob_*"},
                "where": "office=P",
            },
            51,
            0.158852,
        ),
        (
            "messy_logs/pollsavvy_states.csv",
            {
                "questions": "election2016/outcomes.csv",
                "columns": {"p": "winprob_Clinton"},
                "where": "office=P",
                "yes": "Clinton",
                "no": "Trump",
            },
            51,
            0.079426,
        ),
        (
            "messy_logs/predictwise_by_date.xlsx",
            {
                "questions": "election2016/outcomes.csv",
                "sheet": "pres",
                "columns": {"p": "Nov062016"},
                "where": "office=P",
                "yes": "Clinton",
                "no": "Trump",
            },
            51,
            0.076182,
        ),
        (
            "messy_logs/predictwise_by_date.xlsx",
            {
                "questions": "election2016/outcomes.csv",
                "sheet": "Pres",
                "where": "office=P",
                "yes": "Clinton",
                "no": "Trump",
            },
            1887,
            0.091771,
        ),
        (
            "fivethirtyeight/nfl_games.csv",
            {"columns": {"p": "prob1", "outcome": "prob1_outcome"}},
            1882,
            0.220826,
        ),
        ("fivethirtyeight/nfl_elo_games.csv.gz", {}, 16494, 0.211705),
        (
            "fivethirtyeight/world_cup_matches_men.csv",
            {
                "columns": [
                    "p=prob1,probtie,prob2",
                    "outcome=prob1_outcome,probtie_outcome,prob2_outcome",
                ]
            },
            176,
            0.537532,
        ),
        ("acx2023/blind_mode_wide.csv", {"questions": "acx2023/questions.csv"}, 150720, 0.229870),
        (
            "gjp/survey_fcasts_yr1_week1.csv",
            {"questions": "gjp/ifps.csv", "skip_invalid": True, "layout": "table"},
            3094,
            0.502995,
        ),
        (
            "predictionbook/forecasts.csv.gz",
            {"questions": "predictionbook/questions.csv.gz", "annulled": "-1"},
            33972,
            0.158415,
        ),
        (
            "brier1950/table1.csv",
            {"columns": {"p": "p_rain,p_no_rain", "outcome": "rain"}, "options": "1,0"},
            10,
            0.19,
        ),
        ("brier1950/table1.csv", {"columns": {"outcome": "rain"}}, 10, 0.095),
        *(
            (
                "odds/E0_2324.csv",
                {
                    "columns": ["p=B365H,B365D,B365A", "outcome=FTR"],
                    "options": "H,D,A",
                    "unit": "decimal-odds",
                    "margin": margin,
                },
                380,
                expected,
            )
            for margin, expected in [
                ("multiplicative", 0.533123),
                ("power", 0.531466),
                ("shin", 0.531959),
            ]
        ),
    ],
)
def test_the_mean_of_all_forecasts(shared, path, options, n, expected):
    if "questions" in options:
        options = options | {"questions": shared / options["questions"]}
    data = load(shared / path, **options)
    assert scored(data).height == n
    assert brier(data) == pytest.approx(expected, abs=1e-6)


def test_a_column_for_each_forecaster(shared):
    path = shared / "niamey/precip_niamey_2016.csv"
    data = load(path, columns={"p": "Logistic,EMOS,ENS,EPC"}, wide="forecasters")
    means = dict(scored(data).group_by("name").agg(pl.col("brier").mean()).iter_rows())
    expected = {"ENS": 0.266168, "EPC": 0.234282, "EMOS": 0.232025, "Logistic": 0.205746}
    assert means == pytest.approx(expected, abs=1e-6)


def test_a_row_for_each_candidate(shared):
    data = load(
        shared / "election2016/forecasts.csv.gz",
        questions=shared / "election2016/outcomes.csv",
        columns={"option": "party", "outcome": "winner_party"},
        where=["date=2016-11-07", "office=P", "model=nyt"],
        normalize=True,
    )
    assert brier(data) / 2 == pytest.approx(0.0801, abs=5e-5)


def test_the_finnish_log_is_decoded(shared):
    path = shared / "messy_logs/finnish_contest_2021.csv"
    columns = {"p": "[1-9]*", "forecaster": "Nimi*", "outcome": ""}
    options = {"columns": columns, "wide": "questions", "unit": "percent", "skip_invalid": True}
    with pytest.raises(InputError, match="Pelaaja 313"):  # who wrote 0.3 where others wrote 30
        load(path, **options)
    data = load(path, under_one="fraction", **options)
    assert data.counts.excluded == {"blank": 145, "invalid": 9}
    assert "käyttöön" in data.questions["question"][0]


def test_dates_damaged_by_a_spreadsheet_are_refused(shared):
    with pytest.raises(InputError, match="damaged by a spreadsheet"):
        load(
            shared / "gjp/survey_fcasts_yr1_week1.csv",
            questions=shared / "gjp/ifps_resaved_by_spreadsheet.csv.gz",
            skip_invalid=True,
            layout="table",
        )


def test_a_markdown_list_that_says_whether_each_forecast_was_right(shared):
    path = shared / "messy_logs/yup_nope_2020.md"
    with pytest.raises(InputError, match="--verdict"):
        load(path, annulled=("WTF?",))
    data = load(path, annulled=("WTF?",), verdict="correct")
    assert brier(data) == pytest.approx(0.219907, abs=1e-6)
