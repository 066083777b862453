"""Run the races of every `speed_*.py` here, or of those named: `run.py score reading`."""

import sys
from importlib import import_module
from pathlib import Path

from harness import run

topics = sys.argv[1:] or sorted(path.stem[6:] for path in Path(__file__).parent.glob("speed_*.py"))
print("| Work | brierkit | Fastest peer | Ratio | Target | Memory added |")
print("|---|---:|---:|---:|---:|---:|")
for topic in topics:
    for race in import_module(f"speed_{topic}").races():
        run(race)
