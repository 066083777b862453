"""Reading with keywords, and a literal Brier score that needs no engine."""

import io
import zipfile

import polars as pl
import xlsxwriter

from brierkit.readers import ReadOptions, Upload, read


def load(source, **options):
    return read(source, ReadOptions(**options))


def upload(text, name="log.csv", encoding="utf-8"):
    return Upload(name, text.encode(encoding))


def text(content, name="log.csv", **options):
    return load(upload(content, name), **options)


def workbook(sheets):
    buffer = io.BytesIO()
    with xlsxwriter.Workbook(
        buffer, {"default_date_format": "yyyy-mm-dd", "in_memory": True}
    ) as book:
        for title, rows in sheets.items():
            sheet = book.add_worksheet(title)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
    return buffer.getvalue()


def zipped(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


def scored(data):
    """Each forecast on a resolved question, with its Brier score (0-2 if it has options)."""
    rows = []
    questions = data.questions.to_dicts()
    for forecast in data.forecasts.iter_rows(named=True):
        question = questions[forecast["question"]]
        if (outcome := question["outcome"]) is None:
            continue
        if question["kind"] == "binary":
            score = (forecast["p"] - outcome) ** 2
        else:
            score = sum((p - (n == outcome)) ** 2 for n, p in enumerate(forecast["values"]))
        rows.append((question["question"], data.forecasters[forecast["forecaster"]], score))
    schema = {"question": pl.String, "name": pl.String, "brier": pl.Float64}
    return pl.DataFrame(rows, schema, orient="row")


def brier(data):
    return scored(data)["brier"].mean()
