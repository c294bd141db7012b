"""The tuned paths. They work on plain tensors, on any device."""

from lightrec.ops.membership import AbsentColumns, EntrySet, contains_shared
from lightrec.ops.pairs import pair_products, sum_of_squares
from lightrec.ops.propagation import layer_mean, propagate
from lightrec.ops.sparse import SparseMatrix
from lightrec.ops.topk import inner_products, top_k

__all__ = [
    "AbsentColumns",
    "EntrySet",
    "SparseMatrix",
    "contains_shared",
    "inner_products",
    "layer_mean",
    "pair_products",
    "propagate",
    "sum_of_squares",
    "top_k",
]
