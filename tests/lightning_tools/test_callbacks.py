"""Lightning's callbacks and Trainer flags each have their effect."""

import json
from pathlib import Path

import pytest
import torch
from functorch.compile import aot_module_simplified, nop
from lightning import seed_everything
from lightning.pytorch import Callback
from lightning.pytorch.callbacks import (
    EMAWeightAveraging,
    GradientAccumulationScheduler,
    LambdaCallback,
    StochasticWeightAveraging,
)
from torch.testing import assert_close

from helpers import recommender, trainer
from lightrec import InteractionData, Recommender, load
from lightrec.encoders import EASE, MF, NGCF, SGL, Blend, LightGCN
from lightrec.samplers import DNS, Uniform

QUICK = "--config lightgcn --data.path log.csv --model.encoder.dim 4 --data.batch_size 90"


class Tables(Callback):
    """The table as each epoch starts, and after each step."""

    at_epochs, after_steps = [], []

    def setup(self, *_, **__):
        self.at_epochs.clear(), self.after_steps.clear()

    def on_train_epoch_start(self, trainer, model):
        self.at_epochs.append(next(model.parameters()).detach().clone())

    def on_train_batch_end(self, trainer, model, *_):
        self.after_steps.append(next(model.parameters()).detach().clone())


def callbacks(*specs):
    listed = [{"class_path": name, "init_args": settings} for name, settings in specs]
    return f"--trainer.callbacks '{json.dumps(listed)}'"


def table(path):
    return torch.load(path, weights_only=True)["state_dict"]["encoder.table"]


def moving_average(tables, decay):
    average = tables[0]
    for later in tables[1:]:
        average = decay * average + (1 - decay) * later
    return average


def test_swa_gives_the_mean_of_the_epochs_at_its_own_rate(log):
    model, swa = recommender(), StochasticWeightAveraging(0.05, swa_epoch_start=2, annealing_epochs=1, device=None)
    fitter = trainer(max_epochs=4, callbacks=[swa, Tables()])
    fitter.fit(model, InteractionData(log))
    assert_close(model.encoder.table, torch.stack(Tables.at_epochs[1:]).mean(0))
    assert fitter.optimizers[0].param_groups[0]["lr"] == pytest.approx(0.05)


def test_a_run_keeps_swas_average_and_does_not_stop_before_it(lightrec, log):
    swa = callbacks(("StochasticWeightAveraging", {"swa_lrs": 0.05, "swa_epoch_start": 3}), (f"{__name__}.Tables", {}))
    results = lightrec.fit(f"{QUICK} {swa} --trainer.max_epochs 8 --stopping.patience 1")
    mean = torch.stack(Tables.at_epochs[2:]).mean(0)
    assert results["epochs"] == {"best": 8, "trained": 8}
    assert results["validation"] == pytest.approx(load("run").evaluate("validation"))
    lightrec("fit --resume run --config run/config.yaml --refit true")
    assert_close(table("run/best.ckpt"), mean)


@pytest.mark.parametrize("encoder", [LightGCN, SGL, lambda dim: NGCF(dim, edge_dropout=0.2)])
def test_weight_averaging_averages_the_weights_and_spares_the_graph(log, encoder):
    def fitted(*averaging):
        seed_everything(0)
        model, data = recommender(encoder(4)), InteractionData(log, batch_size=90)
        trainer(max_epochs=3, callbacks=[*averaging, Tables()]).fit(model, data)
        return model, list(Tables.after_steps)

    (plain, steps), (averaged, same_steps) = fitted(), fitted(EMAWeightAveraging(decay=0.7))
    assert_close(same_steps, steps)
    assert_close(averaged.encoder.table, moving_average(steps, 0.7))
    assert torch.equal(averaged.encoder.graph.edges, plain.encoder.graph.edges)


def test_a_run_keeps_the_moving_average_of_its_best_epoch_and_resumes(lightrec, log):
    averaging = f"{QUICK} {callbacks(('EMAWeightAveraging', {'decay': 0.7}), (f'{__name__}.Tables', {}))}"
    best = lightrec.fit(f"{averaging} --trainer.max_epochs 3", out="straight")["epochs"]["best"]
    assert_close(table("straight/best.ckpt"), moving_average(Tables.after_steps[: 2 * best], 0.7))
    lightrec.fit(f"{averaging} --trainer.max_epochs 1")
    lightrec("fit --resume run --config run/config.yaml --trainer.max_epochs 3")
    assert_close(table("run/last.ckpt"), table("straight/last.ckpt"))


def test_an_averaged_blend_is_saved_with_its_weights(log):
    model, fitter = recommender(Blend(MF(2), [EASE()])), trainer(callbacks=[EMAWeightAveraging()])
    fitter.fit(model, InteractionData(log))
    fitter.save_checkpoint("model.ckpt")
    assert Recommender.load_from_checkpoint("model.ckpt").encoder.weights == model.encoder.weights != [1, 0]


def test_a_config_adds_lightnings_own_checkpoints_and_early_stopping(lightrec, log):
    watched = {"monitor": "validation/recall@20", "mode": "max"}
    own = callbacks(("ModelCheckpoint", {**watched, "save_top_k": -1}), ("EarlyStopping", {**watched, "min_delta": 9}))
    results = lightrec.fit(f"{QUICK} {own} --trainer.max_epochs 9 --refit true")
    kept = sorted(Path("run/checkpoints").iterdir())
    assert len(kept) == results["epochs"]["trained"] == 4 and "refit" in results
    assert_close(table(kept[-1]), table("run/last.ckpt"))
    assert len(load(kept[0]).recommend("u1")) == 10


@pytest.mark.parametrize(("overfit_batches", "distinct"), [(0, 3), (1, 1)])
def test_overfit_batches_repeats_its_batch(log, overfit_batches, distinct):
    batches = set()
    watcher = LambdaCallback(on_train_batch_start=lambda _, __, batch, place: place or batches.add(str(batch[:2])))
    fitter = trainer(max_epochs=3, overfit_batches=overfit_batches, callbacks=[watcher])
    fitter.fit(recommender(), InteractionData(log, batch_size=30))
    assert len(batches) == distinct


def test_progress_counts_epochs_of_any_length(log):
    class Watching(Uniform):
        def forward(self, request):
            epochs.append(request.progress.epochs)
            return super().forward(request)

    epochs, model = [], recommender(sampler=Watching())
    fitter = trainer(max_epochs=3, callbacks=[GradientAccumulationScheduler({0: 1, 1: 2, 2: 4})])
    fitter.fit(model, InteractionData(log, batch_size=45))
    assert epochs == [0, 0.25, 0.5, 0.75, 1, 1, 1.5, 1.5, 2, 2, 2, 2] and model.progress.epochs == 3


def test_a_solved_model_leaves_the_trainers_limits_alone(log):
    fitter = trainer(max_epochs=50, limit_train_batches=0.5, check_val_every_n_epoch=3)
    fitter.fit(Recommender(EASE()), InteractionData(log, batch_size=9, validation_share=0))
    limits = fitter.max_epochs, fitter.limit_train_batches, fitter.check_val_every_n_epoch, fitter.limit_val_batches
    assert limits == (50, 0.5, 3, 1.0) and fitter.global_step == 0


def test_a_compiled_model_is_compiled_once_and_trains_alike(log):
    graphs, counts = [], []

    def backend(graph, inputs):
        graphs.append(graph)
        return aot_module_simplified(graph, inputs, fw_compiler=nop)  # all that a real backend does but generate code

    def fitted(prepare):
        seed_everything(0)
        model = recommender(sampler=DNS())
        counter = LambdaCallback(on_train_epoch_end=lambda *_: counts.append(len(graphs)))
        trainer(max_epochs=4, callbacks=[counter]).fit(prepare(model), InteractionData(log, batch_size=100))
        return model.encoder.table

    assert_close(fitted(lambda model: model), fitted(lambda model: torch.compile(model, backend=backend)))
    assert counts[-3] == counts[-1] > 0
