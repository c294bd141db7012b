"""Choosing the epoch, with a model whose quality at each epoch is scripted."""

import json
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch

from lightrec import Embeddings, TableEncoder
from lightrec.training import clock


class Scripted(TableEncoder):
    """At each epoch, ranks first the validation items of a scripted number of users, and so for test items."""

    def __init__(self, validation_hits: list[int], test_hits: list[int]):
        super().__init__(dim=10)
        self.hits = list(zip(validation_hits, test_hits, strict=True))
        self.register_buffer("epoch", torch.tensor(0))

    def start_epoch(self, progress):
        self.epoch.fill_(int(progress.epochs))

    def forward(self):
        # The items are f (a filler), s (seen), t (test) and v (validation).
        validation, test = self.hits[self.epoch]
        users, ones = torch.arange(10), torch.ones(10)
        items = torch.stack([ones, 0 * ones, 2.0 * (users < test), 3.0 * (users < validation)])
        return Embeddings(torch.cat([torch.eye(10), items]) + 0 * self.table, 10)


@pytest.fixture
def scripted():
    for name, item in [("train", "s"), ("validation", "v"), ("test", "t")]:
        Path(f"{name}.txt").write_text("".join(f"{user} {item}\n" for user in range(10)))
    with Path("test.txt").open("a") as file:
        file.write("9 f\n")

    def arguments(validation, test=None):
        script = f"--model.encoder.validation_hits '{validation}' --model.encoder.test_hits '{test or validation}'"
        data = "--data.format lists --data.path train.txt --data.validation_path validation.txt"
        return (
            f"--config mf --model.encoder {__name__}.Scripted {script} {data} --data.test_path test.txt "
            f"--model.k [1] --stopping.monitor recall@1 --trainer.max_epochs {len(validation)}"
        )

    return arguments


def test_validation_edges_choose_the_epoch(lightrec, scripted):
    results = lightrec.fit(scripted([2, 4, 3], [1, 2, 5]))
    assert results["epochs"] == {"best": 2, "trained": 3}
    assert results["validation"]["recall@1"] == pytest.approx(0.4)
    assert results["test"]["recall@1"] == pytest.approx(0.2 + 0.05)  # user 9 also finds one of two, the filler


def test_early_stopping_and_its_count_survive_a_resume(lightrec, scripted):
    lightrec.fit(f"{scripted([2, 4, 3, 4, 1, 9, 9])} --stopping.patience 3 --trainer.max_epochs 3")
    for _ in range(2):
        lightrec("fit --resume run --trainer.max_epochs 7")
        assert json.loads(Path("run/results.json").read_text())["epochs"] == {"best": 2, "trained": 5}


def test_early_stopping_waits_for_the_curriculum(lightrec, scripted):
    curriculum = "--model.sampler CuCo --model.sampler.pacing.epochs 5"
    results = lightrec.fit(f"{scripted([9, 1, 1, 1, 1, 1, 1, 1])} --stopping.patience 2 {curriculum}")
    assert results["epochs"] == {"best": 1, "trained": 6}


def test_training_seconds_leave_out_evaluation(lightrec, scripted, monkeypatch):
    now = [0.0]
    forward = Scripted.forward

    def ticking(self):
        now[0] += 1 if self.training else 100
        return forward(self)

    monkeypatch.setattr(Scripted, "forward", ticking)
    monkeypatch.setattr(clock, "time", SimpleNamespace(perf_counter=lambda: now[0]))
    assert lightrec.fit(scripted([1, 2, 3]))["seconds"] == {"train": 3, "total": 403}
