"""A leaderboard or comparison on another analysis's prepared input equals one made afresh."""

from pathlib import Path

import polars as pl
import pytest

import brierkit as bk
from brierkit.analyses.comparison import CompareOptions, comparison, comparison_prepared
from brierkit.analyses.leaderboard import LeaderboardOptions, leaderboard, leaderboard_prepared
from brierkit.engine import Protocol, prepare
from brierkit.views.documents import described

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture(scope="module")
def contest():
    return bk.read(EXAMPLES / "forecasts.csv", questions=EXAMPLES / "questions.csv")


def assert_same(one, other):
    one, other = described(one), described(other)
    assert one.rows.height > 0
    assert (one.verdict, one.to_dict()) == (other.verdict, other.to_dict())


@pytest.mark.parametrize(
    "asked", [{}, {"forecaster": ("entrant-02",)}, {"by": ("category",)}, {"at": "7d"}]
)
def test_a_leaderboard_reuses_a_prepared_input(contest, asked):
    protocol, options = Protocol(**asked), LeaderboardOptions()
    reused = leaderboard_prepared(prepare(contest, protocol), options)
    assert_same(reused, leaderboard(contest, protocol, options))


def test_a_comparison_reuses_a_prepared_input(contest):
    options = CompareOptions(pair=("entrant-02", "entrant-01"))
    reused = comparison_prepared(prepare(contest, Protocol()), options)
    assert_same(reused, comparison(contest, Protocol(), options))


def test_files_without_ids_are_matched_even_if_already_prepared(tmp_path):
    for name, chances in {"a": [0.9, 0.2, 0.7], "b": [0.6, 0.5, 0.4]}.items():
        table = pl.DataFrame({"forecaster": name, "probability": chances, "outcome": [1, 0, 1]})
        table.write_csv(tmp_path / f"{name}.csv")
    prepared = prepare(bk.read([tmp_path / "a.csv", tmp_path / "b.csv"]), Protocol())
    assert comparison_prepared(prepared, CompareOptions()).rows["n"].to_list() == [3]
    board = leaderboard_prepared(prepared, LeaderboardOptions())
    assert board.rows.select("rank", "forecaster").rows() == [(1, "a"), (2, "b")]
