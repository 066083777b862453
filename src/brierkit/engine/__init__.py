"""Forecasts and a protocol become cells."""

from brierkit.engine.cells import BatchScorer
from brierkit.engine.preparation import prepare
from brierkit.engine.prepared import Cells, Prepared
from brierkit.engine.protocol import Protocol

__all__ = ["BatchScorer", "Cells", "Prepared", "Protocol", "prepare"]
