"""Every registered plugin passes its kind's suite, and the suites reject broken plugins."""

import random

import pytest
import torch
import torch.nn.functional as F

from lightrec import (
    Embeddings,
    Encoder,
    LightrecError,
    Loss,
    Member,
    Metric,
    Model,
    Negatives,
    Pacing,
    Reranker,
    Sampler,
    SequenceEncoder,
    Signal,
    TableEncoder,
    testing,
)
from lightrec.encoders import GNN, MF, ClosedForm, SASRec
from lightrec.plugin import registry
from lightrec.ranking.rankers import HistoryRanker, QueryRanker
from lightrec.scorers import Dot
from lightrec.selectors import Selector


def suite_for(plugin):
    return type(
        f"Test{plugin.__name__}",
        (getattr(testing, f"{plugin.kind.title().replace('_', '')}Suite"),),
        {"plugin": plugin, "with_types": plugin.__name__ in ("CascadingRank", "Logged", "RecentlyViewed")},
    )


for entry in registry.installed():
    globals()[f"Test{entry.name}"] = suite_for(entry.plugin)


class TestMember(testing.EncoderSuite):
    plugin = Member

    def make(self):
        member = Member()
        member.chosen = {"best_epoch": 1}  # as if a fit had trained it
        return member


class TestTypedGNN(testing.EncoderSuite):
    plugin, settings, with_types = GNN, {"types": True}, True


class TestTypedSASRec(testing.EncoderSuite):
    plugin, settings, with_types = SASRec, {"types": True}, True


def test_the_walk_covers_built_in_and_outside_plugins():
    packages = {entry.package for entry in registry.installed()}
    assert packages >= {
        "lightrec",
        "lightrec-ccl",
        "lightrec-lightgbm",
        "lightrec-mixgcf",
        "lightrec-ncf",
        "lightrec-simgcl",
        "lightrec-wearec",
    }


class AlwaysDrops(TableEncoder):
    def forward(self):
        return Embeddings(F.dropout(self.table, 0.5), self.graph.num_users)


class MiscountsUsers(TableEncoder):
    def forward(self):
        return Embeddings(self.table, self.graph.num_users - 1)


class DividesByDegree(TableEncoder):
    def forward(self):
        degrees = torch.cat([self.graph.user_degrees, self.graph.item_degrees])
        return Embeddings(self.table / degrees[:, None], self.graph.num_users)


class StartsAfresh(MF):
    def setup(self, graph):
        super().setup(graph)
        self.table = torch.nn.Parameter(torch.randn_like(self.table))


class KeepsLooseState(TableEncoder):
    def __init__(self):
        super().__init__()
        self.scale = torch.rand(())

    def forward(self):
        return Embeddings(self.table * self.scale, self.graph.num_users)


class CachesItsOutput(MF):
    cached = None

    def forward(self):
        if not self.training and self.cached is None:
            self.cached = Embeddings(self.table.detach().clone(), self.graph.num_users)
        return super().forward() if self.training else self.cached


class AveragesLoosely(MF):
    mean = 0.0

    def forward(self):
        if self.training:
            self.mean = self.mean + self.table.detach().mean(0)
        return Embeddings(self.table + self.mean, self.graph.num_users)


class GrowsLate(MF):
    def forward(self):
        if not hasattr(self, "scale"):
            self.scale = torch.nn.Parameter(torch.ones(()))
        return Embeddings(self.table * self.scale, self.graph.num_users)


class ScalesTheGraph(MF):
    def start_epoch(self, progress):
        self.graph.matrix.values.mul_(0.5)


class KeepsItsGraph(MF):
    def setup(self, graph):
        super().setup(graph)
        self.squashed = self.table.tanh()

    def forward(self):
        return Embeddings(self.squashed, self.graph.num_users)


class ChoosesAnObject(MF):
    def calibrate(self, validation):
        self.chosen = {"generator": random.Random(0)}


class LooksAhead(SequenceEncoder):
    def encode(self, vectors):
        return vectors + vectors.mean(1, keepdim=True)


class ByUserAlone(Model):
    def ranker(self):
        return QueryRanker(self.graph, lambda query: (query.users[:, None] + 0.5).log().repeat(1, self.graph.num_items))


class Frozen(Encoder):
    """Vectors that nothing trains, which the scorer ranks."""

    def forward(self):
        return Embeddings(self.graph.normalized_adjacency().dense(), self.graph.num_users)


class Sketched(ClosedForm):
    """A solution that is random, with large scores and a setting that must first be chosen."""

    def calibrate(self, validation):
        self.chosen = {"scale": 1000.0}

    def solve(self):
        return {"vectors": torch.svd_lowrank(self.graph.matrix.dense(), 3, niter=0)[2]}

    def ranker(self):
        vectors = self.solution["vectors"] * self.chosen["scale"]
        return HistoryRanker(lambda history: history.multiply(vectors) @ vectors.T)


class Normalised(MF):
    """It has running statistics and dropout."""

    def __init__(self) -> None:
        super().__init__(8)
        self.layers = torch.nn.Sequential(torch.nn.BatchNorm1d(8), torch.nn.Dropout(0.2))

    def forward(self):
        return Embeddings(self.layers(self.table), self.graph.num_users)


TestFrozen, TestSketched, TestNormalised = map(suite_for, (Frozen, Sketched, Normalised))


class OtherMatrix(Dot):
    def matrix(self, users, items):
        return 2 * super().matrix(users, items)


class Backwards(Loss):
    def forward(self, step):
        return step.mean_over_negatives(F.softplus(step.positive_scores[:, None] - step.negative_scores)).mean()


class Detached(Loss):
    def forward(self, step):
        return step.positive_scores.detach().mean()


class IgnoresMask(Loss):
    def forward(self, step):
        return (1 - step.positive_scores).square().mean() + step.negative_scores.square().mean()


class Unchecked(Sampler):
    def forward(self, request):
        return Negatives(torch.randint(self.graph.num_items, (len(request.users), 1)))


class OwnRandomness(Sampler):
    def forward(self, request):
        return Negatives(torch.tensor([[random.SystemRandom().randrange(17)] for _ in request.users]))


class Flat(Sampler):
    def forward(self, request):
        return Negatives(request.positives)


class StopsShort(Pacing):
    def forward(self, progress):
        return min(progress.epochs, 0.9)


class DividesByLength(Metric):
    label = "recall"

    def forward(self, lists):
        return lists.hits.sum(1) / (lists.items >= 0).sum(1)


class ClampsInPlace(Metric):
    def forward(self, lists):
        return self.graph.item_degrees[lists.items.clamp_(min=0)][0].sum()


class ByItem(Selector):
    def difficulty(self, request):
        return self.graph.item_degrees


class ByPlaceInChunk(Signal):
    def forward(self, query, candidates):
        return torch.arange(float(len(query)))[:, None, None].expand(*candidates.shape, 1)


class LogOfDegree(Signal):
    def forward(self, query, candidates):
        return self.graph.item_degrees[candidates, None].log()


class ChoosesLoosely(Signal):
    scale = 0.0

    def calibrate(self, validation):
        self.scale = 1.0

    def forward(self, query, candidates):
        return self.scale * candidates[:, :, None]


class Pickles(Reranker):
    def fit(self, shortlists):
        return {"model": random.Random(0)}

    def predictor(self, state):
        return lambda features: features[:, :, 0]


class LosesItsHelp(MF):
    """Documented."""

    def __init__(self, dim: int = 8):
        """Args:
        dim: The size of each vector.
        """
        super().__init__(dim)


@pytest.mark.parametrize(
    ("plugin", "check", "message"),
    [
        (AlwaysDrops, "evaluation_is_not_random", "dropout"),
        (AlwaysDrops, "is_documented_and_typed", "docstring"),
        (LosesItsHelp, "is_documented_and_typed", "line below"),
        (MiscountsUsers, "gives_a_vector_for_every_node", "user vectors' shape"),
        (DividesByDegree, "scores_every_item", "not finite"),
        (StartsAfresh, "setup_twice_keeps_the_weights", "replaced weights"),
        (KeepsLooseState, "saves_and_loads", "changed the scores"),
        (CachesItsOutput, "fits_and_then_serves_the_same_scores", "cache no output"),
        (AveragesLoosely, "fits_and_then_serves_the_same_scores", "Keep state in buffers"),
        (GrowsLate, "fits_and_then_serves_the_same_scores", "made after setup"),
        (ScalesTheGraph, "fits_and_then_serves_the_same_scores", "graph was changed"),
        (KeepsItsGraph, "fits_and_then_serves_the_same_scores", "a second time"),
        (ChoosesAnObject, "fits_and_then_serves_the_same_scores", "never a pickled object"),
        (LooksAhead, "reads_no_later_event", "a later event"),
        (ByUserAlone, "ranks_for_new_users_and_finds_similar_items", "not finite"),
        (OtherMatrix, "matrix_agrees_with_pairs", "disagree"),
        (Backwards, "training_lifts_positives_above_negatives", "sign"),
        (Detached, "gives_finite_gradients", "no gradient"),
        (IgnoresMask, "takes_shared_negatives", "Masked negatives count"),
        (Unchecked, "never_gives_a_training_positive", "is a training positive"),
        (OwnRandomness, "is_repeatable", "two results"),
        (Flat, "gives_finite_gradients", "must give items"),
        (ByPlaceInChunk, "a_users_values_ignore_the_other_users", "depend on the chunk"),
        (LogOfDegree, "gives_finite_values_for_each_candidate", "not finite"),
        (ChoosesLoosely, "saves_and_loads", "Keep state in `chosen`"),
        (Pickles, "learns_what_a_feature_tells", "of the hits first"),
        (Pickles, "is_repeatable_and_saves_and_loads", "never a pickled object"),
        (StopsShort, "rises_to_one", "never reaches 1"),
        (ByItem, "gives_a_finite_difficulty_for_each_row", "difficulty must return"),
        (DividesByLength, "gives_finite_values", "empty lists"),
        (DividesByLength, "has_a_label", "Two metrics"),
        (ClampsInPlace, "leaves_the_lists_alone", "were changed"),
        (ClampsInPlace, "ignores_the_order_of_users", "order"),
    ],
)
def test_a_broken_plugin_is_rejected(plugin, check, message):
    with pytest.raises((AssertionError, LightrecError, RuntimeError), match=message):
        getattr(suite_for(plugin)(), f"test_{check}")()
