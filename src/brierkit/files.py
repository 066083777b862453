"""Writing files: whole or not at all, and never over one that cannot be made again."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from brierkit.errors import UsageError, quote

# Reports and charts end with this. Unlike a plan, or a table that may have been edited, they are
# made again at will.
SIGNATURE = "Drawn by brierkit; the next run may replace this file."
_SIGNED_END = 128  # bytes
# A spreadsheet would run text that starts so. Writing a CSV file puts an apostrophe before it, and
# reading takes that off again, which is why the apostrophe is among them.
FORMULA_START = r"([=+\-@\t\r'])"


def check_target(target: str | os.PathLike[str]) -> Path:
    """The path, if nothing is there but an empty file, or an earlier report or chart."""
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
    """`staged`, for a path that the user chose."""
    return staged(check_target(target))


@contextmanager
def staged(target: Path) -> Iterator[Path]:
    """Yield a scratch path of the same name, which replaces the target if the block ends well."""
    with _explained(target):
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".brierkit-") as folder:
            scratch = Path(folder, target.name)
            yield scratch
            scratch.replace(target)


@contextmanager
def _explained(target: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        reason = error.strerror or error
        raise UsageError(f"Cannot write {quote(target)}: {reason}. Choose another path.") from error
