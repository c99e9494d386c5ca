"""TempRec

Reference: Chuhan Wu et al., "Is News Recommendation a Sequential Recommendation Task?", SIGIR 2022.
"""

from __future__ import annotations

from typing import Any

from .nrms import NRMS


class TempRec(NRMS):
    """NRMS, less a learned multiple of the same encoder's reading of the last few clicks.

    score = (u_all - max(w, 0) u_recent) . v

    Our choices, where we could not tell the paper's: the two readings share their pooling as well as their
    attention, the attention has one layer, and w starts at 0.1. With no more clicks than `recent_clicks` the
    readings are equal, and TempRec ranks as NRMS does for as long as w is below 1.
    """

    def __init__(self, config: Any, dataset: Any) -> None:
        super().__init__(config, dataset)
        self.add_penalty(config["recent_clicks"], config["initial_penalty"], config["clamp_penalty"])
