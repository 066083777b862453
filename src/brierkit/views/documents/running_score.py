"""The score on the questions ended so far."""

from brierkit.analyses.findings import Findings
from brierkit.analyses.timelines import Dating, RunningFacts
from brierkit.views.blocks import Block, Table, count, figure, labels

# For each kind of date: an axis's title, and what stands between a sample and "from May to June".
DATE_WORDS: dict[Dating, tuple[str, str]] = {
    "ended": ("Date that the question ended", " that ended"),
    "made": ("Date that the forecast was made", ", made"),
    "last forecast": ("Date of the question's last forecast", ", with their last forecasts made"),
    "mixed": ("Date of the question's end or last forecast", " that ended, or were last forecast,"),
}


def dating(findings: Findings) -> Dating:
    """Say what a running score's dates are."""
    assert isinstance(findings.facts, RunningFacts)
    return findings.facts.dating


def describe(findings: Findings) -> Findings:
    """Leave the findings as they are, since a running score has no verdict."""
    return findings


def body(findings: Findings) -> list[Block]:
    """Tabulate the score and the reference's after each question or date."""
    columns = labels(findings)
    if not findings.rows["time"].has_nulls():
        columns.append(figure("Date", "time", "{:%Y-%m-%d}".format))
    columns += [count("N", "n"), figure("Score", "score"), figure("Reference", "reference_score")]
    return [Table(findings.rows, columns)]
