"""A made-up newsroom's log, with the faults that real ones have."""

import numpy as np
import pandas as pd

T0, MINUTE, HOUR, DAY = 1_700_006_400_000, 60_000, 3_600_000, 86_400_000
COLUMNS = {"article_id": "Page", "time": "When", "session_id": "Visit", "reader_id": "User"}


def url(number):
    return f"https://news.example/{number}"


def articles_of(rng, count=45, days=3):
    """The last two are drafts, and a few are published after the log's end."""
    published = np.sort(rng.integers(T0 - DAY, T0 + (days + 0.3) * DAY, count)).astype(float)
    published[:8], published[-2:] = T0 - DAY, np.nan
    table = {"Page": map(url, range(count)), "published": published, "category": rng.choice(list("abcd"), count)}
    return pd.DataFrame(table)


def untidy_clicks(rng, articles, visits=330, days=3):
    """In time order. No two rows share a time, unless they are one row sent twice."""
    rows = []
    for visit, start in enumerate(np.sort(rng.integers(T0, T0 + days * DAY, visits))):
        out = np.flatnonzero(articles["published"] < start)[-14:]
        user = f"u{rng.integers(60)}" if rng.random() < 0.8 else "(not set)"
        name = f"v{visit}" if user == "(not set)" or rng.random() < 0.85 else "NULL"
        if user != "(not set)" and rows and rows[-1][1] != "(not set)" and rng.random() < 0.15:
            name, user, start = rows[-1][0], f"stranger{visit}", rows[-1][3] - 20_001
        time, pages = start, []
        for _ in range(rng.integers(1, 8)):
            usual = [url(rng.choice(out))] * 6
            odd = ["https://news.example/", url(rng.integers(len(articles))), *pages[-1:], *pages[:1]]
            pages.append(rng.choice(usual + odd))
            tracked = pages[-1] + rng.choice(["", "", "?utm_source=mail", "?ref=front#top"])
            row = name, user, tracked, time, rng.choice(["phone", "Phone", "desktop."]), rng.integers(1, 200)
            rows += [row] * (1 + (rng.random() < 0.05))
            time += rng.integers(2_000, 40 * MINUTE if rng.random() < 0.15 else 3 * MINUTE)
    clicks = pd.DataFrame(rows, columns=["Visit", "User", "Page", "When", "Device", "dwell"])
    return clicks.sort_values("When", kind="stable", ignore_index=True)


def tidy_clicks(sessions=300):
    """Sessions of four clicks over three days, on the articles 0 to 39."""
    starts = np.random.default_rng(0).integers(40, size=sessions)
    rows = [(f"s{s}", str((a + k) % 40), T0 + 864_000 * s + 60_000 * k) for s, a in enumerate(starts) for k in range(4)]
    return pd.DataFrame(rows, columns=["session_id", "article_id", "time"])


def crowd(article, time, count=3, name=None):
    """So many sessions read an article, a second apart."""
    sessions = [f"{name or article}-{time}-{number}" for number in range(count)]
    return pd.DataFrame({"session_id": sessions, "article_id": article, "time": time + 1000 * np.arange(count)})


def latest(model):
    return model.latest.value // 10**6
