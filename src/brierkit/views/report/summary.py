"""The top of the report: what was scored, and the figures that matter most."""

from typing import Any

from brierkit.analyses.score import ScoreFacts
from brierkit.data import plural
from brierkit.rules.registry import rule_of
from brierkit.views.blocks import day, number, percent, span
from brierkit.views.charts.chart import shown
from brierkit.views.documents.running_score import DATE_WORDS, dating
from brierkit.views.documents.score import signed_skill
from brierkit.views.hits import judged_by_hits
from brierkit.views.notes import nouns_of, sample_words
from brierkit.views.report.comparison import comparison_figures
from brierkit.views.report.parts import KeyFigure, Results, is_contest
from brierkit.views.report.personal import interval_figures


def scope(results: Results) -> str:
    """Say who was scored, on how many questions, and over what period."""
    card = results["score"]
    if "pooled" not in results:
        return f"{plural(card.counts.rows_read, 'row')} read. The protocol says where each went."
    pooled = results["pooled"]
    assert isinstance(pooled.facts, ScoreFacts)
    question, cluster = nouns_of(pooled)
    if (dated := dating(results["running"])) == "made":
        question = "forecast"
    questions = plural(pooled.rows["n"][0], f"resolved {question}")
    if cluster == "event":
        questions = sample_words(
            pooled.rows["n"][0], pooled.facts.evidence.clusters, question, cluster
        )
    names = card.rows["forecaster"]
    who = plural(len(names), "forecaster") if len(names) > 1 else names[0]
    who = f"{shown(who)} on " if who else ""
    times = results["running"].rows["time"]
    first, last = (day(time) if time else "" for time in (times[0], times[-1]))
    period = f"{DATE_WORDS[dated][1]} from {first} to {last}" if first != last else ""
    return f"{who}{questions}{period}."


def headline(results: Results) -> str:
    """Choose the opening verdict: which of two is better, else the skill, else the next best."""
    if is_contest(results):
        return results["leaderboard"].verdict
    card = results["score"]
    if "compare" in results:
        return results["compare"].verdict
    if not card.rows["skill"].is_null().all():
        return card.verdict
    if "leaderboard" in results:
        return results["leaderboard"].verdict
    if card.protocol.numeric and "calibration" in results:
        return results["calibration"].verdict
    return card.verdict


def key_figures(results: Results) -> list[KeyFigure]:
    """List the figures at the top of the page."""
    card = results["score"]
    if "pooled" not in results or is_contest(results):
        return []
    if "compare" in results:
        return comparison_figures(results["compare"])
    if judged_by_hits(card):
        return interval_figures(results["pooled"])
    row: dict[str, Any] = results["pooled"].rows.row(0, named=True)
    protocol, many = card.protocol, card.rows.height > 1
    scale = f"{protocol.scale}, " if protocol.scale else ""
    overall = ", overall" if many else ""
    figures = [
        (
            rule_of(protocol).title + overall,
            number(row["score"]),
            f"{scale}{protocol.direction}\n95%: {span(row['low'], row['high'])}",
        )
    ]
    if row["skill"] is not None:
        limits = span(row["skill_low"], row["skill_high"], signed_skill)
        figures += [
            ("Reference's score", number(row["reference_score"]), _reference_words(results)),
            (
                "Skill" + overall,
                signed_skill(row["skill"]),
                f"0 is a tie, 1 is perfect\n95%: {limits}",
            ),
        ]
    about = [] if row["yes_share"] is None else [f"{percent(row['yes_share'])} resolved yes"]
    if 0 < (worth := round(row["effective_n"] or 0)) < 0.9 * row["n"]:
        about.append(f"worth {worth:,} separate ones of equal weight")
    return [
        *figures,
        (f"{nouns_of(card).question.capitalize()}s", f"{row['n']:,}", "\n".join(about)),
    ]


def _reference_words(results: Results) -> str:
    """Name the reference, with what a reader must know to compare its score."""
    pooled = results["pooled"]
    row, name = pooled.rows.row(0, named=True), pooled.protocol.reference_name
    if number(row["matched_score"]) != number(row["score"]):
        return f"{name}, against {number(row['matched_score'])} where both had a forecast"
    if pooled.protocol.reference_label == "hindsight":
        return f"{name}, known in hindsight"
    return name
