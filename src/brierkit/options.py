"""Options, declared once as dataclass fields. The library, the command and the page read them."""

import dataclasses
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, Self

from brierkit.errors import UsageError, quote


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
            if (value := getattr(self, name)) is not None:
                object.__setattr__(self, name, _checked(self.flag(name), spec, value))

    @classmethod
    def specs(cls) -> dict[str, Spec]:
        return {f.name: f.metadata["spec"] for f in dataclasses.fields(cls) if f.metadata}

    @classmethod
    def flag(cls, name: str) -> str:
        spelled = cls.__dataclass_fields__[name].metadata["spec"].flag
        return str(spelled or "--" + name.replace("_", "-"))

    @classmethod
    def take(cls, given: dict[str, Any]) -> Self:
        """Build the group from its own keywords, which leave `given`. None means the default."""
        own = {name: given.pop(name) for name in cls.specs() if name in given}
        return cls(**{name: value for name, value in own.items() if value is not None})

    def changed(self) -> dict[str, Any]:
        """The options that differ from their defaults."""
        values = {name: getattr(self, name) for name in self.specs()}
        defaults = {name: field.default for name, field in self.__dataclass_fields__.items()}
        return {
            name: value
            for name, value in values.items()
            if value is not None and (defaults[name] is None or value != defaults[name])
        }


def _checked(flag: str, spec: Spec, value: Any) -> Any:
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
    low, high = spec.within
    try:
        number = float(value)
    except (TypeError, ValueError):
        number = math.nan
    whole = spec.kind is int
    if not (math.isfinite(number) and low <= number <= high) or (whole and number % 1):
        bounds = f" from {low:g}" * (low > -math.inf) + f" up to {high:g}" * (high < math.inf)
        raise UsageError(f"{flag} takes a {'whole ' * whole}number{bounds}, not {quote(value)}.")
    return int(number) if whole else number


def _text(value: Any) -> str:
    """A list is spelled as on the command line, with commas."""
    if isinstance(value, timedelta):
        days, seconds = divmod(value.total_seconds(), 86_400)
        return f"{value.total_seconds():.15g}s" if seconds else f"{days:.0f}d"
    return ",".join(map(_text, value)) if isinstance(value, list | tuple) else str(value)


def _texts(value: Any) -> tuple[str, ...]:
    if isinstance(value, Mapping):
        return tuple(f"{key}={'' if v is None else _text(v)}" for key, v in value.items())
    if isinstance(value, Iterable) and not isinstance(value, str):
        return tuple(map(str, value))
    return (str(value),)
