"""The items that lists may hold: the log's, and new ones from an item table."""

from __future__ import annotations

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import polars as pl
import torch
import torch.nn.functional as F
from torch import Tensor

from lightrec.data.dataset import Dataset
from lightrec.data.features.kinds import tags
from lightrec.data.features.vectorizer import vectorised
from lightrec.data.ids import Ids
from lightrec.data.io.cells import as_text
from lightrec.data.io.columns import place_of
from lightrec.data.io.conditions import columns_in, meets
from lightrec.data.io.lookups import ID, Role, one_row_each, title_column
from lightrec.errors import LightrecError, LightrecWarning, counted, require, suggest
from lightrec.ops import SparseMatrix
from lightrec.parts import Parts
from lightrec.ranking import Ranker


@dataclass(frozen=True, eq=False)
class Catalog:
    """
    Attributes:
        items: The log's, and then any new ones.
        ranker: It scores them all.
        is_new: True for an item that is ranked by its features, (items).
        table: A row for each item, if a table was given.
    """

    items: Ids
    ranker: Ranker
    is_new: Tensor
    table: pl.DataFrame | None = None
    _groups: dict[str, Tensor] = field(default_factory=dict)
    _exploded: dict[str, tuple[Tensor, pl.Series]] = field(default_factory=dict)

    @classmethod
    def of(cls, parts: Parts, dataset: Dataset, rows: pl.DataFrame | None = None) -> Catalog:
        """From a lookup of today's items, whose new ones replace those that the fit's own table had."""
        table, graph = None if rows is None else one_row_each(rows), dataset.graph
        reads_features = parts.reads_item_features(parts.encoder)
        extra, features = _new_items(dataset, table) if reads_features else (Ids([]), None)
        items = Ids(pl.concat([ids.spell(ids) for ids in (dataset.items, extra)])) if len(extra) else dataset.items
        ranker = parts.ranker_of(parts.encoder, features.to(graph.edges.device) if features and len(extra) else None)
        is_new = F.pad(graph.new_items & reads_features, (0, len(extra)), value=True).cpu()
        if table is not None:
            _check_ids(table[ID], items, dataset, reads_features)
            table = items.spell(items).to_frame(ID).join(table, ID, "left", maintain_order="left")
        return cls(items, ranker, is_new, table)

    @cached_property
    def titles(self) -> pl.Series | None:
        name = None if self.table is None else title_column(self.table)
        return None if name is None else as_text(self._column(name, "")).alias("title")

    def meeting(self, where: str) -> Tensor:
        """True for the items that meet an SQL condition: (items)."""
        columns = [self._column(name, "--where").rename(name) for name in columns_in(where, "--where")]
        return _tensor(meets(where, columns, len(self.items), None, "the catalogue", "--where").fill_null(False))

    def having(self, values: Mapping[str, Sequence[Any]]) -> Tensor:
        """True for the items that have, in each of these columns, one of its values: (items)."""
        kept = torch.ones(len(self.items), dtype=torch.bool)
        for name, wanted in values.items():
            items, cells = self._values(name)
            found = items[
                _tensor(
                    cells.is_in(
                        pl.Series([text for value in wanted for text in _spellings(value)], dtype=pl.String).implode()
                    )
                )
            ]
            kept &= torch.zeros_like(kept).index_fill_(0, found, True)
        return kept

    def groups(self, name: str) -> Tensor:
        """A number for each item's value in this column, or -1 for none: (items)."""
        if name not in self._groups:
            self._groups[name] = _tensor(
                as_text(self._column(name, "max_per")).rank("dense").cast(pl.Int64).fill_null(-1)
            )
        return self._groups[name]

    def _values(self, name: str) -> tuple[Tensor, pl.Series]:
        """Each value that an item has in this column, and that item. A cell such as `a|b` has itself and its tags."""
        if name not in self._exploded:
            column = self._column(name, "filter")
            lists = (
                tags(column)
                if column.dtype.is_nested()
                else as_text(column).str.split("|").list.concat(as_text(column))
            )
            rows = lists.to_frame("cell").with_row_index().explode("cell", empty_as_null=False).drop_nulls()
            self._exploded[name] = _tensor(rows["index"].cast(pl.Int64)), rows["cell"].str.strip_chars()
        return self._exploded[name]

    def _column(self, name: str, rule: str) -> pl.Series:
        if self.table is None:
            raise LightrecError(f"{rule} needs the items' columns. Give them with --catalog.")
        header = self.table.columns[1:]
        if (place := header.index(name) if name in header else place_of([name], header)) is None:
            raise LightrecError(f"{rule}: the catalogue has no column {name!r}. {suggest(name, header)}")
        return self.table[header[place]]


def _new_items(dataset: Dataset, table: pl.DataFrame | None) -> tuple[Ids, SparseMatrix]:
    """Those that the log lacks, and their features: from today's table, or where that says nothing, from the fit's."""
    features = dataset.features["item"]
    if table is None:
        return features.extra, features.of_extra
    table = table.filter(((dataset.items.rows(table[ID]) < 0) & (features.filtered.rows(table[ID]) < 0)).numpy())
    ids, matrix = described(dataset, "item", table)
    earlier = features.extra.rows(table[ID].filter((ids.rows(table[ID]) < 0).numpy()))
    earlier = earlier[earlier >= 0]
    return Ids(pl.concat([ids.spell(ids), features.extra.at(earlier)])), matrix.above(
        features.of_extra.take_rows(earlier)
    )


def described(dataset: Dataset, role: Role, table: pl.DataFrame) -> tuple[Ids, SparseMatrix]:
    """The ids of those rows that say anything, and their features."""
    features = dataset.features[role]
    if table.is_empty():
        return Ids([]), features.of_extra.take_rows(torch.arange(0))
    matrix = vectorised(features.columns, table)
    rows = matrix.row_lengths().nonzero()[:, 0]
    return Ids(table[ID].gather(rows.numpy())), matrix.take_rows(rows)


def _check_ids(listed: pl.Series, items: Ids, dataset: Dataset, reads_features: bool) -> None:
    is_unknown = items.rows(listed) < 0
    require(
        not is_unknown.all(),
        f"The catalogue has none of the run's items. Its ids look like {listed.head(1).to_list()}, and the run's like "
        f"{dataset.items.to_list()[:1]}.",
    )
    if reads_features:
        is_unknown &= dataset.features["item"].filtered.rows(listed) < 0
    if is_unknown.any():
        columns = ", ".join(column.name for column in dataset.features["item"].columns) if reads_features else None
        cause = (
            f"nothing known stands in their {columns}" if columns else "the model reads no features (--data.items_path)"
        )
        example = listed.filter(is_unknown.numpy())[0]
        message = f"The catalogue's {counted(int(is_unknown.sum()), 'new item')}, such as {example!r}, cannot be ranked"
        warnings.warn(f"{message}: {cause}.", LightrecWarning, stacklevel=2)


def _spellings(value: Any) -> list[str]:
    """As a table's text may have it."""
    text = str(value)
    if isinstance(value, bool):
        return [text, text.lower(), text.upper()]
    return [text] if isinstance(value, str) else [whole := text.removesuffix(".0"), f"{whole}.0"]


def _tensor(column: pl.Series) -> Tensor:
    return torch.from_numpy(column.to_numpy(writable=True))
