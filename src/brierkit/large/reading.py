"""Reading in parts: roles from a sample, rows dealt by question, and each part built alone.

A question's rows meet in one part, and each keeps its place in its file, so results and errors are
those of the whole.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
import polars as pl

from brierkit.data import Counts, Forecasts, Note, merged_notes
from brierkit.errors import InputError, InvalidRowsError, UsageError
from brierkit.large.evidence import evidence
from brierkit.large.labels import Labels, with_options, without_shared_options
from brierkit.large.stored import Stored
from brierkit.large.survey import ChunkGroup, Job, Outline, survey
from brierkit.readers import ReadOptions
from brierkit.readers.parse.cleanup import merge_spellings, spelling_keys, without_totals
from brierkit.readers.parse.dialect import Dialect, infer_dialects
from brierkit.readers.pipeline import apply_where, build_forecasts, read_in_memory
from brierkit.readers.tables import Sheet, Table, identify, stack, tidy_text

LONG_TEXT = 1000  # bytes, or characters of a title

Shares = list[dict[int, Table]]  # from each batch, by the table's place in the outline
Verdicts = list[dict[str, Dialect]]  # for each table: one, or one for each file if they disagree


def read_in_parts(job: Job, store: Stored, rows_in_memory: int) -> Forecasts | None:
    """None if the input cannot be cut, as an export or a workbook cannot."""
    if (surveyed := survey(job, store, rows_in_memory)) is None:
        return None
    outline, batches, count = surveyed
    dealt = batches.shuffle(_deal, count + 2, outline, job, count)
    try:
        (verdicts,) = dealt[count : count + 1].gather(_settle, outline, job.reading)
        notes = [*outline.found.notes, *chain(*dealt[count + 1 :].gather(list)[0])]

        def built(spellings: dict[str, str]) -> Forecasts:
            parts = dealt[:count].map(_build, outline, job.reading, verdicts, spellings)
            return _summary(parts, outline.first_names)

        data = built({})
        if spellings := _spellings("forecaster", data.forecasters, [], notes):
            data = built(spellings)
        return replace(data, notes=tuple(dict.fromkeys([*notes, *data.notes])))
    finally:
        dealt.discard()


def read_as_one_part(job: Job, store: Stored) -> Forecasts:
    return _summary(store.holding([job]).map(_read_whole))


def _read_whole(job: Job) -> Forecasts:
    files, reading = job.opened(piece.file() for piece in job.pieces)
    return read_in_memory(files, reading, job.purpose)


def _summary(parts: Stored, first_names: Sequence[str] = ()) -> Forecasts:
    """The whole, from each part's questions, names and counts. Its rows stay where they are."""
    found = parts.gather(_without_rows)
    if invalid := [error for error in found if isinstance(error, InvalidRowsError)]:
        parts.discard()
        problems = [problem for error in invalid for problem in error.problems]
        mostly = 2 * sum(error.mostly for error in invalid) > len(found)
        raise InvalidRowsError(sum(error.count for error in invalid), problems, mostly)
    built = [part for part in found if isinstance(part, tuple)]
    heads = [head for head, _ in built]
    counts = sum((head.counts for head in heads), Counts())
    notes = merged_notes(note for head in heads for note in head.notes)
    if not counts.rows_used and counts.excluded.get("no_question"):
        parts.discard()
        unmatched = next(note.message for note in notes if note.code == "no_question")
        raise InputError(f"{unmatched} No forecast is left. Check --col question=COLUMN.")
    timed = [head for head in heads if "time" in head.forecasts and head.counts.rows_used]
    filled = [head for head in heads if head.counts.rows_used] or heads
    names = pl.concat(head.forecasters for head in filled)
    first = pl.Series(names.name, first_names, pl.String)
    return replace(
        heads[0],
        forecasts=stack([head.forecasts for head in filled]),
        questions=_all_questions(built),
        forecasters=first.filter(first.is_in(names.implode()))
        .append(names)
        .unique(maintain_order=True),
        counts=counts,
        forecast_columns=stack([head.forecast_columns for head in filled]),
        question_columns=stack([head.question_columns for head in heads]),
        notes=notes,
        example=min(filled, key=lambda head: head.example_row).example,
        priced=any(head.priced for head in heads),
        bare_dates=bool(timed) and all(head.bare_dates for head in timed),
        stored=parts,
        part_sizes=tuple(head.questions.height for head in heads),
    )


def _all_questions(built: Sequence[tuple[Forecasts, Labels]]) -> pl.DataFrame:
    """The parts' questions end to end. Options that all of them share are held once."""
    lists = {labels for head, labels in built if head.questions.height}
    if len(lists) == 1:
        return with_options(_compact(pl.concat(head.questions for head, _ in built)), lists.pop())
    return _compact(pl.concat(with_options(head.questions, labels) for head, labels in built))


def _compact(questions: pl.DataFrame) -> pl.DataFrame:
    """Numbers in one piece, which the engine can use without a copy. Empty text is made anew,
    which takes less room than it did when it was loaded.
    """

    def compact(column: pl.Series) -> pl.Series:
        if column.dtype == pl.String and column.null_count() == len(column):
            return pl.concat([column.clear(len(part)) for part in column.get_chunks()])
        numbers = column.dtype.is_numeric() or column.dtype.is_temporal()
        return column.rechunk() if numbers else column

    return pl.DataFrame([compact(column) for column in questions])


def _deal(batch: ChunkGroup, outline: Outline, job: Job, count: int) -> list[Any]:
    """A share of each table for each part, then the evidence for settling them, then notes."""
    if pl.__version__ != job.polars:
        raise UsageError(
            f"A worker has Polars {pl.__version__}, and this machine has {job.polars}. They would "
            "deal questions differently. Install the same version on all."
        )
    shares: Shares = [{} for _ in range(count + 1)]
    notes: list[Note] = []
    for number, model in enumerate(outline.tables):
        sheets = [
            _completed(piece.sheets(notes)[0], outline.schemas[piece.name])
            for piece in batch
            if outline.table_of.get(piece.name) == number
        ]
        if not sheets:
            continue
        assert model.recipe is not None
        table = model.recipe(sheet := Sheet.stack(sheets))
        if number < len(outline.found.forecasts):
            own = {role: name.split("+") for role, name in table.columns.items()}
            roles = {role: tuple(c for c in own[role] if c in sheet.frame) for role in own}
            table = without_totals(table, sheet, roles, job.reading, notes)
        table = _slimmed(table, job.mentioned)
        codes, names, _ = identify(table.cells["question"])
        # Ids that the reader could take for one question must meet in one part.
        keys = spelling_keys(names).str.to_lowercase().str.strip_suffix(".0")
        owner = (keys.hash(0) % count).to_numpy().astype(np.uint16).take(codes)
        order = np.argsort(owner, kind="stable")
        bounds = np.cumsum(np.bincount(owner, minlength=count))[:-1]
        for part, rows in enumerate(np.split(order, bounds)):
            shares[part][number] = table.take(rows)
        if not job.reading.where:  # nothing else that is settled looks at the input's own columns
            table = replace(table, own=pl.DataFrame())
        shares[count][number] = evidence(table, job.reading.where)
    return [*shares, notes]


def _completed(sheet: Sheet, schema: pl.Schema) -> Sheet:
    """A stretch lacks the JSON keys that it never uses, and empty columns with no header."""
    missing = (pl.lit(None, dtype).alias(c) for c, dtype in schema.items() if c not in sheet.frame)
    return replace(sheet, frame=sheet.frame.with_columns(missing))


def _slimmed(table: Table, mentioned: str | None) -> Table:
    """Drop the input's columns that a role holds already, and long text that plays none.

    A column stays if an option may want it as it came. Titles, which are only shown, are cut short.
    """
    copies = {name for role, name in table.columns.items() if role not in ("weight", "cluster")}
    copies.update(table.headers)
    spare = [
        column.name
        for column in table.own
        if mentioned is not None
        and column.name.lower() not in mentioned
        and (column.name in copies or _is_long_text(column))
    ]
    own = table.own.drop(spare) if len(spare) < table.own.width else pl.DataFrame()
    cells = table.cells
    if cells.schema.get("title") == pl.String:
        cells = cells.with_columns(pl.col("title").str.head(LONG_TEXT))
    return replace(table, cells=cells.rechunk(), own=own.rechunk(), recipe=None)


def _is_long_text(column: pl.Series) -> bool:
    return column.dtype == pl.String and column.estimated_size() > LONG_TEXT * len(column)


def _joined(shares: Shares, outline: Outline) -> list[Table]:
    tables = []
    for number, model in enumerate(outline.tables):
        mine = [share[number] for share in shares if number in share] or [model]
        cells, own = (
            stack([getattr(t, name) for t in mine]).rechunk() for name in ("cells", "own")
        )
        tables.append(replace(mine[0], name=model.name, cells=cells, own=own))
    return tables


def _settle(shares: Shares, outline: Outline, reading: ReadOptions) -> Verdicts:
    tables = _joined(shares, outline)
    kept = apply_where(outline.holding(tables), reading, whole=True)
    return [
        {file.name: settled for file, settled in infer_dialects([table], reading)}
        for table in kept.forecasts + kept.questions
    ]


def _by_file(table: Table, names: list[str]) -> list[Table]:
    """The first also takes the rows of any file that --where leaves nothing of."""
    if len(names) == 1:
        return [table]
    which = table.cells["file"].replace_strict(names, range(len(names)), default=0).to_numpy()
    return [replace(table.take(np.flatnonzero(which == n)), name=s) for n, s in enumerate(names)]


def _spellings(
    role: str, names: pl.Series, listings: Sequence[Table], notes: list[Note]
) -> dict[str, str]:
    """What each name that is another's respelling stands for."""
    each = np.arange(len(names))
    codes, meant, _ = merge_spellings(role, (each, names, each), listings, notes)
    if len(meant) == len(names):
        return {}
    pairs = zip(names, meant.gather(codes), strict=True)
    return {name: other for name, other in pairs if name != other}


def _renamed(table: Table, **spellings: dict[str, str]) -> Table:
    roles = [role for role, some in spellings.items() if some and role in table]
    names = (tidy_text(table.cells[role]).replace(spellings[role]) for role in roles)
    return replace(table, cells=table.cells.with_columns(names))


def _build(
    shares: Shares,
    outline: Outline,
    reading: ReadOptions,
    verdicts: Verdicts,
    names: dict[str, str],
) -> Forecasts | InvalidRowsError:
    split = list(map(_by_file, _joined(shares, outline), map(list, verdicts)))
    count = len(outline.found.forecasts)
    forecasts, questions = (list(chain(*some)) for some in (split[:count], split[count:]))
    notes: list[Note] = []
    asked = stack([table.cells.select("question") for table in forecasts])["question"]
    ids = _spellings("question", identify(asked)[1], questions, notes)
    forecasts = [_renamed(table, question=ids, forecaster=names) for table in forecasts]
    found = replace(outline.found, forecasts=forecasts, questions=questions, notes=notes)
    try:
        data = build_forecasts(found, reading, [how for some in verdicts for how in some.values()])
    except InvalidRowsError as error:
        return error.with_traceback(None)
    return replace(data, attachments={})


def _without_rows(
    data: Forecasts | InvalidRowsError,
) -> tuple[Forecasts, Labels] | InvalidRowsError:
    """What a part adds to the summary, and the options that all its questions share."""
    if not isinstance(data, Forecasts):
        return data
    questions, labels = without_shared_options(data.questions)
    head = replace(
        data,
        forecasts=data.forecasts.clear(),
        questions=questions,
        forecast_columns=data.forecast_columns.clear(),
        attachments={},
    )
    return head, labels
