"""Recalibration as an analysis: options in, findings out."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from brierkit.analyses.evidence import (
    Evidence,
    find_series,
    question_timeline,
    shared_units,
    summarise_evidence,
)
from brierkit.analyses.findings import Findings
from brierkit.analyses.recalibration.advice import CURVE_POINTS, advice_and_curve
from brierkit.analyses.recalibration.cases import Cases, SampledCells
from brierkit.analyses.recalibration.gain import gain_columns, held_out_losses
from brierkit.analyses.recalibration.maps import Map, RecalibrationMap, aligned
from brierkit.analyses.scorecard import Pooling
from brierkit.arrays import Flags, Ints, count_by, stable_order, sum_by
from brierkit.data import Note
from brierkit.engine import Prepared
from brierkit.engine.losses import require_probabilities
from brierkit.errors import InputError, UsageError, listing, quote
from brierkit.options import option
from brierkit.stats.folds import UNJUDGED, Folds, Timeline, fingerprints_of
from brierkit.stats.recalibration.options import MOST_VECTOR_OPTIONS, fit_options
from brierkit.stats.recalibration.yes_no import fit_yes_no
from brierkit.stats.units import Units

YES_NO_METHODS = ("auto", "logistic", "beta", "isotonic")
OPTION_METHODS = ("auto", "temperature", "vector")
ADVICE = pl.List(pl.Struct({"said": pl.Float64, "say": pl.Float64}))


@dataclass(frozen=True, kw_only=True)
class RecalibrationOptions(Pooling):
    method: str = option(
        "auto",
        "auto, a cautious average of several maps; logistic, beta or isotonic for yes/no; "
        "temperature or vector for options.",
        metavar="METHOD",
    )
    save: object = option(None, "Write the map as JSON.", kind=object, metavar="FILE")
    map: object = option(None, "Use a saved map, and fit none.", kind=object, metavar="FILE")
    apply: object = option(
        None, "Copy this table to --output, with p_recalibrated added.", kind=object, metavar="FILE"
    )
    output: object = option(
        None, "The table to write: .csv or .parquet.", kind=object, metavar="FILE"
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.method not in (methods := dict.fromkeys(YES_NO_METHODS + OPTION_METHODS)):
            raise UsageError(
                f"--method cannot be {quote(self.method)}. Choose from {', '.join(methods)}."
            )
        if self.map is not None and self.method != "auto":
            raise UsageError("A saved map has its own method. Drop --method, or drop --map.")
        if self.apply is not None and self.output is None:
            raise UsageError("--apply copies a table. Say where to with --output out.csv.")


@dataclass(frozen=True)
class RecalibrationFacts:
    """What recalibration found, beyond its rows."""

    map: RecalibrationMap
    saved: bool  # the map came from a file
    in_time: Flags  # for each row: judged on later questions, and not by cross-validation
    dated: bool
    units: Ints  # for each row: the units of evidence that were judged
    has_options: bool
    first_forecasts: bool
    one_outcome: bool  # every question resolved the same way
    evidence: Evidence
    input_notes: list[Note]


@dataclass(frozen=True)
class RowFit:
    """One row's final map, and the maps by which its cells are judged."""

    map: Map
    tested: list[Map]
    fold: Ints  # for each cell: a position in `tested`, or UNJUDGED
    in_time: bool


def recalibrate_prepared(
    prepared: Prepared, options: RecalibrationOptions, saved: RecalibrationMap | None = None
) -> Findings:
    """Fit and judge a map for each forecaster, or one for all if pooled; or judge `saved`."""
    require_probabilities(prepared.protocol, "Recalibration")
    first = (prepared.without_reference() if options.pooled else prepared).first_forecasts()
    scored = SampledCells.of(first)
    sample = scored.sample
    rows = prepared.grouping.rows(scored.question, scored.entrant, options.pooled)
    labels = _shared_options(prepared) if scored.has_options else ()
    if saved is None and len(rows):
        _check_method(options.method, sample, labels)
    key = shared_units(prepared)[scored.question]
    timeline = question_timeline(prepared)
    if timeline:
        timeline = timeline.take(scored.question)
        timeline = replace(timeline, made=scored.made) if prepared.timed else timeline

    names = [_map_name(*row) for row in rows.labels.iter_rows()]
    members = zip(
        _members(rows.code, len(rows)), _members(rows.code[sample.cell], len(rows)), strict=True
    )
    tested: list[Map] = []
    tested_by = np.empty(len(key), np.int64)  # for each cell: a position in `tested`, or UNJUDGED
    maps, in_time, advice, curves = {}, [], [], []
    for name, (cells, cases) in zip(names, members, strict=True):
        own = sample
        if len(rows) > 1:
            own = replace(sample.take(cases), cell=np.searchsorted(cells, sample.cell[cases]))
        if saved is None:
            units = Units.of(np.zeros_like(cells), scored.weight[cells], 1, key[cells], False)
            fit = _fit_row(own, units, timeline and timeline.take(cells), options.method, labels)
        else:
            found = _saved_map(saved, name, labels, yes_no=not scored.has_options)
            fit = RowFit(found, [found], np.zeros_like(cells), in_time=False)
        tested_by[cells] = np.where(fit.fold == UNJUDGED, UNJUDGED, fit.fold + len(tested))
        tested += fit.tested
        maps[name] = fit.map
        in_time.append(fit.in_time)
        pairs, curve = advice_and_curve(fit.map, own.p)
        advice.append(pairs)
        curves.append(curve)

    series = find_series(prepared)
    losses = held_out_losses(first, scored, rows, tested, tested_by)
    figures, judged_units = gain_columns(prepared, scored, rows, key, losses, series)
    table = rows.table(**figures, advice=pl.Series(advice, dtype=ADVICE))
    outcomes = prepared.windows.outcome[scored.question]
    facts = RecalibrationFacts(
        map=saved or RecalibrationMap(options.method, maps, labels),
        saved=saved is not None,
        in_time=np.array(in_time, np.bool_),
        dated=timeline is not None,
        units=judged_units,
        has_options=scored.has_options,
        first_forecasts=first.timing.first_only,
        one_outcome=len(key) > 1 and bool((outcomes == outcomes[0]).all()),
        evidence=summarise_evidence(prepared, series),
        input_notes=prepared.notes(),
    )
    said, say = np.hstack(curves) if curves else np.empty((2, 0))
    row = np.repeat(np.arange(len(rows)), CURVE_POINTS)
    details = {"curve": pl.DataFrame({"row": row, "said": said, "say": say})}
    counts = first.cells().counts
    return Findings(
        "recalibrate", table, prepared.protocol, counts, [], details=details, facts=facts
    )


def _members(group: Ints, size: int) -> list[Ints]:
    """List the positions in each of `size` groups numbered from 0."""
    return np.split(stable_order(group), np.cumsum(count_by(group, size)))[:size]


def _map_name(*labels: object) -> str:
    """Name a row's map by its `--by` values, and then its forecaster if it has one."""
    *groups, forecaster = labels
    parts = ["(blank)" if value is None else value for value in groups]
    if forecaster is not None:
        parts.append(forecaster)
    return " / ".join(map(str, parts))


def _shared_options(prepared: Prepared) -> tuple[str, ...]:
    """List the options, if every question in play has the same ones in the same order."""
    lists = prepared.data.questions["options"].filter(prepared.in_play)
    if lists.has_nulls() or lists.is_empty() or not (lists == lists.head(1)).all():
        return ()
    return tuple(lists[0])


def _check_method(method: str, cases: Cases, labels: tuple[str, ...]) -> None:
    """Raise if the method does not suit these questions."""
    if cases.p.ndim == 1 and method not in YES_NO_METHODS:
        raise UsageError(f"--method {method} is for options. Use {', '.join(YES_NO_METHODS)}.")
    if cases.p.ndim > 1 and method not in OPTION_METHODS:
        raise UsageError(f"--method {method} is for yes/no. Use {', '.join(OPTION_METHODS)}.")
    if method == "vector" and not 0 < len(labels) <= MOST_VECTOR_OPTIONS:
        raise UsageError(
            "--method vector needs the same options on every question, and at most "
            f"{MOST_VECTOR_OPTIONS}. Use auto or temperature."
        )


def _fit_row(
    cases: Cases, units: Units, timeline: Timeline | None, method: str, labels: tuple[str, ...]
) -> RowFit:
    """Fit one row's maps. `units` are made from its cells, and `timeline` dates those."""
    assert units.of_cell is not None
    count = len(units.row)
    unit = units.of_cell[cases.cell]
    folds = Folds.of(
        count,
        timeline and timeline.of_units(units.of_cell, count),
        fingerprints=sum_by(unit, fingerprints_of(cases.p, cases.weight), count),
    )
    stratum = folds.stratum[unit]
    training = np.vstack([folds.training, np.ones(folds.training.shape[1], np.bool_)])
    # The cases together weigh as much as the independent units that they are worth.
    weight = cases.weight * (units.effective_count[0] / units.total_weight[0])
    maps: list[Map] = []
    if cases.p.ndim == 1:
        maps += fit_yes_no(cases.p, cases.outcome.astype(float), weight, stratum, training, method)
    else:
        maps += fit_options(cases.p, cases.outcome, weight, stratum, training, method, bool(labels))
    return RowFit(maps[-1], maps[:-1], folds.fold[units.of_cell], folds.in_time)


def _saved_map(saved: RecalibrationMap, name: str, labels: tuple[str, ...], yes_no: bool) -> Map:
    """Find one row's map among those that were saved."""
    found = saved.for_forecaster(name)
    if found is None:
        raise InputError(
            f"The saved maps are for {listing(list(saved.maps), 5)}, and none is for "
            f"{quote(name)}. Choose with --forecaster, or save one map for all with --pooled."
        )
    return aligned(found, saved, labels, yes_no)
