"""The metric by which settings are chosen."""

import math
from pathlib import Path

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from lightrec.ranking.accuracy import Accuracy
from lightrec.storage import checkpoint

SLOWLY = {
    "recall": lambda ranks, relevant, k: len(ranks) / relevant,
    "precision": lambda ranks, relevant, k: len(ranks) / k,
    "hit_rate": lambda ranks, relevant, k: float(bool(ranks)),
    "mrr": lambda ranks, relevant, k: 1 / min(ranks, default=math.inf),
    "ndcg": lambda ranks, relevant, k: (
        sum(1 / math.log2(rank + 1) for rank in ranks)
        / sum(1 / math.log2(rank + 2) for rank in range(min(relevant, k)))
    ),
}


@given(st.sampled_from(list(SLOWLY)), st.lists(st.booleans(), max_size=8), st.integers(1, 6), st.integers(1, 3))
def test_a_list_that_is_cut_at_each_depth(label, hits, k, missed):
    relevant, ranks = sum(hits) + missed, [rank for rank, is_hit in enumerate(hits, 1) if is_hit]
    depths = range(1, max(len(hits), k) + 1)
    expected = [SLOWLY[label]([rank for rank in ranks if rank <= depth], relevant, k) for depth in depths]
    inputs = torch.tensor([hits], dtype=torch.bool), torch.tensor([relevant])
    assert Accuracy(label, k).by_depth(*inputs)[0].tolist() == pytest.approx(expected)
    assert Accuracy(label, k)(*inputs) == pytest.approx(expected[k - 1])


@pytest.mark.parametrize(("k", "has_trend"), [(1, True), (2, False)])
def test_half_lives_are_chosen_by_the_monitored_metric(lightrec, k, has_trend):
    """The best single item is the newest one. The best pair is the two all-time best sellers, which a trend loses."""
    counts = {"a,01-01": 9, "b,01-01": 8, "new,03-01": 4, "fad,03-01": 3, "new,03-02": 4, "a,03-02": 3, "b,03-02": 3}
    rows = [
        f"{row}-{user}".replace(",", "-") + f",{row.replace(',', ',2024-')}"
        for row, count in counts.items()
        for user in range(count)
    ]
    Path("log.csv").write_text("\n".join(["user,item,date", *rows]))
    split = "--data.split date --data.validation_from 2024-03-02"
    lightrec.fit(f"--config popular --data.path log.csv {split} --model.k [1,2] --stopping.monitor recall@{k}")
    assert bool(checkpoint.restore("run").parts.fallback.half_life) == has_trend


def test_a_blend_tells_its_members_values_of_the_monitored_metric(lightrec):
    flags = (
        "--model.encoder Blend --model.encoder.main Popular --model.encoder.others [EASE] --stopping.monitor ndcg@10"
    )
    results = lightrec.fit(f"--data.name demo {flags}")
    popular = results["baselines"]["popular"]["validation"]["ndcg@10"]
    assert results["choice"]["Popular"]["ndcg@10"] == pytest.approx(popular)
