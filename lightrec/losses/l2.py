"""The things that papers call "L2 regularisation". A strength does not carry from one to another."""

from typing import Literal

import torch
from torch import Tensor

from lightrec.embeddings import take
from lightrec.ops.pairs import sum_of_squares
from lightrec.step import Step

L2Kind = Literal["table", "output", "unsquared"]


def l2_penalty(step: Step, kind: L2Kind) -> Tensor:
    """The penalty at strength 1, on the batch's rows, each counted as often as it occurs."""
    size, table = len(step.users), step.embeddings.vectors if kind == "output" else step.embeddings.initial
    places = step.embeddings.places(step.nodes)
    share = 1 / step.negative_scores.shape[1] if step.negatives.l2_averaged else 1
    if kind == "unsquared":
        users, positives, negatives = take(table, places).tensor_split([size, 2 * size])
        return torch.stack([users.norm(), positives.norm(), share**0.5 * negatives.norm()]).sum() / size
    if share == 1:
        return sum_of_squares(table, places) / (2 * size)
    weights = torch.where(torch.arange(len(places), device=places.device) < 2 * size, 1.0, share)
    return sum_of_squares(table, places, weights) / (2 * size)
