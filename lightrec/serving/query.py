"""One request to a saved run: from the caller's ids to rows, and from lists of rows back to ids."""

import os
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import torch
from torch import Tensor

from lightrec.data.dataset import Dataset
from lightrec.data.ids import Ids, as_index
from lightrec.data.io.history import read_history
from lightrec.data.io.lookups import Role, read_ids, read_titles
from lightrec.errors import LightrecWarning, counted, require
from lightrec.ops import SparseMatrix
from lightrec.ops.membership import EntrySet

IdList = Iterable[str | int] | str | int | Path


class Query:
    """Keeps count of the unknown ids that it meets, for one warning.

    Attributes:
        k: The length of a full list.
        barred: True for the items that no list may hold, (items). None if any may be listed.
    """

    def __init__(
        self,
        dataset: Dataset,
        k: int,
        only_items: IdList | None,
        exclude_items: IdList | None,
        item_names: str | Path | None,
    ) -> None:
        require(k > 0, f"k must be 1 or more, not {k}.")
        require(isinstance(item_names, str | Path | None), "item_names must be the path of a file of ids and titles.")
        self.dataset, self.k = dataset, min(k, len(dataset.items))
        self._unknown: list[str] = []
        self._titles = None if item_names is None else read_titles(Path(item_names).expanduser(), dataset)
        self.barred: Tensor | None = None
        if exclude_items is not None:
            self.barred = self._marked(exclude_items, "among those to exclude")
        if only_items is not None:
            allowed = self._marked(only_items, "among those to choose from")
            require(allowed.any(), f"The run knows none of the items to choose from. {self._example_item()}")
            self.barred = ~allowed if self.barred is None else ~allowed | self.barred

    def users(self, given: IdList | None) -> tuple[pl.Series, Tensor]:
        """The ids of these users, or of all, and their rows: -1 for an unknown one."""
        if given is None:
            rows = torch.arange(len(self.dataset.users))
            return self.dataset.users.at(rows), rows
        ids = self._ids(given, "user")
        rows = self.dataset.users.rows(ids)
        self._count(ids, rows < 0, "unknown user", "got the popular items")
        return ids, rows

    def trained_items(self, given: IdList) -> tuple[pl.Series, Tensor]:
        """The ids and rows of those of these items that have training edges."""
        ids = self._ids(given, "item")
        rows = self.dataset.items.rows(ids)
        untrained = (rows >= 0) & (self.dataset.graph.item_degrees[rows] == 0)
        self._count(ids, rows < 0, "unknown item", "got no list")
        self._count(ids, untrained, "item", "got no list for lack of training edges, which --refit true mends")
        kept = (rows >= 0) & ~untrained
        require(kept.any(), " ".join([*self._unknown, self._example_item()]))
        return ids.filter(kept.numpy()), rows[kept]

    def histories(self, source: Any, logged: SparseMatrix) -> tuple[pl.Series, SparseMatrix, SparseMatrix]:
        """A history's users, all their items there and in the log, and those of them that the model can use."""
        dataset, edges = self.dataset, read_history(source, self.dataset.layout)
        ids, items = edges["user"].unique(maintain_order=True), dataset.items.rows(edges["item"])
        self._count(edges["item"], items < 0, "unknown item", "in the history went unused")
        new, shape = torch.stack([Ids(ids).rows(edges["user"]), items]), (len(ids), len(dataset.items))
        rows = dataset.users.rows(ids)
        returning = (rows >= 0).nonzero()[:, 0]
        places, earlier = logged.take_rows(rows[returning]).entries()
        old = torch.stack([returning[places], earlier])
        light = [
            torch.tensor(edges["too_light"].to_numpy()),
            EntrySet(dataset.too_light).contains(rows[old[0]], earlier),
        ]
        pairs = torch.cat([new, old], dim=1)
        known = pairs[1] >= 0
        usable = known & ~torch.cat(light) & (dataset.graph.item_degrees[pairs[1]] > 0)
        seen, histories = (SparseMatrix.from_pairs(pairs[0, kept], pairs[1, kept], shape) for kept in (known, usable))
        return ids, seen, histories

    def warn_of_unknown_ids(self) -> None:
        if self._unknown:
            warnings.warn(" ".join(self._unknown), LightrecWarning, stacklevel=3)

    def frame(
        self, names: tuple[str, str], owners: pl.Series, items: Tensor, scores: Tensor, **of_owners: pl.Series
    ) -> pl.DataFrame:
        """A row for each filled place of the lists (m, k) of `owners` (m). `names` head the owners and the items."""
        owner, place = filled = np.nonzero(items.numpy() >= 0)
        index = as_index(owner)
        frame = pl.DataFrame(
            {
                names[0]: owners[index],
                names[1]: self.dataset.items.at(torch.from_numpy(items.numpy()[filled])),
                "rank": pl.Series(place + 1),
                "score": pl.Series(scores.numpy()[filled]),
                **{name: column[index] for name, column in of_owners.items()},
            }
        )
        if self._titles is None:
            return frame
        return frame.join(self._titles, left_on=names[1], right_on="item", how="left", maintain_order="left")

    def _ids(self, given: IdList, role: Role) -> pl.Series:
        require(not hasattr(given, "columns"), f"Give a frame's column of {role} ids, not the whole frame.")
        if isinstance(given, Path):
            return read_ids(given.expanduser(), role, self.dataset).unique(maintain_order=True)
        if isinstance(given, str) and (self.dataset.users if role == "user" else self.dataset.items).rows([given]) < 0:
            is_file = os.path.isfile(given)  # noqa: PTH113, since Path raises on an id too long for a file's name
            require(not is_file, f"{given!r} is no {role} id. For a file of ids, give Path({given!r}).")
        several = given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
        return pl.Series(list(dict.fromkeys(str(one).strip() for one in several)), dtype=pl.String)

    def _marked(self, given: IdList, where: str) -> Tensor:
        ids = self._ids(given, "item")
        rows = self.dataset.items.rows(ids)
        self._count(ids, rows < 0, "unknown item", f"{where} went unused")
        return torch.zeros(len(self.dataset.items), dtype=torch.bool).index_fill_(0, rows[rows >= 0], True)

    def _count(self, ids: pl.Series, marked: Tensor, noun: str, outcome: str) -> None:
        if marked.any():
            distinct = ids.filter(marked.numpy()).unique(maintain_order=True)
            self._unknown.append(f"{counted(len(distinct), noun)}, such as {distinct[0]!r}, {outcome}.")

    def _example_item(self) -> str:
        return f"Its item ids look like {self.dataset.items.at(self.dataset.graph.item_degrees.argmax()[None])[0]!r}."
