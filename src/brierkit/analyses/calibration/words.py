"""Calibration in words: each row's finding, the verdict and the notes."""

import numpy as np
import polars as pl

from brierkit.analyses.calibration import redraws
from brierkit.analyses.calibration.judged import Judged
from brierkit.analyses.calibration.significance import LEVEL
from brierkit.analyses.calibration.slope import CLIP
from brierkit.arrays import Flags, Floats
from brierkit.data import Note, plural
from brierkit.engine import Protocol, Study

FEW = 30  # questions, under which finding nothing says little
CLEAR = "no clear miscalibration"
# Each finding, and how it completes "These forecasts ...".
MEANINGS = {
    CLEAR: "",
    "too high": "run too high: things happened less often than forecast",
    "too low": "run too low: things happened more often than forecast",
    "overconfident": "are overconfident: they should sit further from 0% and 100%",
    "underconfident": "are underconfident: they could sit closer to 0% and 100%",
    "favourite-longshot bias": "show favourite-longshot bias: longshots won less often than "
    "priced, and favourites more often",
    "reverse longshot bias": "show a reverse favourite-longshot bias: longshots won more often "
    "than priced, and favourites less often",
    "certain and wrong": "are not calibrated: something given 0% happened, or something given "
    "100% did not",
    "too narrow": "are overconfident: their intervals held the outcome less often than stated",
    "too wide": "are underconfident: their intervals held the outcome more often than stated",
}


def findings(test: dict[str, Floats], market: bool) -> pl.Series:
    """Name the larger of the test's two parts, in the rows where it rejects."""
    high, bold = test["z_high"], test["z_bold"]
    spread = np.abs(bold) >= np.abs(high)
    return _first_that_holds(
        {
            None: np.isnan(test["p_value"]),
            CLEAR: test["p_value"] >= LEVEL,
            "certain and wrong": test["only_refuted"] > 0,
            "reverse longshot bias" if market else "overconfident": spread & (bold > 0),
            "favourite-longshot bias" if market else "underconfident": spread,
            "too high": high > 0,
            "too low": high <= 0,
        }
    )


def interval_findings(misses: Floats) -> pl.Series:
    return _first_that_holds(
        {
            None: np.isnan(misses),
            CLEAR: misses == 0,
            "too narrow": misses < 0,
            "too wide": misses > 0,
        }
    )


def _first_that_holds(cases: dict[str | None, Flags]) -> pl.Series:
    return pl.Series(list(cases)).gather(np.argmax(list(cases.values()), axis=0))


def verdict(rows: pl.DataFrame, protocol: Protocol, market: bool) -> str:
    tested = rows.drop_nulls("finding")
    if tested.is_empty() and not rows["score"].is_null().all():
        return "No forecast has both ends of a central interval, so there is no coverage to check."
    if tested.is_empty():
        return "Nothing to check: no forecast with any weight stands on a resolved question."
    subject = "prices" if market else "forecasts"
    if rows.height == 1:
        finding, n = rows["finding"][0], rows["n"][0]
        if finding != CLEAR:
            return f"On {plural(n, 'question')}, these {subject} {MEANINGS[finding]}."
        if n < FEW:
            return f"Too few questions ({n}) to tell whether these {subject} are calibrated."
        return f"On {plural(n, 'question')}, these {subject} show no clear sign of miscalibration."
    whole = plural(tested.height, row_noun(rows, protocol))
    flagged = tested.filter(pl.col("finding") != CLEAR)["finding"]
    if flagged.is_empty():
        return f"None of the {whole} shows a clear sign of miscalibration."
    common, times = flagged.value_counts().sort("count", "finding", descending=True).row(0)
    how = common if times == len(flagged) else f"most often {common}"
    return (
        f"Of {whole}, {len(flagged):,} {'looks' if len(flagged) == 1 else 'look'} miscalibrated "
        f"({how}); chance alone would flag about 1 in 20."
    )


def row_noun(rows: pl.DataFrame, protocol: Protocol) -> str:
    if not protocol.by:
        return "forecaster"
    return "group" if rows["forecaster"].n_unique() == 1 else "result"


def interval_notes(protocol: Protocol) -> list[Note]:
    message = "Coverage and ranks leave out the forecasts that stand in for missing ones."
    return [Note("stand_ins", message)] * (protocol.before_first != "skip")


def notes(
    study: Study, scored: Judged, judged: Judged, rows: pl.DataFrame, leaky: bool
) -> list[Note]:
    protocol, fits, options = study.protocol, judged.fits, scored.fits.options

    def where(count: int) -> str:
        return f" in {plural(count, 'row')}" * (rows.height > 1)

    dependent = int(np.count_nonzero(~scored.independent))
    unfitted = int((rows["slope"].is_null() & rows["score"].is_not_null()).sum())
    clipped = int(fits.figures["clipped"][~np.isnan(fits.figures["slope"])].sum())
    messages = {
        "first_forecasts": judged is not scored
        and "Updates are weighted by how long each question turned out to run, which depends on "
        "its outcome and would make honest forecasts look miscalibrated. So the buckets, curve, "
        "test and slope use first forecasts; the score and its parts use all. Give --every "
        "continuous to weight them all by time.",
        "weights_follow_durations": (leaky and judged is scored)
        and "Updates are weighted by how long each question turned out to run. If questions end "
        "early when they happen, honest forecasts look too low. Check with --at first.",
        "no_chance_level": dependent
        and f"There is no chance level{where(dependent)}: it needs one forecast per question, and "
        "here updates, forecasters, options or clustered questions share an outcome. The test "
        "and the intervals allow for that.",
        "options_as_events": options
        and (
            "Each split of the ordered options is judged as a yes/no event: this option or an "
            "earlier one."
            if (protocol.rule or "").startswith("rps")
            else "Each option is judged as a yes/no event of its own."
        ),
        "options_pooled": (options and not scored.plan.apart)
        and "The questions differ in their options, so all options are pooled, and uncertainty is "
        "the score of giving every option the same chance.",
        "favourite_longshot": study.data.priced
        and "These are prices, so the slope measures favourite-longshot bias: above 1, longshots "
        "were priced too high and favourites too low.",
        "stand_ins": protocol.before_first != "skip"
        and "The forecasts that stand in for missing ones are judged too, each at its mean over "
        "the gap that it fills.",
        "infinite_score": rows["score"].is_infinite().any()
        and "A forecast gave 0% to what happened, so the log score and its miscalibration are "
        "infinite. Set a --floor, such as 0.001, to bound them.",
        "no_slope": unfitted
        and f"There is no slope{where(unfitted)}: it needs both outcomes, with forecasts that "
        "overlap and are not all the same.",
        "slope_clipped": clipped
        and f"For the slope alone, {plural(clipped, 'forecast')} beyond {CLIP:.1%} or "
        f"{1 - CLIP:.1%} moved in to there.",
        "curve_on_grid": (fits.lengths > redraws.GRID).any()
        and f"With over {redraws.GRID:,} forecasts, the drawn curve and any redraws use a "
        f"grid of {1 / redraws.GRID:g}.",
        "parts_on_grid": scored.plan.steps
        and f"On an input this large, each row's forecasts are merged into {scored.plan.steps:,} "
        "steps for the parts, curves and slope. The score, buckets and test are exact.",
        "few_redraws": (fits.draws < 99 and judged.independent.any())
        and f"With so many forecasts, each chance level rests on {fits.draws} redraws and is "
        "rough. --forecaster NAME gives a finer one.",
    }
    return [Note(code, text) for code, text in messages.items() if isinstance(text, str)]
