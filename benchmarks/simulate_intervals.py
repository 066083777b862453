"""How often the 95% intervals of a Brier score, of skill and of a bucket hold the truth."""

import numpy as np
from scipy import special

from brierkit.stats import intervals
from brierkit.stats.units import Units

REPEATS = 4_000
SIZES = 30, 100, 1_000
POPULATION = 4_000_000  # questions, from which the true values come


def chances(rng, kind, shape):
    """True chances. Rare ones lie about 2 points from 0; nine in ten near-certain ones that far
    from 0 or 1.
    """
    if kind == "wide":
        return rng.uniform(0.01, 0.99, shape)
    if kind == "rare":
        return rng.beta(1, 49, shape)
    balanced = rng.beta(2, 2, shape)
    if kind == "balanced":
        return balanced
    edge = np.abs(rng.integers(2, size=shape) - rng.beta(1, 49, shape))
    return np.where(rng.random(shape) < 0.9, edge, balanced)


def questions(rng, kind, size):
    """Outcomes, and the forecasts of the honest, the overconfident and a noisy rival."""
    p = chances(rng, kind, size)
    logit = special.logit(p)
    rival = special.expit(logit + rng.normal(0, 0.7, size))
    return 1.0 * (rng.random(size) < p), p, special.expit(logit / 0.6), rival


def score(units, y, p):
    return intervals.bounded_mean(units, (p - y) ** 2, 0.0, 1.0)


def skill(units, y, p, reference):
    possible = [((p - k) ** 2, (reference - k + 0 * p) ** 2) for k in (0, 1)]
    return intervals.skill(units, ((p - y) ** 2, (reference - y) ** 2), possible)


FIGURES = {
    "Score": lambda units, y, p, bold, rival: score(units, y, p),
    "Score, overconfident": lambda units, y, p, bold, rival: score(units, y, bold),
    "Skill against 50%": lambda units, y, p, bold, rival: skill(units, y, p, 0.5),
    "Skill against the base rate": lambda units, y, p, bold, rival: skill(
        units, y, p, units.mean(y)[units.row]
    ),
    "Skill against a rival": lambda units, y, p, bold, rival: skill(units, y, p, rival),
    "Share that happened": lambda units, y, *_: intervals.bounded_mean(units, y, 0.0, 1.0),
}


def draw(rng, kind, repeats, size, sigma):
    row = np.repeat(np.arange(repeats), size)
    units = Units.of(row, rng.lognormal(0, sigma, len(row)), repeats)
    return units, *questions(rng, kind, len(row))


def main():
    rng = np.random.default_rng(0)
    print("| Questions | Figure | Equal weights | Very unequal | Width, equal | Width, unequal |")
    print("|---|---|---|---|---|---|")
    for kind in ("balanced", "near-certain"):
        everyone = draw(rng, kind, 1, POPULATION, 0)
        samples = [[draw(rng, kind, REPEATS, n, sigma) for n in SIZES] for sigma in (0, 2)]
        for name, figure in FIGURES.items():
            truth = figure(*everyone).value
            found = [[figure(*sample) for sample in line] for line in samples]
            cells = [
                " / ".join(
                    f"{100 * np.mean((e.low <= truth) & (truth <= e.high)):.0f}" for e in line
                )
                for line in found
            ] + [" / ".join(f"{relative_width(e):.1f}" for e in line) for line in found]
            print(f"| {kind.capitalize()} | {name} | {' | '.join(cells)} |", flush=True)


def relative_width(estimate):
    """The median width, over that of the middle 95% of the estimates themselves."""
    needed = np.ptp(np.nanquantile(estimate.value, [0.025, 0.975]))
    return np.nanmedian(estimate.high - estimate.low) / needed


if __name__ == "__main__":
    main()
