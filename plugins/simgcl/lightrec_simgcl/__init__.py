"""LightGCN with a contrast between noisy views of its vectors."""

import torch
import torch.nn.functional as F
from torch import Tensor

from lightrec import Embeddings, Graph, LightrecError, Step, TableEncoder
from lightrec.ops import propagate


class SimGCL(TableEncoder):
    """Ranks with a clean pass, and contrasts two noisy ones (Yu et al., 2022)."""

    def __init__(
        self,
        dim: int = 64,
        layers: int = 3,
        noise: float = 0.1,
        temperature: float = 0.2,
        weight: float = 0.5,
        init_std: float | None = None,
    ) -> None:
        """
        Args:
            dim: The size of each vector.
            layers: How many times the table is smoothed.
            noise: The length of the random vector added after each layer.
            temperature: The contrast's temperature.
            weight: The contrast's weight in the loss.
            init_std: The spread of the initial normal values, or null for Xavier's uniform ones.
        """
        super().__init__(dim, init_std)
        if layers < 1 or temperature <= 0:
            raise LightrecError("layers must be 1 or more, and temperature above 0.")
        self.layers, self.noise, self.temperature, self.weight = layers, noise, temperature, weight

    def setup(self, graph: Graph) -> None:
        super().setup(graph)
        self.adjacency = graph.normalized_adjacency()

    def forward(self) -> Embeddings:
        return self.view(noisy=False)

    def penalties(self, step: Step) -> dict[str, Tensor]:
        return self.contrast(step, self.view(noisy=True), self.view(noisy=True))

    def view(self, noisy: bool) -> Embeddings:
        """The mean of layers 1 to L. Unlike in LightGCN, the table itself is left out."""
        vectors: Tensor = self.table
        layers = []
        for _ in range(self.layers):
            vectors = propagate(self.adjacency, vectors)
            if noisy:
                vectors = vectors + self.noise * vectors.detach().sign() * F.normalize(torch.rand_like(vectors))
            layers.append(vectors)
        return Embeddings.from_layers(layers, self.graph.num_users, initial=self.table)

    def contrast(self, step: Step, first: Embeddings, second: Embeddings) -> dict[str, Tensor]:
        users, items = step.users.unique(), step.positives.unique()
        of_users = self._info_nce(first.users(users), second.users(users))
        of_items = self._info_nce(first.items(items), second.items(items))
        return {"contrast": self.weight * (of_users + of_items)}

    def _info_nce(self, first: Tensor, second: Tensor) -> Tensor:
        logits = F.normalize(first) / self.temperature @ F.normalize(second).T
        return F.cross_entropy(logits, torch.arange(len(logits), device=logits.device))


class XSimGCL(SimGCL):
    """Makes one noisy pass, and contrasts its result with one of its own layers (Yu et al., 2023)."""

    def __init__(
        self,
        dim: int = 64,
        layers: int = 3,
        contrast_layer: int = 1,
        noise: float = 0.2,
        temperature: float = 0.15,
        weight: float = 0.2,
        init_std: float | None = None,
    ) -> None:
        """
        Args:
            dim: The size of each vector.
            layers: How many times the table is smoothed.
            contrast_layer: The layer, from 1, that the result is contrasted with.
            noise: The length of the random vector added after each layer.
            temperature: The contrast's temperature.
            weight: The contrast's weight in the loss.
            init_std: The spread of the initial normal values, or null for Xavier's uniform ones.
        """
        super().__init__(dim, layers, noise, temperature, weight, init_std)
        if not 1 <= contrast_layer <= layers:
            raise LightrecError(f"contrast_layer must be from 1 to {layers}, not {contrast_layer}.")
        self.contrast_layer = contrast_layer

    def forward(self) -> Embeddings:
        return self.view(noisy=self.training)

    def penalties(self, step: Step) -> dict[str, Tensor]:
        return self.contrast(step, step.embeddings, step.embeddings.layers[self.contrast_layer - 1])
