"""What must hold on any log, tried on seeded random ones."""

import random

import polars as pl
import pytest
import torch

from helpers import named_edges, recommender, trainer
from lightrec import InteractionData, Progress, load
from lightrec.data.events import PARTS
from lightrec.encoders import GFCF, MF, NGCF, Blend, ItemKNN, LightGCN
from lightrec.metrics.evaluation import Evaluation, evaluate
from lightrec.plugin import registry
from lightrec.ranking import Query
from lightrec.ranking.lists import top_items
from lightrec.scorers import Cosine

pytestmark = pytest.mark.filterwarnings("ignore:.*with every item")


@pytest.fixture(params=range(6))
def seed(request):
    torch.manual_seed(request.param)
    return request.param


@pytest.fixture
def rows(seed):
    """Skewed, with repeats, tied times and users of one edge."""
    chance = random.Random(seed)
    users, items = chance.randint(5, 60), chance.randint(8, 90)
    return [
        (str(int(users * chance.random() ** 2)), str(int(items * chance.random() ** 3)), chance.randrange(50))
        for _ in range(chance.randint(60, 600))
    ]


@pytest.fixture
def data(rows, seed):
    split = [{"split": "latest"}, {"split": "random"}, {"split": "date", "validation_from": 30, "test_from": 40}]
    return InteractionData.from_frames(pl.DataFrame(rows, ["user", "item", "time"], orient="row"), **split[seed % 3])


def test_the_parts_are_a_partition_and_the_graph_holds_training_alone(rows, data):
    parts = [named_edges(data.dataset, part) for part in PARTS]
    assert sorted(edge for part in parts for edge in part) == sorted({row[:2] for row in rows})
    graph = data.dataset.graph
    linked = graph.normalized_adjacency().dense()[: graph.num_users, graph.num_users :]
    assert torch.equal(linked.nonzero().T, data.dataset.edges["train"])


def test_no_sampler_gives_a_training_positive(data):
    seen = data.dataset.graph.matrix.dense().bool()
    for entry in registry.installed():
        if entry.plugin.kind == "sampler" and entry.package == "lightrec":
            model = recommender(MF(4), sampler=entry.plugin(), scorer=Cosine())
            model.bind(data.dataset)
            for plugin in model.parts.plugins():
                plugin.start_epoch(Progress(0, 1))
            step = model.parts.step(next(iter(data.train_dataloader())), Progress(0, 1))
            positive = seen[step.users[:, None], step.negatives.items_by_row(len(step.users))]
            assert not (positive if step.negatives.valid is None else positive & step.negatives.valid).any(), entry.name


def test_lists_are_a_full_sort_and_metrics_ignore_batching(data, seed):
    model, dataset = recommender(MF(2)), data.dataset
    model.bind(dataset)
    model.encoder.table.data.mul_(10).round_()  # many ties
    ranker, graph = model.parts.ranker(), dataset.graph
    users = graph.user_degrees.nonzero()[:, 0]
    scores = ranker.scores(users, graph.matrix.take_rows(users)).masked_fill(
        graph.matrix.dense()[users] > 0, -torch.inf
    )
    best, items = scores.sort(descending=True, stable=True)
    lists = top_items(ranker, Query.of_graph(graph)[users], 5)
    assert torch.equal(lists.items, items.where(best.isfinite(), -1)[:, :5])

    piecemeal = Evaluation(ranker, dataset, "test", [1, 5])
    for batch in torch.randperm(graph.num_users).split(seed + 1):
        piecemeal.update(batch[piecemeal.held_out.row_lengths()[batch] > 0])
    assert piecemeal.compute() == pytest.approx(evaluate(ranker, dataset, "test", [1, 5]))


def test_saving_and_loading_changes_no_list(data, seed):
    encoder = [MF(4), LightGCN(4), NGCF(4), GFCF(4), ItemKNN(), Blend(MF(4), [GFCF(4), ItemKNN()])][seed]
    model, fitter = recommender(encoder), trainer()
    fitter.fit(model, data)
    fitter.save_checkpoint("model.ckpt")
    query = Query.of_dataset(data.dataset, None)
    items = top_items(model.eval().parts.ranker(), query, 5).items
    assert load("model.ckpt").recommend(k=5)["item"].equals(data.dataset.items.at(items[items >= 0]))
