"""Small builders that many tests share."""

import os
import sys
from pathlib import Path

import lightning
import polars as pl
import pytest
import torch
from torch.testing import assert_close

from lightrec import Embeddings, InteractionData, Negatives, Progress, Recommender, Request, Step
from lightrec.data.named.demo import demo_log
from lightrec.encoders import LightGCN
from lightrec.losses import BPR
from lightrec.ops import SparseMatrix
from lightrec.plugin.base import plugins_in
from lightrec.samplers import Uniform
from lightrec.scorers import Dot
from lightrec.training.config.presets import presets

ROOT = Path(__file__).parent.parent
MODEL_PRESETS = [name for name in sorted(presets()) if "/" not in name and name not in ("demo", "wandb", "content")]
LOOPBACK = {"GLOO_SOCKET_IFNAME": "lo", "MASTER_ADDR": "127.0.0.1", "OMP_NUM_THREADS": "1", "PYTHONPATH": "."}

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="names Linux's loopback interface")
needs_data = pytest.mark.skipif(
    not os.environ.get("LIGHTREC_DATA"), reason="needs the public data sets: set LIGHTREC_DATA"
)


def frame(pairs):
    """`"ax ay bx"`, or a list of (user, item), as a log."""
    rows = [tuple(pair) for pair in (pairs.split() if isinstance(pairs, str) else pairs)]
    return pl.DataFrame(rows, schema=["user", "item"], orient="row")


def given_split(train, test=None, validation=None, **settings):
    held_out = (None if part is None else frame(part) for part in (validation, test))
    return InteractionData.from_frames(frame(train), *held_out, split="none", **settings)


def named_edges(dataset, part):
    users, items = dataset.edges[part]
    return list(zip(dataset.users.at(users), dataset.items.at(items), strict=True))


def recommender(encoder=None, **settings):
    parts = {"scorer": Dot(), "loss": BPR(), "sampler": Uniform()}
    return Recommender(encoder or LightGCN(dim=8, layers=2), **{**parts, **settings})


def trainer(**settings):
    quiet = dict.fromkeys(["logger", "enable_checkpointing", "enable_progress_bar", "enable_model_summary"], False)
    return lightning.Trainer(**{"accelerator": "cpu", "max_epochs": 1, **quiet, **settings})


def set_up(plugin, graph):
    for inner in plugins_in(plugin):
        inner.setup(graph)
    return plugin


def request(users, positives, user_vectors, item_vectors, scorer=None, step=0):
    """A sampler's request, with ten steps to the epoch."""
    embeddings = Embeddings(torch.cat([user_vectors, item_vectors]), len(user_vectors))
    shares = torch.full((len(item_vectors),), 1 / len(item_vectors))
    users, positives = torch.as_tensor(users), torch.as_tensor(positives)
    return Request(users, positives, shares, embeddings, scorer or Dot(), Progress(step, 10))


def step_with_scores(scores, triples, **negatives):
    """A step whose scores are entries of `scores` (users, items). A triple is (user, positive, [negatives])."""
    users, positives, items = zip(*triples, strict=True)
    asked = request(users, positives, scores, torch.eye(scores.shape[1]))
    return Step(asked, Negatives(torch.tensor(items), **negatives))


def sparse(dense):
    rows, columns = dense.nonzero().T
    return SparseMatrix.from_entries(rows, columns, dense.shape, dense[rows, columns])


def assert_same_with_gradients(actual, expected, inputs, atol=1e-5, rtol=1e-4, gradient_slack=10):
    assert_close(actual, expected, atol=atol, rtol=rtol)
    inputs, weights = list(inputs), torch.randn_like(expected)
    gradients = [torch.autograd.grad(output, inputs, weights) for output in (actual, expected)]
    assert_close(*gradients, atol=gradient_slack * atol, rtol=gradient_slack * rtol)


def write_item_table(name):
    """items.csv, for the demo's albums or for the fixture `log`, with each item's genre."""
    if name == "demo":
        items = demo_log()["item"].unique().sort()
        genres = items.str.extract("^([^:]+)")
    else:
        items, genres = [f"i{item}" for item in range(36)], ["abc"[item // 12] for item in range(36)]
    pl.DataFrame({"item": items, "genre": genres}).write_csv("items.csv")
