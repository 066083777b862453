"""In hubs and scoringutils tables, a round is one piece of evidence."""

from datetime import date, timedelta

import polars as pl
import pytest

import brierkit as bk

FIRST = date(2025, 1, 6)


def long_table():
    """Three weekly rounds. One team submits a day early, and alone covers Italy."""
    rows = [
        {
            "model": model,
            "location": location,
            "forecast_date": str(FIRST + timedelta(7 * week - early)),
            "horizon": horizon,
            "target_end_date": str(FIRST + timedelta(7 * (week + horizon))),
            "quantile_level": 0.5,
            "predicted": 10.0 + early,
            "observed": week + horizon,
        }
        for model, early, locations in [("monday", 0, ["DE"]), ("sunday", 1, ["DE", "IT"])]
        for week in range(3)
        for location in locations
        for horizon in (1, 2)
    ]
    return pl.DataFrame(rows)


def cluster_sizes(source, **options):
    questions = bk.read(source, **options).questions
    return sorted(questions["cluster"].drop_nulls().value_counts()["count"])


@pytest.mark.parametrize("dropped", [[], ["forecast_date"]])
def test_a_round_spans_locations_horizons_and_days_of_submission(dropped):
    assert cluster_sizes(long_table().drop(dropped)) == [4, 4, 4]


def test_a_named_cluster_replaces_the_round():
    assert cluster_sizes(long_table(), columns={"cluster": "location"}) == [6, 6]
    assert cluster_sizes(long_table(), columns={"cluster": ""}) == []


def test_questions_that_span_rounds_are_clustered_by_target_date():
    columns = {"question": "location+target_end_date", "time": "forecast_date"}
    assert cluster_sizes(long_table(), columns=columns) == [2, 2, 2, 2]


def test_a_hub_without_a_round_column_takes_rounds_from_file_names(tmp_path):
    (tmp_path / "target-data").mkdir()
    (tmp_path / "target-data/time-series.csv").write_text("week,observation\n1,5\n2,6\n3,7\n")
    (tmp_path / "model-output/team-a").mkdir(parents=True)
    for name, weeks in [("early", [1, 2]), ("late", [3])]:
        rows = "".join(f"{week},median,NA,5\n" for week in weeks)
        path = tmp_path / f"model-output/team-a/{name}-team-a.csv"
        path.write_text("week,output_type,output_type_id,value\n" + rows)
    assert bk.read(tmp_path).questions["cluster"].to_list() == ["early", "early", "late"]


def test_real_rounds(shared):
    hub = bk.read(shared / "hubverse/hub", where="output_type=quantile")
    assert set(hub.questions["cluster"]) == {"2022-11-19", "2022-12-17"}
    assert hub.roles["cluster"] == "reference_date"
    table = bk.read(shared / "scoringutils/example_quantile.csv.gz")
    assert table.questions["cluster"].drop_nulls().n_unique() == 11
