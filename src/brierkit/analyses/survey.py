"""Every analysis that suits the data, under one protocol: the findings that a report shows.

score, pooled       each forecaster's scorecard, and everyone's together
running             the pooled score through time
calibration         of all forecasts together
horizons            where forecasts were updated
categories          by the `--by` columns, or else by a column with a name like "category"
calls, history      the best and worst calls, and the worst through time
leaderboard         with two or more forecasters
forecaster_calibration, forecaster_calls      for each of them; on large inputs, for the leaders
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np
import polars as pl

from brierkit.analyses.baselines import category_column
from brierkit.analyses.calibration.analysis import CalibrationOptions, calibrate, parse_bins
from brierkit.analyses.calls import calls, worst_call
from brierkit.analyses.findings import Findings
from brierkit.analyses.horizons import horizons
from brierkit.analyses.leaderboard import LeaderboardOptions, leaderboard
from brierkit.analyses.score_notes import without_rival
from brierkit.analyses.scorecard import Pooling, Scorecard, ScoreOptions, scorecard
from brierkit.analyses.timelines import entrant_names, history, running_score
from brierkit.data import Forecasts, Note
from brierkit.engine import BatchScorer, Prepared, Protocol, prepare
from brierkit.engine.cells import BatchCells, score_batch
from brierkit.engine.groups import Roster, group
from brierkit.engine.prepared import find_forecaster
from brierkit.engine.room import make_room
from brierkit.engine.windows import DAY, NEVER
from brierkit.errors import BrierkitError
from brierkit.options import Options, option

Output = TypeVar("Output")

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
# Past either limit, only the leaders get analyses of their own. That bounds the time and the page.
MOST_FORECASTERS, MOST_FORECASTS = 5_000, 500_000
LEADERS = 1_000


def _borrowed(group: type[Options], name: str) -> Any:
    return option(getattr(group, name), **vars(group.specs()[name]))


@dataclass(frozen=True, kw_only=True)
class SurveyOptions(Options):
    horizons: str | None = option(
        None, "The horizons to show. Default: those that suit the data.", metavar="30d,7d,24h"
    )
    bins: str = _borrowed(CalibrationOptions, "bins")
    method: str | None = _borrowed(LeaderboardOptions, "method")
    min_coverage: float = _borrowed(LeaderboardOptions, "min_coverage")


def survey(data: Forecasts, protocol: Protocol, options: SurveyOptions) -> dict[str, Findings]:
    parse_bins(options.bins)  # a user's mistake stops the run, unlike an unsuited analysis
    whole, plain = _ungrouped(data, protocol)
    card = scorecard(whole, plain, ScoreOptions())
    if card.rows["score"].is_null().all():
        return {"score": card}
    many, together = card.rows.height > 1, ScoreOptions(pooled=True)
    size = card.counts.rows_used

    def run(analysis: Callable[..., Output], *arguments: object) -> Output:
        """Each analysis has memory to itself: none keeps cells for the next."""
        make_room(size)
        return analysis(*arguments)

    found = {"score": card, "pooled": run(scorecard, whole, plain, together) if many else card}

    def attempt(name: str, analysis: Callable[..., Findings], *arguments: object) -> None:
        try:
            found[name] = run(analysis, *arguments)
        except BrierkitError as error:
            card.notes.append(Note(f"no_{name}", f"The report leaves this out. {error}"))

    def by_horizon(at: str) -> Findings:
        return horizons(whole, replace(plain, at=at, every=None), Pooling(pooled=many))

    names = without_rival(card.rows, card.protocol)["forecaster"].unique(maintain_order=True)
    judged = replace(plain, forecaster=tuple(names)) if card.protocol.rival else plain
    bucketing = CalibrationOptions(bins=options.bins)
    attempt("calibration", calibrate, whole, judged, replace(bucketing, pooled=many))
    prepared = run(prepare, whole, plain)
    found |= run(_pooled_cells, prepared.without_reference(), many)
    # A form's resubmissions are corrections, and no record of opinion through time.
    updated = prepared.timed and prepared.updated_pairs and prepared.protocol.timing != "form"
    if options.horizons:
        found["horizons"] = asked = run(by_horizon, options.horizons)
        if asked.rows.is_empty():
            message = f"No question has a forecast at every one of --horizons {options.horizons}."
            card.notes.append(Note("no_horizons", message))
    elif updated:  # or else every horizon would score the same
        attempt("horizons", _first_that_moves, map(by_horizon, _suited_horizons(prepared)))
    category = category_column(data)
    if by := protocol.by or (() if category is None else (category.name,)):
        grouped = replace(card.protocol, by=by, forecaster=protocol.forecaster)
        found["categories"] = run(scorecard, data, grouped, together)
    if updated and found["calls"].rows.height:
        attempt("history", history, prepared, worst_call(found["calls"])["question"])
    if many:
        ranking = LeaderboardOptions(method=options.method, min_coverage=options.min_coverage)
        attempt("leaderboard", leaderboard, whole, plain, ranking)
        featured = _featured(plain, found)
        attempt("forecaster_calls", _own_calls, whole, card.protocol, featured.forecaster)
        if "calibration" in found:
            attempt("forecaster_calibration", calibrate, whole, featured, bucketing)
    return {name: findings for name, findings in found.items() if findings.rows.height}


def _pooled_cells(prepared: Prepared, pooled: bool) -> dict[str, Findings]:
    card = _slim_card(prepared, pooled)
    return {"running": running_score(card), "calls": calls(card)}


def _slim_card(prepared: Prepared, pooled: bool = False) -> Scorecard:
    return Scorecard.of(prepared, prepared.cells(_slim_cells), pooled)


def _slim_cells(scorer: BatchScorer) -> BatchCells:
    """Without the columns that only intervals and coverage need, which are half of the bytes."""
    cells = score_batch(scorer)
    for name in ("share", "covered", "score_1", "score_2", "reference_1", "reference_2"):
        for table in (cells.own, cells.matched or {}):
            table.pop(name, None)
    return cells


def _first_that_moves(attempts: Iterable[Findings]) -> Findings:
    for findings in attempts:
        if findings.rows.height and findings.rows["score"].n_unique() > 1:
            break
    return findings


def standings(found: Mapping[str, Findings]) -> pl.DataFrame:
    """The forecasters, best first: by rank, or by raw score where nobody can be ranked."""
    if "leaderboard" in found and found["leaderboard"].rows["rank"].count():
        return found["leaderboard"].rows
    card = found["score"]
    best_first = pl.col("score") * (-1 if card.protocol.higher_is_better else 1)
    return card.rows.sort(best_first, nulls_last=True, maintain_order=True)


def _featured(protocol: Protocol, found: Mapping[str, Findings]) -> Protocol:
    card = found["score"]
    small = card.rows.height <= MOST_FORECASTERS and card.counts.rows_read <= MOST_FORECASTS
    if small or card.rows.height <= LEADERS:
        return protocol
    leaders = standings(found)["forecaster"].head(LEADERS).drop_nulls()
    return replace(protocol, forecaster=tuple(leaders))


def _own_calls(data: Forecasts, settled: Protocol, names: tuple[str, ...]) -> Findings:
    """Against the base rate, everyone's best calls would be the same easy questions."""

    def against(reference: str, comparing: bool) -> Findings:
        protocol = replace(settled, reference=reference, forecaster=names)
        prepared = prepare(data, protocol, comparing=comparing)
        return calls(_slim_card(prepared), OWN_CALLS)

    easy = settled.reference_label == "hindsight" and settled.before_first != "reference"
    if easy and (found := against("crowd", True)).rows.height:
        return found
    return against(settled.reference, False)


def _ungrouped(data: Forecasts, protocol: Protocol) -> tuple[Forecasts, Protocol]:
    """Without `--by`. Series that it keeps apart, such as a model's versions, get own names."""
    plain = replace(protocol, by=())
    grouping = group(data, protocol.by)
    entrants = grouping.entrants
    if not entrants["name"].is_duplicated().any():
        return data, plain
    names = entrant_names(grouping)
    wanted = [find_forecaster(data.forecasters, who, "--forecaster") for who in protocol.forecaster]
    shown = names.filter(entrants["name"].is_in(wanted)).to_list() if wanted else []
    stored = data.stored and data.stored.map(_renamed, grouping.roster, names)
    renamed = replace(_renamed(data, grouping.roster, names), stored=stored)
    return renamed, replace(plain, forecaster=tuple(shown))


def _renamed(data: Forecasts, roster: Roster, names: pl.Series) -> Forecasts:
    forecasts = data.forecasts.with_columns(forecaster=roster.entrant(data).cast(pl.UInt32))
    return replace(data, forecasts=forecasts, forecasters=names)


def _suited_horizons(prepared: Prepared) -> list[str]:
    """Lists of horizons to try in turn."""
    windows = prepared.windows.take(
        np.flatnonzero(prepared.in_play & (prepared.windows.end < NEVER))
    )
    if not len(windows):
        return ["first,last"]
    # Far enough out to show a change, and near enough that most forecasters had begun.
    reach = 0.7 * np.median(windows.end - windows.opens) / (DAY / 24)
    near = [name for name, hours in HORIZON_HOURS.items() if hours <= reach][:4]
    if len(near) > 1:
        return [",".join(near), "first,last"]
    return ["first,last"]
