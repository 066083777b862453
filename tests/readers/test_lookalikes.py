"""Tables that would pass for something else are read as meant, or refused with the remedy."""

import io

import pytest
from readers.support import brier, load, text, upload, workbook, zipped

import brierkit as bk
from brierkit.errors import InputError
from brierkit.readers import Upload


@pytest.mark.parametrize(
    ("log", "message"),
    [
        ("Prediction,Confidence,outcome\nyes,80%,no\nno,90%,no\nunsure,50%,no", "'unsure'"),
        ("p,Right/Wrong\n.2,Wrong", "--verdict"),
        ("p,outcome,Status\n.7,yes,Open", "--col status="),
        ("p,outcome\n70%,1\n1,0", "1% or 100%"),
        ("odds,outcome\n25,1\n1.5,0", "--unit"),
        ("odds,outcome\n1/2,1\n4/6,0", "--unit fractional-odds"),
        ("Probability (No),outcome\n.3,1", "--col p="),
        ("prob_0,outcome\n.3,1", "--col p="),
        ("p,outcome,date\n.7,1,25-01-13\n.2,0,25-02-14", "start with the year"),
        ("p,outcome,time\n.7,1,Sat 01/02/2025", "2025-01-31"),
    ],
)
def test_an_ambiguous_table_is_refused(log, message):
    with pytest.raises(InputError, match=message):
        text(log)


@pytest.mark.parametrize(
    ("log", "options"),
    [
        ("Yes/No,Confidence,outcome\nyes,70%,yes\nno,60%,no", {}),
        ("prediction,p,outcome\n1,.7,1\n0,.4,0", {}),
        ("Pick,Confidence,Result\nYes,70%,Win\nNo,60%,Win", {}),
        ("Prediction,Confidence,outcome\nno,70%,no\nno,40%,yes", {}),
        ("prediction,prob_yes,outcome\n1,.7,1\n0,.6,1", {}),
        ("p,Resolved?,Ended as\n.3,yes,no\n.6,yes,yes\n.4,no,", {}),
        ("Prob of event,Confidence,outcome\n70,90,1\n40,80,0", {}),
        ("Pick,Confidence,Result\nYes,70%,Win\nNo,60%,Win", {"verdict": "correct"}),
        (
            "Pick,p,Result\nYes,70%,Win\nYes,40%,Loss",
            {"verdict": "correct", "columns": "side=Pick"},
        ),
        ("p,outcome,Status\n.7,yes,Won\n.4,no,Draw\n.9,no,In progress\n.9,no,Void", {}),
        ("Frage;Wahrscheinlichkeit;Ergebnis\nRegen;70%;ja\nSchnee;0,4;FALSCH", {}),
        ("Question;Probabilité;Résultat\nPluie;70 %;oui\nNeige;40 %;non", {}),
        ("Chance of rain,Did it rain?\n70,Y\n40,N", {}),
        ("market_prob,outcome,Brier\n.7,1,.09\n.4,0,.16", {}),
        ("No,question,model-a,outcome\n1,a,70,1\n2,b,40,0", {"wide": "forecasters"}),
        ("Q, long;Tipp;outcome\nRain, or snow;0,7;1\nSun, maybe;0,4;0", {"columns": "p=Tipp"}),
        ('"Ours, so far"\n\n"p";"outcome"\n"0,7";"1"\n"0,4";"0"', {}),
        ("id,question,p\n1,Rain,.7\n2,Snow,.4", {"questions": upload("id,outcome\n2,0\n1,1")}),
    ],
)
def test_an_ordinary_table_is_read(log, options):
    assert brier(text(log, **options)) == pytest.approx((0.3**2 + 0.4**2) / 2)


@pytest.mark.parametrize(
    ("title", "encoding"),
    [
        ("año 70¢ " * 30 + "España", "cp1252"),
        ("Le modèle de Zoë a été le meilleur. " * 100 + "Fin", "cp1252"),
        ("明天会下雨吗还是后天会下雪", "gbk"),
        ("Très bien à São Paulo, año 2", "cp1252"),
    ],
)
def test_a_local_code_page(title, encoding):
    data = load(upload(f'question,p,outcome\n"{title}",.7,1\n', encoding=encoding))
    assert data.questions["question"].to_list() == [title]


def test_a_quoted_cell_after_a_space_in_a_large_file():
    data = text("p,outcome,question\n" + "0.5,1,filler\n" * 30_000 + '0.5,1, "last"\n')
    assert data.questions["question"].to_list() == ["filler", "last"]


def test_a_workbook_column_of_numbers_and_text_keeps_every_digit():
    rows = [["question", "p", "outcome"], ["007", 1 / 3, 1], [7, "70%", 0], ["1.10", 1e-12, True]]
    data = load(Upload("a.xlsx", workbook({"Log": rows})))
    assert data.forecasts["p"].to_list() == [1 / 3, 0.7, 1e-12]
    assert data.questions.select("question", "outcome").rows() == [
        ("007", 1),
        ("7", 0),
        ("1.10", 1),
    ]


def test_an_xls_workbook():
    book, content = pytest.importorskip("xlwt").Workbook(), io.BytesIO()
    sheet = book.add_sheet("Log")
    for row, cells in enumerate([["My log"], ["p", "outcome"], [0.7, "yes"], ["40%", False]]):
        for column, cell in enumerate(cells):
            sheet.write(row, column, cell)
    book.save(content)
    assert brier(load(Upload("a.xls", content.getvalue()))) == pytest.approx(0.125)


def test_a_binary_workbook_is_refused():
    with pytest.raises(InputError, match=r"Save it as \.xlsx"):
        load(Upload("a.xlsb", zipped({"[Content_Types].xml": "", "xl/workbook.bin": ""})))


def test_a_column_of_certainties_among_people_is_named_and_can_be_scored():
    table = {"Ann": [0.7, 0.2, 0.9], "Bob": [0.6, 0.4, 0.5], "Cy": [1, 0, 1], "outcome": [1, 0, 0]}
    assert any("'Cy'" in note.message for note in bk.score(table).notes)
    rows = bk.score(table, columns=["p=Ann,Bob,Cy"], wide="forecasters").rows
    assert rows.filter(forecaster="Cy")["score"].item() == pytest.approx(1 / 3)


def test_a_history_of_records_is_not_taken_for_the_forecasts():
    history = '[{"prob": 0.5, "date": "2026-07-12"}]'
    table = {"question": ["a", "b"], "win_prob": [0.7, 0.4], "win_prob_history": [history] * 2}
    data = bk.read(table, questions={"question": ["a", "b"], "outcome": [1, 0]})
    assert data.forecasts["p"].to_list() == [0.7, 0.4]


def test_two_columns_that_disagree_on_the_outcome_are_both_named():
    table = {"question": ["a", "b"], "outcome": ["Yes", "Yes"], "p": [0.7, 0.4]}
    results = {"question": ["a", "b"], "winning_outcome": ["Yes", "No"]}
    with pytest.raises(bk.InputError, match="If only one of 'outcome', 'winning_outcome' is"):
        bk.read(table, questions=results)
    score = bk.score(table, questions=results, columns={"outcome": "winning_outcome"})
    assert score.rows["score"][0] == pytest.approx((0.3**2 + 0.4**2) / 2)
