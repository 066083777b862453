"""The result of `recalibrate`, and the map that it reads or writes."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from brierkit.analyses.recalibration import (
    RecalibrationFacts,
    RecalibrationOptions,
    recalibrate_prepared,
)
from brierkit.analyses.recalibration.maps import RecalibrationMap
from brierkit.api.loading import ExecutionOptions, load, load_with_protocol
from brierkit.api.output import check_table_target, given_path
from brierkit.api.recalibrated_copy import write_copy
from brierkit.api.result import Result
from brierkit.arrays import Floats
from brierkit.data import Note
from brierkit.engine import Protocol, prepare
from brierkit.errors import UsageError, quote
from brierkit.files import check_target
from brierkit.readers import ReadOptions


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
    save, output = given_path("--save", options.save), given_path("--output", options.output)
    if save:  # a mistyped name should fail before the slow part
        check_target(save)
    if output:
        check_table_target(output)
    if save and output and save.expanduser().resolve() == output.expanduser().resolve():
        raise UsageError("--save and --output name the same file. Give each its own.")
    saved = options.map if isinstance(options.map, RecalibrationMap) else None
    if saved is None and (path := given_path("--map", options.map)):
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
        notes.append(write_copy(table, output, result.map, reading, data))
    if save:
        result.save(save)
        notes.append(Note("map_saved", f"Wrote the map to {quote(save)}."))
    return replace(result, notes=[*result.notes, *notes])
