import math

import pytest
import torch

from helpers import given_split, request, set_up
from lightrec import Encoder, Negatives, Progress, Ranker, Sampler
from lightrec.encoders import Popular
from lightrec.pacings import Linear, SingleStep
from lightrec.samplers import DNS, CuCo, Curriculum, DistanceWeighted, Hacohen, SemiHard, Uniform

ROWS = 20_000
# User a trains on item 8. Item j has 8 - j training edges, and the model gives it the score j.
GRAPH = given_split(["a8", *(f"{user}{item}" for item in range(8) for user in "bcdefghi"[item:])]).dataset.graph
SCORES = torch.arange(9.0)[:, None]


class Everything(Sampler):
    """Items 0 to 7 in a random order, of which `masked` are not valid."""

    def __init__(self, masked=(), group_size=1):
        super().__init__()
        self.masked, self.group_size = torch.tensor(masked, dtype=torch.long), group_size

    def forward(self, request):
        rows = len(request.users)
        pool = Negatives(torch.rand(math.ceil(rows / self.group_size), 8).argsort(), group_size=self.group_size)
        valid = ~torch.isin(pool.items_by_row(rows), self.masked) if len(self.masked) else None
        return Negatives(pool.items, group_size=self.group_size, valid=valid)


def shares(sampler, items=SCORES, step=0, user=0):
    users = torch.zeros(GRAPH.num_users, items.shape[1])
    users[:, 0] = 1
    negatives = set_up(sampler, GRAPH)(request([user] * ROWS, [8] * ROWS, users, items, step=step))
    return (negatives.items.flatten().bincount(minlength=8)[:8] / negatives.items.numel()).tolist()


def even_over(*items):
    return pytest.approx([(item in items) / len(items) for item in range(8)], abs=0.015)


@pytest.mark.parametrize(("pool", "hardest"), [(1, 1), (4, 1), (16, 1), (5, 2)])
def test_dns_follows_the_order_statistics_of_its_pool(pool, hardest):
    def at_most(share):
        """The chance that the pick is among this easiest share of the items."""
        tails = [
            sum(math.comb(pool, n) * share**n * (1 - share) ** (pool - n) for n in range(pool - place, pool + 1))
            for place in range(hardest)
        ]
        return sum(tails) / hardest

    expected = [at_most((item + 1) / 8) - at_most(item / 8) for item in range(8)]
    assert shares(DNS(Uniform(pool), hardest)) == pytest.approx(expected, abs=0.015)


@pytest.mark.parametrize(
    ("start", "end", "step", "items"),
    [
        ((0, 1), (0.75, 1), 0, range(8)),
        ((0, 1), (0.75, 1), 20, [3, 4, 5, 6, 7]),
        ((0, 1), (0.75, 1), 99, [6, 7]),
        ((0, 1), (1, 1), 40, [7]),
        ((0, 1), (0.3, 0.7), 40, [2, 3, 4, 5]),
        ((1, 1), (0, 1), 0, [7]),
        ((1, 1), (0, 1), 10, [6, 7]),
        ((1, 1), (0, 1), 40, range(8)),
    ],
)
def test_a_curriculum_draws_evenly_from_its_window(start, end, step, items):
    assert shares(Curriculum(Everything(), Linear(epochs=4), start, end, count=2), step=step) == even_over(*items)


def test_the_whole_window_is_uniform_for_any_pool():
    assert shares(Curriculum(Uniform(3))) == even_over(*range(8))


@pytest.mark.parametrize(("step", "items"), [(0, [0]), (50, range(4)), (200, range(8))])
def test_cuco_widens_from_the_easiest_to_uniform(step, items):
    assert shares(CuCo(Everything()), step=step) == even_over(*items)


class Middling(Encoder):
    """A teacher with only `scores`, to whom items 3 and 4 are the easiest."""

    def ranker(self):
        class Distance(Ranker):
            def scores(self, users, history):
                return (torch.arange(9.0) - 3.5).abs().repeat(len(users), 1)

        return Distance()


@pytest.mark.parametrize(("teacher", "easiest"), [(None, [6, 7]), (Popular(), [6, 7]), (Middling(), [3, 4])])
def test_hacohen_follows_its_teacher_and_not_the_model(teacher, easiest):
    sampler = Hacohen(teacher, Everything(), SingleStep(0.25, steps=5))
    assert shares(sampler, step=4) == even_over(*easiest)
    assert shares(sampler, step=5) == even_over(*range(8))


def test_the_random_control_has_a_fixed_order_per_user_whatever_the_scores():
    def window(**settings):
        sampler = Curriculum(Everything(), start=(0, 0.25), end=(0, 0.25), shuffled=True)
        return tuple(item for item, share in enumerate(shares(sampler, **settings)) if share)

    assert len(window()) == 2
    assert window() == window(items=-SCORES, step=7)
    assert len({window(user=user) for user in range(9)}) > 4


@pytest.mark.parametrize(("positive", "item"), [(4.5, 4), (4.0, 3), (99.0, 7), (-1.0, 0)])
def test_semi_hard_takes_the_hardest_below_the_positive_or_else_the_easiest(positive, item):
    assert shares(SemiHard(Everything()), torch.cat([SCORES[:8], torch.tensor([[positive]])])) == even_over(item)


def at_distances(distances, dim=6):
    cosines = 1 - torch.tensor([*distances, 0.0]) ** 2 / 2
    vectors = torch.zeros(9, dim)
    vectors[:, 0], vectors[:, 1] = cosines, (1 - cosines**2).sqrt()
    return vectors * torch.arange(1.0, 10)[:, None]


def test_distance_weighted_draws_against_the_density_of_distances():
    distances = [0.1, 0.5, 0.6, 0.8, 1.0, 1.3, 1.5, 2.0]
    weights = [(d < 1.4) / (max(d, 0.5) ** 4 * (1 - min(max(d, 0.5), 1.4) ** 2 / 4) ** 1.5) for d in distances]
    found = shares(DistanceWeighted(Everything(), count=3), at_distances(distances))
    assert found == pytest.approx([weight / sum(weights) for weight in weights], abs=0.007)
    assert found[6:] == [0, 0]


def test_distance_weighted_falls_back_to_the_valid_candidates():
    found = shares(DistanceWeighted(Everything(masked=[0, 1])), at_distances([0.3] + [1.6] * 7, dim=64))
    assert found == even_over(*range(2, 8))


@pytest.mark.parametrize("group_size", [1, 7])
def test_miners_pass_over_masked_candidates(group_size):
    pool = Everything(masked=[0, 6, 7], group_size=group_size)
    assert shares(DNS(pool)) == even_over(5)
    assert shares(DNS(pool, hardest=2)) == even_over(4, 5)
    assert shares(CuCo(pool)) == even_over(1)
    assert shares(SemiHard(pool)) == even_over(5)
    assert shares(SemiHard(pool), torch.cat([SCORES[:8], torch.tensor([[-1.0]])])) == even_over(1)


@pytest.mark.parametrize(("masked", "hardest"), [([4, 5, 6, 7], [2, 3]), ([2, 3, 4, 5, 6, 7], [0, 1]), (range(7), [7])])
def test_dns_counts_its_hardest_among_the_valid_candidates(masked, hardest):
    assert shares(DNS(Everything(masked), hardest=2)) == even_over(*hardest)


def test_a_curriculum_reports_its_window():
    report = Curriculum(pacing=Linear(4), end=(0.5, 0.9)).report(Progress(20, 10))
    assert report == pytest.approx({"window_low": 0.25, "window_high": 0.95})


def test_two_miners_do_not_share_their_default_pool():
    assert DNS().pool is not DNS().pool
