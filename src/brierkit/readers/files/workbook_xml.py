"""Read what the XML inside an .xlsx or .ods file says and the workbook library leaves out."""

import io
import re
import zipfile
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from xml.etree import ElementTree

from brierkit.errors import InputError
from brierkit.readers import limits

_FILLED_CELL = re.compile(rb""" r=["']([A-Z]{1,7})(\d{1,10})["'][^>/]{0,200}>""")
_ROW_OR_CELL = re.compile(rb"<table:(?:covered-)?table-(row|cell)\b([^<>]*)")
_REPEATS = re.compile(rb"""-repeated\s*=\s*["'](\d{1,18})""")
_MERGE = re.compile(rb"""mergeCell ref=["']([A-Z]{1,3})(\d{1,7}):[A-Z]{1,3}(\d{1,7})["']""")
_FORMULA_CELL = re.compile(
    rb"<c (?P<attributes>[^<>]*)><f\b[^<>]*?(?:/>|>(?P<formula>[^<]*)</f>)"
    rb"(?:<v>(?P<value>[^<]*)</v>|<v ?/>)?</c>"
)
_OPEN_DOCUMENT_ERROR = re.compile(rb' office:string-value=""(?=[^<>]{0,200}value-type="error")')
_OPEN_DOCUMENT_PERCENT = re.compile(
    rb'office:value-type="percentage" office:value="(-?\d{1,20}(?:\.\d+)?(?:[eE][-+]?\d\d?)?)"'
)
_BUILT_IN_PERCENT_FORMATS = ("9", "10")


@dataclass
class WorkbookDetails:
    """A workbook that is ready for the library, and facts about its sheets by their titles."""

    content: bytes
    charts: set[str] = field(default_factory=set)  # sheets that have no cells
    # Cells merged down a column: the column, and the first and last rows, all counted from 0.
    merged: dict[str, list[tuple[int, int, int]]] = field(default_factory=dict)
    # For each column, the rows whose numbers are shown with a percent sign.
    percent: dict[str, dict[int, list[int]]] = field(default_factory=dict)
    # For each column, the text of each row's error, where `content` could not be made to hold it.
    errors: dict[str, dict[int, dict[int, str]]] = field(default_factory=dict)


def inspect_workbook(name: str, content: bytes) -> WorkbookDetails:
    """Check a workbook's size, and turn its errors and uncalculated formulas into text.

    The library would read those as blanks or zeros.
    """
    details = WorkbookDetails(content)
    with zipfile.ZipFile(io.BytesIO(content)) as book:
        members = {member: book.read(member) for member in book.namelist()}
    if "xl/workbook.bin" in members:
        raise InputError(f"{name} is a binary workbook. Save it as .xlsx or CSV.")
    changed = {}
    if "content.xml" in members:
        limits.check_workbook(name, *_open_document_cells(members["content.xml"]))
        xml = _OPEN_DOCUMENT_ERROR.sub(b"", members["content.xml"])
        changed["content.xml"] = _OPEN_DOCUMENT_PERCENT.sub(_as_percent_text, xml)
    else:
        for xml in (xml for member, xml in members.items() if member.endswith(".xml")):
            _check_extent(name, xml)
    styles = _percent_styles(members.get("xl/styles.xml"))
    for title, member in _sheet_members(members).items():
        if "chartsheets" in member:
            details.charts.add(title)
        elif xml := members.get(member, b""):
            changed[member] = _errors_as_text(xml, b"fullCalcOnLoad" in members["xl/workbook.xml"])
            details.percent[title] = _cells_in_styles(changed[member], styles)
            details.merged[title] = [
                (_column_number(column) - 1, int(first) - 1, int(last) - 1)
                for column, first, last in _MERGE.findall(xml)
                if first != last
            ]
    if any(xml != members[member] for member, xml in changed.items()):
        details.content = _zipped(members | changed)
    return details


def _sheet_members(members: dict[str, bytes]) -> dict[str, str]:
    """Map each sheet of an .xlsx file to the member of the archive that holds it."""
    book, links = members.get("xl/workbook.xml"), members.get("xl/_rels/workbook.xml.rels")
    if not book or not links:
        return {}
    targets = {link.get("Id"): link.get("Target", "") for link in ElementTree.fromstring(links)}
    return {
        sheet.get("name", ""): str(PurePosixPath("xl", targets.get(link, ""))).lstrip("/")
        for sheet in ElementTree.fromstring(book).iterfind("{*}sheets/{*}sheet")
        for key, link in sheet.items()
        if key.endswith("}id")
    }


def shows_percent(number_format: str) -> bool:
    """Tell whether a format shows 0.7 as 70%. A sign that is quoted or escaped scales nothing."""
    return "%" in re.sub(r'"[^"]*"|[\\_*].', "", number_format)


def _percent_styles(xml: bytes | None) -> list[int]:
    """List the numbers of the cell styles that show 0.7 as 70%."""
    if not xml:
        return []
    root = ElementTree.fromstring(xml)
    formats: set[str | None] = set(_BUILT_IN_PERCENT_FORMATS)
    for custom in root.iterfind("{*}numFmts/{*}numFmt"):
        if shows_percent(custom.get("formatCode", "")):
            formats.add(custom.get("numFmtId"))
    styles = root.iterfind("{*}cellXfs/{*}xf")
    return [number for number, style in enumerate(styles) if style.get("numFmtId") in formats]


def _cells_in_styles(xml: bytes, styles: list[int]) -> dict[int, list[int]]:
    """Map each column to its rows whose numbers have one of the styles, counting from 0."""
    if not styles:
        return {}
    numbers = b"|".join(b"%d" % style for style in styles)
    pattern = rb'<c r="([A-Z]{1,3})(\d{1,7})"(?: t="n")? s="(?:%s)"(?: t="n")?>' % numbers
    rows = defaultdict(list)
    for column, row in re.findall(pattern, xml):
        rows[column].append(int(row) - 1)
    return {_column_number(column) - 1: found for column, found in rows.items()}


def _as_percent_text(cell: re.Match[bytes]) -> bytes:
    """Rewrite an OpenDocument percentage as text with its sign."""
    return b'office:value-type="string" office:string-value="%.15g%%"' % (float(cell[1]) * 100)


def _errors_as_text(xml: bytes, awaits_calculation: bool) -> bytes:
    """Rewrite each error, and each formula with no result, as a cell of text.

    Programs that write formulas without calculating them store no result, or else 0 for all.
    """
    xml = xml.replace(b' t="e"', b' t="str"')
    if b"<f" not in xml:
        return xml
    placeholders = awaits_calculation and all(
        cell["value"] in (None, b"", b"0") or cell["value"].startswith(b"#")
        for cell in _FORMULA_CELL.finditer(xml)
    )

    def spell(cell: re.Match[bytes]) -> bytes:
        has_result = cell["value"] or b't="str"' in cell["attributes"]
        if has_result and not (placeholders and cell["value"] == b"0"):
            return cell[0]
        attributes = re.sub(rb' t="\w+"', b"", cell["attributes"])
        formula = cell["formula"] or b"..."
        return b'<c %s t="str"><v>=%s (never calculated)</v></c>' % (attributes, formula)

    return _FORMULA_CELL.sub(spell, xml)


def _zipped(members: dict[str, bytes]) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for member, content in members.items():
            archive.writestr(member, content)
    return buffer.getvalue()


def _column_number(letters: bytes) -> int:
    """Convert a column's letters to its number: A is 1, and AA is 27."""
    return int(sum((letter - 64) * 26**n for n, letter in enumerate(letters[::-1])))


def _check_extent(name: str, xml: bytes) -> None:
    """Raise if a sheet's grid is too large. The library would end the process over it."""
    if found := _FILLED_CELL.findall(xml):
        width = max(map(_column_number, {column for column, _ in found}))
        limits.check_workbook(name, width * max(int(row) for _, row in found), len(found))


def _open_document_cells(content: bytes) -> tuple[int, int]:
    """Count the cells out to the last filled one, and those stored. One may stand for a run."""
    row = column = height = width = stored = 0
    for kind, attributes in _ROW_OR_CELL.findall(content):
        repeats = int(found[1]) if (found := _REPEATS.search(attributes)) else 1
        row, column = (row + repeats, 0) if kind == b"row" else (row, column + repeats)
        if b"value" in attributes:
            height, width, stored = row, max(width, column), stored + 1
    return height * width, stored
