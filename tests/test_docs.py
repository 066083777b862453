"""Every Python block and `brierkit` line in the docs runs, beside a copy of the examples."""

import re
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
