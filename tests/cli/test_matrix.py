"""Every command on every kind of data gives its answer, in every format, or its own refusal."""

import csv
import io
import json
from pathlib import Path

import pytest
from click.testing import CliRunner

from brierkit.cli import main
from brierkit.views.formats import FORMATS, formatted

EXAMPLES = Path(__file__).parents[2] / "examples"
HEAD = "question,forecaster,time,closes,"
WHO = [f"{q},{who},2025-01-0{day},2025-03-01" for q in "xyz" for who, day in ("a1", "a5", "b2")]


def table(columns, *cells, outcomes):
    rows = [f"{who},{cell},{outcomes[n // 3]}" for n, who in enumerate(WHO) for cell in cells]
    return "\n".join([f"{HEAD}{columns},outcome", *rows])


# Each table, and the score of every forecaster in it; None where there is nothing to score.
TABLES = {
    "yes-no": (table("p", "0.7", outcomes="110"), 0.67 / 3),
    "options": (table("option,p", "u,0.6", "v,0.1", "w,0.3", outcomes="uuu"), 0.26),
    "ordered": (table("probabilities", '"[0.6, 0.1, 0.3]"', outcomes="000"), 0.26),
    "quantiles": (
        table("quantile,value", "0.25,52", "0.5,54", "0.75,58", outcomes=[55] * 3),
        4 / 3,
    ),
    # A width of 1, and one miss in three, by 2.
    "intervals": (table("low,high,confidence", "2,3,80%", outcomes="235"), 1 + 10 * 2 / 3),
    "samples": (table("sample,value", "1,1", "2,2", "3,4", "4,7", outcomes="333"), 0.75),
    "all-yes": (table("p", "0.7", outcomes="111"), 0.09),
    "all-certain": (table("p", "1", outcomes="110"), 1 / 3),
    "no-weight": (table("p,weight", "0.7,0", outcomes="110"), None),
    "all-unresolved": (table("p", "0.7", outcomes=[""] * 3), None),
    "all-annulled": (table("p", "0.7", outcomes=["void"] * 3), None),
    "all-late": (table("p", "0.7", outcomes="110").replace("2025-03", "2024-03"), None),
    "all-blank": (table("p", "", outcomes="110"), None),
    "one-row": ("p,outcome\n0.7,yes", 0.09),
    "header-only": ("p,outcome\n", None),
    "empty": ("", None),
}
ANALYSES = {
    "score": "score",
    "questions": "score --per-question",
    "crowd": "score --pooled --rule log --reference crowd",
    "trend": "score --trend",
    "platforms": "score --platform all",
    "calibration": "calibration",
    "leaderboard": "leaderboard --stability",
    "metaculus": "leaderboard --platform metaculus",
    "contest": "leaderboard --contest --at last",
    "compare": "compare",
    "horizons": "horizons",
    "recalibrate": "recalibrate",
    "combine": "combine",
    "value": "value --thresholds 0.2,0.6",
    "returns": "returns --reference 0.5",
}
# Each command, and the file that it writes.
WRITERS = {
    "report": ("report -o out/r.html", "r.html"),
    "tidy": ("tidy -o out/tidy", "tidy/forecasts.csv"),
    "freeze": ("freeze -o out/plan.toml", "plan.toml"),
    "plot": ("score --plot out/c.html", "c.html"),
}

# The commands that refuse such input, and words of the reason. Every other must succeed.
NUMBERS = {
    "recalibrate": "needs probabilities",
    "combine": "needs probabilities",
    "value": "needs probabilities",
    "returns": "needs probabilities",
    "contest": "forecasts of numbers",
    "crowd": "log does not suit",
    "metaculus": "needs probabilities",
}
ALONE = {
    "crowd": "two or more forecasters",
    "compare": "only one forecaster",
    "combine": "only one forecaster",
}
MANY = {"compare": "Choose two of the"}
UNTIMED = dict.fromkeys(["horizons", "trend"], "when each forecast was made")
IN_UNITS = {"trend": "their targets' units"}
OWN_HORIZONS = {"horizons": "give their own horizons"}
NO_CHART = {"plot": "has no chart"}
REFUSALS = {
    "quantiles": NUMBERS | IN_UNITS,
    "intervals": NUMBERS,
    "samples": NUMBERS | IN_UNITS,
    "all-unresolved": NO_CHART,
    "all-annulled": NO_CHART,
    "all-late": NO_CHART,
    "all-blank": NO_CHART,
    "one-row": ALONE | UNTIMED,
    "header-only": dict.fromkeys(ANALYSES | WRITERS, "There are no forecasts"),
    "empty": dict.fromkeys(ANALYSES | WRITERS, "is empty"),
}
# Two forecasters answer three questions, and there are three horizons.
ROWS = {
    "score": 2,
    "questions": 6,
    "crowd": 1,
    "calibration": 2,
    "leaderboard": 2,
    "contest": 2,
    "compare": 1,
    "combine": 7,
    "horizons": 6,
}

# Each source, its number of forecasters, and its refusals.
BUNDLED = [("markets", 1, ALONE), ("season.csv", 2, UNTIMED)]
SHARED = [
    ("metaculus-download", 25, MANY),
    ("fatebook-export/fatebook-forecasts.csv", 6, {}),
    ("gjp/survey_fcasts_yr1_week1.csv gjp/ifps.csv --skip-invalid --where=cond=1", 215, MANY),
    ("forecastbench/synthetic/llm-a.json forecastbench/2024-07-21_resolution_set.json", 1, ALONE),
    ("hubverse/hub --where=output_type=sample", 3, NUMBERS | UNTIMED | OWN_HORIZONS),
    ("scoringutils/example_nominal.csv", 4, UNTIMED | OWN_HORIZONS),
    ("polymarket", 1, ALONE),
    ("kalshi/pair_market.json kalshi/pair_candles_1min.json", 1, ALONE),
    ("manifold/market_yes_with_bets.json", 1, ALONE),
    ("odds/E0_2324.csv", 16, UNTIMED),
]


@pytest.fixture
def run_all(tmp_path, monkeypatch):
    """Run each command once, and show its result in every format. Gives each analysis's rows."""

    def in_every_format(result, *_, **__):
        shown = {format: formatted(result, format) for format in FORMATS}
        assert len(list(csv.DictReader(io.StringIO(shown["csv"])))) == result.rows.height
        assert shown["markdown"] and shown["table"]
        return shown["json"]

    def run(source, refusals):
        found = {}
        for name, line in (ANALYSES | {name: line for name, (line, _) in WRITERS.items()}).items():
            arguments = [*line.split(), *map(str, source)]
            result = CliRunner().invoke(main, arguments, catch_exceptions=False)
            if name in refusals:
                assert (result.exit_code, result.stdout) == (2, ""), line
                assert result.stderr.startswith("Error: ") and refusals[name] in result.stderr, line
            else:
                assert result.exit_code == 0, f"{line}\n{result.stderr}"
            if name in WRITERS:
                assert Path("out", WRITERS[name][1]).is_file() == (name not in refusals), line
            elif name not in refusals:
                found[name] = checked_rows(result.stdout)
        return found

    monkeypatch.setattr("brierkit.cli.output.formatted", in_every_format)
    monkeypatch.chdir(tmp_path)
    return run


def checked_rows(text):
    """The rows of a result's JSON, which must have no NaN and account for every input row."""
    document = json.loads(text, parse_constant=pytest.fail)
    counts = document["counts"]
    assert 0 <= counts["rows_used"] == counts["rows_read"] - sum(counts["excluded"].values())
    return document["rows"]


@pytest.mark.parametrize("name", TABLES)
def test_each_kind_of_table(run_all, name):
    text, score = TABLES[name]
    Path("table.csv").write_text(text)
    found = run_all(["table.csv"], REFUSALS.get(name, {}))
    if score is None:
        # A question of no weight has its own score, and platforms have their own rules on weight.
        spared = {"questions", "platforms", "metaculus"} if name == "no-weight" else set()
        for command in found.keys() - spared:
            figures = {row.get(key) for row in found[command] for key in ("score", "difference")}
            assert figures <= {None}, command
        return
    for command in ROWS.keys() & found.keys():
        assert len(found[command]) == (1 if name == "one-row" else ROWS[command]), command
    for command in {"score", "calibration", "leaderboard", "horizons"} & found.keys():
        for row in found[command]:
            assert row["score"] == pytest.approx(score), command
    for row in found.get("compare", []):
        assert (row["score_a"], row["score_b"]) == pytest.approx((score, score))


def assert_everyone_is_scored(found, forecasters):
    for command in ("score", "calibration", "leaderboard"):
        assert len(found[command]) == forecasters, command
    assert None not in [row["score"] for row in found["score"]]


@pytest.mark.parametrize(("name", "forecasters", "refusals"), BUNDLED)
def test_bundled_exports(run_all, name, forecasters, refusals):
    assert_everyone_is_scored(run_all([EXAMPLES / name], refusals), forecasters)


@pytest.mark.parametrize(
    ("line", "forecasters", "refusals"), SHARED, ids=[line.split()[0] for line, *_ in SHARED]
)
def test_real_exports(run_all, shared, line, forecasters, refusals):
    source = [word if word.startswith("--") else shared / word for word in line.split()]
    assert_everyone_is_scored(run_all(source, refusals), forecasters)
