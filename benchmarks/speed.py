"""lightrec's speed on Gowalla, as ratios to PyG, RecBole and implicit.

python benchmarks speed [steps] [evaluation] [costs] [lists] [gpu]

RecBole and implicit are installed into an environment of their own, under --folder.
"""

import argparse
from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch

from lightrec import InteractionData, Parts
from lightrec.data import Dataset
from lightrec.encoders import LightGCN
from lightrec.losses import BPR
from lightrec.metrics.evaluation import evaluate
from lightrec.ops.allocator import keep_freed_memory
from lightrec.ops.sparse import SparseMatrix, torch_csr
from lightrec.samplers import Uniform
from lightrec.scorers import Dot
from lists import lists
from peers import Isolated, Peer
from peers.pyg import PyG
from runs import print_table
from timing import Timer, lightning_share, lightrec_step, medians, timed

LIGHTGCN, NGCF, MF = (f"--config=gowalla/{model}-paper" for model in ("lightgcn", "ngcf", "mf"))
HALF = "--model.encoder.float16=true"
ROUNDS = 5


def whole_file() -> Dataset:
    return InteractionData(name="gowalla", split="none").dataset


def peer_step(peer: Peer, steps: int) -> Timer:
    peer.train(1)  # warm up
    return lambda: peer.train(steps) / steps


def print_ratios(timers: dict[str, Timer], pairs: list[tuple[str, str]]) -> None:
    seconds = medians(timers, ROUNDS)
    rows = [
        [
            ours,
            f"{seconds[ours] * 1000:,.4g} ms",
            peer,
            f"{seconds[peer] * 1000:,.4g} ms",
            f"{seconds[peer] / seconds[ours]:.1f}",
        ]
        for ours, peer in pairs
    ]
    print_table(["Work", "lightrec", "Peer", "Its time", "Times as fast"], rows)


def steps(folder: Path) -> None:
    dataset = whole_file()
    graph = dataset.graph
    recbole_ngcf = Isolated("RecBole", dataset, folder, model="NGCF", train_batch_size=1024)
    timers = {
        "LightGCN step": lightrec_step([LIGHTGCN], steps=60),
        "LightGCN step, float16": lightrec_step([LIGHTGCN, HALF], steps=60),
        "PyG, CSR": peer_step(PyG(graph, 2048, 1e-3), steps=3),
        "PyG, edge_index": peer_step(PyG(graph, 2048, 1e-3, csr=False), steps=1),
        "NGCF step": lightrec_step([NGCF], steps=25),
        "RecBole's NGCF": peer_step(recbole_ngcf, steps=1),
    }
    pairs = [
        ("LightGCN step", "PyG, CSR"),
        ("LightGCN step", "PyG, edge_index"),
        ("LightGCN step, float16", "PyG, CSR"),
        ("NGCF step", "RecBole's NGCF"),
    ]
    print_ratios(timers, pairs)


def evaluation(folder: Path) -> None:
    dataset, parts = whole_file(), Parts(LightGCN(), Dot(), BPR(), Uniform())
    parts.setup(dataset.graph)
    users_at_once = {"eval_batch_size": 128 * (len(dataset.items) + 1)}
    recbole = Isolated("RecBole", dataset, folder, model="LightGCN", n_layers=3, train_batch_size=2048, **users_at_once)
    keep_freed_memory()  # as the command does
    timers = {
        "Evaluation": lambda: timed(lambda: evaluate(parts.ranker(), dataset, "test", [20])),
        "RecBole's evaluation": recbole.evaluate,
    }
    print_ratios(timers, [("Evaluation", "RecBole's evaluation")])


def costs(folder: Path) -> None:
    encoder = LightGCN()
    encoder.setup(whole_file().graph)
    encoder()
    matrix, table = encoder.in_training.matrix, encoder.table.detach()
    moved = len(matrix.columns) * (table[0].nbytes + 8) + table.nbytes  # a row, an index and a value for each entry
    beyond_any_cache = torch.ones(2**28)
    seconds = medians(
        {"product": lambda: timed(lambda: matrix.multiply(table), 20), "sum": lambda: timed(beyond_any_cache.sum)}, 9
    )
    print(f"The sparse product moves {moved / seconds['product'] / 1e9:.0f} GB/s.")
    print(f"Memory is read at {beyond_any_cache.nbytes / seconds['sum'] / 1e9:.0f} GB/s.")
    for config in (LIGHTGCN, MF):
        print(f"Lightning and batching take {lightning_share([config], steps=200):.1%} of a step of {config}.")


def gpu(folder: Path) -> None:
    gpu_products()
    gpu_steps()
    gpu_evaluation()


def gpu_products() -> None:
    """One product of the graph, as it is and with an item that a million users have had."""
    users = torch.arange(1_000_000).repeat(5)
    items = torch.randint(1, 100_000, users.shape).index_fill_(0, users[:1_000_000], 0)
    graphs = {"Gowalla": whole_file().graph.matrix, "a hub": SparseMatrix.from_pairs(users, items, (10**6, 10**5))}
    timers, pairs = {}, []
    for name, edges in graphs.items():
        matrix = edges.bipartite().cuda()
        table, csr = torch.randn(matrix.shape[1], 64, device="cuda"), torch_csr(matrix)
        pairs.append((f"Product, {name}", f"cuSPARSE, {name}"))
        for label, product in zip(pairs[-1], (matrix.multiply, csr.matmul), strict=True):
            timers[label] = partial(timed_on_gpu, partial(product, table), 20)
    print_ratios(timers, pairs)


def timed_on_gpu(work: Callable[[], object], times: int) -> float:
    def waited() -> None:
        for _ in range(times):
            work()
        torch.cuda.synchronize()

    waited()
    return timed(waited) / times


def gpu_evaluation() -> None:
    dataset, parts = whole_file(), Parts(LightGCN(), Dot(), BPR(), Uniform())
    peer, held_out = PyG(dataset.graph, 2048, 1e-3, device="cuda"), dataset.edges["test"].cuda()
    parts.setup(dataset.graph)
    parts.modules().cuda().eval()
    timers = {
        "Evaluation": partial(timed_on_gpu, lambda: evaluate(parts.ranker(), dataset, "test", [20]), 1),
        "PyG's evaluation": partial(timed_on_gpu, lambda: peer.evaluate(held_out), 1),
    }
    print_ratios(timers, [("Evaluation", "PyG's evaluation")])


def gpu_steps() -> None:
    graph, on_gpu = whole_file().graph, [LIGHTGCN, "--trainer.accelerator=gpu"]
    timers = {
        "LightGCN step": lightrec_step(on_gpu, steps=300),
        "LightGCN step, mixed": lightrec_step([*on_gpu, HALF, "--trainer.precision=16-mixed"], steps=300),
        "PyG, CSR": peer_step(PyG(graph, 2048, 1e-3, device="cuda"), steps=100),
        "PyG, edge_index": peer_step(PyG(graph, 2048, 1e-3, csr=False, device="cuda"), steps=100),
    }
    print_ratios(timers, [(ours, peer) for ours in list(timers)[:2] for peer in list(timers)[2:]])


BENCHMARKS: dict[str, Callable[[Path], None]] = {
    "steps": steps,
    "evaluation": evaluation,
    "costs": costs,
    "lists": lists,
    "gpu": gpu,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", default=["steps", "evaluation", "costs", "lists"])
    parser.add_argument("--folder", type=Path, default=Path("runs/speed"))
    options = parser.parse_args()
    if unknown := set(options.names) - BENCHMARKS.keys():
        parser.error(f"unknown: {', '.join(sorted(unknown))}")
    for name in options.names:
        BENCHMARKS[name](options.folder)
