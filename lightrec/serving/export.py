"""A model for other systems: its vectors, or else its lists. See docs/serving.md for the files."""

from contextlib import ExitStack
from pathlib import Path

import numpy as np
import polars as pl
import torch

from lightrec.data.dataset import Dataset
from lightrec.data.ids import Ids
from lightrec.encoders.sequential.base import SequenceRanker
from lightrec.errors import require
from lightrec.ranking.lists import top_items
from lightrec.ranking.rankers import DotRanker
from lightrec.serving.output import as_os_error
from lightrec.serving.predictor import Predictor
from lightrec.serving.request import ListRequest
from lightrec.storage.permissions import as_private_as
from lightrec.support.files import is_free, replacing

FORMAT_VERSION = 1


def export(predictor: Predictor, folder: Path, k: int, source: Path) -> None:
    """Write a new folder, as private as `source`, with the model's vectors, or else with its lists of k items."""
    require(is_free(folder), f"{folder} already exists, and is never overwritten. Choose a new folder.")
    if isinstance(ranker := predictor.catalog.ranker, SequenceRanker):
        ranker = ranker.for_users(predictor.everyone)
    with replacing(folder.absolute()) as partial, ExitStack() as stack:
        partial.mkdir()
        stack.enter_context(as_private_as([source], partial))
        if isinstance(ranker, DotRanker):
            tables = _vectors(ranker, predictor.dataset, predictor.catalog.items)
            for side in ("users", "items"):
                np.save(partial / f"{side}.npy", tables[side]["vector"].to_numpy())
        else:
            tables = _lists(predictor, k)
        for name, table in tables.items():
            with as_os_error(pl.exceptions.ComputeError):
                table.write_parquet(partial / f"{name}.parquet", metadata={"format_version": str(FORMAT_VERSION)})


def _vectors(ranker: DotRanker, dataset: Dataset, items: Ids) -> dict[str, pl.DataFrame]:
    trained = dataset.graph.user_degrees.nonzero()[:, 0]  # the others get popular items, whatever their vectors
    seen_by, seen = dataset.logged().entries()
    vectors = ranker.user_vectors[trained].float().numpy()
    return {
        "users": pl.DataFrame({"user": dataset.users.at(trained), "vector": vectors}),
        "items": pl.DataFrame({"item": items.spell(items), "vector": ranker.item_vectors.float().numpy()}),
        "seen": pl.DataFrame({"user": dataset.users.at(seen_by), "item": dataset.items.at(seen)}),
    }


def _lists(predictor: Predictor, k: int) -> dict[str, pl.DataFrame]:
    """Return the tables of lists, with a row for each key, as a key-value store takes them."""

    def by_key(rows: pl.DataFrame, key: str, value: str) -> pl.DataFrame:
        return rows.group_by(key, maintain_order=True).agg(items=value, scores="score")

    items = predictor.catalog.items
    request = ListRequest(k=k, items=items.at(predictor.rankable.nonzero()[:, 0]))
    popular, scores, _ = top_items(predictor.catalog.ranker, predictor.everyone[torch.tensor([-1])], k)
    return {
        "lists": pl.concat(by_key(rows, "user", "item") for rows in predictor.recommend(request)),
        "neighbours": by_key(predictor.similar(request), "item", "similar"),
        "popular": pl.DataFrame({"item": items.at(popular[0]), "score": scores[0].numpy()}),
    }
