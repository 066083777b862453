"""Reading in parts: roles from a sample, rows dealt by question, and each part built alone.

A question's rows meet in one part, and each keeps its place in its file, so results and errors are
those of the whole.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from brierkit.data import Counts, Forecasts
from brierkit.data.accounts import merged_notes
from brierkit.errors import BrierkitError, InputError, InvalidRowsError, listing
from brierkit.large.evidence import evidence
from brierkit.large.pieces import Piece
from brierkit.large.stored import Stored
from brierkit.readers import Reading, layouts, read
from brierkit.readers.load import Found, _filtered, build_found, find_tables
from brierkit.readers.settle import Settled, settle
from brierkit.readers.sources import File
from brierkit.readers.tables import Sheet, Table, identify, stack

PART_ROWS = 1_000_000
SAMPLE_ROWS = 20_000


@dataclass(frozen=True)
class Job:
    """An input, described so that any process can read it."""

    files: list[Piece]
    question_files: list[Piece]
    reading: Reading  # without the questions
    how: dict[str, bool]  # the keywords of `readers.read`
    mentioned: str  # the options that may name a column

    @classmethod
    def of(
        cls,
        files: list[File],
        listed: list[File],
        reading: Reading,
        how: dict[str, bool],
        mentioned: list[str],
    ) -> "Job":
        whole, questions = (list(map(Piece.whole, some)) for some in (files, listed))
        return cls(
            whole, questions, replace(reading, questions=None), how, " ".join(mentioned).lower()
        )


@dataclass(frozen=True)
class Outline:
    """What the sample showed. The tables have their roles and columns, but no rows."""

    found: Found
    first_names: list[str]  # in the order that the input names them
    table_of: dict[str, int]  # for each file: its place among forecasts, then questions

    @property
    def tables(self) -> list[Table]:
        return self.found.forecasts + self.found.questions

    def holding(self, tables: list[Table]) -> Found:
        count = len(self.found.forecasts)
        return replace(self.found, forecasts=tables[:count], questions=tables[count:])


def read_in_parts(job: Job, store: Stored, rows_in_memory: int) -> Forecasts | None:
    """None if the input cannot be cut, as an export or a workbook cannot."""
    part_rows = min(PART_ROWS, rows_in_memory)
    (survey,) = store.holding([job]).gather(_survey, part_rows)
    if survey is None:
        return None
    outline, batches, count = survey
    dealt = store.holding(batches).shuffle(_deal, count + 1, outline, job, count)
    try:
        (settled,) = dealt[count:].gather(_settle, outline, job.reading)
        return _summary(
            dealt[:count].map(_build, outline, job.reading, settled), outline.first_names
        )
    finally:
        dealt.discard()


def read_as_one_part(job: Job, store: Stored) -> Forecasts:
    return _summary(store.holding([job]).map(_read_whole))


def _read_whole(job: Job) -> Forecasts:
    files, reading = _opened(job, job.files, job.question_files)
    return read(files, reading, **job.how)


def _summary(parts: Stored, first_names: Sequence[str] = ()) -> Forecasts:
    """The whole, from each part's questions, names and counts. Its rows stay where they are."""
    found = parts.gather(_without_rows)
    heads = [head for head in found if isinstance(head, Forecasts)]
    if invalid := [error for error in found if isinstance(error, InvalidRowsError)]:
        parts.discard()
        problems = [problem for error in invalid for problem in error.problems]
        raise InvalidRowsError(sum(error.count for error in invalid), problems)
    counts = sum((head.counts for head in heads), Counts())
    if not counts.rows_used and counts.excluded.get("no_question"):
        parts.discard()
        raise InputError(
            f"No forecast in {listing(heads[0].files)} matches a question. "
            "Check --col question=COLUMN."
        )
    timed = [head for head in heads if "time" in head.forecasts and head.counts.rows_used]
    filled = [head for head in heads if head.counts.rows_used] or heads
    names = pl.concat(head.forecasters for head in filled)
    first = pl.Series(names.name, first_names, pl.String)
    return replace(
        heads[0],
        forecasts=stack([head.forecasts for head in filled]),
        questions=pl.concat(head.questions for head in heads),
        forecasters=first.filter(first.is_in(names.implode()))
        .append(names)
        .unique(maintain_order=True),
        counts=counts,
        forecast_columns=stack([head.forecast_columns for head in filled]),
        question_columns=stack([head.question_columns for head in heads]),
        notes=merged_notes(note for head in heads for note in head.notes),
        bare_dates=bool(timed) and all(head.bare_dates for head in timed),
        stored=parts,
        part_sizes=tuple(head.questions.height for head in heads),
    )


def _opened(
    job: Job, files: Sequence[Piece], questions: Sequence[Piece]
) -> tuple[list[File], Reading]:
    reading = (
        replace(job.reading, questions=[p.file() for p in questions]) if questions else job.reading
    )
    return [piece.file() for piece in files], reading


def _survey(job: Job, part_rows: int) -> tuple[Outline, list[list[Piece]], int] | None:
    """The outline, the pieces to read in batches of even size, and how many parts to make."""
    rows = max(SAMPLE_ROWS // len(job.files), 200)
    heads = ([piece.head(rows) for piece in some] for some in (job.files, job.question_files))
    files, reading = _opened(job, *heads)
    if _is_export(files, reading):
        return None
    found = find_tables(files, reading, **job.how)
    tables = found.forecasts + found.questions
    table_of = {name: n for n, table in enumerate(tables) for name in table.cells["file"].unique()}
    pieces = [piece for piece in job.files + job.question_files if piece.name in table_of]
    if len(pieces) < len(table_of):
        return None
    sizes = [piece.size() for piece in pieces]
    batches: list[list[Piece]] = []
    room = 0.0
    for whole, size in zip(pieces, sizes, strict=True):
        cut = whole.cut(math.ceil(size / part_rows))
        for piece in cut:
            if not batches or room < size / len(cut):
                batches.append([])
                room = part_rows
            batches[-1].append(piece)
            room -= size / len(cut)
    named = [table.cells["forecaster"] for table in found.forecasts if "forecaster" in table]
    names = [name for column in named for name in identify(column)[1]]
    outline = Outline(found, names, table_of)
    emptied = outline.holding([table.take(np.empty(0, np.int64)) for table in tables])
    return replace(outline, found=emptied), batches, max(1, math.ceil(sum(sizes) / part_rows))


def _is_export(files: list[File], reading: Reading) -> bool:
    try:
        return bool(layouts.claim(files + (reading.questions or []), reading))
    except BrierkitError:
        return True  # only its first rows were offered; reading it whole will tell


def _deal(batch: list[Piece], outline: Outline, job: Job, count: int) -> list[dict[int, Table]]:
    """A share of each table for each part, and then the evidence for settling it."""
    shares: list[dict[int, Table]] = [{} for _ in range(count + 1)]
    for number, model in enumerate(outline.tables):
        sheets = [piece.sheet() for piece in batch if outline.table_of[piece.name] == number]
        if not sheets:
            continue
        assert model.recipe is not None
        table = _slimmed(model.recipe(_with_columns_of(model, Sheet.stack(sheets))), job.mentioned)
        codes, names, _ = identify(table.cells["question"])
        # Questions are matched without regard to letter case, so they are dealt that way.
        owner = (names.str.to_lowercase().hash(0) % count).to_numpy().astype(np.uint16).take(codes)
        order = np.argsort(owner, kind="stable")
        bounds = np.cumsum(np.bincount(owner, minlength=count))[:-1]
        for part, rows in enumerate(np.split(order, bounds)):
            shares[part][number] = table.take(rows)
        shares[count][number] = evidence(table, job.reading.where)
    return shares


def _with_columns_of(model: Table, sheet: Sheet) -> Sheet:
    """A column with no header is dropped from any stretch in which it is empty."""
    missing = (
        pl.lit(None, pl.String).alias(c)
        for c in model.own.columns
        if c not in sheet.frame and c.startswith("column ")
    )
    return replace(sheet, frame=sheet.frame.with_columns(missing))


def _slimmed(table: Table, mentioned: str) -> Table:
    """Store a column that plays a role once, unless an option may want it as it came."""
    copies = {name for role, name in table.columns.items() if role not in ("weight", "cluster")}
    spare = [name for name in table.own.columns if name in copies and name.lower() not in mentioned]
    own = table.own.drop(spare) if len(spare) < table.own.width else pl.DataFrame()
    return replace(table, cells=table.cells.rechunk(), own=own.rechunk(), recipe=None)


def _joined(shares: list[dict[int, Table]], outline: Outline) -> list[Table]:
    tables = []
    for number, model in enumerate(outline.tables):
        mine = [share[number] for share in shares if number in share] or [model]
        cells, own = (
            stack([getattr(t, name) for t in mine]).rechunk() for name in ("cells", "own")
        )
        tables.append(replace(mine[0], name=model.name, cells=cells, own=own))
    return tables


def _settle(shares: list[dict[int, Table]], outline: Outline, reading: Reading) -> list[Settled]:
    tables = _joined(shares, outline)
    forecasts, questions, *_ = _filtered(outline.holding(tables), reading, whole=True)
    return [settle(table, reading) for table in forecasts + questions]


def _build(
    shares: list[dict[int, Table]], outline: Outline, reading: Reading, settled: list[Settled]
) -> Forecasts | InvalidRowsError:
    try:
        data = build_found(outline.holding(_joined(shares, outline)), reading, settled)
    except InvalidRowsError as error:
        return error.with_traceback(None)
    return replace(data, attachments={})


def _without_rows(data: Forecasts | InvalidRowsError) -> Forecasts | InvalidRowsError:
    if not isinstance(data, Forecasts):
        return data
    return replace(
        data,
        forecasts=data.forecasts.clear(),
        forecast_columns=data.forecast_columns.clear(),
        attachments={},
    )
