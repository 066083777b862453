from typing import Any

from brierkit.analyses.comparison import CompareOptions, comparison
from brierkit.api.intake import COMMON, intake, takes
from brierkit.api.result import Result
from brierkit.errors import UsageError


@takes(CompareOptions, *COMMON)
def compare(source: object, a: object = None, b: object = None, **options: Any) -> Result:
    """Say which of two forecasters, or two files, is better on the questions that they share."""
    if named := [name for name in (a, b) if name is not None]:
        if options.get("pair"):
            raise UsageError("Name the two forecasters once: as arguments, or with pair=.")
        options["pair"] = named
    own = CompareOptions.take(options)
    return Result.of(comparison(*intake(source, options, name_by_file=True), own))
