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
from brierkit.readers.tables import tidy_text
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

    Nothing is written if a page could hold two people's answers, or would replace another file.
    """
    folder = check_folder(folder)
    data, protocol = without_groups(data, protocol)
    names, results = own_results(data, protocol, options.ranking, board)
    rows = data.in_memory()
    _check_one_person_each(rows, names)
    _check_no_shared_placeholder(rows, names)
    index = _index(names, _addresses(rows))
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


def _beside_names(data: Forecasts, role: str) -> tuple[str, pl.Series] | None:
    """Find the column that is best named for a role, and give its cells in lower case.

    Return None if there is none, or if it names the entrants itself.
    """
    columns = data.forecast_columns.columns
    ranks = {name: headers.ranks(name).get(role) for name in columns}
    named = sorted((rank, name) for name, rank in ranks.items() if rank is not None)
    if not named or (header := named[0][1]) == data.roles.get("forecaster"):
        return None
    cells = data.forecast_columns[header]
    return None if cells.dtype.is_nested() else (header, tidy_text(cells).str.to_lowercase())


def _check_one_person_each(data: Forecasts, names: Sequence[str]) -> None:
    """Raise if the rows of one of these entrants differ in address or, lacking one, in surname.

    A blank differs from an address. The scores may join such rows, under --col or a plan.
    """
    rows = pl.DataFrame({"name": data.forecasters.gather(data.forecasts["forecaster"])})
    for role in ("email", "surname"):
        if (found := _beside_names(data, role)) is None:
            continue
        header, cells = found
        rows = rows.with_columns(cell=cells)
        mixed = rows.filter(pl.col("name").is_in(names), pl.col("cell").n_unique().over("name") > 1)
        if mixed.height:
            raise UsageError(
                f"{quote(mixed['name'][0])} may be several people, since their rows differ in "
                f"{quote(header)}, and a private page must hold one person's answers. Give every "
                f"row of a person the same {quote(header)}, and make the pages without --plan or "
                "--col forecaster."
            )
        # An address settles who someone is, however they spell their surname.
        rows = rows.with_columns(
            name=pl.when(~cells.str.contains("@").fill_null(False)).then("name")
        )


def _check_no_shared_placeholder(data: Forecasts, names: Sequence[str]) -> None:
    """Raise if addresses name the entrants, and several entries have one such as "anonymous"."""
    header = data.roles.get("forecaster", "")
    if "email" not in headers.ranks(header):
        return
    answers = data.forecasts.select(
        "question", name=data.forecasters.gather(data.forecasts["forecaster"])
    )
    name = pl.col("name")
    shared = answers.filter(answers.is_duplicated(), name.is_in(names), ~name.str.contains("@"))
    if shared.height:
        raise UsageError(
            f"{quote(shared['name'][0])} is no address and may be several people, and a private "
            f"page must hold one person's answers. Give each person their own {quote(header)}, "
            "and make the pages without --plan."
        )


def _addresses(data: Forecasts) -> dict[str, str]:
    """Look up each entrant's e-mail address, where a column beside their name gives it."""
    if (found := _beside_names(data, "email")) is None:
        return {}
    names = data.forecasters.gather(data.forecasts["forecaster"])
    given = pl.DataFrame({"name": names, "address": found[1]})
    return dict(given.filter(pl.col("address").str.contains("@")).unique().iter_rows())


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
