"""The first look at a large input: how to cut it, and its columns' roles from a sample of it."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np
import polars as pl

from brierkit.errors import BrierkitError, InputError
from brierkit.large.pieces import Piece
from brierkit.large.stored import Stored
from brierkit.readers import Purpose, ReadOptions, layouts
from brierkit.readers.files.sources import File
from brierkit.readers.infer import headers
from brierkit.readers.infer.columns import first_zeros
from brierkit.readers.pipeline import InputTables, find_tables
from brierkit.readers.tables import Table, identify, stack

PART_ROWS = 1_000_000
FEW_PARTS = 50  # past this they are made larger, as dealing takes the square of their number
SAMPLE_ROWS = 40_000
SAMPLE_BYTES = 2**25  # makes the sample smaller where rows are long
FEW_ROWS = 60

ChunkGroup = list[Piece]
Sample = tuple[str, pl.DataFrame]  # a file's name, and rows of one of its pieces


@dataclass(frozen=True)
class Job:
    """An input, described so that any process can read it."""

    files: list[Piece]
    question_files: list[Piece]
    reading: ReadOptions  # without the questions
    purpose: Purpose
    mentioned: str | None  # the options that may name a column, if they are known yet
    polars: str  # its version, on which hashes depend

    def opened(self, files: Iterable[File]) -> tuple[list[File], ReadOptions]:
        """Arguments for the reader, from a file in place of each of `pieces`."""
        files, count = list(files), len(self.files)
        return files[:count], replace(self.reading, questions=files[count:] or None)

    @property
    def pieces(self) -> list[Piece]:
        return self.files + self.question_files


@dataclass(frozen=True)
class Outline:
    """What the sample showed. The tables have their roles and columns, but no rows."""

    found: InputTables
    first_names: list[str]  # in the order that the input names them
    table_of: dict[str, int]  # for each file: its place among forecasts, then questions
    schemas: Mapping[str, pl.Schema]  # of each file, since a piece may lack some of its columns

    @property
    def tables(self) -> list[Table]:
        return self.found.forecasts + self.found.questions

    def holding(self, tables: list[Table]) -> InputTables:
        count = len(self.found.forecasts)
        return replace(self.found, forecasts=tables[:count], questions=tables[count:])


def survey(job: Job, store: Stored, rows_in_memory: int) -> tuple[Outline, Stored, int] | None:
    """The outline, the batches of pieces, and how many parts to make. None if it cannot be cut."""
    (cut,) = store.holding([job]).gather(_cut, rows_in_memory)
    if cut is None:
        return None
    batches, count = store.holding(cut[0]), cut[1]
    samples = batches.shuffle(_samples, 1, job, SAMPLE_ROWS // count, SAMPLE_BYTES // count)
    try:
        (outline,) = samples.gather(_outline, job)
    finally:
        samples.discard()
    return None if outline is None else (outline, batches, count)


def _cut(job: Job, rows_in_memory: int) -> tuple[list[ChunkGroup], int] | None:
    if _is_export(job):
        return None
    sizes = [piece.size() for piece in job.pieces]
    part_rows = max(min(PART_ROWS, rows_in_memory), min(2 * PART_ROWS, sum(sizes) / FEW_PARTS))
    batches: list[ChunkGroup] = []
    room = 0.0
    for whole, size in zip(job.pieces, sizes, strict=True):
        cut = whole.cut(math.ceil(size / part_rows))
        for piece in cut:
            if not batches or room < size / len(cut):
                batches.append([])
                room = part_rows
            batches[-1].append(piece)
            room -= size / len(cut)
    return batches, max(1, math.ceil(sum(sizes) / part_rows))


def _is_export(job: Job) -> bool:
    rows = max(SAMPLE_ROWS // 2 // len(job.files), 200)
    try:
        return bool(layouts.claim([piece.head(rows).file() for piece in job.pieces], job.reading))
    except BrierkitError:
        return True  # only its first rows were offered; reading it whole will tell


def _samples(batch: ChunkGroup, job: Job, rows: int, most_bytes: int) -> list[list[Sample]]:
    listed = {piece.name for piece in job.question_files}  # any of their rows may show the join
    frames = [(piece.name, frame) for piece in batch if (frame := _only_table(piece)) is not None]
    step = max(1, sum(frame.height for _, frame in frames) // max(rows, FEW_ROWS))
    step = max(step, int(sum(frame.estimated_size() for _, frame in frames)) // most_bytes)
    return [[(name, _sampled(frame, 1 if name in listed else step)) for name, frame in frames]]


def _only_table(piece: Piece) -> pl.DataFrame | None:
    """None leaves a file to the reader, which may pass over it or choose among its tables."""
    try:
        sheets = piece.sheets()
    except InputError:
        if piece.stop is not None:
            raise
        return None
    return sheets[0].frame if len(sheets) == 1 else None


def _sampled(frame: pl.DataFrame, step: int) -> pl.DataFrame:
    """Rows from all along it, some filled cells of each column, and the questions with the least
    hashes, which other pieces choose too. Those show repeats, and what two files share."""
    if step == 1 or frame.height <= FEW_ROWS:
        return frame
    count = frame.height // step // 4 + FEW_ROWS // 2
    rows = [np.arange(count), np.arange(0, frame.height, step), first_zeros(frame)]
    for column in frame:
        if column.has_nulls():
            rows.append(column.is_not_null().arg_true().head(FEW_ROWS).to_numpy())
        if "question" in headers.ranks(column.name):
            rows.append(np.argpartition(column.hash(0).to_numpy(), count)[:count])
    return frame[np.unique(np.concatenate(rows))]


def _outline(batches: list[list[Sample]], job: Job) -> Outline | None:
    by_name: dict[str, list[pl.DataFrame]] = {}
    for name, frame in chain(*batches):
        by_name.setdefault(name, []).append(frame)
    frames = {name: stack(some) for name, some in by_name.items()}
    files, reading = job.opened(piece.file(frames.get(piece.name)) for piece in job.pieces)
    found = find_tables(files, replace(reading, layout="table"), job.purpose)
    notes = [note for note in found.notes if note.code != "summary"]  # found again when dealing
    tables = found.forecasts + found.questions
    table_of = {name: n for n, table in enumerate(tables) for name in table.cells["file"].unique()}
    if table_of.keys() - frames.keys() or any(table.recipe is None for table in tables):
        return None
    named = [table.cells["forecaster"] for table in found.forecasts if "forecaster" in table]
    names = [name for column in named for name in identify(column)[1]]
    outline = Outline(found, names, table_of, {name: f.schema for name, f in frames.items()})
    emptied = outline.holding([table.take(np.empty(0, np.int64)) for table in tables])
    return replace(outline, found=replace(emptied, notes=notes))
