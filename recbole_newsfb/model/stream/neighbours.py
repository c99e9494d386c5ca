"""Scoring by other sessions that share an article with the request. `Rules` tells the methods apart."""

from typing import NamedTuple

import numpy as np

from recbole_newsfb.data.columns import NEVER, Stream
from recbole_newsfb.model.stream.compiled import kernel
from recbole_newsfb.model.stream.index import Asked, Index, add_popularity, after, before, count_until, decay
from recbole_newsfb.model.stream.ring import Ring, back, click_at, held


class Rules(NamedTuple):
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


NEIGHBOUR = np.dtype([("last", "i8"), ("step", "i8"), ("vote", "f8")])  # step: of its last shared click


@kernel
def neighbour_scores(
    index: Index,
    waiting: Stream,
    cursor: np.ndarray,
    asked: Asked,
    weights: np.ndarray,
    votes: np.ndarray,
    rules: Rules,
    popularity_weight: float,
) -> np.ndarray:
    """[B, items]. `weights` and `votes` are [B, T], and an article that was read twice takes its later place.

    Similarity starts as the sum of `weights` over the shared articles. A neighbour gives each of its articles
    its similarity, times `votes` at the latest place that it shares.
    """
    size = len(index.sessions)
    scores = np.zeros((len(asked.time), size), np.float32)
    place_of = np.full(size, -1, np.int32)
    met = np.zeros(size + 1, np.int64)  # the walk that last met each article; the extra place counts the walks
    for row in range(len(scores)):
        count_until(index, waiting, cursor, asked.time[row])
        items, shares = asked.items[row], weights[row].copy()
        for place, item in enumerate(items):
            if item and index.sessions[item]:
                place_of[item] = place
                shares[place] /= (index.sessions[item] + rules.shrink) ** rules.shared_power
        found, similarity = _compare(index, items, asked.session[row], place_of, shares, votes[row], rules, met)
        least, ties = 0.0, len(found)
        if len(found) > rules.neighbours:
            least = np.partition(similarity, len(found) - rules.neighbours)[len(found) - rules.neighbours]
            ties = rules.neighbours - int(np.count_nonzero(similarity > least))
        _vote(index.ring, found, similarity, least, ties, np.exp(-1 / rules.distance_scale), met, scores[row])
        if rules.idf_weight or rules.scored_power:
            _weigh_by_rarity(index, rules, scores[row])
        add_popularity(index, scores[row], popularity_weight)
        for item in items:
            place_of[item] = -1
    return scores


@kernel
def _compare(
    index: Index,
    items: np.ndarray,
    own: int,
    place_of: np.ndarray,
    weights: np.ndarray,
    votes: np.ndarray,
    rules: Rules,
    met: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """The sample of sessions, latest first, and their similarities."""
    ring = index.ring
    heads, lists, most = np.zeros(len(items), np.int64), 0, 0  # the next click to visit on each article
    for place, item in enumerate(items):
        if place_of[item] == place:
            heads[lists] = held(ring, ring.last_on_item[item])
            lists, most = lists + 1, most + index.sessions[item]
    found = np.empty(min(most, rules.sample_size), NEIGHBOUR)
    similarity, count = np.empty(len(found)), 0
    while count < len(found):
        turn = 0
        for other in range(1, lists):
            if heads[other] > heads[turn]:
                turn = other
        number = heads[turn]
        if not number:
            break
        shared = click_at(ring, number)
        heads[turn] = back(ring, number, shared["on_item"])
        last, later = number, after(ring, number)
        while later and place_of[click_at(ring, later)["item"]] < 0:
            last, later = later, after(ring, later)
        # A session with a later shared click has had its turn, and one of a single click has nothing to offer.
        if later or shared["session"] == own or (last == number and not before(ring, number)):
            continue
        met[-1] += 1
        total, length, latest_place, number = 0.0, 0, 0, last
        while number:
            item = click_at(ring, number)["item"]
            if met[item] != met[-1]:
                met[item], length = met[-1], length + 1
                if place_of[item] >= 0:
                    total, latest_place = total + weights[place_of[item]], max(latest_place, place_of[item])
            number = before(ring, number)
        if rules.cosine:
            total /= np.sqrt(length)
        if rules.time_scale < np.inf:
            total *= decay(index.latest[0] - click_at(ring, last)["time"], rules.time_scale, rules.decay_floor)
        neighbour = found[count]
        neighbour["last"], neighbour["step"], neighbour["vote"] = last, shared["step"], total * votes[latest_place]
        similarity[count] = total
        count += 1
    return found[:count], similarity[:count]


@kernel
def _vote(
    ring: Ring,
    found: np.ndarray,
    similarity: np.ndarray,
    least: float,
    ties: int,
    per_step: float,
    met: np.ndarray,
    scores: np.ndarray,
) -> None:
    """Add the votes of the sessions more similar than `least`, and of the latest `ties` that equal it."""
    for rank in range(len(found)):
        ties -= similarity[rank] == least
        if similarity[rank] < least or (similarity[rank] == least and ties < 0):
            continue
        met[-1] += 1
        neighbour = found[rank]
        number = neighbour["last"]
        while number:
            click = click_at(ring, number)
            if met[click["item"]] != met[-1]:
                met[click["item"]] = met[-1]
                scores[click["item"]] += neighbour["vote"] * per_step ** abs(click["step"] - neighbour["step"])
            number = before(ring, number)


@kernel
def _weigh_by_rarity(index: Index, rules: Rules, scores: np.ndarray) -> None:
    sessions, everyone = index.sessions, index.all_sessions[0]
    for item in range(len(scores)):
        if scores[item]:
            scores[item] *= 1 + rules.idf_weight * np.log(everyone / sessions[item])
            scores[item] /= (sessions[item] + rules.shrink) ** rules.scored_power
