"""The plugins of one recommender, together."""

import copy
from dataclasses import dataclass, field
from typing import Any, Self

import torch
from torch import nn

from lightrec.data.batches import Batch, SequenceBatch
from lightrec.data.graph import Graph
from lightrec.encoders.base import Encoder, Partners
from lightrec.errors import require
from lightrec.feature_encoders.base import FeatureEncoder
from lightrec.models.base import Model
from lightrec.ops import SparseMatrix
from lightrec.ops.eager import eager
from lightrec.plugin import Plugin, Progress
from lightrec.plugin.base import plugins_in
from lightrec.ranking.fallback import Fallback
from lightrec.ranking.rankers import Ranker
from lightrec.ranking.validation import FitSummary, Validation
from lightrec.rerankers.base import Reranker
from lightrec.scorers.base import Scorer
from lightrec.step import Negatives, Request, Step
from lightrec.support import budget

# The keys of `model` that hold plugins, and that their weights have in a checkpoint.
PART_NAMES = (
    *("encoder", "scorer", "loss", "sampler", "ranking_scorer", "selector", "feature_encoder"),
    *("reranker", "signals"),
)
_FIRST_STAGES_SHARE = 0.65  # of a time budget, beside a reranker


@dataclass(frozen=True)
class Parts:
    """A model and the plugins that train it and rank with it.

    A model without parameters needs only its `encoder`. Without a ranking scorer, the scorer ranks too.
    """

    encoder: Model
    scorer: Scorer | None = None
    loss: Plugin | None = None
    sampler: Plugin | None = None
    ranking_scorer: Scorer | None = None
    selector: Plugin | None = None
    feature_encoder: FeatureEncoder | None = None
    reranker: Reranker | None = None
    signals: nn.ModuleList = field(default_factory=nn.ModuleList)
    fallback: Fallback = field(default_factory=Fallback)

    def by_name(self) -> dict[str, Any]:
        """Return the parts under their config keys, with None for an absent one."""
        return {name: vars(self).get(name) for name in PART_NAMES} | {"signals": list(self.signals)}

    def modules(self) -> nn.ModuleDict:
        """Return the parts that are present, under the names that their weights have in a checkpoint."""
        return nn.ModuleDict({name: part for name in PART_NAMES if (part := vars(self).get(name))})

    def plugins(self) -> list[Plugin]:
        """Return every plugin, including those that are settings of others."""
        return list(plugins_in(self.modules()))

    @property
    def learns(self) -> bool:
        """Whether there is anything for the loss to train. It is known only after `setup`."""
        return self.encoder.trainee() is not None

    def of_trainee(self) -> Self:
        """Return the parts as plugins meet them: an ensemble's trained encoder stands in the ensemble's place."""
        parts = copy.copy(self)
        vars(parts)["encoder"] = self.encoder.trainee() or self.encoder
        return parts

    def is_settled(self, progress: Progress) -> bool:
        """Say whether every plugin's schedule has run its course."""
        return all(plugin.is_settled(progress) for plugin in self.plugins())

    def setup(self, graph: Graph) -> None:
        """Give every plugin the graph, and refuse parts that cannot work together."""
        for plugin in self.plugins():
            plugin.setup(graph)
        if self.learns:
            needed = ("scorer", "loss", "sampler") if self.loss is None or self.loss.uses_negatives else ("scorer",)
            missing = " and a ".join(name for name in needed if getattr(self, name) is None)
            require(not missing, f"To train {self.encoder.display_name}, the model needs a {missing}.")
        elif self.scorer is not None:
            require(
                not list(self.scorer.parameters()),
                f"{type(self.scorer).__name__} has weights, which train only beside an encoder that learns. "
                f"{self.encoder.display_name} does not: use --model.scorer Dot, or another encoder.",
            )
        self.connect()
        if self.ranking_scorer is not None and self.ranking_scorer is not self.scorer:
            require(
                not list(self.ranking_scorer.parameters()),
                f"{type(self.ranking_scorer).__name__} has weights, which it would never learn as the "
                "ranking scorer. Make it the scorer, and set the ranking scorer to null.",
            )

    def connect(self) -> None:
        """Let the plugins meet each other, once all are set up."""
        parts = self.of_trainee()
        if self.feature_encoder is not None:
            self.feature_encoder.attach(parts.encoder)
        for plugin in self.plugins():
            if isinstance(plugin, Encoder):
                features = self.feature_encoder if plugin is parts.encoder else None
                plugin.partners = Partners(self.ranking_scorer or self.scorer, features)
        for plugin in self.plugins():
            plugin.connect(parts)

    def request(self, batch: Batch | SequenceBatch, progress: Progress) -> Request:
        """Encode a batch, for the selector and the sampler."""
        assert self.scorer is not None
        if self.feature_encoder is not None:
            self.feature_encoder.feed()
        embeddings = self.encoder.trainee().for_batch(batch)
        return Request(batch.users, batch.items, batch.item_shares, embeddings, self.scorer, progress)

    def step(self, batch: Batch | SequenceBatch, progress: Progress) -> Step:
        """Encode a batch, select its positives, draw negatives and score them."""
        return Step(*self._draw(self.request(batch, progress)))

    @eager
    def _draw(self, request: Request) -> tuple[Request, Negatives]:
        # Never compiled: there is nothing to fuse, and a seed should give the same negatives either way.
        if self.selector is not None:
            request = self.selector(request)
        if self.sampler is None:
            return request, Negatives(request.positives.new_empty(len(request.users), 0))
        return request, self.sampler(request)

    @torch.no_grad()
    def calibrate(self, validation: Validation) -> FitSummary:
        """Let the trained model choose its weights and settings, and then fit the reranker."""
        with budget.share(1 if self.reranker is None else _FIRST_STAGES_SHARE):
            summary = self.encoder.calibrated(validation)
        if self.reranker is None:
            return summary
        return {**summary, **self.reranker.learn_to_rerank(self.encoder.ranker_with(), self.signals, validation)}

    def solve(self) -> None:
        """Solve the closed-form models that the lists depend on, so that checkpoints hold their solutions."""
        for model in self.encoder.in_use():
            model.ensure_solved()

    @torch.no_grad()
    def ranker(self, extra: SparseMatrix | None = None) -> Ranker:
        """Return both stages of ranking, for the present weights. The parts should be in evaluation mode.

        Args:
            extra: The features (n, features) of further items, if the model reads item features.
        """
        ranker = self.encoder.ranker_with(extra)
        ranker = ranker if self.reranker is None else self.reranker.over(ranker, self.signals)
        ranker.fallback = self.fallback
        return ranker
