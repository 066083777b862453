"""Partitions in a private temporary folder, worked on a few at a time."""

import pickle
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

import numpy as np
import polars as pl

from brierkit.data import QUESTION_SCHEMA
from brierkit.large.scratch import Folder, explain_disk_errors
from brierkit.large.shared_options import with_options, without_shared_options
from brierkit.large.stored import PartitionStore, progress
from brierkit.runtime import Output, in_threads

PACKED_FROM = 1000  # rows


class _Packer(pickle.Pickler):
    """A pickler that compresses tables and integer arrays, since the disk limits a long run."""

    def reducer_override(self, value: Any) -> Any:
        """Pickle a long frame or integer array as compressed Arrow data, and shared labels once."""
        if isinstance(value, pl.DataFrame) and value.schema == QUESTION_SCHEMA:
            questions, labels = without_shared_options(value)
            if labels:
                return with_options, (questions, labels)
        if isinstance(value, pl.DataFrame) and value.width and len(value) >= PACKED_FROM:
            return pl.read_ipc, (_compress(value),)
        flat = isinstance(value, np.ndarray) and value.ndim == 1 and value.dtype.kind == "i"
        if flat and len(value) >= PACKED_FROM:
            return _read_integers, (_compress(pl.Series(value).to_frame()),)
        return NotImplemented


def _compress(frame: pl.DataFrame) -> bytes:
    return frame.write_ipc(None, compression="lz4").getvalue()


def _read_integers(packed: bytes) -> np.ndarray:
    return pl.read_ipc(packed).to_series().to_numpy(writable=True)


def _save(folder: Folder, items: Sequence[Any]) -> list["SavedItem"]:
    """Put items one after another in a new file."""
    path, places = folder.new_path(), []
    with explain_disk_errors(), path.open("wb") as file:
        for item in items:
            places.append(SavedItem(path, file.tell()))
            _Packer(file, pickle.HIGHEST_PROTOCOL).dump(item)
    return places


@dataclass(frozen=True)
class SavedItem:
    """Where one pickled item lies in a file."""

    path: Path
    offset: int

    def load(self) -> Any:
        """Read the item back."""
        with explain_disk_errors(), self.path.open("rb") as file:
            file.seek(self.offset)
            return pickle.load(file)


@dataclass(frozen=True)
class OnDisk(PartitionStore):
    """Partitions in files. Each is one saved item, or after a shuffle a list of fragments."""

    folder: Folder
    places: Sequence[SavedItem | list[SavedItem]] = ()

    def holding(self, items: Sequence[Any]) -> "OnDisk":
        """Save each item as a partition, in a new folder."""
        folder = Folder(within=self.folder)
        return OnDisk(folder, _save(folder, items))

    def gather(
        self, function: Callable[..., Output], *arguments: Any, each: Sequence[Any] | None = None
    ) -> list[Output]:
        """Call a function on each partition in threads, and return the results."""

        def run(number: int) -> Output:
            """Load one partition and call the function on it."""
            place, own = self.places[number], [] if each is None else [each[number]]
            item = (
                place.load()
                if isinstance(place, SavedItem)
                else [fragment.load() for fragment in place]
            )
            output = function(item, *own, *arguments)
            done()
            return output

        with progress(len(self.places)) as done:
            return in_threads(run, range(len(self.places)))

    def map(
        self, function: Callable[..., Any], *arguments: Any, each: Sequence[Any] | None = None
    ) -> "OnDisk":
        """Call a function on each partition, and save the results as new partitions."""
        folder, places = self._run_and_save(lambda *given: [function(*given)], arguments, each)
        return OnDisk(folder, [place for (place,) in places])

    def beside(self, other: "OnDisk") -> "OnDisk":
        """Pair each partition with the other's. Both must be kept until the pairs are used."""
        pairs = zip(self.places, other.places, strict=True)
        return OnDisk(self.folder, [cast("list[SavedItem]", list(pair)) for pair in pairs])

    def shuffle(
        self, function: Callable[..., Sequence[Any]], count: int, *arguments: Any
    ) -> "OnDisk":
        """Save each partition's fragments in one file, and regroup them by their places."""
        folder, places = self._run_and_save(function, arguments, None)
        return OnDisk(
            folder, [[fragments[number] for fragments in places] for number in range(count)]
        )

    def __getitem__(self, which: slice) -> "OnDisk":
        return OnDisk(self.folder, self.places[which])

    def discard(self) -> None:
        """Remove the folder."""
        self.folder.remove()

    def _run_and_save(
        self,
        function: Callable[..., Sequence[Any]],
        arguments: tuple[Any, ...],
        each: Sequence[Any] | None,
    ) -> tuple[Folder, list[list[SavedItem]]]:
        """Call a function on each partition, and save the items that it returns in a new folder."""
        folder = Folder(within=self.folder)
        try:
            return folder, self.gather(
                lambda *given: _save(folder, function(*given)), *arguments, each=each
            )
        except BaseException:
            folder.remove()
            raise
