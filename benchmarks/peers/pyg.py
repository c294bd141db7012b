"""PyG's LightGCN at its best: the graph normalised beforehand, fused Adam, and negatives that are not even checked."""

import time
import warnings

import torch
from torch import Tensor
from torch_geometric.metrics import LinkPredMetricCollection, LinkPredNDCG, LinkPredRecall
from torch_geometric.nn import LightGCN
from torch_geometric.nn.conv.gcn_conv import gcn_norm
from torch_geometric.utils import to_torch_csr_tensor

from lightrec import Graph

warnings.filterwarnings("ignore", "Sparse")


class PyG:
    def __init__(self, graph: Graph, batch_size: int, lr: float, csr: bool = True, device: str = "cpu") -> None:
        self.graph, self.edges, self.batch_size = graph, graph.edges.to(device), batch_size
        self.adjacency, self.weights = gcn_norm(graph.edge_index().to(device), None, graph.num_nodes, False, False)
        if csr:
            self.adjacency, self.weights = to_torch_csr_tensor(self.adjacency, self.weights, graph.num_nodes), None
        self.model = LightGCN(graph.num_nodes, embedding_dim=64, num_layers=3, normalize=False).to(device)
        self.optimizer = torch.optim.Adam(self.model.parameters(), lr, fused=True)

    def train(self, steps: int) -> float:
        start, graph = time.perf_counter(), self.graph
        for _ in range(steps):
            users, positives = self.edges[:, torch.randint(graph.num_edges, (self.batch_size,))]
            items = torch.cat([positives, torch.randint_like(positives, graph.num_items)]) + graph.num_users
            pairs = torch.stack([users.repeat(2), items])
            scores = self.model(self.adjacency, pairs, edge_weight=self.weights)
            self.optimizer.zero_grad()
            loss = self.model.recommendation_loss(*scores.chunk(2), node_id=pairs.unique())
            loss.backward()
            self.optimizer.step()
        loss.item()  # waits for a GPU
        return time.perf_counter() - start

    @torch.no_grad()
    def evaluate(self, held_out: Tensor, users_at_once: int = 4096) -> dict[str, float]:
        """Rank every item for every user, hide the training edges, and look for the held-out ones (2, n)."""
        users, items = self.model.get_embedding(self.adjacency, self.weights).split(
            [self.graph.num_users, self.graph.num_items]
        )
        metrics = LinkPredMetricCollection([LinkPredRecall(20), LinkPredNDCG(20)]).to(users.device)
        for start in range(0, len(users), users_at_once):
            seen, wanted = (of[:, (start <= of[0]) & (of[0] < start + users_at_once)] for of in (self.edges, held_out))
            scores = users[start : start + users_at_once] @ items.T
            scores[seen[0] - start, seen[1]] = -torch.inf
            metrics.update(scores.topk(20).indices, (wanted[0] - start, wanted[1]))
        return {name: float(value) for name, value in metrics.compute().items()}
