"""The figures in docs/compare.md. Each trial is one `--by` group of a single comparison."""

import numpy as np
import polars as pl
from scipy.signal import lfilter
from scipy.special import expit, logit, ndtr

import brierkit as bk

SIZES = (10, 30, 100, 1000)


def table(a, b, outcome, **columns):
    """Arrays shaped (trials, questions) as forecasts."""
    trial, step = np.indices(outcome.shape).reshape(2, -1)
    given = {"outcome": outcome, **columns}
    shared = {name: np.broadcast_to(x, outcome.shape).ravel() for name, x in given.items()}
    questions = pl.DataFrame(
        {"question": np.arange(len(step)), "trial": trial, "step": step, **shared}
    )
    return pl.concat(
        questions.with_columns(forecaster=pl.lit(name), p=np.broadcast_to(p, outcome.shape).ravel())
        for name, p in (("a", a), ("b", b))
    )


def decided(data, **options):
    return (bk.compare(data, by="trial", **options).rows["verdict"] != "undecided").to_numpy()


def noisy(rng, shape, worse=0.7, **columns):
    chance = rng.beta(2, 2, shape)
    a, b = (expit(logit(chance) + rng.normal(0, noise, shape)) for noise in (0.7, worse))
    return table(a, b, rng.random(shape) < chance, **columns)


def opposite_errors(rng, shape):
    return table(0.01, 0.09, rng.random(shape) < 0.05)


def weighted(rng, shape):
    return noisy(rng, shape, weight=rng.lognormal(0, 2, shape))


def numbers(rng, shape):
    """Point forecasts of quantities that differ in size."""
    a, b, outcome = rng.lognormal(0, 1, shape) * rng.normal(size=(3, *shape))
    return table(a, b, outcome, quantile=0.5).rename({"p": "value"})


def clustered(rng, trials, clusters):
    """One says 60% and the other 40%, on outcomes that are fair coins but go together."""
    cluster = np.repeat(np.arange(clusters), np.resize([1, 2, 3, 4, 20], clusters))
    common, own = rng.normal(size=(trials, clusters)), rng.normal(size=(trials, len(cluster)))
    return table(0.6, 0.4, 0.7**0.5 * common[:, cluster] + 0.3**0.5 * own > 0, cluster=cluster)


def series(rng, shape, kind):
    """Each forecaster's error lingers, and so does what drives the outcomes."""
    taps = ([0.5] * 4, [1]) if kind == "overlap" else ([0.51**0.5], [1, -0.7])
    a, b, driver = lfilter(*taps, rng.normal(size=(3, shape[0], shape[1] + 30)))[..., 30:]
    # The steps are uneven, or the dates alone would make this a series.
    days = np.datetime64("2025-01-01") + np.resize([1, 2, 4], shape[1]).cumsum()
    return table(ndtr(0.5 * a), ndtr(0.5 * b), driver > 0, closes=days)


def report(name, shares):
    print(f"| {name} | {' / '.join(f'{100 * np.mean(x):.1f}' for x in shares)} |", flush=True)


def main():
    rng = np.random.default_rng(0)
    shapes = [(4000 if size < 1000 else 1500, size) for size in SIZES]
    print("| Two equally good forecasters | False alarms (%) |\n|---|---|")
    cases = {
        "Independent errors": noisy,
        "1% against 9%, on 5% events": opposite_errors,
        "Very unequal weights": weighted,
    }
    for name, make in cases.items():
        report(f"{name}; 10 / 30 / 100 / 1,000 questions", (decided(make(rng, s)) for s in shapes))
    fields = [clustered(rng, 2000, clusters) for clusters in (5, 10, 30, 100)]
    report("5 / 10 / 30 / 100 clusters", map(decided, fields))
    report("The same, clusters ignored", (decided(data.drop("cluster")) for data in fields))
    for kind, name in (("overlap", "Four-step overlap"), ("memory", "Autocorrelation 0.7")):
        fields = [bk.read(series(rng, (2000, size), kind)) for size in (30, 100, 400)]
        for flag, options in (("uneven dates", {}), ("`--series`", {"series": True})):
            report(f"{name}, {flag}; 30 / 100 / 400", (decided(d, **options) for d in fields))
    data = noisy(rng, (500, 500))
    looks = [bk.read(data.filter(pl.col("step") < seen)) for seen in range(25, 501, 25)]
    for flag, options in (("no flag", {}), ("`--sequential`", {"sequential": True})):
        alarms = np.any([decided(look, **options) for look in looks], axis=0)
        report(f"20 looks at 25 new questions, {flag}", [alarms])
    powers = [decided(noisy(rng, (1000, size), worse=1.4)) for size in SIZES]
    alarms = [decided(numbers(rng, shape)) for shape in shapes]
    report("Numbers of unequal size; 10 / 30 / 100 / 1,000 questions", alarms)
    report("Power, against twice the noise; 10 / 30 / 100 / 1,000", powers)


if __name__ == "__main__":
    main()
