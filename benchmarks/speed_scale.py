"""Ten and a hundred million rows. This needs about 15 GB of temporary disk."""

from functools import partial

from harness import Race, command
from speed_score import scores
from tournaments import in_turn, polars_scores, saved, table

MILLION = 1_000_000


def large(millions):
    """Each million rows is on a thousand questions of its own, and makes 100,000 cells."""
    parts = (table(MILLION, 1_000, 100, seed=n, first_question=n * 1_000) for n in range(millions))
    return in_turn(f"{millions}M.parquet", parts)


def races():
    path = saved(10 * MILLION, 20_000)
    peers = {"Polars": partial(polars_scores, path)}
    yield Race("score: 10M rows", partial(scores, path), peers, 2)
    small, big = (command("score", large(n), "--rows-in-memory", MILLION) for n in (10, 100))
    yield Race("command: 100M rows, on disk", big, {"our 10M on disk": small}, 1 / 12)
