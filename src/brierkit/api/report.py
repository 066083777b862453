"""The report: every analysis that suits the data, on one page."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from brierkit.analyses.survey import SurveyOptions, survey
from brierkit.api.forks import check_not_forked
from brierkit.api.intake import COMMON, intake, takes
from brierkit.api.leaderboard import rank_as_planned
from brierkit.api.result import Result
from brierkit.api.scale import ExecutionOptions
from brierkit.files import replacing
from brierkit.options import Options, option
from brierkit.views.report.command import PLACEHOLDER, command_line, file_names


@dataclass(frozen=True, kw_only=True)
class Titling(Options):
    title: str | None = option(
        None, "The report's title. Default: the file's name.", metavar="TEXT"
    )


GROUPS = (Titling, SurveyOptions, *COMMON)


@dataclass(frozen=True, repr=False, eq=False)
class Report:
    """A page (`html`), and by name the `results` that it shows."""

    results: Mapping[str, Result]
    title: str
    command: str  # makes this report again

    @cached_property
    def html(self) -> str:
        from brierkit.views.report import report_html

        check_not_forked()
        return report_html(self.results, self.title, self.command)

    @property
    def verdict(self) -> str:
        """The sentence that the page opens with."""
        from brierkit.views.report.summary import headline

        check_not_forked()
        return headline(self.results)

    def save(self, path: str | os.PathLike[str]) -> None:
        with replacing(path) as scratch:
            scratch.write_bytes(self.html.encode())

    def __repr__(self) -> str:
        return f"Report({self.title!r}: {self.verdict})"

    def _repr_html_(self) -> str:
        from html import escape

        frame = 'sandbox="allow-scripts" title="Report" style="width:100%;height:720px;border:0"'
        return f'<iframe {frame} srcdoc="{escape(self.html)}"></iframe>'


@takes(*GROUPS)
def report(source: object, **options: Any) -> Report:
    """Make one self-contained web page: the verdict, charts, a leaderboard and the checks."""
    # Where the work ran changes no figure, and a cluster's address is private.
    command = command_line(
        source, options, [group for group in GROUPS if group is not ExecutionOptions]
    )
    rank_as_planned(options)
    title, own = Titling.take(options).title, SurveyOptions.take(options)
    found = survey(*intake(source, options), own)
    names = [name for name in file_names(source) if name not in ("-", PLACEHOLDER)]
    title = title or (f"Forecast report: {names[0]}" if len(names) == 1 else "Forecast report")
    results = {name: Result.of(findings) for name, findings in found.items()}
    return Report(results, title, command)
