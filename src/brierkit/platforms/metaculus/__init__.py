"""Metaculus: log scores against chance, against peers and against the community prediction."""

from dataclasses import replace

import numpy as np
import polars as pl

from brierkit.arrays import sum_by
from brierkit.data import Forecasts, Note, plural
from brierkit.platforms import reshape
from brierkit.platforms.export_checks import join_exported, report_reproduced
from brierkit.platforms.metaculus import standings
from brierkit.platforms.metaculus.cells import COLUMNS, COVERAGE, metaculus_cells
from brierkit.platforms.metaculus.community import METHODS
from brierkit.platforms.metaculus.context import MetaculusContext, as_probabilities
from brierkit.platforms.metaculus.history import history
from brierkit.platforms.scores import (
    AppliedRules,
    Request,
    Scores,
    Total,
    Unsupported,
    engine_notes,
)

TITLE = "Metaculus"
ACCEPTS = ("spot", "outsider", "community")
BOARDS = tuple(standings.BOARDS)
_TIMES = "the time of each forecast and of each question's end"
BASELINE = Total(
    "baseline",
    "baseline score",
    "up to 100 a question, summed",
    "A log score against equal chances, averaged over the scheduled time; absence earns 0.",
    higher_is_better=True,
    needs=_TIMES,
)
PEER = Total(
    "peer",
    "peer score",
    "summed; 0 is average",
    "Your log score less the others' mean, averaged over the scheduled time.",
    higher_is_better=True,
    needs=f"everyone's forecasts, with {_TIMES}",
    relative=True,
)
SPOT_BASELINE = Total(
    "spot_baseline",
    "spot baseline score",
    "up to 100 a question, summed",
    "The log score against equal chances at one moment, however early you forecast.",
    higher_is_better=True,
    needs="a forecast standing at the spot time",
)
FIGURES = (BASELINE, PEER, SPOT_BASELINE)
UNMARKED = Note(
    "bots_unmarked",
    "This older download does not mark bots, so they are all in the pool. If there are any, name "
    "each with --outsider.",
)
TOLERANCE = 1e-6


def score(request: Request) -> Scores:
    """Compute Metaculus's five scores, or under --community list its community prediction."""
    source, options = request.data, request.options
    request.refuse_board(TITLE)
    if taken := [name for name in METHODS if name in source.forecasters]:
        raise Unsupported(
            f"{TITLE} computes the aggregate {taken[0]} and needs it kept out of the pool. "
            f"Leave out its rows with --where COLUMN!={taken[0]}."
        )
    context, data = MetaculusContext.of(source, options)
    names = pl.concat([source.forecasters, pl.Series("forecaster", METHODS)])
    if options.community:
        if source.layout != "metaculus":
            data, _ = as_probabilities(data)
        rows, counts = history(data, context)
        return Scores(rows, names, counts, source.notes, {}, BASELINE, listed=True)

    data, notes = as_probabilities(data)
    exported = _exported_aggregates(source)
    prepared = reshape.prepare_reshaped(data, TITLE, every="continuous")
    cells, counts = prepared.concat(metaculus_cells, context, exported, request.brief)
    questions, native = data.questions, source.layout == "metaculus"
    scorable = questions["kind"].is_in(["binary", "options"]) | native
    offered = ((questions["status"] == "resolved") & scorable).to_numpy()
    if exported is not None:
        notes.append(_own_rows_note(exported))
    elif len(source.forecasters) == 1:
        if not native:  # the aggregates would only repeat the one forecaster
            cells = cells.filter(forecaster=0)
        notes.append(Note("alone", "With one forecaster, peer and relative scores are 0."))
    elif native and source.forecast_columns["Is Bot"].is_null().all() and not options.outsider:
        notes.append(UNMARKED)
    if native and exported is None:
        cells = pl.concat(
            [cells, _zero_aggregate_cells(np.flatnonzero(offered & ~prepared.in_play), len(names))]
        )
    if untimed := int((prepared.in_play & ~context.timed).sum()):
        message = f"Only spot scores cover {plural(untimed, 'question')}: the others need {_TIMES}."
        notes.append(Note("untimed", message))
    checks, details = report_reproduced(*_check_export(cells, names, source, exported is not None))

    weight, groups, question = questions["weight"].to_numpy(), request.groups, cells["question"]
    ranked = np.append(~context.bot, [False] * len(METHODS))
    cells = cells.with_columns(
        _weight=weight[question],
        _offered=sum_by(groups, weight * offered, len(groups))[groups][question],
        _ranked=ranked[cells["forecaster"]],
    )
    notes = [*checks, *engine_notes(prepared, "probabilities, and its own numbers"), *notes]
    timed = context.timed.any()
    headline = BASELINE if timed else SPOT_BASELINE
    scores = Scores(cells, names, counts, notes, standings.TOTALS, headline, details=details)
    if not request.ranked:
        return scores
    default_board = "peer_tournament" if timed else "spot_peer_tournament"
    return _on_board(scores, options.board or default_board)


def _on_board(scores: Scores, name: str) -> Scores:
    """Keep the cells that a leaderboard counts, and use its totals and ranking."""
    cells = scores.cells.drop_nulls(standings.BOARDS[name])
    if cells.is_empty() and not scores.cells.is_empty():
        raise Unsupported(
            f"The {name} board needs {PEER.needs}. Try --board spot_baseline_tournament."
        )
    totals, headline = standings.board(name)
    return replace(
        scores,
        cells=cells,
        totals=totals,
        headline=headline,
        choices=AppliedRules(board=name),
        rank=standings.rank(headline.column),
    )


def _zero_aggregate_cells(questions: np.ndarray, names: int) -> pl.DataFrame:
    """Give the aggregates a score of 0 on questions that nobody forecast, as the site does.

    `names` is the number of forecasters, of which the aggregates are the last.
    """
    keys = {
        "question": np.repeat(questions, len(METHODS)),
        "forecaster": np.tile(np.arange(names - len(METHODS), names), len(questions)),
    }
    return pl.DataFrame(keys | dict.fromkeys(COLUMNS, np.zeros(len(keys["question"]))))


def _exported_aggregates(data: Forecasts) -> dict[str, pl.DataFrame] | None:
    """Return a download's own aggregates by method, if it lacks other people's forecasts."""
    if (rows := data.attachments.get("metaculus aggregates")) is None:
        return None
    ids = data.questions.select(id="question").with_row_index("question")
    rows = rows.rename({"question": "id"}).join(ids, "id")
    return {method: rows.filter(method=method) for method in ("geometric_mean", METHODS[0])}


def _own_rows_note(exported: dict[str, pl.DataFrame]) -> Note:
    """Say where peer and relative scores come from, in a download with only one's own rows."""
    message = "This download lacks others' forecasts."
    for figure, (method, rows) in zip(("Peer", "Relative"), exported.items(), strict=True):
        if rows.is_empty():
            message += f" {figure} scores need {method} rows, and it has none."
        else:
            message += (
                f" {figure} scores come from its {method} rows, approximately if those are thinned."
            )
    return Note("own_rows_only", message)


def _check_export(
    cells: pl.DataFrame, names: pl.Series, data: Forecasts, own_rows_only: bool
) -> tuple[pl.DataFrame, int]:
    """Compare the export's scores and coverages with ours, and count those beyond checking."""
    if (exported := data.attachments.get("metaculus scores")) is None:
        return pl.DataFrame(), 0
    every = both = join_exported(exported.rename({"coverage": "theirs"}), cells, names, data)
    if own_rows_only:
        both = both.filter(pl.col("computed").is_not_null().any().over("forecaster", "figure"))
    covered = [pl.when(pl.col("figure") == name).then(own) for name, own in COVERAGE.items()]
    gap = pl.max_horizontal(
        (pl.col("exported") - pl.col("computed")).abs().fill_null(np.inf),
        (pl.col("theirs") - pl.coalesce(covered)).abs(),
    )
    return both.with_columns(agree=gap <= TOLERANCE), every.height - both.height
