"""The LightningDataModule: a log's settings, and its batches."""

import logging
import os
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
import torch
from lightning.pytorch import LightningDataModule

from lightrec.data.batches import Batches, BatchSource, Sampling, Shard, UserBatches, sample_sizes
from lightrec.data.cache import cached
from lightrec.data.dataset import Dataset
from lightrec.data.events import HeldOutPart, Part
from lightrec.data.features.fitting import FeatureTable
from lightrec.data.filters import Filters
from lightrec.data.funnel import Funnel
from lightrec.data.hetero import EdgeType, hetero_frames, to_hetero_data
from lightrec.data.io.conditions import columns_in
from lightrec.data.io.database import with_query
from lightrec.data.io.events import Frames
from lightrec.data.io.reading import Format, Reading
from lightrec.data.io.roles import SIGNS, Columns
from lightrec.data.named.sets import SETS
from lightrec.data.preparation import prepare
from lightrec.data.splits import Split, Splitting
from lightrec.errors import require
from lightrec.support.progress import stage

log = logging.getLogger(__name__)


class InteractionData(LightningDataModule):
    """An interaction log, split and served in batches."""

    def __init__(
        self,
        path: dict[str, str] | str | Path | None = None,
        *,
        query: str | None = None,
        name: str | None = None,
        validation_path: str | Path | None = None,
        test_path: str | Path | None = None,
        format: Format = "table",
        encoding: str | None = None,
        separator: str | None = None,
        item_separator: Literal[False] | str | None = None,
        user_column: int | str | None = None,
        item_column: int | str | None = None,
        time_column: Literal[False] | int | str | None = None,
        weight_column: int | str | None = None,
        session_column: int | str | None = None,
        order_column: Literal[False] | int | str | None = None,
        type_column: Literal[False] | int | str | None = None,
        target_types: list[str | int] | None = None,
        negative_types: list[str | int] | None = None,
        ignored_types: list[str | int] | None = None,
        all_positive: bool = False,
        time_format: str | None = None,
        where: str | None = None,
        value: str | None = None,
        repeats: bool | Literal["auto"] = "auto",
        half_life: float | None = None,
        split: Split | None = "auto",
        validation_share: float = 0.1,
        test_share: float = 0.1,
        validation_from: int | str | None = None,
        test_from: int | str | None = None,
        validation_days: float | None = None,
        test_days: float | None = None,
        split_seed: int = 0,
        fold: int = 0,
        min_weight: float | None = None,
        min_user_edges: int = 1,
        min_item_edges: int = 1,
        batch_size: int | None = None,
        sampling: Sampling | None = None,
        validation_users: int | None = None,
        scored_users: int | dict[HeldOutPart, int] | None = None,
        items_path: str | Path | None = None,
        users_path: str | Path | None = None,
        item_features: list[str] | None = None,
        user_features: list[str] | None = None,
        text_model: str | None = None,
        test_items: str | Path | None = None,
    ) -> None:
        """
        Args:
            path: The log: a file, a folder or a glob, or those by type, as in {view: clicks.csv, purchase: orders.csv}.
                Or a database's URL. With test_path or validation_path, a given training part.
            query: With a URL, the SELECT that gives the log.
            name: Instead of a path: demo, gowalla, yelp2018, amazon-book, amazon-beauty, movielens-small, lastfm,
                online-retail, citeulike-t or taobao.
            validation_path: Given validation edges.
            test_path: Given test edges.
            format: table (CSV, TSV, JSON, Parquet, Arrow or xlsx) or lists (lines of "user item item ...").
            encoding: The text's encoding, if it is not UTF-8, UTF-16 or Windows-1252.
            separator: What stands between the cells, if it is unusual or the first row leaves a doubt.
            item_separator: What stands between several items in one cell, or false if each cell is one id.
            user_column: A header name, or a 0-based position if there is no header. Usual names are found.
            item_column: As user_column, for the items.
            time_column: As user_column, for the times. False reads none.
            weight_column: As user_column, for the weights. A weight is used only when named.
            session_column: A row without a user counts for a one-off user named by this column, such as an invoice.
            order_column: As user_column, for each event's order. Without one, a user's events at one time are an order.
                No split cuts an order, unless this is false.
            type_column: As user_column, for each event's type, such as a view or a purchase. False reads none.
            target_types: The types to predict. The default is the last step of the funnel.
            negative_types: The types that speak against an item. The default is returns, dislikes and the like.
            ignored_types: The types to leave out. Every other type is auxiliary evidence.
            all_positive: Whether to pass over a row's low rating, negative amount, "no" or cancelled status.
            time_format: A strftime pattern, for times that are unusual or ambiguous, or spreadsheet for day numbers.
            where: An SQL condition on the log's columns, such as "Quantity > 0". Other rows are left out.
            value: An SQL expression for an event's worth in money, such as "Quantity * UnitPrice", for a backtest.
            repeats: Whether having an item again counts as a hit, so that lists may hold a user's own items.
                By default it does if users measurably come back to the same items.
            half_life: In so many days, an edge's weight in the graph halves. By default all edges weigh the same.
            split: How edges are held out. auto chooses by the log, and null is latest with times and random without.
            validation_share: The share of each user's edges that chooses the epoch.
            test_share: The share of each user's edges that is scored once, at the end.
            validation_from: With the date split, when validation edges begin.
            test_from: With the date split, when test edges begin.
            validation_days: The date split, with so many days before the test's. The default is as many as those.
            test_days: The date split, with the log's last so many days as the test, or 0 for none.
            split_seed: The seed of the random split. It is apart from the run's, so that runs share a split.
            fold: Each further fold holds out other edges: the next at random, or else those just before in time.
            min_weight: Drop edges whose summed weight is lower.
            min_user_edges: Drop users with fewer edges, repeatedly (k-core).
            min_item_edges: Drop items with fewer edges, repeatedly (k-core).
            batch_size: Edges per step. The default gives 16 to 32 steps an epoch.
            sampling: edge (each once per epoch), user (users equally often) or weight (heavier edges more
                often). The default is weight with a weight column and edge without.
            validation_users: Validate each epoch on a fixed sample of so many users.
            scored_users: Take the results on a fixed sample of so many users, for both held-out parts or as in
                {validation: 5000}. By default they cover all.
            items_path: A table with a column of item ids, and any others: categories, tags, numbers, text or vectors.
            users_path: The same for the users.
            item_features: Which columns of the item table to learn from. The default is all that are usable.
            user_features: The same for the user table.
            text_model: A sentence model for text, such as sentence-transformers/all-MiniLM-L6-v2, in place of TF-IDF.
            test_items: With the split new_items, a file of the items to hold out, in place of test_share.
        """
        super().__init__()
        require(
            name is None or (path is None and validation_path is None and test_path is None),
            f"Both data.name ({name}) and a path are set. To read your own files, add --data.name null.",
        )
        require(batch_size is None or batch_size > 0, "data.batch_size must be 1 or more.")
        require(validation_users is None or validation_users > 0, "data.validation_users must be 1 or more.")
        self.scored_users = sample_sizes(scored_users)
        require(min(self.scored_users.values(), default=1) > 0, "data.scored_users must be 1 or more.")
        require(half_life is None or half_life > 0, "data.half_life must be above 0.")
        columns_in(value, "data.value")  # for its refusal
        self.name, self.validation_users, self.half_life, self.value = name, validation_users, half_life, value
        self.repeats = repeats if repeats != "auto" else None if name is None else False
        paths = {"train": path, "validation": validation_path, "test": test_path}
        self.sources: dict[Part, Any] = with_query(paths, query)
        signs = dict.fromkeys(SIGNS, False if all_positive else None)
        columns = Columns(
            user_column, item_column, time_column, weight_column, session_column, type_column, order_column, **signs
        )
        is_named = isinstance(path, dict) or (type_column is not None and type_column is not False)
        self.funnel = Funnel(target_types, negative_types, ignored_types, is_named)
        self.filters = Filters(min_weight, min_user_edges, min_item_edges)
        dates, days = (validation_from, test_from), (validation_days, test_days)
        if split in ("auto", None) and any(of is not None for of in (*dates, *days)):
            split = "date"
        elif split in ("auto", None) and name is not None:  # a named set keeps its papers' protocol
            split = SETS[name].split if name in SETS else None
        keeps_orders = order_column is not False and name is None
        self.splitting = Splitting(
            split,
            validation_share,
            test_share,
            *dates,
            split_seed,
            *days,
            test_items,
            keeps_orders=keeps_orders,
            fold=fold,
        )
        needs_times = split not in ("random", "none", "new_items")
        self.reading = Reading(
            format,
            columns,
            time_format,
            encoding,
            separator,
            where,
            needs_times,
            min_weight is not None,
            None,
            item_separator,
        )
        self.tables = {
            "item": FeatureTable("item", items_path, item_features, text_model),
            "user": FeatureTable("user", users_path, user_features, text_model),
        }
        self.batch_size, self.sampling, self._is_weighted = batch_size, sampling, weight_column is not None
        self.seed = torch.initial_seed()
        self._is_shared = int(os.environ.get("WORLD_SIZE", 1)) > 1  # with other processes, which want the same arrays

    @classmethod
    def from_frames(cls, log: Any, validation: Any = None, test: Any = None, **settings: Any) -> Self:
        """Use polars or pandas frames in place of files. `settings` are the constructor's."""
        data = cls(**settings)
        data.sources = {"train": log, "validation": validation, "test": test}
        return data

    @classmethod
    def from_hetero_data(cls, graph: Any, edge_type: EdgeType | None = None, **settings: Any) -> Self:
        """Use the edges of a PyG `HeteroData`, from users to items. Several edge types become types of event."""
        return cls.from_frames(*hetero_frames(graph, edge_type), **settings)

    def to_hetero_data(self) -> Any:
        """Return the split as a PyG `HeteroData`, whose `edge_index` holds training edges only."""
        return to_hetero_data(self.dataset)

    @cached_property
    def dataset(self) -> Dataset:
        """The log, read, filtered and split on first use."""
        tables = list(self.given_tables())
        sources = [*self.sources.values(), *(table.source for table in tables), self.splitting.test_items]
        settings = [self.sources, self.reading, self.filters, self.splitting, self.funnel, tables]
        settings, prepared = [*settings, self.repeats, self.half_life], partial(self._prepared, tables)
        with stage("Reading the log"):
            return prepared() if self.name else cached(prepared, sources, settings, self._is_shared)

    def prepare_data(self) -> None:
        """Read and split the log in each machine's first process, for the others to map its arrays."""
        self._is_shared = self._is_shared or self._shard.ranks > 1
        _ = self.dataset

    def _prepared(self, tables: list[FeatureTable]) -> Dataset:
        given, layout = self.read_by(self.reading)
        if self.name is None:
            log.info("Change the columns with --data.user_column, item_column, time_column or order_column.")
        rules = self.filters, self.splitting, self.repeats, self.half_life
        with stage("Splitting the log"):
            return prepare(given, layout, *rules, tables, self.funnel)

    def read_by(self, reading: Reading) -> tuple[Frames, dict[str, Any]]:
        """Return the events of each part that was given, and the log's layout."""
        require(
            self.name is not None or self.sources["train"] is not None,
            "No data was named. Add --data.path YOUR_FILE, or try --config demo.",
        )
        return reading.read(self.sources) if self.name is None else reading.read_named(self.name)

    def given_tables(self) -> Iterator[FeatureTable]:
        """Yield the tables of items and of users that are to be learnt from."""
        for role, table in self.tables.items():
            if table.source is None and role == "item" and self.name in SETS and table.names != []:
                table = replace(table, source=SETS[self.name].item_table())
            require(table.source is not None or not table.names, f"data.{role}_features needs --data.{role}s_path.")
            if table.source is not None and table.names != []:
                yield table

    def setup(self, stage: str) -> None:
        if stage == "fit":  # `seed_everything` may come after the constructor
            self.seed = torch.initial_seed()
        if hasattr(model := self._model, "bind"):  # here, since callbacks such as SWA copy it before its own `setup`
            model.bind(self.dataset)

    def resolved_settings(self) -> dict[str, Any]:
        """Return what the settings that may be left null have come to, for this log and model."""
        split = {"split": self.dataset.layout.get("split")}
        batches = self.train_dataloader()
        return (
            split
            if isinstance(batches, range)
            else {**split, "batch_size": batches.batch_size, "sampling": batches.sampling}
        )

    def train_dataloader(self) -> Batches | range:
        """Return the batches that the model's encoder asks for, or none at all if the model takes no steps."""
        source = BatchSource(
            self.dataset, self._batch_seed, self.batch_size, self.sampling, self._is_weighted, self._batch_shard
        )
        if not hasattr(self._model, "parts"):
            return source.edges()
        trainee = self._model.parts.encoder.trainee()
        return range(0) if trainee is None else trainee.batches(source)

    def val_dataloader(self) -> UserBatches:
        return UserBatches(self.dataset, "validation", self.validation_users, self._shard)

    def test_dataloader(self) -> UserBatches:
        return UserBatches(self.dataset, "test", shard=self._shard)

    def predict_dataloader(self) -> UserBatches:
        return UserBatches(self.dataset, None, shard=self._shard)

    def epoch_seed(self, stream: str) -> int:
        """Return a seed for the current epoch alone, so that a resumed run draws what an unbroken one would."""
        return self._seed(stream, self.trainer.current_epoch if self.trainer else 0)

    def state_dict(self) -> dict[str, Any]:
        return {"seed": self.seed}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.seed = state_dict["seed"]

    def _batch_seed(self) -> int:
        is_overfitting = getattr(self.trainer, "overfit_batches", 0)
        return self._seed("batches", epoch=0) if is_overfitting else self.epoch_seed("batches")

    def _seed(self, stream: str, epoch: int) -> int:
        return int(np.random.SeedSequence([self.seed, epoch, *stream.encode()]).generate_state(1)[0])

    @property
    def _model(self) -> Any:
        return self.trainer and self.trainer.lightning_module

    @property
    def _shard(self) -> Shard:
        return Shard(self.trainer.global_rank, self.trainer.world_size) if self.trainer else Shard()

    @property
    def _batch_shard(self) -> Shard:
        """Processes that shard the model all take the whole batch."""
        replicas = self.trainer and self.trainer.distributed_sampler_kwargs
        return Shard(replicas["rank"], replicas["num_replicas"]) if replicas else Shard()
