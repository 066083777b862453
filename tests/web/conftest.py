import pytest
from serving import hosting

from brierkit.web.app import create_app


@pytest.fixture(scope="session")
def client():
    with hosting(create_app()) as client:
        yield client
