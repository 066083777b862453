"""Turning the arrays of a call such as `score(y, p, by=groups)` into `Forecasts`.

The arrays are checked as `brier_score` checks them. They skip the readers, since nothing about
them has to be guessed.
"""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from brierkit.api.forks import check_not_forked
from brierkit.api.metrics import labelled_cases
from brierkit.arrays import Floats
from brierkit.data import Counts, Forecasts
from brierkit.data.forecasts import QUESTION_SCHEMA
from brierkit.errors import InputError, UsageError, listing, quote
from brierkit.readers import ReadOptions
from brierkit.readers.codes import as_text
from brierkit.readers.files.records import ordered_labels
from brierkit.rules.events import BRIER
from brierkit.rules.inputs import (
    Array,
    as_array,
    check_labels_agree,
    column_names,
    is_masked,
    widen_probabilities,
)
from brierkit.rules.labels import is_out_of_order, yes_column

# The options of reading that apply to arrays too.
LABEL_KEYWORDS = ("yes", "options", "normalize")
# The keywords that take an array, and the role of a table's column that each stands for.
ROLE_KEYWORDS = {"weights": "weight", "clusters": "cluster"}
REFERENCE_COLUMN = "reference"
MODELS_AS_COLUMNS = "If each column is a model, pass {name: frame[name] for name in frame.columns}."

Call = tuple[tuple[object, ...], dict[str, Any]]


@dataclass(frozen=True)
class _Model:
    """One model's checked forecasts: of yes, or a row for each case with its options' labels."""

    outcomes: Floats
    p: Floats
    options: list[str] | None
    no_and_yes: tuple[str, str] | None = None  # the labels of two columns
    ordered: bool = False  # the options are in their order, as the ranked score needs


def with_arrays_read(
    arguments: Sequence[object], keywords: Mapping[str, Any], takes_names: bool, takes_prices: bool
) -> Call:
    """Rewrite a call on outcomes and probabilities as a call on `Forecasts`.

    A call on a table is left alone, except that `weights` and `clusters` become columns' roles.
    `takes_names` says that forecasters' names may follow the source, as in `compare`.
    `takes_prices` says that the reference need not sum to 1, as in `returns`.
    """
    keywords = dict(keywords)
    if not arguments and "source" in keywords:
        arguments = [keywords.pop("source")]
    named = [keywords.get(name) for name in ("p", "a", "b")]
    given = [each for each in (*arguments[1:], *named) if each is not None]
    if not arguments or not given or (takes_names and not any(map(_is_array, given))):
        return tuple(arguments), _with_roles_named(keywords)
    if not all(map(_is_array, given)) or _is_table(arguments[0]):
        raise UsageError(
            "Give an array of outcomes and then arrays of probabilities, or else one table. "
            "A second table goes in questions=, and columns are named with columns=."
        )
    if len(given) > 1 and not takes_names:
        raise UsageError('Give several models as a dict, such as {"new": p_new, "old": p_old}.')
    for name in ("p", "a", "b"):
        keywords.pop(name, None)
    models = _named_models(given)
    if takes_names and len(models) < 2:
        raise UsageError(
            "Give the outcomes and then both models' probabilities, or a dict of them. "
            + MODELS_AS_COLUMNS
        )
    data = _read_arrays(arguments[0], models, keywords, takes_prices)
    names = list(models) if takes_names and len(models) == 2 else []  # which keeps their order
    return (data, *names), keywords


def _is_table(value: object) -> bool:
    """Tell whether a first argument is a path or a table, rather than an array of outcomes."""
    if isinstance(value, Forecasts | Mapping) or not _is_array(value):
        return True
    return len(getattr(value, "columns", ())) > 1


def _is_array(value: object) -> bool:
    """Tell whether a value holds many values, unlike a name, a number or a path."""
    if isinstance(value, str | bytes | os.PathLike | np.generic):
        return False
    return isinstance(value, Iterable) or hasattr(value, "__array__")


def _with_roles_named(keywords: dict[str, Any]) -> dict[str, Any]:
    """Move a table's `weights="COLUMN"` and `clusters="COLUMN"` into `columns`."""
    for keyword, role in ROLE_KEYWORDS.items():
        column = keywords.pop(keyword, None)
        if column is None:
            continue
        if not isinstance(column, str):
            raise UsageError(
                f"With a table, {keyword}= takes a column's name. "
                "It takes an array when the outcomes and probabilities are arrays too."
            )
        named = ReadOptions.from_keywords({"columns": keywords.get("columns")}).columns
        keywords["columns"] = (*named, f"{role}={column}")
    return keywords


def _named_models(predictions: list[Any]) -> dict[str | None, Any]:
    """Name each model: by a dict's keys, by its own name, or else A, B and so on."""
    first = predictions[0]
    if len(predictions) == 1 and not isinstance(first, Mapping):
        return {None: first}
    if len(predictions) == 1:
        if not first or len(set(map(str, first))) < len(first):
            raise UsageError("A dict of models needs at least one, each under its own name.")
        return {str(name): p for name, p in first.items()}
    names = [_own_name(p) for p in predictions]
    if None in names or len(set(names)) < len(names):
        names = [chr(ord("A") + place) for place in range(len(names))]
    return dict(zip(names, predictions, strict=True))


def _own_name(values: object) -> str | None:
    name = getattr(values, "name", None)
    return name if isinstance(name, str) and name else None


def _read_arrays(
    y: Any, predictions: dict[str | None, Any], keywords: dict[str, Any], takes_prices: bool
) -> Forecasts:
    """Check the arrays and build `Forecasts`. The keywords that this uses up are removed."""
    check_not_forked()
    labelling = {name: keywords.pop(name, None) for name in LABEL_KEYWORDS}
    for name in ReadOptions.from_keywords(keywords).changed():
        raise UsageError(f"{name}= is for reading tables, and does not apply to arrays.")
    weights, clusters = keywords.pop("weights", None), keywords.pop("clusters", None)
    groupings = _named_groupings(keywords.get("by"))
    _check_indexes_agree(
        y,
        predictions,
        groupings,
        weights=weights,
        clusters=clusters,
        reference=keywords.get("reference"),
    )
    models = {name: _check_model(y, p, name, weights, labelling) for name, p in predictions.items()}
    first = _common_shape(models)
    count = len(first.outcomes)

    questions: dict[str, Any] = {"outcome": first.outcomes, "weight": np.ones(count)}
    roles = {}
    if weights is not None:
        questions["weight"] = np.broadcast_to(as_array(weights, "weights"), count).astype(float)
    if clusters is not None:
        questions["cluster"] = _labels(clusters, "clusters", count).cast(pl.String)
        roles["cluster"] = _own_name(clusters) or "clusters"
    groups = {name: _labels(values, "by", count) for name, values in groupings.items()}
    if groups:
        keywords["by"] = list(groups)
    forecast_columns = pl.DataFrame()
    if _is_array(keywords.get("reference")):
        check = _check_prices if takes_prices else _check_reference
        reference = check(y, keywords["reference"], first, labelling)
        column = _probability_column(np.concatenate([reference] * len(models)))
        forecast_columns = column.to_frame(REFERENCE_COLUMN)
        keywords["reference"] = f"column:{REFERENCE_COLUMN}"
    return Forecasts(
        forecasts=_forecast_table(list(models.values())),
        questions=_question_table(questions, first),
        forecasters=pl.Series("forecaster", list(models), pl.String),
        counts=Counts(count * len(models)),
        forecast_columns=forecast_columns,
        question_columns=pl.DataFrame(groups),
        roles=roles,
        example=_example(first),
        files=("the arrays",),
        from_arrays=True,
        read_options=ReadOptions(),
    )


def _check_indexes_agree(
    y: Any, predictions: dict[str | None, Any], groupings: dict[str, Any], **others: Any
) -> None:
    """Raise if any two of a call's arrays have indexes that differ. `y` need not have one."""
    arrays = {"y": y}
    for keyword, named in (("p", predictions), ("by", groupings)):
        for name, values in named.items():
            arrays[keyword if len(named) == 1 else f"{keyword}[{quote(name)}]"] = values
    check_labels_agree(arrays | others, 1)


def _check_model(
    y: Any, p: Any, name: str | None, weights: Any, labelling: Mapping[str, Any]
) -> _Model:
    """Check one model's probabilities. Two columns are a yes/no forecast, as in scikit-learn."""
    if any(map(is_masked, (y, p, weights))):
        raise InputError("Analyses take no masked arrays. Select the cases to keep, as in y[kept].")
    try:
        cases, labels = labelled_cases(y, p, weights, **labelling)
        if len(cases.shape) != 1:
            raise InputError(
                f"y has shape {cases.shape}, but must hold one outcome for each case. "
                "Flatten it, as with np.ravel(y)."
            )
        cases.mean(BRIER)  # raises at an invalid or missing value
    except InputError as error:
        if name is not None:
            error.args = (f"In {quote(name)}: {error.args[0]}",)
        elif column_names(p):
            error.args = (f"{error.args[0]} {MODELS_AS_COLUMNS}",)
        raise
    outcomes = cases.arrays["y"].astype(np.float64)
    chances = widen_probabilities(cases.arrays["p"])
    if not cases.has_options:
        return _Model(outcomes, np.broadcast_to(chances, outcomes.shape), None)
    chances /= chances.sum(axis=1, keepdims=True)
    if len(labels) > 2:
        ordered = labelling["options"] is not None or not is_out_of_order(y, p)
        return _Model(outcomes, chances, [str(label) for label in labels], ordered=ordered)
    column = yes_column(labels, labelling["yes"])
    no_and_yes = str(labels[1 - column]), str(labels[column])
    return _Model((outcomes == column).astype(np.float64), chances[:, column], None, no_and_yes)


def _check_reference(y: Any, given: Any, model: _Model, labelling: Mapping[str, Any]) -> Floats:
    """Check a reference's probabilities, which must be of the same options as the model's."""
    reference = _check_model(y, given, "reference", None, labelling)
    _common_shape({"p": model, "reference": reference})
    return reference.p


def _check_prices(y: Any, given: Any, model: _Model, labelling: Mapping[str, Any]) -> Floats:
    """Check prices as a reference's probabilities, but keep their spread or margin."""
    prices = as_array(given, "reference")
    if prices.dtype.kind in "iuf" and (prices > 1).any():
        raise InputError(
            "reference has prices over 1. Give what a contract that pays 1 costs, such as "
            "cents / 100, or 1 / odds with a column for each outcome."
        )
    if prices.ndim != 2 or prices.shape[1] == 1:
        return _check_reference(y, given, model, labelling)
    fair = _check_reference(y, given, model, {**labelling, "normalize": True})
    if fair.ndim == 1:
        fair = np.column_stack([1 - fair, fair])
    return np.asarray(fair * prices.astype(np.float64).sum(axis=1, keepdims=True))


def _common_shape(models: Mapping[Any, _Model]) -> _Model:
    """Return the first model, or raise if another has other options, or another order of them."""
    (first_name, first), *others = models.items()
    for name, model in others:
        if model.options != first.options or not np.array_equal(model.outcomes, first.outcomes):
            theirs, ours = (
                listing(each.options or each.no_and_yes or ["yes/no"]) for each in (model, first)
            )
            raise InputError(
                f"{quote(name)} has the classes {theirs}, and {quote(first_name)} has {ours}. "
                "Give both the same columns, in the same order."
            )
    return first


def _named_groupings(by: Any) -> dict[str, Any]:
    """Turn `by` into named arrays. It may be an array, or a frame, dict or list of them."""
    if not _is_array(by):
        return {}
    named: dict[Any, Any]
    if isinstance(by, Mapping):
        named = dict(by)
    elif hasattr(by, "columns"):
        named = {name: by[name] for name in column_names(by) or by.columns}
    elif isinstance(by, list | tuple) and by and all(map(_is_array, by)):
        names = [_own_name(each) or f"group_{place}" for place, each in enumerate(by, 1)]
        if len(set(names)) < len(names):
            raise UsageError("Two arrays in by= have one name. Give them as a dict.")
        named = dict(zip(names, by, strict=True))
    else:
        named = {_own_name(by) or "group": by}
    return {str(name): values for name, values in named.items()}


def _labels(values: Any, keyword: str, count: int) -> pl.Series:
    """Convert an array with a label for each case to a column, with null for missing ones."""
    found: Array = as_array(values, keyword)
    if found.shape != (count,):
        raise InputError(
            f"y has {count:,} outcomes, and {keyword} has shape {found.shape}. "
            f"Give {keyword} an array with one label for each outcome."
        )
    if isinstance(values, pl.Series):
        return values.cast(pl.String) if values.dtype == pl.Categorical else values
    if (ordered := ordered_labels(values)) is not None:
        return ordered
    if found.dtype.kind in "biufU":
        return pl.Series(found, nan_to_null=True)
    if found.dtype.kind == "M":
        return pl.Series(found.astype("datetime64[us]"))
    texts = [None if each is None or each != each else str(each) for each in found.tolist()]
    return pl.Series(texts, dtype=pl.String)


def _probability_column(p: Floats) -> pl.Series:
    return pl.Series("p", p) if p.ndim == 1 else pl.Series("values", p).arr.to_list()


def _forecast_table(models: list[_Model]) -> pl.DataFrame:
    """Build the forecasts table: every model's forecast of every case."""
    case = np.tile(np.arange(len(models[0].p), dtype=np.uint32), len(models))
    forecaster = np.repeat(np.arange(len(models), dtype=np.uint32), len(models[0].p))
    table = pl.DataFrame({"question": case, "forecaster": forecaster, "row": case})
    return table.with_columns(_probability_column(np.concatenate([model.p for model in models])))


def _question_table(columns: dict[str, Any], model: _Model) -> pl.DataFrame:
    """Build the questions table. Each case is a resolved question, named by its position."""
    known = {name: pl.col(name) for name in columns} | {
        "question": pl.lit(as_text(pl.Series(np.arange(len(model.p), dtype=np.uint32)))),
        "kind": pl.lit("binary" if model.options is None else "options"),
        "options": pl.lit(model.options),
        "ordered": pl.lit(model.ordered),
        "status": pl.lit("resolved"),
    }
    return pl.DataFrame(columns).select(
        known.get(name, pl.lit(None)).cast(dtype).alias(name)
        for name, dtype in QUESTION_SCHEMA.items()
    )


def _example(model: _Model) -> str:
    """Word the first case, so that the caller can see how the arrays were read."""
    if model.no_and_yes is not None:
        yes, outcome = (quote(model.no_and_yes[at]) for at in (1, int(model.outcomes[0])))
        chance = f"{model.p[0] * 100:.3g}%"
        return f"Position 0: {chance} chance of {yes}, read as yes; the outcome was {outcome}"
    if model.options is None:
        outcome = "yes" if model.outcomes[0] else "no"
        return f"Position 0: {model.p[0] * 100:.3g}% chance of yes; the outcome was {outcome}"
    at = int(model.outcomes[0])
    chance = f"{model.p[0, at] * 100:.3g}%"
    return f"Position 0: the outcome was {quote(model.options[at])}, which was given {chance}"
