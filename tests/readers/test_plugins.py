"""The point at which export layouts plug in, with a made-up layout."""

from types import SimpleNamespace

import polars as pl
import pytest
from readers.support import load, upload, zipped

from brierkit.errors import InputError, UsageError
from brierkit.readers import Upload, layouts
from brierkit.readers.layouts import Export, Table


def recognises(files):
    return any("Px" in file.headers for file in files)


def read(files, reading):
    mine = [file for file in files if "Px" in file.headers]
    sheet = mine[0].sheet
    prices = Table.of(sheet, question="Mkt", p="Px", forecaster=pl.lit("market"))
    results = Table.of(sheet, question="Mkt", outcome=pl.col("Paid") == "100", closes="Ends")
    return Export(mine, [prices.knowing(unit="cents")], [results], excluded={"payout": 1})


@pytest.fixture(autouse=True)
def made_up(monkeypatch):
    layout = SimpleNamespace(recognises=recognises, read=read)
    monkeypatch.setattr(layouts, "available", lambda: {"made-up": layout})


EXPORT = "Mkt,Px,Paid,Ends,Event\nm1,5,100,2025-01-31,e\nm2,1,0,2025-01-31,e\n"


def test_own_forecasts_join_an_export():
    archive = Upload("dump.zip", zipped({"prices.csv": EXPORT, "other.csv": "a,b\n1,2\n"}))
    data = load([upload("market,p\nm2,.3\nm9,.5\n", "mine.csv"), archive])
    assert data.layout == "made-up"
    assert data.forecasters.to_list() == ["mine", "market"]
    assert data.forecasts["p"].to_list() == [0.3, 0.05, 0.01]
    assert (data.counts.rows_read, data.counts.excluded) == (5, {"no_question": 1, "payout": 1})
    assert {note.code for note in data.notes} == {"no_question", "unread_files"}


def test_errors_name_the_exports_own_cell():
    with pytest.raises(InputError, match=r"log\.csv, row 3, column 'Px': '101'"):
        load(upload(EXPORT.replace(",1,", ",101,")))


def test_columns_override_an_exports_roles():
    data = load(upload(EXPORT), columns=["closes=", "cluster=event"])
    assert data.questions.select("closes", "cluster").rows() == [(None, "e")] * 2
    with pytest.raises(UsageError, match="no column 'evnt'"):
        load(upload(EXPORT), columns="cluster=evnt")


def test_detection_can_be_overridden():
    with pytest.raises(InputError, match="clearly the outcome"):
        load(upload(EXPORT), layout="table")
    with pytest.raises(UsageError, match="table, made-up"):
        load(upload(EXPORT), layout="other")
