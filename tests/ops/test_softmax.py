import torch
import torch.nn.functional as F
from torch.testing import assert_close

from helpers import assert_same_with_gradients
from lightrec.ops import softmax
from lightrec.ops.softmax import grouped_contrast, mean_log_sum_exp


def test_it_agrees_with_torch_over_several_chunks_and_at_large_scores(monkeypatch):
    monkeypatch.setattr(softmax, "_SCORES_PER_CHUNK", 1)
    queries, keys = (torch.randn(rows, 6).mul(5).requires_grad_() for rows in (135, 50))
    assert_same_with_gradients(mean_log_sum_exp(queries, keys), (queries @ keys.T).logsumexp(1).mean(), [queries, keys])


def test_a_group_of_keys_stands_for_all_of_them():
    keys = F.normalize(torch.randn(1001, 16))
    queries, weights = (keys + 0.1 * torch.randn_like(keys)).requires_grad_(), torch.randint(4, (1001,))
    exact = F.cross_entropy(2 * queries @ keys.T, torch.arange(1001), reduction="none") @ (weights / weights.sum())
    estimate = grouped_contrast(2 * queries, keys, weights, 100)
    assert_close(estimate, exact, rtol=0.005, atol=0)
    assert F.cosine_similarity(*(torch.autograd.grad(of, queries)[0].flatten() for of in (estimate, exact)), 0) > 0.98
