"""Brier.fyi: each forecaster's run of forecasts on a question is a market, graded at one moment."""

from dataclasses import replace

import numpy as np
import polars as pl

from brierkit.arrays import Flags, Floats, Ints, ratio, run_ends, run_starts, stable_order, sum_by
from brierkit.data import Forecasts, Note, plural
from brierkit.engine import BatchScorer
from brierkit.engine.crowd import Crowd
from brierkit.engine.moments import standing
from brierkit.engine.steps import Spans
from brierkit.engine.timing import Timing, window_clock
from brierkit.engine.windows import DAY, NEVER
from brierkit.errors import UsageError, quote
from brierkit.platforms import reshape
from brierkit.platforms.days import Days
from brierkit.platforms.grades import grades, scores
from brierkit.platforms.scores import (
    AppliedRules,
    BatchScores,
    Request,
    Scores,
    Total,
    batch_cells,
    engine_notes,
)

TITLE = "Brier.fyi"
ACCEPTS = ("criterion", "rule")
BOARDS = ("relative", "absolute")
ABSOLUTE = Total(
    "score",
    "score",
    "0 to 1",
    "Scores the probability half way through your own run; of several options, the winner's.",
)
RELATIVE = Total(
    "relative",
    "relative score",
    "-1 to 1",
    "Scores each day's mean probability against the median, while two or more have one.",
    needs="other forecasters on the same days",
    relative=True,
)
FIGURES = (ABSOLUTE, RELATIVE)
RULES = ("brier", "log", "spherical")
SECOND, HOUR = DAY // 86_400, DAY // 24
# A criterion is a share of the market's life, or an offset from its opening (+) or its close (-).
SHARES = {"midpoint": 0.5, "duration-percent-25": 0.25, "duration-percent-75": 0.75}
OFFSETS = {
    **{f"before-close-hours-{n}": -n * HOUR for n in (12, 24)},
    **{f"before-close-days-{n}": -n * DAY for n in (7, 30, 60, 90, 180, 365)},
    **{f"after-start-hours-{n}": n * HOUR for n in (12, 24)},
    **{f"after-start-days-{n}": n * DAY for n in (7, 30)},
}
CRITERIA = (*SHARES, "time-average", *OFFSETS)
END_AT_LAST_PRICE = ("manifold", "polymarket")


def score(request: Request) -> Scores:
    """Score and grade each forecaster's probability at the criterion, and their relative score."""
    rule = request.protocol.rule or "brier"
    criterion = (request.options.criterion or "midpoint").lower()
    for flag, chosen, known in (("--rule", rule, RULES), ("--criterion", criterion, CRITERIA)):
        if chosen not in known:
            raise UsageError(f"{TITLE} has no {flag} {quote(chosen)}. Use {', '.join(known)}.")
    request.refuse_board(TITLE)
    data = _as_markets(request.data)
    names = data.forecasters.str.to_lowercase()
    cut_short = names.is_in(END_AT_LAST_PRICE).fill_null(False).to_numpy()
    prepared = reshape.prepare_reshaped(data, TITLE, every="continuous", scale="0-1")
    cells, counts = prepared.concat(_cells, rule, criterion, cut_short & prepared.timed)

    def graded(table: pl.DataFrame) -> pl.DataFrame:
        """Add the letter grades of a table's `score` and `relative`."""
        return table.with_columns(
            grade=grades(rule, table["score"].to_numpy()),
            relative_grade=grades(rule, table["relative"].to_numpy(), relative=True),
        )

    totals = {
        "score": pl.col("score").mean(),
        "relative": pl.col("relative").mean(),
        "n": pl.col("score").count(),
    }
    compared = request.ranked and request.options.board != "absolute"
    headline = RELATIVE if compared and cells["relative"].is_not_null().any() else ABSOLUTE
    if rule != "brier":
        headline = replace(headline, scale=rule, higher_is_better=True)
    notes = engine_notes(prepared, "probabilities")
    dates = request.data.questions["closes", "resolves"]
    endless = dates.filter(prepared.in_play, pl.all_horizontal(pl.all().is_null())).height
    if endless and prepared.timed:
        message = f"With no end given, the last forecast closes {plural(endless, 'question')}."
        notes.append(Note("end_assumed", message))
    choices = AppliedRules(rule=rule, timing=criterion)
    return Scores(
        graded(cells), data.forecasters, counts, notes, totals, headline, choices, finish=graded
    )


def _as_markets(data: Forecasts) -> Forecasts:
    """Convert to yes/no questions that open at the midnight before their first forecast.

    A question with three or more options becomes one about the winning option.
    """
    winner = pl.when(pl.col("kind") == "options").then(pl.col("outcome").fill_null(0))
    data = reshape.one_option(data, pl.coalesce(reshape.YES_SIDE, winner))
    windows, earliest = reshape.windows_of(data), reshape.first_forecast_times(data)
    opens = np.where(earliest == NEVER, windows.opens, earliest) // DAY * DAY
    # With no end given, the last forecasts need a moment in which to stand.
    end = np.where(windows.end == NEVER, windows.horizon + 1, windows.end)
    return reshape.with_windows(data, opens, end)


def _cells(scorer: BatchScorer, rule: str, criterion: str, cut_short: Flags) -> BatchScores:
    """Compute a batch's scores at the criterion, and its relative scores.

    A forecaster's run with a gap in it is left out. For forecasters flagged in `cut_short`, the
    market ends at its last price, which therefore never stands.
    """
    batch, timing = scorer.batch, Timing("every")
    line = window_clock(timing, batch.windows)
    spans = standing(batch, timing, line)
    if cut_short.any():
        spans = spans.where(~(run_ends(spans.cell_starts()) & cut_short[spans.entrant]))
    starts = spans.cell_starts()
    market = np.cumsum(starts) - 1
    broken = market[~starts & (spans.start != np.roll(spans.end, 1))]
    gapped = np.isin(market, broken)
    with_gaps, spans = spans.forecast[gapped], spans.where(~gapped)

    first = np.flatnonzero(spans.cell_starts())
    question, p = spans.question[first], scorer.predictions(spans)
    chosen, outcome = _criterion(criterion, spans, p), batch.windows.outcome
    relative, days = _relative(rule, Days.of(line, spans, p), outcome)
    cells, unscored = batch_cells(
        batch,
        np.concatenate([spans.forecast, with_gaps]),
        question,
        spans.entrant[first],
        p=chosen,
        score=scores(rule, chosen, outcome[question]).astype(np.float64),
        relative=relative,
        days=days,
    )
    unscored["gap_in_market"] = batch.count_rows(np.isin(np.arange(len(batch.first)), with_gaps))
    return cells, unscored


def _criterion(name: str, spans: Spans, p: Floats) -> Floats:
    """Return each market's probability at the criterion, or NaN if it is too short for that."""
    starts = spans.cell_starts()
    market, opens, closes = np.cumsum(starts) - 1, spans.start[starts], spans.end[run_ends(starts)]
    if name == "time-average":
        return sum_by(market, p * (spans.end - spans.start), len(opens)) / (closes - opens)
    if name in SHARES:
        seconds = ((closes - opens) // SECOND).astype(np.float32) * np.float32(SHARES[name])
        moment = opens + seconds.astype(np.int64) * SECOND
    else:
        moment = (opens if OFFSETS[name] > 0 else closes) + OFFSETS[name]
        moment[moment == opens] = -1
    holds = (spans.start <= moment[market]) & (moment[market] < spans.end)
    chosen = np.full(len(opens), np.nan)
    chosen[market[holds]] = p[holds]
    return chosen


def _relative(rule: str, days: Days, outcome: Floats) -> tuple[Floats, Ints]:
    """Return each market's mean daily score less the median, and its number of days.

    Only days from the second market's opening to the second-last market's close count.
    """
    spans, size = days.spans, len(outcome)
    starts = spans.cell_starts()
    market, question = np.cumsum(starts) - 1, spans.question[starts]
    begins = _second_least(question, spans.start[starts], size)[spans.question]
    ends = -_second_least(question, -spans.end[run_ends(starts)], size)[spans.question]
    spans = replace(spans, start=np.maximum(spans.start, begins), end=np.minimum(spans.end, ends))
    inside = spans.end > spans.start
    spans, market = spans.where(inside), market[inside]
    sign = 1 if rule == "brier" else -1
    losses = sign * scores(rule, days.p[inside], outcome[spans.question]).astype(np.float64)
    losses[losses > 1e38] = np.inf  # a certain miss would swamp every running sum
    crowd, length = Crowd(days.clock, spans, least=1), spans.end - spans.start
    with np.errstate(invalid="ignore"):
        gaps = losses * length - crowd.over_own_spans(crowd.median(losses[None])).total[0]
    count = sum_by(market, length, len(question))
    return sign * ratio(sum_by(market, gaps, len(question)), count), count.astype(np.int64)


def _second_least(question: Ints, values: Ints, size: int) -> Ints:
    """Return the second smallest value in each of `size` questions, or NEVER if there is none."""
    order = stable_order(question, values)
    starts = run_starts(question)
    second = order[np.roll(starts, 1) & ~starts]
    found = np.full(size, NEVER)
    found[question[second]] = values[second]
    return found
