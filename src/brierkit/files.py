"""Writing files: whole or not at all, and never over an input."""

import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from brierkit.errors import UsageError, quote


def input_paths(*sources: object) -> list[Path]:
    """The paths among a call's sources, which may also be frames, uploads or lists of these."""
    flat = [item for s in sources for item in (s if isinstance(s, list | tuple) else [s])]
    return [Path(item) for item in flat if isinstance(item, str | os.PathLike)]


def check_target(target: Path, inputs: Iterable[Path]) -> None:
    if target.exists() and any(path.exists() and target.samefile(path) for path in inputs):
        raise UsageError(f"{quote(target)} is an input. Write to another path.")


@contextmanager
def replacing(target: str | os.PathLike[str], inputs: Iterable[Path] = ()) -> Iterator[Path]:
    """Yield a scratch path of the same name, which replaces the target if the block ends well."""
    target = Path(target)
    check_target(target, inputs)
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".brierkit-") as folder:
            scratch = Path(folder, target.name)
            yield scratch
            scratch.replace(target)
    except OSError as error:
        reason = error.strerror or error
        raise UsageError(f"Cannot write {quote(target)}: {reason}. Choose another path.") from error
