"""Optimisers and schedulers, from Python and from a config."""

from functools import partial
from pathlib import Path

import pytest
import torch
import yaml
from lightning import seed_everything
from lightning.pytorch.callbacks import LambdaCallback
from lightning.pytorch.tuner import Tuner
from torch.optim import SGD, RMSprop
from torch.optim.lr_scheduler import CyclicLR, ReduceLROnPlateau, StepLR

from helpers import given_split, recommender, trainer
from lightrec import InteractionData, LightrecError, Recommender
from lightrec.encoders import MF
from lightrec.losses import BPR, Margin
from lightrec.samplers import Uniform
from lightrec.scorers import Cosine, Dot

QUICK = "--config mf --data.path log.csv --model.encoder.dim 4 --data.batch_size 90"


def rates(model, log, **settings):
    """Those that the optimiser had at each step, two to an epoch."""
    seen = []
    watcher = LambdaCallback(
        on_before_optimizer_step=lambda _, __, optimizer: seen.append(optimizer.param_groups[0]["lr"])
    )
    trainer(callbacks=[watcher], **settings).fit(model, InteractionData(log, batch_size=90))
    return seen


def last_group(run="run"):
    return torch.load(f"{run}/last.ckpt")["optimizer_states"][0]["param_groups"][0]


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"lr_schedule": "linear"}, [0.8, 0.6, 0.4, 0.2]),
        ({"lr_schedule": "cosine"}, [0.8, 0.6828, 0.4, 0.1172]),
        ({"lr_scheduler": partial(StepLR, step_size=1, gamma=0.5)}, [0.8, 0.8, 0.4, 0.4]),
        ({"optimizer": partial(SGD, lr=0.3)}, [0.3] * 4),
        ({"lr_scheduler": partial(CyclicLR, base_lr=0.1, max_lr=0.3, step_size_up=2)}, [0.1, 0.2, 0.3, 0.2]),
        ({"optimizer": RMSprop}, [0.8] * 4),
        ({"optimizer": lambda weights: SGD(weights, lr=0.2)}, [0.2] * 4),
    ],
)
def test_the_rate_at_each_step(log, settings, expected):
    assert rates(recommender(lr=0.8, **settings), log, max_epochs=2) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("mode", ["min", "max"])
def test_a_plateau_lowers_the_rate(log, mode):
    never_enough = partial(ReduceLROnPlateau, mode=mode, patience=0, threshold=9, threshold_mode="abs")
    assert rates(recommender(lr=0.1, lr_scheduler=never_enough), log, max_epochs=3)[::2] == pytest.approx(
        [0.1, 0.1, 0.01]
    )


def test_a_subclass_configures_its_own(log):
    class Own(Recommender):
        def configure_optimizers(self):
            optimizer = super().configure_optimizers()
            return [optimizer], [StepLR(optimizer, 1, gamma=0)]

    model, tables = Own(MF(4), Dot(), BPR(), Uniform(), lr_schedule="cosine"), []
    watcher = LambdaCallback(on_train_epoch_start=lambda *_: tables.append(model.encoder.table.detach().clone()))
    trainer(callbacks=[watcher], max_epochs=3).fit(model, InteractionData(log))
    assert not torch.equal(tables[0], tables[1]) and torch.equal(tables[1], tables[2])


def test_lr_find_tries_rising_rates_and_its_choice_is_used(log):
    model, data = recommender(MF(8)), InteractionData(log, batch_size=45)
    tried, step = [], model.on_before_optimizer_step
    model.on_before_optimizer_step = lambda by: step(by) or tried.append(by.param_groups[0]["lr"])
    fitter = trainer(max_epochs=20, num_sanity_val_steps=0)
    finder = Tuner(fitter).lr_find(model, datamodule=data, num_training=40, min_lr=1e-7, max_lr=1)
    assert tried == sorted(set(tried)) and tried[0] < 1e-6 and tried[-1] > 0.5
    assert model.lr == model.hparams.lr == finder.suggestion() != 0.01
    assert set(rates(model, log)) == {model.lr}


@pytest.mark.parametrize("optimizer", ["adam", "adamw", torch.optim.NAdam])
def test_beta2_reaches_adam(optimizer):
    model = recommender(optimizer=optimizer, beta2=0.95)
    model.bind(given_split("ax by").dataset)
    assert model.configure_optimizers().param_groups[0]["betas"] == (0.9, 0.95)


def test_weight_decay_spares_the_loss():
    model = recommender(loss=Margin(), scorer=Cosine(), weight_decay=0.5)
    model.bind(given_split("ax by").dataset)
    groups = model.configure_optimizers().param_groups
    assert [(group["params"], group["weight_decay"]) for group in groups] == [
        ([model.encoder.table], 0.5),
        ([model.loss.boundary], 0),
    ]


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("--model.optimizer RMSprop --model.lr 0.25", {"lr": 0.25, "alpha": 0.99}),
        ("--optimizer torch.optim.SGD --optimizer.momentum 0.5 --optimizer.lr 0.001", {"lr": 0.001, "momentum": 0.5}),
        (
            "--model.optimizer AdamW --model.beta2 0.9 --model.weight_decay 0.5",
            {"betas": (0.9, 0.9), "weight_decay": 0.5},
        ),
        ("--config own.yaml", {"lr": 0.125, "initial_lr": 0.5, "betas": (0.5, 0.6)}),
        ("--config own.yaml --model.lr 4 --lr_scheduler.gamma 0.25", {"lr": 0.25}),
    ],
)
def test_a_config_names_any_optimizer_and_scheduler(lightrec, log, flags, expected):
    optimizer = {"class_path": "torch.optim.RAdam", "init_args": {"lr": 0.5, "betas": [0.5, 0.6]}}
    scheduler = {"class_path": "ExponentialLR", "init_args": {"gamma": 0.5}}
    Path("own.yaml").write_text(yaml.dump({"optimizer": optimizer, "lr_scheduler": scheduler}))
    lightrec.fit(f"{QUICK} {flags} --trainer.max_epochs 1")
    lightrec("fit --resume run --trainer.max_epochs 2")
    assert expected.items() <= last_group().items()
    assert yaml.safe_load(Path("run/config.yaml").read_text())["model"]["lr"] == last_group().get(
        "initial_lr", expected.get("lr", 0.005)
    )

    reopened = Recommender.load_from_checkpoint("run")
    assert rates(reopened, log, max_epochs=3)[-1] == last_group()["lr"]


@pytest.mark.parametrize(
    ("schedule", "expected"), [("constant", [0.8, 0.8, 0.4, 0.4]), ("linear", [0.8, 0.6, 0.2, 0.1])]
)
def test_a_callback_may_set_the_models_rate(log, schedule, expected):
    model = recommender(lr=0.8, lr_schedule=schedule)
    model.on_validation_end = lambda: setattr(model, "lr", 0.4)
    seen, step = [], model.on_before_optimizer_step
    model.on_before_optimizer_step = lambda by: step(by) or seen.append(by.param_groups[0]["lr"])
    trainer(max_epochs=2, num_sanity_val_steps=0).fit(model, InteractionData(log, batch_size=90))
    assert seen == pytest.approx(expected)


def test_loading_with_another_rate_beats_the_optimizers_own(log):
    fitter = trainer()
    fitter.fit(recommender(optimizer=partial(SGD, lr=0.3)), InteractionData(log))
    fitter.save_checkpoint("model.ckpt")
    assert [Recommender.load_from_checkpoint("model.ckpt", **given).lr for given in ({}, {"lr": 2})] == [0.3, 2]


@pytest.mark.parametrize("monitor", ["", "--lr_scheduler.monitor validation/ndcg@20"])
def test_a_plateau_by_its_bare_name(lightrec, log, monitor):
    plateau = f"--lr_scheduler ReduceLROnPlateau {monitor} --lr_scheduler.patience 0 --lr_scheduler.threshold 0.99"
    lightrec.fit(f"{QUICK} {plateau} --trainer.max_epochs 3")
    assert last_group()["lr"] == pytest.approx(0.0005)


def test_a_function_cannot_be_stored_and_loading_says_so(log):
    fitter = trainer()
    fitter.fit(recommender(optimizer=lambda weights: SGD(weights, lr=0.2)), InteractionData(log))
    fitter.save_checkpoint("model.ckpt")
    with pytest.raises(LightrecError, match="could not hold optimizer"):
        Recommender.load_from_checkpoint("model.ckpt")


def test_a_checkpoint_can_name_no_other_class(lightrec, log):
    lightrec.fit(f"{QUICK} --optimizer SGD --trainer.max_epochs 1")
    contents = torch.load("run/best.ckpt")
    contents["lightrec"]["settings"]["optimizer"] |= {"module": "os", "factory": "mkdir"}
    torch.save(contents, "model.ckpt")
    with pytest.raises(LightrecError, match=r"os\.mkdir is no optimiser"):
        Recommender.load_from_checkpoint("model.ckpt")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--model.lr_schedule cosine --lr_scheduler StepLR --lr_scheduler.step_size 1", "lr_schedule constant"),
        ("--optimizer SparseAdam", "needs sparse gradients"),
        ("--optimizer Rprop --model.weight_decay 0.1", "Rprop has no weight decay"),
        ("--optimizer rmsprop", "Did you mean RMSprop?"),
        ("--optimizer.momentum 0.1", "name its class before"),
        ("--lr_scheduler StepLR", "needs a value for step_size"),
        ("--optimizer torch.nn.Identity", "must name a class of torch.optim"),
        ("--optimizer SGD --optimizer.momentun 0.1", "no setting 'momentun'"),
        ("--trainer.precision 16-true", "squared gradients round to 0"),
        ("--model.encoder EASE --trainer.precision bf16-true", "EASE counts and solves"),
    ],
)
def test_what_cannot_work_is_refused_with_the_reason(lightrec, log, flags, message):
    assert message in lightrec.refusal(f"fit {QUICK} {flags}")


@pytest.mark.parametrize("precision", ["32-true", "bf16-mixed"])
def test_gradients_are_clipped(log, precision):
    seed_everything(0)
    model, data = recommender(optimizer="sgd", lr=1), InteractionData(log)
    model.bind(data.dataset)
    before = model.encoder.table.detach().clone()
    trainer(precision=precision, gradient_clip_val=1e-3).fit(model, data)  # one step
    assert (model.encoder.table - before).norm().item() == pytest.approx(1e-3, rel=0.01)


@pytest.mark.parametrize(
    ("preset", "precision", "dtype"),
    [("default", "64-true", torch.float64), ("sgl", "64-true", torch.float64), ("dgcf", "bf16-true", torch.bfloat16)],
)
def test_true_precisions(lightrec, log, preset, precision, dtype):
    flags = f"--config {preset} --data.path log.csv --trainer.max_epochs 3"
    if preset == "default":  # on so small a log, rounding would decide which of the tied parts is chosen
        flags += " --model.encoder.weights [1,1,1,1,1,1,1]"
    ours, usual = lightrec.fit(f"{flags} --trainer.precision {precision}"), lightrec.fit(flags, out="usual")
    assert next(of for name, of in torch.load("run/best.ckpt")["state_dict"].items() if "table" in name).dtype == dtype
    assert ours["test"]["ndcg@20"] == pytest.approx(usual["test"]["ndcg@20"], rel=0.05)
    assert len(lightrec("recommend run --user u1 u2").rows) == 20
