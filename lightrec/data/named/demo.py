"""A synthetic log, for trying lightrec without a download."""

import itertools
from functools import cache

import numpy as np
import polars as pl

_GENRES = ("Jazz", "Folk", "Metal", "Opera", "Techno", "Blues", "Reggae", "Punk")
_MOODS = ("Amber", "Quiet", "Electric", "Midnight", "Paper", "Velvet", "Northern", "Broken", "Golden", "Wild")
_THINGS = ("Harbour", "Garden", "Signal", "River", "Lantern", "Avenue", "Winter", "Mirror", "Engine", "Island")
_FIRST_DAY = 1_704_067_200  # 2024-01-01
_YEAR = 365 * 86_400


@cache
def demo_log(num_users: int = 1200, seed: int = 0) -> pl.DataFrame:
    """Synthetic listeners, each fond of one genre and warm to another, playing albums with a long tail."""
    random = np.random.default_rng(seed)
    albums = [f"{genre}: {mood} {thing}" for genre, mood, thing in itertools.product(_GENRES, _MOODS, _THINGS)]
    genre_of = np.arange(len(albums)) * len(_GENRES) // len(albums)
    fame = 1 / (random.permutation(len(albums)) + 10.0) ** 0.9
    rows = []
    for number in range(num_users):
        first = number % len(_GENRES)
        taste = np.ones(len(_GENRES))
        taste[random.integers(len(_GENRES))] = 12
        taste[first] = 40
        chances = fame * taste[genre_of]
        size = min(5 + int(random.lognormal(2.6, 0.7)), 120)
        played = random.choice(len(albums), size, replace=False, p=chances / chances.sum())
        times = _FIRST_DAY + random.integers(_YEAR, size=size)
        user = f"{_GENRES[first].lower()}-fan-{number // len(_GENRES) + 1}"
        rows += [(user, albums[album], int(time)) for album, time in zip(played, times, strict=True)]
    return pl.DataFrame(rows, schema=["user", "item", "timestamp"], orient="row")
