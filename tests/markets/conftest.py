import socket

import pytest
from venues import Venues, stocked

import brierkit as bk
from brierkit.markets import client


@pytest.fixture(autouse=True)
def loopback_only(monkeypatch):
    """Whatever a test does, no other host is even looked up."""
    look_up = socket.getaddrinfo

    def guarded(host, *arguments, **options):
        if host != "127.0.0.1":
            pytest.fail(f"a test addressed {host}")
        return look_up(host, *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", guarded)
    monkeypatch.setattr(client, "FIRST_PAUSE", 0.002)


@pytest.fixture
def server():
    venues = stocked(Venues())
    yield venues
    venues.close()


@pytest.fixture
def fetch(server, tmp_path):
    """`bk.fetch`, tied to the loopback server."""

    def tied(venue, markets=None, **options):
        options = {"output": tmp_path / "out", "rate": 5000} | options
        return bk.fetch(venue, markets, **options, base_url=server.url)

    return tied


@pytest.fixture
def arguments(server):
    """The command's arguments, tied to the loopback server."""
    return lambda *given: ["fetch", "--rate", "5000", *map(str, given), "--base-url", server.url]
