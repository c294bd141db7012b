import polars as pl
import pytest
import torch

from helpers import frame, given_split, named_edges
from lightrec import InteractionData, LightrecError
from lightrec.data.events import PARTS
from lightrec.data.named.demo import demo_log
from lightrec.errors import LightrecWarning

REPEATS = pl.DataFrame({"user": "a", "item": ["x", "x", "y"], "time": [30, 10, 20], "w": [1, 2, 5]})
DATED = pl.DataFrame({"user": "a", "item": list("wxyz"), "date": [f"2024-0{month}-01" for month in range(1, 5)]})


def split(log, **settings):
    dataset = InteractionData.from_frames(log, **settings).dataset
    return [named_edges(dataset, part) for part in PARTS]


def test_a_repeated_pair_keeps_its_earliest_time_and_summed_weight():
    dataset = InteractionData.from_frames(REPEATS, weight_column="w").dataset
    assert (named_edges(dataset, "train"), named_edges(dataset, "test")) == ([("a", "x")], [("a", "y")])
    assert dataset.weights["train"].tolist() == [3]


def test_under_any_seed_an_edge_is_in_one_part_with_its_own_weight():
    outcomes = set()
    for seed in range(8):
        dataset = InteractionData.from_frames(REPEATS, weight_column="w", split="random", split_seed=seed).dataset
        ((_, trained),), ((_, tested),) = named_edges(dataset, "train"), named_edges(dataset, "test")
        outcomes.add((trained, dataset.weights["train"].item(), tested))
    assert outcomes == {("x", 3, "y"), ("y", 5, "x")}


@pytest.mark.parametrize("method", ["latest", "random"])
@pytest.mark.parametrize(
    ("edges", "shares", "sizes"),
    [
        (1, (0.1, 0.1), [1, 0, 0]),
        (2, (0.1, 0.1), [1, 0, 1]),
        (3, (0.1, 0.1), [1, 1, 1]),
        (10, (0.1, 0.1), [8, 1, 1]),
        (30, (0.1, 0.2), [21, 3, 6]),
        (10, (0, 0.1), [9, 0, 1]),
        (2, (0.1, 0), [1, 1, 0]),
        (3, (0.05, 0.9), [1, 0, 2]),
    ],
)
def test_shares_per_user(method, edges, shares, sizes):
    log = pl.DataFrame({"user": ["a"] * edges + ["b"], "item": [*range(edges), 0], "time": range(edges + 1)})
    parts = split(log, split=method, validation_share=shares[0], test_share=shares[1])
    assert [sum(user == "a" for user, _ in part) for part in parts] == sizes
    assert ("b", "0") in parts[0]


@pytest.mark.parametrize("method", ["latest", "random"])
def test_a_split_is_a_partition_that_ignores_the_order_of_rows(method):
    log = demo_log(num_users=50)
    parts = split(log, split=method)
    assert sorted(edge for part in parts for edge in part) == sorted(log.select("user", "item").rows())
    assert split(log.reverse(), split=method) == parts


def test_the_date_split():
    parts = split(DATED, split="date", validation_from="2024-03-01", test_from="2024-03-15")
    assert parts == [[("a", "w"), ("a", "x")], [("a", "y")], [("a", "z")]]
    seconds = DATED.with_columns(pl.col("date").str.to_date().dt.epoch("s"))
    assert split(seconds, split="date", validation_from="2024-03-01", test_from="2024-03-15") == parts


@pytest.mark.parametrize(
    ("log", "settings", "message"),
    [
        (DATED, {"split": "date"}, "goes with --data.validation_from"),
        (DATED, {"split": "latest", "test_from": "2024-01-01"}, "goes with --data.validation_from"),
        (DATED, {"split": "date", "test_from": "2030-01-01"}, "leaves no test edges"),
        (DATED, {"split": "date", "test_from": "2020-01-01"}, "nothing is left to train on"),
        (DATED, {"split": "date", "test_from": "spring"}, "not a clear date"),
        (DATED, {"validation_share": 0.5, "test_share": 0.5}, "less than 1"),
        (frame("ax"), {"split": "latest"}, "needs times"),
        (frame("ax"), {"min_user_edges": 2}, "filters leave no edges"),
        (frame("ax"), {"min_weight": 2}, "needs --data.weight_column"),
    ],
)
def test_settings_that_cannot_work(log, settings, message):
    with pytest.raises(LightrecError, match=message):
        split(log, **settings)


def test_a_given_test_part_leaves_validation_to_be_cut_from_training():
    dataset = InteractionData.from_frames(DATED, test=DATED.head(1).with_columns(item=pl.lit("q"))).dataset
    assert [len(named_edges(dataset, part)) for part in PARTS] == [3, 1, 1]
    assert named_edges(dataset, "test") == [("a", "q")]


def test_a_pair_given_twice_stays_in_the_earlier_part():
    with pytest.warns(LightrecWarning, match="1 test edge left out"):
        assert named_edges(given_split("ax by", test="ax ay").dataset, "test") == [("a", "y")]


def test_the_k_core_repeats_until_stable():
    # Without z, c has one edge; without c, w has one; without w, d has one.
    parts = split(frame("ax ay bx by cz cw dw dx"), split="none", min_user_edges=2, min_item_edges=2)
    assert parts[0] == [("a", "x"), ("a", "y"), ("b", "x"), ("b", "y")]


def test_min_weight_applies_to_the_summed_weight():
    assert len(split(REPEATS, weight_column="w", min_weight=3, split="none")[0]) == 2
    assert split(REPEATS, weight_column="w", min_weight=4, split="none")[0] == [("a", "y")]


def test_held_out_edges_stay_out_of_the_graph():
    adjacency = given_split("ax ay bx", test="by").dataset.graph.normalized_adjacency()
    half = 0.5**0.5
    expected = torch.tensor([[0, 0, 0.5, half], [0, 0, half, 0], [0.5, half, 0, 0], [half, 0, 0, 0]])
    assert len(adjacency.values) == 6
    torch.testing.assert_close(adjacency.multiply(torch.eye(4)), expected)


def test_leave_one_out_goes_by_time_or_else_by_the_files_order():
    log = frame("az ax ay aw az bx by cx")
    assert split(log, split="leave_one_out") == [
        [("a", "x"), ("a", "z"), ("b", "x"), ("c", "x")],
        [("a", "y")],
        [("a", "w"), ("b", "y")],
    ]
    assert split(log.with_columns(time=-pl.int_range(8)), split="leave_one_out")[2] == [("a", "x"), ("b", "x")]
    assert split(log, split="leave_one_out", repeats=True)[1:] == [[("a", "w")], [("a", "z"), ("b", "y")]]


@pytest.mark.parametrize(
    ("days", "expected"),
    [
        ({"validation_days": 2, "test_days": 1}, ["ab", "cd", "e"]),
        ({"validation_days": 3, "test_days": 0}, ["ab", "cde", ""]),
        ({"test_days": 2}, ["a", "bc", "de"]),
        ({"validation_days": 1}, ["abc", "d", "e"]),
    ],
)
def test_days_count_back_from_the_logs_end(days, expected):
    log = pl.DataFrame({"user": "u", "item": list("abcde"), "date": [f"2024-01-0{day}" for day in range(1, 6)]})
    assert ["".join(item for _, item in part) for part in split(log, **days)] == expected


@pytest.mark.parametrize("repeats", [False, True])
def test_a_later_repeat_stays_in_its_period_and_is_an_edge_only_with_repeats(repeats):
    log = pl.DataFrame({"user": "a", "item": list("xyxzx"), "time": [1, 2, 3, 4, 5]})
    dataset = InteractionData.from_frames(log, split="date", validation_from=3, test_from=5, repeats=repeats).dataset
    expected = ["xy", "xz", "x"] if repeats else ["xy", "z", ""]
    assert ["".join(item for _, item in named_edges(dataset, part)) for part in PARTS] == expected
    assert dataset.known_before("test").items.tolist() == [0, 1, 0, 2]
    assert dataset.whole().graph.histories.items.tolist() == [0, 1, 0, 2, 0]
    assert dataset.logged().dense().sum() == (0 if repeats else 3)


@pytest.mark.parametrize("repeats", [False, True])
def test_no_user_is_cut_among_equal_times(repeats):
    times = {"a": [1, 2, 3, 3], "b": [1, 2, 2, 3], "c": [1, 1, 2, 3]}
    rows = [(user, item, time) for user in times for item, time in zip("wxyz", times[user], strict=True)]
    log = pl.DataFrame(rows, ["user", "item", "time"], orient="row")
    dataset = InteractionData.from_frames(log, repeats=repeats).dataset
    assert set(named_edges(dataset, "test")) == {("a", "y"), ("a", "z"), ("b", "z"), ("c", "z")}
    assert set(named_edges(dataset, "validation")) == {("a", "x"), ("b", "x"), ("b", "y"), ("c", "y")}


def test_held_out_days_that_are_nearly_empty_are_pointed_out():
    dates = ["2024-01-01"] * 2000 + ["2024-01-20"]
    log = pl.DataFrame({"user": "a", "item": list(map(str, range(len(dates)))), "date": dates})
    with pytest.warns(LightrecWarning, match="only 1 validation event. The log runs from 2024-01-01 to 2024-01-20"):
        assert InteractionData.from_frames(log, validation_days=7, test_days=0).dataset
    with pytest.raises(LightrecError, match=r"less than data\.test_days 4000 and data\.validation_days 4000"):
        assert InteractionData.from_frames(log, test_days=4000).dataset
