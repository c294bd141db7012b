"""The sampler that listens."""

import polars as pl
import pytest
import torch

from helpers import given_split, request, set_up
from lightrec import Negatives, Recommender, Step
from lightrec.losses.l2 import l2_penalty
from lightrec.samplers import Adaptive


def after(epochs, **settings):
    """What it reports after these epochs, each (pool size, loss, validation Recall or None), at an L2 scale of 1."""
    sampler = set_up(Adaptive(**settings), given_split([("a", f"i{item}") for item in range(2000)]).dataset.graph)
    rows = [
        {"sampler/pool_size": size, "sampler/l2_scale": 1.0, "train/ranking": loss}
        | ({} if recall is None else {"validation/recall@5": -recall, "validation/recall@20": recall})
        for size, loss, recall in epochs
    ]
    sampler.observe(rows)
    return sampler.report(None)


def test_after_each_stall_it_tries_a_size_further_from_the_best_epochs():
    best, worse = [(20, 0.25, 0.1), (32, 0.25, 0.3)], [(99, 0.25, 0.2), (99, 0.25, None)]
    sizes = [after(best + worse * checks, patience=2)["pool_size"] for checks in range(11)]
    assert sizes == [32, 32, 16, 16, 64, 64, 8, 8, 128, 128, 32]
    assert after([])["pool_size"] == after([(20, 0.25, None)] * 9)["pool_size"] == 20
    assert after([(4, 0.25, 0.3), (4, 0.25, 0.2)], patience=1)["pool_size"] == 4


@pytest.mark.parametrize(
    ("losses", "scale"),
    [((0.25, 0.25), 1), ((0.2, 0.2), 1.25), ((0.01, 0.01), 1.5), ((0.6, 0.6), 0.7), ((0.4, 0.32), 0.25 / 0.2048)],
)
def test_l2_steers_the_loss_to_its_target(losses, scale):
    epochs = [(20, loss, None) for loss in losses]
    assert after(epochs)["l2_scale"] == pytest.approx(scale) and after(epochs, target_loss=None)["l2_scale"] == 1


def test_l2_moves_with_the_pool():
    assert after([(20, 0.25, 0.3), (20, 0.25, 0.2)], patience=1) == {"pool_size": 10, "l2_scale": 0.5**0.25}


def test_it_takes_the_hardest_unseen_items():
    graph = given_split("av bw bx by bz").dataset.graph
    sampler = set_up(Adaptive(count=2, pool_size=400), graph)
    negatives = sampler(request([0, 1], [0, 1], torch.ones(2, 1), torch.tensor([[9.0], [1], [5], [2], [3]])))
    assert negatives.items.tolist() == [[2, 2], [0, 0]] and negatives.valid.all()


@pytest.mark.parametrize("kind", ["table", "unsquared"])
def test_averaged_negatives_weigh_in_l2_as_one_does(kind):
    asked = request([0, 1], [0, 1], torch.randn(2, 3), torch.randn(4, 3))
    one = torch.tensor([[2], [3]])
    many, single = Negatives(one.repeat(1, 4), l2_averaged=True), Negatives(one)
    torch.testing.assert_close(l2_penalty(Step(asked, many), kind), l2_penalty(Step(asked, single), kind))


def test_a_resume_and_a_refit_repeat_the_schedule(lightrec, log):
    fit = "--config adaptive --data.path log.csv --model.sampler.patience 1 --model.encoder.dim 8 --model.lr 0.05"
    fit += " --model.k [36] --stopping.monitor ndcg@36"  # Recall is always 1, so it stalls while nDCG still rises
    results = lightrec.fit(f"{fit} --trainer.max_epochs 12 --refit true")
    lightrec.fit(f"{fit} --trainer.max_epochs 5", out="broken")
    lightrec("fit --resume broken --trainer.max_epochs 12")
    whole, resumed = (pl.read_csv(f"{run}/metrics.csv").drop("seconds") for run in ("run", "broken"))
    assert whole.equals(resumed)

    schedule = whole.select("sampler/pool_size", "sampler/l2_scale").head(results["epochs"]["best"])
    replayed = pl.DataFrame(Recommender.load_from_checkpoint("run/refit.ckpt").feedback.epochs)
    assert replayed.select(schedule.columns).rows() == [pytest.approx(row) for row in schedule.rows()]
    assert min(column.n_unique() for column in schedule) > 1
