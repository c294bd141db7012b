"""The evaluation protocol: rank every item, hide what was seen, and look for the held-out edges."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Self

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torchmetrics.utilities.distributed import gather_all_tensors

from lightrec.data.batches import UserBatches
from lightrec.data.dataset import Dataset
from lightrec.data.events import HeldOutPart
from lightrec.errors import require
from lightrec.metrics.base import Metric, RankedLists
from lightrec.metrics.topk import CoverageAtK, HitRateAtK, MRRAtK, NDCGAtK, PrecisionAtK, RecallAtK
from lightrec.ops.membership import EntrySet
from lightrec.ops.precision import has_float64, precise
from lightrec.plugin.base import plugins_in
from lightrec.ranking import Query, Ranker
from lightrec.ranking.lists import top_items
from lightrec.ranking.rankers import Impersonal
from lightrec.storage.checkpoint import Saved, extra_metrics
from lightrec.support.processes import divided
from lightrec.support.progress import stage

USER_MEANS: dict[str, Any] = {metric.label: metric for metric in (RecallAtK, NDCGAtK, PrecisionAtK, HitRateAtK, MRRAtK)}
_STANDARD = (*USER_MEANS.values(), CoverageAtK)
_USERS_PROBED = 64


class Evaluation:
    """Scores one ranker on one held-out part, a batch of users at a time."""

    def __init__(
        self,
        ranker: Ranker,
        dataset: Dataset,
        part: HeldOutPart,
        ks: Sequence[int],
        extra: Sequence[Metric] = (),
        shared: bool = False,
    ) -> None:
        """Set `shared` if every process of a distributed fit evaluates some of the users."""
        self.ranker, self.graph, self.ks, self.k = ranker, dataset.graph, ks, max(ks)
        self.extra, self.shared = {metric.label: metric for metric in extra}, shared
        device = self.graph.edges.device
        self.everyone = Query.of_dataset(dataset, part, with_attributes=bool(ranker.fallback.attribute_ridge))
        self.held_out = dataset.matrix(part).to(device)
        home = device if has_float64(device) else "cpu"  # of the metrics' sums
        self.metrics = [metric.to(home) for metric in _metrics(len(dataset.items), ks, sync_on_compute=shared)]
        self._batches: list[tuple[Tensor, Tensor]] = []
        self._as_trained: Query | None = None

    @classmethod
    def of(
        cls,
        ranker: Ranker,
        dataset: Dataset,
        part: HeldOutPart,
        ks: Sequence[int],
        extra: Sequence[Metric] = (),
        as_trained: bool = False,
        most: int | None = None,
    ) -> Self:
        """Evaluate every user who has edges in the part, or a fixed sample of at `most` so many.

        Args:
            as_trained: Whether the lists of users with training edges must do without the validation events.
        """
        evaluation = cls(ranker, dataset, part, ks, extra)
        if as_trained and part == "test":
            evaluation._as_trained = _without_validation(evaluation.everyone, dataset)
        batches = [users.to(dataset.graph.edges.device) for users in UserBatches(dataset, part, most)]
        with stage(f"Scoring the {part} edges"):
            for users, lists in zip(batches, divided(partial(evaluation.top_items, k=max(ks)), batches), strict=True):
                evaluation._add(users, lists)
        return evaluation

    @classmethod
    def of_saved(cls, saved: Saved, part: HeldOutPart) -> Self:
        """Evaluate a stored model, with the metrics of its fit."""
        return cls.of(saved.parts.ranker(), saved.dataset, part, saved.settings["k"], extra_metrics(saved.settings))

    def update(self, users: Tensor) -> None:
        self._add(users, self.top_items(users, self.k))

    def _add(self, users: Tensor, lists: Tensor) -> None:
        held_out = self.held_out.take_rows(users).entries()
        for metric in self.metrics:
            metric.update(lists, held_out)
        self._batches.append((users, lists))

    def top_items(self, users: Tensor, k: int) -> Tensor:
        """Return the lists (m, k) by which these users (m) are judged."""
        lists = top_items(self.ranker, (self._as_trained or self.everyone)[users], k).items
        if self._as_trained and (is_cold := self.everyone.users[users] < 0).any():
            lists[is_cold] = top_items(self.ranker, self.everyone[users[is_cold]], k).items
        return lists

    def compute(self) -> dict[str, float]:
        """Return every metric at every K, or nothing if no user was evaluated."""
        if not self._batches:
            return {}
        values = {name: value for metric in self.metrics for name, value in metric.compute().items()}
        if self.extra:
            lists = self._ranked(*map(self._of_all_processes, self.lists()))
            values |= _extra_values(self.extra.values(), lists, self.ks)
        return {name: float(value) for name, value in values.items()}

    def by_kind(self) -> dict[str, dict[str, float]]:
        """Return the metrics on held-out items that their user had had (`repeat`), and on the rest (`explore`)."""
        known = self.everyone.had
        return self._apart(("repeat", "explore"), EntrySet(torch.stack([known.users, known.items])).contains)

    def by_touch(self) -> dict[str, dict[str, float]]:
        """Return the metrics on held-out items that their user had viewed or the like (`touched`), and on the rest."""
        touches = self.graph.types.of(self.everyone.events, *self.graph.types.auxiliary)
        return self._apart(("touched", "untouched"), EntrySet(torch.stack([touches.users, touches.items])).contains)

    def by_age(self) -> dict[str, dict[str, float]]:
        """Return the metrics on held-out items without training edges (`new_items`), and on the rest (`old_items`)."""
        return self._apart(("new_items", "old_items"), lambda users, items: self._is_new[items])

    def among_new_items(self) -> dict[str, float]:
        """Return the metrics when only the items without training edges are ranked, and looked for."""
        is_new, (users, items) = self._is_new, self.held_out.entries()
        users = users[is_new[items] & torch.isin(users, self.lists()[0])].unique_consecutive()
        lists = top_items(self.ranker, self.everyone[users].constrained(allowed=is_new), self.k).items
        held_out = self.held_out.take_rows(users).entries()
        return self._means(lists, held_out[:, is_new[held_out[1]]])

    @property
    def _is_new(self) -> Tensor:
        """True for the items that are really new, or if there are none, for those without training edges: (items)."""
        return self.graph.new_items if self.graph.new_items.any() else self.graph.item_degrees == 0

    def _apart(
        self, kinds: tuple[str, str], is_first: Callable[[Tensor, Tensor], Tensor]
    ) -> dict[str, dict[str, float]]:
        if not self._batches:
            return {kind: {} for kind in kinds}
        users, lists = self.lists()
        rows, items = held_out = self.held_out.take_rows(users).entries()
        marked = is_first(users[rows], items)
        return {kinds[0]: self._means(lists, held_out[:, marked]), kinds[1]: self._means(lists, held_out[:, ~marked])}

    def _means(self, lists: Tensor, held_out: Tensor) -> dict[str, float]:
        """Return the `USER_MEANS` of lists (m, K) on these held-out pairs (2, n), or nothing if there are none."""
        return {
            name: mean
            for metric in (self.metrics[: len(USER_MEANS)] if held_out.numel() else [])
            for name, mean in zip(metric.names, metric.by_user(lists, held_out).mean(0).tolist(), strict=True)
        }

    @property
    def is_impersonal(self) -> bool:
        """Whether there are held-out users, and none has a history. Every model then gives the same lists."""
        judged = self.held_out.row_lengths() > 0
        return bool(
            judged.any() and self.everyone.attributes is None and not self.everyone.histories.lengths[judged].any()
        )

    def lists(self) -> tuple[Tensor, Tensor]:
        """Return the users evaluated so far (m), and their items (m, K)."""
        users, lists = zip(*self._batches, strict=True)
        return torch.cat(users), torch.cat(lists)

    def by_user(self, label: str, k: int) -> Tensor:
        """Return a metric for each evaluated user (m), or one number if it is an extra metric that has only one."""
        users, lists = self.lists()
        if label in self.extra:
            return _measured(self.extra[label], self._ranked(users, lists).top(k))
        return USER_MEANS[label](k).by_user(lists[:, :k], self.held_out.take_rows(users).entries())[:, 0]

    def _ranked(self, users: Tensor, items: Tensor) -> RankedLists:
        # Only now, since evaluations share their plugins, and a refit's has another graph.
        for plugin in plugins_in(nn.ModuleList(self.extra.values()).to(users.device)):
            plugin.setup(self.graph)
        items = F.pad(items, (0, self.k - items.shape[1]), value=-1)
        hits = EntrySet(self.held_out.entries()).contains(users[:, None], items) & (items >= 0)
        return RankedLists(users, items, hits, self.held_out.row_lengths()[users])

    def _of_all_processes(self, rows: Tensor) -> Tensor:
        return torch.cat(gather_all_tensors(rows)) if self.shared and torch.distributed.is_initialized() else rows


def evaluate(
    ranker: Ranker,
    dataset: Dataset,
    part: HeldOutPart,
    ks: Sequence[int],
    extra: Sequence[Metric] = (),
    most: int | None = None,
) -> dict[str, float]:
    """Return every metric at every K, or nothing if the part has no edges."""
    return Evaluation.of(ranker, dataset, part, ks, extra, most=most).compute()


@torch.no_grad()
def is_blind_to_validation(ranker: Ranker, dataset: Dataset) -> bool:
    """Say whether a personal model scores the same without the validation events, as one of learnt user vectors does.

    Its rivals must then be tested `as_trained`, or they would win by knowing more.
    """
    users = dataset.edges["validation"][0].unique_consecutive().to(dataset.graph.edges.device)
    users = users[dataset.graph.user_degrees[users] > 0]
    if isinstance(ranker, Impersonal) or not len(users) or not dataset.edges["test"].numel():
        return False
    users, query = users[:: -(-len(users) // _USERS_PROBED)], Query.of_dataset(dataset, "test")
    return torch.equal(ranker.answer(query[users]), ranker.answer(_without_validation(query, dataset)[users]))


def _without_validation(query: Query, dataset: Dataset) -> Query:
    """Return the test's query with the training events alone. It still hides the validation items."""
    earlier = Query.of_dataset(dataset, "validation")
    return replace(earlier, constraints=query.constraints, attributes=query.attributes, is_validation=False)


def directions(ks: Sequence[int], extra: Sequence[Metric] = ()) -> dict[str, int]:
    """Return, by the name of each metric that is taken, 1 if higher is better and else -1."""
    metrics: list[Any] = [*_STANDARD, *extra]
    return {f"{metric.label}@{k}": 1 if metric.higher_is_better else -1 for metric in metrics for k in ks}


def check_labels(extra: Sequence[Metric]) -> None:
    labels = [metric.label for metric in _STANDARD]
    for metric in extra:
        require(isinstance(metric, Metric), f"model.extra_metrics takes lightrec.Metric plugins, not {metric!r}.")
        require(hasattr(metric, "label"), f"The metric {type(metric).__name__} needs a label.")
        require(metric.label not in labels, f"Two metrics have the label {metric.label}. Leave one out, or rename it.")
        labels.append(metric.label)


def _extra_values(metrics: Iterable[Metric], lists: RankedLists, ks: Sequence[int]) -> dict[str, Tensor]:
    return {f"{metric.label}@{k}": _measured(metric, lists.top(k)).mean() for metric in metrics for k in ks}


@torch.no_grad()
def _measured(metric: Metric, lists: RankedLists) -> Tensor:
    values = precise(torch.as_tensor(metric(lists)))
    require(
        values.shape in ((), lists.users.shape),
        f"{type(metric).__name__} must return a value for each user, or one number, not {tuple(values.shape)}.",
    )
    return values


def _metrics(num_items: int, ks: Sequence[int], **settings: Any) -> list[Any]:
    return [*(metric(ks, **settings) for metric in USER_MEANS.values()), CoverageAtK(num_items, ks, **settings)]
