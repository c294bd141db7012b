"""Dropping edges of low weight, and users and items with few edges."""

import logging
from dataclasses import dataclass, replace

import polars as pl

from lightrec.data.io.events import merge_repeats
from lightrec.errors import counted, require

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Filters:
    """Which edges to keep."""

    min_weight: float | None
    min_user_edges: int
    min_item_edges: int

    def without_dislikes(self, events: pl.DataFrame) -> "Filters":
        """Return filters that also drop the edges of negative weight, unless `min_weight` says otherwise."""
        has_some = self.min_weight is None and "weight" in events and (events["weight"] < 0).any()
        if not has_some:
            return self
        count = int((merge_repeats(events)["weight"] < 0).sum())
        log.info("%s with a negative weight: hidden from lists, and not learnt from.", counted(count, "edge"))
        return replace(self, min_weight=0.0)

    def by_weight(self, edges: pl.DataFrame) -> pl.DataFrame:
        if self.min_weight is None:
            return edges
        require("weight" in edges, "--data.min_weight needs --data.weight_column.")
        return edges.filter(pl.col("weight") >= self.min_weight)

    def k_core(self, edges: pl.DataFrame) -> pl.DataFrame:
        """Drop users and items with too few edges, again and again until none is left to drop."""
        while self.min_user_edges > 1 or self.min_item_edges > 1:
            enough = pl.len().over("user") >= self.min_user_edges, pl.len().over("item") >= self.min_item_edges
            if len(kept := edges.filter(enough)) == len(edges):
                break
            edges = kept
        return edges
