"""Every analysis that suits the data, under one protocol: the findings that a report shows.

score, pooled       each forecaster's scorecard, and everyone's together
running             the pooled score through time
calibration         of all forecasts together
horizons            where forecasts were updated
categories          by the `--by` columns, or else by a column with a name like "category"
calls, history      the best and worst calls, and the worst through time
leaderboard, forecaster_calibration, forecaster_calls       with two or more forecasters
"""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from brierkit.analyses.calls import calls
from brierkit.analyses.findings import Findings
from brierkit.analyses.horizons import horizons
from brierkit.analyses.scorecard import Card, Pooling, ScoreOptions, scorecard
from brierkit.analyses.timelines import history, running_score
from brierkit.data import Forecasts
from brierkit.engine import Protocol, Study, prepare
from brierkit.engine.groups import group, question_column
from brierkit.engine.study import find_forecaster
from brierkit.engine.windows import DAY, NEVER
from brierkit.options import Options, option

CATEGORY_COLUMNS = ("category", "topic", "tag")
MOST_CATEGORIES = 25
HORIZON_HOURS = {
    "1y": 8760,
    "90d": 2160,
    "30d": 720,
    "14d": 336,
    "7d": 168,
    "3d": 72,
    "24h": 24,
    "6h": 6,
    "1h": 1,
}
OWN_CALLS = 3


@dataclass(frozen=True, kw_only=True)
class SurveyOptions(Options):
    horizons: str | None = option(
        None, "The horizons to show. Default: those that suit the data.", metavar="30d,7d,24h"
    )


def survey(data: Forecasts, protocol: Protocol, options: SurveyOptions) -> dict[str, Findings]:
    by = protocol.by or _category(data)
    whole, plain = _ungrouped(data, protocol)
    card = scorecard(whole, plain, ScoreOptions())
    if card.rows.is_empty():
        return {"score": card}
    many, together = card.rows.height > 1, ScoreOptions(pooled=True)
    study = prepare(whole, plain)
    pooled = Card.of(study, study.cells(), pooled=many)
    found = {
        "score": card,
        "pooled": scorecard(whole, plain, together) if many else card,
        "running": running_score(pooled),
        "calls": calls(pooled),
    }
    for at in [options.horizons] if options.horizons else _suited_horizons(study):
        found["horizons"] = horizons(whole, replace(plain, at=at, every=None), Pooling(pooled=many))
        if found["horizons"].rows.height:
            break
    if by:
        groups = scorecard(
            data, replace(card.protocol, by=by, forecaster=protocol.forecaster), together
        )
        if protocol.by or groups.rows.height > 1:
            found["categories"] = groups
    if study.timed and study.updated_pairs and found["calls"].rows.height:
        worst = found["calls"].rows.sort(pl.col("call") == "best", maintain_order=True)
        found["history"] = history(study, worst["question"][0])
    return {name: findings for name, findings in found.items() if findings.rows.height}


def _category(data: Forecasts) -> tuple[str, ...]:
    for name in CATEGORY_COLUMNS:
        column = question_column(data, name)
        if (
            column is not None
            and not column.dtype.is_nested()
            and column.n_unique() <= MOST_CATEGORIES
        ):
            return (column.name,)
    return ()


def _ungrouped(data: Forecasts, protocol: Protocol) -> tuple[Forecasts, Protocol]:
    """Without `--by`. Series that it keeps apart, such as a model's versions, get own names."""
    plain = replace(protocol, by=())
    grouping, entrant = group(data, protocol.by)
    entrants = grouping.entrants
    if not entrants["name"].is_duplicated().any():
        return data, plain
    labels = grouping.entrant_labels[entrants["group"]].select(
        pl.concat_str(pl.all().cast(pl.String).fill_null("(blank)"), separator=", ")
    )
    name = pl.col("name")
    longer = pl.concat_str(name, labels.to_series(), separator=" · ", ignore_nulls=True)
    names = entrants.select(pl.when(name.is_duplicated()).then(longer).otherwise(name)).to_series()
    wanted = [find_forecaster(data.forecasters, who, "--forecaster") for who in protocol.forecaster]
    shown = names.filter(entrants["name"].is_in(wanted)).to_list() if wanted else []
    forecasts = data.forecasts.with_columns(forecaster=entrant.cast(pl.UInt32))
    return replace(data, forecasts=forecasts, forecasters=names), replace(
        plain, forecaster=tuple(shown)
    )


def _suited_horizons(study: Study) -> list[str]:
    """Lists of horizons to try in turn. With no updates, every horizon would score the same."""
    if not (study.timed and study.updated_pairs):
        return []
    windows = study.windows.take(np.flatnonzero(study.in_play & (study.windows.end < NEVER)))
    if not len(windows):
        return ["first,last"]
    # Far enough out to show a change, and near enough that most forecasters had begun.
    reach = 0.7 * np.median(windows.end - windows.opens) / (DAY / 24)
    near = [name for name, hours in HORIZON_HOURS.items() if hours <= reach][:4]
    return [",".join(near)] * (len(near) > 1) + ["first,last"]
