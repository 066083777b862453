"""The recipes of docs/trade-archives.md, on made-up files with the sets' columns."""

import re
from datetime import UTC, datetime
from pathlib import Path

import polars as pl
import pytest

import brierkit as bk

PAGE = Path(__file__).parents[2] / "docs" / "trade-archives.md"
PAYOUTS = ['["1", "0"]', "['0.0000001', '0.9999999']", '["0.5", "0.5"]', '["0", "0"]']


@pytest.fixture(scope="module")
def recipes():
    names = {}
    for block in re.findall(r"^```python\n(.*?)^```", PAGE.read_text("utf-8"), re.M | re.S):
        exec(block, names)
    return names


def at(day, minute=0):
    return datetime(2025, 1, day, 0, minute, tzinfo=UTC)


def write(path, **columns):
    path.parent.mkdir(exist_ok=True)
    pl.DataFrame(columns).write_parquet(path)


def check(data, **excluded):
    """The first market stands at 0.8 and resolves yes; the second at 0.3, and no."""
    card = bk.score(data, at="2025-01-03")
    assert card.rows.select("n", "score").row(0) == pytest.approx((2, (0.04 + 0.09) / 2))
    assert card.counts.excluded.items() >= excluded.items()


def test_kalshi(recipes, tmp_path):
    write(
        tmp_path / "markets/0.parquet",
        ticker=list("ABC"),
        event_ticker="E",
        status="finalized",
        result=["yes", "no", ""],
        open_time=at(1),
        close_time=at(5),
    )
    write(
        tmp_path / "trades/0.parquet",
        trade_id=list("123456"),
        ticker=list("AAABBC"),
        yes_price=[80, 60, 99, 30, 0, 50],
        created_time=[at(2, 9), at(2), at(6), at(2), at(2, 1), at(2)],
    )
    check(recipes["kalshi"](tmp_path), late=1, annulled=1)


def test_polymarket_quant(recipes, tmp_path):
    markets = {"id": list("1234"), "outcome_prices": PAYOUTS, "closed": True, "end_date": at(9)}
    write(tmp_path / "markets.parquet", **markets, question="Will it?", event_id="7")
    write(
        tmp_path / "quant.parquet",
        market_id=list("1112234"),
        timestamp=[int(at(day).timestamp()) for day in (2, 2, 4, 2, 4, 2, 2)],
        block_number=5,
        log_index=[2, 1, 3, 4, 5, 6, 7],
        price=[0.8, 0.6, 0.99, 0.3, 0.01, 0.5, 0.5],
    )
    check(recipes["polymarket_quant"](tmp_path), annulled=2)


def test_polymarket_fills(recipes, tmp_path):
    markets = {"id": list("1234"), "outcome_prices": PAYOUTS, "closed": True, "end_date": at(9)}
    tokens = [f'["{n}1", "{n}2"]' for n in "1234"]
    write(tmp_path / "markets/0.parquet", **markets, clob_token_ids=tokens)
    stamps = [f"2025-01-0{day}T00:00:00Z" for day in (1, 2, 4)]
    write(tmp_path / "blocks/0.parquet", block_number=[0, 100, 200], timestamp=stamps)
    write(
        tmp_path / "trades/0.parquet",
        block_number=[50, 60, 101, 70, 150, 80],
        log_index=1,
        maker_asset_id=["0", "0", "0", "22", "0", "0"],
        taker_asset_id=["11", "11", "11", "0", "21", "31"],
        maker_amount=[800, 5, 990, 1000, 10, 500],
        taker_amount=[1000, 0, 1000, 700, 1000, 1000],
    )
    check(recipes["polymarket_fills"](tmp_path), annulled=1)
