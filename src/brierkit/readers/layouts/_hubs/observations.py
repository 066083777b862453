"""A hub's `target-data`, joined to its forecasts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import polars as pl

from brierkit.errors import InputError, listing, quote
from brierkit.readers.files.sources import File
from brierkit.readers.layouts._hubs.rounds import ROUND_COLUMNS
from brierkit.readers.layouts._hubs.tasks import (
    MISSING,
    check_dates,
    files_under,
    has_header,
    stack_with_text_ids,
    task_ids,
    with_partitions,
)
from brierkit.readers.tables import Sheet, as_text

FOLDER = "target-data"
NUMERIC_TYPES = ("quantile", "median", "sample", "mean")  # they share their observations
TARGET_DATES = ("target_end_date", "target_date")
ID = "output_type_id"
# If fewer of the dates that several rounds observe get one value, the value depends on the round.
AGREEING_SHARE = 0.9


@dataclass(frozen=True)
class Choice:
    """What is to be scored: one output type of one target."""

    output_type: str
    target: Mapping[str, str]  # by task id
    order: list[str] | None  # of its categories or thresholds


def observed(
    files: Sequence[File], outputs: Sheet, tasks: Sequence[str], choice: Choice
) -> pl.Series:
    """Return what was observed for each forecast row: a number, a category, or yes or no."""
    sheet, value = _target_data(files, choice.output_type)
    sheet, forecasts = _with_target_date(sheet, tasks), outputs.frame
    for name in tasks:
        if name.endswith("date"):
            check_dates([outputs, sheet], name)
    _check_targets(sheet, forecasts, choice)
    keys = [name for name in tasks if name in sheet.frame]
    if not keys:
        raise InputError(f"{sheet.name} shares no column with the forecasts ({listing(tasks)}).")
    _check_horizons(sheet.name, forecasts, tasks, keys, choice)
    known = _rows_about(sheet.frame, choice).with_columns(observed=pl.col(value))
    if "as_of" in known:
        version = pl.col("as_of").replace(MISSING, None)
        known = known.filter(version.eq_missing(version.max().over(keys)))

    is_oracle = value == "oracle_value"
    if choice.output_type == "pmf":
        happened = pl.col(value).cast(pl.Float64, strict=False) == 1
        known = known.filter(happened).with_columns(observed=pl.col(sheet.column(ID)))
    elif choice.output_type == "cdf" and is_oracle:
        keys.append(sheet.column(ID))
    known = known.select(*keys, "observed").drop_nulls("observed").unique(maintain_order=True)
    _check_unique(sheet.name, known, keys, tasks)
    joined = forecasts.select(keys).join(known, on=keys, how="left", maintain_order="left")
    found = joined["observed"].alias(value)
    if choice.output_type in NUMERIC_TYPES and found.has_nulls():
        found = found.fill_null(_observed_in_other_rounds(forecasts, known, keys))
    if choice.output_type == "cdf" and not is_oracle:
        chosen = forecasts.select(_is_about(forecasts, choice)).to_series()
        return _at_or_below(found, forecasts[ID], chosen, choice.order)
    return found


def _observed_in_other_rounds(
    forecasts: pl.DataFrame, known: pl.DataFrame, keys: Sequence[str]
) -> pl.Series:
    """Return what was observed on each forecast's target date, under any round and horizon.

    A hub may repeat each observation for only some of the horizons that it is the answer to. The
    result is null unless those repeats agree, since a change or a running total depends on the
    round.
    """
    nothing = pl.Series(dtype=pl.String).clear(forecasts.height)
    subject = [key for key in keys if key not in ("horizon", *ROUND_COLUMNS)]
    if len(subject) == len(keys) or not any(key in TARGET_DATES for key in subject):
        return nothing
    value = pl.col("observed")
    dates = known.group_by(subject).agg(
        value.first(), _repeated=pl.len() > 1, _agree=value.n_unique() == 1
    )
    agree = dates.filter("_repeated")["_agree"]
    if agree.is_empty() or agree.sum() < AGREEING_SHARE * len(agree):
        return nothing
    agreed = dates.filter("_agree")
    joined = forecasts.select(subject).join(agreed, on=subject, how="left", maintain_order="left")
    return joined["observed"]


def _target_data(files: Sequence[File], output_type: str) -> tuple[Sheet, str]:
    """Return the oracle output or else the time series, and the name of its column of values."""
    sources = {"oracle-output": "oracle_value"}
    if output_type != "pmf":  # a series does not say which category happened
        sources["time-series"] = "observation"
    data = files_under(files, FOLDER)
    for name, value in sources.items():
        named = [f for f in data if f.stem == name] + files_under(data, name)
        if some := [file for file in named or data if has_header(file, value)]:
            sheet = stack_with_text_ids([with_partitions(file, FOLDER) for file in some], value)
            values = as_text(sheet.frame[value]).replace(MISSING, None)
            return replace(sheet, frame=sheet.frame.with_columns(values)), value
    raise InputError(_what_is_missing(data, output_type))


def _what_is_missing(data: Sequence[File], output_type: str) -> str:
    """Say which file to add. Many hubs keep their observations elsewhere, or in their own form."""
    problem = f"This hub has no {FOLDER}/oracle-output file"
    if data:
        names = sorted((file.name for file in data), key=len)
        problem += f", and its other target data ({listing(names, 3)}) cannot take its place."
    else:
        problem += ". Give the hub's whole folder, if you gave a part."
    if output_type == "pmf":
        name, columns = "oracle-output", "'output_type_id', and 'oracle_value' (1 if it happened)"
    else:
        name, columns = "time-series", "and 'observation'"
    return (
        f"{problem} Save the observations as {FOLDER}/{name}.csv, with the columns that say what "
        f"was observed, named as in the forecasts (such as 'location' and 'target_end_date'), "
        f"{columns}."
    )


def _with_target_date(sheet: Sheet, tasks: Sequence[str]) -> Sheet:
    """Rename `date`, as older time series call the target date, to the forecasts' name for it."""
    name = next((name for name in TARGET_DATES if name in tasks), None)
    if name is None or name in sheet.frame or "date" in tasks:
        return sheet
    return replace(sheet, frame=sheet.frame.rename({"date": name}, strict=False))


def _of_same_type(frame: pl.DataFrame, output_type: str) -> pl.Expr:
    """Select the rows whose output type shares its observations with this one."""
    if "output_type" not in frame:
        return pl.lit(True)
    types = NUMERIC_TYPES if output_type in NUMERIC_TYPES else [output_type]
    return pl.col("output_type").is_in(types)


def _is_about(frame: pl.DataFrame, choice: Choice) -> pl.Expr:
    """Select the rows of the chosen output type and target."""
    same_target = [pl.col(name) == value for name, value in choice.target.items() if name in frame]
    return pl.all_horizontal(_of_same_type(frame, choice.output_type), *same_target)


def _rows_about(frame: pl.DataFrame, choice: Choice) -> pl.DataFrame:
    """Return the rows of the chosen output type and target."""
    return frame.filter(_is_about(frame, choice))


def _check_targets(sheet: Sheet, forecasts: pl.DataFrame, choice: Choice) -> None:
    """Raise if the observations could be those of another target."""
    unnamed = [name for name in choice.target if name not in sheet.frame]
    if not unnamed:
        return
    named = {name: value for name, value in choice.target.items() if name in sheet.frame}
    candidates = _rows_about(forecasts, replace(choice, target=named))
    for name in unnamed:
        if candidates[name].n_unique() > 1:
            raise InputError(
                f"{sheet.name} does not say which of {listing(sorted(set(candidates[name])))} it "
                f"observes. Add a column {quote(name)} to it."
            )


def _check_horizons(
    name: str, forecasts: pl.DataFrame, tasks: Sequence[str], keys: Sequence[str], choice: Choice
) -> None:
    """Raise if forecasts for several horizons would all be scored against one observation."""
    timing = ("horizon", *TARGET_DATES)
    if "horizon" not in tasks or any(key in timing for key in keys):
        return
    others = [task for task in tasks if task not in timing]
    distinct = _rows_about(forecasts, choice).select(*others, "horizon").unique()
    if not distinct.select(others).is_duplicated().any():
        return
    if dates := [task for task in tasks if task in TARGET_DATES]:
        remedy = f"Name its column of dates {quote(dates[0])}."
    else:
        unshared = [task for task in tasks if task not in keys]
        remedy = (
            f"Give it the columns {listing(unshared)} and a row for each task, or give both it "
            "and the forecasts a column 'target_end_date'."
        )
    raise InputError(f"{name} does not say which horizon each observation is for. {remedy}")


def _check_unique(
    name: str, known: pl.DataFrame, keys: Sequence[str], tasks: Sequence[str]
) -> None:
    """Raise if one task has two different observations."""
    clash = known.filter(known.select(keys).is_duplicated())
    if clash.is_empty():
        return
    remedy = "Keep one."
    if unshared := [task for task in tasks if task not in keys]:
        remedy = f"Keep one, or add the column that tells them apart ({listing(unshared)})."
    raise InputError(f"{name} has two observations of {quote(task_ids(clash, keys)[0])}. {remedy}")


def _at_or_below(
    found: pl.Series, thresholds: pl.Series, chosen: pl.Series, order: list[str] | None
) -> pl.Series:
    """Compare observations with thresholds: as numbers, as dates, or by the hub's own order."""
    pairs = pl.DataFrame({"found": found, "threshold": thresholds})
    places = {label: place for place, label in enumerate(order or [])}
    scales = (
        pl.all().cast(pl.Float64, strict=False),
        pl.all().str.to_date("%Y-%m-%d", strict=False),
        pl.all().replace_strict(places, default=None, return_dtype=pl.Int64),
    )
    below = pl.Series(found.name, dtype=pl.Boolean).clear(len(found))
    for scale in scales:
        placed = pairs.select(scale)
        below = below.fill_null(placed["found"] <= placed["threshold"])
        unplaced = pairs.filter(chosen & found.is_not_null() & below.is_null())
        if unplaced.is_empty():
            return below
    observation, threshold = unplaced.row(0)
    raise InputError(
        f"The observation {quote(observation)} cannot be compared with the threshold "
        f"{quote(threshold)}. Add the hub's target-data/oracle-output file."
    )
