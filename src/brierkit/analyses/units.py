"""The former home of these names, kept until their importers have moved."""

from brierkit.analyses.evidence import evidence_key as evidence_key
from brierkit.stats.units import Units as Units
