"""Races: our time and a peer's on the same work in the same run, once their answers agree."""

import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import psutil

SCRATCH = tempfile.TemporaryDirectory(prefix="brierkit-bench-")
FOLDER = Path(SCRATCH.name)
ENOUGH_SECONDS = 3
LEAST_ROUNDS = 5  # unless they would take most of a minute


@dataclass
class Race:
    """`target` is the least acceptable ratio of the peer's time to ours: 0.5 allows twice as long.

    Each side returns its answer, or None where the two do different work. A peer may also be a
    stated time in seconds.
    """

    name: str
    ours: Callable
    peers: dict[str, Callable | float]
    target: float | None = None
    tolerance: float = 1e-9


def command(*arguments):
    """A whole process, as a user runs it."""
    return python("-m", "brierkit", *arguments)


def python(*arguments):
    def run():
        subprocess.run([sys.executable, *map(str, arguments)], check=True, capture_output=True)

    return run


def measured(function):
    """The answer of a first run, which also warms up, and how far memory rose during it, in MB."""
    me, done, peak = psutil.Process(), threading.Event(), 0
    before = me.memory_info().rss

    def watch():
        nonlocal peak
        while not done.wait(0.002):
            try:
                used = sum(p.memory_info().rss for p in [me, *me.children(recursive=True)])
            except psutil.Error:
                continue
            peak = max(peak, used - before)

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        answer = function()
    finally:
        done.set()
        watcher.join()
    return answer, peak / 1e6


def best_times(functions):
    """The best of up to nine rounds, taken in turn so that noise falls on all alike."""
    best, began = dict.fromkeys(functions, np.inf), time.perf_counter()
    for done in range(9):
        for name, function in functions.items():
            calls = 1 if done == 0 else max(1, int(0.01 / best[name]))
            start = time.perf_counter()
            for _ in range(calls):
                function()
            best[name] = min(best[name], (time.perf_counter() - start) / calls)
        if time.perf_counter() - began > (40 if done + 1 < LEAST_ROUNDS else ENOUGH_SECONDS):
            break
    return best


def run(race):
    answer, memory = measured(race.ours)
    live = {name: peer for name, peer in race.peers.items() if callable(peer)}
    for name, peer in live.items():
        if (expected := peer()) is not None and answer is not None:
            tolerances = race.tolerance, race.tolerance
            np.testing.assert_allclose(
                answer, expected, *tolerances, err_msg=f"{race.name}: {name}"
            )
    times = race.peers | best_times({"ours": race.ours, **live})
    ours = times.pop("ours")
    cells = [race.name, duration(ours), "", "", ""]
    if times:
        peer = min(times, key=times.get)
        ratio = times[peer] / ours
        goal = (
            "" if race.target is None else f"{race.target:.3g}" + " MISSED" * (ratio < race.target)
        )
        cells[2:] = (
            f"{peer} {duration(times[peer])}",
            f"{ratio:.3g}" if ratio < 999 else f"{ratio:,.0f}",
            goal,
        )
    print(f"| {' | '.join(cells)} | {memory:,.0f} MB |", flush=True)


def duration(seconds):
    value, unit = next(
        (seconds / size, unit)
        for size, unit in ((1, "s"), (1e-3, "ms"), (1e-6, "µs"))
        if seconds >= size or unit == "µs"
    )
    return f"{value:.3g} {unit}"
