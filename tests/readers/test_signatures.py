"""Signatures rule layouts out without importing them, and never rule out a real export."""

import subprocess
import sys
from itertools import combinations
from types import SimpleNamespace

import pytest

from brierkit.readers import layouts
from brierkit.readers.layouts import fatebook, good_judgment, metaculus, predictionbook


def test_plain_tables_import_no_layout():
    code = (
        "import sys, brierkit as bk;"
        "bk.read(bk.readers.Upload('a.csv', b'question_id,date,p,outcome\\nq,2025-01-31,.7,1\\n'));"
        "bk.read(bk.readers.Upload('a.json', b'[{\"p\": 0.7, \"outcome\": 1}]'));"
        "print(*(name for name in sys.modules if name.startswith('brierkit.readers.layouts')))"
    )
    run = subprocess.run(
        [sys.executable, "-c", f"import brierkit.readers; {code}"],
        capture_output=True,
        text=True,
        check=True,
    )
    assert run.stdout.split() == ["brierkit.readers.layouts"]


def test_each_signature_names_a_layout():
    assert set(layouts.SIGNATURES) <= set(layouts.available())


@pytest.mark.parametrize(
    ("name", "headers"),
    [
        ("fatebook", fatebook.TELLING),
        ("good-judgment", good_judgment.FORECASTS),
        ("metaculus", metaculus.QUESTIONS),
        ("metaculus", metaculus.FORECASTS),
        ("predictionbook", predictionbook.TELLING),
    ],
)
def test_an_export_that_lost_columns_still_matches(name, headers):
    files = [
        SimpleNamespace(name="a.csv", format="text", headers=[h.upper() for h in kept])
        for size in range(1, len(headers) + 1)
        for kept in combinations(headers, size)
    ]
    recognised = [file for file in files if layouts.available()[name].recognises([file])]
    assert len(recognised) > 1
    assert all(map(layouts.SIGNATURES[name].matches, recognised))
