"""The steps from sources to a `Dataset`: read, filter, split, number."""

import dataclasses
import logging
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import polars as pl
import torch

from lightrec.data import named
from lightrec.data.columns import Columns
from lightrec.data.dataset import PARTS, Dataset, Part
from lightrec.data.demo import demo_log
from lightrec.data.ids import Ids
from lightrec.data.interactions import PAIR, interactions, k_core
from lightrec.data.splits import Parts, split_date, split_latest, split_random
from lightrec.data.tables import from_frame, read_file
from lightrec.data.values import parse_times
from lightrec.errors import LightrecError, LightrecWarning, counted, require

log = logging.getLogger(__name__)

Format = Literal["table", "lists"]
Split = Literal["latest", "random", "date", "none"]


@dataclass(frozen=True)
class Reading:
    """How to read a log's files or frames."""

    format: str
    columns: Columns
    time_format: str | None
    encoding: str | None

    def read(self, sources: dict[Part, Any]) -> Parts:
        """The interactions of each source: a path, or a polars or pandas frame."""
        return {part: self._read_one(source) for part, source in sources.items() if source is not None}

    def read_named(self, name: str) -> Parts:
        if name == named.DEMO:
            return {"train": interactions(from_frame(demo_log(), self.columns, "The synthetic demo log"))}
        known = named.named_set(name)
        asked = {role: column for role, column in vars(self.columns).items() if column is not None}
        columns = dataclasses.replace(known.columns, **asked)
        reading = dataclasses.replace(self, format=known.format, columns=columns)
        paths = {part: file.locate(known.credit) for part, file in known.files.items()}
        parts = reading.read(paths)
        for part, file in known.files.items():
            file.check_edges(len(parts[part]), paths[part])
        return parts

    def _read_one(self, source: Any) -> pl.DataFrame:
        if isinstance(source, str | Path):
            table = read_file(Path(source).expanduser(), self.format, self.columns, self.encoding)
        else:
            table = from_frame(source, self.columns)
        return interactions(table, self.time_format)


@dataclass(frozen=True)
class Filters:
    """Which interactions to keep."""

    min_weight: float | None
    min_user_edges: int
    min_item_edges: int

    def apply(self, given: Parts) -> Parts:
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


@dataclass(frozen=True)
class Splitting:
    """How to cut the held-out parts that were not given."""

    split: Split | None
    validation_share: float
    test_share: float
    validation_from: str | int | None
    test_from: str | int | None
    seed: int

    def __post_init__(self) -> None:
        shares = (self.validation_share, self.test_share)
        require(
            min(shares) >= 0 and sum(shares) < 1,
            "data.validation_share and data.test_share must be 0 or more, and add up to less than 1.",
        )
        has_dates = self.validation_from is not None or self.test_from is not None
        require(
            has_dates == (self.split == "date"),
            "--data.split date goes with --data.validation_from, --data.test_from or both.",
        )

    def apply(self, given: Parts) -> Parts:
        given = _without_overlap(given)
        edges = given["train"]
        split = self.split or ("latest" if "time" in edges else "random")
        require(
            "time" in edges or split in ("random", "none"),
            f"The {split} split needs times. Name them with --data.time_column, or use --data.split random.",
        )
        validation_share = 0 if "validation" in given else self.validation_share
        test_share = 0 if "test" in given else self.test_share
        if split == "date":
            cut = self._by_date(given)
        elif split == "latest":
            cut = split_latest(edges, validation_share, test_share)
        elif split == "random":
            cut = split_random(edges, validation_share, test_share, self.seed)
        else:
            cut = split_date(edges, None, None)
        parts: Parts = {**cut, **given, "train": cut["train"]}
        origins = {part: " (given)" if part in given else f" ({split})" for part in PARTS[1:]}
        sizes = [f"{len(parts[part]):,} {part}{origins.get(part, '')}" for part in PARTS if len(parts[part])]
        log.info("Edges: %s.", ", ".join(sizes))
        return parts

    def _by_date(self, given: Parts) -> Parts:
        starts: dict[Part, str | int | None] = {"validation": self.validation_from, "test": self.test_from}
        parts = split_date(given["train"], *(_moment(part, start) for part, start in starts.items()))
        require(len(parts["train"]), "No edge is earlier than the date split's start: nothing is left to train on.")
        for part, start in starts.items():
            if start is not None:
                require(part not in given, f"The {part} edges are given, so data.{part}_from has no use.")
                require(len(parts[part]), f"data.{part}_from {start} leaves no {part} edges. Check the dates.")
        return parts


def numbered(parts: Parts, test_is_given: bool) -> Dataset:
    """Replace ids by rows."""
    users, items = (Ids.of(pl.concat([edges[role] for edges in parts.values()])) for role in PAIR)
    dataset = Dataset(users, items, {}, test_is_given)
    for part, frame in parts.items():
        edges = torch.stack([users.rows(frame["user"]), items.rows(frame["item"])])
        order = (edges[0] * len(items) + edges[1]).argsort()
        dataset.edges[part] = edges[:, order]
        if part == "train" and "weight" in frame:
            dataset.weights = torch.tensor(frame["weight"].to_numpy())[order]
    counts = dataset.counts()
    cold_users, cold_items = counts["users_without_training"], counts["items_without_training"]
    cold = f"; {counted(cold_users, 'user')} and {counted(cold_items, 'item')} have no training edges"
    log.info(
        "%s, %s%s.", counted(len(users), "user"), counted(len(items), "item"), cold * bool(cold_users + cold_items)
    )
    return dataset


def _without_overlap(given: Parts) -> Parts:
    """A pair stays in the earliest given part that has it: later it would be hidden, and could never be a hit."""
    parts: Parts = {}
    for part in (part for part in PARTS if part in given):
        edges = given[part]
        for earlier in parts.values():
            edges = edges.join(earlier, on=PAIR, how="anti", maintain_order="left")
        if len(edges) < len(given[part]):
            repeated = counted(len(given[part]) - len(edges), f"{part} edge")
            warnings.warn(f"{repeated} left out, being in an earlier part too.", LightrecWarning, stacklevel=2)
        parts[part] = edges
    return parts


def _moment(part: Part, start: str | int | None) -> int | None:
    def fault(row: int, problem: str) -> LightrecError:
        return LightrecError(f"data.{part}_from {start!r} is not a clear date. Write it like 2024-03-31.")

    return None if start is None else parse_times(pl.Series([str(start)]), None, fault)[0]
