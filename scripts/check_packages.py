"""Build the wheel and the sdist, install a copy in a clean environment, and use it as a user would.

python scripts/check_packages.py [wheel] [sdist] [git]
"""

import json
import os
import re
import shlex
import shutil
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
import venv
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parent.parent
# Nothing may depend on a UTF-8 locale.
PLAIN = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
LOG = "question,p,outcome\nCafé opens,70%,yes\nb,40%,no\nc,60%,yes\nd,30%,no\n"
# `fetch` needs the network, so only its help is run. `serve` is tried apart.
COMMANDS = """
calibration examples/predictions.csv --plot curve.svg
leaderboard examples/entries.csv --questions examples/key-june.csv --contest
compare examples/model-a.csv examples/model-b.csv
horizons examples/markets
recalibrate examples/model-b.csv --save map.json
value examples/model-a.csv
combine examples/model-a.csv examples/model-b.csv
returns examples/season.csv --reference B365
freeze examples/forecasts.csv --questions examples/questions.csv -o plan.toml
tidy examples/markets -o tidy
convert 0.2 --from 0-1 --to 0-2
fetch --help
""".strip().splitlines()


def output(*command, folder):
    return subprocess.run(command, cwd=folder, env=PLAIN, check=True, stdout=subprocess.PIPE).stdout


def front_page(brierkit, folder):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    server = subprocess.Popen([brierkit, "serve", "--port", str(port)], cwd=folder, env=PLAIN)
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        for _ in range(300):
            try:
                return direct.open(f"http://127.0.0.1:{port}/").read()
            except OSError:
                time.sleep(0.1)
        sys.exit("The page did not come up.")
    finally:
        server.terminate()
        server.wait()


def check(requirement):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        venv.create(folder / "env", with_pip=True)
        programs = folder / "env" / ("Scripts" if os.name == "nt" else "bin")
        subprocess.run([programs / "python", "-m", "pip", "install", "-q", requirement], check=True)
        brierkit = programs / "brierkit"
        (folder / "log.csv").write_text(LOG, "utf-8")
        assert next((folder / "env").rglob("brierkit/py.typed"))
        assert output(brierkit, "--version", folder=folder).startswith(b"brierkit 0.")
        assert b"synthetic" in output(brierkit, "demo", folder=folder)
        card = json.loads(output(brierkit, "score", "log.csv", "--format", "json", folder=folder))
        assert abs(card["rows"][0]["score"] - 0.125) < 1e-12
        output(brierkit, "report", "log.csv", "-o", "report.html", folder=folder)
        assert "Café opens" in (folder / "report.html").read_text("utf-8")
        assert b"brierkit" in front_page(brierkit, folder)
        shutil.copytree(CHECKOUT / "examples", folder / "examples")
        for line in COMMANDS:
            output(brierkit, *shlex.split(line), folder=folder)
        listed = re.findall(r"^  (\w+)  ", output(brierkit, "--help", folder=folder).decode(), re.M)
        tried = {"demo", "score", "report", "serve", *(line.split()[0] for line in COMMANDS)}
        assert set(listed) == tried, f"Add a line for {set(listed) - tried} to COMMANDS."
    print(f"{requirement} installs and runs.")


def main(wanted):
    with tempfile.TemporaryDirectory() as built:
        # The wheel is built from the sdist, so it shows that the sdist is whole.
        subprocess.run(
            [sys.executable, "-m", "build", "--outdir", built, CHECKOUT],
            check=True,
            stdout=subprocess.DEVNULL,
        )
        sources = {
            "wheel": next(Path(built).glob("*.whl")),
            "sdist": next(Path(built).glob("*.tar.gz")),
            "git": f"git+{CHECKOUT.as_uri()}",
        }
        for name in wanted:
            check(str(sources[name]))


if __name__ == "__main__":
    main(sys.argv[1:] or ["wheel", "sdist", "git"])
