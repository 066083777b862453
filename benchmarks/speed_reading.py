"""`read`, with every check, against Polars loading the same file and checking nothing."""

from functools import partial

import numpy as np
import polars as pl
from harness import FOLDER, Race
from tournaments import saved, table

import brierkit as bk

ROWS = 1_000_000
FORMATS = {"ipc": "Arrow", "ndjson": "JSON Lines", "json": "JSON", "excel": "a workbook"}


def written(name, frame, **dialect):
    frame.write_csv(FOLDER / name, **dialect)
    return FOLDER / name


def ours(path, **options):
    return bk.read(path, **options).counts.rows_used


def load_csv(path, **dialect):
    return pl.read_csv(path, try_parse_dates=True, **dialect).height


def race(name, path, target=None, options=None, **dialect):
    peer = {"Polars": partial(load_csv, path, **dialect)}
    return Race(f"read: {name}", partial(ours, path, **options or {}), peer, target)


def races():
    clean = table(ROWS, 2_000, 100)
    yield race("1M rows, clean CSV", saved(suffix="csv"), 0.5)
    typed = clean.with_columns(
        p=pl.format("{}%", (100 * pl.col("p")).round(1)),
        outcome=pl.col("outcome").replace_strict({0: "No", 1: "Yes"}),
    )
    yield race("1M rows, percent signs and words", written("typed.csv", typed), 0.25)
    dialect = {"separator": ";", "decimal_comma": True}
    european = written("european.csv", clean, datetime_format="%d.%m.%Y %H:%M:%S", **dialect)
    yield race("1M rows, semicolons and day-first dates", european, **dialect)
    yield race("1M questions, CSV", saved(questions=ROWS, suffix="csv"))

    by_option = table(ROWS // 4, 2_000, 100).join(
        pl.DataFrame({"option": list("abcd"), "share": np.array([1, 1, -1, -1]) / 4}), how="cross"
    )
    by_option = by_option.with_columns(p=0.25 + pl.col("p") * pl.col("share"), outcome=pl.lit("a"))
    yield race("1M rows, a row per option", written("options.csv", by_option.drop("share")))

    (FOLDER / "many").mkdir()
    for number, part in enumerate(clean.head(100_000).iter_slices(100)):
        written(f"many/{number}.csv", part)
    peer = {"Polars": partial(load_csv, FOLDER / "many/*.csv")}
    yield Race("read: 1,000 files of 100 rows", partial(ours, FOLDER / "many"), peer)
    peer = {"Polars": lambda: pl.read_parquet(saved()).height}
    yield Race("read: 1M rows, Parquet", partial(ours, saved()), peer)

    some = clean.head(ROWS // 10)
    for suffix, name in FORMATS.items():
        getattr(some, f"write_{suffix}")(path := FOLDER / f"some.{suffix}")
        peer = {
            "Polars": partial(lambda read, at: read(at).height, getattr(pl, f"read_{suffix}"), path)
        }
        yield Race(f"read: 100,000 rows, {name}", partial(ours, path), peer)
    frame = clean.to_pandas()
    peer = {"Polars": lambda: pl.from_pandas(frame).height}
    yield Race("read: 1M rows, a pandas frame", partial(ours, frame), peer)
