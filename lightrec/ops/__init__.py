"""The tuned paths. They work on plain tensors, on any device."""

from lightrec.ops.edges import SymmetricEdges
from lightrec.ops.membership import AbsentColumns, EntrySet, contains_shared
from lightrec.ops.pairs import pair_products, sum_of_squares
from lightrec.ops.propagation import layer_mean, propagate
from lightrec.ops.similarity import largest_in_rows, row_chunks, sparse_product
from lightrec.ops.softmax import mean_log_sum_exp
from lightrec.ops.sparse import SparseMatrix
from lightrec.ops.svd import truncated_svd
from lightrec.ops.topk import inner_products, top_k

__all__ = [
    "AbsentColumns",
    "EntrySet",
    "SparseMatrix",
    "SymmetricEdges",
    "contains_shared",
    "inner_products",
    "largest_in_rows",
    "layer_mean",
    "mean_log_sum_exp",
    "pair_products",
    "propagate",
    "row_chunks",
    "sparse_product",
    "sum_of_squares",
    "top_k",
    "truncated_svd",
]
