"""The settings that decide a run's cases and candidates."""

from typing import Any
from zoneinfo import ZoneInfo

from recbole_newsfb.errors import InputError
from recbole_newsfb.settings.fields import Section, Setting

PROTOCOLS = ("news", "paper", "impression", "given")  # ours; the protocol `recbole` leaves the split to RecBole
SPLIT_TIMES = ("test_start", "period_end", "test_period", "train_period", "fold_step")
# Values for `unused_by`.
RECBOLE = ("recbole",)
NOT_NEXT_CLICK = ("recbole", "impression")


def check_time_zone(key: str, value: Any) -> None:
    try:
        ZoneInfo(value)
    except (KeyError, ValueError, TypeError):
        raise InputError(f"{key} cannot be {value!r}. Give one such as Europe/Oslo.") from None


class SplitSettings(Section):
    """The split

    Durations need a unit (`36h`, `3d`). Times are ISO (`2017-10-11`, `2017-10-11T06:00Z`), in `time_zone` unless they
    carry an offset. [Evaluation](evaluation.md) has the rules.

    A key that the protocol has no use for is refused rather than ignored: `sample_cases` under `recbole`, `cases` under
    `impression`, a date where the split came with the data, or [some of RecBole's own](atomic.md#recboles-data-keys).
    """

    protocol = Setting(
        "news", "How the data is split, and what is ranked", choices=(*PROTOCOLS, "recbole"), everywhere=True
    )
    fold = Setting(1, "Which fold. The last is the latest", least=1, unused_by=RECBOLE, everywhere=True)
    folds = Setting(1, "How many folds there are", least=1, unused_by=RECBOLE)
    time_zone = Setting(
        "UTC", "For calendar features, and times without an offset", check=check_time_zone, shown="The dataset's"
    )
    repeats = Setting(False, "Whether a session may read an article again", unused_by=RECBOLE, shown="The dataset's")
    test_start = Setting[Any](
        None, "The first fold's cut between training and test", unused_by=RECBOLE, shown="Counted back from the end"
    )
    period_end = Setting[Any](
        None, "The last fold's test runs to it", unused_by=RECBOLE, shown="The end of the log, ignoring stray sessions"
    )
    test_period = Setting[str | None](
        None, "The length of a fold's test", unused_by=RECBOLE, shown="The dataset's, else a tenth of the log"
    )
    train_period = Setting[str | None](
        None, "The length of a fold's training", unused_by=RECBOLE, shown="Everything earlier"
    )
    fold_step = Setting[str | None](None, "From one cut to the next", unused_by=RECBOLE, shown="`test_period`")
    valid_share = Setting[float | None](
        None,
        "The latest share of training examples that validates. 0 turns early stopping off",
        least=0.0,
        most=0.9,
        unused_by=RECBOLE,
        shown="As long as the test, up to a half; 0.1 on the live track",
    )
    cases = Setting(
        "all",
        "Every click after a session's first, or only its last",
        choices=("all", "last"),
        unused_by=NOT_NEXT_CLICK,
    )
    candidates = Setting(
        "out",
        "The articles available at the request; those clicked in the fold; or those and the ones published in it",
        choices=("out", "clicked", "clicked_or_new"),
        unused_by=NOT_NEXT_CLICK,
    )
    fixed_history = Setting(
        False,
        "Whether a list comes with [the history that its publisher gives](evaluation.md#the-publishers-tasks), "
        "and with no later click or skip of its reader",
        unused_by=("news", "paper", "given", *RECBOLE),
        shown="On for MIND and EB-NeRD on the frozen track",
    )
    split_by = Setting(
        "start",
        "Which of its clicks places a session in a split",
        choices=("start", "end"),
        unused_by=(*RECBOLE, "given"),
    )
    min_item_clicks = Setting(0, "A paper's filter: drop items with fewer clicks", least=0, unused_by=NOT_NEXT_CLICK)
    drop_unseen = Setting(
        False, "A paper's filter: drop test clicks on items unseen in training", unused_by=NOT_NEXT_CLICK
    )
    drop_repeating = Setting(False, "A paper's filter: drop sessions with a repeated item", unused_by=NOT_NEXT_CLICK)
    false_gap = Setting[str | None](
        None,
        "A click exactly this long after the one before may be back-dated, "
        "and is dropped unless its article is known to be available",
        unused_by=NOT_NEXT_CLICK,
        shown="`30s` on Globo under `news` and on the frozen track",
    )
    false_gap_in = Setting(
        "all",
        "Whether such clicks are dropped everywhere, or from training alone, which keeps the cases and candidates",
        choices=("all", "training"),
        unused_by=NOT_NEXT_CLICK,
        shown="`all`; `training` on Globo under `paper`",
    )
    train_fraction = Setting(
        1.0,
        "The latest share of training examples to keep, such as `1/64`. "
        "Models that count, and the head and tail, lose the earlier clicks too",
        least=0.000001,
        most=1,
        unused_by=RECBOLE,
    )
    sample_cases = Setting[int | None](
        None,
        "A fixed random sample of cases, for slow models. Not comparable with a full test",
        least=1,
        unused_by=RECBOLE,
        shown="All",
    )
