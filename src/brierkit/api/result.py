"""What an analysis gives the user: its findings in words, ready to print or draw."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

from brierkit.analyses.findings import Findings
from brierkit.api.forks import check_not_forked
from brierkit.api.wording import for_caller
from brierkit.data import Forecasts
from brierkit.errors import UsageError, quote

if TYPE_CHECKING:
    from brierkit.views.blocks import Block
    from brierkit.views.charts.chart import Chart

QUESTION = "question="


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

    def plot(self, chart: str | None = None) -> "Chart":
        """Draw one of this result's `charts`. It shows in a notebook, and has `save(path)`."""
        name = chart or ""
        charts = self._charts(name.removeprefix(QUESTION))
        if not charts:
            raise UsageError(f"This result has no chart. {self.verdict}".strip())
        name = f"{QUESTION}ID" if name.startswith(QUESTION) else name or next(iter(charts))
        if name not in charts:
            raise UsageError(
                f"There is no chart {quote(chart)} here. Choose from {', '.join(charts)}."
            )
        return charts[name]()

    def _charts(self, question: str) -> dict[str, Callable[[], "Chart"]]:
        """Map the name of each chart to a function that draws it."""
        from brierkit.analyses.scorecard import Scorecard
        from brierkit.analyses.timelines import history, running_score
        from brierkit.engine import prepare
        from brierkit.views.charts import charts, default_chart

        check_not_forked()
        found, data = charts(self), self.source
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

    def __repr__(self) -> str:
        from brierkit.views.terminal import terminal

        return terminal(self._document(), all_rows=".rows")

    def _repr_html_(self) -> str:
        from brierkit.views.html import fragment

        return fragment(self._document())

    def _document(self) -> "list[Block]":
        """Lay the result out as blocks, with its options spelled for the caller."""
        from brierkit.views.blocks import Text
        from brierkit.views.documents import document

        check_not_forked()
        return [
            replace(block, text=for_caller(block.text)) if isinstance(block, Text) else block
            for block in document(self)
        ]
