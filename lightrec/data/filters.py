"""Dropping light edges, and users and items with few."""

import logging
from dataclasses import dataclass

import polars as pl

from lightrec.data.io.interactions import PAIR, Frames
from lightrec.errors import counted, require

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Filters:
    """Which interactions to keep."""

    min_weight: float | None
    min_user_edges: int
    min_item_edges: int

    def apply(self, given: Frames) -> Frames:
        """Filter the log. Given held-out parts lose the users and items that it lost."""
        parts = dict(given)
        if self.min_weight is not None:
            require("weight" in parts["train"], "--data.min_weight needs --data.weight_column.")
            parts = {part: edges.filter(pl.col("weight") >= self.min_weight) for part, edges in parts.items()}
        before = parts["train"]
        core = k_core(before, self.min_user_edges, self.min_item_edges)
        require(len(core), "The filters leave no edges. Lower min_weight, min_user_edges or min_item_edges.")
        if len(core) < len(before):
            for role in PAIR:
                lost = before.select(role).join(core, on=role, how="anti")
                parts = {
                    part: edges.join(lost, on=role, how="anti", maintain_order="left") for part, edges in parts.items()
                }
        dropped = sum(len(given[part]) - len(parts[part]) for part in parts)
        if dropped:
            log.info("The filters dropped %s.", counted(dropped, "edge"))
        return parts

    def too_light(self, given: Frames) -> pl.DataFrame:
        """The log's pairs that `min_weight` drops. A given test file is no part of the log."""
        is_light = pl.lit(False) if self.min_weight is None else pl.col("weight") < self.min_weight
        return pl.concat([edges.filter(is_light).select(PAIR) for part, edges in given.items() if part != "test"])


def k_core(edges: pl.DataFrame, min_user_edges: int, min_item_edges: int) -> pl.DataFrame:
    """Drop users and items with too few edges, again and again until none is left to drop."""
    if min_user_edges <= 1 and min_item_edges <= 1:
        return edges
    while True:
        kept = edges.filter(pl.len().over("user") >= min_user_edges, pl.len().over("item") >= min_item_edges)
        if len(kept) == len(edges):
            return kept
        edges = kept
