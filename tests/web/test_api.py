import json
from pathlib import Path

import polars as pl
import pytest
from click.testing import CliRunner

import brierkit as bk
from brierkit.cli import main

EXAMPLES = Path(__file__).parents[2] / "examples"
FOUR = b"p,outcome\n.7,yes\n.4,no\n.6,yes\n.3,no\n"
TOURNAMENT = {name: EXAMPLES / f"{name}.csv" for name in ("forecasts", "questions")}


def post(client, path="/api/score", content=FOUR, **fields):
    return client.post(path, files={"forecasts": ("mine.csv", content)}, data=fields)


@pytest.mark.parametrize(
    ("analysis", "fields", "flags"),
    [
        ("score", {"by": "category", "pooled": "true"}, "--by category --pooled"),
        ("calibration", {"pooled": "on", "bins": "5"}, "--pooled --bins 5"),
        ("leaderboard", {}, ""),
        ("compare", {"pair": ["entrant-01", "entrant-02"]}, "--pair entrant-01 entrant-02"),
        ("horizons", {"at": "7d,24h"}, "--at 7d,24h"),
    ],
)
def test_each_analysis_answers_as_its_command_does(client, analysis, fields, flags):
    files = {name: (path.name, path.read_bytes()) for name, path in TOURNAMENT.items()}
    answer = client.post(f"/api/{analysis}", files=files, data=fields).json()
    paths = [str(TOURNAMENT["forecasts"]), "--questions", str(TOURNAMENT["questions"])]
    printed = CliRunner().invoke(main, [analysis, *paths, *flags.split(), "--format", "json"])
    assert answer["rows"]
    assert answer == json.loads(printed.stdout)


def test_rows_and_options_as_json(client):
    request = {
        "forecasts": [{"question": "a", "guess": 0.7}, {"question": "b", "guess": 0.4}],
        "questions": [{"question": "a", "outcome": True}, {"question": "b", "outcome": False}],
        "columns": {"p": "guess"},
        "reference": 0.5,
        "at": None,
    }
    (row,) = client.post("/api/score?scale=0-2", json=request).json()["rows"]
    assert (row["score"], row["skill"]) == pytest.approx((0.25, 0.5))


def test_a_report_is_a_page_that_cannot_reach_the_server(client):
    answer = post(client, "/api/report")
    assert "0.125" in answer.text
    assert "sandbox allow-scripts" in answer.headers["content-security-policy"]


def test_a_bad_row_is_named(client):
    answer = post(client, content=b"p,outcome\n.7,yes\nlikely,no\n")
    assert answer.status_code == 400
    (problem,) = answer.json()["problems"]
    assert (problem["file"], problem["row"], problem["column"]) == ("mine.csv", 3, "p")


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"scael": "0-2"}, "Did you mean scale?"),
        ({"scale": ["0-1", "0-2"]}, "given twice"),
        ({"pooled": "perhaps"}, "true or false"),
        ({"source": "x"}, "cannot set 'source'"),
    ],
)
def test_a_bad_option_is_named(client, fields, words):
    answer = post(client, **fields)
    assert (answer.status_code, words in answer.json()["error"]) == (400, True)


@pytest.mark.parametrize(
    ("kind", "content", "status"),
    [
        ("application/json", b"{", 400),
        ("application/json", b"[]", 400),
        ("application/json", b"{}", 400),
        ("application/json", b"[" * 100_000, 400),
        ("application/json", b'{"forecasts": [{"p": 1, "outcome": 1}], "by": "\\ud800"}', 400),
        ("multipart/form-data", b"x", 400),
        ("multipart/form-data; boundary=b", b"nonsense", 400),
        ("text/csv", FOUR, 415),
    ],
    ids=range(8),
)
def test_a_malformed_request_gets_a_message(client, kind, content, status):
    answer = client.post("/api/score", content=content, headers={"content-type": kind})
    assert answer.status_code == status
    assert answer.json()["error"]


def test_only_analyses_are_served(client):
    for name in ("fetch", "tidy", "freeze", "read"):
        answer = post(client, f"/api/{name}")
        assert (answer.status_code, "Choose from score" in answer.json()["error"]) == (404, True)


def test_columns_that_are_not_detected_are_still_offered(client):
    content = b"alpha,beta\n70,yes\n40,no\n"
    answer = post(client, "/page/columns", content).json()
    assert "probability" in answer["error"]
    assert '<option value="alpha"' in answer["columns"]
    answer = post(client, "/page/columns", content, columns=["p=alpha", "outcome=beta"]).json()
    assert answer["error"] is None
    assert "2 forecasts" in answer["found"]


def test_baselines_and_groups_come_from_the_file(client):
    content = (EXAMPLES / "market.csv").read_bytes()
    choices = post(client, "/page/columns", content).json()["choices"]
    assert choices["reference"]["A column"] == ["market"]
    assert "category" in choices["by"]["A column"]


def test_an_error_names_the_requests_fields_or_the_pages_controls(client):
    content = FOUR + b"likely,no\n"
    assert "skip_invalid=True" in post(client, content=content).json()["error"]
    for path in ("/page/columns", "/page/report"):
        answer = post(client, path, content).json()
        assert "--" not in answer["error"]
        assert {"text": "“Skip invalid”", "name": "skip_invalid"} in answer["controls"]


@pytest.mark.parametrize(
    ("fields", "words"),
    [({"columns": "p=chance"}, "“Probability”: mine.csv"), ({}, "“Columns: outcome=COLUMN > 0”")],
)
def test_an_error_about_a_role_names_the_control_that_can_set_it(client, fields, words):
    answer = post(client, "/page/columns", b"question,p\na,.5\n", **fields).json()
    assert words in answer["error"]


def test_each_file_is_recalibrated_as_the_library_does_it(client):
    paths = [EXAMPLES / f"model-{letter}.csv" for letter in "ab"]
    files = [("forecasts", (path.name, path.read_bytes())) for path in paths]
    answer = client.post("/page/recalibrated", files=files, data={"bins": "5"}).json()
    table = pl.read_csv(answer["csv"].encode())
    assert table.height == 800
    for path in paths:
        own = table.filter(forecaster=path.stem)
        expected = bk.recalibrate(path).apply(own["p"])
        assert own["p_recalibrated"].to_numpy() == pytest.approx(expected)


def test_recalibrated_options_and_text_are_safe_to_open(client):
    content = b"question,H,D,A,outcome\n=1+1,.5,.3,.2,H\nb,.2,.2,.6,A\nc,.3,.3,.4,\n"
    table = pl.read_csv(post(client, "/page/recalibrated", content).json()["csv"].encode())
    assert table["question"].to_list() == ["'=1+1", "b", "c"]
    assert table.select("^p_recalibrated_[HDA]$").sum_horizontal().to_numpy() == pytest.approx(1)


def test_of_mixed_kinds_the_yes_no_forecasts_are_recalibrated(client):
    paths = (Path(__file__).parents[1] / "platforms/exports/metaculus").iterdir()
    files = [("forecasts", (path.name, path.read_bytes())) for path in paths]
    answer = client.post("/page/recalibrated", files=files).json()
    table = pl.read_csv(answer["csv"].encode())
    assert 0 < table["p"].null_count() < table.height
    assert table["p_recalibrated"].is_null().to_list() == table["p"].is_null().to_list()
    # A temperature keeps each forecast on its own side of 50%.
    assert ((table["p"] - 0.5) * (table["p_recalibrated"] - 0.5) >= -1e-12).all()
    assert "Left blank" in answer["verdict"]


def test_a_folder_of_over_a_thousand_files_is_scored(client):
    files = [("forecasts", (f"{n}.csv", f"question,p,outcome\nq{n},.7,1\n")) for n in range(1001)]
    answer = client.post("/api/score", files=files).json()
    assert answer["counts"]["rows_used"] == 1001


def test_too_many_files_are_refused_with_the_limit(client, monkeypatch):
    monkeypatch.setattr("brierkit.web.calls.MOST_FILES", 2)
    answer = client.post("/api/score", files=[("forecasts", ("a.csv", FOUR))] * 3)
    assert (answer.status_code, "limit of 2 files" in answer.json()["error"]) == (413, True)
