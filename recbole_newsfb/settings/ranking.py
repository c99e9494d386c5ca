"""The settings of making lists and measuring them."""

from typing import Any

from recbole_newsfb.errors import InputError
from recbole_newsfb.limits import MAX_TOPK
from recbole_newsfb.settings.fields import INHERITED, Section, Setting
from recbole_newsfb.settings.files import named
from recbole_newsfb.settings.split import NOT_NEXT_CLICK


def _list_lengths(key: str, value: Any) -> None:
    lengths = value if isinstance(value, list | tuple) else [value]
    if not lengths or not all(isinstance(k, int) and 0 < k <= MAX_TOPK for k in lengths):
        raise InputError(f"{key} cannot be {value!r}. Give numbers up to {MAX_TOPK:,}, as in 20 or [10,20].")


class RankingSettings(Section):
    """Lists and metrics"""

    topk = Setting([20], "The lengths of list to measure", check=_list_lengths, under={"impression": [5, 10]})
    metrics = Setting[list[str]](
        INHERITED, "RecBole's ranking metrics, and [ours](evaluation.md#metrics)", shown="All that the data allows"
    )
    valid_metric = Setting[str](
        INHERITED, "Chooses the best epoch", check=named, shown="The first metric at the greatest K"
    )
    diversity = Setting(
        0.0,
        "How strongly [lists](evaluation.md#diversity-and-the-long-tail) avoid articles that are alike",
        least=0.0,
        unused_by=NOT_NEXT_CLICK,
    )
    long_tail = Setting(0.0, "How strongly lists favour tail articles", least=0.0, unused_by=NOT_NEXT_CLICK)
    head_share = Setting(
        0.2, "The most clicked share of the articles, which is the head", least=0.0, most=1, everywhere=True
    )
    tail_proportion = Setting(
        False, "TailNet's [hard variant](papers.md): a list has the session's share of the head", everywhere=True
    )
