"""RecBole's `full_sort_scores`, and so its `full_sort_topk`, under a protocol."""

from typing import Any

import numpy as np
import torch
from recbole.utils.case_study import full_sort_scores as recbole_scores

from recbole_newsfb.data.dataset import NewsDataset
from recbole_newsfb.errors import InputError
from recbole_newsfb.evaluator.lists import mask_non_candidates
from recbole_newsfb.evaluator.scoring import Scorer


@torch.no_grad()
def full_sort_scores(uid_series: Any, model: Any, test_data: Any, device: Any = None) -> torch.Tensor:
    """[cases, items]: each case of the given sessions or readers, with -inf for what is no candidate."""
    dataset = test_data.dataset
    if not isinstance(dataset, NewsDataset):
        return recbole_scores(uid_series, model, test_data, device)
    config = dataset.config
    if config.track == "live":
        raise InputError("On the live track a score needs the whole replay. Take the lists from cases_file.")
    requests = dataset.requests[np.concatenate([_cases_of(int(user), dataset) for user in uid_series])]
    scores = torch.empty((len(requests), dataset.item_num), device=config.device)
    for rows, some in Scorer(model.eval(), dataset).catalogue(dataset.gather(requests)):
        scores[rows] = some.float()
    available_at = dataset.catalogue.available_at if config.candidates == "out" else None
    read = torch.tensor(dataset.read(requests).padded(), device=scores.device).long()
    mask_non_candidates(scores, available_at, requests.time, None if config.repeats else read)
    return scores.to(device or "cpu")


def _cases_of(user: int, dataset: NewsDataset) -> np.ndarray:
    by_reader = dataset.config.user == "reader"
    owners = dataset.requests.reader if by_reader else dataset.requests.session + dataset.user_num
    if not (owners == user).any():
        raise InputError(
            f"User {user} has no case in this split. Give dataset.token2id(dataset.uid_field, ids) of "
            f"{'readers' if by_reader else 'sessions'} that have one, or take all lists from cases_file."
        )
    return np.flatnonzero(owners == user)
