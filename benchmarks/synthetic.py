"""Synthetic logs of any size and shape."""

from pathlib import Path

import numpy as np
import polars as pl


def write_log(path: Path, edges: int, users: int, items: int, tastes: int, loyalty: float, skew: float) -> Path:
    """A CSV file of so many distinct edges, unless it exists. Activity and popularity follow power laws.

    Args:
        tastes: Each user and item belongs to one of so many.
        loyalty: The share of a user's edges that go to items of that user's taste.
        skew: An item's chance falls with this power of its rank.
    """
    random, log = np.random.default_rng(0), pl.DataFrame(schema={"user": pl.Int64, "item": pl.Int64})

    def ranks(count: int, power: float) -> np.ndarray:
        chances = (np.arange(count) + 10.0) ** -power
        return random.permutation(np.repeat(np.arange(count), random.multinomial(edges, chances / chances.sum())))

    if not path.exists():
        while len(log) < edges:
            user, item = ranks(users, 0.5), ranks(items, skew)
            item = np.where(random.random(edges) < loyalty, item - item % tastes + user % tastes, item)
            log = pl.concat([log, pl.DataFrame({"user": user, "item": item})]).unique(maintain_order=True)
        path.parent.mkdir(parents=True, exist_ok=True)
        log.head(edges).write_csv(partial := path.with_suffix(".partial"))
        partial.replace(path)
    return path
