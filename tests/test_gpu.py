"""Each test has one case on the CPU, so that it stays in working order where there is no GPU."""

from contextlib import nullcontext
from functools import partial

import pytest
import torch

from helpers import MODEL_PRESETS
from lightrec import load
from lightrec.module import Recommender
from lightrec.ops.topk import top_k
from lightrec.parts import Parts
from lightrec.ranking import lists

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
