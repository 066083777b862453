"""Expressions mean what they do in SQL, and reach nothing but the table's own columns."""

import polars as pl
import pytest
from readers.support import text

import brierkit as bk
from brierkit.errors import InputError, UsageError
from brierkit.readers.expressions import Expression

TABLE = pl.DataFrame(
    {
        "Volume": ["9", "10", "1,200", None],
        "topic": ["Sport", " sport", "news", "it's"],
        "reply.p": ["70%", ".2", "0.5", "1"],
        "made on": ["31/01/2025", "01/02/2025", "02/02/2025", "03/02/2025"],
        "ok": ["True", "false", "TRUE", None],
        "end": [1, 2, 3, 4],
    }
)


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("volume > 9", [False, True, True, None]),
        ("topic = 'SPORT'", [True, True, False, False]),
        ("topic in ('news', 'it''s')", [False, False, True, True]),
        ("round(1 - reply.p, 2)", [0.3, 0.8, 0.5, 0]),
        ("\"made on\" > '2025-02-01'", [False, False, True, True]),
        ("\"made on\" >= '02/02/2025'", [False, False, True, True]),
        ("\"made on\" >= '2025-02-01T00:00:00'", [False, True, True, True]),
        ("ok and volume < 100", [True, False, False, None]),
        ("volume is null", [False, False, False, True]),
        ('"end" / 2', [0.5, 1, 1.5, 2]),
        ("case when ok then 'a' else 'b' end", ["a", "b", "a", "b"]),
    ],
)
def test_values(expression, expected):
    assert Expression.parse(expression, TABLE).evaluate(TABLE).to_list() == expected


@pytest.mark.parametrize(
    "expression",
    [
        "topic in (select * from read_csv('{file}'))",
        "topic in (/*'*/ select * from read_csv('{file}') /*'*/)",
        "topic = E'\\'' or topic in (select * from read_csv('{file}'))",
        "topic = $$'$$ or topic in (select 1)",
        "sum(volume)",
        "repeat(topic, 1000000000)",
        "volume topic",
        "topic > 3",
        "(" * 50 + "volume" + ")" * 50,
        "1 + " * 500 + "volume",
        "1 + 1",
    ],
)
def test_anything_else_is_refused(expression, tmp_path):
    (file := tmp_path / "other.csv").write_text("topic\nsport\n")
    with pytest.raises(UsageError):
        Expression.parse(expression.format(file=file), TABLE)


LOG = "p,outcome,volume,topic\n.1,1,9,a or b\n.2,1,10,news\n.3,1,200,volume\n"


@pytest.mark.parametrize(
    ("where", "kept"),
    [
        ("volume >= 10", [0.2, 0.3]),
        ("topic = 'news'", [0.2]),
        ("volume=9 or volume=200", [0.1, 0.3]),
        (["volume > 9", "topic!=news"], [0.3]),
        ("topic=a or b", [0.1]),
        ("topic=volume", [0.3]),
    ],
)
def test_where(where, kept):
    data = text(LOG, where=where)
    assert data.forecasts["p"].to_list() == kept
    assert data.counts.excluded == {"filtered": 3 - len(kept)}


def test_where_names_a_cell_that_is_no_number():
    with pytest.raises(InputError, match=r"'volume'.*'lots'"):
        text(LOG + ".4,1,lots,news\n", where="volume > 9")


def test_an_outcome_is_worked_out_from_the_column_that_is_given():
    cases = {
        "true_label": ["cat", "dog", "owl", "cat"],
        "pred_label": ["cat", "dog", "cat", "owl"],
        "confidence": [0.9, 0.8, 0.6, 0.7],
    }
    card = bk.score(cases, columns={"p": "confidence", "outcome": "true_label"})
    assert card.rows["score"][0] == pytest.approx((0.01 + 0.04 + 0.36 + 0.49) / 4)
