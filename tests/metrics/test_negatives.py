import pytest
import torch
import torch.nn.functional as F

from helpers import given_split, request, step_with_scores
from lightrec import Negatives, Step
from lightrec.losses import BPR
from lightrec.metrics.negatives import NegativeDiagnostics


def test_hand_worked_diagnostics():
    dataset = given_split("a0 b1 b2 b3", validation="a4").dataset
    scores = torch.tensor([[20.0, 1, 2, 3, 19], [0, 0, 0, 0, 0]], requires_grad=True)
    valid = torch.tensor([[True, True, True, False]])
    step = step_with_scores(scores, [(0, 0, [1, 1, 4, 0])], valid=valid)
    before = torch.get_rng_state()
    metrics = NegativeDiagnostics(dataset)(step, BPR()(step), 0)
    # Item 1 outscores none of a's four unseen items, and item 4 three of them.
    assert metrics["sampler/hardness"].item() == pytest.approx(0.75 / 3, abs=0.04)
    assert metrics["sampler/no_gradient"].item() == pytest.approx(2 / 3)
    assert metrics["sampler/validation_positives"].item() == pytest.approx(1 / 3)
    assert torch.equal(torch.get_rng_state(), before) and scores.grad is None


def test_float16_does_not_round_a_small_gradient_to_none():
    dataset = given_split("a0 b1").dataset
    scores = torch.tensor([[6.0, 0], [0, 0]], dtype=torch.float16, requires_grad=True)
    asked = request([0] * 1000, [0] * 1000, scores, torch.eye(2).half())
    step = Step(asked, Negatives(torch.ones(1, 100, dtype=torch.long), group_size=1000))
    loss = F.softplus(step.negative_scores.float() - 6).mean()  # each score's own gradient is 0.0025
    assert NegativeDiagnostics(dataset)(step, loss, 0)["sampler/no_gradient"] == 0
