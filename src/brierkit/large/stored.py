"""What parts on disk and on a cluster have in common."""

import sys
from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Self

from brierkit.runtime import Parts


class Stored(Parts):
    @abstractmethod
    def map(
        self, function: Callable[..., Any], *arguments: Any, each: Sequence[Any] | None = None
    ) -> Self: ...

    @abstractmethod
    def holding(self, items: Sequence[Any]) -> Self:
        """New parts in the same place, from small items such as descriptions of work."""

    @abstractmethod
    def shuffle(self, function: Callable[..., Sequence[Any]], count: int, *arguments: Any) -> Self:
        """Cut each item into `count` shares. A new part lists one share of every item."""

    @abstractmethod
    def __getitem__(self, which: slice) -> Self: ...

    @abstractmethod
    def discard(self) -> None:
        """Free what these parts take up, now."""


@contextmanager
def progress(total: int) -> Iterator[Callable[[], None]]:
    """Yield a function to call as each part is done. It draws a bar if a terminal is watching."""
    if total < 2 or not sys.stderr.isatty():
        yield lambda: None
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(f"Working through {total:,} parts", total=total)
        yield lambda: bar.advance(task)
