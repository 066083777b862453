"""Loading the input of a public function: in memory, in parts on disk, or on a cluster."""

import functools
import os
import typing
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from brierkit.api.forks import check_not_forked
from brierkit.api.keywords import LoadKeywords
from brierkit.api.registry import accepts, all_keywords
from brierkit.data import Forecasts
from brierkit.engine import Protocol, prepare
from brierkit.errors import UsageError
from brierkit.large.scratch import remove_abandoned
from brierkit.options import Options, Texts, option
from brierkit.readers import Purpose, ReadOptions
from brierkit.readers.files.sources import expand
from brierkit.readers.offers import read_or_offer
from brierkit.readers.pipeline import read_in_memory

if TYPE_CHECKING:
    from brierkit.plans.plan import Plan

COLUMNAR_SUFFIXES = (".parquet", ".pq", ".arrow", ".feather", ".ipc")
FORECASTER_KEYWORDS = ("forecaster", "pair", "a", "b", "explain")
MOST_ROWS_PER_BYTE = 1000  # in a columnar file. No other has more than one.


class DataFrameLike(typing.Protocol):
    """A table of Polars, pandas, Arrow or a like library."""

    @property
    def columns(self) -> Any: ...


# Lists of rows, paths or frames are iterable, and so are dicts of columns and open files.
Source = str | os.PathLike[str] | Forecasts | DataFrameLike | Iterable[Any]


@dataclass(frozen=True, kw_only=True)
class PlanOptions(Options):
    """The frozen plan that an analysis follows, if any."""

    plan: object = option(
        None, "Score under a plan that `brierkit freeze` wrote.", kind=object, metavar="FILE"
    )


@dataclass(frozen=True, kw_only=True)
class ExecutionOptions(Options):
    """Where the work is done. These change no figure."""

    scheduler: object = option(
        None, "Work on this Dask cluster, such as tcp://host:8786.", kind=object, metavar="ADDRESS"
    )
    rows_in_memory: int = option(
        12_000_000, "Larger inputs are worked through in parts on disk.", within=(1, 2**32)
    )


@accepts(ReadOptions, ExecutionOptions)
def read(
    source: Source,
    *,
    questions: Source | None = None,
    columns: Texts | None = None,
    where: Texts | None = None,
    **options: Unpack[LoadKeywords],
) -> Forecasts:
    """Read and check forecasts once, to pass to any number of analyses.

    Parameters
    ----------
    source
        A path, "-" for standard input, a Polars, pandas or Arrow frame, a dict of columns, a list
        of dicts, or a list of paths or frames.
    questions
        A second table with each question's outcome, in any of the same forms.
    columns
        Which column plays which role, such as {"p": "Credence"}. The rest are detected.
    where
        Keep only the rows with these values, such as {"category": "sport"} or "year!=2020".
    **options
        Any other option that `brierkit score --help-all` lists under "Reading the input" or
        "Large input", with underscores for dashes.

    Returns
    -------
    Forecasts
        The tables `forecasts` and `questions`, the `roles` found, `counts` of rows, and `notes`.

    Examples
    --------
    >>> import brierkit as bk
    >>> data = bk.read({"Credence": ["70%", "40%"], "Happened": ["yes", "no"]})
    >>> data.roles["p"], data.forecasts["p"].to_list()
    ('Credence', [0.7, 0.4])
    """
    keywords = all_keywords(locals())
    return load(
        source, ReadOptions.from_keywords(keywords), ExecutionOptions.from_keywords(keywords)
    )


def load_with_protocol(
    source: object,
    keywords: Mapping[str, Any],
    *,
    name_by_file: bool = False,
    unfinished: bool = False,
) -> tuple[Forecasts, Protocol]:
    """Read an analysis's input, and build its protocol from the keywords or from their plan.

    With `name_by_file`, each file that names no forecaster is one forecaster. With `unfinished`,
    there need be no outcomes. If the keywords name "crowd" as a forecaster, and the input has no
    forecaster or column of that name, the crowd is added to it.
    """
    if not _names_crowd(keywords):
        return _load_under_plan(source, keywords, name_by_file, unfinished)
    from brierkit.analyses.combination.pools import with_crowd

    data, protocol = _load_under_plan(source, keywords, True, unfinished)
    return with_crowd(data, protocol), protocol


def _names_crowd(keywords: Mapping[str, Any]) -> bool:
    """Tell whether any keyword that takes forecasters' names has "crowd"."""
    given = [keywords.get(name) for name in FORECASTER_KEYWORDS]
    lists = [
        each if isinstance(each, Collection) and not isinstance(each, str) else [each]
        for each in given
    ]
    return any(str(name).lower() == "crowd" for names in lists for name in names)


def _load_under_plan(
    source: object, keywords: Mapping[str, Any], name_by_file: bool, unfinished: bool
) -> tuple[Forecasts, Protocol]:
    """Read the input as its plan says, if there is one, and build the protocol."""
    reading = ReadOptions.from_keywords(keywords)
    execution = ExecutionOptions.from_keywords(keywords)
    if keywords.get("plan") is None:
        protocol = Protocol.from_keywords(keywords)
        protocol.check_one_timing()
        data = load(
            source, reading, execution, protocol, name_by_file=name_by_file, unfinished=unfinished
        )
        return data, protocol

    plan = _load_plan(keywords["plan"])
    protocol = plan.protocol_with(dict(keywords))
    if not isinstance(source, Forecasts):
        reading = plan.reading_with(reading)
    data = load(source, reading, execution, protocol, name_by_file=name_by_file)
    data = plan.enforce(data, protocol)
    if plan.format == 1:
        from brierkit.plans.format_1 import default_timing

        # The analyses that name forecasters by file are those that compare them.
        protocol = default_timing(data, protocol, comparing=name_by_file)
    return data, protocol


def with_planned_ranking(keywords: Mapping[str, Any]) -> dict[str, Any]:
    """Add a plan's way of ranking to the keywords. Raise if they ask for another."""
    if keywords.get("plan") is None:
        return dict(keywords)
    from brierkit.analyses.leaderboard import LeaderboardOptions

    plan = _load_plan(keywords["plan"])
    asked = LeaderboardOptions.from_keywords(keywords)
    for name, planned in plan.ranking.items():
        given = keywords.get(name) is not None and keywords[name] is not False
        if given and getattr(asked, name) != planned:
            raise UsageError(
                f"The plan fixes the ranking. Drop {asked.flag(name)}, or drop --plan."
            )
    return {**keywords, **plan.ranking, "plan": plan}


def _load_plan(plan_or_path: object) -> "Plan":
    from brierkit.plans.plan import Plan

    return plan_or_path if isinstance(plan_or_path, Plan) else Plan.load(plan_or_path)


def load(
    source: object,
    reading: ReadOptions,
    execution: ExecutionOptions,
    protocol: Protocol | None = None,
    *,
    name_by_file: bool = False,
    unfinished: bool = False,
) -> Forecasts:
    """Read a source in memory, or in parts if it is large or a cluster is named.

    The last two keywords are those of `Purpose`.
    """
    check_not_forked()
    if isinstance(source, Forecasts):
        for name in reading.changed() | execution.changed():
            raise UsageError(f"These forecasts are already read. Give {name}= to read() instead.")
        return source
    _remove_abandoned_once()
    files = expand(source, "the data", reading)
    question_files = []
    if reading.questions is not None:
        question_files = expand(reading.questions, "the questions", reading)
    paths = [file.path for file in files + question_files if file.path and file.path.is_file()]
    on_disk = len(paths) == len(files + question_files)
    if execution.scheduler is not None and not on_disk:
        raise UsageError(
            "--scheduler reads files that its workers can see. Save the data as Parquet."
        )
    large = on_disk and sum(map(_most_rows, paths)) > execution.rows_in_memory
    purpose = Purpose(name_by_file, unfinished)
    if protocol:
        reference = protocol.reference.removeprefix("column:")
        purpose = replace(purpose, reference=reference, by=protocol.by)

    def read_with(options: ReadOptions) -> Forecasts:
        if large or execution.scheduler is not None:
            from brierkit.large.pipeline import read_large

            data = read_large(
                files,
                question_files,
                options,
                purpose,
                _mentioned_columns(options, protocol),
                execution.scheduler,
                execution.rows_in_memory,
            )
            if data is not None:
                return data
        return read_in_memory(files, replace(options, questions=question_files or None), purpose)

    reading = replace(reading, questions=None)
    check = functools.partial(prepare, protocol=protocol) if protocol else None
    return replace(read_or_offer(read_with, reading, check), read_options=reading)


def _mentioned_columns(options: ReadOptions, protocol: Protocol | None) -> str | None:
    """Join the options that may name a column. Return None if the protocol is not known yet."""
    if protocol is None:
        return None
    return " ".join([*options.where, *protocol.by, protocol.reference]).lower()


@functools.cache
def _remove_abandoned_once() -> None:
    remove_abandoned()


def _most_rows(path: Path) -> int:
    """Bound a file's rows by its size, which spares most inputs a closer look."""
    size = path.stat().st_size
    return size * MOST_ROWS_PER_BYTE if path.suffix.lower() in COLUMNAR_SUFFIXES else size
