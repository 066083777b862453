"""How a result was made, in the few lines that a terminal shows by default.

A line of the protocol or a note is left out only if it is listed here as routine, so a new one is
shown until someone decides that it cannot change a conclusion.
"""

from brierkit.analyses.evidence import Evidence
from brierkit.analyses.findings import Findings
from brierkit.data import Note
from brierkit.views.blocks import Facts, rows_left_out
from brierkit.views.notes import brief_evidence

# The topics that share one paragraph, in its order.
CONVENTION = ("rule", "timing", "reference", "evidence")
# These repeat what stands beside the figures, or say how exactly those were worked out.
ROUTINE_TOPICS = frozenset({"prices", "outlook"})
# These describe a step that went as it should. None warns, and none tells of anything left out.
ROUTINE_NOTES = frozenset(
    {
        "assumed_zone",
        "bookmaker_margins",
        "confido_brier",
        "events",
        "first_forecasts",
        "margin",
        "named_by_file",
        "parts_on_grid",
        "percent",
        "price_sampling",
        "question_key",
        "questions_only",
        "raw_sum",
        "row_names",
    }
)


def brief_provenance(findings: Findings) -> Facts:
    """List the convention, the reading of one row, the rows left out, and the notes that matter."""
    protocol = findings.protocol
    words = dict(protocol.brief_words)
    evidence = getattr(findings.facts, "evidence", None)
    if "evidence" in words and isinstance(evidence, Evidence):
        words["evidence"] = brief_evidence(evidence)

    lines = []
    if convention := [words.pop(topic) for topic in CONVENTION if topic in words]:
        lines.append(("Protocol", " ".join(convention)))
    lines += [
        (topic.capitalize(), text) for topic, text in words.items() if topic not in ROUTINE_TOPICS
    ]
    if protocol.example:
        lines.append(("Example", protocol.example))
    lines.append(("Excluded", rows_left_out(findings.counts)))
    lines += [("Note", note.message) for note in findings.notes if not is_routine(note, findings)]
    return Facts(lines)


def is_routine(note: Note, findings: Findings) -> bool:
    """Test whether a note has no bearing on the conclusion."""
    if note.code == "range_scaled":  # which is about numeric questions alone
        return not findings.protocol.numeric
    return note.code in ROUTINE_NOTES
