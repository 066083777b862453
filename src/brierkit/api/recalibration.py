"""The result of `recalibrate`, and the files that it reads and writes."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from brierkit.analyses.recalibration import (
    RecalibrationFacts,
    RecalibrationOptions,
    aligned,
    recalibrate_prepared,
)
from brierkit.analyses.recalibration.maps import RecalibrationMap
from brierkit.api.loading import ExecutionOptions, load, load_with_protocol
from brierkit.api.result import Result
from brierkit.arrays import Floats
from brierkit.data import Forecasts, Note, plural
from brierkit.engine import Protocol, prepare
from brierkit.engine.batches import matrix
from brierkit.errors import InputError, UsageError, listing, quote
from brierkit.files import check_target, replacing
from brierkit.readers import ReadOptions
from brierkit.readers.files.sources import File, expand
from brierkit.views.formats import spreadsheet_safe

COLUMN = "p_recalibrated"
KEPT_ROLES = ("p", "probabilities", "forecaster")
SUFFIXES = (".csv", ".parquet")
GUARDED_NUMBER = r"^'([+-][0-9.,]+(?:[eE][+-]?[0-9]+)?%?)$"


@dataclass(frozen=True, repr=False, eq=False)
class Recalibration(Result):
    """A `Result` that also has the fitted `map`, to `apply` or `save`."""

    @property
    def map(self) -> RecalibrationMap:
        """The maps, each fitted to all of its row's forecasts."""
        assert isinstance(self.facts, RecalibrationFacts)
        return self.facts.map

    def apply(self, p: Any, forecaster: str | None = None) -> Floats:
        """Map new probabilities. `forecaster` names the map, if there are several."""
        return self.map.apply(p, forecaster)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the map as JSON."""
        self.map.save(path)


def run_recalibration(source: object, keywords: Mapping[str, Any]) -> Recalibration:
    """Fit or load a map, judge it, and write the files that were asked for."""
    options = RecalibrationOptions.from_keywords(keywords)
    save, output = _path("--save", options.save), _path("--output", options.output)
    for target in filter(None, (save, output)):  # a mistyped name should fail before the slow part
        check_target(target)
    if output and output.suffix.lower() not in SUFFIXES:
        raise UsageError(f"--output must end in {' or '.join(SUFFIXES)}, unlike {quote(output)}.")
    if save and output and save.expanduser().resolve() == output.expanduser().resolve():
        raise UsageError("--save and --output name the same file. Give each its own.")
    saved = options.map if isinstance(options.map, RecalibrationMap) else None
    if saved is None and (path := _path("--map", options.map)):
        saved = RecalibrationMap.load(path)
    if source is None or (isinstance(source, list) and not source):
        if saved is None or options.apply is None:
            raise UsageError("Give forecasts with outcomes to learn from, or --map and --apply.")
        source = options.apply

    reading = ReadOptions.from_keywords(keywords)
    data = None
    if saved and output and keywords.get("plan") is None:  # these need have no outcomes yet
        protocol, execution = (
            Protocol.from_keywords(keywords),
            ExecutionOptions.from_keywords(keywords),
        )
        data = load(source, reading, execution, protocol, unfinished=True)
    if data is None or not data.counts.rows_used:
        data, protocol = load_with_protocol(source, keywords)
    if output and protocol.by:
        raise UsageError(
            "--output cannot choose among the maps of --by groups. Drop --by, or fit one group "
            "with --where and copy that group's table with --apply."
        )
    if saved and len(protocol.forecaster) == 1 and data.forecasters.is_null().all():
        # The table names nobody, so --forecaster says whose map to use.
        saved = replace(saved, maps={"": saved.choose(protocol.forecaster[0])})
        protocol = replace(protocol, forecaster=())
    result = Recalibration.of(recalibrate_prepared(prepare(data, protocol), options, saved))

    notes = []
    if output:
        table = source if options.apply is None else options.apply
        notes.append(_write_copy(table, output, result.map, reading, data))
    if save:
        result.save(save)
        notes.append(Note("map_saved", f"Wrote the map to {quote(save)}."))
    return replace(result, notes=[*result.notes, *notes])


def _path(flag: str, value: object) -> Path | None:
    if value is None:
        return None
    if not isinstance(value, str | os.PathLike):
        raise UsageError(f"{flag} takes the path of a file.")
    return Path(value)


def _write_copy(
    source: object, output: Path, maps: RecalibrationMap, reading: ReadOptions, fitted: Forecasts
) -> Note:
    """Copy a table with its recalibrated probabilities added, and say what was written."""
    if not maps.maps:
        raise InputError("No forecast has an outcome yet, so there is no map to apply.")
    files = [] if isinstance(source, Forecasts) else expand(source, "the table", reading)
    if len(files) != 1:
        raise UsageError("--output copies one table. Name it with --apply FILE.")
    columns = fitted.roles.get("p", "").split(",")
    if len(columns) > 1 and set(columns) <= set(files[0].sheet.frame.columns):
        raise InputError(
            f"{files[0].sheet.name} has a column for each of several forecasters, and one "
            "can be recalibrated at a time. Choose it with --col p=COLUMN."
        )
    sheet, data = files[0].sheet, _read_new(files[0], reading, fitted)
    if data.forecasts.is_empty():
        raise InputError(f"{sheet.name} has no forecasts. Name their column with --col p=COLUMN.")
    if data.layout or data.forecasts["row"].is_duplicated().any() or "option" in data.roles:
        raise InputError(
            f"{sheet.name} does not have one forecast in each row, so no column can be added. "
            "Give a plain table with a column for the probability, or one for each option."
        )
    added = _mapped(data, maps)
    if taken := [name for name in added.columns if name in sheet.frame]:
        raise InputError(f"{sheet.name} has a column {quote(taken[0])} already. Rename it.")
    added = added.with_columns(row=data.forecasts["row"])
    added = sheet.places.select("row").join(added, "row", "left", maintain_order="left").drop("row")
    table = sheet.frame.hstack(added)
    with replacing(output) as scratch:
        if output.suffix.lower() == ".csv":
            # Cells were read as text, but -3.5 is no formula and must stay a number.
            unguarded = pl.col(pl.String).str.replace(GUARDED_NUMBER, "${1}")
            spreadsheet_safe(table).with_columns(unguarded).write_csv(scratch)
        else:
            table.write_parquet(scratch)
    message = f"Wrote {plural(table.height, 'row')} to {quote(output)}, with {COLUMN}."
    if blank := added.to_series().null_count():
        message += f" It is blank in {blank:,}, which have no forecast or no map of their own."
    return Note("applied", message)


def _read_new(file: File, reading: ReadOptions, fitted: Forecasts) -> Forecasts:
    """Read a table that may have no outcomes. Columns that it shares keep their roles."""
    headers = set(file.sheet.frame.columns)
    given = dict(entry.partition("=")[::2] for entry in reading.columns)
    roles = {role: column for role, column in fitted.roles.items() if role in KEPT_ROLES}
    columns = tuple(
        f"{role}={column}"
        for role, column in (roles | given).items()
        if not column or headers.issuperset(column.replace("+", ",").split(","))
    )
    reading = replace(reading, columns=columns, questions=None, where=())
    return load([file], reading, ExecutionOptions(rows_in_memory=2**32), unfinished=True)


def _mapped(data: Forecasts, maps: RecalibrationMap) -> pl.DataFrame:
    """Recalibrate each forecast: one column for yes/no, or one for each option."""
    forecasts, lists = data.forecasts, data.questions["options"]
    yes_no = bool((data.questions["kind"] == "binary").all())
    labels: tuple[str, ...] = ()
    if yes_no:
        names, p = [COLUMN], forecasts["p"].to_numpy()
    elif lists.has_nulls() or not (lists == lists.head(1)).all():
        raise InputError("A table that is copied needs the same options in every row.")
    else:
        labels = tuple(lists[0])
        names = [f"{COLUMN}_{label}" for label in labels]
        p = matrix(forecasts["values"], len(labels))

    mapped = np.full(p.shape, np.nan)
    groups = forecasts.select("forecaster").with_row_index().group_by("forecaster").agg("index")
    for code, chosen in groups.iter_rows():
        if found := maps.for_forecaster(data.forecasters[code]):
            mapped[..., chosen] = aligned(found, maps, labels, yes_no)(p[..., chosen])
    if np.isnan(mapped).all():
        raise InputError(
            f"The maps are for {listing(list(maps.maps), 5)}, and no row of the table names one as "
            "its forecaster. Add a forecaster column, or fit one map with --pooled and no --by."
        )
    return pl.DataFrame(dict(zip(names, np.atleast_2d(mapped), strict=True)), nan_to_null=True)
