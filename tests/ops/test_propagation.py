from unittest import mock

import pytest
import torch
from torch.testing import assert_close

from helpers import assert_same_with_gradients
from lightrec.ops import SparseMatrix, layer_mean, propagate
from lightrec.ops.layer_mean import LayerMean, OrderedLayerMean
from lightrec.ops.locality import local_order
from lightrec.testing import small_dataset

TOLERANCE = {"atol": 1e-4, "gradient_slack": 1}


def sparse_and_dense(rows, columns, symmetric=False):
    dense = torch.randn(rows, columns) * (torch.rand(rows, columns) < 0.3)
    dense = dense + dense.T if symmetric else dense
    dense[2] = dense[:, 2] = 0
    entries = dense.nonzero()[torch.randperm(int(dense.count_nonzero()))].T
    return SparseMatrix.from_entries(*entries, (rows, columns), dense[*entries], symmetric), dense


@pytest.mark.parametrize("give_transpose", [False, True])
def test_propagate_is_the_dense_product(give_transpose):
    matrix, dense = sparse_and_dense(7, 11)
    vectors = torch.randn(11, 5, requires_grad=True)
    product = propagate(matrix, vectors, matrix.transposed() if give_transpose else None)
    assert_same_with_gradients(product, dense @ vectors, [vectors], **TOLERANCE)


def in_a_random_order(matrix, layers, float16=False):
    return OrderedLayerMean(matrix, layers, torch.randperm(matrix.shape[0]), float16)


def as_on_a_large_graph(*arguments):
    with mock.patch.object(layer_mean, "_MOST_ENTRIES_TO_COPY", 0):
        return in_a_random_order(*arguments)


@pytest.mark.parametrize("propagation", [LayerMean, in_a_random_order, as_on_a_large_graph])
@pytest.mark.parametrize("layers", range(7))
def test_propagation_gives_the_mean_of_powers(layers, propagation):
    matrix, dense = sparse_and_dense(9, 9, symmetric=True)
    matrix, dense = matrix.with_values(matrix.values / 3), dense / 3
    vectors = torch.randn(9, 4, requires_grad=True)
    expected = sum(dense.matrix_power(power) @ vectors for power in range(layers + 1)) / (layers + 1)
    assert_same_with_gradients(propagation(matrix, layers)(vectors), expected, [vectors], **TOLERANCE)


def test_the_local_order_brings_a_shuffled_graphs_communities_together():
    size, communities = 20_000, 10
    rows = torch.arange(size).repeat(5)
    ends = torch.randperm(size)[torch.stack([rows, (rows + communities * torch.randint_like(rows, 1, 2000)) % size])]
    matrix = SparseMatrix.from_pairs(*torch.cat([ends, ends.flip(0)], dim=1), (size, size))
    matrix = matrix.with_values(matrix.row_lengths()[matrix.entries()].prod(0).float().rsqrt())
    order = local_order(matrix)
    assert torch.equal(order.sort().values, torch.arange(size))
    before, after = ((places[0] - places[1]).abs().median() for places in (ends, order.argsort()[ends]))
    assert after < before / 3


def test_take_rows_may_repeat_and_meet_empty_rows():
    matrix, dense = sparse_and_dense(7, 11)
    rows = torch.tensor([5, 2, 5, 0, 6])
    assert_close(matrix.take_rows(rows).multiply(torch.eye(11)), dense[rows])


def test_a_matrix_is_left_out_of_checkpoints():
    assert sparse_and_dense(4, 4)[0].state_dict() == {}


@pytest.mark.parametrize("size", [1e-9, 1.0, 1e6], ids=["would underflow", "ordinary", "would overflow"])
@pytest.mark.parametrize("propagation", [LayerMean, in_a_random_order])
@pytest.mark.parametrize("layers", [3, 4])
def test_float16_products_keep_three_digits_at_any_scale(size, propagation, layers):
    matrix = small_dataset().graph.normalized_adjacency()
    vectors = (size * torch.randn(matrix.shape[0], 4)).requires_grad_()
    upstream = size * torch.randn_like(vectors)
    half, full = (propagation(matrix, layers, float16)(vectors) for float16 in (True, False))
    assert_close(half, full, atol=2e-3 * size, rtol=0)
    assert (half - full).abs().max() > 1e-5 * size  # or float16 was never used
    assert_close(*(torch.autograd.grad(mean, vectors, upstream) for mean in (half, full)), atol=2e-3 * size, rtol=0)


@pytest.mark.parametrize(("entries", "index"), [(2**31 - 1, torch.int32), (2**31, torch.int64)])
def test_offsets_never_wrap(entries, index):
    columns = torch.empty(entries, dtype=torch.int64, device="meta")
    matrix = SparseMatrix(torch.tensor([0, entries]), columns, columns.float(), 5)
    assert matrix.row_lengths().tolist() == [entries] and matrix.columns.dtype == matrix.offsets.dtype == index
