import csv
import io
import json
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from brierkit.cli import main

EXAMPLES = Path(__file__).parents[2] / "examples"
FOUR = "p,outcome\n0.7,yes\n0.4,no\n0.6,yes\n0.3,no\n"
HOSTILE = 'question,forecaster,p,outcome\nq,=1+1,0.7,yes\nq,"\x1b[2J<b>|x",0.4,yes\n'


def run(*arguments, stdin=None):
    return CliRunner().invoke(main, list(map(str, arguments)), stdin, catch_exceptions=False)


def test_the_card_says_what_the_number_means():
    text = " ".join(run("score", "-", stdin=FOUR).stdout.split())
    assert text.startswith("Too few questions to tell")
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
