from types import SimpleNamespace

import polars as pl
import pytest
import torch
import torch.nn.functional as F

from lightrec import Recommender
from lightrec.losses import DirectAU


@pytest.mark.parametrize(("group_size", "groups"), [(256, [slice(11)]), (5, [slice(5), slice(5, 10)])])
def test_it_follows_the_papers_formula(group_size, groups):
    users, items = torch.randn(2, 11, 4)
    loss = DirectAU(gamma=0.7, group_size=group_size)(SimpleNamespace(user_vectors=users, positive_vectors=items))
    users, items = F.normalize(users), F.normalize(items)
    spreads = [torch.pdist(of[rows]).square().mul(-2).exp().mean().log() for of in (users, items) for rows in groups]
    alignment = (users - items).norm(dim=1).square().mean()
    torch.testing.assert_close(loss, alignment + 0.7 * sum(spreads) / len(spreads))


def test_it_trains_without_the_sampler_that_a_config_names(lightrec):
    results = lightrec.fit("--config demo --trainer.max_epochs 8 --model.loss DirectAU --model.sampler Curriculum")
    assert results["validation"]["recall@20"] > 1.5 * results["baselines"]["popular"]["validation"]["recall@20"]
    assert not any(name.startswith("sampler/") for name in pl.read_csv("run/metrics.csv").columns)
    assert Recommender.load_from_checkpoint("run").sampler is None
