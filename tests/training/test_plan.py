"""The plan: what `default` stands for on each kind of log."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from lightrec.data.profile import Profile
from lightrec.storage.flat import flat_config
from lightrec.training.plan import plan

TIMED = Profile(events=50_000, edges=50_000, items=5000, is_ordered=True)
PROFILES = st.builds(
    Profile, *[st.integers(1, 10**8)] * 3, is_ordered=st.booleans(), repeats=st.booleans(), order_matters=st.booleans()
)


def members(config):
    flat = flat_config(config)
    listed = [value for key, value in flat.items() if key.removeprefix("model.encoder.others.").isdecimal()]
    return " ".join(name.rpartition(".")[2] for name in [flat["model.encoder.main"], *listed])


def printed(lightrec, flags=""):
    return flat_config(lightrec(f"fit --data.path log.csv --print_config {flags}").out)


@pytest.fixture
def ring():
    """Most steps go to the next item on a ring."""
    random = np.random.default_rng(0)
    steps = random.choice([1, 1, 1, 7], (300, 8)).cumsum(1) + random.integers(60, size=(300, 1))
    rows = [f"u{user},i{item % 60},{step}" for user, walk in enumerate(steps) for step, item in enumerate(walk)]
    Path("log.csv").write_text("\n".join(["user,item,time", *rows]))


@pytest.mark.parametrize(
    ("profile", "expected"),
    [
        (Profile(), "LightGCN ChebyCF EASE Popular"),
        (Profile(has_item_features=True), "LightGCN ChebyCF EASE Popular Content"),
        (TIMED, "LightGCN ChebyCF EASE Popular Trending RecencyRidge SequentialRidge"),
        (replace(TIMED, repeats=True), "LightGCN ChebyCF Popular Trending BuyAgain RecencyRidge SequentialRidge"),
        (replace(TIMED, order_matters=True), "SASRec ChebyCF EASE Popular Trending RecencyRidge SequentialRidge"),
    ],
)
def test_the_members_suit_the_log(profile, expected):
    assert members(plan(profile, {})) == expected


@pytest.mark.parametrize(
    ("profile", "settings", "expected"),
    [
        (Profile(edges=499_999), {}, {"stopping.patience": 5, "trainer.max_epochs": None}),
        (Profile(edges=500_000), {}, {"model.encoder.main.spectral_std": 0.1, "trainer.max_epochs": 2}),
        (Profile(edges=3_000_000), {"trainer.devices": 2}, {"model.encoder.main": "lightrec.encoders.RP3beta"}),
        (Profile(edges=3_000_000), {"model.lr": 0.1}, {"model.encoder.main": "LightGCN"}),
        (
            replace(TIMED, edges=150_000),
            {},
            {"model.encoder.main": "lightrec.encoders.RP3beta", "data.scored_users": None},
        ),
        (replace(TIMED, users=10**6, items=10**6), {}, {"model.encoder.others": ["Trending", "SequentialRules"]}),
        (Profile(users=10**5, items=10**5), {}, {"data.scored_users": 20_000}),
        (Profile(users=40_000, items=40_000), {}, {"data.scored_users.validation": 5000}),
        (Profile(edges=900_000), {}, {"model.sampler": "InBatch", "data.batch_size": 20_000}),
        (replace(TIMED, order_matters=True), {}, {"model.encoder.main.layers": 1, "trainer.max_epochs": 50}),
        (
            replace(TIMED, order_matters=True, events=10**6),
            {},
            {"model.encoder.main.layers": 2, "trainer.max_epochs": 22},
        ),
        (replace(TIMED, order_matters=True), {"time_budget": 50}, {"trainer.max_epochs": 6}),
    ],
)
def test_the_work_suits_the_logs_size(profile, settings, expected):
    config = flat_config(plan(profile, settings))
    assert {key: config.get(key) for key in expected} == expected


@given(PROFILES, st.sampled_from(["trainer.devices", "refit", "model.encoder.others", "model.k", "data.split"]))
def test_it_is_pure_never_reads_the_clock_and_ignores_plain_settings(profile, key):
    first = plan(profile, {})
    expected = yaml.safe_dump(first)
    first["model"]["encoder"].clear()
    assert yaml.safe_dump(plan(profile, {key: 1})) == expected and "time_budget" not in expected


def test_what_is_printed_is_fitted_and_stored(lightrec, ring):
    flags = "--data.path log.csv --data.split leave_one_out --trainer.max_epochs 1 --report false --refit false"
    text = lightrec(f"fit {flags} --print_config").out
    assert not Path("runs").exists()
    results = lightrec.fit(flags)
    assert Path("run/config.yaml").read_text() == text and " ".join(results["choice"]) == members(text)
    assert members(text).startswith("SASRec") and results["test"]["ndcg@10"] > 0.6


def test_a_flag_changes_only_the_key_that_it_names(lightrec, ring):
    plain = printed(lightrec)
    assert plain["model.encoder.main"] == "SASRec"
    flags = {
        "model.lr": 0.02,
        "model.encoder.main.dropout": 0.1,
        "model.sampler.count": 8,
        "trainer.max_epochs": 500,
        "refit": True,
        "model.reranker.steps": 7,
    }
    assert printed(lightrec, " ".join(f"--{key} {value}" for key, value in flags.items())) == plain | flags
    assert printed(lightrec, "--model.sampler SharedUniform --config default") == plain


def test_a_plugin_in_the_place_of_a_planned_one_has_its_own_defaults(lightrec, ring):
    config = printed(lightrec, "--model.sampler DNS --model.encoder.main LightGCN")
    assert (config["model.sampler.count"], config["model.encoder.main.layers"], config["model.lr"]) == (1, 3, 0.003)


def test_a_search_and_a_table_start_from_the_same_plan(lightrec, log):
    flags = "--data.path log.csv --trainer.max_epochs 1 --model.encoder.main.dim 4"
    planned = {key: value for key, value in printed(lightrec, flags).items() if key.startswith("model.")}
    Path("space.yaml").write_text("model.l2: [0.003]")
    lightrec(f"tune {flags} --space space.yaml --trials 1 --out search")
    lightrec("tune --resume search --trials 2")
    lightrec(f"table --models default --seeds 1 {flags} --out table")
    assert planned["model.reranker"] == "MLP"
    for config in (Path("search/trial-2/config.yaml"), *Path("table").rglob("config.yaml")):
        assert planned.items() <= flat_config(config.read_text()).items()


def test_a_log_without_times_has_no_reranker_unless_a_signal_asks_for_one(lightrec, log):
    pl.read_csv(log).drop("time").write_csv(log)
    assert printed(lightrec)["model.reranker"] is None
    assert printed(lightrec, "--model.signals+=ItemTrend")["model.reranker"] == "MLP"


def test_a_config_file_may_put_a_class_of_the_users_own_in_a_planned_place(lightrec, log, monkeypatch):
    Path("own_encoder.py").write_text("from lightrec.encoders import LightGCN\nclass Own(LightGCN): ...")
    Path("a.yaml").write_text("model: {encoder: {init_args: {main: {class_path: own_encoder.Own}}}}")
    monkeypatch.syspath_prepend(Path.cwd())
    assert printed(lightrec, "--config a.yaml")["model.encoder.main"] == "Own"
