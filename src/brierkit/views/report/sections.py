"""The report's sections. Each is there only if its result is."""

from dataclasses import replace

from brierkit.analyses.calls import worst_call
from brierkit.data import plural
from brierkit.views.blocks import Facts, Table, Text, label, labels, number, percent, provenance
from brierkit.views.charts import charts, default_chart
from brierkit.views.charts.chart import shown
from brierkit.views.charts.panels import in_panels, units_may_differ
from brierkit.views.documents import body
from brierkit.views.documents.calls import outcome, said
from brierkit.views.documents.score import score_columns
from brierkit.views.hits import hits_blocks, judged_by_hits
from brierkit.views.report.acting import acting_sections
from brierkit.views.report.calibration import calibration_section
from brierkit.views.report.combination import combination_section
from brierkit.views.report.comparison import comparison_section
from brierkit.views.report.contest import contest_section
from brierkit.views.report.leaderboard import leaderboard_section
from brierkit.views.report.parts import Beside, Part, Results, Section, is_contest
from brierkit.views.report.personal import intervals_section, open_section, trend_section
from brierkit.views.report.terms import rule_term, said_term, terms

FEWEST_POINTS = 8  # worth a line
MOST_PANELS = 8


def sections(results: Results) -> list[Section]:
    """Build the sections that have a result, in the order of the page."""
    found = []
    if "compare" in results:
        found.append(comparison_section(results))
    if "pooled" in results and not judged_by_hits(results["score"]):
        found.append(_scorecard(results))
    if "calibration" in results:
        found.append(calibration_section(results))
    if "recalibrate" in results:
        found.append(_recalibration(results))
    found += acting_sections(results)
    if "intervals" in results:
        found.append(intervals_section(results))
    if "trend" in results:
        found.append(trend_section(results))
    if "horizons" in results:
        found.append(_horizons(results))
    if "categories" in results:
        found.append(_categories(results))
    if "calls" in results:
        found.append(_calls(results))
    if "combine" in results:
        found.append(combination_section(results))
    if is_contest(results):
        found.insert(0, contest_section(results))
    elif found and results["score"].rows.height > 1:
        found.append(leaderboard_section(results))
    if "open" in results:
        found.append(open_section(results))
    return [*found, *_checks(results), _protocol(results)]


def _scorecard(results: Results) -> Section:
    """Build the section on the score against the reference, and the score through time."""
    card, pooled, running = results["score"], results["pooled"], results["running"]
    row, many = pooled.rows.row(0, named=True), card.rows.height > 1
    lead = f"{'On average, the' if many else 'The'} forecasts scored {number(row['score'])}"
    names = ["95% interval"]
    if row["reference_score"] is not None:
        if number(row["matched_score"]) != number(row["score"]):
            lead += f", or {number(row['matched_score'])} where the reference also stood"
        lead += f". {card.protocol.reference_name} scored {number(row['reference_score'])}"
        if card.protocol.reference in ("base-rate", "past-rate"):
            names += ["Reference", "Base rate", "Skill"]
        else:
            names += ["Reference", "Skill"]
    lead += f"; {card.protocol.direction}."
    parts: list[Part] = [default_chart(card)]
    if "compare" in results:
        lead = f"{card.verdict} The paired difference above, not these intervals, compares the two."
    if not many and card.protocol.before_first == "skip" and (row["time_coverage"] or 1) < 0.995:
        parts.append(
            Text(f"A forecast stood for {percent(row['time_coverage'])} of the questions' time.")
        )
    if running.rows.height >= FEWEST_POINTS and not running.rows["time"].has_nulls():
        parts.append(default_chart(running))
    return Section(
        "scorecard", "Scorecard", lead, lead, parts, rule_term(card.protocol) | terms(*names)
    )


def _recalibration(results: Results) -> Section:
    """Build the section on what to say instead, and how much that gains."""
    found = results["recalibrate"]
    words = found.protocol.words["judged"]
    if results["score"].rows.height > 1:
        words += " This is one map for all forecasters together."
    parts: list[Part] = [default_chart(found), *body(found), Text(words)]
    return Section("recalibrate", "What to say instead", found.verdict, found.verdict, parts)


def _horizons(results: Results) -> Section:
    """Build the section on the score at each horizon."""
    found = results["horizons"]
    table = Table(found.rows, [label("at", "Horizon"), *score_columns(found.rows)])
    words = [found.protocol.words["timing"]]
    words += [note.message for note in found.notes if note.code == "horizons_matched"]
    parts: list[Part] = [default_chart(found), table, Text(" ".join(words))]
    return Section(
        "horizons",
        "Horizons",
        found.verdict,
        found.verdict,
        parts,
        terms("Horizon", "N", "Coverage"),
    )


def _categories(results: Results) -> Section:
    """Build the section on the score of each group."""
    found = results["categories"]
    by = ", ".join(found.protocol.by)
    table = Table(found.rows, [*labels(found), *score_columns(found.rows)])
    parts: list[Part] = [*_category_charts(results), table]
    if judged_by_hits(found):
        parts = [*hits_blocks(found)]
    return Section(
        "categories", f"By {shown(by)}", found.verdict, found.verdict, parts, terms("N", "Coverage")
    )


def _category_charts(results: Results) -> list[Part]:
    """Draw the groups on one axis or, where their units may differ, each on a scale of its own."""
    found, each = results["categories"], results.get("forecaster_categories")
    if not units_may_differ(found):
        return [charts(found)["score"]()]
    if each is None or each.rows.height < 2:
        return []
    drawn = in_panels(each, "score", MOST_PANELS)
    return [Text(drawn.caption), Beside([replace(panel, caption="") for panel in drawn.panels])]


def _calls(results: Results) -> Section:
    """Build the section on the best and worst calls, with the worst through time."""
    found = results["calls"]
    compared = not found.rows["reference_score"].is_null().all()
    many = results["score"].rows.height > 1
    lead = "The questions with the best and the worst scores."
    if compared:
        lead = (
            "The questions on which the forecasts gained and lost the most against the reference."
        )
    if many:
        lead += " Figures are averages over all who answered."
    call = worst_call(found)
    told = f"said {said(call)}; the outcome was {shown(outcome(call))}"
    if call["kind"] == "options":
        told = f"gave {said(call)} to the outcome, {shown(outcome(call))}"
    summary = f"The {call['call']}: “{shown(call['title'])}” ({told})."
    parts: list[Part] = [*body(found)]
    if "history" in results:
        chart = default_chart(results["history"])
        parts.append(replace(chart, title=f"The {call['call']} call: {chart.title}"))
    explained = said_term(set(found.rows["kind"]), found.protocol)
    return Section("calls", "Best and worst calls", summary, lead, parts, explained)


def _checks(results: Results) -> list[Section]:
    """Build the section that lists the scores' notes, if there are any."""
    notes: dict[str, str] = {}
    names = ["score", "compare" if "compare" in results else "leaderboard"]
    left_out = {"reference_unused"}  # the other sections use it
    if is_contest(results):
        names.reverse()  # where both have a note, the contest's own wording holds
        left_out |= {"resubmitted", "few_questions", "low_coverage"}  # its rules settle these
    for name in names:
        for note in results[name].notes if name in results else ():
            if note.code not in left_out:
                notes.setdefault(note.code, note.message)
    if not notes:
        return []
    facts = Facts([(code.replace("_", " ").capitalize(), text) for code, text in notes.items()])
    lead = f"{plural(len(notes), 'thing')} to know before relying on these figures."
    return [Section("checks", "Checks", lead, lead, [facts])]


def _protocol(results: Results) -> Section:
    """Build the section on the rule, timing, reference and rows left out."""
    card = results["score"]
    summary = card.protocol.words["timing"]
    facts = provenance(replace(card, notes=[]))  # the notes are the checks
    return Section("protocol", "Protocol", summary, "", facts, terms("Protocol"))
