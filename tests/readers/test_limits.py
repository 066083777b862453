"""Input past a limit gets a quick refusal, under a cap on memory and time."""

import gzip
import io
import subprocess
import sys
import zipfile

import pytest
from readers.support import workbook, zipped

# The cap is on the heap: threads and mapped libraries take address space that is never used.
CAPPED = """
import resource, sys
resource.setrlimit(resource.RLIMIT_DATA, (2**31, 2**31))
import brierkit as bk
for path in sys.argv[1:]:
    try:
        print(bk.read(path))
    except bk.InputError as error:
        print(str(error).splitlines()[0])
"""
RUNS = """<table:table-row table:number-rows-repeated="6000">
<table:table-cell office:value-type="float" office:value="1" table:number-columns-repeated="16000"/>
</table:table-row>"""


def far_corner():
    """A small workbook whose last cell makes it 17 billion cells."""
    with zipfile.ZipFile(io.BytesIO(workbook({"Log": [["p", "outcome"], [0.5, 1]]}))) as book:
        parts = {name: book.read(name) for name in book.namelist()}
    cell = b'<row r="1048576"><c r="XFD1048576"><v>1</v></c></row></sheetData>'
    return zipped({name: part.replace(b"</sheetData>", cell) for name, part in parts.items()})


def hostile():
    rows = b"p,outcome\n" + b"0.5,1\n" * 12_000_000
    options = "".join(f"q,{n},0.0001,1\n" for n in range(10_001))
    sparse = "".join(f"q,{n},{n % 9000},1,1\n" for n in range(9000))
    return {
        "bomb.csv.gz": (gzip.compress(rows, 6), "bytes unpacked"),
        "bomb.zip": (zipped({"a.csv": rows}), "bytes unpacked"),
        "deep.json": (b"[" * 100_000, "levels of nesting"),
        "inner.json": (b'[{"p": ' + b"[" * 70 + b"]" * 70 + b"}]", "levels of nesting"),
        "wide.csv": (b"p," * 20_001 + b"\n", "20,000 columns"),
        "ragged.csv": (b"p,outcome" + b",x" * 19_000 + b"\n" + b"1\n" * 200_000, "cells"),
        "long.csv": (b"p,outcome\n0.5," + b"y" * 1_000_001, "characters in a cell"),
        "options.csv": (b"question,option,p,outcome\n" + options.encode(), "10,000 options"),
        "sparse.csv": (b"question,user,option,p,outcome\n" + sparse.encode(), "cells"),
        "runs.ods": (zipped({"mimetype": "", "content.xml": RUNS}), "cells"),
        "corner.xlsx": (far_corner(), "cells"),
    }


@pytest.mark.skipif(sys.platform != "linux", reason="the cap on memory is Linux's")
def test_each_limit(tmp_path):
    files = hostile()
    for name, (content, _) in files.items():
        (tmp_path / name).write_bytes(content)
    command = [sys.executable, "-c", CAPPED, *files]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=60)
    messages = done.stdout.splitlines()
    assert len(messages) == len(files), done.stderr
    for message, (name, (_, limit)) in zip(messages, files.items(), strict=True):
        assert message.startswith(f"{name} is past the limit")
        assert limit in message
