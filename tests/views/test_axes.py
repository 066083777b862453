"""Charts on matplotlib axes, their titles and ranges, panels, and lines by lead time."""

import io
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest
from pytest import approx
from samples import CASES, EXAMPLES

import brierkit as bk
from brierkit.errors import UsageError

Figure = pytest.importorskip("matplotlib.figure").Figure
LOG = EXAMPLES / "predictions.csv"
BY_LEAD = pl.DataFrame(
    [
        (f"{site}-{lead}-{n}", name, site, lead, 1 - error * lead / 100, 1)
        for name, error in (("near", 1), ("far", 2))
        for site in ("north", "south")
        for lead in (6, 12, 24)
        for n in range(2)
    ],
    ["question", "forecaster", "site", "lead_time", "p", "outcome"],
    orient="row",
)


def words(chart):
    return list(ElementTree.fromstring(chart.svg()).itertext())


def test_every_chart_draws_on_axes():
    data = bk.read(EXAMPLES / "forecasts.csv", questions=EXAMPLES / "questions.csv")
    results = [
        bk.calibration(LOG),
        bk.calibration(data),
        bk.calibration(**CASES["quantiles"]),
        bk.score(data),
        bk.score(**CASES["infinite"]),
        bk.leaderboard(data),
        bk.horizons(data, at="7d,24h", pooled=True),
        bk.compare(data, "entrant-01", "entrant-02"),
        bk.compare(data, forecaster=["entrant-01", "entrant-02", "entrant-03"]),
    ]
    for result in results:
        for name in result.charts:
            if name == "question=ID":
                name = f"question={result.source.questions['question'][0]}"
            ax = Figure().subplots()
            assert result.plot(name, ax=ax) is ax
            assert ax.has_data()
            assert ax.get_xlabel() == result.plot(name).x["axis"]["title"]


def test_dots_stand_where_the_buckets_are():
    rows = {"p": [0.25] * 4 + [0.85] * 2, "outcome": [1, 0, 0, 0, 1, 0]}
    ax = bk.calibration(rows).plot(ax=Figure().subplots())
    assert ax.collections[-1].get_offsets().tolist() == [[0.25, 0.25], [0.85, 0.5]]


def test_titles_and_ranges_reach_both_renderers():
    result = bk.calibration(LOG)
    changes = {"title": "Mine", "xlabel": "Said", "xlim": (None, 0.4), "ylim": (0, 0.6)}
    ax = result.plot(ax=Figure().subplots(), **changes)
    assert (ax.get_title(), ax.get_xlabel()) == ("Mine", "Said")
    assert (ax.get_xlim(), ax.get_ylim()) == ((0, 0.4), (0, 0.6))
    shown = words(result.plot(**changes))
    assert {"Mine", "Said", "40%"} <= set(shown) and "100%" not in shown


def test_dates_take_a_range():
    ax = bk.score(LOG).plot("running", ax=Figure().subplots(), xlim=("2025-03-01", "2025-03-31"))
    assert np.diff(ax.get_xlim()) == approx([30])


def test_names_are_not_read_as_mathematics():
    names = [r"$\nonsense{$", "_hidden"]
    rows = {"forecaster": names * 2, "question": [*"aabb"], "p": [0.2, 0.4, 0.6, 0.8]}
    rows["outcome"] = [0, 0, 1, 1]
    figure = Figure(figsize=(4, 2))
    left, right = figure.subplots(1, 2)
    bk.calibration(rows).plot(ax=left, title=names[0])
    bk.score(rows).plot(ax=right)
    figure.savefig(io.BytesIO(), format="png")
    assert len(left.get_legend().get_texts()) == 2


def test_a_chart_of_pairs_shows_every_name_and_interval_whole():
    names = {"large": "claude-3-5-sonnet-20241022", "medium": "claude-3-5-haiku-20241022"}
    log = pl.read_csv(EXAMPLES / "llm.csv", infer_schema=False)
    pairs = bk.compare(log.with_columns(pl.col("model").replace(names)), unanswered="uniform")
    figure = Figure(figsize=(6, 3), layout="constrained")
    ax = pairs.plot(ax=figure.subplots())
    figure.draw_without_rendering()
    labels = [text.get_text().split() for text in ax.texts]
    assert [names["large"], "−", names["medium"]] in labels
    _, last_row = ax.transData.transform((0, 2))
    assert ax.get_legend().get_window_extent().y1 < last_row - 5
    assert "left favours the first" in ax.get_xlabel()


def test_a_panel_shows_what_its_group_alone_would():
    axes = Figure().subplots(2, 3)
    bk.calibration(LOG, by="category").plot("roc", ax=axes)
    assert [ax.get_visible() for ax in axes.flat] == [True] * 4 + [False] * 2
    alone = bk.calibration(LOG, where="category=sport").plot("roc", ax=Figure().subplots())
    assert axes[0, 1].get_title() == "category: sport"
    assert axes[0, 1].lines[-1].get_xydata() == approx(alone.lines[-1].get_xydata())


def test_scores_by_lead_time_are_lines():
    result = bk.score(BY_LEAD, by="lead_time")
    assert result.charts[0] == "lines"
    lines = [line for line in result.plot(ax=Figure().subplots()).lines if len(line.get_xdata())]
    drawn = sorted(line.get_ydata().tolist() for line in lines)
    assert np.array(drawn) == approx(np.square([[0.06, 0.12, 0.24], [0.12, 0.24, 0.48]]))
    assert lines[0].get_xdata() == approx([6, 12, 24], abs=0.2)
    panels = bk.score(BY_LEAD, by=["lead_time", "site"]).plot("panels", title="Skill fades")
    assert {"Skill fades", "site: north", "site: south"} <= set(words(panels))


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"ax": Figure()}, "matplotlib axes"),
        ({"chart": Figure().subplots()}, "ax=ax"),
        ({"ax": Figure().subplots(1, 2)}, "4 panels"),
        ({"chart": "panels=decomposition"}, "Panels can show"),
        ({"xlim": 0.5}, "two different numbers"),
        ({"colour": "red"}, "no option"),
    ],
)
def test_mistakes_are_explained(keywords, message):
    with pytest.raises(UsageError, match=message):
        bk.calibration(LOG, by="category").plot(**keywords)
