"""Whether one forecaster adds to another, against a peer's regression and `compare`."""

from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy import optimize, special, stats

import brierkit as bk
from brierkit.analyses.combination import pair

EXAMPLES = Path(__file__).parents[2] / "examples"


def signals(seed, size, worth_of_a, confidence_of_b=1.0):
    """A and B each see one part of the truth."""
    random = np.random.default_rng(seed)
    a, b = random.normal(0, 1.2, (2, size))
    y = random.random(size) < special.expit(worth_of_a * a + b)
    return y, {"A": special.expit(a), "B": special.expit(confidence_of_b * b)}


def row_of(*arguments, **options):
    return bk.combine(*arguments, pair=["A", "B"], **options).rows.row(0, named=True)


def test_the_weights_are_a_logistic_regression_with_the_clusters_sandwich():
    from sklearn.linear_model import LogisticRegression

    y, models = signals(0, 300, 0.7)
    cluster = np.arange(300) // 5
    row = row_of(y, models, clusters=cluster)
    x = special.logit(np.column_stack(list(models.values())))
    peer = LogisticRegression(C=1e9, tol=1e-9).fit(x, y)
    assert [row["weight_a"], row["weight_b"]] == pytest.approx(peer.coef_[0], abs=1e-3)

    fitted, x = peer.predict_proba(x)[:, 1], np.column_stack([x, np.ones(300)])
    bread = np.linalg.inv(x.T @ (x * (fitted * (1 - fitted))[:, None]))
    sums = (x * (y - fitted)[:, None]).reshape(60, 5, 3).sum(axis=1)
    variance = np.maximum(np.diag(bread @ sums.T @ sums @ bread) * 60 / 59, np.diag(bread))
    margins = [row[f"weight_{side}_high"] - row[f"weight_{side}"] for side in "ab"]
    assert margins == pytest.approx(stats.t.ppf(0.975, 59) * np.sqrt(variance[:2]), rel=2e-3)


def test_with_options_the_weights_maximise_the_likelihood():
    random = np.random.default_rng(1)
    a, b = random.normal(0, 1, (2, 400, 3))
    y = (0.8 * a + b + random.gumbel(size=a.shape)).argmax(axis=1)
    row = row_of(y, {"A": special.softmax(a, axis=1), "B": special.softmax(b, axis=1)})

    def loss(w):
        return -special.log_softmax(w[0] * a + w[1] * b, axis=1)[np.arange(400), y].sum()

    best = optimize.minimize(loss, [0, 1]).x
    assert [row["weight_a"], row["weight_b"]] == pytest.approx(best, abs=1e-3)
    assert row["gain_low"] > 0


def test_a_real_signal_is_found():
    result = bk.combine(*signals(2, 1000, 1), pair=["A", "B"])
    assert result.verdict.startswith("A adds to B")
    assert result.plot().title == "Does A add to B?"


def test_the_weight_finds_a_signal_long_before_the_gain_does():
    result = bk.combine(*signals(0, 150, 0.5), pair=["A", "B"])
    assert result.rows["gain_low"][0] < 0 < result.rows["weight_a_low"][0]
    assert result.verdict.startswith("A seems to know something that B does not")


@pytest.mark.parametrize("days_open", [1, 100])
def test_random_folds_on_dated_questions_are_noted(days_open):
    y, models = signals(7, 60, 1)
    opens = np.datetime64("2025-01-01") + np.arange(60)
    table = {"question": range(60), "opens": opens, "resolves": opens + days_open, "outcome": y}
    table = pl.DataFrame(table).with_columns(p=models["A"], market=models["B"])
    codes = [note.code for note in bk.combine(table, pair=["p", "market"]).notes]
    assert ("dates_give_no_order" in codes) == (days_open == 100)


def test_long_histories_are_sampled_to_fit_in_memory(monkeypatch):
    y, models = signals(8, 100, 1)
    side, question, hour = np.indices((2, 100, 60)).reshape(3, -1)
    drift = np.random.default_rng(0).normal(0, 0.1, (2, 100, 60)).cumsum(axis=2)
    p = special.expit(special.logit(list(models.values()))[..., None] + drift).ravel()
    start = np.datetime64("2025-01-01T00", "us")
    table = pl.DataFrame({"question": question, "p": p, "outcome": y[question]}).with_columns(
        forecaster=pl.Series(["A", "B"]).gather(side),
        time=start + hour * np.timedelta64(1, "h"),
        closes=datetime(2025, 1, 3, 12),
    )
    whole, sizes, fit = row_of(table), [], pair.fit_with_errors
    monkeypatch.setattr(pair, "HELD_PAIRS", 1000)
    monkeypatch.setattr(pair, "fit_with_errors", lambda s: sizes.append(s[0].y.size) or fit(s))
    sampled = bk.combine(table, pair=["A", "B"])
    assert sizes == [1000]
    assert "moments_sampled" in [note.code for note in sampled.notes]
    assert sampled.rows["score_b"][0] == pytest.approx(whole["score_b"], abs=0.003)
    assert sampled.rows["weight_a"][0] == pytest.approx(whole["weight_a"], abs=0.03)


def test_mending_the_calibration_of_b_is_not_credited_to_a():
    row = row_of(*signals(3, 3000, 0, confidence_of_b=3))
    assert row["combined_score"] < row["score_b"] - 0.02
    assert row["gain_low"] < 0 < row["gain_high"]


def test_a_gain_is_seldom_claimed_where_a_adds_nothing():
    y, models = signals(4, 60 * 80, 0)
    rows = bk.combine(y, models, pair=["A", "B"], by=np.arange(len(y)) // 80).rows
    assert rows.height == 60
    assert (rows["gain_low"] > 0).mean() <= 0.05


@pytest.mark.parametrize("options", [{}, {"at": "first"}, {"at": "7d"}, {"rule": "log"}])
def test_b_is_timed_and_weighted_as_compare_does(options, monkeypatch):
    monkeypatch.setattr(pair, "question_timeline", lambda prepared: None)  # so that all are judged
    source = {"source": EXAMPLES / "forecasts.csv", "questions": EXAMPLES / "questions.csv"}
    options = options | source | {"pair": ["entrant-01", "entrant-02"]}
    found, compared = bk.combine(**options), bk.compare(**options)
    for column in ("n", "score_b"):
        assert found.rows[column][0] == pytest.approx(compared.rows[column][0])
    assert found.counts == compared.counts


def test_one_side_may_be_a_column():
    y, models = signals(5, 200, 1)
    table = {"question": range(200), "p": models["A"], "market": models["B"], "outcome": y}
    row = bk.combine(pl.DataFrame(table), pair=["p", "market"]).rows.row(0, named=True)
    assert row["weight_a"] == pytest.approx(row_of(y, models)["weight_a"])


def test_an_outcome_moves_no_forecast_made_before_it_was_known(monkeypatch):
    y, models = signals(6, 60, 1)
    days = [datetime(2025, 1, 1) + timedelta(days=day) for day in range(70)]
    table = pl.DataFrame({"question": range(60), "opens": days[:60], "resolves": days[10:]})
    table = table.with_columns(p=models["A"], market=models["B"])
    seen, held_out = [], pair._Regression.held_out

    def spy(self):
        found = held_out(self)
        seen.append(found[0][:, 0, np.argsort(self.question)])
        return found

    monkeypatch.setattr(pair._Regression, "held_out", spy)
    for outcome in (y, y ^ (np.arange(60) == 25)):
        bk.combine(table.with_columns(outcome=outcome), pair=["p", "market"])
    moved = (seen[0] != seen[1]).any(axis=0)
    assert not moved[:36].any()
    assert moved[-6:].all()


@pytest.mark.parametrize(
    ("y", "a", "b"),
    [
        ([1], [0.7], [0.6]),
        ([1, 1, 0, 0] * 5, [0.9, 0.8, 0.1, 0.2] * 5, [0.5, 0.4, 0.6, 0.3] * 5),  # A separates them
        ([1, 0, 0, 1] * 5, [0.9, 0.8, 0.1, 0.2] * 5, [0.9, 0.8, 0.1, 0.2] * 5),  # a copy
        ([1] * 20, [0.9, 0.8, 0.0, 1.0] * 5, [0.5, 0.4, 0.6, 0.3] * 5),
    ],
)
def test_a_weight_that_the_data_cannot_settle_is_left_blank(y, a, b):
    result = bk.combine(y, {"A": a, "B": b}, pair=["A", "B"])
    assert result.rows.select("weight_a", "weight_a_low").row(0) == (None, None)
    assert result.verdict in result.to_text().replace("\n", " ")


def test_a_blend_that_did_worse_is_said_to_whatever_the_weight():
    """A was right until the market overtook it, so fits to earlier outcomes mislead."""
    y, models = signals(3, 2000, 0)
    models["A"][:200] = np.where(y[:200], 0.999, 0.001)
    models["A"][200:] = np.random.default_rng(0).uniform(0.1, 0.9, 1800)
    day = [datetime(2020, 1, 1) + timedelta(days=n) for n in range(2000)]
    table = {"time": day, "p": models["A"], "market": models["B"], "outcome": y}
    result = bk.combine(table, pair=["p", "market"])
    assert result.rows["gain_high"][0] < 0 < result.rows["weight_a_low"][0]
    assert result.verdict.startswith("p is not shown to add to market")
    assert "a blend did worse than market alone" in result.verdict


def test_the_verdict_says_when_most_forecasts_are_unused_updates():
    y, models = signals(0, 120, 1)
    table = {
        "question": np.arange(120) % 40,
        "time": [datetime(2020, 1, 1) + timedelta(days=n) for n in range(120)],
        "p": models["A"],
        "market": models["B"],
        "outcome": np.tile(y[:40], 3),
    }
    assert "rests on early forecasts" in bk.combine(table, pair=["p", "market"]).verdict
