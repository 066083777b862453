"""Options named in messages, respelled for the interface in use.

Every message in the source names options as the command does: `--unit percent`. The library and
the page pass messages through `respell`, which finds the declared flags and their values.
"""

import json
import re
import shlex
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from brierkit.data import plural
from brierkit.errors import OfferedReading
from brierkit.options import Options, Spec

Groups = Sequence[type[Options]]

# Text as `errors.quote` gives it. An apostrophe within a word starts no quotation.
QUOTED = r"""'(?:[^'\\\n]|\\.)*'(?!\w)|"(?:[^"\\\n]|\\.)*"(?!\w)"""
# Quotations and whole commands are matched so that the flags inside them are passed over.
FLAG = re.compile(rf"(?<![\w./-])(?:{QUOTED}|`brierkit [^`]*`|(?P<flag>--[a-z][a-z-]*)(?!\.?\w))")
# A value ends before the sentence's own punctuation.
VALUE = re.compile(rf" ((?:\w+!?=)?(?:{QUOTED})|(?!--)[^\s`()]*[^\s`().,;:?])")
FURTHER_CHOICE = re.compile(r"(, | or )([\w-]*\w)")
# A word after a flag is prose ("--at counts back") unless it is one of the option's choices, is
# one of these, or holds a capital, a digit or a sign.
VALUE_WORDS = frozenset(
    {"first", "last", "continuous", "crowd", "uniform", "distinct", "table"}
    | {"month", "quarter", "year", "horizon"}
)


@dataclass(frozen=True)
class Mention:
    """An option as a message names it."""

    name: str  # the library's keyword
    spec: Spec
    values: tuple[str, ...] = ()  # as written, with any quotation marks
    alternatives: tuple[tuple[str, str], ...] = ()  # further choices, each after its ", " or " or "

    @property
    def roles(self) -> dict[str, str]:
        """The columns that a mention of --col gives, by role."""
        pairs = (unquoted(value).partition("=") for value in self.values)
        return {role: unquoted(column) for role, equals, column in pairs if equals}


def respell(text: str, spell: Callable[[Mention], str | None], groups: Groups = ()) -> str:
    """Rewrite each option that `text` names, unless `spell` gives None for it.

    `groups` are the options of the function in use, which decide a flag that two commands share.
    """
    if "--" not in text:
        return text
    pieces: list[str] = []
    position = 0
    for start, end, mention in _mentions(text, declared(groups)):
        if (spelled := spell(mention)) is not None:
            between = text[position:start]
            if pieces and between == " ":  # two flags side by side
                between = ", "
            pieces += [between, spelled]
            position = end
    return "".join([*pieces, text[position:]])


def as_keyword(mention: Mention) -> str:
    """Spell an option in Python: `unit="percent"`, `skip_invalid=True`, or `at=` if bare."""
    name, spec = mention.name, mention.spec
    if spec.kind is bool:
        return f"{name}=True"
    if not mention.values:
        return f"{name}="
    if name == "columns" and mention.roles:
        return f"{name}={literal(mention.roles)}"
    values = [unquoted(value) for value in mention.values]
    if spec.kind in (int, float) and re.fullmatch(r"-?[\d.]+", values[0]):
        return f"{name}={values[0]}"
    others = "".join(f"{joint}{literal(choice)}" for joint, choice in mention.alternatives)
    # A user's text keeps the quotation that it has, which is already Python's.
    shown = [value if re.fullmatch(QUOTED, value) else literal(value) for value in mention.values]
    return f"{name}={shown[0]}{others}" if len(shown) == 1 else f"{name}=[{', '.join(shown)}]"


def in_python(text: str, groups: Groups = ()) -> str:
    """Respell the flags in a message as Python keywords."""
    return respell(text, as_keyword, groups)


def literal(value: object) -> str:
    """Write an option's value as Python source."""
    if isinstance(value, str):
        return json.dumps(value, ensure_ascii=False)
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{literal(k)}: {literal(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(literal, value))}]"
    return repr(value)


def unquoted(value: str) -> str:
    """Take the quotation marks off a value, if it has any."""
    return value[1:-1] if re.fullmatch(QUOTED, value) else value


def arguments(options: Mapping[str, object]) -> list[str]:
    """Convert some of the library's keywords to the command's arguments."""
    flags = {name: flag for flag, (name, _) in declared().items()}
    words = []
    for name, value in options.items():
        if value is True:
            words.append(flags[name])
        elif value is not None and value is not False:
            for each in value if isinstance(value, list | tuple) else [value]:
                words += [flags[name], str(each)]
    return words


def reading_in_words(reading: OfferedReading) -> str:
    """Describe an offered reading by its example row and its number of forecasts."""
    return f"{reading.example} ({plural(reading.n, 'forecast')})"


def reading_as_json(reading: OfferedReading) -> dict[str, object]:
    """Describe an offered reading for a program: its arguments, example row and N."""
    return {"arguments": arguments(reading.options), "example": reading.example, "n": reading.n}


def shell_word(word: str) -> str:
    """Quote a word for a shell, with nothing left in it that a terminal would act on."""
    if word.isprintable():
        if "'" in word and not re.search(r'["$`\\!]', word):
            return f'"{word}"'  # easier to read than what shlex makes of an apostrophe
        return shlex.quote(word)
    escaped = (
        character
        if character.isprintable() and character not in "\\'"
        else "".join(f"\\{byte:03o}" for byte in character.encode(errors="surrogateescape"))
        for character in word
    )
    return f"$'{''.join(escaped)}'"


def declared(preferred: Groups = ()) -> dict[str, tuple[str, Spec]]:
    """Map each flag to its keyword and declaration, over all the groups of options loaded."""
    return {
        group.flag(name): (name, spec)
        for group in (*_descendants(Options), *preferred)
        for name, spec in group.specs().items()
    }


def _descendants(group: type[Options]) -> Iterator[type[Options]]:
    """Yield every subclass of a group of options, at any depth."""
    for child in group.__subclasses__():
        yield child
        yield from _descendants(child)


def _mentions(
    text: str, options: Mapping[str, tuple[str, Spec]]
) -> Iterator[tuple[int, int, Mention]]:
    """Yield the start, end and content of each mention. Repeats side by side count as one."""
    position = 0
    while found := FLAG.search(text, position):
        flag, position = found["flag"], found.end()
        if flag not in options:
            continue
        name, spec = options[flag]
        values, position = _values(text, position, spec)
        while values and spec.repeat and text.startswith(f" {flag} ", position):
            more, position = _values(text, position + len(flag) + 1, spec)
            values += more
        alternatives = []
        while values and (other := FURTHER_CHOICE.match(text, position)):
            if other[2] not in spec.choices:
                break
            alternatives.append((other[1], other[2]))
            position = other.end()
        yield found.start(), position, Mention(name, spec, tuple(values), tuple(alternatives))


def _values(text: str, position: int, spec: Spec) -> tuple[list[str], int]:
    """Read the values that follow a flag, and return them with the position where they end."""
    values: list[str] = []
    while len(values) < spec.value_count and (found := VALUE.match(text, position)):
        word = found[1]
        is_prose = word.isalpha() and word.islower()
        if is_prose and word not in VALUE_WORDS and word not in spec.choices:
            break
        values.append(word)
        position = found.end()
    return values, position
