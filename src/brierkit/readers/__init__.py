"""Files, frames and exports, as people really save them, to checked `Forecasts`.

pipeline    drives the stages below, for an input in memory or each partition of a large one
files       whatever was given -> sheets
layouts     the sheets of recognised exports -> tables
infer       other sheets -> a reading -> tables
parse       tables -> Forecasts
offers      the readings to choose from, where the input is ambiguous
"""

from brierkit.readers.files.sources import Upload
from brierkit.readers.infer.plain import Purpose
from brierkit.readers.options import ReadOptions
from brierkit.readers.parse.columns import parse_probabilities
from brierkit.readers.parse.times import parse_moment
from brierkit.readers.pipeline import read
from brierkit.readers.tables import find_column

__all__ = [
    "Purpose",
    "ReadOptions",
    "Upload",
    "find_column",
    "parse_moment",
    "parse_probabilities",
    "read",
]
