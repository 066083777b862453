"""An order that the input states is kept, and the order of its rows changes no figure."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from pytest import approx

import brierkit as bk

LEVELS = ["low", "mid", "high"]
RANDOM = np.random.default_rng(3)
P = RANDOM.integers(1, 10, 90) / 10  # with many ties
Y = (RANDOM.random(90) < P**2).astype(int)
CHANCES = RANDOM.dirichlet([1, 1, 1], 90)
CLASS = RANDOM.integers(0, 3, 90)
BAND = pd.Categorical.from_codes(CLASS, LEVELS, ordered=True)
ALPHABETICAL = pd.DataFrame(CHANCES, columns=LEVELS)[sorted(LEVELS)]
RPS = ((CHANCES.cumsum(1) - np.eye(3)[CLASS].cumsum(1)) ** 2).sum(1).mean()


@pytest.mark.parametrize(
    ("group", "labels"),
    [
        (BAND, LEVELS),
        (pd.Series([None, *BAND[1:]], dtype=BAND.dtype), [*LEVELS, None]),
        (pd.cut(CLASS * 60 + 1, [0, 5, 100, 200]), ["(0, 5]", "(5, 100]", "(100, 200]"]),
        (pd.Categorical(CLASS, ordered=True), [0, 1, 2]),
    ],
)
def test_groups_follow_an_ordered_categorical(group, labels):
    table = bk.score(pd.DataFrame({"p": P, "outcome": Y, "group": group}), by="group").rows
    arrays = bk.score(Y, P, by=group).rows
    assert table["group"].to_list() == arrays["group"].to_list() == labels
    last = np.asarray(CLASS == 2) & ~pd.isna(np.asarray(group))
    assert table["score"][2] == arrays["score"][2] == approx(np.mean((P - Y)[last] ** 2))


def test_the_ranked_score_of_arrays_refuses_columns_out_of_their_classes_order():
    with pytest.raises(bk.UsageError, match="needs the options' order"):
        bk.score(BAND, ALPHABETICAL, rule="rps")
    assert bk.score(BAND, ALPHABETICAL, rule="rps", options=LEVELS).rows["score"][0] == approx(RPS)
    assert bk.score(BAND, ALPHABETICAL[LEVELS], rule="rps").rows["score"][0] == approx(RPS)


def test_columns_called_low_mid_and_high_are_options():
    table = ALPHABETICAL[LEVELS].assign(outcome=list(BAND))
    assert bk.score(table, rule="rps").rows["score"][0] == approx(RPS)


@pytest.mark.parametrize(
    "columns",
    [
        {"p": P, "outcome": Y, "question": np.arange(90)},
        {"p": P, "outcome": Y, "cluster": np.arange(90) // 3, "question": np.arange(90)},
        {"a": CHANCES[:, 0], "b": CHANCES[:, 1], "c": CHANCES[:, 2], "outcome": CLASS},
    ],
)
def test_recalibration_gains_the_same_in_any_order_of_rows(columns, monkeypatch):
    monkeypatch.setattr("brierkit.stats.recalibration.options.MOST_FITTED", 1)
    monkeypatch.setattr("brierkit.stats.recalibration.options.FEWEST_SAMPLED", 60)
    table = pl.DataFrame(columns)
    one, other = (
        bk.recalibrate(rows).rows.select("gain", "gain_low", "gain_high").row(0)
        for rows in (table, table.sample(fraction=1, shuffle=True, seed=1))
    )
    assert one == approx(other)


@pytest.mark.parametrize("prefix", ["", "p_"])
def test_the_ranked_score_of_a_table_follows_an_ordered_outcome(prefix):
    table = ALPHABETICAL.add_prefix(prefix).assign(outcome=BAND)
    assert bk.score(table, rule="rps").rows["score"][0] == approx(RPS)
