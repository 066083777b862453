"""Today's code gives the released figures, except where the changelog says otherwise."""

import json
import math
import shutil
import tomllib
from fnmatch import fnmatchcase
from pathlib import Path

from released.manual import all_figures

HERE = Path(__file__).parent
ROOT = HERE.parents[1]
RELEASED = json.loads((HERE / "figures.json").read_text("utf-8"))
LISTED = tomllib.loads((HERE / "differences.toml").read_text("utf-8"))["difference"]


def agree(then, now):
    if isinstance(then, list) and isinstance(now, list):
        return len(then) == len(now) and all(map(agree, then, now))
    if isinstance(then, dict) and isinstance(now, dict):
        return then.keys() <= now.keys() and all(agree(then[key], now[key]) for key in then)
    if isinstance(then, int | float) and isinstance(now, int | float):
        return math.isclose(then, now, rel_tol=1e-6, abs_tol=1e-9)
    return then == now


def differences(released, today):
    """Each (example, figure) that has changed or gone. One that was added is no difference."""
    return {
        (example, name)
        for example, figures in released.items()
        for name, values in figures.items()
        if not agree(values, today.get(example, {}).get(name))
    }


def audit(found, listed):
    """The differences that no entry lists, and the listed patterns that match no difference."""
    unlisted, stale = set(found), []
    for entry in listed:
        unused = {*entry["examples"], *entry["figures"]}
        for example, figure in found:
            examples = [pattern for pattern in entry["examples"] if fnmatchcase(example, pattern)]
            figures = [pattern for pattern in entry["figures"] if fnmatchcase(figure, pattern)]
            if examples and figures:
                unlisted.discard((example, figure))
                unused -= {*examples, *figures}
        stale += [(entry["changelog"], pattern) for pattern in sorted(unused)]
    return sorted(unlisted), stale


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_the_manuals_examples_and_stored_files_differ_only_as_listed(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    stored = shutil.copytree(HERE / "stored", tmp_path / "stored")
    before = contents(stored)
    monkeypatch.chdir(tmp_path)
    unlisted, stale = audit(differences(RELEASED, all_figures()), LISTED)
    assert not unlisted, f"Mend these, or list them in differences.toml: {unlisted}"
    assert not stale, f"These no longer differ, so take them out of differences.toml: {stale}"
    assert contents(stored) == before


def test_the_changelog_has_a_line_for_each_listed_difference():
    changelog = " ".join((ROOT / "CHANGELOG.md").read_text("utf-8").split())
    assert [entry["changelog"] for entry in LISTED if entry["changelog"] not in changelog] == []


def test_the_audit_notices_moved_lost_and_stale_figures_and_allows_added_ones():
    released = {"a": {"score": [0.25], "low": [0.1], "high": [0.4], "n": [3]}}
    today = {"a": {"score": [0.25001], "low": [0.2], "n": [3], "ece": [0.1]}}
    listed = [{"changelog": "Wider", "examples": ["*"], "figures": ["low", "n"]}]
    assert audit(differences(released, today), listed) == (
        [("a", "high"), ("a", "score")],
        [("Wider", "n")],
    )
