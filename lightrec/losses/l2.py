"""The things that papers call "L2 regularisation". A strength does not carry from one to another."""

from typing import Literal

import torch
from torch import Tensor

from lightrec.step import Step

L2Kind = Literal["table", "output", "unsquared"]


def l2_penalty(step: Step, kind: L2Kind) -> Tensor:
    """The penalty at strength 1, on the batch's rows, each counted as often as it occurs."""
    size, nodes = len(step.users), step.nodes
    embeddings = step.embeddings if kind == "output" else step.embeddings._of_initial()
    share = 1 / step.negative_scores.shape[1] if step.negatives.l2_averaged else 1
    if kind == "unsquared":
        users, positives, negatives = embeddings.nodes(nodes).tensor_split([size, 2 * size])
        return torch.stack([users.norm(), positives.norm(), share**0.5 * negatives.norm()]).sum() / size
    weights = None if share == 1 else torch.where(torch.arange(len(nodes), device=nodes.device) < 2 * size, 1.0, share)
    return embeddings._sum_of_squares(nodes, weights) / (2 * size)
