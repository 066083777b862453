"""The error for cells that can be read in more than one way."""

from collections.abc import Mapping, Sequence

from brierkit.errors import InputError, Problem


class UnsettledError(InputError):
    """A table's unit or order of dates is in doubt.

    `alternatives` holds the reading options that would settle it, as keywords, most likely first.
    """

    def __init__(
        self,
        message: str,
        problems: Sequence[Problem] = (),
        alternatives: Sequence[Mapping[str, object]] = (),
    ) -> None:
        super().__init__(message, problems)
        self.alternatives: tuple[Mapping[str, object], ...] = tuple(alternatives)
