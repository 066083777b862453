"""Read Markdown: its tables, and lists such as `- It rains: 80% ✅`."""

import functools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import polars as pl

from brierkit.data import Note
from brierkit.errors import InputError, listing, quote
from brierkit.readers.files import grids
from brierkit.readers.files.delimited import MARKDOWN_BULLET, MARKDOWN_RULE
from brierkit.readers.infer.headers import is_known, ranks, words
from brierkit.readers.options import ReadOptions
from brierkit.readers.parse import cells
from brierkit.readers.tables import Sheet, as_text

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

_MARKUP = re.compile(r"[*`\[<\\&]|(?<!\w)_")
GROUP = "group"  # the column that tells stacked groups apart
_LONGEST = 2000  # characters of a cell or an item in which markup and verdicts are looked for
_CHANCE = r"[<>~]?(?:\d{1,3}(?:[.,]\d+)? ?%|0?\.\d+(?![\d%]))"
# A chance opens the item or follows punctuation, unlike the 5% in "Inflation is over 5%".
_SET_OFF_CHANCE = re.compile(rf"(?:^[(\[]?|[:=?,—–(\[|] ?| -+ |\. )({_CHANCE})[)\]]?(?!\w)")
_COMMENT = re.compile(r"[.,;:!(—–]| -")
_SIGN = r"[✓✔✅☑👍✗✘❌✕✖☒❎👎🟢🟩🔴🟥🟡🟨⏳⌛❓❔]"
_PUNCTUATION = " .,;:=|—–→>-"
# These agree or disagree, and after a forecast it is unclear with what: the claim or the bet.
_REPLIES = {"yep", "yup", "nope"}


def read_markdown(name: str, text: str, options: ReadOptions, notes: list[Note]) -> list[Sheet]:
    """Make a sheet of each set of tables with the same headers, and one of the lists.

    If --sheet names one table, such as "table 2", each table is a sheet of its own.
    """
    apart = re.fullmatch(r"(?i)table \d+", (options.sheet or "").strip())
    alike: dict[object, dict[int, Sheet]] = {}
    for number, table in enumerate(_tables(name, text.splitlines(), options, notes), 1):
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
    """Load the Markdown parser, once."""
    from markdown_it import MarkdownIt

    return MarkdownIt()


def _strip_markup(text: str) -> str:
    """Return text as it is shown: without links' addresses, emphasis, tags and footnote marks."""
    if len(text) > _LONGEST or not _MARKUP.search(text):
        return text.strip()
    shown = []
    for token in _parser().parseInline(re.sub(r"\[\^\w+\]", "", text))[0].children or ():
        if token.type in ("text", "code_inline", "image"):
            shown.append(token.content)
        elif token.type.endswith("break") or token.content.startswith("<br"):
            shown.append(" ")
    return "".join(shown).strip()


def _strip_emphasis(text: str) -> str:
    """Return text without the marks of emphasis or code around the whole of it."""
    return re.sub(r"^(\*\*?|__|`)(.+)\1$", r"\2", text)


def _leading_outcome(text: str) -> str | None:
    """Return the outcome word that starts the text, if bold type or punctuation sets it off."""
    bold = re.match(r"\s*(\*\*|__)(.+?)\1", text[:_LONGEST])
    shown = _strip_markup(text)
    sign = re.match(_SIGN, shown)
    starts = [shown, _strip_markup(bold[2]) if bold else "", _COMMENT.split(shown, maxsplit=1)[0]]
    for start in (*starts, sign[0] if sign else ""):
        word = start.strip(" .,;:!()[]")
        if word and cells.word_key(word) in cells.WORDS:
            return word
    return None


def _tables(
    name: str, lines: Sequence[str], options: ReadOptions, notes: list[Note]
) -> Iterator[Sheet]:
    """Yield each table in the lines as a sheet, with its rows numbered as lines."""
    plain = _strip_emphasis if options.format_1 else _strip_markup
    end = 0
    for rule, line in enumerate(lines):
        if not rule or rule < end or not MARKDOWN_RULE.fullmatch(line):
            continue
        end = rule + 1
        # The next table may follow with no empty line above its header.
        while end < len(lines) and "|" in lines[end] and not _is_header(lines, end):
            end += 1
        header = [plain(cell) for cell in _cells(lines[rule - 1])]
        outcomes = {n for n, label in enumerate(header) if "outcome" in ranks(label)}
        body = [
            [
                (n in outcomes and _leading_outcome(cell)) or plain(cell)
                for n, cell in enumerate(row)
            ]
            for row in map(_cells, lines[rule + 1 : end])
        ]
        rows = [header, [], *body]
        labels, start = grids.find_header(name, rows, notes)
        yield grids.from_rows(name, labels, rows[start:], rule + start)


def _is_header(lines: Sequence[str], position: int) -> bool:
    """Say whether a line is the header of a table, going by the rule below it."""
    below = lines[position + 1] if position + 1 < len(lines) else ""
    return "---" in below and bool(MARKDOWN_RULE.fullmatch(below))


def _cells(line: str) -> list[str]:
    """Split a table's line at the bars that are not escaped."""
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
    """Find each list item, with its line, indent and text."""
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
    """Make a row of each list item. Return None unless one has both a chance and an outcome."""
    if not any(MARKDOWN_BULLET.match(line) for line in text.splitlines()):
        return None
    rows: list[_Item] = []
    forecast = None  # the latest item with a clear chance
    for item in _items(text):
        above = rows[-1] if rows else None
        if above and above.p and item.indent > above.indent and above.outcome is None:
            verdict = _leading_outcome(item.text)
            if verdict or not _SET_OFF_CHANCE.search(_strip_markup(item.text)):
                above.outcome = verdict or _strip_markup(item.text)
                continue
        row = _parse_item(item)
        if row.p != row.question:
            forecast = row if row.p else forecast
        elif forecast and forecast.outcome and item.indent > forecast.indent and _is_remark(row):
            row.p = None
        rows.append(row)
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


def _is_remark(item: _Item) -> bool:
    """Say whether an item has neither a chance that is set off nor a sign, whatever % it quotes."""
    shown = (item.question or "")[:_LONGEST]
    return not (_SET_OFF_CHANCE.search(shown) or re.search(_SIGN, shown))


def _parse_item(item: _Item) -> _Item:
    """Split an item into question, chance and outcome. An unclear chance is rejected later."""
    shown = _strip_markup(item.text)
    box = re.match(rf"(\[[ xX]\]|{_SIGN}\ufe0f?) *", shown)
    outcome = box[1] if box else None
    shown = shown[box.end() :] if box else shown
    found = list(_SET_OFF_CHANCE.finditer(shown[:_LONGEST]))
    judged = [
        chance
        for chance in found
        if _leading_outcome(shown[chance.end() :].lstrip(_PUNCTUATION + "("))
    ]
    after_colon = [chance for chance in found if chance[0].startswith(":")]
    chances = judged or after_colon or found
    if len(chances) != 1:
        unclear = bool(chances) or "%" in shown
        return replace(item, question=shown, p=shown if unclear else None)
    chance = chances[0]
    before = shown[: chance.start()]
    if chance[0].startswith("?"):  # the mark belongs to the question
        before += "?"
    before = before.strip()
    after = shown[chance.end() :].strip(_PUNCTUATION)
    if before:
        verdict = _leading_outcome(after.lstrip("(")) or outcome or after or None
        return replace(item, question=before, p=chance[1], outcome=verdict)
    last = re.search(
        rf"(?:(?:[:—–→(]| -+>?|[.?]) *([^:—–→(.?]+?)\)?| *({_SIGN})\ufe0f?)$", after[-200:]
    )
    if last and (verdict := _leading_outcome(last[1] or last[2])):
        after, outcome = after.removesuffix(last[0]), verdict
    return replace(item, question=after, p=chance[1], outcome=outcome)


# Groups of headers that repeat side by side, such as a probability and its outcome.


def stack_repeated_groups(sheet: Sheet, notes: list[Note]) -> Sheet:
    """Set repeated groups of columns one below another, each on questions of its own.

    "Tea chance, Tea outcome, Rum chance, Rum outcome" becomes "chance, outcome, group". Groups
    that are several forecasters of the same questions are left side by side.
    """
    frame = sheet.frame
    groups = _groups(frame.columns)
    if not groups or GROUP in frame or _are_forecasters(frame, groups):
        return sheet
    grouped = {column for columns in groups.values() for column in columns.values()}
    shared = [column for column in frame.columns if column not in grouped]
    if set(shared) & set(next(iter(groups.values()))):
        return sheet
    question = next((column for column in shared if "question" in ranks(column)), None)
    blocks = []
    for label, columns in groups.items():
        block = frame.select(*shared, **columns).with_columns(pl.lit(label).alias(GROUP))
        if question:
            block = block.with_columns((label + ": " + as_text(frame[question])).alias(question))
        elif not any("question" in ranks(header) for header in columns):
            block = block.with_columns(question=label + ": row " + as_text(sheet.places["row"]))
        filled = pl.any_horizontal(pl.col(list(columns)).is_not_null())
        blocks.append(replace(sheet, frame=block).filter(filled))
    # A row with no forecast in any group stays once, to be counted as blank.
    empty = sheet.filter(pl.all_horizontal(pl.col(list(grouped)).is_null()))
    blocks.append(replace(empty, frame=empty.frame.select(shared)))
    text = (
        f"In {sheet.name}, the groups of columns {listing(list(groups))} are taken as separate "
        f"questions. The column {quote(GROUP)} tells them apart."
    )
    notes.append(Note("stacked_groups", text))
    return Sheet.stack(blocks)


def _groups(headers: Sequence[str]) -> dict[str, dict[str, str]]:
    """Map each repeated group's label to its columns, keyed by their common names."""
    groups: dict[str, dict[str, str]] = {}
    seen: dict[str, int] = {}
    for header in headers:
        plain = re.sub(r" \(column \d+\)$", "", header)
        if is_known(plain):  # the same headers again, which are numbered as they come
            seen[plain] = seen.get(plain, 0) + 1
            label, common = str(seen[plain]), plain
        else:
            label, _, common = plain.rpartition(" ")
            if not is_known(common):
                common, _, label = plain.partition(" ")
        if label and is_known(common):
            groups.setdefault(label, {})[common] = header
    whole = {label: group for label, group in groups.items() if _is_forecast(list(group))}
    if len(whole) < 2:
        return {}
    repeated = set.intersection(*map(set, whole.values()))
    if not _is_forecast(list(repeated)):
        return {}
    return {
        label: {common: header for common, header in group.items() if common in repeated}
        for label, group in whole.items()
    }


def _is_forecast(headers: Sequence[str]) -> bool:
    """Say whether the headers name both a probability and an outcome."""
    return {"p", "outcome"} <= {role for header in headers for role in ranks(header)}


def _are_forecasters(frame: pl.DataFrame, groups: dict[str, dict[str, str]]) -> bool:
    """Say whether the groups are forecasters: they share an outcome, or say who was correct."""
    first = next(iter(groups.values()))
    if any("question" in ranks(common) and "p" not in ranks(common) for common in first):
        return False
    outcome = next(common for common in first if "outcome" in ranks(common))
    if {"correct", "right"} & set(words(outcome)):
        return True
    outcomes = frame.select(group[outcome] for group in groups.values())
    distinct = pl.concat_list(pl.all()).list.drop_nulls().list.n_unique()
    return bool(outcomes.select((distinct <= 1).all()).item())
