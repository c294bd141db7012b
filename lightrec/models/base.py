"""The interface of every model."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from torch import nn

from lightrec.errors import require
from lightrec.ops import SparseMatrix
from lightrec.plugin.calibrated import Calibrated
from lightrec.ranking.rankers import Ranker
from lightrec.ranking.validation import FitSummary, Validation


class Model(Calibrated):
    """What can be fitted, stored and asked for lists. Any kind of it can fill `model.encoder`.

    Inherit this class and write `ranker` for a model that has nothing to learn or solve. The other kinds are `Encoder`
    and `SequenceEncoder`, which take gradient steps, `ClosedForm`, which is solved once, and the ensemble `Blend`.

    Attributes:
        reads_item_features: Whether the model can rank an item from its features alone.
        reads_weights: Whether a model that takes no gradient steps counts each edge by its weight.
    """

    kind = "encoder"
    reads_item_features = False
    reads_weights = False

    @property
    def display_name(self) -> str:
        """What results call the model."""
        return type(self).__name__

    def ranker(self) -> Ranker | None:
        """Return the fitted model, frozen, to score the items of the graph."""
        raise NotImplementedError(f"{type(self).__name__} must define ranker().")

    def ranker_with(self, extra: SparseMatrix | None = None) -> Ranker:
        """Return the ranker that serves and is evaluated.

        Args:
            extra: The features (n, features) of further items, to be scored after the graph's. They are given only to
                a model that `reads_item_features`.
        """
        ranker = self.ranker()
        assert ranker is not None, f"{type(self).__name__}.ranker() must return a Ranker."
        return ranker

    def trainee(self) -> Any:
        """Return the `Encoder` that the loss trains, or None if the model takes no gradient steps."""
        return None

    def members(self) -> list[Model]:
        """Return the models that this one is made of."""
        inner = (of for child in self.children() for of in (child if isinstance(child, nn.ModuleList) else [child]))
        return [of for of in inner if isinstance(of, Model)]

    def in_use(self) -> Iterator[Model]:
        """Yield this model, and every model within it that its lists depend on."""
        yield self
        for member in self.members():
            yield from member.in_use()

    def drop_unused(self) -> None:
        """Take what was chosen as final, as a refit does, so that no model without weight is trained or stored."""
        for member in self.members():
            member.drop_unused()

    def operations(self) -> float:
        """Estimate the arithmetic that it takes to solve the model and to rank for every user."""
        return 0

    def sketched(self) -> AbstractContextManager[bool]:
        """Have the model take a cheap form of itself meanwhile, enough to compare it by, and say whether it has one."""
        return nullcontext(False)

    def ensure_solved(self) -> None:
        """Work out now whatever `ranker` would on first use, so that checkpoints hold it."""

    def calibrated(self, validation: Validation) -> FitSummary:
        """Run `calibrate`, and return what it tells."""
        require(
            not hasattr(self, "adopt"),
            f"{type(self).__name__} defines adopt(), which is never called. Have calibrate(validation) keep its "
            "choice in self.chosen.",
        )
        return self.calibrate(validation) or {}
