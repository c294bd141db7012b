from collections import Counter

import polars as pl
import pytest
import torch

from helpers import given_split
from lightrec import InteractionData, LightrecError
from lightrec.errors import LightrecWarning

LOG = pl.DataFrame({"user": list("aaab"), "item": list("wxyz"), "plays": [1, 0, 3, 4]})


def pairs(batches):
    return [pair for batch in batches for pair in zip(batch.users.tolist(), batch.items.tolist(), strict=True)]


def test_an_edge_uniform_epoch_gives_each_edge_once():
    data = InteractionData(name="demo", batch_size=1000)
    batches, edges = data.train_dataloader(), list(map(tuple, data.dataset.edges["train"].T.tolist()))
    assert [len(batch.users) for batch in batches] == [1000] * (len(batches) - 1) + [len(edges) % 1000]
    assert sorted(pairs(batches)) == edges != pairs(batches)


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, [1 / 4] * 4),
        ({"sampling": "user"}, [1 / 6, 1 / 6, 1 / 6, 1 / 2]),
        ({"weight_column": "plays"}, [1 / 8, 0, 3 / 8, 1 / 2]),
        ({"weight_column": "plays", "sampling": "edge"}, [1 / 4] * 4),
    ],
)
def test_how_often_each_edge_is_drawn(settings, expected):
    data = InteractionData.from_frames(LOG, split="none", **settings)
    batches = data.train_dataloader()
    batches.epoch_seed = iter(range(2000)).__next__
    counts = Counter(item for _ in range(2000) for _, item in pairs(batches))
    assert [counts[item] / 8000 for item in range(4)] == pytest.approx(expected, abs=0.02)
    torch.testing.assert_close(batches.item_shares, torch.tensor(expected))


def test_negative_weights_are_not_sampled_by():
    with pytest.raises(LightrecError, match="weights of 0 or more"):
        negated = LOG.with_columns(-pl.col("plays"))
        InteractionData.from_frames(negated, weight_column="plays", min_weight=-99).train_dataloader()


def test_a_user_with_every_item_stays_in_the_graph_but_gives_no_triple():
    data = given_split("ax ay az bx")
    with pytest.warns(LightrecWarning, match="1 user with every item"):
        assert pairs(data.train_dataloader()) == [(1, 0)]
    assert data.dataset.graph.num_edges == 4
    with pytest.raises(LightrecError, match="Every user has every item"):
        given_split("ax ay bx by").train_dataloader()
