"""Lists from one order of the items equal those from a row of scores for each user."""

import pytest
import torch

from lightrec import InteractionData
from lightrec.data.named.demo import demo_log
from lightrec.encoders import Popular, Trending
from lightrec.ranking import Query
from lightrec.ranking.lists import top_items
from lightrec.ranking.rankers import Impersonal, QueryRanker


@pytest.fixture(scope="module")
def dataset():
    return InteractionData.from_frames(demo_log().head(3000)).dataset


@pytest.mark.parametrize("encoder", [Popular, Trending])
@pytest.mark.parametrize("allowed_share", [None, 0.5, 0.02])
@pytest.mark.parametrize("hides", [False, True])
@pytest.mark.parametrize("k", [5, 10_000])
def test_one_order_gives_the_same_lists(dataset, encoder, allowed_share, hides, k):
    (model := encoder()).setup(dataset.graph)
    query = Query.of_dataset(dataset, "test")[torch.tensor([3, -1, 0, 7])]
    allowed = allowed_share and torch.rand(len(dataset.items)) < allowed_share
    query = query.constrained(allowed=allowed, hidden=query.constraints.hidden if hides else None)
    ranker = model.ranker()
    assert isinstance(ranker, Impersonal)
    row_by_row = top_items(QueryRanker(dataset.graph, ranker.answer), query, k)
    assert all(map(torch.equal, top_items(ranker, query, k), row_by_row))
