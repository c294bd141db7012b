"""The features of all items, or of all users."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from lightrec.data.features.vectorizer import Column
from lightrec.data.ids import Ids
from lightrec.ops import SparseMatrix


@dataclass(frozen=True, eq=False)
class Features:
    """What a table said about the log's n ids, and about further ones.

    Attributes:
        columns: How the table's columns are vectorised.
        of_log: (n, features). An id without features has an empty row.
        extra: The ids that only the table has.
        of_extra: (extra, features).
        is_rare: True for an item that lacks training edges only because a split held its few edges out, (n).
        filtered: The table's ids that the log had, but that its filters dropped.
    """

    columns: list[Column]
    of_log: SparseMatrix
    extra: Ids
    of_extra: SparseMatrix
    is_rare: Tensor
    filtered: Ids

    def matches(self, other: Features) -> bool:
        ours, theirs = self.of_log, other.of_log
        return (
            ours.shape == theirs.shape
            and torch.equal(ours.columns, theirs.columns)
            and torch.allclose(ours.values, theirs.values, atol=1e-4)
        )

    def with_logged(self, ids: Ids) -> Features:
        """Return the features once the log has these further ids, each with the row that the table gave it, if any."""
        left = (ids.rows(self.extra) < 0).nonzero()[:, 0]
        return replace(
            self,
            of_log=self.of_log.above(self.of_extra.take_rows(self.extra.rows(ids))),
            extra=Ids(self.extra.at(left)),
            of_extra=self.of_extra.take_rows(left),
            is_rare=F.pad(self.is_rare, (0, len(ids))),
            filtered=Ids(self.filtered.at((ids.rows(self.filtered) < 0).nonzero()[:, 0])),
        )

    def to_state(self) -> dict[str, Any]:
        matrices = {name: dict(getattr(self, name).named_buffers()) for name in ("of_log", "of_extra")}
        ids = {name: getattr(self, name).to_list() for name in ("extra", "filtered")}
        return {"columns": list(map(vars, self.columns)), "is_rare": self.is_rare, **matrices, **ids}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Features:
        columns = [Column(**_copied(column)) for column in state["columns"]]
        width = sum(column.width for column in columns)
        of_log, of_extra = (SparseMatrix(**_copied(state[name]), num_columns=width) for name in ("of_log", "of_extra"))
        return cls(columns, of_log, Ids(state["extra"]), of_extra, _copied(state)["is_rare"], Ids(state["filtered"]))


def _copied(values: dict[str, Any]) -> dict[str, Any]:
    """Copy the tensors, since a checkpoint's are mapped from a file that may be replaced."""
    return {name: of.to("cpu", copy=True) if torch.is_tensor(of) else of for name, of in values.items()}
