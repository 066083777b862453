"""The driver that reads a large input into partitions, on disk or on a cluster.

1. `plan_chunks` splits the files into chunks.
2. `infer_outline` gives each column its role, by `find_tables` on a sample of the chunks.
3. `partition_rows` reads every chunk, and sends all rows of a question to one partition.
4. `infer_table_dialects` runs `infer_dialects` on a few rows of evidence from each chunk.
5. `build_partition` runs `build_forecasts` on each partition, and `combine_partitions` sums up.

The steps named second are those of `readers.pipeline`. Each row keeps its place in its file, so the
results and errors are the same as in memory.
"""

from dataclasses import replace
from itertools import chain

import polars as pl

from brierkit.data import Forecasts, Note
from brierkit.large.chunks import FileChunk, Snapshot
from brierkit.large.disk import OnDisk
from brierkit.large.sampling import Job, infer_outline, plan_chunks
from brierkit.large.scratch import Folder, remove_abandoned
from brierkit.large.steps import (
    build_partition,
    find_spellings,
    infer_table_dialects,
    partition_rows,
)
from brierkit.large.stored import PartitionStore
from brierkit.large.summary import combine_partitions
from brierkit.readers import Purpose, ReadOptions
from brierkit.readers.files.sources import File
from brierkit.readers.pipeline import read_in_memory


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
        [FileChunk.whole(file) for file in files],
        [FileChunk.whole(file) for file in question_files],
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
    snapshot = Snapshot(job.all_files)
    if sum(chunk.weight() for chunk in job.all_files) <= rows_in_memory:
        return None
    remove_abandoned()
    folder = Folder()
    try:
        copies = Folder(within=folder)
        with snapshot.unchanged():
            job = replace(job, files=[chunk.made_seekable(copies) for chunk in job.files])
            data = _read_partitioned(job, OnDisk(folder), rows_in_memory)
        copies.remove()
        return data
    except BaseException:
        folder.remove()
        raise


def _read_on_cluster(job: Job, scheduler: object, rows_in_memory: int) -> Forecasts:
    """Read on a Dask cluster. One worker reads the whole of an input that cannot be split."""
    from brierkit.large.cluster import Connection, OnCluster

    cluster = OnCluster(Connection(scheduler, Snapshot(job.all_files)))
    data = _read_partitioned(job, cluster, rows_in_memory)
    if data is None:
        return combine_partitions(cluster.holding([job]).map(_read_whole))
    return data


def _read_partitioned(job: Job, store: PartitionStore, rows_in_memory: int) -> Forecasts | None:
    """Run the module's five steps. Return None if the input cannot be split."""
    # The plan is made where the files will be read, which on a cluster is a worker.
    (plan,) = store.holding([job]).gather(plan_chunks, rows_in_memory)
    if plan is None:
        return None
    groups, count = store.holding(plan.groups), plan.partitions

    outline = infer_outline(groups, job, count)
    if outline is None:
        return None

    shuffled = groups.shuffle(partition_rows, count + 2, outline, job, count)
    partitions = shuffled[:count]
    evidence = shuffled[count : count + 1]
    chunk_notes = shuffled[count + 1 :]
    try:
        (dialects,) = evidence.gather(infer_table_dialects, outline, job.options)
        notes_of_groups: list[list[Note]] = chunk_notes.gather(list)[0]
        notes = [*outline.inferred.notes, *chain.from_iterable(notes_of_groups)]

        built = partitions.map(build_partition, outline, job.options, dialects, {})
        data = combine_partitions(built, outline.first_names)
        # Only now are all the names known. If one is spelled in two ways, build again.
        if spellings := find_spellings("forecaster", data.forecasters, [], job.options, notes):
            built = partitions.map(build_partition, outline, job.options, dialects, spellings)
            data = combine_partitions(built, outline.first_names)
        return replace(data, notes=tuple(dict.fromkeys([*notes, *data.notes])))
    finally:
        shuffled.discard()


def _read_whole(job: Job) -> Forecasts:
    """Read the whole input in this process's memory."""
    files, options = job.reader_arguments(chunk.file() for chunk in job.all_files)
    return read_in_memory(files, options, job.purpose)
