import shutil
from datetime import UTC, datetime, timedelta
from pathlib import Path

import polars as pl
import pytest

START = datetime(2025, 1, 1, tzinfo=UTC)


@pytest.fixture
def exports(tmp_path):
    """A copy of the small, synthetic exports, which a test may alter."""
    return Path(shutil.copytree(Path(__file__).with_name("exports"), tmp_path / "exports"))


@pytest.fixture(scope="session")
def question():
    """A table of one question from (forecaster, day, p) or (forecaster, day, p, until day)."""

    def build(*forecasts, outcome=1, name="q", opens=0, closes=10, resolves=None, **facts):
        def day(number):
            return None if number is None else START + timedelta(days=number)

        dates = {"opens": day(opens), "closes": day(closes), "resolves": day(resolves)}
        rows = [
            {"question": name, "forecaster": who, "time": day(time), "outcome": outcome}
            | {"probabilities" if isinstance(p, list) else "p": p}
            | {"until": day(until[0]) if until else None, **dates, **facts}
            for who, time, p, *until in forecasts
        ]
        times = dict.fromkeys(["until", *dates], pl.Datetime("us", "UTC"))
        return pl.DataFrame(rows, schema_overrides=times)

    return build


@pytest.fixture(scope="session")
def altered():
    def alter(path, old, new):
        text = path.read_text("utf-8")
        assert old in text
        path.write_text(text.replace(old, new), "utf-8")

    return alter
