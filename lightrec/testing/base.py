"""The checks that every kind of plugin must pass."""

import copy
import pickle
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar
from unittest import SkipTest

import polars as pl
import torch
from lightning.pytorch import Trainer
from torch import Tensor
from torch.testing import assert_close

from lightrec.data.batches import Batch, BatchSource, SequenceBatch
from lightrec.data.datamodule import InteractionData
from lightrec.data.dataset import Dataset
from lightrec.data.features.side import Features
from lightrec.data.features.vectorizer import Column
from lightrec.data.graph import Graph
from lightrec.data.ids import Ids
from lightrec.encoders import LightGCN
from lightrec.losses import BPR
from lightrec.module import Recommender
from lightrec.ops import SparseMatrix
from lightrec.plugin import Plugin, Progress
from lightrec.plugin.settings import settings_of
from lightrec.ranking import Query, Ranker
from lightrec.samplers import Uniform
from lightrec.scorers import Dot
from lightrec.step import Step
from lightrec.storage import checkpoint
from lightrec.support.messages import notes_shown

PROGRESS = Progress(step=3, steps_per_epoch=5)
ROUNDING: dict[str, Any] = {"rtol": 1e-4, "atol": 1e-4}  # by which one sum differs in chunks of other sizes


def small_dataset(with_types: bool = False, validates: bool = False) -> Dataset:
    """Return 13 users and 17 items with features. Some users have most items, and a user and an item have no edge.

    With types, the edges are purchases, and some users have also viewed or disliked an item. With `validates`,
    every fifth event is a validation edge.
    """
    pairs = [(user, item) for user in range(12) for item in range(16) if (user * 5 + item * 3) % 16 <= user + 1]
    others = [(user, item) for user in range(8) for item in range(user, 16, 6) if (user, item) not in pairs]
    events = [(*pair, "buy") for pair in pairs] + [(*pair, "view" if pair[1] < 12 else "dislike") for pair in others]
    train = pl.DataFrame(events, schema=["user", "item", "event"], orient="row")
    train = train if with_types else train.filter(event="buy").drop("event")
    train = train.with_columns(time=pl.col("item") * 7 % 16)
    test = pl.DataFrame({"user": [12, 0], "item": [0, 16]})
    dataset = InteractionData.from_frames(train, test=test, split="none").dataset
    vectors = torch.arange(17 * 4.0).view(17, 4).sin()
    rows = SparseMatrix(torch.arange(18) * 4, torch.arange(4).repeat(17), vectors.flatten(), 4)
    column, nothing = Column("vector", "vector", values=torch.zeros(4)), torch.zeros(17, dtype=torch.bool)
    features = Features([column], rows, Ids([]), rows.take_rows(torch.arange(0)), nothing, Ids([]))
    is_held_out = dataset.events.are("train") & (torch.arange(len(dataset.events.labels)) % 5 == 4) & validates
    return replace(dataset, features={"item": features}, events=dataset.events.relabelled(is_held_out, "validation"))


def scores_of(ranker: Ranker, graph: Graph, users: Tensor) -> Tensor:
    """(users, items). A ranker that writes `answer` is never asked about a user without events, who gets zeros."""
    query = Query.of_graph(graph)[users]
    if type(ranker).answer is Ranker.answer or len(known := query.histories.lengths.nonzero()[:, 0]) == len(query):
        return ranker.answer(query)
    scores = ranker.answer(query[known])
    return scores.new_zeros(len(query), graph.num_items).index_copy_(0, known, scores)


@contextmanager
def saved(model: Recommender) -> Iterator[Path]:
    """Yield a checkpoint of the model."""
    model.parts.solve()
    contents = {"state_dict": model.state_dict()}
    model.on_save_checkpoint(contents)
    with tempfile.TemporaryDirectory() as folder:
        torch.save(contents, file := Path(folder, checkpoint.BEST))
        try:
            torch.load(file, weights_only=True)
        except pickle.UnpicklingError as error:
            raise AssertionError("Only tensors, numbers and text can be stored, never a pickled object.") from error
        yield file


class Documented:
    """Set `plugin` to the class under test.

    Attributes:
        plugin: The class.
        settings: Its constructor's arguments, if the defaults will not do.
    """

    plugin: ClassVar[type[Plugin]]
    settings: ClassVar[dict[str, Any]] = {}

    def make(self) -> Any:
        return self.plugin(**self.settings)

    def test_is_documented_and_typed(self) -> None:
        assert self.plugin.__doc__, "Give the class a docstring: `lightrec plugins` shows its first line."
        assert not (self.plugin.__init__.__doc__ or "").startswith("Args:"), (
            "Put Args: on the line below the docstring's opening quotes, or --help will lose the settings' help."
        )
        settings_of(self.plugin, typed=True)


class Suite(Documented):
    """For a plugin that is part of a model. Set `with_types` to test it on a log with views and dislikes."""

    with_types: ClassVar[bool] = False

    def partners(self) -> dict[str, Plugin]:
        """Return the other parts of the model under test. Override this if the plugin refuses one of them."""
        return {"encoder": LightGCN(dim=8, layers=2), "scorer": Dot(), "loss": BPR(), "sampler": Uniform(3)}

    def parts(self) -> dict[str, Any]:
        return {**self.partners(), self.plugin.kind: self.make()}

    def model(self, seed: int = 0) -> Recommender:
        """Build a model with the plugin in it, set up on a small graph, at the start of an epoch."""
        torch.manual_seed(seed)
        model = Recommender(**self.parts(), l2=0)
        model.bind(small_dataset(self.with_types))
        if not model.parts.learns:  # a fit asks such a model for nothing until it has chosen and solved
            model.calibrate()
        for plugin in model.parts.plugins():
            plugin.observe([])
            plugin.start_epoch(PROGRESS)
        return model

    def batch(self, model: Recommender, rows: int) -> Batch | SequenceBatch:
        assert model.dataset is not None
        return next(iter(model.encoder.trainee().batches(BatchSource(model.dataset, lambda: 0, rows))))

    def step(self, model: Recommender, rows: int = 37) -> Step:
        return model.parts.step(self.batch(model, rows), PROGRESS)

    def loss(self, model: Recommender, rows: int = 37) -> Tensor:
        return torch.stack(list(model.terms(self.step(model, rows)).values())).sum()

    @torch.no_grad()
    def scores(self, model: Recommender) -> Tensor:
        """Return every user's score for every item, in evaluation mode."""
        graph = model.eval().encoder.graph
        return scores_of(model.parts.ranker(), graph, torch.arange(graph.num_users)).clone()

    def test_gives_finite_gradients(self) -> None:
        for rows in (37, 1):
            model = self.model()
            if not model.parts.learns:
                raise SkipTest("It has nothing to train.")
            loss = self.loss(model, rows)
            assert loss.isfinite(), f"The loss is {loss} on a batch of {rows}."
            assert loss.requires_grad, "The loss has no gradient."
            loss.backward()
            for name, weight in model.named_parameters():
                if weight.requires_grad:
                    assert weight.grad is not None, f"{name} gets no gradient."
                    assert weight.grad.isfinite().all(), f"{name} gets a gradient that is not finite."
            moves = any(weight.grad is not None and weight.grad.any() for weight in model.encoder.parameters())
            assert moves or rows == 1, "The encoder's gradient is zero."

    def test_is_repeatable(self) -> None:
        def outcome() -> Tensor:
            model = self.model()
            return self.loss(model) if model.parts.learns else self.scores(model)

        assert torch.equal(outcome(), outcome()), "One seed gave two results. Use torch's random numbers only."

    def test_setup_twice_keeps_the_weights(self) -> None:
        model = self.model()
        weights, scores = list(model.parameters()), self.scores(model)
        model.parts.setup(model.encoder.graph)
        model.parts.solve()
        assert list(map(id, model.parameters())) == list(map(id, weights)), "A second setup replaced weights."
        assert_close(self.scores(model), scores, msg="A second setup changed the scores.")

    def test_evaluation_is_not_random(self) -> None:
        model = self.model()
        scores = self.scores(model)
        for plugin in model.train().parts.plugins():
            plugin.start_epoch(PROGRESS)
        assert_close(self.scores(model), scores, msg="Scores vary in evaluation mode. Is dropout still on?")

    def test_saves_and_loads(self) -> None:
        model = self.model()
        with torch.no_grad():
            for weight in model.parameters():
                weight.add_(0.1 * torch.randn_like(weight))
        with saved(model) as file:
            loaded = Recommender.load_from_checkpoint(file)
        assert_close(self.scores(loaded), self.scores(model), msg="Saving and loading changed the scores.", **ROUNDING)

    def test_fits_and_then_serves_the_same_scores(self) -> None:
        torch.manual_seed(0)
        model, data = Recommender(**self.parts()), InteractionData(batch_size=32)
        data.dataset = small_dataset(self.with_types, validates=True)
        model.bind(data.dataset)
        weights, graph = set(model.parameters()), copy.deepcopy(dict(data.dataset.graph.named_buffers()))
        quiet: Any = dict.fromkeys(
            ["logger", "enable_checkpointing", "enable_progress_bar", "enable_model_summary"], False
        )
        with notes_shown(notes=False):
            Trainer(accelerator="cpu", max_epochs=2, num_sanity_val_steps=0, **quiet).fit(model, data)
        assert set(model.parameters()) == weights, "A weight was made after setup, so no optimiser has it."
        assert_close(
            dict(data.dataset.graph.named_buffers()), graph, msg="The graph was changed, but all parts share it."
        )
        with saved(model) as file:
            served = checkpoint.restore(file, mapped=False)
        with torch.no_grad():
            scores = scores_of(served.parts.ranker(), served.dataset.graph, torch.arange(len(served.dataset.users)))
        stale = (
            "The saved run ranks otherwise than the fit did. Keep state in buffers or `chosen`, and cache no output."
        )
        assert_close(scores, self.scores(model), msg=stale, **ROUNDING)
