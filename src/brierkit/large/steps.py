"""The steps of `large.pipeline` that run where the rows are: on a thread or on a worker."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
import polars as pl

from brierkit.arrays import Ints
from brierkit.data import Forecasts, Note
from brierkit.errors import InvalidRowsError, UsageError
from brierkit.large.sampling import ChunkGroup, InputOutline, Job
from brierkit.readers import ReadOptions
from brierkit.readers.filters import kept_rows
from brierkit.readers.parse.cleanup import merge_spellings, spelling_keys, without_totals
from brierkit.readers.parse.dialect import Dialect, evidence_rows, infer_dialects
from brierkit.readers.pipeline import apply_where, build_forecasts
from brierkit.readers.tables import Sheet, Table, file_ends, fold, identify, stack, tidy_text

LONG_TEXT = 1000  # bytes, or characters of a title
TESTED_VALUES = 20_000  # kept as evidence, of each column that --where names

Fragment = dict[int, Table]  # rows from one group of chunks, by the table's place in the outline
FileDialects = dict[str, Dialect]  # a table's one dialect, or each file's if they disagree


def partition_rows(
    group: ChunkGroup, outline: InputOutline, job: Job, count: int
) -> list[Fragment | list[Note]]:
    """Read a group of chunks, and split its rows by a hash of their question.

    Return `count + 2` items to be shuffled: a fragment for each partition, a fragment of evidence
    for `infer_table_dialects`, and the notes.
    """
    if pl.__version__ != job.polars:
        raise UsageError(
            f"A worker has Polars {pl.__version__}, and this machine has {job.polars}. They would "
            "partition questions differently. Install the same version on all."
        )
    fragments: list[Fragment] = [{} for _ in range(count)]
    evidence: Fragment = {}
    notes: list[Note] = []
    for number in range(len(outline.tables)):
        table = _read_table(group, number, outline, job, notes)
        if table is None:
            continue
        for fragment, rows in zip(fragments, _rows_of_partitions(table, count), strict=True):
            fragment[number] = table.take(rows)
        if not job.options.where:  # only --where looks at the input's own columns
            table = replace(table, own=pl.DataFrame())
        evidence[number] = dialect_evidence(table, job.options.where)
    return [*fragments, evidence, notes]


def _read_table(
    group: ChunkGroup, number: int, outline: InputOutline, job: Job, notes: list[Note]
) -> Table | None:
    """Make one of the outline's tables from the group's chunks. Return None if they hold none."""
    sheets = [
        _with_missing_columns(chunk.sheets(notes)[0], outline.schemas[chunk.name])
        for chunk in group
        if outline.table_of.get(chunk.name) == number
    ]
    if not sheets:
        return None
    sheet = Sheet.stack(sheets)
    recipe = outline.tables[number].recipe
    assert recipe is not None
    table = recipe(sheet)
    if number < len(outline.inferred.forecasts):
        roles = {
            role: tuple(name for name in label.split("+") if name in sheet.frame)
            for role, label in table.columns.items()
        }
        table = without_totals(table, sheet, roles, job.options, notes)
    return _without_spare_columns(table, job.mentioned)


def _rows_of_partitions(table: Table, count: int) -> list[Ints]:
    """Return the positions of each partition's rows. All rows of a question go to one."""
    codes, names, _ = identify(table.cells["question"])
    # Ids that the reader could take for one question must meet in one partition.
    keys = spelling_keys(names).str.to_lowercase().str.strip_suffix(".0")
    partition = (keys.hash(0) % count).to_numpy().astype(np.uint16).take(codes)
    order = np.argsort(partition, kind="stable")
    return np.split(order, np.cumsum(np.bincount(partition, minlength=count))[:-1])


def _with_missing_columns(sheet: Sheet, schema: pl.Schema) -> Sheet:
    """Add the columns that a chunk lacks: unused JSON keys, and empty ones with no header."""
    present = set(sheet.frame.columns)
    missing = (pl.lit(None, dtype).alias(c) for c, dtype in schema.items() if c not in present)
    return replace(sheet, frame=sheet.frame.with_columns(missing))


def _without_spare_columns(table: Table, mentioned: str | None) -> Table:
    """Drop the input's columns that a role holds already, and long text that plays none.

    A column stays if an option may want it as it came. Titles, which are only shown, are cut short.
    """
    still_read = ("weight", "cluster", "side")
    copies = {name for role, name in table.columns.items() if role not in still_read}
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


def dialect_evidence(table: Table, where: Sequence[str]) -> Table:
    """Keep the few rows that bear on the whole table's dialect and on the checks of --where.

    Those are the `evidence_rows` among the rows that pass `where`, and a row with each value that
    it tests.
    """
    if not where:
        return table.take(_evidence_of_each_file(table))
    passing = np.flatnonzero(kept_rows([table], where, strict=False)[0])
    tested = [column for column in table.own if fold(column.name) in fold(" ".join(where))]
    examples = [column.arg_unique().head(TESTED_VALUES).to_numpy() for column in tested]
    return table.take(
        np.unique(np.concatenate([passing[_evidence_of_each_file(table.take(passing))], *examples]))
    )


def _evidence_of_each_file(table: Table) -> Ints:
    """Pick the `evidence_rows` of each of a table's files."""
    table = replace(table, own=pl.DataFrame())
    ends = file_ends(table.cells)
    if len(ends) == 1:
        return evidence_rows(table).astype(np.int64)
    bounds = pairwise([0, *ends])
    return np.concatenate(
        [evidence_rows(table.take(np.arange(start, stop))) + start for start, stop in bounds]
    )


def _stack_fragments(fragments: list[Fragment], outline: InputOutline) -> list[Table]:
    """Stack the fragments from every group of chunks into the outline's tables."""
    tables = []
    for number, empty in enumerate(outline.tables):
        some = [fragment[number] for fragment in fragments if number in fragment] or [empty]
        cells = stack([table.cells for table in some]).rechunk()
        own = stack([table.own for table in some]).rechunk()
        tables.append(replace(some[0], name=empty.name, cells=cells, own=own))
    return tables


def infer_table_dialects(
    evidence: list[Fragment], outline: InputOutline, options: ReadOptions
) -> list[FileDialects]:
    """Filter the evidence by --where, and infer each table's dialects from it."""
    tables = outline.with_tables(_stack_fragments(evidence, outline))
    kept = apply_where(tables, options, whole=True)
    return [
        {file.name: dialect for file, dialect in infer_dialects([table], options)}
        for table in kept.forecasts + kept.questions
    ]


def build_partition(
    fragments: list[Fragment],
    outline: InputOutline,
    options: ReadOptions,
    dialects: list[FileDialects],
    forecaster_spellings: dict[str, str],
) -> Forecasts | InvalidRowsError:
    """Run `build_forecasts` on one partition.

    Invalid rows are returned as an error and not raised, so that all partitions' are counted.
    """
    forecasts: list[Table] = []
    questions: list[Table] = []
    for number, table in enumerate(_stack_fragments(fragments, outline)):
        files = _split_by_file(table, list(dialects[number]))
        if number < len(outline.inferred.forecasts):
            forecasts += files
        else:
            questions += files

    notes: list[Note] = []
    ids = stack([table.cells.select("question") for table in forecasts])["question"]
    question_spellings = find_spellings("question", identify(ids)[1], questions, options, notes)
    forecasts = [
        _respell(table, question=question_spellings, forecaster=forecaster_spellings)
        for table in forecasts
    ]

    tables = replace(outline.inferred, forecasts=forecasts, questions=questions, notes=notes)
    in_order = [dialect for of_files in dialects for dialect in of_files.values()]
    try:
        data = build_forecasts(tables, options, in_order)
    except InvalidRowsError as error:
        return error.with_traceback(None)
    return replace(data, attachments={})


def _split_by_file(table: Table, names: list[str]) -> list[Table]:
    """Split a table into the named files. The first takes any file that --where removes whole."""
    if len(names) == 1:
        return [table]
    which = table.cells["file"].replace_strict(names, range(len(names)), default=0).to_numpy()
    return [replace(table.take(np.flatnonzero(which == n)), name=s) for n, s in enumerate(names)]


def find_spellings(
    role: str, names: pl.Series, listings: Sequence[Table], options: ReadOptions, notes: list[Note]
) -> dict[str, str]:
    """Map each other spelling of a name to the one that `merge_spellings` keeps."""
    each = np.arange(len(names))
    codes, meant, _ = merge_spellings(role, (each, names, each), listings, options, notes)
    if len(meant) == len(names):
        return {}
    pairs = zip(names, meant.gather(codes), strict=True)
    return {name: other for name, other in pairs if name != other}


def _respell(table: Table, **spellings: dict[str, str]) -> Table:
    """Replace names in the columns of these roles."""
    roles = [role for role, some in spellings.items() if some and role in table]
    names = (tidy_text(table.cells[role]).replace(spellings[role]) for role in roles)
    return replace(table, cells=table.cells.with_columns(names))
