"""Synthetic logs with times: of baskets that repeat, and of walks whose order matters."""

from pathlib import Path

import numpy as np
import polars as pl

START, DAY, DAYS = 1_700_000_000, 86_400, 364


def write_baskets(path: Path, events: int, users: int, items: int, tastes: int = 50) -> Path:
    """A year of weekly baskets. Nearly half of each is had again; the rest follows taste and season."""
    random = np.random.default_rng(0)
    activity, rebuy_rate, peak = random.lognormal(0, 0.9, users), random.beta(1, 1, items), random.random(items)
    own_tastes, weeks = random.integers(tastes, size=(users, 5)), DAYS // 7
    past_users, past_items, past_days = (np.empty(0, int) for _ in range(3))
    for week in range(weeks):
        user = np.sort(random.choice(users, events // weeks, p=activity / activity.sum()))
        season = np.exp(np.cos(2 * np.pi * (peak - week / weeks)))
        chances = season / (np.arange(items) + 50)
        item = random.choice(items, len(user), p=chances / chances.sum())
        liked = item - item % tastes + own_tastes[user, random.integers(5, size=len(user))]
        item = np.where(random.random(len(user)) < 0.5, liked, item)
        order = past_users.argsort(kind="stable")
        worth = np.r_[0, (rebuy_rate[past_items] * 0.5 ** ((7 * week - past_days) / 90))[order].cumsum()]
        first, last = (worth[past_users[order].searchsorted(user, side)] for side in ("left", "right"))
        again = (last > first) & (random.random(len(user)) < 0.45)
        item[again] = past_items[order][worth.searchsorted(random.uniform(first, last)[again], "right") - 1]
        day = 7 * week + random.integers(7, size=users)[user]
        past_users, past_items, past_days = np.r_[past_users, user], np.r_[past_items, item], np.r_[past_days, day]
    return _written(path, past_users, past_items, START + DAY * past_days)


def write_walks(path: Path, events: int, users: int, items: int, topics: int = 500) -> Path:
    """Each event follows from the one before: by that item's own successors, its topic's, or the user's taste."""
    random = np.random.default_rng(0)
    lengths = 5 + random.geometric(1 / (events / users - 5), users)
    chances = 1 / (np.arange(items // topics) + 5)

    def of_topics(chosen: np.ndarray) -> np.ndarray:
        return chosen + topics * random.choice(len(chances), chosen.shape, p=chances / chances.sum())

    next_topics, tastes = random.integers(topics, size=(topics, 3)), random.integers(topics, size=(users, 3))
    successors = of_topics(np.repeat(np.arange(items)[:, None] % topics, 3, axis=1))
    user, item, time = np.arange(users), of_topics(tastes[:, 0]), random.integers(DAYS * DAY // 2, size=users)
    steps = []
    while len(user):
        steps.append((user, item, START + time))
        goes_on = lengths[user] > len(steps)
        user, item, time = user[goes_on], item[goes_on], time[goes_on]
        pick, size = random.integers(3, size=len(user)), len(user)
        topics_next = (
            item % topics,
            next_topics[item % topics, pick],
            tastes[user, pick],
            random.integers(topics, size=size),
        )
        item = np.choose(
            random.choice(5, size, p=[0.1, 0.2, 0.2, 0.2, 0.3]), [successors[item, pick], *map(of_topics, topics_next)]
        )
        time = time + random.exponential(DAYS * DAY / 2 / lengths[user]).astype(int) + 1
    return _written(path, *map(np.concatenate, zip(*steps, strict=True)))


def _written(path: Path, users: np.ndarray, items: np.ndarray, times: np.ndarray) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    pl.DataFrame({"user": users, "item": items, "timestamp": times}).write_parquet(path)
    return path
