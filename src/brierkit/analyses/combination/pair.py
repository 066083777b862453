"""Whether forecaster A adds anything to B, on the questions and moments that they share.

A blend of the two is judged out of sample against B at its best: as given, or recalibrated by the
same regression without A. Otherwise mending B's calibration would be credited to A.
"""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from scipy import special

from brierkit.analyses.chances import weighted_pieces
from brierkit.analyses.combination.pools import poolable
from brierkit.analyses.comparison.analysis import find_entrants
from brierkit.analyses.comparison.sides import Sides
from brierkit.analyses.evidence import (
    Evidence,
    Series,
    find_series,
    question_timeline,
    shared_units,
    summarise_evidence,
)
from brierkit.analyses.findings import Findings
from brierkit.analyses.gaps import mean_gap
from brierkit.analyses.pooled import UnusedUpdates, count_unused_updates, largest_weight
from brierkit.arrays import Flags, Floats, Ints, dense, joined, run_starts, sum_by
from brierkit.data import Forecasts, Note
from brierkit.engine import BatchScorer, Prepared, Protocol
from brierkit.engine.answers import Treatment
from brierkit.engine.groups import labelled
from brierkit.engine.losses import (
    on_reported_scale,
    probability_losses,
    reported_unit,
    require_probabilities,
)
from brierkit.engine.references import Reference
from brierkit.engine.relative import at_one_moment, head_to_head
from brierkit.engine.windows import option_counts
from brierkit.errors import UsageError
from brierkit.runtime import HELD_PAIRS
from brierkit.stats.encompassing import B_ALONE, BOTH, Pairs, fit_pairs, fit_with_errors
from brierkit.stats.folds import UNJUDGED, Folds, Timeline
from brierkit.stats.intervals import TAIL
from brierkit.stats.sampling import systematic_weights
from brierkit.stats.units import Units

WEIGHT_COLUMNS = tuple(f"weight_{side}{end}" for side in "ab" for end in ("", "_low", "_high"))
GAIN_COLUMNS = (
    "score_b",
    "recalibrated_score_b",
    "combined_score",
    "gain",
    "gain_low",
    "gain_high",
)


@dataclass(frozen=True)
class BlendFacts:
    """What the test of a pair found, beyond its rows."""

    in_time: list[bool]  # for each row: judged on later questions, and not by cross-validation
    only_samples: bool  # every answer of either side is a set of repeated samples
    dated: bool  # the input says when questions were forecast or ended
    moments: int | None  # to which each question's history was thinned, if the input is too long
    units: list[int]  # for each row: the units of evidence that were judged
    unused_updates: UnusedUpdates
    evidence: Evidence
    input_notes: list[Note]


@dataclass(frozen=True)
class _Shared:
    """Stretches of time in which both sides stood, on questions with one number of options."""

    question: Ints
    outcome: Ints
    weight: Floats  # in the score
    a: Floats  # (lines, stretches), as in `stats.pooling`
    b: Floats

    def take(self, chosen: Ints) -> "_Shared":
        """Select some stretches."""
        return _Shared(*(values.take(chosen, axis=-1) for values in vars(self).values()))


def blend(data: Forecasts, protocol: Protocol, pair: tuple[str, ...]) -> Findings:
    """Regress the outcomes on both sides' forecasts, and judge the blend out of sample."""
    if protocol.before_first != "skip":
        raise UsageError("--pair blends forecasts that both sides made. Drop --before-first.")
    sides = Sides.choose(poolable(data), pair, protocol.forecaster)
    prepared = sides.prepare(sides.names, protocol)
    require_probabilities(prepared.protocol, "A blend")
    a, b = find_entrants(prepared, sides.names)
    moments = _moments_held(prepared)
    shared = _by_width(prepared.map(_batch_shared, a, b, largest_weight(prepared), moments))
    question = joined([each.question for each in shared])
    rows = prepared.grouping.rows(question, np.full(len(question), a), pooled=True)
    key = shared_units(prepared)
    series, timeline = find_series(prepared), question_timeline(prepared)

    found = []
    for group in rows.question_group:
        inside = prepared.grouping.question_group == group
        own = [each.take(np.flatnonzero(inside[each.question])) for each in shared]
        found.append(_Regression.of(own, key, timeline, series))
    figures = [each.weights() | each.gain(prepared.protocol) for each in found]
    schema = {"n": pl.Int64, **dict.fromkeys(WEIGHT_COLUMNS + GAIN_COLUMNS, pl.Float64)}
    table = pl.DataFrame({name: [row[name] for row in figures] for name in schema}, schema)
    names = pl.DataFrame(
        {side: [name] * len(rows) for side, name in zip("ab", sides.names, strict=True)},
        dict.fromkeys("ab", pl.String),
    )
    facts = BlendFacts(
        in_time=[each.folds.in_time for each in found],
        only_samples=prepared.shown_census().only(Treatment.SAMPLES),
        dated=timeline is not None,
        moments=moments,
        units=[int(np.count_nonzero(each.folds.fold != UNJUDGED)) for each in found],
        unused_updates=count_unused_updates(prepared),
        evidence=summarise_evidence(prepared, series),
        input_notes=prepared.notes(),
    )
    table = labelled(rows.labels.drop("forecaster"), names.hstack(table.fill_nan(None)))
    counts = prepared.cells(head_to_head, a, b, prepared.in_play, prepared.timed).counts
    return Findings("blend", table, prepared.protocol, counts, [], facts=facts)


def _moments_held(prepared: Prepared) -> int | None:
    """Return how many moments of each question fit in memory, or None if all the forecasts do."""
    census = prepared.shown_census()
    widest = option_counts(prepared.data.questions, 1)[prepared.in_play].max(initial=1)
    if not census.updated.any() or census.forecasts.sum() * widest <= HELD_PAIRS:
        return None
    return max(1, int(HELD_PAIRS // (widest * prepared.in_play.sum())))


def _batch_shared(
    scorer: BatchScorer, a: int, b: int, largest: float, moments: int | None
) -> _Shared:
    """List the stretches in which both entrants stand, weighted as `compare` weights them.

    Given `moments`, keep only those that stand at that many evenly spaced moments of a question.
    """
    batch = scorer.batch
    compared = np.ones(len(batch.windows), np.bool_)
    if batch.timed and scorer.timing.picks:
        scorer, never_together = at_one_moment(scorer, a, b)
        compared = ~never_together
    of_a, of_b = (
        scorer.reference_steps(Reference("rival", rivals=(who,)), np.atleast_2d) for who in (a, b)
    )
    width = len(of_a.values)
    cells = scorer.against(replace(of_b, values=np.zeros((max(width, 2), len(of_b.stands)))))
    cells = cells.where((cells.entrant == a) & compared[cells.question])
    both = of_a.beside(of_b)
    question, weight = weighted_pieces(scorer, both, cells, largest)
    kept = np.flatnonzero(weight > 0)
    if moments is not None:
        starts = run_starts(question[kept])
        seed = batch.windows.id[question[kept][starts]].astype(np.int64)
        weight[kept] = systematic_weights(np.cumsum(starts) - 1, weight[kept], seed, moments)
        kept = kept[weight[kept] > 0]
    question, values = question[kept], both.values[:, kept]
    ids = batch.windows.id[question].astype(np.int64)
    return _Shared(ids, scorer.outcome(question), weight[kept], values[:width], values[width:])


def _by_width(batches: list[_Shared]) -> list[_Shared]:
    """Merge the batches that have the same number of options."""
    merged = []
    for width in sorted({len(each.a) for each in batches}):
        alike = [vars(each).values() for each in batches if len(each.a) == width]
        merged.append(_Shared(*(np.concatenate(c, axis=-1) for c in zip(*alike, strict=True))))
    return merged


@dataclass(frozen=True)
class _Regression:
    """One row's sample. `units` were made from the stretches of `shared`, laid end to end."""

    shared: list[_Shared]
    sample: list[Pairs]
    question: Ints
    weight: Floats
    units: Units
    folds: Folds
    series: Series | None

    @classmethod
    def of(
        cls, shared: list[_Shared], key: Ints, timeline: Timeline | None, series: Series | None
    ) -> "_Regression":
        """Group the stretches into units and folds. `key` and `timeline` are for each question."""
        question = joined([each.question for each in shared])
        weight = joined([each.weight for each in shared])
        units = Units.of(np.zeros_like(question), weight, 1, key[question])
        assert units.of_cell is not None
        count = len(units.row)
        folds = Folds.of(count, timeline and timeline.take(question).of_units(units.of_cell, count))
        of_each = np.split(units.of_cell, np.cumsum([len(each.question) for each in shared])[:-1])
        sample = [
            Pairs.of(each.a, each.b, each.outcome, each.weight, unit)
            for each, unit in zip(shared, of_each, strict=True)
        ]
        return cls(shared, sample, question, weight, units, folds, series)

    def _training(self, chosen: Flags) -> list[Pairs]:
        """Select some units' pairs, which then weigh as much as the units that they are worth."""
        sample = [pairs.take(np.flatnonzero(chosen[pairs.unit])) for pairs in self.sample]
        totals = sum(sum_by(pairs.unit, pairs.weight, len(chosen)) for pairs in sample)
        scale = np.sum(totals) / np.sum(np.square(totals))
        return [replace(pairs, weight=pairs.weight * scale) for pairs in sample]

    def weights(self) -> dict[str, float]:
        """Fit both weights to everything, with intervals from the units' sandwich."""
        units, count = self.units, len(self.units.row)
        assert units.of_cell is not None
        coefficients, modelled, influence = fit_with_errors(
            self._training(np.ones(count, np.bool_))
        )
        terms = sum_by(units.of_cell, influence[:2], count)
        freedom = units.effective_count[0] - 1
        # The sandwich is too small where one outcome is rare, so the model's variance for
        # independent questions is a floor.
        questions = Units.of(np.zeros_like(self.question), self.weight, 1, self.question)
        floor = modelled[:2] * units.effective_count / questions.effective_count
        with np.errstate(all="ignore"):
            variance = np.maximum(np.square(terms).sum(axis=1) * (freedom + 1) / freedom, floor)
            margin = -special.stdtrit(freedom, TAIL) * np.sqrt(variance)
        if self.series:
            covariance, waves = self.series.covariance(units, self.question, terms)
            margin = np.fmax(
                margin, -special.stdtrit(waves, TAIL) * np.sqrt(np.diag(covariance[0]))
            )
        weight = np.where(np.isnan(margin), np.nan, coefficients[:2])
        figures = np.column_stack([weight, weight - margin, weight + margin]).ravel()
        return dict(zip(WEIGHT_COLUMNS, figures.tolist(), strict=True))

    def held_out(self) -> list[Floats]:
        """Forecast with fits to other units: by B recalibrated, and by the blend.

        Each array is shaped (2, lines, stretches), and has B as given where nothing is judged.
        """
        forecasts = [np.array([each.b, each.b]) for each in self.shared]
        for training, judged in self.folds.splits():
            sample = self._training(training)
            fits = [fit_pairs(sample, prior) for prior in (B_ALONE, BOTH)]
            for pairs, both in zip(self.sample, forecasts, strict=True):
                chosen = np.flatnonzero(judged[pairs.unit])
                both[..., chosen] = [pairs.take(chosen).predict(fit) for fit in fits]
        return forecasts

    def gain(self, protocol: Protocol) -> dict[str, float]:
        """Score the held-out forecasts, and test the blend's gain over the better form of B."""
        assert self.units.of_cell is not None
        judged = np.flatnonzero(self.folds.fold[self.units.of_cell] != UNJUDGED)
        if not len(judged):
            return {"n": 0, **dict.fromkeys(GAIN_COLUMNS, np.nan)}
        scored = [
            _losses(each, np.array([each.b, *forecasts]), protocol)
            for each, forecasts in zip(self.shared, self.held_out(), strict=True)
        ]
        losses, gaps = (
            np.concatenate(each, axis=-1)[..., judged] for each in zip(*scored, strict=True)
        )
        question, weight = self.question[judged], self.weight[judged]
        units = Units.of(np.zeros_like(question), weight, 1, self.units.of_cell[judged])
        gains = []
        for gap, least, most in gaps:
            gain = mean_gap(units, gap, least, most)
            if self.series:
                gain = self.series.widened(gain, units, gap, question)
            gains.append([gain.value[0], gain.low[0], gain.high[0]])
        scale = reported_unit(protocol)
        scores = [on_reported_scale(units.mean(units.merged(each))[0], protocol) for each in losses]
        figures = [*scores, *(scale * np.min(gains, axis=0))]
        return {"n": len(dense(question)[0]), **dict(zip(GAIN_COLUMNS, figures, strict=True))}


def _losses(shared: _Shared, forecasts: Floats, protocol: Protocol) -> tuple[Floats, Floats]:
    """Score several forecasts of each stretch, of which the last is the blend.

    Return each one's loss and, for each but the last, three lines of its loss less the blend's: as
    it came about, at its least over the outcomes, and at its most.
    """
    losses = np.array([probability_losses(protocol, p[0] if len(p) == 1 else p) for p in forecasts])
    happened = shared.outcome, np.arange(len(shared.outcome))
    with np.errstate(invalid="ignore"):
        possible = np.where(losses[:-1] == losses[-1], 0, losses[:-1] - losses[-1])
    gaps = [[each[happened], each.min(axis=0), each.max(axis=0)] for each in possible]
    return np.array([each[happened] for each in losses]), np.array(gaps)
