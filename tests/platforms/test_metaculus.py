"""Expected values come from Metaculus's own code, or from its rules written out literally."""

import ast
import math
import re
import shutil

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

import brierkit as bk
from brierkit import runtime

FIGURES = ("baseline", "peer", "coverage", "relative", "spot_baseline", "spot_peer")


def cells(source, **options):
    rows = bk.score(source, platform="metaculus", per_question=True, **options).rows
    return {(row["question"], row["forecaster"]): row for row in rows.to_dicts()}


def notes(result):
    return {note.code: note.message for note in result.notes}


@pytest.fixture(scope="module")
def download(shared, tmp_path_factory):
    """The sample download with none of its scores."""
    folder = tmp_path_factory.mktemp("download")
    for name in ("question_data.csv", "forecast_data.csv"):
        shutil.copy(shared / "metaculus-download" / name, folder)
    return bk.read(folder)


def test_every_score_of_the_download(shared, download):
    ours = cells(download)
    expected = pl.read_csv(shared / "metaculus-download/score_data.csv")
    for question, _, name, kind, score, coverage in expected.iter_rows():
        row, figure = ours[str(question), name], kind.removesuffix("_legacy")
        assert row[figure] == approx(score, abs=1e-9)
        if not figure.startswith("spot"):
            covered = row["coverage" if figure == "baseline" else f"{figure}_coverage"]
            assert covered == approx(coverage, abs=1e-9)
    scores = [row[f] for row in ours.values() for f in FIGURES if f != "coverage"]
    assert sum(score is not None for score in scores) == expected.height == 1793


def test_every_leaderboard_of_the_download(shared, download):
    people = download.forecast_columns.select("Forecaster ID", "Forecaster Username")
    names = dict(people.iter_rows())
    boards = pl.read_csv(shared / "metaculus-download/expected_leaderboards.csv")
    for (board,), expected in boards.group_by("leaderboard"):
        rows = bk.leaderboard(download, platform="metaculus", board=board).rows
        assert rows.height == expected.height
        for row in expected.to_dicts():
            name = row["aggregation_method"] or names[str(row["user_id"])]
            ours = rows.filter(forecaster=name).select("score", "coverage", "n", "take", "rank")
            keys = ("score", "coverage", "contribution_count", "take", "rank")
            # A take is a square of up to a million, whose last digits are rounding.
            slack = 1e-9 + 1e-13 * (row["take"] or 0)
            assert ours.row(0) == approx([row[key] for key in keys], abs=slack)


def test_community_prediction_of_the_download(shared, download):
    ours = bk.score(download, platform="metaculus", community=True, forecaster="recency_weighted")
    expected = pl.read_csv(shared / "metaculus-download/forecast_data.csv", try_parse_dates=True)
    expected = expected.filter(pl.col("Forecaster ID").is_null())
    rows = {(row["question"], row["start"]): row for row in ours.rows.to_dicts()}
    assert len(rows) == expected.height
    for row in expected.to_dicts():
        found = rows[str(row["Question ID"]), row["Start Time"]]
        assert found["forecasters"] == int(row["Forecaster Count"])
        assert found["p"] == approx(row["Probability Yes"], abs=1e-12)
        if listed := row["Continuous CDF"] or row["Probability Yes Per Category"]:
            theirs = [chance or 0 for chance in ast.literal_eval(listed)]
            assert (found["cdf"] or found["probabilities"]) == approx(theirs, abs=1e-12)


def test_worked_example(exports):
    ours = cells(exports / "metaculus")
    for name, expected in {
        "user-a": (37.644252, 36.616929, 0.8, 0.187022, 67.807191, 43.152311),
        "user-b": (-44.217936, -56.301270, 0.6, -0.770497, -73.696559, -103.972077),
        "user-c": (25.439907, 19.684340, 0.3, 0.115602, 84.799691, 60.819766),
        "recency_weighted": (22.682510, 15.875550, 0.8, 0, 67.807191, 43.152311),
    }.items():
        assert [ours["1", name][figure] for figure in FIGURES] == approx(expected, abs=1e-6)


def test_an_option_that_was_added_later(exports):
    three, four = (100 * math.log(0.5 * k) / math.log(k) for k in (3, 4))
    assert cells(exports / "metaculus")["2", "user-a"]["baseline"] == approx((three + four) / 2)


@pytest.mark.parametrize(
    ("resolution", "baseline"),
    [("0", -45.814537), ("2", -11.157178), ("2.1", 9.116078), ("4", 23.500181)],
)
def test_outcomes_on_a_bin_edge(exports, altered, resolution, baseline):
    altered(exports / "metaculus/question_data.csv", ",2.1,", f",{resolution},")
    altered(exports / "metaculus/forecast_data.csv", '1.0]",0.3', '1.0]",')
    assert cells(exports / "metaculus")["3", "user-a"]["baseline"] == approx(baseline, abs=1e-6)


def test_late_entry_and_spot_coverage(question):
    row = cells(question(("a", 6, 0.75)))["q", "a"]
    found = row["coverage"], row["baseline"], row["spot_baseline"]
    assert found == approx((0.4, 23.398500, 58.496250), abs=1e-6)
    assert " 40% " in repr(bk.score(question(("a", 6, 0.75)), platform="metaculus"))


def test_a_corrected_forecast_at_the_spot_time(question):
    table = question(("a", 0, 0.01), ("a", 4, 0.8), ("b", 0, 0.5))
    row = cells(table, spot="+5d")["q", "a"]
    assert (row["spot_peer"], row["peer"]) == approx((47.000363, -128.280702), abs=1e-6)


def test_those_who_left_last_keep_earning(question):
    row = cells(question(("a", 0, 0.8, 4), ("b", 0, 0.4, 4)))["q", "a"]
    found = [row[name] for name in ("baseline", "coverage", "peer", "peer_coverage")]
    assert found == approx([27.122876, 0.4, 69.314718, 1], abs=1e-6)


def test_a_question_of_no_weight_adds_nothing(question):
    def pair(name, peer, weight):
        forecasts = ("a", 0, 0.5 * math.exp(peer / 100)), ("b", 0, 0.5)
        return question(*forecasts, name=name, weight=weight)

    table = pl.concat([pair("real", 20, 1), pair("practice", -50, 0)])
    first = bk.leaderboard(table, platform="metaculus").rows.filter(forecaster="a")
    assert first.select("rank", "score", "take", "n").row(0) == approx((1, 20, 400, 2))


def test_certainty_from_elsewhere_is_held_to_the_limits(question):
    result = bk.score(question(("a", 0, 0.0)), platform="metaculus")
    assert result.rows["baseline"][0] == approx(100 * math.log2(0.002))
    assert "input_limits" in notes(result)
    row = cells(question(("a", 0, [0.0, 0.5, 0.5]), outcome=0))["q", "a"]
    assert row["baseline"] == approx(100 * math.log(0.003) / math.log(3))


def test_exported_scores_are_checked(exports, altered):
    found = notes(bk.score(exports / "metaculus", platform="metaculus"))
    assert "15 of the export's 15" in found["reproduced"]
    altered(exports / "metaculus/score_data.csv", "36.616929", "1.5")
    found = notes(bk.score(exports / "metaculus", platform="metaculus"))
    assert "14 of" in found["reproduced"]
    assert "'user-a', peer: exported 1.5, computed 36.6169" in found["scores_differ"]
    assert cells(exports / "metaculus")["1", "user-a"]["differs"] == "peer exported as 1.5"


def without_rows(folder, pattern, files=("forecast_data.csv", "score_data.csv")):
    for path in (folder / name for name in files):
        lines = path.read_text("utf-8").splitlines(keepends=True)
        path.write_text("".join(x for x in lines if not re.search(pattern, x)), "utf-8")
    return folder


def test_ones_own_rows_with_no_aggregates_have_no_peer_score(exports):
    folder = without_rows(exports / "metaculus", "user-[bc]|weighted")
    result = bk.score(folder, platform="metaculus")
    assert result.rows.select("forecaster", "peer", "relative").rows() == [("user-a", None, None)]
    assert notes(result)["reproduced"] == (
        "Reproduced 2 of the export's 5 scores. It lacks the forecasts behind 3 of them."
    )


def test_a_download_of_aggregates_alone(exports):
    with pytest.raises(bk.InputError, match="only Metaculus's aggregates"):
        bk.read(without_rows(exports / "metaculus", "user-"))


def test_questions_that_nobody_forecast_count_against_coverage(exports):
    folder = without_rows(exports / "metaculus", "^[23],")
    result = bk.score(folder, platform="metaculus", forecaster="user-a")
    assert result.rows["coverage"][0] == approx(0.8 / 3)
    assert "unanswered_questions" not in notes(result)
    rows = bk.score(folder, platform="all", forecaster="user-a").rows
    assert rows.filter(platform="metaculus")["score"].to_list() == approx(
        [37.644252, 36.616929, 67.807191]
    )


def test_a_download_that_does_not_mark_bots_says_so(exports, altered):
    (exports / "metaculus/comment_data.csv").write_text("Post ID,Comment Text\n1,hello\n")
    assert notes(bk.score(exports / "metaculus", platform="metaculus")).keys() == {"reproduced"}
    altered(exports / "metaculus/forecast_data.csv", "Is Bot", "Unrelated")
    assert "bots_unmarked" in notes(bk.score(exports / "metaculus", platform="metaculus"))


def test_a_download_of_ones_own_rows(exports):
    without_rows(exports / "metaculus", "user-[bc]")
    row = cells(exports / "metaculus")["1", "user-a"]
    assert (row["baseline"], row["relative"]) == approx((37.644252, 0.187022), abs=1e-6)
    assert row["peer"] is row["spot_peer"] is None
    found = notes(bk.score(exports / "metaculus", platform="metaculus"))
    assert "own_rows_only" in found
    assert "scores_differ" not in found

    pools = {(1, 3): [0.6], (3, 4): [0.6, 0.3], (4, 5): [0.6, 0.3, 0.9], (5, 7): [0.8, 0.3, 0.9]}
    with (exports / "metaculus/forecast_data.csv").open("a") as file:
        for days, pool in (pools | {(7, 9): [0.8, 0.3]}).items():
            start, end = (f"2025-01-0{day} 00:00:00+00:00" for day in days)
            mean, size = math.prod(pool) ** (1 / len(pool)), len(pool) * (len(pool) > 1)
            file.write(f'1,,geometric_mean,,{start},{end},{size},,"[0.1, {mean}]",,{mean}\n')
    row = cells(exports / "metaculus")["1", "user-a"]
    assert (row["peer"], row["spot_peer"]) == approx((36.616929, 43.152311), abs=1e-6)


def weighted_median(oldest_first):
    size = len(oldest_first)
    weights = np.exp(np.sqrt(np.arange(1, size + 1))) if size > 2 else np.ones(size)
    order = np.argsort(oldest_first)
    total, values = np.cumsum(weights[order]) / weights.sum(), np.array(oldest_first)[order]
    return (values[total >= 0.5][0] + values[total > 0.5][0]) / 2


def literal(rows, pool, close, spot):
    """Rows are (name, start, p, end) on a question that opens at 0, is planned to 10 and is yes."""
    pool = sorted((row for row in rows if row[0] in pool), key=lambda row: row[1])

    def moments(members):
        times = sorted({time for row in members for time in (row[1], row[3])})
        return [(max(t, 0), [row[2] for row in members if row[1] <= t < row[3]]) for t in times]

    def segments(entries):
        entries = [(time, held) for time, held in entries if held and time < close]
        ends = [time for time, _ in entries[1:]] + [close]
        return [(time, end - time, held) for (time, held), end in zip(entries, ends, strict=False)]

    def peer(p, held):
        factor = len(held) / (len(held) - 1) if len(held) > 1 else 0
        return 100 * factor * (math.log(p) - np.log(held).mean())

    found, peers = {}, moments(pool or rows)
    for name, start, p, end in rows:
        own, low, high = found.setdefault(name, {}), max(start, 0), min(end, close)
        terms = [("baseline", 10 * math.log2(2 * p), high - low)]
        for time, length, held in segments(peers):
            terms += [("peer", peer(p, held) / 10, length)] * (low <= time < high)
        for time, length, held in segments(dict(moments(pool)).items()):
            gain = math.log2(p / weighted_median(held)) / close
            terms += [("relative", gain, length)] * (low <= time < high)
        for figure, value, length in terms:
            if length > 0:
                own[figure] = own.get(figure, 0) + value * length
        if start <= spot < end:
            own["spot_baseline"] = 100 * math.log2(2 * p)
            if earlier := [held for time, held in peers if held and time < spot]:
                own["spot_peer"] = peer(p, earlier[-1])
    return found


@st.composite
def histories(draw):
    rows = []
    for name in "abcde"[: draw(st.integers(2, 5))]:
        days = sorted(draw(st.sets(st.integers(-3, 11), min_size=1, max_size=4)))
        for start, following in zip(days, [*days[1:], 99], strict=True):
            end = min(following, start + draw(st.sampled_from([1, 2, 99])))
            rows.append((name, start, draw(st.integers(1, 99)) / 100, end))
    return rows


@given(histories(), st.sets(st.sampled_from("ab")), st.integers(1, 10), st.integers(1, 10))
def test_against_the_rules_written_out(question, rows, outsiders, close, spot):
    ours = cells(question(*rows, resolves=close), outsider=sorted(outsiders), spot=f"+{spot}d")
    expected = literal(rows, {row[0] for row in rows} - outsiders, close, min(spot, close))
    for name, figures in expected.items():
        row = ours.get(("q", name), {})
        found = {f: row[f] for f in FIGURES if f != "coverage" and row.get(f) is not None}
        assert found == approx(figures, abs=1e-9)


@pytest.mark.parametrize("compiled", [False, True])
def test_community_prediction_of_a_large_crowd(question, monkeypatch, compiled):
    monkeypatch.setattr(runtime, "COMPILE_FROM", 0 if compiled else math.inf)
    rng = np.random.default_rng(0)
    rows = [(f"f{rng.integers(60)}", day / 50, rng.integers(1, 99) / 100) for day in range(400)]
    result = bk.score(question(*rows), platform="metaculus", community=True)
    standing, expected = {}, []
    for name, _, p in rows:
        standing.pop(name, None)
        standing[name] = p
        expected.append(weighted_median(list(standing.values())))
    assert result.rows.filter(forecaster="recency_weighted")["p"].to_list() == approx(expected)


def test_a_blank_exported_score_is_not_checked(exports, altered):
    altered(exports / "metaculus/score_data.csv", "36.616929", "")
    found = notes(bk.score(exports / "metaculus", platform="metaculus"))
    assert "14 of the export's 14" in found["reproduced"]


def test_an_aggregate_in_a_plain_table_never_joins_the_pool(question):
    table = question(("a", 0, 0.6), ("b", 0, 0.6), ("recency_weighted", 0, 0.9))
    with pytest.raises(bk.UsageError, match="out of the pool"):
        cells(table)
    assert cells(table, where="forecaster!=recency_weighted")["q", "a"]["peer"] == approx(0)
