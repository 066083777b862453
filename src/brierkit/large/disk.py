"""Parts in a private temporary folder, worked on a few at a time."""

import itertools
import os
import pickle
import shutil
import signal
import tempfile
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, TypeVar

import numpy as np
import polars as pl

from brierkit.errors import BrierkitError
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


class Folder:
    """A temporary folder that goes when the last part in it does, or when the process ends."""

    roots: ClassVar["weakref.WeakSet[Folder]"] = weakref.WeakSet()

    def __init__(self, within: "Folder | None" = None) -> None:
        with _explained():
            self.path: Path = Path(
                tempfile.mkdtemp(None, "brierkit-", within.path if within else None)
            )
        self.remove = weakref.finalize(self, _remove, self.path, os.getpid())
        self.root: Folder | None = within and (within.root or within)
        self._numbers = itertools.count()
        if within is None:
            self.roots.add(self)
            # `kill` and a closed terminal end Python with no clean-up. They still do, just after.
            _swap_handlers(signal.SIG_DFL, _end)

    def save(self, items: Sequence[Any]) -> list["Place"]:
        """Put items one after another in a new file."""
        path, places = self.path / str(next(self._numbers)), []
        with _explained(), path.open("wb") as file:
            for item in items:
                places.append(Place(path, file.tell()))
                _Packer(file, pickle.HIGHEST_PROTOCOL).dump(item)
        return places


def _remove(path: Path, owner: int) -> None:
    if os.getpid() == owner:  # and not a forked child
        with suppress(OSError):  # so that threads still at work can add nothing
            path = path.rename(f"{path}-going")
        shutil.rmtree(path, ignore_errors=True)


def _end(number: int, _: object) -> None:
    for folder in list(Folder.roots):
        folder.remove()
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)


def _swap_handlers(old: Any, new: Any) -> None:
    for number in (signal.SIGTERM, getattr(signal, "SIGHUP", signal.SIGTERM)):
        if signal.getsignal(number) == old:
            with suppress(ValueError):  # only the main thread may
                signal.signal(number, new)


if hasattr(os, "register_at_fork"):  # a child has no folders of its own to remove
    os.register_at_fork(after_in_child=lambda: _swap_handlers(_end, signal.SIG_DFL))


@dataclass(frozen=True)
class Place:
    path: Path
    offset: int

    def load(self) -> Any:
        with _explained(), self.path.open("rb") as file:
            file.seek(self.offset)
            return pickle.load(file)


@dataclass(frozen=True)
class OnDisk(Stored):
    folder: Folder
    places: Sequence[Place | list[Place]] = ()

    def holding(self, items: Sequence[Any]) -> "OnDisk":
        folder = self._new_folder()
        return OnDisk(folder, folder.save(items))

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
        folder = self._new_folder()
        try:
            return folder, self.gather(
                lambda *given: folder.save(function(*given)), *arguments, each=each
            )
        except BaseException:
            folder.remove()
            raise

    def _new_folder(self) -> Folder:
        return Folder(self.folder.root or self.folder)


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise BrierkitError(
            f"Temporary files in {tempfile.gettempdir()} failed: {error.strerror}. A large input "
            "needs about 100 bytes of disk for each row. Free some, or set TMPDIR to a larger disk."
        ) from error
