import csv
import io
import json
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from brierkit.api.analyses import ANALYSES
from brierkit.cli import main

EXAMPLES = Path(__file__).parents[2] / "examples"
FOUR = "p,outcome\n0.7,yes\n0.4,no\n0.6,yes\n0.3,no\n"
HOSTILE = 'question,forecaster,p,outcome\nq,=1+1,0.7,yes\nq,"\x1b[2J<b>|x",0.4,yes\n'


def run(*arguments, stdin=None):
    return CliRunner().invoke(main, list(map(str, arguments)), stdin, catch_exceptions=False)


def test_the_card_says_what_the_number_means():
    text = " ".join(run("score", "-", stdin=FOUR).stdout.split())
    assert text.startswith("These forecasts had 50% less error than the base rate on 4 questions")
    assert "too few questions to tell" in text
    for part in [
        "0.1250",
        "0.072 to 0.492",
        "0-1",
        "lower is better",
        "hindsight",
        "50% resolved yes",
        "0.2500",
        "Calibration",
    ]:
        assert part in text


@pytest.mark.parametrize(
    "arguments",
    [
        ["demo"],
        [
            "score",
            EXAMPLES / "forecasts.csv",
            "--questions",
            EXAMPLES / "questions.csv",
            "--by",
            "category",
        ],
        ["score", EXAMPLES / "predictions.csv", "--per-question"],
    ],
)
def test_tables_fit_80_columns(arguments):
    result = run(*arguments)
    assert result.exit_code == 0
    assert max(map(len, result.stdout.splitlines())) <= 80


def test_json_has_four_parts_and_runs_as_a_module():
    command = [sys.executable, "-m", "brierkit", "score", "-", "--format", "json"]
    found = json.loads(
        subprocess.run(command, input=FOUR, capture_output=True, text=True, check=True).stdout
    )
    assert list(found) == ["protocol", "counts", "rows", "notes"]
    assert found["rows"][0]["score"] == pytest.approx(0.125)


def test_users_text_stays_text():
    def shown(format):
        return run("score", "-", "--format", format, stdin=HOSTILE).stdout

    assert "\x1b" not in shown("table") + shown("markdown") + shown("json")
    assert r"\<b\>\|x" in shown("markdown")
    assert "'=1+1" in [row["forecaster"] for row in csv.DictReader(io.StringIO(shown("csv")))]


def test_bad_input_exits_2_naming_the_place(tmp_path):
    (tmp_path / "log.csv").write_text(FOUR.replace("0.4", "-0.4"))
    result = run("score", tmp_path / "log.csv")
    assert (result.exit_code, result.stdout) == (2, "")
    for part in ["log.csv", "row 3", "'p'", "-0.4"]:
        assert part in result.stderr


@pytest.mark.parametrize(
    ("score", "source", "target", "expected"),
    [("0.26", "0-2", "confido", "0.48"), ("-0.96", "confido", "0-1", "0.49")],
)
def test_convert(score, source, target, expected):
    text = run("convert", score, "--from", source, "--to", target).stdout
    assert f"is {expected} on" in text
    assert "yes/no questions only" in text


def test_convert_refuses_a_figure_off_its_scale():
    assert run("convert", "1.2", "--from", "0-1", "--to", "0-2").exit_code == 2


def test_help_lists_every_command_by_use_and_in_full():
    text = run("--help").stdout
    modules = (Path(sys.modules["brierkit.cli"].__file__).parent / "commands").glob("[a-z]*.py")
    listed = [
        line.split()[0]
        for line in text.split("Judge forecasts:")[1].split("\n")
        if line[:2] == "  "
    ]
    assert sorted(listed) == sorted([*ANALYSES, *(module.stem for module in modules)])
    assert listed[0] == "score"
    assert "..." not in text.split("\n", 1)[1]


def test_a_commands_help_puts_the_rare_options_last():
    text = run("score", "--help-all").stdout
    assert text.index("--reference") < text.index("--questions") < text.index("--platform")


@pytest.mark.parametrize(
    ("word", "advice"), [("scor", "Did you mean score?"), ("my log.xlsx", "score 'my log.xlsx'")]
)
def test_a_wrong_command_gets_the_right_one(word, advice):
    result = run(word)
    assert result.exit_code == 2
    assert advice in result.stderr


def test_the_card_repeats_its_score_only_where_the_reference_has_gaps():
    assert "0.2500 for the reference\n" in run("score", "-", stdin=FOUR).stdout
    table = "p,outcome,market\n0.7,yes,0.5\n0.4,no,\n"
    text = " ".join(run("score", "-", "--reference", "market", stdin=table).stdout.split())
    assert "0.2500 for the reference, where these score 0.0900: on the 1 question" in text


@pytest.mark.parametrize("header", ["market_slug", "Market Name", "conditionId", "contract"])
def test_a_markets_prices_are_one_question(header):
    table = f"{header},timestamp,price,result\nrain,2025-01-01,0.6,yes\nrain,2025-01-02,0.7,yes\n"
    assert (
        json.loads(run("score", "-", "--format", "json", stdin=table).stdout)["rows"][0]["n"] == 1
    )


@pytest.mark.parametrize("command", ["calibration", "leaderboard", "compare"])
def test_a_reference_that_plays_no_part_is_not_passed_over_in_silence(command):
    table = "question,forecaster,p,outcome\nq,a,0.7,yes\nq,b,0.4,yes\n"
    assert "--reference" not in run(command, "-", stdin=table).stdout
    assert run(command, "-", "--reference", "uniform", stdin=table).stdout.count("--reference") == 1


@pytest.mark.parametrize("flag", [["--annulled=-1"], ["--annulled", "-1"]])
def test_a_value_may_start_with_a_dash(flag):
    result = run("score", "-", *flag, "--format", "json", stdin=FOUR + "0.9,-1\n")
    assert json.loads(result.stdout)["counts"]["excluded"] == {"annulled": 1}


@pytest.mark.parametrize("flag", ["--at", "--reference", "--col", "--floor"])
def test_a_flag_without_its_value_is_refused(flag):
    result = run("score", "-", flag, stdin=FOUR)
    assert (result.exit_code, "requires an argument" in result.stderr) == (2, True)


def test_markdown_is_fit_to_publish():
    table = "question,forecaster,p,outcome\nq,ann@example.org,.7,1\nq,bo@example.org,.6,1\n"
    shown = run("score", "-", "--format", "markdown", stdin=table).stdout
    assert "ann@…" in shown and "example.org" not in shown
