"""Writing a page for each entrant into a folder, with an index of whose is which."""

import hashlib
import os
import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path

import polars as pl

from brierkit.analyses.contest.private import own_results
from brierkit.analyses.findings import Findings
from brierkit.analyses.report import ReportOptions, without_groups
from brierkit.data import Forecasts
from brierkit.engine import Protocol
from brierkit.errors import UsageError, quote
from brierkit.files import FORMULA_START, check_target, replacing, staged
from brierkit.views.formats import spreadsheet_safe
from brierkit.views.report.entrant import entrant_html

INDEX = "index.csv"
LONGEST_STEM = 40
DIGEST_LENGTH = 16


def save_pages(
    folder: str | os.PathLike[str],
    data: Forecasts,
    protocol: Protocol,
    options: ReportOptions,
    board: Findings | None,
    title: str,
) -> dict[str, Path]:
    """Write the pages and their index. `board` is the report's leaderboard, if it has one.

    Nothing is written if a page would replace a file that is not one.
    """
    folder = check_folder(folder)
    data, protocol = without_groups(data, protocol)
    names, results = own_results(data, protocol, options.ranking, board)
    paths = {name: check_target(folder / file_name(name)) for name in names}
    for own in results:
        with replacing(paths[own.name]) as scratch:
            scratch.write_bytes(entrant_html(own, title).encode())
    with staged(folder / INDEX) as scratch:
        scratch.write_bytes(_index(names))
    return paths


def check_folder(folder: str | os.PathLike[str]) -> Path:
    """Return the folder's path. Raise if it is a file, or if its index is not one that we wrote."""
    path = Path(folder).expanduser()
    if os.path.lexists(path) and not path.is_dir():
        raise UsageError(f"--each takes a folder, and {quote(path)} is a file. Name another.")
    if os.path.lexists(path / INDEX) and not _is_unedited_index(path / INDEX):
        raise UsageError(
            f"{quote(path / INDEX)} exists, and is not an index of pages as --each wrote it, so it "
            "is left as it is. Move it, or write to another folder."
        )
    return path


def file_name(name: str) -> str:
    """Name an entrant's file, such as ann-lee-5f0c2a91d3b7e648.html.

    It has only lower-case ASCII letters, digits and dashes, and the digest keeps like names apart.
    It depends on no other entrant, so a later run never gives one person's file name to another.
    """
    before_domain = re.sub(r"@\S*", "", name)
    letters = unicodedata.normalize("NFKD", before_domain).encode("ascii", "ignore").decode()
    stem = "-".join(re.findall("[a-z0-9]+", letters.lower()))[:LONGEST_STEM].rstrip("-")
    digest = hashlib.sha256(name.encode()).hexdigest()[:DIGEST_LENGTH]
    return f"{stem or 'entrant'}-{digest}.html"


def _index(names: Sequence[str]) -> bytes:
    """Write the index as CSV. Its byte order mark has a spreadsheet read the names as UTF-8."""
    table = pl.DataFrame(
        {"forecaster": sorted(names), "file": [file_name(name) for name in sorted(names)]},
        {"forecaster": pl.String, "file": pl.String},
    )
    return spreadsheet_safe(table).write_csv().encode("utf-8-sig")


def _is_unedited_index(path: Path) -> bool:
    """Say whether a file is exactly the index of the names in it."""
    try:
        content = path.read_bytes()
        names = pl.read_csv(content, infer_schema=False)["forecaster"]
    except (OSError, pl.exceptions.PolarsError):
        return False
    names = names.drop_nulls().str.replace(f"^'{FORMULA_START}", "$1")
    return not path.is_symlink() and content == _index(names.to_list())
