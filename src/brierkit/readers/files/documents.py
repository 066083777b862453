"""Parse JSON and YAML text into Python objects."""

import json
from contextlib import suppress
from typing import Any

from brierkit.errors import InputError
from brierkit.readers import limits

_YAML_TAGS = ("tag:yaml.org,2002:null", "tag:yaml.org,2002:merge")


def parse_json(name: str, content: bytes) -> Any:
    """Parse a JSON document, or a JSON Lines file into the list of its records."""
    line = 0
    try:
        try:
            return json.loads(content)
        except json.JSONDecodeError as error:
            if error.msg != "Extra data":
                raise
        lines = [text for text in content.splitlines() if text.strip()]
        with suppress(json.JSONDecodeError):  # one call is far quicker, but cannot name the line
            if len(records := json.loads(b"[" + b",".join(lines) + b"]")) == len(lines):
                return records
        records = []
        for line, text in enumerate(content.splitlines()):  # noqa: B007
            if text.strip():
                records.append(json.loads(text))
    except RecursionError:
        raise limits.too_deep(name) from None
    except json.JSONDecodeError as error:
        raise InputError(
            f"{name}, line {line + error.lineno}, character {error.colno}: this is not valid JSON "
            f"({error.msg}). Mend it there, or export the file again."
        ) from None
    except ValueError:
        raise InputError(f"{name} holds a number that is too long to read.") from None
    return records


def parse_yaml(name: str, content: bytes) -> Any:
    """Parse a YAML document, or several into a list. Values stay text, as a CSV file's do."""
    import yaml

    class TextLoader(yaml.CSafeLoader):
        """A loader that guesses no types. YAML would turn the id 007 into 7, and 1:20 into 80."""

    TextLoader.yaml_implicit_resolvers = {
        start: [(tag, pattern) for tag, pattern in resolvers if tag in _YAML_TAGS]
        for start, resolvers in yaml.CSafeLoader.yaml_implicit_resolvers.items()
    }
    try:
        _check_yaml_size(name, content)
        documents = [found for found in yaml.load_all(content, TextLoader) if found is not None]
    except InputError:
        raise
    except (yaml.YAMLError, ValueError, KeyError, AttributeError) as error:  # or a tag's bad value
        mark = getattr(error, "problem_mark", None)
        place = f"{name}, line {mark.line + 1}" if mark else name
        reason = getattr(error, "problem", None) or "a value cannot be read"
        raise InputError(f"{place}: this is not valid YAML ({reason}). Mend it there.") from None
    return documents[0] if len(documents) == 1 else documents


def _check_yaml_size(name: str, content: bytes) -> None:
    """Refuse deep nesting, and aliases that stand for a vast document, before building any."""
    import yaml

    sizes: dict[str | None, int] = {}  # how many values each anchor stands for
    opened: list[tuple[str | None, int]] = []  # each open collection's anchor, and the count then
    count = aliased = 0
    for event in yaml.parse(content, yaml.CSafeLoader):
        count += 1
        if isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, count))
            if len(opened) > limits.JSON_DEPTH:
                raise limits.too_deep(name)
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = opened.pop()
            sizes[anchor] = count - before
        elif isinstance(event, yaml.ScalarEvent):
            sizes[event.anchor] = 1 + len(event.value) // 100
        elif isinstance(event, yaml.AliasEvent):
            if any(anchor == event.anchor for anchor, _ in opened):
                raise limits.too_deep(name)
            count += sizes.get(event.anchor, 1)
            aliased += sizes.get(event.anchor, 1)
            what, remedy = "values that aliases stand for", "Write the values out."
            limits.check(name, aliased, limits.YAML_ALIAS_VALUES, what, remedy)
