"""Partitions on a Dask cluster, which moves them, schedules the work and redoes what is lost."""

import logging
import pickle
import time
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, is_dataclass
from operator import getitem
from typing import Any

from brierkit.errors import BrierkitError, UsageError, quote
from brierkit.large.chunks import Snapshot
from brierkit.large.stored import PartitionStore, progress
from brierkit.runtime import Output

try:
    import distributed
    from dask.delayed import delayed
    from distributed.client import ClosedClientError
    from distributed.comm import CommClosedError
except ImportError as error:
    raise UsageError('--scheduler needs Dask. In a clone, run: pip install ".[dask]"') from error


PATIENCE = 10  # seconds to wait for the scheduler, and for a first worker
RECOVERY = 30  # seconds that a run waits for a silent scheduler, or for a worker once all are gone
POLL = 1  # seconds between looks at the cluster while a result is awaited
_SCHEDULER_ERRORS = (TimeoutError, ClosedClientError, CommClosedError)


class Connection:
    """A Dask client. One that we opened closes when the last partition that uses it goes."""

    def __init__(self, scheduler: object, files: Snapshot) -> None:
        self.files = files  # which are read again whenever a worker's partitions are lost
        self.client: Any = scheduler
        self._close: Callable[[], object] | None = None
        try:
            if not isinstance(scheduler, distributed.Client):
                self.client = distributed.Client(scheduler, timeout=PATIENCE, set_as_default=False)
                self._close = weakref.finalize(self, _close_quietly, self.client)
        except (OSError, ValueError, TypeError) as error:
            raise UsageError(
                f"No Dask scheduler answers at {quote(scheduler)}. Start one with `dask scheduler` "
                "and give its address, such as tcp://127.0.0.1:8786."
            ) from error
        try:
            self.client.wait_for_workers(1, timeout=PATIENCE)
        except TimeoutError as error:
            raise UsageError(
                "The scheduler has no workers. Start some with `dask worker`."
            ) from error

    def result(self, future: Any) -> Any:
        """Wait for a future. Dask alone would wait for ever on a cluster with no workers."""
        last_worker_seen = time.monotonic()
        while not _finishes_soon(future):
            if self.client.nthreads(callback_timeout=RECOVERY):
                last_worker_seen = time.monotonic()
            elif time.monotonic() - last_worker_seen > RECOVERY:
                raise BrierkitError(
                    f"The cluster lost its last worker, and none joined within {RECOVERY} seconds. "
                    "Check that workers have memory to spare, start them, and run again."
                )
        return future.result()

    @contextmanager
    def explain_errors(self) -> Iterator[None]:
        """Turn Dask's errors into ones that say what to do."""
        try:
            yield
        except BrierkitError:
            raise
        except Exception as error:
            if self.client.status != "running" or isinstance(error, _SCHEDULER_ERRORS):
                if self._close:
                    self._close()  # now, or it would go on trying to connect
                raise BrierkitError(
                    f"The Dask scheduler has gone, or was silent for {RECOVERY} seconds. "
                    "Start it and its workers, and run again."
                ) from error
            if isinstance(error, distributed.KilledWorker | distributed.CancelledError | OSError):
                raise BrierkitError(
                    f"The cluster could not finish: {error}. Check that its workers "
                    "have memory to spare, this brierkit, and the files at the same paths."
                ) from error
            raise


def _close_quietly(client: Any) -> None:
    """Close a client without the traceback that Dask logs if the scheduler is gone."""
    log = logging.getLogger("distributed.client")
    level = log.level
    log.setLevel(logging.CRITICAL)
    try:
        with suppress(OSError):
            client.close()
    finally:
        log.setLevel(level)


def _finishes_soon(future: Any) -> bool:
    """Wait up to `POLL` seconds for a future, and say whether it is done."""
    with suppress(TimeoutError):
        future.exception(timeout=POLL)
    return bool(future.done())


@dataclass(frozen=True)
class Opaque:
    """A wrapper that keeps Dask from searching a value for work to do."""

    value: Any

    def __sizeof__(self) -> int:
        return _size(self.value)


@dataclass(frozen=True)
class OnCluster(PartitionStore):
    """Partitions as futures on a cluster's workers."""

    connection: Connection
    futures: Sequence[Any] = ()

    def holding(self, items: Sequence[Any]) -> "OnCluster":
        """Send each item to the cluster as a partition."""
        return OnCluster(self.connection, [self._send(item) for item in items])

    def gather(
        self, function: Callable[..., Output], *arguments: Any, each: Sequence[Any] | None = None
    ) -> list[Output]:
        """Call a function on each partition, wait for the results, and bring them here."""
        futures, outputs = self.map(function, *arguments, each=each).futures, []
        cluster = self.connection
        with cluster.files.unchanged(), cluster.explain_errors(), progress(len(futures)) as done:
            for future in futures:
                outputs.append(cluster.result(future).value)
                done()
        return outputs

    def map(
        self, function: Callable[..., Any], *arguments: Any, each: Sequence[Any] | None = None
    ) -> "OnCluster":
        """Submit a task for each partition. The results stay on the workers."""
        job, submit = self._send((function, arguments)), self.connection.client.submit
        owns = [()] * len(self.futures) if each is None else [(own,) for own in each]
        calls = zip(self.futures, owns, strict=True)
        with self.connection.explain_errors():
            futures = [submit(_run, job, item, Opaque(own), pure=False) for item, own in calls]
        return OnCluster(self.connection, futures)

    def beside(self, other: "OnCluster") -> "OnCluster":
        """Submit a task for each partition that pairs it with the other's."""
        pairs, submit = zip(self.futures, other.futures, strict=True), self.connection.client.submit
        with self.connection.explain_errors():
            return OnCluster(self.connection, [submit(_collect, *pair) for pair in pairs])

    def shuffle(
        self, function: Callable[..., Sequence[Any]], count: int, *arguments: Any
    ) -> "OnCluster":
        """Submit a graph that splits each partition and collects the fragments."""
        job = self._send((function, arguments))
        split = [delayed(_split)(job, item) for item in self.futures]
        partitions = [
            delayed(_collect)(*(delayed(getitem)(fragments, n) for fragments in split))
            for n in range(count)
        ]
        with self.connection.explain_errors():
            futures = self.connection.client.compute(partitions, optimize_graph=False)
        return OnCluster(self.connection, futures)

    def __getitem__(self, which: slice) -> "OnCluster":
        return OnCluster(self.connection, self.futures[which])

    def discard(self) -> None:
        """Release the futures."""
        for future in self.futures:
            future.release()

    def _send(self, value: Any) -> Any:
        """Send a value to the cluster, and return its future.

        It goes as a task, since scattered data could not be made again if its worker died.
        """
        with self.connection.explain_errors():
            return self.connection.client.submit(_unpickled, pickle.dumps(value), pure=False)


def _unpickled(content: bytes) -> Opaque:
    return Opaque(pickle.loads(content))


def _run(job: Opaque, item: Opaque, own: Opaque) -> Opaque:
    """Call a job's function on one partition, on a worker."""
    function, arguments = job.value
    return Opaque(function(item.value, *own.value, *arguments))


def _split(job: Opaque, item: Opaque) -> list[Opaque]:
    """Run a job that returns fragments, and wrap each so that Dask can move it alone."""
    return [Opaque(fragment) for fragment in _run(job, item, Opaque(())).value]


def _collect(*fragments: Opaque) -> Opaque:
    """Collect one partition's fragments into a list."""
    return Opaque([fragment.value for fragment in fragments])


def _size(value: Any) -> int:
    """Estimate a value's memory, so that a worker knows when to move some to disk."""
    if hasattr(value, "estimated_size"):
        return int(value.estimated_size())
    if isinstance(value, list | tuple):
        return sum(map(_size, value))
    if is_dataclass(value):
        return sum(map(_size, vars(value).values()))
    return int(getattr(value, "nbytes", 64))
