"""Every command on every kind of data gives an answer or a clear refusal, in every format."""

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
ANALYSES = [
    "score",
    "score --per-question",
    "score --pooled --rule log --reference crowd",
    "score --platform all",
    "calibration",
    "leaderboard --stability",
    "leaderboard --platform metaculus",
    "compare",
    "horizons",
]
WRITERS = [
    "report -o {}/r.html",
    "tidy -o {}/tidy",
    "freeze -o {}/plan.toml",
    "score --plot {}/c.html",
]
SHARED = [
    ["metaculus-download"],
    ["fatebook-export/fatebook-forecasts.csv"],
    ["gjp/survey_fcasts_yr1_week1.csv", "gjp/ifps.csv", "--skip-invalid", "--where=cond=1"],
    ["forecastbench/synthetic/llm-a.json", "forecastbench/2024-07-21_resolution_set.json"],
    ["hubverse/hub", "--where=output_type=sample"],
    ["scoringutils/example_nominal.csv"],
    ["polymarket"],
    ["kalshi/pair_market.json", "kalshi/pair_candles_1min.json"],
    ["manifold/market_yes_with_bets.json"],
    ["odds/E0_2324.csv"],
]


@pytest.fixture
def run_all(tmp_path, monkeypatch):
    """Run each command once, and show its result in every format. Gives each one's JSON or None."""

    def in_every_format(result, *_, **__):
        shown = {format: formatted(result, format) for format in FORMATS}
        assert len(list(csv.DictReader(io.StringIO(shown["csv"])))) == result.rows.height
        assert shown["markdown"] and shown["table"]
        return shown["json"]

    def run(*source):
        found = {}
        for line in ANALYSES + WRITERS:
            arguments = [word.format(tmp_path) for word in line.split()] + list(map(str, source))
            result = CliRunner().invoke(main, arguments, catch_exceptions=False)
            assert result.exit_code in (0, 2), line
            if result.exit_code:
                assert result.stderr.startswith("Error: "), line
            elif line in ANALYSES:
                found[line] = json.loads(result.stdout, parse_constant=pytest.fail)
                counts = found[line]["counts"]
                assert (
                    0
                    <= counts["rows_used"]
                    == counts["rows_read"] - sum(counts["excluded"].values())
                )
        return found

    monkeypatch.setattr("brierkit.cli.output.formatted", in_every_format)
    return run


@pytest.mark.parametrize("name", TABLES)
def test_each_kind_of_table(run_all, tmp_path, name):
    text, score = TABLES[name]
    (tmp_path / "table.csv").write_text(text)
    found = run_all(tmp_path / "table.csv")
    assert score is None or found["score"]["rows"]
    for line in {"score", "calibration", "horizons"} & found.keys():
        for row in found[line]["rows"]:
            assert row["score"] == pytest.approx(score), line


@pytest.mark.parametrize("name", ["markets", "season.csv"])
def test_bundled_exports(run_all, name):
    assert run_all(EXAMPLES / name)["score"]["rows"]


@pytest.mark.parametrize("source", SHARED, ids=lambda source: source[0])
def test_real_exports(run_all, shared, source):
    assert "score" in run_all(
        *(part if part.startswith("--") else shared / part for part in source)
    )
