import math
from statistics import mean

import pytest
import torch

from helpers import request, step_with_scores
from lightrec import Embeddings, Negatives, RecallAtK, Step
from lightrec.losses import BPR, BSL, Binary, Margin, SampledSoftmax, Triplet
from lightrec.losses.l2 import l2_penalty
from lightrec.ops.topk import top_k

TRIPLES = [(0, 0, [2, 3, 4]), (0, 1, [3, 4, 4]), (1, 2, [0, 1, 3]), (2, 4, [1, 2, 0])]
VALID = [[True, True, True], [False, True, False], [True, False, True], [False, False, False]]


def softplus(x):
    return math.log1p(math.exp(x))


def mean_or_zero(values):
    return mean(values) if values else 0


def distance(cosine):
    return math.sqrt(2 - 2 * cosine)


@pytest.fixture(params=[False, True], ids=["all valid", "masked"])
def case(request):
    """A step, and its rows as (positive score, valid negative scores)."""
    scores = torch.rand(3, 5) * 2 - 1
    valid = VALID if request.param else [[True] * 3] * 4
    rows = [
        (scores[user, item].item(), scores[user, negatives][torch.tensor(kept)].tolist())
        for (user, item, negatives), kept in zip(TRIPLES, valid, strict=True)
    ]
    return step_with_scores(scores, TRIPLES, valid=torch.tensor(VALID) if request.param else None), rows


@pytest.mark.parametrize(
    ("loss", "formula"),
    [
        (BPR(), lambda p, ns: mean_or_zero([softplus(n - p) for n in ns])),
        (Binary(), lambda p, ns: softplus(-p) + mean_or_zero([softplus(n) for n in ns])),
        (Triplet(0.3), lambda p, ns: mean_or_zero([max(distance(p) ** 2 - distance(n) ** 2 + 0.3, 0) for n in ns])),
        (SampledSoftmax(0.2), lambda p, ns: -p / 0.2 + math.log(sum(math.exp(s / 0.2) for s in [p, *ns]))),
        (BSL(0.2, 0.7), lambda p, ns: -p / 0.2 + 0.7 * math.log(sum(math.exp(n / 0.2) for n in ns) or 1)),
    ],
)
def test_a_loss_follows_its_formula(case, loss, formula):
    step, rows = case
    assert loss(step).item() == pytest.approx(mean(formula(*row) for row in rows), abs=1e-5)


def test_the_mean_per_user_then_over_users(case):
    step, rows = case
    terms = [mean_or_zero([softplus(n - p) for n in ns]) for p, ns in rows]
    assert BPR("user")(step).item() == pytest.approx(mean([mean(terms[:2]), terms[2], terms[3]]), abs=1e-6)


@pytest.mark.parametrize("offsets", [None, [0.1, -0.2, 0.0]])
def test_margin_divides_by_its_active_hinges_and_learns_its_boundary(case, offsets):
    step, rows = case
    loss = Margin(margin=0.2, boundary=1.1, nu=0.01, per_user=offsets is not None)
    if offsets:
        loss.offsets = torch.nn.Parameter(torch.tensor(offsets))
    hinges, penalty = [], 0
    for (user, _, _), (positive, negatives) in zip(TRIPLES, rows, strict=True):
        boundary = 1.1 + (offsets[user] if offsets else 0)
        for negative in negatives:
            hinges += [max(distance(positive) - boundary + 0.2, 0), max(boundary - distance(negative) + 0.2, 0)]
            penalty += 0.01 * boundary
    value = loss(step)
    assert value.item() == pytest.approx((sum(hinges) + penalty) / sum(hinge > 0 for hinge in hinges), abs=1e-5)
    too_far, too_near = (sum(hinge > 0 for hinge in hinges[side::2]) for side in (0, 1))
    slope = (too_near - too_far + 0.01 * len(hinges) / 2) / (too_far + too_near)
    assert torch.autograd.grad(value, loss.boundary)[0].item() == pytest.approx(slope, abs=1e-6)


def test_margin_is_zero_when_no_hinge_is_active():
    assert Margin(nu=0.5)(step_with_scores(torch.tensor([[1.0, -1.0]]), [(0, 0, [1])])).item() == 0


def test_the_sampling_correction_subtracts_log_shares():
    scores, shares = torch.tensor([[0.5, 0.1, 0.3]]), torch.tensor([0.2, 0.7, 0.1])
    step = step_with_scores(scores, [(0, 0, [1, 2])], item_shares=shares)
    corrected, plain = (scores[0] / 0.5 - shares.log()).log_softmax(0), (scores[0] / 0.5).log_softmax(0)
    assert SampledSoftmax(0.5)(step).item() == pytest.approx(-corrected[0].item())
    assert SampledSoftmax(0.5, correction=False)(step).item() == pytest.approx(-plain[0].item())


def test_binary_weighs_both_classes_the_same():
    assert Binary()(step_with_scores(torch.zeros(3, 5), TRIPLES)).item() == pytest.approx(2 * math.log(2))


@pytest.mark.parametrize(("lead", "expected"), [(-200.0, 200), (0.0, 0.6931), (200.0, 0)])
def test_bpr_does_not_overflow(lead, expected):
    scores = torch.tensor([[lead, 0.0]], requires_grad=True)
    loss = BPR()(step_with_scores(scores, [(0, 0, [1])]))
    assert loss.item() == pytest.approx(expected, abs=1e-4)
    assert torch.autograd.grad(loss, scores)[0].isfinite().all()


def test_why_bpr_exists():
    """The example in docs/models.md: both users are ranked perfectly, at different levels."""
    scores, triples = torch.tensor([[-4.0, -8.0], [4.0, 8.0]]), [(0, 0, [1]), (1, 1, [0])]
    assert RecallAtK(1)(top_k(scores, 1)[0], torch.tensor([[0, 1], [0, 1]])) == 1
    assert scores[1, 0] > scores[0, 0]  # one user's negative outscores the other's positive
    step = step_with_scores(scores, triples)
    assert Binary()(step).item() == pytest.approx(4.018, abs=1e-3)
    assert BPR()(step).item() == pytest.approx(0.018, abs=1e-3)

    shifted = step_with_scores(scores + torch.tensor([[6.0], [0.0]]), triples)
    assert BPR()(shifted) == BPR()(step)
    assert Binary()(shifted).item() == pytest.approx(2.136, abs=1e-3)


@pytest.mark.parametrize(("repeats", "unused"), [(1, 0), (4, 0), (1, 1000)])
def test_l2_does_not_change_with_batch_or_catalogue_size(repeats, unused):
    items = torch.cat([torch.tensor([[0.0, 2], [0, 1]]), torch.ones(unused, 2)])
    asked = request([0] * repeats, [0] * repeats, torch.tensor([[1.0, 0]]), items)
    step = Step(asked, Negatives(torch.ones(repeats, 1, dtype=torch.long)))
    assert (BPR()(step) + 0.1 * l2_penalty(step, "table")).item() == pytest.approx(0.9931, abs=1e-4)


@pytest.mark.parametrize(("kind", "expected"), [("table", 3), ("output", 12), ("unsquared", 4 * 2**0.5 / 2)])
def test_the_kinds_of_l2(kind, expected):
    table = torch.tensor([[1.0, 0], [0, 2], [0, 1]])
    asked = request([0, 0], [0, 0], table[:1], table[1:])
    vars(asked)["embeddings"] = Embeddings(2 * table, 1, initial=table)
    assert l2_penalty(Step(asked, Negatives(torch.tensor([[1], [1]]))), kind).item() == pytest.approx(expected)
