"""A slow scorer that visits every hour, and the random tournaments to try it on.

It shares no code with the engine. All times are whole hours, so that an hourly grid is the exact
time integral.
"""

import math
import random
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from statistics import median

import polars as pl

START = datetime(2025, 3, 1, tzinfo=UTC)


@dataclass
class Question:
    name: str
    options: int  # 0 for yes/no
    outcome: int
    opens: int
    closes: int | None
    resolves: int | None
    weight: float

    @property
    def end(self):
        return min(t for t in (self.closes, self.resolves) if t is not None)


@dataclass
class Forecast:
    question: str
    forecaster: str
    time: int
    until: int | None
    chances: list  # for yes/no: no, then yes
    market: float | None


def tournament(seed, options=(0,), questions=7, forecasters=4):
    rng = random.Random(seed)
    asked, made = [], []
    for number in range(questions):
        width, opens = rng.choice(options), rng.randrange(40)
        closes, resolves = opens + rng.randrange(4, 30), opens + rng.randrange(1, 40)
        closes, resolves = rng.choice([(closes, resolves)] * 3 + [(closes, None), (None, resolves)])
        weight = rng.choice([1, 1, 0.5, 3])
        asked.append(
            Question(
                f"q{number}", width, rng.randrange(width or 2), opens, closes, resolves, weight
            )
        )
        for who in range(forecasters):
            for _ in range(rng.choice([0, 1, 2, 4]) + (who == number % forecasters)):
                time = opens + rng.randrange(-2, 24)
                until = time + rng.randrange(1, 12) if rng.random() < 0.2 else None
                raw = [rng.uniform(0.05, 1) for _ in range(width or 2)]
                market = rng.uniform(0.05, 0.95) if rng.random() < 0.8 else None
                made.append(
                    Forecast(
                        f"q{number}", f"f{who}", time, until, [x / sum(raw) for x in raw], market
                    )
                )
    rng.shuffle(made)
    return asked, made


def when(hour):
    return None if hour is None else START + timedelta(hours=hour)


def tables(questions, forecasts):
    """The forecasts and questions as frames, in the canonical columns."""
    width = {q.name: q.options for q in questions}
    time = pl.Datetime("us", "UTC")
    made = pl.DataFrame(
        [
            (f.question, f.forecaster, when(f.time), when(f.until), f.market)
            + ((None, f.chances) if width[f.question] else (f.chances[1], None))
            for f in forecasts
        ],
        {"question": pl.String, "forecaster": pl.String, "time": time, "until": time}
        | {"market": pl.Float64, "p": pl.Float64, "probabilities": pl.List(pl.Float64)},
        orient="row",
    )
    asked = pl.DataFrame(
        [
            (q.name, q.outcome, when(q.opens), when(q.closes), when(q.resolves), q.weight)
            for q in questions
        ],
        {"question": pl.String, "outcome": pl.Int64, "opens": time, "closes": time}
        | {"resolves": time, "weight": pl.Float64},
        orient="row",
    )
    return made.drop(c.name for c in made if c.is_null().all()), asked


def loss(chances, outcome, rule, half):
    if rule == "log":
        return -math.log(chances[outcome]) if chances[outcome] else math.inf
    if rule == "spherical":
        return 1 - chances[outcome] / math.hypot(*chances)
    if rule == "rps":
        return sum((sum(chances[: k + 1]) - (outcome <= k)) ** 2 for k in range(len(chances)))
    return sum((p - (k == outcome)) ** 2 for k, p in enumerate(chances)) / (2 if half else 1)


class Literal:
    def __init__(
        self,
        questions,
        forecasts,
        rule="brier",
        every=None,
        at=None,
        anchor="closes",
        max_age=None,
        before_first="skip",
        after_close=None,
        reference="base-rate",
    ):
        vars(self).update(locals())
        self.names = sorted({f.forecaster for f in forecasts})
        if not (every or at) and (max_age or after_close or before_first != "skip"):
            self.every = "continuous"
        self.half = not any(q.options for q in questions)

    def history(self, q, who):
        """In time, oldest first. Of two at one time, the later row stands."""
        mine = {f.time: f for f in self.forecasts if (f.question, f.forecaster) == (q.name, who)}
        return [mine[time] for time in sorted(mine) if time < q.end]

    def standing(self, q, who, hour):
        f = next((f for f in reversed(self.history(q, who)) if f.time <= hour), None)
        if f is None or (f.until is not None and f.until <= hour):
            return None
        # In continuous time an hour stands for the stretch that follows it.
        age = hour - f.time + (self.every == "continuous")
        return None if self.max_age and age > int(self.max_age[:-1]) else f

    def by_time(self, q, who):
        """Whether this answer is weighted by time."""
        if self.every or self.at:
            return bool(self.every)
        own = self.history(q, who)
        ends = [f.time for f in own[1:]] + [q.end]
        withdrawn = any(f.until is not None and f.until < ends[i] for i, f in enumerate(own))
        updated = any(f.chances != own[0].chances for f in own)
        return q.closes is not None and (updated or withdrawn)

    def points(self, q, stop):
        if not self.at:
            step = 1 if self.every in (None, "continuous") else int(self.every[:-1])
            return range(q.opens, stop, step)
        deadline = (
            q.resolves if self.anchor == "resolves" and q.resolves else q.closes or q.resolves
        )
        if self.at.endswith("%"):
            hour = q.opens + (deadline - q.opens) * int(self.at[:-1]) / 100
        elif self.at.startswith("+"):
            hour = q.opens + int(self.at[1:-1])
        elif self.at.endswith("h"):
            hour = deadline - int(self.at[:-1])
        else:
            hour = (datetime.fromisoformat(self.at) - START) / timedelta(hours=1)
        return [hour] if q.opens <= hour < q.end else []

    def baseline(self, name, q, hour, row, rates):
        width = q.options or 2
        if name == "uniform":
            return [1 / width] * width
        if name == "base-rate":
            return rates and rates[q.options]
        if name == "past-rate":
            past = [
                o.outcome
                for o in self.questions
                if o.options == q.options and (o.resolves or o.closes) <= q.opens
            ]
            return [(past.count(k) + 1) / (len(past) + width) for k in range(width)]
        if name == "crowd":
            stand = [f.chances for who in self.names if (f := self.standing(q, who, hour))]
            medians = [median(column) for column in zip(*stand, strict=True)]
            return [m / sum(medians) for m in medians] if len(stand) > 1 else None
        if name in self.names:
            return (f := self.standing(q, name, hour)) and f.chances
        p = (row and row.market) if name == "market" else float(name)
        return None if p is None or q.options else [1 - p, p]

    def moments(self, q, who, rates):
        """Each scored hour, with the chances scored there and the row that they came from."""
        filler = self.reference if self.before_first == "reference" else self.before_first

        def filled(hour):
            if filler == "skip":
                return None
            return self.baseline(
                "uniform" if filler == "base-rate" and not rates else filler, q, hour, None, rates
            )

        if self.by_time(q, who) or self.at not in (None, "first", "last"):
            rows = ((hour, self.standing(q, who, hour)) for hour in self.points(q, q.end))
            found = ((hour, f.chances if f else filled(hour), f) for hour, f in rows)
            return [moment for moment in found if moment[1]]
        own = [(max(f.time, q.opens), f.chances, f) for f in self.history(q, who)]
        found = own or [(hour, p, None) for hour in range(q.opens, q.end) if (p := filled(hour))]
        return found[-1:] if self.at == "last" else found[:1]

    def weight(self, q, hours, who=None):
        if not self.by_time(q, who) or self.after_close == "stop":
            return q.weight
        return q.weight * len(hours) / sum(t >= hours[0] for t in self.points(q, q.closes or q.end))

    def mean(self, who, cells):
        """Of cells, each a question and its (hour, chances) pairs."""
        cells = [(q, moments) for q, moments in cells if moments]
        weights = [self.weight(q, [hour for hour, _ in moments], who) for q, moments in cells]
        scores = [
            sum(loss(p, q.outcome, self.rule, self.half) for _, p in moments) / len(moments)
            for q, moments in cells
        ]
        total = sum(w * s for w, s in zip(weights, scores, strict=True))
        return (total / sum(weights) if cells else None), len(cells)

    def base_rates(self, who):
        rates = {}
        for options in {q.options for q in self.questions}:
            alike, width = [q for q in self.questions if q.options == options], options or 2
            totals = [0.0] * width
            for q in alike:
                if moments := self.moments(q, who, None):
                    totals[q.outcome] += self.weight(q, [moment[0] for moment in moments], who)
            informed = sum(totals) and (len(alike) > 1 or not options)
            rates[options] = [t / sum(totals) if informed else 1 / width for t in totals]
        return rates

    def row(self, who):
        rates = self.base_rates(who)
        own, mine, theirs = [], [], []
        for q in self.questions:
            moments = self.moments(q, who, rates)
            both = [
                (hour, p, r)
                for hour, p, row in moments
                if (r := self.baseline(self.reference, q, hour, row, rates))
            ]
            own.append((q, [(hour, p) for hour, p, _ in moments]))
            mine.append((q, [(hour, p) for hour, p, _ in both]))
            theirs.append((q, [(hour, r) for hour, _, r in both]))
        (score, n), (matched, matched_n), (reference, _) = (
            self.mean(who, cells) for cells in (own, mine, theirs)
        )
        figures = {"score": score, "n": n, "matched_score": matched, "matched_n": matched_n}
        return figures | {"reference_score": reference}

    def rows(self):
        return {who: row for who in self.names if (row := self.row(who))["n"]}
