"""Where an event takes several rows, no verdict calls each row a question."""

from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest

import brierkit as bk


def races(count):
    """Two candidates in each state, forecast on five days: ten rows for each event."""
    rng = np.random.default_rng(0)
    rows = []
    for state in range(count):
        chance = rng.uniform(0.05, 0.95)
        won = bool(rng.random() < chance)
        for day in range(5):
            p = round(float(np.clip(chance + rng.normal(0, 0.02), 0.01, 0.99)), 3)
            shared = {"state": f"S{state}", "forecast_date": date(2022, 10, 1) + timedelta(day)}
            rows.append(shared | {"candidate": f"A{state}", "p": p, "outcome": won})
            rows.append(shared | {"candidate": f"B{state}", "p": 1 - p, "outcome": not won})
    return pl.DataFrame(rows)


@pytest.mark.parametrize("analysis", [bk.score, bk.calibration, bk.value])
def test_rows_are_forecasts_of_events(analysis):
    result = analysis(races(40))
    assert "400 forecasts of 40 events" in result.verdict
    assert "400 forecasts are of 40 events (state)" in result.protocol.words["evidence"]
    assert "Questions" not in repr(result)


def test_it_is_events_that_are_too_few():
    assert "too few events" in bk.calibration(races(6)).verdict.lower()


def test_questions_with_ids_stay_questions():
    table = races(40).select("p", "outcome", cluster="state", question=pl.int_range(400))
    assert "400 questions in 40 clusters" in bk.score(table).verdict


def test_the_governors(shared):
    verdict = bk.score(shared / "fivethirtyeight" / "governors_elections.csv.gz").verdict
    assert verdict.endswith("on 19,831 forecasts of 109 events.")
