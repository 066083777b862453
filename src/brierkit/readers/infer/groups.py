"""Groups of a sheet's rows that agree in some columns, for finding keys."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from brierkit.arrays import Flags, Floats, dense
from brierkit.readers.expressions import Expression
from brierkit.readers.filters import passing_rows
from brierkit.readers.infer.columns import Sample
from brierkit.readers.infer.given import with_expressions
from brierkit.readers.parse import cells
from brierkit.readers.tables import Roles, distinct
from brierkit.runtime import cached_property

ROWS_LOOKED_AT = 50_000

Codes = NDArray[np.integer[Any]]


class Groups:
    """The first rows of a sheet that pass --where. Unlike a sample, they are neighbours."""

    def __init__(self, sample: Sample, roles: Roles, expressions: Sequence[Expression]) -> None:
        self._sample, self.roles, self._expressions = sample, roles, expressions
        self._codes: dict[str, Codes] = {}

    @cached_property
    def frame(self) -> pl.DataFrame:
        frame = self._sample.sheet.frame.head(ROWS_LOOKED_AT)
        if self._sample.options.where:
            frame = frame.filter(passing_rows(frame, self._sample.options.where))
        return with_expressions(frame, self._expressions)

    def __len__(self) -> int:
        return self.frame.height

    def codes(self, names: Iterable[str]) -> Codes:
        """Number the rows from 0 so that those which agree in all these columns share a number."""
        found: Codes = np.zeros(len(self), np.int64)
        for place, name in enumerate(names):
            if name not in self._codes:
                self._codes[name] = distinct(self.frame[name])[0].astype(np.int64)
            own = self._codes[name]
            found = dense(found * (own.max(initial=0) + 1) + own)[1] if place else own
        return found

    def count(self, names: Iterable[str]) -> int:
        """Return the number of groups."""
        return int(self.codes(names).max(initial=-1)) + 1

    def is_unique(self, names: Iterable[str]) -> bool:
        return self.count(names) == len(self)

    def varies(self, names: Sequence[str], within: Sequence[str]) -> bool:
        """Say whether some columns differ among the rows of any group."""
        return self.count([*within, *names]) > self.count(within)

    @cached_property
    def chances(self) -> Floats:
        values = cells.numbers(self.frame[self.roles["p"][0]]).values
        return values / 100 if (values > 1).any() else values

    @cached_property
    def meanings(self) -> Floats:
        """Each row's outcome as 1, 0, unresolved, annulled or unknown."""
        if len(names := self.roles.get("outcome", ())) != 1:
            return np.full(len(self), np.nan)
        return cells.meanings(self.frame[names[0]], cells.own_words(self._sample.options))

    @cached_property
    def outcomes(self) -> Codes:
        """A number for each row's outcome, whatever its kind, or -1 where there is none yet."""
        if len(names := self.roles.get("outcome", ())) > 1:
            return np.where(self.frame[names[0]].is_null().to_numpy(), -1, self.codes(names))
        meanings = self.meanings
        found = np.where(np.isfinite(meanings), meanings, -1).astype(np.int64)
        if (labelled := meanings == cells.UNKNOWN).any():
            found = np.where(labelled, self.codes(self.roles["outcome"]) + 2, found)
        return found

    def contradicted(self, names: Sequence[str]) -> float:
        """Return the share of the groups with several outcomes given in which they differ."""
        given = self.outcomes >= 0
        groups, outcomes = self.codes(names)[given], self.outcomes[given]
        sizes = np.bincount(groups)
        if not (sizes > 1).any():
            return 0.0
        some = np.zeros(len(sizes), np.int64)
        some[groups] = outcomes
        differing = np.unique(groups[outcomes != some[groups]])
        return len(differing) / np.count_nonzero(sizes > 1)

    def says_open(self) -> Flags:
        """Return the rows whose outcome says in a word that it is not known yet."""
        if (
            len(names := self.roles.get("outcome", ())) != 1
            or self.frame[names[0]].dtype != pl.String
        ):
            return np.zeros(len(self), bool)
        text = self.frame[names[0]].str.strip_chars().str.to_lowercase()
        return text.is_in(cells.OPEN).fill_null(False).to_numpy()
