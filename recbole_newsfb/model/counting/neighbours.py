"""Scoring by other sessions that share an article with the request. `KnnRules` tells the methods apart."""

from typing import NamedTuple

import numpy as np

from recbole_newsfb.data.columns import NEVER, Stream
from recbole_newsfb.limits import MAX_SESSION
from recbole_newsfb.model.counting.compiled import kernel
from recbole_newsfb.model.counting.index import Index, SessionBatch, add_popularity, after, before, count_until, decay
from recbole_newsfb.model.counting.ring import back, click_at, held


class KnnRules(NamedTuple):
    """Each default leaves its step out. n is a neighbour, and n_i the number of sessions that have article i."""

    sample_size: int = NEVER  # only so many sessions are compared: those that last clicked a shared article
    neighbours: int = NEVER  # and so many of the most similar vote
    cosine: bool = False  # similarity is divided by sqrt(articles in n)
    time_scale: float = np.inf  # and multiplied by decay(milliseconds from n's last click to the index's latest)
    decay_floor: float = 0.0
    distance_scale: float = np.inf  # a vote falls by e for so many clicks away from n's last shared article
    idf_weight: float = 0.0  # a score is multiplied by 1 + idf_weight * ln(sessions / n_j)
    shrink: float = 0.0
    shared_power: float = 0.0  # a shared article's weight is divided by (n_i + shrink) ** shared_power
    scored_power: float = 0.0  # and a score by (n_j + shrink) ** scored_power


# The neighbours' articles lie one after another in an array of READ. A neighbour's `end` is where its own stop.
NEIGHBOUR = np.dtype([("end", "i8"), ("similarity", "f8"), ("vote", "f8")])
READ = np.dtype([("item", "i4"), ("distance", "i4")])  # the distance in clicks from the last shared article


@kernel
def neighbour_scores(
    index: Index,
    waiting: Stream,
    cursor: np.ndarray,
    batch: SessionBatch,
    weights: np.ndarray,
    votes: np.ndarray,
    rules: KnnRules,
    popularity_weight: float,
    scores: np.ndarray,
) -> np.ndarray:
    """Fill in `scores` [B, items]. `weights` and `votes` are [B, T]; an article read twice takes its later position.

    Similarity starts as the sum of `weights` over the shared articles. A neighbour gives each of its articles
    its similarity, times `votes` at the latest position that it shares.
    """
    size = len(index.sessions)
    position_of = np.full(size, -1, np.int32)
    # To take a neighbour's articles once each: the last neighbour that had each article. met[-1] counts neighbours.
    met = np.zeros(size + 1, np.int64)
    read, nearness = np.empty(1 << 12, READ), np.exp(-np.arange(MAX_SESSION) / rules.distance_scale)
    for row in range(len(scores)):
        count_until(index, waiting, cursor, batch.time[row])
        items, shares = batch.items[row], weights[row].copy()
        for position, item in enumerate(items):
            if item and index.sessions[item]:
                position_of[item] = position
                shares[position] /= (index.sessions[item] + rules.shrink) ** rules.shared_power
        found, read = _find_neighbours(
            index, items, batch.session[row], position_of, shares, votes[row], rules, met, read
        )
        _vote(found, read, rules.neighbours, nearness, scores[row])
        if rules.idf_weight or rules.scored_power:
            _weigh_by_rarity(index, rules, scores[row])
        add_popularity(index, scores[row], popularity_weight)
        for item in items:
            position_of[item] = -1
    return scores


@kernel
def _find_neighbours(
    index: Index,
    items: np.ndarray,
    own_session: int,
    position_of: np.ndarray,
    weights: np.ndarray,
    votes: np.ndarray,
    rules: KnnRules,
    met: np.ndarray,
    read: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """The latest sessions that share an article, with their similarities; and `read`, filled with their articles."""
    ring = index.ring
    # Each of the request's articles has a list of clicks, latest first. They are merged, and `heads` has their next.
    heads, lists, most = np.zeros(len(items), np.int64), 0, 0
    for position, item in enumerate(items):
        if position_of[item] == position:
            heads[lists] = held(ring, ring.last_on_item[item])
            lists, most = lists + 1, most + index.sessions[item]
    found = np.empty(min(most, rules.sample_size), NEIGHBOUR)
    count, end = 0, 0
    while count < len(found):
        latest = 0
        for other in range(1, lists):
            if heads[other] > heads[latest]:
                latest = other
        number = heads[latest]
        if not number:
            break
        shared = click_at(ring, number)
        heads[latest] = back(ring, number, shared["on_item"])
        last, later = number, after(ring, number)
        while later and position_of[click_at(ring, later)["item"]] < 0:
            last, later = later, after(ring, later)
        # Skip a session already met at a later shared click, the request's own, and one with a single click.
        if later or shared["session"] == own_session or (last == number and not before(ring, number)):
            continue
        met[-1] += 1
        needed = end + click_at(ring, last)["step"] + 1
        if needed > len(read):
            read = np.concatenate((read, np.empty(needed, READ)))
        total, start, latest_position, number = 0.0, end, 0, last
        while number:
            click = click_at(ring, number)
            item = click["item"]
            if met[item] != met[-1]:
                met[item], read[end]["item"], read[end]["distance"] = met[-1], item, abs(click["step"] - shared["step"])
                end += 1
                if position_of[item] >= 0:
                    total, latest_position = total + weights[position_of[item]], max(latest_position, position_of[item])
            number = before(ring, number)
        if rules.cosine:
            total /= np.sqrt(end - start)
        if rules.time_scale < np.inf:
            total *= decay(index.latest[0] - click_at(ring, last)["time"], rules.time_scale, rules.decay_floor)
        neighbour = found[count]
        neighbour["end"], neighbour["similarity"], neighbour["vote"] = end, total, total * votes[latest_position]
        count += 1
    return found[:count], read


@kernel
def _vote(found: np.ndarray, read: np.ndarray, voters: int, nearness: np.ndarray, scores: np.ndarray) -> None:
    """Add the votes of the most similar sessions. Among equals, the latest go first."""
    least, ties, start = 0.0, len(found), 0
    if len(found) > voters:
        similarity = found["similarity"].copy()
        least = np.partition(similarity, len(found) - voters)[len(found) - voters]
        ties = voters - int(np.count_nonzero(similarity > least))
    for neighbour in found:
        ties -= neighbour["similarity"] == least
        if neighbour["similarity"] > least or (neighbour["similarity"] == least and ties >= 0):
            for row in range(start, neighbour["end"]):
                scores[read[row]["item"]] += neighbour["vote"] * nearness[min(read[row]["distance"], len(nearness) - 1)]
        start = neighbour["end"]


@kernel
def _weigh_by_rarity(index: Index, rules: KnnRules, scores: np.ndarray) -> None:
    sessions, everyone = index.sessions, index.all_sessions[0]
    for item in range(len(scores)):
        if scores[item]:
            scores[item] *= 1 + rules.idf_weight * np.log(everyone / sessions[item])
            scores[item] /= (sessions[item] + rules.shrink) ** rules.scored_power
