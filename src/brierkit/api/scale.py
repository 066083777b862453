"""Choosing where an input is worked on: in memory, in parts on disk, or on a cluster."""

import functools
import os
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import polars as pl

from brierkit import readers
from brierkit.data import Forecasts
from brierkit.engine import Protocol
from brierkit.errors import UsageError
from brierkit.options import Options, option
from brierkit.readers import ReadOptions
from brierkit.readers.files.sources import expand

if TYPE_CHECKING:
    from brierkit.large.survey import Job


@dataclass(frozen=True, kw_only=True)
class Scale(Options):
    scheduler: object = option(
        None, "Work on this Dask cluster, such as tcp://host:8786.", kind=object, metavar="ADDRESS"
    )
    rows_in_memory: int = option(
        12_000_000, "Larger inputs are worked through in parts on disk.", within=(1, 2**32)
    )


def load(
    source: object,
    reading: ReadOptions,
    scale: Scale,
    protocol: Protocol | None = None,
    **how: bool,
) -> Forecasts:
    """Read a source. `how` holds the keywords of `readers.read`."""
    if _first_process() != os.getpid():
        raise UsageError(
            "This process was forked from one that had read forecasts, and Polars would hang in "
            'it. Start it with multiprocessing.get_context("spawn").'
        )
    if isinstance(source, Forecasts):
        for name in reading.changed() | scale.changed():
            raise UsageError(f"These forecasts are already read. Give {name}= to read() instead.")
        return source
    files = expand(source)
    listed = [] if reading.questions is None else expand(reading.questions, "the questions")
    paths = [file.path for file in files + listed if file.path and file.path.is_file()]
    on_disk = len(paths) == len(files + listed)
    if scale.scheduler is not None and not on_disk:
        raise UsageError(
            "--scheduler reads files that its workers can see. Save the data as Parquet."
        )
    # No real file has less than a byte for each row, so most are spared a closer look.
    large = on_disk and sum(path.stat().st_size for path in paths) > scale.rows_in_memory
    data = None
    if large or scale.scheduler is not None:
        from brierkit.large.pieces import Piece
        from brierkit.large.survey import Job

        mentioned = None
        if protocol:
            mentioned = " ".join([*reading.where, *protocol.by, protocol.reference]).lower()
        whole, questions = (list(map(Piece.whole, some)) for some in (files, listed))
        plain = replace(reading, questions=None)
        job = Job(whole, questions, plain, how, mentioned, pl.__version__)
        data = _on_disk(job, scale) if scale.scheduler is None else _on_cluster(job, scale)
    data = data or readers.read(files, replace(reading, questions=listed or None), **how)
    return replace(data, reading=replace(reading, questions=None))


@functools.cache
def _first_process() -> int:
    return os.getpid()


def _on_disk(job: "Job", scale: Scale) -> Forecasts | None:
    if sum(piece.size() for piece in job.pieces) <= scale.rows_in_memory:
        return None
    from brierkit.large.disk import Folder, OnDisk
    from brierkit.large.reading import read_in_parts

    folder = Folder()
    try:
        return read_in_parts(job, OnDisk(folder), scale.rows_in_memory)
    except BaseException:
        folder.remove()
        raise


def _on_cluster(job: "Job", scale: Scale) -> Forecasts:
    from brierkit.large.cluster import Connection, OnCluster
    from brierkit.large.reading import read_as_one_part, read_in_parts

    cluster = OnCluster(Connection(scale.scheduler))
    return read_in_parts(job, cluster, scale.rows_in_memory) or read_as_one_part(job, cluster)
