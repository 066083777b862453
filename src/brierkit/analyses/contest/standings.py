"""One ranking of a contest: the places so far and, while questions are open, who can still win."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from brierkit.analyses.contest.answers import AnswerSheet
from brierkit.arrays import Floats, Ints, run_starts
from brierkit.data import plural
from brierkit.engine.losses import on_reported_scale
from brierkit.errors import UsageError
from brierkit.stats import winning

KEY_QUESTIONS = 3  # for each entrant
FEWEST_WINS = 200  # in a simulation, to tell which questions they came from


@dataclass(frozen=True)
class Standing:
    """What one ranking comes to, whoever is shown."""

    entrants: int  # who have a place
    resolved: int
    open: int
    leaders: list[str | None]  # who share first place
    top_scores: list[float]  # the leaders' score, and the next one if there is any
    can_win: int = 0  # not ruled out
    proven: int = 0  # known to win under some outcomes
    simulated: bool = False
    favourite: str | None = None
    favourite_chance: float = 0.0


def rank_entrants(
    sheet: AnswerSheet, answers: pl.DataFrame, min_coverage: float
) -> tuple[pl.DataFrame, Standing]:
    """Rank the entrants on some of a sheet's `answers`. Each has one on every question there."""
    questions = sheet.data.questions
    answers = answers.with_columns(
        questions.select("outcome", "weight")[answers["question"]].get_columns()
    ).sort("question", "option", "entrant")
    _check_finite(answers)
    size = answers["entrant"].n_unique()
    outcomes = answers.gather_every(size)  # a row for each option of each question
    losses = (answers["loss"] * answers["weight"]).fill_nan(0).to_numpy().reshape(-1, size)
    said = answers["p"].is_not_null().to_numpy().reshape(-1, size)
    happened = (outcomes["option"] == outcomes["outcome"]).fill_null(False).to_numpy()
    is_open = outcomes["outcome"].is_null().to_numpy()
    first_option = (outcomes["option"] == 0).to_numpy()

    so_far, weight = losses[happened].sum(axis=0), float(outcomes["weight"].filter(happened).sum())
    coverage = said[first_option].mean(axis=0)
    placed = (coverage > 0) & (coverage >= min_coverage - winning.TIE)
    placed &= ~sheet.is_added_crowd[answers["entrant"].head(size).to_numpy()]
    score = so_far / weight if weight else np.full(size, np.nan)
    table = pl.DataFrame(
        {
            "entrant": answers["entrant"].head(size),
            "score": np.where(coverage > 0, score, np.nan),
            "n": np.full(size, happened.sum()),
            "answered": said[happened].sum(axis=0),
            "coverage": coverage,
        },
        nan_to_null=True,
    ).with_columns(on_reported_scale(pl.col("score"), sheet.prepared.protocol).alias("score"))
    ranked = table.filter(placed).with_columns(rank=_places(so_far[placed]))
    names = sheet.prepared.grouping.entrants["name"]
    standing = Standing(
        entrants=ranked.height,
        resolved=int(happened.sum()),
        open=int((is_open & first_option).sum()),
        leaders=names.gather(ranked.filter(rank=1)["entrant"]).sort().to_list(),
        top_scores=ranked.unique("rank").sort("rank")["score"].head(2).drop_nulls().to_list(),
    )
    if is_open.any() and placed.any():
        still_open = outcomes.filter(is_open).join(
            sheet.crowd, ["question", "option"], maintain_order="left"
        )
        widths = still_open["question"].rle().struct["len"].cast(pl.Int64).to_numpy()
        chances = still_open["crowd_p"].to_numpy()
        race = winning.Race(so_far[placed], losses[is_open][:, placed], widths, chances)
        found = winning.outlook(race)
        open_questions = still_open["question"].unique(maintain_order=True)
        ranked = ranked.with_columns(
            can_win=found.can_win,
            can_win_proven=found.proven,
            chance_to_win=found.chance,
            key_questions=_key_questions(sheet, open_questions, race, found),
        )
        standing = replace(
            standing,
            can_win=int(found.can_win.sum()),
            proven=int(found.proven.sum()),
            simulated=found.simulated,
            favourite=names[ranked["entrant"][int(found.chance.argmax())]],
            favourite_chance=float(found.chance.max()),
        )
    return pl.concat([ranked, table.filter(~placed)], how="diagonal"), standing


def _places(totals: Floats) -> Ints:
    """Rank totals from the lowest. Those that differ only by rounding share the better place."""
    order = np.argsort(totals, kind="stable")
    ascending = totals[order]
    steps = np.diff(ascending, prepend=-np.inf) > winning.TIE * ascending
    starts = run_starts(np.cumsum(steps))
    places = np.empty(len(totals), np.int64)
    places[order] = 1 + np.maximum.accumulate(np.where(starts, np.arange(len(totals)), 0))
    return places


def _key_questions(
    sheet: AnswerSheet, questions: pl.Series, race: winning.Race, found: winning.Outlook
) -> pl.Series:
    """List for each entrant the open questions that matter most, and the outcome to hope for."""
    least_chance = FEWEST_WINS / winning.DRAWS if found.simulated else 0.0
    importance, wanted, chance_if = winning.key_outcomes(race, found, least_chance)
    importance = importance.round(12)
    top = np.argsort(-importance, axis=1, kind="stable")[:, :KEY_QUESTIONS]

    def at_top(values: Floats | Ints) -> pl.Series:
        return pl.Series(np.take_along_axis(values, top, axis=1).ravel(), nan_to_null=True)

    codes = questions.gather(top.ravel())
    keys = sheet.data.questions.select("question", "title")[codes].with_columns(
        outcome=sheet.option_names(codes, at_top(wanted)), chance_if=at_top(chance_if)
    )
    listed = pl.DataFrame(
        {
            "entrant": np.repeat(np.arange(len(top)), top.shape[1]),
            "key": keys.to_struct(),
            "matters": at_top(importance) > 0,
        }
    )
    return listed.group_by("entrant", maintain_order=True).agg(pl.col("key").filter("matters"))[
        "key"
    ]


def _check_finite(answers: pl.DataFrame) -> None:
    """Raise if an answer's score is infinite, or may yet be."""
    possible = (pl.col("option") == pl.col("outcome")).fill_null(True)
    infinite = answers.filter(possible, pl.col("loss").is_infinite(), pl.col("weight") > 0)
    if infinite.height:
        raise UsageError(
            f"{plural(infinite.n_unique(['question', 'entrant']), 'answer')} gave 0% to an outcome "
            "that happened or still may, and infinite log scores cannot be ranked. Set a --floor, "
            "such as 0.001."
        )
