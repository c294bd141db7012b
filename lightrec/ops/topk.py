"""Scoring a chunk of users, and its exact top K."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from lightrec.errors import LightrecError
from lightrec.ops.sorting import sorted_values, stable_order
from lightrec.ops.sparse import SparseMatrix

_BLOCK, _SMALL_BLOCK = 32, 8
_FEWEST_QUERIES_FOR_CONVOLUTION = 16


def inner_products(queries: Tensor, keys: Tensor) -> Tensor:
    """`queries` (m, d) times the transpose of `keys` (n, d): (m, n).

    On a CPU, a large result lies key by key in memory, unless the keys lie dimension by dimension.
    """
    queries = queries.to(keys.dtype)
    is_one_row = len(queries) == 1 and keys.is_cpu and keys.dtype == torch.float32 and not torch.is_grad_enabled()
    if is_one_row and torch.get_num_threads() == 1:  # NumPy is faster than MKL, unless their idle threads compete
        return torch.from_numpy(keys.detach().numpy() @ queries.detach().numpy()[0])[None]
    if queries.device.type != "cpu" or len(queries) < _FEWEST_QUERIES_FOR_CONVOLUTION:
        return queries @ keys.T
    # As a 1x1 convolution the product runs in oneDNN, about twice as fast as MKL's on AMD processors.
    image = keys.T[None, :, None] if keys.T.is_contiguous() else keys.contiguous()[None, None].permute(0, 3, 1, 2)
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
    size = _BLOCK if num_columns > 8 * k * _BLOCK else _SMALL_BLOCK
    if num_columns <= 2 * k * size:
        columns = _best_places(scores, k)
        best = scores.gather(1, columns)
    else:  # only the k blocks with the largest maxima, and the incomplete last block, can hold the top k
        count = num_columns // size
        in_blocks = scores[:, : count * size].unflatten(1, (count, size))
        blocks = sorted_values(_best_places(_block_maxima(in_blocks), k))
        leading = in_blocks.gather(1, blocks[:, :, None].expand(-1, -1, size)).flatten(1)
        scores = torch.cat([leading, scores[:, count * size :]], dim=1)
        places = _best_places(scores, k)
        columns = F.pad(blocks, (0, 1), value=count).gather(1, places // size) * size + places % size
        best = scores.gather(1, places)
    return columns.masked_fill_(best == -torch.inf, -1), best


def top_entries(matrix: SparseMatrix, k: int) -> tuple[Tensor, Tensor]:
    """As `top_k`, among the entries that a sparse matrix (m, n) holds: both (m, k). Ties go to the earlier entry."""
    lengths, values = matrix.row_lengths(), matrix.values.float()
    order = stable_order(torch.repeat_interleave(lengths).bitwise_left_shift_(32).sub_(_as_integers(values)))
    ranks = torch.arange(k, device=values.device)
    places = F.pad(order, (0, 1), value=len(order))[
        (matrix.offsets[:-1, None] + ranks).where(ranks < lengths[:, None], -1)
    ]
    best = F.pad(values, (0, 1), value=-torch.inf)[places]
    return F.pad(matrix.columns, (0, 1))[places].long().masked_fill_(best == -torch.inf, -1), best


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


def _block_maxima(in_blocks: Tensor) -> Tensor:
    """Return the largest of each block's scores (m, blocks, size): (m, blocks)."""
    if in_blocks.stride(2) > 1:
        return in_blocks.permute(1, 2, 0).amax(1).T.contiguous()  # in memory order: ten times faster
    if (size := in_blocks.shape[2]) < _BLOCK:  # too short for `amax` to use vector instructions
        return F.max_pool1d(in_blocks.flatten(1), size)
    return in_blocks.amax(2)


def _as_integers(scores: Tensor) -> Tensor:
    """Return int32 values in the order of these float32 scores."""
    bits = (scores + 0.0).view(torch.int32)  # adding zero turns -0.0 into 0.0
    return bits ^ ((bits >> 31) & 0x7FFFFFFF)


def _best_places(scores: Tensor, k: int) -> Tensor:
    """`topk` with a rule for ties: each score's bits and its place are packed into one distinct integer."""
    _require_finite(scores.amax())
    places = torch.arange(scores.shape[1], device=scores.device)
    keys = torch.add(-places, _as_integers(scores.contiguous()), alpha=2**32)
    if not keys.is_cpu:
        return keys.topk(k).indices
    keys.numpy().partition(-k)  # vectorised, and so several times as fast as torch's
    return torch.from_numpy(-np.sort(keys.numpy()[:, -k:])[:, ::-1] & 0xFFFFFFFF)
