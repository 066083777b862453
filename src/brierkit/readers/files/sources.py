"""Turn whatever the user gave into a flat list of files, which load once and only when asked."""

import io
import os
import re
import sys
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

import polars as pl

from brierkit.data import Note
from brierkit.errors import InputError, listing
from brierkit.readers import limits
from brierkit.readers.files.delimited import in_utf8, is_markdown, read_text
from brierkit.readers.files.documents import parse_json, parse_yaml
from brierkit.readers.files.json_lines import read_regular_lines
from brierkit.readers.files.records import read_object
from brierkit.readers.options import ReadOptions
from brierkit.readers.tables import Sheet
from brierkit.runtime import cached_property

_COLUMNAR = (".parquet", ".pq", ".arrow", ".feather", ".ipc")
_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
_DEFAULTS = ReadOptions()
_YAML = (".yaml", ".yml")
_HUB_SETTINGS = {"model-metadata", "hub-config"}  # folders whose YAML never holds forecasts
_SUFFIXES = (".csv", ".tsv", ".txt", ".md", ".json", ".jsonl", ".ndjson", *_COLUMNAR, *_WORKBOOKS)


@dataclass(frozen=True)
class Upload:
    """A file that is held in memory."""

    name: str
    content: bytes


class File:
    """One file, a member of a folder or an archive, or a table given as an object."""

    def __init__(
        self,
        name: str,
        load: Callable[[], bytes] = bytes,
        *,
        path: Path | None = None,
        member: bool = False,
        data: Any = None,
    ) -> None:
        self.name = name  # for messages; a member's is like "folder/sub/file.csv"
        self.path = path  # where it is on disk, if it is
        self.member = member  # found in a folder or an archive, not named by the user
        self.options = _DEFAULTS  # for how to load it; set it first
        self.notes: list[Note] = []  # what loading it has guessed or passed over so far
        self._load, self._data = load, data
        plain = PurePosixPath(re.sub(r"(?i)\.gz$", "", name))
        self.stem, self.suffix = plain.stem, plain.suffix.lower()

    @cached_property
    def content(self) -> bytes:
        """The bytes, unpacked if they were gzipped."""
        try:
            content = self._load()
        except OSError as error:
            raise InputError(f"{self.name} cannot be read: {error.strerror}.") from None
        return _gunzip(self.name, content) if content.startswith(b"\x1f\x8b") else content

    @cached_property
    def format(self) -> str:
        """One of object, parquet, arrow, workbook, yaml, json and text.

        Content decides, except that YAML is known by its name.
        """
        if self._data is not None:
            return "object"
        start = self.content[:8] if self.start.startswith(b"\x1f\x8b") else self.start
        if start.startswith(b"PAR1"):
            return "parquet"
        if start.startswith((b"ARROW1", b"\xff\xff\xff\xff")):
            return "arrow"
        if start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
            return "workbook"
        if self.suffix in _YAML:
            return "yaml"
        as_json = self.suffix in (".json", ".jsonl", ".ndjson")
        opening = rb"\s*[\[{/]" if as_json else rb'\s*(\[\s*[{\]]|\{\s*")'
        return "json" if re.match(opening, self.utf8) else "text"

    @cached_property
    def utf8(self) -> bytes:
        """The text as UTF-8, without any Markdown code fence around it."""
        if self.content.startswith(b'{"') and self.content.isascii():
            return self.content  # escaped JSON, as in the thousands of replies in a market folder
        text = in_utf8(self.name, self.content, self.options.encoding, self.notes)
        fenced = (
            re.fullmatch(rb"(?s)\s*```\w*(\r?\n.*\n)```\s*", text) if b"```" in text[:9] else None
        )
        return fenced[1] if fenced else text

    @cached_property
    def json(self) -> Any:
        """The parsed document (a list, for JSON Lines), or None if the file is not JSON."""
        if self.format == "object":
            return self._data if isinstance(self._data, list | dict) else None
        return parse_json(self.name, self.utf8) if self.format == "json" else None

    @cached_property
    def sheets(self) -> list[Sheet]:
        """Its tables: one, unless it is a workbook or a document with several."""
        if self.format == "text":
            if is_markdown(self.suffix, self.utf8):
                from brierkit.readers.files.markdown import read_markdown

                return read_markdown(self.name, self.utf8.decode(), self.options, self.notes)
            table = read_text(self.name, self.utf8, self.notes)
            if self.options.format_1:  # which takes a short last row as it is
                table = replace(table, places=table.places.drop("cut", strict=False))
            return [table]
        if self.format == "workbook":
            from brierkit.readers.files.workbooks import read_workbook

            values_only = self.options.format_1
            return read_workbook(self.name, self.content, self.notes, values_only=values_only)
        if self.format == "json":
            if sheet := read_regular_lines(self.name, self.utf8):
                return [sheet]
            data = self.json
        elif self.format == "yaml":
            data = parse_yaml(self.name, self.utf8)
        else:
            data = self._data if self.format == "object" else self._read_columnar()
        return read_object(self.name, data, self.notes)

    @property
    def titles(self) -> list[str]:
        """What --sheet calls each of its tables. A file's only table may have no title."""
        return [sheet.name.removeprefix(self.name)[2:-1] for sheet in self.sheets]

    @property
    def sheet(self) -> Sheet:
        """Its first table."""
        return self.sheets[0]

    @cached_property
    def headers(self) -> tuple[str, ...]:
        """The first table's columns. Empty for JSON, and for a file that holds no table."""
        try:
            return () if self.format == "json" else tuple(self.sheet.frame.columns)
        except InputError:
            return ()

    @property
    def is_tidy_questions(self) -> bool:
        """Whether `tidy` wrote it. The input's own columns follow ours, and mislead detection."""
        if self.stem != "questions":
            return False
        ours = [h for h in self.headers[:7] if h not in ("title", "options", "ordered")]
        return ours[:4] == ["question", "kind", "status", "outcome"]

    @cached_property
    def start(self) -> bytes:
        """The first few bytes as they are stored. A pipe can be read only once, so it loads."""
        if self.path and not self.member and self.path.is_file():
            return _first_bytes(self.path)
        return _first_bytes(self._on_disk) if self._on_disk else self.content[:8]

    @cached_property
    def _on_disk(self) -> Path | None:
        """The path, if Polars can read the file from there."""
        direct = self.path and self.path.suffix.lower() in _COLUMNAR and self.path.is_file()
        return self.path if direct else None

    def _read_columnar(self) -> pl.DataFrame:
        """Read a Parquet or Arrow file."""
        source = self._on_disk or self.content
        try:
            if self.format == "parquet":
                return pl.read_parquet(source, glob=False, hive_partitioning=False)
            whole = self.content.startswith(b"ARROW1")
            return (pl.read_ipc if whole else pl.read_ipc_stream)(io.BytesIO(self.content))
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError):
            raise InputError(
                f"{self.name} is a damaged or unfinished {self.format.title()} file. "
                "Export or copy it again."
            ) from None


def expand(source: Any, label: str = "the data", options: ReadOptions | None = None) -> list[File]:
    """List the files in a source, opening folders and archives. They load as `options` say.

    `label` names a source that has no name of its own, such as a data frame.
    """
    files = _files(source, label)
    if options is not None:
        for file in files:
            file.options = options
    return files


def _files(source: Any, label: str) -> list[File]:
    """List the files in a path, upload, open file or table, or in a list of those."""
    if isinstance(source, list | tuple) and not all(map(_is_record, source)):
        files = []
        for number, item in enumerate(source, 1):
            files += _files(item, f"table {number}" if len(source) > 1 else label)
        return _with_distinct_names(files)
    if isinstance(source, File):
        return [source]
    if isinstance(source, io.IOBase):
        content, name = source.read(), Path(str(getattr(source, "name", label))).name
        source = Upload(name, content.encode() if isinstance(content, str) else content)
    if isinstance(source, Upload):
        return _unzipped(File(_printable(source.name), lambda: source.content))
    if not isinstance(source, str | os.PathLike):
        return [File(label, data=[] if source is None else source)]
    if source == "-":
        return _unzipped(File("standard input", sys.stdin.buffer.read))
    path = Path(source).expanduser()
    name = _printable(path.name or str(path))
    if os.path.isdir(path):  # noqa: PTH112 (Path.is_dir raises on a name that is too long)
        return _without_settings(name, list(_walk_folder(path, _printable(path.resolve().name))))
    if not os.path.exists(path):  # noqa: PTH110
        raise InputError(f"There is no file {_printable(str(source))[:300]}. Check its path.")
    return _unzipped(File(name, path.read_bytes, path=path))


def _is_record(item: Any) -> bool:
    """Say whether an item of a list is a row, and not a source or a dict of columns."""
    return isinstance(item, Mapping) and not (
        len(item) > 1
        and all(hasattr(v, "__len__") and not isinstance(v, str | Mapping) for v in item.values())
    )


def _with_distinct_names(files: list[File]) -> list[File]:
    """Rename files of one name by their folders, or else by number. Raise if one comes twice."""
    on_disk = [(file.path, file.member) for file in files if file.path]
    alike = Counter(path.name for path, _ in on_disk)  # resolving is slow for a large folder
    paths = Counter(
        path.resolve() for path, member in on_disk if not member or alike[path.name] > 1
    )
    if twice := [path for path, count in paths.items() if count > 1]:
        raise InputError(f"{_printable(twice[0].name)} is given twice. Give each file once.")
    names = Counter(file.name for file in files)
    for file in files:
        if names[file.name] > 1 and file.path and not file.member:
            folder = _printable(file.path.resolve().parent.name)
            file.name, file.stem = f"{folder}/{file.name}", f"{folder}/{file.stem}"
    names, stems = Counter(f.name for f in files), Counter(f.stem for f in files)
    for number, file in enumerate(files, 1):
        if names[file.name] > 1:
            file.name += f" ({number})"
        if stems[file.stem] > 1 and not file.member:
            file.stem = file.name
    return files


def _is_data(parts: tuple[str, ...]) -> bool:
    """Say whether a path inside a folder or archive is a visible file of a known kind."""
    hidden = any(part.startswith((".", "~$", "__MACOSX")) for part in parts)
    return not hidden and parts[-1].lower().removesuffix(".gz").endswith(_SUFFIXES + _YAML)


def _walk_folder(root: Path, name: str) -> Iterator[File]:
    """Yield the data files in a folder and below it, in order of name."""
    for folder, inner, names in os.walk(root):
        inner[:] = sorted(part for part in inner if not part.startswith("."))
        parts = Path(folder).relative_to(root).parts
        for found in sorted(names):
            if _is_data((*parts, found)) and (path := Path(folder, found)).is_file():
                label = _printable("/".join((name, *parts, found)))
                yield File(label, path.read_bytes, path=path, member=True)


def _unzipped(file: File) -> list[File]:
    """Return a zip archive's data files, or the file itself if it is no archive."""
    if not file.start.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        return [file]
    import zipfile
    import zlib

    damaged = InputError(f"{file.name} is damaged or has a password. Save or download it again.")
    errors = (zipfile.BadZipFile, zlib.error, RuntimeError, EOFError, OSError, ValueError)
    try:
        archive = zipfile.ZipFile(io.BytesIO(file.content))
    except errors:
        raise damaged from None
    members = archive.infolist()
    limits.check(file.name, len(members), limits.ARCHIVE_FILES, "files", "Unpack it first.")
    limits.check_expansion(file.name, len(file.content), sum(m.file_size for m in members))
    if {"[Content_Types].xml", "mimetype"} & set(archive.namelist()):
        return [file]

    def load(member: zipfile.ZipInfo) -> bytes:
        try:
            with archive.open(member) as stream:
                return stream.read(member.file_size)
        except errors:
            raise damaged from None

    files = [
        File(_printable(f"{file.name}/{m.filename}"), partial(load, m), member=True)
        for m in sorted(members, key=lambda member: member.filename)
        if not m.is_dir() and _is_data(PurePosixPath(m.filename).parts or ("",))
    ]
    return _without_settings(file.name, files)


def _without_settings(name: str, files: list[File]) -> list[File]:
    """Drop the YAML files beside other data in a folder or archive. Raise if it has no data."""
    if not files:
        raise InputError(f"{name} holds no CSV, JSON, YAML, Parquet, Arrow or workbook file.")
    others = [file for file in files if file.suffix not in _YAML]
    if all(file.suffix in (".md", ".txt") for file in others):
        return files
    unread = [
        file.name
        for file in files
        if file.suffix in _YAML and _HUB_SETTINGS.isdisjoint(file.name.split("/"))
    ]
    if unread:
        text = f"YAML beside other data is read only if you name it: {listing(unread, 3)}."
        others[0].notes.append(Note("unread_files", text))
    return others


def _gunzip(name: str, packed: bytes) -> bytes:
    """Unpack gzip data, within the limit on size."""
    import gzip
    import zlib

    content = io.BytesIO()
    try:
        with gzip.open(io.BytesIO(packed)) as stream:
            while content.write(stream.read(2**22)):
                limits.check_expansion(name, len(packed), content.tell())
    except (OSError, EOFError, zlib.error):
        raise InputError(f"{name} is damaged or unfinished. Copy or download it again.") from None
    return content.getvalue()


def _first_bytes(path: Path) -> bytes:
    """Read enough of a file to tell its format."""
    try:
        with path.open("rb") as stream:
            return stream.read(8)
    except OSError as error:
        raise InputError(f"{_printable(path.name)} cannot be read: {error.strerror}.") from None


def _printable(name: str) -> str:
    """Replace each unprintable character of a name with a question mark."""
    return name if name.isprintable() else "".join(c if c.isprintable() else "?" for c in name)
