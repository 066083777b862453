"""The report: every analysis that suits the data, on one page."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Unpack

from brierkit.analyses.report import ReportOptions, run_analyses
from brierkit.api.forks import check_not_forked
from brierkit.api.keywords import MethodChoice, ReportKeywords, RuleChoice
from brierkit.api.loading import ExecutionOptions, Source, load_with_protocol, with_planned_ranking
from brierkit.api.registry import SHARED_GROUPS, accepts, all_keywords, option_groups
from brierkit.api.result import Result
from brierkit.data import Forecasts
from brierkit.engine import Protocol
from brierkit.files import replacing
from brierkit.options import Options, Text, Texts, Values, option
from brierkit.views.report.command import PLACEHOLDER, command_line, file_names


@dataclass(frozen=True, kw_only=True)
class TitleOptions(Options):
    """The report's heading."""

    title: str | None = option(
        None, "The report's title. Default: the file's name.", metavar="TEXT"
    )


@dataclass(frozen=True, repr=False, eq=False)
class Report:
    """A page (`html`), and by name the `results` that it shows."""

    results: Mapping[str, Result]
    title: str
    command: str  # makes this report again
    source: tuple[Forecasts, Protocol, ReportOptions]  # for the entrants' own pages

    @cached_property
    def html(self) -> str:
        """The whole page, with its styles and charts inside it."""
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
        """Write the page to a file."""
        with replacing(path) as scratch:
            scratch.write_bytes(self.html.encode())

    def save_each(self, folder: str | os.PathLike[str]) -> dict[str, Path]:
        """Write a private page for each entrant, and `index.csv`. Return their paths, by name."""
        from brierkit.api.entrant_pages import save_pages

        check_not_forked()
        return save_pages(folder, *self.source, self.results.get("leaderboard"), self.title)

    def __repr__(self) -> str:
        return f"Report({self.title!r}: {self.verdict})"

    def _repr_html_(self) -> str:
        """Show the page in a notebook, inside a sandboxed frame."""
        from html import escape

        frame = 'sandbox="allow-scripts" title="Report" style="width:100%;height:720px;border:0"'
        return f'<iframe {frame} srcdoc="{escape(self.html)}"></iframe>'


@accepts(TitleOptions, ReportOptions, *SHARED_GROUPS)
def report(
    source: Source,
    p: Values | None = None,
    *,
    questions: Source | None = None,
    columns: Texts | None = None,
    where: Texts | None = None,
    rule: RuleChoice | None = None,
    at: Text | None = None,
    reference: str | float | Values | None = None,
    forecaster: Texts | None = None,
    by: Texts | None = None,
    title: str | None = None,
    bins: Text | None = None,
    contest: bool = False,
    method: MethodChoice | None = None,
    min_coverage: float | None = None,
    **options: Unpack[ReportKeywords],
) -> Report:
    """Make one self-contained web page: the verdict, charts, a leaderboard and the checks.

    Parameters
    ----------
    source, p, questions, columns, where, rule, at, reference, forecaster, by
        As in `score`.
    title
        The page's title. The default is made from the file's name.
    bins
        As in `calibration`.
    contest, method, min_coverage
        As in `leaderboard`.
    **options
        Any other option of `brierkit report --help-all`, with underscores for dashes, such as
        `horizons=["30d", "7d"]`.

    Returns
    -------
    Report
        It has the page as `html`, its `verdict`, `save(path)`, and by name the `results` shown.
        `save_each(folder)` writes a private page for each entrant.

    Examples
    --------
    >>> import brierkit as bk
    >>> log = {"p": [0.8, 0.7, 0.7, 0.9], "outcome": ["yes", "yes", "no", "yes"]}
    >>> page = bk.report(log, title="My year")
    >>> page.title, round(page.results["score"].rows["score"][0], 4)
    ('My year', 0.1575)
    """
    keywords = all_keywords(locals())
    # Where the work ran changes no figure, and a cluster's address is private.
    published = [group for group in option_groups(report) if group is not ExecutionOptions]
    command = command_line(source, keywords, published)
    keywords = with_planned_ranking(keywords)
    title = TitleOptions.from_keywords(keywords).title or _default_title(source)
    own_options = ReportOptions.from_keywords(keywords)
    data, protocol = load_with_protocol(source, keywords)
    found = run_analyses(data, protocol, own_options)
    results = {name: Result.of(findings) for name, findings in found.items()}
    return Report(results, title, command, (data, protocol, own_options))


def _default_title(source: object) -> str:
    """Title a report after its file, if it has exactly one."""
    names = [name for name in file_names(source) if name not in ("-", PLACEHOLDER)]
    return f"Forecast report: {names[0]}" if len(names) == 1 else "Forecast report"
