"""Errors, notes and offered readings speak the interface in use."""

import json
import os
import pickle
import re
import shlex
import subprocess
import sys

import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st
from serving import hosting

import brierkit as bk
from brierkit.api.registry import option_groups
from brierkit.api.wording import keeping_flags
from brierkit.cli import main
from brierkit.errors import OfferedReading, quote
from brierkit.views.redaction import EmailRedactor
from brierkit.views.spelling import in_python, shell_word
from brierkit.web.app import create_app
from brierkit.web.controls import on_page

# "Percent" with no number over 1 has two readings.
TABLE = "question,percent,won\nann@example.org,0.2,1\nb,0.9,0\n"
AS_PERCENT = (0.998**2 + 0.009**2) / 2
SCORE = ["score", "my log.csv", "--col", "outcome=won"]


@pytest.fixture(autouse=True)
def as_in_a_program(tmp_path, monkeypatch):
    (tmp_path / "my log.csv").write_text(TABLE)
    monkeypatch.chdir(tmp_path)
    with keeping_flags(False):
        yield


def run(*arguments, typed=None):
    return CliRunner().invoke(main, arguments, typed)


@pytest.mark.parametrize(
    ("written", "python", "page"),
    [
        ("Use --skip-invalid.", "Use skip_invalid=True.", "Use “Skip invalid”."),
        ("with --col p=COLUMN.", 'with columns={"p": "COLUMN"}.', "with “Probability”."),
        ("(--col question=).", '(columns={"question": ""}).', "(“Question: None”)."),
        (
            "--col p=A --col 'outcome=x > 1'",
            'columns={"p": "A", "outcome": "x > 1"}',
            "“Probability: A” and “Columns: outcome=x > 1”",
        ),
        ("--col side='my pick'.", 'columns={"side": "my pick"}.', "“Side: my pick”."),
        (
            "--unit percent or cents, or no",
            'unit="percent" or "cents", or no',
            "“Unit: percent” or “cents”, or no",
        ),
        ("--at counts back", "at= counts back", "“At” counts back"),
        ("--at first --floor 0.01.", 'at="first", floor=0.01.', "“At: first”, “Floor: 0.01”."),
        ("with --questions FILE", 'with questions="FILE"', "with “Outcomes only”"),
        ("the options' --options", "the options' options=", "the options' “Options”"),
    ],
)
def test_flags_become_keywords_and_controls(written, python, page):
    assert (in_python(written), on_page(written)) == (python, page)


@given(st.lists(st.sampled_from(["--unit percent", "--skip-invalid", " ", "'", '"', "\\", "a"])))
def test_users_text_is_left_alone(parts):
    cell = quote("".join(parts))
    message = f"a--unit.csv: {cell} isn't valid. Give "
    assert in_python(message + "--normalize.") == message + "normalize=True."


def test_the_librarys_errors_and_notes_name_keywords():
    table = {"p": ["0.7", "0.4", "0.2", "--unit"], "outcome": [1, 0, 0, 1]}
    with pytest.raises(bk.InputError) as raised:
        bk.score(table)
    for error in (raised.value, pickle.loads(pickle.dumps(raised.value))):
        assert "skip_invalid=True" in str(error)
        assert str(error).count("--") == str(error).count("'--unit'") == 1
    result = bk.score({"p": [0.0, 0.4], "outcome": [1, 0]}, rule="log")
    assert any("floor=" in note.message for note in result.notes)
    assert "--" not in repr(result)


@pytest.mark.parametrize(
    "name", ["score", "calibration", "leaderboard", "compare", "horizons", "report", "freeze"]
)
def test_every_declared_flag_has_its_keyword(name):
    for group in option_groups(getattr(bk, name)):
        for keyword in group.specs():
            assert in_python(f"Give {group.flag(keyword)}.").startswith(f"Give {keyword}=")


def test_the_command_names_flags():
    result = run("score", "-", "--rule", "log", typed="p,outcome\n0,1\n.4,0\n")
    assert "--floor" in result.stdout


def test_the_library_offers_calls_that_work():
    with pytest.raises(bk.AmbiguousInputError) as raised:
        bk.score("my log.csv", columns={"outcome": "won"})
    *_, example, call = str(raised.value).splitlines()
    assert re.fullmatch(r"  Row 2: 0.2% .* \(2 forecasts\)", example)
    assert eval(call).rows["score"][0] == pytest.approx(AS_PERCENT)


def test_the_command_offers_commands_that_work():
    result = run(*SCORE)
    assert (result.exit_code, result.stdout) == (2, "")
    assert re.search(r"2\. Row 2: 0.2% .* \(2 forecasts\)", result.stderr)
    name, *arguments = shlex.split(result.stderr.splitlines()[-1])
    assert name == "brierkit"
    assert f"{AS_PERCENT:.4f}" in run(*arguments).stdout


def test_options_are_offered_before_a_double_dash():
    offered = run("score", "--", "my log.csv").stderr
    assert "brierkit score --unit percent -- 'my log.csv'" in offered


def test_json_lists_each_readings_arguments():
    result = run(*SCORE, "--format", "json")
    printed = json.loads(result.stdout)
    assert (result.exit_code, list(printed)) == (2, ["error", "readings"])
    second = printed["readings"][1]
    assert second.pop("example").startswith("Row 2: 0.2%")
    assert second == {"arguments": ["--unit", "percent"], "n": 2}


def test_offered_columns_follow_those_given(monkeypatch):
    def ask(*_, **__):
        options = {"columns": ("outcome=won = 'Elm'",), "skip_invalid": True}
        raise bk.AmbiguousInputError("Choose.", [OfferedReading(options, "Row 2", 2)])

    monkeypatch.setattr("brierkit.api.loading.load", ask)
    offered = """--col outcome=won --col "outcome=won = 'Elm'" --skip-invalid"""
    assert run(*SCORE).stderr.rstrip().endswith(offered)
    with pytest.raises(bk.AmbiguousInputError) as raised:
        bk.score([{"p": 0.7}], columns={"p": "p", "outcome": "won"})
    offered = """(data, columns={"p": "p", "outcome": "won = 'Elm'"}, skip_invalid=True)"""
    assert str(raised.value).endswith(offered)


def test_a_terminal_picks_by_number(monkeypatch):
    monkeypatch.setattr("brierkit.cli.streams.is_interactive", lambda: True)
    picked = run(*SCORE, typed="7\n2\n")
    assert picked.exit_code == 0
    assert picked.stderr.count("Which is right?") == 2
    assert picked.stderr.rstrip().endswith("--unit percent")
    assert f"{AS_PERCENT:.4f}" in picked.stdout
    assert run(*SCORE, typed="\n").exit_code == 2
    assert "Which is right?" not in run("score", "-", typed=TABLE).stderr


@pytest.mark.skipif(sys.platform == "win32", reason="needs bash")
def test_a_shell_reads_back_any_word():
    words = ["p=it's", "p=two\nlines", "$(true) `true` \\", "'$HOME'", "\x1b[2J'é\\1", ""]
    line = " ".join(map(shell_word, words))
    assert line.isprintable()
    printed = subprocess.check_output(["bash", "-c", f"printf '%s\\0' {line}"])
    assert os.fsdecode(printed).split("\0")[:-1] == words


def test_the_api_and_the_page_offer_readings(monkeypatch):
    async def in_this_process(_, function, *arguments):  # spares starting a worker
        return function(*arguments)

    monkeypatch.setattr("brierkit.web.workers.Workers.run", in_this_process)
    files = {"forecasts": ("log.csv", TABLE)}
    with hosting(create_app()) as client:
        refused = client.post("/api/score", files=files)
        assert refused.status_code == 400
        options = refused.json()["readings"][1]["options"]
        scored = client.post("/api/score", files=files, data=options).json()
        assert scored["rows"][0]["score"] == pytest.approx(AS_PERCENT)
        choices = client.post("/page/columns", files=files).json()["readings"]
        assert choices[0]["label"].startswith("Row 2: 20%")
        assert (
            "Row 2: 0.2%" in client.post("/page/columns", files=files, data=options).json()["found"]
        )


@pytest.mark.parametrize(
    "command",
    [
        "score",
        "score --format json",
        "score --format csv",
        "score --platform confido",
        "calibration",
        "tidy -o tidied",
        "freeze -o plan.toml",
    ],
)
def test_every_result_shows_its_example_row(command):
    result = run(*command.split(), *SCORE[1:], "--unit", "fraction")
    assert "Row 2: 20% chance of yes" in " ".join(result.output.split())


@pytest.mark.parametrize("command", ["score --format markdown", "report -o -"])
def test_an_example_row_is_published_without_its_address(command):
    shown = run(*command.split(), *SCORE[1:], "--unit", "fraction").stdout
    assert re.search("Row 2: 20%.*ann@…", shown)
    assert "example.org" not in shown


@pytest.mark.parametrize(
    ("text", "short"),
    [
        ("d#@firm.example.com", "d#@…"),
        ("o'neil'@firm.example.com", "o'neil'@…"),
        ('"d e"@firm.example.com', '"d e"@…'),
        ("jose\u0301@mu\u0308nchen.example", "jose\u0301@…"),
        ("“ann@firm.example.com”.", "“ann@…”."),
        ("ann@[192.0.2.1]", "ann@…"),
        ("'@ann.example.com' at 3@2.50", "'@ann.example.com' at 3@2.50"),
    ],
)
def test_any_address_is_shortened(text, short):
    assert EmailRedactor().text(text) == short
