import pytest
import torch

from lightrec.ops import AbsentColumns, SparseMatrix
from lightrec.ops.membership import EntrySet, contains_shared


@pytest.fixture
def held():
    held = torch.rand(9, 12) < 0.4
    held[0], held[1], held[8] = False, True, True
    held[1, 0] = held[8, 11] = False
    return held


def matrix_of(held):
    return SparseMatrix.from_entries(*held.nonzero().T, held.shape)


def test_entry_set_is_a_dense_lookup(held):
    entries, rows = EntrySet(held.nonzero().T.flip(1)), torch.arange(9)[:, None]
    assert torch.equal(entries.contains(rows, torch.arange(12)), held)
    assert not entries.contains(rows, torch.tensor([-1])).any()
    assert not EntrySet(torch.empty(2, 0, dtype=torch.long)).contains(rows, rows).any()


@pytest.mark.parametrize("places_at_once", [1, 24, 1000])
def test_contains_shared_is_a_dense_lookup(held, places_at_once, monkeypatch):
    monkeypatch.setattr("lightrec.ops.membership._PLACES_AT_ONCE", places_at_once)
    rows, columns = torch.randint(9, (23,)), torch.randint(12, (5, 20))
    rows[3:12] = 2  # as in a sequence, and across groups
    expected = held[rows[:, None], columns[torch.arange(23) // 5]]
    assert torch.equal(contains_shared(matrix_of(held), rows, columns, 5), expected)


@pytest.mark.parametrize("weights", [None, torch.tensor([1.0, 5, 0, 2, 2, 9, 1, 1, 3, 4, 1, 6])])
def test_absent_columns_are_drawn_by_weight(held, weights):
    draws = AbsentColumns(matrix_of(held), weights).draw(torch.arange(9), 40_000)
    shares = torch.stack([row.bincount(minlength=12) for row in draws]) / 40_000
    expected = ~held * (torch.ones(12) if weights is None else weights)
    assert not shares[held].any()
    torch.testing.assert_close(shares, expected / expected.sum(1, keepdim=True), atol=0.01, rtol=0)
