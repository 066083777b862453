"""One entrant's private page."""

from importlib.metadata import version

import polars as pl

from brierkit.analyses.contest.private import SMALLEST_CROWD, OwnResults
from brierkit.data import plural
from brierkit.errors import listing
from brierkit.rules.registry import rule_of
from brierkit.views.blocks import Facts, Table, Text, precise
from brierkit.views.documents import contest
from brierkit.views.html import page
from brierkit.views.redaction import EmailRedactor
from brierkit.views.report.parts import Part, Section

VERSION = version("brierkit")
CAN_WIN_SENTENCES = {
    "yes": "You can still win.",
    "maybe": "You are not ruled out.",
    "no": "You can no longer win.",
}


def entrant_html(own: OwnResults, title: str) -> str:
    """Render an entrant's page. Their own e-mail address is cut short, as it may be passed on."""
    if own.answers["p"].count():
        verdict, figures = _verdict(own), _figures(own)
        sections = [*_outlook(own), _answers(own)]
    else:
        verdict, figures, sections = "You have no place: no answer of yours came in time.", [], []
    return page(
        "entrant.html",
        title=EmailRedactor().text(f"{title}: {own.name}"),
        verdict=verdict,
        figures=figures,
        sections=[*sections, *_uncounted(own), _rules(own)],
        version=VERSION,
    )


def _verdict(own: OwnResults) -> str:
    """Tell the entrant their place and, while questions are open, whether they can win."""
    if own.score is None:
        place = "None of your questions has resolved yet."
    elif own.rank is None:
        place = "You have no place: you answered too few of the questions that others did."
    else:
        place = f"You {'share' if own.tied else 'are in'} place {own.rank:,} of {own.out_of:,}."
    if own.prospects:
        return f"{place} {CAN_WIN_SENTENCES[contest.can_win(own.prospects)]}"
    return place


def _figures(own: OwnResults) -> list[tuple[str, str, str]]:
    """List the figures at the top, each as a name, a value and a line of detail."""
    figures, answers = [], own.answers
    if own.score is not None:
        name = rule_of(own.protocol).title
        figures.append((name, precise(own.score), own.protocol.direction))
    resolved = answers["score"].count()
    detail = f"{answers.height - resolved:,} still open" if resolved < answers.height else ""
    figures.append(("Resolved questions", f"{resolved:,}", detail))
    if "chance_to_win" in own.prospects:
        chance = contest.chance_to_win(own.prospects)
        figures.append(("Chance of winning", chance, "if the crowd is right"))
    return figures


def _outlook(own: OwnResults) -> list[Section]:
    """Build the section on the open questions that matter most, if there are any."""
    if not own.prospects:
        return []
    parts: list[Part] = []
    lead = ""
    if keys := own.prospects.get("key_questions"):
        hopes, columns = pl.DataFrame(keys), contest.hope_columns()
        lead = "These open questions matter most to your chance of winning."
        if not hopes["chance_if"].count():
            lead = "On these open questions you stand to gain or lose the most against the field."
            columns = columns[:-1]
        parts.append(Table(hopes, columns))
    if "chance_to_win" in own.prospects:
        parts.append(Text(contest.ASSUMPTION))
    else:
        parts.append(Text("Your chance is left out, since it could give away others' answers."))
    if contest.can_win(own.prospects) == "maybe":
        bound = "There are too many endings to try. None was found in which you win, but one may."
        parts.append(Text(bound))
    return [Section("outlook", "What is still open", "", lead, parts)]


def _answers(own: OwnResults) -> Section:
    """Build the section that has a row for each question."""
    terms = {
        "Said": "Your chance of yes, or of the option named.",
        "Crowd": "The median of everyone's answers, rounded while the question is open.",
        "Score": rule_of(own.protocol).explanation,
        "Cost": "How much worse you scored than the crowd. Below zero, you did better.",
    }
    if not own.contest:
        terms["Said"] += " If you updated it, this is the mean over the time that was scored."
    if own.crowd_withheld:
        terms["Crowd"] += (
            f" It is left out where fewer than {SMALLEST_CROWD} answered, to keep answers private."
        )
    resolved = own.answers["score"].count()
    lead = f"Your score is the mean of the {plural(resolved, 'score')} below."
    if own.score is None:
        lead = ""
    elif own.answers["weight"].n_unique() > 1:
        lead = f"Your score is the weighted mean of the {plural(resolved, 'score')} below."
    parts: list[Part] = [Table(own.answers, contest.answer_columns(own.answers, own.protocol))]
    if own.annulled:
        parts.append(Text(f"Annulled, and so counted for nobody: {listing(own.annulled, 10)}."))
    return Section("calls", "Your answers", "", lead, parts, terms)


def _uncounted(own: OwnResults) -> list[Section]:
    """Build the section on the entrant's late and replaced entries, if there are any."""
    if not own.uncounted:
        return []
    entries = pl.DataFrame(own.uncounted)
    table = Table(entries, contest.entry_columns(entries))
    lead = ""
    if "replaced" in entries["reason"]:
        lead = "Where a later entry left a question blank, your earlier answer still counts."
    return [Section("uncounted", "Entries not counted", "", lead, [table])]


def _rules(own: OwnResults) -> Section:
    """Build the section on how scores and places were worked out."""
    if own.contest:
        words = contest.rule_words(own.protocol, own.answers["weight"].n_unique() > 1)
    else:
        words = {topic: own.protocol.words[topic] for topic in ("rule", "timing")}
        words["place"] = "Places are the leaderboard's, and need not follow the raw scores."
    facts = Facts([(topic.capitalize(), text) for topic, text in words.items()])
    return Section("rules", "Rules", "", "", [facts])
