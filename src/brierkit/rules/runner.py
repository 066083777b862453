"""Applying a formula to every case: in cache-sized blocks, on all cores, with its checks.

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
from brierkit.rules.inputs import Array, as_numbers, check_labels_agree, is_masked, with_masks
from brierkit.runtime import BLOCK, CORES, in_threads, keep_freed_memory

# What a formula computes with: one case's number or row, or a block of them.
Operand = Any
# A score, and for each way in which the input can be invalid, whether it is.
ScoreAndFlags = tuple[Operand, tuple[Operand, ...]]
# The index that selects one block of cases from an input.
BlockIndex = tuple[int | slice, ...]
# A number or a row that is the same for every case.
Constant = float | Floats
Function = TypeVar("Function", bound=Callable[..., Any])
Output = TypeVar("Output")

# From this width, NumPy reduces rows faster as they lie than after transposing them.
WIDE = 32
# The least work that repays starting threads.
THREAD_SECONDS = 0.002
# Numba takes over from this many cases, or from this many of NumPy's steps along their rows.
COMPILE_CASES = 1_000_000
COMPILE_STEPS = 20_000

# Each formula, and whether its sum may be added up in any order.
FORMULAS: dict[Callable[..., Any], bool] = {}


def formula(function: Function) -> Function:
    """Register a function so that compiled loops can call it."""
    FORMULAS[function] = False
    return function


def summing_formula(function: Function) -> Function:
    """Register a formula that only adds up terms, which the compiler may then reorder."""
    FORMULAS[function] = True
    return function


class Kernel(NamedTuple):
    """A formula that scores and checks one case, and the error message for each of its flags.

    `finish` changes a block's scores in place, for what NumPy does faster than a compiled loop.
    A formula `loops` if it takes a row item by item, and not only through `reductions`.
    """

    formula: Callable[..., ScoreAndFlags]
    messages: tuple[str, ...]
    finish: Callable[[Floats], object] | None = None
    loops: bool = True


class Cases:
    """A function's inputs by name, as arrays that line up with the outcomes `y`.

    The inputs named in `rows` have one more axis than `y`. Nothing is broadcast, except that one
    number may serve every case, as may one row of an input named in `shareable_rows`. `arrays`
    holds the inputs as numbers, if the caller has already converted them.
    """

    def __init__(
        self,
        inputs: dict[str, Any],
        rows: Sequence[str] = (),
        shareable_rows: Sequence[str] = (),
        arrays: dict[str, Array] | None = None,
    ) -> None:
        if arrays is None:
            inputs = {name: with_masks(values) for name, values in inputs.items()}
            arrays = {name: as_numbers(values, name) for name, values in inputs.items()}
        self.arrays = arrays
        self.rows = rows
        self.shape = arrays["y"].shape
        self.count = arrays["y"].size
        self.width = 1  # the length of the longest row
        self.shared = set()  # the inputs whose one number or row serves every case
        for name, values in arrays.items():
            shape = values.shape
            if name in rows:
                if not shape or not shape[-1]:
                    raise InputError(f"{name} needs a last axis with at least one value on it.")
                self.width = max(self.width, shape[-1])
                shape = shape[:-1]
            may_share = name not in rows or name in shareable_rows
            if shape != self.shape and (shape or not may_share):
                raise self._shape_error(name)
            if not shape and name != "y":
                self.shared.add(name)
        per_case = {name: values for name, values in inputs.items() if name not in self.shared}
        check_labels_agree(per_case, len(self.shape))
        self.masked = any(map(is_masked, inputs.values()))

    def _shape_error(self, name: str) -> InputError:
        wanted = "row, on the last axis," if name in self.rows else "value"
        return InputError(
            f"y has shape {self.shape} and {name} has shape {self.arrays[name].shape}. "
            f"Give {name} one {wanted} for each outcome: nothing is broadcast."
        )

    def score(self, kernel: Kernel, *constants: Constant) -> Floats:
        """Compute one score per case. The formula takes every input, and then the constants."""
        bound = BoundKernel(self, kernel, tuple(self.arrays), constants)
        return self.collect(bound.write, bound.block_size)

    def collect(
        self, write: Callable[[BlockIndex, Floats], None], block_size: int | None = None
    ) -> Floats:
        """Compute one score per case, given a function that writes a block's scores."""
        scores = np.empty(self.shape)
        size = block_size or BLOCK // 2
        self.map(lambda block: write(block, scores[(*block, ...)].reshape(-1)), size)
        if self.masked:
            return np.ma.MaskedArray(scores, np.isnan(scores))
        return scores[()]  # a single case gives a number

    def map(self, function: Callable[[BlockIndex], Output], block_size: int) -> list[Output]:
        """Call a function on each block, on every core if the first shows that to be worth it."""

        @np.errstate(all="ignore")
        def run(blocks: list[BlockIndex]) -> list[Output]:
            return [function(block) for block in blocks]

        keep_freed_memory()
        first, *rest = self._blocks(block_size)
        began = time.perf_counter()
        outputs = run([first])
        if not rest:
            return outputs
        if (time.perf_counter() - began) * len(rest) <= THREAD_SECONDS:
            return outputs + run(rest)
        per_task = math.ceil(len(rest) / (4 * CORES))
        tasks = [rest[start : start + per_task] for start in range(0, len(rest), per_task)]
        return outputs + [output for task in in_threads(run, tasks) for output in task]

    def _blocks(self, block_size: int) -> list[BlockIndex]:
        """Cut the cases into blocks of about so many values, which index without copying."""
        most = max(1, block_size // self.width)
        if self.count <= most:
            return [()]
        # Slice along the first axis at which one position holds few enough cases.
        axis = next(a for a in range(len(self.shape)) if math.prod(self.shape[a + 1 :]) <= most)
        step = most // math.prod(self.shape[axis + 1 :])
        return [
            (*outer, slice(start, start + step))
            for outer in np.ndindex(self.shape[:axis])
            for start in range(0, self.shape[axis], step)
        ]

    def take(self, name: str, block: BlockIndex, keep_types: Sequence[type] = ()) -> Operand:
        """Return an input's block, shaped (cases,) or (cases, items), or its one shared number.

        It is converted to 64-bit floats, unless it is flat and of one of the `keep_types`.
        """
        values = self.arrays[name]
        if name not in self.shared:
            values = values[block]
        elif name not in self.rows:
            return float(values)
        if name in self.rows:
            return np.ascontiguousarray(values, np.float64).reshape(-1, values.shape[-1])
        return np.asarray(values, None if values.dtype in keep_types else np.float64).ravel()

    def refuse(self, block: BlockIndex, flags: Array | bool, message: str) -> None:
        """Raise an error that shows the first flagged case of a block, if there is one."""
        if not np.count_nonzero(flags):
            return
        if not self.count:
            raise InputError(message)
        corner = [part.start if isinstance(part, slice) else part for part in block]
        before = sum(at * math.prod(self.shape[axis + 1 :]) for axis, at in enumerate(corner))
        case = tuple(map(int, np.unravel_index(before + np.argmax(flags), self.shape)))
        inputs = ", ".join(
            f"{name} = {_abbreviate(values if name in self.shared else values[case])}"
            for name, values in self.arrays.items()
        )
        if not case:
            raise InputError(f"{message} Got {inputs}.")
        raise InputError(f"{message} Position {case[0] if len(case) == 1 else case} has {inputs}.")


class BoundKernel:
    """A kernel with its arguments, which scores one block at a time by NumPy or a compiled loop.

    The formula receives the named `inputs` of the cases, and then the `constants`.
    """

    def __init__(
        self, cases: Cases, kernel: Kernel, inputs: Sequence[str], constants: Sequence[Constant]
    ) -> None:
        self.cases = cases
        self.kernel = kernel
        self.inputs = inputs
        self.constants = [c[None] if isinstance(c, np.ndarray) else float(c) for c in constants]
        self.stepwise = kernel.loops or cases.width < WIDE
        self.loop = None
        if self.stepwise:
            # NumPy takes a step for each item of a row, so wide rows need more cases to a block.
            self.block_size = BLOCK // 2 * min(16, 1 + cases.width // 8)
            steps = cases.width * max(1, cases.count * cases.width // self.block_size)
        else:
            self.block_size, steps = BLOCK, 0
        if cases.count >= COMPILE_CASES or steps >= COMPILE_STEPS:
            from brierkit.rules.compiled import compiled

            self.loop = compiled(kernel.formula)
            self.block_size = 2 * BLOCK  # a loop has no temporary arrays to fit in the cache

    def write(self, block: BlockIndex, scores: Floats) -> None:
        """Check a block's cases, and write their scores into `scores`."""
        if self._run_compiled(block, scores) is None:
            scores[:] = self._run_numpy(block)
        if self.kernel.finish:
            self.kernel.finish(scores)

    def total(self, block: BlockIndex) -> float:
        """Check a block's cases, and sum their scores. The kernel must have no `finish`."""
        total = self._run_compiled(block, np.empty(0))
        return float(self._run_numpy(block).sum()) if total is None else total

    def _run_compiled(self, block: BlockIndex, scores: Floats) -> float | None:
        """Run the compiled loop, and return the sum of the scores.

        Return None if there is no loop, or if it met an invalid case, which NumPy then locates.
        """
        if self.loop is None:
            return None
        inputs = [self.cases.take(name, block, (np.int64, np.bool_)) for name in self.inputs]
        total, invalid = self.loop(scores, *inputs, *self.constants)
        return None if invalid else total

    def _run_numpy(self, block: BlockIndex) -> Operand:
        """Return the formula's scores of a whole block, or raise at an invalid case."""
        inputs = [self.cases.take(name, block) for name in self.inputs]
        scores, flags = self.kernel.formula(*map(self._items_first, inputs + self.constants))
        for flag, message in zip(flags, self.kernel.messages, strict=True):
            self.cases.refuse(block, flag, message)
        return scores

    def _items_first(self, value: Operand) -> Operand:
        """Transpose rows to (items, cases), so that `row[k]` is item k of every case."""
        if isinstance(value, float) or value.ndim == 1:
            return value
        if len(value) == 1:
            return value[0]
        return np.ascontiguousarray(value.T) if self.stepwise else value.T


def _abbreviate(values: Array) -> str:
    """Write a number, or up to the first twelve of a row."""
    if values.size <= 12:
        return str(values.tolist())
    return f"[{', '.join(map(str, values[:12].tolist()))}, …]"
