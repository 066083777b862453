"""Options, declared once as dataclass fields. The library, the command and the page read them."""

import dataclasses
import functools
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any, Protocol, Self, TypedDict

from brierkit.errors import UsageError, quote

# What the library takes for an option that the command takes as text. A list stands for commas.
Text = str | float | date | timedelta | Sequence[str | float | date | timedelta]
# What it takes for an option that repeats. A mapping stands for KEY=VALUE pairs.
Texts = str | int | Iterable[object]


class ArrayConvertible(Protocol):
    """Anything that NumPy converts, such as a tensor."""

    def __array__(self) -> Any: ...


# Values with one for each case: a list, an array, a series or a frame, or a dict of them by name.
Values = Iterable[Any] | ArrayConvertible


class ArrayKeywords(TypedDict, total=False):
    """An array with a value for each case or, beside a table, the name of its column."""

    weights: Values | None
    clusters: Values | None


@dataclass(frozen=True)
class Spec:
    """How an option is spelled and checked."""

    help: str
    kind: type = str  # str, float, int or bool; object takes any value from the library
    metavar: str | None = None
    choices: Sequence[str] = ()
    repeat: bool = False  # held as a tuple of text
    listed: bool = False  # a repeat of its flag adds to a list with commas
    flag: str | None = None  # when it is not the keyword with dashes
    within: tuple[float, float] = (-math.inf, math.inf)  # for numbers, ends included

    @property
    def value_count(self) -> int:
        """How many values follow the flag: none for a switch, or one for each word of `metavar`."""
        if self.kind is bool:
            return 0
        return len(self.metavar.split()) if self.metavar else 1


def option(default: Any, help: str, **spec: Any) -> Any:
    """Declare a field of an `Options` class. `spec` takes the fields of `Spec`."""
    spec.setdefault("repeat", isinstance(default, tuple))
    if isinstance(default, bool | int | float):
        spec.setdefault("kind", type(default))
    return dataclasses.field(default=default, metadata={"spec": Spec(help, **spec)})


@dataclass(frozen=True, kw_only=True)
class Options:
    """A group of options. Values are checked, and brought to one form, on creation."""

    def __post_init__(self) -> None:
        for name, spec in self.specs().items():
            # A default is already in its form.
            if (value := getattr(self, name)) is not None and value is not self.default(name):
                object.__setattr__(self, name, _checked(self.flag(name), spec, value))

    @classmethod
    @functools.cache
    def specs(cls) -> Mapping[str, Spec]:
        """Return each option's declaration, by its keyword."""
        return {f.name: f.metadata["spec"] for f in dataclasses.fields(cls) if f.metadata}

    @classmethod
    def same_option(cls, name: str) -> Any:
        """Declare a field of another class just as this one declares `name`."""
        return option(getattr(cls, name), **vars(cls.specs()[name]))

    @classmethod
    @functools.cache
    def flag(cls, name: str) -> str:
        """Return the command's flag for a keyword."""
        spelled = cls.__dataclass_fields__[name].metadata["spec"].flag
        return str(spelled or "--" + name.replace("_", "-"))

    @classmethod
    @functools.cache
    def default(cls, name: str) -> Any:
        """Return an option's default."""
        return cls.__dataclass_fields__[name].default

    @classmethod
    def from_keywords(cls, keywords: Mapping[str, Any]) -> Self:
        """Build the group from its own keywords, and ignore the rest. None means the default."""
        own = [name for name in cls.specs() if keywords.get(name) is not None]
        return cls(**{name: keywords[name] for name in own})

    def changed(self) -> dict[str, Any]:
        """Return the options that differ from their defaults."""
        changed = {}
        for name in self.specs():
            value, default = getattr(self, name), self.default(name)
            # A frame cannot be compared with None by `!=`.
            if value is not None and (default is None or value != default):
                changed[name] = value
        return changed


def _checked(flag: str, spec: Spec, value: Any) -> Any:
    """Convert a value to the option's own type. Raise if it is not one that the option takes."""
    if spec.repeat:
        return _texts(value)
    if spec.kind is bool:
        if value not in (True, False):
            raise UsageError(f"{flag} is true or false, not {quote(value)}.")
        return bool(value)
    if spec.kind in (int, float):
        return _number(flag, spec, value)
    if spec.kind is not str:
        return value
    text = _text(value)
    if not spec.choices:
        return text
    if text.lower() not in spec.choices:
        raise UsageError(f"{flag} cannot be {quote(text)}. Choose from {', '.join(spec.choices)}.")
    return text.lower()


def _number(flag: str, spec: Spec, value: Any) -> float:
    """Convert a value to a number. Raise unless it is finite, in range, and whole if need be."""
    low, high = spec.within
    try:
        number = float(value)
    except (TypeError, ValueError):
        number = math.nan
    whole = spec.kind is int
    if not (math.isfinite(number) and low <= number <= high) or (whole and number % 1):
        wanted = "a whole number" if whole else "a number"
        if low > -math.inf:
            wanted += f" from {low:g}"
        if high < math.inf:
            wanted += f" up to {high:g}"
        raise UsageError(f"{flag} takes {wanted}, not {quote(value)}.")
    return int(number) if whole else number


def _text(value: Any) -> str:
    """Write a value as on the command line: a list with commas, and a timedelta as 7d or 90s."""
    if isinstance(value, timedelta):
        days, seconds = divmod(value.total_seconds(), 86_400)
        return f"{value.total_seconds():.15g}s" if seconds else f"{days:.0f}d"
    return ",".join(map(_text, value)) if isinstance(value, list | tuple) else str(value)


def _texts(value: Any) -> tuple[str, ...]:
    """Write the values of an option that repeats, with a mapping as KEY=VALUE pairs."""
    if isinstance(value, Mapping):
        return tuple(f"{key}={'' if v is None else _text(v)}" for key, v in value.items())
    if isinstance(value, Iterable) and not isinstance(value, str):
        return tuple(map(str, value))
    return (str(value),)


def parse_numbers(text: str) -> list[float]:
    """Parse an option's list of finite numbers or percentages. It is empty if any is not one."""
    try:
        numbers = [
            float(part.removesuffix("%")) / (100 if "%" in part else 1)
            for part in text.strip("[]() ").replace(",", " ").split()
        ]
    except ValueError:
        return []
    return numbers if all(map(math.isfinite, numbers)) else []
