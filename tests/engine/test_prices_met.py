"""A forecast meets a price that is no older than it, and that is for the same side."""

import polars as pl
import pytest
from pytest import approx

import brierkit as bk

# The news comes during 5 January, and the copier then repeats the price.
PRICES = [("2025-01-01 10:00", 0.3), ("2025-01-05 15:00", 0.9), ("2025-01-07 09:00", 0.95)]


def copied(made="2025-01-05", prices=PRICES, **columns):
    rows = [("market", *price) for price in prices] + [("copier", made, 0.9)]
    table = pl.DataFrame(rows, ["forecaster", "time", "p"], orient="row")
    facts = {"question": "q", "outcome": "yes"} | columns
    return table.with_columns(**{name: pl.lit(value) for name, value in facts.items()})


def price_met(log, **options):
    result = bk.score(log, reference="market", forecaster="copier", **options)
    return 1 - result.rows["reference_score"][0] ** 0.5


@pytest.mark.parametrize("timezone", ["UTC", "Asia/Kathmandu", "America/New_York"])
def test_copying_the_days_price_does_not_beat_the_market(timezone):
    assert price_met(copied(), timezone=timezone) == approx(0.9)
    for pair in (["copier", "market"], ["market", "copier"]):
        result = bk.compare(copied(), *pair, timezone=timezone)
        assert result.rows["difference"][0] == approx(0)
        assert "dated_forecasts" in [note.code for note in result.notes]


def test_a_time_of_day_is_taken_as_given():
    assert price_met(copied("2025-01-05 09:00")) == approx(0.3)


def test_a_price_after_the_end_does_not_make_the_forecast_late():
    assert price_met(copied(resolves="2025-01-05 12:00")) == approx(0.3)


def test_midnight_is_a_time_for_someone_who_gives_times():
    log = pl.concat([copied("2025-01-05 00:00"), copied("2025-01-05 09:00", question="other")])
    assert price_met(log) == approx(0.3)


def test_the_next_days_price_is_never_taken():
    prices = [*PRICES[:1], ("2025-01-06 00:00", 0.9)]
    assert price_met(copied(prices=prices)) == approx(0.3)


@pytest.mark.parametrize("timezone", ["UTC", "Asia/Kathmandu"])
def test_dates_meet_the_last_price_on_disk_and_when_tidied(timezone, tmp_path):
    pl.concat([copied(question=f"q{n}") for n in range(9)]).write_csv(path := tmp_path / "log.csv")
    assert price_met(path, rows_in_memory=10, timezone=timezone) == approx(0.9)
    bk.tidy(path, tmp_path / "tidy", timezone=timezone)
    assert price_met(tmp_path / "tidy") == approx(0.9)


def test_a_plan_of_format_1_keeps_a_date_at_its_days_start(tmp_path):
    bk.freeze(copied(), path := tmp_path / "plan.toml", reference="market", at="first")
    scores = []
    for number in (2, 1):
        path.write_text(path.read_text().replace("format = 2", f"format = {number}"))
        scores.append(bk.score(copied(), plan=path, forecaster="copier").rows["reference_score"][0])
    assert scores == approx([0.01, 0.49])


@pytest.mark.parametrize("form", ["table", "tidy", "on disk"])
def test_a_reference_beside_picks_is_asked_about(form, tmp_path):
    log = {"side": ["yes", "no", "no"], "confidence": [0.7, 0.8, 0.7], "price": [0.5, 0.75, 0.6]}
    path = tmp_path / "log.csv"
    pl.DataFrame(log | {"question": [*"abc"], "outcome": ["yes", "no", "yes"]}).write_csv(path)
    options = {"rows_in_memory": 1} if form == "on disk" else {}
    if form == "tidy":
        bk.tidy(path, path := tmp_path / "tidy")
    name = "p" if form == "tidy" else "confidence"
    with pytest.raises(bk.UsageError, match="or of each row's pick"):
        bk.score(path, reference="price", **options)
    with pytest.raises(bk.UsageError, match="or of each row's pick"):
        bk.compare(path, name, "price", **options)
    expected = {"pick": (0.25 + 0.0625 + 0.36) / 3, "yes": (0.25 + 0.5625 + 0.16) / 3}
    for whose, score in expected.items():
        card = bk.score(path, reference="price", price_of=whose, **options).rows
        pair = bk.compare(path, name, "price", price_of=whose, **options).rows
        assert card["reference_score"][0] == pair["score_b"][0] == approx(score)
