"""A learnt combiner: small networks that reorder the top of an ensemble's lists, from its scores and simple signals."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from lightrec.data.trends import half_lives
from lightrec.ops import SparseMatrix
from lightrec.ops.membership import EntrySet
from lightrec.ranking.ensemble import Candidates, EnsembleRanker
from lightrec.ranking.query import Query, in_chunks
from lightrec.ranking.rankers import Ranker
from lightrec.ranking.signals import signals

State = dict[str, Tensor]

_SHORTLIST = 200
_FOLDS = 4  # a network for each, which never saw that fold's validation edges
_HIDDEN = 32
_LEAST_USERS = 100  # with a hit on their shortlist
_STEPS, _USERS_PER_STEP = 300, 64


class Combiner(nn.Module):
    """Puts the networks' weights in checkpoints. There are none until a fit has shown them to help."""

    state: State | None = None

    def get_extra_state(self) -> State | None:
        return self.state

    def set_extra_state(self, state: State | None) -> None:
        self.state = state


class CombinedRanker(EnsembleRanker):
    """The shortlisted items swap the ensemble's scores among themselves, and all others keep theirs."""

    def __init__(self, rankers: Sequence[Ranker], weights: Sequence[float], state: State) -> None:
        super().__init__(rankers, weights)
        self.state = state

    def answer(self, query: Query) -> Tensor:
        state = {name: tensor.to(query.users.device) for name, tensor in self.state.items()}
        scores, items, inputs = _shortlist(self, query, state["half_lives"].tolist())
        by_fold = _predict(state, inputs.expand(_FOLDS, *inputs.shape))
        merits = _out_of_fold(by_fold, query.users) if query.is_validation else by_fold.mean(0)
        order = merits.masked_fill_(items < 0, -torch.inf).argsort(dim=1, descending=True, stable=True)
        rows, places = (items >= 0).nonzero().T
        scores[rows, items.gather(1, order)[rows, places]] = scores[rows, items[rows, places]]
        return scores


def fit_combiner(ensemble: EnsembleRanker, query: Query, held_out: SparseMatrix) -> tuple[State | None, float]:
    """The networks' weights and their gain in nDCG@100 on users whom they did not learn from. None if there is none."""
    spans = half_lives(query.known)[2::2]
    with torch.no_grad():
        chunks = (_shortlist(ensemble, chunk, spans)[1:] for chunk in in_chunks(query))
        items, inputs = map(torch.cat, zip(*chunks, strict=True))
    is_hit = EntrySet(held_out.entries()).contains(query.users[:, None], items.clamp(min=0)) & (items >= 0)
    counts = held_out.row_lengths()[query.users]
    folds = [(is_hit.any(1) & (query.users % _FOLDS != fold)).nonzero()[:, 0] for fold in range(_FOLDS)]
    if min(map(len, folds)) < _LEAST_USERS:
        return None, 0.0
    state = _trained(inputs, is_hit / counts[:, None], items < 0, folds) | {"half_lives": torch.tensor(spans)}
    by_fold = torch.cat([_predict(state, some.expand(_FOLDS, *some.shape)) for some in inputs.split(256)], dim=1)
    rivals = torch.stack([inputs[:, :, 0], _out_of_fold(by_fold, query.users)], dim=2)
    before, after = map(Candidates(rivals, items < 0, is_hit, counts).ndcg, torch.eye(2, device=items.device))
    return (state if after > before else None), after - before


def _shortlist(ensemble: EnsembleRanker, query: Query, spans: list[float]) -> tuple[Tensor, Tensor, Tensor]:
    """The ensemble's scores (m, items), its best items (m, n), and their inputs (m, n, f), the first minus log rank."""
    scores, items, of_parts = ensemble.shortlist(query, _SHORTLIST)
    ranks = -torch.arange(2, items.shape[1] + 2, device=items.device).log().expand_as(items)
    own = torch.stack([ranks, scores.gather(1, items.clamp(min=0)).asinh()], dim=2)
    return scores, items, torch.cat([own, of_parts.asinh(), signals(query, items.clamp(min=0), spans)], dim=2)


def _predict(state: State, inputs: Tensor) -> Tensor:
    """Each fold's network on its own inputs: (folds, m, n, f) to (folds, m, n)."""
    standard = ((inputs - state["mean"]) / state["spread"]).flatten(1, 2)
    hidden = torch.baddbmm(state["bias"], standard, state["hidden"]).relu_()
    return torch.baddbmm(standard @ state["linear"], hidden, state["output"]).view(inputs.shape[:3])


def _out_of_fold(by_fold: Tensor, users: Tensor) -> Tensor:
    return by_fold[users % _FOLDS, torch.arange(len(users), device=users.device)]


def _trained(inputs: Tensor, gains: Tensor, is_filler: Tensor, folds: list[Tensor]) -> State:
    """By a softmax over each user's shortlist (ListNet: Cao et al., 2007), starting from the ensemble's own order."""
    generator, size = torch.Generator().manual_seed(0), inputs.shape[2]
    weights = {
        "hidden": torch.randn(_FOLDS, size, _HIDDEN, generator=generator) / size**0.5,
        "bias": torch.zeros(_FOLDS, 1, _HIDDEN),
        "output": torch.zeros(_FOLDS, _HIDDEN, 1),
        "linear": 0.5 * torch.eye(size, 1).repeat(_FOLDS, 1, 1),
    }
    weights = {name: weight.to(inputs.device).requires_grad_() for name, weight in weights.items()}
    spread, mean = torch.std_mean(inputs[~is_filler], dim=0)
    state = weights | {"mean": mean, "spread": spread.clamp(min=1e-3)}
    optimizer = torch.optim.AdamW(weights.values(), lr=0.01, weight_decay=0.1)
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1.0, 0.0, _STEPS)
    with torch.enable_grad():
        for _ in range(_STEPS):
            rows = torch.stack([of[torch.randint(len(of), (_USERS_PER_STEP,), generator=generator)] for of in folds])
            log_chances = F.log_softmax(_predict(state, inputs[rows]).masked_fill(is_filler[rows], -1e4), dim=2)
            optimizer.zero_grad()
            (-gains[rows] * log_chances).sum(2).mean().backward()
            optimizer.step()
            schedule.step()
    return {name: tensor.detach() for name, tensor in state.items()}
