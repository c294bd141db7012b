"""New users, and known users with new activity."""

from pathlib import Path

import polars as pl
import pytest
import torch
from torch.testing import assert_close

from helpers import frame, given_split, set_up, sparse
from lightrec import Ranker, load
from lightrec.encoders import UserKNN
from lightrec.ranking.fold_in import FoldIn, _ridge_regression

# The log's three tastes are items 0 to 11, 12 to 23 and 24 to 35.
NEW = "user,item\nnew,i12\nnew,i15\nnew,i17\nnew,i20\nother,i1\nother,i4\nother,i5\n"


def taste(item):
    return int(item[1:]) // 12


@pytest.mark.parametrize("preset", ["mf", "lightgcn", "ngcf", "gfcf", "itemknn", "userknn", "ease", "ncf"])
def test_a_new_user_gets_unseen_items_of_their_own_taste(lightrec, log, preset):
    rank = "--model.encoder.rank 3" * (preset == "gfcf")
    lightrec.fit(
        f"--config {preset} {rank} --data.path log.csv --data.split none --trainer.max_epochs 60 --model.lr .02"
    )
    log.unlink()
    Path("new.csv").write_text(NEW)
    rows = lightrec("recommend run --history new.csv -k 4").rows
    assert [(row["user"], taste(row["item"]), row["source"]) for row in rows] == [
        *[("new", 1, "history")] * 4,
        *[("other", 0, "history")] * 4,
    ]
    assert not any(f"{row['user']},{row['item']}\n" in NEW for row in rows)


def test_a_known_users_new_activity_joins_what_the_log_held(lightrec, log):
    lightrec.fit("--config lightgcn --data.path log.csv --trainer.max_epochs 2")
    logged = pl.read_csv(log).filter(user="u0")["item"].to_list()
    known = load("run").recommend(history=frame([("u0", "i30"), ("u0", logged[0])]), k=99)
    twin = load("run").recommend(history=frame([("twin", item) for item in [*logged, "i30"]]).to_pandas(), k=99)
    assert len(known) == 36 - 9 and known.drop("user").equals(twin.drop("user"))
    assert len(load("run").recommend(history=frame([("u0", "i30")]), k=99, include_seen=True)) == 36


def test_a_history_of_unknown_items_gets_the_popular_ones(lightrec, log):
    lightrec.fit("--config gfcf --data.path log.csv")
    Path("new.csv").write_text("user,item\nnew,gone\nother,gone\nother,i1\n")
    outcome = lightrec("recommend run --history new.csv")
    assert outcome.rows[:10] == lightrec("recommend run --user new").rows and outcome.rows[10]["source"] == "history"
    assert outcome.err.count("Warning") == 1 and "1 unknown item, such as 'gone'" in outcome.err


def test_a_history_is_read_as_the_log_was_or_else_plainly(lightrec):
    Path("log.csv").write_text("wer;was;note\na;x;5\na;y;5\nb;z;5\nb;w;4\nc;w;5\n")
    columns = "--data.user_column wer --data.item_column was --data.weight_column note --data.min_weight 4"
    lightrec.fit(f"--config itemknn --data.path log.csv --data.split none {columns}")
    for content, expected in {
        "wer;was;note\nn;x;5\nn;z;1\n": "yw",
        "was,wer,date\nx,n,?\n": "ywz",
        "user,item\nn,x": "ywz",
    }.items():
        Path("new.csv").write_text(content)
        assert [row["item"] for row in lightrec("recommend run --history new.csv").rows] == list(expected)
    Path("new.csv").write_text("a,b\nn,x\n")
    assert "the header user,item" in lightrec.refusal("recommend run --history new.csv")


def test_a_ranker_that_knows_only_its_own_users_borrows_from_the_nearest():
    graph = given_split("ax ay bx cz").dataset.graph

    class ByUser(Ranker):
        def scores(self, users, history):
            return torch.eye(3)[users]

    # The cosines with a, b and c are 1 / sqrt(2), 1 and 0.
    scores = ByUser().for_histories(graph)(sparse(torch.tensor([[1.0, 0, 0]])))
    assert_close(scores, torch.tensor([[0.7071, 1, 0]]) / 1.7071, atol=1e-4, rtol=0)
    # UserKNN weighs those users' items alike: x by a and b, and y by a.
    scores = set_up(UserKNN(), graph).ranker().for_histories(graph)(sparse(torch.tensor([[1.0, 0, 0]])))
    assert_close(scores, torch.tensor([[1.7071, 0.7071, 0]]) / 1.7071, atol=1e-4, rtol=0)


def test_fold_in_recovers_a_graph_layer():
    edges = torch.rand(400, 30) < 0.3
    graph = given_split([(f"{user:03}", f"{item:02}") for user, item in edges[:300].nonzero().tolist()]).dataset.graph
    items, mixing = torch.randn(30, 4), torch.randn(4, 4)
    users = edges / (edges.sum(1, keepdim=True) * graph.item_degrees).sqrt() @ items @ mixing + 1
    assert_close(FoldIn(users[:300], items, graph)(sparse(edges[300:].float())), users[300:], atol=1e-2, rtol=0)


def test_the_ridge_is_strong_for_noise_and_weak_for_a_signal():
    inputs, weights = torch.randn(60, 40), torch.randn(40, 8)
    assert_close(_ridge_regression(inputs, inputs @ weights), weights, atol=1e-2, rtol=0)
    noise = torch.randn(60, 8)
    assert _ridge_regression(inputs, noise).norm() < 0.5 * torch.linalg.lstsq(inputs, noise).solution.norm()


def test_an_item_rated_too_low_is_hidden_but_not_learnt_from(lightrec):
    Path("log.csv").write_text("user,item,w\na,x,5\na,y,5\nb,z,5\nb,w,5\nc,x,5\nc,z,1\nc,gone,1\n")
    lightrec.fit("--config itemknn --data.path log.csv --data.split none --data.weight_column w --data.min_weight 4")
    known, returning = load("run").recommend("c"), load("run").recommend(history=frame("cx"))
    assert known["item"].to_list() == ["y", "w"] and known["score"][1] == 0
    assert returning.drop("source").equals(known.drop("source"))


@pytest.mark.parametrize(
    ("log", "flags", "alike"),
    [
        ("a x y\nb z\n", "--data.format lists", "n x\n"),
        ("x\ta\ny\ta\nz\tb\n", "--data.user_column 1 --data.item_column 0", "x\tn\n"),
    ],
)
def test_a_log_without_a_header_takes_a_history_with_or_without_one(lightrec, log, flags, alike):
    Path("log.txt").write_text(log)
    lightrec.fit(f"--config itemknn --data.path log.txt --data.split none {flags}")
    for content in (alike, "user,item\nn,x\n"):
        Path("new.txt").write_text(content)
        assert load("run").recommend(history="new.txt", k=1)["user", "item"].rows() == [("n", "y")]


def test_a_return_in_a_history_is_judged_by_what_the_log_had(lightrec, log):
    pl.read_csv(log).with_columns(quantity=10).write_csv(log)
    lightrec.fit("--config ease --data.path log.csv --data.repeats true")
    for amount, is_listed in [(-1, True), (-10, False)]:
        returned = pl.DataFrame({"user": ["u0"], "item": "i0", "time": 1_700_000_100, "quantity": amount})
        assert ("i0" in load("run").recommend(history=returned, k=36)["item"]) == is_listed
