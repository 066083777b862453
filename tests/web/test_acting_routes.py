"""The API's routes for value and returns."""

import pytest

LOG = {"forecasts": ("log.csv", b"p,market,outcome\n0.7,0.5,yes\n0.3,0.2,no\n0.1,0.2,no\n")}


def test_value(client):
    (row,) = client.post("/api/value", files=LOG, data={"costs": "1,4"}).json()["rows"]
    assert (row["threshold"], row["net_benefit"]) == pytest.approx((0.2, (1 - 0.25) / 3))


def test_returns(client):
    (row,) = client.post("/api/returns", files=LOG, data={"reference": "market"}).json()["rows"]
    assert row["profit"] == pytest.approx(1 - 1 + 0.25)
    assert [band["bets"] for band in row["by_edge"]] == [2, 1]
