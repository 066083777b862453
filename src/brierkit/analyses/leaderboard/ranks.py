"""Rank intervals: how many rivals are clearly better than each forecaster, and clearly worse.

Each is tested against every rival or, in a large ranking, against a sample of them.
"""

import numpy as np
from scipy import special

from brierkit.analyses.leaderboard.first_place import panel_test
from brierkit.analyses.leaderboard.ratings import RatingData, Ratings
from brierkit.arrays import Floats, Ints, dense, ratio, run_starts
from brierkit.stats.effects import sparse_matrix
from brierkit.stats.rank_intervals import Margins, difference_z, sampled_places, true_discoveries

MOST_PAIRS = 2**18  # in all, unless that would leave a sample under its least size
SAMPLE_SIZES = (12, 64)
RISK = 0.1  # that a forecaster's count of better rivals is too high; likewise of worse ones
# Where the panel test judges first place too, it takes most of the risk. This is left for pairs.
FIRST_PLACE_RISK = 0.02
PAIRS_AT_ONCE = 2**14


def count_clear_rivals(
    data: RatingData, ratings: Ratings, rows: Ints, ranking: Ints, tolerance: Floats
) -> tuple[Ints, Ints]:
    """Count, for each of `rows`, the rivals who are clearly better and those clearly worse.

    `rows` are in order of ranking and then of rating. For each of them, `ranking` says which it is
    in, and `tolerance` is the difference that is only rounding.
    """
    starts = np.flatnonzero(run_starts(ranking))
    sizes = np.diff(starts, append=len(rows))
    places = sampled_places(sizes, int(np.clip(MOST_PAIRS // len(rows), *SAMPLE_SIZES)))
    sample = rows[starts[:, None] + places]  # a line for each ranking
    line = np.repeat(np.arange(len(sizes)), sizes)  # for each row
    # A sampled rival stands for those between them and the next one towards the end in question.
    stands_for_better = np.diff(places, prepend=-1)
    stands_for_worse = np.diff(places, append=sizes[:, None])

    blocked = data.in_blocks()
    products, norms = _residual_products(blocked, ratings.cell_values, rows, line, sample)
    margins = _margins(ratings, blocked)
    sample_margins, sample_norms = margins[sample], norms[sample]
    risk = RISK / 2 if data.prepared.protocol.numeric else RISK  # unbounded scores get no padding
    has_panel, worse_than_panel = panel_test(data, rows, ranking)

    better, worse = np.empty((2, len(rows)), np.int64)
    step = PAIRS_AT_ONCE // sample.shape[1]
    for start in range(0, len(rows), step):
        chunk = slice(start, start + step)
        own, lines = rows[chunk], line[chunk]
        correlation = ratio(products[chunk], norms[own, None] * sample_norms[lines])
        correlation[np.isnan(correlation)] = -1  # which gives the widest margin
        z = difference_z(
            margins[own, None], sample_margins[lines], correlation, tolerance[chunk, None]
        )
        best_first = lines[:, None] * sample.shape[1] + np.argsort(z, axis=1)
        z = np.sort(z, axis=1)
        p, rivals = special.ndtr(-np.abs(z)), sizes[lines] - 1

        p_better, multiplicity = np.where(z < 0, p, 1), stands_for_better.take(best_first)
        better[chunk] = true_discoveries(p_better, multiplicity, rivals, risk)
        if has_panel[own].any():
            beaten = true_discoveries(p_better, multiplicity, rivals, FIRST_PLACE_RISK) > 0
            could_be_first = has_panel[own] & ~worse_than_panel[own] & ~beaten
            better[chunk] = np.where(could_be_first, 0, better[chunk])
        p_worse, multiplicity = np.where(z > 0, p, 1), stands_for_worse.take(best_first)
        worse[chunk] = true_discoveries(p_worse[:, ::-1], multiplicity[:, ::-1], rivals, risk)
    return np.maximum(better, worse_than_panel[rows]), worse


def _margins(ratings: Ratings, data: RatingData) -> Margins:
    """Return each row's effect with the distances to its 95% limits."""
    effect = ratings.effect
    with np.errstate(invalid="ignore"):
        below, above = np.abs(effect.low - effect.value), np.abs(effect.high - effect.value)
    return Margins(effect.value, below, above, data.units.effective_count)


def _residual_products(
    data: RatingData, values: Floats, rows: Ints, line: Ints, sample: Ints
) -> tuple[Floats, Floats]:
    """Return the dot products of residuals between `rows` and their samples, and all rows' norms.

    `line` says which line of `sample` holds the rivals of each of `rows`. A product over the two
    norms is the correlation of two rows' errors.
    """
    units, sample_size = data.units, sample.shape[1]
    if data.unit_key is None:
        key = data.design.question
    else:
        key = np.empty_like(units.row)
        key[units.of_cell] = data.unit_key
    if len(sample) > 1:  # teams that are ranked apart can share questions
        line_of_row = np.zeros(units.size, np.int64)
        line_of_row[rows] = line
        key = dense(key * len(sample) + line_of_row[units.row])[1]
    column_of_row = np.full(units.size, -1)
    column_of_row[sample] = np.arange(sample_size)

    residual, norms = data.residuals(values)
    keys, sampled = key.max() + 1, np.flatnonzero((column_of_row >= 0)[units.row])
    column = column_of_row[units.row[sampled]]
    rivals = sparse_matrix(residual[sampled], key[sampled], column, keys, sample_size)
    everyone = sparse_matrix(residual, key, units.row, keys, units.size).T
    if len(sampled) > keys * sample_size / 8:  # full enough for a dense product to be quicker
        products = everyone @ rivals.toarray()
    else:
        products = (everyone @ rivals).toarray("C")
    # A rival who is repeated in a small ranking's sample has only the last of their columns.
    return products[rows[:, None], column_of_row[sample][line]], norms
