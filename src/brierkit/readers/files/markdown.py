"""Markdown: its tables, and lists such as `- It rains: 80% ✅`."""

import functools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import polars as pl

from brierkit.data import Note
from brierkit.errors import InputError
from brierkit.readers.files import grids
from brierkit.readers.files.delimited import opening
from brierkit.readers.files.repeats import stack_repeated_groups
from brierkit.readers.infer.headers import ranks
from brierkit.readers.parse import cells
from brierkit.readers.tables import Sheet

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

_RULE = re.compile(r"\s*+\|?(?:\s*+:?-++:?\s*+\|)++(?:\s*+:?-++:?)?\s*+")
_BULLET = re.compile(r"\s*+(?:[-*+]|\d{1,9}[.)])\s+\S")
_MARKUP = re.compile(r"[*`\[<\\&]|(?<!\w)_")
_LONGEST = 2000  # characters of a cell or an item in which markup and verdicts are looked for
_CHANCE = r"[<>~]?(?:\d{1,3}(?:[.,]\d+)? ?%|0?\.\d+(?![\d%]))"
# A chance opens the item or follows punctuation, unlike the 5% in "Inflation is over 5%".
_SET_OFF_CHANCE = re.compile(rf"(?:^[(\[]?|[:=?,—–(\[|] ?| -+ |\. )({_CHANCE})[)\]]?(?!\w)")
_COMMENT = re.compile(r"[.,;:!(—–]| -")
_SIGN = r"[✓✔✅☑👍✗✘❌✕✖☒❎👎]"
_PUNCTUATION = " .,;:=|—–→>-"
# These agree or disagree, and after a forecast it is unclear with what: the claim or the bet.
_REPLIES = {"yep", "yup", "nope"}


def is_markdown(suffix: str, content: bytes) -> bool:
    """Whether a text file is named as Markdown, or starts with a table or a list of chances."""
    if suffix == ".md":
        return True
    lines = opening(content).splitlines()[:200]
    if rule := next((n for n, line in enumerate(lines) if _RULE.fullmatch(line)), 0):
        return not "".join(lines[:rule]).count('"') % 2  # a CSV file may quote a table in a cell
    lines = [line for line in lines if line.strip() and not line.startswith("#")]
    return suffix != ".csv" and bool(lines) and all(_BULLET.match(line) for line in lines)


def read_markdown(name: str, text: str, chosen: str | None, notes: list[Note]) -> list[Sheet]:
    """A sheet for each set of tables with the same headers, and one for the lists' forecasts.

    If `chosen` names one table, such as "table 2", each table is a sheet of its own.
    """
    apart = chosen is not None and re.fullmatch(r"(?i)table \d+", chosen.strip())
    alike: dict[object, dict[int, Sheet]] = {}
    for number, table in enumerate(_tables(name, text.splitlines(), notes), 1):
        alike.setdefault(number if apart else frozenset(table.frame.columns), {})[number] = table
    sheets = {}
    for tables in alike.values():
        title = f"{'tables' if len(tables) > 1 else 'table'} {', '.join(map(str, tables))}"
        sheets[title] = stack_repeated_groups(Sheet.stack(list(tables.values())), notes)
    if (listed := _list_sheet(name, text)) is not None:
        sheets["list"] = listed
    if not sheets:
        raise InputError(
            f"{name} holds no table, and forecasts in prose cannot be read reliably. Put them in "
            "a table with the columns question, p and outcome, or a list like '- Rain: 80% yes'."
        )
    if len(sheets) == 1:
        return list(sheets.values())
    return [_renamed(sheet, f"{name} ({title})") for title, sheet in sheets.items()]


def _renamed(sheet: Sheet, name: str) -> Sheet:
    return replace(sheet, name=name, places=sheet.places.with_columns(file=pl.lit(name)))


@functools.cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    return MarkdownIt()


def _plain(text: str) -> str:
    """Text as it is shown: without links' addresses, emphasis, tags and footnote marks."""
    if len(text) > _LONGEST or not _MARKUP.search(text):
        return text.strip()
    shown = []
    for token in _parser().parseInline(re.sub(r"\[\^\w+\]", "", text))[0].children or ():
        if token.type in ("text", "code_inline", "image"):
            shown.append(token.content)
        elif token.type.endswith("break") or token.content.startswith("<br"):
            shown.append(" ")
    return "".join(shown).strip()


def _verdict(text: str) -> str | None:
    """The outcome that Markdown text starts with, if bold type or punctuation sets it off."""
    bold = re.match(r"\s*(\*\*|__)(.+?)\1", text[:_LONGEST])
    shown = _plain(text)
    sign = re.match(_SIGN, shown)
    starts = [shown, _plain(bold[2]) if bold else "", _COMMENT.split(shown, maxsplit=1)[0]]
    for start in (*starts, sign[0] if sign else ""):
        word = start.strip(" .,;:!()[]")
        if word and cells.word_key(word) in cells.WORDS:
            return word
    return None


def _tables(name: str, lines: Sequence[str], notes: list[Note]) -> Iterator[Sheet]:
    end = 0
    for rule, line in enumerate(lines):
        if not rule or rule < end or not _RULE.fullmatch(line):
            continue
        end = rule + 1
        # The next table may follow with no empty line above its header.
        while end < len(lines) and "|" in lines[end] and not _is_header(lines, end):
            end += 1
        header = [_plain(cell) for cell in _cells(lines[rule - 1])]
        outcomes = {n for n, label in enumerate(header) if "outcome" in ranks(label)}
        body = [
            [(n in outcomes and _verdict(cell)) or _plain(cell) for n, cell in enumerate(row)]
            for row in map(_cells, lines[rule + 1 : end])
        ]
        rows = [header, [], *body]
        labels, start = grids.find_header(name, rows, notes)
        yield grids.from_rows(name, labels, rows[start:], rule + start)


def _is_header(lines: Sequence[str], position: int) -> bool:
    below = lines[position + 1] if position + 1 < len(lines) else ""
    return "---" in below and bool(_RULE.fullmatch(below))


def _cells(line: str) -> list[str]:
    found = re.split(r"(?<!\\)\|", line.strip().removeprefix("|").removesuffix("|"))
    return [cell.strip().replace(r"\|", "|") for cell in found]


@dataclass
class _Item:
    """A list item, and what it says."""

    line: int
    indent: int  # which shows nesting even where it is too small for Markdown
    text: str
    question: str | None = None
    p: str | None = None
    outcome: str | None = None


def _items(text: str) -> list[_Item]:
    items: list[_Item] = []
    enclosing: list[_Item] = []
    lines = re.split(r"\r\n?|\n", text)
    for token in _parser().parse(text):
        if token.type == "list_item_open" and token.map:
            line = lines[token.map[0]].expandtabs(4)
            enclosing.append(_Item(token.map[0] + 1, len(line) - len(line.lstrip()), ""))
            items.append(enclosing[-1])
        elif token.type == "list_item_close":
            enclosing.pop()
        elif token.type == "inline" and enclosing:
            enclosing[-1].text += " " + token.content.replace("\n", " ")
    return items


def _list_sheet(name: str, text: str) -> Sheet | None:
    """A row for each list item. None unless some item has both a chance and an outcome."""
    if not any(_BULLET.match(line) for line in text.splitlines()):
        return None
    rows: list[_Item] = []
    for item in _items(text):
        above = rows[-1] if rows else None
        if above and above.p and item.indent > above.indent and above.outcome is None:
            verdict = _verdict(item.text)
            if verdict or not _SET_OFF_CHANCE.search(_plain(item.text)):
                above.outcome = verdict or _plain(item.text)
                continue
        rows.append(_parsed(item))
    verdicts = {
        cells.word_key(row.outcome) for row in rows if row.outcome and row.p != row.question
    }
    if not verdicts & cells.WORDS.keys():
        return None
    columns = {
        "question": [row.question for row in rows],
        "p": [row.p for row in rows],
        "verdict" if verdicts & _REPLIES else "outcome": [row.outcome for row in rows],
    }
    sheet = Sheet.of(name, pl.DataFrame(columns, dict.fromkeys(columns, pl.String)))
    lines = pl.Series([row.line for row in rows], dtype=pl.UInt32)
    return replace(sheet, places=sheet.places.with_columns(row=lines))


def _parsed(item: _Item) -> _Item:
    """The item with its question, chance and outcome. An unclear chance is left to be rejected."""
    shown = _plain(item.text)
    box = re.match(rf"(\[[ xX]\]|{_SIGN}\ufe0f?) *", shown)
    outcome = box[1] if box else None
    shown = shown[box.end() :] if box else shown
    found = list(_SET_OFF_CHANCE.finditer(shown[:_LONGEST]))
    judged = [
        chance for chance in found if _verdict(shown[chance.end() :].lstrip(_PUNCTUATION + "("))
    ]
    after_colon = [chance for chance in found if chance[0].startswith(":")]
    chances = judged or after_colon or found
    if len(chances) != 1:
        unclear = bool(chances) or "%" in shown
        return replace(item, question=shown, p=shown if unclear else None)
    chance = chances[0]
    before = shown[: chance.start() + chance[0].startswith("?")].strip()
    after = shown[chance.end() :].strip(_PUNCTUATION)
    if before:
        verdict = _verdict(after.lstrip("(")) or outcome or after or None
        return replace(item, question=before, p=chance[1], outcome=verdict)
    last = re.search(
        rf"(?:(?:[:—–→(]| -+>?|[.?]) *([^:—–→(.?]+?)\)?| *({_SIGN})\ufe0f?)$", after[-200:]
    )
    if last and (verdict := _verdict(last[1] or last[2])):
        after, outcome = after.removesuffix(last[0]), verdict
    return replace(item, question=after, p=chance[1], outcome=outcome)
