"""ForecastBench's forecast sets, with the resolution set and question set of each round."""

from collections.abc import Sequence

from brierkit.readers.layouts import Export, File, ReadOptions
from brierkit.readers.layouts._exports import with_keys


def recognises(files: Sequence[File]) -> bool:
    return bool(_sets(files))


def read(files: Sequence[File], reading: ReadOptions) -> Export:
    from brierkit.readers.layouts._forecastbench import rounds

    for file in files:
        if file.format == "json":
            _ = file.json  # a set cut off before it names its round must not pass for another file
    return rounds(mine, reading) if (mine := _sets(files)) else Export([])


def _sets(files: Sequence[File]) -> list[File]:
    """Each of the three kinds names its question set, though perhaps after its long list."""
    return [
        file
        for file in with_keys(files, "source", "id")
        if (b'"question_set"' in file.utf8 or b'"question-set"' in file.utf8)
        and isinstance(file.json, dict)
        and isinstance(file.json.get("question_set", file.json.get("question-set")), str)
    ]
