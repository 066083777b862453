"""The expected calibration error, with its checks, against relplot and scikit-learn."""

from functools import partial

import numpy as np
from harness import Race
from relplot import metrics as relplot
from sklearn.calibration import calibration_curve

import brierkit as bk

BINS = 10  # which divides both sizes, so that every equal-count bin holds as many cases


def scikit_learn_equal_count(y, p):
    observed, said = calibration_curve(y, p, n_bins=BINS, strategy="quantile")
    return np.abs(observed - said).mean()


def races():
    rng = np.random.default_rng(0)
    for size in (10_000, 10_000_000):
        p = rng.beta(2, 3, size)
        y = (rng.random(size) < p**1.3).astype(np.int64)
        ours = partial(bk.calibration_error, y, p, bins=BINS)
        peers = {"relplot (unchecked)": partial(relplot.binnedECE, p, y, BINS)}
        yield Race(f"equal-width ECE: {size:,}", ours, peers, 0.9)
        peers = {"scikit-learn": partial(scikit_learn_equal_count, y, p)}
        yield Race(f"equal-count ECE: {size:,}", partial(ours, strategy="count"), peers, 2)
        peers = {"relplot": partial(relplot.smECE, p, y)}
        yield Race(f"smooth ECE: {size:,}", partial(ours, strategy="smooth"), peers, 2, 1e-3)
