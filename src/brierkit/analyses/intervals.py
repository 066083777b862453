"""The former home of these names, kept until their importers have moved."""

from brierkit.stats.intervals import TAIL as TAIL
from brierkit.stats.intervals import bounded_mean as bounded_mean
from brierkit.stats.intervals import unbounded_mean as unbounded_mean
