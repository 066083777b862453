"""Parts in a private temporary folder, worked on a few at a time."""

import pickle
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import polars as pl

from brierkit.large.scratch import Folder, explained
from brierkit.large.stored import Stored, progress
from brierkit.runtime import in_threads

Output = TypeVar("Output")

PACKED_FROM = 1000  # rows


class _Packer(pickle.Pickler):
    """Compresses tables and arrays of integers, since the disk is what holds a long run back."""

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, pl.DataFrame) and value.width and len(value) >= PACKED_FROM:
            return pl.read_ipc, (_packed(value),)
        flat = isinstance(value, np.ndarray) and value.ndim == 1 and value.dtype.kind == "i"
        if flat and len(value) >= PACKED_FROM:
            return _integers, (_packed(pl.Series(value).to_frame()),)
        return NotImplemented


def _packed(frame: pl.DataFrame) -> bytes:
    return frame.write_ipc(None, compression="lz4").getvalue()


def _integers(packed: bytes) -> np.ndarray:
    return pl.read_ipc(packed).to_series().to_numpy(writable=True)


def _save(folder: Folder, items: Sequence[Any]) -> list["Place"]:
    """Put items one after another in a new file."""
    path, places = folder.new_path(), []
    with explained(), path.open("wb") as file:
        for item in items:
            places.append(Place(path, file.tell()))
            _Packer(file, pickle.HIGHEST_PROTOCOL).dump(item)
    return places


@dataclass(frozen=True)
class Place:
    path: Path
    offset: int

    def load(self) -> Any:
        with explained(), self.path.open("rb") as file:
            file.seek(self.offset)
            return pickle.load(file)


@dataclass(frozen=True)
class OnDisk(Stored):
    folder: Folder
    places: Sequence[Place | list[Place]] = ()

    def holding(self, items: Sequence[Any]) -> "OnDisk":
        folder = Folder(within=self.folder)
        return OnDisk(folder, _save(folder, items))

    def gather(
        self, function: Callable[..., Output], *arguments: Any, each: Sequence[Any] | None = None
    ) -> list[Output]:
        def run(number: int) -> Output:
            place, own = self.places[number], [] if each is None else [each[number]]
            item = place.load() if isinstance(place, Place) else [share.load() for share in place]
            output = function(item, *own, *arguments)
            done()
            return output

        with progress(len(self.places)) as done:
            return in_threads(run, range(len(self.places)))

    def map(
        self, function: Callable[..., Any], *arguments: Any, each: Sequence[Any] | None = None
    ) -> "OnDisk":
        saved = self._saved(lambda *given: [function(*given)], arguments, each)
        return OnDisk(saved[0], [places[0] for places in saved[1]])

    def shuffle(
        self, function: Callable[..., Sequence[Any]], count: int, *arguments: Any
    ) -> "OnDisk":
        folder, places = self._saved(function, arguments, None)
        return OnDisk(folder, [[shares[number] for shares in places] for number in range(count)])

    def __getitem__(self, which: slice) -> "OnDisk":
        return OnDisk(self.folder, self.places[which])

    def discard(self) -> None:
        self.folder.remove()

    def _saved(
        self,
        function: Callable[..., Sequence[Any]],
        arguments: tuple[Any, ...],
        each: Sequence[Any] | None,
    ) -> tuple[Folder, list[list[Place]]]:
        folder = Folder(within=self.folder)
        try:
            return folder, self.gather(
                lambda *given: _save(folder, function(*given)), *arguments, each=each
            )
        except BaseException:
            folder.remove()
            raise
