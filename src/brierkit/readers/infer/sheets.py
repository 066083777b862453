"""Which sheets of the input hold forecasts, and which hold questions."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from brierkit.data import Note
from brierkit.errors import InputError, UsageError, listing, quote
from brierkit.readers.files.sources import File
from brierkit.readers.infer import forms
from brierkit.readers.infer.columns import Sample
from brierkit.readers.infer.evidence import Pair
from brierkit.readers.infer.headers import SURE, UNNAMED
from brierkit.readers.infer.intervals import split_intervals
from brierkit.readers.infer.pairs import Context, ranked_pairs
from brierkit.readers.infer.roles import named_for
from brierkit.readers.options import AmbiguityError, ReadOptions
from brierkit.readers.tables import Sheet, find_column
from brierkit.runtime import cached_property

_QUESTION_FILES = re.compile(r"(?i)question|outcome|resolution|answers|results|key")


@dataclass(frozen=True, eq=False)
class Source:
    """The sheets that have the same headers, one below another."""

    sample: Sample
    stems: dict[str, str]  # of their files, by the name in `places`
    rewritten: bool = False  # its rows are no longer those of its files

    @property
    def sheet(self) -> Sheet:
        return self.sample.sheet

    def rewrite(self, sheet: Sheet) -> "Source":
        return replace(self, sample=Sample(sheet, self.sample.options), rewritten=True)

    @cached_property
    def best(self) -> Pair | None:
        """The best pair that the sheet gives by itself."""
        return next(iter(ranked_pairs(self.sample, Context())), None)

    @cached_property
    def names_forecasts(self) -> bool:
        """Whether its headers say that it holds forecasts."""
        if self.best is None:
            return False
        forecast = self.best.forecast
        return forecast.given or forecast.rank < UNNAMED or forecast.shape in ("other", "times")

    @cached_property
    def names_outcome(self) -> bool:
        """Whether its headers say that it holds outcomes."""
        if self.sample.given.get("outcome"):
            return True
        if self.best and self.best.outcome.derivation not in ("column", "absent"):
            return not self.best.doubts
        ranks = [(column.rank("outcome"), column) for column in self.sample.free]
        return any(rank <= SURE or (rank < UNNAMED and column.is_yes_no) for rank, column in ranks)

    @property
    def may_list_questions(self) -> bool:
        free = self.sample.free
        if self.names_outcome or named_for("closes", free) or named_for("resolves", free):
            return True
        return self.best is None and any(column.is_yes_no for column in free)


def stacked(
    files: Sequence[File],
    options: ReadOptions,
    notes: list[Note],
    *,
    questions: bool,
    tidy: bool,
    by: Sequence[str],
) -> list[Source]:
    """Return a source for each set of headers among the files' chosen sheets."""
    groups: dict[frozenset[str], list[Sheet]] = {}
    stems: dict[frozenset[str], dict[str, str]] = {}
    for file in files:
        if file.member and _is_prose(file):
            continue
        for sheet in _chosen_sheets(file, options, notes, questions):
            headers = frozenset(sheet.frame.columns)
            groups.setdefault(headers, []).append(sheet)
            stems.setdefault(headers, {})[sheet.name] = file.stem
    if files and not groups:
        raise InputError(f"There is no table in {listing([file.name for file in files])}.")
    found = []
    for headers, sheets in groups.items():
        # A key of one row has the same headers as its form.
        keys = [sheet for sheet in sheets if forms.one_row_key(sheet, sheets) is not None]
        keys = keys if len(keys) == 1 else []
        for some in filter(None, ([s for s in sheets if not keys or s is not keys[0]], keys)):
            own = {sheet.name: stems[headers][sheet.name] for sheet in some}
            is_tidy = tidy and set(own.values()) <= {"forecasts", "questions"}
            sample = Sample(Sheet.stack(some), options, tidy=is_tidy, by=by)
            parts = [sample] if questions or options.format_1 else split_intervals(sample, notes)
            found += [Source(part, own, rewritten=len(parts) > 1) for part in parts]
    return found


def _is_prose(file: File) -> bool:
    notes = re.match(r"(?i)readme|licen[cs]e|notes|changelog", file.stem)
    return file.suffix in (".md", ".txt") and (bool(notes) or len(file.headers) < 2)


def _chosen_sheets(
    file: File, options: ReadOptions, notes: list[Note], questions: bool
) -> list[Sheet]:
    """Of a file's several tables, return the one with forecasts and the one with their outcomes."""
    sheets, titles = file.sheets, file.titles
    named = find_column(options.sheet, titles) if options.sheet else None
    if options.sheet and any(titles) and not (named or questions):
        raise UsageError(
            f"{file.name} has no sheet {quote(options.sheet)}, only {listing(titles)}."
        )
    if len(sheets) == 1:
        return sheets
    sources = [Source(_first_part(Sample(sheet, options)), {}) for sheet in sheets]
    keys = [
        place
        for place, source in enumerate(sources)
        if forms.one_row_key(source.sheet, sheets) is not None
        or (source.names_outcome and not source.names_forecasts)
    ]
    others = [place for place in range(len(sheets)) if place not in keys]
    forecasts = [place for place in others if sources[place].names_forecasts]
    forecasts = [place for place in forecasts if sources[place].names_outcome] or forecasts
    forecasts = forecasts or [place for place in others if sources[place].best]
    forecasts = forecasts or [place for place in keys if sources[place].best]
    main = keys if questions else forecasts
    if named and (not questions or titles.index(named) in keys):
        main = [titles.index(named)]
    if len(main) != 1:
        raise AmbiguityError(
            f"{file.name} has several tables: {listing(titles, 20)}. Choose one with --sheet.",
            alternatives=[{"sheet": titles[place]} for place in main],
        )
    lacking = not questions and options.questions is None and not sources[main[0]].names_outcome
    if lacking and len(keys) == 1 and keys != main:
        main = main + keys
    if len(main) < len(sheets) and not named:
        unread = listing([title for place, title in enumerate(titles) if place not in main])
        notes.append(Note("sheets", f"In {file.name}, {unread} went unread. --sheet chooses."))
    return [sheets[place] for place in main]


def _first_part(sample: Sample) -> Sample:
    """Return what a sheet is read as, by which to tell whether it holds forecasts."""
    try:
        return split_intervals(sample, [])[0]
    except AmbiguityError:  # it is asked about only if this sheet is chosen
        return sample


def sort_sources(
    given: list[Source], listed: list[Source], notes: list[Note], needs_forecasts: bool
) -> tuple[list[Source], list[Source]]:
    """Return the sources of forecasts and those of questions.

    `listed` were given as questions. Without `needs_forecasts`, all may be questions.
    """
    everything = [source.sheet for source in given + listed]
    forecasts, questions = [], []
    for source in listed:
        key = forms.one_row_key(source.sheet, everything)
        questions.append(source if key is None else source.rewrite(key))
    for source in given:
        if len(given) > 1 and (key := forms.one_row_key(source.sheet, everything)) is not None:
            questions.append(source.rewrite(key))
        elif not listed and (split := forms.split_key_row(source.sample)):
            forecasts.append(source.rewrite(split[0]))
            questions.append(source.rewrite(split[1]))
            notes.append(split[2])
        else:
            forecasts.append(source)
    if len(forecasts) == 1 and needs_forecasts:
        return forecasts, questions
    lacking = not questions and not all(source.names_outcome for source in forecasts)
    lists = [source for source in forecasts if _lists_questions(source, forecasts, lacking)]
    if needs_forecasts and len(lists) == len(forecasts):
        return forecasts, questions
    if not lacking and needs_forecasts and lists:
        names = listing([source.sheet.name for source in lists])
        notes.append(Note("questions_only", f"{names} gave questions, and no forecasts."))
    forecasts = [source for source in forecasts if source not in lists]
    if not (needs_forecasts or questions or lists or any(source.best for source in forecasts)):
        return [], forecasts
    return forecasts, questions + lists


def _lists_questions(source: Source, others: Sequence[Source], outcomes_lacking: bool) -> bool:
    """Say whether a sheet is of questions, though it may have a column such as market_prob."""
    if not source.may_list_questions or source.sample.given.get("low"):
        return False
    if source.best is None:
        return True
    named_so = all(map(_QUESTION_FILES.match, source.stems.values()))
    if source.names_forecasts:
        forecast = source.best.forecast
        if not (outcomes_lacking and source.names_outcome):
            return False
        if named_for("forecaster", source.sample.free) or source.sample.given.get("forecaster"):
            return False
        return named_so or (forecast.rank > SURE and not forecast.given)
    if outcomes_lacking or named_so or source.sample.options.format_1 or not source.names_outcome:
        return True
    # Where the others have outcomes too, it is one of them with another name for `p`.
    width = source.sheet.frame.width
    alike = any(other.names_forecasts and other.sheet.frame.width == width for other in others)
    return not (alike or (len(others) > 1 and source.best.forecast.first.is_fractions))
