"""The command that makes a report again. It names files, and never the folders they are in."""

import os
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path, PureWindowsPath
from typing import Any

from brierkit.options import Options
from brierkit.readers import Upload

PLACEHOLDER = "FILE"  # for a table that was passed in memory


def command_line(source: object, given: Mapping[str, Any], groups: Sequence[type[Options]]) -> str:
    """Write the shell command for this source and the options that differ from their defaults."""
    words = ["brierkit", "report"]
    for name in file_names(source):
        looks_like_flag = name.startswith("-") and name != "-"
        words.append(f"./{name}" if looks_like_flag else name)
    for group in groups:
        for name, value in group.from_keywords(dict(given)).changed().items():
            flag, spec = group.flag(name), group.specs()[name]
            if spec.kind is bool:
                words.append(flag)
                continue
            if spec.kind is object:  # a file or a table
                values = file_names(value)
            elif spec.repeat:
                values = value
            else:
                values = [value]
            words += [word for each in values for word in (flag, str(each))]
    return shlex.join([*words, "-o", "report.html"])


def file_names(source: object) -> list[str]:
    """Name the files of a source without their folders, or give a placeholder if it has none."""
    items = source if isinstance(source, list | tuple) else [source]
    return [name for name in map(_file_name, items) if name] or [PLACEHOLDER]


def _file_name(item: object) -> str | None:
    """Name an upload or a path without its folder. Return None for a table in memory."""
    if isinstance(item, Upload):
        return PureWindowsPath(item.name).name  # either kind of slash
    if isinstance(item, str | os.PathLike):
        name = Path(os.path.abspath(item)).name  # noqa: PTH100 (a link keeps its own name)
        return os.fsencode(name).decode(errors="replace")
    return None
