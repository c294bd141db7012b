import torch
from torch import Tensor

from lightrec.metrics.base import Metric, RankedLists
from lightrec.ops.precision import precise


class MAP(Metric):
    """Mean average precision: the precisions at the hits' ranks, over the most hits that there could be."""

    label = "map"

    def forward(self, lists: RankedLists) -> Tensor:
        hits, k = precise(lists.hits), lists.hits.shape[1]
        precisions = hits.cumsum(1) / torch.arange(1, k + 1, device=hits.device)
        return (precisions * hits).sum(1) / lists.held_out_counts.clamp(max=k)
