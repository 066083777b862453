"""Every analysis that suits the data, under one protocol: the findings that a report shows.

score, pooled       each forecaster's scorecard, and everyone's together
compare             with exactly two forecasters, who share a question
running             the pooled score through time
calibration         of all forecasts together
recalibrate         where they are miscalibrated, and a map clearly gains
intervals, misses   in a log of intervals: their hit rates, and the furthest misses
personal            the scorecard again, where the input is one person's log
trend, open         for such a log: the change with time, and the unresolved predictions
value, returns      where thresholds or costs are given; or a fee, an edge or a market to bet on
horizons            where forecasts were updated
categories          by the `--by` columns, or else by a column with a name like "category"
forecaster_categories     each forecaster in each group, where the groups' units may differ
calls, history      the best and worst calls, and the worst through time
leaderboard         with two or more forecasters, or a contest's standings
combine             with three or more forecasters of probabilities
forecaster_calibration, forecaster_calls      for each of them; on large inputs, for the leaders
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime

import numpy as np
import polars as pl

from brierkit.analyses.calibration import CalibrationOptions, calibrate_prepared, parse_bins
from brierkit.analyses.calibration.hits import intervals_of, without_hits
from brierkit.analyses.calls import calls, worst_call
from brierkit.analyses.combination.methods import Combination
from brierkit.analyses.combination.pools import METHODS
from brierkit.analyses.comparison import CompareOptions, comparison_prepared
from brierkit.analyses.contest import contest_protocol, rank_contest
from brierkit.analyses.findings import Findings
from brierkit.analyses.horizons import horizons_prepared
from brierkit.analyses.leaderboard import LeaderboardOptions, leaderboard_prepared
from brierkit.analyses.log_keeper import SMALL_LOG, log_keeper
from brierkit.analyses.matching import match_questions
from brierkit.analyses.personal import furthest_misses, open_predictions
from brierkit.analyses.pooled import without_reference_row
from brierkit.analyses.recalibration import RecalibrationOptions, recalibrate_prepared
from brierkit.analyses.returns import ReturnsOptions, betting_returns
from brierkit.analyses.returns.prices import is_market
from brierkit.analyses.score import ScoreOptions, score_prepared
from brierkit.analyses.scorecard import Pooling, Scorecard, category_column
from brierkit.analyses.timelines import entrant_names, history, running_score
from brierkit.analyses.trend import has_trend_dates, trend_prepared
from brierkit.analyses.value import ValueOptions, decision_value
from brierkit.data import Forecasts, Note
from brierkit.engine import Prepared, Protocol, prepare
from brierkit.engine.books import Book
from brierkit.engine.cells import SLIM_COLUMNS, score_batch
from brierkit.engine.groups import Roster, find_forecaster, group
from brierkit.engine.windows import DAY, NEVER
from brierkit.errors import BrierkitError
from brierkit.options import Options, option

HORIZON_HOURS = {
    "1y": 8760,
    "90d": 2160,
    "30d": 720,
    "14d": 336,
    "7d": 168,
    "3d": 72,
    "24h": 24,
    "6h": 6,
    "1h": 1,
}
OWN_CALLS = 3
FEWEST_MEMBERS = 3  # of a crowd
# Past either limit, only the leaders get analyses of their own. That bounds the time and the page.
MOST_FORECASTERS, MOST_FORECASTS = 5_000, 500_000
LEADERS = 1_000
MOST_CURVES = 6  # forecasters whose value or returns are shown apart. More are pooled.


@dataclass(frozen=True, kw_only=True)
class ReportOptions(Options):
    horizons: str | None = option(
        None, "The horizons to show. Default: those that suit the data.", metavar="30d,7d,24h"
    )
    bins: str = CalibrationOptions.same_option("bins")
    contest: bool = LeaderboardOptions.same_option("contest")
    method: str | None = LeaderboardOptions.same_option("method")
    min_coverage: float = LeaderboardOptions.same_option("min_coverage")
    thresholds: str | None = option(
        None, "Show the value of acting from these chances.", listed=True, metavar="0.1,0.2"
    )
    costs: str | None = ValueOptions.same_option("costs")
    edge: float | None = option(
        None, "Show betting against --reference, from this edge.", kind=float, within=(0, 1)
    )
    fee: float | None = option(
        None, "Show betting against --reference, with this fee.", kind=float, within=(0, 1)
    )

    @property
    def ranking(self) -> LeaderboardOptions:
        """The options that the leaderboard takes."""
        return LeaderboardOptions.from_keywords(vars(self))


def run_analyses(
    data: Forecasts, protocol: Protocol, options: ReportOptions
) -> dict[str, Findings]:
    """Run every analysis that suits the data, and return those that have rows, by name.

    They share one `Prepared`. One that does not suit the data leaves a note on the scorecard.
    """
    parse_bins(options.bins)  # a user's mistake stops the run, unlike an unsuited analysis
    if not options.contest:
        return _analyses(data, protocol, options)
    protocol = contest_protocol(data, protocol, options.ranking)
    board = rank_contest(*without_groups(data, protocol), options.ranking)
    # Someone with no entry in time would otherwise be scored as having skipped everything.
    entered = board.rows.filter(pl.col("coverage") > 0)["forecaster"]
    if len(entered) < board.rows.height and set(entered) <= set(data.forecasters.drop_nulls()):
        protocol = replace(protocol, forecaster=tuple(entered))
    return _analyses(data, protocol, options) | {"leaderboard": board}


def _analyses(data: Forecasts, protocol: Protocol, options: ReportOptions) -> dict[str, Findings]:
    """Run the analyses, all but a contest's standings."""
    prepared = prepare(*without_groups(data, protocol))
    card = score_prepared(prepared, ScoreOptions())
    if card.rows["score"].is_null().all():
        return _with_rows(_log_analyses(prepared, card)) | {"score": card}
    many = card.rows.height > 1
    notes = card.notes  # the report's own are added to the scorecard's
    found = {"score": card}
    if many:
        found["pooled"] = score_prepared(prepared, ScoreOptions(pooled=True))
    else:
        found["pooled"] = card
    # Skill against a rival is a paired comparison already.
    if card.rows.height == 2 and not (card.protocol.rival or options.contest):
        with _noting_failure("compare", notes):
            found |= _comparison(prepared)

    found |= _log_analyses(prepared, card)
    # The hit rates are an interval's calibration.
    if not (prepared.protocol.numeric and data.has_intervals):
        with _noting_failure("calibration", notes):
            found |= _calibration(_without_rival(prepared, card), options, many)
    found |= _acting(prepared, options, card.rows.height > MOST_CURVES, notes)
    found |= _running_score_and_calls(prepared.without_reference(), many)
    if prepared.judged_by_hits:
        del found["calls"]

    # A form's resubmissions are corrections, and no record of opinion through time.
    updated = prepared.timed and prepared.updated_pairs and prepared.protocol.timing != "form"
    updated = updated and not prepared.judged_by_hits
    if options.horizons:
        found["horizons"] = horizons_prepared(prepared, options.horizons, Pooling(pooled=many))
        if found["horizons"].rows.is_empty():
            message = f"No question has a forecast at every one of --horizons {options.horizons}."
            notes.append(Note("no_horizons", message))
    elif updated:  # or else every horizon would score the same
        with _noting_failure("horizons", notes):
            horizons = _suited_horizons(prepared, many)
            if horizons.rows["score"].n_unique() > 1:
                found["horizons"] = horizons
    found |= _score_categories(data, protocol, prepared, many)
    if updated and found["calls"].rows.height:
        with _noting_failure("history", notes):
            found["history"] = history(prepared, worst_call(found["calls"])["question"])

    if many:
        if not options.contest:
            with _noting_failure("leaderboard", notes):
                found["leaderboard"] = leaderboard_prepared(prepared, options.ranking)
        if "leaderboard" in found:
            with _noting_failure("combine", notes):
                found |= _combination(prepared, card)
        featured = _featured(prepared, found)
        if not prepared.judged_by_hits:
            with _noting_failure("forecaster_calls", notes):
                found["forecaster_calls"] = _forecaster_calls(featured)
        if "calibration" in found:
            with _noting_failure("forecaster_calibration", notes):
                each = CalibrationOptions(bins=options.bins)
                found["forecaster_calibration"] = calibrate_prepared(featured, each)
    return _with_rows(found)


def _with_rows(found: Mapping[str, Findings]) -> dict[str, Findings]:
    """Keep the findings that have rows. A mixed log's hit rates stay in their own section."""
    return {name: without_hits(each) for name, each in found.items() if each.rows.height}


def _log_analyses(prepared: Prepared, card: Findings) -> dict[str, Findings]:
    """Judge a log's intervals and, if it is one person's, find its trend and open predictions."""
    found = {}
    intervals = intervals_of(prepared.without_reference())
    if intervals is not None:
        found["intervals"] = score_prepared(intervals, ScoreOptions())
        found["misses"] = furthest_misses(intervals)
    keeper = log_keeper(prepared)
    if keeper is None:
        return found
    found["personal"] = card
    found["open"] = open_predictions(prepared, keeper[0], datetime.now(UTC))
    if has_trend_dates(prepared) and card.counts.rows_used <= MOST_FORECASTS:
        with suppress(BrierkitError):  # `score --trend` says what it needs
            found["trend"] = trend_prepared(prepared)
    return found


def _calibration(prepared: Prepared, options: ReportOptions, pooled: bool) -> dict[str, Findings]:
    """Check calibration, and recalibrate if that clearly gains.

    A map is tried on any small log, and otherwise only where the test of calibration fails.
    """
    calibration = calibrate_prepared(prepared, CalibrationOptions(bins=options.bins, pooled=pooled))
    found, size = {"calibration": calibration}, calibration.counts.rows_used
    if prepared.protocol.numeric or size > MOST_FORECASTS:
        return found
    is_small_log = size <= SMALL_LOG and log_keeper(prepared) is not None
    if is_small_log or (calibration.rows["p_value"] < 0.05).any():
        findings = recalibrate_prepared(prepared, RecalibrationOptions(pooled=pooled))
        if (findings.rows["gain_low"] > 0).any():
            found["recalibrate"] = findings
    return found


def standings(found: Mapping[str, Findings]) -> pl.DataFrame:
    """List the forecasters, best first: by rank, or by raw score where nobody can be ranked."""
    if "leaderboard" in found and found["leaderboard"].rows["rank"].count():
        return found["leaderboard"].rows
    card = found["score"]
    best_first = pl.col("score") * (-1 if card.protocol.higher_is_better else 1)
    return card.rows.sort(best_first, nulls_last=True, maintain_order=True)


@contextmanager
def _noting_failure(name: str, notes: list[Note]) -> Iterator[None]:
    """Turn the error of an analysis that does not suit the data into a note."""
    try:
        yield
    except BrierkitError as error:
        notes.append(Note(f"no_{name}", f"The report leaves this out. {error}"))


def _without_rival(prepared: Prepared, card: Findings) -> Prepared:
    """Show only the scorecard's forecasters other than one who is the reference."""
    if not card.protocol.rival:
        return prepared
    names = without_reference_row(card.rows, card.protocol)["forecaster"].unique(
        maintain_order=True
    )
    return prepared.under(replace(prepared.asked, forecaster=tuple(names)))


def _comparison(prepared: Prepared) -> dict[str, Findings]:
    """Compare the two forecasters, if they share a question."""
    findings = comparison_prepared(prepared, CompareOptions())
    return {"compare": findings} if findings.rows["difference"].count() else {}


def _combination(prepared: Prepared, card: Findings) -> dict[str, Findings]:
    """Pool three or more forecasters, if all are shown and they forecast the same events."""
    members, protocol = prepared.without_reference(), prepared.protocol
    if protocol.numeric or protocol.forecaster or protocol.before_first != "skip":
        return {}
    if members.shown.sum() < FEWEST_MEMBERS or card.counts.rows_read > MOST_FORECASTS:
        return {}
    if match_questions(prepared.data) is not prepared.data:
        return {}
    findings = Combination.of(members, METHODS).findings()
    return {"combine": findings} if findings.rows["score"].count() else {}


def _acting(
    prepared: Prepared, options: ReportOptions, pooled: bool, notes: list[Note]
) -> dict[str, Findings]:
    """Find the value of acting and the returns of betting, where the options call for them.

    A reference that is a market, a bookmaker or the odds on each outcome calls for returns too.
    """
    data, protocol, found = prepared.data, prepared.asked, {}
    keywords = vars(options) | {"pooled": pooled}
    if options.thresholds is not None or options.costs is not None:
        found["value"] = decision_value(data, protocol, ValueOptions.from_keywords(keywords))
    betting = ReturnsOptions.from_keywords(keywords)
    has_prices = is_market(data, prepared.protocol.rival) or isinstance(
        prepared.reference.column, Book
    )
    if options.edge is not None or options.fee is not None:
        found["returns"] = betting_returns(data, protocol, betting)
    elif has_prices and protocol.before_first == "skip":
        with _noting_failure("returns", notes):
            found["returns"] = betting_returns(data, protocol, betting)
    return found


def _running_score_and_calls(prepared: Prepared, pooled: bool) -> dict[str, Findings]:
    """Work out the running score, and the best and worst calls, from one set of cells."""
    card = _slim_scorecard(prepared, pooled)
    return {"running": running_score(card), "calls": calls(card)}


def _slim_scorecard(prepared: Prepared, pooled: bool = False) -> Scorecard:
    """Score without the columns that only intervals and coverage need, at half the memory."""
    return Scorecard.of(prepared, prepared.cells(score_batch, SLIM_COLUMNS), pooled)


def _suited_horizons(prepared: Prepared, pooled: bool) -> Findings:
    """Score up to four horizons that suit the questions' length.

    If there are not two, or the score is the same at all of them, set first forecasts against last.
    """
    ended = np.flatnonzero(prepared.in_play & (prepared.windows.end < NEVER))
    windows, near = prepared.windows.take(ended), []
    if len(windows):
        # Far enough out to show a change, and near enough that most forecasters had begun.
        reach = 0.7 * np.median(windows.end - windows.opens) / (DAY / 24)
        near = [name for name, hours in HORIZON_HOURS.items() if hours <= reach][:4]
    if len(near) > 1:
        findings = horizons_prepared(prepared, ",".join(near), Pooling(pooled=pooled))
        if findings.rows["score"].n_unique() > 1:
            return findings
    return horizons_prepared(prepared, "first,last", Pooling(pooled=pooled))


def _score_categories(
    data: Forecasts, protocol: Protocol, prepared: Prepared, many: bool
) -> dict[str, Findings]:
    """Score the groups of `--by`, or else of a column named like a category, if there is one."""
    by = protocol.by
    if not by:
        category = category_column(data)
        if category is None:
            return {}
        by = (category.name,)
    grouped = replace(prepared.protocol, by=by, forecaster=protocol.forecaster)
    # Where `without_groups` renamed the forecasters, the groups need the original names.
    by_group = prepared.under(grouped) if prepared.data is data else prepare(data, grouped)
    found = {"categories": score_prepared(by_group, ScoreOptions(pooled=True))}
    if many and by_group.protocol.numeric:
        found["forecaster_categories"] = score_prepared(by_group, ScoreOptions())
    return found


def _featured(prepared: Prepared, found: Mapping[str, Findings]) -> Prepared:
    """Choose who gets analyses of their own: everyone, or on a large input the leaders."""
    card = found["score"]
    small = card.rows.height <= MOST_FORECASTERS and card.counts.rows_read <= MOST_FORECASTS
    if small or card.rows.height <= LEADERS:
        return prepared
    leaders = standings(found)["forecaster"].head(LEADERS).drop_nulls()
    return prepared.under(replace(prepared.asked, forecaster=tuple(leaders)))


def _forecaster_calls(prepared: Prepared) -> Findings:
    """Find each forecaster's best and worst calls, against the crowd in place of the base rate.

    Against the base rate, everyone's best calls would be the same easy questions.
    """
    protocol = prepared.protocol
    if protocol.reference_label == "hindsight" and protocol.before_first != "reference":
        against_crowd = prepared.under(replace(protocol, reference="crowd"), comparing=True)
        findings = calls(_slim_scorecard(against_crowd), OWN_CALLS)
        if findings.rows.height:
            return findings
    return calls(_slim_scorecard(prepared), OWN_CALLS)


def without_groups(data: Forecasts, protocol: Protocol) -> tuple[Forecasts, Protocol]:
    """Drop `--by`. Each series that it kept apart, such as a model's version, gets its own name."""
    plain = replace(protocol, by=())
    grouping = group(data, protocol.by)
    entrants = grouping.entrants
    if not entrants["name"].is_duplicated().any():
        return data, plain
    names = entrant_names(grouping)
    wanted = [find_forecaster(data.forecasters, who, "--forecaster") for who in protocol.forecaster]
    shown = names.filter(entrants["name"].is_in(wanted)).to_list() if wanted else []
    stored = data.stored and data.stored.map(_rename_entrants, grouping.roster, names)
    renamed = replace(_rename_entrants(data, grouping.roster, names), stored=stored)
    return renamed, replace(plain, forecaster=tuple(shown))


def _rename_entrants(data: Forecasts, roster: Roster, names: pl.Series) -> Forecasts:
    """Make each entrant a forecaster, with these names."""
    forecasts = data.forecasts.with_columns(forecaster=roster.entrant(data).cast(pl.UInt32))
    return replace(data, forecasts=forecasts, forecasters=names)
