"""Metaculus's totals over questions, and its leaderboards."""

import polars as pl

from brierkit.platforms.metaculus.cells import COVERAGE, SCORES
from brierkit.platforms.scores import Figure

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
    return pl.when(pl.col(column).count() > 0).then((pl.col(column) * weight).sum())


TOTALS = {name: _total(name) for name in SCORES}
TOTALS |= {"coverage": _total("coverage") / offered, "n": pl.len()}


def board(name: str) -> tuple[dict[str, pl.Expr], Figure]:
    """A leaderboard's columns, from the cells that have its score, and the one that ranks."""
    figure = BOARDS[name]
    total, count = _total(figure), pl.len()
    covered = _total(COVERAGE[figure])
    take = total.clip(0) ** 2 if name.endswith("tournament") else pl.lit(None, pl.Float64)
    title = f"{figure.replace('_', ' ')} score"
    headline = Figure("score", f"{title} on the {name} board", "points", "", True)
    if figure == "relative":
        covered = covered / offered
        take = covered * total.exp()
        headline = Figure("take", f"take on the {name} board", "coverage x exp(score)", "", True)
    divisor = {"peer_global": covered.clip(30), "peer_global_legacy": count.clip(40)}.get(name, 1)
    columns = {"score": total / divisor, "coverage": covered, "n": count, "take": take}
    return columns | {"ranked": pl.col("_ranked").first()}, headline


def rank(column: str) -> pl.Expr:
    """Bots and aggregates are shown at a place without taking it up. Near ties share a place."""
    value, ranked = pl.col(column), pl.col("ranked").cast(pl.Int64)
    tied = (value - value.shift()).abs() <= 1e-8 + 1e-5 * value.shift().abs()
    return pl.when(~tied.fill_null(False)).then(ranked.cum_sum() - ranked + 1).forward_fill()
