import pytest
import torch
import torch.nn.functional as F

from helpers import assert_same_with_gradients
from lightrec.ops.elementwise import dropout, unit


def test_unit_vectors_are_torchs():
    vectors = torch.randn(5, 3, 4, requires_grad=True)
    assert_same_with_gradients(unit(vectors), F.normalize(vectors, dim=-1), [vectors])
    assert not unit(torch.zeros(2, 3)).any()


@pytest.mark.parametrize("share", [0, 0.1, 0.75])
def test_dropout_drops_its_share_of_every_column_and_keeps_the_mean(share):
    values = torch.ones(40_001, 4, requires_grad=True)
    thinned = dropout(values, share)
    assert (thinned == 0).float().mean(0).tolist() == pytest.approx([share] * 4, abs=0.01)
    assert thinned.max().item() == pytest.approx(1 / (1 - share), rel=1e-4)
    assert torch.equal(torch.autograd.grad(thinned.sum(), values)[0], thinned)
    assert dropout(torch.ones(7), share).shape == (7,)
