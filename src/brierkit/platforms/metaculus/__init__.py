"""Metaculus: log scores against chance, against peers and against the community prediction."""

from dataclasses import replace

import numpy as np
import polars as pl

from brierkit.arrays import sum_by
from brierkit.data import Forecasts, Note, plural
from brierkit.platforms import reshape
from brierkit.platforms.metaculus import standings
from brierkit.platforms.metaculus.cells import COLUMNS, COVERAGE, metaculus_cells
from brierkit.platforms.metaculus.community import METHODS
from brierkit.platforms.metaculus.history import history
from brierkit.platforms.metaculus.setting import Setting, as_probabilities
from brierkit.platforms.scores import (
    Figure,
    Request,
    Scores,
    Unsupported,
    beside_ours,
    reproduced,
    study_notes,
    sweep,
)

TITLE = "Metaculus"
ACCEPTS = ("spot", "outsider", "community")
BOARDS = tuple(standings.BOARDS)
_TIMES = "the time of each forecast and of each question's end"
FIGURES = (
    Figure(
        "baseline",
        "baseline score",
        "up to 100 a question, summed",
        "A log score against equal chances, averaged over the scheduled time; absence earns 0.",
        higher_is_better=True,
        needs=_TIMES,
    ),
    Figure(
        "peer",
        "peer score",
        "summed; 0 is average",
        "Your log score less the others' mean, averaged over the scheduled time.",
        higher_is_better=True,
        needs=f"everyone's forecasts, with {_TIMES}",
        relative=True,
    ),
    Figure(
        "spot_baseline",
        "spot baseline score",
        "up to 100 a question, summed",
        "The log score against equal chances at one moment, however early you forecast.",
        higher_is_better=True,
        needs="a forecast standing at the spot time",
    ),
)
WORDS = {
    "rule": "Metaculus's log scores, summed with the questions' weights; higher is better. "
    "Baseline is against equal chances, peer against the other forecasters, and the legacy "
    "relative score against the community prediction.",
    "timing": "Averaged over the scheduled window, in which time with no forecast earns 0. Spot "
    "scores take one moment: when the community prediction was revealed, or else the close.",
    "reference": "The pool, which leaves out bots unless a question admits them. Its aggregates, "
    "recency_weighted and unweighted, are scored like forecasters.",
}
UNMARKED = Note(
    "bots_unmarked",
    "This older download does not mark bots, so they are all in the pool. If there are any, name "
    "each with --outsider.",
)
TOLERANCE = 1e-6


def score(request: Request) -> Scores:
    source, options = request.data, request.options
    request.refuse_board(TITLE)
    if taken := [name for name in METHODS if name in source.forecasters]:
        raise Unsupported(
            f"{TITLE} computes the aggregate {taken[0]} and needs it kept out of the pool. "
            f"Leave out its rows with --where COLUMN!={taken[0]}."
        )
    setting, data = Setting.of(source, options)
    names = pl.concat([source.forecasters, pl.Series("forecaster", METHODS)])
    if options.community:
        if source.layout != "metaculus":
            data, _ = as_probabilities(data)
        rows, counts = history(data, setting)
        words = {"rule": "The weighted median of the pool's forecasts, or the mean of its CDFs."}
        return Scores(rows, names, counts, source.notes, words, {}, FIGURES[0], listed=True)

    data, notes = as_probabilities(data)
    exported = _exported(source)
    prepared = reshape.study_of(data, TITLE, every="continuous")
    cells, counts = sweep(prepared, metaculus_cells, setting, exported, request.brief)
    questions, native = data.questions, source.layout == "metaculus"
    scorable = questions["kind"].is_in(["binary", "options"]) | native
    offered = ((questions["status"] == "resolved") & scorable).to_numpy()
    if exported is not None:
        notes.append(_partial(exported))
    elif len(source.forecasters) == 1:
        cells = cells if native else cells.filter(forecaster=0)
        notes.append(Note("alone", "With one forecaster, peer and relative scores are 0."))
    elif native and source.forecast_columns["Is Bot"].is_null().all() and not options.outsider:
        notes.append(UNMARKED)
    if native and exported is None:
        cells = pl.concat([cells, _zeros(np.flatnonzero(offered & ~prepared.in_play), len(names))])
    if untimed := int((prepared.in_play & ~setting.timed).sum()):
        message = f"Only spot scores cover {plural(untimed, 'question')}: the others need {_TIMES}."
        notes.append(Note("untimed", message))
    checks, details = reproduced(*_checked(cells, names, source, exported is not None))

    weight, groups, question = questions["weight"].to_numpy(), request.groups, cells["question"]
    ranked = np.append(~setting.bot, [False] * len(METHODS))
    cells = cells.with_columns(
        _weight=weight[question],
        _offered=sum_by(groups, weight * offered, len(groups))[groups][question],
        _ranked=ranked[cells["forecaster"]],
    )
    notes = [*checks, *study_notes(prepared, "probabilities, and its own numbers"), *notes]
    words = WORDS | ({"spot": f"The spot time is {options.spot}."} if options.spot else {})
    headline = FIGURES[0] if setting.timed.any() else FIGURES[2]
    scores = Scores(cells, names, counts, notes, words, standings.TOTALS, headline, details=details)
    default = "peer_tournament" if setting.timed.any() else "spot_peer_tournament"
    return _on_board(scores, options.board or default) if request.ranked else scores


def _on_board(scores: Scores, name: str) -> Scores:
    cells = scores.cells.drop_nulls(standings.BOARDS[name])
    if cells.is_empty() and not scores.cells.is_empty():
        raise Unsupported(
            f"The {name} board needs {FIGURES[1].needs}. Try --board spot_baseline_tournament."
        )
    totals, headline = standings.board(name)
    sentence = f"{name}, ranked by {headline.column}. Bots and aggregates take up no place."
    words, rank = {**scores.words, "board": sentence}, standings.rank(headline.column)
    return replace(scores, cells=cells, words=words, totals=totals, headline=headline, rank=rank)


def _zeros(questions: np.ndarray, names: int) -> pl.DataFrame:
    """The aggregates are scored even on a question that nobody forecast."""
    keys = {
        "question": np.repeat(questions, len(METHODS)),
        "forecaster": np.tile(np.arange(names - len(METHODS), names), len(questions)),
    }
    return pl.DataFrame(keys | dict.fromkeys(COLUMNS, np.zeros(len(keys["question"]))))


def _exported(data: Forecasts) -> dict[str, pl.DataFrame] | None:
    """The aggregates of a download that lacks other people's forecasts."""
    if (rows := data.attachments.get("metaculus aggregates")) is None:
        return None
    ids = data.questions.select(id="question").with_row_index("question")
    rows = rows.rename({"question": "id"}).join(ids, "id")
    return {method: rows.filter(method=method) for method in ("geometric_mean", METHODS[0])}


def _partial(exported: dict[str, pl.DataFrame]) -> Note:
    sources = [
        f"{figure} scores need {method} rows, and it has none."
        if rows.is_empty()
        else f"{figure} scores come from its {method} rows, approximately if those are thinned."
        for figure, (method, rows) in zip(("Peer", "Relative"), exported.items(), strict=True)
    ]
    return Note("own_rows_only", f"This download lacks others' forecasts. {' '.join(sources)}")


def _checked(
    cells: pl.DataFrame, names: pl.Series, data: Forecasts, partial: bool
) -> tuple[pl.DataFrame, int]:
    """The export's scores beside ours, and how many more need forecasts that it lacks."""
    if (exported := data.attachments.get("metaculus scores")) is None:
        return pl.DataFrame(), 0
    every = both = beside_ours(exported.rename({"coverage": "theirs"}), cells, names, data)
    if partial:
        both = both.filter(pl.col("computed").is_not_null().any().over("forecaster", "figure"))
    covered = [pl.when(pl.col("figure") == name).then(own) for name, own in COVERAGE.items()]
    gap = pl.max_horizontal(
        (pl.col("exported") - pl.col("computed")).abs().fill_null(np.inf),
        (pl.col("theirs") - pl.coalesce(covered)).abs(),
    )
    return both.with_columns(agree=gap <= TOLERANCE), every.height - both.height
