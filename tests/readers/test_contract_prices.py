"""Quotes and odds keep what each outcome cost to buy, through `tidy` too."""

from pathlib import Path

import numpy as np
import pytest

import brierkit as bk

SEASON = Path(__file__).parents[2] / "examples" / "season.csv"
BY_OPTION = {"question": ["race"] * 3, "option": ["c", "a", "b"], "outcome": ["a"] * 3}
# Each input, how to read it, and its first forecast's prices.
CASES = {
    "quotes": ({"bid": [0.4, 0.1], "ask": [0.46, 0.2], "outcome": [1, 0]}, {}, [0.6, 0.46]),
    "odds on yes": ({"p": [2.5, 4], "outcome": [1, 0]}, {"unit": "decimal-odds"}, [1, 0.4]),
    "football": (SEASON, {}, [1 / 1.33, 1 / 4.26, 1 / 15.8]),
    "odds by option": (BY_OPTION | {"p": [4, 2, 2.5]}, {"unit": "decimal-odds"}, [0.5, 0.4, 0.25]),
    "quotes by option": (
        BY_OPTION | {"bid": [0.1, 0.4, 0.2], "ask": [0.3, 0.6, 0.4]},
        {},
        [0.6, 0.4, 0.3],
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_prices_keep_their_margin(name, tmp_path):
    source, options, expected = CASES[name]
    data = bk.tidy(source, tmp_path, **options)
    assert data.forecasts["contract_prices"][0].to_list() == pytest.approx(expected)
    again = bk.read(tmp_path).forecasts["contract_prices"]
    assert np.allclose(again.to_list(), data.forecasts["contract_prices"].to_list())


def test_plain_probabilities_have_none():
    assert "contract_prices" not in bk.read({"p": [0.4, 0.7], "outcome": [1, 0]}).forecasts
