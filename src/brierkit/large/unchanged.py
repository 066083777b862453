"""A file that is read in parts is opened many times, and must be the same file each time."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from brierkit.errors import InputError
from brierkit.large.pieces import Piece


class Snapshot:
    """The identity, size and times that files had before any of them was read."""

    def __init__(self, files: Iterable[Piece]) -> None:
        self._seen = [(file.name, file.path, _stamp(file.path)) for file in files]

    @contextmanager
    def unchanged(self) -> Iterator[None]:
        """Raise after the block if a file has changed, which also explains any error in it."""
        try:
            yield
        except Exception:
            self._check()
            raise
        self._check()

    def _check(self) -> None:
        for name, path, stamp in self._seen:
            if _stamp(path) != stamp:
                raise InputError(
                    f"{name} changed while it was being read, so its parts may not belong "
                    "together. Run again when nothing is writing to it, or on a copy."
                ) from None


def _stamp(path: Path) -> tuple[int, ...] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    # Copying tools can set the time of modification back, but not that of the last change.
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
