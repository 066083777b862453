"""Each export's reader, on many copies of its test file, against loading the files unchecked."""

import json
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from harness import FOLDER, Race

import brierkit as bk

SAMPLES = Path(__file__).resolve().parents[1] / "tests" / "platforms" / "exports"
COPIES = 10_000
# What names a question or a forecast, and so must differ among the copies.
IDS = {
    *("Question title", "question_id", "question", "Question ID", "ifp_id", "forecast_id"),
    *("id", "answer_id", "scoreable_id", "description", "description_with_group"),
}


def renamed(value, copy, key=None):
    if isinstance(value, dict):
        return {name: renamed(item, copy, name) for name, item in value.items()}
    if isinstance(value, list):
        return [renamed(item, copy, key) for item in value]
    if key not in IDS:
        return value
    return value + 1000 * copy if isinstance(value, int) else f"{copy + COPIES}{value}"


def enlarge(source, target):
    if source.suffix == ".json":
        content = json.loads(source.read_text("utf-8"))
        for name, items in content.items():
            if isinstance(items, list):
                content[name] = [item for copy in range(COPIES) for item in renamed(items, copy)]
        target.write_text(json.dumps(content), "utf-8")
        return
    rows = pl.read_csv(source, infer_schema=False)
    rows = pl.select(copy=pl.int_range(COPIES, 2 * COPIES)).join(rows, how="cross")
    ids = (pl.format("{}{}", "copy", name).alias(name) for name in IDS & {*rows.columns})
    rows.with_columns(ids).drop("copy").write_csv(target)


def exports():
    for sample in sorted(SAMPLES.iterdir()):
        (folder := FOLDER / sample.name.replace(".", ", ")).mkdir()
        for file in sample.iterdir() if sample.is_dir() else [sample]:
            enlarge(file, folder / file.name)
        yield folder


def hubs():
    """Ten models' quantiles, as a hub's folder and as scoringutils' one table."""
    levels = pl.DataFrame({"level": np.arange(1, 20) / 20})
    tasks = pl.select(location=pl.int_range(1_000), target=pl.lit("cases"))
    said = tasks.join(levels, how="cross").with_columns(value=200 * pl.col("level"))
    hub, long = FOLDER / "hubverse", FOLDER / "scoringutils"
    for folder in (hub / "target-data", long):
        folder.mkdir(parents=True)
    truth = tasks.with_columns(oracle_value=pl.col("location") % 200)
    truth.write_csv(hub / "target-data" / "oracle-output.csv")
    for model in "abcdefghij":
        (folder := hub / "model-output" / f"team-{model}").mkdir(parents=True)
        rows = said.rename({"level": "output_type_id"}).with_columns(output_type=pl.lit("quantile"))
        rows.write_csv(folder / f"2025-01-04-team-{model}.csv")
    rows = said.join(truth, tasks.columns).join(
        pl.DataFrame({"model": [*"abcdefghij"]}), how="cross"
    )
    names = {"level": "quantile_level", "value": "predicted", "oracle_value": "observed"}
    rows.rename(names).write_csv(long / "forecasts.csv")
    return hub, long


def football():
    rng, folder = np.random.default_rng(0), FOLDER / "football"
    chances = rng.dirichlet([8, 5, 6], 3 * COPIES).T
    odds = {
        f"{book}{side}": 0.95 / c
        for book in ("B365", "PS")
        for side, c in zip("HDA", chances, strict=True)
    }
    folder.mkdir()
    pl.DataFrame(odds).with_columns(
        Div=pl.lit("E0"),
        Date=pl.lit("16/08/2024"),
        HomeTeam=pl.format("Home {}", pl.row_index()),
        AwayTeam=pl.format("Away {}", pl.row_index()),
        FTR=rng.choice([*"HDA"], 3 * COPIES),
    ).write_csv(folder / "E0.csv", float_precision=2)
    return folder


def load(folder):
    for file in folder.rglob("*.csv"):
        pl.read_csv(file, try_parse_dates=True, ignore_errors=True)
    for file in folder.rglob("*.json"):
        json.loads(file.read_bytes())


def races():
    for folder in (*exports(), *hubs(), football()):
        data = bk.read(folder)
        assert data.layout, f"{folder.name} was read as a plain table"
        name = f"read: {folder.name}, {data.counts.rows_read:,} rows"
        yield Race(name, partial(bk.read, folder), {"Polars or json": partial(load, folder)})
