import polars as pl
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from helpers import set_up, sparse
from lightrec import InteractionData
from lightrec.data.named.demo import demo_log
from lightrec.encoders import GFCF, LightGCN
from lightrec.ops.components import components_of_entries


@given(st.sets(st.tuples(st.integers(0, 11), st.integers(0, 11)), max_size=24))
def test_an_entrys_component_is_the_lowest_column_that_it_reaches(pairs):
    dense = torch.zeros(12, 12)
    for pair in pairs:
        dense[pair] = 1
    reaches = (dense.T @ dense).double().matrix_power(12) > 0
    matrix = sparse(dense)
    assert components_of_entries(matrix).tolist() == reaches.byte().argmax(1)[matrix.columns].tolist()


@pytest.mark.parametrize(
    "vectors_of",
    [
        lambda graph: set_up(GFCF(rank=8), graph).solution["vectors"],
        lambda graph: set_up(LightGCN(8, init_std=1e-9, spectral_std=1), graph).table[graph.num_users :],
    ],
)
def test_stray_pairs_take_no_singular_vector(vectors_of):
    strays = pl.DataFrame({role: [f"stray {number}" for number in range(50)] for role in ("user", "item")})
    log = pl.concat([demo_log().select("user", "item"), strays])
    graph = InteractionData.from_frames(log, split="none").dataset.graph
    vectors, is_stray = vectors_of(graph), graph.items.rows(strays["item"])
    assert vectors[is_stray].abs().max() < 1e-6 and torch.linalg.matrix_rank(vectors) == 8
