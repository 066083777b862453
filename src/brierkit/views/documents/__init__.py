"""Each analysis has a module here, of its own name, whose `body(findings)` lays out its figures."""

from importlib import import_module

from brierkit.analyses.findings import Findings
from brierkit.views.blocks import Block, Text, provenance


def described(findings: Findings) -> Findings:
    """Put an analysis's facts into words: its verdict, its notes and the lines of its protocol."""
    if findings.facts is None:
        return findings
    worded: Findings = import_module(f"{__name__}.{findings.analysis}").describe(findings)
    return worded


def body(findings: Findings) -> list[Block]:
    if findings.rows.is_empty():
        return []
    blocks: list[Block] = import_module(f"{__name__}.{findings.analysis}").body(findings)
    return blocks


def document(findings: Findings) -> list[Block]:
    return [Text(findings.verdict, strong=True), *body(findings), *provenance(findings)]
