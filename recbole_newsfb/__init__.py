"""Session-based news recommendation with implicit feedback, as a RecBole plugin."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from recbole_newsfb.recommend.recommender import Recommender

__all__ = ["Recommender", "register"]
__version__ = "0.1.0"


def register() -> None:
    """Make RecBole run on current libraries, and enter our models, sampler and metrics in its zoo."""
    from recbole_newsfb.host import install

    install()


def __getattr__(name: str) -> Any:
    """Recommender brings in torch, which takes seconds."""
    if name != "Recommender":
        raise AttributeError(f"module '{__name__}' has no attribute '{name}'")
    from recbole_newsfb.recommend.recommender import Recommender

    return Recommender
