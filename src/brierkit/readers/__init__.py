"""Files, frames and exports, as people really save them, to checked `Forecasts`.

sources     whatever was given -> files     (delimited, records, workbooks: a file -> sheets)
layouts     recognised exports -> tables
plain       other sheets -> tables          (headers, roles, doubts, shapes)
settle      what only a whole table can tell, such as its unit
build       tables -> Forecasts             (rows, questions, vectors; cells, times)
"""

from brierkit.readers.files.sources import Upload
from brierkit.readers.options import ReadOptions
from brierkit.readers.parse.columns import is_percent, parse_probabilities
from brierkit.readers.parse.times import parse_moment
from brierkit.readers.pipeline import read
from brierkit.readers.tables import find_column

__all__ = [
    "ReadOptions",
    "Upload",
    "find_column",
    "is_percent",
    "parse_moment",
    "parse_probabilities",
    "read",
]
