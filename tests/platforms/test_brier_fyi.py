import json

import polars as pl
import pytest
from click.testing import CliRunner
from pytest import approx

import brierkit as bk
from brierkit.cli import main
from brierkit.platforms.grades import grades, scores

RULES = {"brier": "brier", "log": "logarithmic", "spherical": "spherical"}


def markets(source, **options):
    return bk.score(source, platform="brier-fyi", per_question=True, **options).rows


@pytest.fixture(scope="module")
def example(question):
    first = ("a", 0.25, 0.4), ("a", 4.75, 0.6), ("a", 8.5, 0.9)
    others = ("b", 2, 0.5), ("b", 7, 0.8, 10), ("c", 8, 0.95, 10)
    return question(*first, *others, closes=10.25)


@pytest.mark.parametrize("rule", RULES)
def test_the_sites_own_scores_and_grades(shared, rule):
    golden = pl.read_csv(shared / "brier-fyi-golden.csv", infer_schema_length=None)
    assert golden.height == 207
    ours = scores(rule, golden["p"], golden["resolution"])
    assert ours.tolist() == approx(golden[RULES[rule]].to_list(), rel=1e-6, abs=1e-7)
    assert (
        grades(rule, ours).fill_null("ERROR").to_list() == golden[f"{RULES[rule]}_grade"].to_list()
    )
    decided = golden.filter(pl.col("resolution").is_in([0.0, 1.0]))
    rows = markets(decided.select("p", outcome="resolution"), rule=rule)
    rows = rows.sort(pl.col("question").str.extract(r"\d+", 0).cast(int))
    assert rows["grade"].fill_null("ERROR").to_list() == decided[f"{RULES[rule]}_grade"].to_list()


@pytest.mark.parametrize(
    ("criterion", "p"),
    [
        ("duration-percent-25", 0.4),
        ("midpoint", 0.6),
        ("duration-percent-75", 0.6),
        ("time-average", 0.5625),
        ("before-close-days-7", 0.4),
        ("before-close-hours-24", 0.9),
        ("after-start-days-7", 0.6),
        ("after-start-days-30", None),
        ("before-close-days-30", None),
    ],
)
def test_criteria(example, criterion, p):
    assert markets(example, criterion=criterion)["p"][0] == approx(p)


def test_the_average_is_of_probabilities_not_scores(example):
    row = markets(example, criterion="time-average").select("score", "grade").row(0)
    assert row == (0.19140625, "D+")


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        ("brier", [0.0160938, -0.0095313, -0.0225]),
        ("log", [-0.0377352, 0.0149450, 0.1129587]),
        ("spherical", [-0.0193629, 0.0137128, 0.0166047]),
    ],
)
def test_relative_scores(example, rule, expected):
    rows = markets(example, rule=rule)
    assert rows["relative"].to_list() == approx(expected, abs=1e-6)
    assert rows["days"].to_list() == [8, 8, 2]


def test_rounding_decides_close_grades():
    rows = markets({"p": [0.9, 0.8, 0.2], "outcome": [1, 1, 0]})
    assert rows["grade"].to_list() == ["B+", "B-", "C+"]


def test_only_the_winning_option_is_scored(question):
    assert markets(question(("a", 0, [0.6, 0.1, 0.3]), outcome=2))["score"][0] == approx(0.49)


def test_a_market_with_a_gap_is_left_out(question):
    result = bk.score(
        question(("a", 0, 0.6, 2), ("a", 3, 0.7), ("b", 0, 0.5)), platform="brier-fyi"
    )
    assert result.rows["forecaster"].to_list() == ["b"]
    assert result.counts.excluded == {"gap_in_market": 2}


def test_a_manifold_market_ends_at_its_last_trade(question):
    table = question(("manifold", 0, 0.2), ("manifold", 1, 0.4), ("manifold", 4, 0.99))
    assert markets(table)["p"][0] == 0.4


@pytest.mark.parametrize(
    ("score", "scale", "grade"),
    [("0.01", "0-1", "A-"), ("0.5", "0-2", "D"), ("-3", "confido", "F")],
)
def test_convert_to_a_grade(score, scale, grade):
    arguments = ["convert", score, "--from", scale, "--to", "grade"]
    assert f"grade {grade} " in CliRunner().invoke(main, arguments).output
    output = CliRunner().invoke(main, [*arguments, "--format", "json"]).output
    assert json.loads(output)["score"] == grade


def test_an_assumed_end_is_stated(question):
    for closes in (10, None):
        table = question(("a", 0, 0.6), ("a", 2, 0.8), closes=closes)
        codes = [note.code for note in bk.score(table, platform="brier-fyi").notes]
        assert ("end_assumed" in codes) == (closes is None)


def test_a_certain_miss_is_shown_briefly(question):
    assert "-3.4e+38" in repr(bk.score(question(("a", 0, 0.0)), platform="brier-fyi", rule="log"))
