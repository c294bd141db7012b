"""Types of event, and rows that are no likes, from the file to the data set."""

from pathlib import Path

import polars as pl
import pytest
import torch

from helpers import named_edges
from lightrec import InteractionData, LightrecError
from lightrec.data.dataset import Dataset
from lightrec.data.types import step_of


def read(text, **settings):
    Path("log.csv").write_text("\n".join(text.split()) + "\n")
    return InteractionData("log.csv", **{"split": "none", **settings}).dataset


def pairs(dataset, histories):
    return sorted(map("".join, zip(dataset.users.at(histories.users), dataset.items.at(histories.items), strict=True)))


def edges(dataset, part="train"):
    return sorted(map("".join, named_edges(dataset, part)))


@pytest.mark.parametrize(
    ("step", "names"),
    [
        ("view", "view pv Click page_view view_item PRODUCT_VIEWED viewItem view_cart return_visit"),
        ("like", "fav favorite wishlist add_to_wishlist"),
        ("cart", "cart addtocart add_to_cart AddToCart"),
        ("purchase", "buy purchase order transaction order_completed orderCompleted checkout_completed"),
        ("withdrawn", "remove_from_cart removeFromWishlist order_failed not_purchased"),
        ("rejected", "refund return dislike order_refunded"),
        (None, "1 search preview"),
    ],
)
def test_usual_names_have_their_steps(step, names):
    assert {name: step_of(name) for name in names.split()} == dict.fromkeys(names.split(), step)


def test_a_status_counts_by_its_words_and_minus_one_beside_stars_is_unrated():
    statuses = "returning refundable avoided Returned OrderCancelled return_requested FAILED declined"
    rows = " ".join(f"a,{item},{status}" for item, status in zip("xyzbcdef", statuses.split(), strict=True))
    assert edges(read(f"user,item,status {rows}")) == ["ax", "ay", "az"]
    assert edges(read("user,item,rating a,x,-1 a,y,2 a,z,10")) == ["ax", "az"]


@pytest.mark.parametrize("column", ["event", "Event_Type", "behavior_type", "what", "status", "product_action"])
def test_only_the_last_step_makes_edges(column):
    dataset = read(f"user,item,{column} a,x,View a,x,BUY a,y,view b,y,cart b,z,buy c,z,view")
    assert dataset.types.roles == {"view": "auxiliary", "cart": "auxiliary", "buy": "target"}
    assert edges(dataset) == pairs(dataset, dataset.hidden_for(None)) == ["ax", "bz"]
    assert pairs(dataset, dataset.graph.of_type("view").histories) == ["ax", "ay", "cz"]


def test_numbered_types_are_refused_until_the_target_is_named():
    text = "user,item,behavior_type a,x,1 a,y,1 a,x,4 b,y,3 b,z,4 b,x,2"
    with pytest.raises(LightrecError, match=r"1 \(2\), 4 \(2\), 2 \(1\), 3 \(1\).*--data.target_types"):
        read(text)
    dataset = read(text, target_types=[4], ignored_types=[2])
    assert edges(dataset) == ["ax", "bz"]
    assert pairs(dataset, dataset.graph.activity) == ["ax", "ax", "ay", "by", "bz"]
    assert len(edges(read(text, type_column=False))) == 5


def test_a_file_for_each_type_gives_what_a_column_does():
    whole = read("user,item,event a,x,view a,y,view b,y,view a,x,purchase b,z,purchase")
    Path("v.csv").write_text("user,item\na,x\na,y\nb,y\n")
    Path("p.csv").write_text("user,item\na,x\nb,z\n")
    assert InteractionData({"purchase": "p.csv", "view": "v.csv"}, split="none").dataset.matches(whole)
    assert Dataset.from_state(whole.to_state()).matches(whole)


def test_hetero_data_has_an_edge_type_for_each_and_comes_back():
    read("user,item,event a,x,view a,y,view b,y,cart a,x,buy b,z,buy")
    data = InteractionData("log.csv", split="none")
    graph = data.to_hetero_data()
    assert [graph["user", name, "item"].num_edges for name in ("view", "cart", "buy")] == [2, 1, 2]
    assert InteractionData.from_hetero_data(graph, split="none").dataset.matches(data.dataset)


@pytest.mark.parametrize(
    ("column", "good", "bad"),
    [
        ("rating", "5", "1"),
        ("Quantity", "2", "-1"),
        ("clicked", "1", "0"),
        ("clicked", "true", "false"),
        ("order_status", "delivered", "Refunded"),
        ("status", "paid", "cancelled"),
    ],
)
def test_a_row_that_speaks_against_its_item_is_no_edge(column, good, bad):
    text = f"user,item,{column} a,x,{good} a,y,{bad} b,y,{bad} b,z,{good} c,y,{good}"
    dataset = read(text)
    assert edges(dataset) == ["ax", "bz", "cy"]
    assert pairs(dataset, dataset.hidden_for(None)) == ["ax", "ay", "by", "bz", "cy"]
    assert len(edges(read(text, all_positive=True))) == 5


def test_a_return_undoes_its_purchase_and_a_removal_from_the_cart_does_not():
    dataset = read(
        "user,item,event,time a,x,buy,1 a,x,return,2 a,y,buy,1 a,y,remove_from_cart,2 "
        "b,x,return,1 b,x,buy,2 b,y,remove_from_cart,1 b,z,remove_from_cart,1 b,z,view,2",
        repeats=True,
    )
    assert edges(dataset) == ["ay", "bx"]
    assert pairs(dataset, dataset.hidden_for(None)) == ["ax", "ay", "by"]


@pytest.mark.parametrize("split", [None, "latest", "leave_one_out"])
def test_the_view_just_before_a_held_out_purchase_is_held_out_too(split):
    rows = [
        (f"u{user}", f"i{(user + 7 * day) % 97}", event, 1_700_000_000 + 86_400 * day + user - before)
        for user in range(5)
        for day in range(20)
        for event, before in (("view", 60), ("buy", 0))
    ]
    frame = pl.DataFrame(rows, schema=["user", "item", "event", "time"], orient="row")
    dataset = InteractionData.from_frames(frame, split=split).dataset
    for part in ("validation", "test"):
        assert edges(dataset, part)
        assert not set(edges(dataset, part)) & set(pairs(dataset, dataset.activity_before(part)))
    assert len(dataset.activity_before(None).items) == len(rows)


def test_without_times_only_target_events_are_held_out():
    rows = [(user, (user + place) % 30, event) for user in range(9) for place in range(10) for event in ("pv", "buy")]
    frame = pl.DataFrame(rows, schema=["user", "item", "event"], orient="row")
    counts = InteractionData.from_frames(frame).dataset.counts_by_type()
    assert counts["pv"] == {"role": "auxiliary", "train": 90, "validation": 0, "test": 0}
    assert counts["buy"] == {"role": "target", "train": 72, "validation": 9, "test": 9}


def test_types_survive_the_order_of_the_rows():
    rows = ["a,x,view", "a,y,view", "b,y,cart", "a,x,buy", "b,z,buy"]
    forward, backward = (read(" ".join(["user,item,event", *of])).graph for of in (rows, rows[::-1]))
    assert forward.types == backward.types
    assert all(torch.equal(forward.of_type(name).edges, backward.of_type(name).edges) for name in forward.types)


@pytest.mark.parametrize(
    "text",
    [
        "user,item,promo a,x,sale a,y, b,y, b,z, c,x,",
        "user,item,event a,x,summer_sale a,y, b,y, b,z, c,x,",
        "user,item,placed_from a,x,cart a,y,detail b,y,detail b,z,cart c,x,detail",
        "user,item,category a,x,bags a,y,sale b,y,sale b,z,bags c,x,bags",
    ],
)
def test_other_columns_are_not_taken_for_types(text):
    assert len(edges(read(text))) == 5


def test_many_rows_without_a_type_are_refused_unless_the_others_are_returns():
    with pytest.raises(LightrecError, match=r"\(empty\) \(2\)"):
        read("user,item,event a,x,view a,y,buy b,y, b,z,")
    assert edges(read("user,item,event a,x, a,y,return b,y,")) == ["ax", "by"]


def test_naming_a_negative_type_keeps_the_usual_ones():
    types = read("user,item,event a,x,purchase a,y,hide b,y,return b,z,purchase", negative_types=["hide"]).types
    assert types.targets == ("purchase",) and set(types.negative) == {"hide", "return"}


def test_an_impression_hides_nothing():
    dataset = read("user,item,event a,x,impression a,y,impression a,x,click b,y,click")
    assert pairs(dataset, dataset.hidden_for(None)) == edges(dataset) == ["ax", "by"]


def test_a_return_of_part_of_a_purchase_leaves_it_standing():
    dataset = read("user,item,qty,time a,x,12,1 a,x,-1,2 a,y,2,1 a,y,-2,2 b,y,1,3", repeats=True)
    assert edges(dataset) == ["ax", "by"] and pairs(dataset, dataset.hidden_for(None)) == ["ay"]


def test_a_refit_leaves_out_what_was_returned_in_a_later_part():
    text = "user,item,event,date a,x,buy,2024-01-01 a,y,buy,2024-01-01 a,x,refund,2024-03-01 b,y,buy,2024-03-01"
    dataset = read(text, split="date", test_from="2024-02-01")
    assert edges(dataset) == ["ax", "ay"] and edges(dataset.whole()) == ["ay", "by"]


def test_views_need_no_weight():
    dataset = read("user,item,event,qty a,x,view, a,x,buy,3 b,y,buy,2", weight_column="qty")
    Path("v.csv").write_text("user,item\na,x\n")
    Path("p.csv").write_text("user,item,qty\na,x,3\nb,y,2\n")
    by_file = InteractionData({"view": "v.csv", "buy": "p.csv"}, weight_column="qty", split="none").dataset
    assert dataset.weights["train"].tolist() == [3, 2] and by_file.matches(dataset)


def test_a_user_whom_a_filter_drops_still_has_their_dislikes_hidden():
    dataset = read("user,item,rating a,x,5 a,y,5 b,x,5 b,y,1", min_user_edges=2)
    assert sorted(dataset.items.at(dataset.dropped[1].items)) == ["x", "y"]
