"""A hub scores the same in each form that the hubverse allows. Figures are worked by hand."""

import json
from datetime import date
from pathlib import Path
from urllib.parse import quote

import polars as pl
import pytest
from pytest import approx

import brierkit as bk

ROUNDS = (date(2025, 1, 4), date(2025, 1, 11))
# Target, output type, {id: value}, {id: oracle value}, and the score.
TASKS = [
    ("wk cases", "quantile", {"0.25": 52, "0.5": 54, "0.75": 58}, {None: 55}, 4 / 3),
    ("wk deaths", "quantile", {"0.5": 4}, {None: 7}, 3),
    ("wk cases", "median", {None: 50}, {None: 55}, 5),
    ("wk cases", "sample", {"1": 53, "2": 57}, {None: 55}, 1),
    ("wk cases", "cdf", {"50": 0.2, "60.5": 0.9}, {"50": 0, "60.5": 1}, 0.025),
    ("peak", "cdf", {"EW52": 0.3, "EW01": 0.6}, {"EW52": 0, "EW01": 1}, 0.125),
    ("level", "pmf", {"high": 0.2, "low": 0.5, "mid": 0.3}, {"low": 1, "mid": 0}, 0.29),
]
SERIES = {"wk cases": "55", "wk deaths": "7", "peak": "EW01"}


def rows(place, value):
    return pl.DataFrame(
        [
            {"target_end_date": day, "location": "01", "age": None, "target": task[0]}
            | {"output_type": task[1], "output_type_id": name, value: float(number)}
            for day in ROUNDS
            for task in TASKS
            for name, number in task[place].items()
        ],
        schema_overrides={"age": pl.String},
    )


def save(frame, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".csv":
        frame.write_csv(path, null_value="NA")
    elif path.suffix == ".arrow":
        frame.write_ipc(path)
    else:
        frame.write_parquet(path)


def save_partitioned(frame, folder, keys):
    for values, part in frame.partition_by(keys, as_dict=True, include_key=False).items():
        names = [
            f"{key}={quote(str(value or '__HIVE_DEFAULT_PARTITION__'))}"
            for key, value in zip(keys, values, strict=True)
        ]
        save(part, folder.joinpath(*names, "part-0.parquet"))


def build_hub(
    root, *, formats=("csv", "csv"), partitions=(), key="target", ids="required", folder=None
):
    def task(target, kind, labels, target_type):
        return {
            "output_type": {kind: {"output_type_id": {"required": None} | {ids: labels}}},
            "target_metadata": [{"target_keys": {key: target}, "target_type": target_type}],
        }

    tasks = [
        task("level", "pmf", ["low", "mid", "high"], "ordinal"),
        task("peak", "cdf", ["EW52", "EW01"], "date"),
    ]
    rounds = [{"round_id_from_variable": True, "round_id": "issued", "model_tasks": tasks}]
    (root / "hub-config").mkdir(parents=True)
    (root / "hub-config/tasks.json").write_text(json.dumps({"rounds": rounds}))
    (root / "hub-config/admin.json").write_text(json.dumps({"model_output_dir": folder}))
    forecasts = rows(2, "value").with_columns(issued="target_end_date", horizon=0)
    for day, suffix in zip(ROUNDS, formats, strict=True):
        path = root / (folder or "model-output") / "team-a" / f"{day}-team-a.{suffix}"
        save(forecasts.filter(issued=day).rename({"target": key}), path)
    oracle = rows(3, "oracle_value").rename({"target": key})
    if partitions:
        save_partitioned(oracle, root / "target-data/oracle-output", list(partitions))
    else:
        save(oracle, root / "target-data/oracle-output.csv")
    return root


def score(hub, target, kind, key="target"):
    rule = {"rule": "rps"} if kind == "pmf" else {}
    result = bk.score(hub, where=[f"output_type={kind}", f"{key}={target}"], **rule)
    assert set(result.counts.excluded) == {"filtered"}
    return result.rows.select("forecaster", "score").rows()


@pytest.mark.parametrize(
    "form",
    [
        {},
        {"partitions": ["output_type"], "formats": ("parquet", "arrow")},
        {"partitions": ["target", "age", "target_end_date"], "formats": ("csv", "parquet")},
        {"key": "disease", "ids": "optional", "folder": "forecasts"},
    ],
    ids=["flat", "partitioned", "mixed", "configured"],
)
def test_every_output_type_scores_the_same_in_every_form(tmp_path, form):
    hub = build_hub(tmp_path, **form)
    for target, kind, _, _, expected in TASKS:
        assert score(hub, target, kind, form.get("key", "target")) == [("team-a", approx(expected))]


def test_the_config_names_the_target_and_the_round(tmp_path):
    hub = build_hub(tmp_path, key="disease")
    with pytest.raises(bk.UsageError, match='output_type=quantile --where "disease=wk deaths"'):
        bk.score(hub, where="output_type=quantile")
    assert bk.read(hub, where="output_type=median").roles["cluster"] == "issued"


def series_hub(root, targets):
    hub = build_hub(root)
    (hub / "target-data/oracle-output.csv").unlink()
    series = [
        {"date": day, "location": "01", "target": target, "as_of": as_of, "observation": seen}
        for day in ROUNDS
        for target in targets
        for as_of, seen in [("2025-01-20", "0"), ("2025-02-01", SERIES[target])]
    ]
    save_partitioned(pl.DataFrame(series), hub / "target-data/time-series", ["target", "as_of"])
    return hub


def test_a_partitioned_series_serves_at_its_latest_version(tmp_path):
    hub = series_hub(tmp_path, SERIES)
    for target, kind, _, _, expected in TASKS[:-1]:
        assert score(hub, target, kind) == [("team-a", approx(expected))]


def test_deaths_are_never_scored_against_cases(tmp_path):
    hub = series_hub(tmp_path, ["wk cases"])
    deaths = ["output_type=quantile", "target=wk deaths"]
    assert bk.read(hub, where=deaths).questions["outcome"].to_list() == [None, None]

    (hub / "target-data/time-series/target=wk%20cases").rename(hub / "target-data/time-series/all")
    with pytest.raises(bk.InputError, match="which of 'wk cases', 'wk deaths' it observes"):
        bk.read(hub, where=deaths)


def test_text_thresholds_need_an_order_or_an_oracle(tmp_path):
    hub = series_hub(tmp_path, SERIES)
    (hub / "hub-config/tasks.json").unlink()
    with pytest.raises(bk.InputError, match="'EW01' cannot be compared with the threshold 'EW52'"):
        score(hub, "peak", "cdf")


def test_teams_that_type_ids_differently_answer_the_same_questions(tmp_path):
    hub = build_hub(tmp_path)
    (hub / "model-output/team-b").mkdir()
    (hub / "model-output/team-b/2025-01-04-team-b.csv").write_text(
        "issued,target_end_date,horizon,location,age,target,output_type,output_type_id,value\n"
        "2025-01-04,2025-01-04 00:00:00,0.0,01,,wk cases,cdf,50.0,0.5\n"
        "2025-01-04,2025-01-04 00:00:00,0.0,01,,wk cases,cdf,60.50,0.5\n"
    )
    data = bk.read(hub, where=["output_type=cdf", "target=wk cases"])
    assert (data.questions["outcome"].to_list(), data.forecasts.height) == ([0, 1, 0, 1], 6)


def test_partitioned_model_output(tmp_path):
    hub = build_hub(tmp_path)
    for path in (hub / "model-output/team-a").iterdir():
        path.unlink()
    forecasts = rows(2, "value").with_columns(model_id=pl.lit("team-c"))
    save_partitioned(forecasts, hub / "model-output", ["model_id", "output_type"])
    assert score(hub, "wk deaths", "quantile") == [("team-c", 3)]


def test_a_task_that_is_asked_in_two_rounds_is_two_questions(tmp_path):
    save(pl.DataFrame({"week": [9], "observation": [5]}), tmp_path / "target-data/time-series.csv")
    for name, value in [("one", 1), ("two", 3)]:
        row = {"week": 9, "output_type": "median", "output_type_id": None, "value": value}
        save(pl.DataFrame([row]), tmp_path / f"model-output/team-a/{name}-team-a.csv")
    assert bk.score(tmp_path).rows.select("n", "score").row(0) == (2, 3)


def test_a_config_of_the_wrong_shape_and_a_hub_without_forecasts(tmp_path):
    hub = build_hub(tmp_path)
    (hub / "hub-config/tasks.json").write_text('{"rounds": [{}]}')
    with pytest.raises(bk.InputError, match=r"tasks\.json .* has no 'model_tasks'"):
        bk.read(hub)
    (hub / "hub-config/admin.json").write_text('{"model_output_dir": "elsewhere"}')
    with pytest.raises(bk.InputError, match="no forecasts in its folder 'elsewhere'"):
        bk.read(hub)


@pytest.mark.parametrize(
    "name", ["model-output/team-a/2025-01-04-team-a.csv", "target-data/oracle-output.csv"]
)
def test_a_file_that_a_spreadsheet_restyled(tmp_path, name):
    path = build_hub(tmp_path) / name
    header, body = path.read_text().split("\n", 1)
    path.write_text(header.replace("_", " ").title() + "\n" + body)
    assert score(tmp_path, "wk deaths", "quantile") == [("team-a", 3)]

    path.write_text(header + "\n" + body.replace("2025-01-04", "1/4/2025"))
    with pytest.raises(bk.InputError, match=f"{name}, row 2, column 'target_end_date'"):
        score(tmp_path, "wk deaths", "quantile")


def test_a_damaged_submission_is_named(tmp_path):
    hub = build_hub(tmp_path / "hub")
    (hub / "model-output/team-a/2025-01-18-team-a.parquet").write_bytes(b"PAR1")
    notes = bk.read(hub, where="output_type=median").notes
    assert [note.code for note in notes if "2025-01-18" in note.message] == ["unread_files"]


def test_a_hubs_own_yaml_gets_no_note(tmp_path):
    hub = build_hub(tmp_path / "hub")
    for name in ("model-metadata/team-a.yml", "hub-config/validations.yml"):
        (hub / name).parent.mkdir(exist_ok=True)
        (hub / name).write_text("team_name: A\n")
    assert "unread_files" not in [n.code for n in bk.read(hub, where="output_type=median").notes]

    (hub / "forecasts.yml").write_text("- {p: 0.7, outcome: 1}\n")
    notes = bk.read(hub, where="output_type=median").notes
    (message,) = [note.message for note in notes if note.code == "unread_files"]
    assert "forecasts.yml" in message and "team-a.yml" not in message


def test_a_scoringutils_table_with_restyled_headers_and_padded_ids(tmp_path):
    (tmp_path / "long.csv").write_text(
        "Model,Location,Quantile Level,Predicted,Observed\n"
        "m, DE ,0.25,52,55\nm,DE,0.5,54,55\nm,DE,0.75,58,55\n"
    )
    assert bk.score(tmp_path / "long.csv").rows.select("n", "score").row(0) == approx((1, 4 / 3))


def small_hub(root, *lines):
    (root / "model-output/team-a").mkdir(parents=True)
    (root / "model-output/team-a/one-team-a.csv").write_text(
        "\n".join(["week,output_type,output_type_id,value", "9,quantile,0.5,1", *lines, ""])
    )
    save(pl.DataFrame({"week": [9], "observation": [5]}), root / "target-data/time-series.csv")
    return root


def test_means_are_counted_and_the_rest_is_scored(tmp_path):
    hub = small_hub(tmp_path, "9,mean,NA,2")
    for where, reason in [([], "other_kind"), (["output_type=quantile"], "filtered")]:
        result = bk.score(hub, where=where)
        assert result.rows["score"].to_list() == [4]
        assert (result.counts.rows_read, result.counts.excluded) == (2, {reason: 1})
    with pytest.raises(bk.UsageError, match="'mean' has no rule"):
        bk.score(hub, where="output_type=mean")


@pytest.mark.parametrize("line", ["<<<<<<< HEAD", "9,quantlie,0.75,2"])
def test_a_row_of_no_known_output_type_is_named(tmp_path, line):
    hub = small_hub(tmp_path, line, "9,mean,NA,2")
    with pytest.raises(bk.InputError, match=r"one-team-a\.csv, row 3, column 'output_type'"):
        bk.score(hub)
    result = bk.score(hub, skip_invalid=True)
    assert result.rows["score"].to_list() == [4]
    assert result.counts.excluded == {"invalid": 1, "other_kind": 1}


def test_observations_in_a_hubs_own_form_get_advice_that_works(tmp_path):
    series = small_hub(tmp_path) / "target-data/time-series.csv"
    series.unlink()
    series.with_name("latest.csv").write_text("week,value\n9,5\n")
    with pytest.raises(bk.InputError, match=r"latest\.csv.*time-series\.csv.*'observation'"):
        bk.score(tmp_path)
    series.write_text("week,observation\n9,5\n")
    assert bk.score(tmp_path).rows["score"].to_list() == [4]


@pytest.mark.parametrize(
    ("dated_by", "advice"),
    [("target_end_date", "dates 'target_end_date'"), ("origin_date", "'origin_date', 'horizon'")],
)
def test_one_observation_does_not_serve_several_horizons(tmp_path, dated_by, advice):
    days = ROUNDS if dated_by == "target_end_date" else [ROUNDS[0]] * 2
    forecasts = pl.DataFrame({dated_by: days, "horizon": [0, 1], "value": [4, 9]}).with_columns(
        location=1, output_type=pl.lit("median"), output_type_id=None
    )
    save(forecasts, tmp_path / "model-output/team-a/one-team-a.csv")
    series = pl.DataFrame({"truth_date": ROUNDS[:1], "location": 1, "observation": 5})
    save(series, tmp_path / "target-data/time-series.csv")
    with pytest.raises(bk.InputError, match=f"which horizon.*{advice}"):
        bk.score(tmp_path)

    series = series.rename({"truth_date": dated_by}).with_columns(horizon=0)
    save(series, tmp_path / "target-data/time-series.csv")
    assert bk.score(tmp_path).rows.select("n", "score").row(0) == (1, 1)


def test_the_examples_in_a_readme_are_no_forecasts(tmp_path):
    hub = build_hub(tmp_path)
    (hub / "model-output/README.md").write_text(
        "| origin_date | output_type | output_type_id | value |\n|---|---|---|---|\n"
        "| 2024-10-15 | median | NA | 3 |\n"
    )
    assert bk.score(hub, where="output_type=median").rows["score"].to_list() == [5]


@pytest.mark.parametrize(("second", "score", "n"), [(55, (5 + 25) / 2, 2), (56, 6, 1)])
def test_an_observation_serves_the_horizons_that_the_oracle_omits(tmp_path, second, score, n):
    """Unless the oracle's values depend on the round, as those of a change would."""
    header = "reference_date,horizon,target_end_date,output_type,output_type_id"
    files = {
        "model-output/a/2025-01-04-a.csv": f"{header},value\n2025-01-04,1,2025-01-11,median,,30",
        "model-output/a/2025-01-11-a.csv": f"{header},value\n2025-01-11,0,2025-01-11,median,,50\n"
        "2025-01-11,1,2025-01-18,median,,50",
        "target-data/oracle-output.csv": f"{header},oracle_value\n"
        f"2025-01-18,-1,2025-01-11,median,,55\n2025-01-11,0,2025-01-11,median,,{second}",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert bk.score(tmp_path).rows.select("score", "n").rows() == [(approx(score), n)]


def test_a_plan_of_format_1_keeps_the_targets_that_it_scored_together(tmp_path):
    plan = Path(__file__).parents[2] / "plans/format_1/hub-of-two-targets.toml"
    card = bk.score(build_hub(tmp_path, key="disease"), plan=plan)
    assert card.rows["score", "n"].rows() == [(approx(2.1666667), 4)]  # as its release gave
