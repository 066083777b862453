"""Worked values, and the inputs on which other libraries return a wrong number."""

import doctest
import tracemalloc
from importlib import import_module
from unittest.mock import Mock

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy import inf, nan
from numpy.testing import assert_allclose

import brierkit as bk
from brierkit import rules as r
from brierkit.rules import runner

QUARTILES = [0.25, 0.5, 0.75]
FIVE = [0.1, 0.25, 0.5, 0.75, 0.9]
X = [0, 0, 1, 0, 1, 0, 1, 1], [0.1, 0.3, 0.3, 0.4, 0.6, 0.7, 0.7, 0.9]
SHUFFLED = pd.DataFrame({"high": [0.2], "low": [0.5], "mid": [0.3]})

VALUES = {
    "log": (lambda: r.log(1, 0.7), 0.356675),
    "log of tiny chances": (
        lambda: r.log([1, 1, 1], [1e-15, 1e-17, 0]),
        [34.538776, 39.143947, inf],
    ),
    "spherical": (lambda: r.spherical(0, [0.6, 0.1, 0.3]), 0.115348),
    "rps": (lambda: r.rps(2, [0.15, 0.45, 0.25, 0.15]), 0.405),
    "rps counts from 0": (lambda: r.rps(0, [0.5, 0.3, 0.2]), 0.29),
    "rps, missing outcome": (lambda: r.rps([0, nan], [[0.5, 0.3, 0.2]] * 2), [0.29, nan]),
    "rps, labels from 1": (
        lambda: r.rps([1, 1], [[0.5, 0.3, 0.2]] * 2, options=[1, 2, 3]),
        [0.29] * 2,
    ),
    "rps, ordered by options": (
        lambda: r.rps(["low"], SHUFFLED, options=["low", "mid", "high"]),
        [0.29],
    ),
    "rps, rescaled on request": (lambda: r.rps(0, [50, 30, 20], normalize=True), 0.29),
    "rounded thirds": (lambda: r.brier(0, [0.33, 0.33, 0.33]), 2 / 3),
    "elementary": (lambda: r.elementary(*X, 0.35).mean(), 0.16875),
    "elementary at a tie": (lambda: r.elementary(*X, 0.3).mean(), 0.1625),
    "ensemble Brier": (lambda: r.brier_ensemble(1, [1, 0, 1, nan, 0, 1]), 0.16),
    "fair ensemble Brier": (lambda: r.brier_ensemble(1, [1, 0, 1, 0, 1], fair=True), 0.1),
    "at the threshold is yes": (lambda: r.brier_ensemble(5, [5, 4, 9, 5], threshold=5), 1 / 16),
    "at the threshold in 32 bits": (
        lambda: r.brier_ensemble(0.7, np.float32([0.7, 0.1, 0.7, 2]), threshold=0.7),
        1 / 16,
    ),
    "not above it in 32 bits": (lambda: r.elementary(0, np.float32(0.3), 0.3), 0),
    "a list of masked rows": (
        lambda: r.crps_ensemble([3], [np.ma.masked_equal([1, 5, -99], -99)]),
        [1],
    ),
    "too few to vote": (
        lambda: r.brier_ensemble([1, 1], [[1, nan], [nan, nan]], fair=True),
        [nan] * 2,
    ),
    "crps": (lambda: r.crps_ensemble(3, [1, 2, 4, 7]), 0.75),
    "fair crps": (lambda: r.crps_ensemble(3, [1, 2, 4, 7], fair=True), 1 / 3),
    "one member": (lambda: r.crps_ensemble(3, [5]), 2),
    "missing member": (lambda: r.crps_ensemble(3, [1, 5, nan]), 1),
    "missing middle member": (lambda: r.crps_ensemble(5, [2, 6, nan, 10]), 11 / 9),
    "missing member, fair": (lambda: r.crps_ensemble(5, [2, 6, None, 10], fair=True), 1 / 3),
    "masked member": (lambda: r.crps_ensemble([3], np.ma.masked_equal([[1, 5, -99]], -99)), [1]),
    "too few members": (
        lambda: r.crps_ensemble([3, 3], [[1, nan], [nan, nan]], fair=True),
        [nan] * 2,
    ),
    "normal": (lambda: r.crps_normal(4, 4, 1), 0.233695),
    "cdf": (lambda: r.crps_cdf(5, [0, 10, 20], [0, 0.8, 1]), 1.266667),
    "pinball": (lambda: r.quantile(13, 10, 0.9), 2.7),
    "interval": (lambda: r.interval(13, 4, 10, level=0.8), 36),
    "crossed interval": (lambda: r.interval(5, 8, 2, level=0.5, allow_crossing=True), 18),
    "wis": (lambda: r.wis(13, [4, 6, 7, 8, 10], FIVE, parts=True), [4.84, 0.44, 4.4, 0]),
    "wis, any shift": (
        lambda: r.wis([105, -95, 55], np.add.outer([100, -100, 50], [2, 4, 8]), QUARTILES),
        [4 / 3] * 3,
    ),
    "crossed wis": (lambda: r.wis(5, [8, 4, 2], QUARTILES, allow_crossing=True), 10 / 3),
    "levels 0 and 1": (lambda: r.wis(12, [0, 8, 10, 14, 30], [0, *QUARTILES, 1]), 1),
    "inexact levels pair up": (
        lambda: r.wis(2, [1, 3], [7 * 0.05, 0.65], parts=True),
        [0.7, 0.7, 0, 0],
    ),
    "levels in 32 bits": (lambda: r.wis(5, [2, 7], np.float32([0.1, 0.9]), parts=True)[1], 0.5),
    "unsigned values": (lambda: r.quantile(np.uint8([3]), np.uint8([200]), 0.5), [98.5]),
}

ERRORS = {
    "must sum to 1.*normalize": lambda: r.rps(0, [0.4, 0.2, 0.2]),
    r"must sum to 1.*\[50, 30, 20\]": lambda: r.rps(0, [50, 30, 20]),
    "not negative": lambda: r.rps(0, [1.2, -0.2]),
    "not all 0": lambda: r.log(0, [0, 0], normalize=True),
    "counted from 0.*y = 4": lambda: r.rps(4, [0.5, 0.3, 0.2]),
    "counted from 0.*y = 3": lambda: r.rps(3, [0.5, 0.3, 0.2]),
    "counted from 0.*y = 1.5": lambda: r.rps(1.5, [0.5, 0.3, 0.2]),
    "counted from 0.*y = -1": lambda: r.brier(-1, [0.5, 0.3, 0.2]),
    "'high', 'low', 'mid' look out of order": lambda: r.rps(
        pd.Categorical(["low"], ["low", "mid", "high"], ordered=True), SHUFFLED
    ),
    "look out of order": lambda: r.rps(
        pl.Series(["low"], dtype=pl.Enum(["low", "mid", "high"])), SHUFFLED
    ),
    "'1', '10', '2' look out": lambda: r.rps([2], SHUFFLED.set_axis(["1", "10", "2"], axis=1)),
    "needs a row of options": lambda: r.rps([0, 1], [0.7, 0.3]),
    r"Position \(2, 1, 7\) has y = 1.0, p = 70.0": lambda: r.brier(
        np.ones((3, 9, 9)), np.where(np.arange(243).reshape(3, 9, 9) >= 178, 70.0, 0.5)
    ),
    "yes/no forecasts": lambda: r.elementary([0], [[0.5, 0.5]], 0.3),
    "threshold must be": lambda: r.elementary([0], [0.5], 30),
    "say what yes is": lambda: r.brier_ensemble([1], [[0.2, 0.7]]),
    "undefined with one member": lambda: r.crps_ensemble(3, [5], fair=True),
    "one member. Give": lambda: r.brier_ensemble(1, [1], fair=True),
    "members one row.*nothing is broadcast": lambda: r.crps_ensemble([1, 2], [1.5, 2.5]),
    "at least one value": lambda: r.crps_ensemble([3], [[]]),
    "on the last axis": lambda: r.crps_ensemble([1, 2], np.ones((5, 2))),
    "differ in length": lambda: r.crps_ensemble([1, 2], [[1, 2], [3]]),
    "finite.*members = .inf": lambda: r.crps_ensemble(3, [inf]),
    "finite.*y = inf": lambda: r.crps_ensemble(inf, [1, 2]),
    "finite.*predicted = -inf": lambda: r.quantile(1, -inf, 0.5),
    "finite.*quantiles = .1.0, inf": lambda: r.wis(1, [1, inf, 2], QUARTILES, allow_crossing=True),
    "sigma.*must not be negative": lambda: r.crps_normal(4, 4, -1),
    "must rise from 0.*0.9": lambda: r.crps_cdf(5, [0, 10], [0, 0.9]),
    "must rise from 0.*0.4": lambda: r.crps_cdf(5, [0, 1, 2, 3], [0, 0.6, 0.4, 1]),
    "increasing order": lambda: r.crps_cdf(5, [10, 0], [0, 1]),
    "3 knots, but 2": lambda: r.crps_cdf(5, [0, 1, 2], [0, 1]),
    "level must be from 0 to 1": lambda: r.quantile(1, 2, 90),
    "level must be.*nan": lambda: r.quantile(1, 2, nan),
    "coverage": lambda: r.interval(1, 0, 2, level=80),
    "bounds cross": lambda: r.interval(5, 8, 2, level=0.5),
    r"quantiles cross.*\[8, 4, 2\]": lambda: r.wis(5, [8, 4, 2], QUARTILES),
    "levels must increase": lambda: r.wis(5, [2, 4], [0.35, 7 * 0.05]),
    "levels must be one list": lambda: r.wis(5, [2, 4], [25, 75]),
    "3 levels, but 2": lambda: r.wis(5, [2, 4], QUARTILES),
    "pair up": lambda: r.wis(5, [2, 4], [0.1, 0.5], parts=True),
    "columns are named": lambda: r.wis([5], pl.DataFrame({"0.1": [2], "0.9": [4]}), [0.25, 0.75]),
    "nothing is broadcast": lambda: r.quantile([1, 2], [[1], [2]], 0.5),
    "differ in their index": lambda: r.crps_ensemble(
        pd.Series([1, 2]), pd.DataFrame([[1], [2]], [1, 0])
    ),
    "differ in their columns": lambda: r.brier(
        pd.DataFrame({"a": [1], "b": [0]}), pl.DataFrame({"b": [0.2], "a": [0.7]})
    ),
    "must hold numbers": lambda: r.quantile(["1"], [2], 0.5),
}


@pytest.mark.usefixtures("route")
@pytest.mark.parametrize("name", VALUES)
def test_values(name):
    call, expected = VALUES[name]
    assert np.shape(call()) == np.shape(expected)
    assert_allclose(call(), expected, atol=1e-6)


@pytest.mark.usefixtures("route")
@pytest.mark.parametrize("message", ERRORS)
def test_errors(message):
    with pytest.raises(bk.InputError, match=message):
        ERRORS[message]()


def inputs(shape):
    """Each rule, with arguments that have these leading dimensions."""
    rng = np.random.default_rng(1)
    y, p = rng.integers(2, size=shape).astype(float), rng.random(shape)
    rows = rng.dirichlet([1, 2, 3], shape)
    rising = rows.cumsum(axis=-1)
    cdf = np.concatenate([0 * rows[..., :1], rising[..., 1:]], axis=-1)
    return [
        *((rule, y, p) for rule in (r.brier, r.log, r.spherical)),
        *((rule, y, rows) for rule in (r.brier, r.log, r.spherical, r.rps)),
        (lambda y, p: r.elementary(y, p, 0.3), y, p),
        (lambda y, x: r.brier_ensemble(y, x, threshold=0.3, fair=True), p, rows),
        (r.crps_ensemble, p, rows),
        (r.crps_normal, y, p, p + 1),
        (r.crps_cdf, p, rising, cdf),
        (lambda y, q: r.quantile(y, q, 0.3), y, p),
        (lambda *values: r.interval(*values, level=0.5), y, p, p + 0.5),
        (lambda y, q: r.wis(y, q, QUARTILES), p, rising),
    ]


@pytest.mark.usefixtures("route")
@pytest.mark.parametrize("shape", [(0,), (2, 0), (3, 50), (5, 4, 7)])
def test_any_leading_dimensions_in_any_layout(shape):
    for rule, *arrays in inputs(shape):
        alone = [rule(*(each[case] for each in arrays)) for case in np.ndindex(shape)]
        found = rule(*map(np.asfortranarray, arrays))
        assert found.shape == shape
        assert_allclose(found.ravel(), alone, rtol=1e-12)


@pytest.mark.usefixtures("route")
def test_a_missing_or_masked_value_spoils_only_its_own_case():
    for rule, *arrays in inputs((3,)):
        expected = rule(*arrays) * [1, nan, 1]
        for at, values in enumerate(arrays):
            blank = values.copy()
            blank[1] = nan
            hidden = np.ma.array(np.nan_to_num(blank, nan=-999), mask=np.isnan(blank))
            assert_allclose(rule(*arrays[:at], blank, *arrays[at + 1 :]), expected)
            masked = rule(*arrays[:at], hidden, *arrays[at + 1 :])
            assert masked.mask.tolist() == [False, True, False]
            assert_allclose(masked.filled(nan), expected)


def test_compiling_changes_the_last_bits_at_most(monkeypatch):
    rows = 1e9 + np.sort(np.random.default_rng(2).random((500, 23)))
    far = (lambda y, q: r.wis(y, q, np.arange(1, 24) / 24), rows[::-1, 9].copy(), rows)
    for rule, *arrays in (*inputs((500,)), far):
        monkeypatch.setattr(runner, "COMPILE_CASES", inf)
        first = rule(*arrays)
        monkeypatch.setattr(runner, "COMPILE_CASES", 0)
        assert_allclose(rule(*arrays), first, rtol=2e-15)


@pytest.mark.parametrize(
    ("rule", "shape", "compiled"),
    [
        (r.brier, (999_999, 2), False),
        (r.brier, (10**6, 2), True),
        (r.brier, (2, 20_000), False),
        (r.rps, (100, 1_000), False),
        (r.rps, (2, 20_000), True),
    ],
)
def test_size_alone_decides_what_is_compiled(rule, shape, compiled, monkeypatch):
    loops = import_module("brierkit.rules.compiled")
    monkeypatch.setattr(loops, "compiled", spy := Mock(wraps=loops.compiled))
    for _ in range(2):
        assert_allclose(rule(np.zeros(shape[0]), np.tile(np.eye(1, shape[1]), (shape[0], 1))), 0)
    assert spy.call_count == 2 * compiled


@pytest.mark.usefixtures("route")
def test_many_options():
    rng = np.random.default_rng(3)
    y, p = rng.integers(100, size=50), rng.dirichlet(np.ones(100), 50)
    hit = p[np.arange(50), y]
    assert_allclose(r.brier(y, p), ((p - np.eye(100)[y]) ** 2).sum(axis=1))
    assert_allclose(r.log(y, p * 1e200, normalize=True), -np.log(hit))
    assert_allclose(r.spherical(y, p * 1e200, normalize=True), 1 - hit / np.linalg.norm(p, axis=1))
    p[7, :2] = nan, -0.1
    with pytest.raises(bk.InputError, match=r"not negative.* Position 7 "):
        r.brier(y, p)


def test_working_memory_does_not_grow(monkeypatch):
    monkeypatch.setattr(runner, "BLOCK", 8192)
    monkeypatch.setattr(runner, "THREAD_SECONDS", inf)
    for rule, *arrays in inputs((500, 500)):
        awkward = [each.astype(np.float32).swapaxes(0, 1) for each in arrays]
        tracemalloc.start()
        scores = rule(*awkward)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < 1.3 * scores.nbytes


def test_xarray_labels_must_agree():
    xr = pytest.importorskip("xarray")
    y = xr.DataArray([[1, 0], [1, 1]], {"a": [1, 2], "b": [1, 2]})
    assert r.brier(y, 0.8 * y).sum() == pytest.approx(0.12)
    for p, cause in ((0.8 * y.T, "dimensions"), (0.8 * y[::-1], "index")):
        with pytest.raises(bk.InputError, match=f"differ in their {cause}"):
            r.brier(y, p)


@pytest.mark.parametrize(
    "name", ["rules.events", "rules.quantiles", "rules.distributions", "api.metrics"]
)
def test_docstring_examples(name):
    failed, tried = doctest.testmod(import_module(f"brierkit.{name}"), extraglobs={"bk": bk})
    assert tried
    assert not failed
