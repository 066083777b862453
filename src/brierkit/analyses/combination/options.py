"""The options of `combine`."""

from dataclasses import dataclass

from brierkit.analyses.combination.pools import METHODS
from brierkit.errors import UsageError, quote
from brierkit.options import Options, option


@dataclass(frozen=True, kw_only=True)
class CombineOptions(Options):
    method: str | None = option(
        None, f"Pool by one of {', '.join(METHODS)}. Default: each in turn.", metavar="METHOD"
    )
    pair: tuple[str, ...] = option(
        (),
        "Test whether A adds anything to B. One may be a column, such as a price.",
        metavar="A B",
    )
    output: object = option(
        None,
        "Write the pooled forecasts, open questions included: .csv or .parquet.",
        kind=object,
        metavar="FILE",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.method is not None and self.method.lower() not in METHODS:
            raise UsageError(
                f"--method cannot be {quote(self.method)}. Choose from {', '.join(METHODS)}."
            )
        if self.pair and len(self.pair) != 2:
            raise UsageError("--pair takes two names: A, and then the B that it might add to.")
        if self.pair and (self.method or self.output is not None):
            raise UsageError(
                "--pair fits its own blend, so it takes no --method or --output. "
                "To pool the two, name each with --forecaster."
            )

    @property
    def methods(self) -> tuple[str, ...]:
        """The methods to pool by."""
        return METHODS if self.method is None else (self.method.lower(),)
