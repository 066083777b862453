"""Figures that others have published for real forecasts."""

import numpy as np
import polars as pl
import pytest
from pytest import approx

import brierkit as bk
from brierkit import rules


def forecasts(shared, name, order):
    """The published row of each model and target, with its outcomes and rows of values."""
    folder = shared / "scoringutils"
    table = pl.read_csv(folder / name, infer_schema_length=None).drop_nulls("model").sort(order)
    wide = table.group_by("model", "target_type", "location", "target_end_date", "horizon").agg(
        pl.col("observed").first(), "predicted"
    )
    for row in pl.read_csv(folder / "published_scores.csv").iter_rows(named=True):
        own = wide.filter(model=row["model"], target_type=row["target_type"])
        yield row, own["observed"], own["predicted"].to_list()


def test_wis_and_its_parts(shared):
    levels = [0.01, 0.025, *np.arange(1, 20) * 0.05, 0.975, 0.99]
    for row, y, quantiles in forecasts(shared, "example_quantile.csv.gz", "quantile_level"):
        expected = [
            row[name] for name in ("wis", "dispersion", "underprediction", "overprediction")
        ]
        assert np.mean(rules.wis(y, quantiles, levels, parts=True), axis=1) == approx(expected)


def test_sample_crps(shared):
    for row, y, members in forecasts(shared, "example_sample_continuous.csv.gz", "sample_id"):
        assert rules.crps_ensemble(y, members).mean() == approx(row["sample_crps"])


@pytest.mark.parametrize(
    ("lead", "brier", "skill", "uncertainty"),
    [(24, 0.144, 0.194, 0.179), (48, 0.178, 0.047, 0.187)],
)
def test_rain_in_tampere(shared, lead, brier, skill, uncertainty):
    days = pl.read_csv(shared / "tampere" / "pop.csv").drop_nulls(["obs", f"p{lead}_cat0"])
    y, p = days["obs"] > 0.2, 1 - days[f"p{lead}_cat0"]
    found = bk.brier_score(y, p), bk.brier_skill_score(y, p), bk.decompose(y, p).uncertainty
    assert found == approx((brier, skill, uncertainty), abs=5e-4)


def test_world_cup(shared):
    """Against figures worked out for the collection, since the forecaster published none."""
    matches = pl.read_csv(
        shared / "fivethirtyeight" / "world_cup_matches_men.csv", infer_schema_length=None
    )
    p = matches["prob1", "probtie", "prob2"]
    y = matches["probtie_outcome"] + 2 * matches["prob2_outcome"]
    found = bk.brier_score(y, p), rules.rps(y, p).mean(), bk.log_score(y, p)
    assert found == approx((0.537532, 0.408029, 0.899169), abs=1e-6)
