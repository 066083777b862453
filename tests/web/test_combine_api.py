"""`combine` through the page's API."""

import pytest

ROWS = [
    {"question": question, "forecaster": name, "p": p, "outcome": outcome}
    for question, outcome, chances in (("x", 1, (0.9, 0.5)), ("y", 0, (0.5, 0.1)))
    for name, p in zip(("Ann", "Bob"), chances, strict=True)
]


def test_pools_and_a_pair(client):
    pools = client.post("/api/combine", json={"forecasts": ROWS, "method": "mean"}).json()
    assert [row["score"] for row in pools["rows"]] == pytest.approx([0.09, 0.13])
    pair = client.post("/api/combine", json={"forecasts": ROWS, "pair": ["Ann", "crowd"]}).json()
    assert pair["rows"][0]["score_b"] == pytest.approx(0.09)


def test_a_request_cannot_write_a_file(client, tmp_path):
    request = {"forecasts": ROWS, "output": str(tmp_path / "pooled.csv")}
    assert "cannot set 'output'" in client.post("/api/combine", json=request).text
    assert not list(tmp_path.iterdir())
