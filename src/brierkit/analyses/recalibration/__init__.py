"""Recalibration: what should have been said, and whether saying it would have helped.

Each row of the result gets one map for each fold, fitted without that fold, by which the gain is
judged; and one map fitted to everything, which is the advice.
"""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from brierkit.analyses.evidence import (
    Evidence,
    Series,
    evidence_key,
    find_series,
    question_dates,
    summarise_evidence,
)
from brierkit.analyses.findings import Findings
from brierkit.analyses.recalibration.cases import Cases
from brierkit.analyses.recalibration.maps import Map, RecalibrationMap
from brierkit.analyses.scorecard import Pooling
from brierkit.arrays import Flags, Floats, Ints, count_by, max_by, stable_order
from brierkit.data import Note
from brierkit.engine import Prepared
from brierkit.engine.groups import Rows
from brierkit.engine.losses import on_reported_scale
from brierkit.errors import InputError, UsageError, listing, quote
from brierkit.options import option
from brierkit.stats.folds import Folds, unit_dates
from brierkit.stats.intervals import bounded_mean
from brierkit.stats.recalibration.options import MOST_VECTOR_OPTIONS, fit_options
from brierkit.stats.recalibration.yes_no import YesNoMap, fit_yes_no
from brierkit.stats.units import Units

YES_NO_METHODS = ("auto", "logistic", "beta", "isotonic")
OPTION_METHODS = ("auto", "temperature", "vector")
ADVICE_QUANTILES = (0.1, 0.3, 0.5, 0.7, 0.9)
ADVICE = pl.List(pl.Struct({"said": pl.Float64, "say": pl.Float64}))
CURVE_POINTS = 51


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
    units: Ints  # for each row: the units of evidence that were judged
    has_options: bool
    first_forecasts: bool
    one_outcome: bool  # every question resolved the same way
    evidence: Evidence
    input_notes: list[Note]


@dataclass(frozen=True)
class RowFit:
    """One row's final map, and its cases as they were mapped out of sample."""

    map: Map
    mapped: Floats  # like `Cases.p`
    judged: Flags  # for each case
    in_time: bool


def recalibrate_prepared(
    prepared: Prepared, options: RecalibrationOptions, saved: RecalibrationMap | None = None
) -> Findings:
    """Fit and judge a map for each forecaster, or one for all if pooled; or judge `saved`."""
    if prepared.protocol.numeric:
        raise UsageError("Recalibration needs probabilities, and these are forecasts of a number.")
    first = (prepared.without_reference() if options.pooled else prepared).first_forecasts()
    cases, questions = Cases.of(first), prepared.data.questions
    rows = prepared.grouping.rows(cases.question, cases.entrant, options.pooled)
    labels = _shared_options(prepared) if cases.p.ndim > 1 else ()
    if saved is None and len(rows):
        _check_method(options.method, cases, labels)
    key = evidence_key(questions, cases.question, shared=True)
    assert key is not None
    dates = None if prepared.data.unsure_dates else question_dates(prepared)

    names = [_map_name(*row) for row in rows.labels.iter_rows()]
    members = np.split(stable_order(rows.code), np.cumsum(count_by(rows.code, len(rows)))[:-1])
    mapped, judged = np.empty_like(cases.p), np.zeros(len(key), np.bool_)
    maps, in_time, advice, curves = {}, [], [], []
    for name, chosen in zip(names, members, strict=False):
        own = cases if len(rows) == 1 else cases.take(chosen)
        if saved is None:
            fit = _fit_row(own, key[chosen], dates, options.method, bool(labels))
        else:
            fit = _use_saved(saved, name, own, labels)
        mapped[..., chosen], judged[chosen], maps[name] = fit.mapped, fit.judged, fit.map
        in_time.append(fit.in_time)
        advice.append(_advice(fit.map, own))
        curves.append(_curve(fit.map, own))

    series = find_series(prepared)
    figures, units = _judge(prepared, cases, mapped, judged, rows, key, series)
    table = rows.table(**figures, advice=pl.Series(advice, dtype=ADVICE))
    facts = RecalibrationFacts(
        map=saved or RecalibrationMap(options.method, maps, labels),
        saved=saved is not None,
        in_time=np.array(in_time, np.bool_),
        units=units,
        has_options=cases.p.ndim > 1,
        first_forecasts=first.timing.first_only,
        one_outcome=len(key) > 1 and bool((cases.outcome == cases.outcome[0]).all()),
        evidence=summarise_evidence(prepared, series),
        input_notes=prepared.notes(),
    )
    said, say = np.hstack(curves) if curves else np.empty((2, 0))
    row = np.repeat(np.arange(len(rows)), CURVE_POINTS)
    details = {"curve": pl.DataFrame({"row": row, "said": said, "say": say})}
    lines = {topic: line for topic, line in prepared.protocol.words.items() if topic != "reference"}
    protocol, counts = prepared.protocol.with_words(lines), first.cells().counts
    return Findings("recalibrate", table, protocol, counts, [], details=details, facts=facts)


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


def _fit_row(cases: Cases, key: Ints, dates: Ints | None, method: str, shared: bool) -> RowFit:
    """Fit one row's maps. `key` numbers each case's unit, and `dates` is for each question."""
    units = Units.of(np.zeros_like(key), cases.weight, 1, key)
    assert units.of_cell is not None
    count = len(units.row)
    when = None if dates is None else unit_dates(units.of_cell, dates[cases.question], count)
    folds = Folds.of(count, when)
    fold = folds.fold[units.of_cell]
    # The cases together weigh as much as the independent units that they are worth.
    weight = cases.weight * (units.effective_count[0] / cases.weight.sum())

    every = range(folds.count)
    tested = [each for each in every if folds.training_folds(each)]
    sets = [*(folds.training_folds(each) for each in tested), list(every)]
    training = np.array([[each in chosen for each in every] for chosen in sets])
    maps: list[Map] = []
    if cases.p.ndim == 1:
        maps += fit_yes_no(cases.p, cases.outcome.astype(float), weight, fold, training, method)
    else:
        maps += fit_options(cases.p, cases.outcome, weight, fold, training, method, shared)

    mapped, judged = cases.p.copy(), np.zeros(len(fold), np.bool_)
    for each, fitted in zip(tested, maps[:-1], strict=True):
        held_out = np.flatnonzero(fold == each)
        mapped[..., held_out], judged[held_out] = fitted(cases.p[..., held_out]), True
    return RowFit(maps[-1], mapped, judged, folds.in_time)


def _use_saved(saved: RecalibrationMap, name: str, cases: Cases, labels: tuple[str, ...]) -> RowFit:
    """Map one row's cases with a saved map, and judge them all."""
    found = saved.for_forecaster(name)
    if found is None:
        raise InputError(
            f"The saved maps are for {listing(list(saved.maps), 5)}, and none is for "
            f"{quote(name)}. Choose with --forecaster, or save one map for all with --pooled."
        )
    found = aligned(found, saved, labels, yes_no=cases.p.ndim == 1)
    return RowFit(found, found(cases.p), np.ones(len(cases.outcome), np.bool_), in_time=False)


def aligned(found: Map, saved: RecalibrationMap, labels: tuple[str, ...], yes_no: bool) -> Map:
    """Put a map's options in the order of `labels`. Raise if it is for other questions."""
    if isinstance(found, YesNoMap) != yes_no:
        kind = "yes/no questions" if isinstance(found, YesNoMap) else "questions with options"
        raise InputError(f"The map is for {kind} alone, unlike these forecasts.")
    if isinstance(found, YesNoMap) or found.slopes.shape[1] == 1:
        return found
    if sorted(labels) != sorted(saved.options):
        raise InputError(f"The map needs these options throughout: {listing(saved.options)}.")
    order = [saved.options.index(label) for label in labels]
    return replace(found, intercepts=found.intercepts[:, order], slopes=found.slopes[:, order])


def _judge(
    prepared: Prepared,
    cases: Cases,
    mapped: Floats,
    judged: Flags,
    rows: Rows,
    key: Ints,
    series: Series | None,
) -> tuple[dict[str, Floats | Ints], Ints]:
    """Score the judged cases before and after. Return the columns, and each row's units."""
    protocol, row = prepared.protocol, rows.code
    if not judged.all():
        kept = np.flatnonzero(judged)
        cases, mapped, row, key = cases.take(kept), mapped[..., kept], row[kept], key[kept]
    before, after = cases.losses(cases.p, protocol), cases.losses(mapped, protocol)
    happened = cases.outcome, np.arange(len(row))
    units = Units.of(row, cases.weight, len(rows), key)
    with np.errstate(invalid="ignore"):
        possible = np.where(before == after, 0, before - after)  # two infinite losses tie
        # The interval allows for the worst outcome, though it may not have happened yet.
        least = -max_by(row, -np.fmin.reduce(possible), len(rows))
        most = max_by(row, np.fmax.reduce(possible), len(rows))
        gain = bounded_mean(units, units.merged(possible[happened]), least, most)
        if series:
            gain = series.widened(gain, units, possible[happened], cases.question)
        low, high = (np.where(units.count > 1, limit, np.nan) for limit in gain.interval)
    scale = abs(on_reported_scale(1.0, protocol) - on_reported_scale(0.0, protocol))
    columns: dict[str, Floats | Ints] = {
        "n": rows.question_counts(cases.question, row, pooled=True),
        "score": on_reported_scale(units.mean(units.merged(before[happened])), protocol),
        "recalibrated_score": on_reported_scale(
            units.mean(units.merged(after[happened])), protocol
        ),
        "gain": scale * gain.value,
        "gain_low": scale * low,
        "gain_high": scale * high,
    }
    return columns, units.count


def _typical(cases: Cases) -> Floats:
    """Sample the probabilities of yes or, with options, those of each favourite."""
    some = cases.p[..., :: 1 + len(cases.outcome) // 10_000]
    return some if some.ndim == 1 else np.fmax.reduce(some)


def _say(fitted: Map, said: Floats, cases: Cases) -> Floats:
    """Map single probabilities. An option's rivals share the rest, and options are averaged."""
    if isinstance(fitted, YesNoMap):
        return fitted(said)
    width, places = max(int(np.median(cases.width)), 2), range(fitted.slopes.shape[1])
    rest = (1 - said) / (width - 1)
    each = [fitted(np.where(np.arange(width)[:, None] == at, said, rest))[at] for at in places]
    return np.asarray(np.mean(each, axis=0))


def _advice(fitted: Map, cases: Cases) -> list[dict[str, float]]:
    """Pair some round probabilities, of the sizes that were often given, with what to say."""
    typical = np.quantile(_typical(cases), ADVICE_QUANTILES, method="nearest")
    doubt = np.minimum(typical, 1 - typical)
    steps = np.where(doubt >= 0.05, 20, np.where(doubt >= 0.01, 100, 1000))
    said = np.unique(np.round(typical * steps) / steps)
    pairs = zip(said.tolist(), _say(fitted, said, cases).tolist(), strict=True)
    return [{"said": given, "say": better} for given, better in pairs]


def _curve(fitted: Map, cases: Cases) -> Floats:
    """Trace the map over the range of the forecasts, as two lines: said and say."""
    typical = _typical(cases)
    said = np.linspace(typical.min(), typical.max(), CURVE_POINTS)
    return np.array([said, _say(fitted, said, cases)])
