"""Exports of other tools, recognised with no flags. Each module of this package reads one.

A module is found by its file name (`good_judgment.py` is `--layout good-judgment`; names that
start with an underscore are skipped). It offers two functions:

    def recognises(files: Sequence[File]) -> bool:
        return any({"Question title", "Forecast (scale = 0-1)"} <= set(f.headers) for f in files)

    def read(files: Sequence[File], reading: ReadOptions) -> Export:
        mine = [file for file in files if ...]
        sheet = Sheet.stack([file.sheet for file in mine])
        table = Table.of(sheet, question="Question title", p="Forecast (scale = 0-1)",
                         time="Forecast created at", outcome=pl.col("Resolution").replace(...))
        return Export(claimed=mine, forecasts=[table])

Give it a line in `SIGNATURES` too, so that it is imported and asked only when a file could be its
export. A layout with no signature is asked about every input.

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
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, lru_cache
from types import ModuleType

import polars as pl

from brierkit.data import Note
from brierkit.errors import InputError, UsageError, quote
from brierkit.readers.files.sources import File
from brierkit.readers.infer.given import GivenColumns, resolve
from brierkit.readers.options import ReadOptions
from brierkit.readers.tables import Sheet, Table

__all__ = ["Export", "File", "ReadOptions", "Sheet", "Table", "claim"]


JSON_HEAD_BYTES = 16_384


@dataclass(frozen=True)
class Signature:
    """Cheap marks, at least one of which every export of a layout has.

    A signature only rules a layout out. If it matches, the layout's `recognises` decides.
    """

    # A header, or several joined by "+" that must all be there. `_header_keys` has the spelling.
    headers: Sequence[str] = ()
    json: Sequence[bytes] = ()  # text near the start of a JSON file
    folders: Sequence[str] = ()  # a folder on a file's path

    def matches(self, file: File) -> bool:
        """Tell whether the file has any of the marks."""
        if any(f"/{folder}/" in f"/{file.name}" for folder in self.folders):
            return True
        if self.headers and file.headers:
            present = _header_keys(tuple(file.headers))
            return any(present.issuperset(names.split("+")) for names in self.headers)
        if self.json and file.format == "json":
            return any(file.utf8.find(text, 0, JSON_HEAD_BYTES) >= 0 for text in self.json)
        return False


FETCHED = b'"brierkit_markets"'  # the first key of a file that `fetch` saved
SIGNATURES = {
    "confido": Signature(headers=["timestamp+date+time"]),
    "cultivate": Signature(json=[b'"prediction_sets"', b'"forecasted_probability"']),
    "fatebook": Signature(
        headers=["forecast(scale=0-1)", "forecastcreatedby", "questionresolveby"]
    ),
    "football": Signature(headers=["hometeam+awayteam+ftr", "home+away+res"]),
    "forecastbench": Signature(json=[b'"source"']),
    "good-judgment": Signature(headers=["ifpid", "fcasttype"]),
    "hubverse": Signature(folders=["model-output", "hub-config"]),
    "kalshi": Signature(json=[FETCHED, b'ticker"', b'"end_period_ts"', b'"milestones"']),
    "manifold": Signature(json=[FETCHED, b'"outcomeType"', b'"probAfter"']),
    "metaculus": Signature(
        headers=["postcurationstatus", "cprevealtime", "continuouscdf", "forecastercount"]
    ),
    "polymarket": Signature(
        json=[
            FETCHED,
            b'"outcomePrices"',
            b'"condition_id"',
            b'"history"',
            b'"resolution_seconds"',
            b'"t"',
        ]
    ),
    "predictionbook": Signature(
        headers=["descriptionwithgroup", "lastjudgementat"], json=[b'"mean_confidence"']
    ),
    "scoringutils": Signature(headers=["observed+predicted"]),
}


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


class LayoutModules(Mapping[str, ModuleType]):
    """This package's layouts by name. Each is imported when it is first looked up."""

    def __init__(self) -> None:
        modules = [found.name for found in pkgutil.iter_modules(__path__)]
        self._modules = {m.replace("_", "-"): m for m in modules if not m.startswith("_")}

    def __getitem__(self, name: str) -> ModuleType:
        return importlib.import_module(f"{__name__}.{self._modules[name]}")

    def __iter__(self) -> Iterator[str]:
        return iter(self._modules)

    def __len__(self) -> int:
        return len(self._modules)


@cache
def available() -> Mapping[str, ModuleType]:
    """Return the layouts by name, in alphabetical order."""
    return LayoutModules()


def claim(files: Sequence[File], reading: ReadOptions) -> dict[str, Export]:
    """Read the exports among the files, and return them by the name of their layout.

    Each layout in turn is offered the files that are still unclaimed. --layout names the one to
    use, and --col p= turns recognition off for the files that it applies to.
    """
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
    for name in available():
        offered = [file for file in files if file not in by_hand]
        if name == wanted or (not wanted and _is_recognised(name, offered)):
            exports[name] = export = available()[name].read(offered, reading)
            if wanted and not export.claimed:
                raise InputError(f"{files[0].name} is not a {name} export. Leave out --layout.")
            claimed = set(export.claimed)
            files = [file for file in files if file not in claimed]
    return exports


def _is_recognised(name: str, files: Sequence[File]) -> bool:
    """Ask a layout whether it recognises the files, unless its signature rules them out."""
    if name in SIGNATURES:
        possible = any(SIGNATURES[name].matches(file) for file in files)
    else:
        possible = bool(files)
    return possible and bool(available()[name].recognises(files))


@lru_cache(maxsize=64)
def _header_keys(headers: tuple[str, ...]) -> frozenset[str]:
    """Spell headers as signatures do: in lower case, with no spaces or underscores."""
    return frozenset("".join(header.casefold().replace("_", " ").split()) for header in headers)


def _named_by_hand(files: Sequence[File], reading: ReadOptions) -> set[File]:
    """Return the files with the column that --col p= names, or else all that the user listed."""
    if (named := GivenColumns.of(reading).given.get("p")) is None:
        return set()
    loose = {file for file in files if not file.member}
    return {file for file in loose if resolve(named, file.headers)} or loose
