import re
from xml.etree import ElementTree

import polars as pl
import pytest
from click.testing import CliRunner
from pytest import approx
from samples import CASES, EXAMPLES, HOSTILE, crowd, hostile

import brierkit as bk
from brierkit.cli import main

LOG = EXAMPLES / "predictions.csv"


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def words(chart):
    return list(ElementTree.fromstring(chart.svg()).itertext())


def results(source, **options):
    yield bk.score(source, **options)
    yield bk.calibration(source, **options)
    if bk.read(source, questions=options.get("questions")).forecasters.len() > 1:
        yield bk.horizons(source, **options | {"at": "7d,24h"})
        if options.get("rule") != "log":
            yield bk.leaderboard(source, **options)


# The report's tests draw most charts on the other cases.
@pytest.mark.parametrize("case", ["one row", "quantiles", "infinite", "many", "unresolved"])
def test_every_chart_of_every_result_draws(case):
    drawn = 0
    for result in results(**CASES[case]):
        for name in result.charts:
            if name != "question=ID":
                svg = result.plot(name).svg()
                ElementTree.fromstring(svg)
                assert not re.search("NaN|undefined|Infinity", svg), name
                drawn += 1
    assert bool(drawn) == (case != "unresolved")


def test_dots_stand_where_the_scores_are():
    rows = {"forecaster": [*"abc"], "question": "q", "p": [0.9, 0.8, 0.5], "outcome": 1}
    svg = ElementTree.fromstring(bk.score(pl.DataFrame(rows)).plot().svg())
    x = {
        mark.get("aria-label")[:8]: float(re.search(r"[\d.]+", mark.get("transform"))[0])
        for mark in svg.iterfind(".//*[@aria-roledescription='circle']")
    }
    a, b, c = (x[label] for label in ("a: 0.010", "b: 0.040", "c: 0.250"))
    assert (b - a) / (c - a) == approx(0.03 / 0.24, abs=1e-3)


@pytest.mark.parametrize(
    ("options", "title"),
    [
        ({}, "Brier score, 0-1 (lower is better)"),
        ({"scale": "confido"}, "Brier score, confido (higher is better)"),
        ({"rule": "log"}, "Log score (lower is better)"),
    ],
)
def test_axes_state_the_scale_and_direction(options, title):
    result = bk.score(LOG, **options)
    assert title in words(result.plot())
    assert title in words(result.plot("running"))


def test_the_reliability_diagram_has_all_its_parts():
    shown = words(bk.calibration(LOG).plot())
    assert {"Bucket, 95% interval", "Fitted curve", "Chance band", "Share of forecasts"} <= {*shown}


def test_every_dot_is_named_where_there_is_room():
    names = [f"a-rather-long-name-{n}" for n in range(9)]
    result = bk.calibration(crowd(9, 30, 1, name=names.__getitem__))
    assert set(names) <= set(words(result.plot("decomposition")))


def test_a_comparison_says_which_side_favours_whom():
    files = [EXAMPLES / "model-a.csv", EXAMPLES / "model-b.csv"]
    assert "Left of 0 favours model-a" in " ".join(words(bk.compare(files).plot()))
    flipped = bk.compare(files, scale="confido")
    assert "Left of 0 favours model-b" in " ".join(words(flipped.plot()))
    assert "Below the dashed line, model-a" in " ".join(words(flipped.plot("questions")))


def test_names_stay_text():
    result = bk.score(hostile())
    for chart in ("score", "running", f"question={HOSTILE[0]} 0"):
        assert {HOSTILE[0], "__proto__"} <= {*words(result.plot(chart))}
    odd = crowd(2, name=["bell\x07", "x" * 10_000 + "\uffff"].__getitem__)
    assert "bell\\x07" in words(bk.score(odd).plot())


@pytest.mark.parametrize(
    ("suffix", "start"),
    [("svg", b"<svg"), ("PNG", b"\x89PNG"), ("pdf", b"%PDF"), ("html", b"<!doc")],
)
def test_plot_writes_the_kind_of_file_that_is_named(tmp_path, suffix, start):
    done = run("calibration", LOG, "--plot", tmp_path / f"out.{suffix}", "--chart", "roc")
    assert (tmp_path / f"out.{suffix}").read_bytes().startswith(start)
    assert done.stdout == run("calibration", LOG).stdout
    assert "reliability, murphy, roc" in done.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--plot", "out.gif"], "one of .svg, .png, .pdf, .html"),
        (["--chart", "skill"], "Add --plot"),
        (["--plot", "out.svg", "--chart", "pie"], "Choose from score, skill, running, question=ID"),
        (["--plot", "out.svg", "--chart", "question=?"], "is not a resolved question"),
        (["--plot", "log.html"], "exists"),
    ],
)
def test_mistakes_are_explained_and_write_nothing(tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    (source := tmp_path / "log.html").write_bytes(LOG.read_bytes())
    done = run("score", source, *arguments)
    assert (done.exit_code, message in done.stderr) == (2, True)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [LOG.read_bytes()]


def test_notebooks_get_a_table_and_a_picture():
    result = bk.score(hostile())
    html = result._repr_html_()
    assert html.count("<tr>") == 5
    assert "&lt;script&gt;alert(1)" in html
    assert "<script" not in html
    assert result.plot()._repr_svg_().startswith("<svg")
