"""Models that read order and time."""

import itertools
import math
from pathlib import Path

import polars as pl
import pytest
import torch
from torch.testing import assert_close

from helpers import assert_same_with_gradients, given_split, set_up, sparse
from lightrec import InteractionData, Validation
from lightrec.data.batches import SequenceBatches
from lightrec.encoders import RecencyRidge, SASRec, SequentialRidge
from lightrec.ops.ragged import map_sequences
from lightrec.ops.ridge import GramInverse
from lightrec.plugin import registry
from lightrec.ranking import Query
from lightrec.ranking.accuracy import Accuracy
from lightrec.ranking.fallback import Fallback
from lightrec.scorers import Cosine
from lightrec.testing.base import Suite

WALKS = {"a": "pqrsp", "b": "qrt", "c": "s", "d": "tpq"}  # an event a day, and all end on day 9


@pytest.fixture
def dataset():
    rows = [
        (user, item, 1_700_000_000 + 86_400 * (10 - len(walk) + step))
        for user, walk in WALKS.items()
        for step, item in enumerate(walk)
    ]
    log = pl.DataFrame(rows, schema=["user", "item", "time"], orient="row")
    return InteractionData.from_frames(log, split="none", repeats=True).dataset


@pytest.fixture
def ring():
    """Each user has six neighbours in a row, from a ring of 30 items. Only their order tells which way comes next."""
    rows = [f"u{user},i{(user + step) % 30},{1_700_000_000 + step}" for user in range(120) for step in range(6)]
    Path("ring.csv").write_text("\n".join(["user,item,time", *rows]))


def counts(weighted_items, items):
    row = torch.zeros(len(items))
    for item, weight in weighted_items:
        row[list(items).index(item)] += weight
    return row


def solved(inputs, targets, ridge):
    return torch.linalg.solve(inputs.T @ inputs + ridge * torch.eye(inputs.shape[1]), inputs.T @ targets)


def test_the_ridge_is_exact_among_heavy_columns_and_diagonal_elsewhere():
    inputs, targets = torch.rand(20, 5) * torch.tensor([1, 5, 0.1, 4, 3]), torch.rand(20, 5)
    expected, head = inputs.T @ targets / (inputs.square().sum(0) + 2)[:, None], [1, 3, 4]
    expected[head] = solved(inputs[:, head], targets, 2)
    inverse, products = GramInverse.of(sparse(inputs), 2, exact=3), sparse(targets.T @ inputs)
    assert_close(inverse.times(products), expected)
    largest = expected.where(expected.abs() >= expected[head].abs().sort(0).values[-2], 0)
    assert_close(inverse.pruned_times(products, kept=2).dense(), largest)


@pytest.mark.parametrize("form", ["block", "offsets"])
def test_recency_ridge_follows_its_formula(dataset, monkeypatch, form):
    monkeypatch.setattr(RecencyRidge, "_is_large", form == "offsets")
    decayed = [[(item, 0.5 ** (age / 2)) for age, item in enumerate(WALKS[user][::-1])] for user in dataset.users]
    roots = torch.stack([counts(events, dataset.items) for events in decayed]).sqrt()
    encoder = set_up(RecencyRidge(half_life=2, ridge=3), dataset.graph)
    assert_close(encoder.ranker().answer(Query.of_graph(dataset.graph)), roots @ solved(roots, roots, 3))
    assert form in encoder.solution


def test_with_few_users_recency_ridge_inverts_among_those():
    graph = given_split((torch.rand(5, 40) < 0.4).nonzero().tolist()).dataset.graph
    encoder, had = set_up(RecencyRidge(ridge=3), graph), graph.matrix.dense()
    assert_close(encoder.ranker().answer(Query.of_graph(graph)), had @ solved(had, had, 3))
    assert encoder.solution["kernel"].shape == (5, 5)


@pytest.mark.parametrize(("most_entries", "depth"), [(100, 5), (16, 2)])
def test_sequential_ridge_follows_its_formula(dataset, monkeypatch, most_entries, depth):
    """The rows for each user's last two events have 15 entries in all, and those for the third last 8 more."""
    monkeypatch.setattr("lightrec.models.ridge._MOST_ENTRIES", most_entries)

    def profile(walk, steps, floor):
        events = [(item, max(math.exp(-gap / steps), floor)) for gap, item in enumerate(walk[::-1][:3])]
        return counts(events, dataset.items)

    rows = [
        (scale * profile(walk[:place], 1, 0.2), scale * counts([(walk[place], 1)], dataset.items))
        for forward in WALKS.values()
        for walk, scale in [(forward, 1), (forward[::-1], 0.5**0.5)]
        for place in range(1, len(walk))
        if (len(walk) - 1 - place if scale == 1 else place) < depth
    ]
    weights = solved(*map(torch.stack, zip(*rows, strict=True)), 3)
    expected = torch.stack([profile(WALKS[user], 2, 0.5) for user in dataset.users]) @ weights
    encoder = SequentialRidge(steps=1, ridge=3, scoring_steps=2, scoring_floor=0.5, history_length=3)
    assert_close(set_up(encoder, dataset.graph).ranker().answer(Query.of_graph(dataset.graph)), expected)


def test_sequences_in_groups_give_what_each_gives_alone():
    encoder, lengths = SASRec(dim=8).eval(), torch.tensor([3, 50, *[1] * 20, 7, 49])
    vectors = torch.randn(int(lengths.sum()), 8)
    alone = torch.cat([encoder.encode(sequence[None])[0] for sequence in vectors.split(lengths.tolist())])
    assert_close(map_sequences(encoder.encode, vectors, lengths), alone, atol=1e-4, rtol=1e-4)


def test_an_epoch_has_every_transition_once_in_pieces_cut_from_the_end(dataset):
    pieces = []
    for batch in SequenceBatches(dataset, batch_size=3, length=3, epoch_seed=lambda: 0):
        for rows in torch.arange(len(batch.items)).split(batch.lengths.tolist()):
            pieces.append(tuple("".join(dataset.items.at(items[rows])) for items in (batch.previous, batch.items)))
    assert sorted(pieces) == [("p", "q"), ("qr", "rt"), ("qrs", "rsp"), ("tp", "pq")]


@pytest.mark.parametrize(
    "model",
    [
        "--config sasrec --model.encoder.history_length 3 --data.batch_size 64 --trainer.max_epochs 8",
        "--model.encoder SequentialRidge",
    ],
)
def test_order_decides_for_known_users_and_new_ones(lightrec, ring, model):
    results = lightrec.fit(f"{model} --data.path ring.csv --data.split leave_one_out --model.k [1,20]")
    assert results["test"]["recall@1"] > 0.9  # which needs the validation event, the latest, in the history
    Path("today.csv").write_text("user,item,time\nx,i4,1800000002\nx,i20,1800000001\ny,i4,1800000001\ny,i20,1800000002")
    rows = lightrec("recommend run --history today.csv -k 1").rows
    assert {row["user"]: row["item"] for row in rows} == {"x": "i5", "y": "i21"}


@pytest.mark.parametrize(
    "entry",
    [of for of in registry.installed() if of.plugin.kind in ("loss", "sampler") and of.package == "lightrec"],
    ids=lambda entry: entry.name,
)
def test_sasrec_trains_with_every_loss_and_sampler(entry):
    class Pairing(Suite):
        plugin, with_types = entry.plugin, entry.name == "Logged"

        def partners(self):
            return {**super().partners(), "encoder": SASRec(dim=8), "scorer": Cosine()}

    model = Pairing().model()
    Pairing().loss(model).backward()
    assert model.encoder.positions.grad.any()


def test_smoothing_adds_the_vectors_of_nearby_items(dataset):
    items, links = list(dataset.items), torch.zeros(5, 5)
    for walk in WALKS.values():
        for first, second in itertools.permutations(range(len(walk)), 2):
            links[items.index(walk[first]), items.index(walk[second])] += 1 / abs(first - second)
    encoder, scales = set_up(SASRec(dim=4, smoothing=2), dataset.graph), links.sum(1).rsqrt()
    expected = encoder.table + 2 * (scales[:, None] * links * scales) @ encoder.table
    assert_same_with_gradients(encoder.item_vectors(), expected, [encoder.table])


def test_choosing_settings_again_gives_the_same():
    dataset = InteractionData(name="demo").dataset
    encoder, validation = set_up(SequentialRidge(), dataset.graph), Validation.of(dataset, Accuracy(), Fallback())
    first = encoder.calibrate(validation)
    assert encoder.calibrate(validation) == first == {"settings": encoder.chosen}
