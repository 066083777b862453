"""A hubverse hub: `model-output/<model>/` files, scored against `target-data/`."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import PurePosixPath

import polars as pl

from brierkit.errors import InputError, UsageError, listing, quote
from brierkit.readers.filters import kept_rows
from brierkit.readers.layouts import Export, File, ReadOptions, Sheet, Table
from brierkit.readers.layouts._rounds import ROUND_COLUMNS, cluster_role, table_rounds
from brierkit.readers.layouts.scoringutils import task_ids
from brierkit.readers.tables import as_text

FIXED = ("model_id", "output_type", "output_type_id", "value")
LEVEL = pl.col("output_type_id")
# The roles of a forecast's cells in each output type. A median is its own quantile, and each
# threshold of a CDF is a yes/no question.
ROLES: dict[str, dict[str, pl.Expr]] = {
    "quantile": {"quantile": LEVEL, "value": pl.col("value")},
    "median": {"quantile": pl.lit(0.5), "value": pl.col("value")},
    "sample": {"sample": LEVEL, "value": pl.col("value")},
    "pmf": {"option": LEVEL, "p": pl.col("value")},
    "cdf": {"p": pl.col("value")},
}


def recognises(files: Sequence[File]) -> bool:
    return any("/model-output/" in f"/{file.name}" for file in files)


def read(files: Sequence[File], reading: ReadOptions) -> Export:
    outputs = [file for file in _under(files, "model-output") if "output_type" in file.headers]
    if not outputs:
        return Export([])
    sheet = Sheet.stack([_model_output(file) for file in outputs])
    tasks = [name for name in sheet.frame.columns if name not in FIXED]
    kind, target = _chosen(sheet, reading)
    frame, question = sheet.frame, task_ids(sheet.frame, tasks)
    rounds = _rounds(sheet, outputs, question)
    roles: dict[str, pl.Expr | pl.Series] = {**ROLES[kind], "question": question}
    if kind == "cdf":
        roles["question"] = task_ids(frame, [*tasks, "output_type_id"])
    roles |= cluster_role(sheet, rounds, reading)
    if kind == "pmf" and (order := _ordered_categories(files, target)):
        roles["options"] = pl.lit(order)
    table = Table.of(
        sheet, forecaster="model_id", outcome=_observed(files, frame, tasks, kind), **roles
    )
    root = outputs[0].name.rpartition("model-output/")[0]
    return Export(
        [f for f in files if f.member and f.name.startswith(root)], [table.knowing(unit="fraction")]
    )


def _under(files: Sequence[File], folder: str) -> list[File]:
    return [file for file in files if f"/{folder}/" in f"/{file.name}"]


def _model_output(file: File) -> Sheet:
    """A file's rows with their model. Ids become text, as teams save them in different types."""
    sheet = file.sheet
    value = sheet.column("value")
    sheet.column("output_type_id")
    frame = sheet.frame.with_columns(as_text(column) for column in sheet.frame.drop(value))
    return replace(
        sheet, frame=frame.with_columns(model_id=pl.lit(PurePosixPath(file.name).parent.name))
    )


def _rounds(sheet: Sheet, outputs: Sequence[File], question: pl.Series) -> pl.Series | None:
    """Each row's round: a task id, or else the start of its file's name, `<round>-<model>`."""
    if any(name in sheet.frame for name in ROUND_COLUMNS):
        return table_rounds(sheet.frame, question)
    named = {
        file.name: file.stem.removesuffix(f"-{PurePosixPath(file.name).parent.name}")
        for file in outputs
    }
    return table_rounds(sheet.places.select(round_id=pl.col("file").replace(named)), question)


def _chosen(sheet: Sheet, reading: ReadOptions) -> tuple[str, str | None]:
    """The one output type and target that --where leaves. Scores of several do not mix."""
    keep = kept_rows([Table.of(sheet, p="value")], reading.where)[0]
    keys = [name for name in ("output_type", "target") if name in sheet.frame]
    found = sheet.frame.select(keys).filter(keep).unique().sort(keys)
    if found.is_empty():
        raise UsageError(f"No forecast passes every --where: {listing(reading.where)}.")
    scorable = found.filter(pl.col("output_type").is_in(list(ROLES)))
    if scorable.is_empty():
        raise UsageError(
            f"Output type {quote(found[0, 0])} has no rule here. Choose from {', '.join(ROLES)}."
        )
    if found.height > 1:
        shared = found["output_type"].is_duplicated().any()
        choices = (
            f"--where output_type={row[0]}"
            + (f' --where "target={row[1]}"' if shared else "")
            + (f"  ({row[1]})" if len(row) > 1 and not shared else "")
            for row in scorable.head(20).rows()
        )
        raise UsageError(
            "\n  ".join(["This hub has several targets or output types. Choose one:", *choices])
        )
    return found[0, 0], found[0, 1] if len(keys) > 1 else None


def _observed(files: Sequence[File], frame: pl.DataFrame, tasks: list[str], kind: str) -> pl.Series:
    """What was observed for each forecast row: a number, a category, or 0 or 1."""
    targets = _under(files, "target-data")
    oracles = [file for file in targets if "oracle_value" in file.headers]
    series = [file for file in targets if "observation" in file.headers and kind != "pmf"]
    if not (oracles or series):
        raise InputError(
            "This hub has no target-data/oracle-output file. Give the hub's whole folder."
        )
    sheet = Sheet.stack([file.sheet for file in oracles or series])
    known = pl.DataFrame([as_text(column) for column in sheet.frame])
    value = pl.col("oracle_value" if oracles else "observation").replace("NA", None)
    keys = [name for name in tasks if name in known]
    if not keys:
        raise InputError(f"{sheet.name} shares no column with the forecasts ({listing(tasks)}).")
    threshold = LEVEL.cast(pl.Float64, strict=False).alias("output_type_id")
    if "output_type" in known:
        numeric = ["quantile", "median", "sample", "mean"]
        known = known.filter(pl.col("output_type").is_in(numeric if kind in numeric else [kind]))
    if "as_of" in known:
        known = known.filter(pl.col("as_of").eq_missing(pl.col("as_of").max().over(keys)))
    if kind == "pmf":
        known, value = known.filter(value.cast(pl.Float64, strict=False) == 1), LEVEL
    elif kind == "cdf" and oracles:
        known, frame, keys = (
            known.with_columns(threshold),
            frame.with_columns(threshold),
            [*keys, "output_type_id"],
        )
    known = known.select(*keys, observed=value).drop_nulls("observed").unique(maintain_order=True)
    if (clash := known.filter(known.select(keys).is_duplicated())).height:
        raise InputError(
            f"{sheet.name} has two observations of {quote(task_ids(clash, keys)[0])}. Keep one."
        )
    joined = frame.join(known, on=keys, how="left", nulls_equal=True, maintain_order="left")
    if kind == "cdf" and not oracles:
        return joined.select(
            observed=pl.col("observed").cast(pl.Float64, strict=False) <= threshold
        ).to_series()
    return joined["observed"].alias("oracle_value" if oracles else "observation")


def _ordered_categories(files: Sequence[File], target: str | None) -> list[str] | None:
    config = next((file for file in _under(files, "hub-config") if file.stem == "tasks"), None)
    try:
        for task in (
            t for r in (config.json["rounds"] if config else []) for t in r["model_tasks"]
        ):
            for metadata in task.get("target_metadata", []):
                named = target is None or target in (metadata.get("target_keys") or {}).values()
                if (
                    named
                    and metadata.get("target_type") == "ordinal"
                    and "pmf" in task["output_type"]
                ):
                    return list(map(str, task["output_type"]["pmf"]["output_type_id"]["required"]))
    except (KeyError, TypeError, AttributeError) as error:
        raise InputError(
            f"hub-config/tasks.json does not follow the hubverse schema: {error}."
        ) from None
    return None
