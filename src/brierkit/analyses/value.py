"""The value of acting on forecasts: net benefit and relative economic value, by threshold."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from brierkit.analyses.calibration.classes import one_against_rest
from brierkit.analyses.chances import WeightedForecasts, weighted_pieces
from brierkit.analyses.comparison.analysis import find_entrants
from brierkit.analyses.comparison.sides import Sides
from brierkit.analyses.evidence import (
    Evidence,
    Series,
    evidence_key,
    find_series,
    summarise_evidence,
)
from brierkit.analyses.findings import Findings
from brierkit.analyses.pooled import largest_weight
from brierkit.analyses.scorecard import Pooling
from brierkit.arrays import Floats, Ints, joined, ratio
from brierkit.data import Counts, Forecasts, Note
from brierkit.data.forecasts import KIND
from brierkit.engine import BatchScorer, Prepared, Protocol, prepare
from brierkit.engine.groups import Rows, labelled
from brierkit.engine.losses import require_probabilities, resolve_rule
from brierkit.engine.relative import at_one_moment
from brierkit.errors import UsageError, quote
from brierkit.options import option, parse_numbers
from brierkit.rules.registry import PROBABILITY_KINDS
from brierkit.stats.intervals import TAIL, Estimate, Pair, Tail
from brierkit.stats.net_benefit import Decisions, levels

EVERY_PERCENT = np.arange(1, 100) / 100
MOST_THRESHOLDS = 1000
MOST_ROWS = 5_000_000  # of the result


@dataclass(frozen=True, kw_only=True)
class ValueOptions(Pooling):
    thresholds: str | None = option(
        None,
        "Act when the chance is at least this. Default: each percent from 1% to 99%.",
        listed=True,
        metavar="0.1,0.2",
    )
    costs: str | None = option(
        None,
        "What a false alarm and a miss each cost, which sets the threshold: 1,9 gives 10%.",
        metavar="ALARM,MISS",
    )
    pair: tuple[str, ...] = option(
        (), "Give the difference between these two. One may be a column.", metavar="A B"
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.thresholds is not None and self.costs is not None:
            raise UsageError("--costs sets the threshold. Drop --thresholds, or drop --costs.")
        if self.pair and (self.pooled or len(self.pair) != 2):
            raise UsageError("--pair takes two forecasters, and no --pooled.")
        self.grid()

    def both_costs(self) -> tuple[float, float] | None:
        """Parse the costs of a false alarm and of a miss, if they were given."""
        if self.costs is None:
            return None
        costs = parse_numbers(self.costs)
        if len(costs) != 2 or min(costs) <= 0 or not 0 < costs[0] / sum(costs) < 1:
            raise UsageError(
                f"--costs cannot be {quote(self.costs)}. Give two amounts above 0, for a false "
                "alarm and then for a miss, such as 1,9."
            )
        return costs[0], costs[1]

    def grid(self) -> Floats:
        """List the thresholds, in rising order."""
        if costs := self.both_costs():
            return np.array([costs[0] / sum(costs)])
        if self.thresholds is None:
            return EVERY_PERCENT
        given = parse_numbers(self.thresholds)
        if not 0 < len(given) <= MOST_THRESHOLDS or not all(0 < each < 1 for each in given):
            raise UsageError(
                f"--thresholds cannot be {quote(self.thresholds)}. Give up to "
                f"{MOST_THRESHOLDS:,} chances above 0 and below 1, such as 0.05,0.1 or 5%,10%."
            )
        return np.unique(given)


@dataclass(frozen=True)
class ValueFacts:
    """What was found beyond the rows. Those have every threshold for one curve, then the next."""

    thresholds: Floats
    chosen: bool  # by the user
    costs: tuple[float, float] | None
    paired: bool
    per_class: bool  # each option has a curve, against the rest
    units: Ints  # for each curve
    evidence: Evidence
    input_notes: list[Note]


@dataclass(frozen=True)
class ThresholdCases:
    """Scored forecasts, each as the number of thresholds at which it leads to action."""

    question: Ints
    entrant: Ints
    outcome: Ints
    weight: Floats
    level: Ints
    rival_level: Ints  # of the second of a pair; otherwise empty

    def merged(self) -> "ThresholdCases":
        """Merge the updates that lead to the same actions, so that memory is not spent on each."""
        columns = {name: values for name, values in vars(self).items() if len(values)}
        if not columns:
            return self
        alike = pl.DataFrame(columns).group_by(pl.exclude("weight"), maintain_order=True)
        return replace(self, **{column.name: column.to_numpy() for column in alike.sum()})


def decision_value(data: Forecasts, protocol: Protocol, options: ValueOptions) -> Findings:
    """Find each forecaster's net benefit at each threshold, or the difference within a pair."""
    kinds = data.questions["kind"]
    require_probabilities(resolve_rule(protocol, data.questions), "Acting at a threshold")
    if protocol.before_first != "skip" and (options.pair or (kinds == "options").any()):
        raise UsageError("This judges only forecasts that were made. Drop --before-first.")
    sides = Sides.choose(data, options.pair, protocol.forecaster) if options.pair else None
    prepared = sides.prepare(sides.names, protocol) if sides else prepare(data, protocol)
    per_class = bool((kinds == "options").any())
    if per_class:
        split = one_against_rest(_without_numbers(prepared.data), prepared.asked)
        prepared = prepare(*split, pair=bool(sides))

    thresholds = options.grid()
    if options.pooled:
        prepared = prepared.without_reference()
    pair = find_entrants(prepared, sides.names) if sides else None
    cases, counts = _gather_cases(prepared, thresholds, pair)
    rows = prepared.grouping.rows(cases.question, cases.entrant, options.pooled or bool(sides))
    if len(rows) * len(thresholds) > MOST_ROWS:
        raise UsageError(
            f"This would give over {MOST_ROWS:,} rows. Name fewer --thresholds, or use --pooled."
        )
    key = evidence_key(prepared.data.questions, cases.question, shared=True)
    decisions = Decisions.of(thresholds, rows.code, len(rows), cases.outcome, cases.weight, key)
    series = find_series(prepared)

    labels = rows.labels
    if sides:
        a, b = (pl.repeat(name, len(rows), eager=True) for name in sides.names)
        labels = labelled(labels.drop("forecaster"), pl.DataFrame({"a": a, "b": b}))
        figures = _paired_figures(decisions, cases, series)
    else:
        figures = _figures(decisions, cases, series)
    facts = ValueFacts(
        thresholds=thresholds,
        chosen=options.thresholds is not None or options.costs is not None,
        costs=options.both_costs(),
        paired=bool(sides),
        per_class=per_class,
        units=decisions.units.count,
        evidence=summarise_evidence(prepared, series),
        input_notes=prepared.notes(),
    )
    table = _table(labels, rows, cases, thresholds, figures)
    return Findings("value", table, prepared.protocol, counts, [], facts=facts)


def _without_numbers(data: Forecasts) -> Forecasts:
    """Leave out and count any forecasts of a number. Their questions count as annulled."""
    is_probability = data.questions["kind"].is_in(list(PROBABILITY_KINDS))
    data = data.in_memory().only(is_probability, "other_kind")
    kind = pl.when(is_probability).then("kind").otherwise(pl.lit("binary", KIND))
    return replace(data, questions=data.questions.with_columns(kind=kind))


def _gather_cases(
    prepared: Prepared, thresholds: Floats, pair: tuple[int, int] | None
) -> tuple[ThresholdCases, Counts]:
    """Gather the cases of every batch, and count the rows that were left out."""
    found = prepared.map(_batch_cases, thresholds, largest_weight(prepared), pair)
    counts = prepared.counts
    for _, excluded in found:
        counts = counts.excluding(**excluded)
    columns = zip(*(vars(cases).values() for cases, _ in found), strict=True)
    return ThresholdCases(*map(joined, columns)), counts


def _batch_cases(
    scorer: BatchScorer, thresholds: Floats, largest: float, pair: tuple[int, int] | None
) -> tuple[ThresholdCases, dict[str, int]]:
    """List one batch's cases, and the rows that it leaves out."""
    if pair:
        return _paired_cases(scorer, thresholds, largest, pair)
    stated = WeightedForecasts.of(scorer, largest)
    cases = ThresholdCases(
        question=scorer.batch.windows.id[stated.question].astype(np.int64),
        entrant=scorer.own.entrant[stated.cell],
        outcome=scorer.outcome(stated.question),
        weight=stated.weight,
        level=levels(stated.values[0], thresholds),
        rival_level=np.empty(0, np.int64),
    )
    return cases if scorer.batch.never_replaced else cases.merged(), scorer.excluded()


def _paired_cases(
    scorer: BatchScorer, thresholds: Floats, largest: float, pair: tuple[int, int]
) -> tuple[ThresholdCases, dict[str, int]]:
    """Make a case of each stretch of time in which the same two forecasts stand."""
    compared = np.ones(len(scorer.batch.windows), np.bool_)
    if scorer.batch.timed and scorer.timing.picks:
        scorer, never_together = at_one_moment(scorer, *pair)
        compared = ~never_together
    a, b = (
        scorer.reference_steps(
            replace(scorer.reference, source="rival", rivals=(who,)), values=np.atleast_2d
        )
        for who in pair
    )
    both, windows = a.beside(b), scorer.batch.windows
    spans = scorer.spans.where(compared[scorer.spans.question])
    own = spans.where(spans.entrant == pair[0])
    cells = scorer.cell_means((own, b.over(own)))
    question, weight = weighted_pieces(scorer, both, cells, largest)
    kept = weight > 0
    question, (level, rival_level) = question[kept], levels(both.values[:, kept], thresholds)
    cases = ThresholdCases(
        question=windows.id[question].astype(np.int64),
        entrant=np.full(len(question), pair[0]),
        outcome=scorer.outcome(question),
        weight=weight[kept],
        level=level,
        rival_level=rival_level,
    )
    shared = spans.where(both.over(spans).ticks > 0)
    apart = scorer.batch.count_rows(scorer.used(scorer.spans) & ~scorer.used(shared))
    cases = cases if scorer.batch.never_replaced else cases.merged()
    return cases, {**scorer.excluded(), "not_shared": apart}


def _difference(
    decisions: Decisions, strategy: Ints, rival: Ints, question: Ints, series: Series | None
) -> Estimate:
    """Estimate one strategy's gain over another. One unit gives no interval."""
    gain, units = decisions.difference(strategy, rival), decisions.units

    def limits(tail: Tail) -> Pair:
        low, high = gain.limits(tail)
        if series:
            positions = range(len(decisions.thresholds))
            gains = (decisions.gains(strategy, rival, at) for at in positions)
            margin = np.transpose([series.margin(units, each, question, tail) for each in gains])
            low, high = np.fmin(low, gain.value - margin), np.fmax(high, gain.value + margin)
        enough = units.count[:, None] > 1
        return np.where(enough, low, np.nan), np.where(enough, high, np.nan)

    return Estimate(gain.value, limits)


def _figures(
    decisions: Decisions, cases: ThresholdCases, series: Series | None
) -> dict[str, Floats]:
    """Set acting on the forecasts against never acting and always acting."""
    over_never, over_always = (
        _difference(decisions, cases.level, rival, cases.question, series)
        for rival in (decisions.never, decisions.always)
    )
    alarms, hits = decisions.rates(cases.level)
    no_share, yes_share = decisions.rates(decisions.always)
    # What a perfect forecast would gain over the better of never and always acting.
    attainable = np.minimum(yes_share, decisions.odds * no_share)
    attainable[attainable == 0] = np.nan
    gain = np.minimum(over_never.value, over_always.value)
    gain_low = np.minimum(over_never.low, over_always.low)
    gain_high = np.minimum(over_never.high, over_always.high)
    return {
        "net_benefit": over_never.value,
        "low": over_never.low,
        "high": over_never.high,
        "act_always": yes_share - decisions.odds * no_share,
        "gain": gain,
        "gain_low": gain_low,
        "gain_high": gain_high,
        "relative_value": gain / attainable,
        "relative_value_low": gain_low / attainable,
        "relative_value_high": np.minimum(gain_high / attainable, 1),
        "acted": alarms + hits,
        "hit_rate": ratio(hits, yes_share),
        "false_alarm_rate": ratio(alarms, no_share),
        "yes_share": yes_share,
    }


def _paired_figures(
    decisions: Decisions, cases: ThresholdCases, series: Series | None
) -> dict[str, Floats]:
    """Set acting on one forecaster against acting on the other."""

    def net_benefit(strategy: Ints) -> Floats:
        alarms, hits = decisions.rates(strategy)
        return np.asarray(hits - decisions.odds * alarms)

    gain = _difference(decisions, cases.level, cases.rival_level, cases.question, series)
    # Over many thresholds, some interval would exclude zero by luck. This is Bonferroni's remedy.
    low, high = gain.limits(TAIL / len(decisions.thresholds))
    return {
        "net_benefit_a": net_benefit(cases.level),
        "net_benefit_b": net_benefit(cases.rival_level),
        "difference": gain.value,
        "low": gain.low,
        "high": gain.high,
        "verdict": np.select([low > 0, high < 0], ["a", "b"], "undecided"),
        "act_always": net_benefit(decisions.always),
        "yes_share": decisions.rates(decisions.always)[1],
    }


def _table(
    labels: pl.DataFrame,
    rows: Rows,
    cases: ThresholdCases,
    thresholds: Floats,
    figures: dict[str, Floats],
) -> pl.DataFrame:
    """Lay out the figures with a row for each curve and threshold."""
    curve = np.repeat(np.arange(len(rows)), len(thresholds))
    columns = {
        "threshold": np.tile(thresholds, len(rows)),
        **{name: values.ravel() for name, values in figures.items()},
        "n": rows.question_counts(cases.question, rows.code, pooled=True)[curve],
    }
    return labelled(labels[curve], pl.DataFrame(columns, nan_to_null=True))
