"""Metaculus's totals over questions, and its leaderboards."""

import polars as pl

from brierkit.platforms.metaculus.cells import COVERAGE, SCORES
from brierkit.platforms.scores import Total

# Each leaderboard and the score that it sums.
BOARDS = {
    "peer_tournament": "peer",
    "spot_peer_tournament": "spot_peer",
    "spot_baseline_tournament": "spot_baseline",
    "relative_legacy_tournament": "relative",
    "baseline_global": "baseline",
    "peer_global": "peer",
    "peer_global_legacy": "peer",
}

weight, offered = pl.col("_weight"), pl.col("_offered").first()


def _total(column: str) -> pl.Expr:
    """Sum a column with the questions' weights. The sum is null if every value is."""
    return pl.when(pl.col(column).count() > 0).then((pl.col(column) * weight).sum())


TOTALS = {name: _total(name) for name in SCORES}
TOTALS |= {"coverage": _total("coverage") / offered, "n": pl.len()}


def board(name: str) -> tuple[dict[str, pl.Expr], Total]:
    """Return a leaderboard's aggregations of the cells, and the total that it ranks by."""
    figure = BOARDS[name]
    total, count, covered = _total(figure), pl.len(), _total(COVERAGE[figure])
    title = f"{figure.replace('_', ' ')} score on the {name} board"
    headline = Total("score", title, "points", higher_is_better=True)
    take = pl.lit(None, pl.Float64)  # in proportion to which a tournament's prizes are shared
    if figure == "relative":
        covered = covered / offered
        take = covered * total.exp()
        title = f"take on the {name} board"
        headline = Total("take", title, "coverage x exp(score)", higher_is_better=True)
    elif name.endswith("tournament"):
        take = total.clip(0) ** 2
    elif name == "peer_global":
        total = total / covered.clip(30)
    elif name == "peer_global_legacy":
        total = total / count.clip(40)
    columns = {"score": total, "coverage": covered, "n": count, "take": take}
    return columns | {"ranked": pl.col("_ranked").first()}, headline


def rank(column: str) -> pl.Expr:
    """Rank sorted totals, with near ties sharing a place.

    Bots and aggregates are shown at a place without taking it up.
    """
    value, ranked = pl.col(column), pl.col("ranked").cast(pl.Int64)
    tied = (value - value.shift()).abs() <= 1e-8 + 1e-5 * value.shift().abs()
    return pl.when(~tied.fill_null(False)).then(ranked.cum_sum() - ranked + 1).forward_fill()
