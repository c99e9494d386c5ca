"""From scores to lists: what is left out, the top K, and the strengths for diversity and the long tail."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from recbole_newsfb.data.dataset import CatalogueDataset
from recbole_newsfb.errors import InputError
from recbole_newsfb.model.news_recommender import tail_items, training_counts

NAN_SCORE = "The model gave a score of NaN. Lower its learning_rate, or check its settings."
GROUP = 16
POOL = 10  # a list of K is chosen from the best POOL * K


def mask_non_candidates(
    scores: Tensor, available_at: np.ndarray | None, times: np.ndarray, read: Tensor | None
) -> None:
    """Give -inf to the padding, to items not available at each row's time, and to its `read` [B, T] items."""
    scores[:, 0] = -torch.inf
    if read is not None:
        scores.scatter_(1, read, -torch.inf)
    if available_at is not None and (doubtful := available_at[1:] > times.min()).any():
        first = int(doubtful.argmax()) + 1  # items come roughly in the order in which they became available
        since, now = (torch.from_numpy(column).to(scores.device) for column in (available_at[first:], times))
        scores[:, first:].masked_fill_(since > now[:, None], -torch.inf)


def top(scores: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """As torch.topk, but several times quicker on a CPU: the top k lie in the k groups with the best maxima."""
    groups = scores.shape[1] // GROUP
    if groups <= 4 * k or scores.is_cuda:
        values, items = scores.topk(min(k, scores.shape[1]))
        return F.pad(values, (0, k - items.shape[1]), value=-torch.inf), F.pad(items, (0, k - items.shape[1]))
    maxima = scores[:, : groups * GROUP].unflatten(1, (GROUP, groups)).amax(dim=1)
    members = (top(maxima, k)[1][:, :, None] + torch.arange(GROUP) * groups).flatten(1)
    rest = torch.arange(groups * GROUP, scores.shape[1]).expand(len(scores), -1)
    members = torch.cat([members, rest], dim=1)
    values, places = scores.gather(1, members).topk(k)
    return values, members.gather(1, places)


class ListMaker:
    """Makes lists of K. With both strengths at 0 they are simply the best-scored articles.

    Otherwise each place goes to the article with the highest
    score + long_tail * [it is tail] - diversity * (its greatest similarity to one already listed),
    with the scores of the pool scaled to run from 0 to 1.
    """

    def __init__(self, dataset: CatalogueDataset, k: int, diversity: float, long_tail: float) -> None:
        self.k, self.diversity, self.long_tail = k, diversity, long_tail
        device = dataset.config.device
        self.proportional = dataset.config.tail_proportion
        if self.proportional and (diversity or long_tail):
            raise InputError("tail_proportion decides the list alone. Set diversity and long_tail to 0.")
        if long_tail or self.proportional:
            self.tail = tail_items(training_counts(dataset), dataset.config.head_share).to(device)
        if diversity:
            features = [dataset.catalogue.feature(name) for name in ("category", "content")]
            if all(feature is None for feature in features):
                raise InputError("diversity needs categories, titles or content vectors. Set it to 0.")
            self.similarity = next(feature for feature in features if feature is not None).to(device)

    def __call__(self, scores: Tensor, read: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """Scores and items of each row's list, followed by runners-up. Item 0 fills a list that falls short.

        `read` is each row's session, [rows, T]. Only `tail_proportion` needs it.
        """
        adjusts = self.diversity or self.long_tail
        values, items = top(scores, self.k * POOL if adjusts else self.k + 1)
        if values.isnan().any():  # topk puts NaN first
            raise InputError(NAN_SCORE)
        if self.proportional:
            assert read is not None
            values, items = self._in_proportion(scores, read)
        items = items * (values > -torch.inf)
        if adjusts:
            order = self._order(values, items)
            values, items = values.gather(1, order), items.gather(1, order)
        return values, items

    def _in_proportion(self, scores: Tensor, read: Tensor) -> tuple[Tensor, Tensor]:
        """TailNet's hard variant: the head gets the share of the list that it has of the session."""
        head, tail = (top(scores.masked_fill(others, -torch.inf), self.k + 1) for others in (self.tail, ~self.tail))
        values, items = torch.cat([head[0], tail[0]], dim=1), torch.cat([head[1], tail[1]], dim=1)
        clicks, places = (read > 0).sum(dim=1, keepdim=True), torch.arange(self.k + 1, device=read.device)
        heads = (
            self.k * (clicks - self.tail[read].sum(dim=1, keepdim=True)) / clicks
        ).round()  # NaN for an empty session, which has no quota
        in_quota = torch.cat([places < heads, places < self.k - heads], dim=1) & (values > -torch.inf)
        by_score = values.argsort(dim=1, descending=True, stable=True)
        # If the head or the tail cannot fill its quota, the best of the rest do.
        order = in_quota.gather(1, by_score).byte().argsort(dim=1, descending=True, stable=True)
        order = by_score.gather(1, torch.cat([order[:, : self.k].sort().values, order[:, self.k :]], dim=1))
        return values.gather(1, order), items.gather(1, order)

    def _order(self, values: Tensor, items: Tensor) -> Tensor:
        real = items > 0
        least = values.masked_fill(~real, torch.inf).amin(dim=1, keepdim=True)
        gain = ((values - least) / (values[:, :1] - least).clamp(min=1e-12)).masked_fill(~real, -1e30).float()
        if self.long_tail:
            gain += self.long_tail * self.tail[items]
        if self.diversity:
            features, rows = self.similarity[items], torch.arange(len(items), device=items.device)
            similarity, places = torch.zeros_like(gain), torch.zeros_like(gain)
            for place in range(self.k):
                chosen = (gain - self.diversity * similarity).masked_fill(places > 0, -torch.inf).argmax(dim=1)
                places[rows, chosen] = self.k - place
                one = features[rows, chosen, None]
                alike = (features * one).sum(dim=-1) if features.dim() == 3 else (features == one) & (one > 0)
                similarity = torch.maximum(similarity, alike)
            gain = places
        return gain.argsort(dim=1, descending=True, stable=True)
