"""Imports point one way, and a small job loads nothing heavy."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

import brierkit

SOURCE = Path(brierkit.__file__).parent
# A package may import those on earlier lines.
LAYERS = [
    {"errors", "runtime"},
    {"arrays"},
    {"options", "files", "rules"},
    {"data", "stats"},
    {"readers"},
    {"engine", "large", "markets"},
    {"analyses", "plans"},
    {"platforms"},
    {"views"},
    {"api"},
    {"__init__"},
    {"web"},
    {"cli"},
    {"__main__"},
]
LEVEL = {name: level for level, names in enumerate(LAYERS) for name in names}


def imported(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (f"{alias.name}.__init__" for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def uses():
    for path in SOURCE.rglob("*.py"):
        package = path.relative_to(SOURCE).parts[0].removesuffix(".py")
        yield from ((package, name.split("."), path.name) for name in imported(path))


def test_imports_point_one_way():
    upward = [
        (package, file, name[1])
        for package, name, file in uses()
        if name[0] == "brierkit" and name[1] != package and LEVEL[name[1]] >= LEVEL[package]
    ]
    assert upward == []


def test_only_the_market_clients_make_requests():
    network = {"httpx", "requests", "http", "urllib3", "aiohttp"}
    assert {package for package, name, _ in uses() if name[0] in network} == {"markets"}


@pytest.mark.parametrize(
    ("job", "spared"),
    [
        ("import brierkit.cli; bk.score", {"numpy", "polars"}),
        ("bk.brier_score([1], [0.7])", {"polars", "scipy", "numba"}),
        (
            "repr(bk.score({'p': [0.7], 'outcome': [1]}))",
            {"numba", "pandas", "scipy.stats", "httpx", "jinja2"},
        ),
    ],
)
def test_small_jobs_stay_light(job, spared):
    code = f"import sys, brierkit as bk; {job}; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    )
    assert spared & set(loaded.stdout.split()) == set()
