import pytest
import torch
import torch.nn.functional as F
from torch.testing import assert_close

from helpers import recommender
from lightrec import Progress
from lightrec.data.batches import BatchSource
from lightrec.encoders import SASRec
from lightrec.losses import FullSoftmax, SLAtK
from lightrec.samplers import Uniform
from lightrec.scorers import Cosine
from lightrec.testing import small_dataset


def stepped(loss, encoder=None):
    model, dataset = recommender(encoder, loss=loss, scorer=Cosine(), sampler=Uniform(3)), small_dataset()
    model.bind(dataset)
    return model.parts.step(next(iter(model.encoder.batches(BatchSource(dataset, lambda: 0, 30)))), Progress(0, 5))


def test_slatk_weighs_the_softmax_by_the_lead_over_each_users_kth_score():
    step = stepped(loss := SLAtK(k=4, temperature=0.2, softness=0.5, period=2))
    loss.start_epoch(Progress(5, 5))
    assert loss(step).isfinite() and not loss.thresholds.any()
    loss.start_epoch(Progress(10, 5))
    value = loss(step)
    kth = step.scorer.matrix(step.embeddings.users(), step.embeddings.items()).topk(4).values[:, -1]
    assert_close(loss.thresholds, kth)
    gaps = step.negative_scores - step.positive_scores[:, None]
    weights = ((step.positive_scores - kth[step.users]) / 0.5).sigmoid()
    assert_close(value, (weights * (1 + (gaps / 0.2).exp().sum(1)).log()).mean())


def test_slatks_thresholds_survive_a_resume(lightrec, log):
    fit = "log.csv --config slatk --model.encoder.dim 8 --model.loss.k 5"
    lightrec.fit(f"{fit} --trainer.max_epochs 7")
    lightrec.fit(f"{fit} --trainer.max_epochs 3", out="broken")
    lightrec("fit --resume broken --trainer.max_epochs 7")
    assert_close(*(torch.load(f"{run}/last.ckpt")["state_dict"] for run in ("run", "broken")))


@pytest.mark.parametrize("encoder", [None, SASRec(8)])
def test_the_full_softmax_is_the_cross_entropy_over_all_items(encoder):
    step = stepped(loss := FullSoftmax(0.3), encoder)
    scores = step.scorer.matrix(step.user_vectors, step.embeddings.items())
    assert_close(loss(step), F.cross_entropy(scores / 0.3, step.positives))
