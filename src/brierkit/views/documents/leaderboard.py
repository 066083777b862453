"""The leaderboard's sentences and tables, with those of `--explain` and `--stability`."""

from dataclasses import replace
from functools import partial
from typing import Any

import polars as pl

from brierkit.analyses.evidence import FEW_CLUSTERS
from brierkit.analyses.findings import Findings
from brierkit.analyses.leaderboard import ranks_by_score
from brierkit.analyses.leaderboard.adjusted import HALF_SHRUNK_AT
from brierkit.analyses.leaderboard.facts import (
    Contenders,
    Explanation,
    GroupLeads,
    Lead,
    LeaderboardFacts,
    Stability,
)
from brierkit.data import Note, plural
from brierkit.engine import ResolvedProtocol
from brierkit.errors import listing, quote
from brierkit.views.blocks import (
    LISTED_ROWS,
    Block,
    Column,
    Table,
    count,
    figure,
    interval,
    label,
    labels,
    number,
    percent,
    precise,
    span,
)
from brierkit.views.documents.calls import question_columns
from brierkit.views.notes import (
    Nouns,
    caveat_notes,
    evidence_words,
    nouns,
    sample_words,
    shortage,
    with_unused_updates,
)

MOST_TABLES = 12  # further groups share one table
LEADERS = 4  # side by side under --stability

METHOD_WORDS = {
    "adjusted": (
        "Adjusted is the score corrected for which questions one answered, when, and against "
        "whom. Rating, which sets the rank, pulls it towards the average until there is evidence: "
        f"half way at {HALF_SHRUNK_AT} questions."
    ),
    "score": "Rating is the raw score, whichever questions one answered.",
    "peer": (
        "Rating is one's score minus the mean score of all standing forecasts, summed over "
        "questions. A skip adds 0."
    ),
    "median-relative": (
        "Rating is one's score minus the median score of all standing forecasts, summed over "
        "questions. A skip adds 0."
    ),
    "pairwise": (
        "Rating is relative skill: the geometric mean of one's score ratios with each forecaster "
        "on the questions both answered. Below 1 is better; the intervals are approximate."
    ),
}


def describe(findings: Findings) -> Findings:
    """Word the verdict, the notes and the protocol's lines from the facts."""
    facts, protocol = findings.facts, findings.protocol
    assert isinstance(facts, LeaderboardFacts)
    worded = replace(
        findings,
        protocol=protocol.with_words(_protocol_words(facts, protocol)),
        notes=findings.notes + _notes(facts, protocol) + caveat_notes(facts.caveats),
        verdict=_verdict(facts, protocol),
    )
    worded = with_unused_updates(worded, facts.unused_updates)
    if facts.explanation is not None:
        return replace(worded, verdict=_explanation_verdict(facts.explanation))
    if facts.stability is not None:
        return _with_stability(worded, facts.stability)
    return worded


def _protocol_words(facts: LeaderboardFacts, protocol: ResolvedProtocol) -> dict[str, str]:
    """Add the method and the evidence to the protocol's lines, and drop an unused reference."""
    words = dict(protocol.words)
    if facts.scaled_to_reference:
        words["reference"] = f"Ratings are scaled so that {protocol.reference_title} has 1."
    elif protocol.before_first != "reference":
        del words["reference"]
    if protocol.method == "adjusted" and facts.by_score:
        explanation = "Everyone answered the same questions, so the ranks follow the scores."
    else:
        explanation = METHOD_WORDS[protocol.method or ""]
    words["method"] = f"{protocol.method}. {explanation}"
    return words | evidence_words(facts.evidence)


def _verdict(facts: LeaderboardFacts, protocol: ResolvedProtocol) -> str:
    """Say who leads the main group, by how much, and how sure that is."""
    if not facts.rows:
        return "Nobody to rank: no forecast stands on a resolved question."
    if facts.rows == 1:
        return "Nobody to rank: there is only one forecaster."
    if not facts.rated:
        return "Nobody to rank: no two forecasters had a forecast standing on the same question."
    if facts.top is None:
        return f"Nobody to rank: nobody answered {facts.min_coverage:.0%} of the questions."
    called = Nouns(cluster="round") if facts.clusters_are_rounds else nouns(facts.evidence)
    if isinstance(facts.top, Lead):
        verdict = _lead_verdict(facts.top, protocol, called)
    else:
        verdict = _groups_verdict(facts.top, called)
    if facts.ranked_apart:
        verb = "is" if facts.ranked_apart == 1 else "are"
        verdict += f" Another {facts.ranked_apart:,}, who met none of these, {verb} ranked apart."
    return verdict


def _lead_verdict(lead: Lead, protocol: ResolvedProtocol, called: Nouns) -> str:
    """Word the top of a single ranking."""
    leader, everyone = lead.leader or "(blank)", f"{lead.forecasters:,} forecasters"
    if lead.forecasters == 1:
        return f"{leader} is the only forecaster to rank."
    measure = "score" if lead.by_score else "rating"
    if protocol.method == "pairwise":
        measure = "relative skill"
    first, second = _top_figures(lead)
    if lead.tied_for_first > 1:
        top = (
            f"{lead.tied_for_first:,} of {everyone} share first place, with a {measure} of {first}"
        )
    else:
        sample = sample_words(lead.leader_questions, lead.leader_units, *called)
        estimate = f"with a {measure} of {first} on {sample} (next: {second})"
        if lead.contenders.count == 1:
            return f"{leader} is clearly the best of {everyone}, {estimate}."
        top = f"{leader} ranks first of {everyone}, {estimate}"

    who = f"{lead.contenders.count:,}"
    if lead.contenders.count == lead.forecasters:
        who = "either" if lead.forecasters == 2 else "any of them"
    return f"{top}, but {_why_unclear(lead.contenders, 1, called)}: {who} could be first."


def _top_figures(lead: Lead) -> tuple[str, str]:
    """Format the first two figures, with digits enough to differ unless they are tied."""
    for digits in (3, 4, 5):
        first, second = (
            f"{value:z,.0f}" if abs(value) >= 10 ** (digits - 1) else f"{value:z#.{digits}g}"
            for value in lead.top_figures
        )
        if first != second or lead.tied_for_first > 1:
            break
    return first, second


def _groups_verdict(leads: GroupLeads, called: Nouns) -> str:
    """Sum up the rankings that `--by` makes."""
    clauses = []
    if leads.clear:
        clauses.append(f"{leads.clear:,} {'has' if leads.clear == 1 else 'have'} a clear leader")
    if leads.contenders is not None:
        why = _why_unclear(leads.contenders, leads.unclear, called)
        clauses.append(f"in {leads.unclear:,} {why}")
    outcome = ", and ".join(clauses) or "none has two forecasters to rank"
    return f"{leads.rankings:,} groups are ranked apart: {outcome}."


def _why_unclear(contenders: Contenders, rankings: int, called: Nouns) -> str:
    """Say what the typical contender in these rankings has too little of, if anything."""
    questions, units = contenders.questions, contenders.units
    lacking = shortage(int(questions), int(units), contenders.effective_units, called.cluster)
    if called.cluster == "round" and units < min(questions, FEW_CLUSTERS):
        lacking = "too few rounds"
    if lacking is None and contenders.count > rankings * units:
        lacking = "too few questions"  # to sort so many forecasters
    if lacking is None:
        return "there is no clear difference at the top"
    return f"there are {lacking} to tell who is best"


def _explanation_verdict(explanation: Explanation) -> str:
    """Say where one forecaster ranks, and where they gained and lost."""
    subject = explanation.forecaster
    if explanation.rank is not None:
        subject += f" ranks {explanation.rank:,} of {explanation.out_of:,}, and"
    verdict = (
        f"{subject} gained on {explanation.gained_on:,} and lost on {explanation.lost_on:,} of "
        f"{explanation.questions:,} questions."
    )
    if explanation.best is not None:
        verdict += f" Gained most on {quote(explanation.best)}."
    if explanation.worst is not None:
        verdict += f" Lost most on {quote(explanation.worst)}."
    return verdict


def _with_stability(board: Findings, stability: Stability) -> Findings:
    """Lead with whether first place holds under other protocols, and note the usual verdict."""
    notes = list(board.notes)
    for variant, error in stability.skipped.items():
        notes.append(Note("variant_skipped", f"Not ranked under {variant}. {error}"))
    if not stability.variants:
        return replace(board, notes=notes)
    notes.append(Note("stability", f"Under the protocol above, {board.verdict}"))
    subject = stability.leader if stability.leaders == 1 else "every leader"
    if stability.upsets:
        verdict = (
            f"First place depends on the protocol: {subject} stays first under "
            f"{stability.variants - stability.upsets} of {stability.variants} other choices."
        )
    else:
        verdict = (
            f"First place does not depend on the protocol: {subject} stays first under all "
            f"{stability.variants} other choices."
        )
    return replace(board, verdict=verdict, notes=notes)


def _notes(facts: LeaderboardFacts, protocol: ResolvedProtocol) -> list[Note]:
    """Word the notes that are particular to a leaderboard."""
    notes = []
    if facts.disconnected:
        message = (
            "Some forecasters are linked to the others by no chain of shared questions. Each "
            "group is ranked apart, and ratings cannot be compared between groups."
        )
        notes.append(Note("disconnected", message))
    if facts.rated and facts.unrated_names:
        message = (
            f"No rank for {listing(facts.unrated_names, 3)}: no forecast of theirs stood beside "
            "anyone else's on a question with weight."
        )
        notes.append(Note("no_overlap", message))
    if facts.below_min_coverage:
        message = (
            f"No rank for {plural(facts.below_min_coverage, 'forecaster')} who answered under "
            f"{facts.min_coverage:.0%} of the questions. They still count in the crowd."
        )
        notes.append(Note("below_min_coverage", message))
    if (discount := facts.discount) is not None:
        message = (
            f"Results among {listing(discount.forecasters, 5)} on {discount.questions:,} questions "
            "that few answered do not fit their other results. In the ratings, those questions "
            f"count as {discount.counted_as:,.0f}."
        )
        notes.append(Note("discounted_questions", message))
    if protocol.method == "score" and not facts.everyone_answered_all:
        message = (
            "Forecasters answered different questions, so raw scores mostly rank the questions. "
            "The default method corrects for that."
        )
        notes.append(Note("unmatched_ranking", message))
    reference_used = facts.scaled_to_reference or protocol.before_first == "reference"
    if protocol.reference != "base-rate" and not reference_used:
        message = "--reference plays no part here: forecasters are measured against each other."
        notes.append(Note("reference_unused", message))
    return notes


def body(findings: Findings) -> list[Block]:
    """Lay out the rankings. `--explain` adds its table, and `--stability` shows only its own."""
    if (standing := findings.details.get("standing")) is not None:
        return [*_ranking_tables(findings, standing), _explanation_table(findings)]
    if "stability" not in findings.rows:
        return _ranking_tables(findings, findings.rows)
    return [
        _stability_table(rows, title) for title, rows in _split_rankings(findings, findings.rows)
    ]


def _split_rankings(findings: Findings, rows: pl.DataFrame) -> list[tuple[str, pl.DataFrame]]:
    """Split the rows into those that were ranked together, each under a title."""
    by = findings.rows.columns[: len(findings.protocol.by)]
    apart = (rows["group"] > 1).any()
    keys = [*by, "group"] if apart else by
    found = []
    for part in rows.partition_by(keys) if keys else [rows]:
        first = part.row(0, named=True)
        words = [f"{c.header}: {c.cell(first)}" for c in labels(findings)[: len(by)]]
        if apart:
            words.append(f"Group {first['group']}" if first["group"] else "Not ranked")
        found.append((", ".join(words), part))
    return found


def _ranking_tables(findings: Findings, rows: pl.DataFrame) -> list[Block]:
    """Lay out a table for each ranking, or one for them all if they are many."""
    by = findings.rows.columns[: len(findings.protocol.by)]
    if rows.n_unique([*by, "group"]) <= MOST_TABLES:
        parts = _split_rankings(findings, rows)
        return [Table(part, _columns(findings, part), title) for title, part in parts]
    columns = labels(findings)[: len(by)]
    if (rows["group"] > 1).any():
        columns.append(count("Group", "group"))
    return [Table(rows, columns + _columns(findings, rows))]


def _columns(findings: Findings, rows: pl.DataFrame) -> list[Column]:
    """Choose a ranking's columns, leaving out figures that only repeat the score."""
    limits = replace(interval("low", "high"), spare=True)
    if ranks_by_score(rows):
        figures = [figure("Score", "score", precise), limits]
    elif findings.protocol.method == "adjusted":
        figures = [
            figure("Rating", "rating", precise),
            replace(figure("Adjusted", "adjusted"), spare=True),
            Column("95% range", _short_interval, spare=True),
            figure("Score", "score"),
        ]
    else:
        figures = [figure("Rating", "rating", precise), limits, figure("Score", "score")]
    return [
        count("Rank", "rank"),
        Column("Could be", _rank_range),
        label("forecaster", "Forecaster"),
        *figures,
        count("N", "n"),
        figure("Coverage", "coverage", percent),
    ]


def _rank_range(row: dict[str, Any]) -> str:
    """Format the ranks that a forecaster could have, such as "2-5"."""
    low, high = row["rank_low"], row["rank_high"]
    if low is None:
        return "-"
    return f"{low}" if low == high else f"{low}-{high}"


def _short_interval(row: dict[str, Any]) -> str:
    """Format an interval as "0.12-0.18", which leaves more room for names than the usual form."""
    low, high = row["low"], row["high"]
    show = partial(number, digits=2)
    if low is None or high is None or show(low).startswith("-"):
        return span(low, high, show)  # a dash beside a minus would mislead
    return f"{show(low)}-{show(high)}"


def _explanation_table(findings: Findings) -> Table:
    """Lay out one forecaster's questions, with what each did to their rating."""
    columns = [
        *labels(findings)[:-1],
        *question_columns(findings),
        figure("Score", "score"),
        figure("Crowd", "crowd_score"),
    ]
    if (findings.rows["weight"] != 1).any():
        columns.append(replace(figure("Weight", "weight", partial(number, digits=2)), spare=True))
    columns.append(figure("Effect", "contribution", partial(number, digits=4, sign="+")))
    rises = findings.protocol.higher_is_better and findings.protocol.method != "pairwise"
    title = f"Each question's effect on the rating; {'above' if rises else 'below'} 0 is a gain:"
    return Table(findings.rows, columns, title, brief_rows=LISTED_ROWS)


def _stability_table(rows: pl.DataFrame, title: str) -> Table:
    """Lay out the leaders' ranks, with a column for each leader and a row for each variant."""
    leaders = rows.head(LEADERS)
    variants = leaders["stability"].struct.unnest()
    ranks = pl.DataFrame([leaders["rank"].alias("As chosen"), *variants])
    table = ranks.transpose(include_header=True, header_name="variant")
    columns = [label("variant", "Rank under")] + [
        Column(name or "(blank)", count("", f"column_{place}").cell, text=True, spare=place > 0)
        for place, name in enumerate(leaders["forecaster"])
    ]
    return Table(table, columns, title)
