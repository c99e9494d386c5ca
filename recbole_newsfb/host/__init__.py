"""register(), and every workaround for RecBole, each with its reason."""

import os
from functools import cache
from pathlib import Path


@cache
def install() -> None:
    # Over a large catalogue, half of the time would go on page faults. torch reads this when it first allocates.
    if Path("/sys/kernel/mm/transparent_hugepage").exists():
        os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")

    from recbole_newsfb.host import compat

    compat.install()  # first: the rest cannot be imported without it

    from recbole_newsfb.host import adapters, config, hooks, preference, tuning, zoo

    zoo.install()
    config.install()
    hooks.install()
    tuning.install()
    preference.install()
    adapters.install()
