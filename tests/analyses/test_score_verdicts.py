"""What the scorecard concludes, and the intervals of skill on numbers that it rests on."""

import numpy as np
import polars as pl
import pytest
from pytest import approx
from scipy import stats

import brierkit as bk
from brierkit.analyses.calls import calls
from brierkit.analyses.scorecard import Scorecard
from brierkit.engine import prepare
from brierkit.views.documents.score import signed_skill

CLAIMS = {"p": [0.9] * 200, "outcome": [1] * 160 + [0] * 40}


def errors(**forecasters):
    """Medians that miss by these amounts, which are then their scores."""
    return pl.concat(
        pl.DataFrame({"question": range(len(misses)), "value": np.array(misses, float)}).select(
            pl.all(), forecaster=pl.lit(name), quantile=0.5, outcome=0.0
        )
        for name, misses in forecasters.items()
    )


def skill(source, name, **options):
    rows = bk.score(source, **options).rows.filter(forecaster=name)
    return rows.select("skill", "skill_low", "skill_high").row(0)


def test_half_the_error_every_time_is_clearly_skill():
    misses = np.tile([1, 2, 3, 5, 8, 13, 21, 34, 55, 500], 4)
    table = errors(base=misses, rival=misses / 2)
    assert skill(table, "rival", reference="base") == approx((0.5, 0.5, 0.5))
    assert skill(table, "base", reference="base") == (0, 0, 0)
    assert "beat base, with 50% less error" in bk.score(table, reference="base").verdict


@pytest.mark.parametrize("series", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_the_limits_of_numeric_skill_are_where_compare_stops_deciding(seed, series):
    rng = np.random.default_rng(seed)
    own, base = rng.lognormal(0, 0.6, 80) * rng.exponential(size=(2, 80)) * [[0.8], [1]]
    _, *limits = skill(errors(a=own, b=base), "a", reference="b", series=series)
    for limit, side in zip(limits, ("high", "low"), strict=True):
        paired = bk.compare(errors(a=own, b=(1 - limit) * base), series=series)
        assert paired.rows[side][0] == approx(0, abs=1e-8)


def test_numeric_skill_has_no_lower_limit_on_one_question():
    assert skill(errors(a=[1], b=[4]), "a", reference="b") == (0.75, -np.inf, 1)


def test_scoringutils_skill_agrees_with_compare(shared):
    path, base = shared / "scoringutils/example_quantile.csv.gz", "EuroCOVIDhub-baseline"
    data = bk.read(path, where="target_type=Cases")
    assert skill(data, base, reference=base) == (0, 0, 0)
    _, low, _ = skill(data, "EuroCOVIDhub-ensemble", reference=base)
    paired = bk.compare(data, pair=("EuroCOVIDhub-ensemble", base)).rows
    assert (low > 0) == (paired["verdict"][0] == "a")


def test_a_log_of_claims_is_set_against_a_coin_too():
    # 0.17, against 0.16 for always saying 80% and 0.25 for a coin.
    verdict = bk.score(CLAIMS).verdict
    assert "6% more error" in verdict and "base rate" in verdict
    assert verdict.endswith("They did beat a coin, with 32% less error.")
    pair = pl.concat(
        pl.DataFrame(CLAIMS).with_row_index("id").with_columns(model=n) for n in (1, 2)
    )
    both = bk.score(pair, columns={"question": "id", "forecaster": "model"})
    assert both.verdict.endswith("Against a coin, 2 clearly did better.")


def test_a_wrong_call_is_never_a_best_one():
    # Each miss at 60% gains more on the base rate of 80% than any hit does.
    log = {"p": [0.6] * 10 + [0.95] * 40, "outcome": [0] * 10 + [1] * 40}
    prepared = prepare(bk.read(log), bk.Protocol())
    best = calls(Scorecard.of(prepared, prepared.cells())).rows.filter(call="best")
    assert best["outcome"].to_list() == ["yes"] * 5


def test_quoting_the_rates_of_categories_is_no_skill_within_them():
    rates = np.repeat([0.2, 0.75], 200)
    table = pl.DataFrame(
        {"category": np.repeat(["sport", "law"], 200), "p": rates}
        | {"outcome": np.tile(np.arange(200), 2) < 200 * rates}
    )
    verdict = bk.score(table).verdict
    assert verdict.startswith("These forecasts beat the base rate, with 30% less error")
    assert "Within each category they showed no clear skill" in verdict
    informed = table.with_columns(p=0.1 + 0.8 * pl.col("outcome"))
    assert "Within" not in bk.score(informed).verdict


def test_too_few_is_said_only_where_that_is_the_cause():
    rng = np.random.default_rng(3)
    p = stats.beta.rvs(2, 2, size=30_000, random_state=rng)
    table = pl.DataFrame(
        {"p": p, "outcome": rng.random(30_000) < p, "batch": np.arange(30_000) % 3}
    )
    clustered = bk.score(table, columns={"cluster": "batch"}).verdict
    assert "30,000 forecasts in 3 clusters: too few clusters" in clustered
    assert "12 questions: too few questions" in bk.score(table.head(12)).verdict
    # Twice as bold as the truth gains as much as it loses.
    bold = {
        "p": np.repeat([0.1, 0.9], 1_000),
        "outcome": np.arange(2_000) % 10 < np.repeat([3, 7], 1_000),
    }
    assert bk.score(bold).verdict.endswith("on 2,000 questions: no clear difference.")


def test_a_limit_near_zero_keeps_its_sign():
    assert [signed_skill(x) for x in (-0.0034, 0.0034, 0.0, -0.25)] == [
        "-0.003",
        "+0.003",
        "+0.00",
        "-0.25",
    ]


@pytest.mark.parametrize("names", [["me"], ["me", "you"]])
def test_skill_stands_beside_the_number_of_matched_questions(names):
    rows = [
        {"question": n, "forecaster": name, "p": 0.6, "outcome": n % 2}
        | {"market": 0.5 if n < 57 else None}
        for n in range(148)
        for name in names
    ]
    shown = " ".join(repr(bk.score(rows, reference="market")).split())
    assert " on 57 questions (95%" in shown if len(names) == 1 else "Matched N" in shown


def test_a_base_rate_that_rules_options_out_still_gives_a_verdict():
    p = np.random.default_rng(0).dirichlet(np.ones(12), 2)
    result = bk.score([1, 5], p, rule="log")
    row = result.rows.row(0, named=True)
    assert row["skill_low"] <= row["skill"] <= row["skill_high"] <= 1
    assert "too few" in result.verdict
