import numpy as np
import pytest

from brierkit import runtime
from brierkit.runtime import ColumnBuffer


def test_a_buffer_outgrows_its_capacity():
    buffer = ColumnBuffer(3)
    buffer.extend([{"x": np.array([1, 2])}])
    buffer.extend([])
    buffer.extend([{"x": np.array([3])}, {"x": np.array([4, 5])}])
    assert buffer.columns()["x"].tolist() == [1, 2, 3, 4, 5]


@pytest.mark.parametrize("compact", [False, True])
@pytest.mark.parametrize(
    "rounds",
    [
        [[[7, 7], [7]], [[7, 7, 7]]],
        [[[7, 7]], [[7], [8]], [[7] * 9]],
        [[[], [7]], [[]], [[7, 7]]],
        [[[]], [[7, 7]], [[8]]],
    ],
)
def test_a_buffer_holds_what_it_was_given(rounds, compact):
    buffer = ColumnBuffer(4, compact)
    for pieces in rounds:
        buffer.extend([{"x": np.array(piece, np.int64)} for piece in pieces])
    assert buffer.columns()["x"].tolist() == [x for r in rounds for piece in r for x in piece]


def test_a_compact_buffer_stores_a_constant_once():
    buffer = ColumnBuffer(10, compact=True)
    for _ in range(2):
        buffer.extend([{"same": np.ones(5), "rising": np.arange(5)}])
    assert [column.strides for column in buffer.columns().values()] == [(0,), (8,)]


@pytest.mark.parametrize("cores", [1, 2])
def test_a_background_call_gives_its_output_or_its_error(monkeypatch, cores):
    monkeypatch.setattr(runtime, "CORES", cores)
    assert runtime.in_background(divmod, 7, 2)() == (3, 1)
    with pytest.raises(ZeroDivisionError):
        runtime.in_background(divmod, 7, 0)()
