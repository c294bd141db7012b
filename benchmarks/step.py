"""A float32 step of gowalla/lightgcn-paper beside PyG's LightGCN, and a full evaluation.

LIGHTREC_DATA=... python benchmarks/step.py
"""

import time
import warnings
from collections.abc import Callable

import torch
from torch_geometric.nn import LightGCN as PyGLightGCN
from torch_geometric.nn.conv.gcn_conv import gcn_norm
from torch_geometric.utils import to_torch_csr_tensor

from lightrec import Graph, InteractionData, Parts
from lightrec.data import Dataset
from lightrec.encoders import LightGCN
from lightrec.metrics.evaluation import evaluate
from lightrec.scorers import Dot
from timing import lightrec_step, medians

BATCH, DIM, LAYERS = 2048, 64, 3


def pyg_step(graph: Graph, csr: bool, steps: int) -> Callable[[], float]:
    """PyG at its best: the graph normalised beforehand, fused Adam, and negatives that are not even checked."""
    edge_index, weights = gcn_norm(graph.edge_index(), num_nodes=graph.num_nodes, add_self_loops=False)
    adjacency = to_torch_csr_tensor(edge_index, weights, graph.num_nodes) if csr else edge_index
    model = PyGLightGCN(graph.num_nodes, DIM, LAYERS, normalize=False)
    optimizer = torch.optim.Adam(model.parameters(), lr=1e-3, fused=True)

    def step() -> None:
        users, positives = graph.edges[:, torch.randint(graph.num_edges, (BATCH,))]
        items = torch.cat([positives, torch.randint(graph.num_items, (BATCH,))]) + graph.num_users
        pairs = torch.stack([users.repeat(2), items])
        scores = model(adjacency, pairs, edge_weight=None if csr else weights)
        optimizer.zero_grad()
        model.recommendation_loss(*scores.chunk(2), node_id=pairs.unique()).backward()
        optimizer.step()

    step()  # warm up
    return lambda: timed(step, steps)


def evaluation(dataset: Dataset) -> Callable[[], float]:
    """Propagate, rank every item for every user, and take all twelve metrics."""
    parts = Parts(LightGCN(DIM, LAYERS), Dot())
    parts.encoder.setup(dataset.graph)
    return lambda: timed(lambda: evaluate(parts.ranker(), dataset, "test", (10, 20)), 1)


def timed(work: Callable[[], object], times: int) -> float:
    start = time.perf_counter()
    for _ in range(times):
        work()
    return (time.perf_counter() - start) / times


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "Sparse")
    dataset = InteractionData(name="gowalla", split="none").dataset
    timers = {
        "lightrec step": lightrec_step(["--config", "gowalla/lightgcn-paper"], steps=100),
        "PyG step, CSR matrix": pyg_step(dataset.graph, csr=True, steps=4),
        "PyG step, edge_index": pyg_step(dataset.graph, csr=False, steps=1),
        "lightrec full evaluation": evaluation(dataset),
    }
    seconds = medians(timers, rounds=5)
    for name, value in seconds.items():
        print(f"{name:26}{value * 1000:8.0f} ms {value / seconds['lightrec step']:7.1f} lightrec steps")
