"""Checks for the ways a score misleads. Each speaks only when the data shows its problem."""

import math
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from brierkit.analyses.own_outcomes import has_own_outcomes
from brierkit.analyses.score_notes import pooled_score
from brierkit.analyses.units import Units, evidence_key
from brierkit.arrays import Flags, Floats, Ints, blocks, count_by, marked, ratio, sum_by
from brierkit.data import Note, plural
from brierkit.engine import BatchScorer, Cells, Prepared
from brierkit.engine.association import SIGNIFICANT, association
from brierkit.engine.losses import probability_losses
from brierkit.engine.windows import DAY, NEVER, Windows
from brierkit.errors import listing, quote
from brierkit.rules.registry import rule_of
from brierkit.runtime import cached_property

FEW_QUESTIONS = 30
FEW_CLUSTERS = 10
LOW_COVERAGE = 0.5
SURE = 0.98  # a chance given to what happened
LAST_MINUTE = 0.1  # of a question's window


def checks(prepared: Prepared, cells: Cells) -> list[Note]:
    if cells.own.is_empty():
        return []
    evidence = _Evidence(prepared, cells.own)
    found = {
        "few_questions": evidence.few_questions(),
        "few_clusters": evidence.few_clusters(),
        "low_coverage": evidence.low_coverage(),
        "selection": evidence.selection(),
        "weights_follow_outcomes": evidence.weights_follow_outcomes(),
        "durations_follow_outcomes": evidence.durations_follow_outcomes(),
        "mixed_levels": evidence.mixed_levels(),
        "early_resolutions": evidence.early_resolutions(),
        "knows_the_answer": evidence.knows_the_answer(),
    }
    return [Note(code, message) for code, message in found.items() if message]


@dataclass(frozen=True)
class _Evidence:
    prepared: Prepared
    cells: pl.DataFrame

    @cached_property
    def own(self) -> tuple[Ints, Ints, Floats]:
        """The question, entrant and score of each cell that is not all filled in."""
        return _answers(self.cells)

    @cached_property
    def answered(self) -> Ints:
        return count_by(self.own[1], len(self.prepared.setup.shown))

    @cached_property
    def scored(self) -> Ints:
        return np.flatnonzero(marked(self.cells["question"].to_numpy(), len(self.prepared.windows)))

    @cached_property
    def binary(self) -> Ints:
        binary: Flags = (self.prepared.data.questions["kind"] == "binary").to_numpy()
        return self.scored[binary[self.scored]]

    def few_questions(self) -> str | None:
        if len(self.scored) >= FEW_QUESTIONS:
            weight = self.prepared.windows.weight[self.scored]
            worth = Units.of(np.zeros_like(self.scored), weight, 1).effective_count[0]
            message = f"Unequal weights make the {len(weight):,} questions worth about {worth:.0f}."
            return message if worth < FEW_CLUSTERS else None
        return (
            f"Only {plural(len(self.scored), 'question')} scored. Under {FEW_QUESTIONS}, luck can "
            "easily outweigh skill."
        )

    def few_clusters(self) -> str | None:
        key = evidence_key(self.prepared.data.questions, self.scored)
        if key is None or not (clusters := len(np.unique(key))) < min(FEW_CLUSTERS, len(key)):
            return None
        return (
            f"The {len(key):,} questions form only {plural(clusters, 'cluster')}. With under "
            f"{FEW_CLUSTERS}, intervals can be too narrow."
        )

    def low_coverage(self) -> str | None:
        if has_own_outcomes(self.prepared.data):
            return None
        coverage = (
            self.answered
            * self.prepared.without_reference().setup.shown
            / self.prepared.in_play.sum()
        )
        low = np.flatnonzero((coverage > 0) & (coverage < LOW_COVERAGE))
        if not len(low):
            return None
        least = coverage[low].min()
        share = f"{min(least, LOW_COVERAGE - 0.01):.0%}" if least >= 0.01 else "under 1%"
        if (everyone := np.count_nonzero(coverage)) == 1:
            return f"Only {share} of the resolved questions were scored; the rest may differ."
        verb = "were" if len(low) > 1 else "was"
        return (
            f"{len(low):,} of {everyone:,} forecasters {verb} scored on under half of the resolved "
            f"questions (at the least, {share}), so raw scores do not compare."
        )

    def selection(self) -> str | None:
        """Were the questions that someone skipped harder for everyone else?"""
        prepared, shown = self.prepared, self.prepared.setup.shown
        (question, entrant, score), answered = self.own, self.answered
        if len(shown) < 2:
            return None
        if not shown.all():
            everyone = replace(prepared, setup=replace(prepared.setup, shown=np.ones_like(shown)))
            question, entrant, score = _answers(everyone.cells().own)
            answered = count_by(entrant, len(shown))
        if rule_of(prepared.protocol).infinite_on_sure_miss:
            score = np.minimum(score, -math.log(1 - SURE))
        size = len(prepared.windows)
        count = count_by(question, size)
        skipped = np.count_nonzero(count) - answered
        if count.max(initial=0) < 2 or skipped.max() < 5:
            return None
        total = sum_by(question, score, size)
        difficulty = total / np.maximum(count, 1)
        others = np.maximum(count - 1.0, 1)

        def for_others(cells: slice | Ints) -> Floats:
            return ratio(total.take(question[cells]) - score[cells], others.take(question[cells]))

        on_taken, on_own = np.zeros((2, len(shown)))
        for these in blocks(len(question), 4 * len(shown)):
            on_taken += sum_by(entrant[these], for_others(these), len(shown))
            on_own += sum_by(entrant[these], difficulty.take(question[these]), len(shown))
        company = (count > 1).take(question)
        taken = answered - count_by(entrant[~company], len(shown))
        on_taken, on_skipped = ratio(on_taken, taken), ratio(difficulty.sum() - on_own, skipped)
        testable = np.flatnonzero(shown & (taken >= 5) & (skipped >= 5))
        # Means pick a few suspects cheaply; ranks, which one upset cannot sway, then judge them.
        gap = (on_skipped - on_taken)[testable] / np.sqrt(
            1 / taken[testable] + 1 / skipped[testable]
        )
        suspects = np.argsort(-gap)[:3]
        for who in testable[suspects[gap[suspects] > 1.5 * difficulty[count > 0].std()]]:
            mine = np.flatnonzero(entrant == who)
            left = count > 0
            left[question[mine]] = False
            values = np.concatenate([difficulty[left], for_others(mine[company[mine]])])
            if association(values, np.arange(len(values)) < left.sum()) < SIGNIFICANT / len(
                testable
            ):
                return (
                    f"The {skipped[who]:,} questions that {self._names([who])} skipped were "
                    f"harder: others lost {on_skipped[who]:.3f} on them and {on_taken[who]:.3f} on "
                    "the rest. That flatters a raw score."
                )
        return None

    def weights_follow_outcomes(self) -> str | None:
        weight, outcome = (
            self.prepared.windows.weight[self.binary],
            self.prepared.windows.outcome[self.binary],
        )
        if association(weight, outcome == 1) >= SIGNIFICANT:
            return None
        # Options that share one question's weight are light and mostly lose, through no hindsight.
        if (key := evidence_key(self.prepared.data.questions, self.binary)) is not None:
            whole = (weight * np.bincount(key)[key]).astype(np.float32).astype(np.float64)
            if association(whole, outcome == 1) >= SIGNIFICANT:
                return None
        return (
            f"Weights go with outcomes: {outcome.mean():.0%} of questions resolved yes, but they "
            f"carry {np.average(outcome, weights=weight / weight.max()):.0%} of the weight. "
            "Weights set with the outcome in sight, such as final volume, reward slanted forecasts."
        )

    def durations_follow_outcomes(self) -> str | None:
        prepared = self.prepared
        timing = prepared.setup.timing
        # The default and `--after-close longest` already allow for it, as does a first forecast.
        if not prepared.timed or timing.by_answer or timing.schedule or timing.mode == "first":
            return None
        if not (days := _telling_runs(prepared.windows, self.binary)):
            return None
        effect = "This timing therefore depends on the outcome."
        if timing.mode == "every":
            effect = "Exaggerating therefore pays, unless you give --after-close longest."
        everyone = " over all forecasters" if prepared.several else ""
        return (
            f"With no scheduled close, questions that resolved yes ran a median of {days[0]:,.1f} "
            f"days and the others {days[1]:,.1f}. {effect} First forecasts (--at first) score "
            f"{pooled_score(prepared.retimed(at='first')):.6f}{everyone}."
        )

    def mixed_levels(self) -> str | None:
        if not rule_of(self.prepared.protocol).averages_levels or self.prepared.protocol.level:
            return None
        sets = set().union(*self.prepared.map(_level_sets))
        sizes = sorted({len(levels) for levels in sets})
        return (
            f"The forecasts use {len(sets):,} different sets of quantile levels (of "
            f"{' to '.join(map(str, dict.fromkeys([sizes[0], sizes[-1]])))}), whose scores do not "
            "compare. Keep the shared levels with --where, or use --rule interval."
            if len(sets) > 1
            else None
        )

    def early_resolutions(self) -> str | None:
        windows = self.prepared.windows
        pending = (self.prepared.data.questions["status"] == "unresolved").to_numpy()
        if 9 * pending.sum() < len(self.scored):
            return None
        closes, resolves = windows.closes[self.scored], windows.resolves[self.scored]
        early = (closes < NEVER) & (resolves < closes - DAY)
        latest = resolves[resolves < NEVER].max(initial=-NEVER)
        if not early.all() and 2 * np.count_nonzero(early & (closes > latest)) < len(early):
            return None
        return (
            f"{early.sum():,} of the {plural(len(early), 'scored question')} resolved ahead of "
            f"schedule, with {pending.sum():,} still open. Early resolutions are mostly things "
            "that happened, so the score will move as the rest come in."
        )

    def knows_the_answer(self) -> str | None:
        prepared, (question, entrant, score) = self.prepared, self.own
        # With no times, a sure and right answer is simply what a good classifier gives.
        if prepared.protocol.numeric or not (prepared.timed or prepared.data.priced):
            return None
        limit = float(probability_losses(prepared.protocol, np.array([SURE]))[1, 0]) + 1e-12
        sure, size = np.flatnonzero(score <= limit), len(self.answered)
        if not len(sure):
            return None
        question, entrant = question.take(sure), entrant.take(sure)
        right = count_by(entrant, size)
        # Always being sure of one outcome can be right without knowledge. Of both, it seldom is.
        first_option = sum_by(entrant, prepared.windows.outcome.take(question) == 0, size)
        both = np.minimum(first_option, right - first_option) >= np.maximum(0.1 * right, 1)
        suspect, why = both & (right >= np.maximum(0.9 * self.answered, 10)), ""
        common = np.maximum(0.2 * self.answered, 1 if size == 1 else 5)
        if not suspect.any() and prepared.timed and (right >= common).any():
            right = np.sum(prepared.map(_sudden_certainty, limit), axis=0)
            suspect, why = right >= common, ", and only in the last tenth of the question's time"
        if not suspect.any():
            return None
        who = f" by {self._names(np.flatnonzero(suspect).tolist())}" if size > 1 else ""
        advice = ", as final prices do: score an earlier moment with --at" if prepared.timed else ""
        answers = plural(self.answered[suspect].sum(), "scored answer")
        return (
            f"{right[suspect].sum():,.0f} of {answers}"
            f"{who} gave {SURE:.0%} or more to what happened{why}. They may have known the "
            f"answer{advice}."
        )

    def _names(self, entrants: list[int]) -> str:
        names = self.prepared.grouping.entrants["name"].gather(entrants).to_list()
        return quote(names[0]) if len(names) == 1 else listing(names, 3)


def _answers(cells: pl.DataFrame) -> tuple[Ints, Ints, Floats]:
    if (filled := np.isnan(cells["covered"].to_numpy())).any():
        cells = cells.filter(~filled)
    return cells["question"].to_numpy(), cells["entrant"].to_numpy(), cells["score"].to_numpy()


def _telling_runs(windows: Windows, binary: Ints) -> tuple[float, float] | None:
    """The median days that questions with no scheduled close ran when they resolved yes, and no.

    None unless the two clearly differ.
    """
    open_ended = binary[((windows.closes == NEVER) & (windows.end < NEVER)).take(binary)]
    days = (windows.end[open_ended] - windows.opens[open_ended]) / DAY
    yes = windows.outcome[open_ended] == 1
    if association(days, yes) >= SIGNIFICANT:
        return None
    return float(np.median(days[yes])), float(np.median(days[~yes]))


def _level_sets(scorer: BatchScorer) -> set[tuple[float, ...]]:
    from brierkit.engine.numeric import level_sets

    found = () if scorer.batch.levels is None else level_sets(scorer.batch.levels)
    return {tuple(levels) for _, levels in found}


def _sudden_certainty(scorer: BatchScorer, limit: float) -> Floats:
    """For each entrant, the cells that became right and sure at the last minute."""
    batch, own, windows = scorer.batch, scorer.own, scorer.batch.windows
    everything = probability_losses(scorer.setup.protocol, batch.prediction)
    sure = scorer.happened(everything, batch.question) <= limit
    # Each forecast points to the one that began its run of certainty.
    began = np.maximum.accumulate(np.arange(len(sure)) * (batch.first | ~np.roll(sure, 1)))
    cutoff = windows.end - LAST_MINUTE * (windows.horizon - windows.opens)
    sudden = sure & (batch.time[began] >= np.floor(cutoff)[batch.question])
    return sum_by(own.entrant, (own.forecast >= 0) & sudden[own.forecast], len(scorer.setup.shown))
