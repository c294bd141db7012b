"""A softmax's denominator over a whole table, in bounded memory."""

from typing import Any

import torch
from torch import Tensor

from lightrec.ops.topk import inner_products

_SCORES_PER_CHUNK = 2**22


def mean_log_sum_exp(queries: Tensor, keys: Tensor) -> Tensor:
    """The mean over `queries` (m, d) of ln sum exp(query . key) over all `keys` (n, d), with gradients."""
    with torch.autocast(queries.device.type, enabled=False):
        return _MeanLogSumExp.apply(queries, keys)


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
