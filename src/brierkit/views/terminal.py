"""Documents as terminal text."""

import re
import textwrap
from dataclasses import replace

from rich.cells import cell_len, set_cell_size

from brierkit.views.blocks import BRIEF_ROWS, Block, Facts, Table, Text

FEWEST_ROWS = 5
ROOMY_TEXT, NARROWEST_TEXT = 24, 10
GAP = "  "
# Control characters, and the marks that reverse the direction of the text after them.
UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def printable(text: str, keep: str = "") -> str:
    """Spell out any character that a terminal would act on, other than those to keep."""
    return UNSAFE.sub(lambda found: found[0] if found[0] in keep else ascii(found[0])[1:-1], text)


def brief_terminal(
    blocks: list[Block],
    width: int = 80,
    height: int | None = None,
    bold: bool = False,
    option: str = "--full",
) -> str:
    """Render a document with its long tables cut short, and name the `option` that shows it all.

    To fit in `height` lines, spare blocks are left out, last first, and then a table that is
    ranked, or cut anyway, is cut shorter. No note is left out to save room, so the text may still
    be taller.
    """

    def render(shown: list[Block], more: str) -> str:
        return f"{terminal(shown, width, bold, brief=True)}\n{_wrap(f'{option} {more}', width)}"

    def excess(text: str) -> int:
        return 0 if height is None else max(0, len(text.splitlines()) - height)

    shown, more = list(blocks), "shows the whole protocol and every note."
    spare = [i for i, block in enumerate(blocks) if block.spare]
    if any(isinstance(block, Table) and block.rows.height > block.brief_rows for block in blocks):
        more = "shows every row, the whole protocol and every note."
    while spare and excess(render(shown, more)):
        del shown[spare.pop()]
        more = "shows more figures, the whole protocol and every note."
    for i, block in enumerate(shown):
        if not isinstance(block, Table) or block.brief_rows != BRIEF_ROWS:
            continue
        rows = BRIEF_ROWS
        may_cut = block.ranked or block.rows.height > BRIEF_ROWS
        while may_cut and rows > FEWEST_ROWS and excess(render(shown, more)):
            rows -= 1
            shown[i] = replace(block, brief_rows=rows)
    return render(shown, more)


def terminal(blocks: list[Block], width: int = 80, bold: bool = False, brief: bool = False) -> str:
    """Render a document as terminal text. With `brief`, long tables are cut short."""

    def strong(text: str) -> str:
        return f"\x1b[1m{text}\x1b[0m" if bold else text

    facts = [block for block in blocks if isinstance(block, Facts)]
    margin = max((len(printable(name)) for block in facts for name, _ in block.items), default=0)
    paragraphs = []
    for block in blocks:
        if isinstance(block, Text):
            text = _wrap(block.text, width)
            lines = [strong(text) if block.strong else text]
        elif isinstance(block, Facts):
            lines = [
                _wrap(value, width, printable(name).ljust(min(margin, width // 3)) + GAP)
                for name, value in block.items
            ]
        else:
            lines = _table(block, width, block.brief_rows if brief else block.rows.height)
            lines[0] = strong(lines[0])
        paragraphs.append("\n".join(lines))
    return "\n\n".join(filter(None, paragraphs))


def _wrap(text: str, width: int, lead: str = "") -> str:
    """Wrap text to a width, with `lead` before its first line and an equal indent after."""
    return textwrap.fill(
        printable(text),
        width,
        initial_indent=lead,
        subsequent_indent=" " * len(lead),
        break_on_hyphens=False,
    )


def _table(table: Table, width: int, most_rows: int) -> list[str]:
    """Lay out a table within a width, dropping spare columns and shortening text to fit."""
    header = [column.header for column in table.columns]
    grid = [[printable(cell) for cell in row] for row in [header, *table.cells(most_rows)]]
    widths = [max(map(cell_len, column)) for column in zip(*grid, strict=True)]
    flexible = [i for i, column in enumerate(table.columns) if column.text]
    shown = list(range(len(widths)))

    def excess() -> int:
        """Count the characters by which the table is too wide."""
        return sum(widths[i] + len(GAP) for i in shown) - len(GAP) - width

    def narrow(least: int) -> None:
        """Narrow the widest text columns until the table fits, to no less than `least`."""
        while flexible and excess() > 0 and max(widths[i] for i in flexible) > least:
            widest = max(flexible, key=widths.__getitem__)
            widths[widest] = max(least, widths[widest] - max(1, excess() // 4))

    # Figures are never cut. Spare columns go, last first, before text is cut very short.
    spare = [i for i in shown if table.columns[i].spare]
    while spare and excess() > sum(max(0, widths[i] - ROOMY_TEXT) for i in flexible):
        shown.remove(spare.pop())
    narrow(NARROWEST_TEXT)
    lines = [
        GAP.join(_fit_width(row[i], widths[i], i in flexible) for i in shown).rstrip()
        for row in grid
    ]
    if (more := table.rows.height - most_rows) > 0:
        lines.append(f"... and {more:,} more.")
    return [_wrap(table.title, width), *lines] if table.title else lines


def _fit_width(text: str, width: int, left: bool) -> str:
    """Pad text to a width, or cut out its middle if it is too long."""
    if cell_len(text) > width:
        # Names often differ only at one end or the other.
        end = set_cell_size(text[::-1], (width - 2) // 2)[::-1]
        return set_cell_size(text, width - 2 - cell_len(end)) + ".." + end
    padding = " " * (width - cell_len(text))
    return text + padding if left else padding + text
