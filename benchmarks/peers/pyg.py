"""PyG's LightGCN at its best: the graph normalised beforehand, fused Adam, and negatives that are not even checked."""

import time
import warnings

import torch
from torch import Tensor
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
    def vectors(self) -> tuple[Tensor, Tensor]:
        vectors = self.model.get_embedding(self.adjacency, self.weights).cpu()
        return vectors[: self.graph.num_users], vectors[self.graph.num_users :]
