"""Writing files: whole or not at all, and never over one that cannot be made again."""

import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from brierkit.errors import BrierkitError, UsageError, quote

# Reports and charts end with this. Unlike a plan, or a table that may have been edited, they are
# made again at will.
SIGNATURE = "Drawn by brierkit; the next run may replace this file."
_SIGNED_END = 128  # bytes
# A spreadsheet would run text that starts so. Writing a CSV file puts an apostrophe before it, and
# reading takes that off again, which is why the apostrophe is among them.
FORMULA_START = r"([=+\-@\t\r'])"


def check_target(target: str | os.PathLike[str]) -> Path:
    """Return the path, or raise if it holds anything but an empty file, a report or a chart."""
    path = Path(target).expanduser()
    with _explained(path):
        if not path.exists():
            return path
        if path.is_file():
            with path.open("rb") as file:
                file.seek(max(0, path.stat().st_size - _SIGNED_END))
                if not (end := file.read()) or SIGNATURE.encode() in end:
                    return path
    raise UsageError(
        f"{quote(path)} exists, and is no report or chart that can be drawn again, so it is "
        "left as it is. Write to another path."
    )


def replacing(target: str | os.PathLike[str]) -> AbstractContextManager[Path]:
    """Check a path that the user chose, and return `staged` for it. A symbolic link is kept."""
    path = check_target(target)
    with _explained(path):
        if path.is_symlink():
            path = Path(os.path.realpath(path))
    return staged(path)


@contextmanager
def staged(target: Path) -> Iterator[Path]:
    """Yield a scratch path of the same name, which replaces the target if the block ends well."""
    with _explained(target):
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".brierkit-") as folder:
            scratch = Path(folder, target.name)
            yield scratch
            _put_in_place(scratch, target)


def _put_in_place(scratch: Path, target: Path) -> None:
    """Give the target the new content, and keep its permissions, owner and hard links."""
    if target.is_file() and not target.is_symlink():
        old, new = target.stat(), scratch.stat()
        if old.st_nlink > 1 or (old.st_uid, old.st_gid) != (new.st_uid, new.st_gid):
            shutil.copyfile(scratch, target)  # renaming, though atomic, would lose these
            return
        shutil.copystat(target, scratch)
        os.utime(scratch)
    scratch.replace(target)


@contextmanager
def _explained(target: Path) -> Iterator[None]:
    """Turn the system's refusal to write into an error that names the target."""
    try:
        yield
    except BrierkitError:
        raise
    except Exception as error:
        reason = _system_reason(error)
        if reason is None:
            raise
        raise UsageError(f"Cannot write {quote(target)}: {reason}. Choose another path.") from error


def _system_reason(error: Exception) -> str | None:
    """Return the operating system's message, or None if the error did not come from it."""
    # Polars wraps the system's error in its own, and keeps the number only in the text.
    if number := re.search(r"\(os error (\d+)\)", str(error)):
        return os.strerror(int(number[1]))
    if isinstance(error, OSError):
        return error.strerror or str(error)
    return None
