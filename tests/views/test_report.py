import html
import json
import re
import shlex
import shutil

import polars as pl
import pytest
from click.testing import CliRunner
from pytest import approx
from samples import CASES, EXAMPLES, TOURNAMENT, crowd

import brierkit as bk
from brierkit.analyses import report as report_analyses
from brierkit.cli import main
from brierkit.readers import Upload
from brierkit.views.charts.chart import Chart
from brierkit.views.report import forecasters

LOG = EXAMPLES / "predictions.csv"
SECTIONS = {
    "log": "scorecard calibration trend categories calls open",
    "tournament": "scorecard calibration recalibrate horizons categories calls combine leaderboard",
    "hostile": "scorecard calibration horizons categories calls combine leaderboard",
    "one row": "scorecard calibration calls",
    "options": "compare scorecard calibration horizons calls leaderboard",
    "quantiles": "scorecard calibration horizons calls leaderboard",
    "samples": "scorecard calibration horizons calls",
    "infinite": "scorecard calibration recalibrate calls leaderboard",
    "perfect": "compare scorecard calibration leaderboard",
    "no weight": "",
    "strangers": "scorecard calibration calls leaderboard",
    "many": "scorecard calibration calls leaderboard",
    "unresolved": "open",
}


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture(autouse=True)
def undrawn(monkeypatch):
    """Drawing is slow, so a chart's specification, with all its text and data, stands in for it."""
    real = Chart.svg
    monkeypatch.setattr(Chart, "svg", lambda chart, *_, **__: html.escape(json.dumps(chart.spec())))
    return lambda: monkeypatch.setattr(Chart, "svg", real)


def people(page):
    return json.loads(re.search('id="people">(.*?)</script>', page)[1])


@pytest.mark.parametrize("case", CASES)
def test_only_the_sections_that_apply_are_there(case, undrawn):
    if case in ("options", "samples", "perfect"):  # other tests draw the charts of the rest
        undrawn()
    report = bk.report(**CASES[case])
    found = [name for name in re.findall(r'<section id="(\w+)"', report.html) if name != "checks"]
    assert found == [*SECTIONS[case].split(), "protocol"]
    assert not re.search(
        r"\b(NaN|nan|None(?! of))\b",
        report.html.partition("<body>")[2].rpartition("<script>")[0],
    )
    for result in report.results.values():
        assert repr(result)
        json.dumps(result.to_dict(), allow_nan=False)


def test_it_opens_with_the_verdict_and_the_score():
    page = bk.report([{"p": p, "outcome": p > 0.5} for p in (0.7, 0.4, 0.6, 0.3)]).html
    assert re.search(
        "<h1>These forecasts had 50% less error.*?too few questions.*?<b>0.125</b>", page, re.S
    )


def test_its_results_are_those_of_the_library():
    results = bk.report(**TOURNAMENT, at="7d", horizons="7d,1d", bins=4, method="peer").results
    expected = {
        "score": bk.score(**TOURNAMENT, at="7d"),
        "categories": bk.score(**TOURNAMENT, at="7d", by="category", pooled=True),
        "calibration": bk.calibration(**TOURNAMENT, at="7d", bins=4, pooled=True),
        "horizons": bk.horizons(**TOURNAMENT, at="7d,1d", pooled=True),
        "leaderboard": bk.leaderboard(**TOURNAMENT, at="7d", method="peer"),
    }
    for name, result in expected.items():
        assert results[name].rows.equals(result.rows), name


def test_a_forecaster_who_is_the_reference_is_in_no_pooled_figure():
    rows = {"question": [*"qqrr"], "forecaster": [*"abab"], "p": [0.9, 0.5, 0.2, 0.5], "outcome": 1}
    table = pl.DataFrame(rows)
    results = bk.report(table, reference="b").results
    for name in ("pooled", "running", "calibration"):
        assert results[name].rows["score"][-1] == approx((0.01 + 0.64) / 2), name
    assert results["calls"].rows["said"].to_list() == approx([0.9, 0.2])
    running = bk.score(table, reference="b", pooled=True).plot("running")
    assert running.rows["score"].to_list() == approx([0.01, 0.325])


@pytest.mark.parametrize("zone", ["America/New_York", "Asia/Tokyo"])
def test_dates_are_those_of_the_readers_time_zone(zone):
    rows = {"p": [0.7, 0.4], "outcome": [1, 0], "resolves": ["2025-01-15", "2025-03-01 02:00"]}
    assert "from 15 Jan 2025 to 1 Mar 2025" in bk.report(pl.DataFrame(rows), timezone=zone).html
    drawn = bk.score(pl.DataFrame(rows), timezone=zone).plot("running").spec()["layer"][0]
    assert drawn["data"]["values"][-1]["x"] == 1_740_794_400_000  # 02:00 on a UTC axis


def test_a_report_on_one_of_many_names_them():
    assert "model-1 on 12 resolved questions" in bk.report(crowd(), forecaster="model-1").html


def test_horizons_that_show_no_change_give_way_to_first_and_last():
    assert bk.report(crowd()).results["horizons"].rows["at"].to_list() == ["first", "last"]


def test_a_sure_call_is_not_in_scientific_notation():
    page = bk.report([{"p": 0.999, "outcome": 1}, {"p": 0.6, "outcome": 0}]).html
    assert "<td>&lt;0.001</td>" in page


def test_series_that_by_keeps_apart_are_not_merged():
    rows = {"question": "q", "forecaster": [*"aab"], "version": [1, 2, 1], "p": [0.9, 0.8, 0.7]}
    table = pl.DataFrame(rows | {"outcome": 1})
    found = bk.report(table, by="version").results["score"].rows
    assert found["forecaster"].to_list() == ["a · 1", "a · 2", "b"]
    assert found["score"].to_list() == approx([0.01, 0.04, 0.09])
    assert bk.report(table, by="version", forecaster="A").results["score"].rows.height == 2


def test_input_worked_through_on_disk_gives_the_same_figures(tmp_path):
    table = crowd().with_columns(version=pl.col("time").dt.day() % 2)
    table.write_parquet(path := tmp_path / "forecasts.parquet")
    whole, parted = (bk.report(path, by="version", rows_in_memory=n) for n in (None, 50))
    assert parted.command == whole.command
    assert list(parted.results) == list(whole.results)
    for name in ("score", "running", "calls", "categories", "leaderboard"):
        expected = whole.results[name].rows["score"].to_list()
        assert parted.results[name].rows["score"].to_list() == approx(expected), name


def test_a_section_that_cannot_be_made_says_why():
    assert "would spoil everyone's rating" in html.unescape(bk.report(**CASES["infinite"]).html)
    assert "every one of --horizons 90d,7d" in bk.report(crowd(), horizons="90d,7d").html


@pytest.mark.parametrize("option", [{"bins": "many"}, {"horizons": "soon"}, {"by": "colour"}])
def test_a_mistyped_option_stops_the_run(option):
    with pytest.raises(bk.UsageError, match=next(iter(option.values()))):
        bk.report(LOG, **option)


def test_it_holds_no_unused_column_and_no_folder(tmp_path):
    (folder := tmp_path / "private-folder").mkdir()
    table = crowd().with_columns(email=pl.lit("hidden@example.org"), notes=pl.lit("hidden thought"))
    table.drop("outcome", "closes").write_csv(folder / "forecasts.csv")
    with (folder / "forecasts.csv").open("a") as file:
        file.write(
            "q1,model-0,2025-01-14,oops,hidden@example.org,hidden\nlost,model-0,2025-01-14,0.5,,\n"
        )
    table.select("question", "outcome", "closes", remark="notes").unique().write_csv(
        folder / "q.csv"
    )
    for source, questions in [(folder / "forecasts.csv", folder / "q.csv"), (folder, None)]:
        report = bk.report(source, questions=questions, skip_invalid=True)
        body = re.sub(
            r"<(style|script)>.*?</\1>| hidden(?=>)|aria-hidden", "", report.html, flags=re.S
        )
        assert not re.search(f"hidden|email|remark|{tmp_path.name}", body)
        assert ("private-folder" in body) == (source == folder)


def test_its_command_makes_the_same_report(tmp_path, monkeypatch):
    source = tmp_path / "-it's $(my) log.csv"
    shutil.copy(LOG, source)
    options = {"where": ["category!=home"], "reference": 0.4, "title": "A; b", "skip_invalid": True}
    report = bk.report(source, **options)
    command = html.unescape(re.sub("<.*?>", "", re.search("<code>(.*?)</code>", report.html)[1]))
    monkeypatch.chdir(tmp_path)
    done = run(*shlex.split(command)[1:])
    assert done.stdout.strip() == report.verdict
    assert (tmp_path / "report.html").read_text("utf-8") == report.html


def test_uploads_are_named_without_their_folders():
    report = bk.report([Upload("C:\\private\\log.csv", LOG.read_bytes())])
    assert report.command == "brierkit report log.csv -o report.html"
    assert "private" not in report.html


def test_it_is_never_written_over_its_input(tmp_path):
    source = shutil.copy(LOG, tmp_path)
    assert "exists" in run("report", source, "-o", source).stderr
    with pytest.raises(bk.UsageError, match="exists"):
        bk.report(source).save(source)
    assert (tmp_path / LOG.name).read_bytes() == LOG.read_bytes()


def test_the_roster_keeps_to_its_budget_and_says_so(monkeypatch):
    monkeypatch.setattr(forecasters, "ROWS_BUDGET", 4000)
    monkeypatch.setattr(forecasters, "VIEWS_BUDGET", 4000)
    page = bk.report(crowd(100, 10, 1, name="<{}>".format)).html
    data = people(page)
    assert len(re.search('id="people">(.*?)</script>', page)[1]) < 10_000
    assert 0 < len(data["views"]) < len(data["rows"]) < 100
    assert f"The last {100 - len(data['rows'])} are not in this file" in data["unlisted"]


@pytest.mark.parametrize("limit", ["MOST_FORECASTERS", "MOST_FORECASTS"])
def test_on_a_large_input_only_the_leaders_are_analysed_one_by_one(monkeypatch, limit):
    table = crowd(9, 12, 1)
    whole = people(bk.report(table).html)
    monkeypatch.setattr(report_analyses, limit, 8)
    monkeypatch.setattr(report_analyses, "LEADERS", 3)
    report = bk.report(table)
    leaders = set(bk.leaderboard(table).rows["forecaster"][:3])
    for name in ("forecaster_calls", "forecaster_calibration"):
        assert set(report.results[name].rows["forecaster"]) == leaders
    assert people(report.html)["rows"] == whole["rows"]
    assert people(report.html)["views"] == whole["views"][:3]
    assert "Only the leaders are checked" in report.html


def test_the_acx_contest_fits_with_a_view_for_everyone(shared, undrawn):
    undrawn()
    page = bk.report(
        shared / "acx2023/blind_mode_wide.csv",
        questions=shared / "acx2023/questions.csv",
        columns={"p": "q*", "forecaster": "entrant"},
        wide="questions",
    ).html
    assert len(page.encode()) < 5e6
    assert len(people(page)["views"]) == 3295 - 3  # three answered nothing
    assert "<b>0.230</b>" in page


@pytest.mark.parametrize(
    "options", [{}, {"rows_in_memory": 4}, {"reference": "ENTRANT@one.example.org"}]
)
def test_a_report_to_publish_holds_no_forecasters_address(tmp_path, options):
    names = ["entrant@one.example.org", "entrant@two.example.org", "model@v2"]
    rows = [
        {"question": q, "Email Address": name, "p": p, "outcome": 1}
        for q in "abc"
        for name, p in zip(names, [0.9, 0.8, 0.7], strict=True)
    ]
    pl.DataFrame(rows).write_csv(tmp_path / "form.csv")
    report = bk.report(tmp_path / "form.csv", **options)
    assert report.results["leaderboard"].rows.select("forecaster", "score").rows() == [
        (name, approx(score)) for name, score in zip(names, [0.01, 0.04, 0.09], strict=True)
    ]
    assert all(name in report.html for name in ("entrant@…<", "entrant@… (2)<", "model@v2"))
    assert "example.org" not in report.html


@pytest.fixture
def addressed(tmp_path):
    """Addresses in every cell that can be shown, and in the names of the file and its folder."""
    rows = [
        {
            "question": f"Will q{q}@hush.org reply?",
            "forecaster": f"{name}@hush.org",
            "time": f"2025-01-0{day}",
            "p": p / day,
            "outcome": q % 2,
            "closes": "2025-02-01",
            "owner": f"owner@{'one' if q < 3 else 'two'}.hush.org",
        }
        for q in range(6)
        for day in (1, 2)
        for name, p in {"ann": 0.9, "bob": 0.6, "c" * 52: 0.3}.items()
    ]
    (folder := tmp_path / "hush").mkdir()
    pl.DataFrame(rows).write_csv(path := folder / "from me@hush.org.csv")
    return path


@pytest.mark.parametrize(
    "options",
    [
        {"by": "owner", "title": "For boss@hush.org"},
        {"by": "owner", "rows_in_memory": 4},
        {"reference": f"{'c' * 52}@hush.org", "where": "owner=owner@one.hush.org"},
        {"forecaster": ["ANN@hush.org", "bob@hush.org"]},
    ],
)
def test_no_address_or_folder_reaches_the_page(addressed, options):
    page = bk.report(addressed, **options).html
    assert not re.search("hush|@(one|two|hu)", page)
    assert ("owner@… (2)" in page) == ("by" in options)


def test_nor_does_a_header_or_a_plans_folder(addressed):
    wide = {"question": ["a", "b"], "x@hush.org": [0.7, 0.2], "y@hush.org": [0.5, 0.4]}
    wide["outcome"] = [1, 0]
    bk.freeze(wide, plan := addressed.with_name("plan.toml"), wide="forecasters")
    assert "hush" not in bk.report(wide, plan=plan).html


def test_no_address_reaches_a_chart(addressed):
    result = bk.score(addressed, by="owner", reference="bob@hush.org")
    for name in ("score", "skill", "running", "question=Will q1@hush.org reply?"):
        assert "hush" not in str(result.plot(name).spec())
