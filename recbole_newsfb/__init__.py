"""Session-based news recommendation with implicit feedback, as a RecBole plugin."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from recbole_newsfb.convert.frames import from_frames
    from recbole_newsfb.fastpath.wrapping import build_model
    from recbole_newsfb.host.notebook import run
    from recbole_newsfb.recommend.recommender import Recommender

__all__ = ["Recommender", "build_model", "from_frames", "register", "run"]
__version__ = "0.1.0"
_HOMES = {
    "Recommender": "recommend.recommender",
    "from_frames": "convert.frames",
    "build_model": "fastpath.wrapping",
    "run": "host.notebook",
}


def register() -> None:
    """Make RecBole run on current libraries, and enter our models, sampler and metrics in its zoo."""
    from recbole_newsfb.host import install

    install()


def __getattr__(name: str) -> Any:
    """These names bring in pandas or torch, which take seconds."""
    if name not in _HOMES:
        raise AttributeError(f"module '{__name__}' has no attribute '{name}'")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
