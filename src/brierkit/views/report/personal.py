"""The parts of a report for the keeper of a log: advice, intervals, the trend and what is open."""

from brierkit.analyses.calibration.diagnosis import CLEAR
from brierkit.analyses.calibration.hits import Hits
from brierkit.analyses.findings import Findings
from brierkit.data import plural
from brierkit.views.blocks import Text, day, percent, span
from brierkit.views.charts import charts
from brierkit.views.charts.hits import hit_rates
from brierkit.views.documents import body
from brierkit.views.documents.calibration_verdict import MEANINGS, facts_of
from brierkit.views.documents.trend import SHORT_RECORD
from brierkit.views.hits import hits_advice, hits_blocks, hits_verdict, times, width_limits
from brierkit.views.notes import shortage
from brierkit.views.report.parts import Beside, KeyFigure, Part, Results, Section
from brierkit.views.report.terms import terms

FEWEST_PERIODS = 2  # worth a chart


def advice(results: Results) -> list[str]:
    """Say what to do differently, for the chances and for the intervals. Empty if not personal."""
    if "personal" not in results and "open" not in results:
        return []
    found = {}
    if "calibration" in results:
        found["Chances"] = _advice_on_chances(results)
    if "intervals" in results and (hits := Hits.of(results["intervals"])):
        found["Intervals"] = hits_advice(hits.rows.row(0, named=True))
    if len(found) > 1:
        return [f"{kind}: {words}" for kind, words in found.items()]
    return list(found.values()) or ["It is too early to say: nothing can be scored yet."]


def _advice_on_chances(results: Results) -> str:
    """Give the advice of `recalibrate`, or say why there is none."""
    if "recalibrate" in results:
        return results["recalibrate"].verdict
    calibration = results["calibration"]
    row, units = calibration.rows.row(0, named=True), int(facts_of(calibration).units[0])
    if lack := shortage(row["n"], units):
        return f"It is too early to say: {lack} have resolved ({units:,}). Keep logging."
    if row["finding"] == CLEAR:
        if lean := _lean(row["slope_low"], row["slope_high"]):
            return (
                f"It is too early to say: on {plural(row['n'], 'question')}, these forecasts seem "
                f"too {lean}, but that could still be luck. Keep logging."
            )
        words = (
            f"Nothing needs changing so far: on {plural(row['n'], 'question')}, things happened "
            "about as often as forecast, allowing for luck."
        )
        if units < SHORT_RECORD:
            words += " On so few, only a large lean would show."
        return words
    fault = MEANINGS.get(row["finding"], "are off on one of the options")
    return (
        f"These forecasts {fault}. It is too early to say by how much, as no correction has "
        "clearly helped yet."
    )


def _lean(slope_low: float | None, slope_high: float | None) -> str | None:
    """Say "bold" or "timid" if the interval of the calibration slope leaves out 1."""
    if slope_high is not None and slope_high < 1:
        return "bold"
    if slope_low is not None and slope_low > 1:
        return "timid"
    return None


def interval_figures(card: Findings) -> list[KeyFigure]:
    """List the figures at the top of a report on intervals."""
    row = card.rows.row(0, named=True)
    limits = span(row["hit_rate_low"], row["hit_rate_high"], percent)
    sides = f"{percent(row['below'])} below, {percent(row['above'])} above"
    width = f"to hold {percent(row['stated'])}"
    if width_range := width_limits(row):
        width += f"\n95%: {width_range}"
    return [
        ("Hit rate", percent(row["hit_rate"]), f"{percent(row['stated'])} stated\n95%: {limits}"),
        ("Misses", percent(1 - row["hit_rate"]), sides),
        ("Width needed", times(row["widen_by"]), width),
        ("Intervals", f"{row['n']:,}", ""),
    ]


def intervals_section(results: Results) -> Section:
    """Build the section on the intervals' hit rates, and their furthest misses."""
    found = results["intervals"]
    hits = Hits.of(found)
    assert hits is not None
    table, *rest = hits_blocks(found)
    parts: list[Part] = [Beside([hit_rates(found), table]), *rest]
    if hits.rows.height > 1:  # the table is wide
        parts = [Beside([hit_rates(found)]), table, *rest]
    if "misses" in results:
        parts += body(results["misses"])
    lead = hits_verdict(hits)
    return Section("intervals", "Intervals", lead, lead, parts, terms("Hit rate", "Width needed"))


def trend_section(results: Results) -> Section:
    """Build the section on whether the score or calibration is changing."""
    found = results["trend"]
    parts: list[Part] = []
    if found.details["periods"].height >= FEWEST_PERIODS:
        drawn = [draw() for draw in charts(found).values()]
        parts += [Beside(drawn)] if len(drawn) > 1 else drawn
        parts += [*body(found), Text(found.protocol.words["method"])]
    return Section("trend", "Trend", found.verdict, found.verdict, parts)


def open_section(results: Results) -> Section:
    """Build the section that lists the predictions with no outcome yet."""
    found = results["open"]
    count, overdue = found.rows.height, int(found.rows["overdue"].sum())
    lead = f"{plural(count, 'prediction')} {'has' if count == 1 else 'have'} no outcome yet."
    if overdue:
        today = day(found.details["today"].item())
        lead += f" On {today}, {overdue:,} {'was' if overdue == 1 else 'were'} overdue."
    return Section("open", "Open predictions", lead, lead, body(found))
