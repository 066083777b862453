import math

import pytest

from brierkit.rules import cases


@pytest.fixture(params=["numpy", "compiled"])
def route(request, monkeypatch):
    """Force every formula down one route, in blocks so small that a test spans many, on threads."""
    monkeypatch.setattr(cases, "BLOCK", 64)
    monkeypatch.setattr(cases, "THREAD_SECONDS", 0)
    monkeypatch.setattr(cases, "LOOPS", {})
    monkeypatch.setattr(cases, "LOOP_SECONDS", math.inf)
    monkeypatch.setattr(cases, "NUMBA_SECONDS", math.inf)
    if request.param == "compiled":
        from brierkit.rules.compiled import compiled

        class Always:
            get = staticmethod(compiled)

        monkeypatch.setattr(cases, "LOOPS", Always)
