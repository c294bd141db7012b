"""A trained member of an ensemble, with a loss and a sampler of its own."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from torch import nn

from lightrec.data.graph import Graph
from lightrec.encoders.base import Encoder
from lightrec.errors import require
from lightrec.feature_encoders.base import FeatureEncoder
from lightrec.losses.base import Loss
from lightrec.models.base import Model
from lightrec.ops import SparseMatrix
from lightrec.parts import Parts
from lightrec.plugin import Default
from lightrec.plugin.factories import Schedule, ShortName
from lightrec.ranking.rankers import Ranker
from lightrec.ranking.validation import FitSummary, Validation
from lightrec.samplers.base import Sampler
from lightrec.scorers.base import Scorer
from lightrec.selectors.base import Selector

_SASREC, _DOT = Default.named("lightrec.encoders.SASRec"), Default.named("lightrec.scorers.Dot")


class Member(Model):
    """An encoder that a fit trains on its own, before the rest of the model, to be one of a Blend's others."""

    has_own_parts = True
    training_settings = ("loss", "sampler", "selector")

    def __init__(
        self,
        encoder: Encoder = _SASREC,
        scorer: Scorer = _DOT,
        loss: Loss | None = None,
        sampler: Sampler | None = None,
        ranking_scorer: Scorer | None = None,
        selector: Selector | None = None,
        feature_encoder: FeatureEncoder | None = None,
        l2: float = 1e-4,
        optimizer: ShortName = "adam",
        lr: float = 0.01,
        lr_schedule: Schedule = "constant",
        weight_decay: float = 0.0,
        beta2: float = 0.999,
        epochs: int | None = None,
        batch_size: int | None = None,
    ) -> None:
        """
        Args:
            encoder: The encoder to train.
            scorer: As model.scorer. None of these settings is taken from the model section.
            loss: As model.loss, or null for BPR.
            sampler: As model.sampler, or null for Uniform.
            ranking_scorer: As model.ranking_scorer.
            selector: As model.selector.
            feature_encoder: As model.feature_encoder.
            l2: As model.l2.
            optimizer: adam, adamw, adagrad or sgd.
            lr: As model.lr.
            lr_schedule: As model.lr_schedule.
            weight_decay: As model.weight_decay.
            beta2: As model.beta2.
            epochs: The most epochs, or null for trainer.max_epochs. The run's stopping section applies too.
            batch_size: Edges per step, or null for the default that suits this encoder.
        """
        super().__init__()
        require(all(of is None or of > 0 for of in (epochs, batch_size)), "epochs and batch_size must be 1 or more.")
        self.encoder, self.scorer, self.ranking_scorer = Default.build(encoder), Default.build(scorer), ranking_scorer
        self.feature_encoder, self.epochs, self.batch_size = feature_encoder, epochs, batch_size
        self._frozen: list[nn.Parameter] = []

    @property
    def display_name(self) -> str:
        return self.encoder.display_name

    @property
    def reads_item_features(self) -> bool:  # type: ignore[override]
        return self.encoder.reads_item_features

    def recommender_settings(self) -> dict[str, Any]:
        """Return the arguments of the `Recommender` that trains this member's own plugins."""
        settings = {name: value for name, value in self._settings.items() if name not in ("epochs", "batch_size")}
        usual = {"loss": "lightrec.losses.BPR", "sampler": "lightrec.samplers.Uniform"}
        parts = {name: settings[name] or Default.build(Default.named(path)) for name, path in usual.items()}
        return {**settings, **parts, "encoder": self.encoder, "scorer": self.scorer}

    def setup(self, graph: Graph) -> None:
        super().setup(graph)
        parts = Parts(self.encoder, self.scorer, None, None, self.ranking_scorer, None, self.feature_encoder)
        with self.trainable():
            for plugin in parts.plugins():
                plugin.setup(graph)
            require(parts.learns, f"{self.display_name} has nothing to train, so it needs no Member around it.")
            parts.connect()

    @contextmanager
    def trainable(self) -> Iterator[None]:
        """Let the weights learn. At all other times they are frozen, so that the model's own optimiser spares them."""
        for weight in self._frozen:
            weight.requires_grad_()
        try:
            yield
        finally:
            self._frozen = [weight for weight in self.parameters() if weight.requires_grad]
            self.requires_grad_(False)

    def ranker(self) -> Ranker:
        return self.ranker_with()

    def ranker_with(self, extra: SparseMatrix | None = None) -> Ranker:
        return self.encoder.ranker_with(extra)

    def calibrate(self, validation: Validation) -> FitSummary:
        require(
            self.chosen,
            f"The Member {self.display_name} was never trained. Only `lightrec fit` and lightrec.fit do so.",
        )
        return {"training": {"best epoch": self.chosen["best_epoch"]}}
