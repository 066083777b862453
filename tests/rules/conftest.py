import math

import pytest

from brierkit.rules import runner


@pytest.fixture(params=["numpy", "compiled"])
def route(request, monkeypatch):
    """Force every formula down one route, in blocks so small that a test spans many, on threads."""
    monkeypatch.setattr(runner, "BLOCK", 128)
    monkeypatch.setattr(runner, "THREAD_SECONDS", 0)
    monkeypatch.setattr(runner, "COMPILE_CASES", 0 if request.param == "compiled" else math.inf)
