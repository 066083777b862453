"""Signatures, docstrings and help agree with the declared options, and their examples run."""

import doctest
import inspect
import re
import shlex
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import click
import pytest
from click.testing import CliRunner

import brierkit as bk
from brierkit.api import analyses
from brierkit.api.analyses import ANALYSES
from brierkit.api.registry import common_keywords, option_groups
from brierkit.cli import main

EXAMPLES = Path(__file__).parents[1] / "examples"
FUNCTIONS = [name for name in bk.__all__ if hasattr(getattr(bk, name), "option_groups")]
COMMANDS = main.list_commands(click.Context(main))
NOT_OPTIONS = {"source", "a", "b", "output", "format", "venue", "markets", "progress"}
NOT_OPTIONS |= {"p", "weights", "clusters"}  # arrays, which no command takes


def declared(function):
    return {name: group for group in option_groups(function) for name in group.specs()}


def section(function, heading):
    return re.search(rf"(?s){heading}\n-+\n(.*?)\n\n\w+\n---", inspect.getdoc(function))[1]


def run(*arguments):
    result = CliRunner().invoke(main, arguments, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def test_every_registered_analysis_is_exported_and_has_a_view():
    assert sorted(analyses.__all__) == sorted(ANALYSES)
    assert set(FUNCTIONS) == {*ANALYSES, "read", "report", "freeze", "fetch", "tidy"}
    assert all(find_spec(f"brierkit.views.documents.{name}") for name in ANALYSES)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_signature_has_exactly_the_declared_options(name):
    function = getattr(bk, name)
    parameters = inspect.signature(function).parameters
    assert parameters.keys() - NOT_OPTIONS == declared(function).keys() - {"output"}
    for keyword, group in declared(function).items():
        default = parameters[keyword].default
        assert default is None or default is group.default(keyword) is False


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_docstring_describes_exactly_its_parameters(name):
    function = getattr(bk, name)
    described = ", ".join(re.findall(r"(?m)^\S.*", section(function, "Parameters"))).split(", ")
    assert sorted(described) == sorted([*common_keywords(function), "**options"])


@pytest.mark.parametrize(
    "name", ["score", "calibration", "leaderboard", "compare", "recalibrate", "value"]
)
def test_a_docstring_names_every_column_of_the_result(name):
    function = getattr(bk, name)
    rows = function([EXAMPLES / "model-a.csv", EXAMPLES / "model-b.csv"]).rows
    listed = set(re.findall(r"`(\w+)`", section(function, "Returns"))) - {"rows"}
    assert listed == set(rows.columns)


@pytest.mark.parametrize("name", sorted(set(FUNCTIONS) - {"fetch"}))  # which needs a venue
def test_a_docstrings_example_runs(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = inspect.getdoc(getattr(bk, name))
    example = doctest.DocTestParser().get_doctest(text, {}, name, None, None)
    failed, attempted = doctest.DocTestRunner().run(example)
    assert (failed, attempted > 1) == (0, True)


def test_an_unknown_keyword_gets_the_nearest():
    with pytest.raises(bk.UsageError, match=r"no option 'refrence'\. Did you mean reference"):
        bk.score("x.csv", refrence=3)


def test_mypy_checks_the_keywords(tmp_path):
    pytest.importorskip("mypy")
    right = [
        'bk.score("x.csv", reference=0.5, rule="log", floor=0.01, columns={"p": "Credence"})',
        'bk.horizons(["a.csv", "b.csv"], at=["30d", "7d"], skip_invalid=True)',
    ]
    wrong = [
        'bk.score("x.csv", refrence=3)',
        'bk.score("x.csv", rule="briar")',
        'bk.score("x.csv", floor="low")',
        'bk.calibration("x.csv", platform="metaculus")',
    ]
    # Only the modules that hold the signatures are copied, since checking all takes a minute.
    source = Path(bk.__file__).parent
    (tmp_path / "brierkit" / "api").mkdir(parents=True)
    for name in ["__init__", "options", "api/__init__", "api/keywords", "api/registry"]:
        shutil.copy(source / f"{name}.py", tmp_path / "brierkit" / f"{name}.py")
    shutil.copytree(source / "api" / "analyses", tmp_path / "brierkit" / "api" / "analyses")
    (tmp_path / "use.py").write_text("\n".join(["import brierkit as bk", *right, *wrong]))
    command = ["-I", "-m", "mypy", "--strict", "--no-site-packages", "--follow-imports=silent"]
    checked = subprocess.run(
        [sys.executable, *command, "use.py"], cwd=tmp_path, capture_output=True, text=True
    )
    lines = sorted({int(line) for line in re.findall(r"use.py:(\d+): error", checked.stdout)})
    assert lines == [2 + len(right) + place for place in range(len(wrong))], checked.stdout
    assert 'did you mean "reference"' in checked.stdout


@pytest.mark.parametrize("name", COMMANDS)
def test_help_is_short_and_help_all_is_whole(name):
    def flags(text):
        return set(re.findall(r"(?m)^  (?:-\w, )?(--[\w-]+)", text)) - {"--help", "--help-all"}

    command = main.get_command(click.Context(main), name)
    every = {flag for option in command.params for flag in option.opts if flag.startswith("--")}
    short = run(name, "--help")
    assert len(flags(short)) <= 15
    assert "--help-all" in short
    assert "Parameters" not in short
    assert flags(run(name, "--help-all")) == every


@pytest.mark.parametrize("name", sorted(set(COMMANDS) - {"demo"}))
def test_the_example_in_a_commands_help_works(name, tmp_path, monkeypatch):
    program, *arguments = shlex.split(run(name, "--help").splitlines()[-1])
    assert [program, arguments[0]] == ["brierkit", name]
    monkeypatch.chdir(shutil.copytree(EXAMPLES, tmp_path / "examples"))
    if name in ("fetch", "serve"):  # these need a venue or never end, so they are only parsed
        main.get_command(click.Context(main), name).make_context(name, arguments[1:])
    else:
        assert run(*arguments)
