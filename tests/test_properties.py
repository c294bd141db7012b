"""What must hold on any log, tried on generated ones."""

import random

import polars as pl
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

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


def events(first=0, last=9):
    """Generate few users, items and times, so that there are repeats and ties."""
    event = st.tuples(st.sampled_from("abcd"), st.sampled_from("uvwxyz"), st.integers(first, last), st.integers(1, 5))
    return st.lists(event, min_size=1, max_size=30)


def dataset_of(rows, **keys):
    log = pl.DataFrame(rows, ["user", "item", "time", "w"], orient="row")
    return InteractionData.from_frames(log, weight_column="w", **keys).dataset


FEW = settings(max_examples=12)  # each example prepares a whole data set
SHARES = st.fixed_dictionaries(dict.fromkeys(["validation_share", "test_share"], st.sampled_from([0, 0.1, 0.45])))


@FEW
@given(events(), st.sampled_from(["latest", "random", "leave_one_out", "none"]), SHARES)
def test_the_parts_are_a_partition_and_the_graph_holds_training_alone(rows, split, shares):
    dataset = dataset_of(rows, split=split, **shares)
    parts = [named_edges(dataset, part) for part in PARTS]
    assert sorted(edge for part in parts for edge in part) == sorted({row[:2] for row in rows})
    assert {user for user, _ in parts[0]} == {row[0] for row in rows}
    assert dataset.weights["train"].tolist() == [sum(row[3] for row in rows if row[:2] == edge) for edge in parts[0]]
    graph = dataset.graph
    linked = graph.normalized_adjacency().dense()[: graph.num_users, graph.num_users :]
    assert torch.equal(linked.nonzero().T, dataset.edges["train"])


@FEW
@given(events(), st.sampled_from(["latest", "leave_one_out"]), SHARES)
def test_a_users_parts_follow_each_other_in_time(rows, split, shares):
    dataset, times = dataset_of(rows, split=split, **shares), {}
    for place, part in enumerate(PARTS):
        for edge in named_edges(dataset, part):
            times.setdefault(edge[0], []).append((place, min(row[2] for row in rows if row[:2] == edge)))
    for of_user in times.values():
        assert [time for _, time in sorted(of_user)] == sorted(time for _, time in of_user)


@FEW
@given(events(), st.integers(0, 99), st.data())
def test_a_random_split_ignores_the_order_of_the_rows(rows, seed, data):
    one, other = (dataset_of(of, split="random", split_seed=seed) for of in (rows, data.draw(st.permutations(rows))))
    assert all(named_edges(one, part) == named_edges(other, part) for part in PARTS)


@FEW
@given(events(), events(10, 19), events(10, 19), st.sampled_from([None, 3]), st.booleans())
def test_no_event_after_a_date_split_changes_training(past, future, other_future, min_weight, repeats):
    def training(later):
        rows = [*later, ("a", "u", 0, 5), *past]  # one edge that passes the filter
        dataset = dataset_of(rows, split="date", test_from=10, min_weight=min_weight, repeats=repeats)
        histories = dataset.graph.histories
        events = list(zip(dataset.users.at(histories.users), dataset.items.at(histories.items), strict=True))
        return named_edges(dataset, "train"), dataset.weights["train"].tolist(), events, histories.times.tolist()

    assert training(future) == training(other_future)


@FEW
@given(events(), st.integers(0, 99))
def test_the_test_items_of_a_split_by_item_have_no_other_edges(rows, seed):
    rows = [*rows, ("a", "s", 0, 1), ("a", "t", 0, 1)]  # so that an item is left for training
    dataset = dataset_of(rows, split="new_items", test_share=0.3, split_seed=seed)
    train, validation, test = (named_edges(dataset, part) for part in PARTS)
    assert sorted(train + validation + test) == sorted({row[:2] for row in rows})
    assert test and not {item for _, item in test} & {item for _, item in train + validation}


def test_no_sampler_gives_a_training_positive(data):
    seen = data.dataset.graph.matrix.dense().bool()
    for entry in registry.installed():
        if entry.plugin.kind == "sampler" and entry.package == "lightrec" and entry.name != "Logged":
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
        (graph.matrix.dense()[users] > 0) & (not graph.repeats), -torch.inf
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
