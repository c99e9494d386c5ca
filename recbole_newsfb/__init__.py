"""Session-based news recommendation with implicit feedback, as a RecBole plugin."""

__version__ = "0.1.0"


def register() -> None:
    """Make RecBole run on current libraries, and enter our models, sampler and metrics in its zoo."""
    from recbole_newsfb.host import install

    install()
