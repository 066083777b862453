"""What holds for every platform, on data from anywhere."""

import json
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest
from pytest import approx

import brierkit as bk
from brierkit.platforms import NAMES
from brierkit.platforms.scores import Unsupported

EXPORTS = sorted(Path(__file__).with_name("exports").iterdir())
# These exports lack the times that Fatebook and Good Judgment need.
UNTIMED = {"confido.csv", "predictionbook.csv"}


@pytest.fixture(scope="module")
def tournament(question):
    first = question(("a", 0, 0.6), ("a", 3, 0.8), ("b", 1, 0.4), ("b", 12, 0.9), topic="x")
    second = question(("a", 2, 0.3), ("b", 0, 0.1), name="r", outcome=0, resolves=6, topic="y")
    third = question(("a", 0, [0.2, 0.3, 0.5]), ("b", 4, [0.5, 0.5, 0.0]), name="s", topic="y")
    return pl.concat([first, second, third], how="diagonal")


@pytest.mark.parametrize("export", EXPORTS, ids=lambda path: path.name)
def test_every_export_under_every_platform(export):
    data = bk.read(export)
    assert "under every convention" in repr(bk.score(data, platform="all"))
    for platform in NAMES:
        if export.name in UNTIMED and platform in ("fatebook", "good-judgment"):
            with pytest.raises(Unsupported, match="needs the time"):
                bk.score(data, platform=platform)
            continue
        results = [bk.score(data, platform=platform, per_question=per) for per in (False, True)]
        results.append(bk.leaderboard(data, platform=platform))
        for result in results:
            assert json.dumps(result.to_dict(), allow_nan=False)
            assert "Protocol" in repr(result)
            assert 0 < result.counts.rows_used <= data.counts.rows_used


@pytest.mark.parametrize("platform", NAMES)
def test_row_order_and_grouping_change_no_score(tournament, platform):
    def scores(table, **options):
        rows = bk.score(table, platform=platform, per_question=True, **options).rows
        return rows.drop("topic", strict=False).sort(pl.all())

    assert scores(tournament).equals(scores(tournament.reverse()))
    assert scores(tournament).equals(scores(tournament, by="topic"))
    assert scores(tournament).filter(forecaster="b").equals(scores(tournament, forecaster="B"))
    ranked = bk.leaderboard(tournament, platform=platform, by="topic").rows
    assert ranked.group_by("topic").agg(pl.col("rank").first())["rank"].to_list() == [1, 1]


@pytest.mark.parametrize("platform", NAMES)
@pytest.mark.parametrize("change", [{"outcome": None}, {"resolves": -1}, {"closes": -1}])
def test_nothing_to_score(question, platform, change):
    table = question(("a", 0, 0.6), ("b", 1, 0.7), **change)
    for function in (bk.score, bk.leaderboard):
        result = function(table, platform=platform)
        assert result.counts.rows_used == 0
        assert not {"a", "b"} & set(result.rows["forecaster"])
        assert "0 of 2 rows used" in " ".join(repr(result).split())


@pytest.mark.parametrize("platform", [*NAMES, "all"])
@pytest.mark.parametrize(
    "option", [{"every": "1d"}, {"scale": "0-2"}, {"reference": "base-rate"}, {"pooled": True}]
)
def test_options_that_a_platform_fixes_are_refused(tournament, platform, option):
    with pytest.raises(bk.UsageError, match=f"no room for --{next(iter(option))}"):
        bk.score(tournament, platform=platform, **option)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"spot": "24h"}, "--spot belongs to --platform"),
        ({"platform": "fatebook", "spot": "24h"}, "no room for --spot"),
        ({"platform": "metaculus", "spot": "soon"}, "--spot cannot be 'soon'"),
        ({"platform": "metaculus", "board": "best"}, "Use peer_tournament"),
        ({"platform": "brier-fyi", "rule": "rps"}, "Use brier, log, spherical"),
        ({"platform": "brier-fyi", "board": "absolute"}, "Use it with `leaderboard`"),
        ({"platform": "confido", "by": "p"}, "varies within one"),
    ],
)
def test_misplaced_options(tournament, options, message):
    with pytest.raises(bk.UsageError, match=message):
        bk.score(tournament, **options)


def test_side_by_side_repeats_each_platforms_own_figure(tournament):
    rows = bk.score(tournament, platform="all", forecaster="a").rows
    assert rows["missing"].is_null().all()
    first = dict(rows.unique("platform", keep="first").select("platform", "score").iter_rows())
    assert first.pop("brierkit") == bk.score(tournament, forecaster="a").rows["score"][0]
    assert first.keys() == set(NAMES)
    for platform, score in first.items():
        own = bk.score(tournament, platform=platform, forecaster="a").rows
        assert score == approx(own["baseline" if platform == "metaculus" else "score"][0])


def test_side_by_side_says_what_is_missing():
    rows = bk.score({"p": [0.8, 0.4], "outcome": [1, 0]}, platform="all").rows
    found = {(row["platform"], row["figure"]): row for row in rows.to_dicts()}
    assert "time of each forecast" in found["fatebook", "Brier score"]["missing"]
    assert "other forecasters" in found["metaculus", "peer score"]["missing"]
    assert found["metaculus", "spot baseline score"]["score"] == approx(67.807191 + 26.303441)
    assert found["confido", "score"]["score"] == approx(0.84 + 0.36)
    assert (rows["score"].is_null() == rows["missing"].is_not_null()).all()


def test_a_plain_score_loads_no_platform():
    script = (
        "import sys, brierkit; brierkit.score({'p': [0.8], 'outcome': [1]});"
        "sys.exit(any(name.startswith('brierkit.platforms.') for name in sys.modules))"
    )
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0


@pytest.mark.parametrize("platform", ["metaculus", "confido", "brier-fyi", "forecastbench"])
def test_repeats_with_no_time_are_not_settled_by_row_order(platform):
    with pytest.raises(bk.InputError, match="time column"):
        bk.score({"question": ["q", "q"], "p": [0.1, 0.5], "outcome": [1, 1]}, platform=platform)
