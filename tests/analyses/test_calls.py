import polars as pl
import pytest
from pytest import approx

import brierkit as bk
from brierkit.analyses.calls import calls
from brierkit.analyses.scorecard import Scorecard
from brierkit.engine import Protocol, prepare


def found(rows, most=5, pooled=False, **options):
    prepared = prepare(bk.read(pl.DataFrame(rows)), Protocol(**options))
    return calls(Scorecard.of(prepared, prepared.cells(), pooled), most).rows


LOG = {
    "question": list("abcde"),
    "p": [0.9, 0.2, 0.7, 0.95, 0.5],
    "outcome": [1, 0, 0, 0, 1],
    "market": [0.9, 0.6, 0.1, 0.9, 0.2],
}


def test_calls_go_by_the_gain_against_the_reference():
    rows = found(LOG, reference="market")
    # Gains: a 0, b 0.32, c -0.48, d -0.0925, e 0.39. A tie is neither good nor bad.
    assert rows.select("call", "question", "outcome").rows() == [
        ("best", "e", "yes"),
        ("best", "b", "no"),
        ("worst", "c", "no"),
        ("worst", "d", "no"),
    ]
    assert rows["said"].to_list() == approx([0.5, 0.2, 0.7, 0.95])
    assert rows["score"].to_list() == approx([0.25, 0.04, 0.49, 0.9025])
    assert rows["reference_score"].to_list() == approx([0.64, 0.36, 0.01, 0.81])


@pytest.mark.parametrize("pooled", [False, True])
def test_calls_are_found_across_blocks(pooled, monkeypatch):
    monkeypatch.setattr("brierkit.analyses.calls.LARGE_BLOCK", 6)
    percents = [7 * n % 100 for n in range(100)]
    rows = [
        {"question": f"q{percent}", "forecaster": name, "p": percent / 100, "outcome": 1}
        for percent in percents
        for name in "ab"
    ]
    chosen = found(rows, 2, pooled, reference="0.5")["question"].to_list()
    assert chosen == ["q99", "q98", "q0", "q1"] * (1 if pooled else 2)


@pytest.mark.parametrize("scale", ["0-1", "confido"])
def test_the_scale_does_not_change_which_calls_are_best(scale):
    assert found(LOG, 1, reference="0.5", scale=scale)["question"].to_list() == ["a", "d"]


def test_updates_are_averaged_by_the_time_they_stood():
    rows = {"time": ["2025-01-01 00:00", "2025-01-04 00:00"], "p": [0.5, 0.9]}
    rows |= {"question": "q", "outcome": 1, "closes": "2025-01-05 00:00"}
    assert found(rows, reference="0.5")["said"][0] == approx((3 * 0.5 + 0.9) / 4)


def test_each_forecaster_has_their_own_calls_unless_pooled():
    rows = {"question": "q", "forecaster": ["a", "b"], "p": [0.9, 0.3], "outcome": 1}
    each = found(rows, reference="0.5")
    assert each.select("forecaster", "call").rows() == [("a", "best"), ("b", "worst")]
    rows["p"] = [0.9, 0.7]
    pooled = found(rows, pooled=True, reference="0.5")
    assert pooled.select("said", "score").row(0) == approx((0.8, 0.05))


def test_pooled_calls_weigh_only_the_time_that_was_matched():
    # The market speaks on the last of four days. Both have stood for all the time that is matched.
    days = ["2025-01-01 00:00", "2025-01-04 00:00", "2025-01-04 00:00"]
    rows = {"forecaster": ["a", "b", "market"], "time": days, "p": [0.9, 0.7, 0.5]}
    rows |= {
        "question": "q",
        "outcome": 1,
        "closes": "2025-01-05 00:00",
        "resolves": "2025-01-04 12:00",
    }
    options = {"reference": "market", "every": "continuous", "forecaster": ("a", "b")}
    assert found(rows, pooled=True, **options)["score"][0] == approx((0.01 + 0.09) / 2)


def test_options_say_what_the_winner_was_given():
    rows = {"question": "q", "option": ["x", "y", "z"], "p": [0.5, 0.2, 0.3], "outcome": "y"}
    assert found(rows, reference="uniform").select("said", "outcome").row(0) == (approx(0.2), "y")


@pytest.mark.parametrize(
    ("kind", "levels", "median"),
    [
        ("quantile", [0.1, 0.5, 0.9], 3),
        ("quantile", [0.1, 0.25, 0.75], 6),
        ("sample", [1, 2, 3], 3),
    ],
)
def test_numbers_say_their_median_and_go_by_score(kind, levels, median):
    rows = {"question": [*"aaabbb"], kind: levels * 2, "value": [1, 3, 9] * 2}
    rows = found(rows | {"outcome": [4] * 3 + [400] * 3})
    assert rows.select("call", "question", "said", "outcome").rows() == [
        ("best", "a", approx(median), "4"),
        ("worst", "b", approx(median), "400"),
    ]
