"""The former home of these names, kept until their importers have moved."""

from brierkit.analyses import wording
from brierkit.analyses.pooled import count_unused_updates


def with_unused_updates(findings, prepared):
    return wording.with_unused_updates(findings, count_unused_updates(prepared))
