"""The suite for metrics."""

import re
from typing import Any

import torch
from torch import Tensor
from torch.testing import assert_close

from lightrec.metrics import RankedLists
from lightrec.metrics.evaluation import check_labels
from lightrec.plugin import registry
from lightrec.testing.base import Documented, small_dataset

_ITEMS = [[4, 9, 16], [9, 1, -1], [-1, -1, -1], [0, 4, 2]]
_HITS = [[False, True, True], [True, False, False], [False, False, False], [False, False, False]]


class MetricSuite(Documented):
    """What every metric must do."""

    def lists(self) -> RankedLists:
        """One is short, one is empty, and one holds an item without training edges."""
        return RankedLists(*map(torch.tensor, ([0, 3, 11, 12], _ITEMS, _HITS, [2, 5, 1, 1])))

    def value(self, lists: RankedLists, metric: Any = None) -> Tensor:
        metric = metric or self.make()
        metric.setup(small_dataset().graph)
        return metric(lists)

    def test_has_a_label(self) -> None:
        assert re.fullmatch("[a-z0-9_]+", getattr(self.plugin, "label", "")), "Give the class a label in lower case."
        check_labels([self.make()])

    def test_gives_finite_values(self) -> None:
        for k in (1, 3):
            value = self.value(self.lists().top(k))
            assert value.shape in ((), (4,)), f"Return a value for each user, or one number, not {tuple(value.shape)}."
            assert value.isfinite().all(), "A value is not finite. Mind empty lists, and items without edges."

    def test_ignores_the_order_of_users(self) -> None:
        lists = self.lists()
        value, flipped = self.value(lists), self.value(RankedLists(*(of.flip(0) for of in vars(lists).values())))
        assert_close(flipped.flip(0), value, msg="A value depends on the users' order, or on chance.")

    def test_leaves_the_lists_alone(self) -> None:
        self.value(lists := self.lists())
        assert_close(vars(lists), vars(self.lists()), msg="The lists were changed, but other metrics read them too.")

    def test_saves_and_loads(self) -> None:
        loaded = registry.rebuild(registry.describe(self.make()))
        assert_close(self.value(self.lists(), loaded), self.value(self.lists()), msg="Loading changed the value.")
