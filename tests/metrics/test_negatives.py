import pytest
import torch

from helpers import given_split, step_with_scores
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
