"""Split files into chunks that can be read apart, each knowing its rows' numbers in the file."""

import gzip
import json
import re
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl

from brierkit.arrays import Ints
from brierkit.data import Note
from brierkit.errors import InputError
from brierkit.large.columnar import Columnar
from brierkit.large.scratch import Folder
from brierkit.large.weights import USUAL_LINE, text_weight
from brierkit.readers import ReadOptions
from brierkit.readers.files.records import key_of_inner_records
from brierkit.readers.files.sources import File
from brierkit.readers.tables import Sheet
from brierkit.runtime import READ_BLOCK, cached_property, kernel

PEEK = 2**16
GZIP_RATIO = 5
COLUMNAR = {b"PAR1": "parquet", b"ARROW1": "ipc"}
READ_WHOLE = (".md", ".yaml", ".yml")


@dataclass(frozen=True)
class FileChunk:
    """Rows of a Parquet or Arrow file, bytes of a text file, or (with no `stop`) a whole file."""

    name: str
    stem: str
    path: Path
    member: bool
    options: ReadOptions  # the options that apply as a file is loaded
    start: int = 0
    stop: int | None = None
    header: int = 0  # bytes to put before a chunk of text
    rows_before: int = 0
    columnar: Columnar | None = None  # None for any file but Parquet and Arrow

    @classmethod
    def whole(cls, file: File) -> "FileChunk":
        """Make the chunk that is a whole file on disk."""
        assert file.path is not None
        options = ReadOptions(encoding=file.options.encoding, sheet=file.options.sheet)
        chunk = cls(file.name, file.stem, file.path.absolute(), file.member, options)
        if chunk._format in COLUMNAR.values():
            return replace(chunk, columnar=Columnar(chunk.name, chunk.path, str(chunk._format)))
        return chunk

    def made_seekable(self, folder: Folder) -> "FileChunk":
        """Return the same file, copied into the folder if its chunks cannot be read alone."""
        if self.columnar is None:
            return self
        return replace(self, columnar=self.columnar.made_seekable(folder))

    def file(self, rows: pl.DataFrame | None = None) -> File:
        """Make a `File` of the chunk, or of `rows` under the chunk's name."""
        if rows is None and self.stop is not None and self.columnar:
            rows = self.columnar.rows(self.start, self.stop)
        if rows is None and self.stop is None:
            file = File(self.name, self.path.read_bytes, path=self.path, member=self.member)
        else:
            file = File(self.name, self._text, member=self.member, data=rows)
        file.stem, file.options = self.stem, self.options
        return file

    def sheets(self, notes: list[Note] | None = None) -> list[Sheet]:
        """Load its tables, with rows numbered as in the file. Notes from loading go to `notes`."""
        file = self.file()
        try:
            sheets = file.sheets
        except InputError as error:
            place = rf"(?<=^{re.escape(self.name)}, )(row|line) (\d+)"
            text = re.sub(place, lambda at: f"{at[1]} {int(at[2]) + self.rows_before}", str(error))
            raise InputError(text) from None
        if notes is not None:
            notes += file.notes
        row = pl.col("row") + self.rows_before
        return [replace(sheet, places=sheet.places.with_columns(row)) for sheet in sheets]

    def weight(self) -> float:
        """Estimate how many rows of the usual width the whole file counts as."""
        if self.columnar:
            return self.columnar.height * self.columnar.row_weight
        if not self._format:
            return 0
        size = self.path.stat().st_size * (GZIP_RATIO if self._gzipped else 1)
        top = self._lines(0, PEEK)
        return size * text_weight(top, self._format == "jsonl") / len(top)

    def head(self, rows: int) -> "FileChunk":
        """Return a chunk of about so many first rows, or down to a hundredth if they are long."""
        least = rows // 100 + 2
        if self.columnar:
            return replace(self, stop=max(least, int(rows / self.columnar.row_weight)))
        if not self._format:
            return self
        found = 0
        for ends in self._record_ends(max(PEEK, rows * USUAL_LINE)):
            found += len(ends)
            if found >= least:
                return replace(self, stop=int(ends[-1]))
        return self

    def split(self, count: int) -> list["FileChunk"]:
        """Split a whole file into about `count` chunks, or leave it whole if it cannot be split."""
        if count < 2 or self._gzipped or not self._format:
            return [self]
        if self.columnar:
            rows = self.columnar.height
            step = -(-rows // count)
            return [
                replace(self, start=at, stop=at + step, rows_before=at)
                for at in range(0, rows, step)
            ]
        try:
            return self._split_text(count)
        except UnicodeError:  # the encoding of a chunk could be guessed wrongly
            return [self]

    def _split_text(self, count: int) -> list["FileChunk"]:
        """Split a text file at the ends of records, into chunks that each get its header."""
        notes: list[Note] = []
        (top, *_) = self.head(1000).sheets(notes)
        if any(note.code == "no_header" for note in notes):
            return [self]  # each chunk could take its first row for a header
        above = int(top.places["row"][0]) - 1  # the header, and any title
        size, passed = self.path.stat().st_size, 0
        chunks: list[FileChunk] = []
        for ends in self._record_ends(min(READ_BLOCK, max(PEEK, size // count)), "strict"):
            if not chunks:
                header = int(ends[above - 1]) if above else 0
                chunks.append(replace(self, start=header, header=header, stop=size))
            passed += len(ends)
            if len(ends) and chunks[-1].start + size / count / 1.1 <= ends[-1] < size:
                chunks.append(replace(chunks[-1], start=int(ends[-1]), rows_before=passed - above))
                chunks[-2] = replace(chunks[-2], stop=int(ends[-1]))
        return chunks

    @cached_property
    def _format(self) -> str | None:
        """One of parquet, ipc, csv and jsonl, by its content. Any other file is read whole."""
        magic = self._read(0, 6)
        if columnar := COLUMNAR.get(magic[:4]) or COLUMNAR.get(magic):
            return None if self._gzipped else columnar
        head = self._lines(0, PEEK)
        top = head.removeprefix(b"\xef\xbb\xbf").lstrip()
        if b"\n" not in top or b"\0" in top or self.path.suffix.lower() in READ_WHOLE:
            return None
        if re.match(rb'\[\s*[{\]]|\{\s*"|```', top):
            first, _, rest = top.partition(b"\n")
            # A file of one line, such as a saved market, has nothing to split and is not parsed.
            has_more = rest or self._read(len(head), len(head) + 1)
            return "jsonl" if has_more and _is_one_row(first) else None
        return "csv"

    @property
    def _gzipped(self) -> bool:
        return self.path.suffix.lower() == ".gz"

    def _record_ends(self, block: int, errors: str = "ignore") -> Iterator[Ints]:
        """Yield, block by block, the position after each newline outside quotation marks."""
        quoted, at = False, 0
        while text := self._lines(at, block):
            text.decode(errors=errors)
            data = np.frombuffer(text, np.uint8)
            ends = np.flatnonzero(data == ord("\n"))
            if self._format == "csv" and (quoted or b'"' in text):
                quotes = np.flatnonzero(data == ord('"'))
                inside = kernel(_inside_quotes, len(quotes))(data, quotes, quoted)
                ends, quoted = ends[~inside[np.searchsorted(quotes, ends)]], bool(inside[-1])
            yield ends + at + 1
            at += len(data)

    def _text(self) -> bytes:
        """Read the chunk's bytes, behind the file's header."""
        text = self._read(0, self.header) + self._read(self.start, self.stop or 0)
        if self._format == "jsonl" and b"\n" not in text.strip():
            return b"[" + text + b"]"  # alone, a record would pass for a document of tables
        return text

    def _lines(self, start: int, size: int) -> bytes:
        """Read the whole lines within so many bytes, or the first line if it is longer."""
        text = self._read(start, start + size)
        end = text.rfind(b"\n")
        if end < 0:
            text = self._read(start, start + READ_BLOCK)
            end = text.find(b"\n")
        return text if end < 0 else text[: end + 1]

    def _read(self, start: int, stop: int) -> bytes:
        """Read a range of the file's bytes, unpacked if it is gzipped."""
        try:
            with gzip.open(self.path) if self._gzipped else self.path.open("rb") as stream:
                stream.seek(start)
                return stream.read(stop - start)
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise InputError(
                f"{self.name} is damaged or unfinished. Copy or download it again."
            ) from error
        except OSError as error:
            raise InputError(f"{self.name} cannot be read: {error.strerror}.") from None


def _is_one_row(line: bytes) -> bool:
    """Say whether a line is a JSON record that makes one row, and holds no list of forecasts."""
    try:
        record = json.loads(line)
    except (ValueError, RecursionError):
        return False
    return isinstance(record, dict) and key_of_inner_records(record) is None


def _inside_quotes(data: np.ndarray, quotes: Ints, quoted: bool) -> np.ndarray:
    """Mark whether a quoted cell is open at the start, and after each quotation mark.

    Only a mark at the start of a cell opens one, so the mark in 5" does not.
    """
    inside = np.full(len(quotes) + 1, quoted)
    for n in range(len(quotes)):
        before = quotes[n] - 1
        while before >= 0 and data[before] == 32:  # a space
            before -= 1
        # After a comma, semicolon, tab, bar, newline or byte order mark, or the second of a pair.
        first = before < 0 or int(data[before]) in (44, 59, 9, 124, 10, 191)
        doubled = n > 0 and inside[n - 1] and quotes[n - 1] == quotes[n] - 1
        inside[n + 1] = not inside[n] and (first or doubled)
    return inside


class Snapshot:
    """The identity, size and times that files had before any of them was read.

    A file that is read in chunks is opened many times, and must be the same file each time.
    """

    def __init__(self, files: Iterable[FileChunk]) -> None:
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
        """Raise if any file differs from the snapshot."""
        for name, path, stamp in self._seen:
            if _stamp(path) != stamp:
                raise InputError(
                    f"{name} changed while it was being read, so its parts may not belong "
                    "together. Run again when nothing is writing to it, or on a copy."
                ) from None


def _stamp(path: Path) -> tuple[int, ...] | None:
    """Return a file's inode, size and times, or None if it is gone."""
    try:
        status = path.stat()
    except OSError:
        return None
    # Copying tools can set the time of modification back, but not that of the last change.
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
