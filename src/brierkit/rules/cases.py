"""Running a formula over every case: in cache-sized blocks, on all cores, with its checks.

A formula is written once, as arithmetic on one case. NumPy runs it on a whole block, where a
number is an array of cases and a row is shaped (items, cases). For heavy work Numba compiles it
into a loop instead. So a formula may loop over a row, but never branches on a case's values.
"""

import math
import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from brierkit.arrays import Floats
from brierkit.errors import InputError
from brierkit.rules.inputs import Array, is_masked, loaded, numbers, same_labels
from brierkit.runtime import CORES, in_threads, keep_freed_memory

# One case's number or row, or a block of them.
Value = Any
# A score, and whether each of the rule's faults was found.
Verdict = tuple[Value, tuple[Value, ...]]
Block = tuple[int | slice, ...]
# A number or a row that is the same for every case.
Setting = float | Floats
# Checks a block and writes its scores or, given no room for them, returns their sum.
Fill = Callable[[Block, Floats], Any]
Function = TypeVar("Function", bound=Callable[..., Any])
Output = TypeVar("Output")

# Counted in values of the widest input.
BLOCK = 1 << 16
# The least work that repays starting threads.
THREAD_SECONDS = 0.002
# Numba takes over from this many cases, or from this many turns of NumPy along their rows.
COMPILE_CASES = 1_000_000
COMPILE_TURNS = 20_000

# Each formula, and whether its sum may be added up in any order.
FORMULAS: dict[Callable[..., Any], bool] = {}


def formula(function: Function) -> Function:
    """Let compiled loops call this function."""
    FORMULAS[function] = False
    return function


def summing_formula(function: Function) -> Function:
    """A formula that only adds up terms, which the compiler may reorder to add several at once."""
    FORMULAS[function] = True
    return function


class Rule(NamedTuple):
    """`faults` says in words what each flag of the verdict means.

    `finish` changes the scores in place, for what NumPy does faster than a compiled loop.
    """

    verdict: Callable[..., Verdict]
    faults: tuple[str, ...]
    finish: Callable[[Floats], object] | None = None


class Cases:
    """Inputs that line up with the outcomes `y`. Those named in `rows` have one more axis.

    Nothing is broadcast, except that one number may serve every case, as may one row of an input
    named in `common`. `arrays` holds the inputs as numbers, if the caller has converted them.
    """

    def __init__(
        self,
        inputs: dict[str, Any],
        rows: Sequence[str] = (),
        common: Sequence[str] = (),
        arrays: dict[str, Array] | None = None,
    ) -> None:
        inputs = inputs if arrays else {name: loaded(values) for name, values in inputs.items()}
        self.arrays = arrays or {name: numbers(values, name) for name, values in inputs.items()}
        self.shape = self.arrays["y"].shape
        self.rows = rows
        self.width = 1
        for name, values in self.arrays.items():
            if name in rows and (not values.ndim or not values.shape[-1]):
                raise InputError(f"{name} needs a last axis with at least one value on it.")
            leading = values.shape[:-1] if name in rows else values.shape
            if leading != self.shape and (leading or (name in rows and name not in common)):
                raise InputError(
                    f"y has shape {self.shape} and {name} has shape {values.shape}. Give {name} "
                    f"one {'row, on the last axis,' if name in rows else 'value'} for each "
                    "outcome: nothing is broadcast."
                )
            if name in rows:
                self.width = max(self.width, values.shape[-1])
        self.shared = {
            name for name, values in self.arrays.items() if values.ndim == (name in rows)
        } - {"y"}
        same_labels({n: v for n, v in inputs.items() if n not in self.shared}, len(self.shape))
        self.masked = any(map(is_masked, inputs.values()))
        self.block = BLOCK

    def blocks(self) -> list[Block]:
        """Indexes that cut any layout into pieces of about `block` values, without copying it."""
        room = max(1, self.block // self.width)
        if math.prod(self.shape) <= room:
            return [()]
        axis = next(a for a in range(len(self.shape)) if math.prod(self.shape[a + 1 :]) <= room)
        step = room // math.prod(self.shape[axis + 1 :])
        return [
            (*outer, slice(start, start + step))
            for outer in np.ndindex(self.shape[:axis])
            for start in range(0, self.shape[axis], step)
        ]

    def take(self, name: str, block: Block, spared: Sequence[type] = ()) -> Value:
        """A block, shaped (cases,) or (cases, items), or else one shared number.

        It is in 64-bit floats, unless it is flat and of a type that is `spared` the conversion.
        """
        values = self.arrays[name]
        if name not in self.shared:
            values = values[block]
        elif name not in self.rows:
            return float(values)
        if name in self.rows:
            return np.ascontiguousarray(values, np.float64).reshape(-1, values.shape[-1])
        return np.asarray(values, None if values.dtype in spared else np.float64).ravel()

    def map(self, function: Callable[[Block], Output]) -> list[Output]:
        """Call a function on each block, on every core if the first shows that to be worth it."""

        @np.errstate(all="ignore")
        def work(blocks: list[Block]) -> list[Output]:
            return [function(block) for block in blocks]

        keep_freed_memory()
        first, *rest = self.blocks()
        began = time.perf_counter()
        outputs = work([first])
        if (time.perf_counter() - began) * len(rest) <= THREAD_SECONDS:
            return outputs + work(rest) if rest else outputs
        step = -(-len(rest) // (4 * CORES))
        shares = [rest[start : start + step] for start in range(0, len(rest), step)]
        return outputs + [output for share in in_threads(work, shares) for output in share]

    def collect(self, fill: Fill) -> Floats:
        """One score per case, from a function that writes each block's scores."""
        scores = np.empty(self.shape)
        self.map(lambda block: fill(block, scores[(*block, ...)].reshape(-1)))
        if self.masked:
            return np.ma.MaskedArray(scores, np.isnan(scores))
        return scores[()]

    def scorer(self, rule: Rule, *arguments: str | Setting) -> Fill:
        """A rule bound to its arguments, of which inputs are passed by name."""
        # NumPy takes a turn for each item of a row, so wide rows need more cases to a block.
        self.block = BLOCK * min(16, 1 + self.width // 8)
        count, loop = math.prod(self.shape), None
        turns = self.width * max(1, count * self.width // self.block)
        if count >= COMPILE_CASES or turns >= COMPILE_TURNS:
            from brierkit.rules.compiled import compiled

            # It has no temporary arrays to fit in the cache.
            loop, self.block = compiled(rule.verdict), 4 * BLOCK

        def values(block: Block, *spared: type) -> list[Value]:
            return [
                self.take(a, block, spared) if isinstance(a, str) else _setting(a)
                for a in arguments
            ]

        def fill(block: Block, scores: Floats) -> float:
            total, unchecked = 0.0, True
            if loop:
                # On a fault, NumPy goes over the block again to say where it is.
                total, unchecked = loop(scores, *values(block, np.int64, np.bool_))
            if unchecked:
                found, flags = rule.verdict(*map(_by_item, values(block)))
                for flag, fault in zip(flags, rule.faults, strict=True):
                    self.refuse(block, flag, fault)
                if not len(scores):
                    return float(found.sum())
                scores[:] = found
            if rule.finish:
                rule.finish(scores)
            return total

        return fill

    def score(self, rule: Rule, *settings: Setting) -> Floats:
        """One score per case. The formula takes every input, and then the settings."""
        return self.collect(self.scorer(rule, *self.arrays, *settings))

    def refuse(self, block: Block, flags: Array | bool, fault: str) -> None:
        """Raise an error that shows the first flagged case of a block, if there is one."""
        if not np.count_nonzero(flags):
            return
        corner = [part.start if isinstance(part, slice) else part for part in block]
        before = sum(at * math.prod(self.shape[axis + 1 :]) for axis, at in enumerate(corner))
        if not math.prod(self.shape):
            raise InputError(fault)
        case = tuple(map(int, np.unravel_index(before + np.argmax(flags), self.shape)))
        shown = ", ".join(
            f"{name} = {_shown(values if name in self.shared else values[case])}"
            for name, values in self.arrays.items()
        )
        place = f"position {case[0] if len(case) == 1 else case} has" if case else "Got"
        raise InputError(f"{fault} {place.capitalize()} {shown}.")


def _setting(value: Setting) -> Value:
    return value[None] if isinstance(value, np.ndarray) else float(value)


def _by_item(value: Value) -> Value:
    if isinstance(value, float) or value.ndim == 1:
        return value
    return value[0] if len(value) == 1 else np.ascontiguousarray(value.T)


def _shown(values: Array) -> str:
    if values.size <= 12:
        return str(values.tolist())
    return f"{str(values[:12].tolist())[:-1]}, …]"
