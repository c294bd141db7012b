from pathlib import Path

import pytest
import torch

from lightrec import compare
from lightrec.metrics.paired import holm, paired_difference


def test_the_paired_test_by_hand():
    # The differences 1, 2 and 6 have the standard error sqrt(7 / 3). At 2 degrees of freedom, t's quantile is 4.3027.
    test = paired_difference(torch.tensor([11.0, 2, 56]), torch.tensor([10.0, 0, 50]))
    t = 3 / (7 / 3) ** 0.5
    assert test == pytest.approx((3, 3 - 6.5724, 3 + 6.5724, 1 - t / (2 + t**2) ** 0.5), abs=1e-4)
    assert paired_difference(torch.ones(5), torch.ones(5)) == (0, 0, 0, 1)
    assert paired_difference(torch.ones(5), torch.zeros(5)) == (1, 1, 1, 1 / 16)
    assert paired_difference(torch.ones(1), torch.zeros(1)).p == 1


def test_holm_by_hand():
    assert holm([0.04, 0.01, 0.03, 0.6, 0.7]) == pytest.approx([0.12, 0.05, 0.12, 1, 1])


def test_runs_side_by_side_in_every_format(lightrec):
    popular = lightrec.fit("--config popular --data.name demo", out="popular")
    knn = lightrec.fit("--config itemknn --data.name demo", out="'=my_knn|1'")
    runs = "popular '=my_knn|1' popular"
    rows = lightrec(f"compare {runs} --format csv").rows
    assert [row["run"] for row in rows] == ["popular", "'=my_knn|1", "popular"] * 2
    for metric, (baseline, better, same) in zip(("recall@20", "ndcg@20"), (rows[:3], rows[3:]), strict=True):
        assert float(baseline["value"]) == pytest.approx(popular["test"][metric]) and not baseline["p"]
        lead = knn["test"][metric] - popular["test"][metric]
        assert 0 < float(better["low"]) < float(better["difference"]) == pytest.approx(lead)
        assert float(better["p"]) < 1e-6 and (float(same["difference"]), float(same["p"])) == (0, 1)
    assert [line.split()[-1] for line in lightrec(f"compare {runs}").out.splitlines()[2:5]] == [
        *("baseline", "better", "unclear")
    ]
    assert "| =my\\_knn\\|1 " in lightrec(f"compare {runs} --format markdown").out
    assert "my\\_knn" in (latex := lightrec(f"compare {runs} --format latex").out) and "95\\% interval" in latex
    one = compare(["=my_knn|1", "popular"], ["MRR@10"], part="validation")
    assert one["value"].to_list() == pytest.approx([of["validation"]["mrr@10"] for of in (knn, popular)])
    twice = compare(["=my_knn|1", "popular", "popular"], ["mrr@10"], "validation")
    assert twice["p"][1] / one["p"][1] == pytest.approx(2)


def test_no_model_or_baseline_reads_validation_events_beside_one_that_cannot(lightrec):
    # Each user's validation event is the only one of the item that the user then has again.
    steps = [[f"i{(user + place) % 20}" for place in (0, 1, 2, 10, 10)] for user in range(20)]
    rows = [f"u{user},{item},2024-01-0{day}" for user, items in enumerate(steps) for day, item in enumerate(items, 1)]
    Path("log.csv").write_text("\n".join(["user,item,date", *rows]))
    flags = "--data.path log.csv --data.repeats true --model.k [4] --stopping.monitor recall@4"
    flags += " --data.split date --data.validation_from 2024-01-04 --data.test_from 2024-01-05"
    again = lightrec.fit(f"--config buy-again {flags}", out="again")
    mf = lightrec.fit(f"--config mf --trainer.max_epochs 1 {flags}", out="mf")
    assert again["test"]["recall@4"] == again["baselines"]["buy-again"]["test"]["recall@4"] == 1
    assert compare(["again", "again"], ["recall@4"])["value"].to_list() == [1, 1]
    by_chance = mf["baselines"]["buy-again"]["test"]["recall@4"]
    assert by_chance <= 0.1
    assert compare(["again", "mf"], ["recall@4"])["value"].to_list() == pytest.approx(
        [by_chance, mf["test"]["recall@4"]]
    )


def test_runs_on_other_splits_are_refused_with_the_reason(lightrec, log):
    random = "--config popular --data.path log.csv --data.split random"
    lightrec.fit(random, out="first")
    Path("short.csv").write_text("".join(log.read_text().splitlines(keepends=True)[:-8]))
    for number, (flags, cause) in enumerate(
        {
            "--data.split_seed 1": "they have other train edges. Fit both",
            "--data.test_share 0": "other train edges, 180 against 210",
            "--data.path short.csv": "other users, 30 against 29",
        }.items()
    ):
        lightrec.fit(f"{random} {flags}", out=f"run{number}")
        assert cause in lightrec.refusal(f"compare first run{number}")
    assert "Add --part validation" in lightrec.refusal("compare run1 run1")
    lightrec.fit("--config popular --data.path log.csv --data.split none", out="whole")
    assert all("--data.split random" in lightrec.refusal(command) for command in ("compare whole whole", "test whole"))
    assert "two or more" in lightrec.refusal("compare first")
    assert "no metric that can be compared" in lightrec.refusal("compare first first --metric coverage@20")
    assert "limit of 10,000" in lightrec.refusal("compare first first --metric recall@10001")
