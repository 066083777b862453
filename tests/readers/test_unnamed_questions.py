import pytest
from pytest import approx

import brierkit as bk


def prices(name):
    return [
        {"Name of bet": name(bet, day), "date": f"2025-01-{day:02}", "p": 0.7, "result": bet % 2}
        for bet in range(4)
        for day in range(1, 9)
    ]


def test_updates_under_an_unknown_header_are_one_piece_of_evidence():
    rows = prices(lambda bet, day: f"bet {bet}")
    assert bk.read(rows).roles["cluster"] == "Name of bet"
    assert bk.score(rows, columns={"question": "Name of bet"}).rows["n"][0] == 4
    assert bk.score(rows, columns={"question": ""}).rows["n"][0] == 32


@pytest.mark.parametrize(
    "name",
    [
        lambda bet, day: f"topic {day % 3}",
        lambda bet, day: ["lost", "won"][bet % 2],
        lambda bet, day: f"0.{bet + 1}",
    ],
)
def test_a_topic_or_the_outcome_over_again_is_no_question(name):
    assert bk.score(prices(name)).rows["n"][0] == 32
    assert "cluster" not in bk.read(prices(name)).roles


@pytest.mark.parametrize("options", [{}, {"rows_in_memory": 2}])
@pytest.mark.parametrize("analysis", [bk.score, bk.leaderboard])
def test_a_file_for_each_market_is_joined_by_its_name(tmp_path, analysis, options):
    folder = tmp_path / "prices"
    folder.mkdir()
    for name, p in {"rain": 0.8, "snow": 0.4}.items():
        (folder / f"{name}.csv").write_text(f"time,price\n2025-01-01,{p}\n2025-01-02,{p}\n")
    (tmp_path / "q.csv").write_text("market,end,result\nsnow,2025-02-01,no\nrain,2025-02-01,yes\n")
    result = analysis(folder, questions=tmp_path / "q.csv", **options)
    assert result.rows.select("score", "n").rows() == [(approx((0.04 + 0.16) / 2), 2)]
