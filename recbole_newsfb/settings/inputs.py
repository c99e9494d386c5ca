"""The settings that decide what a model is told of a request."""

from recbole_newsfb.limits import MAX_SESSION
from recbole_newsfb.settings.fields import Section, Setting
from recbole_newsfb.settings.split import RECBOLE


class InputSettings(Section):
    """What a model sees"""

    track = Setting(
        "frozen",
        "On the `live` [track](evaluation.md#tracks), the model also sees everyone's clicks up to the request",
        choices=("frozen", "live"),
        unused_by=RECBOLE,
        everywhere=True,
    )
    MAX_ITEM_LIST_LENGTH = Setting(20, "The latest clicks kept", least=1, most=MAX_SESSION, under={"impression": 50})
    history = Setting(
        "session",
        "`reader` puts the reader's earlier clicks first. On the frozen track they stop at the cut",
        choices=("session", "reader"),
        under={"impression": "reader"},
        unused_by=RECBOLE,
    )
    history_order = Setting(
        "original",
        "Reorders the clicks, to test whether order matters",
        choices=("original", "reversed", "shuffled"),
        unused_by=RECBOLE,
    )
    user = Setting(
        "last_article",
        "What [general and context-aware models](zoo.md) take as the user",
        choices=("last_article", "reader"),
        shown="`last_article`; `reader` for DUMN where there are reader ids, and for LSTUR and NPA",
        unused_by=RECBOLE,
    )
    use_context = Setting(
        True, "Whether CARFeedback, DIN and context-aware models get the device, region and so on", unused_by=RECBOLE
    )
