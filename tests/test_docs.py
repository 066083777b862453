"""Every Python block and `brierkit` line in the docs runs, beside a copy of the examples."""

import re
import runpy
import shlex
import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner

from brierkit.cli import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    names = {}
    for language, block in re.findall(
        r"^```(\w*)\n(.*?)^```", page.read_text("utf-8"), re.M | re.S
    ):
        if language == "python":
            exec(block, names)
        for line in block.replace("\\\n", " ").splitlines():
            if language == "sh" and line.startswith("brierkit "):
                result = CliRunner().invoke(
                    main, shlex.split(line, comments=True)[1:], catch_exceptions=False
                )
                assert result.exit_code == ("# exits 1" in line), f"{line}\n{result.output}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text("utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_the_reference_and_the_typed_keywords_are_current():
    for path, make in runpy.run_path(str(ROOT / "scripts" / "reference.py"))["GENERATED"].items():
        assert make() == path.read_text("utf-8"), "run scripts/reference.py"


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text("utf-8")
    assert [
        page.name for page in PAGES[1:] if page.relative_to(ROOT).as_posix() not in readme
    ] == []


def test_the_readme_quotes_what_the_commands_say(monkeypatch):
    monkeypatch.chdir(ROOT)
    quoted = re.findall(r"^\$ brierkit (.*)\n(.*)", (ROOT / "README.md").read_text("utf-8"), re.M)
    assert quoted
    for arguments, verdict in quoted:
        output = CliRunner().invoke(main, shlex.split(arguments)).output
        assert " ".join(output.split()).startswith(verdict)
