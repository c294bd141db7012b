import json
import math
from pathlib import Path

import pytest
import yaml

from lightrec.data.named.sets import SETS
from lightrec.storage.folder import read_results, results_as_json
from lightrec.training.config.presets import presets


def printed(lightrec, arguments):
    return yaml.safe_load(lightrec(f"fit {arguments} --print_config").out)


def test_configs_merge_left_to_right_and_flags_win(lightrec):
    Path("a.yaml").write_text("model: {encoder: {class_path: NGCF, init_args: {dim: 7, layers: 1}}, lr: 1e-3}")
    Path("b.yaml").write_text("model: {encoder: {init_args: {dim: 9}}, lr: 0.5, l2: 0.25}")
    model = printed(lightrec, "--model.lr 0.75 --config a.yaml --config b.yaml")["model"]
    assert model["encoder"]["class_path"] == "lightrec.encoders.NGCF"
    assert model["encoder"]["init_args"].items() >= {"dim": 9, "layers": 1}.items()
    assert (model["lr"], model["l2"]) == (0.75, 0.25)


@pytest.mark.parametrize(
    "text",
    [
        "model: {encoder.layers: 2}",
        "model.encoder.layers: 2",
        "model: {encoder: {init_args.layers: 2}}",
        "model: {encoder.layers: 2, encoder: NGCF}",
    ],
)
def test_a_dotted_key_keeps_the_class(lightrec, text):
    Path("a.yaml").write_text(text)
    encoder = printed(lightrec, "--config ngcf --config a.yaml")["model"]["encoder"]
    assert (encoder["class_path"], encoder["init_args"]["layers"]) == ("lightrec.encoders.NGCF", 2)


@pytest.mark.parametrize("flag", ["--model.encoder NGCF", "--model.encoder=NGCF"])
def test_naming_an_encoder_means_the_same_in_a_flag_and_in_a_file(lightrec, flag):
    Path("a.yaml").write_text("model: {encoder: NGCF}")
    assert printed(lightrec, flag) == printed(lightrec, "--config a.yaml")


def test_without_an_encoder_the_default_recipe_lies_underneath(lightrec):
    Path("a.yaml").write_text("data: {split: random}")
    default = printed(lightrec, "--config default")["model"]
    assert printed(lightrec, "")["model"] == printed(lightrec, "--config a.yaml")["model"] == default


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_config_as_windows_saves_it(lightrec, encoding):
    Path("a.yaml").write_text("data:\r\n  user_column: Käufer\r\n", encoding=encoding)
    assert printed(lightrec, "--config a.yaml")["data"]["user_column"] == "Käufer"


def test_flags_reach_the_plugins_inside_a_plugin(lightrec):
    flags = "--model.sampler CuCo --model.sampler.pool.count 4 --model.sampler.pacing Linear"
    settings = printed(lightrec, flags)["model"]["sampler"]["init_args"]
    assert settings["pool"] == {"class_path": "lightrec.samplers.Uniform", "init_args": {"count": 4}}
    assert settings["pacing"]["class_path"] == "lightrec.pacings.Linear"


@pytest.mark.parametrize("name", sorted(presets()))
def test_every_preset_parses_and_only_recipes_name_data(lightrec, name):
    data = printed(lightrec, f"--config {name}")["data"]
    folder = name.split("/")[0].replace("beauty", "amazon-beauty")
    assert data["path"] is None and data["name"] == (folder if folder in ("demo", *SETS) else None)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("model: {encoder: {class_path: LightGCN, init_args: {num_layres: 1}}}", "no setting 'num_layres'"),
        ("model: {batch_size: 3}", "no setting model.batch_size. Did you mean data.batch_size?"),
        ("modle: {lr: 1}", "Did you mean model.lr?"),
        ("model: {loss: bpr}", "No loss is named 'bpr'. Did you mean BPR?"),
        ("model: {lr: 1}\nmodel: {l2: 1}", "the key model is repeated on line 2"),
        ("model: [", "a.yaml is not valid YAML"),
        ("user,item", "a.yaml must hold settings"),
        ("out: elsewhere", "Give it as the flag --out"),
        ("format_version: 4", "Upgrade lightrec"),
    ],
)
def test_a_mistake_in_a_file_is_named(lightrec, text, message):
    Path("a.yaml").write_text(text)
    assert message in lightrec.refusal("fit --config demo --config a.yaml")
    assert not Path("runs").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--config lightgnc", "neither a config file nor a preset. Did you mean lightgcn?"),
        ("--data.pth x", "no setting data.pth. Did you mean data.path?"),
        ("--model.learning_rate 0.1", "Did you mean model.lr?"),
        ("--model.dropout 0.1", "no setting model.dropout. A log is given as"),
        ("--model.encoder lightgcn", "Did you mean LightGCN?"),
        ("--config lightgcn --model.encoder.layres 2", "LightGCN has no setting 'layres'. Did you mean layers?"),
        ("--model.encoder no.such.Class", "No module named 'no'"),
        ("--model.sampler DNS --model.sampler.pool Unifrom", "Did you mean Uniform?"),
        ("--model.sampler DNS --model.sampler.pool BPR", "BPR is a plugin of another kind"),
        ("--model.lr fast", "model.lr: expected a number, not fast."),
        (
            "--data.split last",
            "data.split: expected auto, latest, random, date, none, leave_one_out, new_items, sessions or null, not",
        ),
        ("--time_budget 2m", "expected a positive number or null"),
        ("--model.encoder.main.dim 0", "dim must be 1 or more"),
        ("--trainer.precision 7", "trainer.precision"),
        ("", "No data was named"),
        ("--data.path missing.csv", "missing.csv does not exist"),
        (
            "--config gowala/mf",
            "Did you mean gowalla/mf? Choices: adaptive, amazon-book/..., beauty/..., buy-again, cascade,",
        ),
        ("--data.name gowala", "Did you mean gowalla?"),
        ("--config demo --data.path log.csv", "add --data.name null"),
        ("--config demo --model.k [5]", "recall@20 is not measured"),
        ("--config demo --trainer.max_epochs 0", "No epoch was trained"),
        ("--config demo --model.lr 1e30", "at step"),
    ],
)
def test_a_mistake_in_the_flags_is_named(lightrec, arguments, message):
    assert message in lightrec.refusal(f"fit {arguments}")
    assert not Path("runs").exists()


def test_a_plugin_takes_on_the_settings_that_were_stated_but_not_anothers_defaults(lightrec):
    def count(flags):
        return printed(lightrec, f"--config mf {flags}")["model"]["sampler"]["init_args"]["count"]

    assert count("--model.sampler SharedUniform") == 256
    assert count("--model.sampler.count 3 --model.sampler SharedUniform") == 3


@pytest.mark.parametrize("later", ["--model.encoder RecencyRidge", "--config other.yaml"])
@pytest.mark.parametrize("earlier", ["ease", "dotted.yaml"])
def test_a_part_that_replaces_a_configs_starts_from_its_own_defaults(lightrec, earlier, later):
    Path("other.yaml").write_text("model: {encoder: {class_path: RecencyRidge}}")
    Path("dotted.yaml").write_text("model.encoder: EASE\nmodel.encoder.ridge: 7")
    printed = lightrec(f"fit --config {earlier} {later} --data.name demo --print_config").out
    assert yaml.safe_load(printed)["model"]["encoder"]["init_args"]["ridge"] is None


def test_a_fit_names_the_settings_that_were_made_for_a_replaced_part(lightrec, log):
    Path("mine.yaml").write_text("model: {encoder: MF, loss: Binary, lr: 0.5, l2: 0.25}")
    flags = "--model.loss BPR --model.l2 0 --trainer.max_epochs 1 --report false --refit false"
    assert (
        "made for Binary, which you replaced: model.lr 0.5." in lightrec(f"fit log.csv --config mine.yaml {flags}").err
    )


def test_results_are_strict_json(tmp_path):
    results = {"test": {"odd@5": math.nan}, "choice": {"NaN": {"half_life": math.inf}}}
    (tmp_path / "results.json").write_text(text := results_as_json(results))
    assert json.loads(text, parse_constant=pytest.fail) == results | {"test": {"odd@5": None}}
    assert math.isnan(read_results(tmp_path)["test"]["odd@5"])
