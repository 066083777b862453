"""No command destroys a file that cannot be made again."""

import os
from pathlib import Path
from xml.etree import ElementTree

import pytest
from click.testing import CliRunner

from brierkit.cli import main

LOG = "question,p,outcome\na,.7,1\nb,.4,0\n"
CHARTS = [f"score log.csv --plot out.{kind}" for kind in ("svg", "png", "pdf", "html")]
DRAWINGS = [*CHARTS, "report log.csv -o out.html"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("log.csv").write_text(LOG)


def run(line):
    return CliRunner().invoke(main, line.split(), catch_exceptions=False).exit_code


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("line", "name"),
    [
        *((line, line.split()[-1]) for line in [*DRAWINGS, "freeze log.csv -o out.toml"]),
        ("report log.csv", "report.html"),
        ("report . -o log.csv", "log.csv"),
        *(("tidy log.csv -o .", f"{name}.csv") for name in ("forecasts", "questions", "excluded")),
    ],
)
def test_the_users_own_file_is_kept(line, name):
    Path(name).write_text(LOG)
    before = contents()
    assert run(line) == 2
    assert contents() == before


@pytest.mark.parametrize("line", ["freeze log.csv -o plan.toml", "tidy log.csv -o tidied"])
def test_a_plan_and_tidied_tables_are_kept(line):
    assert run(line) == 0
    Path("log.csv").write_text(LOG.replace(".7", ".9"))
    before = contents()
    assert run(line) == 2
    assert contents() == before


@pytest.mark.parametrize("line", DRAWINGS)
def test_a_report_or_a_chart_replaces_an_empty_file_and_an_earlier_one(line):
    (path := Path(line.split()[-1])).touch()
    assert run(line) == 0
    first = path.read_bytes()
    Path("log.csv").write_text(LOG.replace(".7", ".9"))
    assert run(line) == 0
    assert path.read_bytes() != first


def test_a_signed_chart_is_still_well_formed():
    assert [run(line) for line in CHARTS[:3]] == [0, 0, 0]
    assert ElementTree.parse("out.svg").getroot().tag.endswith("svg")
    assert Path("out.png").read_bytes().endswith(b"\0\0\0\0IEND\xaeB`\x82")
    *_, keyword, position, end = (document := Path("out.pdf").read_bytes()).split()
    assert (keyword, document[int(position) :][:4], end) == (b"startxref", b"xref", b"%%EOF")


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_is_no_empty_file():
    os.mkfifo("pipe")
    assert run("report log.csv -o pipe") == 2
    assert Path("pipe").is_fifo()
