"""A softmax's denominator over a whole table, in bounded memory."""

import math
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from lightrec.ops.topk import inner_products

_SCORES_PER_CHUNK = 2**22


def mean_log_sum_exp(queries: Tensor, keys: Tensor) -> Tensor:
    """The mean over `queries` (m, d) of ln sum exp(query . key) over all `keys` (n, d), with gradients."""
    with torch.autocast(queries.device.type, enabled=False):
        return _MeanLogSumExp.apply(queries, keys)


def grouped_contrast(queries: Tensor, keys: Tensor, weights: Tensor, group_size: int) -> Tensor:
    """The weighted mean cross-entropy of each query's own key among all `keys`, both (n, d).

    Rows are dealt into random groups, and a group's other keys stand for all the others. Rows left over sit out.
    """
    count, size = len(keys), min(group_size, len(keys))
    groups = torch.randperm(count, device=keys.device)[: count - count % size].view(-1, size)
    scores = F.embedding(groups, queries) @ F.embedding(groups, keys).mT
    scores.diagonal(0, 1, 2).sub_(math.log(max(count - 1, 1) / max(size - 1, 1)))
    own = torch.arange(size, device=keys.device).repeat(len(groups))
    weights = weights[groups].flatten()
    return (F.cross_entropy(scores.flatten(0, 1), own, reduction="none") * weights).sum() / weights.sum().clamp(min=1)


class _MeanLogSumExp(torch.autograd.Function):
    """The result is one number, so its gradients can be finished while each chunk of scores is at hand."""

    @staticmethod
    def forward(ctx: Any, queries: Tensor, keys: Tensor) -> Tensor:
        total, for_queries, for_keys = queries.new_zeros(()), [], torch.zeros_like(keys)
        for chunk in queries.split(max(_SCORES_PER_CHUNK // len(keys), 64)):
            scores = inner_products(chunk, keys)
            largest = scores.amax(1, keepdim=True)
            sums = scores.sub_(largest).exp_().sum(1, keepdim=True)
            total += (largest + sums.log()).sum()
            for_queries.append(scores @ keys / sums)
            for_keys.addmm_(scores.T, chunk / sums)
        ctx.save_for_backward(torch.cat(for_queries), for_keys)
        return total / len(queries)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor]:
        for_queries, for_keys = ctx.saved_tensors
        scale = gradient / len(for_queries)
        return for_queries * scale, for_keys * scale
