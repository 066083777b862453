"""The view of each analysis, in a module of the analysis's name.

Its `describe(findings)` words the verdict and notes, and its `body(findings)` lays out the figures.
"""

from importlib import import_module

from brierkit.analyses.findings import Findings
from brierkit.views.blocks import Block, Text, provenance
from brierkit.views.brief import brief_provenance


def described(findings: Findings) -> Findings:
    """Put an analysis's facts into words: its verdict, its notes and the lines of its protocol."""
    if findings.facts is None:
        return findings
    worded: Findings = import_module(f"{__name__}.{findings.analysis}").describe(findings)
    return worded


def body(findings: Findings) -> list[Block]:
    """Lay out an analysis's figures as blocks, or as none if it has no rows."""
    if findings.rows.is_empty():
        return []
    blocks: list[Block] = import_module(f"{__name__}.{findings.analysis}").body(findings)
    return blocks


def document(findings: Findings, full: bool = True) -> list[Block]:
    """Lay out a whole result: the verdict, the figures, and how they were made, fully or not."""
    how = provenance(findings) if full else [brief_provenance(findings)]
    return [Text(findings.verdict, strong=True), *body(findings), *how]
