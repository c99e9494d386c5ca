"""The link to RecBole: building a run's parts by name, and making RecBole's own functions do so too."""

from functools import cache

from recbole_newsfb.host import compat


@cache
def install() -> None:
    """All that `register` does. docs/architecture.md lists each change."""
    compat.install()  # first: parts of RecBole cannot be imported without it

    from recbole_newsfb.host import redirects, zoo

    zoo.install()
    redirects.install()
