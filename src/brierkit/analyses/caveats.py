"""The caveats that `analyses.checks` can find, as data. `views.notes` puts each into words."""

from dataclasses import dataclass
from typing import ClassVar

from brierkit.analyses.pooled import PooledScore


class Caveat:
    """Something that may make a result mislead. `code` is that of the note which reports it."""

    code: ClassVar[str]


@dataclass(frozen=True)
class FewQuestions(Caveat):
    code = "few_questions"
    questions: int


@dataclass(frozen=True)
class FewEffectiveQuestions(Caveat):
    code = "few_questions"
    questions: int
    effective: float  # how many of equal weight they are worth


@dataclass(frozen=True)
class FewClusters(Caveat):
    code = "few_clusters"
    questions: int
    clusters: int


@dataclass(frozen=True)
class LowCoverage(Caveat):
    code = "low_coverage"
    forecasters: int
    low_forecasters: int  # scored on under half of the resolved questions
    least_coverage: float


@dataclass(frozen=True)
class SkippedHardQuestions(Caveat):
    code = "selection"
    forecaster: str
    skipped: int
    others_loss_on_skipped: float
    others_loss_on_answered: float


@dataclass(frozen=True)
class WeightsFollowOutcomes(Caveat):
    code = "weights_follow_outcomes"
    yes_share: float
    yes_share_of_weight: float


@dataclass(frozen=True)
class DurationsFollowOutcomes(Caveat):
    code = "durations_follow_outcomes"
    median_days_if_yes: float
    median_days_if_no: float
    weighted_by_time: bool
    first_forecasts: PooledScore


@dataclass(frozen=True)
class MixedLevels(Caveat):
    code = "mixed_levels"
    sets: int  # of quantile levels
    fewest_levels: int
    most_levels: int


@dataclass(frozen=True)
class UnlikeUnits(Caveat):
    code = "unlike_units"
    largest_share: float  # of all the scores together, which one question supplies


@dataclass(frozen=True)
class EarlyResolutions(Caveat):
    code = "early_resolutions"
    questions: int
    early: int
    still_open: int


@dataclass(frozen=True)
class KnowsTheAnswer(Caveat):
    code = "knows_the_answer"
    forecasters: list[str]  # empty where the input has only one
    answers: int
    sure_and_right: int
    at_last_minute: bool
    timed: bool


@dataclass(frozen=True)
class UndefinedSkill(Caveat):
    """If none of the three causes holds, the questions have no weight."""

    code = "skill_undefined"
    rows: int
    undefined_rows: int
    reference_title: str
    hindsight: bool  # the reference is the base rate of these very questions
    reference_is_perfect: bool
    reference_is_infinite: bool
    reference_is_absent: bool


@dataclass(frozen=True)
class InfiniteScore(Caveat):
    code = "infinite_score"
    answers: int


@dataclass(frozen=True)
class LightCells(Caveat):
    code = "light_cells"
    answers: int


@dataclass(frozen=True)
class ImproperRule(Caveat):
    code = "improper_rule"


@dataclass(frozen=True)
class MixedKinds(Caveat):
    code = "mixed_kinds"
    binary_questions: int
    binary_score: float  # on the 0-1 scale


@dataclass(frozen=True)
class OtherTiming(Caveat):
    code = "other_timing"
    answers: int
    updated: int
    weighted_by_time: bool  # the other timing is that, and otherwise it is first forecasts
    score: PooledScore  # under the other timing
