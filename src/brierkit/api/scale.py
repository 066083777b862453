"""Choosing where an input is worked on: in memory, in parts on disk, or on a cluster."""

import functools
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from brierkit.api.forks import check_not_forked
from brierkit.data import Forecasts
from brierkit.engine import Protocol
from brierkit.errors import UsageError
from brierkit.large.scratch import Folder, remove_abandoned
from brierkit.options import Options, option
from brierkit.readers import Purpose, ReadOptions
from brierkit.readers.files.sources import File, expand
from brierkit.readers.offers import read_or_offer
from brierkit.readers.pipeline import read_in_memory

if TYPE_CHECKING:
    from brierkit.large.survey import Job

COLUMNAR_SUFFIXES = (".parquet", ".pq", ".arrow", ".feather", ".ipc")
MOST_ROWS_PER_BYTE = 1000  # in a columnar file. No other has more than one.


@dataclass(frozen=True, kw_only=True)
class ExecutionOptions(Options):
    scheduler: object = option(
        None, "Work on this Dask cluster, such as tcp://host:8786.", kind=object, metavar="ADDRESS"
    )
    rows_in_memory: int = option(
        12_000_000, "Larger inputs are worked through in parts on disk.", within=(1, 2**32)
    )


def load(
    source: object,
    reading: ReadOptions,
    scale: ExecutionOptions,
    protocol: Protocol | None = None,
    *,
    name_by_file: bool = False,
    unfinished: bool = False,
    by_names: bool = False,
) -> Forecasts:
    """Read a source. The last three keywords are those of `Purpose`."""
    check_not_forked()
    if isinstance(source, Forecasts):
        for name in reading.changed() | scale.changed():
            raise UsageError(f"These forecasts are already read. Give {name}= to read() instead.")
        return source
    _clear_up_once()
    files = expand(source, reading=reading)
    listed = (
        [] if reading.questions is None else expand(reading.questions, "the questions", reading)
    )
    paths = [file.path for file in files + listed if file.path and file.path.is_file()]
    on_disk = len(paths) == len(files + listed)
    if scale.scheduler is not None and not on_disk:
        raise UsageError(
            "--scheduler reads files that its workers can see. Save the data as Parquet."
        )
    large = on_disk and sum(map(_most_rows, paths)) > scale.rows_in_memory
    purpose = Purpose(name_by_file, unfinished, by_names=by_names)
    if protocol:
        reference = protocol.reference.removeprefix("column:")
        purpose = replace(purpose, reference=reference, by=protocol.by)

    def read(options: ReadOptions) -> Forecasts:
        data = None
        if large or scale.scheduler is not None:
            job = _job(files, listed, options, purpose, protocol)
            data = _on_disk(job, scale) if scale.scheduler is None else _on_cluster(job, scale)
        return data or read_in_memory(files, replace(options, questions=listed or None), purpose)

    reading = replace(reading, questions=None)
    return replace(read_or_offer(read, reading), reading=reading)


def _job(
    files: list[File],
    listed: list[File],
    options: ReadOptions,
    purpose: Purpose,
    protocol: Protocol | None,
) -> "Job":
    from brierkit.large.pieces import Piece
    from brierkit.large.survey import Job

    mentioned = None
    if protocol:
        mentioned = " ".join([*options.where, *protocol.by, protocol.reference]).lower()
    whole, questions = (list(map(Piece.whole, some)) for some in (files, listed))
    return Job(whole, questions, options, purpose, mentioned, pl.__version__)


@functools.cache
def _clear_up_once() -> None:
    remove_abandoned()


def _most_rows(path: Path) -> int:
    """A bound from a file's size alone, which spares most inputs a closer look."""
    size = path.stat().st_size
    return size * MOST_ROWS_PER_BYTE if path.suffix.lower() in COLUMNAR_SUFFIXES else size


def _on_disk(job: "Job", scale: ExecutionOptions) -> Forecasts | None:
    """None if the input is small enough for memory, or cannot be cut."""
    from brierkit.large.unchanged import Snapshot

    snapshot = Snapshot(job.pieces)
    if sum(piece.size() for piece in job.pieces) <= scale.rows_in_memory:
        return None
    from brierkit.large.disk import OnDisk
    from brierkit.large.reading import read_in_parts

    remove_abandoned()
    folder = Folder()
    try:
        copies = Folder(within=folder)
        with snapshot.unchanged():
            files = [piece.made_seekable(copies) for piece in job.files]
            job = replace(job, files=files)
            data = read_in_parts(job, OnDisk(folder), scale.rows_in_memory)
        copies.remove()
        return data
    except BaseException:
        folder.remove()
        raise


def _on_cluster(job: "Job", scale: ExecutionOptions) -> Forecasts:
    from brierkit.large.cluster import Connection, OnCluster
    from brierkit.large.reading import read_as_one_part, read_in_parts
    from brierkit.large.unchanged import Snapshot

    cluster = OnCluster(Connection(scale.scheduler, Snapshot(job.pieces)))
    return read_in_parts(job, cluster, scale.rows_in_memory) or read_as_one_part(job, cluster)
