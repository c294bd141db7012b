"""A compressed sparse row matrix."""

from __future__ import annotations

import warnings
from functools import cache

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from lightrec.ops.sorting import sorted_values, stable_order

_ROWS_AT_ONCE = 2**17


class SparseMatrix(nn.Module):
    """A CSR matrix kept as three dense buffers: it follows its owner's device, and is never checkpointed.

    `from_entries` sorts the columns within each row. Indices are int32, for which `embedding_bag` is fastest,
    unless there are too many entries for that.
    """

    offsets: Tensor
    columns: Tensor
    values: Tensor

    def __init__(
        self, offsets: Tensor, columns: Tensor, values: Tensor, num_columns: int, symmetric: bool = False
    ) -> None:
        super().__init__()
        index = torch.int32 if max(len(columns), num_columns) < 2**31 else torch.int64
        self.register_buffer("offsets", offsets.to(index), persistent=False)
        self.register_buffer("columns", columns.to(index), persistent=False)
        self.register_buffer("values", values, persistent=False)
        self.shape = (len(offsets) - 1, num_columns)
        self.symmetric = symmetric

    @classmethod
    def from_entries(
        cls,
        rows: Tensor,
        columns: Tensor,
        shape: tuple[int, int],
        values: Tensor | None = None,
        symmetric: bool = False,
    ) -> SparseMatrix:
        """Build from distinct (row, column) entries in any order. Values default to 1."""
        keys = (rows.long() * shape[1]).add_(columns)
        order = slice(None) if (keys[1:] > keys[:-1]).all() else stable_order(keys)
        values = torch.ones(len(rows), device=rows.device) if values is None else values[order]
        offsets = F.pad(torch.bincount(rows, minlength=shape[0]).cumsum(0), (1, 0))
        return cls(offsets, columns[order], values, shape[1], symmetric)

    @classmethod
    def from_pairs(cls, rows: Tensor, columns: Tensor, shape: tuple[int, int]) -> SparseMatrix:
        """A binary matrix, from (row, column) pairs that may repeat."""
        keys = sorted_values((rows.long() * shape[1]).add_(columns)).unique_consecutive()
        offsets = torch.searchsorted(keys, torch.arange(shape[0] + 1, device=keys.device) * shape[1])
        return cls(offsets, keys % shape[1], torch.ones(len(keys), device=keys.device), shape[1])

    @classmethod
    def from_repeats(
        cls, rows: Tensor, columns: Tensor, shape: tuple[int, int], values: Tensor, reduce: str = "sum"
    ) -> SparseMatrix:
        """As `from_entries`, but a pair may repeat. `reduce` merges its values, as in `Tensor.scatter_reduce`."""
        order = stable_order(keys := (rows.long() * shape[1]).add_(columns))
        keys, places = keys.index_select(0, order).unique_consecutive(return_inverse=True)
        offsets = torch.searchsorted(keys, torch.arange(shape[0] + 1, device=keys.device) * shape[1])
        merged, values = values.new_zeros(len(keys)), values.index_select(0, order)
        if reduce == "sum":
            merged.index_add_(0, places, values)
        else:
            merged.scatter_reduce_(0, places, values, reduce, include_self=False)
        return cls(offsets, keys % shape[1], merged, shape[1])

    @classmethod
    def one_hot(cls, columns: Tensor, num_columns: int) -> SparseMatrix:
        """A row for each of `columns`, with a 1 there."""
        offsets = torch.arange(len(columns) + 1, device=columns.device)
        return cls(offsets, columns, torch.ones(len(columns), device=columns.device), num_columns)

    def row_lengths(self) -> Tensor:
        return self.offsets.diff().long()

    def entries(self) -> Tensor:
        """The row and the column of each stored value: (2, entries)."""
        rows = torch.repeat_interleave(self.row_lengths(), output_size=len(self.columns))
        return torch.stack([rows, self.columns.long()])

    def take_rows(self, rows: Tensor) -> SparseMatrix:
        """The matrix made of these rows, which may repeat."""
        offsets, places = row_entries(self.offsets, rows)
        columns, values = self.columns.index_select(0, places), self.values.index_select(0, places)
        return SparseMatrix(offsets, columns, values, self.shape[1])

    def take_columns(self, columns: Tensor) -> SparseMatrix:
        """The matrix made of these distinct columns. A row's entries keep their order."""
        places = self.columns.new_full((self.shape[1],), -1)
        places[columns] = torch.arange(len(columns), device=places.device, dtype=places.dtype)
        places = places.index_select(0, self.columns)
        kept = places >= 0
        return SparseMatrix(F.pad(kept.cumsum(0), (1, 0))[self.offsets], places[kept], self.values[kept], len(columns))

    def sample_rows(self, most: int) -> SparseMatrix:
        """At most so many entries of each row, evenly spaced from a random start, and scaled to be right on average."""
        lengths = self.row_lengths()
        counts = lengths.clamp(max=most)
        offsets, scales = F.pad(counts.cumsum(0), (1, 0)), (lengths / counts).to(self.values.dtype)
        starts, columns, values = torch.randint_like(lengths, 2**62) % lengths.clamp(min=1), [], []
        for some in torch.arange(len(lengths), device=lengths.device).split(_ROWS_AT_ONCE):
            rows = some.repeat_interleave(counts[some])
            steps = torch.arange(len(rows), device=rows.device) + offsets[some[:1]] - offsets[rows]
            places = self.offsets[rows] + (steps * lengths[rows] + starts[rows]) // counts[rows]
            columns.append(self.columns[places])
            values.append(self.values[places] * scales[rows])
        return SparseMatrix(offsets, torch.cat(columns), torch.cat(values), self.shape[1])

    def with_one_more(self, columns: Tensor, num_columns: int) -> SparseMatrix:
        """Each row gains a last entry: a 1 in its own one of `columns` (rows)."""
        offsets = self.offsets.long() + torch.arange(len(self.offsets), device=columns.device)
        is_old = columns.new_ones(len(self.columns) + len(columns), dtype=torch.bool).index_fill_(
            0, offsets[1:] - 1, False
        )
        all_columns = self.columns.new_empty(len(is_old)).masked_scatter_(is_old, self.columns)
        all_columns[offsets[1:] - 1] = columns.to(all_columns.dtype)
        return SparseMatrix(
            offsets, all_columns, self.values.new_ones(len(is_old)).masked_scatter_(is_old, self.values), num_columns
        )

    def above(self, lower: SparseMatrix) -> SparseMatrix:
        """These rows, and then those."""
        offsets = torch.cat([self.offsets[:-1], lower.offsets.long() + len(self.columns)])
        return SparseMatrix(
            offsets, torch.cat([self.columns, lower.columns]), torch.cat([self.values, lower.values]), self.shape[1]
        )

    def with_values(self, values: Tensor) -> SparseMatrix:
        """The same entries with other values, no longer taken to be symmetric."""
        return SparseMatrix(self.offsets, self.columns, values, self.shape[1])

    def in_float16(self) -> SparseMatrix:
        """A copy whose products move half as many bytes."""
        return SparseMatrix(self.offsets, self.columns, self.values.half(), self.shape[1], self.symmetric)

    def transposed(self) -> SparseMatrix:
        if self.symmetric:
            return self
        order = stable_order(self.columns)
        offsets = F.pad(occurrences(self.columns, self.shape[1]).cumsum(0), (1, 0))
        rows = torch.repeat_interleave(self.offsets.diff(), output_size=len(order))
        return SparseMatrix(offsets, rows.index_select(0, order), self.values.index_select(0, order), self.shape[0])

    def bipartite(self) -> SparseMatrix:
        """The symmetric matrix that has this one above the diagonal: its rows are the first nodes."""
        both = SparseMatrix(self.offsets, self.columns + self.shape[0], self.values, sum(self.shape)).above(
            self.transposed()
        )
        both.symmetric = True
        return both

    def dense(self) -> Tensor:
        """For a few rows only."""
        rows, columns = self.entries()
        return self.values.new_zeros(self.shape).index_put_((rows, columns), self.values)

    def dense_transposed(self) -> Tensor:
        """The transpose as a dense (columns, rows) tensor, for a few rows: the layout that `multiply` takes."""
        rows, columns = self.entries()
        return self.values.new_zeros(self.shape[::-1]).index_put_((columns, rows), self.values)

    def multiply(self, dense: Tensor) -> Tensor:
        """This matrix times `dense` (columns, d), in the matrix's own precision and without gradients."""
        with torch.autocast(dense.device.type, enabled=False):
            return F.embedding_bag(
                self.columns,
                dense.detach().to(self.values.dtype).contiguous(),
                self.offsets,
                mode="sum",
                per_sample_weights=self.values,
                include_last_offset=True,
            )


def torch_csr(matrix: SparseMatrix) -> Tensor:
    """torch's own kind of CSR tensor, on the same buffers."""
    _spend_beta_warning()
    return torch.sparse_csr_tensor(matrix.offsets, matrix.columns, matrix.values, matrix.shape, check_invariants=False)


@cache
def _spend_beta_warning() -> None:
    """torch gives it once in a process. Hiding it in every call would not be safe among a server's threads."""
    with warnings.catch_warnings(action="ignore"):
        torch.zeros(1, 1, device="cpu").to_sparse_csr()


def occurrences(values: Tensor, size: int) -> Tensor:
    """`torch.bincount` of values below `size`. On a GPU, that would wait to learn the largest."""
    if values.is_cpu:
        return torch.bincount(values, minlength=size)
    ones = torch.ones_like(values, dtype=torch.int64)
    return ones.new_zeros(size).index_add_(0, values, ones)


def sums_by_key(keys: Tensor, values: Tensor, size: int) -> Tensor:
    """A weighted `torch.bincount` (size), which CUDA would refuse under deterministic algorithms."""
    return torch.bincount(keys, values, size) if keys.is_cpu else values.new_zeros(size).index_add_(0, keys, values)


def owned_entries(offsets: Tensor, rows: Tensor) -> tuple[Tensor, Tensor]:
    """For the entries of some `rows` (m) of a CSR layout: the place in `rows` of each, and its own place."""
    starts = offsets[rows].long()
    lengths = offsets[rows + 1] - starts
    owners = torch.repeat_interleave(lengths)
    shifts = starts.add_(lengths).sub_(lengths.cumsum(0))
    return owners, shifts.index_select(0, owners).add_(torch.arange(len(owners), device=owners.device))


def row_entries(offsets: Tensor, rows: Tensor) -> tuple[Tensor, Tensor]:
    """For some `rows` (m) of a CSR layout: their own offsets (m + 1), and the places of their entries.

    Row -1 has none.
    """
    starts = offsets[rows.clamp(min=0)].long()
    lengths = offsets[rows + 1] - starts
    own_offsets = F.pad(lengths.cumsum(0), (1, 0))
    places = torch.repeat_interleave(starts - own_offsets[:-1], lengths)
    return own_offsets, places.add_(torch.arange(len(places), device=places.device))
