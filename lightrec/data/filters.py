"""Dropping edges of low weight, and users and items with few edges."""

from dataclasses import dataclass

import polars as pl

from lightrec.errors import require


@dataclass(frozen=True)
class Filters:
    """Which edges to keep."""

    min_weight: float | None
    min_user_edges: int
    min_item_edges: int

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
