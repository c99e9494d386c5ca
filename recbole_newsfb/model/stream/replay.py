"""Replaying requests against the click stream, to describe each with the counts as they stood at the time."""

from typing import Any, NamedTuple

import numpy as np

from recbole_newsfb.data.columns import Stream
from recbole_newsfb.model.stream.candidates import Request, fill_pool, new_pool, shortlist
from recbole_newsfb.model.stream.compiled import kernel
from recbole_newsfb.model.stream.figures import write_figures
from recbole_newsfb.model.stream.layout import CANDIDATE_FIGURES, REQUEST_FIGURES
from recbole_newsfb.model.stream.trend import Site, TrendCounters, Trends, count_until


class Requests(NamedTuple):
    time: np.ndarray
    known_until: np.ndarray  # the counts take in the clicks before this time; in rising order
    items: np.ndarray  # [B, T]
    context: np.ndarray
    reader: np.ndarray

    @classmethod
    def of(cls, batch: Any, item_list_field: str) -> "Requests":
        names = ("request_time", "request_time", item_list_field, "context", "reader_key")
        return cls(*(np.ascontiguousarray(batch[name].cpu().numpy()) for name in names))


class Figures(NamedTuple):
    items: np.ndarray  # [B, C] the candidates; 0 pads
    of_candidates: np.ndarray  # [B, C, CANDIDATE_FIGURES]
    of_request: np.ndarray  # [B, REQUEST_FIGURES]
    stands_for: np.ndarray  # [B, C] how many candidates each one was drawn from


def figures_of(
    counters: TrendCounters,
    requests: Requests,
    items: np.ndarray,
    shortlisted: int,
    repeats: bool,
    chances: np.ndarray | None = None,
) -> Figures:
    """Describe the [B, C] `items`, having first filled them with each request's shortlist unless `shortlisted` is 0.

    For training, `chances` [B] are uniform draws. Place 0 then holds the target, or 0 afterwards if it missed the
    shortlist, and the other places get a sample of the shortlist.
    """
    shapes = [(*items.shape, CANDIDATE_FIGURES), (len(items), REQUEST_FIGURES)]
    of_candidates, of_request = (np.zeros(shape, np.float32) for shape in shapes)
    figures = Figures(items, of_candidates, of_request, np.ones(items.shape, np.float32))
    stream = counters.state, counters.site, counters.waiting, counters.cursor
    _replay(*stream, requests, figures, shortlisted, bool(repeats), np.zeros(0) if chances is None else chances)
    return figures


@kernel
def _replay(
    state: Trends,
    site: Site,
    waiting: Stream,
    cursor: np.ndarray,
    requests: Requests,
    out: Figures,
    shortlisted: int,
    repeats: bool,
    chances: np.ndarray,
) -> None:
    pool = new_pool(len(site.category), len(state.in_category))
    for row, time in enumerate(requests.time):
        count_until(state, site, waiting, cursor, requests.known_until[row])
        session = requests.items[row]
        request = Request(time, session[session > 0], requests.context[row], requests.reader[row])
        fill_pool(pool, state, site, request)
        items = out.items[row]
        if shortlisted:
            best = shortlist(pool, state, site, request, repeats, shortlisted)
            if len(chances):
                _sample(best, items, out.stands_for[row], chances[row])
            else:
                for place, item in enumerate(best):
                    items[place] = item
        write_figures(pool, state, site, request, items, out.of_candidates[row], out.of_request[row])


@kernel
def _sample(best: np.ndarray, items: np.ndarray, stands_for: np.ndarray, chance: float) -> None:
    """The best few rivals, then one from each of a series of ever wider bands."""
    rivals = best[best != items[0]]
    if len(rivals) == len(best):
        items[0] = 0
        return
    start, places = 0, len(items) - 1
    for place in range(min(places, len(rivals))):
        stop = max(start + 1, round(len(rivals) ** ((place + 1) / places)))
        items[place + 1], stands_for[place + 1] = rivals[start + int(chance * (stop - start))], stop - start
        start, chance = stop, (chance + 0.6180339887) % 1
