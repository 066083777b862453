"""`--platform all`: one record scored by brierkit's rules and by each platform's."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from brierkit.analyses.findings import Findings
from brierkit.analyses.score import ScoreOptions, scorecard
from brierkit.data import Forecasts, Note
from brierkit.engine import Protocol
from brierkit.engine.groups import find_forecaster
from brierkit.platforms import NAMES, PlatformOptions
from brierkit.platforms.scores import Request, Total, Unsupported
from brierkit.platforms.summary import PlatformProtocol, module_of, totals
from brierkit.rules.registry import DEFAULT_RULES, rule_of

NEEDS_OTHERS = "It needs other forecasters on the same questions."
# Notes that say what a figure leaves out or rests on.
KEPT_NOTES = (
    "input_limits",
    "own_rows_only",
    "bots_unmarked",
    "untimed",
    "unordered",
    "end_assumed",
    "fitted_on_all",
)


@dataclass(frozen=True)
class SideBySideFacts:
    """Whose records are shown. A lone forecaster may have no name."""

    forecasters: list[str | None]


def side_by_side(data: Forecasts, protocol: Protocol, options: PlatformOptions) -> Findings:
    """Score each forecaster under every convention, with a row for each platform's figure."""
    wanted = [find_forecaster(data.forecasters, n, "--forecaster") for n in protocol.forecaster]
    people = (pl.Series(wanted).unique() if wanted else data.forecasters).to_frame("forecaster")
    ours = scorecard(data, protocol, ScoreOptions())
    rule = rule_of(ours.protocol)
    our_figure = Total(
        "score",
        rule.title if rule is DEFAULT_RULES["binary"] else rule.name.upper(),
        (ours.protocol.scale or "0 up").replace("-", " to "),
        ours.protocol.words["timing"],
    )
    tables, notes = [_figure_rows(people, "brierkit", our_figure, ours.rows)], list(data.notes)
    ungrouped = np.zeros(data.questions.height, dtype=np.int64)
    request = Request(data, Protocol(), options, ungrouped, brief=True)
    for name in NAMES:
        platform_tables, platform_notes = _platform_rows(people, name, request)
        tables += platform_tables
        notes += platform_notes
    if people.height > 1:
        notes.append(Note("several_forecasters", "Give --forecaster NAME to see one record alone."))

    rows = pl.concat(tables).sort("forecaster", maintain_order=True)
    resolved = PlatformProtocol(
        forecaster=protocol.forecaster,
        columns=data.roles,
        example=data.example,
        settings=options.changed(),
    )
    facts = SideBySideFacts(people["forecaster"].to_list())
    notes = list(dict.fromkeys(notes))
    return Findings("platform_all", rows, resolved, ours.counts, notes, facts=facts)


def _platform_rows(
    people: pl.DataFrame, name: str, request: Request
) -> tuple[list[pl.DataFrame], list[Note]]:
    """Score by one platform, and return a table for each of its figures and the notes to keep."""
    platform, data = module_of(name), request.data
    try:
        scores = platform.score(request)
    except Unsupported as error:
        return [_figure_rows(people, name, f, None, str(error)) for f in platform.FIGURES], []
    table = totals(scores, scores.cells.with_columns(_group=0))
    has_crowd = len(data.forecasters) > 1 or f"{name} aggregates" in data.attachments
    tables = []
    for figure in platform.FIGURES:
        if figure.relative and not has_crowd:
            tables.append(_figure_rows(people, name, figure, None, NEEDS_OTHERS))
        else:
            tables.append(_figure_rows(people, name, figure, table))
    return tables, [note for note in scores.notes if note.code in KEPT_NOTES]


def _figure_rows(
    people: pl.DataFrame,
    platform: str,
    figure: Total,
    table: pl.DataFrame | None,
    missing: str | None = None,
) -> pl.DataFrame:
    """Return each person's value of one figure in `table`, or the reason why it is `missing`."""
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
