"""The first look at a large input: split it into chunks, and infer its roles from a sample."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np
import polars as pl

from brierkit.errors import BrierkitError, InputError
from brierkit.large.chunks import FileChunk
from brierkit.large.stored import PartitionStore
from brierkit.readers import Purpose, ReadOptions, layouts
from brierkit.readers.files.sources import File
from brierkit.readers.infer import headers
from brierkit.readers.infer.columns import first_zeros
from brierkit.readers.pipeline import InputTables, find_tables
from brierkit.readers.tables import Table, identify, stack

PARTITION_ROWS = 1_000_000
FEW_PARTITIONS = 50  # past this they grow, as a shuffle takes the square of their number
SAMPLE_ROWS = 40_000
SAMPLE_BYTES = 2**25  # makes the sample smaller where rows are long
FEW_ROWS = 60

ChunkGroup = list[FileChunk]  # what one task reads
SampledRows = tuple[str, pl.DataFrame]  # a file's name, and rows of one of its chunks


@dataclass(frozen=True)
class Job:
    """An input, described so that any process can read it."""

    files: list[FileChunk]
    question_files: list[FileChunk]
    options: ReadOptions  # without the questions
    purpose: Purpose
    mentioned: str | None  # the options that may name a column, if they are known yet
    polars: str  # its version, on which hashes depend

    def reader_arguments(self, files: Iterable[File]) -> tuple[list[File], ReadOptions]:
        """Return the reader's source and options, given a `File` for each of `all_files`."""
        files, count = list(files), len(self.files)
        return files[:count], replace(self.options, questions=files[count:] or None)

    @property
    def all_files(self) -> list[FileChunk]:
        """The files of forecasts, and then those of questions."""
        return self.files + self.question_files


@dataclass(frozen=True)
class ChunkPlan:
    """The input's chunks in groups, and how many partitions to make of their rows."""

    groups: list[ChunkGroup]
    partitions: int


@dataclass(frozen=True)
class InputOutline:
    """What the sample showed. The tables have their roles and columns, but no rows."""

    inferred: InputTables
    first_names: list[str]  # in the order that the input names them
    table_of: dict[str, int]  # for each file: its place among forecasts, then questions
    schemas: Mapping[str, pl.Schema]  # of each file, since a chunk may lack some of its columns

    @property
    def tables(self) -> list[Table]:
        """The tables of forecasts, and then those of questions."""
        return self.inferred.forecasts + self.inferred.questions

    def with_tables(self, tables: list[Table]) -> InputTables:
        """Put these tables, in the order of `tables`, in place of the outline's own."""
        count = len(self.inferred.forecasts)
        return replace(self.inferred, forecasts=tables[:count], questions=tables[count:])


def plan_chunks(job: Job, rows_in_memory: int) -> ChunkPlan | None:
    """Split the files into chunks, and group those into about a partition's weight each.

    Return None for a recognised export, which must be read whole.
    """
    if _is_export(job):
        return None
    weights = [file.weight() for file in job.all_files]
    capacity = max(
        min(PARTITION_ROWS, rows_in_memory), min(2 * PARTITION_ROWS, sum(weights) / FEW_PARTITIONS)
    )
    groups: list[ChunkGroup] = []
    free = 0.0  # in the last group
    for file, weight in zip(job.all_files, weights, strict=True):
        chunks = file.split(math.ceil(weight / capacity))
        for chunk in chunks:
            if not groups or free < weight / len(chunks):
                groups.append([])
                free = capacity
            groups[-1].append(chunk)
            free -= weight / len(chunks)
    return ChunkPlan(groups, max(1, math.ceil(sum(weights) / capacity)))


def infer_outline(groups: PartitionStore, job: Job, partitions: int) -> InputOutline | None:
    """Sample every group of chunks, and infer the columns' roles from the samples together.

    Return None if the tables cannot be made chunk by chunk, as those of a workbook cannot.
    """
    rows, most_bytes = SAMPLE_ROWS // partitions, SAMPLE_BYTES // partitions
    samples = groups.shuffle(_sample_group, 1, job, rows, most_bytes)
    try:
        (outline,) = samples.gather(_outline_of_samples, job)
    finally:
        samples.discard()
    return outline


def _is_export(job: Job) -> bool:
    """Say whether the files' first rows are those of a recognised export."""
    rows = max(SAMPLE_ROWS // 2 // len(job.files), 200)
    try:
        return bool(
            layouts.claim([chunk.head(rows).file() for chunk in job.all_files], job.options)
        )
    except BrierkitError:
        return True  # only its first rows were offered; reading it whole will tell


def _sample_group(
    group: ChunkGroup, job: Job, rows: int, most_bytes: int
) -> list[list[SampledRows]]:
    """Sample about so many rows and bytes from a group. Files of questions are kept whole."""
    listed = {chunk.name for chunk in job.question_files}  # any of their rows may show the join
    frames = [(chunk.name, frame) for chunk in group if (frame := _only_table(chunk)) is not None]
    step = max(1, sum(frame.height for _, frame in frames) // max(rows, FEW_ROWS))
    step = max(step, int(sum(frame.estimated_size() for _, frame in frames)) // most_bytes)
    return [[(name, _sample_rows(frame, 1 if name in listed else step)) for name, frame in frames]]


def _only_table(chunk: FileChunk) -> pl.DataFrame | None:
    """Load a chunk's one table. Return None if it has none or several, for the reader to judge."""
    try:
        sheets = chunk.sheets()
    except InputError:
        if chunk.stop is not None:
            raise
        return None
    return sheets[0].frame if len(sheets) == 1 else None


def _sample_rows(frame: pl.DataFrame, step: int) -> pl.DataFrame:
    """Pick every `step`th row, the first rows, and some filled cells of each column.

    The questions with the least hashes are picked too. Other chunks pick the same ones, which shows
    repeats, and what two files share.
    """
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


def _outline_of_samples(samples: list[list[SampledRows]], job: Job) -> InputOutline | None:
    """Run `find_tables` on the samples, and keep its tables without their rows."""
    by_name: dict[str, list[pl.DataFrame]] = {}
    for name, frame in chain(*samples):
        by_name.setdefault(name, []).append(frame)
    frames = {name: stack(some) for name, some in by_name.items()}
    files, options = job.reader_arguments(
        chunk.file(frames.get(chunk.name)) for chunk in job.all_files
    )
    inferred = find_tables(files, replace(options, layout="table"), job.purpose)
    notes = [note for note in inferred.notes if note.code != "summary"]  # found again in each chunk
    tables = inferred.forecasts + inferred.questions
    table_of = {name: n for n, table in enumerate(tables) for name in table.cells["file"].unique()}
    if table_of.keys() - frames.keys() or any(table.recipe is None for table in tables):
        return None
    named = [table.cells["forecaster"] for table in inferred.forecasts if "forecaster" in table]
    names = [name for column in named for name in identify(column)[1]]
    outline = InputOutline(
        inferred, names, table_of, {name: f.schema for name, f in frames.items()}
    )
    emptied = outline.with_tables([table.take(np.empty(0, np.int64)) for table in tables])
    return replace(outline, inferred=replace(emptied, notes=notes))
