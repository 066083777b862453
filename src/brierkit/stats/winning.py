"""Who can still win a contest, and with what chance, while some questions are open.

A *scenario* gives every open question an outcome. Its winners have the lowest total loss.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from brierkit.arrays import Flags, Floats, Ints, ratio
from brierkit.runtime import LARGE_BLOCK

TIE = 1e-12  # totals this close, against the largest possible, differ only by rounding
# Every scenario is tried up to these limits. The second is on scenarios times contenders.
MOST_SCENARIOS, MOST_TOTALS = 2**20, 2**26
DRAWS = 20_000  # scenarios that are simulated otherwise
# The search for bounds ends at the first of these limits. Work is counted in multiplications.
MOST_ROUNDS, MOST_WORK = 200, 1e10
MOST_RIVALS = 5_000


@dataclass(frozen=True)
class Race:
    """Each entrant's loss so far, and what each outcome of each open question would add."""

    so_far: Floats  # (entrants,)
    losses: Floats  # (outcomes, entrants), with each question's outcomes side by side
    widths: Ints  # how many outcomes each question has
    chances: Floats  # (outcomes,)

    @property
    def starts(self) -> Ints:
        """The position of each question's first outcome."""
        return np.cumsum(self.widths) - self.widths

    @property
    def tolerance(self) -> float:
        """The difference between two totals that is only rounding."""
        return TIE * float((self.so_far + self.losses.sum(axis=0)).max())

    def among(self, entrants: Ints) -> "Race":
        """Keep only some entrants."""
        return replace(self, so_far=self.so_far[entrants], losses=self.losses[:, entrants])

    def totals(self, scenarios: Flags) -> Floats:
        """Add up everyone's loss in scenarios that are marked as (scenarios, outcomes)."""
        totals: Floats = scenarios.astype(np.float64) @ self.losses
        totals += self.so_far
        return totals

    def mark(self, picks: Ints) -> Flags:
        """Turn the outcomes picked, as (scenarios, questions), into (scenarios, outcomes)."""
        scenarios = np.zeros((len(picks), len(self.chances)), np.bool_)
        np.put_along_axis(scenarios, picks + self.starts, True, axis=1)
        return scenarios

    def blocks(self, scenarios: int) -> Iterator[Ints]:
        """Number some scenarios, in blocks whose totals take little memory."""
        step = max(1, LARGE_BLOCK // max(self.losses.shape))
        for start in range(0, scenarios, step):
            yield np.arange(start, min(start + step, scenarios))


@dataclass(frozen=True)
class Outlook:
    """Each entrant's prospects. Sharing first place is a win, and its chance is split equally."""

    can_win: Flags  # not ruled out
    proven: Flags  # a scenario was found in which they win
    chance: Floats
    joint: Floats  # (outcomes, entrants): the chance of that outcome and a win
    outcome_chance: Floats  # (outcomes,), in the scenarios that were tried
    simulated: bool


def outlook(race: Race) -> Outlook:
    """Try every scenario if there are few enough. Otherwise use bounds and a seeded simulation."""
    can_win, proven = search_bounds(race)
    contenders = np.flatnonzero(can_win)
    narrowed = race.among(contenders)
    count = math.prod(race.widths.tolist())
    simulated = count > min(MOST_SCENARIOS, MOST_TOTALS // len(contenders))
    scenarios = _simulate(narrowed) if simulated else _enumerate(narrowed, count)

    chance, joint = np.zeros(len(race.so_far)), np.zeros(race.losses.shape)
    outcome_chance, tolerance = np.zeros(len(race.chances)), race.tolerance
    for marks, weight in scenarios:
        totals = narrowed.totals(marks)
        wins = totals <= totals.min(axis=1, keepdims=True) + tolerance
        winning = wins.any(axis=0)
        wins, winners = wins[:, winning], contenders[winning]
        shares = wins * (weight / wins.sum(axis=1))[:, None]
        proven[winners] = True
        chance[winners] += shares.sum(axis=0)
        joint[:, winners] += marks.T.astype(np.float64) @ shares
        outcome_chance += weight @ marks
    if not simulated:
        can_win = proven
    return Outlook(can_win, proven, np.minimum(chance, 1), joint, outcome_chance, simulated)


def search_bounds(race: Race) -> tuple[Flags, Flags]:
    """Mark the entrants who are not ruled out, and those for whom a winning scenario was found.

    A winner is no worse than any average of rivals. So whoever trails such an average even in the
    scenario that suits them best cannot win. The rivals are chosen by fictitious play: each round
    adds the one who wins that best scenario, unless it is the entrant.
    """
    size, tolerance = len(race.so_far), race.tolerance
    by_expectation = np.argsort(race.so_far + race.chances @ race.losses, kind="stable")
    rivals = race.among(by_expectation[:MOST_RIVALS])
    can_win, has_beaten_rivals = np.ones(size, np.bool_), np.zeros(size, np.bool_)
    # Sums over each entrant's rivals of the entrant's loss minus the rival's.
    behind = race.so_far - rivals.so_far[0]
    gaps = race.losses.T - rivals.losses[:, 0]
    work = 0
    for rounds in range(1, MOST_ROUNDS + 1):
        undecided = np.flatnonzero(can_win & ~has_beaten_rivals)
        if not len(undecided) or work > MOST_WORK:
            break
        work += len(undecided) * rivals.losses.size
        for block in rivals.blocks(len(undecided)):
            who = undecided[block]
            best = race.mark(_lowest_outcomes(race, gaps[who]))
            can_win[who] = behind[who] + (gaps[who] * best).sum(axis=1) <= 2 * rounds * tolerance
            totals = rivals.totals(best)
            own = race.so_far[who] + (race.losses.T[who] * best).sum(axis=1)
            has_beaten_rivals[who] = own <= totals.min(axis=1) + tolerance
            winner = totals.argmin(axis=1)
            behind[who] += race.so_far[who] - rivals.so_far[winner]
            gaps[who] += race.losses.T[who] - rivals.losses.T[winner]
    return can_win, has_beaten_rivals & (size <= MOST_RIVALS)


def _lowest_outcomes(race: Race, values: Floats) -> Ints:
    """Pick each question's outcome with the lowest value, in each row of (rows, outcomes)."""
    padded = np.minimum(np.arange(race.widths.max()), race.widths[:, None] - 1)
    return np.asarray(values[:, race.starts[:, None] + padded].argmin(axis=2))


def _enumerate(race: Race, count: int) -> Iterator[tuple[Flags, Floats]]:
    """Yield every scenario with its chance, a block at a time."""
    strides = np.cumprod(race.widths) // race.widths
    for numbers in race.blocks(count):
        picks = numbers[:, None] // strides % race.widths
        yield race.mark(picks), race.chances[picks + race.starts].prod(axis=1)


def _simulate(race: Race) -> Iterator[tuple[Flags, Floats]]:
    """Yield `DRAWS` random scenarios of equal weight, a block at a time."""
    random = np.random.default_rng(0)
    for numbers in race.blocks(DRAWS):
        # Of exponential clocks that run at these rates, each is the first with its own chance.
        with np.errstate(divide="ignore"):
            clocks = random.exponential(size=(len(numbers), len(race.chances))) / race.chances
        yield race.mark(_lowest_outcomes(race, clocks)), np.full(len(numbers), 1 / DRAWS)


def key_outcomes(race: Race, found: Outlook, least_chance: float) -> tuple[Floats, Ints, Floats]:
    """Measure how much each question matters to each entrant, as (entrants, questions).

    That is the expected size of the change in their chance of winning when it resolves. For someone
    whose chance is at most `least_chance`, or is certain, it is the same for their loss against
    the field's mean. Also return the outcome that helps most, and their chance if it happens (NaN
    where the field's mean was used).
    """
    gain = race.losses.mean(axis=1, keepdims=True) - race.losses
    expected = np.add.reduceat(gain * race.chances[:, None], race.starts)
    change = gain - np.repeat(expected, race.widths, axis=0)
    chance_if = ratio(found.joint, found.outcome_chance[:, None])
    in_doubt = (found.chance > least_chance) & (found.chance < 1 - TIE)
    change = np.where(in_doubt, np.nan_to_num(chance_if - found.chance), change)
    importance = np.add.reduceat(np.abs(change) * race.chances[:, None], race.starts)
    wanted = _lowest_outcomes(race, -change.T)
    chance_if = np.take_along_axis(chance_if.T, wanted + race.starts, axis=1)
    return importance.T, wanted, np.where(in_doubt[:, None], np.minimum(chance_if, 1), np.nan)
