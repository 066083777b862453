"""The folder that `fetch` fills: a file for each event, and the replies of unfinished ones.

    DIR/VENUE/NAME-HASH.json     {"brierkit_markets": 1, "venue": ..., "final": ..., ...}
    DIR/.unfinished/VENUE/...    one file for each reply, until its event is saved

Every file is written whole or not at all, so a run may be killed at any moment.
"""

import hashlib
import json
import re
import shutil
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from brierkit.files import staged
from brierkit.readers.layouts._shapes import MALFORMED

FORMAT = 1


@dataclass(frozen=True)
class Saved:
    """What the folder already holds of an event."""

    final: bool = False  # it is whole and resolved
    named: bool = False  # the user asked for it by name
    histories: Mapping[str, Any] = field(default_factory=dict)  # if all of them are complete


@dataclass(frozen=True)
class Store:
    """One venue's files in the output folder."""

    root: Path
    venue: str

    @property
    def unfinished(self) -> Path:
        """The folder of cached replies."""
        return self.root / ".unfinished" / self.venue

    def event(self, name: str) -> Path:
        """Return the path of an event's file."""
        return self.root / self.venue / f"{file_name(name)}.json"

    def replies(self, name: str) -> Path:
        """Return the folder of an unfinished event's cached replies."""
        return self.unfinished / file_name(name)

    def load(self, name: str) -> Saved:
        """Return what an earlier run saved of an event. A file cut short counts as none."""
        with suppress(OSError, *MALFORMED):
            saved = json.loads(self.event(name).read_bytes())
            return Saved(
                final=saved["final"] is True,
                named=bool(saved.get("named")),
                histories={n: dict(h) for n, h in saved["histories"].items() if saved["resolved"]},
            )
        return Saved()

    def save(self, name: str, final: bool, **content: Any) -> None:
        """Write an event's file atomically. `final` means that no later run need fetch it again."""
        encoded = self._encoded({"final": final, "name": name, **content})
        # Staged among the replies, so that a kill leaves nothing stray beside the events.
        whole = self.replies(name) / "event"
        write(whole, encoded)
        self.event(name).parent.mkdir(exist_ok=True)
        whole.replace(self.event(name))

    def forget(self, folder: Path) -> None:
        """Delete a folder of cached replies."""
        shutil.rmtree(folder, ignore_errors=True)

    def tidy(self) -> None:
        """Remove the folders for unfinished events if they are empty."""
        for folder in (self.unfinished, self.unfinished.parent):
            if folder.is_dir() and not any(folder.iterdir()):
                folder.rmdir()

    def _encoded(self, content: dict[str, Any]) -> bytes:
        """Encode an event as JSON, starting with the format's version and the venue."""
        document = {"brierkit_markets": FORMAT, "venue": self.venue, **content}
        return json.dumps(document, separators=(",", ":")).encode() + b"\n"


def file_name(name: str) -> str:
    """Make a file name that is safe on any system, and unique even if letter case is ignored."""
    digest = hashlib.sha256(name.encode(errors="replace")).hexdigest()[:12]
    return f"{re.sub(r'[^A-Za-z0-9]+', '-', name).strip('-')[:48] or 'market'}-{digest}"


def write(path: Path, content: bytes) -> None:
    """Write a file atomically."""
    with staged(path) as scratch:
        scratch.write_bytes(content)
