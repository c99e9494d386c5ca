"""The features that compare vectors: the learned ones of taste.py, and the articles' content."""

import numpy as np

from recbole_newsfb.model.cartrend.arrays import clear
from recbole_newsfb.model.cartrend.pool import Request
from recbole_newsfb.model.cartrend.taste import CONTEXT_WEIGHT, TASTE_CLICKS, Learning, Taste, add_read, add_row, dot
from recbole_newsfb.model.counting.compiled import inlined, subroutine

Array = np.ndarray
COMPARED_CLICKS = 50  # the session's latest clicks whose content is compared with a candidate's, one by one
TRENDING_CONTENT = 100  # so many trending articles stand for what everyone reads


@subroutine
def taste_likeness(
    taste: Taste, rules: Learning, request: Request, items: Array, rows: Array, overall: np.void, scratch: Array
) -> None:
    read, appeal, last = taste.read, taste.appeal, request.last
    session, history = request.items[-TASTE_CLICKS:], request.history[:TASTE_CLICKS]
    for row in range(len(scratch)):
        clear(scratch[row])
    of_session, of_history, of_context, of_latest, like_session = (
        scratch[0],
        scratch[1],
        scratch[2],
        scratch[3],
        scratch[4],
    )
    clicks = min(len(session) + len(history), TASTE_CLICKS)
    for steps_back in range(len(session) + len(history)):
        own = steps_back < len(session)
        item = session[len(session) - 1 - steps_back] if own else history[steps_back - len(session)]
        add_read(
            of_session if own else of_history, taste, rules, item, 1 / np.sqrt(len(session) if own else len(history))
        )
        if steps_back < clicks:
            add_read(of_latest, taste, rules, item, rules.weights[clicks, steps_back])
            add_row(like_session, appeal, item, 1 / (1 + steps_back) / (_norm(appeal, item) + 0.2))
    for field in range(len(request.context)):
        add_row(of_context, taste.context, request.context[field], CONTEXT_WEIGHT)
    last_norm, session_norm = _norm(appeal, last), _norm(scratch, 4)
    overall["session_focus"] = 10 * session_norm
    for index in range(len(items)):
        row, item = rows[index], items[index]
        norm = _norm(appeal, item)
        row["session_taste"] = _from_logit(dot(of_session, appeal, item))
        row["history_taste"] = _from_logit(dot(of_history, appeal, item))
        row["context_taste"] = _from_logit(dot(of_context, appeal, item))
        row["latest_taste"] = _from_logit(dot(of_latest, appeal, item))
        row["last_taste"] = _from_logit(dot(read[last], appeal, item))
        row["taste_for_last"] = _from_logit(dot(appeal[last], read, item))
        row["taste_like_last"] = _from_logit(4 * dot(appeal[last], appeal, item) / (last_norm * norm + 0.05))
        row["taste_like_session"] = _from_logit(4 * dot(like_session, appeal, item) / (session_norm * norm + 0.05))


@subroutine
def content_likeness(
    content: Array, trending: Array, request: Request, items: Array, rows: Array, scratch: Array
) -> None:
    session = request.items[-COMPARED_CLICKS:]
    _direction(content, session, scratch[0])
    _direction(content, session[-3:], scratch[1])
    _direction(content, request.history, scratch[2])
    _direction(content, trending[:TRENDING_CONTENT], scratch[3])
    for index in range(len(items)):
        row, vector = rows[index], content[items[index]]
        row["content_like_session"] = _from_logit(10 * _inner(vector, scratch[0]))
        row["content_like_latest"] = _from_logit(10 * _inner(vector, scratch[1]))
        row["content_like_history"] = _from_logit(10 * _inner(vector, scratch[2]))
        row["content_like_trending"] = _from_logit(10 * _inner(vector, scratch[3]))
        closest, squares = 0.0, 0.0
        for place in range(len(session)):
            cosine = max(_inner(vector, content[session[place]]), 0.0)
            closest, squares = max(closest, cosine), squares + cosine * cosine / len(session)
        row["content_like_closest"] = _from_logit(10 * closest)
        row["content_like_some"] = _from_logit(20 * np.sqrt(squares))


@subroutine
def _direction(content: Array, read: Array, mean: Array) -> None:
    """Fill in the mean vector of some articles, scaled to length 1."""
    clear(mean)
    for place in range(len(read)):
        for dim in range(content.shape[1]):
            mean[dim] += content[read[place], dim]
    scale = 1 / np.sqrt(_inner(mean, mean) + 1e-12)
    for dim in range(len(mean)):
        mean[dim] *= scale


@subroutine
def _inner(vector: Array, other: Array) -> float:
    total = np.float32(0)
    for dim in range(len(vector)):
        total += vector[dim] * other[dim]
    return np.float64(total)


@inlined
def _norm(table: Array, row: int) -> float:
    return np.sqrt(dot(table[row], table, row))


@inlined
def _from_logit(logit: float) -> float:
    """A positive value whose log(1 + value) is close to linear in the logit."""
    return np.exp(np.float32(min(max(logit, -10.0), 10.0) / 2 + 6))
