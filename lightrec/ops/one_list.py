"""One user's list at a time, in NumPy: at this size, calling torch costs more than the work."""

import numpy as np
import torch
from torch import Tensor

from lightrec.ops.sparse import SparseMatrix
from lightrec.ops.topk import require_finite


class OneList:
    """What `top_k` gives for one row of `queries` (m, d) times the transpose of `keys` (n, d), on the CPU."""

    def __init__(self, queries: Tensor, keys: Tensor, seen: SparseMatrix) -> None:
        self.queries, self.keys = queries.float().numpy(), keys.float().numpy()
        self.offsets, self.seen = seen.offsets.numpy(), seen.columns.numpy()

    def __call__(self, row: int, k: int, hide_seen: bool, barred: Tensor | None) -> tuple[Tensor, Tensor]:
        """The best columns but those `barred` (n), and their scores: both (1, k), where k is n at most."""
        scores = self.keys @ self.queries[row]
        if hide_seen:
            scores[self.seen[self.offsets[row] : self.offsets[row + 1]]] = -np.inf
        if barred is not None:
            np.putmask(scores, barred.numpy(), -np.inf)
        leaders = np.partition(scores, -k)[-k:]  # NaN sorts last, so it is among them
        require_finite(leaders.max())
        columns = (scores >= leaders[0]).nonzero()[0]
        columns = columns[(-scores[columns]).argsort(kind="stable")[:k]]
        best = scores[columns]
        columns[best == -np.inf] = -1
        return torch.from_numpy(columns[None]), torch.from_numpy(best[None])
