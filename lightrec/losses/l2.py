"""The things that papers call "L2 regularisation". A strength does not carry from one to another."""

from typing import Literal

import torch
from torch import Tensor

from lightrec.embeddings import take
from lightrec.step import Step

L2Kind = Literal["table", "output", "unsquared"]


def l2_penalty(step: Step, kind: L2Kind) -> Tensor:
    """The penalty at strength 1, on the batch's rows, each counted as often as it occurs."""
    size, embeddings = len(step.users), step.embeddings
    looked_up = kind == "output" or embeddings.initial is embeddings.vectors
    rows = step.vectors if looked_up else take(embeddings.initial, step.nodes)
    if kind == "unsquared":
        return torch.stack([block.norm() for block in rows.tensor_split([size, 2 * size])]).sum() / size
    return rows.flatten().dot(rows.flatten()) / (2 * size)
