"""The module and the data under a plain Trainer."""

import pytest
import torch
from lightning import seed_everything
from lightning.pytorch.callbacks import ModelCheckpoint

import lightrec
from helpers import given_split, recommender, trainer
from lightrec import InteractionData, LightrecError, Loss, Recommender
from lightrec.encoders import GNN, MF, NGCF, LightGCN, Popular
from lightrec.losses import SampledSoftmax, Triplet
from lightrec.ranking.rankers import DotRanker
from lightrec.samplers import InBatch, Uniform
from lightrec.scorers import Cosine, Dot


class Recording(Uniform):
    def __init__(self):
        super().__init__()
        self.draws = []

    def forward(self, request):
        negatives = super().forward(request)
        self.draws.append((request.positives.tolist(), negatives.items.tolist()))
        return negatives


class Returning(Loss):
    def __init__(self, make):
        super().__init__()
        self._settings, self.make = {}, make

    def forward(self, step):
        return self.make(step)


def test_fit_test_and_load_with_lightnings_own_callbacks(log):
    model, data = recommender(), InteractionData(log)
    keeper = ModelCheckpoint("checkpoints", monitor="validation/recall@20", mode="max")
    fitter = trainer(max_epochs=3, callbacks=[keeper], enable_checkpointing=True)
    fitter.fit(model, data)
    (tested,) = fitter.test(model, data, ckpt_path="best", verbose=False)
    assert lightrec.load(keeper.best_model_path).evaluate()["ndcg@20"] == pytest.approx(tested["test/ndcg@20"])
    (again,) = trainer().test(Recommender.load_from_checkpoint(keeper.best_model_path), data, verbose=False)
    assert again == tested


def test_a_model_without_parameters_needs_no_other_part(log):
    fitter = trainer(max_epochs=50)
    fitter.fit(model := Recommender(Popular()), data := InteractionData(log))
    assert fitter.global_step == 0 and fitter.validate(model, data, verbose=False)[0]["validation/recall@20"] > 0


@pytest.mark.parametrize("encoder", [MF, LightGCN, NGCF, GNN])
def test_nodes_without_training_edges_break_nothing(encoder):
    model, data = recommender(encoder()), given_split("ax ay bx", test="by cx az")
    trainer(max_epochs=2).fit(model, data)
    assert model.encoder().vectors.isfinite().all()
    counts = data.dataset.counts()
    assert (counts["users_without_training"], counts["items_without_training"]) == (1, 1)


def test_a_user_without_training_edges_gets_popular_items_and_stays_in_the_mean():
    model, data = recommender(MF(1), k=[1]), given_split("ax ay bx", test="az cx dy")
    model.bind(data.dataset)
    model.load_state_dict({"encoder.table": torch.tensor([1.0, 1, 1, 1, 0, 1, 2])[:, None]})  # the model prefers z
    # Only z is left for a, a hit. c and d get x: a hit and a miss.
    assert trainer().test(model, data, verbose=False)[0]["test/recall@1"] == pytest.approx(2 / 3)


def test_the_seed_may_be_set_after_the_data_is_made(log):
    def draws(data, seed):
        seed_everything(seed)
        model = recommender(MF(2), sampler=Recording())
        trainer(max_epochs=1).fit(model, data)
        return model.sampler.draws

    reused = InteractionData(log)
    assert draws(reused, 1) == draws(InteractionData(log), 1) != draws(reused, 2)


def test_each_epoch_draws_anew_and_a_seed_repeats_them_all():
    def draws(seed):
        seed_everything(seed)
        model = recommender(MF(2), sampler=Recording())
        log = [("a", str(item)) for item in range(100)] + [("b", str(item)) for item in range(100, 1000)]
        trainer(max_epochs=2, limit_train_batches=2).fit(model, given_split(log, batch_size=50))
        return model.sampler.draws

    first = draws(1)
    assert len({str(part) for draw in first for part in draw}) == 8
    assert draws(1) == first != draws(2)


def test_evaluation_follows_the_present_weights():
    model, data = recommender(MF(1), k=[1]), given_split("az bx by", test="ax")
    model.bind(data.dataset)
    for items, expected in [([2.0, 1, 0], 1), ([1.0, 2, 0], 0)]:
        model.load_state_dict({"encoder.table": torch.tensor([1.0, 1, *items])[:, None]})
        assert trainer().test(model, data, verbose=False)[0]["test/recall@1"] == expected


def test_no_users_by_items_array_is_ever_made(monkeypatch):
    size, chunks, scores = 200_000, [], DotRanker.scores
    monkeypatch.setattr(DotRanker, "scores", lambda *given: chunks.append(len(given[1])) or scores(*given))
    pairs = [(user, (user + offset) % size) for user in range(size) for offset in (0, 1)]
    model, data = (recommender(LightGCN(4, 1)), given_split(pairs, test=[(user, user + 2) for user in range(99)]))
    trainer(limit_train_batches=1).fit(model, data)
    assert len(model.encoder.adjacency.values) == 800_000
    assert 0 < trainer().test(model, data, verbose=False)[0]["test/coverage@20"] <= 99 * 20 / size
    assert sum(chunks) >= 99 and max(chunks) <= 32


@pytest.mark.parametrize("encoder", [MF, LightGCN, NGCF, GNN])
@pytest.mark.parametrize("parts", [dict, lambda: {"loss": SampledSoftmax(), "sampler": InBatch(), "scorer": Cosine()}])
def test_mixed_precision(log, encoder, parts):
    def loss(precision):
        seed_everything(0)
        fitter = trainer(precision=precision, max_epochs=4, check_val_every_n_epoch=4)
        fitter.fit(recommender(encoder(dim=8), lr=0.05, **parts()), InteractionData(log))
        return fitter.callback_metrics["train/loss"].item()

    assert loss("bf16-mixed") == pytest.approx(loss("32-true"), rel=0.02)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda step: step.positive_scores.mean() * (torch.nan if step.progress.step == 2 else 1), "nan at step 3"),
        (lambda step: step.positive_scores, r"must return one number, not a \(50,\) tensor"),
    ],
)
def test_a_faulty_loss_stops_the_run(log, make, message):
    with pytest.raises(LightrecError, match=message):
        trainer().fit(recommender(loss=Returning(make)), InteractionData(log, batch_size=50))


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (lambda: Recommender(MF(), Dot()), "needs a loss and a sampler"),
        (lambda: recommender(loss=Triplet()), "Add --model.scorer Cosine"),
        (lambda: recommender(MF(init_std=torch.tensor(0.1))), "cannot be saved"),
    ],
)
def test_a_model_that_cannot_work_is_refused_before_training(model, message):
    with pytest.raises(LightrecError, match=message):
        model().bind(given_split("ax by").dataset)


def test_a_model_refuses_other_ids_of_the_same_shape():
    model = recommender()
    model.bind(given_split("ax by").dataset)
    with pytest.raises(LightrecError, match="other data"):
        model.bind(given_split("ax cy").dataset)
