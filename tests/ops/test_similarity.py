import pytest
import torch
from torch.testing import assert_close

from helpers import sparse
from lightrec.ops import similarity
from lightrec.ops.similarity import largest_in_rows, sparse_product


@pytest.fixture(params=[7, 2**21], autouse=True)
def chunk_size(request, monkeypatch):
    monkeypatch.setattr(similarity, "_ENTRIES_PER_CHUNK", request.param)


@pytest.mark.parametrize("has_kernel", {False, similarity._HAS_KERNEL})
@pytest.mark.parametrize("density", [0, 0.3])
def test_sparse_product(density, has_kernel, monkeypatch):
    monkeypatch.setattr(similarity, "_HAS_KERNEL", has_kernel)
    left, right = (torch.randn(shape) * (torch.rand(shape) < density) for shape in [(9, 20), (20, 31)])
    assert_close(sparse_product(sparse(left), sparse(right)), left @ right)
    assert_close(sparse_product(sparse(left), sparse(right), torch.ones(9, 31)), left @ right + 1)


def test_largest_in_rows_keeps_positive_entries_and_the_lower_column_of_a_tie():
    matrix = torch.tensor([[1.0, 3, 1, 2], [0, 0, 0, 0], [0, -1, 5, 0], [4, 4, 4, 4]])
    kept = largest_in_rows(lambda rows: matrix[rows], 4, 2, matrix.device)
    assert kept.dense().tolist() == [[0, 3, 0, 2], [0, 0, 0, 0], [0, 0, 5, 0], [4, 4, 0, 0]]
    assert kept.row_lengths().tolist() == [2, 0, 1, 2]
