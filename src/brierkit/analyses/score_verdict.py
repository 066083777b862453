"""The scorecard's opening sentence: the estimate first, then how sure it is."""

from typing import Any

import polars as pl

from brierkit.analyses.baselines import Baselines
from brierkit.analyses.evidence import sample_words, shortage
from brierkit.analyses.intervals import TAIL
from brierkit.analyses.score_notes import why_undefined, without_rival
from brierkit.arrays import Ints
from brierkit.data import plural
from brierkit.engine import Prepared
from brierkit.engine.prepared import ALL_LATE

NEAR_TIE = 0.05  # of skill: an interval this tight around 0 is an answer, not a lack of data
ROUNDING = 1e-9  # of skill
FLATTERED = 0.5  # skill within categories is worth a sentence under this share of the whole

_BETTER, _WORSE = pl.col("skill_low") > 0, pl.col("skill_high") < 0


def score_verdict(
    prepared: Prepared, rows: pl.DataFrame, units: Ints, baselines: Baselines, pooled: bool
) -> str:
    """`units` counts each row's units of evidence among the questions matched to the reference."""
    rows = without_rival(
        rows.with_columns(_row=pl.int_range(pl.len()), _units=units), prepared.protocol
    )
    if rows.is_empty() and prepared.all_late:
        return f"Nothing to score. {ALL_LATE}"
    if rows.is_empty():
        at_checkpoint = prepared.protocol.at and not prepared.setup.timing.picks
        when = f" at {prepared.protocol.at}" if at_checkpoint else ""
        return f"Nothing to score: no forecast stands on a resolved question{when}."
    if prepared.setup.reference.source == "none":
        units_only = "Scores are in the targets' units, so they compare only on the same questions."
        no_reference = "There is no reference to beat." if rows.height == 1 else units_only
        return f"{_score_words(rows)} {no_reference}".strip()
    if rows["skill"].is_null().all():
        sentences = [
            _score_words(rows),
            f"There is no skill to report: {why_undefined(prepared, rows)}.",
        ]
        if rows.height == 1:
            sentences += _beat_coin(prepared, rows["_row"][0], baselines)
        return " ".join(sentences).strip()
    rows = rows.filter(pl.col("matched_n") > 0)
    if rows.height == 1:
        row = rows.row(0, named=True)
        sentences = [_one_row(prepared, row), *_one_row_baselines(prepared, row, baselines)]
    else:
        sentences = [
            _many_rows(prepared, rows, pooled),
            *_many_baselines(prepared, rows, baselines),
        ]
    return " ".join(sentences)


def _score_words(rows: pl.DataFrame) -> str:
    """A sentence with the score or the range of scores, where there is no skill to give."""
    rows = rows.drop_nulls("score")
    if rows.is_empty():
        return ""
    scores = rows["score"].sort()
    least, most = (f"{x:,.0f}" if abs(x) >= 1000 else f"{x:.4g}" for x in (scores[0], scores[-1]))
    if rows.height == 1:
        return f"These forecasts score {least} on {plural(rows['n'][0], 'question')}."
    if least == most:
        return f"The {rows.height:,} scores are all {least}."
    return f"The {rows.height:,} scores run from {least} to {most}."


def _error_than(skill: float) -> str:
    return "the same error as" if abs(skill) < ROUNDING else f"{_error_words(skill)} error than"


def _range_than(rows: pl.DataFrame) -> str:
    """The rows' range of skill, such as "from 28% less to 3% more error than"."""
    best, worst = rows.select(best=pl.col("skill").max(), worst=pl.col("skill").min()).row(0)
    if best - worst < ROUNDING or _error_words(best) == _error_words(worst):
        return _error_than(best)
    first, last = ("no more" if abs(x) < ROUNDING else _error_words(x) for x in (best, worst))
    return f"from {first} to {last} error than"


def _error_words(skill: float) -> str:
    """Skill as a difference in error, such as "28% less"."""
    if skill <= -10:
        return "far more"
    size = f"{abs(skill):.0%}" if abs(skill) >= 0.01 else f"{abs(skill):.1%}"
    if abs(skill) < 0.001:
        size = "under 0.1%"
    if 0.995 <= skill < 1:
        size = "over 99%"
    return f"{size} {'less' if skill > 0 else 'more'}"


def _shortage(row: dict[str, Any]) -> str | None:
    return shortage(row["matched_n"], row["_units"], row["effective_n"])


def _one_row(prepared: Prepared, row: dict[str, Any]) -> str:
    title, sample = prepared.setup.reference.title, sample_words(row["matched_n"], row["_units"])
    skill, low, high = row["skill"], row["skill_low"], row["skill_high"]
    if low > 0 or high < 0:
        verb = "beat" if low > 0 else "did worse than"
        return f"These forecasts {verb} {title}, with {_error_words(skill)} error on {sample}."
    if (reach := max(-low, high, 0.01)) < NEAR_TIE:
        return (
            f"These forecasts did as well as {title}, to within {reach:.0%}, on {sample}: "
            "no clear difference."
        )
    estimate = f"These forecasts had {_error_than(skill)} {title} on {sample}"
    if lack := _shortage(row):
        return f"{estimate}: {lack} to tell which is better."
    return f"{estimate}: no clear difference."


def _one_row_baselines(prepared: Prepared, row: dict[str, Any], baselines: Baselines) -> list[str]:
    if row["skill_low"] <= 0:
        return _beat_coin(prepared, row["_row"], baselines)
    if row["skill_low"] > 0 and baselines.within_category is not None:
        within = baselines.within_category.row(row["_row"], named=True)
        if not within["skill"] >= FLATTERED * row["skill"]:
            lead = f"Within each {baselines.category} they"
            if within["skill_low"] > 0:
                return [f"{lead} had only {_error_words(within['skill'])} error than its own rate."]
            return [f"{lead} showed no clear skill: the gain comes from knowing its base rate."]
    return []


def _beat_coin(prepared: Prepared, row: int, baselines: Baselines) -> list[str]:
    if baselines.uniform is None or not baselines.uniform["skill_low"][row] > 0:
        return []
    error = _error_words(baselines.uniform["skill"][row])
    return [f"They did beat {_coin(prepared)}, with {error} error."]


def _many_rows(prepared: Prepared, rows: pl.DataFrame, pooled: bool) -> str:
    title, noun = prepared.setup.reference.title, "forecaster"
    if pooled or prepared.protocol.by:
        noun = "group" if pooled or rows["forecaster"].n_unique() == 1 else "result"
    whole = plural(rows.height, noun)
    better, worse = rows.filter(_BETTER).height, rows.filter(_WORSE).height
    if rows.height in (better, worse):
        everyone = f"Both {noun}s" if rows.height == 2 else f"All {whole}"
        verb = "is clearly better" if better else "is clearly worse"
        return f"{everyone} had {_range_than(rows)} {title}: each {verb}."
    unclear = rows.filter(~(_BETTER | _WORSE).fill_null(False))
    lacks = pl.Series(
        [*map(shortage, unclear["matched_n"], unclear["_units"], unclear["effective_n"])],
        dtype=pl.String,
    ).drop_nulls()
    lack = lacks.mode().min()
    if not better and not worse:
        why = f"{lack!s} to tell" if 2 * len(lacks) > rows.height else "no clear difference"
        return f"The {whole} had {_range_than(rows)} {title}: {why} for any of them."
    parts = [f"{better:,} clearly beat {title}" if better else f"none clearly beat {title}"]
    if worse:
        parts.append(f"{worse:,} clearly did worse")
    if enough := unclear.height - len(lacks):
        parts.append(f"{enough:,} showed no clear difference")
    if len(lacks):
        parts.append(f"{len(lacks):,} had {lack!s} to tell")
    sentence = f"Of {whole}, {', '.join(parts[:-1])} and {parts[-1]}."
    if 0 < better <= TAIL * rows.height:
        return f"{sentence} Luck alone can put up to 1 in {1 / TAIL:.0f} clearly ahead."
    return sentence


def _many_baselines(prepared: Prepared, rows: pl.DataFrame, baselines: Baselines) -> list[str]:
    sentences, better = [], rows.filter(_BETTER)
    if baselines.uniform is not None:
        beat_coin = baselines.uniform[rows["_row"]].filter(_BETTER).height
        if beat_coin > better.height:
            sentences.append(f"Against {_coin(prepared)}, {beat_coin:,} clearly did better.")
    if baselines.within_category is not None and better.height:
        within = baselines.within_category[better["_row"]]
        flattered = ~_BETTER & (pl.col("skill") < FLATTERED * better["skill"])
        if count := within.filter(flattered).height:
            sentences.append(
                f"Of those that beat the base rate, {count:,} showed no clear skill within each "
                f"{baselines.category}."
            )
    return sentences


def _coin(prepared: Prepared) -> str:
    return "a coin" if (prepared.data.questions["kind"] == "binary").all() else "equal chances"
