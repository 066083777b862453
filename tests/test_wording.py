"""Errors, notes and offered readings speak the interface in use."""

import json
import os
import pickle
import shlex
import subprocess
import sys
from dataclasses import replace

import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st
from serving import hosting

import brierkit as bk
from brierkit import readers
from brierkit.analyses.addresses import Shortener
from brierkit.api.wording import keeping_flags
from brierkit.cli import main
from brierkit.errors import OfferedReading, quote
from brierkit.views.spelling import in_python, shell_word
from brierkit.web.app import create_app
from brierkit.web.controls import on_page

TABLE = "first,it's second,won\n70,20,1\n40,90,0\n"
SECOND = (0.8**2 + 0.9**2) / 2
READINGS = [
    OfferedReading({"columns": ("p=first",), "unit": "percent"}, "Row 2: 70%; yes", 2),
    OfferedReading({"columns": ("p=it's second",), "skip_invalid": True}, "Row 2: 20%; yes", 2),
]
SCORE = ["score", "my log.csv", "--col", "outcome=won"]
EXAMPLE = "Row 2: ann@example.org said 70%; yes"


@pytest.fixture(autouse=True)
def as_in_a_program(tmp_path, monkeypatch):
    (tmp_path / "my log.csv").write_text(TABLE)
    monkeypatch.chdir(tmp_path)
    with keeping_flags(False):
        yield


@pytest.fixture
def tie(monkeypatch):
    """The reader offers `READINGS` until a column is named for p."""
    read = readers.read

    def asking(source, reading, **how):
        if not any(entry.startswith("p=") for entry in reading.columns):
            raise bk.AmbiguousInputError("Two columns could be the probability.", READINGS)
        return replace(read(source, reading, **how), example=EXAMPLE)

    monkeypatch.setattr(readers, "read", asking)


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
            "“Probability: A” and “Outcome: x > 1”",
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


def test_the_command_names_flags():
    result = run("score", "-", "--rule", "log", typed="p,outcome\n0,1\n.4,0\n")
    assert "--floor" in result.stdout


def test_the_library_offers_calls_that_work(tie):
    with pytest.raises(bk.AmbiguousInputError) as raised:
        bk.score("my log.csv", columns={"outcome": "won"})
    *_, example, call = str(raised.value).splitlines()
    assert example.strip() == "Row 2: 20%; yes (2 forecasts)"
    assert eval(call).rows["score"][0] == pytest.approx(SECOND)


def test_the_command_offers_commands_that_work(tie):
    result = run(*SCORE)
    assert (result.exit_code, result.stdout) == (2, "")
    assert "2. Row 2: 20%; yes (2 forecasts)" in result.stderr
    name, *arguments = shlex.split(result.stderr.splitlines()[-1])
    assert name == "brierkit"
    assert f"{SECOND:.4f}" in run(*arguments).stdout


def test_options_are_offered_before_a_double_dash(tie):
    offered = run("score", "--", "my log.csv").stderr
    assert "brierkit score --col p=first --unit percent -- 'my log.csv'" in offered


def test_json_lists_each_readings_arguments(tie):
    result = run(*SCORE, "--format", "json")
    printed = json.loads(result.stdout)
    assert (result.exit_code, list(printed)) == (2, ["error", "readings"])
    assert printed["readings"][1] == {
        "arguments": ["--col", "p=it's second", "--skip-invalid"],
        "example": "Row 2: 20%; yes",
        "n": 2,
    }


def test_a_terminal_picks_by_number(tie, monkeypatch):
    monkeypatch.setattr("brierkit.cli.streams.is_interactive", lambda: True)
    picked = run(*SCORE, typed="7\n2\n")
    assert picked.exit_code == 0
    assert picked.stderr.count("Which is right?") == 2
    assert picked.stderr.rstrip().endswith("--skip-invalid")
    assert f"{SECOND:.4f}" in picked.stdout
    assert run(*SCORE, typed="\n").exit_code == 2
    assert "Which is right?" not in run("score", "-", typed=TABLE).stderr


@pytest.mark.skipif(sys.platform == "win32", reason="needs bash")
def test_a_shell_reads_back_any_word():
    words = ["p=it's", "p=two\nlines", "$(true) `true` \\", "\x1b[2J'é\\1", ""]
    line = " ".join(map(shell_word, words))
    assert line.isprintable()
    printed = subprocess.check_output(["bash", "-c", f"printf '%s\\0' {line}"])
    assert os.fsdecode(printed).split("\0")[:-1] == words


def test_the_api_and_the_page_offer_readings(tie, monkeypatch):
    async def in_this_process(_, function, *arguments):
        return function(*arguments)

    monkeypatch.setattr("brierkit.web.workers.Workers.run", in_this_process)
    files = {"forecasts": ("log.csv", TABLE)}
    with hosting(create_app()) as client:
        refused = client.post("/api/score", files=files)
        assert refused.status_code == 400
        options = refused.json()["readings"][1]["options"]
        options["columns"].append("outcome=won")
        scored = client.post("/api/score", files=files, data=options).json()
        assert scored["rows"][0]["score"] == pytest.approx(SECOND)
        choices = client.post("/page/columns", files=files).json()["readings"]
        assert choices[0]["label"] == "Row 2: 70%; yes (2 forecasts)"
        assert EXAMPLE in client.post("/page/columns", files=files, data=options).json()["found"]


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
def test_every_result_shows_its_example_row(tie, command):
    result = run(*command.split(), *SCORE[1:], "--col", "p=first")
    assert EXAMPLE in " ".join(result.output.split())


@pytest.mark.parametrize("command", ["score --format markdown", "report -o -"])
def test_an_example_row_is_published_without_its_address(tie, command):
    shown = run(*command.split(), *SCORE[1:], "--col", "p=first").stdout
    assert "Row 2: ann@… said 70%" in shown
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
    assert Shortener().text(text) == short
