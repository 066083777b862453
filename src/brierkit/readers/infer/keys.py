"""What a row is: whose forecast, on which question, and of which piece of evidence."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from brierkit.data import Note
from brierkit.errors import listing, quote
from brierkit.readers.infer import events, headers
from brierkit.readers.infer.columns import Column, Sample
from brierkit.readers.infer.groups import Groups
from brierkit.readers.infer.headers import EXACT, UNNAMED, VAGUE
from brierkit.readers.infer.roles import among_features, named_for, surest
from brierkit.readers.options import AmbiguityError
from brierkit.readers.parse.times import joined_time, times
from brierkit.readers.tables import FILE_NAME, Roles, fold

# An id whose outcomes differ less often than this has typing mistakes, which are reported.
REUSED_ID = 0.2
# The share of the questions that each value of a condition covers, with a telling name and without.
NAMED_COVERAGE, UNNAMED_COVERAGE = 0.4, 0.8
FEWEST_TELLING_ROWS = 20
DAY = 86_400_000_000  # microseconds

Names = tuple[str, ...]


@dataclass
class Keys:
    """Finds the roles question, title, forecaster, sample and cluster of one sheet."""

    sample: Sample
    groups: Groups
    free: list[Column]
    time: Names
    one_row_each: bool  # a row is a whole forecast, rather than an option or a quantile of one
    own_outcomes: bool  # the outcome says whether the row's own pick was right
    picked: bool  # a column has that pick
    binary: bool
    has_ends: bool  # the sheet says when its questions close or resolve
    roles: Roles = field(default_factory=dict)
    notes: list[Note] = field(default_factory=list)

    def find(self, question: Names | None, by_headers: str | None) -> None:
        """Find every role.

        `question` is the key, if the user or a questions table has fixed it. `by_headers` is the
        role that a wide table's headers play.
        """
        ids = named_for("question", self.free) if question is None else []
        guess = tuple(column.name for column in ids[:1]) if question is None else question
        forecaster = () if by_headers == "forecaster" else self._forecaster(guess, by_headers)
        if by_headers == "question":
            self.roles |= {"forecaster": forecaster} if forecaster else self._entrant()
            return
        if not ids and question is None:
            guess = self._name_as_question()
        if not self.one_row_each or guess == (FILE_NAME,):
            self.roles |= {"question": guess, "forecaster": forecaster}
        elif self.own_outcomes:
            self._find_for_own_outcomes(question, ids, forecaster)
        elif guess:
            self._find_with_id(guess, ids, forecaster, fixed=question is not None)
        else:
            self._find_without_id(forecaster, fixed=question is not None)
        self._find_title(ids)
        self.roles = {role: names for role, names in self.roles.items() if names}

    @property
    def _day(self) -> Names:
        """The columns of the forecast's date, without one for the time of day."""
        return self.time[:1] if len(self.time) == 2 else self.time

    def _spare(self, *used: Names) -> list[Column]:
        """Return the columns that have no role yet, and are not among `used`."""
        taken = {name for names in (*used, *self.roles.values()) for name in names}
        return [column for column in self.free if column.name not in taken]

    def _drop(self, role: str, names: Names, why: str) -> None:
        """Note that a guessed role gave way."""
        text = f"{listing(names)} went unused as the {role}: {why}."
        self.notes.append(Note("role_dropped", f"{text} To use it, give --col {role}={names[0]}."))

    # The forecaster

    def _forecaster(self, question: Names, by_headers: str | None) -> Names:
        """Return the forecaster's columns. A guess that names no forecaster gives way."""
        if "forecaster" in self.sample.given:
            return self.sample.given["forecaster"]
        best = surest("forecaster", [c for c in self._spare(question) if not _is_anonymous(c)])
        if not best:
            return ()
        first, groups = best[0], self.groups
        names = (first.name, *(c.name for c in best[1:] if groups.varies([c.name], [first.name])))
        if first.rank("forecaster") == EXACT or by_headers or "p" not in groups.roles:
            return names
        if not self.one_row_each or question == (FILE_NAME,):
            return names
        blanks = 0 < first.counts.total() < len(self.sample)
        ids = [(column.name,) for column in named_for("question", self.free)]
        if blanks and any(map(groups.is_unique, [question, *ids] if question else [])):
            self._drop("forecaster", names, "some rows leave it blank, and no question recurs")
            return ()
        # In a short table, a few names are enough to make most of them differ.
        telling = "id" in first.words or len(groups) >= FEWEST_TELLING_ROWS
        mostly_differ = telling and 2 * groups.count(names) > len(groups) > 2
        if not question and mostly_differ and not self._has_key(names):
            return ()  # such as the id of a customer
        if not question and groups.is_unique(names) and among_features(self.sample):
            return ()
        if not question and among_features(self.sample) and not self._is_balanced(names):
            raise AmbiguityError(
                f"In {self.sample.sheet.name}, {quote(first.name)} may name the forecasters, or "
                f"just describe each case, as {quote(self.sample.measurements[0].name)} does.",
                alternatives=[{"columns": (f"forecaster={name}",)} for name in ("", first.name)],
            )
        return names

    def _has_key(self, forecaster: Names) -> bool:
        """Say whether these forecasters share cases that some other column names."""
        if self.groups.is_unique(forecaster):
            return False
        labels = events.label_columns(self._spare(forecaster))
        return bool(events.shared_key(self.groups, labels, forecaster))

    def _is_balanced(self, forecaster: Names) -> bool:
        """Say whether each name has about as many rows, as models tried on one set of cases do."""
        sizes = np.bincount(self.groups.codes(forecaster))
        return bool(sizes.min() >= 0.95 * sizes.max())

    def _entrant(self) -> Roles:
        """Find who sent each row of a form, where no header is a word for a forecaster.

        That is a first name and a surname, or else text in which most rows differ, preferably
        under a header that asks for a name.
        """
        if "forecaster" in self.sample.given:
            return {}
        first, last = (named_for(part, self.free) for part in ("first_name", "surname"))
        if first and last and _is_text(first[0]):
            return {"forecaster": (first[0].name,), "surname": (last[0].name,)}
        texts = [c for c in self.free if _is_text(c)]
        texts = [c for c in texts if not all(label[0].isdigit() for label in c.counts)]
        texts = [c for c in texts if 2 * len(c.counts) > len(self.sample)]
        texts.sort(key=lambda column: "name" not in column.words)
        return {"forecaster": tuple(column.name for column in texts[:1])}

    def _name_as_question(self) -> Names:
        """Return a column "Name" in which every row differs."""
        names = [c.name for c in self._spare() if c.words == {"name"} and self.binary]
        unique = [name for name in names if self.groups.is_unique([name])]
        return tuple(unique[:1]) if "forecaster" not in self.sample.given else ()

    # The question

    def _find_with_id(self, key: Names, ids: list[Column], forecaster: Names, fixed: bool) -> None:
        """Find the roles where a column names the questions. A `fixed` key is not tested."""
        if forecaster == key:
            forecaster = ()
        if not fixed and not self.groups.is_unique(key):
            key, forecaster = self._consistent_key(key, ids, forecaster)
        self.roles |= {"question": key, "forecaster": forecaster}
        if key and not self.groups.is_unique([*key, *forecaster]):
            self._explain_repeats(fixed)
        if not fixed:
            self._find_races()

    def _consistent_key(
        self, key: Names, ids: list[Column], forecaster: Names
    ) -> tuple[Names, Names]:
        """Return a key whose rows agree on the outcome, and the forecaster that goes with it."""
        groups = self.groups
        reused = groups.contradicted(key) >= REUSED_ID or self._reopens(key)
        if not reused:
            return key, forecaster
        for other in ids[1:]:
            if not groups.contradicted([other.name]) and not self._reopens((other.name,)):
                return (other.name,), forecaster
        # In bets on players, the player is a part of the question.
        is_subject = bool(forecaster and self.sample[forecaster[0]].words & {"player", "name"})
        many = 4 * groups.count(forecaster) > groups.count(key) > 2
        if is_subject and many and groups.is_unique([*key, *forecaster]):
            return key + forecaster, ()
        if longer := self._longer_key(key, forecaster):
            text = f"{listing(key)} recurs with other outcomes, so {listing(longer)} together"
            self.notes.append(Note("question_key", f"{text} name each question."))
            return longer, forecaster
        if forecaster and not groups.contradicted([*key, *forecaster]):
            return key, forecaster  # and the contradictions are reported
        if forecaster and "question" in self.sample[key[0]].words:
            return key, forecaster
        self._drop("question", key, "it recurs with other outcomes, so each row is its own")
        return (), forecaster

    def _longer_key(self, key: Names, forecaster: Names) -> Names:
        """Return the key with the fewest further columns that make its outcomes agree."""
        groups = self.groups
        labels = events.label_columns(self._spare(key, forecaster))
        longer = [key + more for more in events.keys_of(labels, day=self._day)]
        longer = [k for k in longer if not groups.contradicted(k) and not self._reopens(k)]
        if forecaster:  # they must still share their questions
            longer = [k for k in longer if 1.2 * groups.count(k) <= len(groups)]
        # A key that joins rows must do so too often for their agreement to be chance.
        joining = [k for k in longer if groups.count(k) + events.TELLING_REPEATS <= len(groups)]
        apart = [k for k in longer if groups.is_unique([*k, *forecaster])]
        return min(joining or apart, key=lambda k: (len(k), groups.count(k)), default=())

    def _reopens(self, key: Names) -> bool:
        """Say whether a question is called open on a later day than one with its outcome."""
        groups = self.groups
        if not self.time or not (is_open := groups.says_open()).any():
            return False
        made = self._times()
        rows = pl.DataFrame({"key": groups.codes(key), "time": made, "open": is_open})
        first_settled = (
            rows.filter(groups.outcomes >= 0).group_by("key").agg(settled=pl.min("time"))
        )
        later = rows.filter("open").join(first_settled, "key")
        return bool((later["time"] > later["settled"]).any())

    def _times(self) -> pl.Series:
        """Return each row's time in microseconds, in the order of day and month that fits."""
        text = joined_time([self.groups.frame[name] for name in self._day])
        found = [times(text, "UTC", day_first=day) for day in (self.sample.options.day_first, True)]
        return min(found, key=lambda read: int(read.bad.sum())).values.cast(pl.Int64)

    def _explain_repeats(self, fixed: bool) -> None:
        """Find what other than time tells apart one forecaster's rows on one question."""
        groups, key, forecaster = self.groups, self.roles["question"], self.roles["forecaster"]
        answer = (*key, *forecaster)
        trials = self._trials(answer)
        variants = self._variants((*answer, *trials))
        if variants:
            self.roles["forecaster"] = forecaster = (*forecaster, *variants)
            pooled = f"sample={quote('+'.join(variants))}"
            text = f"Rows on one question differ in {listing(variants)}, so each is a forecaster."
            self.notes.append(Note("variants", f"{text} To pool them, give --col {pooled}."))
        if trials and (
            groups.is_unique([*key, *forecaster, *trials]) or "sample" in self.sample.given
        ):
            self._check_span((*key, *forecaster), trials)
            self.roles["sample"] = trials
        elif not fixed and not self.time and not variants and not forecaster:
            self._part_namesakes(key)

    def _trials(self, answer: Names) -> Names:
        """Return the column, such as a seed, that numbers the rows of one answer."""
        if "sample" in self.sample.given:
            return self.sample.given["sample"]
        numbering = headers.TRIAL | headers.IDENTIFIER
        named = [c for c in self._spare(answer) if c.says(headers.TRIAL) and c.words <= numbering]
        return tuple(c.name for c in named if self.groups.varies([c.name], answer))[:1]

    def _variants(self, answer: Names) -> Names:
        """Return the columns, such as a prompt, under each of which the questions were put."""
        groups = self.groups
        if "forecaster" in self.sample.given or "sample" in self.sample.given:
            return ()
        timed = (*answer, *self.time)
        chances = groups.roles.get("p", ())[:10]
        if not self._spare(answer) or not chances or not groups.varies(chances, answer):
            return ()
        same_time = groups.varies(chances, timed)
        # Between dated forecasts, a source or a type more likely says what prompted an update.
        named = headers.VARIANT if same_time else headers.VARIANT - {"source", "type", "mode"}
        candidates = [
            column.name
            for column in self._spare(answer)
            if self._is_crossed(column, answer, named=column.says(named))
            and (column.says(named) or (same_time and not column.is_numeric))
        ]
        for more in events.keys_of(candidates[: events.MOST_LABELS]):
            if groups.is_unique([*(timed if same_time else answer), *more]):
                return more
        return ()

    def _is_crossed(self, column: Column, answer: Names, named: bool) -> bool:
        """Say whether each of a column's values covers most of the questions.

        Fewer will do if the column is `named` as a condition.
        """
        if min(column.rank("outcome"), column.rank("email")) < UNNAMED or column.is_dates:
            return False
        if fold(column.name) in self.sample.by or column.counts.total() < len(self.sample):
            return False
        values, answers = self.groups.count([column.name]), self.groups.count(answer)
        covered = self.groups.count([*answer, column.name]) / (values * answers)
        return covered >= NAMED_COVERAGE if named else covered >= UNNAMED_COVERAGE and answers > 2

    def _check_span(self, answer: Names, trials: Names) -> None:
        """Ask whether numbered rows are samples or updates, if they were made days apart."""
        if not self.time or "sample" in self.sample.given:
            return
        rows = pl.DataFrame({"answer": self.groups.codes(answer), "time": self._times()})
        spans = rows.group_by("answer").agg(span=pl.max("time") - pl.min("time"))["span"]
        if (spans > DAY).any():
            raise AmbiguityError(
                f"In {self.sample.sheet.name}, the rows that {quote(trials[0])} numbers were made "
                "over more than a day. They may be samples, which are averaged "
                f"(--col sample={trials[0]}), or updates (--col sample=).",
                alternatives=[{"columns": (f"sample={name}",)} for name in (trials[0], "")],
            )

    def _part_namesakes(self, key: Names) -> None:
        """Make each row its own question, if a vague id repeats with no sign of an update."""
        column = self.sample[key[0]]
        if len(key) > 1 or column.words & {"question", "id"}:
            return
        others = [other.name for other in self._spare(key)]
        if column.rank("question") >= VAGUE:
            self.roles["question"] = ()
        elif self.groups.varies(others, key):
            self.roles["question"] = ()
            self._drop("question", key, "different rows share it, so each row is its own")

    def _find_without_id(self, forecaster: Names, fixed: bool) -> None:
        """Find the roles where no column is named as the question, but events may still recur."""
        self.roles["forecaster"] = forecaster
        labels = events.label_columns(self._spare())
        if fixed or not (labels or (forecaster and self.time)):
            return
        self._find_races()
        groups = self.groups
        shared = events.shared_key(groups, labels, forecaster, self._day) if forecaster else ()
        if shared and not groups.contradicted(shared):
            self.roles["question"] = shared
            labels = [name for name in labels if name in shared]
        if "cluster" in self.roles or "cluster" in groups.roles:
            return
        key = events.recurring_key(groups, labels, (*forecaster, *self.time))
        if key and self.time and self.has_ends:
            self.roles["question"] = key
        elif key and key != shared:
            self._cluster(key, "have the same outcome")

    def _find_races(self) -> None:
        """Make each race a cluster, if the rows are the runners in races."""
        groups = self.groups
        if not self.binary or "cluster" in groups.roles or "cluster" in self.sample.given_anywhere:
            return
        snapshots = (*self.roles.get("forecaster", ()), *self._day)
        question = self.roles.get("question", ())
        labels = events.label_columns([c for c in self.free if c.name not in snapshots])
        # A race has only a few rows, so that a handful of topics cannot name all the races.
        parts = [name for name in labels if (name,) != question]
        runners = groups.count(question) if question else 0
        if not parts or events.MOST_RUNNERS * groups.count(parts) < runners:
            return
        key = events.race_key(groups, labels, snapshots)
        if key and not (question and groups.varies(key, question)):
            self._cluster(key, "have chances that sum to 1, and one winner")

    def _cluster(self, key: Names, why: str) -> None:
        """Take a key as the cluster, with a note, unless the user has spoken of clusters."""
        if "cluster" not in self.sample.given_anywhere:
            self.roles["cluster"] = key
            text = f"Rows with the same {listing(key)} {why}, so they are one piece of evidence."
            self.notes.append(Note("events", text))

    def _find_for_own_outcomes(
        self, question: Names | None, ids: list[Column], forecaster: Names
    ) -> None:
        """Make each answer its own question, since each pick is right or wrong by itself."""
        groups = self.groups
        if question is None:
            distinct = [(c.name,) for c in ids if groups.is_unique([c.name, *forecaster])]
            labels = events.label_columns(self._spare(forecaster))
            shared = events.shared_key(groups, labels, forecaster) if forecaster and not ids else ()
            strong = [(c.name,) for c in ids if c.rank("question") < VAGUE]
            question = next(iter(strong + distinct), shared or tuple(c.name for c in ids[:1]))
        self.roles |= {"question": question, "forecaster": forecaster}
        if not question or groups.is_unique(question):
            return
        if not self.picked and not groups.contradicted(question):
            self._find_with_id(question, ids, forecaster, fixed=True)
            return
        trials = self._trials((*question, *forecaster))
        forecaster += self._variants((*question, *forecaster, *trials))
        answer = (*question, *forecaster, *trials)
        if groups.contradicted(answer) or (not self.time and not groups.is_unique(answer)):
            answer = ()
        self.roles |= {"question": answer, "forecaster": forecaster}
        shares = forecaster and groups.varies(forecaster, question)
        if answer != question and "cluster" not in groups.roles and (answer or shares):
            self.roles["cluster"] = question
        elif not answer:
            self._drop("question", question, "different answers share it, so each row is its own")

    def _find_title(self, ids: Sequence[Column]) -> None:
        """Find the wording: a column named for it, or one that could not be the id."""
        question = self.roles.get("question", ())
        if "title" in self.sample.given_anywhere:
            self.roles["title"] = self.sample.given.get("title", ())
            return
        spare = [column for column in self.free if (column.name,) != question]
        spare = [column for column in spare if column.name not in self.roles.get("forecaster", ())]
        titles = [c for c in named_for("title", spare) if question or not c.is_numeric]
        if not question:
            titles = [
                column for column in ids if not column.is_numeric and "id" not in column.words
            ]
            titles += [c for c in spare if headers.is_made_up(c.name) and _is_text(c)]
        self.roles["title"] = tuple(column.name for column in titles[:1])


def _is_text(column: Column) -> bool:
    return not (column.is_numeric or column.is_empty or column.is_dates)


def _is_anonymous(column: Column) -> bool:
    """Say whether a column is what Microsoft Forms exports when it records no addresses."""
    return column.rank("email") < UNNAMED and set(column.counts) == {"anonymous"}
