"""Runs in the peers' environment, without lightrec. Each line of input is a call, and the answer is its seconds."""

import itertools
import json
import os
import sys
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.sparse
import threadpoolctl
import torch


class ALS:
    """implicit's, with one BLAS thread as it advises, since it has threads of its own. A step is one iteration."""

    def __init__(self, shape: list[int], **settings: float) -> None:
        from implicit.cpu.als import AlternatingLeastSquares

        threadpoolctl.threadpool_limits(1, "blas")
        edges = np.load("edges.npz")["train"]
        self.matrix = scipy.sparse.csr_matrix((np.ones(edges.shape[1], np.float32), tuple(edges)), shape)
        self.model = AlternatingLeastSquares(random_state=0, **settings)

    def train(self, steps: int) -> None:
        self.model.iterations = steps
        self.model.fit(self.matrix, show_progress=False)

    def lists(self, path: str, steps: int) -> None:
        """From a file of numbered users and items to every user's top 20."""
        edges = pd.read_csv(path).to_numpy().T
        self.matrix = scipy.sparse.csr_matrix((np.ones(edges.shape[1], np.float32), tuple(edges)), self.matrix.shape)
        self.model.user_factors = self.model.item_factors = None
        self.train(steps)
        with threadpoolctl.threadpool_limits(os.cpu_count(), "blas"):  # its ranking is one large product
            np.save("lists.npy", self.model.recommend(np.arange(self.matrix.shape[0]), self.matrix, 20)[0])


class RecBole:
    """With fused Adam, which its own trainer does not offer."""

    def __init__(self, shape: list[int], model: str, **settings: object) -> None:
        from recbole.config import Config
        from recbole.data import create_dataset, data_preparation
        from recbole.utils import get_model, get_trainer

        Path("log").mkdir(exist_ok=True)
        edges = np.load("edges.npz")
        for part in edges:
            rows = edges[part if edges[part].size else "test"].T  # it needs all three parts
            np.savetxt(f"log/log.{part}.inter", rows, "%d", "\t", header="user_id:token\titem_id:token", comments="")
        fixed = {"data_path": ".", "benchmark_filename": ["train", "validation", "test"], "use_gpu": False}
        measured = {"metrics": ["Recall", "NDCG"], "topk": [20], "valid_metric": "Recall@20"}
        config = Config(model, "log", config_dict=fixed | measured | settings)
        self.dataset = create_dataset(config)
        train, _, self.test = data_preparation(config, self.dataset)
        self.model = get_model(model)(config, train.dataset)
        self.trainer = get_trainer(config["MODEL_TYPE"], model)(config, self.model)
        self.optimizer = torch.optim.Adam(self.model.parameters(), config["learning_rate"], fused=True)
        self.batches = itertools.chain.from_iterable(itertools.repeat(train))

    def train(self, steps: int) -> None:
        self.model.train()
        for batch in itertools.islice(self.batches, steps):
            self.optimizer.zero_grad()
            self.model.calculate_loss(batch).backward()
            self.optimizer.step()

    def evaluate(self) -> None:
        self.model.restore_user_e = None  # or it would reuse the vectors of the last evaluation
        self.trainer.evaluate(self.test, load_best_model=False)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    answers = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)  # the libraries print
    name, given = sys.argv[1:]
    del sys.argv[1:]  # RecBole reads them
    peer = {"ALS": ALS, "RecBole": RecBole}[name](**json.loads(given))
    print("ready", file=answers)
    for line in sys.stdin:
        method, *arguments = json.loads(line)
        start = time.perf_counter()
        getattr(peer, method)(*arguments)
        print(time.perf_counter() - start, file=answers)
