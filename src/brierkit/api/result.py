"""What an analysis gives the user: its findings in words, ready to print or draw."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Self, TypedDict, TypeVar, Unpack, overload

import numpy as np

from brierkit.analyses.findings import Findings
from brierkit.api.forks import check_not_forked
from brierkit.api.wording import for_caller
from brierkit.data import Forecasts
from brierkit.errors import UsageError, quote

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from brierkit.views.blocks import Block
    from brierkit.views.charts.adjust import Range
    from brierkit.views.charts.chart import Chart

QUESTION = "question="
PANELS = "panels"
AxesT = TypeVar("AxesT")  # matplotlib axes, or an array of them


class PlotKeywords(TypedDict, total=False):
    """What `Result.plot` can change in a chart."""

    title: str | None
    xlabel: str | None
    ylabel: str | None
    xlim: "Range | None"
    ylim: "Range | None"


@dataclass(frozen=True, repr=False, eq=False)
class Result(Findings):
    """An analysis's `rows` (a Polars frame), `verdict`, `protocol`, `counts` and `notes`.

    A result is `Findings` that have been put into words and can show themselves: it prints as a
    table, shows in a notebook, draws with `plot()` and gives plain values with `to_dict()`.
    """

    source: Forecasts | None = None  # for the charts that need more than the rows

    @classmethod
    def of(cls, findings: Findings, source: Forecasts | None = None) -> Self:
        """Put findings into words. `source` is needed only by a score's charts through time."""
        from brierkit.views.documents import described

        return replace(cls(**vars(described(findings))), source=source)

    @property
    def charts(self) -> list[str]:
        """The names that `plot` takes for this result. The first is the default."""
        return list(self._charts(""))

    @overload
    def plot(
        self, chart: str | None = None, *, ax: None = None, **changes: Unpack[PlotKeywords]
    ) -> "Chart": ...

    @overload
    def plot(
        self, chart: str | None = None, *, ax: AxesT, **changes: Unpack[PlotKeywords]
    ) -> AxesT: ...

    def plot(
        self, chart: str | None = None, *, ax: object = None, **changes: Unpack[PlotKeywords]
    ) -> object:
        """Draw one of this result's `charts`.

        Parameters
        ----------
        chart
            The chart's name (default: the first). For a result grouped with `by`, "panels" draws
            each group apart, and "panels=roc" does so for another chart.
        ax
            Matplotlib axes to draw on. Given several, each group is drawn on its own.
        title, xlabel, ylabel
            Text in place of the chart's own.
        xlim, ylim
            An axis's range, such as (0, 0.2). None keeps that end.

        Returns
        -------
        Chart or Axes
            `ax` if it was given. Otherwise a chart that shows in a notebook and has `save(path)`.

        Examples
        --------
        >>> import brierkit as bk
        >>> result = bk.calibration({"p": [0.2, 0.7, 0.9], "outcome": [0, 1, 1]})
        >>> result.plot(title="Rain", xlim=(0.5, 1))
        Chart('Rain')
        """
        from brierkit.views.charts.adjust import Adjustments
        from brierkit.views.charts.panels import Panels

        if chart is not None and not isinstance(chart, str):
            raise UsageError("plot() takes a chart's name first. Give axes as plot(ax=ax).")
        adjustments = Adjustments.of(changes)
        axes = [] if ax is None else _flat_axes(ax)
        name = chart or ""
        if not name and len(axes) == 1:  # which has no room for panels
            name = next((each for each in self.charts if each != PANELS), "")
        if len(axes) > 1 and not name.startswith(PANELS):
            name = f"{PANELS}={name}" if name else PANELS
        drawn = self._chart(name)
        drawn = (
            drawn.adjusted(adjustments) if isinstance(drawn, Panels) else adjustments.apply(drawn)
        )
        if ax is None:
            return drawn

        from brierkit.views.charts.matplotlib_axes import draw, draw_panels

        if isinstance(drawn, Panels):
            draw_panels(drawn.panels, axes, adjustments.title)
        else:
            draw(drawn, axes[0])
        return ax

    def _chart(self, name: str) -> "Chart":
        """Build the chart of this name, or the default if the name is empty."""
        from brierkit.views.charts.panels import in_panels

        charts = self._charts(name.removeprefix(QUESTION))
        if not charts:
            raise UsageError(f"This result has no chart. {self.verdict}".strip())
        if name.partition("=")[0] == PANELS:
            return in_panels(self, name.partition("=")[2])
        key = f"{QUESTION}ID" if name.startswith(QUESTION) else name or next(iter(charts))
        if key not in charts:
            raise UsageError(
                f"There is no chart {quote(name)} here. Choose from {', '.join(charts)}."
            )
        return charts[key]()

    def _charts(self, question: str) -> dict[str, Callable[[], "Chart"]]:
        """Map the name of each chart to a function that draws it."""
        from brierkit.analyses.scorecard import Scorecard
        from brierkit.analyses.timelines import history, running_score
        from brierkit.engine import prepare
        from brierkit.views.charts import charts, default_chart
        from brierkit.views.charts.panels import in_panels, panel_charts, units_may_differ

        check_not_forked()
        found, data = charts(self), self.source
        if panel_charts(self):
            found[PANELS] = partial(in_panels, self)
            if units_may_differ(self) and self.rows["forecaster"].n_unique() > 1:
                found = {PANELS: found[PANELS]} | found
        if data is None or self.rows.is_empty():
            return found

        def running() -> "Chart":
            prepared = prepare(data, self.protocol)
            pooled = self.rows["forecaster"].is_null().all()
            if pooled:
                prepared = prepared.without_reference()
            return default_chart(running_score(Scorecard.of(prepared, prepared.cells(), pooled)))

        def one_question() -> "Chart":
            return default_chart(history(prepare(data, self.protocol), question))

        found = found | {"running": running}
        if "time" in data.forecasts:
            found[f"{QUESTION}ID"] = one_question
        return found

    def to_text(self, *, full: bool = False) -> str:
        """Lay the result out as `print` shows it.

        Parameters
        ----------
        full
            Show every row, note and line of the protocol.

        Returns
        -------
        str
            Plain text, 80 characters wide.

        Examples
        --------
        >>> import brierkit as bk
        >>> result = bk.score({"p": [0.2, 0.7, 0.9], "outcome": [0, 1, 1]})
        >>> "p=p, outcome=outcome" in result.to_text(full=True)
        True
        """
        from brierkit.views.terminal import brief_terminal, terminal

        if full:
            return terminal(self._document())
        return brief_terminal(self._document(full=False), option=".to_text(full=True)")

    def __repr__(self) -> str:
        return self.to_text()

    def _repr_html_(self) -> str:
        from brierkit.views.html import fragment

        return fragment(self._document())

    def _document(self, full: bool = True) -> "list[Block]":
        """Lay the result out as blocks, with its options spelled for the caller."""
        from brierkit.views.blocks import Text
        from brierkit.views.documents import document

        check_not_forked()
        return [
            replace(block, text=for_caller(block.text)) if isinstance(block, Text) else block
            for block in document(self, full)
        ]


def _flat_axes(ax: object) -> "list[Axes]":
    """List the axes in what `plt.subplots` returns: one, a row of them or a grid."""
    try:
        from matplotlib.axes import Axes
    except ImportError:
        raise UsageError(
            "Drawing on axes needs matplotlib: pip install 'brierkit[matplotlib]'."
        ) from None
    axes = list(np.array(ax, dtype=object).flat)
    if not axes or not all(isinstance(each, Axes) for each in axes):
        raise UsageError(f"ax takes matplotlib axes, such as plt.gca(), not {type(ax).__name__}.")
    return axes
