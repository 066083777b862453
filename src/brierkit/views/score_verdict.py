"""The scorecard's verdict: the estimate first, then how sure it is."""

from collections import Counter
from typing import Any

import numpy as np
import polars as pl

from brierkit.analyses.pooled import without_reference_row
from brierkit.analyses.score import ScoreFacts
from brierkit.data import plural
from brierkit.engine import ResolvedProtocol
from brierkit.engine.groups import labelled
from brierkit.engine.notes import ALL_LATE
from brierkit.stats.intervals import TAIL
from brierkit.views.notes import (
    Nouns,
    nouns,
    pooled_score_words,
    sample_words,
    shortage,
    why_undefined,
)

NEAR_TIE = 0.05  # of skill: an interval this tight around 0 is an answer, not a lack of data
ROUNDING = 1e-9  # of skill
FLATTERED = 0.5  # skill within categories is worth a sentence under this share of the whole

CLEARLY_BETTER = pl.col("skill_low") > 0
CLEARLY_WORSE = pl.col("skill_high") < 0


def score_verdict(facts: ScoreFacts, protocol: ResolvedProtocol) -> str:
    """Word the verdict: how the groups compare, the skill, and whether most updates went unused."""
    sentences = []
    if facts.groups is not None:
        from brierkit.views.documents.groups import group_verdict

        sentences.append(group_verdict(facts.groups, nouns(facts.evidence)))
    sentences += _skill_sentences(facts, protocol)
    if facts.unused_updates is not None:
        updates, by_time = facts.unused_updates, ""
        if facts.score_by_time is not None:
            by_time = (
                f"; weighted by time, the score is {pooled_score_words(facts.score_by_time, 4)}"
            )
        sentences.append(
            f"With no scheduled close, only first forecasts count, which leaves {updates.unused:,} "
            f"of {updates.forecasts:,} forecasts unused{by_time}. To count updates, name the "
            "closing dates with --col closes=COLUMN."
        )
    return " ".join(sentences)


def _skill_sentences(facts: ScoreFacts, protocol: ResolvedProtocol) -> list[str]:
    """Say how the rows did against the reference, or why that cannot be said."""
    numbers = pl.Series("_row", np.arange(facts.table.height))
    rows = labelled(facts.table, pl.DataFrame([numbers, pl.Series("_units", facts.matched_units)]))
    rows = without_reference_row(rows, protocol)
    if rows.is_empty():
        if facts.all_late:
            return [f"Nothing to score. {ALL_LATE}"]
        when = f" at {protocol.at}" if facts.at_checkpoint else ""
        return [f"Nothing to score: no forecast stands on a resolved question{when}."]
    if protocol.reference_kind == "none":
        if rows.height == 1:
            return [*_score_range(rows), "There is no reference to beat."]
        caution = "Scores are in the targets' units, so they compare only on the same questions."
        return [*_score_range(rows), caution]
    if facts.no_skill is not None:
        sentences = _score_range(rows)
        sentences.append(f"There is no skill to report: {why_undefined(facts.no_skill)}.")
        if rows.height == 1:
            sentences += _against_equal_chances(facts, rows["_row"][0])
        return sentences
    if rows["matched_n"].min() == 0:
        rows = rows.filter(pl.col("matched_n") > 0)
    called, reference = nouns(facts.evidence), protocol.reference_title
    if rows.height == 1:
        row = rows.row(0, named=True)
        return [_one_row(row, reference, called), *_one_row_baselines(row, facts)]
    noun = _row_noun(rows, facts.pooled, protocol)
    return [_many_rows(rows, noun, reference, called), *_many_rows_baselines(rows, facts)]


def _score_range(rows: pl.DataFrame) -> list[str]:
    """Give the score or the range of scores, for a verdict that has no skill to give."""
    rows = rows.drop_nulls("score")
    if rows.is_empty():
        return []
    scores = rows["score"].sort()
    least, most = _short_number(scores[0]), _short_number(scores[-1])
    if rows.height == 1:
        return [f"These forecasts score {least} on {plural(rows['n'][0], 'question')}."]
    if least == most:
        return [f"The {rows.height:,} scores are all {least}."]
    return [f"The {rows.height:,} scores run from {least} to {most}."]


def _short_number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"


def _error_words(skill: float) -> str:
    """Word a skill as a difference in error, such as "28% less"."""
    if skill <= -10:
        return "far more"
    if 0.995 <= skill < 1:
        size = "over 99%"
    elif abs(skill) < 0.001:
        size = "under 0.1%"
    elif abs(skill) < 0.01:
        size = f"{abs(skill):.1%}"
    else:
        size = f"{abs(skill):.0%}"
    return f"{size} {'less' if skill > 0 else 'more'}"


def _error_than(skill: float) -> str:
    """Word a skill to stand before the reference's name, such as "28% less error than"."""
    return "the same error as" if abs(skill) < ROUNDING else f"{_error_words(skill)} error than"


def _range_than(rows: pl.DataFrame) -> str:
    """Word the rows' range of skill, such as "from 28% less to 3% more error than"."""
    best, worst = rows.select(best=pl.col("skill").max(), worst=pl.col("skill").min()).row(0)
    if best - worst < ROUNDING or _error_words(best) == _error_words(worst):
        return _error_than(best)
    first, last = ("no more" if abs(x) < ROUNDING else _error_words(x) for x in (best, worst))
    return f"from {first} to {last} error than"


def _one_row(row: dict[str, Any], reference: str, called: Nouns) -> str:
    """Say whether one row beat the reference, lost to it, tied it, or has too little to tell."""
    sample = sample_words(row["matched_n"], row["_units"], *called)
    skill, low, high = row["skill"], row["skill_low"], row["skill_high"]
    if low > 0 or high < 0:
        verb = "beat" if low > 0 else "did worse than"
        return f"These forecasts {verb} {reference}, with {_error_words(skill)} error on {sample}."
    margin = max(-low, high, 0.01)
    if margin < NEAR_TIE:
        return (
            f"These forecasts did as well as {reference}, to within {margin:.0%}, on {sample}: "
            "no clear difference."
        )
    estimate = f"These forecasts had {_error_than(skill)} {reference} on {sample}"
    if lack := shortage(row["matched_n"], row["_units"], row["effective_n"], called.cluster):
        return f"{estimate}: {lack} to tell which is better."
    return f"{estimate}: no clear difference."


def _one_row_baselines(row: dict[str, Any], facts: ScoreFacts) -> list[str]:
    """Qualify one row's verdict: it may still beat a coin, or owe its skill to categories."""
    baselines = facts.baselines
    if row["skill_low"] <= 0:
        return _against_equal_chances(facts, row["_row"])
    if row["skill_low"] > 0 and baselines.within_category is not None:
        within = baselines.within_category.row(row["_row"], named=True)
        if within["skill"] >= FLATTERED * row["skill"]:
            return []
        lead = f"Within each {baselines.category} they"
        if within["skill_low"] > 0:
            return [f"{lead} had only {_error_words(within['skill'])} error than its own rate."]
        return [f"{lead} showed no clear skill: the gain comes from knowing its base rate."]
    return []


def _against_equal_chances(facts: ScoreFacts, row: int) -> list[str]:
    """Say that a row clearly beat equal chances, if it did."""
    uniform = facts.baselines.uniform
    if uniform is not None and uniform["skill_low"][row] > 0:
        error = _error_words(uniform["skill"][row])
        return [f"They did beat {_uniform_name(facts)}, with {error} error."]
    return []


def _row_noun(rows: pl.DataFrame, pooled: bool, protocol: ResolvedProtocol) -> str:
    """Name what each row of the scorecard stands for."""
    if pooled:
        return "group"
    if protocol.by:
        return "group" if rows["forecaster"].n_unique() == 1 else "result"
    return "forecaster"


def _many_rows(rows: pl.DataFrame, noun: str, reference: str, called: Nouns) -> str:
    """Count the rows that beat the reference, lost to it, and showed no clear difference."""
    whole = plural(rows.height, noun)
    better, worse = rows.filter(CLEARLY_BETTER).height, rows.filter(CLEARLY_WORSE).height
    if rows.height in (better, worse):
        everyone = f"Both {noun}s" if rows.height == 2 else f"All {whole}"
        verb = "is clearly better" if better else "is clearly worse"
        return f"{everyone} had {_range_than(rows)} {reference}: each {verb}."

    unclear = rows.filter(~(CLEARLY_BETTER | CLEARLY_WORSE).fill_null(False))
    samples = unclear.select("matched_n", "_units", "effective_n").iter_rows()
    lacks = (shortage(n, units, worth, called.cluster) for n, units, worth in samples)
    shortages = Counter(filter(None, lacks))
    lacking = shortages.total()
    usual_lack = max(sorted(shortages), key=shortages.__getitem__, default="")
    if not better and not worse:
        why = f"{usual_lack} to tell" if 2 * lacking > rows.height else "no clear difference"
        return f"The {whole} had {_range_than(rows)} {reference}: {why} for any of them."

    parts = [f"{better:,} clearly beat {reference}" if better else f"none clearly beat {reference}"]
    if worse:
        parts.append(f"{worse:,} clearly did worse")
    if unclear.height > lacking:
        parts.append(f"{unclear.height - lacking:,} showed no clear difference")
    if lacking:
        parts.append(f"{lacking:,} had {usual_lack} to tell")
    sentence = f"Of {whole}, {', '.join(parts[:-1])} and {parts[-1]}."
    if 0 < better <= TAIL * rows.height:
        return f"{sentence} Luck alone can put up to 1 in {1 / TAIL:.0f} clearly ahead."
    return sentence


def _many_rows_baselines(rows: pl.DataFrame, facts: ScoreFacts) -> list[str]:
    """Count the rows that beat a coin, and those that owe their skill to categories."""
    baselines, better = facts.baselines, rows.filter(CLEARLY_BETTER)
    sentences = []
    if baselines.uniform is not None:
        beat_uniform = baselines.uniform[rows["_row"]].filter(CLEARLY_BETTER).height
        if beat_uniform > better.height:
            name = _uniform_name(facts)
            sentences.append(f"Against {name}, {beat_uniform:,} clearly did better.")
    if baselines.within_category is not None and better.height:
        within = baselines.within_category[better["_row"]]
        flattered = ~CLEARLY_BETTER & (pl.col("skill") < FLATTERED * better["skill"])
        if count := within.filter(flattered).height:
            sentences.append(
                f"Of those that beat the base rate, {count:,} showed no clear skill within each "
                f"{baselines.category}."
            )
    return sentences


def _uniform_name(facts: ScoreFacts) -> str:
    return "a coin" if facts.all_binary else "equal chances"
