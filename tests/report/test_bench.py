"""A paper's table with folds and tuning, comparisons by group, and both from Python."""

import json
import sys
from pathlib import Path

import polars as pl
import pytest
import torch.nn.functional as F
import yaml

import lightrec as api
from helpers import named_edges
from lightrec import InteractionData, LightrecError, Loss
from lightrec.data.named.demo import demo_log
from lightrec.tracking.wandb_log import WandbLog

QUICK = {"trainer": {"max_epochs": 2, "enable_progress_bar": False}}
MARGIN = 1.0


class Soft(Loss):
    """As a notebook would define it."""

    def __init__(self, scale: float = 1.0) -> None:
        super().__init__()
        self.scale = scale

    def forward(self, step):
        return F.softplus(self.scale * (step.negative_scores - step.positive_scores[:, None]) + MARGIN).mean()


@pytest.mark.parametrize("split", ["random", "latest", "new_items", "auto"])
def test_folds_hold_out_other_edges_and_by_time_never_train_on_later_ones(split):
    log = demo_log().head(6000).with_columns(time=1_700_000_000 + pl.int_range(6000).shuffle(0) * 1500)
    folds = [InteractionData.from_frames(log, split=split, fold=fold).dataset for fold in range(3)]
    tests = [set(named_edges(of, "test")) for of in folds]
    assert len(set.union(*tests)) == sum(map(len, tests)) and min(map(len, tests)) > 200
    if split in ("latest", "auto"):
        assert not tests[0] & {*named_edges(folds[1], "train"), *named_edges(folds[1], "validation")}
    else:
        assert tests[0] & set(named_edges(folds[2], "train"))


def test_one_command_gives_a_table_with_an_outside_plugin_tuned_baselines_and_folds(lightrec, log, monkeypatch):
    groups, session = [], WandbLog.session
    monkeypatch.setattr(WandbLog, "session", lambda self: groups.append(self.settings.group) or session(self))
    space = {"model.lr": [0.003, 0.05], "model.encoder.ridge": [1, 10], "ccl": {"model.loss.margin": [0.1, 0.5]}}
    Path("space.yaml").write_text(yaml.safe_dump(space))
    command = "table --models ccl ease popular --sets log.csv --seeds 1 --folds 2 --space space.yaml --trials 2"
    command += " --trainer.max_epochs 2 --data.split random --metric ndcg@20 --out table"
    text = lightrec(command).out
    assert "1 seed in each of 2 folds. Each model is the best of 2 trials on validation edges, but for popular." in text
    assert "No model is given the validation events" in text and "†" in text.splitlines()[4]
    assert set(groups) == {f"{of} on log.csv{end}" for of in ("ccl", "ease") for end in ("", ", tuning")} | {
        "popular on log.csv"
    }

    searched = {"ccl": ["model.lr", "model.loss.margin"], "ease": ["model.encoder.ridge"]}
    rows = pl.read_csv("table/table.csv")
    for model, keys in searched.items():
        searches = [pl.read_csv(file) for file in Path("table").glob(f"*/{model}-*/search-*/trials.csv")]
        assert [(len(of), of.columns[4:]) for of in searches] == [(2, keys)] * 2
        runs = [json.loads(file.read_text()) for file in Path("table").glob(f"*/{model}-*/**/seed-0/results.json")]
        assert sorted(of["validation"]["recall@20"] for of in runs) == pytest.approx(
            sorted(of["score"].max() for of in searches)
        )
        assert rows.filter(model=model)["mean"].item() == pytest.approx(
            sum(of["test"]["ndcg@20"] for of in runs) / 2, abs=0.15
        )
    groups.clear()
    assert lightrec(command).out == text and not groups
    Path("space.yaml").write_text("model.rl: [1]")
    assert "No model of this table has model.rl" in lightrec.refusal(command)


def test_python_takes_classes_and_frames_and_fits_an_edited_class_anew(log, monkeypatch):
    def fitted():
        rows = api.table(
            {"mine": ["mf", Soft], "ease": "ease"}, {"log": pl.read_csv(log)}, seeds=1, out="table", **QUICK
        )
        assert rows["model"].to_list() == ["mine", "ease"] * 2
        return len(list(Path("table").rglob("results.json")))

    assert fitted() == fitted() == 2
    monkeypatch.setattr(sys.modules[__name__], "MARGIN", 0.5)
    assert fitted() == 3


def test_tune_takes_classes_carries_on_and_its_best_config_repeats_its_score(log):
    space = {"model.loss": {"choices": {Soft: {"model.loss.scale": [0.5, 2]}, "BPR": None}}}
    tuned = [api.tune(pl.read_csv(log), "mf", "search", space=space, trials=trials, **QUICK) for trials in (2, 4)]
    assert [len(of.trials) for of in tuned] == [2, 4] and tuned[1].score == tuned[1].trials["score"].max()
    assert f"{__name__}.Soft" in tuned[1].trials["model.loss"]
    run = api.fit(pl.read_csv(log), tuned[1].config, "run", refit=False, report=False)
    assert run.evaluate("validation")["recall@20"] == pytest.approx(tuned[1].score)

    class Local(Soft):
        pass

    with pytest.raises(LightrecError, match="top level"):
        api.tune(log, "mf", space={"model.loss": [Local]})


def test_groups_and_each_users_file_agree_with_the_whole(lightrec):
    for model in ("popular", "itemknn"):
        lightrec.fit(f"--config {model} --data.name demo", out=model)
    users = demo_log().select("user").unique().with_columns(taste=pl.col("user").str.extract(r"^(\w+)"))
    users.write_csv("users.csv")
    compare = "compare popular itemknn --metric recall@20 --format csv"
    rows = lightrec(f"{compare} --by taste --data.users_path users.csv --per-user each.csv").rows
    each = pl.read_csv("each.csv").join(users, "user")
    means = {(run, taste): mean for run, taste, mean in each.group_by("run", "taste").agg(pl.mean("recall@20")).rows()}
    assert {(of["run"], of["group"]): float(of["value"]) for of in rows[2:]} == pytest.approx(means)

    rows = lightrec(f"{compare} --by activity").rows[1::2]
    low, high = map(int, rows[1]["group"].split(" to "))
    own = each.filter(pl.col("train_edges").is_between(low, high), run="itemknn")["recall@20"]
    assert (int(rows[1]["users"]), float(rows[1]["value"])) == pytest.approx((len(own), own.mean()))
    assert sum(int(of["users"]) for of in rows[1:]) == int(rows[0]["users"])
    by_popularity = [float(of["value"]) for of in lightrec(f"{compare} --by popularity").rows[2::2]]
    assert by_popularity[0] == 0 and by_popularity[-1] > 0.2
    assert "Did you mean taste?" in lightrec.refusal(f"{compare} --by tast --data.users_path users.csv")


@pytest.mark.parametrize("place", ["__init__", "forward"])
@pytest.mark.parametrize("fault", ["int('x')", "open('missing.csv')"])
def test_a_plugins_own_exception_keeps_its_traceback(lightrec, log, place, fault, monkeypatch, tmp_path):
    methods = {"__init__": "super().__init__()", "forward": "return step.positive_scores.sum()"} | {place: fault}
    body = "".join(f"    def {name}(self, step: int = 0):\n        {line}\n" for name, line in methods.items())
    Path("faulty.py").write_text(f"from lightrec import Loss\nclass Faulty(Loss):\n{body}")
    monkeypatch.delitem(sys.modules, "faulty", raising=False)
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises((ValueError, OSError)) as raised:
        lightrec.attempt("fit log.csv --config mf --model.loss faulty.Faulty")
    assert "faulty.py" in str(raised.getrepr())
