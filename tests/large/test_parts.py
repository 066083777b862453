"""In memory, in parts on disk and on a cluster, the results, counts and errors are the same."""

import errno
import gc
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time

import distributed
import polars as pl
import pytest
from literal import tables, tournament
from polars.testing import assert_frame_equal

import brierkit as bk
from brierkit.large import chunks, disk, sampling

SMALL = {"rows_in_memory": 400}
CALLS = [
    (bk.score, {}),
    (bk.score, {"reference": "past-rate", "by": ["topic", "version"]}),
    (bk.score, {"reference": "market", "at": "3h", "where": "topic!=b", "per_question": True}),
    (bk.score, {"reference": "crowd", "before_first": "uniform", "pooled": True}),
    (bk.calibration, {"pooled": True}),
    (bk.calibration, {"at": "first"}),
    (bk.leaderboard, {}),
    (bk.compare, {"pair": ["f1", "f2"]}),
    (bk.horizons, {"at": "6h,2h"}),
    (bk.combine, {"pair": ["f1", "f2"]}),
    (bk.combine, {"method": "weighted"}),
]


@pytest.fixture(scope="module")
def data():
    """One table, with what a question says repeated in its rows."""
    made, asked = tables(*tournament(7, questions=150, forecasters=6))
    number = pl.int_range(pl.len())
    asked = asked.with_columns(
        topic=pl.Series(["a", "b", 'c, "or"\nd']).gather(asked.select(number % 3).to_series()),
        outcome=pl.when(number % 17 > 0).then("outcome"),
    )
    return made.with_columns(version=number % 2).join(asked, "question", maintain_order="left")


@pytest.fixture(scope="module")
def parquet(data, tmp_path_factory):
    data.write_parquet(path := tmp_path_factory.mktemp("large") / "all.parquet")
    return path


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    (folder := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    monkeypatch.setattr(chunks, "PEEK", 2**12)
    monkeypatch.setattr(sampling, "SAMPLE_ROWS", 200)
    monkeypatch.setattr(disk, "PACKED_FROM", 50)
    return folder


def assert_same(one, other):
    assert_frame_equal(one.rows, other.rows, rel_tol=1e-12, abs_tol=1e-12)
    assert (one.counts, one.verdict) == (other.counts, other.verdict)
    assert [note.code for note in one.notes] == [note.code for note in other.notes]


def error_of(*arguments, **options):
    with pytest.raises(bk.BrierkitError) as caught:
        bk.score(*arguments, **options)
    return str(caught.value)


@pytest.mark.parametrize(("analysis", "options"), CALLS)
def test_every_analysis(parquet, analysis, options):
    assert_same(analysis(parquet, **options), analysis(parquet, **options, **SMALL))


def test_the_report(parquet):
    whole, parts = bk.report(parquet).results, bk.report(parquet, **SMALL).results
    assert list(whole) == list(parts)
    for name in whole:
        assert_same(whole[name], parts[name])


@pytest.mark.parametrize("suffix", ["csv", "ndjson", "ipc"])
def test_other_formats_and_a_table_of_questions(data, tmp_path, suffix):
    facts = ["outcome", "opens", "closes", "resolves", "weight", "topic"]
    getattr(data.drop(facts[:-1]), f"write_{suffix}")(path := tmp_path / f"made.{suffix}")
    asked = data.select("question", *facts).unique().sort("question")[3:]
    asked.with_columns(pl.col("question").str.to_uppercase()).write_csv(
        questions := tmp_path / "asked.csv"
    )
    assert len(bk.read(path, questions=questions, **SMALL).part_sizes) > 2
    assert_same(*(bk.score(path, questions=questions, by="topic", **s) for s in ({}, SMALL)))


def test_many_files(data, tmp_path):
    (folder := tmp_path / "many").mkdir()
    for number, rows in enumerate(data.iter_slices(100)):
        rows.write_csv(folder / f"{number:02}.csv")
    assert_same(bk.score(folder), bk.score(folder, **SMALL))


def test_the_unit_and_the_order_of_dates_come_from_the_whole(tmp_path):
    rows = [f"q{n},02/01/2025,03/01/2025,{n % 2},{n % 3 % 2}" for n in range(3000)]
    lines = [
        "A title",
        "",
        "question,time,closes,p,outcome",
        *rows,
        "last,13/01/2025,14/01/2025,70,1",
    ]
    (path := tmp_path / "late.csv").write_text("\n".join(lines))
    assert_same(bk.score(path, at="1d"), bk.score(path, at="1d", **SMALL))


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_invalid_rows_add_up_and_keep_their_numbers(data, tmp_path, suffix):
    spoiled = data.with_columns(
        p=pl.when(pl.int_range(pl.len()) % 130 == 129).then(-1).otherwise("p")
    )
    getattr(spoiled, f"write_{suffix}")(path := tmp_path / f"bad.{suffix}")
    assert error_of(path) == error_of(path, **SMALL)
    assert_same(*(bk.score(path, skip_invalid=True, **s) for s in ({}, SMALL)))


@pytest.mark.parametrize("options", [{"columns": "time="}, {"where": "topic=z"}, {"by": "colour"}])
def test_other_errors(parquet, options):
    assert error_of(parquet, **options) == error_of(parquet, **options, **SMALL)


def test_parts_with_no_question(tmp_path):
    rows = [f"q,f{n},{level},{level + n},3" for n in range(9) for level in (0.25, 0.5, 0.75)]
    (path := tmp_path / "one.csv").write_text(
        "\n".join(["question,forecaster,quantile,value,outcome", *rows])
    )
    assert_same(bk.score(path), bk.score(path, rows_in_memory=9))


def test_one_reading_serves_any_grouping(parquet):
    assert_same(*(bk.score(bk.read(parquet, **s), by="closes") for s in ({}, SMALL)))


def test_a_plan_holds_across_parts(data, parquet):
    plan = bk.freeze(data.filter(pl.col("topic") != "b"))
    assert_same(bk.score(parquet, plan=plan), bk.score(parquet, plan=plan, **SMALL))


@pytest.mark.parametrize(
    ("trouble", "raised", "message"),
    [
        (KeyboardInterrupt(), KeyboardInterrupt, None),
        (OSError(errno.ENOSPC, "No space left on device"), bk.BrierkitError, "No space.*TMPDIR"),
    ],
)
def test_temporary_files_go_whatever_happens(
    parquet, scratch, monkeypatch, trouble, raised, message
):
    bk.score(parquet, **SMALL)
    gc.collect()
    assert not list(scratch.iterdir())
    dump, calls = disk._Packer.dump, iter(range(12))

    def failing(*arguments):
        if next(calls, None) is None:
            raise trouble
        dump(*arguments)

    monkeypatch.setattr(disk._Packer, "dump", failing)
    with pytest.raises(raised, match=message):
        bk.score(parquet, **SMALL)
    assert not list(scratch.iterdir())


@pytest.mark.skipif(os.name != "posix", reason="elsewhere a terminated process has no say")
def test_temporary_files_go_when_the_process_is_killed(parquet, scratch):
    script = (
        f"import brierkit, time; kept = brierkit.read({str(parquet)!r}, rows_in_memory=400)\n"
        "print(1, flush=True)\nfor _ in range(6000): time.sleep(0.01)"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    env = os.environ | {"TMPDIR": str(scratch)}
    with subprocess.Popen([sys.executable, "-c", script], env=env, **pipes) as process:
        assert process.stdout.read(1) and list(scratch.iterdir())
        process.terminate()
        assert process.wait() == -signal.SIGTERM
    assert not list(scratch.iterdir())


@pytest.mark.skipif(not hasattr(os, "fork"), reason="nothing forks here")
def test_a_forked_child_is_told_why_it_cannot_score(parquet):
    script = f"""
import brierkit, os, signal
kept = brierkit.read({str(parquet)!r}, rows_in_memory=400)
if not os.fork():
    signal.alarm(20)
    print(signal.getsignal(signal.SIGTERM) == signal.SIG_DFL)
    brierkit.score(kept)
os.wait()
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout == "True\n" and "spawn" in done.stderr


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """A scheduler and two worker processes on loopback."""
    local = distributed.LocalCluster(
        n_workers=0,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
    )
    folder = str(tmp_path_factory.mktemp("workers"))
    command = [
        sys.executable,
        "-m",
        "dask",
        "worker",
        local.scheduler_address,
        "--host",
        "127.0.0.1",
    ]
    command += [
        "--nthreads",
        "1",
        "--no-nanny",
        "--no-dashboard",
        "--dashboard-address",
        "127.0.0.1:0",
        "--local-directory",
        folder,
    ]
    workers = [subprocess.Popen(command, stderr=subprocess.DEVNULL) for _ in range(2)]
    try:
        with local, distributed.Client(local, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=120)
            yield client, workers
    finally:
        for worker in workers:
            worker.kill()
            worker.wait()


def test_a_cluster_agrees_without_the_client_reading_a_row(
    parquet, cluster, monkeypatch, tmp_path, data
):
    calls = CALLS[1::3]
    expected = [analysis(parquet, **options) for analysis, options in calls]
    data.with_columns(p=pl.col("p") - 0.2).write_parquet(bad := tmp_path / "bad.parquet")
    data.write_json(uncut := tmp_path / "all.json")
    message, from_json = error_of(bad), bk.score(uncut)
    for reader in ("read_parquet", "scan_parquet"):
        monkeypatch.delattr(pl, reader)
    where = {"scheduler": cluster[0], **SMALL}
    for (analysis, options), whole in zip(calls, expected, strict=True):
        assert_same(whole, analysis(parquet, **options, **where))
    assert error_of(bad, **where) == message
    assert_same(from_json, bk.score(uncut, scheduler=cluster[0].scheduler.address))


def test_a_worker_may_die_in_mid_run(parquet, cluster):
    client, workers = cluster
    victim = next(
        address for address, pid in client.run(os.getpid).items() if pid == workers[0].pid
    )
    state, finished = client.cluster.scheduler.workers[victim], threading.Event()

    def kill_once_it_holds_parts():
        while not finished.is_set() and not any(
            "collect" in str(task.key) for task in list(state.has_what)
        ):
            time.sleep(0.001)
        if not finished.is_set():
            workers[0].kill()

    killer = threading.Thread(target=kill_once_it_holds_parts)
    killer.start()
    try:
        result = bk.leaderboard(parquet, scheduler=client, **SMALL)
    finally:
        finished.set()
        killer.join()
    assert workers[0].poll() is not None
    assert_same(bk.leaderboard(parquet), result)
