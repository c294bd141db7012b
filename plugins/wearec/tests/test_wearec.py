import torch
from lightrec_wearec import FilterBlock, WEARec
from torch.testing import assert_close

from lightrec.testing import EncoderSuite


class TestWEARec(EncoderSuite):
    plugin = WEARec


def test_the_filters_are_sums_over_the_earlier_events():
    block, vectors = FilterBlock(dim=3, length=6, alpha=0.2, dropout=0), torch.randn(2, 5, 3)
    for weight in (block.response, block.detail):
        torch.nn.init.normal_(weight)
    for now in range(5):
        convolved = sum(block.response[back] * vectors[:, now - back] for back in range(now + 1))
        assert_close(block.fourier(vectors)[:, now], convolved * (1 + block.gain(vectors[:, : now + 1].mean(1))))
    low, high = (vectors[:, 3] + vectors[:, 2]) / 2, (vectors[:, 3] - vectors[:, 2]) / 2
    assert_close(block.haar(vectors)[:, 3], low + block.detail * high)
