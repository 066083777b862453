"""The two-part score test: are the forecasts too high or low, or too bold or timid?

With x = (1, 1 − 2p), U = Σ w·x·(y − p) has mean 0 for a calibrated forecaster. Its variance V
follows from the forecasts alone.
"""

import numpy as np
from scipy import special

from brierkit.analyses.chances import Stated
from brierkit.analyses.units import Units
from brierkit.arrays import Floats, ratio, run_starts, sum_by
from brierkit.engine.shards import Columns

PAIRS = {"v11": (0, 0), "v12": (0, 1), "v22": (1, 1)}
ERRORS = ("u1", "u2", *PAIRS, "certain_misses", "doubt")
LEVEL = 0.05
STRETCHED = 1.25  # times the variance of χ², up to which that is left as it is
NEGLIGIBLE = 1e-12  # a variance that is only rounding, relative to the squared weights


def cell_sums(stated: Stated, y: Floats, cell_weight: Floats) -> Columns:
    """Each cell's U and V for a weight of 1, its misses at 0% or 100%, and its chance of an upset.

    Two of a calibrated forecaster's errors on a question have the later one's variance as their
    covariance, so updates add only the evidence that they hold.
    """
    p, cell, size = stated.values, stated.cell, len(cell_weight)
    share = stated.weight / cell_weight[cell]
    x = [np.broadcast_to(share, p.shape), share * (1 - 2 * p)]
    error = y - p
    sums = {f"u{i + 1}": (x[i] * error).sum(axis=0) for i in (0, 1)}
    sums["certain_misses"] = (np.abs(error) == 1).any(axis=0)
    sums["doubt"] = share * (np.minimum(p[0], 1 - p[0]) if len(p) == 1 else 1 - p.max(axis=0))
    # Counting each earlier forecast twice and the forecast itself once covers every pair.
    reach = x
    if not (first := run_starts(cell)).all():
        head = np.maximum.accumulate(np.arange(len(cell)) * first)
        before = [np.cumsum(part, axis=1) - part for part in x]
        reach = [part + 2 * (b - b[:, head]) for part, b in zip(x, before, strict=True)]

    def covariance(a: Floats, b: Floats) -> Floats:
        if len(p) == 1:
            return np.asarray(a[0] * b[0] * spread)
        pa = p * a
        return np.asarray((pa * b).sum(axis=0) - pa.sum(axis=0) * (p * b).sum(axis=0))

    spread = p[0] * (1 - p[0])
    for name, (i, j) in PAIRS.items():
        sums[name] = covariance(x[i], reach[j])
        if i != j and reach is not x:
            sums[name] = (sums[name] + covariance(x[j], reach[i])) / 2
    if len(cell) != size or reach is not x:
        sums = {name: sum_by(cell, values, size) for name, values in sums.items()}
    return sums | {"certain_misses": sums["certain_misses"] > 0}


def two_part_test(errors: Columns, units: Units) -> dict[str, Floats]:
    """Each row's `p_value`, and the z of its two parts: positive for too high and for too bold.

    Cells of one unit, such as several people's answers to a question, are taken to move together.
    That is the most that their variance can be. `errors`, the `cell_sums`, are used up.
    """
    u1, u2 = (units.total(units.weighted(units.merged(errors.pop(u)))) for u in ("u1", "u2"))
    parts = [units.weighted(units.weighted(units.merged(errors.pop(name)))) for name in PAIRS]
    v11, v12, v22 = map(units.total, parts)
    least = NEGLIGIBLE * units.squares
    level = v11 > least
    along = np.where(level, ratio(v12, v11), 0)
    left = v22 - along * v12
    spread = left > least
    z_high = np.where(level, -ratio(u1, np.sqrt(np.abs(v11))), 0)
    z_bold = np.where(spread, ratio(u2 - along * u1, np.sqrt(np.abs(left))), 0)
    statistic = z_high**2 + z_bold**2
    p_value = np.where(level & spread, np.exp(-statistic / 2), special.erfc(np.sqrt(statistic / 2)))
    if (rejected := p_value < LEVEL).any():
        # The entries of V⁻¹ give each unit's share of the variance.
        first, second = (
            np.where(level, ratio(level, v11), 0),
            np.where(spread, ratio(spread, left), 0),
        )
        inverse = first + along**2 * second, -2 * along * second, second
        shares = np.asarray(sum(units.each(entry) * parts.pop(0) for entry in inverse))
        doubt = units.merged(errors["doubt"])
        luck = np.fmax(
            _one_upset(units, shares, doubt, statistic),
            _few_upsets(units, shares, doubt, statistic),
        )
        p_value = np.where(rejected, np.maximum(p_value, luck), p_value)
    refuted = units.total(units.merged(errors["certain_misses"])) > 0
    errors.clear()
    only = refuted & (p_value >= LEVEL)  # otherwise the two parts say more about what is wrong
    p_value = np.where(refuted, 0, np.where(units.total_weight > 0, p_value, np.nan))
    return {"p_value": p_value, "z_high": z_high, "z_bold": z_bold, "only_refuted": only}


def _few_upsets(units: Units, shares: Floats, doubt: Floats, statistic: Floats) -> Floats:
    """The tail of a χ² that is stretched to the variance which rare upsets give the statistic."""
    kurtosis = np.where(doubt > 0, ratio(np.ones(1), doubt * (1 - doubt)) - 6, 0)
    mean = units.total(shares)
    scale = 2 + ratio(units.total(shares**2 * kurtosis), mean)
    tail = special.gammaincc(ratio(mean, scale), ratio(statistic, scale))
    return np.where(scale > 2 * STRETCHED, tail, 0)


def _one_upset(units: Units, shares: Floats, doubt: Floats, statistic: Floats) -> Floats:
    """The chance of an upset that would make the statistic this large by itself.

    Among a few near-certain forecasts that is likelier than the χ² distribution allows.
    """
    enough = shares * (1 - doubt) >= units.each(statistic) * doubt * (1 - 1e-9)
    return np.asarray(-np.expm1(units.total(np.log1p(-doubt * (enough & (shares > 0))))))
