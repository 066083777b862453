import numpy as np

from brierkit.engine import room


def test_a_stack_outgrows_its_room():
    stack = room.ColumnBuffer(3)
    stack.extend([{"x": np.array([1, 2])}])
    stack.extend([])
    stack.extend([{"x": np.array([3])}, {"x": np.array([4, 5])}])
    assert stack.columns()["x"].tolist() == [1, 2, 3, 4, 5]


def test_jobs_answer_in_order_whatever_the_size():
    for size in (0, room.CROWDED + 1):
        assert room.as_room_allows(size, lambda: "a", lambda: "b") == ["a", "b"]
