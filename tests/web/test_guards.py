import asyncio
import os
import socket
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial

import httpx
import pytest
from click.testing import CliRunner
from serving import hosting, serving
from starlette.exceptions import HTTPException

import brierkit
from brierkit.api.registry import option_groups
from brierkit.cli import main
from brierkit.web.app import API_FUNCTIONS, create_app
from brierkit.web.calls import settable
from brierkit.web.workers import WORKERS, Workers

TABLE = b"question,p,outcome\na,.7,yes\nb,.4,no\n"
FILES = {"forecasts": ("mine.csv", TABLE)}


@pytest.fixture(scope="module")
def live():
    with (
        serving("--max-upload", "1", "--allow-host", "Scores.test") as address,
        httpx.Client(base_url=address, trust_env=False, timeout=60) as client,
    ):
        yield client


def test_it_listens_on_loopback(live):
    assert live.base_url.host == "127.0.0.1"
    assert "default-src 'self'" in live.get("/").headers["content-security-policy"]


@pytest.mark.parametrize("host", ["localhost:1", "LOCALHOST", "[::1]:8765", "scores.test:80"])
def test_its_own_names_are_answered(live, host):
    headers = {"host": host, "origin": f"http://{host}"}
    assert live.post("/api/score", files=FILES, headers=headers).status_code == 200


@pytest.mark.parametrize(
    "headers",
    [
        {"host": "other.test"},
        {"host": "localhost.other.test"},
        {"host": "192.0.2.1"},
        {"host": "other.test", "origin": "http://other.test"},
        {"origin": "http://other.test"},
        {"origin": "http://127.0.0.1:1"},
        {"origin": "null"},
    ],
)
def test_foreign_hosts_and_origins_are_refused(live, headers):
    assert live.get("/", headers=headers).status_code == 403
    assert live.post("/api/score", files=FILES, headers=headers).status_code == 403


def test_on_every_address_it_answers_to_numbers_but_not_to_names():
    with hosting(create_app(["0.0.0.0"])) as client:
        assert client.get("/", headers={"host": "192.0.2.1:8765"}).status_code == 200
        assert client.get("/", headers={"host": "other.test"}).status_code == 403


def test_a_large_upload_is_refused_whether_or_not_it_gives_its_size(live):
    declared = live.post("/api/score", files={"forecasts": ("big.csv", b"0" * 3_000_000)})
    chunks = (b" " * 100_000 for _ in range(30))
    chunked = live.post("/api/score", content=chunks, headers={"content-type": "application/json"})
    for answer in (declared, chunked):
        assert answer.status_code == 413
        assert "limit of 1 MB" in answer.json()["error"]


def test_no_request_names_a_path(client, tmp_path):
    path = tmp_path / "private.csv"
    path.write_bytes(TABLE)
    rows = [{"question": "a", "p": 0.7}]
    answers = [
        client.post("/api/score", json={"forecasts": str(path)}),
        client.post("/api/score", json={"forecasts": [str(path)]}),
        client.post("/api/score", json={"forecasts": rows, "questions": str(path)}),
        client.post("/api/score", json={"forecasts": rows, "questions": [str(path)]}),
        client.post("/api/score", files=FILES, data={"questions": str(path)}),
        client.post("/api/score", files=FILES, params={"questions": str(path)}),
        client.post("/api/score", files=FILES, data={"plan": str(path)}),
        client.post("/api/score", files=FILES, data={"rows_in_memory": "1"}),
        client.post("/api/score", files={"forecasts": (str(path), b"")}),
    ]
    assert [answer.status_code for answer in answers] == [400] * len(answers)


@pytest.mark.parametrize("name", API_FUNCTIONS)
def test_options_that_take_files_cannot_be_set(name):
    function = getattr(brierkit, name)
    declared = {key: s for group in option_groups(function) for key, s in group.specs().items()}
    allowed = {key for _, key, _ in settable(function)}
    assert {"reference", "columns"} <= allowed
    assert not allowed & {key for key, spec in declared.items() if spec.kind is object}


def test_an_upload_never_touches_the_disk(client, monkeypatch):
    monkeypatch.setattr(tempfile, "TemporaryFile", lambda *_, **__: pytest.fail("spilled"))
    content = b"p,outcome\n" + b"0.75,yes\n" * 150_000
    answer = client.post("/api/score", files={"forecasts": ("long.csv", content)})
    assert answer.json()["rows"][0]["n"] == 150_000


def test_twenty_uploads_at_once_each_get_their_own_answer(live):
    def score(n):
        content = "p,outcome\n" + f"{n / 20},no\n" * (n + 1)
        answer = live.post("/api/score", files={"forecasts": ("same.csv", content)})
        return answer.json()["rows"][0]

    with ThreadPoolExecutor(20) as pool:
        rows = list(pool.map(score, range(20)))
    assert [row["n"] for row in rows] == list(range(1, 21))
    assert [row["score"] for row in rows] == pytest.approx([n * n / 400 for n in range(20)])


def test_the_calculator_answers_while_uploads_take_every_turn(live):
    started, finish = threading.Semaphore(0), threading.Event()

    def unfinished():
        yield b'{"forecasts": [{"p": 0.7, "outcome": 1}]'
        started.release()
        assert finish.wait(30)
        yield b"}"

    send = partial(live.post, "/api/score", headers={"content-type": "application/json"})
    with ThreadPoolExecutor(WORKERS + 2) as pool:
        uploads = [pool.submit(send, content=unfinished()) for _ in range(WORKERS + 2)]
        assert all(started.acquire(timeout=30) for _ in uploads)
        answer = live.post("/page/calculate", json={"rows": [{"p": ".7", "outcome": "yes"}]})
        finish.set()
    assert answer.json()["score"] == "0.09"
    assert {upload.result().status_code for upload in uploads} == {200}


def test_work_runs_in_another_process_which_is_replaced_if_it_dies():
    async def crash_and_go_on():
        with closing(Workers()) as workers:
            with pytest.raises(HTTPException, match="503"):
                await workers.run(os._exit, 1)
            return await workers.run(os.getpid)

    assert asyncio.run(crash_and_go_on()) != os.getpid()


def test_a_port_in_use_gets_a_remedy():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = CliRunner().invoke(main, ["serve", "--port", str(taken.getsockname()[1])])
    assert result.exit_code == 2
    assert "Choose another --port" in result.stderr
