"""Good Judgment Open and other Cultivate Labs sites: the forecast standing as each day ends."""

from dataclasses import replace

import numpy as np
import polars as pl

from brierkit.arrays import Flags
from brierkit.data import TIME, Forecasts, Note, plural
from brierkit.engine import BatchScorer
from brierkit.engine.crowd import Crowd
from brierkit.engine.steps import Overlap
from brierkit.engine.windows import DAY, NEVER, microseconds
from brierkit.platforms import reshape
from brierkit.platforms.export_checks import join_exported, report_reproduced
from brierkit.platforms.scores import BatchScores, Request, Scores, Total, batch_cells, engine_notes
from brierkit.rules import probability

TITLE = "Good Judgment"
ACCEPTS = ("ordinal", "whole_first_day", "first_of_day")
BOARDS = ("sum", "mean", "days")
BRIER = Total(
    "score",
    "Brier score",
    "0 to 2",
    "Sums over all options, and averages the whole days on which you had a forecast.",
)
RELATIVE = Total(
    "relative",
    "relative score",
    "summed; 0 is the median",
    "Your daily score less the median, scaled by participation and summed over questions.",
    relative=True,
)
FIGURES = (BRIER, RELATIVE)
TOLERANCE = 1e-4  # how many digits the sites keep is unknown
MEAN_RELATIVE = replace(RELATIVE, title="mean relative score", scale="-2 to 2")


def score(request: Request) -> Scores:
    """Score the forecast standing as each day ends, and compare it with that day's median."""
    options, questions = request.options, request.data.questions
    data = _by_day(reshape.require_times(request.data, TITLE), options.whole_first_day)
    if options.first_of_day:
        data = _first_of_day(data)
    # Knowing the options' order does not make a question an ordered one on the site.
    ordered = (questions["ordered"] & (questions["options"].list.len() > 2)).fill_null(False)
    stated = options.ordinal or "ordered" in data.roles
    prepared = reshape.prepare_reshaped(data, TITLE, every="1d", scale="0-2")
    cells, counts = prepared.concat(_cells, ordered.to_numpy() & stated)

    checks, details = report_reproduced(_check_export(cells, request.data))
    notes = [*checks, *engine_notes(prepared, "probabilities")]
    if not stated and ordered.any():
        message = (
            f"The options of {plural(int(ordered.sum()), 'question')} are scored as unordered. "
            "If near misses should count, add --ordinal, or an `ordered` column."
        )
        notes.append(Note("unordered", message))
    averaged, relative = options.board == "mean", pl.col("relative")
    # A question weighs its days, or else 1 if it has any.
    weight = pl.col("days") if options.board == "days" else pl.col("days").sign()
    totals = {
        **{name: pl.col(name).dot(weight) / weight.sum() for name in ("score", "median")},
        "relative": relative.mean() if averaged else relative.sum(),
        "participation": pl.col("participation").mean(),
        "n": pl.len(),
    }
    if not request.ranked:
        headline = BRIER
    elif averaged:
        headline = MEAN_RELATIVE
    else:
        headline = RELATIVE
    return Scores(cells, data.forecasters, counts, notes, totals, headline, details=details)


def _check_export(cells: pl.DataFrame, data: Forecasts) -> pl.DataFrame:
    """Compare the scores from a Cultivate Labs site, if there are any, with ours."""
    if (exported := data.attachments.get("cultivate scores")) is None:
        return pl.DataFrame()
    gap = (pl.col("exported") - pl.col("computed")).abs()
    return join_exported(exported, cells, data.forecasters, data).with_columns(
        agree=gap <= TOLERANCE
    )


def _by_day(data: Forecasts, whole_first_day: bool) -> Forecasts:
    """Shift times to the local clock, and set windows whose daily grid falls at each day's end."""
    if data.timezone != "UTC":
        local = pl.col(TIME).dt.convert_time_zone(data.timezone).dt.replace_time_zone("UTC")
        forecasts, questions = (t.with_columns(local) for t in (data.forecasts, data.questions))
        data = replace(data, forecasts=forecasts, questions=questions)
    windows = reshape.windows_of(data)
    end = windows.end + 1  # a bare date ends at its last instant, and its day is whole
    if data.layout == "good-judgment":
        # The project's files count days up to the one before a question closed, even past its plan.
        end = np.where(windows.resolves == NEVER, end, microseconds(data.questions["resolves"]))
    first_day = windows.opens // DAY
    if whole_first_day:
        first_day = (windows.opens + DAY - 1) // DAY  # rounded up
    return reshape.with_windows(
        data, (first_day + 1) * DAY - 1, np.minimum(end // DAY * DAY, NEVER)
    )


def _first_of_day(data: Forecasts) -> Forecasts:
    """Move each day's first forecast to the day's last instant, and the others just past it.

    The first is then the one standing as the day ends, and the last stands from the next day on.
    """
    time, instant = pl.col("time"), pl.duration(microseconds=1)
    day = time.dt.truncate("1d")
    same_day = ("question", "forecaster", day)
    place = time.rank("ordinal").over(same_day).cast(pl.Int64)
    moved = {"time": day + pl.duration(days=1) + instant * (place - 2)}
    if "until" in data.forecasts:
        moved["until"] = pl.when(place == pl.len().over(same_day)).then("until")
    return replace(data, forecasts=data.forecasts.with_columns(**moved))


def _cells(scorer: BatchScorer, ordered: Flags) -> BatchScores:
    """Compute a batch's mean daily Brier scores, and the mean of the daily medians beside each.

    Questions flagged in `ordered` use the ranked probability score, on a scale of 0 to 2. The
    relative score is (score - median) x participation.
    """
    batch, spans, clock = scorer.batch, scorer.spans, scorer.moments.clock
    losses = scorer.happened(scorer.losses(spans), spans.question)
    if (in_order := ordered[batch.windows.id][spans.question]).any():
        splits = probability.rps(scorer.predictions(spans))
        ranked = scorer.happened(splits, spans.question) * 2 / (len(splits) - 1)
        losses = np.where(in_order, ranked, losses)
    crowd, days = Crowd(clock, spans, least=1), spans.end - spans.start
    medians = crowd.over_own_spans(crowd.median(losses[None])).total[0]
    means = scorer.cell_means(
        (spans, Overlap(days, spans.start, np.stack([losses * days, medians])))
    )
    (own, median), participation = means.mean, means.ticks / clock.ticks[means.question]
    return batch_cells(
        batch,
        spans.forecast,
        means.question,
        means.entrant,
        score=own,
        median=median,
        relative=(own - median) * participation,
        participation=participation,
        days=means.ticks,
    )
