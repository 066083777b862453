"""The page, through a real server on loopback: a typed edit in Chromium, and uploads."""

import json
import os
import re
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from itertools import cycle

import httpx
from harness import Race
from playwright.sync_api import sync_playwright
from tournaments import saved, table

import brierkit as bk
from brierkit.readers import Upload

QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]
# From an edit until the frame that shows its score.
EDIT = """text => new Promise(done => {
    const shown = new MutationObserver(() => { shown.disconnect(); requestAnimationFrame(done); });
    shown.observe(document.querySelector("#result"), { childList: true });
    document.querySelector("input.p").select();
    document.execCommand("insertText", false, text);
})"""


@contextmanager
def serving():
    command = [sys.executable, "-m", "brierkit", "serve", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            address = re.search(r"http://\S+", server.stdout.readline())[0]
            with httpx.Client(base_url=address, trust_env=False, timeout=120) as client:
                yield client
        finally:
            server.terminate()


@contextmanager
def busy(work):
    """Repeat some work in the background."""
    stop = threading.Event()

    def repeat():
        while not stop.is_set():
            work()

    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(repeat)
        try:
            yield
        finally:
            stop.set()
            running.result()


def score(client, content, analysis="score", options=None):
    answer = client.post(f"/api/{analysis}", files={"forecasts": ("f.csv", content)}, data=options)
    return answer.raise_for_status()


def long_grids():
    """The calculator's state when it is full: plain, and with every column and 100 updates."""
    plain = [{"p": f"{n % 100}%", "outcome": str(n % 2)} for n in range(500)]
    full = [
        {
            **row,
            "question": f"Will event {n % 400} happen?",
            "category": f"topic {n % 8}",
            "benchmark": f"{n % 90 + 5}%",
            "time": f"2025-01-{n % 27 + 1:02}",
            "closes": "2025-03-01",
        }
        for n, row in enumerate(plain)
    ]
    columns = ["category", "benchmark", "time", "closes"]
    return {
        "500 rows": {"rows": plain, "columns": [], "reference": "", "at": ""},
        "500 rows with every column": {
            "rows": full,
            "columns": columns,
            "reference": "benchmark",
            "at": "",
        },
    }


def edits(client):
    if not (path := shutil.which(os.environ.get("BRIERKIT_CHROMIUM", "chromium"))):
        print("| page: typed edits need chromium on PATH | | | | | |")
        return
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=path, args=QUIET).new_page()
        page.goto(str(client.base_url))
        page.wait_for_selector("#score")
        chances = cycle(["10%", "20%"])

        def ten_edits():  # so that the best round is not one lucky edit
            for _ in range(10):
                page.evaluate(EDIT, next(chances))

        goal = {"100 ms each": 1.0}
        yield Race("page: ten typed edits", ten_edits, goal, 1)
        with busy(partial(score, client, saved(suffix="csv").read_bytes(), "report")):
            yield Race("page: ten typed edits, during a 1M-row report", ten_edits, goal)
        for name, state in long_grids().items():
            page.evaluate("state => localStorage.setItem('calculator', state)", json.dumps(state))
            page.reload()
            page.wait_for_selector("#result .gauge")
            yield Race(f"page: ten typed edits in {name}", ten_edits, goal, 1)


def races():
    tables = [table(20_000, 200, 20, seed) for seed in range(20)]
    files = [one.write_csv().encode() for one in tables]
    with serving() as client, ThreadPoolExecutor(len(files)) as pool:
        yield from edits(client)

        def uploaded():
            answers = pool.map(partial(score, client), files)
            return [[row["score"] for row in answer.json()["rows"]] for answer in answers]

        def direct():
            uploads = (Upload("f.csv", content) for content in files)
            return [bk.score(upload).rows["score"].to_list() for upload in uploads]

        peers = {"the library, in turn": direct}
        yield Race("page: twenty uploads of 20,000 rows at once", uploaded, peers)
