import json

import polars as pl
import pytest
from pytest import approx

import brierkit as bk

RELEASED = {"llm-a": "2024-05-01", "llm-b": "2023-03-01", "llm-c": "2024-06-15"}
COLUMNS = {
    "adjusted_brier": "score",
    "brier_index": "index",
    "raw_brier": "raw_score",
    "brier_skill_score": "skill_score",
}


def test_both_boards_against_the_projects_own_code(shared):
    folder = shared / "forecastbench"
    data = bk.read([*folder.glob("synthetic/*.json"), *folder.glob("2024*.json")])
    result = bk.leaderboard(data, platform="forecastbench", released=RELEASED)
    expected = pl.read_csv(folder / "synthetic/expected_scores.csv")
    assert (
        result.rows.select("board", "forecaster").rows()
        == expected.select("leaderboard", "model").rows()
    )
    for column in expected.columns[3:]:
        name = column.removesuffix("_overall")
        for theirs, ours in COLUMNS.items():
            name = name.replace(theirs, ours)
        tolerance = 1e-3 if "index" in name else 1e-5
        assert result.rows[name].to_list() == approx(expected[column].to_list(), abs=tolerance)
    imputed = dict(result.rows.select("forecaster", "imputed").iter_rows())
    assert [imputed[name] for name in ("llm-a", "x1", "Imputed Forecaster")] == [23, 37, 1384]
    assert any(note.code == "discarded" and "y1" in note.message for note in result.notes)


def test_market_prices_with_no_forecast_set(shared):
    row = bk.score(list(shared.glob("forecastbench/2024*.json"))).rows
    assert row.select("n", "score").row(0) == approx((57, 0.128614), abs=1e-6)
    row = bk.score(list(shared.glob("forecastbench/2024*.json")), platform="forecastbench").rows
    assert row.select("n", "raw_score", "imputed").row(0) == approx((57, 0.128614, 0), abs=1e-6)


def test_a_set_cut_off_before_it_names_its_round(exports):
    (exports / "forecastbench/model-b.json").write_text('{"organization": "Team", "mod')
    with pytest.raises(bk.InputError, match=r"model-b\.json"):
        bk.read(exports / "forecastbench")


def test_the_two_kinds_weigh_half_each(exports):
    row = bk.score(exports / "forecastbench", platform="forecastbench").rows
    overall = ((0.04 + 0.16) / 2 + 0.01) / 2
    assert row.select("score", "index", "n").row(0) == approx(
        (overall, 100 - 100 * overall**0.5, 3)
    )


def test_skipped_combinations_are_not_imputed(tmp_path):
    def item(source, name):
        return {"id": name, "source": source, "resolution_date": "2025-03-09"}

    single = [item(source, f"q{n}") for source in ("fred", "infer") for n in range(20)]
    paired = [item("fred", ["q0", f"q{n}"]) | {"direction": [1, 1]} for n in range(40)]
    outcomes = [row | {"resolved": True, "resolved_to": 1.0} for row in single + paired]
    forecasts = [row | {"forecast": 0.8} for row in single]
    team = {"organization": "Team", "model": "model-a", "forecasts": forecasts}
    for name, content in {"outcomes": {"resolutions": outcomes}, "team": team}.items():
        text = json.dumps({"question_set": "2025-03-02-llm.json", **content})
        (tmp_path / f"{name}.json").write_text(text)
    row = bk.score(tmp_path, platform="forecastbench").rows
    assert row.select("raw_score", "imputed").row(0) == approx((0.04, 0))


def test_any_table_is_imputed_or_discarded():
    answered = {"all": 20, "most": 19, "some": 18}
    rows = [
        {"question": n, "forecaster": name, "p": 0.8, "outcome": 1}
        for name, count in answered.items()
        for n in range(count)
    ]
    result = bk.score(rows, platform="forecastbench")
    assert result.rows["score"].to_list() == approx([0.04, (19 * 0.04 + 0.25) / 20])
    assert result.counts.excluded == {"on_no_board": 18}
    with pytest.raises(bk.UsageError, match="95% of the yes/no questions"):
        bk.score([rows[0], rows[21]], platform="forecastbench")
