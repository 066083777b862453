"""One record under every convention: our own, and each platform's."""

from typing import Any

import numpy as np
import polars as pl

from brierkit.analyses.findings import Findings
from brierkit.analyses.scorecard import ScoreOptions, scorecard
from brierkit.data import Forecasts, Note
from brierkit.engine import Protocol
from brierkit.engine.prepared import find_forecaster
from brierkit.errors import quote
from brierkit.platforms import NAMES, PlatformOptions
from brierkit.platforms.scores import Figure, Request, Unsupported
from brierkit.platforms.summary import PlatformProtocol, module_of, totals

OTHERS = "other forecasters on the same questions"
# Notes that say what a figure leaves out or rests on.
KEPT_NOTES = (
    *("input_limits", "own_rows_only", "bots_unmarked", "untimed"),
    *("unordered", "end_assumed", "fitted_on_all"),
)


def side_by_side(data: Forecasts, protocol: Protocol, options: PlatformOptions) -> Findings:
    wanted = [find_forecaster(data.forecasters, n, "--forecaster") for n in protocol.forecaster]
    people = (pl.Series(wanted).unique() if wanted else data.forecasters).to_frame("forecaster")
    card = scorecard(data, protocol, ScoreOptions())
    ours = Figure(
        "score",
        "Brier score" if card.protocol.rule == "brier" else str(card.protocol.rule).upper(),
        (card.protocol.scale or "0 up").replace("-", " to "),
        card.protocol.words["timing"],
    )
    tables, notes = [_rows(people, "brierkit", ours, card.rows)], list(data.notes)
    ungrouped = np.zeros(data.questions.height, dtype=np.int64)
    request = Request(data, Protocol(), options, ungrouped, brief=True)
    for name in NAMES:
        platform, table, refusal = module_of(name), None, None
        try:
            scores = platform.score(request)
        except Unsupported as error:
            refusal = str(error)
        else:
            table = totals(scores, scores.cells.with_columns(_group=0))
            notes += [note for note in scores.notes if note.code in KEPT_NOTES]
        crowded = len(data.forecasters) > 1 or f"{name} aggregates" in data.attachments
        for figure in platform.FIGURES:
            missing = refusal or (
                f"It needs {OTHERS}." if figure.relative and not crowded else None
            )
            tables.append(_rows(people, name, figure, None if missing else table, missing))
    rows = pl.concat(tables).sort("forecaster", maintain_order=True)
    if people.height > 1:
        notes.append(Note("several_forecasters", "Give --forecaster NAME to see one record alone."))
    name = people["forecaster"][0]
    whose = (
        "Each record"
        if people.height > 1
        else f"The record of {quote(name)}"
        if name
        else "This record"
    )
    words = {
        "rule": "Each platform's own. N is the number of questions, or options, that it scores."
    }
    settled = PlatformProtocol(
        forecaster=protocol.forecaster,
        words=words,
        columns=data.roles,
        example=data.example,
        settings=options.changed(),
    )
    verdict = f"{whose} under every convention. The figures are on different scales."
    return Findings("platform_all", rows, settled, card.counts, list(dict.fromkeys(notes)), verdict)


def _rows(
    people: pl.DataFrame,
    platform: str,
    figure: Figure,
    table: pl.DataFrame | None,
    missing: str | None = None,
) -> pl.DataFrame:
    found = people.with_columns(score=pl.lit(None, pl.Float64), n=pl.lit(None, pl.Int64))
    if table is not None:
        own = table.select(
            pl.col("forecaster").cast(pl.String), score=figure.column, n=pl.col("n").cast(pl.Int64)
        ).unique("forecaster", keep="last")
        found = people.join(own, "forecaster", "left", nulls_equal=True)
    lacking = missing or f"It needs {figure.needs or 'a forecast that these rules score'}."
    described: dict[str, Any] = {
        "platform": platform,
        "figure": figure.title,
        "scale": figure.scale,
        "direction": f"{'higher' if figure.higher_is_better else 'lower'} is better",
        "why": figure.why,
    }
    unscored = pl.col("score").is_null()
    return found.with_columns(
        **{name: pl.lit(text) for name, text in described.items()},
        n=pl.when(~unscored).then("n"),
        missing=pl.when(unscored).then(pl.lit(lacking)),
    ).select(
        "forecaster", "platform", "figure", "score", "n", "scale", "direction", "why", "missing"
    )
