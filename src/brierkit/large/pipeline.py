"""Read a large input in partitions."""

from dataclasses import replace

import polars as pl

from brierkit.data import Forecasts
from brierkit.large.disk import OnDisk
from brierkit.large.pieces import Piece
from brierkit.large.reading import read_as_one_part, read_in_parts
from brierkit.large.scratch import Folder, remove_abandoned
from brierkit.large.survey import Job
from brierkit.large.unchanged import Snapshot
from brierkit.readers import Purpose, ReadOptions
from brierkit.readers.files.sources import File


def read_large(
    files: list[File],
    question_files: list[File],
    options: ReadOptions,
    purpose: Purpose,
    mentioned: str | None,
    scheduler: object,
    rows_in_memory: int,
) -> Forecasts | None:
    """Read files into partitions on disk, or on the cluster of `scheduler` if there is one.

    Return None if the input is to be read in memory, because it fits there or cannot be split.
    `mentioned` is the text of the options that may name a column, or None if they are not known
    yet. Spare columns that it does not name are dropped.
    """
    job = Job(
        [Piece.whole(file) for file in files],
        [Piece.whole(file) for file in question_files],
        options,
        purpose,
        mentioned,
        pl.__version__,
    )
    if scheduler is None:
        return _read_on_disk(job, rows_in_memory)
    return _read_on_cluster(job, scheduler, rows_in_memory)


def _read_on_disk(job: Job, rows_in_memory: int) -> Forecasts | None:
    """Read into a temporary folder. Return None if the input fits in memory or cannot be split."""
    snapshot = Snapshot(job.pieces)
    if sum(piece.size() for piece in job.pieces) <= rows_in_memory:
        return None
    remove_abandoned()
    folder = Folder()
    try:
        copies = Folder(within=folder)
        with snapshot.unchanged():
            job = replace(job, files=[piece.made_seekable(copies) for piece in job.files])
            data = read_in_parts(job, OnDisk(folder), rows_in_memory)
        copies.remove()
        return data
    except BaseException:
        folder.remove()
        raise


def _read_on_cluster(job: Job, scheduler: object, rows_in_memory: int) -> Forecasts:
    """Read on a Dask cluster. One worker reads the whole of an input that cannot be split."""
    from brierkit.large.cluster import Connection, OnCluster

    cluster = OnCluster(Connection(scheduler, Snapshot(job.pieces)))
    return read_in_parts(job, cluster, rows_in_memory) or read_as_one_part(job, cluster)
