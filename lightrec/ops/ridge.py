"""Ridge regression between sparse matrices, in memory that grows only linearly with their columns."""

import torch

from lightrec.ops.similarity import row_chunks, sparse_product
from lightrec.ops.sparse import SparseMatrix

EXACT_COLUMNS = 4096


def ridge_weights(
    inputs: SparseMatrix, targets: SparseMatrix, ridge: float, kept: int, exact: int = EXACT_COLUMNS
) -> SparseMatrix:
    """(X'X + ridge I)^-1 X'Y for `inputs` X and `targets` Y, both (rows, n), as a sparse (n, n) matrix.

    Only the block of X'X between the `exact` heaviest columns is inverted. The lighter ones, whose entries are small
    beside the ridge, count by their diagonal alone. Each column of the result keeps its `kept` largest magnitudes.
    """
    size, device = inputs.shape[1], inputs.values.device
    diagonal = inputs.values.new_zeros(size).index_add_(0, inputs.columns, inputs.values.square())
    head = diagonal.argsort(descending=True, stable=True)[:exact]
    by_input, by_target = inputs.transposed(), targets.transposed()
    chunks = (head[rows[rows < len(head)]] for rows in row_chunks(size, device) if rows[0] < len(head))
    block = torch.cat([sparse_product(by_input.take_rows(rows), inputs)[:, head] for rows in chunks])
    block.diagonal().add_(ridge)
    inverse = torch.cholesky_inverse(torch.linalg.cholesky(block.double())).to(block.dtype)
    entries = []
    for columns in row_chunks(size, device):
        products = sparse_product(by_target.take_rows(columns), inputs)
        weights = (products / (diagonal + ridge)).index_copy_(1, head, products[:, head] @ inverse)
        magnitudes, rows = weights.abs().topk(min(kept, size), sorted=False)
        found = (rows, columns[:, None].expand_as(rows), weights.gather(1, rows))
        entries.append([of[magnitudes > 0] for of in found])
    rows, columns, values = map(torch.cat, zip(*entries, strict=True))
    return SparseMatrix.from_entries(rows, columns, (size, size), values)
