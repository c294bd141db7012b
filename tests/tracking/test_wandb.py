"""The real client, offline or against a mock on loopback."""

import json
import os
import shlex
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import polars as pl
import pytest
import wandb
import yaml
from wandb.sdk.launch.sweeps.utils import create_sweep_command_args

from helpers import ROOT

QUICK = "--config lightgcn --config wandb --data.path log.csv --model.encoder.dim 8"
ANSWERS = {
    "viewer": {"id": "1", "entity": "team", "username": "team"},
    "upsertView": {"view": {"id": "2", "name": "nw-abc-v"}, "inserted": True},
}


@pytest.fixture(autouse=True)
def server(monkeypatch, tmp_path):
    """Takes the place of every host that the client knows. Yields the requests' bodies."""
    bodies = []

    class Mock(BaseHTTPRequestHandler):
        def do_POST(self):
            bodies.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(200)
            self.end_headers()
            sent = [body["variables"] for body in bodies if "upsertView" in body["query"]]
            views = [{"node": {"id": "2", "displayName": "lightrec", "spec": of["spec"]}} for of in sent[-1:]]
            self.wfile.write(json.dumps({"data": ANSWERS | {"project": {"allViews": {"edges": views}}}}).encode())

        def log_message(self, *_):
            pass

    mock = ThreadingHTTPServer(("127.0.0.1", 0), Mock)
    threading.Thread(target=mock.serve_forever, kwargs={"poll_interval": 0.01}, daemon=True).start()
    url, home = f"http://127.0.0.1:{mock.server_port}", str(tmp_path / "home")
    environment = {name: value for name, value in os.environ.items() if not name.startswith("WANDB_")}
    environment |= {"WANDB_MODE": "offline", "WANDB_ERROR_REPORTING": "false", "NETRC": f"{home}/netrc"}
    environment |= {f"WANDB_X_DISABLE_{name}": "true" for name in ("STATS", "META", "MACHINE_INFO")}
    environment |= {"WANDB_BASE_URL": url, "WANDB_X_STATS_COREWEAVE_METADATA_BASE_URL": url}
    environment |= {f"WANDB_{name}_DIR": home for name in ("CONFIG", "CACHE", "DATA")}
    for name in os.environ.keys() - environment.keys():
        monkeypatch.delenv(name)
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    yield bodies
    wandb.teardown()  # the client reads its environment once
    mock.shutdown()
    mock.server_close()


def leet(*arguments):
    command = [sys.executable, "-m", "wandb", "leet", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def logs(folder):
    return sorted(Path(folder).glob("wandb/offline-run-*"))


def summaries(folder):
    return [json.loads(leet("summary", log, "--keys", "*")) for log in logs(folder)]


def test_a_fit_logs_everything_and_the_dashboard_shows_only_what_it_logged(lightrec, log):
    from lightrec.tracking.dashboard import workspace

    parts = "--model.sampler CuCo --model.selector ByDegree --data.repeats true"
    results = lightrec.fit(f"{QUICK} {parts} --trainer.max_epochs 3 --report true --wandb.private false")
    (run,) = summaries("run")
    assert (run["name"], run["project"], run["state"]) == ("run", "lightrec", "finished")
    assert run["config"].items() >= {"model.sampler": "CuCo", "model.encoder.dim": 8, "model.lr": 0.02}.items()
    rows = json.loads(leet("history", logs("run")[0], "--keys", "validation/recall@10"))["rows"]
    curve = pl.read_csv("run/metrics.csv")["validation/recall@10"]
    assert [row["validation/recall@10"] for row in rows] == pytest.approx(curve.to_list())
    assert run["summary"]["test/ndcg@20"] == results["test"]["ndcg@20"]
    assert run["summary"]["validation/ndcg@20"] == results["validation"]["ndcg@20"]
    histogram = run["history_keys"]["sampler/hardness_histogram.values"]["last"]
    mean = sum(count * (place + 0.5) / 20 for place, count in enumerate(histogram)) / sum(histogram)
    assert mean == pytest.approx(run["history_keys"]["sampler/hardness"]["last"], abs=0.03)
    table = json.loads(next(logs("run")[0].glob("files/media/table/samples*")).read_text())
    assert table["columns"] == ["user", "history", "rank", "item", "hit"] and len(table["data"]) == 120
    records = leet("inspect", logs("run")[0], "--json").splitlines()
    (model,) = (record for record in records if '"model-' in record and "manifest" in record)
    assert all(name in model for name in ("best.ckpt", "config.yaml", "report.html"))

    lightrec.fit(f"{QUICK} --model.sampler Adaptive --trainer.max_epochs 1", out="adaptive")
    keys = (*run["history_keys"], *summaries("adaptive")[0]["history_keys"])
    curves, final = {key.removesuffix(".values") for key in keys}, run["summary"].keys()
    sections = workspace("team", "lightrec").sections
    assert [section.name for section in sections] == ["Quality", "Negatives", "Speed", "Sweeps"]
    for panel in (panel for section in sections for panel in section.panels):
        wanted = {
            "LinePlot": lambda panel: [(key, curves) for key in (panel.x, *panel.y)],
            "BarPlot": lambda panel: [(key, final) for key in panel.metrics],
            "ScatterPlot": lambda panel: [(panel.x.name, final), (panel.y.name, final)],
            "WeavePanelSummaryTable": lambda panel: [(panel.table_name, {key.split(".")[0] for key in final})],
            "ParameterImportancePlot": lambda panel: [(panel.with_respect_to, final)],
            "ParallelCoordinatesPlot": lambda panel: [
                (column.metric.name, run["config"] if type(column.metric).__name__ == "Config" else final)
                for column in panel.columns
            ],
        }[type(panel).__name__](panel)
        assert wanted and all(key in logged for key, logged in wanted), panel


def test_a_resume_continues_its_run_and_a_repeat_starts_another(lightrec, log):
    lightrec.fit(f"{QUICK} --trainer.max_epochs 2")
    lightrec("fit --resume run --config wandb --trainer.max_epochs 4")
    lightrec.fit("--config run/config.yaml", out="again")
    pieces = sorted(summaries("run"), key=lambda piece: piece["step"])
    assert [(piece["history_keys"]["epoch"]["count"], piece["step"]) for piece in pieces] == [(2, 2), (2, 4)]
    assert pieces[0]["run_id"] == pieces[1]["run_id"] != summaries("again")[0]["run_id"]


def test_each_trial_is_a_run_of_its_own_in_one_group(lightrec, log):
    Path("space.yaml").write_text("model.lr: {low: 0.001, high: 0.1}")
    lightrec(
        f"tune {QUICK} --trainer.max_epochs 2 --stopping.monitor ndcg@20 --space space.yaml --trials 2 --out search"
    )
    runs = [summaries(f"search/trial-{number}")[0] for number in (1, 2)]
    trials = pl.read_csv("search/trials.csv")
    assert [run["config"]["model.lr"] for run in runs] == trials["model.lr"].to_list()
    assert [run["summary"]["validation/ndcg@20"] for run in runs] == pytest.approx(trials["score"].to_list())
    assert trials["score"].n_unique() == 2
    assert runs[0]["run_id"] != runs[1]["run_id"] and not any(key.startswith("test/") for key in runs[0]["summary"])
    assert '"run_group":"search"' in leet("inspect", logs("search/trial-2")[0], "--json").replace(" ", "")


def test_without_a_login_nothing_starts_but_offline_works(lightrec, log, monkeypatch):
    monkeypatch.delenv("WANDB_MODE")
    refusal = lightrec.refusal(f"fit {QUICK} --out run")
    assert "wandb login" in refusal and "--wandb.offline true" in refusal and not Path("run").exists()
    assert "wandb login" in lightrec.refusal("dashboard")
    lightrec.fit(f"{QUICK} --trainer.max_epochs 1 --wandb.offline true")
    assert len(logs("run")) == 1


def test_the_dashboard_is_sent_to_the_server(lightrec, server, monkeypatch):
    assert "Negatives\n  The window" in lightrec("dashboard --dry-run").out and not server
    monkeypatch.delenv("WANDB_MODE")
    monkeypatch.setenv("WANDB_API_KEY", "0" * 40)
    assert "/team/films?nw=abc" in lightrec("dashboard --project films -k 10").out
    (sent,) = (body["variables"] for body in server if "upsertView" in body["query"])
    assert (sent["entityName"], sent["projectName"]) == ("team", "films") and "validation/recall@10" in sent["spec"]
    assert '"config:lr.value"' in sent["spec"] and not sent.get("id")
    lightrec("dashboard --project films")
    again = [body["variables"] for body in server if "upsertView" in body["query"]][1]
    assert (again["id"], again["name"]) == ("2", sent["name"]) and "validation/recall@20" in again["spec"]


def test_a_missing_login_stops_the_default_before_it_reads_the_log(lightrec, monkeypatch):
    monkeypatch.delenv("WANDB_MODE")
    assert "wandb login" in lightrec.refusal("fit no-such-log.csv --config wandb")


def test_the_command_that_a_sweeps_agent_makes(lightrec, monkeypatch):
    sweep = yaml.safe_load((ROOT / "sweeps/lightgcn.yaml").read_text())
    drawn = {key: form["values"][-1] if "values" in form else form["min"] for key, form in sweep["parameters"].items()}
    macros = create_sweep_command_args({"args": {key: {"value": value} for key, value in drawn.items()}})
    macros = {"${args}": macros["args"], "${program}": [sweep["program"]]}
    program, *arguments = (word for part in sweep["command"] for word in macros.get(part, [part]))
    monkeypatch.setenv("WANDB_RUN_ID", "agents")
    assert program == "lightrec"
    lightrec(f"{shlex.join(arguments)} --trainer.max_epochs 1 --report false --out run")
    (run,) = summaries("run")
    assert run["run_id"] == "agents" and run["config"].items() >= drawn.items()
    assert sweep["metric"]["name"] in run["history_keys"] and not any("samples" in key for key in run["summary"])


def test_the_summary_is_the_kept_epochs_not_the_last(lightrec, log):
    results = lightrec.fit(f"""{QUICK} --stopping.patience 2 --data.where "item != 'i17'" """)
    (run,) = summaries("run")
    assert run["config"]["data.where"] == "(not shown)" and not list(logs("run")[0].glob("files/media/table/*"))
    assert '"model-' not in leet("inspect", logs("run")[0], "--json")
    assert run["summary"]["validation/ndcg@20"] == results["validation"]["ndcg@20"]
    assert run["history_keys"]["validation/ndcg@20"]["last"] != pytest.approx(results["validation"]["ndcg@20"])


def test_a_fit_that_fails_in_its_first_epoch_can_be_resumed(lightrec, log):
    assert "The loss became" in lightrec.refusal(f"fit {QUICK} --data.batch_size 8 --model.lr 1e30 --out run")
    assert summaries("run")[0]["exit_code"] == 1 and "The loss became" in lightrec.refusal("fit --resume run")


OWN = """
import signal
from lightning.pytorch import Callback

class Logs(Callback):
    def on_train_batch_end(self, trainer, model, *_):
        model.log("mine", 10.0 + trainer.global_step)

class Prunes(Callback):
    def on_train_epoch_start(self, trainer, model):
        if trainer.current_epoch:
            signal.raise_signal(signal.SIGTERM)
"""


def test_lightnings_own_ways_to_log_reach_the_run(lightrec, log, monkeypatch):
    Path("own_callbacks.py").write_text(OWN)
    monkeypatch.syspath_prepend(".")
    callbacks = "--trainer.callbacks+=LearningRateMonitor --trainer.callbacks+=own_callbacks.Logs"
    flags = "--trainer.log_every_n_steps 1 --trainer.max_epochs 2 --wandb.tags [a,b] --wandb.watch true --refit true"
    lightrec.fit(f"{QUICK} {callbacks} {flags}")
    (run,) = summaries("run")
    curves = run["history_keys"]
    assert (curves["mine"]["last"], curves["train/loss"]["count"]) == (12, 2)
    assert curves["lr-Adam"]["last"] == pytest.approx(curves["optimizer/lr"]["last"]) == pytest.approx(0.02)
    assert any(key.startswith("gradients/") for key in curves)
    assert run["config"].items() >= {"data.batch_size": 256, "data.split": "latest"}.items()
    assert '"tags":["a","b"]' in leet("inspect", logs("run")[0], "--json").replace(" ", "")


def test_a_run_that_its_sweep_stops_is_no_failure(lightrec, log, monkeypatch):
    Path("own_callbacks.py").write_text(OWN)
    monkeypatch.syspath_prepend(".")
    fit = f"fit {QUICK} --trainer.callbacks+=own_callbacks.Prunes --out"
    assert lightrec.attempt(f"{fit} alone").status == 143 and summaries("alone")[0]["exit_code"] == 1
    monkeypatch.setenv("WANDB_SWEEP_ID", "abc")
    assert lightrec.attempt(f"{fit} swept").status == 0 and summaries("swept")[0]["state"] == "finished"


def test_neither_a_database_s_password_nor_the_command_line_is_logged(lightrec, log, postgres, monkeypatch):
    query = "SELECT n / 4 AS user, n % 7 AS item FROM generate_series(0, 80) AS n WHERE n::text <> 'anna'"
    arguments = ["--config", "popular", "--config", "wandb", postgres.url, "--data.query", query]
    monkeypatch.setattr(sys, "argv", ["lightrec", "fit", *arguments])
    recorded, init = [], wandb.init
    monkeypatch.setattr(wandb, "init", lambda **keys: recorded.append(wandb.Settings()._args) or init(**keys))
    lightrec.fit(shlex.join(arguments))
    logged = b"".join(file.read_bytes() for file in Path("run/wandb").rglob("*") if file.is_file())
    assert recorded == [[]] and b"(not shown)" in logged and b"s3cret" not in logged and b"anna" not in logged
