"""The scored forecasts as arrays of cases, to which a map is fitted."""

from dataclasses import dataclass

import numpy as np

from brierkit.analyses.chances import WeightedForecasts
from brierkit.analyses.pooled import largest_weight
from brierkit.arrays import Floats, Ints, joined
from brierkit.engine import BatchScorer, Prepared, Protocol
from brierkit.engine.losses import probability_losses


@dataclass(frozen=True)
class Cases:
    """Each scored forecast with its outcome and its weight in the score."""

    question: Ints
    entrant: Ints
    outcome: Ints  # 1 for yes, or an option's position
    weight: Floats
    width: Ints  # the number of options; 1 on a yes/no question
    # (cases,) if all are yes/no. Otherwise (options, cases), padded with NaN, in which a yes/no
    # question has the options no and yes.
    p: Floats

    @classmethod
    def of(cls, prepared: Prepared) -> "Cases":
        """Gather the cases of every batch."""
        batches = prepared.map(_batch_cases, largest_weight(prepared))
        columns = {name: [vars(batch)[name] for batch in batches] for name in vars(batches[0])}
        p = columns.pop("p")
        if any(each.ndim > 1 for each in p):
            p = [np.array([1 - each, each]) if each.ndim == 1 else each for each in p]
            widest = max(map(len, p))
            p = [np.pad(e, [(0, widest - len(e)), (0, 0)], constant_values=np.nan) for e in p]
        merged = {name: joined(parts) for name, parts in columns.items()}
        return cls(**merged, p=np.concatenate(p, axis=-1))

    def take(self, chosen: Ints) -> "Cases":
        """Select some cases."""
        return Cases(**{name: each.take(chosen, axis=-1) for name, each in vars(self).items()})

    def losses(self, p: Floats, protocol: Protocol) -> Floats:
        """Score these probabilities under each outcome, shaped (outcomes, cases)."""
        if p.ndim == 1:
            return probability_losses(protocol, p)
        losses = np.full(p.shape, np.nan)
        for width in np.flatnonzero(np.bincount(self.width)):
            chosen = self.width == width
            stated = p[1, chosen] if width == 1 else p[:width, chosen]
            losses[: max(width, 2), chosen] = probability_losses(protocol, stated)
        return losses


def _batch_cases(scorer: BatchScorer, largest: float) -> Cases:
    """List one batch's cases."""
    stated = WeightedForecasts.of(scorer, largest)
    return Cases(
        question=scorer.batch.windows.id[stated.question].astype(np.int64),
        entrant=scorer.own.entrant[stated.cell],
        outcome=scorer.outcome(stated.question),
        weight=stated.weight,
        width=np.full(len(stated.cell), len(stated.values)),
        p=stated.values[0] if scorer.batch.kind == "binary" else stated.values,
    )
