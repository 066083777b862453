"""ForecastBench: Brier scores less each question's difficulty, with 0.5 for what was skipped."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from brierkit.arrays import dense
from brierkit.data import Forecasts, Note
from brierkit.engine.groups import find_forecaster
from brierkit.errors import UsageError, listing, quote
from brierkit.platforms import reshape
from brierkit.platforms.scores import Request, Scores, Total, Unsupported, engine_notes
from brierkit.readers import parse_moment
from brierkit.stats.effects import Design

TITLE = "ForecastBench"
ACCEPTS = ("released",)
BOARDS = ("baseline", "tournament")
_COMPLETE = "forecasts on 95% of the yes/no questions"
ADJUSTED = Total(
    "score",
    "adjusted Brier score",
    "0 to 1",
    "One early forecast on each yes/no question, less its difficulty; a skip counts as 50%.",
    needs=_COMPLETE,
)
INDEX = Total(
    "index",
    "Brier Index",
    "up to 100",
    "100 x (1 - the square root of the adjusted Brier score); always 50% earns 50.",
    higher_is_better=True,
    needs=_COMPLETE,
)
FIGURES = (ADJUSTED, INDEX)
KINDS = ("dataset", "market")
MARKET, NAIVE = "Imputed Forecaster", "Naive Forecaster"
UNFITTED = r"^(Always |Random Uniform$|Imputed Forecaster$|LLM Crowd)"
PLAIN_RUN = r"^(zero-shot|scratchpad)$|\((zero shot|scratchpad)\)$"
STALE_DAYS = 365

brier, kind = pl.col("score"), pl.col("_kind")


def score(request: Request) -> Scores:
    """Score first forecasts, impute 0.5 for skipped ones, and subtract each question's difficulty.

    A set is one forecaster's forecasts in one round. Data from elsewhere is a single round.
    """
    data = reshape.yes_no_only(request.data, TITLE)
    at = "first" if "time" in data.forecasts else None
    prepared = reshape.prepare_reshaped(data, TITLE, at=at, scale="0-1")
    scored, notes = prepared.cells(), engine_notes(prepared, "yes/no questions")
    given = scored.own.select("question", "score", forecaster="entrant")
    questions = _expected_questions(data, prepared.in_play)
    sets = _forecast_sets(data, request.options.released)
    sets, discarded = _drop_incomplete(sets, questions, given, data)
    if len(discarded) and given.height:
        names = data.forecasters.gather(discarded).to_list()
        message = f"Discarded for missing over 5% of a round's questions: {listing(names)}."
        notes.append(Note("discarded", message))
        if sets.is_empty():
            raise Unsupported(f"{TITLE} needs {_COMPLETE}, and nobody here has them.")
    asked = _asked(sets, questions.filter("resolved"))
    rows = asked.join(given, ["question", "forecaster"], "left")
    rows = rows.with_columns(imputed=brier.is_null(), score=brier.fill_null(0.25))

    boards = _boards(sets, request.options.board)
    cells = pl.concat([_board_cells(rows.filter(board), board, notes) for board in boards])
    if "forecastbench sets" not in data.attachments:
        cells = cells.drop("board")
    elif sets.select(pl.col("fitted") & pl.col("undated")).to_series().any():
        message = (
            f"The site keeps models over {STALE_DAYS} days old out of the fit, and the files do "
            "not date them. Give the dates with --released MODEL=DATE."
        )
        notes.append(Note("release_dates", message))
    used = rows.filter(pl.any_horizontal(boards) & ~pl.col("imputed")).height
    has_boards = "board" in cells
    return Scores(
        cells,
        data.forecasters,
        scored.counts.excluding(on_no_board=given.height - used),
        list(dict.fromkeys(notes)),
        _totals(by_kind=has_boards),
        ADJUSTED,
        keys=("board",) if has_boards else (),
        rank=pl.col("index").fill_null(np.inf).round(1).rank("min", descending=True),
    )


def _expected_questions(data: Forecasts, in_play: np.ndarray) -> pl.DataFrame:
    """List the questions that a set should answer, with their round and kind."""
    questions = data.questions.select(
        question=pl.int_range(pl.len()), resolved=pl.col("status") == "resolved"
    )
    if "forecastbench sets" not in data.attachments:
        one_round = {"round": pl.lit(""), "_kind": pl.lit(KINDS[0]), "for_humans": pl.lit(False)}
        return questions.filter(in_play).with_columns(**one_round)
    own = data.question_columns
    return questions.with_columns(
        round=own["forecast_due_date"], _kind=own["question_type"], for_humans=own["for_humans"]
    ).filter(own["in_resolution_set"])


def _forecast_sets(data: Forecasts, released: Sequence[str]) -> pl.DataFrame:
    """List each forecaster's rounds, with the boards that each set is on.

    `own` marks the benchmark's reference models, and `fitted` the sets that difficulty is fitted
    on.
    """
    people = data.forecasters.to_frame("name").with_columns(forecaster=pl.int_range(pl.len()))
    if (sets := data.attachments.get("forecastbench sets")) is None:
        if released:
            raise UsageError("--released dates the models of ForecastBench's own forecast sets.")
        marks = {
            "human": False,
            "own": False,
            "fitted": True,
            "baseline": True,
            "tournament": False,
        }
        return people.with_columns(round=pl.lit(""), model=pl.lit(""), **marks)
    dates = {}
    for item in released:
        name, _, text = item.rpartition("=")
        if (moment := parse_moment(text)) is None:
            raise UsageError(f"--released takes MODEL=2025-01-31, not {quote(item)}.")
        dates[find_forecaster(data.forecasters, name, "--released")] = moment.date()
    model, run = pl.col("model"), pl.col("organization") == TITLE
    own = run & (pl.col("model_organization") == TITLE)
    plain = run & pl.coalesce("variant", model).str.contains(PLAIN_RUN)
    release = pl.col("name").replace_strict(dates, default=None, return_dtype=pl.Date)
    age = (pl.col("round").str.to_date() - release).dt.total_days()
    return sets.join(people, "name").with_columns(
        own=own,
        undated=~own & release.is_null(),
        fitted=run & ~model.str.contains(UNFITTED) & (age.fill_null(0) < STALE_DAYS),
        baseline=pl.col("eligible") & (own | plain),
        tournament=pl.col("eligible") & (own | ~plain),
    )


def _asked(sets: pl.DataFrame, questions: pl.DataFrame) -> pl.DataFrame:
    """Pair each set with the questions of its round. Humans were asked only some of them."""
    return (
        sets.drop("name").join(questions, "round").filter(~pl.col("human") | pl.col("for_humans"))
    )


def _drop_incomplete(
    sets: pl.DataFrame, questions: pl.DataFrame, given: pl.DataFrame, data: Forecasts
) -> tuple[pl.DataFrame, pl.Series]:
    """Drop the sets that miss over 5% of either kind of question, open markets included.

    Return the remaining sets, and the forecasters of those dropped.
    """
    pair, keys = ["question", "forecaster"], ["forecaster", "round"]
    answers = given.select(pair)
    if len(still_open := questions.filter(~pl.col("resolved"))["question"]):
        made = data.forecasts.select(pl.col(pair).cast(pl.Int64))
        answers = pl.concat(
            [answers, made.filter(pl.col("question").is_in(still_open.implode())).unique()]
        )
    sizes = {"all": pl.len(), "humans": pl.col("for_humans").sum()}
    answered = answers.join(questions, "question").group_by(*keys, kind).agg(**sizes)
    asked = pl.when("human").then("humans").otherwise("all").fill_null(0)
    done = pl.when("human").then("humans_right").otherwise("all_right").fill_null(0)
    short = (
        sets.filter(~pl.col("own"))
        .join(questions.group_by("round", kind).agg(**sizes), "round")
        .join(answered, [*keys, "_kind"], "left")
        .filter((asked - done) * 20 > asked)
    )
    return sets.join(short, keys, "anti"), short["forecaster"].unique().sort()


def _boards(sets: pl.DataFrame, chosen: str | None) -> list[str]:
    """Return the chosen board, or else each one with an entrant besides the reference models."""
    entered = [name for name in BOARDS if sets.filter(~pl.col("own"))[name].any()]
    return [chosen] if chosen else entered or [BOARDS[0]]


def _board_cells(rows: pl.DataFrame, board: str, notes: list[Note]) -> pl.DataFrame:
    """Add each question's difficulty on one board to scored rows, and the scores made from it.

    Warnings go into `notes`.

    Difficulty is fitted for each kind of question, except that on the tournament board a market
    question's difficulty is the market's own Brier score.
    """

    def of_model(name: str) -> pl.Expr:
        """Select a reference model's Brier score on each row's question."""
        return pl.when(pl.col("own") & (pl.col("model") == name)).then(brier).max().over("question")

    parts = []
    for name in KINDS:
        some, difficulty = rows.filter(kind == name), None
        if (board, name) == ("tournament", "market"):
            difficulty = some.select(of_model(MARKET)).to_series()
            if difficulty.has_nulls():
                message = f"With no {MARKET} set to give prices, markets' difficulty is fitted too."
                notes.append(Note("no_market_prices", message))
        if difficulty is None or difficulty.has_nulls():
            difficulty = _fit_difficulty(some, notes)
        level = pl.col("difficulty").filter(pl.col("question").is_first_distinct()).mean()
        parts.append(some.with_columns(difficulty=difficulty).with_columns(_level=level))
    return pl.concat(parts).select(
        *("question", "forecaster", "score"),
        relative=brier - pl.col("difficulty"),
        difficulty="difficulty",
        imputed="imputed",
        board=pl.lit(board),
        _kind=kind,
        _level="_level",
        _peer=brier.mean().over("question") - brier,
        _skill=of_model(NAIVE) - brier,
    )


def _fit_difficulty(rows: pl.DataFrame, notes: list[Note]) -> pl.Series:
    """Fit score = forecaster effect + question effect, and return each row's question effect."""
    if rows.is_empty():
        return pl.Series(dtype=pl.Float64)
    (questions, question), fitted = dense(rows["question"].to_numpy()), rows["fitted"].to_numpy()
    if np.count_nonzero(np.bincount(question[fitted])) < len(questions):
        message = (
            "The site fits difficulty on its own models, which here miss some questions. "
            "It is fitted on all the sets given instead."
        )
        notes.append(Note("fitted_on_all", message))
        fitted = np.ones(len(question), dtype=np.bool_)
    models, model = dense(rows["forecaster"].to_numpy()[fitted])
    design = Design(model, question[fitted], np.ones(len(model)), len(models), len(questions))
    if design.component.any():
        message = "No model links some rounds to the others, so their difficulties do not compare."
        notes.append(Note("unlinked", message))
    return pl.Series(design.fit(rows["score"].to_numpy()[fitted]).question[question])


def _totals(by_kind: bool) -> dict[str, pl.Expr]:
    """Return the aggregations of a forecaster's cells, with a set for each kind if `by_kind`."""

    def mean(values: pl.Expr, name: str) -> pl.Expr:
        """Average over the questions of one kind."""
        return pl.when(kind == name).then(values).mean()

    def overall(values: pl.Expr) -> pl.Expr:
        """Average the kinds' means, so that each kind weighs the same."""
        return pl.mean_horizontal(mean(values, name) for name in KINDS)

    def index(values: pl.Expr) -> pl.Expr:
        """Convert a Brier score to the Brier Index, 100 x (1 - its square root)."""
        return 100 * (1 - pl.when(values >= -1e-12).then(values.clip(0)).sqrt())

    # Adding back the mean difficulty puts the score on the Brier scale again.
    adjusted = pl.col("relative") + pl.col("_level")
    totals = {
        "score": overall(adjusted),
        "index": index(overall(adjusted)),
        "raw_score": overall(brier),
        "peer_score": overall(pl.col("_peer")),
        "imputed": pl.col("imputed").sum(),
        "n": pl.len(),
    }
    if not by_kind:
        return totals
    totals["skill_score"] = overall(pl.col("_skill"))
    for name in KINDS:
        totals |= {
            f"score_{name}": mean(adjusted, name),
            f"index_{name}": index(mean(adjusted, name)),
            f"raw_score_{name}": mean(brier, name),
            f"n_{name}": (kind == name).sum(),
        }
    return totals
