"""A hubverse hub: `model-output/<model>/` files, scored against `target-data/`."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from brierkit.errors import (
    SHOWN_PROBLEMS,
    InputError,
    InvalidRowsError,
    Problem,
    UsageError,
    listing,
    quote,
)
from brierkit.readers.filters import kept_rows
from brierkit.readers.layouts import Export, File, ReadOptions, Sheet, Table
from brierkit.readers.layouts._exports import row_count_note
from brierkit.readers.layouts._hubs.config import Config, model_output_folder
from brierkit.readers.layouts._hubs.observations import Choice, observed
from brierkit.readers.layouts._hubs.rounds import ROUND_COLUMNS, cluster_role
from brierkit.readers.layouts._hubs.tasks import (
    files_under,
    folders_below,
    has_header,
    stack_with_text_ids,
    task_ids,
    with_partitions,
)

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
MEAN = "mean"  # the one output type that has no rule here


def recognises(files: Sequence[File]) -> bool:
    """Tell whether any file lies in a hub's `model-output` or `hub-config` folder."""
    return bool(files_under(files, "model-output") or files_under(files, "hub-config"))


def read(files: Sequence[File], reading: ReadOptions) -> Export:
    """Read the forecasts of one output type and target, and join their observations."""
    folder = model_output_folder(files)
    outputs = [file for file in files_under(files, folder) if _is_model_output(file)]
    if not outputs:
        if any(file.stem == "tasks" for file in files_under(files, "hub-config")):
            raise InputError(f"This hub has no forecasts in its folder {quote(folder)}.")
        return Export([])
    config = Config.of(files)
    sheet = stack_with_text_ids([_model_output(file, folder) for file in outputs], "value")
    tasks = [name for name in sheet.frame.columns if name not in FIXED]
    wanted = pl.Series(kept_rows([Table.of(sheet, p="value")], reading.where)[0])
    means = wanted & (sheet.frame["output_type"] == MEAN)
    invalid = wanted & ~sheet.frame["output_type"].is_in([*ROLES, MEAN])
    if invalid.any() and not reading.skip_invalid:
        raise _unknown_types(sheet.filter(invalid))
    choice = _choice(sheet.frame, wanted, config, reading)
    if (means | invalid).any():
        sheet = sheet.filter(~(means | invalid))
    outcome = observed(files, sheet, tasks, choice)

    round_column = next((n for n in (*config.round_columns, *ROUND_COLUMNS) if n in tasks), None)
    if round_column:
        rounds = sheet.frame[round_column]
    else:
        rounds = _rounds_in_file_names(sheet, outputs, folder)
        if sheet.frame.select(*tasks, rounds).unique().select(tasks).is_duplicated().any():
            sheet = replace(sheet, frame=sheet.frame.with_columns(rounds))
            tasks.append(rounds.name)  # the same task is a new question in each round

    roles: dict[str, pl.Expr | pl.Series] = {**ROLES[choice.output_type]}
    if choice.output_type == "cdf":
        tasks.append("output_type_id")
    elif choice.order:
        roles["options"] = pl.lit(choice.order)
    roles["question"] = task_ids(sheet.frame, tasks)
    roles |= cluster_role(sheet, rounds, reading)
    table = Table.of(sheet, forecaster="model_id", outcome=outcome, **roles)
    root = f"/{outputs[0].name}".rpartition(f"/{folder}/")[0] + "/"
    # What else lies among the forecasts stays unclaimed, so that a note names it.
    strays = set(files_under(files, folder)) - set(outputs)
    inside = [file for file in files if file.member and f"/{file.name}".startswith(root)]
    claimed = [file for file in inside if file not in strays]
    excluded = {"other_kind": int(means.sum()), "invalid": int(invalid.sum())}
    notes = row_count_note(
        excluded["other_kind"], "mean_rows", "Left out {} of means, which have no rule."
    )
    return Export(claimed, [table.knowing(unit="fraction")], notes=notes, excluded=excluded)


def _is_model_output(file: File) -> bool:
    """Tell whether a file has an output type, as a column or a partition."""
    if file.suffix == ".md":  # a README, whose tables are examples
        return False
    return has_header(file, "output_type") or "/output_type=" in file.name


def _model(file: File, folder: str) -> str:
    """Return the name of the model's folder, which lies above any partitions."""
    return next(iter(folders_below(file, folder)), folder)


def _model_output(file: File, folder: str) -> Sheet:
    """Return a file's rows, with its partitions and its `model_id` as columns."""
    sheet = with_partitions(file, folder)
    sheet.column("output_type_id")
    frame = sheet.frame.rename({sheet.column("value"): "value"})
    in_own_folder = bool(folders_below(file, folder)) and "=" not in _model(file, folder)
    if in_own_folder or "model_id" not in frame:
        frame = frame.with_columns(model_id=pl.lit(_model(file, folder)))
    return replace(sheet, frame=frame)


def _rounds_in_file_names(sheet: Sheet, outputs: Sequence[File], folder: str) -> pl.Series:
    """Return each row's round, from file names of the form `<round>-<model>`."""
    rounds = {file.name: file.stem.removesuffix(f"-{_model(file, folder)}") for file in outputs}
    return sheet.places["file"].replace(rounds).alias("round_id")


def _unknown_types(rows: Sheet) -> InvalidRowsError:
    """Build the error for rows whose output type the hubverse does not define."""
    remedy = f"It is one of {', '.join([*ROLES, MEAN])}."
    shown = rows.places.select("file", "row", rows.frame["output_type"]).head(SHOWN_PROBLEMS)
    problems = [
        Problem(file, row, "output_type", cell, "is no output type", remedy)
        for file, row, cell in shown.iter_rows()
    ]
    return InvalidRowsError(rows.frame.height, problems)


def _choice(frame: pl.DataFrame, wanted: pl.Series, config: Config, reading: ReadOptions) -> Choice:
    """Return the one output type and target that --where leaves. Scores of several do not mix."""
    if not wanted.any():
        raise UsageError(f"No forecast passes every --where: {listing(reading.where)}.")
    targets = ("target",) if reading.format_1 else config.target_columns
    keys = ["output_type", *(name for name in targets if name in frame)]
    present = frame.select(keys).filter(wanted).unique().sort(keys)
    found = present.filter(pl.col("output_type").is_in(list(ROLES)))
    if found.is_empty():
        raise UsageError(
            f"Output type {quote(present[0, 0])} has no rule here. Choose from {', '.join(ROLES)}."
        )
    if found.height > 1:
        by_target = found["output_type"].is_duplicated().any()
        offers = [_offer(row, by_target) for row in found.head(20).iter_rows(named=True)]
        problem = "This hub has several targets or output types. Choose one:"
        raise UsageError("\n  ".join([problem, *offers]))
    target = found.row(0, named=True)
    output_type = target.pop("output_type")
    return Choice(output_type, target, config.order(output_type, target))


def _offer(row: dict[str, str], by_target: bool) -> str:
    """Return the options that choose one output type and, where that is not enough, its target."""
    offer = f"--where output_type={row.pop('output_type')}"
    if by_target:
        return offer + "".join(f' --where "{name}={value}"' for name, value in row.items())
    return f"{offer}  ({', '.join(row.values())})" if row else offer
