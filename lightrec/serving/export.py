"""A model's vectors, for a search engine. See docs/serving.md for the files."""

from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import torch

from lightrec.errors import LightrecError, require
from lightrec.ranking.query import Query
from lightrec.ranking.rankers import DotRanker, Ranker, VectorRanker
from lightrec.storage.checkpoint import Saved
from lightrec.support.files import is_free, replacing

FORMAT_VERSION = 1
_REMEDY = "Write its lists with `lightrec recommend`, or fit a model that has vectors, such as --config lightgcn-dns."


def export_vectors(saved: Saved, ranker: Ranker, folder: Path) -> None:
    ranker = ranker.for_users(Query.of_dataset(saved.dataset, None))
    if not isinstance(ranker, DotRanker):
        if isinstance(ranker, VectorRanker):
            scorer = type(saved.parts.ranking_scorer or saved.parts.scorer).__name__
            cause = f"The scores of {scorer} are no inner products (its ranker is no DotRanker)"
        else:
            cause = f"{type(saved.parts.encoder).__name__} has no vectors"
        raise LightrecError(f"{cause}, so there is nothing to export. {_REMEDY}")
    require(is_free(folder), f"{folder} already exists, and is never overwritten. Choose a new folder.")
    dataset = saved.dataset
    trained = dataset.graph.user_degrees.nonzero()[:, 0]  # the others get popular items, whatever their vectors
    users, items = ranker.user_vectors[trained].float().numpy(), ranker.item_vectors.float().numpy()
    seen_by, seen = dataset.logged().entries()
    tables: dict[str, dict[str, Any]] = {
        "users": {"user": dataset.users.at(trained), "vector": users},
        "items": {"item": dataset.items.at(torch.arange(len(items))), "vector": items},
        "seen": {"user": dataset.users.at(seen_by), "item": dataset.items.at(seen)},
    }
    with replacing(folder.absolute()) as partial:
        partial.mkdir()
        np.save(partial / "users.npy", users)
        np.save(partial / "items.npy", items)
        for name, columns in tables.items():
            metadata = {"format_version": str(FORMAT_VERSION)}
            pl.DataFrame(columns).write_parquet(partial / f"{name}.parquet", metadata=metadata)
