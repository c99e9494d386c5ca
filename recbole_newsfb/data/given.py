"""A split that came with the data: a user's parts, or a publisher's."""

from dataclasses import replace

import numpy as np

from recbole_newsfb.convert.layout import TIME_REMARKS
from recbole_newsfb.data.columns import Requests, Visits
from recbole_newsfb.data.impressions import logged_impressions
from recbole_newsfb.data.log import TEST, VALID, ClickLog, parts_of
from recbole_newsfb.data.period import Period
from recbole_newsfb.data.protocol import Protocol
from recbole_newsfb.errors import InputError
from recbole_newsfb.settings import Settings
from recbole_newsfb.settings.split import SPLIT_TIMES


class GivenSplit:
    """Its parts follow one another in time, so that a fold can tell them apart by time alone."""

    def __init__(self, visits: Visits, owner: str, parts: np.ndarray, targets_from: np.ndarray | None = None) -> None:
        """`parts` has the part of each `owner`, which is `session` or `impression`. `targets_from` is the log's."""
        self.owner, self.targets_from = owner, targets_from
        times, part = visits.time, parts[getattr(visits, owner)]
        cut, end = int(times[part == TEST].min()), int(times.max()) + 1
        self.period = Period(int(times.min()), cut, end)
        self.valid_cut = int(times[part == VALID].min()) if (part == VALID).any() else None
        self._ends = np.array([self.valid_cut or cut, cut, end])[parts]

    def within_parts(self, requests: Requests, times: np.ndarray) -> tuple[Requests, np.ndarray]:
        """The requests, and the times that place them. The few that run into the next part stay in their own."""
        if self.targets_from is not None:
            wanted = requests.target_time >= self.targets_from[requests.session]
            requests, times = requests[wanted], times[wanted]
        last = self._ends[getattr(requests, self.owner)] - 1
        return replace(requests, target_time=np.minimum(requests.target_time, last)), np.minimum(times, last)


def given_split(log: ClickLog, protocol: Protocol) -> GivenSplit | None:
    """None if the protocol cuts the log by time."""
    if protocol.protocol == "impression":
        split = _split_of_lists(log)
    elif protocol.protocol != "given":
        split = None
    elif log.session_parts is None or TEST not in log.session_parts:
        raise InputError(f"Dataset '{log.folder.name}' has no test part. Convert it with --train and --test.")
    else:
        split = GivenSplit(log.clicks, "session", log.session_parts, log.targets_from)
    if split and max(protocol.fold, protocol.folds) > 1:
        raise InputError("The split that came with the data has one fold. Remove fold and folds.")
    if not split and "times" in log.manifest:
        raise _needs_times(log, f"Protocol '{protocol.protocol}'", "Use --protocol=given.")
    return split


def check_settings(config: Settings, log: ClickLog, split: GivenSplit) -> None:
    """Refuses what would move the split, or would need the true time between its parts."""
    chosen = config.external_config_dict
    for key in filter(chosen.get, SPLIT_TIMES):
        raise InputError(f"{key} cannot move the split that came with the data. Remove it, or convert one part alone.")
    if split.valid_cut and chosen.get("valid_share"):
        raise InputError(
            "This dataset has its own validation set. Remove valid_share, or set it to 0 to train on both."
        )
    if config.track == "live" and "times" in log.manifest:
        raise _needs_times(log, "The live track", "Use --track=frozen.")
    if config.freshness and "times" in log.manifest:
        raise _needs_times(log, "freshness", "Leave it out.")


def _split_of_lists(log: ClickLog) -> GivenSplit | None:
    """A publisher's last part is the test, if there are several."""
    impressions = logged_impressions(log)
    parts = parts_of(impressions.publisher["split"])
    if parts.min() == parts.max():
        return None
    return GivenSplit(impressions.visits, "impression", np.where(parts == parts.max(), TEST, parts))


def _needs_times(log: ClickLog, what: str, remedy: str) -> InputError:
    return InputError(
        f"{what} needs true times. In '{log.folder.name}', {TIME_REMARKS[log.manifest['times']]}. {remedy}"
    )
