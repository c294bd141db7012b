"""Synthetic logs of any size and shape."""

from pathlib import Path

import numpy as np
import polars as pl

_TASTE, _WEEK = 1000, 7 * 86_400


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


def write_planted(path: Path, events: int) -> Path:
    """A year's CSV file in the order of time, unless it exists, with a user for 40 events and an item for 100.

    Four events in five are of the user's own thousand items, which `is_planted` knows.
    """
    random, users, items = np.random.default_rng(0), events // 40, events // 100
    activity, chances = random.lognormal(0, 1, users).cumsum(), ((np.arange(_TASTE) + 10.0) ** -0.8).cumsum()
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        with (partial := path.with_suffix(".partial")).open("wb") as file:
            for week in range(50):
                user = random.permutation(activity.searchsorted(np.sort(random.uniform(0, activity[-1], events // 50))))
                taste = np.where(random.random(len(user)) < 0.8, user, random.integers(items, size=len(user)))
                item = taste % (items // _TASTE) * _TASTE + chances.searchsorted(random.random(len(user)) * chances[-1])
                time = 1_700_000_000 + _WEEK * week + np.sort(random.integers(_WEEK, size=len(user)))
                pl.DataFrame({"user": user, "item": item, "timestamp": time}).write_csv(file, include_header=not week)
        partial.replace(path)
    return path


def is_planted(events: int, most: int = 100) -> pl.Expr:
    """Whether a list's `item` is among the likeliest so many of its `user` in a log of `write_planted`."""
    user, item = (pl.col(name).cast(pl.Int64) for name in ("user", "item"))
    return (item // _TASTE == user % (events // 100 // _TASTE)) & (item % _TASTE < most)
