import torch

from helpers import assert_same_with_gradients
from lightrec.ops import softmax
from lightrec.ops.softmax import mean_log_sum_exp


def test_it_agrees_with_torch_over_several_chunks_and_at_large_scores(monkeypatch):
    monkeypatch.setattr(softmax, "_SCORES_PER_CHUNK", 1)
    queries, keys = (torch.randn(rows, 6).mul(5).requires_grad_() for rows in (135, 50))
    assert_same_with_gradients(mean_log_sum_exp(queries, keys), (queries @ keys.T).logsumexp(1).mean(), [queries, keys])
