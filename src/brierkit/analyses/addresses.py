"""Forms often name people by e-mail address, and a report is made to be passed on."""

import re
from collections import Counter
from dataclasses import replace

from brierkit.data import Forecasts
from brierkit.engine import Protocol

ADDRESS = r"(?i)([\w.+%-]{1,64})@(?:[\w-]{1,63}\.){1,8}[a-z]{2,}"


def without_addresses(data: Forecasts, protocol: Protocol) -> tuple[Forecasts, Protocol]:
    """Cut each address among the forecasters' names at its @, and keep the names distinct."""
    names = data.forecasters.filter(data.forecasters.str.contains("@", literal=True))
    taken, short = Counter(data.forecasters.to_list() if len(names) else []), {}
    for name in sorted(names):
        if (cut := _cut(name)) != name:
            taken[cut] += 1
            short[name] = cut + f" ({taken[cut]})" * (taken[cut] > 1)
    if not short:
        return data, protocol
    folded = {name.lower(): cut for name, cut in short.items()} | short

    def renamed(name: str) -> str:
        return folded.get(name) or folded.get(name.lower().removeprefix("forecaster:"), name)

    notes = tuple(replace(note, message=_cut(note.message)) for note in data.notes)
    stored = None if data.stored is None else data.stored.map(_renamed, short)
    shown = tuple(map(renamed, protocol.forecaster))
    return (
        replace(_renamed(data, short), notes=notes, stored=stored),
        replace(protocol, forecaster=shown, reference=renamed(protocol.reference)),
    )


def _cut(text: str) -> str:
    return re.sub(ADDRESS, r"\1@…", text)


def _renamed(data: Forecasts, short: dict[str, str]) -> Forecasts:
    return replace(data, forecasters=data.forecasters.replace(short))
