"""Groups of forecasters, set against each other on the questions that they share."""

from brierkit.analyses.findings import Findings
from brierkit.analyses.group_comparison import GroupComparison
from brierkit.views.blocks import Table, count, figure, interval, labels, signed
from brierkit.views.notes import Nouns, sample_words, shortage

FEW_FORECASTERS = 10  # in a group


def group_verdict(groups: GroupComparison, called: Nouns) -> str:
    """Say how the best group did against the others, and whether its lead is clear."""
    if not groups.columns["shared_n"].sum():
        return "The groups share no question, so their scores cannot be compared."
    best = groups.best
    if best is None:
        return "The groups cannot be compared, since their scores are infinite."
    others = "the other groups" if best.rival_labels is None else _name(best.rival_labels)
    sample = sample_words(best.questions, best.units, *called)
    estimate = (
        f"On the {sample} that they share, {_name(best.labels)} "
        f"scored {best.score:z#.3g} against {best.others_score:z#.3g} for {others}"
    )
    if best.clearly_better:
        return f"{estimate}: clearly better."
    lack = shortage(best.questions, best.units, best.effective_units, called.cluster)
    if lack is None and best.fewest_people is not None and best.fewest_people < FEW_FORECASTERS:
        lack = "too few forecasters"
    if lack:
        return f"{estimate}: no clear difference, and {lack} to rule one out."
    return f"{estimate}: no clear difference."


def _name(values: dict[str, object]) -> str:
    """Name a group by its `--by` values, such as "team=red"."""
    return ", ".join(f"{column}={'(blank)' if v is None else v}" for column, v in values.items())


def group_table(findings: Findings) -> Table:
    """Lay out each group's score beside that of the others, with the difference."""
    columns = [
        *labels(findings),
        count("People", "forecasters"),
        count("N", "shared_n"),
        figure("Score", "shared_score"),
        figure("Others", "others_score"),
        figure("Difference", "difference", signed),
        interval("difference_low", "difference_high", signed),
    ]
    return Table(findings.rows, columns, "On the questions that the groups share:")
