"""Each test has one case on the CPU, so that it stays in working order where there is no GPU."""

from contextlib import nullcontext
from functools import partial

import pytest
import torch

from helpers import MODEL_PRESETS, sparse
from lightrec import InteractionData, LightrecError, Progress, load
from lightrec.data.batches import Batch
from lightrec.metrics.loss_curves import LossCurves
from lightrec.module import Recommender
from lightrec.ops.membership import contains_shared
from lightrec.ops.topk import top_k
from lightrec.parts import Parts
from lightrec.ranking import lists
from lightrec.training.building import build

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
CASES = [
    ("cpu", "default", "bf16-mixed"),
    *(
        pytest.param("cuda", preset, precision, marks=needs_gpu)
        for preset in MODEL_PRESETS
        for precision in ("32-true", "16-mixed")
    ),
]


@pytest.mark.parametrize(("device", "preset", "precision"), CASES)
def test_a_fit_stays_on_its_device_and_opens_on_the_cpu(lightrec, log, monkeypatch, device, preset, precision):
    devices = set()

    def watch(patch, owner, name, tensors):
        work = getattr(owner, name)

        def watched(*given):
            # A tensor made without `device=` then lands off the CPU, as it would land off a GPU.
            with torch.device("meta") if device == "cpu" else nullcontext():
                result = work(*given)
            devices.update(tensor.device.type for tensor in tensors(result))
            return result

        patch.setattr(owner, name, watched)

    with monkeypatch.context() as patch:
        if device == "cpu":  # this one would otherwise follow the default device, and not its inputs
            patch.setattr(torch, "sparse_csr_tensor", partial(torch.sparse_csr_tensor, device="cpu"))
        watch(patch, Parts, "step", lambda step: (step.nodes, step.negative_scores))
        watch(patch, Recommender, "terms", dict.values)
        watch(patch, lists, "_top_items", tuple)
        flags = f"--trainer.accelerator {device} --trainer.precision {precision} --trainer.max_epochs 2"
        results = lightrec.fit(f"--config {preset} --data.path log.csv {flags}")
    assert devices == {device}
    tolerance = 1e-6 if device == "cpu" else 0.02
    assert load("run").evaluate()["ndcg@20"] == pytest.approx(results["test"]["ndcg@20"], abs=tolerance)


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_gpu)])
def test_ties_rank_alike_on_every_device(device):
    scores = torch.randint(5, (8, 5000)).float()
    assert torch.equal(top_k(scores.to(device), 20)[0].cpu(), scores.argsort(descending=True, stable=True)[:, :20])


@pytest.mark.parametrize(
    "preset", ["mf", "lightgcn-dns", "adaptive", "ngcf", "ultragcn", "gowalla/lightgcn", "gowalla/fast"]
)
def test_a_step_neither_waits_for_the_device_nor_leaves_it(log, preset, monkeypatch):
    """Meta tensors have no values to wait for, and do not mix with the CPU's."""
    monkeypatch.setattr(torch, "autocast", lambda *_, **__: nullcontext())  # which knows no such device
    cli = build([f"--config={preset}", "--data.name=null", f"--data.path={log}"])
    model, progress = cli.model, Progress(0, 10)
    model.bind(cli.datamodule.dataset)
    for plugin in model.parts.plugins():
        plugin.start_epoch(progress)
    batch = next(iter(cli.datamodule.train_dataloader()))
    model.terms(model.parts.step(batch, progress))  # whatever is prepared on first use
    terms = model.to("meta").terms(model.parts.step(Batch(*(of.to("meta") for of in batch)), progress))
    LossCurves().add_step(1, {"loss": (loss := sum(terms.values())), **terms})
    loss.backward()
    assert model.encoder.table.grad.is_meta


def test_the_search_for_shared_negatives_on_a_gpu_finds_what_the_cpus_walk_does(monkeypatch):
    matrix, rows, columns = sparse(torch.rand(9, 20).round()), torch.randint(9, (14,)), torch.randint(20, (4, 6))
    expected = contains_shared(matrix, rows, columns, 4)
    monkeypatch.setattr(torch.Tensor, "is_cpu", False)
    assert torch.equal(contains_shared(matrix, rows, columns, 4), expected)


def test_a_loss_that_is_checked_late_is_still_traced_to_its_step(monkeypatch):
    monkeypatch.setattr(torch.Tensor, "is_cpu", False)
    curves = LossCurves()
    for step, loss in enumerate([1.0, torch.inf, torch.nan], 1):
        curves.add_step(step, dict.fromkeys(["loss", "ranking"], torch.tensor(loss)))
    with pytest.raises(LightrecError, match=r"became inf at step 2 \(ranking inf\)"):
        curves.means()


def test_the_default_holds_nothing_in_float64_which_apples_gpus_lack(log):
    model = build(["--config=default", "--config=default/repeats", f"--data.path={log}"]).model
    model.bind(InteractionData(log).dataset)
    assert {of.dtype for of in torch.nn.Module.buffers(model.parts.modules()) if of.is_floating_point()} == {
        torch.float32
    }
