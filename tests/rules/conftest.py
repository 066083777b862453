import math

import pytest

from brierkit.rules import cases


@pytest.fixture(params=["numpy", "compiled"])
def route(request, monkeypatch):
    """Force every formula down one route, in blocks so small that a test spans many, on threads."""
    monkeypatch.setattr(cases, "BLOCK", 64)
    monkeypatch.setattr(cases, "THREAD_SECONDS", 0)
    monkeypatch.setattr(cases, "COMPILE_CASES", 0 if request.param == "compiled" else math.inf)
