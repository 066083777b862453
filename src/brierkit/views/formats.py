"""Findings as text in each `--format`."""

import json
import re

import polars as pl

from brierkit.analyses.findings import Findings
from brierkit.files import FORMULA_START
from brierkit.views.blocks import Block, Facts, Table, Text
from brierkit.views.documents import document
from brierkit.views.redaction import EmailRedactor
from brierkit.views.terminal import brief_terminal, printable, terminal

FORMATS = ("table", "json", "csv", "markdown")
FORMULA = f"^{FORMULA_START}"
MARKUP = re.compile(r"[\\`*_\[\]<>|&~#$!]")


def formatted(
    findings: Findings,
    format: str,
    width: int = 80,
    height: int | None = None,
    bold: bool = False,
    full: bool = False,
) -> str:
    """Render findings in one of the `FORMATS`. The other arguments apply to the terminal table."""
    if format == "json":
        return json.dumps(
            findings.to_dict(), indent=2 if findings.rows.height < 1000 else None, allow_nan=False
        )
    if format == "csv":
        return spreadsheet_safe(findings.rows).write_csv().removesuffix("\n")
    if format == "markdown":  # which is made to be pasted somewhere
        return markdown(document(EmailRedactor().findings(findings)))
    if full:
        return terminal(document(findings), width, bold)
    return brief_terminal(document(findings, full=False), width, height, bold)


def spreadsheet_safe(table: pl.DataFrame) -> pl.DataFrame:
    """Ready a table for `write_csv`: nested cells become JSON, and no text can be a formula."""
    columns = []
    for column in table:
        if column.dtype.is_nested():
            encoded = column.alias("v").to_frame().to_struct().struct.json_encode()
            column = (
                encoded.str.strip_prefix('{"v":')
                .str.strip_suffix("}")
                .replace("null", None)
                .alias(column.name)
            )
        elif isinstance(column.dtype, pl.String | pl.Categorical | pl.Enum):
            column = column.cast(pl.String).str.replace(FORMULA, "'$1")
        columns.append(column.alias(re.sub(FORMULA, r"'\1", column.name)))
    return pl.DataFrame(columns)


def markdown(blocks: list[Block]) -> str:
    """Render a document as Markdown."""
    return "\n\n".join(filter(None, map(_markdown, blocks)))


def _markdown(block: Block) -> str:
    """Render one block as Markdown."""
    if isinstance(block, Text):
        return f"**{_escape(block.text)}**" if block.strong and block.text else _escape(block.text)
    if isinstance(block, Facts):
        return "\n".join(f"- **{_escape(name)}:** {_escape(value)}" for name, value in block.items)
    return _markdown_table(block)


def _markdown_table(table: Table) -> str:
    """Render a table as Markdown, with its figures set flush right."""
    header, *rows = (
        [_escape(cell) for cell in row]
        for row in [[column.header for column in table.columns], *table.cells()]
    )
    rule = ["---" if column.text else "---:" for column in table.columns]
    lines = "\n".join(f"| {' | '.join(row)} |" for row in [header, rule, *rows])
    return f"{_escape(table.title)}\n\n{lines}" if table.title else lines


def _escape(text: str) -> str:
    """Escape every character that Markdown or a terminal would act on."""
    return MARKUP.sub(r"\\\g<0>", printable(text))
