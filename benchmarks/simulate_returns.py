"""How often `returns` claims a profit where there is no edge, and finds one where there is.

Outcomes are drawn at the prices, with no margin or fee, which is the hardest case. Each trial is a
`by` group, so one call runs them all.
"""

import numpy as np
import polars as pl

import brierkit as bk

TRIALS = 2000
SIZES = (2, 5, 20, 100, 500)
rng = np.random.default_rng(0)
PRICES = {
    "even money": lambda n: np.full(n, 0.5),
    "1% to 99%": lambda n: rng.uniform(0.01, 0.99, n),
    "long shots, 0.1% to 10%": lambda n: 10 ** rng.uniform(-3, -1, n),
    "favourites, 90% to 99.9%": lambda n: 1 - 10 ** rng.uniform(-3, -1, n),
    "favourites and a few long shots": lambda n: np.where(rng.random(n) < 0.1, 0.05, 0.97),
}


def claims(y, p, prices, size, **options):
    """The share of trials whose whole interval is above 0."""
    rows = bk.returns(y, p, reference=prices, by=np.arange(len(y)) // size, **options).rows
    return rows.filter(pl.col("roi_low") > 0).height / TRIALS


def on_yes(draw, size, true_return=0, stakes=False, cluster_size=1):
    """Bet on yes every time. A cluster shares one outcome's luck."""
    cases = np.arange(TRIALS * size)
    prices, clusters = draw(len(cases)), cases // cluster_size
    y = rng.random(len(cases))[clusters] < prices * (1 + true_return)
    weights = rng.lognormal(0, 1.5, len(cases)) if stakes else None
    return claims(y, (1 + prices) / 2, prices, size, weights=weights, clusters=clusters)


def on_three_options(size):
    prices, p = rng.dirichlet([4, 2, 1], (2, TRIALS * size))
    y = (rng.random((len(p), 1)) > prices.cumsum(axis=1)[:, :2]).sum(axis=1)
    return claims(y, p, prices, size)


def show(name, trial):
    print(f"| {name} | {' | '.join(f'{trial(size):.1%}' for size in SIZES)} |", flush=True)


print(f"| Bets | {' | '.join(map(str, SIZES))} |\n|---|{'---:|' * len(SIZES)}")
for name, draw in PRICES.items():
    show(name, lambda size, draw=draw: on_yes(draw, size))
show("unequal stakes", lambda size: on_yes(PRICES["1% to 99%"], size, stakes=True))
show("clusters of 5", lambda size: on_yes(PRICES["1% to 99%"], size, cluster_size=5))
show("three options", on_three_options)
show("a true return of 10%, at even money", lambda size: on_yes(PRICES["even money"], size, 0.1))
