"""What earlier releases stored must open whole, give what it gave then, and resume as it would have."""

import hashlib
import io
import json
import shutil
from pathlib import Path

import polars as pl
import pytest
import torch
import yaml
from polars.testing import assert_frame_equal
from torch.testing import assert_close

from helpers import ROOT, recommender, trainer
from lightrec import InteractionData, Recommender, load
from lightrec.encoders import MF
from lightrec.storage import checkpoint
from lightrec.storage.migrations import migrated_arguments, migrated_config
from record import FEATURE_LISTS, LISTS

RELEASES = ROOT / "tests/releases"
RUNS = sorted(str(file.parent.relative_to(RELEASES)) for file in RELEASES.glob("**/results.json"))
# Their reranker is fitted anew on a resume, from other random numbers.
RERANKED = ("2/runs/combiner", "2/runs/features", "2/runs/nested")
# It kept a part that adds nothing, which is given no weight when the parts are weighed again.
REWEIGHED = "1/runs/blend"
# A split by date under protocol 1 let later events change training edges, so a new fit splits these otherwise.
LEAKY = ("1/runs/weights", "2/runs/protocol-1")


def copied(stored):
    """Copy a stored run, with its log beside it, into the current folder."""
    shutil.copytree((RELEASES / stored).parent, ".", dirs_exist_ok=True)
    return Path(stored).name


def results(run):
    return json.loads(Path(run, "results.json").read_text())


def assert_same_lists(printed, expected):
    sources = (io.StringIO(printed), expected)
    found, expected = (pl.read_csv(source, infer_schema=False).cast({"score": float}) for source in sources)
    assert_frame_equal(found, expected, abs_tol=1e-4, rel_tol=1e-3)


def assert_resumed_as_it_would_have(run):
    expected = pl.read_csv(f"{run}-expected/resumed-metrics.csv").drop("seconds")
    assert_frame_equal(pl.read_csv(f"{run}/metrics.csv").select(expected.columns), expected, abs_tol=1e-4)


@pytest.mark.parametrize("stored", RUNS)
def test_its_lists_metrics_and_report(lightrec, stored):
    run = copied(stored)
    Path("log.csv").unlink()
    for name, command in (LISTS | (FEATURE_LISTS if run == "features" else {})).items():
        assert_same_lists(lightrec(command.format(run)).out, name if run == "run" else f"{run}-expected/{name}")
    for part in ("validation", "test"):
        assert load(run).evaluate(part) == pytest.approx(results(run)[part])
    lightrec(f"report {run}")
    assert f"{results(run)['test']['ndcg@20']:.4f}" in Path(run, "report.html").read_text(encoding="utf-8")


def test_a_combiner_opens_as_the_reranker_with_its_signals():
    model = Recommender.load_from_checkpoint(f"{copied('2/runs/combiner')}/refit.ckpt")
    assert len(model.reranker.chosen["folds"]) == 4 and model.signals[0].half_lives == [float("inf"), 64, 16, 4, 1]


@pytest.fixture
def shortlists_as_then(monkeypatch):
    """They could hold items whose first events were still to come, which flattered the held-out metrics."""
    monkeypatch.setattr("lightrec.ranking.reranked._is_unheard_of", lambda query: torch.tensor(False))


@pytest.mark.parametrize("stored", [run for run in RUNS if run not in LEAKY])
def test_its_config_repeats_it(lightrec, stored, monkeypatch, shortlists_as_then):
    run = copied(stored)
    monkeypatch.setattr("lightrec.models.ease.usual_weight", lambda *_: None)  # EASE did not use weights then
    monkeypatch.setattr("lightrec.data.io.strays.missing_ids", lambda ids: ids.clear())  # nor was a user NA dropped
    lightrec(f"fit --config {run}/config.yaml --report false --out again")
    again, before = results("again"), results(run)
    assert again["data"] == before["data"] and again.get("refit", {}).get("train") == before.get("refit", {}).get(
        "train"
    )
    # Under protocol 1, a history at the test lacked the validation events.
    part = "validation" if stored.startswith("1/") else "test"
    if stored in (*RERANKED, REWEIGHED):
        assert again[part]["ndcg@20"] > before[part]["ndcg@20"] - 0.03
    else:
        assert again[part] == pytest.approx(before[part])


@pytest.mark.parametrize("stored", RUNS)
def test_it_resumes(lightrec, stored, shortlists_as_then):
    run = copied(stored)
    earlier, before = pl.read_csv(f"{run}/metrics.csv"), results(run)
    lightrec(f"fit --resume {run} --trainer.max_epochs 3")
    assert results(run)["data"] == before["data"] and results(run)["format_version"] == checkpoint.FORMAT_VERSION
    if run == "run":
        assert_frame_equal(pl.read_csv("run/metrics.csv").select(earlier.columns)[:-1], earlier)
        return
    assert_resumed_as_it_would_have(run)
    if stored == REWEIGHED:
        best, refit = (Recommender.load_from_checkpoint(f"{run}/{name}.ckpt") for name in ("best", "refit"))
        assert best.encoder.weights == refit.encoder.weights
    if stored in (*RERANKED, REWEIGHED):
        assert results(run)["test"]["ndcg@20"] > before["test"]["ndcg@20"] - 0.03
    else:
        assert_same_lists(lightrec(f"recommend {run} -k 3").out, f"{run}-expected/resumed-lists.csv")


def test_an_unfinished_sharded_fit_resumes(lightrec):
    run = copied("2/runs/sharded")
    lightrec(f"fit --resume {run} --trainer.strategy auto --trainer.devices 1")
    assert_resumed_as_it_would_have(run)
    assert_same_lists(lightrec(f"recommend {run} -k 3").out, f"{run}-expected/resumed-lists.csv")


def test_an_unfinished_search_keeps_its_trials_and_its_model(lightrec):
    earlier = pl.read_csv(f"{copied('2/runs/search')}/trials.csv")
    lightrec("tune --resume search")
    trials = pl.read_csv("search/trials.csv")
    assert len(trials) == 4 and trials[:2].equals(earlier)
    first, last = (yaml.safe_load(Path(f"search/trial-{n}/config.yaml").read_text())["model"] for n in (1, 4))
    assert last["encoder"]["init_args"]["others"] == first["encoder"]["init_args"]["others"] and not last["reranker"]


def test_a_search_on_a_leaky_split_repeats_its_trials(lightrec):
    earlier = pl.read_csv(f"{copied('1/runs/search')}/trials.csv")
    assert "its trials are repeated" in lightrec("tune --resume search --trials 2").err
    assert "repeated" not in lightrec("tune --resume search --trials 3").err
    trials = pl.read_csv("search/trials.csv")
    assert trials["trial"].to_list() == [1, 2, 3] and Path("search/earlier-trial-1").is_dir()
    assert trials["model.lr"][0] == earlier["model.lr"][0]


def test_stored_arguments_and_configs_are_respelt():
    stored = [
        "--config",
        "curriculum",
        "--data.protocol=1",
        "--model.encoder.combiner",
        "false",
        "--data.path=curriculum",
    ]
    assert migrated_arguments(stored) == ["--config", "lightgcn-dns", "--model.reranker=null", "--data.path=curriculum"]
    inner = {"class_path": "lightrec.encoders.blend.Blend", "init_args": {"main": "EASE", "combiner": True}}
    assert migrated_config({"model": {"encoder": {"init_args": {"others": [inner], "combiner": True}}}}) == {
        "model": {
            "encoder": {
                "init_args": {
                    "others": [
                        {
                            "class_path": "lightrec.encoders.Blend",
                            "init_args": {"main": "EASE", "reranker": "lightrec.rerankers.MLP"},
                        }
                    ]
                }
            }
        },
        "model.reranker": "lightrec.rerankers.MLP",
    }


@pytest.mark.parametrize("module", ["knn", "closed_form.knn"])
def test_a_class_path_through_a_module_that_has_moved_still_resolves(lightrec, module):
    Path("a.yaml").write_text(f"model: {{encoder: {{class_path: lightrec.encoders.{module}.ItemKNN}}}}")
    assert "class_path: lightrec.encoders.ItemKNN" in lightrec("fit --config a.yaml --print_config").out


def test_the_plugin_packages_that_the_tests_run_are_the_released_ones():
    for digest, path in map(str.split, (RELEASES / "1/plugins.sha256").read_text().splitlines()):
        assert hashlib.sha256((ROOT / path).read_bytes()).hexdigest() == digest, f"Keep and test the old {path} too."


@pytest.mark.parametrize("stored", LEAKY)
def test_it_resumes_from_its_stored_split_and_keeps_its_protocol(lightrec, stored):
    before = results(run := copied(stored))["data"]
    Path("log.csv").write_text("user,item,date,rating\n")
    assert "cannot change data.min_weight" in lightrec.refusal(f"fit --resume {run} --data.min_weight 2")
    for epochs in (3, 4):  # the second time, from the present format
        lightrec(f"fit --resume {run} --trainer.max_epochs {epochs}")
        assert (results(run)["data"], results(run)["protocol"]) == (before, 1)


def test_its_config_makes_a_new_fit_without_the_leak_which_compare_refuses_to_mix_with_it(lightrec):
    run = copied("1/runs/weights")
    again = lightrec.fit(f"--config {run}/config.yaml --refit false", out="new")
    assert again["protocol"] == 3 and again["data"]["train"] < results(run)["data"]["train"]
    assert "follows protocol 1 and new protocol 3" in lightrec.refusal(f"compare {run} new")


@pytest.mark.filterwarnings("ignore:Be aware that when using `ckpt_path`")
def test_a_program_with_its_own_trainer_tests_and_resumes_it():
    run = copied("1/runs/weights")
    settings = yaml.safe_load(Path(run, "config.yaml").read_text())["data"]
    data, model = InteractionData(**settings), Recommender.load_from_checkpoint(run)
    data.dataset = model.dataset  # the log would be split otherwise now
    (tested,) = trainer().test(model, data, verbose=False)
    assert tested["test/ndcg@20"] == pytest.approx(results(run)["test"]["ndcg@20"])
    fitter = trainer(max_epochs=3)
    fitter.fit(recommender(MF(4), optimizer="adagrad", l2=3e-3, lr=0.005), data, ckpt_path=f"{run}/last.ckpt")
    expected = pl.read_csv(f"{run}-expected/resumed-metrics.csv")["validation/ndcg@20"][-1]
    assert fitter.callback_metrics["validation/ndcg@20"].item() == pytest.approx(expected)


@pytest.mark.parametrize("stored", [run for run in RUNS if run.startswith("1/")])
def test_the_migration_keeps_every_edge_and_weight(stored):
    for file in (RELEASES / stored).glob("*.ckpt"):
        old, dataset = torch.load(file)["lightrec"]["dataset"], checkpoint.restore(file).dataset
        assert_close(dataset.edges, old["edges"], check_dtype=False)
        assert_close(dataset.weights, old["weights"], rtol=0, atol=0)
        assert sorted(dataset.filtered_out.T.tolist()) == sorted(old["too_light"].T.tolist())
        assert (list(dataset.users), list(dataset.items)) == (old["users"], old["items"])
