"""Temporary folders, which hold users' rows and so must not outlive the run that made them."""

import itertools
import os
import shutil
import signal
import sys
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any, ClassVar

from brierkit.errors import BrierkitError

if sys.platform != "win32":
    import fcntl

PREFIX = "brierkit-parts-"
LOCK = "lock"  # held for as long as the folder's process lives
GOING = "-going"  # ends the name of a folder that is being removed


class Folder:
    """A private folder that goes when nothing refers to it, or when the process ends."""

    roots: ClassVar["weakref.WeakSet[Folder]"] = weakref.WeakSet()

    def __init__(self, within: "Folder | None" = None) -> None:
        self.root: Folder | None = within and (within.root or within)
        with explain_disk_errors():
            parent = self.root.path if self.root else None
            self.path: Path = Path(tempfile.mkdtemp(prefix=PREFIX, dir=parent))
            lock = None if self.root else _hold_lock(self.path)
        self.remove = weakref.finalize(self, _release, self.path, lock, os.getpid())
        self._numbers = itertools.count()
        if within is None:
            self.roots.add(self)
            # `kill` and a closed terminal end Python with no clean-up. They still do, just after.
            _swap_handlers(signal.SIG_DFL, _on_signal)

    def new_path(self) -> Path:
        """Return an unused name for a file in this folder."""
        return self.path / str(next(self._numbers))


def remove_abandoned() -> None:
    """Remove the folders of this user's runs that were killed before they could."""
    with suppress(OSError):
        for path in Path(tempfile.gettempdir()).glob(f"{PREFIX}*"):
            if _is_abandoned(path):
                _remove(path)


@contextmanager
def explain_disk_errors() -> Iterator[None]:
    """Turn a failure of the temporary disk into an error that gives the remedy."""
    try:
        yield
    except OSError as error:
        raise BrierkitError(
            f"Temporary files in {tempfile.gettempdir()} failed: {error.strerror or error}. A "
            "large input needs about 100 bytes of disk for each row. Free some, or set TMPDIR to "
            "a larger disk."
        ) from error


def _hold_lock(folder: Path) -> IO[bytes]:
    """Open the folder's lock file. The system lets go of it however the process ends."""
    if sys.platform == "win32":
        return (folder / LOCK).open("wb")
    # It takes its name only once it is held, or another run could find it free.
    unnamed = folder / f"new-{LOCK}"
    file = unnamed.open("wb")
    with suppress(OSError):  # a file system without locks: no other run will touch the folder
        fcntl.flock(file, fcntl.LOCK_EX)
        unnamed.rename(folder / LOCK)
    return file


def _is_abandoned(folder: Path) -> bool:
    """Say whether a folder is this user's, and no living process holds its lock."""
    try:
        if folder.is_symlink() or (sys.platform != "win32" and folder.stat().st_uid != os.getuid()):
            return False
        if folder.name.endswith(GOING):
            return True
        if sys.platform == "win32":
            (folder / LOCK).unlink()  # refused while any process has it open
        else:
            with (folder / LOCK).open("r+b") as file:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:
        return False
    return True


def _release(path: Path, lock: IO[bytes] | None, owner: int) -> None:
    """Let go of a folder's lock, and remove the folder if this process made it."""
    if lock:
        lock.close()
    if os.getpid() == owner:  # and not a forked child
        _remove(path)


def _remove(path: Path) -> None:
    """Remove a folder, renaming it first."""
    with suppress(OSError):  # so that threads still at work can add nothing
        path = path.rename(str(path).removesuffix(GOING) + GOING)
    shutil.rmtree(path, ignore_errors=True)


def _on_signal(number: int, _: object) -> None:
    """Remove every folder, and then let the signal end the process."""
    for folder in list(Folder.roots):
        folder.remove()
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)


def _swap_handlers(old: Any, new: Any) -> None:
    """Set the handler of SIGTERM and SIGHUP to `new`, wherever it is now `old`."""
    for number in (signal.SIGTERM, getattr(signal, "SIGHUP", signal.SIGTERM)):
        if signal.getsignal(number) == old:
            with suppress(ValueError):  # only the main thread may
                signal.signal(number, new)


if hasattr(os, "register_at_fork"):  # a child has no folders of its own to remove
    os.register_at_fork(after_in_child=lambda: _swap_handlers(_on_signal, signal.SIG_DFL))
