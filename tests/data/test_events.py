"""Events are the source of truth: the graph comes from the training events alone."""

import random
from collections import Counter, defaultdict
from pathlib import Path

import pandas as pd
import polars as pl
import pytest
import torch

from helpers import named_edges
from lightrec import Graph, InteractionData, LightrecError
from lightrec.data import Dataset, Histories
from lightrec.data.events import PARTS

pytestmark = pytest.mark.filterwarnings("ignore:.*being in an earlier part too")

COLUMNS = ["user", "item", "time", "w"]
JANUARY_AND_JUNE = [("a", "x", "2024-01-01", 1), ("a", "y", "2024-01-02", 5), ("a", "x", "2024-06-01", 4)]


def log(rows):
    return pl.DataFrame(rows, COLUMNS, orient="row")


def random_events(chance, times, count, ids=14):
    """With repeats, ties, and weights that cancel."""
    return [
        (f"u{chance.randrange(ids)}", f"i{chance.randrange(ids)}", chance.choice(times), chance.randint(-2, 5))
        for _ in range(count)
    ]


def training(dataset):
    """In raw ids: the edges with their weights, and each user's history."""
    histories = dataset.graph.histories
    columns = dataset.users.at(histories.users), dataset.items.at(histories.items), histories.times.tolist()
    events = list(zip(*columns, histories.weights.tolist(), strict=True))
    return dict(zip(named_edges(dataset, "train"), dataset.weights["train"].tolist(), strict=True)), events


def slow_edges(rows, min_weight=0, min_user_edges=1, min_item_edges=1):
    sums = defaultdict(float)
    for user, item, _, weight in rows:
        sums[user, item] += weight
    edges = {pair: weight for pair, weight in sums.items() if weight >= min_weight}
    for _ in rows:
        users, items = Counter(user for user, _ in edges), Counter(item for _, item in edges)
        edges = {(u, i): w for (u, i), w in edges.items() if users[u] >= min_user_edges and items[i] >= min_item_edges}
    return edges


@pytest.mark.parametrize(
    "filters", [{}, {"min_weight": 3}, {"min_weight": 2, "min_user_edges": 3, "min_item_edges": 3}]
)
@pytest.mark.parametrize("split", ["date", "given", "date with a given test"])
@pytest.mark.parametrize("seed", range(3))
def test_no_held_out_event_bears_on_training(seed, split, filters):
    chance = random.Random(seed)
    past, outcomes = random_events(chance, range(30), 170), []
    for count in (1, 40, 300):
        validation, test = (random_events(chance, times, count, ids=17) for times in (range(30, 40), range(40, 50)))
        frames, settings = {
            "date": ([[*test, *past, *validation]], {"split": "date", "validation_from": 30, "test_from": 40}),
            "given": ([past, validation, test], {"split": "none"}),
            "date with a given test": ([[*validation, *past], None, test], {"split": "date", "validation_from": 30}),
        }[split]
        frames = (rows and log(rows) for rows in frames)
        outcomes.append(
            training(InteractionData.from_frames(*frames, weight_column="w", **settings, **filters).dataset)
        )
    assert outcomes[0] == outcomes[1] == outcomes[2]
    assert outcomes[0][0] == slow_edges(past, **filters) != {}


@pytest.mark.parametrize("filters", [{}, {"min_weight": 3}, {"min_user_edges": 5, "min_item_edges": 5}])
@pytest.mark.parametrize("split", [{"split": "date", "test_from": 40}, {"split": "latest"}, {"split": "random"}])
def test_the_whole_log_is_the_same_after_any_split_and_after_saving(split, filters):
    events = log(random_events(random.Random(0), range(50), 300))
    cut, whole = (
        InteractionData.from_frames(events, weight_column="w", repeats=False, **settings, **filters).dataset
        for settings in (split, {"split": "none"})
    )
    saved = Dataset.from_state(cut.to_state())
    assert saved.matches(cut) and training(saved) == training(cut) != training(whole)
    assert training(saved.whole()) == training(whole)


def test_a_later_rating_does_not_lift_an_earlier_one_into_training():
    settings = {"weight_column": "w", "min_weight": 4, "split": "date", "test_from": "2024-03-01"}
    dataset = InteractionData.from_frames(log(JANUARY_AND_JUNE), **settings).dataset
    assert [named_edges(dataset, part) for part in PARTS] == [[("a", "y")], [], [("a", "x")]]


def test_a_plugin_sees_each_users_training_events_in_order():
    rows = [
        ("b", "y", 7, 1),
        ("a", "z", 30, 2),
        ("a", "y", 10, 3),
        ("a", "x", 10, 4),
        ("a", "y", 40, 5),
        ("b", "z", 8, 6),
    ]
    histories = InteractionData.from_frames(log(rows), weight_column="w", validation_share=0).dataset.graph.histories
    a, b = histories  # z is held out for both: y's earliest time counts, and its repeat goes with it
    assert (a.items.tolist(), (a.times // 10**6).tolist(), a.weights.tolist()) == ([1, 0, 1], [10, 10, 40], [3, 4, 5])
    assert (b.items.tolist(), histories.end, histories.lengths.tolist()) == ([1], 40 * 10**6, [3, 1])
    assert histories[torch.tensor([1, -1, 0, 1])].offsets.tolist() == [0, 1, 1, 4, 5]


def test_without_times_the_files_order_holds():
    Path("log.txt").write_text("a z x y x\n")
    graph = InteractionData("log.txt", format="lists", split="none").dataset.graph
    assert (graph.histories.items.tolist(), graph.histories.times) == ([2, 0, 1, 0], None)
    assert Graph(graph.edges, graph.users, graph.items).histories.items.tolist() == [0, 1, 2]


def test_histories_merge_by_time():
    first = Histories.of_events(2, *torch.tensor([[0, 0], [5, 6], [10, 30]]))
    merged = first.merged(Histories.of_events(2, *torch.tensor([[1, 0, 0], [7, 8, 9], [0, 30, 20]])))
    assert [user.items.tolist() for user in merged] == [[5, 9, 6, 8], [7]]


@pytest.mark.parametrize("form", ["polars", "pandas", "nullable", "csv", "spreadsheet's csv", "parquet", "xlsx"])
def test_booleans_serve_as_weights(form):
    frame = pl.DataFrame({"user": "a", "item": list("xyzz"), "liked": [True, False, True, True]})
    source = {
        "polars": frame,
        "pandas": frame.to_pandas(),
        "nullable": frame.to_pandas().astype({"liked": "boolean"}),
    }.get(form)
    if source is None:
        source = Path(f"log.{form.split()[-1]}")
        {"parquet": frame.write_parquet, "xlsx": frame.write_excel}.get(form, frame.write_csv)(source)
        if "spreadsheet" in form:
            source.write_text(source.read_text().replace("true", "TRUE").replace("false", "FALSE"))
    dataset = InteractionData.from_frames(source, weight_column="liked", min_weight=1, split="none").dataset
    assert (dataset.items.to_list(), dataset.weights["train"].tolist()) == (["x", "z"], [1, 2])


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ([1.0, float("inf")], "inf is not a number"),
        ([1.0, None], "weight is empty"),
        (["true", "2"], "not true or false"),
    ],
)
def test_a_frames_bad_weight_names_its_row(weights, message):
    with pytest.raises(LightrecError, match=f"line 2: .*{message}"):
        InteractionData.from_frames(
            pd.DataFrame({"user": "a", "item": ["x", "y"], "w": weights}), weight_column="w"
        ).dataset.counts()
