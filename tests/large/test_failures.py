"""Files that change, runs that are killed, and clusters that fail."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import distributed
import polars as pl
import pytest

import brierkit as bk
from brierkit.large import chunks, cluster, pipeline, scratch

SMALL = {"rows_in_memory": 1000}
ROWS = pl.DataFrame({"question": range(3000)}).with_columns(p=0.9, outcome=1)


@pytest.fixture(autouse=True)
def temporary(tmp_path, monkeypatch):
    (folder := tmp_path / "temporary").mkdir()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    monkeypatch.setenv("TMPDIR", str(folder))
    monkeypatch.setattr(chunks, "PEEK", 2**10)
    ROWS.write_csv("a.csv")
    ROWS.write_parquet("a.parquet")
    return folder


def before_partitioning(monkeypatch, action):
    """Do something once the input has been sampled, and before its rows are read."""
    infer_outline = pipeline.infer_outline

    def interrupted(*arguments):
        found = infer_outline(*arguments)
        action()
        return found

    monkeypatch.setattr(pipeline, "infer_outline", interrupted)


def replace_keeping_times(path):
    before, other = path.stat(), path.with_stem("new")
    getattr(ROWS.with_columns(p=0.1), f"write_{path.suffix[1:]}")(other)
    os.utime(other, ns=(before.st_atime_ns, before.st_mtime_ns))
    other.replace(path)


def overwrite(path):
    getattr(ROWS.with_columns(p=0.1), f"write_{path.suffix[1:]}")(path)


def cut(path):
    os.truncate(path, path.stat().st_size // 2)


@pytest.mark.parametrize("name", ["a.csv", "a.parquet"])
@pytest.mark.parametrize("change", [replace_keeping_times, overwrite, cut, Path.unlink])
def test_a_file_that_changes_is_not_scored(monkeypatch, temporary, name, change):
    before_partitioning(monkeypatch, lambda: change(Path(name)))
    with pytest.raises(bk.InputError, match=f"{name} changed while it was being read"):
        bk.score(name, **SMALL)
    assert not list(temporary.iterdir())


def test_a_file_may_change_once_it_has_been_read():
    data = bk.read("a.csv", **SMALL)
    overwrite(Path("a.csv"))
    assert bk.score(data).rows["score"].item() == pytest.approx(0.01)


def test_the_next_run_removes_what_a_killed_one_left_and_nothing_else(temporary):
    (others := temporary / f"{scratch.PREFIX}notes").mkdir()
    script = "import brierkit; kept = brierkit.read('a.csv', rows_in_memory=1000); input('1')"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    environment = os.environ | {"PYTHONPATH": str(Path(bk.__file__).parents[1])}
    with subprocess.Popen([sys.executable, "-c", script], env=environment, **pipes) as process:
        assert process.stdout.read(1)
        (left,) = set(temporary.iterdir()) - {others}
        scratch.remove_abandoned()
        assert left.exists()
        process.kill()
    assert left.exists()
    mine = bk.read("a.csv", **SMALL)
    assert not left.exists() and others.exists()
    scratch.remove_abandoned()
    assert bk.score(mine).rows["score"].item() == pytest.approx(0.01)


@pytest.fixture
def local(monkeypatch):
    """A scheduler and one worker in this process, on loopback."""
    monkeypatch.setattr(cluster, "RECOVERY", 0.5)
    monkeypatch.setattr(cluster, "POLL", 0.1)
    with distributed.LocalCluster(
        1,
        threads_per_worker=1,
        processes=False,
        protocol="tcp",
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
    ) as running:
        yield running


def test_a_cluster_that_loses_its_last_worker(local, monkeypatch):
    before_partitioning(monkeypatch, lambda: local.sync(local.workers[0].close))
    with pytest.raises(bk.BrierkitError, match=r"lost its last worker.* within 0\.5 seconds"):
        bk.score("a.csv", scheduler=local.scheduler_address, **SMALL)


def test_a_cluster_that_loses_its_scheduler(local, monkeypatch):
    def close():
        local.sync(local.workers.pop(0).close)
        local.sync(local.scheduler.close)
        local.scheduler_comm = None  # or the fixture would wait long for it at the end

    before_partitioning(monkeypatch, close)
    with pytest.raises(bk.BrierkitError, match="scheduler has gone"):
        bk.score("a.csv", scheduler=local.scheduler_address, **SMALL)


def test_a_cluster_may_read_its_files_again_so_they_must_never_change(local, monkeypatch):
    monkeypatch.setattr(cluster, "RECOVERY", 30)
    data = bk.read("a.csv", scheduler=local.scheduler_address, **SMALL)
    overwrite(Path("a.csv"))
    with pytest.raises(bk.InputError, match="changed while it was being read"):
        bk.score(data)
