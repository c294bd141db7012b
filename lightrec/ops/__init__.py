"""The tuned paths. They work on plain tensors, on any device. Only the names below are public."""

from lightrec.ops.membership import AbsentColumns
from lightrec.ops.propagation import propagate
from lightrec.ops.sparse import SparseMatrix

__all__ = ["AbsentColumns", "SparseMatrix", "propagate"]
