"""Scoring a chunk of users, and its exact top K."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from lightrec.errors import LightrecError

_BLOCK = 32
_FEWEST_QUERIES_FOR_CONVOLUTION = 16


def inner_products(queries: Tensor, keys: Tensor) -> Tensor:
    """`queries` (m, d) times the transpose of `keys` (n, d): (m, n)."""
    queries = queries.to(keys.dtype)
    is_one_row = len(queries) == 1 and keys.is_cpu and keys.dtype == torch.float32 and not torch.is_grad_enabled()
    if is_one_row and torch.get_num_threads() == 1:  # NumPy is faster than MKL, unless their idle threads compete
        return torch.from_numpy(keys.detach().numpy() @ queries.detach().numpy()[0])[None]
    if queries.device.type != "cpu" or len(queries) < _FEWEST_QUERIES_FOR_CONVOLUTION:
        return queries @ keys.T
    # As a 1x1 convolution the product runs in oneDNN, about twice as fast as MKL's on AMD processors.
    image = keys.contiguous()[None, None].permute(0, 3, 1, 2)
    return F.conv2d(image, queries[:, :, None, None])[0, :, 0]


def top_k(scores: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """The k best columns of each row of `scores` (m, n), and their float32 scores: both (m, min(k, n)).

    Ties go to the lower column. A score of -inf hides its column, and a slot left empty holds column -1.
    """
    scores = scores.float()
    num_rows, num_columns = scores.shape
    k = min(k, num_columns)
    if num_rows == 1 and scores.is_cpu:
        return _top_k_of_one_row(scores.detach().numpy()[0], k)
    columns = None
    if num_columns > 2 * k * _BLOCK:
        # Only the k blocks with the largest maxima, and the incomplete last block, can hold the top k.
        whole = num_columns - num_columns % _BLOCK
        blocks = _best_places(_block_maxima(scores[:, :whole]), k)
        in_blocks = (blocks[:, :, None] * _BLOCK + torch.arange(_BLOCK, device=scores.device)).flatten(1)
        columns = torch.cat([in_blocks, torch.arange(whole, num_columns).to(blocks).expand(num_rows, -1)], dim=1)
        scores = scores.gather(1, columns)
    places = _best_places(scores, k)
    best, order = scores.gather(1, places).sort(dim=1, descending=True, stable=True)
    places = places.gather(1, order)
    return (places if columns is None else columns.gather(1, places)).masked_fill_(best == -torch.inf, -1), best


def _require_finite(largest_score: Tensor | float) -> None:
    if not largest_score < torch.inf:
        raise LightrecError("The model gave NaN or infinite scores. Train it with a lower --model.lr.")


def _top_k_of_one_row(scores: np.ndarray, k: int) -> tuple[Tensor, Tensor]:
    """A live service asks for one list at a time, and at that size calling torch costs more than the work."""
    leaders = np.partition(scores, -k)[-k:]  # NaN sorts last, so it is among them
    _require_finite(leaders.max())
    columns = (scores >= leaders[0]).nonzero()[0]
    columns = columns[(-scores[columns]).argsort(kind="stable")[:k]]
    best = scores[columns]
    columns[best == -np.inf] = -1
    return torch.from_numpy(columns[None]), torch.from_numpy(best[None])


def _block_maxima(scores: Tensor) -> Tensor:
    if scores.stride(1) == 1:
        return scores.unflatten(1, (-1, _BLOCK)).amax(2)
    return scores.T.unflatten(0, (-1, _BLOCK)).amax(1).T  # in memory order: ten times faster


def _best_places(scores: Tensor, k: int) -> Tensor:
    """The places of each row's k best scores, from left to right: (m, k). Of equal ones, the first are taken."""
    scores = scores.detach().contiguous()
    # NumPy's partition is vectorised, and so several times as fast as torch's.
    leaders = torch.from_numpy(np.partition(scores.numpy(), -k)[:, -k:]) if scores.is_cpu else scores.topk(k).values
    _require_finite(leaders.amax())  # NaN sorts last, so it is among them
    least = leaders.amin(1, keepdim=True)
    is_taken = scores >= least
    if len(places := _nonzero(is_taken)) > leaders.numel():
        rows = ((places // scores.shape[1]).bincount() > k).nonzero()[:, 0]
        is_tied, room = scores[rows] == least[rows], (leaders[rows] == least[rows]).sum(1, keepdim=True)
        is_taken[rows] ^= is_tied & (is_tied.cumsum(1) > room)
        places = _nonzero(is_taken)
    return places.view(-1, k) % scores.shape[1]


def _nonzero(marks: Tensor) -> Tensor:
    return torch.from_numpy(np.flatnonzero(marks.numpy())) if marks.is_cpu else marks.flatten().nonzero()[:, 0]
