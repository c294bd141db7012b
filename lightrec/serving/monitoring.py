"""Scoring the models that serve on events that came after them."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import polars as pl
import torch
from torch import Tensor

from lightrec.data.choices import FIRST_REAL_TIME
from lightrec.data.dataset import Dataset
from lightrec.data.histories import Histories
from lightrec.data.ids import Ids
from lightrec.data.io.history import read_history
from lightrec.data.io.roles import PAIR
from lightrec.data.io.types import spelt_moment
from lightrec.errors import counted, require
from lightrec.metrics.evaluation import USER_MEANS
from lightrec.ops.membership import EntrySet
from lightrec.ranking import Ranker
from lightrec.serving.catalog import Catalog
from lightrec.serving.event_roles import with_roles
from lightrec.serving.history import reaches_min_weight
from lightrec.serving.predictor import Predictor
from lightrec.serving.request import ListRequest
from lightrec.serving.run import restore_for_serving

log = logging.getLogger(__name__)


class LaterEvents:
    """A file's edges, to be found in the lists of some runs. An item that a run has never seen counts as missed.

    Attributes:
        saved: For each run, what serves.
        edges: The distinct pairs of the events that are new to all the runs, less those that any run would hide.
    """

    def __init__(self, source: Any, runs: Sequence[str | Path]) -> None:
        self.saved = [restore_for_serving(Path(run))[1] for run in runs]
        events = with_roles(read_history(source, self.saved[0].dataset.layout), self.saved[0].dataset.types)
        events = events.filter(pl.col("role") == "target")
        for run, saved in zip(runs, self.saved, strict=True):
            _require_a_known_item(events["item"], saved.dataset, run)
            events = _new_to(events, saved.dataset, run)
        is_edge = reaches_min_weight(events, self.saved[0].dataset)
        self.edges = events.filter(is_edge.numpy()).select(pl.col(PAIR).cast(pl.String)).unique(maintain_order=True)
        for saved in self.saved:
            self.edges = self.edges.filter(~_are_among(self.edges, saved.dataset.hidden_for(None), saved.dataset))
        require(len(self.edges), f"{source} holds no edge that is not in a run's own log. Give later events.")
        self.users = self.edges["user"].unique(maintain_order=True)

    def unseen(self, dataset: Dataset) -> str:
        """Say what shares of the distinct users and items have no training edges in this data set."""
        sides = {
            "user": (dataset.users, dataset.graph.user_degrees),
            "item": (dataset.items, dataset.graph.item_degrees),
        }
        rows = {role: ids.rows(self.edges[role].unique()) for role, (ids, _) in sides.items()}
        users, items = (float(((of < 0) | (sides[role][1][of] == 0)).float().mean()) for role, of in rows.items())
        return f"has never seen {users:.1%} of these users and {items:.1%} of these items"

    def lists(self, predictor: Predictor, k: int) -> tuple[Tensor, Tensor]:
        """Return the users' lists (users, k) and the edges (2, n), in the file's own rows. Any other item is -1."""
        users, items = Ids(self.users), Ids(self.edges["item"].unique())
        lists = torch.full((len(users), k), -1)
        for rows in predictor.recommend(ListRequest(users=self.users, k=k), tell=lambda note: None):
            lists[users.rows(rows["user"]), torch.tensor(rows["rank"].to_numpy()) - 1] = items.rows(rows["item"])
        return lists, torch.stack([users.rows(self.edges["user"]), items.rows(self.edges["item"])])

    def by_user(self, predictor: Predictor, metrics: Sequence[tuple[str, int]]) -> dict[str, Tensor]:
        """Return each user's value (users) of each of these metrics, which are labels of `USER_MEANS` with a K."""
        lists, held_out = self.lists(predictor, max(k for _, k in metrics))
        return {f"{label}@{k}": USER_MEANS[label](k).by_user(lists[:, :k], held_out)[:, 0] for label, k in metrics}


def baseline_predictor(ranker: Ranker, dataset: Dataset) -> Predictor:
    return Predictor(Catalog(dataset.items, ranker, torch.zeros(len(dataset.items), dtype=torch.bool)), dataset)


def _require_a_known_item(items: pl.Series, dataset: Dataset, run: str | Path) -> None:
    """Refuse events whose items are all unknown, on which every model would score 0 and none would seem worse."""
    known = [dataset.items, *([dataset.features["item"].extra] if "item" in dataset.features else [])]
    require(
        items.is_empty() or any((ids.rows(items) >= 0).any() for ids in known),
        f"{run} knows none of the later events' items. Their ids look like {items.head(1).to_list()}, and the run's "
        f"like {dataset.items.to_list()[:1]}.",
    )


def _are_among(pairs: pl.DataFrame, histories: Histories, dataset: Dataset) -> pl.Series:
    users, items = dataset.users.rows(pairs["user"]), dataset.items.rows(pairs["item"])
    entries = EntrySet(histories.matrix(len(dataset.items)).entries())
    return pl.Series((entries.contains(users, items) & (users >= 0) & (items >= 0)).numpy())


def _new_to(events: pl.DataFrame, dataset: Dataset, run: str | Path) -> pl.DataFrame:
    """Keep the events that came after a run's log. Where times cannot tell, keep the pairs that the log lacks."""
    logged = dataset.logged_histories
    known = logged if (activity := dataset.activity_before(None)) is None else activity
    if known.end is None or known.times is None or "time" not in events:
        is_old = _are_among(events, logged, dataset)
        cause = f"may be in the log of {run}, as there are no times to tell"
    elif known.end >= FIRST_REAL_TIME:
        is_old = events["time"] <= known.end
        cause = f"came no later than the last of {run}, at {spelt_moment(known.end)}"
    else:
        ends = torch.full((len(dataset.users) + 1,), -(2**62)).scatter_reduce(0, known.users, known.times, "amax")
        is_old = events["time"] <= pl.Series(ends[dataset.users.rows(events["user"])].numpy())  # -1 has the spare end
        cause = f"came no later than their user's last in {run}"
    if is_old.any():
        require(not is_old.all(), f"No event is new: all {cause}. Give later events.")
        log.info("Left out %s of %s, which %s.", counted(int(is_old.sum()), "event"), f"{len(events):,}", cause)
    return events.filter(~is_old)
