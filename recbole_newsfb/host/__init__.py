"""register(), and every workaround for RecBole, each with its reason."""

from functools import cache


@cache
def install() -> None:
    from recbole_newsfb.host import compat

    compat.install()  # first: the rest cannot be imported without it

    from recbole_newsfb.host import adapters, config, hooks, preference, tuning, zoo

    zoo.install()
    config.install()
    hooks.install()
    tuning.install()
    preference.install()
    adapters.install()
