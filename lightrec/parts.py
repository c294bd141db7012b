"""The plugins of one recommender, together."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import torch
from torch import nn

from lightrec.data.batches import Batch, SequenceBatch
from lightrec.data.graph import Graph
from lightrec.errors import require
from lightrec.ops import SparseMatrix
from lightrec.ops.eager import eager
from lightrec.plugin import Plugin, Progress
from lightrec.plugin.base import plugins_in
from lightrec.ranking.rankers import Ranker
from lightrec.step import Negatives, Request, Step

if TYPE_CHECKING:
    from lightrec.encoders import Encoder
    from lightrec.feature_encoders import FeatureEncoder
    from lightrec.losses import Loss
    from lightrec.samplers import Sampler
    from lightrec.scorers import Scorer
    from lightrec.selectors import Selector


@dataclass(frozen=True)
class Parts:
    """A model without parameters needs only its encoder. Without a ranking scorer, the scorer ranks too."""

    encoder: Encoder
    scorer: Scorer | None = None
    loss: Loss | None = None
    sampler: Sampler | None = None
    ranking_scorer: Scorer | None = None
    selector: Selector | None = None
    feature_encoder: FeatureEncoder | None = None

    def modules(self) -> nn.ModuleDict:
        """The parts that are present, under the names that their weights have in a checkpoint."""
        return nn.ModuleDict({name: part for name, part in vars(self).items() if part is not None})

    def plugins(self) -> list[Plugin]:
        return list(plugins_in(self.modules()))

    @property
    def learns(self) -> bool:
        """Whether there is anything to train. Known only after `setup`."""
        return any(parameter.requires_grad for parameter in self.encoder.parameters())

    def is_settled(self, progress: Progress) -> bool:
        """Whether every plugin's schedule has run its course."""
        return all(plugin.is_settled(progress) for plugin in self.plugins())

    def setup(self, graph: Graph) -> None:
        """Give every plugin the graph, and refuse parts that cannot work together."""
        for plugin in self.plugins():
            plugin.setup(graph)
        if self.learns:
            needed = ("scorer", "loss", "sampler") if self.loss is None or self.loss.uses_negatives else ("scorer",)
            missing = " and a ".join(name for name in needed if getattr(self, name) is None)
            require(not missing, f"To train {type(self.encoder).__name__}, the model needs a {missing}.")
        elif self.scorer is not None:
            require(
                not list(self.scorer.parameters()),
                f"{type(self.scorer).__name__} has weights, which train only beside an encoder that learns. "
                f"{type(self.encoder).__name__} does not: use --model.scorer Dot, or another encoder.",
            )
        for plugin in self.plugins():
            plugin.connect(self)
        if self.ranking_scorer is not None and self.ranking_scorer is not self.scorer:
            require(
                not list(self.ranking_scorer.parameters()),
                f"{type(self.ranking_scorer).__name__} has weights, which it would never learn as the "
                "ranking scorer. Make it the scorer, and set the ranking scorer to null.",
            )

    def request(self, batch: Batch | SequenceBatch, progress: Progress) -> Request:
        """Encode a batch, for the selector and the sampler."""
        assert self.scorer is not None
        if self.feature_encoder is not None:
            self.feature_encoder._feed()
        embeddings = self.encoder.for_batch(batch)
        return Request(batch.users, batch.items, batch.item_shares, embeddings, self.scorer, progress)

    def step(self, batch: Batch | SequenceBatch, progress: Progress) -> Step:
        """Encode, select positives, draw negatives and score."""
        return Step(*self._draw(self.request(batch, progress)))

    @eager
    def _draw(self, request: Request) -> tuple[Request, Negatives]:
        """Never compiled: there is nothing to fuse, and a seed should give the same negatives either way."""
        if self.selector is not None:
            request = self.selector(request)
        if self.sampler is None:
            return request, Negatives(request.positives.new_empty(len(request.users), 0))
        return request, self.sampler(request)

    def ranker(self) -> Ranker:
        """A ranker for the present weights. The parts should be in evaluation mode."""
        return self.ranker_of(self.encoder)

    @torch.no_grad()
    def ranker_of(self, encoder: Encoder, extra: SparseMatrix | None = None) -> Ranker:
        """The same for another encoder, such as a member of an ensemble.

        Args:
            extra: If it `reads_item_features`, those of further items (n, features), to be scored after the graph's.
        """
        features = self.feature_encoder if list(encoder.parameters()) else None
        if features is not None:
            features._feed()
        if (own := encoder.ranker() if extra is None else encoder._ranker_with(extra)) is not None:
            return own
        scorer = self.ranking_scorer or self.scorer
        assert scorer is not None, "an encoder without a ranker of its own needs a scorer"
        return scorer.ranker(encoder() if features is None else features._with_new_items(encoder(), extra))

    def reads_item_features(self, encoder: Encoder) -> bool:
        """Whether it can rank an item from its features alone."""
        is_fed = self.feature_encoder is not None and "item" in self.feature_encoder.sides
        return any(getattr(of, "_reads_features", False) for of in encoder.modules()) or (
            is_fed and bool(list(encoder.parameters()))
        )
