"""The former home of these names, kept until their importers have moved."""

from brierkit.analyses.checks import score_caveats
from brierkit.analyses.pooled import poolable as poolable
from brierkit.analyses.pooled import pooled_mean as pooled_mean
from brierkit.analyses.pooled import without_rival as without_rival
from brierkit.analyses.wording import caveat_notes


def score_notes(prepared, cells, rows):
    return caveat_notes(score_caveats(prepared, cells, rows))
