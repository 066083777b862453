"""The page's controls: their labels, and messages that name them in place of flags."""

import re
from functools import cache
from typing import Any

from brierkit.api.report import report
from brierkit.errors import AmbiguousInputError, BrierkitError, OfferedReading
from brierkit.readers import ReadOptions
from brierkit.readers.expressions import is_expression
from brierkit.views.spelling import (
    Mention,
    reading_as_json,
    reading_in_words,
    respell,
    unquoted,
)
from brierkit.web.calls import settable

ROLES = {
    "p": "Probability",
    "outcome": "Outcome",
    "question": "Question",
    "forecaster": "Forecaster",
    "time": "Forecast made at",
    "closes": "Closes at",
    "resolves": "Resolved at",
    "option": "Option (not yes/no)",
    "opens": "Opens at",
    "until": "Withdrawn at",
    "title": "Question’s wording",
}
# Any other option is labelled with its own name.
OPTIONS = {"by": "Group by", "reference": "Compare with", "questions": "Outcomes only"}
HEADINGS = {"Protocol": "What is scored", "ReadOptions": "Reading the files"}
# How the lists of columns show what a message writes after `--col ROLE=`.
COLUMN_CHOICES = {"": "None", "A,B,C": "Several columns…", "A+B": "Several columns…"}


def role_label(role: str) -> str:
    """Return the page's label for a column's role."""
    return ROLES.get(role, role.capitalize())


def option_label(name: str) -> str:
    """Return the page's label for an option."""
    return OPTIONS.get(name, name.replace("_", " ").capitalize())


def option_fields() -> dict[str, list[dict[str, Any]]]:
    """Describe a form field for every option of a report, under headings."""
    fields: dict[str, list[dict[str, Any]]] = {}
    for group, name, spec in settable(report):
        default = group.default(name)
        fields.setdefault(HEADINGS.get(group.__name__, "The report"), []).append(
            {
                "name": name,
                "label": option_label(name),
                "help": on_page(spec.help),
                "spec": spec,
                "default": default or None,
                "switch": spec.kind is bool,
                "reading": group is ReadOptions,
            }
        )
    return fields


def on_page(text: str) -> str:
    """Respell the flags in a message as the labels of the page's controls."""
    return _with_controls(text)[0]


def failure(error: BrierkitError) -> dict[str, Any]:
    """Describe an error for the page: its message, the controls it names, and any readings."""
    message, controls = _with_controls(str(error))
    readings = [
        {**offered(reading), "label": reading_in_words(reading)}
        for reading in (error.readings if isinstance(error, AmbiguousInputError) else ())
    ]
    return {"error": message, "controls": controls, "readings": readings}


def offered(reading: OfferedReading) -> dict[str, Any]:
    """Describe a reading as the command does, with the `options` to add to a request."""
    return {**reading_as_json(reading), "options": dict(reading.options)}


def _with_controls(text: str) -> tuple[str, list[dict[str, str]]]:
    """Replace flags with controls' labels, and list each label's option and any role."""
    controls = []

    def named(label: str, value: str, **control: str) -> str:
        shown = f"“{label}: {value}”" if value else f"“{label}”"
        controls.append({"text": shown, **control})
        return shown

    def role_named(role: str, column: str) -> str:
        if column not in COLUMN_CHOICES and is_expression(column):  # which no list can offer
            return named(option_label("columns"), f"{role}={column}", name="columns")
        return named(role_label(role), _column_choice(column), name="columns", role=role)

    def spell(mention: Mention) -> str | None:
        if mention.name not in _names():
            return None
        if mention.name == "columns" and mention.roles:
            return " and ".join(role_named(*pair) for pair in mention.roles.items())
        values = [unquoted(value) for value in mention.values if value != mention.spec.metavar]
        first = named(option_label(mention.name), ", ".join(values), name=mention.name)
        return first + "".join(f"{joint}“{choice}”" for joint, choice in mention.alternatives)

    text = re.sub(r"^--col (\w+):", r"--col \1=COLUMN:", text)
    return respell(text, spell), controls


def _column_choice(column: str) -> str:
    """Return what the list of columns shows for a value of `--col ROLE=`."""
    return "" if column == "COLUMN" else COLUMN_CHOICES.get(column, column)


@cache
def _names() -> set[str]:
    """List the options that have a control on the page."""
    return {"questions", *(name for _, name, _ in settable(report))}
