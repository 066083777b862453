"""The engine turns forecasts and a protocol into cells: one score per entrant and question.

`prepare` sorts the forecasts into batches, and `Prepared.cells` scores each with a `BatchScorer`.
"""

from brierkit.engine.cells import BatchScorer
from brierkit.engine.prepared import Cells, Prepared, prepare
from brierkit.engine.protocol import Protocol
from brierkit.engine.resolved import ResolvedProtocol

__all__ = ["BatchScorer", "Cells", "Prepared", "Protocol", "ResolvedProtocol", "prepare"]
