import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from lightrec import LightrecError
from lightrec.ops.topk import inner_products, top_k


@pytest.mark.parametrize("column_major", [False, True])
@pytest.mark.parametrize("levels", [2, 50, 10**6])
@pytest.mark.parametrize(("columns", "k"), [(5, 9), (100, 7), (1024, 3), (4001, 20), (700, 1)])
def test_top_k_is_a_stable_full_sort(columns, k, levels, column_major):
    scores = torch.randint(-levels, levels, (12, columns)).float() / 7
    scores[torch.rand_like(scores) < 0.2] = -torch.inf
    scores[0, :-2] = scores[1] = -torch.inf
    scores[2, -1] = levels
    expected = scores.sort(dim=1, descending=True, stable=True)
    places, values = top_k(scores.T.contiguous().T if column_major else scores, k)
    assert torch.equal(values, expected.values[:, :k])
    assert torch.equal(places, expected.indices.masked_fill(expected.values == -torch.inf, -1)[:, :k])


@given(st.data(), st.integers(1, 4), st.integers(1, 400), st.integers(1, 8))
def test_top_k_agrees_with_sorting_by_score_and_then_column(data, rows, columns, k):
    values = st.sampled_from([-torch.inf, -0.0, 0.0, 1.0]) | st.floats(-9, 9, width=32)
    scores = torch.full((rows, columns), data.draw(values))
    places = st.tuples(st.integers(0, rows - 1), st.integers(0, columns - 1))
    for place, value in data.draw(st.dictionaries(places, values)).items():
        scores[place] = value
    for row, listed, best in zip(scores.tolist(), *top_k(scores, k), strict=True):
        order = [column for _, column in sorted((-score, column) for column, score in enumerate(row))][:k]
        assert listed.tolist() == [column if row[column] > -torch.inf else -1 for column in order]
        assert best.tolist() == [row[column] for column in order]


def test_ties_go_to_the_lower_column():
    assert top_k(torch.tensor([[-torch.inf, 0.5, 0.5, 0.5, 0.5]]), 2)[0].tolist() == [[1, 2]]
    assert top_k(torch.tensor([[-0.0, 0.0]]), 1)[0].tolist() == [[0]]


@pytest.mark.parametrize("fault", [torch.nan, torch.inf])
@pytest.mark.parametrize(("columns", "place"), [(3, 0), (1000, 500), (1000, 999)])
def test_scores_that_are_not_numbers_are_an_error(fault, columns, place):
    scores = torch.rand(20, columns)
    scores[4, place] = fault
    for layout in (scores, scores.T.contiguous().T):
        with pytest.raises(LightrecError, match="NaN or infinite"):
            top_k(layout, 2)


@pytest.mark.parametrize(("queries", "dim"), [(1, 8), (40, 8), (40, 1), (17, 65)])
def test_inner_products_are_a_matrix_product(queries, dim):
    left, right = torch.randn(queries, dim), torch.randn(333, dim)
    torch.testing.assert_close(inner_products(left, right), left @ right.T, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("k", [1, 7, 30])
def test_a_row_alone_gets_what_it_gets_among_others(k):
    hidden = torch.rand(6, 30) < torch.linspace(0, 1, 6)[:, None]
    scores = torch.randint(-2, 3, (6, 30)).float().masked_fill(hidden, -torch.inf)  # many ties
    alone = zip(*(top_k(row[None], k) for row in scores), strict=True)
    assert all(map(torch.equal, map(torch.cat, alone), top_k(scores, k)))


@pytest.mark.parametrize("fault", [torch.nan, torch.inf])
@pytest.mark.parametrize("rows", [1, 2])
def test_a_score_that_is_no_number_is_an_error_in_one_row_as_in_several(fault, rows):
    with pytest.raises(LightrecError, match="NaN or infinite"):
        top_k(torch.tensor([[1.0, fault, 2.0]] * rows), 1)
