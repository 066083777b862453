"""Exit statuses, when the streams are closed, full or in an odd locale."""

import json
import os
import shlex
import signal
import subprocess
import sys

import pytest
from click.testing import CliRunner

from brierkit.cli import main

posix = pytest.mark.skipif(sys.platform != "linux", reason="needs a POSIX shell and /dev/full")
COMMAND = [sys.executable, "-m", "brierkit"]
CONVERT = "convert 0.1 --from 0-1 --to 0-2"  # the quickest command that prints
LOG = "question,p,outcome\n" + "".join(f"question {n},0.7,{n % 2}\n" for n in range(600))


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    (tmp_path / "log.csv").write_text(LOG)
    monkeypatch.chdir(tmp_path)
    # A limit on file size would cut Python's own cached files short.
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    return tmp_path


def script(line):
    return ["sh", "-c", line.replace("brierkit", shlex.join(COMMAND))]


def shell(line, **options):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
    return subprocess.run(script(line), encoding="utf-8", **options)


def on_terminal(line):
    """What a terminal is sent."""
    screen, device = os.openpty()
    with subprocess.Popen(script(line), stdout=device, stderr=device):
        os.close(device)
        shown = b""
        with os.fdopen(screen, "rb", buffering=0) as reader, pytest.raises(OSError):  # at the end
            while True:
                shown += reader.read(4096)
    return shown.decode()


@posix
def test_output_that_is_cut_short_is_an_error():
    done = shell(
        "ulimit -f 8; PYTHONUNBUFFERED=1 brierkit score log.csv --per-question --format csv > out"
    )
    assert done.returncode == 2
    assert done.stderr.endswith("Error: Cannot write the output: File too large.\n")


@posix
@pytest.mark.parametrize(
    ("line", "words"),
    [
        (f"brierkit {CONVERT} > /dev/full", "No space left"),
        (f"brierkit {CONVERT} --format json > /dev/full", "No space left"),
        ("brierkit --help > /dev/full", "No space left"),
        (f"brierkit {CONVERT} >&-", "standard output is closed"),
        ("brierkit score - <&-", "standard input"),
    ],
)
def test_an_unusable_stream_gets_one_line_and_status_2(line, words):
    done = shell(line)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert words in done.stderr


@posix
def test_a_closed_pipe_gets_one_line_and_status_2():
    reader, writer = os.pipe()
    os.close(reader)
    done = shell(f"brierkit {CONVERT}", stdout=writer)
    os.close(writer)
    assert (done.returncode, done.stderr) == (2, "Error: Cannot write the output: Broken pipe.\n")


@posix
@pytest.mark.parametrize("redirection", ["2>&-", "2>/dev/full"])
def test_an_error_keeps_its_status_when_it_cannot_be_shown(redirection):
    done = shell(f"brierkit convert {redirection}")
    assert (done.returncode, done.stdout) == (2, "")


@posix
def test_ctrl_c_gives_130(folder):
    os.mkfifo("pipe.csv")
    with subprocess.Popen([*COMMAND, "score", "pipe.csv"], stderr=subprocess.PIPE) as running:
        with (folder / "pipe.csv").open("w"):  # returns once the command is reading
            running.send_signal(signal.SIGINT)
        assert (running.wait(), running.stderr.read()) == (130, b"Stopped.\n")


@pytest.mark.parametrize("fault", [ZeroDivisionError(), EOFError(), MemoryError(), SystemExit(1)])
def test_a_fault_does_not_pass_for_a_failed_gate(fault, monkeypatch):
    def fail(*_, **__):
        raise fault

    monkeypatch.setattr("brierkit.api.loading.load", fail)
    result = CliRunner().invoke(main, ["score", "log.csv", "--format", "json"])
    assert result.exit_code == 3
    assert list(json.loads(result.stdout)) == ["error"]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("score absent.csv --format json", "absent.csv"),
        ("score log.csv --format=JSON --rule best", "--rule"),
        ("score --format json", "Missing argument"),
    ],
)
def test_any_error_is_json_when_json_was_asked_for(arguments, words):
    result = CliRunner().invoke(main, arguments.split())
    assert result.exit_code == 2
    assert words in json.loads(result.stdout)["error"]
    assert words in result.stderr


@posix
def test_accents_survive_an_ascii_locale(folder):
    (folder / "été.csv").write_text("année,p,outcome\né,0.7,1\né,0.4,0\nx,0.1,1\n", "utf-8")
    done = shell(
        "LC_ALL=C PYTHONUTF8=0 PYTHONCOERCECLOCALE=0 "
        "brierkit report été.csv --title Prévisions --where année=é -o à.html"
    )
    assert (done.returncode, done.stderr.count("\n")) == (0, 1), done.stderr
    page = (folder / "à.html").read_text("utf-8")
    assert "<title>Prévisions" in page
    assert "0.125" in page


@posix
@pytest.mark.parametrize("pipe", ["", "| cat"])
def test_csv_cannot_command_a_terminal(folder, pipe):
    name = "\x1b]0;title\x07\x9b2J"
    (folder / "odd.csv").write_text(f"forecaster,p,outcome\n{name},0.7,1\n", "utf-8")
    shown = on_terminal(f"brierkit score odd.csv --format csv {pipe}")
    assert r"\x1b]0;title\x07\x9b2J" in shown
    assert not set(shown) & set("\x1b\x07\x9b")
