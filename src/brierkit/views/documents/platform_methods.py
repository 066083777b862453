"""The sentences that state each platform's method: its rule, timing and reference."""

from collections.abc import Callable

from brierkit.platforms.summary import PlatformFacts

DAILY_MEDIAN = "The median of each day's scores, one's own included."
BRIER_FYI_RULES = {
    "brier": "Brier score, from 0 to 1; lower is better",
    "log": "logarithmic score, from 0 down; higher is better",
    "spherical": "spherical score, from 0 to 1; higher is better",
}


def method_lines(facts: PlatformFacts) -> dict[str, str]:
    """Return a sentence for each topic of the method that the platform applied."""
    return METHODS[facts.platform](facts)


def _metaculus(facts: PlatformFacts) -> dict[str, str]:
    """State Metaculus's method, with the spot time and board if they were chosen."""
    if facts.options.community:
        return {"rule": "The weighted median of the pool's forecasts, or the mean of its CDFs."}
    lines = {
        "rule": "Metaculus's log scores, summed with the questions' weights; higher is better. "
        "Baseline is against equal chances, peer against the other forecasters, and the legacy "
        "relative score against the community prediction.",
        "timing": "Averaged over the scheduled window, in which time with no forecast earns 0. "
        "Spot scores take one moment: when the community prediction was revealed, or else the "
        "close.",
        "reference": "The pool, which leaves out bots unless a question admits them. Its "
        "aggregates, recency_weighted and unweighted, are scored like forecasters.",
    }
    if facts.options.spot:
        lines["spot"] = f"The spot time is {facts.options.spot}."
    if facts.choices.board:
        lines["board"] = (
            f"{facts.choices.board}, ranked by {facts.headline.column}. "
            "Bots and aggregates take up no place."
        )
    return lines


def _fatebook(facts: PlatformFacts) -> dict[str, str]:
    """State Fatebook's method, which has no choices."""
    return {
        "rule": "Fatebook's Brier score, from 0 to 2, with each option as its own yes/no "
        "question; lower is better. Totals are plain means. The relative total counts a question "
        "with one forecaster as 0, and the shared one, which tournaments use, leaves it out.",
        "timing": "Each 24 hours from the opening score their mean probability. Days before a "
        "first forecast count as perfect, and nothing can be withdrawn.",
        "reference": DAILY_MEDIAN,
    }


def _good_judgment(facts: PlatformFacts) -> dict[str, str]:
    """State Good Judgment's method, with the choice of forecast and of averaging."""
    unit = "days" if facts.options.board == "days" else "questions"
    relative = "too" if facts.options.board == "mean" else "summed"
    if facts.options.first_of_day:
        scored = "Each day's first forecast, or else the one standing as it ends"
    else:
        scored = "The forecast standing as each day ends"
    return {
        "rule": "Good Judgment's Brier score, from 0 to 2, summed over options, or averaged over "
        f"the splits of ordered ones; lower is better. Scores are averaged over {unit}, and "
        f"relative scores are {relative}.",
        "timing": f"{scored} ({facts.timezone}), from one's first to "
        "the last whole day of the question.",
        "reference": DAILY_MEDIAN,
    }


def _confido(facts: PlatformFacts) -> dict[str, str]:
    """State Confido's method, with the score time."""
    at = facts.choices.timing
    if at in ("first", "last"):
        timing = f"Each forecaster's {at} forecast before the question ended."
    else:
        timing = f"Each forecaster's latest forecast at the score time, {at}."
    return {
        "rule": "Confido's score, 1 - 4 x Brier, from -3 to 1 on each yes/no question and summed; "
        "higher is better.",
        "timing": timing,
    }


def _brier_fyi(facts: PlatformFacts) -> dict[str, str]:
    """State Brier.fyi's method, with the rule and criterion."""
    return {
        "rule": f"Brier.fyi's {BRIER_FYI_RULES[facts.choices.rule]}. Of three or more options only "
        "the winner is scored. Totals are plain means, and a total's grade is that of the mean.",
        "timing": f"The {facts.choices.timing} probability, in a market that opens at the "
        "forecaster's first forecast. A run of forecasts with a gap in it is left out.",
        "reference": "The median of each UTC day's scores, from the second market's first day to "
        "the second-last market's last.",
    }


def _forecastbench(facts: PlatformFacts) -> dict[str, str]:
    """State ForecastBench's method, for both boards."""
    return {
        "rule": "ForecastBench's difficulty-adjusted Brier score, from 0 to 1; lower is better. "
        "Dataset and market questions weigh half each. The index is 100 x (1 - its square root).",
        "timing": "One forecast per question, the first. A missing one counts as 0.5, and a set "
        "that misses over 5% is discarded.",
        "reference": "Difficulty is the question's effect in a two-way fit, or on the tournament "
        "board a market's own Brier score.",
    }


def _manifold(facts: PlatformFacts) -> dict[str, str]:
    """State Manifold's method, on its own purchases or on other forecasts."""
    if facts.choices.timing == "purchases":
        timing = (
            "Each purchase counts once, at the midpoint of the prices before and after it, in "
            "public yes/no markets with 15 or more traders."
        )
    else:
        timing = "These are no Manifold trades, so each forecast made in time counts once, as one."
    return {
        "rule": "Manifold's site-wide Brier score, from 0 to 1; lower is better. It is over all "
        "trades, where the site draws 2% of them afresh each time.",
        "timing": timing,
    }


METHODS: dict[str, Callable[[PlatformFacts], dict[str, str]]] = {
    "metaculus": _metaculus,
    "fatebook": _fatebook,
    "good-judgment": _good_judgment,
    "confido": _confido,
    "brier-fyi": _brier_fyi,
    "forecastbench": _forecastbench,
    "manifold": _manifold,
}
