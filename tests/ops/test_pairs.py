import pytest
import torch

from helpers import assert_same_with_gradients
from lightrec.ops.pairs import pair_products, sum_of_squares

TOLERANCE = {"rtol": 1.3e-6, "gradient_slack": 1}  # torch's own for float32


@pytest.mark.parametrize("shape", [(40, 3), (1, 1), (2, 50)], ids=["tall", "one pair", "more pairs than vectors"])
def test_pair_products_equal_gathered_ones(shape):
    vectors = torch.randn(9, 5, requires_grad=True)
    rows, columns = torch.randint(9, shape[:1]), torch.randint(9, shape)
    slow = (vectors[rows, None] * vectors[columns]).sum(2)
    assert_same_with_gradients(pair_products(vectors, rows, columns), slow, [vectors], **TOLERANCE)


def test_sum_of_squares_counts_repeated_rows():
    vectors = torch.randn(9, 5, requires_grad=True)
    rows = torch.tensor([4, 0, 4, 7, 4])
    assert_same_with_gradients(sum_of_squares(vectors, rows), vectors[rows].square().sum(), [vectors], **TOLERANCE)
