"""Exports of other tools, recognised with no flags. Each module of this package reads one.

A module is found by its file name (`good_judgment.py` is `--layout good-judgment`; names that
start with an underscore are skipped). It is imported for every input, so it imports anything
heavy inside its functions. It offers two functions:

    def recognises(files: Sequence[File]) -> bool:
        return any({"Question title", "Forecast (scale = 0-1)"} <= set(f.headers) for f in files)

    def read(files: Sequence[File], reading: ReadOptions) -> Export:
        mine = [file for file in files if ...]
        sheet = Sheet.stack([file.sheet for file in mine])
        table = Table.of(sheet, question="Question title", p="Forecast (scale = 0-1)",
                         time="Forecast created at", outcome=pl.col("Resolution").replace(...))
        return Export(claimed=mine, forecasts=[table])

`files` are the files that no other layout has claimed, `--questions` included, with folders and
zip archives opened. A `File` loads once, when asked: `name`, `stem`, `suffix`, `path`, `content`,
`format`, `headers`, `sheet` and `json`. Test names before headers, and headers before rows. For
JSON, look at `file.format == "json"` and then for a telling key in `file.utf8[:4096]`.

A `Sheet` is a frame with each row's file and row number; the cells of a CSV file are all text.
Make your own with `Sheet.of(name, frame)` or `Sheet(name, frame, places)`. `Table.of` gives each
role a column's name, a Polars expression over the sheet, or a series. The cells may be typed or
left as text: they are parsed and checked like anyone's, and errors name the file, the row and the
columns behind the role. The sheet's columns are kept for `--by`, `--where` and `--reference`, so
drop the bulky ones: `dataclasses.replace(table, own=table.own.drop(...))`.

Forecast roles: `question`, `forecaster`, `time`, `until`, and in each row one of
- `p`, the chance of yes; or `bid` and `ask`. `liquidity` serves `--min-liquidity`;
- `option` with `p`, or `probabilities`, a list in the order of the question's `options`;
- `quantile` or `sample` with `value`, or the lists `values` and (but for samples) `levels`.
`record` is the kind of record, which sets the default timing: answers (the default), prices, form
or samples. `rows` says how many input rows a row stands for, where that is not 1.

Question roles, in a questions table or beside the forecasts: `question`, `title`, `outcome`,
`status`, `opens`, `closes`, `resolves`, `weight`, `cluster`, `kind` (binary, options, quantile,
sample or cdf; needed only for cdf), `options` (a list of labels) and `ordered` (default: true if
`options` is given). An outcome is yes or no, a label, or a number; null is unresolved, and the
word "annulled", as outcome or status, is annulled. `--col` overrides any role but `p`.

`table.knowing(unit="decimal-odds", day_first=True, timezone="Europe/London", normalize=True)`
fixes reading options for one table. Say `unit="fraction"` where the format does, so that a bad
cell can never make the rest look like percentages.

Files that no layout claims are read as plain tables, and their rows may name an export's
questions. Unclaimed files inside a recognised folder or archive are passed over, with a note.
"""

import importlib
import pkgutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from types import ModuleType

import polars as pl

from brierkit.data import Note
from brierkit.errors import InputError, UsageError, quote
from brierkit.readers.files.sources import File
from brierkit.readers.infer.given import GivenColumns, resolve
from brierkit.readers.options import ReadOptions
from brierkit.readers.tables import Sheet, Table

__all__ = ["Export", "File", "ReadOptions", "Sheet", "Table", "claim"]


@dataclass(frozen=True)
class Export:
    """What a layout made of the files that it claims."""

    claimed: Sequence[File]
    forecasts: Sequence[Table] = ()
    questions: Sequence[Table] = ()
    notes: Sequence[Note] = ()
    excluded: Mapping[str, int] = field(default_factory=dict)  # rows that no table holds, by reason
    attachments: Mapping[str, pl.DataFrame] = field(default_factory=dict)
    # From the names by which users' own tables call its questions, such as URLs, to its ids.
    link: Callable[[pl.Series], pl.Series] | None = None
    # From the rows of a user's own table that has no ids, to its ids; None if they cannot be told.
    identify: Callable[[pl.DataFrame], pl.Series | None] | None = None
    applied: Sequence[str] = ()  # the reading options that the layout has applied itself


@cache
def available() -> dict[str, ModuleType]:
    names = [found.name for found in pkgutil.iter_modules(__path__) if found.name[0] != "_"]
    return {n.replace("_", "-"): importlib.import_module(f"{__name__}.{n}") for n in names}


def claim(files: Sequence[File], reading: ReadOptions) -> dict[str, Export]:
    """The exports among the files, by layout. Naming the forecasts' column turns detection off."""
    wanted = (reading.layout or "").lower()
    if wanted == "table":
        return {}
    if wanted and wanted not in available():
        names = ", ".join(["table", *available()])
        raise UsageError(f"--layout cannot be {quote(wanted)}. Choose from {names}.")
    by_hand = set() if wanted else _named_by_hand(files, reading)
    if not wanted and any(file.is_tidy_questions for file in files):
        files = [file for file in files if file.stem not in ("forecasts", "questions")]
    exports = {}
    for name, layout in available().items():
        offered = [file for file in files if file not in by_hand]
        if name == wanted or (not wanted and offered and layout.recognises(offered)):
            exports[name] = export = layout.read(offered, reading)
            if wanted and not export.claimed:
                raise InputError(f"{files[0].name} is not a {name} export. Leave out --layout.")
            claimed = set(export.claimed)
            files = [file for file in files if file not in claimed]
    return exports


def _named_by_hand(files: Sequence[File], reading: ReadOptions) -> set[File]:
    """The files that have the column which --col p= names, or all that the user listed."""
    if (named := GivenColumns.of(reading).given.get("p")) is None:
        return set()
    loose = {file for file in files if not file.member}
    return {file for file in loose if resolve(named, file.headers)} or loose
