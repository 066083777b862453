"""Whose forecast a row is, on which question, and of which piece of evidence."""

import pytest
from pytest import approx
from readers.support import brier, load, scored, text, upload, workbook

import brierkit as bk
from brierkit.errors import AmbiguousInputError
from brierkit.readers import Upload


def means(data):
    return dict(scored(data).drop("question").group_by("name").mean().iter_rows())


def notes(data):
    return {note.code: note.message for note in data.notes}


@pytest.mark.parametrize(
    "content",
    [
        "region,slug,prob,outcome\nNorth,no,.1,0\nNorwood,no,.1,0\nEast,ea,.7,0\n",
        "match,question_number,prob,result\nA v B,Q1,.1,no\nC v D,Q1,.9,yes\nA v B,Q2,.7,no\n",
        "question,date,p,outcome\nRain,2025-01-01,.1,no\nRain,2025-01-02,.9,yes\nFog,2025-01-02,.7,no\n",
        "user_id,churn_prob,label\nu1,.1,0\nu2,.9,1\nu3,.7,0\n",
        "id,model,p,outcome\na,,.1,0\nb,new,.9,1\nc,new,.7,0\n",
        "claim,p,resolution_date,resolved_at,outcome\n"
        "a,.1,2025-05-01,2025-05-03,no\nb,.9,2025-06-01,2025-06-02,yes\nc,.7,2025-07-01,,no\n",
        "claim,p,due,outcome\na,.1,2025-05-01,no\nb,.9,when I can,yes\nc,.7,2025-07-01,no\n",
    ],
)
def test_a_guessed_role_that_conflicts_gives_way(content):
    assert bk.score(upload(content)).rows.select("score", "n").rows() == [(approx(0.51 / 3), 3)]


def test_a_question_that_is_open_again_is_another_question():
    log = "question,date,p,outcome\nRain,2025-01-01,.7,{}\nRain,2025-01-02,.2,{}\n"
    assert text(log.format("yes", "pending")).questions["outcome"].to_list() == [1, None]
    assert text(log.format("pending", "yes")).questions["outcome"].to_list() == [1]


def test_a_date_in_doubt_is_asked_about_where_it_matters():
    log = "question,time,p,due,deadline,outcome\nq,2025-02-01,.7,2025-01-15,2025-03-01,1\n"
    with pytest.raises(AmbiguousInputError, match="could be closes"):
        text(log)


def test_a_few_rows_by_a_few_people_keep_their_names():
    data = text("user,p,outcome\nAsh,.5,1\nOak,.6,0\nElm,.7,1\nOak,.2,0\n")
    assert data.forecasters.to_list() == ["Ash", "Oak", "Elm"]


def test_sample_weights_are_weights():
    assert bk.score(upload("y,p,sample_weight\n1,.2,1\n0,.2,9\n")).rows["score"][0] == approx(0.1)


@pytest.mark.parametrize("name", ["model", "cluster"])
def test_a_feature_with_a_roles_name_is_asked_about(name):
    rows = "".join(f"{20 + n},{'aab'[n % 3]},.2,{n % 2}\n" for n in range(9))
    with pytest.raises(AmbiguousInputError) as asked:
        text(f"age,{name},p,outcome\n{rows}")
    assert asked.value.readings[0].options["columns"][0].endswith("=")


def test_each_model_is_right_or_wrong_by_itself():
    data = text(
        "question,model,confidence,is_correct\n1,a,.9,True\n1,b,.7,False\n2,a,.5,False\n2,b,.6,True\n"
    )
    assert means(data) == approx({"a": (0.01 + 0.25) / 2, "b": (0.49 + 0.16) / 2})
    assert data.questions["cluster"].to_list() == ["1", "1", "2", "2"]


def test_models_with_their_own_outcomes_are_compared_case_by_case(tmp_path):
    rows = [
        {"question": case, "model": model, "confidence": sure, "correct": case % every == 0}
        for model, sure, every in (("a", 0.5, 2), ("b", 0.9, 4))
        for case in range(40)
    ]
    a, b = 0.25, 0.25 * 0.01 + 0.75 * 0.81
    bk.tidy(rows, tmp_path)
    for source in (rows, tmp_path):
        assert bk.score(source).rows.select("score", "coverage").rows() == [(a, 1), (approx(b), 1)]
        assert bk.compare(source).rows.select("difference", "n").row(0) == (approx(a - b), 40)
        ranked = bk.leaderboard(source).rows.select("rank", "forecaster", "score")
        assert ranked.rows() == [(1, "a", a), (2, "b", approx(b))]


def test_a_column_to_group_by_makes_no_forecasters():
    log = "question,user,team,p,outcome\nq,x,a,.6,1\nq,x,b,.8,1\nr,x,a,.4,0\nr,x,b,.1,0\n"
    assert bk.score(upload(log), by="team").rows["forecaster"].to_list() == ["x", "x"]


def test_each_trial_of_a_pick_counts():
    data = text("question_id,trial,answer,confidence,correct\nq,0,A,.9,1\nq,1,B,.6,0\nr,0,C,.8,1\n")
    assert brier(data) == approx((0.01 + 0.36 + 0.04) / 3)
    assert data.questions["cluster"].n_unique() == 2


def test_questions_put_under_each_condition_make_a_forecaster_of_each():
    data = text("question,prompt,p,outcome\nq,short,.6,1\nq,long,.8,1\nr,short,.4,0\nr,long,.1,0\n")
    assert means(data) == approx({"short": 0.16, "long": 0.025})


def test_notes_on_updates_make_no_forecasters():
    log = "question,p,outcome,notes\na,.6,yes,first\na,.9,yes,after the poll\nb,.2,no,easy\n"
    assert bk.score(upload(log), at="last").rows["score"].to_list() == [approx(0.025)]


def test_namesakes_in_a_long_table_are_told_apart_by_address():
    log = "Email,Name,question,p,outcome\na@example.com,Sam,q,.6,1\nb@example.com,Sam,q,.9,1\n"
    assert text(log).forecasters.to_list() == ["Sam", "Sam (2)"]


SAMPLES = "question,run,time,p,outcome\nq,1,2025-01-01,.1,1\nq,2,{0},.1,1\nq,3,{0},.9,1\n"


def test_numbered_repeats_are_samples_of_one_question(tmp_path):
    source = upload(SAMPLES.format("2025-01-01 00:01"))
    bk.tidy(source, tmp_path)
    for result in (bk.score(source), bk.score(tmp_path)):
        assert result.rows.select("score", "n").rows() == [(approx(1.63 / 3), 1)]


def test_numbered_repeats_made_days_apart_are_asked_about():
    with pytest.raises(AmbiguousInputError, match="samples"):
        text(SAMPLES.format("2025-01-09"))


def races(days=("2025-01-01",)):
    return [
        {"year": year, "state": state, "date": day, "party": party, "prob": p, "won": won}
        for year in (2020, 2024)
        for place, state in enumerate(["Avon", "Bute", "Cork", "Down"])
        for day in days
        for party, p, won in [
            ("L", 0.7, (place + year // 4) % 2),
            ("R", 0.3, (place + year // 4 + 1) % 2),
        ]
    ]


@pytest.mark.parametrize("days", [["2025-01-01"], ["2025-01-01", "2025-01-02", "2025-01-03"]])
def test_the_candidates_of_a_race_are_one_piece_of_evidence(days, tmp_path):
    bk.tidy(races(days), tmp_path)
    for data in (load(races(days)), load(tmp_path)):
        assert data.questions["cluster"].n_unique() == 8
        assert brier(data) == approx((0.09 + 0.49) / 2)


def test_an_event_may_take_two_columns_to_name():
    rows = [row for row in races([f"2025-01-0{day}" for day in range(1, 6)]) if row["party"] == "L"]
    assert load(rows).roles["cluster"] == "year+state"


def test_a_match_that_recurs_with_a_column_for_each_result_is_one_piece_of_evidence():
    rows = [
        {"match": name, "clock": f"{minute}'", "p_a": 0.5, "p_b": 0.3, "p_c": 0.2}
        | {f"{option}_won": int(option == winner) for option in "abc"}
        for name, winner in zip(["Avon", "Bute", "Cork", "Down"], "abab", strict=True)
        for minute in range(10)
    ]
    assert load(rows).roles["cluster"] == "match"


def test_models_without_ids_are_matched_on_what_they_share():
    rows = [
        {"image": f"{n}.png", "model": model, "prob": p, "label": n % 2}
        for model, p in (("a", 0.4), ("b", 0.7))
        for n in range(6)
    ]
    assert load(rows).questions.height == 6


def test_files_on_the_same_questions_are_people_unless_named_for_periods():
    def names(*stems):
        log = "question,time,p,outcome\nq,2025-0{0}-01,.7,1\nr,2025-0{0}-01,.2,0\n"
        files = [upload(log.format(n), f"{stem}.csv") for n, stem in enumerate(stems, 1)]
        return load(files).forecasters.to_list()

    assert names("ann", "bob") == ["ann", "bob"]
    assert names("january", "february") == names("2025-01", "2025-02") == [None]


def test_files_with_the_same_outcomes_row_for_row_are_models():
    def read(*stems):
        return load([upload("p,y\n.7,1\n.2,0\n.4,0\n.9,1\n", f"{stem}.csv") for stem in stems])

    assert (read("old", "new").questions.height, len(read("old", "new").forecasters)) == (4, 2)
    assert read("fold1", "fold2").questions.height == 8


@pytest.mark.parametrize("header", ["my guess", "prb"])
def test_a_file_with_another_header_is_scored_too(header):
    files = [
        upload(f"question,{name},outcome\n{question},.7,1\n", f"{question}.csv")
        for question, name in zip("abc", ["p", header, "p"], strict=True)
    ]
    assert load(files).forecasts.height == 3


ENTRIES = [["Name", "1. Rain?", "2. Snow?"], ["Ann", 0.9, 0.2], ["Bob", 0.6, 0.5]]


def csv(rows, name):
    return upload("".join(",".join(map(str, row)) + "\n" for row in rows), name)


@pytest.mark.parametrize(
    ("source", "key"),
    [
        (csv([*ENTRIES, ["Answer key", "yes", "no"]], "form.csv"), None),
        (csv([ENTRIES[0], ["Outcome", 1, 0], *ENTRIES[1:]], "form.csv"), None),
        (csv(ENTRIES, "form.csv"), csv([ENTRIES[0][1:], ["yes", "no"]], "key.csv")),
        ([csv(ENTRIES, "form.csv"), csv([ENTRIES[0], ["Key", "yes", "no"]], "key.csv")], None),
        (csv(ENTRIES, "form.csv"), csv([["question", "outcome"], [1, "yes"], [2, "no"]], "k.csv")),
        (Upload("a.xlsx", workbook({"Form": ENTRIES, "Key": [ENTRIES[0][1:], [1, 0]]})), None),
        (
            Upload(
                "a.xlsx",
                workbook({"Form": ENTRIES, "Key": [["Q", "Answer"], ["Q1", "yes"], ["Q2", "no"]]}),
            ),
            None,
        ),
    ],
)
def test_a_forms_key_wherever_it_is(source, key):
    data = load(source, questions=key)
    assert means(data) == approx({"Ann": 0.025, "Bob": 0.205})
    assert set(data.forecasts["record"]) == {"form"}


def test_a_question_that_the_key_spells_otherwise_is_counted_and_named():
    form = "Name,Rain today?,Snow today?,Prices pass $100k?\nAnn,.9,.2,.5\n"
    key = upload("question,outcome\nRain today?,1\nSnow today?,0\nPrices pass $100 k?,1\n")
    data = text(form, questions=key)
    assert data.counts.excluded == {"no_question": 1}
    assert "'Prices pass $100 k?'" in notes(data)["near_question"]


def test_entrants_are_keyed_by_address_and_shown_by_name():
    form = (
        "Timestamp,Email Address,Name,Rain?,Snow?\n"
        "2025-01-01,a@example.com,Sam,.9,.2\n2025-01-02,b@example.com,Sam,.6,.5\n"
        "2025-01-03,c@example.com,Bob,.1,.1\n2025-01-04,C@example.com,Bob Smith,.8,.1\n"
    )
    data = text(form, questions=upload("question,outcome\nRain?,1\nSnow?,0\n"))
    assert data.forecasters.to_list() == ["Sam", "Sam (2)", "Bob"]


def form_of(header, *people):
    rows = [f"{person},0.{number + 1},0.5" for number, person in enumerate(people)]
    key = upload("question,outcome\nRain?,1\nSnow?,0\n")
    return text("\n".join([f"{header},Rain?,Snow?", *rows]), questions=key)


@pytest.mark.parametrize(
    ("header", "people", "names"),
    [
        ("Name,Email", ["Ann,", "Ann,m@example.com", "ann ,"], ["Ann", "Ann (2)"]),
        ("Name,Email", ["Ann,m@example.com", "Ann,"], ["Ann", "Ann (2)"]),
        ("Name,Email", ["Ann,a@example.com", "Ann.,m@example.com"], ["Ann", "Ann. (2)"]),
        ("Name,Email", ["A,a@b.org", "A,b@b.org", "A (2),m@b.org"], ["A", "A (2)", "A (2) (2)"]),
        ("Name,Email", [",a@b.org", "a@b.org,m@b.org"], ["a@b.org", "a@b.org (2)"]),
        ("Name,Email", ["Ann,a@b.org", "a@b.org,"], ["Ann", "a@b.org"]),
        ("Name,Email", ["Al,n/a", "Bo,n/a", "Bo,n/a", ",", ","], ["Al", "Bo", "row 5", "row 6"]),
        ("Name,Your e-mail (optional)", ["Al,a@b.org", "Al,b@b.org"], ["Al", "Al (2)"]),
        ("Email,Your name", ["anonymous,Ann", "anonymous,Bob"], ["Ann", "Bob"]),
        ("Email,Who are you?", ["anonymous,Ann", "anonymous,Bob"], ["Ann", "Bob"]),
        ("Email", ["al7@b.org", "Al7@b.org", "cy9@b.org"], ["al7@b.org", "cy9@b.org"]),
        ("First name,Last name", ["Al,Lee", "Al,Roy", "Al,"], ["Al Lee", "Al Roy", "Al"]),
        ("Name,Surname", ["Al,Lee", "Al,Roy", "Al,Lee"], ["Al", "Al (2)"]),
        ("#,What's your name?", ["xa1,Ann", "xb2,Bob"], ["Ann", "Bob"]),
    ],
)  # fmt: skip
def test_a_form_has_one_entrant_for_each_person(header, people, names):
    assert form_of(header, *people).forecasters.to_list() == names


@pytest.mark.parametrize(
    "header",
    ["Start time,Completion time", "Start Date,End Date", "Start Date (UTC),Submit Date (UTC)"],
)
def test_an_entry_is_made_when_it_is_sent(header):
    data = form_of(
        f"{header},Name",
        "2025-01-30 10:00,2025-01-30 10:05,Ann",
        "2025-01-31 10:00,2025-02-09 10:00,Bob",
    )
    assert bk.score(data, deadline="2025-01-31").rows.drop_nulls("score")[
        "forecaster"
    ].to_list() == ["Ann"]


def test_own_match_forecasts_join_a_season_of_odds():
    season = (
        "Div,Date,HomeTeam,AwayTeam,FTR,B365H,B365D,B365A\n"
        "X1,02/01/2025,Elm,Oak,H,2,4,4\nX1,03/01/2025,Ash,Fir,D,2,4,4\n"
    )
    mine = (
        "date,home,away,p_away,p_draw,p_home\n"
        "2025-01-02,elm,Oak,.1,.3,.6\n2025-01-03,Ash,Fir,.5,.3,.2\n2025-01-09,Yew,Fir,.5,.3,.2\n"
    )
    data = load([upload(mine, "mine.csv"), upload(season, "E0.csv")])
    assert means(data)["mine"] == approx((0.26 + 0.78) / 2)
    assert data.counts.excluded == {"no_question": 1}


@pytest.mark.parametrize(("second", "questions"), [([1, 0, 1, 0], 4), ([1, 0, 0, 0], 8)])
def test_models_with_nothing_but_a_date_are_matched_on_it_if_outcomes_agree(second, questions):
    days = [f"2025-01-0{day}" for day in range(1, 5)]
    log = {"date": days * 2, "model": [*"aaaabbbb"], "p": [0.9, 0.2, 0.6, 0.3] + [0.5] * 4}
    assert bk.read(log | {"outcome": [1, 0, 1, 0, *second]}).questions.height == questions
