"""Files cut into stretches that can be read apart, each knowing its rows' numbers in the file."""

import gzip
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl

from brierkit.errors import InputError
from brierkit.readers.sources import File
from brierkit.readers.tables import Sheet

BLOCK = 2**24
PEEK = 2**16
USUAL_COLUMNS = 8  # a wider row counts as several
USUAL_LINE = 80  # bytes
GZIP_RATIO = 5
SCANS = {".parquet": "parquet", ".pq": "parquet", ".arrow": "ipc", ".feather": "ipc", ".ipc": "ipc"}
LINES = (".csv", ".tsv", ".txt", ".jsonl", ".ndjson")


@dataclass(frozen=True)
class Piece:
    """Rows of a Parquet or Arrow file, bytes of a text file, or (with no `stop`) a whole file."""

    name: str
    path: Path
    member: bool
    start: int = 0
    stop: int | None = None
    header: int = 0  # bytes to put before a stretch of text
    rows_before: int = 0

    @classmethod
    def whole(cls, file: File) -> "Piece":
        assert file.path is not None
        return cls(file.name, file.path.resolve(), file.member)

    def file(self) -> File:
        if self.stop is None:
            return File(self.name, self.path.read_bytes, path=self.path, member=self.member)
        if self._suffix not in SCANS:
            return File(self.name, self._text, member=self.member)
        try:
            rows = (
                self._scan().slice(self.start, self.stop - self.start).collect(engine="streaming")
            )
        except (pl.exceptions.PolarsError, OSError) as error:
            raise self._damaged() from error
        return File(self.name, data=rows, member=self.member)

    def sheet(self) -> Sheet:
        sheet = self.file().sheet
        return replace(sheet, places=sheet.places.with_columns(pl.col("row") + self.rows_before))

    def size(self) -> float:
        """About how many rows of the usual width the whole file holds."""
        if self._suffix in SCANS:
            rows, columns = self._shape()
            return rows * max(1, columns / USUAL_COLUMNS)
        if not self._has_lines:
            return 0  # it is read whole in any case
        size, top = (
            self.path.stat().st_size * (GZIP_RATIO if self._gzipped else 1),
            self._read(0, PEEK),
        )
        return size * max(1 / USUAL_LINE, top.count(b"\n") / len(top))

    def head(self, rows: int) -> "Piece":
        """About so many of the first rows."""
        if self._suffix in SCANS:
            return replace(self, stop=rows)
        if not self._has_lines:
            return self
        ends = next(self._record_ends(max(PEEK, rows * USUAL_LINE)), np.empty(0))
        return replace(self, stop=int(ends[-1])) if len(ends) > rows // 100 + 1 else self

    def cut(self, count: int) -> list["Piece"]:
        """About `count` stretches that make up the whole file."""
        if count < 2 or self._gzipped or not (self._suffix in SCANS or self._has_lines):
            return [self]
        if self._suffix in SCANS:
            rows = self._shape()[0]
            step = -(-rows // count)
            return [
                replace(self, start=at, stop=at + step, rows_before=at)
                for at in range(0, rows, step)
            ]
        above = int(self.head(1000).sheet().places["row"][0]) - 1  # the header, and any title
        size, passed = self.path.stat().st_size, 0
        pieces: list[Piece] = []
        for ends in self._record_ends(min(BLOCK, max(PEEK, size // count))):
            if not pieces:
                header = int(ends[above - 1]) if above else 0
                pieces.append(replace(self, start=header, header=header, stop=size))
            passed += len(ends)
            if len(ends) and pieces[-1].start + size / count / 1.1 <= ends[-1] < size:
                pieces.append(replace(pieces[-1], start=int(ends[-1]), rows_before=passed - above))
                pieces[-2] = replace(pieces[-2], stop=int(ends[-1]))
        return pieces

    @property
    def _suffix(self) -> str:
        return Path(self.path.name.lower().removesuffix(".gz")).suffix

    @property
    def _gzipped(self) -> bool:
        return self.path.suffix.lower() == ".gz"

    @property
    def _has_lines(self) -> bool:
        """Whether it is text in which a newline is one byte."""
        top = self._read(0, PEEK) if self._suffix in LINES else b""
        return b"\n" in top and b"\0" not in top and not top.startswith((b"PK", b"\x1f\x8b"))

    def _record_ends(self, block: int) -> Iterator[np.ndarray]:
        """Block by block, the position after each newline that is outside quotation marks."""
        quoted, at, has_quotes = 0, 0, self._suffix not in (".jsonl", ".ndjson")
        while len(data := np.frombuffer(self._read(at, at + block), np.uint8)):
            ends = np.flatnonzero(data == ord("\n"))
            if has_quotes:
                quotes = np.flatnonzero(data == ord('"'))
                ends = ends[(np.searchsorted(quotes, ends) + quoted) % 2 == 0]
                quoted += len(quotes)
            yield ends + at + 1
            at += len(data)

    def _text(self) -> bytes:
        return self._read(0, self.header) + self._read(self.start, self.stop or 0)

    def _read(self, start: int, stop: int) -> bytes:
        try:
            with gzip.open(self.path) if self._gzipped else self.path.open("rb") as stream:
                stream.seek(start)
                return stream.read(stop - start)
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise self._damaged() from error
        except OSError as error:
            raise InputError(f"{self.name} cannot be read: {error.strerror}.") from None

    def _scan(self) -> pl.LazyFrame:
        scan = pl.scan_parquet if SCANS[self._suffix] == "parquet" else pl.scan_ipc
        return scan(self.path, glob=False, hive_partitioning=False)

    def _shape(self) -> tuple[int, int]:
        try:
            return self._scan().select(pl.len()).collect().item(), len(
                self._scan().collect_schema()
            )
        except (pl.exceptions.PolarsError, OSError) as error:
            raise self._damaged() from error

    def _damaged(self) -> InputError:
        return InputError(f"{self.name} is a damaged or unfinished file. Export or copy it again.")
