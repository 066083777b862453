import json
import subprocess
import sys
from pathlib import Path

import pytest

from brierkit import InputError
from brierkit.api.records import score_records

SCRIPT = Path(__file__).parents[1] / "scripts" / "score.py"
GOOD = {"question_id": "a", "p": 0.7, "outcome": 1}
VECTOR = {"probabilities": [0.6, 0.1, 0.3], "outcome": 0}


@pytest.fixture
def saved(tmp_path):
    def save(records):
        (tmp_path / "records.json").write_text(json.dumps(records))
        return str(tmp_path / "records.json")

    return save


def run(*arguments):
    return subprocess.run([sys.executable, *arguments], capture_output=True, text=True)


def test_the_script_prints_json(saved):
    done = run(SCRIPT, "--input", saved([GOOD, {"question_id": "b", "p": 1, "outcome": None}]))
    expected = {
        "mode": "binary",
        "scale": "0-1",
        "score": pytest.approx(0.09),
        "n": 1,
        "excluded": 1,
    }
    assert json.loads(done.stdout) == expected


def test_the_script_exits_2_on_a_bad_record(saved):
    done = run(SCRIPT, "--input", saved([GOOD, GOOD]))
    assert (done.returncode, done.stdout) == (2, "")
    assert "record 2" in done.stderr


def test_the_script_says_how_to_install(saved, tmp_path):
    (tmp_path / "scripts").mkdir()
    (tmp_path / "scripts/score.py").write_bytes(SCRIPT.read_bytes())
    done = run("-I", "-S", tmp_path / "scripts/score.py", "--input", saved([GOOD]))
    assert done.returncode == 2
    assert "pip install" in done.stderr


def test_categorical_records_may_differ_in_length(saved):
    found = score_records(saved([VECTOR, {"probabilities": [1, 0], "outcome": 1}]), "categorical")
    assert (found["scale"], found["score"]) == ("0-2", pytest.approx((0.26 + 2) / 2))


def test_nothing_scored_is_null(saved):
    assert score_records(saved([]))["score"] is None


@pytest.mark.parametrize(
    ("mode", "record"),
    [("binary", GOOD | {"p": p}) for p in ["0.7", True, None, float("nan"), 1.0000001, -0.1]]
    + [("binary", GOOD | {"outcome": outcome}) for outcome in ["yes", 2, 0.5, [1]]]
    + [("binary", {k: v for k, v in GOOD.items() if k != missing}) for missing in GOOD]
    + [("categorical", VECTOR | {"outcome": outcome}) for outcome in [3, -1, True, "0"]]
    + [("categorical", VECTOR | {"probabilities": p}) for p in [[0.6, 0.40001], [1], 1, ["1", 0]]]
    + [("binary", 7)],
)
def test_faulty_records_are_named(saved, mode, record):
    with pytest.raises(InputError, match="record 1"):
        score_records(saved([record]), mode)
