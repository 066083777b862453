"""The array functions, with their checks, against every peer that offers the same score."""

from functools import partial

import numpy as np
import properscoring as ps
import scores
import scoringrules as sr
import xarray as xr
from harness import Race, python
from model_diagnostics import scoring as md
from sklearn import metrics as sk

import brierkit as bk
from brierkit import rules

MILLION = 1_000_000
LEVELS = np.array([0.01, 0.025, *np.arange(1, 20) / 20, 0.975, 0.99])
EACH = {"preserve_dims": "all"}
rng = np.random.default_rng(0)


def labelled(values, **coords):
    return xr.DataArray(values, dims=("case", "item")[: values.ndim], coords=coords)


def backends(function, *arguments, **keywords):
    return {
        f"scoringrules ({backend})": partial(function, *arguments, backend=backend, **keywords)
        for backend in ("numpy", "numba")
    }


def means(peers):
    return {name: lambda peer=peer: peer().mean() for name, peer in peers.items()}


def yes_no(size):
    p = rng.beta(2, 3, size)
    return (rng.random(size) < p**1.3).astype(np.int64), p


def options(size, count):
    return rng.integers(count, size=size), rng.dirichlet(np.arange(1, count + 1), size)


def brier_peers(y, p, **keywords):
    return backends(sr.brier_score, y, p) | {
        "properscoring": partial(ps.brier_score, y, p),
        "model-diagnostics": partial(md.SquaredError().score_per_obs, y, p),
        "scores": partial(scores.probability.brier_score, labelled(p), labelled(y), **keywords),
    }


def mean_races():
    for size, target in ((10_000, None), (10 * MILLION, 4)):
        y, p = yes_no(size)
        peers = means(brier_peers(y, p)) | {"scikit-learn": partial(sk.brier_score_loss, y, p)}
        peers["model-diagnostics (its own mean)"] = partial(md.SquaredError(), y, p)
        yield Race(f"mean Brier: {size:,}", partial(bk.brier_score, y, p), peers, target)
    y, p = yes_no(MILLION)
    w = rng.random(MILLION)
    peers = {
        "scikit-learn": partial(sk.brier_score_loss, y, p, sample_weight=w),
        "model-diagnostics": partial(md.SquaredError(), y, p, w),
    }
    yield Race("mean Brier, weighted: 1M", partial(bk.brier_score, y, p, weights=w), peers, 2)
    peers = {"scikit-learn": partial(sk.d2_brier_score, y, p)}
    yield Race("Brier skill: 1M", partial(bk.brier_skill_score, y, p), peers, 2)
    peers = means(backends(sr.log_score, y, p)) | {
        "scikit-learn": partial(sk.log_loss, y, p),
        "model-diagnostics": partial(md.LogLoss(), y, p),
    }
    yield Race("mean log score: 1M", partial(bk.log_score, y, p), peers, 2)
    y, p = options(MILLION, 5)
    peers = {"scikit-learn": partial(sk.brier_score_loss, y, p)}
    yield Race("mean Brier: 1M × 5 options", partial(bk.brier_score, y, p), peers, 2)
    peers = {"scikit-learn": partial(sk.log_loss, y, p)}
    yield Race("mean log score: 1M × 5 options", partial(bk.log_score, y, p), peers, 2)
    y, p = yes_no(2 * MILLION)
    peer = partial(md.decompose, y, p, scoring_function=md.SquaredError())
    yield Race(
        "isotonic decomposition: 2M",
        lambda: bk.decompose(y, p).miscalibration,
        {"model-diagnostics": lambda: peer()["miscalibration"][0]},
        8,
    )


def ensemble_races():
    for size, count, target in (
        (200_000, 50, 2),
        (MILLION, 10, 1),
        (10_000, 1_000, 1),
        (1_000, 10_000, 1),
    ):
        y, members = rng.normal(1, 2, size), rng.gamma(2, size=(size, count))
        peers = backends(sr.crps_ensemble, y, members, estimator="qd") | {
            "properscoring": partial(ps.crps_ensemble, y, members)
        }
        if count <= 50:
            peers["scores"] = partial(
                scores.probability.crps_for_ensemble,
                *(labelled(members), labelled(y), "item"),
                preserve_dims="case",
            )
        ours = partial(rules.crps_ensemble, y, members)
        yield Race(f"ensemble CRPS: {size:,} × {count:,}", ours, peers, target)
    y, members = rng.normal(1, 2, MILLION), rng.gamma(2, size=(MILLION, 20))
    ours = partial(rules.crps_ensemble, y, members, fair=True)
    peers = backends(sr.crps_ensemble, y, members, estimator="pwm")
    yield Race("fair ensemble CRPS: 1M × 20", ours, peers, 2)
    peer = partial(
        scores.probability.brier_score_for_ensemble,
        *(labelled(members), labelled(y), "item", 1.5),
        preserve_dims="case",
    )
    ours = partial(rules.brier_ensemble, y, members, threshold=1.5, fair=True)
    yield Race("fair ensemble Brier: 1M × 20", ours, {"scores": lambda: peer().squeeze()}, 2)


def probability_races():
    y, p = yes_no(MILLION)
    yield Race("Brier: 1M", partial(rules.brier, y, p), brier_peers(y, p, **EACH), 2)
    peers = backends(sr.log_score, y, p)
    peers["model-diagnostics"] = partial(md.LogLoss().score_per_obs, y, p)
    yield Race("log score: 1M", partial(rules.log, y, p), peers, 2)
    peers = {"model-diagnostics": partial(md.ElementaryScore(0.35).score_per_obs, y, p)}
    yield Race("elementary score: 1M", partial(rules.elementary, y, p, 0.35), peers, 2)
    y, p = options(MILLION, 5)
    peers = backends(sr.rps_score, y + 1, p)
    yield Race("RPS: 1M × 5", partial(rules.rps, y, p), peers, 2)


def numeric_races():
    y, centre, width = (
        rng.normal(1, 2, MILLION),
        rng.normal(size=MILLION),
        rng.gamma(2, size=MILLION),
    )
    peers = backends(sr.crps_normal, y, centre, width)
    peers["properscoring"] = partial(ps.crps_gaussian, y, centre, width)
    yield Race("normal CRPS: 1M", partial(rules.crps_normal, y, centre, width), peers, 2)
    peers = backends(sr.quantile_score, y, centre, 0.9) | {
        "model-diagnostics": partial(md.PinballLoss(0.9).score_per_obs, y, centre),
        "scores": partial(
            scores.continuous.quantile_score, labelled(centre), labelled(y), 0.9, **EACH
        ),
    }
    yield Race("pinball loss: 1M", partial(rules.quantile, y, centre, 0.9), peers, 2)
    bounds = centre - width, centre + width
    peers = backends(sr.interval_score, y, *bounds, 0.2)
    peer = partial(scores.continuous.interval_score, *map(labelled, (*bounds, y)), 0.8, **EACH)
    peers["scores"] = lambda: peer()["total"]
    yield Race("interval score: 1M", partial(rules.interval, y, *bounds, level=0.8), peers, 2)
    q = centre[:, None] + width[:, None] * np.log(LEVELS / (1 - LEVELS))
    halves = [np.ascontiguousarray(half) for half in (q[:, 11], q[:, :11], q[:, :11:-1])]
    # The other backend's WIS is wrong.
    peer = partial(sr.weighted_interval_score, y, *halves, 2 * LEVELS[:11], backend="numba")
    peers = backends(sr.crps_quantile, y, q, LEVELS) | {"scoringrules (WIS, numba)": peer}
    yield Race("WIS: 1M × 23", partial(rules.wis, y, q, LEVELS), peers, 2)
    # The peer adds every distinct outcome to the knots of every case, so these take few values.
    knots, cdf = np.arange(6.0), np.sort(rng.random((MILLION, 6)))
    cdf[:, 0], cdf[:, -1], y = 0, 1, rng.integers(6, size=MILLION).astype(float)
    peer = partial(
        scores.probability.crps_cdf,
        *(labelled(cdf, item=knots), labelled(y)),
        threshold_dim="item",
        preserve_dims=["case"],
    )
    ours = partial(rules.crps_cdf, y, knots, cdf)
    yield Race("CDF CRPS: 1M × 6", ours, {"scores": lambda: peer()["total"]}, 2)


def races():
    yield from mean_races()
    yield from ensemble_races()
    yield from probability_races()
    yield from numeric_races()
    arrays = "import numpy as np; p = np.linspace(0, 1, 10**6); y = (p > 0.4) * 1; "
    yield Race(
        "mean Brier: 1M, once, in a new process",
        python("-c", arrays + "import brierkit; brierkit.brier_score(y, p)"),
        {
            "scikit-learn": python(
                "-c", arrays + "from sklearn.metrics import brier_score_loss as f; f(y, p)"
            ),
            "scoringrules": python(
                "-c", arrays + "from scoringrules import brier_score as f; f(y, p).mean()"
            ),
        },
        2,
    )
