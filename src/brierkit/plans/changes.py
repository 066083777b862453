"""What has changed since a plan was frozen: breaches, and changes that only need a note."""

from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

import polars as pl

from brierkit.data import Forecasts, Note, plural
from brierkit.errors import BrokenPlanError, listing, quote
from brierkit.readers import ReadOptions

# The facts that a plan fixes for every question, and what a note calls each.
FIXED_FACTS = {"weight": "weight", "cluster": "cluster", "opens": "opening", "closes": "close"}
LISTED_BREACHES = 10
# Changes that leave a plan unbroken: the code and subject of the note, and the condition.
ALLOWED_CHANGES = (
    (
        "annulled_since_freeze",
        "Annulled",
        (pl.col("status") != "annulled") & (pl.col("status_now") == "annulled"),
    ),
    (
        "outcome_changed_since_freeze",
        "Outcome changed",
        (pl.col("status") != "unresolved")
        & (pl.col("status_now") != "annulled")
        & pl.col("outcome").ne_missing(pl.col("outcome_now")),
    ),
    (
        "sealed_forecasts_made_late_since_freeze",
        "Sealed forecasts made late",
        pl.col("resolves").is_null() & (pl.col("resolves_now") <= pl.col("latest")),
    ),
)


@dataclass(frozen=True)
class Changes:
    """A plan's record of each question beside today's."""

    both: pl.DataFrame  # the plan's columns, and today's with the suffix `_now`
    as_of: datetime | None
    format: int

    def raise_if_broken(self, data: Forecasts) -> None:
        """Raise `BrokenPlanError`, naming the questions, if anything sealed has changed."""
        breaches = [line for row in self.both.to_dicts() if (line := self._breach(row, data))]
        if not breaches:
            return
        lines = [f"The plan is broken on {plural(len(breaches), 'question')}."]
        lines += breaches[:LISTED_BREACHES]
        if len(breaches) > LISTED_BREACHES:
            lines.append(f"and {len(breaches) - LISTED_BREACHES:,} more")
        read_as_stored = isinstance(data.read_options, ReadOptions) and data.read_options.format_1
        if self.format == 1 and not read_as_stored:
            lines.append("read() did not know the plan's reading. Give the files themselves.")
        raise BrokenPlanError("\n  ".join(lines))

    def notes(self, checksum: str, added: list[str]) -> list[Note]:
        """Say that the plan holds, and list the allowed changes and the `added` questions."""
        message = (
            f"Scored under a frozen plan of {plural(self.both.height, 'question')}, which holds. "
            f"Its SHA-256 begins {checksum[:16]}."
        )
        if waiting := self.both.filter(status_now="unresolved")["id"].to_list():
            message += f" Still unresolved ({len(waiting):,}): {listing(waiting, 5)}."
        notes = [Note("plan_held", message)]
        for code, what, changed in ALLOWED_CHANGES:
            if ids := self.both.filter(changed)["id"].to_list():
                message = f"{what} since the freeze ({len(ids):,}): {listing(ids, len(ids))}."
                notes.append(Note(code, message))
        if added:
            message = f"Added since the freeze, and left out ({len(added):,}): {listing(added, 8)}."
            notes.append(Note("added_since_freeze", message))
        return notes

    def restore_facts(self, data: Forecasts) -> Forecasts:
        """Use the plan's weights, clusters and dates where they are now read differently."""
        questions, notes = data.questions, []
        for fact, name in FIXED_FACTS.items():
            differing = self.both.filter(pl.col(fact).ne_missing(pl.col(f"{fact}_now")))
            if fact == "cluster" and self.format > 1:
                # A race shows only once it has a winner, which the freeze may have come before.
                known = pl.col("cluster").is_not_null() | (pl.col("status") != "unresolved")
                differing = differing.filter(known)
            if differing.is_empty():
                continue
            places = questions.select("question").with_row_index()
            found = differing.join(places, left_on="id", right_on="question")
            column = questions[fact].clone().scatter(found["index"], found[fact])
            questions = questions.with_columns(column)
            message = (
                f"The input now gives another {name} for "
                f"{plural(differing.height, 'question')}: {listing(differing['id'].to_list(), 3)}. "
                "The plan's own is used."
            )
            notes.append(Note(f"{fact}_kept_from_plan", message))
        return replace(data, questions=questions, notes=(*data.notes, *notes))

    def _breach(self, row: dict[str, Any], data: Forecasts) -> str | None:
        """Describe the first way in which one question breaks the plan, if it does."""
        name = quote(row["id"])
        if row["status_now"] is None:
            return f"{name} was dropped."
        if row["options"] and row["options_now"] and row["options"] != row["options_now"]:
            return f"{name}: the options changed from {listing(row['options'])}."
        facts = list(FIXED_FACTS)
        if row["resolves"] is not None and row["status_now"] == "resolved":
            facts.append("resolves")
        for fact in facts:
            then, now = row[fact], row[f"{fact}_now"]
            if then != now and self._was_edited(fact, then, now, data):
                then, now = ("nothing" if value is None else value for value in (then, now))
                return f"{name}: {fact} changed from {then} to {now}."

        # Without times, nothing shows that a forecast came later, except that there was none.
        if row["digest"] == row["digest_now"] or (self.as_of is None and not row["forecasts"]):
            return None
        if row["forecasts_now"] > row["forecasts"]:
            fault = "back-dated"
        elif row["forecasts_now"] < row["forecasts"]:
            fault = "removed"
        else:
            fault = "edited"
        when = f" up to {self.as_of:%Y-%m-%d %H:%M:%S} UTC" if self.as_of else ""
        return (
            f"{name}: a forecast was {fault}. The plan sealed {row['forecasts']:,}{when}; "
            f"there are now {row['forecasts_now']:,}."
        )

    def _was_edited(self, fact: str, then: object, now: object, data: Forecasts) -> bool:
        """Tell whether a fact that differs was changed in the input, or only read differently.

        Clusters that the reader infers can shift as rows and outcomes arrive. Format 1 also
        predates today's reading of exports, and of which columns a table has.
        """
        if fact == "cluster" and not _has_cluster_column(data):
            return False
        if self.format > 1 or fact == "resolves":
            return True
        if data.layout or "record" in data.roles:
            return False
        return then is not None and now is not None and fact in data.roles


def _has_cluster_column(data: Forecasts) -> bool:
    """Tell whether the input states its clusters, by --col or a column called `cluster`."""
    named = data.read_options.columns if isinstance(data.read_options, ReadOptions) else ()
    by_option = any(column.lower().startswith("cluster=") for column in named)
    return by_option or data.roles.get("cluster", "").lower() == "cluster"
