"""The stream of everyone's clicks, and the models' bases that count it. Training, testing and serving share them."""

from recbole_newsfb.model.counting.base import CountingRecommender

__all__ = ["CountingRecommender"]
