"""What a list may hold. Rules apply before the cut to K, so that lists stay full."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import polars as pl
from torch import Tensor

from lightrec.errors import require
from lightrec.serving.catalog import Catalog
from lightrec.serving.lookup import IdValues, Lookup


@dataclass(frozen=True)
class Rules:
    """
    Attributes:
        where: An SQL condition on the catalogue's columns.
        filter: For some of those columns, the values that an item may have.
        max_per: For some of them, the most items with one value or tag that a list may hold.
        exclude_pairs: The columns `user` and `item`: what each user must not get.
    """

    only_items: IdValues | None = None
    exclude_items: IdValues | None = None
    where: str | None = None
    filter: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    max_per: Mapping[str, int] = field(default_factory=dict)
    exclude_pairs: pl.DataFrame | None = None
    include_seen: bool = False

    def allowed(self, catalog: Catalog, lookup: Lookup) -> Tensor | None:
        """True for the items that anyone may get, (items), or None for all."""
        allowed = lookup.allowed(self.only_items, self.exclude_items)
        if self.where is not None:
            is_met = catalog.meeting(self.where)
            require(is_met.any(), f"No item in the catalogue meets the condition {self.where}.")
            allowed = _both(allowed, is_met)
        return _both(allowed, catalog.having(self.filter)) if self.filter else allowed

    def caps(self, catalog: Catalog) -> tuple[tuple[Tensor, int], ...]:
        for name, most in self.max_per.items():
            require(isinstance(most, int) and most > 0, f"max_per: the limit for {name} must be 1 or more, not {most}.")
        return tuple((catalog.groups(name), most) for name, most in self.max_per.items())


def _both(allowed: Tensor | None, further: Tensor) -> Tensor:
    return further if allowed is None else allowed & further
