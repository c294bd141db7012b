from pathlib import Path

import optuna
import polars as pl
import pytest
import yaml

from lightrec.experiments.space import Space
from lightrec.metrics.evaluation import Evaluation
from lightrec.training.recorder import Recorder

TUNE = "tune --config mf --data.path log.csv --model.encoder.dim 8 --space space.yaml --out search"
QUICK = f"{TUNE} --trainer.max_epochs 2"


def trials():
    return pl.read_csv("search/trials.csv")


def test_every_form_of_a_space():
    text = """
    model.encoder.layers: {low: 1, high: 5, step: 2}
    model:
      lr: {low: 1e-4, high: 1e-2, log: true}
      encoder: [LightGCN, NGCF]
      sampler:
        choices:
          Uniform:
          DNS: {model.sampler.pool.count: [4, 8]}
    stopping.patience: [null]
    """
    study, space = optuna.create_study(sampler=optuna.samplers.RandomSampler(0)), Space.parse(yaml.safe_load(text))
    draws = [space.draw(study.ask()) for _ in range(40)]
    assert {draw["model.encoder.layers"] for draw in draws} == {"1", "3", "5"}
    assert 10 < sum(float(draw["model.lr"]) < 1e-3 for draw in draws) < 30
    samplers = {(draw["model.sampler"], draw.get("model.sampler.pool.count")) for draw in draws}
    assert samplers == {("Uniform", None), ("DNS", "4"), ("DNS", "8")} and draws[0]["stopping.patience"] == "null"
    assert list(draws[0]).index("model.encoder") < list(draws[0]).index("model.encoder.layers")


def test_the_best_config_repeats_the_best_trial_and_no_trial_sees_test_edges(lightrec, log, monkeypatch):
    Path("space.yaml").write_text("model.lr: {low: 0.001, high: 0.3, log: true}\nmodel.loss: [BPR, Binary, Triplet]")
    parts, start = set(), Evaluation.__init__
    monkeypatch.setattr(Evaluation, "__init__", lambda *given, **named: parts.add(given[3]) or start(*given, **named))
    outcome = lightrec(f"{QUICK} --stopping.monitor ndcg@10 --trials 6")
    assert parts == {"validation"} and not list(Path("search").rglob("*.ckpt"))
    # Triplet refuses the scorer.
    assert set(trials()["state", "model.loss"].filter(state="fail")["model.loss"]) == {"Triplet"}
    assert len(trials()) == 6 and "failed: Triplet" in outcome.err and "eval mode" not in outcome.err
    best = trials()["score"].max()
    assert f"{best:.4f}" in outcome.out and best > trials()["score"].min()
    assert lightrec.fit("--config search/best.yaml")["validation"]["ndcg@10"] == pytest.approx(best)


def test_presets_can_be_searched(lightrec, log):
    Path("space.yaml").write_text("config: [popular, itemknn]")
    lightrec("tune --data.path log.csv --space space.yaml --trials 4 --out search")
    assert "ItemKNN" in Path("search/best.yaml").read_text()


def test_a_search_that_was_cut_off_carries_on_from_anywhere(lightrec, log, monkeypatch):
    def interrupt(recorder, *_):
        if recorder.folder.name == "trial-3" and recorder.curves:
            raise KeyboardInterrupt

    Path("space.yaml").write_text("model.lr: {low: 0.001, high: 0.3}")
    with monkeypatch.context() as patch:
        patch.setattr(Recorder, "on_train_epoch_start", interrupt)
        assert lightrec.attempt(f"{QUICK} --trials 4").status != 0
    first, cut_off = trials(), yaml.safe_load(Path("search/trial-3/config.yaml").read_text())["model"]["lr"]
    assert len(first) == 2 and "never overwritten" in lightrec.refusal(QUICK)
    with monkeypatch.context() as patch:
        patch.chdir("search")
        lightrec("tune --resume .")
    assert trials().head(2).equals(first) and trials()["model.lr"][2] == cut_off and len(trials()) == 4
    lightrec("tune --resume search --trials 5")
    assert trials()["model.lr"].n_unique() == 5
    log.write_text(log.read_text() + "u0,i35,9\n")
    assert "have changed since this search began" in lightrec.refusal("tune --resume search --trials 6")


def test_a_trial_that_is_cut_off_twice_counts_as_failed(lightrec, log, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    Path("space.yaml").write_text("model.lr: {low: 0.001, high: 0.3}")
    with monkeypatch.context() as patch:
        patch.setattr(Recorder, "on_train_epoch_start", interrupt, raising=False)
        assert lightrec.attempt(f"{QUICK} --trials 2").status and lightrec.attempt("tune --resume search").status
    lightrec("tune --resume search")
    assert trials()["trial", "state"].rows() == [(2, "fail"), (3, "complete")]


def test_a_poor_trial_is_pruned(lightrec, log):
    Path("space.yaml").write_text("model.lr: {low: 0.00001, high: 0.1, log: true}")
    lightrec(f"{TUNE} --trainer.max_epochs 8 --stopping.monitor ndcg@20 --trials 9")
    pruned = trials().filter(state="pruned")
    assert len(pruned) and pruned["score"].max() < trials()["score"].max()
    assert len(pl.read_csv(f"search/trial-{pruned['trial'][0]}/metrics.csv")) < 8


@pytest.mark.parametrize(
    ("space", "flags", "message"),
    [
        ("model.lr: {low: 1}", "", "model.lr must be a list of values"),
        ("model.lr: 0.1", "", "model.lr must be a list of values"),
        ("model.lr: {low: 0, high: 0.1, log: true}", "", "the range of model.lr is wrong"),
        ("", "", "names no key"),
        ("model.lr: [0.1]", "--data.split none", "needs validation edges"),
        ("model.lr: [0.1]", "--data.path absent.csv", "does not exist"),
        ("model.rl: [0.1]", "--trials 2", "Every trial failed. The last: There is no setting model.rl"),
    ],
)
def test_a_search_that_cannot_work_says_why(lightrec, log, space, flags, message):
    Path("space.yaml").write_text(space)
    assert message in lightrec.refusal(f"{QUICK} {flags}")
