"""A small neural network as the reranker."""

from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from lightrec.errors import require
from lightrec.rerankers.base import Reranker, Shortlists

_USERS_PER_STEP = 64


class MLP(Reranker):
    """A linear model plus one hidden layer, trained by a softmax over each shortlist (ListNet: Cao et al., 2007)."""

    def __init__(self, hidden: int = 32, steps: int = 300) -> None:
        """
        Args:
            hidden: The width of the hidden layer.
            steps: The number of optimiser steps, of 64 users each.
        """
        super().__init__()
        require(hidden > 0 and steps > 0, "hidden and steps must be 1 or more.")
        self.hidden, self.steps = hidden, steps

    def fit(self, shortlists: Shortlists) -> dict[str, Any]:
        features, gains, is_filler = shortlists
        size = features.shape[2]
        generator = torch.Generator().manual_seed(int(gains.argmax(1).sum()))  # repeatable, yet another in each fold
        weights = {
            "hidden": torch.randn(size, self.hidden, generator=generator) / size**0.5,
            "bias": torch.zeros(1, self.hidden),
            "output": torch.zeros(self.hidden, 1),
            "linear": 0.5 * torch.eye(size, 1),  # so that it starts from the first stage's own order
        }
        weights = {name: weight.to(features.device).requires_grad_() for name, weight in weights.items()}
        spread, mean = torch.std_mean(features[~is_filler], dim=0)
        state = weights | {"mean": mean, "spread": spread.clamp(min=1e-3)}
        optimizer = torch.optim.AdamW(weights.values(), lr=0.01, weight_decay=0.1, fused=features.is_cpu or None)
        schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1.0, 0.0, self.steps)
        with torch.enable_grad():
            for rows in torch.randint(len(features), (self.steps, _USERS_PER_STEP), generator=generator):
                scores = self.predictor(state)(features[rows]).masked_fill(is_filler[rows], -1e4)
                optimizer.zero_grad()
                (-gains[rows] * F.log_softmax(scores, dim=1)).sum(1).mean().backward()
                optimizer.step()
                schedule.step()
        # A value that hardly varied here, such as a count of refunds, must not decide a list when it does.
        state["bounds"] = torch.stack(features[~is_filler].aminmax(dim=0))
        return {name: tensor.detach() for name, tensor in state.items()}

    def predictor(self, state: dict[str, Any]) -> Callable[[Tensor], Tensor]:
        state = {name: tensor.to(self.graph.edges.device) for name, tensor in state.items()}
        # Standardising the features is folded into the weights, which are far fewer.
        hidden, linear = (state[name] / state["spread"][:, None] for name in ("hidden", "linear"))
        bias, offset = state["bias"] - state["mean"] @ hidden, -state["mean"] @ linear

        def predict(features: Tensor) -> Tensor:
            rows = features.flatten(0, 1)
            rows = rows.clamp(*state["bounds"]) if "bounds" in state else rows
            layer = torch.addmm(bias, rows, hidden).relu_()
            return torch.addmm(torch.addmm(offset, rows, linear), layer, state["output"]).view(features.shape[:2])

        return predict
