"""Value and returns in the report."""

from pathlib import Path

import pytest

import brierkit as bk

EXAMPLES = Path(__file__).parents[2] / "examples"
MARKET = EXAMPLES / "market.csv"


def test_the_report_has_these_sections_only_when_they_are_called_for():
    assert not {"value", "returns"} & bk.report(MARKET, reference="market").results.keys()
    report = bk.report(MARKET, reference="market", costs=(1, 3), fee=0.01)
    assert report.results["value"].verdict == bk.value(MARKET, costs=(1, 3)).verdict
    returns = bk.returns(MARKET, reference="market", fee=0.01)
    assert report.results["returns"].verdict == returns.verdict
    assert 'id="value"' in report.html and 'id="returns"' in report.html
    assert "--costs 1,3 --fee 0.01" in report.command


def test_a_market_as_the_reference_calls_for_returns():
    files = [EXAMPLES / "mine.csv", EXAMPLES / "markets"]
    found = bk.report(files, reference="manifold").results["returns"]
    assert (
        found.rows["bets"].to_list()
        == bk.returns(files, reference="manifold").rows["bets"].to_list()
    )


def test_a_fee_with_no_prices_is_refused():
    with pytest.raises(bk.UsageError, match="Bets need prices"):
        bk.report(MARKET, fee=0.01)
