import json
import math
import pickle
from datetime import datetime, timedelta

import polars as pl
import pytest
from pytest import approx

import brierkit as bk


def row(source, **options):
    (only,) = bk.score(source, **options).rows.to_dicts()
    return only


def codes(result):
    return {note.code for note in result.notes}


def day(number):
    return datetime(2025, 1, 1) + timedelta(days=number)


@pytest.mark.parametrize(
    ("p", "outcome", "expected"),
    [
        ([0.7], [1], 0.09),
        ([0.7], [0], 0.49),
        ([0.55], [0], 0.3025),
        ([0.7, 0.4, 0.6, 0.3], [1, 0, 1, 0], 0.125),
        ([0.5] * 3, [1, 0, 1], 0.25),
        ([0.9, 0.8, 0.6], [1, 1, 1], 0.07),
    ],
)
def test_worked_scores_on_each_scale(p, outcome, expected):
    data = {"p": p, "outcome": outcome}
    assert row(data)["score"] == approx(expected)
    assert row(data, scale="0-2")["score"] == approx(2 * expected)
    assert row(data, scale="confido")["score"] == approx(1 - 4 * expected)


def test_confido_is_for_display_only():
    data = {"p": [0.7, 0.4, 0.6, 0.3], "outcome": [1, 0, 1, 0]}
    loss, confido = row(data), row(data, scale="confido")
    assert (confido["low"], confido["high"]) == approx((1 - 4 * loss["high"], 1 - 4 * loss["low"]))
    assert confido["skill"] == loss["skill"] == approx(0.5)


def test_skill_against_a_constant():
    card = row({"p": [0.5, 0.1**0.5], "outcome": [1, 0]}, reference=0.5)
    assert (card["score"], card["reference_score"], card["skill"]) == approx((0.175, 0.25, 0.30))


THREE = [{"probabilities": [0.6, 0.1, 0.3], "outcome": 0}]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, 0.26),
        ({"multi": "winner"}, 0.16),
        ({"multi": "split", "scale": "0-1"}, 0.26 / 3),
        ({"rule": "log"}, -math.log(0.6)),
        ({"rule": "spherical"}, 0.115348),
    ],
)
def test_three_options(options, expected):
    assert row(THREE, **options)["score"] == approx(expected, abs=1e-6)


@pytest.mark.parametrize("scale", ["0-1", "confido"])
def test_three_options_do_not_convert(scale):
    with pytest.raises(bk.UsageError, match="--multi"):
        bk.score(THREE, scale=scale)


def test_mixed_kinds_count_both_sides_and_say_so():
    result = bk.score([*THREE, {"p": 0.7, "outcome": 1}])
    assert result.rows["score"][0] == approx((0.26 + 0.18) / 2)
    assert "0.090000" in next(n.message for n in result.notes if n.code == "mixed_kinds")


def test_briers_table_of_1950():
    rain = [0, 1, 1, 1, 0, 0, 0, 0, 0, 0]
    data = {"p": [0.7, 0.9, 0.8, 0.4, 0.2, 0, 0, 0, 0, 0.1], "outcome": rain}
    card = row(data, scale="0-2")
    assert (card["score"], card["reference_score"]) == approx((0.19, 0.42))
    assert row(data, scale="0-2", reference=0.2)["reference_score"] == approx(0.44)


TIMED = pl.DataFrame(
    {
        "question": ["Q1", "Q1", "Q1", "Q2"],
        "time": [day(0), day(6.5), day(12), day(1)],
        "p": [0.5, 0.9, 0.99, 0.8],
        "opens": day(0),
        "closes": day(10),
        "resolves": [day(10)] * 3 + [day(4)],
        "outcome": 1,
    }
)


@pytest.mark.parametrize(
    ("options", "scores", "weights", "score"),
    [
        ({}, [0.166, 0.04], [1, 1], 0.103),
        ({"every": "continuous"}, [0.166, 0.04], [1, 1 / 3], 0.1345),
        ({"after_close": "stop"}, [0.166, 0.04], [1, 1], 0.103),
        ({"every": "1d"}, [0.178, 0.04], [1, 1 / 3], 0.1435),
        ({"every": "1s"}, [0.166, 0.04], [1, 1 / 3], 0.1345),
        ({"before_first": "uniform"}, [0.166, 0.0925], [1, 0.4], 0.145),
        ({"at": "24h"}, [0.01], [1], 0.01),
    ],
)
def test_the_timing_table(options, scores, weights, score):
    cells = bk.score(TIMED, per_question=True, **options)
    assert cells.rows["score"].to_list() == approx(scores)
    assert cells.rows["weight"].to_list() == approx(weights)
    assert row(TIMED, **options)["score"] == approx(score)
    assert cells.counts.excluded["late"] == 1


def test_the_default_timing_names_the_other_choice():
    result = bk.score(TIMED)
    assert result.protocol.timing == "answers"
    assert "0.145000" in next(n.message for n in result.notes if n.code == "other_timing")
    assert result.rows["time_coverage"][0] == approx((1 + 3 / 4) / 2)


def test_a_question_with_no_end_runs_to_its_last_forecast():
    data = {
        "question": "q",
        "time": [day(0.5), day(3.5), day(4.5)],
        "p": [0.5, 0.9, 0.1],
        "outcome": 1,
    }
    result = bk.score(pl.DataFrame(data), every="continuous")
    assert result.rows["score"][0] == approx((3 * 0.25 + 0.01) / 4)
    assert "last forecast" in str(result.protocol)
    dates = pl.DataFrame(data | {"time": ["2025-01-01", "2025-01-04", "2025-01-05"]})
    assert row(dates, every="continuous")["score"] == approx((3 * 0.25 + 0.01 + 0.81) / 5)
    assert row(pl.DataFrame(data).head(1), every="continuous")["score"] == 0.25


def test_checkpoints_from_the_resolution_say_that_they_can_leak():
    assert "anchored_on_resolution" in codes(bk.score(TIMED.drop("closes"), at="1d"))
    assert "anchored_on_resolution" not in codes(bk.score(TIMED, at="1d"))


def test_a_market_by_category_a_day_before_the_close():
    rows = [
        ("a", "sport", 0, 0.5, 0.5, 1),
        ("a", "sport", 8, 0.8, 0.6, 1),
        ("a", "sport", 9.5, 0.99, 0.99, 1),
        ("b", "sport", 2, 0.3, 0.5, 0),
        ("c", "politics", 1, 0.6, 0.9, 1),
        ("d", "politics", 9.5, 0.1, 0.1, 0),
    ]
    table = pl.DataFrame(
        rows, ["question", "category", "time", "p", "market", "outcome"], orient="row", strict=False
    )
    table = table.with_columns(
        time=pl.Series([day(r[2]) for r in rows]), opens=day(0), closes=day(10)
    )
    result = bk.score(table, at="24h", reference="market", by="category")
    assert result.rows.select("category", "score", "skill", "n", "coverage").rows() == [
        ("politics", approx(0.16), approx(1 - 0.16 / 0.01), 1, 0.5),
        ("sport", approx(0.065), approx(1 - 0.13 / 0.41), 2, 1.0),
    ]
    assert result.protocol.reference_label == "supplied"


def test_every_row_is_counted_once():
    table = pl.DataFrame(
        [
            ("a", day(1), "0.7", "yes"),
            ("a", day(1), "0.8", "yes"),
            ("a", day(11), "1", "yes"),
            ("b", day(1), "0.7", None),
            ("c", day(1), "0.7", "void"),
            ("d", day(1), "soon", "no"),
            ("e", day(1), None, "no"),
        ],
        ["question", "time", "p", "outcome"],
        orient="row",
    ).with_columns(closes=day(10))
    result = bk.score(table, skip_invalid=True)
    reasons = ["annulled", "blank", "invalid", "late", "replaced", "unresolved"]
    assert result.to_dict()["counts"] == {
        "rows_read": 7,
        "rows_used": 1,
        "excluded": dict.fromkeys(reasons, 1),
    }
    assert result.rows["score"][0] == approx(0.04)


def test_a_question_that_closes_before_it_opens_is_left_out_and_noted():
    result = bk.score(TIMED.with_columns(closes=pl.Series([day(10)] * 3 + [day(-1)])))
    assert result.counts.excluded["closes_before_opens"] == 1
    assert "closes_before_opens" in codes(result)


def test_repeats_without_times_need_a_choice():
    data = {"question": ["a", "a"], "p": [0.5, 0.9], "outcome": [1, 1]}
    with pytest.raises(bk.InputError, match="--at first or --at last"):
        bk.score(data)
    assert (row(data, at="first")["score"], row(data, at="last")["score"]) == approx((0.25, 0.01))


def test_skill_is_undefined_against_a_perfect_reference():
    result = bk.score({"p": [0.9, 0.8], "outcome": [1, 1]})
    assert result.rows.select("skill", "skill_low", "skill_high").row(0) == (None, None, None)
    assert "skill_undefined" in codes(result)
    assert "same outcome" in result.verdict


def test_the_log_rule_is_infinite_unless_floored():
    data = {"p": [0.0, 0.5], "outcome": [1, 0]}
    assert (
        json.loads(json.dumps(bk.score(data, rule="log").to_dict(), allow_nan=False))["rows"][0][
            "score"
        ]
        == "inf"
    )
    assert row(data, rule="log", floor=0.01)["score"] == approx(2.649159)
    assert row(data | {"weight": [0, 1]}, rule="log")["score"] == approx(math.log(2))


@pytest.mark.parametrize(
    ("weight", "expected"), [([1, 1, 0, 1], 0.14 / 3), ([1e308] * 4, 0.075), ([1e-300] * 4, 0.075)]
)
def test_extreme_weights(weight, expected):
    card = row({"p": [0.9, 0.2, 0.6, 0.3], "outcome": [1, 0, 1, 0], "weight": weight})
    assert card["score"] == approx(expected)
    assert card["low"] < card["score"] < card["high"]
    assert card["skill_low"] < card["skill"] < card["skill_high"]


def test_a_cluster_is_one_piece_of_evidence():
    data = {"p": [0.7, 0.4, 0.6, 0.3], "outcome": [1, 0, 1, 0]}
    copies = {name: values * 5 for name, values in data.items()} | {"cluster": list("abcd") * 5}
    once, five_times = row(data), row(copies)
    figures = ["score", "low", "high", "effective_n", "skill_low", "skill_high"]
    assert [five_times[name] for name in figures] == approx([once[name] for name in figures])
    assert five_times["n"] == 20


PAIR = pl.DataFrame(
    {
        "question": ["q1", "q2", "q1"],
        "forecaster": ["A", "A", "B"],
        "p": [0.9, 0.5, 0.8],
        "outcome": 1,
        "resolves": [day(0), day(100), day(0)],
    }
)


def test_pooling_counts_questions_not_forecasters_as_evidence():
    card = row(PAIR, pooled=True)
    assert (card["score"], card["n"], card["cells"], card["effective_n"]) == approx(
        (0.1, 2, 3, 1.8)
    )


def test_showing_one_forecaster_keeps_the_crowd_and_the_coverage():
    result = bk.score(PAIR, forecaster="b", reference="crowd")
    assert result.rows.select("forecaster", "coverage", "reference_score").rows() == [
        ("B", 0.5, approx(0.15**2))
    ]
    assert result.counts.excluded == {"other_forecaster": 2}


@pytest.mark.parametrize(
    ("period", "labels"),
    [("month", ["2025-01", "2025-04"]), ("quarter", ["2025-Q1", "2025-Q2"]), ("year", ["2025"])],
)
def test_grouping_by_period_of_resolution(period, labels):
    assert bk.score(PAIR, by=period, pooled=True).rows[period].to_list() == labels


def test_a_column_that_varies_within_a_question_splits_the_forecaster():
    data = {"question": ["q", "q"], "version": ["10", "9"], "p": [0.9, 0.5], "outcome": [1, 1]}
    rows = bk.score(data, by="version").rows
    assert rows.select("version", "score").rows() == [("9", 0.25), ("10", approx(0.01))]


def test_a_reference_in_a_later_row_is_not_carried_back():
    table = TIMED.filter(question="Q1").with_columns(market=pl.Series([None, 0.8, None]))
    card = row(table, reference="market")
    assert (card["matched_score"], card["reference_score"]) == approx((0.01, 0.04))


def test_nothing_resolved_is_an_empty_result():
    result = bk.score(pl.DataFrame({"p": [0.5], "outcome": pl.Series([None], dtype=pl.String)}))
    assert result.rows.is_empty()
    assert result.counts.excluded == {"unresolved": 1}
    assert "Nothing to score" in repr(result)


@pytest.mark.parametrize(
    ("options", "remedy"),
    [
        ({"at": "soon"}, "24h"),
        ({"at": "24"}, "24h"),
        ({"anchor": "resolves"}, "--at 24h"),
        ({"at": "150%"}, "50%"),
        ({"at": "1d", "every": "1d"}, "one of them"),
        ({"every": "0d"}, "above zero"),
        ({"reference": "nobody"}, "a column"),
        ({"reference": 30}, "30%"),
        ({"by": "colour"}, "not a column"),
        ({"rule": "log", "scale": "0-2"}, "--rule brier"),
        ({"rule": "wis"}, "does not suit"),
        ({"floor": 2, "rule": "log"}, "up to 0.5"),
        ({"refrence": "crowd"}, "Did you mean reference"),
        ({"forecaster": "x"}, "--col forecaster"),
    ],
)
def test_bad_options_name_the_remedy(options, remedy):
    with pytest.raises(bk.UsageError, match=remedy):
        bk.score(TIMED, **options)


def test_a_market_that_moves_does_not_make_one_forecast_a_standing_one():
    market = TIMED.filter(question="Q1").with_columns(forecaster=pl.lit("market"))
    mine = market.head(1).with_columns(forecaster=pl.lit("me"), p=0.6)
    result = bk.score(pl.concat([mine, market]), reference="market")
    assert result.rows.select("matched_score", "reference_score").row(1) == approx((0.16, 0.25))
    assert "36% less error than market" in result.verdict


def test_the_reference_is_not_pooled_with_the_others():
    card = row(PAIR, reference="B", pooled=True)
    assert (card["score"], card["cells"], card["skill"]) == approx((0.13, 2, 1 - 0.01 / 0.04))


def test_the_words_say_what_was_understood():
    assert "3 minutes before it resolved" in str(bk.score(TIMED.drop("closes"), at="3m").protocol)


@pytest.mark.parametrize("reference", ["0.5,0.3,0.3", "0.3"])
def test_a_reference_that_fits_no_question_is_refused(reference):
    with pytest.raises(bk.UsageError, match="fits no question"):
        bk.score(THREE, reference=reference)


@pytest.mark.parametrize(
    ("made", "expected"),
    [({"p": [0.9]}, (0.01 + 0.25) / 2), ({"p": [0.9], "time": [day(0)]}, 0.13)],
)
def test_questions_that_nobody_answered_are_filled_and_noted(made, expected):
    made, asked = (
        pl.DataFrame({"question": ["a"]} | made),
        {"question": ["a", "b"], "outcome": [1, 0]},
    )
    assert "unanswered_questions" in codes(bk.score(made, questions=asked))
    assert row(made, questions=asked, before_first="uniform")["score"] == approx(expected)


def test_a_tight_interval_around_no_skill_is_a_tie():
    result = bk.score({"p": [0.501] * 400, "outcome": [0, 1] * 200}, reference="uniform")
    assert "as well as equal chances, to within 1%" in result.verdict


def test_a_list_of_chances_needs_the_order_of_the_options():
    rows = [
        {"question": "q", "option": o, "p": p, "outcome": "z"}
        for o, p in zip("zam", [0.6, 0.1, 0.3], strict=True)
    ]
    with pytest.raises(bk.UsageError, match="--options"):
        bk.score(rows, reference="0.5,0.2,0.3")
    assert row(rows, reference="0.5,0.2,0.3", options="z,a,m")["reference_score"] == approx(0.38)


def test_lengths_may_be_timedeltas_and_small_scores_keep_their_digits():
    assert row(TIMED, at=timedelta(hours=24))["score"] == approx(0.01)
    assert "1e-06" in repr(bk.score({"p": [0.001], "outcome": [0]}))


def test_forecasts_with_no_times_are_not_set_against_opening_prices():
    market = TIMED.filter(question="Q1").with_columns(forecaster=pl.lit("market"))
    both = pl.concat(
        [market.head(1).with_columns(forecaster=pl.lit("me"), time=None, p=0.6), market],
        how="vertical_relaxed",
    )
    with pytest.raises(bk.UsageError, match="'me' have no times"):
        bk.score(both, reference="market")
    assert row(both, reference="market", at="1d", forecaster="me")["reference_score"] == approx(
        0.01
    )


def test_a_reference_column_in_percent_says_so():
    result = bk.score({"p": [0.7, 0.2], "market": [60, 1], "outcome": [1, 0]}, reference="market")
    assert result.rows["reference_score"][0] == approx((0.16 + 0.0001) / 2)
    assert "read as percent" in str(result.protocol)


def test_a_pickled_result_keeps_the_buckets_that_were_not_yet_worked_out():
    result = pickle.loads(pickle.dumps(bk.score([0, 1, 1, 1], [0.15, 0.15, 0.85, 0.85])))
    buckets = result.details["buckets"].select("n", "observed").rows()
    assert buckets == [(2, 0.5), (2, 1.0)]
