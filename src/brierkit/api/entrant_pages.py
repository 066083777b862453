"""Writing a page for each entrant into a folder, with an index of whose is which."""

import hashlib
import os
import re
import unicodedata
from collections.abc import Mapping, Sequence
from pathlib import Path

import polars as pl

from brierkit.analyses.contest.private import own_results
from brierkit.analyses.findings import Findings
from brierkit.analyses.report import ReportOptions, without_groups
from brierkit.data import Forecasts
from brierkit.engine import Protocol
from brierkit.errors import UsageError, quote
from brierkit.files import FORMULA_START, check_target, replacing, staged
from brierkit.readers.infer import headers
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
    index = _index(names, _addresses(data))
    _check_index(folder / INDEX, index)
    paths = {name: check_target(folder / file_name(name)) for name in names}
    for own in results:
        with replacing(paths[own.name]) as scratch:
            scratch.write_bytes(entrant_html(own, title).encode())
    with staged(folder / INDEX) as scratch:
        scratch.write_bytes(_as_csv(index))
    return paths


def check_folder(folder: str | os.PathLike[str]) -> Path:
    """Return the folder's path. Raise if it is a file, or if its index is not one that we wrote."""
    path = Path(folder).expanduser()
    if os.path.lexists(path) and not path.is_dir():
        raise UsageError(f"--each takes a folder, and {quote(path)} is a file. Name another.")
    _check_index(path / INDEX, _index([], {}))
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


def _addresses(data: Forecasts) -> dict[str, str]:
    """Look up each entrant's e-mail address, where a column beside their name gives just one."""
    ranks = {name: headers.ranks(name).get("email") for name in data.forecast_columns.columns}
    named = sorted((rank, name) for name, rank in ranks.items() if rank is not None)
    if not named or named[0][1] not in data.spare_columns:
        return {}
    data = data.in_memory()
    address = data.forecast_columns[named[0][1]]
    if address.dtype.is_nested():
        return {}
    given = pl.DataFrame(
        {
            "name": data.forecasters.gather(data.forecasts["forecaster"]),
            "address": address.cast(pl.String).str.strip_chars().str.to_lowercase(),
        }
    )
    given = given.filter(pl.col("address").str.contains("@")).unique()
    return dict(given.filter(pl.col("name").is_unique()).iter_rows())


def _index(names: Sequence[str], addresses: Mapping[str, str | None]) -> pl.DataFrame:
    """Tabulate each entrant's name, their address if any are known, and their file."""
    rows = [(name, addresses.get(name), file_name(name)) for name in sorted(names)]
    schema = dict.fromkeys(("forecaster", "email", "file"), pl.String)
    index = pl.DataFrame(rows, schema, orient="row")
    return index if index["email"].count() else index.drop("email")


def _as_csv(index: pl.DataFrame) -> bytes:
    """Write the index with a byte order mark, by which a spreadsheet knows that it is UTF-8."""
    return spreadsheet_safe(index).write_csv().encode("utf-8-sig")


def _check_index(path: Path, new: pl.DataFrame) -> None:
    """Raise if the path holds anything that would be lost when `new` takes its place."""
    if os.path.lexists(path) and not _may_replace(path, new):
        raise UsageError(
            f"{quote(path)} exists, and is not the index that --each wrote for these entrants, so "
            "it is left as it is. Move it, or write to another folder."
        )


def _may_replace(path: Path, new: pl.DataFrame) -> bool:
    """Say whether a file is an index just as we write one, with no address that `new` changes."""
    try:
        content = path.read_bytes()
        old = pl.read_csv(content, infer_schema=False).drop_nulls("forecaster")
    except (OSError, pl.exceptions.PolarsError):
        return False
    old = old.with_columns(pl.all().str.replace(f"^'{FORMULA_START}", "$1"))
    before, after = _listed_addresses(old), _listed_addresses(new)
    if any(address and after.get(name, address) != address for name, address in before.items()):
        return False
    return not path.is_symlink() and content == _as_csv(_index(list(before), before))


def _listed_addresses(index: pl.DataFrame) -> dict[str, str | None]:
    """Map each name in an index to its address, or to None."""
    return {row["forecaster"]: row.get("email") for row in index.to_dicts()}
