"""How often an epoch draws each training example, so that a model knows what is being read now."""

import numpy as np

from recbole_newsfb.data.columns import Requests

HALF_LIVES = 8  # of the recent draws, in a test period: three hours, for a test of one day
SLOW_TURNOVER = 0.15  # in a day; news sites have several times as much
MOST_RECENT = 0.9  # some draws stay even, however fast the catalogue turns over


def draw_chances(examples: Requests, test_length: int, recent_share: float | None) -> np.ndarray | None:
    """Each example's chance in a draw, or None if they are all alike.

    `recent_share` of the draws favour the latest examples. By default it is twice the turnover, so news gets most of
    its draws from the last hours, and a shop next to none.
    """
    if recent_share == 0 or not len(examples):
        return None
    ages = examples.target_time.max() - examples.target_time
    if recent_share is None:
        recent_share = min(MOST_RECENT, 2 * latest_turnover(examples, test_length))
    recent = np.exp2(-ages * (HALF_LIVES / test_length))
    return recent_share * recent / recent.sum() + (1 - recent_share) / len(examples) if recent_share else None


def latest_turnover(examples: Requests, period: int) -> float:
    """Of the examples' last period, or of their later half if that is shorter."""
    ages = examples.target_time.max() - examples.target_time
    return turnover(examples.target, ages < min(period, ages.max() / 2))


def turnover(targets: np.ndarray, late: np.ndarray) -> float:
    """The share of the late examples whose targets are new, beyond what a long tail alone would give.

    With no turnover, that share would equal the share of early examples whose target occurs once (Good and Turing).
    """
    if late.all() or not late.any():
        return 0.0
    early = np.bincount(targets[~late], minlength=targets.max() + 1)
    return max(0.0, float(np.mean(early[targets[late]] == 0) - np.sum(early == 1) / early.sum()))


def draw_epoch(chances: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """As many draws as examples, in random order. Each comes as often as its chance says, rounded up or down."""
    marks = (np.arange(len(chances)) + random.random()) / len(chances)
    return random.permutation(chances.cumsum().searchsorted(marks).clip(max=len(chances) - 1))
