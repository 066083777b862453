"""ForecastBench's forecast sets, with the resolution set and question set of each round."""

from collections.abc import Sequence

from brierkit.readers.layouts import Export, File, Reading
from brierkit.readers.layouts._exports import with_keys


def recognises(files: Sequence[File]) -> bool:
    return bool(_sets(files))


def read(files: Sequence[File], reading: Reading) -> Export:
    from brierkit.readers.layouts._forecastbench import rounds

    return rounds(mine, reading) if (mine := _sets(files)) else Export([])


def _sets(files: Sequence[File]) -> list[File]:
    marks = [
        ("question_set",),
        ("question-set",),
        ("resolved_to",),
        ("source", "forecast", "resolution_date"),
    ]
    found = {file for keys in marks for file in with_keys(files, *keys)}
    return [
        file
        for file in files
        if file in found and file.utf8.lstrip()[:1] == b"{" and isinstance(file.json, dict)
    ]
