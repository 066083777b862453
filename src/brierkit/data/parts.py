"""Parts: items that are worked on where they lie, be that in memory, on disk or on a cluster."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from brierkit.runtime import in_threads

Output = TypeVar("Output")


class Parts(ABC):
    """Both methods call `function(item, *arguments)` on each item. With `each`, that item's own
    entry comes before the arguments. The function and arguments must be picklable.
    """

    @abstractmethod
    def gather(
        self, function: Callable[..., Output], *arguments: Any, each: Sequence[Any] | None = None
    ) -> list[Output]:
        """Bring the results here, in order."""

    @abstractmethod
    def map(
        self, function: Callable[..., Any], *arguments: Any, each: Sequence[Any] | None = None
    ) -> "Parts":
        """Leave the results where the items are."""

    @abstractmethod
    def __getitem__(self, which: slice) -> "Parts": ...


@dataclass(frozen=True)
class InMemory(Parts):
    items: Sequence[Any]

    def gather(
        self, function: Callable[..., Output], *arguments: Any, each: Sequence[Any] | None = None
    ) -> list[Output]:
        calls = list(zip(self.items, *([] if each is None else [each]), strict=True))
        return in_threads(lambda call: function(*call, *arguments), calls)

    def map(
        self, function: Callable[..., Any], *arguments: Any, each: Sequence[Any] | None = None
    ) -> "InMemory":
        return InMemory(self.gather(function, *arguments, each=each))

    def __getitem__(self, which: slice) -> "InMemory":
        return InMemory(self.items[which])
