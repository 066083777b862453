"""Sentences that several analyses share."""

from brierkit.analyses.wording import caveat_notes as caveat_notes
from brierkit.analyses.wording import evidence_words as evidence_words
from brierkit.analyses.wording import pooled_score_words as pooled_score_words
from brierkit.analyses.wording import sample_words as sample_words
from brierkit.analyses.wording import shortage as shortage
from brierkit.analyses.wording import why_undefined as why_undefined
from brierkit.analyses.wording import with_unused_updates as with_unused_updates
