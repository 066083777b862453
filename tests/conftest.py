from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from brierkit.api.wording import keeping_flags

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=40,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

SHARED_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


@pytest.fixture(scope="session", autouse=True)
def messages_as_written():
    """Tests see the flags that the source writes. `test_wording.py` covers their Python form."""
    with keeping_flags():
        yield


@pytest.fixture(scope="session")
def shared():
    """The folder of real forecasts that lies beside the checkout."""
    if not SHARED_DATA.is_dir():
        pytest.skip("needs ../shared/data, whose files carry no licence to ship")
    return SHARED_DATA
