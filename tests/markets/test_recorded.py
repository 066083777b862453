"""Recorded replies, against the check values that were worked out beside them."""

import pytest

import brierkit as bk
from brierkit.readers.files.sources import Upload

SOME_FORECAST = Upload("mine.csv", b"question,p,outcome\nmine,0.5,1")


@pytest.mark.parametrize(
    ("name", "moves", "halfway", "weighted", "final"),
    [("yes", 166, 0.583543, 0.131375, 0.000134), ("no", 43, 0.009074, 0.000164, 0.000038)],
)
def test_manifold(shared, name, moves, halfway, weighted, final):
    data = bk.read(shared / f"manifold/market_{name}_with_bets.json")
    assert data.forecasts.height == moves + 1
    timings = {"every": "continuous"}, {"at": "last"}, {"at": "50%"}
    scores = [bk.score(data, **timing).rows["score"][0] for timing in timings]
    assert scores[:2] == pytest.approx([weighted, final], abs=5e-7)
    assert abs((name == "yes") - scores[2] ** 0.5) == pytest.approx(halfway, abs=5e-7)


def test_the_manifold_folder(shared):
    card = bk.score(shared / "manifold")
    assert card.rows["n"][0] == 2
    assert {"annulled", "unscorable", "no_market", "no_prices"} <= card.counts.excluded.keys()
    assert not {"broken_chain", "set_aside"} & {note.code for note in card.notes}


def test_kalshi(shared):
    for source in (sorted(shared.glob("kalshi/pair_*")), shared / "kalshi"):
        card = bk.score(source, at="2026-08-09 17:40")
        assert card.rows["score"][0] == pytest.approx(0.180625)
        assert "set_aside" not in card.counts.excluded


@pytest.mark.parametrize(
    ("name", "at", "expected", "placeholders"),
    [("president_2024", "2024-11-05", 0.380456, 5), ("fed_2026_01", "2025-12-29", 0.040705, 0)],
)
def test_polymarket_groups(shared, name, at, expected, placeholders):
    data = bk.read(shared / f"polymarket/histories_{name}.json")
    assert bk.score(data, at=f"{at} 00:00").rows["score"][0] == pytest.approx(expected, abs=5e-7)
    assert data.counts.excluded.get("placeholder", 0) == placeholders
    standing = data.forecasts["time"].dt.to_string("%F") < at
    assert data.forecast_columns["raw_sum"].filter(standing)[-1] == pytest.approx(1.006)


@pytest.mark.parametrize(
    ("name", "outcome"),
    [
        ("gamma_market_resolved_no", 0),
        ("clob_market_resolved_no", 0),
        ("gamma_market_resolved_yes_no_status", 1),
        ("gamma_market_resolved_teams", 1),
        ("gamma_market_open", None),
    ],
)
def test_polymarket_outcomes(shared, name, outcome):
    files = [shared / f"polymarket/{stem}.json" for stem in (name, "clob_history_max_open")]
    data = bk.read(files)
    assert (data.questions["outcome"][0], data.counts.rows_read) == (outcome, 4456)


def test_polymarket_markets_of_2020(shared):
    data = bk.read([SOME_FORECAST, shared / "polymarket/gamma_markets_2020.json"])
    assert data.counts.excluded == {"annulled": 16, "no_prices": 4}


def test_the_polymarket_folder(shared):
    card = bk.score(shared / "polymarket", at="2024-11-05 00:00")
    assert card.rows.select("n", "score").row(0) == (1, pytest.approx(0.380456, abs=5e-7))
    assert card.counts.excluded["no_market"] == 4456
    assert not {"set_aside", "unread_files"} & {note.code for note in card.notes}


@pytest.mark.parametrize(
    ("name", "margin", "expected"),
    [
        ("B365", "multiplicative", (0.533123, 0.183875, 0.909212)),
        ("B365", "power", (0.531466, 0.183159, 0.906113)),
        ("B365", "shin", (0.531959, 0.183358, 0.907042)),
        ("B365C", "multiplicative", (0.525979, 0.180433, 0.899684)),
    ],
)
def test_a_season_of_football(shared, name, margin, expected):
    data = bk.read(shared / "odds/E0_2324.csv", margin=margin)
    rules = "brier", "rps-normalized", "log"
    rows = [bk.score(data, rule=rule, forecaster=name, reference="uniform").rows for rule in rules]
    assert [row["score"][0] for row in rows] == pytest.approx(expected, abs=5e-7)
    thirds = [row["reference_score"][0] for row in rows]
    assert thirds == pytest.approx([0.666667, 0.241813, 1.098612], abs=5e-7)
    assert "B365 5.40%" in " ".join(note.message for note in data.notes)
