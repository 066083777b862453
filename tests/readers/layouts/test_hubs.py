import json

import polars as pl
import pytest
from pytest import approx

import brierkit as bk

PARTS = ["overprediction", "underprediction", "dispersion"]


def test_scoringutils_published_scores(shared):
    folder = shared / "scoringutils"
    published = pl.read_csv(folder / "published_scores.csv").sort("target_type", "model")
    wis = bk.score(folder / "example_quantile.csv.gz", by="target_type")
    assert wis.rows.select("score", *PARTS).to_numpy() == approx(
        published.select("wis", *PARTS).to_numpy(), abs=1e-5
    )
    assert (wis.rows["n"].sum(), wis.counts.excluded) == (887, {"blank": 144})
    crps = bk.score(folder / "example_sample_continuous.csv.gz", by="target_type").rows["score"]
    assert crps.to_list() == approx(published["sample_crps"].to_list(), abs=1e-5)


@pytest.mark.parametrize(
    ("name", "options", "expected"),
    [
        ("binary", {}, 0.246016),
        ("nominal", {}, 0.382412),
        ("ordinal", {"rule": "rps", "options": "low,medium,high"}, 0.192847),
    ],
)
def test_scoringutils_probabilities(shared, name, options, expected):
    result = bk.score(
        shared / f"scoringutils/example_{name}.csv", forecaster="UMass-MechBayes", **options
    )
    assert result.rows["score"][0] == approx(expected, abs=1e-6)


def test_tampere_rps(shared):
    table = pl.read_csv(shared / "tampere/pop.csv")
    table = table.with_columns(
        outcome=(pl.col("obs") > 0.2).cast(int) + (pl.col("obs") > 4.4).cast(int)
    )
    card = bk.score(table, columns={"p": "p24_*", "outcome": "outcome"}, rule="rps-normalized").rows
    assert card.select("score", "skill", "n").row(0) == approx((0.090968, 0.221701, 346), abs=1e-6)


def test_hubverse_published_scores(shared):
    def scores(kind, **options):
        rows = bk.score(shared / "hubverse/hub", where=f"output_type={kind}", **options).rows
        return rows.sort("forecaster", maintain_order=True)["score"].to_list()

    assert scores("quantile") == approx([329.4545, 315.2393, 227.9527], abs=1e-4)
    assert scores("median") == approx([401.875, 416.375, 277.0])
    assert scores("sample") == approx([351.5887, 347.1502, 247.3640], abs=1e-4)
    pmf = pl.read_csv(shared / "hubverse/published_pmf_scores.csv", infer_schema=False).sort(
        "model_id", "location"
    )
    for rule, column in [("rps", "rps"), ("log", "log_score")]:
        assert scores("pmf", rule=rule, by="location") == approx([float(x) for x in pmf[column]])


def test_a_table_as_r_writes_it(tmp_path):
    (tmp_path / "long.csv").write_text(
        '"","model","location","quantile_level","predicted","observed"\n'
        '"1","m","NA",0.25,52,55\n"2","m","NA",0.5,54,55\n"3","m","NA",0.75,58,55\n"4",NA,"DE",NA,NA,9\n'
    )
    result = bk.score(tmp_path / "long.csv")
    assert (result.rows["score"][0], result.counts.excluded) == (approx(4 / 3), {"blank": 1})


@pytest.fixture
def hub(tmp_path):
    pmf = {"output_type_id": {"required": ["low", "mid", "high"]}}
    task = {
        "output_type": {"pmf": pmf},
        "target_metadata": [{"target_keys": {"target": "level"}, "target_type": "ordinal"}],
    }
    files = {
        "hub-config/tasks.json": json.dumps({"rounds": [{"model_tasks": [task]}]}),
        "model-output/team-a/2025-01-04-team-a.csv": (
            "location,target,output_type,output_type_id,value\n"
            "01,cases,quantile,0.25,52\n01,cases,quantile,0.5,54\n01,cases,quantile,0.75,58\n"
            "02,cases,quantile,0.5,1\n01,cases,cdf,50,0.2\n01,cases,cdf,60,0.9\n"
            "01,level,pmf,high,0.2\n01,level,pmf,low,0.5\n01,level,pmf,mid,0.3\n"
        ),
        "target-data/oracle-output.csv": (
            "location,target,output_type,output_type_id,oracle_value,as_of\n"
            "01,cases,quantile,NA,40,2025-01-10\n01,cases,quantile,NA,55,2025-02-01\n"
            "01,cases,cdf,50.0,0,2025-02-01\n01,cases,cdf,60.0,1,2025-02-01\n"
            "01,level,pmf,low,1,2025-02-01\n01,level,pmf,mid,0,2025-02-01\n"
        ),
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).write_text(text)
    return tmp_path


@pytest.mark.parametrize(
    ("kind", "options", "expected"),
    [("quantile", {}, 4 / 3), ("pmf", {"rule": "rps"}, 0.29), ("cdf", {}, 0.025)],
)
def test_a_small_hub(hub, kind, options, expected):
    result = bk.score(hub, where=f"output_type={kind}", **options)
    assert result.rows.select("forecaster", "score").rows() == [("team-a", approx(expected))]
    assert result.counts.rows_read == 9


def test_a_hub_asks_which_output_type(hub):
    with pytest.raises(bk.UsageError, match="--where output_type=pmf"):
        bk.score(hub)


def test_a_plain_series_serves_where_there_is_no_oracle(hub):
    (hub / "target-data/oracle-output.csv").unlink()
    with pytest.raises(bk.InputError, match="oracle-output"):
        bk.score(hub, where="output_type=cdf")
    (hub / "target-data/time-series.csv").write_text("location,target,observation\n01,cases,55\n")
    assert bk.score(hub, where="output_type=cdf").rows["score"][0] == approx(0.025)
