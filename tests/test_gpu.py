"""Each test has one case on the CPU, so that it stays in working order where there is no GPU."""

import pytest
import torch

from helpers import MODEL_PRESETS
from lightrec import load
from lightrec.module import Recommender
from lightrec.ops.topk import top_k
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
    devices, terms = set(), Recommender.terms

    def watched_terms(model, step):
        devices.update(tensor.device.type for tensor in (model.encoder.graph.edges, step.nodes, step.negative_scores))
        return terms(model, step)

    with monkeypatch.context() as patch:
        patch.setattr(Recommender, "terms", watched_terms)
        patch.setattr(lists, "top_k", lambda scores, k: devices.add(scores.device.type) or top_k(scores, k))
        flags = f"--trainer.accelerator {device} --trainer.precision {precision} --trainer.max_epochs 2"
        results = lightrec.fit(f"--config {preset} --data.path log.csv {flags}")
    assert devices == {device}
    assert load("run").evaluate()["ndcg@20"] == pytest.approx(results["test"]["ndcg@20"], abs=0.02)


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_gpu)])
def test_ties_rank_alike_on_every_device(device):
    scores = torch.randint(5, (8, 5000)).float()
    assert torch.equal(top_k(scores.to(device), 20)[0].cpu(), scores.argsort(descending=True, stable=True)[:, :20])
