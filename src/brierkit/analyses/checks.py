"""Checks for the ways a score misleads. Each returns a caveat only if the data shows its problem.

`run_checks` looks at the questions and answers, and suits any analysis. `score_caveats` and
`check_other_timing` look at a table of scores.
"""

import math
from dataclasses import dataclass

import numpy as np
import polars as pl

from brierkit.analyses import caveats, pooled
from brierkit.analyses.caveats import Caveat
from brierkit.analyses.evidence import FEW_QUESTIONS, evidence_key
from brierkit.analyses.matching import has_own_outcomes
from brierkit.arrays import (
    Floats,
    Ints,
    as_slice,
    constant,
    count_by,
    marked,
    ratio,
    sum_by,
    where_marked,
)
from brierkit.engine import BatchScorer, Cells, Prepared, ResolvedProtocol
from brierkit.engine.answers import Treatment
from brierkit.engine.losses import on_reported_scale, probability_losses
from brierkit.engine.windows import DAY, NEVER
from brierkit.rules.registry import rule_of
from brierkit.stats.rank_sum import SIGNIFICANT, rank_sum_test
from brierkit.stats.units import Units

MIN_UNITS_FOR_INTERVAL = 10  # clusters, or effective questions; with fewer it can be too narrow
LOW_COVERAGE = 0.5
MIN_SKIPPED = 5  # the selection check needs so many questions skipped, and as many answered
SURE = 0.98  # a chance given to what happened
LAST_MINUTE = 0.1  # of a question's window
LIGHT_CELL = 0.01  # of a question's weight
MANY_LIGHT = 0.1  # of the answers


@dataclass(frozen=True)
class _ScoredAnswers:
    """The cells in which the entrant made a forecast, as opposed to those that were filled in."""

    question: Ints
    entrant: Ints
    score: Floats
    per_entrant: Ints  # how many of them each entrant has

    @classmethod
    def of(cls, cells: pl.DataFrame, entrants: int) -> "_ScoredAnswers":
        """Pick them out of a table of cells."""
        filled_in = np.isnan(cells["covered"].to_numpy())
        if filled_in.any():
            cells = cells.filter(~filled_in)
        entrant = cells["entrant"].to_numpy()
        question, score = cells["question"].to_numpy(), cells["score"].to_numpy()
        return cls(question, entrant, score, count_by(entrant, entrants))


def run_checks(prepared: Prepared, cells: Cells) -> list[Caveat]:
    """Run every check on the scored questions and answers, and list what they find."""
    if cells.own.is_empty():
        return []
    answers = _ScoredAnswers.of(cells.own, len(prepared.shown))
    is_scored = marked(as_slice(cells.own["question"].to_numpy()), len(prepared.windows))
    scored = where_marked(prepared.windows.id, is_scored)
    binary = where_marked(scored, where_marked(prepared.data.is_binary, is_scored))
    found = [
        _check_questions(prepared, scored),
        _check_clusters(prepared, scored),
        _check_coverage(prepared, answers),
        _check_selection(prepared, answers),
        _check_weights(prepared, binary),
        _check_durations(prepared, binary),
        _check_quantile_levels(prepared),
        _check_units(prepared, answers),
        _check_early_resolutions(prepared, scored),
        _check_foreknowledge(prepared, answers),
    ]
    return [caveat for caveat in found if caveat is not None]


def _check_questions(prepared: Prepared, scored: Ints) -> Caveat | None:
    """Check for too few questions, or weights so unequal that few of them count."""
    if len(scored) < FEW_QUESTIONS:
        return caveats.FewQuestions(len(scored))
    units = Units.of(constant(0, len(scored)), prepared.windows.weight[as_slice(scored)], 1)
    effective = float(units.effective_count[0])
    if effective < MIN_UNITS_FOR_INTERVAL:
        return caveats.FewEffectiveQuestions(len(scored), effective)
    return None


def _check_clusters(prepared: Prepared, scored: Ints) -> Caveat | None:
    """Check whether the questions form too few clusters for an interval."""
    key = evidence_key(prepared.data.questions, scored)
    if key is None:
        return None
    clusters = len(np.unique(key))
    if clusters < min(MIN_UNITS_FOR_INTERVAL, len(scored)):
        return caveats.FewClusters(len(scored), clusters)
    return None


def _check_coverage(prepared: Prepared, answers: _ScoredAnswers) -> Caveat | None:
    """Check for forecasters who were scored on under half of the resolved questions."""
    if has_own_outcomes(prepared.data):
        return None
    answered = answers.per_entrant[prepared.without_reference().shown]
    coverage = answered[answered > 0] / np.count_nonzero(prepared.in_play)
    low = coverage[coverage < LOW_COVERAGE]
    if not len(low):
        return None
    return caveats.LowCoverage(len(coverage), len(low), float(low.min()))


def _check_selection(prepared: Prepared, answers: _ScoredAnswers) -> Caveat | None:
    """Check whether the questions that someone skipped were harder for everyone else.

    A difference in means picks up to three suspects. A rank-sum test, which one upset cannot sway,
    then judges each, with a Bonferroni correction for all who could have been picked.
    """
    entrants, questions = len(prepared.shown), len(prepared.windows)
    if entrants < 2:
        return None
    if not prepared.shown.all():
        everyone = prepared.showing(np.ones_like(prepared.shown))
        answers = _ScoredAnswers.of(everyone.cells().own, entrants)
    question, entrant, loss = answers.question, answers.entrant, answers.score
    if rule_of(prepared.protocol).infinite_on_sure_miss:
        loss = np.minimum(loss, -math.log(1 - SURE))
    count = count_by(question, questions)
    skipped = np.count_nonzero(count) - answers.per_entrant
    if count.max(initial=0) < 2 or skipped.max() < MIN_SKIPPED:
        return None

    # A question's difficulty is its mean loss. For an answer, it is the mean of the other answers.
    total = sum_by(question, loss, questions)
    difficulty = total / np.maximum(count, 1)
    others_loss = ratio(total[question] - loss, np.maximum(count - 1.0, 1)[question])
    has_others = (count > 1)[question]
    answered = answers.per_entrant - count_by(entrant[~has_others], entrants)
    on_answered = ratio(sum_by(entrant, others_loss, entrants), answered)
    on_skipped = ratio(difficulty.sum() - sum_by(entrant, difficulty[question], entrants), skipped)

    testable = np.flatnonzero(prepared.shown & (np.minimum(answered, skipped) >= MIN_SKIPPED))
    standard_error = np.sqrt(1 / answered[testable] + 1 / skipped[testable])
    excess = (on_skipped - on_answered)[testable] / standard_error
    largest = np.argsort(-excess)[:3]
    for who in testable[largest[excess[largest] > 1.5 * difficulty[count > 0].std()]]:
        theirs = entrant == who
        was_skipped = count > 0
        was_skipped[question[theirs]] = False
        losses = np.concatenate([difficulty[was_skipped], others_loss[theirs & has_others]])
        p_value = rank_sum_test(losses, np.arange(len(losses)) < was_skipped.sum())
        if p_value < SIGNIFICANT / len(testable):
            return caveats.SkippedHardQuestions(
                forecaster=prepared.grouping.entrants["name"][int(who)],
                skipped=int(skipped[who]),
                others_loss_on_skipped=float(on_skipped[who]),
                others_loss_on_answered=float(on_answered[who]),
            )
    return None


def _check_weights(prepared: Prepared, binary: Ints) -> Caveat | None:
    """Check by a rank-sum test whether the weights of yes/no questions go with their outcomes."""
    if prepared.windows.weight.min() == prepared.windows.weight.max():
        return None
    these = as_slice(binary)
    weight, yes = prepared.windows.weight[these], prepared.windows.outcome[these] == 1
    if rank_sum_test(weight, yes) >= SIGNIFICANT:
        return None
    # Options that share one question's weight are light and mostly lose, through no hindsight.
    if (key := evidence_key(prepared.data.questions, binary)) is not None:
        # Rounding to single precision makes a tie of 3 × (1/3) and 1.
        whole = (weight * np.bincount(key)[key]).astype(np.float32).astype(np.float64)
        if rank_sum_test(whole, yes) >= SIGNIFICANT:
            return None
    weighted_share = np.average(yes, weights=weight / weight.max())
    return caveats.WeightsFollowOutcomes(float(yes.mean()), float(weighted_share))


def _check_durations(prepared: Prepared, binary: Ints) -> Caveat | None:
    """Check by a rank-sum test whether open-ended questions ran longer under one outcome."""
    timing, windows = prepared.timing, prepared.windows
    # The default and `--after-close longest` already allow for it, as does a first forecast.
    if not prepared.timed or timing.by_answer or timing.schedule or timing.mode == "first":
        return None
    open_ended = binary[((windows.closes == NEVER) & (windows.end < NEVER))[binary]]
    days = (windows.end[open_ended] - windows.opens[open_ended]) / DAY
    yes = windows.outcome[open_ended] == 1
    if rank_sum_test(days, yes) >= SIGNIFICANT:
        return None
    return caveats.DurationsFollowOutcomes(
        median_days_if_yes=float(np.median(days[yes])),
        median_days_if_no=float(np.median(days[~yes])),
        weighted_by_time=timing.mode == "every",
        first_forecasts=pooled.score_of_first_forecasts(prepared),
    )


def _check_quantile_levels(prepared: Prepared) -> Caveat | None:
    """Check whether a rule that averages over quantile levels met different sets of them."""
    if not rule_of(prepared.protocol).averages_levels or prepared.protocol.level:
        return None
    sets = set().union(*prepared.map(_level_sets))
    if len(sets) < 2:
        return None
    sizes = [len(levels) for levels in sets]
    return caveats.MixedLevels(len(sets), min(sizes), max(sizes))


def _check_units(prepared: Prepared, answers: _ScoredAnswers) -> Caveat | None:
    """Check whether rivals on a log of intervals are judged mostly by its largest question."""
    has_rivals = len(answers.per_entrant) > 1
    if not prepared.data.has_intervals or not prepared.protocol.numeric or not has_rivals:
        return None
    totals = np.bincount(answers.question, answers.score)
    even_share = 1 / max(int(np.count_nonzero(totals)), 1)
    if prepared.protocol.transform or totals.max(initial=0) <= np.sqrt(even_share) * totals.sum():
        return None
    return caveats.UnlikeUnits(float(totals.max() / totals.sum()))


def _level_sets(scorer: BatchScorer) -> set[tuple[float, ...]]:
    """Collect the distinct sets of quantile levels in a batch."""
    from brierkit.engine.numeric import level_sets

    if scorer.batch.levels is None:
        return set()
    return {tuple(levels) for _, levels in level_sets(scorer.batch.levels)}


def _check_early_resolutions(prepared: Prepared, scored: Ints) -> Caveat | None:
    """Check whether the score rests on questions that resolved early, while others are open.

    A tenth of the questions must be open. Of those scored, all must have resolved early, or half
    must be scheduled to close after the latest resolution.
    """
    if prepared.in_play.all():  # so all are resolved
        return None
    still_open = int((prepared.data.questions["status"] == "unresolved").sum())
    if 9 * still_open < len(scored):
        return None
    closes, resolves = prepared.windows.closes[scored], prepared.windows.resolves[scored]
    early = (closes < NEVER) & (resolves < closes - DAY)
    latest_resolution = resolves[resolves < NEVER].max(initial=-NEVER)
    not_yet_due = np.count_nonzero(early & (closes > latest_resolution))
    if early.all() or 2 * not_yet_due >= len(scored):
        return caveats.EarlyResolutions(len(scored), int(early.sum()), still_open)
    return None


def _check_foreknowledge(prepared: Prepared, answers: _ScoredAnswers) -> Caveat | None:
    """Check for forecasters who were sure and right so often that they may have known the answer.

    That is on nine answers in ten, or on one in five if the certainty came at the last minute.
    """
    # With no times, a sure and right answer is simply what a good classifier gives.
    if prepared.protocol.numeric or not (prepared.timed or prepared.data.priced):
        return None
    sure_loss = float(probability_losses(prepared.protocol, np.array([SURE]))[1, 0]) + 1e-12
    sure = np.flatnonzero(answers.score <= sure_loss)
    if not len(sure):
        return None
    answered, entrants = answers.per_entrant, len(answers.per_entrant)
    question, entrant = answers.question[sure], answers.entrant[sure]
    right = count_by(entrant, entrants)
    # Always being sure of one outcome can be right without knowledge. Of both, it seldom is.
    on_first_option = sum_by(entrant, prepared.windows.outcome[question] == 0, entrants)
    both_ways = np.minimum(on_first_option, right - on_first_option) >= np.maximum(0.1 * right, 1)
    suspect = both_ways & (right >= np.maximum(0.9 * answered, 10))

    often = np.maximum(0.2 * answered, 1 if entrants == 1 else 5)
    at_last_minute = not suspect.any() and prepared.timed and bool((right >= often).any())
    if at_last_minute:
        right = np.sum(prepared.map(_count_sudden_certainty, sure_loss), axis=0)
        suspect = right >= often
    if not suspect.any():
        return None
    names = prepared.grouping.entrants["name"].filter(suspect).to_list()
    return caveats.KnowsTheAnswer(
        forecasters=names if entrants > 1 else [],
        answers=int(answered[suspect].sum()),
        sure_and_right=int(right[suspect].sum()),
        at_last_minute=at_last_minute,
        timed=prepared.timed,
    )


def _count_sudden_certainty(scorer: BatchScorer, sure_loss: float) -> Floats:
    """Count each entrant's cells that became sure and right only at the last minute."""
    batch, own, windows = scorer.batch, scorer.own, scorer.batch.windows
    losses = probability_losses(scorer.protocol, batch.prediction)
    sure = scorer.happened(losses, batch.question) <= sure_loss
    # Each forecast points to the one that began its run of certainty.
    begins_run = batch.first | ~np.roll(sure, 1)
    began = np.maximum.accumulate(np.where(begins_run, np.arange(len(sure)), 0))
    cutoff = windows.end - LAST_MINUTE * (windows.horizon - windows.opens)
    sudden = sure & (batch.time[began] >= np.floor(cutoff)[batch.question])
    return sum_by(own.entrant, (own.forecast >= 0) & sudden[own.forecast], len(scorer.shown))


def score_caveats(prepared: Prepared, cells: Cells, rows: pl.DataFrame) -> list[Caveat]:
    """List what a reader of the scorecard `rows` should know about how they were computed."""
    protocol, own = prepared.protocol, cells.own
    found: list[Caveat] = []
    if rows["skill"].has_nulls() and protocol.reference_kind != "none":
        found.append(explain_undefined_skill(rows, protocol))
    if infinite := int(np.count_nonzero(np.isinf(own["score"].to_numpy()))):
        found.append(caveats.InfiniteScore(infinite))
    # A few light answers are what prorating is for. Many leave the score resting on the rest.
    light = int(np.count_nonzero(own["share"].to_numpy() < LIGHT_CELL))
    if light > MANY_LIGHT * own.height:
        found.append(caveats.LightCells(light))
    if protocol.multi == "winner":
        found.append(caveats.ImproperRule())
    if mixed := _check_kinds(prepared, own):
        found.append(mixed)
    return found


def explain_undefined_skill(
    rows: pl.DataFrame, protocol: ResolvedProtocol
) -> caveats.UndefinedSkill:
    """Find why some of a scorecard's rows have no skill."""
    undefined = rows.filter(pl.col("skill").is_null())
    reference_score = undefined["reference_score"]
    return caveats.UndefinedSkill(
        rows=rows.height,
        undefined_rows=undefined.height,
        reference_title=protocol.reference_title,
        hindsight=protocol.reference_label == "hindsight",
        reference_is_perfect=(reference_score == on_reported_scale(0.0, protocol)).any(),
        reference_is_infinite=reference_score.is_infinite().any(),
        reference_is_absent=(undefined["matched_n"] == 0).any(),
    )


def _check_kinds(prepared: Prepared, own: pl.DataFrame) -> Caveat | None:
    """Check whether yes/no questions were put on the 0-2 scale beside questions with options."""
    kinds = prepared.data.questions["kind"]
    if prepared.protocol.scale != "0-2" or not (kinds == "options").any():
        return None
    binary = own.filter((kinds == "binary").gather(own["question"]))
    if binary.height in (0, own.height):
        return None
    score = pooled.pooled_mean(prepared, binary) / 2
    return caveats.MixedKinds(binary["question"].n_unique(), score)


def check_other_timing(prepared: Prepared) -> caveats.OtherTiming | None:
    """Score the forecasts under the other usual timing, if the default one met updates."""
    census = pooled.count_updates(prepared)
    # The crowd is pooled anew under another timing, so retiming this one would give a wrong figure.
    if census is None or any(note.code == "crowd" for note in prepared.data.notes):
        return None
    by_time = bool(census.updated[Treatment.FIRST])
    score = None
    if by_time:
        score = pooled.score_by_time(prepared)
    elif census.updated[Treatment.BY_TIME] or census.updated[Treatment.PRICES]:
        score = pooled.score_of_first_forecasts(prepared)
    if score is None:
        return None
    return caveats.OtherTiming(int(census.answers.sum()), int(census.updated.sum()), by_time, score)
