"""Forecast rounds, which are the unit of evidence in hubs and scoringutils tables.

A model's errors in one round are alike across locations and horizons, so its questions there are
one cluster.
"""

import polars as pl

from brierkit.readers.infer.given import GivenColumns
from brierkit.readers.layouts._hubs.tasks import run_starts
from brierkit.readers.options import ReadOptions
from brierkit.readers.tables import Sheet, as_text

ROUND_COLUMNS = ("round_id", "reference_date", "origin_date", "forecast_date")
TARGET_DATE = "target_end_date"


def cluster_role(
    sheet: Sheet, rounds: pl.Series | None, reading: ReadOptions
) -> dict[str, pl.Series]:
    """Return the `cluster` role: the round, unless `--col question=` makes questions span rounds.

    Such questions are clustered by the date that they are about, if that helps to identify them.
    """
    named = GivenColumns.of(reading).roles_in(sheet.frame.columns).get("question")
    if rounds is None:
        return {}
    if not named or _same_within(rounds, sheet.frame.select(named)):
        return {"cluster": rounds}
    if TARGET_DATE in named:
        return {"cluster": sheet.frame[TARGET_DATE]}
    return {}


def table_rounds(frame: pl.DataFrame, question: pl.Series) -> pl.Series | None:
    """Return each row's round in a long table, or None if the table has no dates."""
    for name in ROUND_COLUMNS:
        if name in frame:
            return _linked_dates(_text_without_na(frame[name]), question)
    if TARGET_DATE in frame and "horizon" in frame:
        return _rounds_from_horizons(frame[TARGET_DATE], frame["horizon"])
    for name in (TARGET_DATE, "date"):
        if name in frame:
            return _text_without_na(frame[name])
    return None


def _text_without_na(column: pl.Series) -> pl.Series:
    """Convert a column to text, with R's NA as null."""
    return as_text(column).replace("NA", None)


def _same_within(values: pl.Series, keys: pl.DataFrame) -> bool:
    """Tell whether rows with the same keys always have the same value."""
    pairs = keys.select(key=pl.struct(pl.all()), value=values).drop_nulls("value").unique()
    return not pairs["key"].is_duplicated().any()


def _linked_dates(dates: pl.Series, question: pl.Series) -> pl.Series:
    """Give one label, the latest, to all the dates on which one question was answered.

    Teams submit the same round on different days.
    """
    links = pl.DataFrame({"question": question, "date": dates})
    links = links.filter(run_starts(links)).drop_nulls().unique().with_columns(round="date")
    while True:
        spread = links.with_columns(pl.col("round").max().over("question"))
        spread = spread.with_columns(pl.col("round").max().over("date"))
        if spread["round"].equals(links["round"]):
            break
        links = spread
    moved = links.filter(pl.col("date") != pl.col("round")).unique("date")
    return dates.replace(moved["date"], moved["round"]) if moved.height else dates


def _rounds_from_horizons(target_dates: pl.Series, horizons: pl.Series) -> pl.Series:
    """Number the rounds by counting target dates back, one for each step of the horizon."""
    date = _text_without_na(target_dates).rank("dense").cast(pl.Int64)
    step = as_text(horizons).str.extract(r"(-?\d+)").cast(pl.Int64, strict=False).rank("dense")
    number = date - step.cast(pl.Int64).fill_null(1) + 1
    return ("round " + number.cast(pl.String)).alias(f"{target_dates.name}+{horizons.name}")
