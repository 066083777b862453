"""Forks, limits on file size, and a damaged cache of compiled code."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import brierkit as bk

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs fork and resource limits")

LOG = "{'p': [0.7, 0.4], 'outcome': [1, 0]}"
LIMIT = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (200, 200))"


def python(script, folder, **variables):
    # Under a limit on file size, Python would leave cut bytecode files behind.
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "1", **variables}
    environment["PYTHONPATH"] = str(Path(bk.__file__).parents[1])
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=folder, env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def in_forked_children(parent, children, folder):
    """What each child's expression comes to, or the error that it raises."""
    script = f"""
import os, signal
{parent}
for child in {children!r}:
    if not os.fork():
        signal.alarm(60)
        import brierkit as bk
        try:
            print(eval(child), flush=True)
        except bk.UsageError as error:
            print(error, flush=True)
        os._exit(0)
    os.wait()
"""
    return python(script, folder).splitlines()


def test_a_fork_after_polars_alone_was_used_is_refused(tmp_path):
    parent = "import polars as pl; pl.DataFrame({'a': [2, 1]}).sort('a')"
    hurried = "setattr(__import__('brierkit.api.forks').api.forks, 'PROBE_SECONDS', 0.2)"
    (said,) = in_forked_children(parent, [f"{hurried} or bk.score({LOG})"], tmp_path)
    assert "spawn" in said


def test_a_forked_child_cannot_show_its_parents_results(tmp_path):
    parent = f"import brierkit as bk; result = bk.score({LOG}); report = bk.report({LOG})"
    uses = ["result.plot()", "repr(result)", "result._repr_html_()", "report.html"]
    said = in_forked_children(parent, uses, tmp_path)
    assert ["spawn" in line for line in said] == [True] * len(uses)


def test_a_fork_before_polars_was_used_can_score(tmp_path):
    (said,) = in_forked_children("import polars", [f"bk.score({LOG}).rows['score'][0]"], tmp_path)
    assert float(said) == pytest.approx((0.3**2 + 0.4**2) / 2)


@pytest.mark.parametrize("format", ["csv", "parquet"])
def test_tidy_under_a_limit_on_file_size_says_so_and_leaves_nothing(tmp_path, format):
    script = f"""
import brierkit as bk
{LIMIT}
try:
    bk.tidy({{'p': [0.7] * 99, 'outcome': [1] * 99}}, 'out', {format!r})
except bk.UsageError as error:
    print(error)
"""
    assert f"forecasts.{format}': File too large" in python(script, tmp_path)
    assert not list((tmp_path / "out").iterdir())


def test_compiled_code_runs_whatever_befalls_its_cache(tmp_path):
    (tmp_path / "loops.py").write_text("def double(n):\n    return 2 * n\n")
    script = f"""
from pathlib import Path
import loops
from brierkit import runtime

def run():
    runtime._compiled.cache_clear()
    compiled = runtime.kernel(loops.double, runtime.COMPILE_FROM)
    print(compiled(21), 'loaded' if compiled.stats.cache_hits else 'compiled')

def damage(pattern, keep):
    for path in Path('cache').rglob(pattern):
        path.write_bytes(path.read_bytes()[:keep])

run()
for pattern, keep in [('*.nbi', 0), ('*.nbc', 0), ('*.nbc', 100)]:
    damage(pattern, keep)
    run()
    run()
damage('*.nb?', 0)
{LIMIT}
run()
"""
    said = python(script, tmp_path, NUMBA_CACHE_DIR="cache").splitlines()
    assert said == ["42 compiled", *["42 compiled", "42 loaded"] * 3, "42 compiled"]
