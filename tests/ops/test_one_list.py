import pytest
import torch

from lightrec import LightrecError
from lightrec.ops import SparseMatrix
from lightrec.ops.one_list import OneList
from lightrec.ops.topk import top_k


@pytest.mark.parametrize("k", [1, 7, 30])
@pytest.mark.parametrize("hide_seen", [False, True])
@pytest.mark.parametrize("barred", [None, torch.arange(30) % 3 == 0])
def test_one_list_is_a_row_of_top_k(k, hide_seen, barred):
    queries, keys = torch.randint(-2, 3, (6, 3)).float(), torch.randint(-2, 3, (30, 3)).float()  # many ties
    seen = torch.rand(6, 30) < torch.linspace(0, 1, 6)[:, None]
    hidden = seen & hide_seen | (False if barred is None else barred)
    expected = top_k((queries @ keys.T).masked_fill(hidden, -torch.inf), k)
    one = OneList(queries, keys, SparseMatrix.from_entries(*seen.nonzero().T, (6, 30)))
    lists = zip(*(one(row, k, hide_seen, barred) for row in range(6)), strict=True)
    assert all(map(torch.equal, map(torch.cat, lists), expected))


@pytest.mark.parametrize("fault", [torch.nan, torch.inf])
def test_scores_that_are_not_numbers_are_an_error(fault):
    nothing = torch.empty(0, dtype=torch.long)
    keys = torch.tensor([[1.0], [fault], [2.0]])
    with pytest.raises(LightrecError, match="NaN or infinite"):
        OneList(torch.ones(1, 1), keys, SparseMatrix.from_entries(nothing, nothing, (1, 3)))(0, 1, True, None)
