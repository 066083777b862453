"""Each way of ranking and comparing, hour by hour and with dense matrices, as it is defined."""

import math
from statistics import fmean, median

import numpy as np
from literal import Literal, loss


class LiteralRanking(Literal):
    def held(self, q, who, filled=True):
        """The loss at each scored hour. First and last forecasts count as made together."""
        if self.at in ("first", "last"):
            rows = [f for f in self.history(q, who) if f.until is None or f.until > f.time]
            found = {0: rows[0 if self.at == "first" else -1].chances} if rows else {}
            if filled and not found and self.before_first == "uniform":
                found = {0: [1 / (q.options or 2)] * (q.options or 2)}
        else:
            found = {hour: p for hour, p, row in self.moments(q, who, None) if row or filled}
        return {hour: loss(p, q.outcome, self.rule, self.half) for hour, p in found.items()}

    def crowd_cells(self, average):
        """(question, forecaster, weight, own score, crowd's score), where there was company."""
        cells = []
        for q in self.questions:
            real = [self.held(q, who, filled=False) for who in self.names]
            stop = q.end if self.after_close == "stop" else q.closes or q.end
            window = len(self.points(q, stop)) if self.every else 1
            least = 1 if self.before_first == "uniform" else 2
            for who in self.names:
                pairs = [
                    (own, average(standing))
                    for hour, own in self.held(q, who).items()
                    if len(standing := [other[hour] for other in real if hour in other]) >= least
                ]
                if pairs:
                    weight = q.weight * len(pairs) / window
                    cells.append((q, who, weight, *map(fmean, zip(*pairs, strict=True))))
        return cells

    def summed(self, average):
        totals = {}
        for _, who, weight, own, crowd in self.crowd_cells(average):
            totals[who] = totals.get(who, 0) + weight * (own - crowd)
        return totals

    def adjusted(self):
        """Each forecaster's (rating, adjusted, evidence)."""
        everyone, found = self.crowd_cells(fmean), {}
        for start in {cell[1] for cell in everyone}:
            names, asked = {start}, set()
            for _ in self.names:
                asked |= {q.name for q, who, *_ in everyone if who in names}
                names |= {who for q, who, *_ in everyone if q.name in asked}
            cells = [cell for cell in everyone if cell[1] in names]
            names, asked = sorted(names), sorted(asked)
            weight, own, crowd = np.array([cell[2:] for cell in cells]).T
            weight /= fmean(q.weight for q in self.questions if q.name in asked)
            dummies = np.array(
                [[w == n for n in names] + [q.name == a for a in asked] for q, w, *_ in cells]
            )
            root = np.sqrt(weight)
            effect = np.linalg.lstsq(dummies * root[:, None], (own - crowd) * root)[0][: len(names)]
            evidence = weight @ dummies[:, : len(names)]
            effect -= np.average(effect, weights=evidence)
            level, i = np.average(own, weights=weight), names.index(start)
            highest = {"log": math.inf, "spherical": 1}.get(self.rule, 1 if self.half else 2)
            adjusted = min(max(level + effect[i], 0), highest)
            # A question with under five forecasters carries less information than a full one.
            crowd = np.array([min(sum(c[0] is q for c in cells), 5) for q, *_ in cells])
            n = weight * (1 - 1 / crowd) / (1 - 1 / crowd.max()) @ dummies[:, i]
            found[start] = level + (adjusted - level) * n / (n + 30), adjusted, evidence[i]
        return found

    def own_cells(self, who):
        held = ((q, self.held(q, who)) for q in self.questions)
        return {q.name: (self.weight(q, list(h)), fmean(h.values())) for q, h in held if h}

    def pairwise(self):
        cells, found = {who: self.own_cells(who) for who in self.names}, {}
        for who, mine in cells.items():
            logs = []
            for theirs in cells.values():
                shared = {q: math.sqrt(mine[q][0] * theirs[q][0]) for q in mine if q in theirs}
                if shared:
                    sums = [sum(w * c[q][1] for q, w in shared.items()) for c in (mine, theirs)]
                    logs.append(math.log(sums[0] / sums[1]))
            if len(logs) > 1:
                found[who] = math.exp(fmean(logs))
        return found

    def ratings(self, method):
        if method == "adjusted":
            return {who: figures[0] for who, figures in self.adjusted().items()}
        if method == "score":
            cells = {who: np.array([*self.own_cells(who).values()]) for who in self.names}
            return {who: np.average(c[:, 1], weights=c[:, 0]) for who, c in cells.items() if len(c)}
        if method == "pairwise":
            return self.pairwise()
        return self.summed(fmean if method == "peer" else median)

    def ever(self, q, who):
        return any(self.standing(q, who, hour) for hour in range(q.opens, q.end))

    def when_both_stood(self, q, *names):
        pairs = [[self.standing(q, who, hour) for who in names] for hour in range(q.opens, q.end)]
        if not (pairs := [pair for pair in pairs if all(pair)]):
            return {}, {}
        pair = pairs[0 if self.at == "first" else -1]
        return [{0: loss(f.chances, q.outcome, self.rule, self.half)} for f in pair]

    def compared(self, a, b):
        """How many questions they share, and their two scores on the shared hours."""
        cells = []
        for q in self.questions:
            mine, theirs = self.held(q, a), self.held(q, b)
            if self.at in ("first", "last") and all(self.ever(q, who) for who in (a, b)):
                mine, theirs = self.when_both_stood(q, a, b)
            if hours := [hour for hour in mine if hour in theirs]:
                scores = (fmean(side[hour] for hour in hours) for side in (mine, theirs))
                cells.append((self.weight(q, hours), *scores))
        if not cells:
            return 0, None, None
        weight, *scores = np.array(cells).T
        return len(cells), *(np.average(side, weights=weight) for side in scores)
