"""The suites for the plugins that take part in training."""

from dataclasses import replace
from typing import Any
from unittest import SkipTest

import torch
from torch.testing import assert_close

from lightrec.embeddings import Embeddings
from lightrec.encoders import SequenceEncoder
from lightrec.ops.membership import EntrySet
from lightrec.plugin import Plugin, Progress
from lightrec.ranking import Query
from lightrec.samplers import Curriculum, SharedUniform
from lightrec.scorers import Cosine
from lightrec.testing.base import PROGRESS, ROUNDING, Suite, scores_of


class EncoderSuite(Suite):
    """What every encoder must do."""

    def test_gives_a_vector_for_every_node(self) -> None:
        encoder = self.model().encoder.eval()
        if encoder.ranker() is not None:
            raise SkipTest("It has a ranker of its own, whose scores are checked instead.")
        embeddings, graph = encoder(), encoder.graph
        assert isinstance(embeddings, Embeddings), "forward() must return Embeddings."
        assert embeddings.users().shape == (graph.num_users, embeddings.dim), "The user vectors' shape is wrong."
        assert embeddings.items().shape == (graph.num_items, embeddings.dim), "The item vectors' shape is wrong."
        rows = torch.tensor([[2, 0], [2, 5]])
        assert_close(embeddings.items(rows), embeddings.items()[rows], msg="A lookup differs from the whole.")
        combined = embeddings.combine([layer.vectors for layer in embeddings.layers])
        assert_close(combined, embeddings.vectors, msg="The layers do not combine into the vectors.")

    def test_scores_every_item(self) -> None:
        model = self.model()
        scores, graph = self.scores(model), model.encoder.graph
        assert scores.shape == (graph.num_users, graph.num_items), f"The scores' shape is {scores.shape}."
        assert scores.isfinite().all(), "A score is not finite. Mind the nodes without edges."
        ranker, users = model.parts.ranker(), torch.tensor([7, 2])
        for _ in range(2):  # callers overwrite what they get
            some = scores_of(ranker, graph, users)
            assert_close(
                some, scores[users], msg="A user's scores depend on the chunk, or on an earlier call.", **ROUNDING
            )
            some.fill_(-torch.inf)

    @torch.no_grad()
    def test_ranks_for_new_users_and_finds_similar_items(self) -> None:
        model = self.model().eval()
        ranker, graph = model.parts.ranker(), model.encoder.graph
        known = Query.of_graph(graph)[torch.tensor([7, 2, 11])]
        query = replace(known, users=torch.tensor([-1, 2, -1]))
        given = query.histories.items.clone(), query.matrix.values.clone()
        for scores in (ranker.answer(query), ranker.for_items(graph)(torch.tensor([3, 16, 3]))):
            assert scores.shape == (3, graph.num_items), f"The scores' shape is {tuple(scores.shape)}."
            assert scores.isfinite().all(), "A score is not finite, for a new user or an item without edges."
        assert_close(
            (query.histories.items, query.matrix.values), given, msg="The query was changed, but it is shared."
        )

    @torch.no_grad()
    def test_reads_no_later_event(self) -> None:
        if not isinstance(encoder := self.model().eval().encoder, SequenceEncoder):
            raise SkipTest("It is no sequence encoder.")
        for weight in encoder.parameters():  # a weight that starts at 0 would hide a look ahead
            weight.add_(0.1 * torch.randn_like(weight))
        vectors = torch.randn(2, encoder.history_length, encoder.table.shape[1])
        whole = encoder.encode(vectors)
        assert whole.shape == vectors.shape, f"encode must keep the shape {tuple(vectors.shape)}."
        for events in {1, (encoder.history_length + 1) // 2}:
            ahead = "An output depends on a later event or on another history, so training would see its answer."
            assert_close(encoder.encode(vectors[:1, :events]), whole[:1, :events], msg=ahead, **ROUNDING)


class ScorerSuite(Suite):
    """What every scorer must do."""

    def test_matrix_agrees_with_pairs(self) -> None:
        model = self.model().eval()
        assert model.scorer is not None
        users, items = torch.randn(2, 3, model.encoder().dim), torch.randn(2, 5, model.encoder().dim)
        pairs = model.scorer(*torch.broadcast_tensors(users[:, :, None], items[:, None]))
        assert pairs.shape == (2, 3, 5), f"forward must turn (..., d) into (...), but gave {pairs.shape}."
        assert_close(model.scorer(users[1, 2:], items[1, 4:])[0], pairs[1, 2, 4], msg="Pairs affect each other.")
        assert_close(model.scorer.matrix(users, items), pairs, msg="matrix and forward disagree.")
        assert_close(model.scorer.matrix(users[0], items[0]), pairs[0], msg="matrix and forward disagree.")

    def test_lookup_agrees_with_pairs(self) -> None:
        model = self.model().eval()
        assert model.scorer is not None
        for weight in model.scorer.parameters():  # a bias that starts at 0 would hide a difference
            weight.data.add_(0.1 * torch.randn_like(weight))
        embeddings, users, items = model.encoder(), torch.tensor([3, 0, 3]), torch.tensor([[1, 1], [0, 9], [4, 2]])
        pairs = model.scorer(*torch.broadcast_tensors(embeddings.users(users)[:, None], embeddings.items(items)))
        if not (looked_up := model.scorer.lookup(embeddings, users, items)).allclose(pairs, atol=1e-5):
            ranked = self.scores(model)[users[:, None], items]
            assert_close(looked_up, ranked, msg="lookup and forward disagree, and the ranker does not follow lookup.")

    def test_shared_negatives_get_the_scores_of_lookup(self) -> None:
        model = self.model().eval()
        model.sampler = SharedUniform(count=2, group_size=5)
        model.sampler.setup(model.encoder.graph)
        step = self.step(model)
        plain = step.scorer.lookup(step.embeddings, step.users, step.negatives.items_by_row(len(step.users)))
        assert_close(step.negative_scores, step.negatives.masked(plain), msg="matrix and lookup disagree.")

    test_scores_every_item = EncoderSuite.test_scores_every_item


class LossSuite(Suite):
    """What every loss must do."""

    def partners(self) -> dict[str, Plugin]:
        return {**super().partners(), "scorer": Cosine()}

    def test_training_lifts_positives_above_negatives(self) -> None:
        model = self.model()
        optimizer = torch.optim.Adam(model.parameters(), lr=0.02)

        def lead() -> float:
            step, graph = self.step(model), model.encoder.graph
            scores = step.scorer.matrix(step.user_vectors, step.embeddings.items(torch.arange(graph.num_items)))
            unseen = graph.matrix.take_rows(step.users).dense_transposed().T == 0
            return (step.positive_scores.mean() - scores[unseen].mean()).item()

        before = lead()
        for _ in range(40):
            optimizer.zero_grad()
            self.loss(model).backward()
            optimizer.step()
        assert lead() > before, "Training made the ranking worse. Is a sign wrong?"

    def test_takes_shared_negatives(self) -> None:
        model = self.model()
        if model.sampler is None:
            raise SkipTest("It uses no negatives.")
        model.sampler = SharedUniform(count=2, group_size=5)  # some rows are left with no valid negative
        model.sampler.setup(model.encoder.graph)
        step = self.step(model)
        assert step.negatives.valid is not None
        inputs = [step.negative_scores, *model.encoder.parameters()]
        gradients = torch.autograd.grad(model.terms(step)["ranking"], inputs, materialize_grads=True)
        assert all(gradient.isfinite().all() for gradient in gradients), "Masked negatives break the gradient."
        at_masked = gradients[0][~step.negatives.valid]
        assert (at_masked.abs() < 1e-6).all(), "Masked negatives count in the loss. Use step.mean_over_negatives."


class SamplerSuite(Suite):
    """What every sampler must do."""

    def test_never_gives_a_training_positive(self) -> None:
        model = self.model()
        graph = model.encoder.graph
        for _ in range(20):
            step = self.step(model)
            negatives = step.negatives
            if negatives.items is None:
                assert step.negative_vectors.isfinite().all(), "A synthetic vector is not finite."
                continue
            items = negatives.items_by_row(len(step.users))
            assert items.min() >= 0 and items.max() < graph.num_items, "A negative is not an item's row."
            counted = torch.ones_like(items, dtype=torch.bool) if negatives.valid is None else negatives.valid
            assert counted.any(), "No negative is valid."
            positive = EntrySet(graph.edges).contains(step.users[:, None], items)
            assert not (positive & counted).any(), "A negative is a training positive of its user."


class SelectorSuite(Suite):
    """What every selector must do."""

    def test_keeps_its_share_of_the_training_edges(self) -> None:
        model = self.model()
        assert model.selector is not None
        step, share = self.step(model, rows=50), model.selector.share(PROGRESS)
        assert abs(len(step.users) - 50 * share) <= 1, "The number of rows is not the share that it reports."
        assert EntrySet(model.encoder.graph.edges).contains(step.users, step.positives).all(), "A row is no edge."

    def test_gives_a_finite_difficulty_for_each_row(self) -> None:
        model = self.model()
        assert model.selector is not None
        request = model.parts.request(self.batch(model, rows=37), PROGRESS)
        difficulty = model.selector.difficulty(request)
        assert difficulty.shape == (37,), f"difficulty must return (37,), not {tuple(difficulty.shape)}."
        assert difficulty.isfinite().all(), "A difficulty is not finite."


class PacingSuite(Suite):
    """What every pacing must do."""

    def parts(self) -> dict[str, Any]:
        return {**self.partners(), "sampler": Curriculum(pacing=self.make())}

    def test_rises_to_one(self) -> None:
        pacing = self.make()
        steps = [*range(3000), 10**4, 10**5, 10**9]
        shares = [pacing(Progress(step, steps_per_epoch=20)) for step in steps]
        assert min(shares) >= 0 and max(shares) <= 1, "A share lies outside 0 to 1."
        assert shares == sorted(shares), "The share falls."
        assert shares[-1] == 1, "The share never reaches 1, so early stopping would wait for ever."
        assert pacing(Progress(0, 20)) == shares[0], "The share must depend on the progress alone."


class FeatureEncoderSuite(Suite):
    """What every feature encoder must do."""

    def test_a_rows_vector_depends_on_that_row_alone(self) -> None:
        model = self.model().eval()
        features = model.encoder.graph.item_features
        assert model.feature_encoder is not None and features is not None
        encode, rows = model.feature_encoder.sides["item"], torch.tensor([5, 2])
        assert encode(features).shape == (17, 8), f"The vectors must be (17, 8), not {tuple(encode(features).shape)}."
        assert_close(encode(features.take_rows(rows)), encode(features)[rows], msg="New items come a few at a time.")
