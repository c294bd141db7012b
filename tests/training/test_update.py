"""`lightrec update`, from files to the lists that the new run gives."""

import json
import os
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import polars as pl
import pytest
import torch
from torch import nn

import lightrec as library
from helpers import ROOT, write_item_table
from lightrec import Embeddings, Encoder, Recommender
from lightrec.cli.stopping import Stopped
from lightrec.plugin.calibrated import choices_in
from lightrec.serving.http.reloading import Watcher
from lightrec.storage import checkpoint

LATER = 1_700_000_100
RELEASES = ROOT / "tests/releases"


def export(name, rows, time=LATER):
    Path(name).write_text("user,item,time\n" + "".join(f"{user},{item},{time}\n" for user, item in rows))
    return name


@pytest.fixture
def new(log):
    """A new user of the first taste, and a new item that most users of that taste take."""
    rows = [("fresh", f"i{item}") for item in range(6)] + [(f"u{user}", "novel") for user in range(3, 30, 3)]
    return export("new.csv", rows)


def lists(run):
    return library.load(run).recommend(k=5)


def contents(folder):
    return {file.name: (file.read_bytes(), file.stat().st_ctime_ns) for file in Path(folder).iterdir()}


def summary(run):
    return json.loads(Path(run, "results.json").read_text())["update"]


def test_a_solved_model_becomes_that_of_a_fresh_fit(lightrec, new):
    lightrec.fit("log.csv --config ease --refit true")
    before = contents("run")
    told = lightrec(f"update run {new} --out updated")
    assert "Added 15 events" in told.err and "1 new user and 1 new item" in told.err and "due" not in told.err
    assert contents("run") == before
    Path("all").mkdir()
    for file in ("log.csv", new):
        shutil.copy(file, "all")
    lightrec.fit("all --config ease --data.split none", out="fresh")
    ours, theirs = (library.load(run).recommend(k=40).sort("user", "item") for run in ("updated", "fresh"))
    assert ours.select("user", "item").equals(theirs.select("user", "item"))
    assert ours["score"].to_list() == pytest.approx(theirs["score"].to_list(), abs=1e-5)


@pytest.mark.parametrize(
    "model",
    [
        "--config mf --model.encoder.dim 8 --model.lr 0.1",
        "--config lightgcn --model.encoder.dim 8 --model.lr 0.1",
        "--config sasrec --model.encoder.dim 8 --model.lr 0.03 --model.encoder.dropout 0 --model.encoder.layers 1",
        "--config mf --model.lr 0.1 --model.feature_encoder FeatureSum --data.items_path items.csv",
    ],
    ids=["mf", "lightgcn", "sasrec", "features"],
)
def test_a_trained_encoder_folds_new_users_and_items_in(lightrec, new, model):
    write_item_table("log")
    lightrec.fit(f"log.csv {model} --data.split none --trainer.max_epochs 10 --data.batch_size 120")
    run = library.update("run", pl.read_csv(new), "updated")
    taste = {"novel", *(f"i{item}" for item in range(12))}
    assert set(run.recommend("fresh", k=3)["item"]) <= taste - {f"i{item}" for item in range(6)}
    assert set(run.similar("novel", k=3)["similar"]) <= taste
    old, grown = (Recommender.load_from_checkpoint(of).encoder for of in ("run", "updated/refit.ckpt"))
    assert torch.equal(old.get_parameter("table")[-36:], grown.get_parameter("table")[-37:-1])


def test_a_users_vector_follows_the_new_events(lightrec, log):
    lightrec.fit("log.csv --config mf --model.encoder.dim 8 --model.lr 0.1 --data.split none --trainer.max_epochs 5")
    lightrec(f"update run {export('new.csv', [('u0', f'i{item}') for item in range(12, 22)])} --out updated")
    old, new = (library.load(run).recommend(["u0", "u1"], k=36) for run in ("run", "updated"))
    scores = [
        of.filter(pl.col("user") == "u0", pl.col("item").is_in(["i22", "i23"]))["score"].sum() for of in (old, new)
    ]
    assert scores[1] > scores[0] and old.filter(user="u1").equals(new.filter(user="u1"))


def test_new_items_have_the_features_of_todays_catalogue_or_else_of_the_fits(lightrec, new):
    write_item_table("log")
    (catalog := Path("items.csv")).write_text(catalog.read_text() + "unsold,b\n")
    lightrec.fit("log.csv --config content --data.items_path items.csv")
    catalog.write_text(catalog.read_text() + "novel,c\n")
    run = library.update("run", new, "updated")
    for item, first in {"unsold": 12, "novel": 24}.items():
        assert set(run.similar(item, k=12)["similar"]) == {f"i{first + place}" for place in range(12)}
    catalog.unlink()
    assert "items.csv is gone" in lightrec(f"update run {export('sold.csv', [('u1', 'unsold')])} --out sold").err
    assert library.load("sold").similar("unsold", k=1)["similar"][0] in {f"i{item}" for item in range(12, 24)}


def test_an_update_of_an_update_is_one_update():
    shutil.copytree(RELEASES / "2/runs/nested", "run")  # blends, a trained member and a reranker
    log = pl.read_csv(RELEASES / "2/runs/log.csv", infer_schema=False)
    later = log.tail(40).with_columns(user=pl.col("user").reverse(), date=pl.lit("2025-01-01"))
    once = library.update("run", later, "once")
    twice = library.update(library.update("run", pl.concat([log, later[:25]]), "half"), later[15:], "twice")
    assert lists(once.path).equals(lists(twice.path)) and not lists("run").equals(lists(once.path))


def test_a_quiet_hour_makes_a_run_with_the_same_lists(lightrec, log):
    lightrec.fit("log.csv --config lightgcn --trainer.max_epochs 1 --refit true")
    for out, source in {"empty": export("none.csv", []), "known": "log.csv"}.items():
        assert "Added 0 events" in lightrec(f"update run {source} --out {out}").err
        assert lists(out).equals(lists("run"))


def test_what_is_scored_or_asked_for_must_come_after_the_new_events(lightrec, new):
    lightrec.fit("log.csv --config popular")
    lightrec(f"update run {new} --out updated")
    lightrec(f"recommend run --as-of {LATER - 1}")
    assert "before the run's last event" in lightrec.refusal(f"recommend updated --as-of {LATER - 1}")
    assert "No event is new" in lightrec.refusal(f"test updated --data.test_path {new}")
    assert (
        "On 1 edge" in lightrec(f"test updated --data.test_path {export('next.csv', [('u0', 'novel')], LATER + 1)}").out
    )
    assert lightrec("test updated").out == lightrec("test run").out
    assert "is an update" in lightrec.refusal("fit --resume updated")


def test_much_change_over_several_updates_makes_a_fit_due(lightrec, log):
    lightrec.fit("log.csv --config popular", out="0")
    for step, is_due in enumerate([False, False, True]):
        source = export("new.csv", [(f"v{step}", f"i{item}") for item in range(25)])
        assert ("A full fit is due" in lightrec(f"update {step} {source} --out {step + 1}").err) == is_due
    assert summary("3") == {"events": 75, "users": 3, "items": 0, "growth": 0.3125, "fit_is_due": True}
    library.update("0", pl.DataFrame({"user": "u0", "item": list("abc"), "time": LATER}), "few")
    with pytest.warns(match="A full fit is due"):
        library.update("few", pl.DataFrame({"user": "u0", "item": ["d"], "time": LATER}))


def test_the_server_swaps_to_it(lightrec, new):
    lightrec.fit("log.csv --config ease")
    (live := Path("live")).symlink_to("run")
    watcher = Watcher(live, None)
    lightrec(f"update live {new} --out updated")
    live.unlink()
    live.symlink_to("updated")
    watcher.look()
    watcher.look()
    assert watcher.problem is None and "novel" in watcher.live.predictor.catalog.items


@pytest.mark.parametrize("fault", [Stopped(15), OSError(28, "No space left on device")])
def test_a_stop_or_a_full_disk_leaves_nothing(lightrec, new, monkeypatch, fault):
    lightrec.fit("log.csv --config popular")
    before = contents("run"), set(Path().iterdir())

    def fail(*_):
        assert not Path("updated").exists()  # as a kill would leave it
        raise fault

    monkeypatch.setattr("lightrec.training.update.write_text", fail)
    assert lightrec.attempt(f"update run {new} --out updated").status in (1, 143)
    assert (contents("run"), set(Path().iterdir())) == before


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions")
@pytest.mark.parametrize("private", ["log.csv", "new.csv"])
def test_it_is_no_more_readable_than_the_run_or_the_events(lightrec, new, private):
    Path(private).chmod(0o600)
    lightrec.fit("log.csv --config popular")
    Path("updated").mkdir(0o755)
    lightrec(f"update run {new} --out updated")
    assert {path.stat().st_mode & 0o777 for path in (Path("updated"), *Path("updated").iterdir())} == {0o700, 0o600}


def test_new_events_come_from_a_database_by_the_runs_query_or_another(lightrec, log):
    with closing(sqlite3.connect("shop.db", isolation_level=None)) as shop:
        shop.execute("CREATE TABLE sales (user, item, time)")
        shop.executemany("INSERT INTO sales VALUES (?, ?, ?)", pl.read_csv(log).head(24).rows())
        lightrec.fit("sqlite:///shop.db --data.query 'SELECT * FROM sales' --config popular")
        shop.execute("INSERT INTO sales VALUES ('fresh', 'i1', ?)", [LATER])
    assert "Added 1 event." in lightrec("update run sqlite:///shop.db --out updated").err
    assert "Added 0 events." in lightrec("update updated sqlite:///shop.db --query 'SELECT * FROM sales WHERE 0'").err


def test_refusals(lightrec, new):
    lightrec.fit("log.csv --config popular")
    lightrec(f"update run {new} --out updated")
    Path("updated/added.parquet").write_bytes(b"PAR1")
    Path("orders.csv").write_text("user,item,order_id\na,x,1\na,y,2\n")
    lightrec.fit("orders.csv --config popular --data.split none", out="orders")
    for arguments, cause in {
        f"run {new} --out run": "already exists",
        f"run {new} --out run/inner": "is inside the run",
        f"run/best.ckpt {new}": "Give its run's folder",
        f"nowhere {new}": "nowhere does not exist",
        "run nothing.csv": "nothing.csv does not exist",
        f"updated {new}": "added.parquet cannot be read",
        "run sqlite:///shop.db": "add its SQL",
        f"run {new} --query 'SELECT 1'": "needs a database's URL",
        "orders orders.csv": "had orders and no dates",
    }.items():
        assert cause in lightrec.refusal(f"update {arguments}")
    assert not Path("runs").exists()


class Autoencoder(Encoder):
    def setup(self, graph):
        super().setup(graph)
        if not hasattr(self, "layer"):
            self.layer = nn.Linear(graph.num_items, 4)

    def forward(self):
        return Embeddings(torch.cat([self.layer(self.graph.matrix.dense()), self.layer.weight.T]), self.graph.num_users)


def test_weights_that_are_no_row_for_each_id_are_refused_by_name(lightrec, new):
    lightrec.fit(f"log.csv --model.encoder {__name__}.Autoencoder --trainer.max_epochs 1")
    assert "encoder.layer.weight would grow from (4, 36) to (4, 37)" in lightrec.refusal(f"update run {new}")


@pytest.mark.parametrize(
    "stored", sorted(str(of.parent.relative_to(RELEASES)) for of in RELEASES.glob("**/results.json"))
)
def test_a_released_run_is_updated_with_its_choices_or_refused(lightrec, stored):
    run, log = RELEASES / stored, (RELEASES / stored).with_name("log.csv")
    if stored.startswith("1/") or stored.endswith("protocol-1"):
        assert "follows protocol 1" in lightrec.refusal(f"update {run} {log}")
        return
    rows = pl.read_csv(log, infer_schema=False)
    new = pl.concat([rows.tail(3).with_columns(user=pl.lit("fresh")), rows.tail(1).with_columns(item=pl.lit("novel"))])
    updated = library.update(run, pl.concat([rows, new]), "updated")
    assert summary("updated")["events"] == 4 and set(updated.recommend("fresh", k=3)["source"]) <= {"model", "features"}
    old, kept = (checkpoint.restore(checkpoint.serving_file(of)).parts.modules() for of in (run, updated.path))
    assert str(choices_in(old)) == str(choices_in(kept))
