#!/usr/bin/env python3
"""Brier-score a JSON list of adjudicated records, strictly, and print the result as JSON.

Binary records have question_id, p and outcome (1 or 0). Categorical ones have probabilities and
the index of the outcome. A null outcome is excluded and counted.
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parent.parent


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--input", required=True, help="the JSON file")
    parser.add_argument("--mode", choices=["binary", "categorical"], default="binary")
    arguments = parser.parse_args()
    try:
        from brierkit import BrierkitError
        from brierkit.api.records import score_records
    except ImportError:
        return run_in_checkout()
    try:
        print(json.dumps(score_records(arguments.input, arguments.mode)))
    except BrierkitError as error:
        print(f"Error: {error}", file=sys.stderr)
        return error.exit_status
    return 0


def run_in_checkout() -> int:
    environment = CHECKOUT / ".venv"
    python = environment / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python")
    if python.exists() and Path(sys.prefix).resolve() != environment.resolve():
        return subprocess.call([python, __file__, *sys.argv[1:]])
    remedy = f"Run `make demo` or `pip install .` in {CHECKOUT}."
    print(f"Error: brierkit is not installed. {remedy}", file=sys.stderr)
    return 2


if __name__ == "__main__":
    sys.exit(main())
