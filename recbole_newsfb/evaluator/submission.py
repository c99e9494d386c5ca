"""The ranks of each shown list, as the leaderboards of MIND and EB-NeRD take them."""

import zipfile
from collections.abc import Iterator
from logging import getLogger
from pathlib import Path

import numpy as np
from tqdm import tqdm

from recbole_newsfb.convert.layout import LEADERBOARDS
from recbole_newsfb.data.impressions import logged_impressions
from recbole_newsfb.evaluator.outcome import Outcome
from recbole_newsfb.files import whole_file

LINES_AT_ONCE = 10_000


def write_submission(outcome: Outcome, path: str | Path | None) -> Path:
    """A zip that holds the leaderboard's file, or under any other suffix that file's text. Returns its path."""
    manifest = outcome.dataset.fold.log.manifest
    name = LEADERBOARDS.get(manifest["source"], LEADERBOARDS["mind"])
    path = Path(path) if path else Path(name).with_suffix(".zip")
    with whole_file(path) as draft:
        if path.suffix.lower() == ".zip":
            with zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED) as archive, archive.open(name, "w") as entry:
                entry.writelines(_lines(outcome))
        else:
            with draft.open("wb") as file:
                file.writelines(_lines(outcome))
    if outcome.config.sample_cases or manifest.get("dropped_other", {}).get("shown_unlisted_article"):
        getLogger().warning("A leaderboard needs every list, whole. Leave out sample_cases and --drop-unlisted.")
    return path


def _lines(outcome: Outcome) -> Iterator[bytes]:
    """An impression's id and the rank of each article, both in the publisher's order."""
    publisher = logged_impressions(outcome.dataset.fold.log).publisher.take(outcome.dataset.requests.impression)
    order = np.argsort(publisher["position"].to_numpy(), kind="stable")
    ids = publisher["impression_id"].combine_chunks()
    for start in tqdm(range(0, len(order), LINES_AT_ONCE), "Writing ranks", leave=False, disable=None, delay=1):
        cases = order[start : start + LINES_AT_ONCE]
        rows = zip(ids.take(cases).to_pylist(), outcome.all.ranks[cases], strict=True)
        yield "".join(f"{name} {str(ranks.tolist()).replace(' ', '')}\n" for name, ranks in rows).encode()
