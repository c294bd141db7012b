"""A saved run, ready to recommend in the log's own ids."""

import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path

import polars as pl
import torch
from torch import Tensor

from lightrec import checkpoint
from lightrec.data.dataset import HeldOutPart
from lightrec.errors import LightrecWarning, counted, require
from lightrec.metrics.evaluation import evaluate
from lightrec.ops.topk import top_k
from lightrec.ranking import top_items

_ROWS_PER_FRAME = 2**18


class Run:
    """A fitted model with its ids and edges. It needs no other file."""

    def __init__(self, saved: checkpoint.Saved) -> None:
        self._dataset, self._ks = saved.dataset, saved.settings["k"]
        self._ranker = saved.parts.ranker()
        self._logged = saved.dataset.logged()

    def recommend(self, users: Iterable[str | int] | str | None = None, k: int = 10) -> pl.DataFrame:
        """The top k items that the log did not hold for each of these users, or for all users.

        The columns are user, item, rank (from 1), score and source, which is `popular` for a user about whom
        the model knows nothing, and `model` otherwise. A list is short when fewer than k items are left.
        """
        return pl.concat(self.stream(users, k))

    def stream(self, users: Iterable[str | int] | str | None = None, k: int = 10) -> Iterator[pl.DataFrame]:
        """The rows of `recommend`, a few users at a time."""
        require(k > 0, f"k must be 1 or more, not {k}.")
        k = min(k, len(self._dataset.items))
        if users is None:
            ids = self._dataset.users.at(torch.arange(len(self._dataset.users)))
        else:
            given = [users] if isinstance(users, str | int) else users
            ids = pl.Series([str(user).strip() for user in given], dtype=pl.String).unique(maintain_order=True)
        rows = self._dataset.users.rows(ids)
        if len(unknown := ids.filter((rows < 0).numpy())):
            message = f"{counted(len(unknown), 'unknown user')}, such as {unknown[0]!r}, got the popular items."
            warnings.warn(message, LightrecWarning, stacklevel=2)
        size = max(_ROWS_PER_FRAME // k, 1)
        for start in range(0, max(len(ids), 1), size):
            yield self._frame(ids[start : start + size], rows[start : start + size], k)

    def evaluate(self, part: HeldOutPart = "test") -> dict[str, float]:
        """The metrics on the run's test or validation edges. Empty if it has none."""
        return evaluate(self._ranker, self._dataset, part, self._ks)

    def _frame(self, ids: pl.Series, rows: Tensor, k: int) -> pl.DataFrame:
        graph, known = self._dataset.graph, rows >= 0
        items, scores = torch.empty(len(rows), k, dtype=torch.long), torch.empty(len(rows), k)
        if known.any():
            items[known], scores[known] = top_items(self._ranker, graph, rows[known], self._logged, k)
        if not known.all():
            items[~known], scores[~known] = top_k(graph.item_degrees[None], k)
        is_personal = known & (graph.user_degrees[rows] > 0)
        user, place = (items >= 0).nonzero().T
        return pl.DataFrame(
            {
                "user": ids.gather(user.numpy()),
                "item": self._dataset.items.at(items[user, place]),
                "rank": (place + 1).numpy(),
                "score": scores[user, place].numpy(),
                "source": pl.Series(["popular", "model"]).gather(is_personal[user].long().numpy()),
            }
        )


def load(run: str | Path) -> Run:
    """Open a run folder, at its best epoch, or one checkpoint file."""
    return Run(checkpoint.restore(run))
