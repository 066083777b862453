"""What a report's sections are made of, beyond the blocks of any document."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from brierkit.analyses.findings import Findings
from brierkit.views.blocks import Block, Table
from brierkit.views.charts.chart import Chart

Results = Mapping[str, Findings]
KeyFigure = tuple[str, str, str]  # at the top of the page: a name, a value and lines of detail


def is_contest(results: Results) -> bool:
    """Say whether the leaderboard is a contest's standings."""
    return "leaderboard" in results and results["leaderboard"].analysis == "contest"


@dataclass(frozen=True)
class Beside:
    """Parts that are set two to a line, where there is room."""

    parts: Sequence[Block | Chart]


@dataclass(frozen=True)
class Folded:
    """Parts for specialists, which the reader opens by their title."""

    title: str
    parts: Sequence[Block | Chart | Beside]


@dataclass(frozen=True)
class ForecasterTable:
    """A table of forecasters whose `first` rows are in the page, and all of them in `data`."""

    table: Table
    data: dict[str, Any]
    first: int = 25


Part = Block | Chart | Beside | Folded | ForecasterTable


@dataclass(frozen=True)
class Section:
    """One section of the page, with its line in the list of contents."""

    id: str
    title: str
    summary: str  # in the list of contents
    lead: str
    parts: Sequence[Part]
    terms: Mapping[str, str] = field(default_factory=dict)  # each with its explanation
