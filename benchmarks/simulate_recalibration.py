"""Held-out Brier scores of `recalibrate` and its peers, and their speed.

    python benchmarks/simulate_recalibration.py [SPLITS] [FILE...]

The sources are scikit-learn classifiers on synthetic tasks, and any files of real yes/no forecasts.
Each split fits to n forecasts, and tests on forecasts of other questions. Needs betacal
and probcal.
"""

import sys
import time
import warnings
from collections import defaultdict

import numpy as np
from betacal import BetaCalibration
from probcal import CalibratorSelector
from scipy import special
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import make_classification
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.isotonic import IsotonicRegression
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB

import brierkit as bk
from brierkit.stats.recalibration.options import fit_options
from brierkit.stats.recalibration.yes_no import fit_yes_no

SIZES = (50, 200, 1_000, 10_000)
ONE_SET = np.ones((1, 1), bool)


class Given(ClassifierMixin, BaseEstimator):
    """A classifier whose input is its own probabilities."""

    def fit(self, p, y):
        self.classes_ = np.arange(p.shape[1])
        return self

    def predict_proba(self, p):
        return p

    def predict(self, p):
        return p.argmax(axis=1)


def scikit(method):
    def fit(p, y):
        whole = [(np.arange(len(y)), np.arange(len(y)))]
        given = FrozenEstimator(Given().fit(p, y))
        return CalibratedClassifierCV(given, method=method, cv=whole).fit(p, y).predict_proba

    return fit


def sigmoid(p, y):
    fitted = scikit("sigmoid")(np.column_stack([1 - p, p]), y)
    return lambda new: fitted(np.column_stack([1 - new, new]))[:, 1]


def selector(p, y):
    """Fit probcal's default. It refuses under five of an outcome, which leaves them as they are."""
    if np.bincount(y).min() < 5:
        return lambda new: new
    return CalibratorSelector().fit(p, y).predict_proba


def ours(method):
    """Fit as `recalibrate` does for its final map, without judging it."""

    def fit(p, y):
        weight, fold = np.ones(len(y)), np.zeros(len(y), int)
        if p.ndim == 1:
            return fit_yes_no(p, y, weight, fold, ONE_SET, method)[0]
        fitted = fit_options(p.T, y, weight, fold, ONE_SET, method, shared=True)[0]
        return lambda new: fitted(new.T).T

    return fit


YES_NO = {
    "brierkit": ours("auto"),
    "scikit-learn sigmoid": sigmoid,
    "scikit-learn isotonic": lambda p, y: (
        IsotonicRegression(out_of_bounds="clip").fit(p, y).predict
    ),
    "betacal": lambda p, y: BetaCalibration().fit(p, y).predict,
}
# Left out of the timings, as it is too slow for a million cases.
SELECTOR = {"probcal": selector}
OPTIONS = {"brierkit": ours("auto"), "scikit-learn temperature": scikit("temperature")}


def classifiers(classes):
    """Yield each classifier's probabilities on new cases, the outcomes and the questions."""
    for seed, weights in enumerate([None, [0.8 if classes == 2 else 0.5]]):
        shares = weights and [*weights, *[(1 - weights[0]) / (classes - 1)] * (classes - 1)]
        x, y = make_classification(
            17_000, n_informative=8, n_redundant=6, n_classes=classes, weights=shares,
            flip_y=0.05, random_state=seed,
        )  # fmt: skip
        forest = RandomForestClassifier(40, random_state=0)
        boosting = HistGradientBoostingClassifier(max_iter=60, random_state=0)
        for model in (LogisticRegression(), GaussianNB(), forest, boosting):
            p = model.fit(x[:1_000], y[:1_000]).predict_proba(x[1_000:])
            yield p[:, 1] if classes == 2 else p, y[1_000:], np.arange(len(p))


def real(paths):
    """Yield each file's resolved yes/no forecasts, as `classifiers` does."""
    for path in paths:
        data = bk.read(path)
        forecasts = data.forecasts.drop_nulls("p")
        question = forecasts["question"].to_numpy()
        y = data.questions["outcome"].to_numpy()[question]
        known = ~np.isnan(y)
        yield forecasts["p"].to_numpy()[known], y[known].astype(int), question[known]


def brier(p, y):
    return np.mean((p - (y if p.ndim == 1 else np.eye(p.shape[1])[y])) ** 2)


def compare(title, sources, methods, splits):
    """Print each method's mean change in the score, and how often it is over 2% worse."""
    rng, changes = np.random.default_rng(1), defaultdict(list)
    for p, y, question in sources:
        for size in SIZES:
            for _ in range(splits):
                order = rng.permutation(len(y))
                one_each = rng.permutation(order[np.unique(question[order], return_index=True)[1]])
                train, test = one_each[:size], one_each[size:]
                if len(test) < 500 or len(set(y[train])) < len(set(y)):
                    continue
                for name, fit in methods.items():
                    mapped = fit(p[train], y[train])(p[test])
                    changes[name].append(brier(mapped, y[test]) / brier(p[test], y[test]) - 1)
    for name, each in changes.items():
        harmed = np.mean(np.array(each) > 0.02)
        print(f"{title}, {name}: {np.mean(each):+.2%}, harmed in {harmed:.1%} of {len(each)}")


def false_gains(trials=400):
    """Print how often a gain is claimed for forecasts that are calibrated."""
    rng = np.random.default_rng(0)
    for size in (10, 50, 500):
        p = rng.beta(0.7, 0.7, size * trials)
        log = {"forecaster": np.repeat(np.arange(trials), size), "p": p}
        log["outcome"] = (rng.random(len(p)) < p).astype(int)
        dates = {"resolves": np.datetime64("2020-01-01") + rng.integers(0, 2_000, len(p))}
        for title, table in (("no dates", log), ("dates", log | dates)):
            claimed = (bk.recalibrate(table).rows["gain_low"] > 0).sum()
            print(f"Calibrated, {size} questions, {title}: a gain in {claimed} of {trials}")


def speed(size=1_000_000):
    """Print the CPU seconds to fit a map and apply it."""
    rng = np.random.default_rng(0)
    p = rng.random(size)
    y = (rng.random(size) < special.expit(0.7 * special.logit(p))).astype(int)
    matrix = rng.dirichlet(np.ones(10), size)
    labels = (np.log(matrix) * 0.7 + rng.gumbel(size=matrix.shape)).argmax(axis=1)
    own = {f"brierkit {method}": ours(method) for method in ("logistic", "beta", "isotonic")}
    own["brierkit, judged too"] = lambda p, y: bk.recalibrate(y, p).apply
    many = OPTIONS | {"brierkit temperature": ours("temperature")}
    for methods, given, outcomes in ((YES_NO | own, p, y), (many, matrix, labels)):
        for name, fit in methods.items():
            times = []
            for _ in range(2):
                start = time.process_time()
                fit(given, outcomes)(given)
                times.append(time.process_time() - start)
            print(f"{given.shape}, {name}: {min(times):.2f} s")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    splits = int(sys.argv[1]) if len(sys.argv) > 1 else 10
    compare("Classifiers", classifiers(2), YES_NO | SELECTOR, splits)
    compare("Real", real(sys.argv[2:]), YES_NO | SELECTOR, splits)
    compare("Four classes", classifiers(4), OPTIONS, splits)
    false_gains()
    speed()
