"""Applying a recalibration map to tables and data frames as people have them."""

import numpy as np
import polars as pl
import pytest

import brierkit as bk
from brierkit.views.documents.recalibrate import chance

LOG = pl.DataFrame({"p": [0.9] * 200, "outcome": [1, 1, 1, 0, 0] * 40})
SOUND = LOG.with_columns(p=0.6)
TWO = pl.concat(
    [
        LOG.with_columns(forecaster=pl.lit("a model with a rather long name")),
        SOUND.with_columns(forecaster=pl.lit("Bob")),
    ]
)


def test_columns_for_options_are_never_matched_by_a_guess():
    p = np.random.default_rng(0).dirichlet(np.ones(3), 200)
    table = pl.DataFrame(p, schema=["p_home", "p_draw", "p_away"], orient="row")
    outcome = pl.Series(["home", "home", "home", "draw", "away"] * 40)
    result = bk.recalibrate(table.with_columns(outcome=outcome))
    expected = result.apply([[0.5, 0.3, 0.2]])
    shuffled = pl.DataFrame({"Away": [0.2], "Home": [0.5], "Draw": [0.3]})
    assert result.apply(shuffled) == pytest.approx(expected)
    assert result.apply(pl.DataFrame(np.array([[0.5, 0.3, 0.2]]))) == pytest.approx(expected)
    with pytest.raises(bk.InputError, match="Rename them"):
        result.apply(shuffled.rename({"Away": "visitors"}))


def test_columns_for_yes_and_no_are_matched_by_name():
    result = bk.recalibrate(LOG)
    yes = float(result.apply(0.9))
    assert result.apply(pl.DataFrame({"yes": [0.9], "no": [0.1]}))[0, 1] == pytest.approx(yes)
    assert result.apply(pl.DataFrame({"chance": [0.9]}))[0, 0] == pytest.approx(yes)
    with pytest.raises(bk.InputError, match="Rename them"):
        result.apply(pl.DataFrame({"win": [0.9], "lose": [0.1]}))


def test_advice_for_several_forecasters_fits_a_terminal():
    assert "for 90% say 6" in str(bk.recalibrate(TWO))


def test_advice_is_never_rounded_to_certainty():
    shown = [chance(p) for p in (0, 1e-9, 0.001, 0.999, 1 - 1e-9, 1)]
    assert shown == ["0%", "under 0.1%", "0.1%", "99.9%", "over 99.9%", "100%"]
