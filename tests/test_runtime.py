import numpy as np

from brierkit.runtime import ColumnBuffer


def test_a_buffer_outgrows_its_capacity():
    buffer = ColumnBuffer(3)
    buffer.extend([{"x": np.array([1, 2])}])
    buffer.extend([])
    buffer.extend([{"x": np.array([3])}, {"x": np.array([4, 5])}])
    assert buffer.columns()["x"].tolist() == [1, 2, 3, 4, 5]
