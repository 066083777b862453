"""What a hub's `hub-config` folder says, in any version of the hubverse schemas."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any, Self

import polars as pl

from brierkit.errors import InputError
from brierkit.readers.files.sources import File
from brierkit.readers.layouts._hubs.tasks import files_under, spelled_alike
from brierkit.readers.layouts._shapes import MALFORMED, explain


@dataclass(frozen=True)
class Target:
    """One target of one modelling task."""

    keys: Mapping[str, list[str]]  # the task ids that name it, with their values
    is_ordinal: bool
    ordered_ids: Mapping[str, list[str]]  # by output type, from low to high


@dataclass(frozen=True)
class Config:
    """The targets in `tasks.json`, and the task ids that name a round."""

    targets: Sequence[Target] = ()
    round_columns: Sequence[str] = ()

    @classmethod
    def of(cls, files: Sequence[File]) -> Self:
        """Read `tasks.json`. Without that file the config is empty."""
        file = _config_file(files, "tasks")
        if file is None:
            return cls()
        with _following_the_schema(file):
            rounds = file.json["rounds"]
            tasks = [task for one in rounds for task in one["model_tasks"]]
            return cls(
                [target for task in tasks for target in _targets(task)],
                [str(one["round_id"]) for one in rounds if one.get("round_id_from_variable")],
            )

    @property
    def target_columns(self) -> list[str]:
        """The task ids that tell targets apart."""
        named = [name for target in self.targets for name in target.keys]
        return list(dict.fromkeys([*named, "target"]))

    def order(self, output_type: str, chosen: Mapping[str, str]) -> list[str] | None:
        """Return the chosen target's cdf thresholds or ordinal categories, from low to high."""
        for target in self.targets:
            named = all(chosen[key] in target.keys[key] for key in chosen.keys() & target.keys)
            has_order = output_type == "cdf" or target.is_ordinal
            if named and has_order and target.ordered_ids.get(output_type):
                return target.ordered_ids[output_type]
        return None


def model_output_folder(files: Sequence[File]) -> str:
    """Return the folder of the forecasts, which `admin.json` may rename."""
    folder = "model-output"
    if file := _config_file(files, "admin"):
        with _following_the_schema(file):
            folder = PurePosixPath(file.json.get("model_output_dir") or folder).as_posix()
    return folder


def _config_file(files: Sequence[File], stem: str) -> File | None:
    """Return the outermost file in `hub-config` with this stem, if there is one."""
    named = [file for file in files_under(files, "hub-config") if file.stem == stem]
    return min(named, key=lambda file: len(file.name), default=None)


@contextmanager
def _following_the_schema(file: File) -> Iterator[None]:
    """Turn the errors of a malformed document into an `InputError` that names the file."""
    try:
        yield
    except InputError:
        raise
    except MALFORMED as error:
        raise InputError(
            f"{file.name} does not follow the hubverse schema: {explain(error)}."
        ) from None


def _targets(task: Any) -> Iterator[Target]:
    """Yield the targets of one modelling task."""
    ordered_ids = {
        name: _ordered_ids(task["output_type"][name]["output_type_id"])
        for name in ("pmf", "cdf")
        if name in task["output_type"]
    }
    for metadata in task.get("target_metadata") or []:
        keys = {name: _ids(value) for name, value in (metadata.get("target_keys") or {}).items()}
        yield Target(keys, metadata.get("target_type") == "ordinal", ordered_ids)


def _ordered_ids(ids: Any) -> list[str]:
    """Return the list that holds every id. Ids split between two lists have no stated order."""
    required, optional = _ids(ids.get("required")), _ids(ids.get("optional"))
    if set(optional) <= set(required):
        return required
    return optional if set(required) <= set(optional) else []


def _ids(values: Any) -> list[str]:
    """Return one id or a list of ids as a list of text, spelled as the forecasts' ids are."""
    if values is None:
        return []
    listed = values if isinstance(values, list) else [values]
    return spelled_alike(pl.Series([str(value) for value in listed], dtype=pl.String)).to_list()
