"""The former home of these names, kept until their importers have moved."""

from brierkit.analyses.evidence import Series as Series
from brierkit.analyses.evidence import find_series as find_series
from brierkit.analyses.evidence import question_dates as question_dates
from brierkit.analyses.evidence import question_places as question_places
from brierkit.analyses.evidence import residuals as residuals
