"""Forecasts and a protocol become cells."""

from brierkit.engine.cells import Scorer
from brierkit.engine.first_pass import prepare
from brierkit.engine.protocol import Protocol
from brierkit.engine.study import Cells, Study

__all__ = ["Cells", "Protocol", "Scorer", "Study", "prepare"]
