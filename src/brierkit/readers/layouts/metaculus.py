"""A Metaculus download: question_data.csv, forecast_data.csv and score_data.csv."""

from collections.abc import Sequence
from dataclasses import replace

from brierkit.readers.layouts import Export, File, ReadOptions
from brierkit.readers.layouts._exports import with_headers

QUESTIONS = ("Question URL", "Post Curation Status", "CP Reveal Time", "Include Bots in Aggregates")
FORECASTS = ("Forecaster Count", "Probability Yes Per Category", "Continuous CDF", "Start Time")
SCORES = ("Question ID", "Score Type", "Score", "Coverage", "User Username", "User (Anonymized)")
OTHER_PARTS = ("comment_data", "key_factor_data", "question_link_data")


def recognises(files: Sequence[File]) -> bool:
    return bool(with_headers(files, QUESTIONS, 3) or with_headers(files, FORECASTS, 3))


def read(files: Sequence[File], reading: ReadOptions) -> Export:
    from brierkit.readers.layouts._metaculus import download

    questions, forecasts = with_headers(files, QUESTIONS, 3), with_headers(files, FORECASTS, 3)
    if not questions and not forecasts:
        return Export([])
    export = download(questions, forecasts, with_headers(files, SCORES, 4), reading)
    return replace(export, claimed=[*export.claimed, *(f for f in files if f.stem in OTHER_PARTS)])
