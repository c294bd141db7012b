"""From interactions in raw ids to a `Dataset` in rows."""

import logging
from typing import Any

import polars as pl
import torch

from lightrec.data.dataset import Dataset
from lightrec.data.ids import Ids
from lightrec.data.io.interactions import PAIR, Frames
from lightrec.errors import counted

log = logging.getLogger(__name__)


def numbered(parts: Frames, test_is_given: bool, layout: dict[str, Any], too_light: pl.DataFrame) -> Dataset:
    """Replace ids by rows."""
    users, items = (Ids.of(pl.concat([edges[role] for edges in parts.values()])) for role in PAIR)
    light = torch.stack([users.rows(too_light["user"]), items.rows(too_light["item"])])
    dataset = Dataset(users, items, {}, test_is_given, {}, layout, light[:, (light >= 0).all(0)])
    for part, frame in parts.items():
        edges = torch.stack([users.rows(frame["user"]), items.rows(frame["item"])])
        order = (edges[0] * len(items) + edges[1]).argsort()
        dataset.edges[part] = edges[:, order]
        if "weight" in frame:
            dataset.weights[part] = torch.tensor(frame["weight"].to_numpy())[order]
    counts = dataset.counts()
    cold_users, cold_items = counts["users_without_training"], counts["items_without_training"]
    cold = f"; {counted(cold_users, 'user')} and {counted(cold_items, 'item')} have no training edges"
    log.info(
        "%s, %s%s.", counted(len(users), "user"), counted(len(items), "item"), cold * bool(cold_users + cold_items)
    )
    return dataset
