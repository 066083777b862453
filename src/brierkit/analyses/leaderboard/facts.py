"""What a leaderboard found, as data. Its view words the verdict and the notes from these."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from brierkit.analyses.caveats import Caveat
from brierkit.analyses.checks import run_checks
from brierkit.analyses.evidence import Evidence, summarise_evidence
from brierkit.analyses.leaderboard.standings import Standings, ranks_by_score
from brierkit.analyses.pooled import UnusedUpdates, count_unused_updates
from brierkit.arrays import Flags, count_by, marked
from brierkit.data import Forecasts

NOTED_DISCOUNT = 0.4  # questions that keep less of their weight than this are reported
LAYOUTS_WITH_ROUNDS = ("hubverse", "scoringutils")


@dataclass(frozen=True)
class Contenders:
    """Those who could be first, and the evidence that the median one of them has."""

    count: int
    questions: float
    units: float  # clusters, or questions where there are none
    effective_units: float


@dataclass(frozen=True)
class Lead:
    """The top of a single ranking."""

    forecasters: int
    leader: str | None
    tied_for_first: int
    by_score: bool  # the ranks follow the raw scores
    top_figures: tuple[float, ...]  # the first two scores if so, or else the first two ratings
    leader_questions: int
    leader_units: int
    contenders: Contenders


@dataclass(frozen=True)
class GroupLeads:
    """The tops of the several rankings that `--by` makes."""

    rankings: int
    clear: int  # rankings in which only one of two or more could be first
    unclear: int  # those in which several could
    contenders: Contenders | None  # in the unclear ones


@dataclass(frozen=True)
class Discount:
    """The questions that lost much of their weight, for contradicting other results."""

    forecasters: list[str]
    questions: int
    counted_as: float  # questions


@dataclass(frozen=True)
class Explanation:
    """How one forecaster came by their place, under `--explain`."""

    forecaster: str
    rank: int | None  # None if they are unranked, or in several rankings
    out_of: int
    questions: int
    gained_on: int
    lost_on: int
    best: str | None  # the wording of the question that gained most, if any gained
    worst: str | None


@dataclass(frozen=True)
class Stability:
    """How first place fares under other protocols, under `--stability`."""

    leader: str | None  # if there is just one
    leaders: int
    variants: int  # those that ranked anyone; 0 if there are not two forecasters to rank
    upsets: int  # variants under which a leader is not first
    skipped: dict[str, str]  # variant: the error that it raised


@dataclass(frozen=True)
class LeaderboardFacts:
    """Everything that the leaderboard's sentences need. It is about everyone, whoever is shown."""

    rows: int
    rated: int
    unrated_names: list[str]
    min_coverage: float
    below_min_coverage: int
    top: Lead | GroupLeads | None  # of the main group; None if nobody is ranked
    ranked_apart: int  # rows outside the main group
    disconnected: bool
    by_score: bool  # all ranks follow the raw scores
    everyone_answered_all: bool
    scaled_to_reference: bool  # the ratings are ratios to the reference's
    clusters_are_rounds: bool
    discount: Discount | None
    evidence: Evidence
    caveats: list[Caveat]
    unused_updates: UnusedUpdates
    explanation: Explanation | None = None
    stability: Stability | None = None


def gather_facts(standings: Standings, table: pl.DataFrame) -> LeaderboardFacts:
    """Collect the facts from the standings, and from their table in the order of their rows."""
    prepared, rated, ranked = standings.prepared, standings.rated, standings.ranked
    return LeaderboardFacts(
        rows=table.height,
        rated=int(rated.sum()),
        unrated_names=_names(standings, ~rated),
        min_coverage=standings.min_coverage,
        below_min_coverage=int((rated & ~ranked).sum()),
        top=_top(standings, table),
        ranked_apart=int((ranked & ~standings.in_main_group).sum()),
        disconnected=bool((table["group"] > 1).any()),
        by_score=bool(ranked.any()) and ranks_by_score(table),
        everyone_answered_all=not (standings.coverage < 1).any(),
        scaled_to_reference=(
            standings.method.unit == "ratio" and prepared.reference.source == "rival"
        ),
        clusters_are_rounds=_clusters_are_rounds(prepared.data),
        discount=_discount(standings),
        evidence=summarise_evidence(prepared, standings.data.series),
        caveats=run_checks(standings.scored, standings.cells),
        unused_updates=count_unused_updates(standings.scored),
    )


def _top(standings: Standings, table: pl.DataFrame) -> Lead | GroupLeads | None:
    """Describe first place in the main group, or in the main group of each `--by` value."""
    main = standings.in_main_group
    if not main.any():
        return None
    could_be_first = main & table["could_be_first"].fill_null(False).to_numpy()
    if len(np.unique(standings.ranking[main])) == 1:
        return _lead(standings, table, could_be_first)
    return _group_leads(standings, could_be_first)


def _lead(standings: Standings, table: pl.DataFrame, could_be_first: Flags) -> Lead:
    """Describe the top of the main group, where that is one ranking."""
    members = np.flatnonzero(standings.in_main_group)
    members = members[np.argsort(standings.rank[members], kind="stable")]
    ranked, leader = table[members], members[0]
    by_score = ranks_by_score(ranked)
    return Lead(
        forecasters=ranked.height,
        leader=ranked["forecaster"][0],
        tied_for_first=int((ranked["rank"] == 1).sum()),
        by_score=by_score,
        top_figures=tuple(ranked["score" if by_score else "rating"].head(2)),
        leader_questions=int(np.count_nonzero(standings.data.design.entrant == leader)),
        leader_units=int(standings.data.units.count[leader]),
        contenders=_contenders(standings, could_be_first),
    )


def _group_leads(standings: Standings, could_be_first: Flags) -> GroupLeads:
    """Count the rankings that have a clear leader, and those that have several contenders."""
    ranking = standings.ranking
    sizes = count_by(ranking[standings.in_main_group], len(ranking))
    contending = count_by(ranking[could_be_first], len(ranking))
    unclear = contending > 1
    in_unclear = could_be_first & unclear[ranking]
    return GroupLeads(
        rankings=int(np.count_nonzero(sizes)),
        clear=int(np.count_nonzero((sizes > 1) & (contending == 1))),
        unclear=int(np.count_nonzero(unclear)),
        contenders=_contenders(standings, in_unclear) if unclear.any() else None,
    )


def _contenders(standings: Standings, rows: Flags) -> Contenders:
    """Count the marked rows, and take the medians of their amounts of evidence."""
    design, units = standings.data.design, standings.data.units
    return Contenders(
        count=int(np.count_nonzero(rows)),
        questions=float(np.median(count_by(design.entrant, design.entrants)[rows])),
        units=float(np.median(units.count[rows])),
        effective_units=float(np.median(units.effective_count[rows])),
    )


def _discount(standings: Standings) -> Discount | None:
    """Describe the questions that kept little of their weight, if there are any."""
    kept_share, design = standings.data.kept_share, standings.data.design
    if kept_share is None:
        return None
    discounted = kept_share < NOTED_DISCOUNT
    if not discounted.any():
        return None
    rows = marked(design.entrant[discounted[design.question]], len(standings.rows))
    return Discount(
        _names(standings, rows), int(discounted.sum()), float(kept_share[discounted].sum())
    )


def _names(standings: Standings, rows: Flags) -> list[str]:
    """List the distinct forecasters of the marked rows."""
    return standings.rows.labels["forecaster"].filter(rows).unique(maintain_order=True).to_list()


def _clusters_are_rounds(data: Forecasts) -> bool:
    """Say whether the clusters are the rounds of a forecast hub."""
    source = data.roles.get("cluster", "")
    return data.layout in LAYOUTS_WITH_ROUNDS and ("date" in source or "round" in source)
