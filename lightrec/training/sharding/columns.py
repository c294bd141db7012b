"""One process's columns, and lookups that put them together with the others'."""

import math
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor
from torch.distributed.device_mesh import DeviceMesh
from torch.distributed.tensor import DTensor, Partial, Shard

from lightrec.embeddings import Embeddings, take


@dataclass(frozen=True)
class Columns:
    """Of vectors that have `dim` in all. Every process works out the same loss, so no gradient is ever sent."""

    mesh: DeviceMesh
    dim: int

    @property
    def span(self) -> slice:
        """As `torch.chunk` deals them."""
        width = math.ceil(self.dim / self.mesh.size())
        return slice(width * self.mesh.get_local_rank(), width * (self.mesh.get_local_rank() + 1))

    def gathered(self, own: Tensor) -> Tensor:
        """This process's columns to all of them, (..., dim), with gradients."""
        rows = own.flatten(0, -2)
        whole = DTensor.from_local(
            rows, self.mesh, [Shard(1)], shape=torch.Size([len(rows), self.dim]), stride=(self.dim, 1)
        )
        return whole.full_tensor().unflatten(0, own.shape[:-1])

    def summed(self, own: Tensor) -> Tensor:
        """Over the processes, with gradients."""
        return own - own.detach() + DTensor.from_local(own.detach(), self.mesh, [Partial()]).full_tensor()


class ShardedEmbeddings(Embeddings):
    """Only the rows that are looked up cross between processes, and of inner products only the partial sums."""

    def __init__(self, own: Embeddings, columns: Columns) -> None:
        self._own, self._columns = own, columns
        self.num_users, self.combination = own.num_users, own.combination

    @cached_property
    def vectors(self) -> Tensor:  # type: ignore[override]
        with torch.set_grad_enabled(self._has_gradients):
            return self._columns.gathered(self._own.vectors)

    @property
    def initial(self) -> Tensor:  # type: ignore[override]
        return self._of_initial().vectors

    @property
    def dim(self) -> int:
        return self._columns.dim

    @cached_property
    def layers(self) -> list[Embeddings]:
        return [ShardedEmbeddings(layer, self._columns) for layer in self._own.layers]

    def nodes(self, rows: Tensor) -> Tensor:
        return self._columns.gathered(self._own.nodes(rows))

    def products(self, users: Tensor, items: Tensor) -> Tensor:
        return self._columns.summed(self._own.products(users, items))

    def cosines(self, users: Tensor, items: Tensor) -> Tensor:
        nodes = torch.cat([users[:, None], items + self.num_users], dim=1)
        lengths = self._columns.summed(take(self._own.vectors.square().sum(1), nodes)).clamp(min=1e-24).sqrt()
        return self.products(users, items) / lengths[:, :1] / lengths[:, 1:]

    @property
    def _has_gradients(self) -> bool:
        return self._own._has_gradients

    def _of_initial(self) -> Embeddings:
        return ShardedEmbeddings(self._own._of_initial(), self._columns)

    def _sum_of_squares(self, nodes: Tensor, weights: Tensor | None = None) -> Tensor:
        return self._columns.summed(self._own._sum_of_squares(nodes, weights))
