"""The items that lists may hold: the log's, and new ones from an item table."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import polars as pl
import torch
import torch.nn.functional as F
from torch import Tensor

from lightrec.data.dataset import Dataset
from lightrec.data.features import kinds
from lightrec.data.ids import Ids
from lightrec.data.io.comparisons import as_number, compared
from lightrec.data.io.conditions import columns_in, meets, numbers_in
from lightrec.data.io.lookups import ID, one_row_each
from lightrec.data.io.roles import column_named, find_column, place_of
from lightrec.data.io.types import as_text, typed, without_placeholders
from lightrec.errors import LightrecError, counted, require, warn
from lightrec.parts import Parts
from lightrec.ranking import Ranker
from lightrec.serving.features import new_items

_DAY = r"(19|20)\d\d-(0[1-9]|1[012])-[0-3]\d"


class _Values(NamedTuple):
    """A row for each `item` and `value` that it has in a column: its cell, or else each of its tags in lower case."""

    rows: pl.DataFrame
    are_tags: bool
    cells: pl.Series | None  # whole, where they were text and were split into tags


@dataclass(frozen=True, eq=False)
class Catalog:
    """The items that can be listed, with their ranker and their columns.

    Attributes:
        items: The log's, and then any new ones.
        ranker: It scores them all.
        is_new: True for an item that is ranked by its features, (items).
        table: A row for each item, if a table was given.
        repeated: That table's rows for the items that had several.
        tagged: The columns that the fit read as tags.
    """

    items: Ids
    ranker: Ranker
    is_new: Tensor
    table: pl.DataFrame | None = None
    repeated: pl.DataFrame | None = None
    tagged: Sequence[str] = ()
    _groups: dict[str, Tensor] = field(default_factory=dict)
    _numbers: dict[str, Tensor] = field(default_factory=dict)
    _are_tags: dict[str, bool] = field(default_factory=dict)
    _exploded: dict[str, _Values] = field(default_factory=dict)

    @classmethod
    def of(cls, parts: Parts, dataset: Dataset, rows: pl.DataFrame | None = None) -> Catalog:
        """Build the catalogue from a lookup of today's items, whose new ones replace those of the fit's table."""
        table, graph = None if rows is None else one_row_each(rows), dataset.graph
        reads_features = parts.encoder.reads_item_features
        extra, features = new_items(dataset, table, warn) if reads_features else (Ids([]), None)
        items = dataset.items.followed_by(extra) if len(extra) else dataset.items
        ranker = parts.ranker(features.to(graph.edges.device) if features and len(extra) else None)
        is_new = F.pad(graph.new_items & reads_features, (0, len(extra)), value=True).cpu()
        if rows is None or table is None:
            return cls(items, ranker, is_new)
        _check_ids(table[ID], items, dataset, reads_features)
        table = items.spell(items).to_frame(ID).join(table, ID, "left", maintain_order="left")
        fitted = dataset.features["item"].columns if "item" in dataset.features else []
        tagged = [column.name for column in fitted if column.kind == "tags"]
        return cls(items, ranker, is_new, table, rows.filter(rows[ID].is_duplicated()), tagged)

    @cached_property
    def titles(self) -> pl.Series | None:
        if self.table is None or (place := find_column("title", self.table.columns[2:])) is None:
            return None
        return as_text(self.table.to_series(2 + place)).alias("title")

    def meeting(self, where: str) -> Tensor:
        """Return whether each item meets an SQL condition, in every row that it has: (items)."""
        found = {name: self._column(name, "--where") for name in columns_in(where, "--where")}
        table = pl.DataFrame({ID: self.items.spell(self.items), **found})
        owners = torch.arange(len(table))
        if self.repeated is not None and len(self.repeated):
            rows = self.items.rows(self.repeated[ID])
            further, usual = self.repeated.filter((rows >= 0).numpy()), table[rows[rows >= 0].numpy()]
            cells = {name: further[column.name].fill_null(usual[name]) for name, column in found.items()}
            table, owners = pl.concat([table, usual.with_columns(**cells)]), torch.cat([owners, rows[rows >= 0]])
        tagged = [name for name, column in found.items() if self._holds_tags(column)]
        is_met = meets(where, table, lambda row: f"for {table[ID][row]!r}", "--where", None, tagged)
        unmet = owners[~is_met.fill_null(False).to_torch()]
        return torch.ones(len(self.items), dtype=torch.bool).index_fill_(0, unmet, False)

    def having(self, values: Mapping[str, Sequence[Any] | Mapping[str, float]]) -> Tensor:
        """Return whether each item has, in each of these columns, one of its values or one in its range: (items)."""
        kept = torch.ones(len(self.items), dtype=torch.bool)
        for name, wanted in values.items():
            if isinstance(wanted, Mapping):
                for end, bound in wanted.items():
                    kept &= self._is_within(name, ">=" if end == "min" else "<=", bound)
                continue
            rows, are_tags, cells = self._values(name, "filter")
            texts = pl.Series([text for value in wanted for text in _spellings(value)], dtype=pl.String)
            is_wanted = rows["value"].is_in((texts.str.to_lowercase() if are_tags else texts).implode())
            has_it = torch.zeros_like(kept).index_fill_(0, rows["item"].filter(is_wanted).to_torch(), True)
            if days := [of for of in wanted if isinstance(of, str) and re.fullmatch(_DAY, of)]:
                on_them = compared(self._agreed(name, "filter"), "=", days)
                has_it |= False if on_them is None else on_them.fill_null(False).to_torch()
            kept &= has_it if cells is None else has_it | cells.is_in(texts.implode()).fill_null(False).to_torch()
        return kept

    def _is_within(self, name: str, relation: str, bound: float | str) -> Tensor:
        if isinstance(bound, str):
            if (outcome := compared(column := self._agreed(name, "filter"), relation, [bound])) is not None:
                return outcome.fill_null(False).to_torch()
            bound = as_number(bound, column, relation)
            require(not isinstance(bound, str), f"filter: the range of {name} needs numbers, or dates for dates.")
        numbers = self.numbers(name, "filter")
        return numbers >= float(bound) if relation == ">=" else numbers <= float(bound)

    def numbers(self, name: str, rule: str) -> Tensor:
        """Return each item's number in this column, or NaN for an empty cell: (items)."""
        if name not in self._numbers:
            cells = without_placeholders(as_text(self._agreed(name, rule)))
            numbers = numbers_in(cells.drop_nulls()).cast(pl.Float64)
            if len(odd := cells.drop_nulls().filter(~numbers.is_finite().fill_null(False))):
                raise LightrecError(f"{rule} needs numbers in {name}, but it has {odd[0][:80]!r}.")
            values = torch.full((len(cells),), torch.nan, dtype=torch.float64)
            self._numbers[name] = values.masked_scatter_(cells.is_not_null().to_torch(), numbers.to_torch())
        return self._numbers[name]

    def groups(self, name: str, rule: str) -> Tensor:
        """Return a number for each of an item's values in this column, padded with -1: (items, most values)."""
        if name not in self._groups:
            rows, _, cells = self._values(name, rule)
            if cells is not None and cells.str.contains(">", literal=True).any():  # paths may all share their root
                rows = cells.to_frame("value").with_row_index("item").drop_nulls().cast({"item": pl.Int64})
            items, places = rows["item"].to_torch(), rows.select(pl.int_range(pl.len()).over("item"))[:, 0]
            groups = torch.full((len(self.items), max(places.unique(), default=0) + 1), -1, dtype=torch.int32)
            groups[items, places.to_torch()] = rows["value"].rank("dense").cast(pl.Int32).to_torch()
            self._groups[name] = groups
        return self._groups[name]

    def _values(self, name: str, rule: str) -> _Values:
        if name not in self._exploded:
            column = self._agreed(name, rule)
            are_tags = self._holds_tags(column)
            rows = (typed(column, "tags") if are_tags else as_text(column)).to_frame("value").with_row_index("item")
            if are_tags:
                rows = rows.explode("value", empty_as_null=False).with_columns(pl.col("value").str.to_lowercase())
            cells = column if are_tags and column.dtype == pl.String else None
            self._exploded[name] = _Values(rows.drop_nulls().unique().cast({"item": pl.Int64}), are_tags, cells)
        return self._exploded[name]

    def _holds_tags(self, column: pl.Series) -> bool:
        if column.name not in self._are_tags:
            self._are_tags[column.name] = place_of([column.name], self.tagged) is not None or kinds.holds_tags(column)
        return self._are_tags[column.name]

    def _agreed(self, name: str, rule: str) -> pl.Series:
        column = self._column(name, rule)
        if self.repeated is not None:
            _require_agreement(self.repeated[ID], self.repeated[column.name], rule)
        return column

    def _column(self, name: str, rule: str) -> pl.Series:
        if self.table is None:
            raise LightrecError(f"{rule} needs the items' columns. Give them with --catalog.")
        return self.table[column_named(name, self.table.columns[1:], f"{rule}: the catalogue")]


def _require_agreement(ids: pl.Series, cells: pl.Series, rule: str) -> None:
    distinct = pl.DataFrame([ids, cells]).drop_nulls().unique(maintain_order=True)[ID]
    if len(torn := distinct.filter(distinct.is_duplicated()).unique(maintain_order=True)):
        raise LightrecError(
            f"{rule}: the catalogue has rows that disagree in {cells.name} for {counted(len(torn), 'item')}, such as "
            f"{torn[0]!r}. Give each item one row, with any tags in one cell, as in a|b."
        )


def _check_ids(listed: pl.Series, items: Ids, dataset: Dataset, reads_features: bool) -> None:
    is_unknown = items.rows(listed) < 0
    looks = f"Its ids look like {listed.head(1).to_list()}, and the run's like {dataset.items.to_list()[:1]}."
    require(not is_unknown.all(), f"The catalogue has none of the run's items. {looks}")
    is_whole = 2 * len(listed) >= len(dataset.items)  # a short table may well list new items alone
    require(
        not is_whole or (dataset.items.rows(listed) >= 0).any(),
        f"The catalogue has none of the log's items. {looks} If its items really are all new, add one that is not.",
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
        warn(f"{message}: {cause}.")


def _spellings(value: Any) -> list[str]:
    """Return the ways in which a table's text may spell a value."""
    text = str(value)
    if value in (0, 1):  # which are also False and True
        return [truth := str(bool(value)), truth.lower(), truth.upper(), str(int(value)), str(float(value))]
    return [text] if isinstance(value, str) else [whole := text.removesuffix(".0"), f"{whole}.0"]
