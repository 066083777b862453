"""Moved to `engine.resolved`."""

from brierkit.engine.resolved import timing_words as timing_words
