import numpy as np
import pytest
import scipy.sparse.linalg
import torch
from torch.testing import assert_close

from helpers import needs_data, sparse
from lightrec import InteractionData
from lightrec.errors import LightrecWarning
from lightrec.ops.svd import truncated_svd


def assert_agrees_with_lanczos(matrix, rank):
    values, vectors = truncated_svd(matrix, rank)
    parts = (matrix.values.double().numpy(), matrix.columns.numpy(), matrix.offsets.numpy())
    _, expected, basis = scipy.sparse.linalg.svds(scipy.sparse.csr_array(parts, matrix.shape), rank, random_state=0)
    assert_close(values, torch.tensor(np.flip(expected).copy()).float(), atol=0, rtol=1e-4)
    assert_close(vectors.T @ vectors, torch.eye(rank), atol=1e-3, rtol=0)
    cosines = torch.linalg.svdvals(torch.tensor(basis.copy()).float() @ vectors)
    assert cosines.min() > 0.999


@pytest.mark.parametrize("shape", [(900, 500), (500, 900), (60, 40)])
def test_it_agrees_with_lanczos(shape):
    assert_agrees_with_lanczos(sparse(torch.rand(shape) * (torch.rand(shape) < 0.05)), 20)


@needs_data
def test_it_agrees_with_lanczos_on_a_real_graph():
    assert_agrees_with_lanczos(InteractionData(name="lastfm", split="none").dataset.graph.normalized_matrix(), 128)


@pytest.mark.parametrize("copies", [2, 100])
def test_the_rank_is_lowered_to_the_matrixs_own(copies):
    dense = (torch.rand(7, 300) < 0.3).float().repeat(copies, 1)
    values, vectors = truncated_svd(sparse(dense), 20)
    assert_close(values, torch.linalg.svdvals(dense)[:7], atol=0, rtol=1e-4)
    assert_close(dense @ vectors @ vectors.T, dense, atol=1e-3, rtol=0)


@pytest.mark.filterwarnings("error")
def test_a_graph_of_many_equal_pieces_converges():
    values, vectors = truncated_svd(sparse(torch.diag(torch.cat([torch.ones(200), torch.rand(300) * 0.99]))), 10)
    assert_close(values, torch.ones(10), atol=1e-4, rtol=0)
    assert_close(vectors.T @ vectors, torch.eye(10), atol=1e-5, rtol=0)


def test_it_warns_when_it_stops_short():
    with pytest.warns(LightrecWarning, match="stopped at a residual"):
        truncated_svd(sparse(torch.rand(200, 200)), 5, tolerance=0)
