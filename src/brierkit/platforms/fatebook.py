"""Fatebook: a day's probabilities are averaged, then squared, over the question's whole life."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import Any

import numpy as np
import polars as pl

from brierkit.arrays import Flags, run_ends
from brierkit.data import STATUS, Forecasts, Note
from brierkit.engine import BatchScorer
from brierkit.engine.crowd import Crowd
from brierkit.engine.windows import DAY, microseconds
from brierkit.errors import UsageError, quote
from brierkit.platforms import reshape
from brierkit.platforms.days import Days
from brierkit.platforms.export_checks import report_reproduced
from brierkit.platforms.scores import BatchScores, Request, Scores, Total, batch_cells, engine_notes
from brierkit.readers import parse_moment
from brierkit.rules import probability

TITLE = "Fatebook"
ACCEPTS = ("as_of",)
BOARDS = ()
BRIER = Total(
    "score",
    "Brier score",
    "0 to 2",
    "Days before your first forecast count as perfect, and each option is a question.",
)
RELATIVE = Total(
    "relative",
    "relative score",
    "-2 to 2",
    "Your daily score less the median; questions that you had to yourself dilute it.",
    needs="other forecasters on the same questions",
    relative=True,
)
FIGURES = (BRIER, RELATIVE)
TOURNAMENT = Total("shared_relative", "relative score on shared questions", "-2 to 2")
SLIVER = 0.0001  # of a day; a last day shorter than this counts whole, but not in the divisor
RECENT = timedelta(days=91)
TOLERANCE = 1e-3  # an export drops the milliseconds


def score(request: Request) -> Scores:
    """Score each option as a yes/no question, day by day, and total with plain means."""
    source = request.data
    data, origins = reshape.split_options(
        reshape.never_withdrawn(reshape.require_times(source, TITLE))
    )
    data, labels = _resolve_together(data, _labels(source, origins))
    ends = microseconds(data.questions.select(pl.coalesce("resolves", "closes")).to_series())
    data = reshape.with_windows(data, microseconds(data.questions["opens"]), ends)
    shared = _shared_questions(data)
    prepared = reshape.prepare_reshaped(data, TITLE, every="continuous")
    cells, counts = prepared.concat(_cells, shared)

    if not request.ranked:
        # Rank within each question. The site breaks a tie in favour of whoever came first.
        place = pl.arg_sort_by(pl.col("relative").round(12), "_joined").arg_sort() + 1
        cells = cells.with_columns(rank=place.over("question"))
    cells = labels[cells["question"]].hstack(cells.drop("question"))
    checks, details = report_reproduced(_check_export(cells, source))
    as_of, relative = _as_of(request), pl.col("relative")
    recent = pl.col("_scored").is_between(as_of - RECENT, as_of)
    totals = {
        "score": pl.col("score").mean(),
        "relative": _mean_with_zeros(relative),
        "shared_relative": relative.mean(),
        "recent_score": pl.col("score").filter(recent).mean(),
        "recent_relative": _mean_with_zeros(relative.filter(recent)),
        "n": pl.len(),
    }
    recency = f"Recent figures cover the questions resolved in the 91 days to {as_of:%Y-%m-%d}."
    notes = [*checks, *engine_notes(prepared, "probabilities"), Note("recent", recency)]
    headline = TOURNAMENT if request.ranked and shared.any() else BRIER
    return Scores(cells, data.forecasters, counts, notes, totals, headline, details=details)


def _shared_questions(data: Forecasts) -> Flags:
    """Flag the questions that have more than one forecaster."""
    people = data.forecasts.group_by("question").agg(
        shared=pl.col("forecaster").min() != pl.col("forecaster").max()
    )
    shared = np.zeros(data.questions.height, dtype=np.bool_)
    shared[people.filter("shared")["question"]] = True
    return shared


def _mean_with_zeros(values: pl.Expr) -> pl.Expr:
    """Average with nulls counted as 0. The mean is null only if every value is."""
    return pl.when(values.count() > 0).then(values.sum() / values.len())


def _labels(source: Forecasts, origins: pl.DataFrame) -> pl.DataFrame:
    """Return each yes/no question's labels, and a `_family` shared by one question's options."""
    parent, questions = origins["parent"], source.questions
    title = (
        reshape.find_question_column(source, "question_title")
        if source.layout == "fatebook"
        else None
    )
    option = reshape.find_question_column(source, "multiple_choice_option")
    if title is None or option is None:
        return origins.select("option", question="parent", _family="parent")
    # An export comes with its options apart already.
    family = questions.select("cluster", "opens", title.alias("title"))
    own = pl.when(option.is_not_null()).then(pl.struct("opens", "title").rank("dense"))
    labels = family.select(
        _title=pl.coalesce("title", questions["question"]),
        _exported_as=pl.coalesce("cluster", questions["question"]),
        option=option,
        created="opens",
        _family=(-own.cast(pl.Int64)).fill_null(pl.int_range(pl.len())),
    )
    return labels[parent].with_columns(
        pl.coalesce("option", origins["option"]), question=origins["parent"]
    )


def _resolve_together(data: Forecasts, labels: pl.DataFrame) -> tuple[Forecasts, pl.DataFrame]:
    """Give all the options of a question one status, and the time `_scored` to the labels.

    The site scores the options once the last of them resolves. If that one is ambiguous, none is
    scored. An earlier one that is ambiguous counts as no.
    """
    status, ended = pl.col("status"), pl.coalesce("resolves", "closes")
    questions = data.questions.with_columns(labels["_family"])
    if labels["option"].is_null().all():
        return data, labels.with_columns(_scored=questions.select(ended).to_series())
    last = ended.eq_missing(ended.max().over("_family"))
    unresolved, annulled = pl.lit("unresolved", STATUS), pl.lit("annulled", STATUS)
    together = (
        pl.when((status == "unresolved").any().over("_family")).then(unresolved)
        .when((status == "annulled").and_(last).any().over("_family")).then(annulled)
        .otherwise(status.replace("annulled", "resolved"))
    )  # fmt: skip
    questions = questions.with_columns(status=together, _scored=ended.max().over("_family"))
    questions = questions.with_columns(pl.col("outcome").fill_null(0.0))
    table = questions.select(data.questions.columns)
    return replace(data, questions=table), labels.with_columns(questions["_scored"])


def _cells(scorer: BatchScorer, shared: Flags) -> BatchScores:
    """Compute a batch's absolute and relative scores from each day's mean probability.

    Daily scores are summed and divided by the question's length in days, so that days before a
    first forecast count as 0. A partial last day counts in proportion. Only `shared` questions have
    a relative score.
    """
    batch, line, stood = scorer.batch, scorer.moments.clock, scorer.spans
    days = Days.of(line, stood, scorer.predictions(stood), backdate=True)
    spans, crowd = days.spans, Crowd(days.clock, days.spans, least=1)
    losses = scorer.happened(probability.brier(days.p), spans.question)
    median = crowd.median(losses[None])
    excess = losses * (spans.end - spans.start) - crowd.over_own_spans(median).total[0]

    starts = spans.cell_starts()
    first, last = np.flatnonzero(starts), np.flatnonzero(run_ends(starts))
    question = spans.question[first]
    whole, rest = np.divmod(line.ticks[question], DAY)
    sliver = (whole > 0) & (rest / DAY < SLIVER)
    unlived = np.where(sliver | (whole == 0), 0, 1 - rest / DAY)  # share of the last day
    length = np.where(sliver, whole, np.maximum(whole + rest / DAY, 1))
    absolute = np.add.reduceat(losses * (spans.end - spans.start), first) - unlived * losses[last]
    last_excess = losses[last] - median.values[0, crowd.pieces[2][last] - 1]
    relative = np.add.reduceat(excess, first) - unlived * last_excess
    return batch_cells(
        batch,
        stood.forecast,
        question,
        spans.entrant[first],
        score=absolute / length,
        relative=np.where(shared[batch.windows.id[question]], relative / length, np.nan),
        _joined=stood.start[stood.cell_starts()],
    )


def _as_of(request: Request) -> datetime:
    """Return the moment that the recent record counts back from: --as-of, or now."""
    if (text := request.options.as_of) is None:
        return datetime.now(UTC)
    if (moment := parse_moment(text, request.data.timezone)) is None:
        raise UsageError(f"--as-of cannot be {quote(text)}. Give a date such as 2025-06-01.")
    return moment


def _check_export(cells: pl.DataFrame, data: Forecasts) -> pl.DataFrame:
    """Compare each exported score with the closest of ours on the same question.

    The export does not say whose scores it holds, nor which option's. The exporter is taken to be
    the forecaster with the most matches.
    """
    if (exported := data.attachments.get("fatebook scores")) is None:
        return pl.DataFrame()
    ids = data.questions["question"]
    figures: dict[str, Any] = {"on": ["score", "relative"], "variable_name": "figure"}
    exported = exported.filter(pl.col("question").is_in(ids.implode()))
    ours = cells.select("forecaster", "score", "relative", question=ids.gather(cells["question"]))
    ours = ours.join(exported.select("question", "parent").unique(), "question")
    theirs = exported.unpivot(index="parent", value_name="exported", **figures).drop_nulls()
    theirs = theirs.unique(maintain_order=True)
    pairs = (
        ours.unpivot(index=["parent", "forecaster"], value_name="computed", **figures)
        .join(theirs, ["parent", "figure"])
        .with_columns(gap=(pl.col("computed") - pl.col("exported")).abs())
        .sort("gap", nulls_last=True)
        .unique(["parent", "figure", "exported", "forecaster"], keep="first")
        .with_columns(agree=pl.col("gap") <= TOLERANCE)
    )
    fits = pairs.group_by("forecaster").agg(pl.col("agree").sum(), pl.len())
    exporter = fits.sort("agree", "len", "forecaster")["forecaster"].last()
    own = pairs.filter(pl.col("forecaster").eq_missing(exporter))
    name = None if own.is_empty() else data.forecasters[own["forecaster"][0]]
    checked = theirs.join(own, ["parent", "figure", "exported"], "left", maintain_order="left")
    return checked.select(
        "figure",
        "exported",
        "computed",
        "agree",
        question="parent",
        forecaster=pl.lit(name, pl.String),
    )
