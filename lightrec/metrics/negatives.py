"""How hard, how useful and how false a step's negatives are. Nothing here feeds back into training."""

from contextlib import suppress

import torch
from torch import Tensor, nn

from lightrec.data.dataset import Dataset
from lightrec.ops.membership import EntrySet, contains_shared
from lightrec.step import Step

HARDNESS_BINS = 20

_STEPS_PER_EPOCH = 4
_ROWS = 1024
_NEGATIVES_PER_ROW = 16
_REFERENCE_ITEMS = 128
_NEGLIGIBLE_GRADIENT = 1e-3


class NegativeDiagnostics(nn.Module):
    """Measures a sample of the negatives, in a few steps of each epoch.

    - `sampler/hardness`: the share of the user's unseen items that a negative outscores; 0.5 for uniform ones.
    - `sampler/no_gradient`: the share whose gradient, undoing the loss's mean, is below 0.001.
    - `sampler/validation_positives`: the share that are validation edges of their user.

    `hardness_counts` adds up how many negatives fell in each of `HARDNESS_BINS` equal bins of hardness.
    """

    def __init__(self, dataset: Dataset) -> None:
        super().__init__()
        self.graph = dataset.graph
        validation = dataset.edges["validation"]
        self.validation = EntrySet(validation) if validation.numel() else None
        self.hardness_counts = torch.zeros(HARDNESS_BINS)

    def forward(self, step: Step, loss: Tensor, batch_index: int) -> dict[str, Tensor]:
        negatives, scores = step.negatives, step.negative_scores
        if batch_index % max(step.progress.steps_per_epoch // _STEPS_PER_EPOCH, 1) or not scores.numel():
            return {}
        measures = {"hardness": self._hardness(step)}
        if (gradient := _gradient(loss, scores)) is not None:
            measures["no_gradient"] = _sample(gradient).float().abs() < _NEGLIGIBLE_GRADIENT
        if self.validation is not None and negatives.items is not None:
            items = _sample(negatives.by_row(negatives.items[:, :_NEGATIVES_PER_ROW], len(step.users)))
            measures["validation_positives"] = self.validation.contains(step.users[:_ROWS, None], items)
        valid = (
            torch.ones_like(_sample(scores), dtype=torch.bool) if negatives.valid is None else _sample(negatives.valid)
        )
        self.hardness_counts += measures["hardness"][valid].float().cpu().histc(HARDNESS_BINS, 0, 1)
        return {f"sampler/{name}": values[valid].float().mean() for name, values in measures.items() if valid.any()}

    @torch.no_grad()
    def _hardness(self, step: Step) -> Tensor:
        users = step.users[:_ROWS]
        generator = torch.Generator().manual_seed(step.progress.step)  # training's own stream stays untouched
        items = torch.randint(self.graph.num_items, (_REFERENCE_ITEMS,), generator=generator).to(users.device)
        unseen = ~contains_shared(self.graph.matrix, users, items[None], len(users))
        reference = step.scorer.matrix(step.embeddings.users(users), step.embeddings.items(items))
        outscored = (_sample(step.negative_scores)[:, :, None] > reference[:, None]) & unseen[:, None]
        return outscored.sum(2) / unseen.sum(1, keepdim=True).clamp(min=1)


def _gradient(loss: Tensor, scores: Tensor) -> Tensor | None:
    """Of the loss times the number of scores, since that of the loss itself would round to 0 in float16.

    None if the loss works on the vectors instead, or is compiled, which allows only one backward pass.
    """
    with suppress(RuntimeError):
        return torch.autograd.grad(loss.float() * scores.numel(), scores, retain_graph=True, allow_unused=True)[0]
    return None


def _sample(values: Tensor) -> Tensor:
    """Batches are shuffled, so their first rows are a fair sample."""
    return values[:_ROWS, :_NEGATIVES_PER_ROW]
