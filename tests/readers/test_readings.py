"""The probability and the outcome are chosen as a pair."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from readers.support import brier, load, scored, text, upload

import brierkit as bk
from brierkit.errors import AmbiguousInputError, InvalidRowsError

# Most tables below say the same in their own way: 90% yes, 20% no, 30% yes and 60% no.
USUAL = (0.1**2 + 0.2**2 + 0.7**2 + 0.6**2) / 4


def table(**columns):
    rows = zip(*(cells.split() for cells in columns.values()), strict=True)
    return "\n".join([",".join(columns), *map(",".join, rows)]).replace("~", "") + "\n"


P, Y, CALL, SURE = ".9 .2 .3 .6", "1 0 1 0", "1 0 0 1", ".9 .8 .7 .6"
HOME, AWAY = "Elm Ash Yew Oak", "Fir Bay Box Fig"

READ_AS_USUAL = {
    "a hard call beside the probability": table(Actual=Y, Predicted=CALL, Probability_Ill=P),
    "a hard call named p": table(outcome=Y, p=CALL, probability=P),
    "an outcome that names the side priced": table(outcome="Yes " * 4, prediction=P, actual=Y),
    "the chance of yes, a side and its result": table(
        model_prob=P, action="BUY_YES BUY_NO BUY_NO BUY_YES", result="WIN WIN LOSS LOSS"
    ),
    "a call, and whether it was right": table(prob=P, pred=CALL, correct="1 1 0 0"),
    "confidence in a call": table(confidence=SURE, pred=CALL, label=Y),
    "confidence in a label": table(
        true_label="cat dog owl cat", pred_label="cat dog cat owl", pred_prob=SURE
    ),
    "confidence in a numbered class": table(y_true="3 7 5 2", y_pred="3 7 4 9", confidence=SURE),
    "confidence under a half": table(
        direction="up down down up", confidence=P, correct="true false true false"
    ),
    "a pick, the result and a verdict": table(
        predicted="H A D H", confidence=P, actual="H H D A", correct="True False True False"
    ),
    "a model's label and its score": table(target=Y, Label=CALL, Score=".9 .8 .7 .6"),
    "a winner's name": table(home=HOME, away=AWAY, home_win_prob=P, winner="Elm Bay Yew Fig"),
    "a winner spelled otherwise": table(
        home=HOME, away=AWAY, home_win_prob=P, winner="ELM. bay Ｙｅｗ Fig"
    ),
    "a winner's side": table(model_away_win=P, winner="away home away home"),
    "the other side's chance": table(
        team1=HOME, team2=AWAY, prob2=".1 .8 .7 .4", winner="Elm Bay Yew Fig"
    ),
    "two scores": table(p_home=P, home_score="10 1 3 2", away_score="9 2 0 2"),
    "a margin": table(win_probability=P, predicted_margin="5 -3 -1 2", actual_margin="4 -1 2 -9"),
    "a bet against a likely thing": table(p=".9 .8 .7 .6", outcome="1 1 0 0", bet="yes no no yes"),
    "the chance of covering, beside scores": table(
        p_home_cover=P, home_score="1 2 3 4", away_score="0 0 5 0", covered=Y
    ),
    "the chance of the opposite": table(prob_down=".1 .8 .7 .4", actual_up=Y),
    "negative and positive": table(prob_negative=".1 .8 .7 .4", prob_positive=P, label=Y),
    "an abandoned match": table(
        home=HOME + " Ivy", away=AWAY + " Gum", p_home=P + " .8", winner="Elm Bay Yew Fig abandoned"
    ),
    "classes that are called like statuses": table(
        confidence=P, pred_label="pending sent held pending", true_label="pending held held sent"
    ),
    "a p in the middle of a name": table(model_p_over=P, actual_over=Y, k_pct=".1 .2 .3 .3"),
    "a side's chance, beside a pick": table(
        fighter_a=HOME,
        fighter_b=AWAY,
        prob_a=P,
        model_side="Elm Bay Box Oak",
        winner="Elm Bay Yew Fig",
    ),
    "a model's chance beside odds": table(odds="1.1 4 3 1.5", model=P, result="win loss win loss"),
    "a result, and whether the forecast leaned right": table(
        confidence=P, result=Y, correct="1 1 0 0"
    ),
    "rows with no bet": table(confidence=P, result=Y, action="yes ~ no ~"),
    "a return": table(prob_up=P, actual_return=".02 -.01 .03 -.04"),
    "a line": table(prob_under=P + " .5", line="9.5 9.5 4 4 4", actual="7 12 3 5 4"),
    "a truth under no name": table(
        mood="glad sad sad glad", predicted="glad sad glad sad", confidence=SURE
    ),
    "two columns that sum to one": table(prob_0=".1 .8 .7 .4", prob_1=P, label=Y),
    "the chance of no alone": table(prob_0=".1 .8 .7 .4", y=Y),
    "two classes by name": table(p_ham=".1 .8 .7 .4", p_spam=P, label="spam ham spam ham"),
    "a label and its denial": table(prob=P, label="fraud not_fraud fraud not_fraud"),
    "minus one and one": table(prob=P, y="1 -1 1 -1"),
    "an outcome named after the probability": table(age="3 4 5 9", p_rain=P, rain=Y, windy=CALL),
    "a Brier column as a check": table(probability=P, credence=SURE, y=Y, brier=".01 .04 .49 .36"),
    "no names at all": table(Tipp=P, Ende="ja nein ja nein"),
    "no header": ".9,1\n.2,0\n.3,1\n.6,0\n",
    "a match still to be played": table(
        p_home=P + " .5 .5",
        home_score="1 0 3 2 ~ 4",
        away_score="0 2 0 5 ~ 0",
        state="Final Final Final Final Scheduled Live",
    ),
    "a verdict filled in before the match": table(
        pick="a b c d e", confidence=P + " .9", winner="a x c y ~", correct="1 0 1 0 0"
    ),
}


@pytest.mark.parametrize("content", READ_AS_USUAL.values(), ids=READ_AS_USUAL)
def test_a_table_is_read_with_no_options(content):
    data = text(content)
    assert (scored(data).height, brier(data)) == (4, approx(USUAL))


@given(st.sampled_from(sorted(READ_AS_USUAL.keys() - {"no header"})), st.randoms())
def test_the_order_of_columns_and_rows_is_no_evidence(name, random):
    header, *rows = (line.split(",") for line in READ_AS_USUAL[name].splitlines())
    order = random.sample(range(len(header)), len(header))
    lines = [[row[n] for n in order] for row in [header, *random.sample(rows, len(rows))]]
    assert brier(text("\n".join(map(",".join, lines)) + "\n")) == approx(USUAL)


def test_how_well_a_column_scores_is_no_evidence():
    data = text(table(p=P, resolutionProbability=".9 .1 .9 .1", resolution=Y))
    assert brier(data) == approx(USUAL)
    [note] = data.notes
    assert "'resolutionProbability' (Brier 0.01)" in note.message


def means(data):
    return dict(scored(data).drop("question").group_by("name").mean().iter_rows())


@pytest.mark.parametrize(
    ("first", "second", "others"),
    [
        ("price", "model", {"market": "a b c d", "outcome": Y}),
        ("p_home_elo", "p_home_xgb", {"game_id": "1 2 3 4", "home_win": Y}),
        ("lr_proba", "rf_proba", {"y_true": Y, "lr_pred": CALL, "rf_pred": "1 1 1 1"}),
        ("forest", "boost", {"Went bust": Y, "rank_mean": ".1 .2 .4 .3"}),
    ],
)
def test_columns_that_are_alike_are_forecasters(first, second, others):
    data = text(table(**{first: P, second: SURE}, **others))
    assert means(data) == approx({first: USUAL, second: (0.01 + 0.64 + 0.09 + 0.36) / 4})


def test_a_column_for_each_model_under_each_prompt():
    log = table(question="q q r r", prompt="short long " * 2, a_prob=P, b_prob=SURE, y="1 1 0 0")
    assert means(text(log))["a_prob | long"] == approx((0.64 + 0.36) / 2)


def test_a_mostly_blank_column_is_not_taken_over_a_filled_one():
    with pytest.raises(AmbiguousInputError):
        text(table(ml_prob=".5 ~ ~ ~ ~", hunch=P + " .5", outcome=Y + " 1"))


def test_a_reference_is_no_forecaster():
    result = bk.score(upload(table(model_prob=P, book_prob=SURE, y=Y)), reference="book_prob")
    assert result.rows.select("forecaster", "score").rows() == [(None, approx(USUAL))]


def test_each_models_column_may_have_its_own_verdict():
    data = text(table(a_conf=P, a_correct=Y, b_conf=SURE, b_correct="1 1 1 1"))
    assert means(data) == approx({"a_conf": USUAL, "b_conf": (0.01 + 0.04 + 0.09 + 0.16) / 4})


def test_each_events_column_may_have_its_own_outcome():
    data = text(table(p_rain=".9 .2", rain="1 0", p_frost=".3 .6", frost="1 0"))
    assert means(data) == approx({"p_rain": 0.025, "p_frost": 0.425})


THREE = {"a": ".6 .2", "b": ".3 .3", "c": ".1 .5"}  # the first and then the second comes about


@pytest.mark.parametrize(
    ("names", "others"),
    [
        ("p_cat p_dog p_owl", {"label": "cat dog", "pred_label": "cat owl", "confidence": ".6 .5"}),
        ("cat dog owl", {"species": "Cat Dog"}),
        ("prob_1 prob_2 prob_3", {"y": "1 2"}),
        ("class_0 class_1 class_2", {"target": "0 1"}),
        ("p_home p_draw p_away", {"result": "H D"}),
        ("prob1 probtie prob2", {"score1": "2 1", "score2": "0 1", "proj_score1": "1 1"}),
        ("p_home p_draw p_away", {"home": "Elm Ash", "away": "Oak Fir", "winner": "Elm Draw"}),
        ("p_a p_b p_c", {"a_won": "1 0", "b_won": "0 1", "c_won": "0 0"}),
    ],
)
def test_columns_that_sum_to_one_are_options(names, others):
    data = text(table(**dict(zip(names.split(), THREE.values(), strict=True)), **others))
    assert brier(data) == approx(((0.16 + 0.09 + 0.01) + (0.04 + 0.49 + 0.25)) / 2)


@pytest.mark.parametrize("prefix", ["", "p_"])
def test_headers_that_are_the_labels_keep_them(prefix):
    header = ",".join(prefix + name for name in ("draw", "away", "home"))
    data = text(
        f"{header},outcome\n.3,.1,.6,home\n", columns=f"p={header}", options="home,draw,away"
    )
    assert data.forecasts["values"].to_list() == [approx([0.6, 0.3, 0.1])]
    assert brier(data) == approx(0.26)


def test_a_list_of_chances_beside_a_label():
    rows = [{"probs": [0.6, 0.3, 0.1], "label": 0}, {"probs": [0.2, 0.3, 0.5], "label": 2}]
    assert brier(load(rows)) == approx((0.26 + 0.38) / 2)


def test_nested_json_has_dotted_names():
    rows = [
        {"id": n, "reply": {"sure": p}, "result": y and {"correct": y == "1", "gain": 0.02}}
        for n, (p, y) in enumerate(zip([0.9, 0.2, 0.3, 0.6, 0.5], [*"1010", None], strict=True))
    ]
    source = upload("\n".join(map(json.dumps, rows)), "log.jsonl")
    assert brier(load(source, columns="p=reply.sure")) == approx(USUAL)


@pytest.mark.parametrize(
    ("content", "columns"),
    [
        (table(obs="-2 1.5 0 3", p0=P), ["outcome=obs <= 0"]),
        (table(p_dry=".1 .8 .7 .4", rain=Y), ["p=1 - p_dry", "outcome=rain"]),
        (table(a="9 2 3 6", b="1 8 7 4", y=Y), ["p=a / (a + b)"]),
    ],
)
def test_a_role_may_be_an_expression(content, columns):
    assert brier(text(content, columns=columns)) == approx(USUAL)


def test_an_expression_reads_numbers_as_the_table_writes_them():
    data = text("id;p;obs\na;0,7;1.200\nb;0,2;900\n", columns="outcome=obs > 1000")
    assert brier(data) == approx(0.065)


def test_an_expression_is_typed_past_any_number_of_open_rows():
    log = "p,obs\n" + ".5,pending\n" * 3000 + ".7,1\n.2,0\n"
    assert brier(text(log, columns="outcome=obs > 2")) == approx(0.265)


@pytest.mark.parametrize("rows", [8, 4000])
def test_a_winner_who_is_neither_team_is_reported(rows):
    header, *matches = READ_AS_USUAL["a winner's name"].splitlines()
    lines = [header, *matches * (rows // 4), "Elm,Fir,.9,Elm Utd"]
    with pytest.raises(InvalidRowsError, match=rf"row {rows + 2}.*'elm utd'"):
        text("\n".join(lines) + "\n")


def test_a_mistyped_class_is_reported():
    log = table(p_cat=".6 " * 4, p_dog=".3 " * 4, p_owl=".1 " * 4, label="cat dog owl dgo")
    with pytest.raises(InvalidRowsError, match="'dgo' is not one of"):
        text(log)


def test_a_key_of_winners_makes_the_candidates_options():
    key = upload("state,winner\nAvon,Lee\nBute,Roe\n", "key.csv")
    log = table(state="Avon Avon Bute Bute", candidate="Lee Roe Lee Roe", prob=".9 .1 .6 .4")
    assert brier(text(log, questions=key)) == approx((0.02 + 0.72) / 2)


def test_a_cell_that_an_expression_cannot_use_is_reported():
    with pytest.raises(InvalidRowsError, match=r"row 3.*'broken'"):
        text(table(obs="-2 broken 0 3", p=P), columns="outcome=obs <= 0")


ASKED = {
    "two labels": (table(prob=P, label="M B M B"), [USUAL, 0.425]),
    "a winner, and a chance of nobody's": (
        table(home=HOME, away=AWAY, prob=P, winner="Elm Bay Yew Fig"),
        [USUAL, 0.425],
    ),
    "percentages under no name": (table(guess_by_me="90 20 30 60", outcome=Y), [USUAL]),
    "a flag among measurements": (table(age="61 45 50 33", prob=P, ill=Y), [USUAL]),
    "a weight among measurements": (
        table(age="61 45 50 33", weight="1 1 1 97", p=P, outcome=Y),
        [USUAL, (0.01 + 0.04 + 0.49 + 97 * 0.36) / 100],
    ),
    "right and wrong": (
        table(p=P, outcome="right wrong right wrong"),
        [USUAL, (0.01 + 0.64 + 0.09 + 0.36) / 4],
    ),
    "a lone flag": (table(id="a b c d", prob=P, is_weekend=Y), [USUAL]),
    "matches at nil-nil": (
        table(p_home=P + " .5 .5", home_score="1 0 3 2 0 0", away_score="0 2 0 5 0 0"),
        [USUAL, (4 * USUAL + 0.5) / 6],
    ),
    "columns whose classes may start at 1": (
        table(p_a=".8 .1", p_b=".1 .8", p_c=".1 .1", label="1 2"),
        [0.06, 1.46],
    ),
    "positions that may start at 1": (
        'probabilities,outcome\n"[.8,.1,.1]",1\n"[.1,.8,.1]",2\n',
        [0.06, 1.46],
    ),
}


@pytest.mark.parametrize(("content", "expected"), ASKED.values(), ids=ASKED)
def test_a_guess_between_scores_is_asked_about_once(content, expected):
    with pytest.raises(AmbiguousInputError) as asked:
        text(content)
    offers = asked.value.readings
    results = [bk.score(upload(content), **offer.options) for offer in offers]
    assert sorted(result.rows["score"][0] for result in results) == approx(sorted(expected))
    assert [offer.n for offer in offers] == [result.rows["n"][0] for result in results]


def test_bets_on_the_edge_show_that_p_is_the_chance_of_yes():
    bets = table(model_prob=P, price=".95 .1 .2 .7", side="no yes yes no", won="0 0 1 1")
    assert brier(text(bets + bets.partition("\n")[2])) == approx(USUAL)


def test_a_pick_in_other_words_than_the_truth_is_asked_about():
    cases = table(true=Y, Prediction="High Low Low High", Confidence=SURE)
    content = cases + cases.partition("\n")[2] * 2
    with pytest.raises(AmbiguousInputError) as asked:
        text(content)
    assert approx(USUAL) in [brier(text(content, **one.options)) for one in asked.value.readings]


def test_two_doubts_are_asked_about_together():
    with pytest.raises(AmbiguousInputError) as asked:
        text(table(age="61 45 50 33", weight="1 1 1 9", p=P, outcome="right wrong right wrong"))
    assert all({"columns", "verdict"} <= offer.options.keys() for offer in asked.value.readings)


def test_leaving_out_most_rows_is_never_advised():
    with pytest.raises(InvalidRowsError) as refused:
        text("p,outcome\n.5,1\n" + ".5,maybe\n.5,perhaps\n" * 10)
    assert "--skip-invalid" not in str(refused.value)


@pytest.mark.parametrize(
    ("name", "example"),
    [
        ("a winner's name", "Row 2: 90% that Elm wins; Elm won"),
        ("confidence in a label", "Row 2: 90% that the pick 'cat' is right; it was right"),
        ("a margin", "Row 2: 90% that actual_margin > 0; that came true"),
        ("no names at all", "Row 2: 90% chance of yes for 'Ende'; the outcome was yes"),
    ],
)
def test_the_reading_is_shown_on_a_row(name, example):
    assert text(READ_AS_USUAL[name]).example == example


@pytest.mark.parametrize("name", ["two scores", "a winner's name", "confidence in a call"])
def test_parts_are_read_as_the_whole_is(name, tmp_path):
    header, *rows = READ_AS_USUAL[name].splitlines()
    (path := tmp_path / "log.csv").write_text("\n".join([header, *rows * 3000]) + "\n")
    whole, in_parts = (bk.read(path, rows_in_memory=rows) for rows in (10**6, 4000))
    assert in_parts.stored is not None
    assert (in_parts.roles, in_parts.example) == (whole.roles, whole.example)
    assert bk.score(in_parts).rows["score"][0] == approx(USUAL)


HEADERS = "p prob confidence prediction pred label outcome result correct winner home away p_home"
HEADERS += " home_score away_score question model date status side trial prompt age odds probs"
CELLS = [
    ".2 .7",
    ".6 .9",
    "0 1",
    "yes no",
    "Elm Oak",
    "3 40",
    "2025-01-13",
    "win loss pending",
    "~",
]


@given(
    st.lists(st.sampled_from(HEADERS.split()), min_size=2, max_size=7, unique=True), st.randoms()
)
def test_any_table_is_counted_in_full_or_refused_in_our_own_words(names, random):
    kinds = [random.choice([*CELLS, '"[.2,.8]"']).split() for _ in names]
    cells = [" ".join(random.choices(kind, k=6)) for kind in kinds]
    content = table(n="1 2 3 4 5 6", **dict(zip(names, cells, strict=True)))
    try:
        data = text(content)
    except AmbiguousInputError as asked:
        assert all(
            text(content, **offer.options).example == offer.example for offer in asked.readings
        )
    except bk.InputError as refused:
        assert "log.csv" in str(refused)
    else:
        assert data.counts.rows_read % 6 == 0 < data.counts.rows_read


@pytest.mark.parametrize(
    ("more", "entrants"),
    [
        ({"Max": ".8 .3 .4 .5"}, {"Max"}),
        ({"Kelly": ".8 .3 .4 .5"}, {"Kelly"}),
        ({"Coin": ".5 .5 .5 .5", "Cy": "1 .5 0 0"}, {"Coin", "Cy"}),
        ({"Max": ".9 .4 .6 .6"}, set()),
        ({"Min": ".1 .1 .1 .1", "Max": ".95 .8 .9 .7"}, set()),
    ],
)
def test_no_entrant_vanishes_from_a_wide_table_and_no_statistic_enters(more, entrants):
    data = text(table(Ann=P, Bob=".7 .4 .6 .1", **more, outcome=Y))
    assert set(data.forecasters) == {"Ann", "Bob", *entrants}


def test_a_reading_that_could_not_be_scored_is_not_offered():
    cases = {
        "age": [30, 40, 50, 60] * 5,
        "bmi": [22.5, 31, 25, 28] * 5,
        "model": [*"ab" * 9, *"aa"],
    }
    cases |= {"p": [0.7, 0.9, 0.3, 0.2] * 5, "outcome": [1, 1, 0, 0] * 5}
    for asked, count in [({}, 2), ({"forecaster": "a"}, 1)]:
        with pytest.raises(AmbiguousInputError) as error:
            bk.score(cases, **asked)
        assert len(error.value.readings) == count
        for offer in error.value.readings:
            assert bk.score(cases, **asked, **offer.options).rows.height


@pytest.mark.parametrize("apart", [False, True])
def test_a_contract_called_outcome_is_never_taken_for_what_happened(apart):
    rows = {
        "market": list("abcd"),
        "outcome": ["Yes", "No", "Yes", "No"],
        "p": [0.9, 0.8, 0.3, 0.4],
    }
    settled = {"market": list("abcd"), "resolved_outcome": ["Yes", "No", "Yes", "No"][::-1]}
    source, options = (rows, {"questions": settled}) if apart else (rows | settled, {})
    named = {"outcome": "resolved_outcome"}
    with pytest.raises(AmbiguousInputError, match="contract"):
        bk.read(source, columns=named if apart else {}, **options)
    for side, errors in (("outcome", (0.9, 0.8, 0.3, 0.4)), ("", (0.9, 0.2, 0.3, 0.6))):
        result = bk.score(source, columns=named | {"side": side}, **options)
        assert result.rows["score"][0] == approx(sum(error**2 for error in errors) / 4)


def test_raw_scores_are_told_how_to_become_chances():
    rows = {"score": [-2.0, -1.0, -0.5, 0.5], "label": [0, 0, 1, 1]}
    with pytest.raises(InvalidRowsError, match=r"p=1 / \(1 \+ exp\(-COLUMN\)\)"):
        bk.read(rows, columns={"p": "score"})
    data = bk.read(rows, columns={"p": "1 / (1 + exp(-score))"})
    assert data.forecasts["p"].to_list() == approx([0.1192, 0.2689, 0.3775, 0.6225], abs=1e-4)


def test_a_reading_that_leaves_only_a_choice_of_price_is_still_offered():
    rows = {
        "outcome": ["Yes", "No", "Yes", "No"],
        "p": [0.9, 0.8, 0.3, 0.4],
        "price": [0.8, 0.7, 0.4, 0.5],
        "resolved_outcome": ["Yes", "No", "No", "Yes"],
    }
    with pytest.raises(AmbiguousInputError) as raised:
        bk.score(rows, reference="price")
    assert "side=outcome" in raised.value.readings[0].options["columns"]
