"""The sampler that listens."""

import polars as pl
import pytest
import torch

from helpers import ROOT, given_split, request, set_up
from lightrec import Negatives, Recommender, Step
from lightrec.losses.l2 import l2_penalty
from lightrec.plugin import registry
from lightrec.samplers import Adaptive
from lightrec.storage.migrations import migrated_arguments, migrated_checkpoint, migrated_config


@pytest.mark.parametrize(
    ("losses", "scale"),
    [
        ((0.25, 0.25), 1),
        ((0.2, 0.2), 1.25),
        ((0.2, 0.2, 0.2), 1.25**2),
        ((0.01,) * 9, 4),
        ((0.6, 0.6), 0.7),
        ((0.4, 0.32), 0.25 / 0.2048),
    ],
)
def test_l2_steers_the_loss_to_its_target(losses, scale):
    for sampler, expected in ((Adaptive(), scale), (Adaptive(target_loss=None), 1)):
        sampler.observe([{"train/ranking": loss} for loss in losses])
        assert sampler.report(None) == {"l2_scale": pytest.approx(expected)}


def test_a_run_of_format_2_opens_without_its_patience():
    stored = {"class_path": "lightrec.samplers.Adaptive", "init_args": {"count": 2, "patience": 3}}
    assert migrated_config({"model": {"sampler": stored}})["model"]["sampler"]["init_args"] == {"count": 2}
    assert migrated_arguments(["--model.sampler.patience", "1", "--stopping.patience=2"]) == ["--stopping.patience=2"]
    contents = torch.load(next((ROOT / "tests/releases/2").rglob("best.ckpt")))
    sampler = {"plugin": "Adaptive", "kind": "sampler", "package": "lightrec", "settings": stored["init_args"]}
    contents["lightrec"]["parts"]["sampler"] = sampler
    assert registry.rebuild(migrated_checkpoint(contents)["lightrec"]["parts"]["sampler"]).count == 2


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
    fit = "--config adaptive --data.path log.csv --model.encoder.dim 8 --model.lr 0.05"
    fit += " --model.k [36] --stopping.monitor ndcg@36"
    results = lightrec.fit(f"{fit} --trainer.max_epochs 12 --refit true")
    lightrec.fit(f"{fit} --trainer.max_epochs 5", out="broken")
    lightrec("fit --resume broken --trainer.max_epochs 12")
    whole, resumed = (pl.read_csv(f"{run}/metrics.csv").drop("seconds") for run in ("run", "broken"))
    assert whole.equals(resumed)

    schedule = whole.select("sampler/l2_scale").head(results["epochs"]["best"])
    replayed = pl.DataFrame(Recommender.load_from_checkpoint("run/refit.ckpt").feedback.epochs)
    assert replayed.select(schedule.columns).rows() == [pytest.approx(row) for row in schedule.rows()]
    assert min(column.n_unique() for column in schedule) > 1
