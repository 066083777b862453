"""What partitions on disk and on a cluster have in common."""

import sys
from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Self

from brierkit.runtime import Parts


class PartitionStore(Parts):
    """Partitions outside this process's memory, which can be shuffled and discarded."""

    @abstractmethod
    def map(
        self, function: Callable[..., Any], *arguments: Any, each: Sequence[Any] | None = None
    ) -> Self:
        """Call a function on each partition, and keep the results in the same store."""

    @abstractmethod
    def holding(self, items: Sequence[Any]) -> Self:
        """Make new partitions in the same place, one from each small item, such as a job."""

    @abstractmethod
    def shuffle(self, function: Callable[..., Sequence[Any]], count: int, *arguments: Any) -> Self:
        """Split each item into `count` fragments by `function`, and regroup them.

        The nth new partition is the list of every item's nth fragment.
        """

    @abstractmethod
    def __getitem__(self, which: slice) -> Self: ...

    @abstractmethod
    def discard(self) -> None:
        """Free the space that these partitions take, now."""


@contextmanager
def progress(total: int) -> Iterator[Callable[[], None]]:
    """Yield a function to call as each partition is done. It draws a bar on a terminal."""
    if total < 2 or not sys.stderr.isatty():
        yield lambda: None
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(f"Working through {total:,} parts", total=total)
        yield lambda: bar.advance(task)
