"""A set of named maps: applying one to an array, and saving and loading them as JSON."""

import json
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from brierkit.arrays import Floats
from brierkit.errors import InputError, UsageError, listing, quote
from brierkit.files import replacing
from brierkit.stats.recalibration.options import OptionsMap
from brierkit.stats.recalibration.yes_no import YesNoMap

KIND = "brierkit recalibration map"
FORMAT = 1
SUM_TOLERANCE = 0.02  # leaves room for probabilities that were rounded
LARGEST_COEFFICIENT = 1e9
UNNAMED_COLUMN = re.compile(r"(column_)?\d+")  # what pandas and Polars call an array's columns
PROBABILITY_PREFIX = re.compile(r"^(p|prob|proba|probability)[_ ]")
NO_AND_YES = (("no", "yes"), ("false", "true"), ("0", "1"))

Map = YesNoMap | OptionsMap


@dataclass(frozen=True, repr=False)
class RecalibrationMap:
    """What `recalibrate` fitted: a map for each row of its result.

    Examples
    --------
    >>> import brierkit as bk
    >>> bk.recalibrate({"p": [0.9] * 100, "outcome": [1, 1, 1, 0, 0] * 20}).save("map.json")
    >>> round(float(bk.RecalibrationMap.load("map.json").apply(0.9)), 1)
    0.6
    """

    method: str
    maps: Mapping[str, Map]  # by the row's labels, joined by " / "; "" if it has none
    options: tuple[str, ...] = ()  # in order, if every question had the same

    def __repr__(self) -> str:
        return f"RecalibrationMap(method={self.method!r}, maps={len(self.maps)})"

    def apply(self, p: Any, forecaster: str | None = None) -> Floats:
        """Map probabilities of yes, or a matrix with a row for each case and a column per option.

        `forecaster` names the map, if there are several. A missing value (NaN) stays missing.
        """
        chosen = self.choose(forecaster)
        given = _probabilities(p)
        if hasattr(p, "columns"):
            given = given[:, self._column_order(list(map(str, p.columns)), chosen)]
        if isinstance(chosen, YesNoMap):
            if given.ndim < 2 or given.shape[1:] == (1,):
                return chosen(given)
            if given.shape[1:] != (2,):
                raise InputError("This map is for yes/no. Give one probability for each case.")
            yes = chosen(_summing_to_one(given)[:, 1])
            return np.column_stack([1 - yes, yes])
        matrix, width = np.atleast_2d(given), chosen.slopes.shape[1]
        if matrix.ndim > 2 or width not in (1, matrix.shape[1]):
            raise InputError(
                f"This map takes a row for each case, and a column for each option: "
                f"{listing(self.options)}."
            )
        return chosen(_summing_to_one(matrix).T).T.reshape(given.shape)

    def _column_order(self, columns: list[str], chosen: Map) -> list[int]:
        """Order a data frame's columns as the map's options. Raise if that would be a guess."""
        yes_no = isinstance(chosen, YesNoMap)
        for options in NO_AND_YES if yes_no else [self.options]:
            for simplify in (str, _plain_name):
                given, wanted = list(map(simplify, columns)), list(map(simplify, options))
                if sorted(given) == sorted(set(wanted)) and len(given) == len(wanted):
                    return [given.index(name) for name in wanted]
        if isinstance(chosen, YesNoMap):
            order_matters = len(columns) > 1
        else:
            # A map that knows its options by position alone has no names to match.
            positions = tuple(map(str, range(len(self.options))))
            order_matters = chosen.slopes.shape[1] > 1 and self.options != positions
        if order_matters and not all(map(UNNAMED_COLUMN.fullmatch, columns)):
            expected = listing(NO_AND_YES[0] if yes_no else self.options)
            raise InputError(
                f"The columns are {listing(columns)}, but the map is for {expected}. "
                "Rename them, or give an array with its columns in the map's order."
            )
        return list(range(len(columns)))

    def choose(self, forecaster: str | None) -> Map:
        """Return a forecaster's map, or the only one."""
        if not self.maps:
            raise InputError("No forecast has an outcome yet, so there is no map.")
        if forecaster is None and len(self.maps) == 1:
            return next(iter(self.maps.values()))
        if forecaster is None or forecaster not in self.maps:
            raise UsageError(
                f"Name the forecaster whose map to use: {listing(list(self.maps), 5)}. "
                "Or fit one map for all, with --pooled."
            )
        return self.maps[forecaster]

    def for_forecaster(self, name: str | None) -> Map | None:
        """Find the map for a table's forecaster. A lone map serves if either has no name."""
        if len(self.maps) == 1 and (not name or "" in self.maps):
            return self.choose(None)
        return self.maps.get(name or "")

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the maps as JSON. A file that exists is never replaced."""
        if not self.maps:
            raise InputError("No forecast has an outcome yet, so there is no map to save.")
        maps = {
            name: {field: np.asarray(value).tolist() for field, value in vars(each).items()}
            for name, each in self.maps.items()
        }
        head = {"kind": KIND, "format": FORMAT, "method": self.method, "options": self.options}
        with replacing(path) as scratch:
            scratch.write_text(json.dumps(head | {"maps": maps}, allow_nan=False) + "\n", "utf-8")

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "RecalibrationMap":
        """Read saved maps, and check that each is whole, in range and monotone."""
        name = quote(Path(path).name)
        damaged = f"{name} is no recalibration map, or is damaged. Write it again with --save."
        try:
            document = json.loads(Path(path).expanduser().read_bytes())
            _require(document["kind"] == KIND)
            version = document["format"]
            if version <= FORMAT:
                _require(version == FORMAT and bool(document["maps"]))
                options = tuple(map(str, document["options"]))
                maps = {key: _checked_map(each, options) for key, each in document["maps"].items()}
                return cls(str(document["method"]), maps, options)
        except OSError as error:
            raise InputError(f"{name} cannot be read: {error.strerror}.") from None
        except (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError):
            raise InputError(damaged) from None
        raise InputError(
            f"{name} is a map of format {version}, from a newer brierkit. This one reads format "
            f"{FORMAT}. Upgrade brierkit."
        )


def _plain_name(column: str) -> str:
    """Reduce a header such as "P_Home" to the option that it names."""
    return PROBABILITY_PREFIX.sub("", column.casefold())


def _checked_map(fields: dict[str, Any], options: tuple[str, ...]) -> Map:
    """Build a map from its saved fields. Raise `ValueError` if it could give a wrong answer."""
    arrays = {name: np.array(values, np.float64) for name, values in fields.items()}
    if "said" in arrays:
        said, say = arrays["said"], arrays["say"]
        _require(said.ndim == 1 and said.shape == say.shape and said.size > 0)
        _require(all((np.diff([0, *each, 1]) >= 0).all() for each in (said, say)))
        return YesNoMap(said, say)
    edge, weights = float(fields["edge"]), arrays["weights"]
    _require(0 < edge < 1 and weights.ndim == 1)
    _require(bool((weights >= 0).all() and weights.sum() <= 1 + 1e-9))
    if not weights.size:
        return OptionsMap(edge, weights, np.empty((0, 1)), np.empty((0, 1)))
    intercepts, slopes = arrays["intercepts"], arrays["slopes"]
    _require(intercepts.shape == slopes.shape)
    _require(slopes.shape in ((len(weights), 1), (len(weights), len(options))))
    _require(bool((slopes >= 0).all() and np.abs([intercepts, slopes]).max() < LARGEST_COEFFICIENT))
    return OptionsMap(edge, weights, intercepts, slopes)


def _require(condition: bool) -> None:
    if not condition:
        raise ValueError


def _probabilities(p: Any) -> Floats:
    """Convert to an array, and raise unless every value is missing or from 0 to 1."""
    try:
        given = np.asarray(p, np.float64)
    except (TypeError, ValueError):
        raise InputError("The probabilities must be numbers from 0 to 1.") from None
    if (outside := (given < 0) | (given > 1)).any():
        raise InputError(
            f"Probabilities lie from 0 to 1, unlike {given[outside].flat[0]:g}. "
            "Divide percentages by 100."
        )
    return given


def _summing_to_one(matrix: Floats) -> Floats:
    """Remove the rounding from each row's sum. Raise if it is far from 1."""
    sums = matrix.sum(axis=1, keepdims=True)
    if len(wrong := np.flatnonzero(np.abs(sums - 1) > SUM_TOLERANCE)):
        raise InputError(
            f"The options' probabilities sum to {sums[wrong[0], 0]:g} in row {wrong[0]}. "
            "Give a row for each case that sums to 1."
        )
    return np.asarray(matrix / sums)


def aligned(found: Map, saved: RecalibrationMap, labels: tuple[str, ...], yes_no: bool) -> Map:
    """Put a map's options in the order of `labels`. Raise if it is for other questions."""
    if isinstance(found, YesNoMap) != yes_no:
        kind = "yes/no questions" if isinstance(found, YesNoMap) else "questions with options"
        raise InputError(f"The map is for {kind} alone, unlike these forecasts.")
    if isinstance(found, YesNoMap) or found.slopes.shape[1] == 1:
        return found
    if sorted(labels) != sorted(saved.options):
        raise InputError(f"The map needs these options throughout: {listing(saved.options)}.")
    order = [saved.options.index(label) for label in labels]
    return replace(found, intercepts=found.intercepts[:, order], slopes=found.slopes[:, order])
