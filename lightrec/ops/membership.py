"""Which entries a sparse matrix holds, and draws among those it lacks."""

from weakref import WeakKeyDictionary

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from lightrec.ops.precision import precise
from lightrec.ops.sorting import sorted_values
from lightrec.ops.sparse import SparseMatrix

_WEIGHT_UNITS = 2**34
_PLACES_AT_ONCE = 2**23
_SLOTS_PER_COLUMN = 64
_ENTRY_SETS: WeakKeyDictionary[SparseMatrix, "EntrySet"] = WeakKeyDictionary()


class EntrySet(nn.Module):
    """A set of (row, column) pairs, tested by binary search."""

    keys: Tensor

    def __init__(self, entries: Tensor) -> None:
        """`entries` (2, n) holds rows and columns, in any order."""
        super().__init__()
        keys = sorted_values(self._keys(entries[0], entries[1]))
        # The sentinel gives every search a place to land.
        self.register_buffer("keys", F.pad(keys, (0, 1), value=2**62), persistent=False)

    def contains(self, rows: Tensor, columns: Tensor) -> Tensor:
        """Whether each pair is in the set. The arguments broadcast, and column -1 is never in it."""
        keys = self._keys(rows, columns).contiguous()
        return self.keys[torch.searchsorted(self.keys, keys)] == keys

    @staticmethod
    def _keys(rows: Tensor, columns: Tensor) -> Tensor:
        return torch.add(columns, rows.long(), alpha=2**32)


def are_among(pairs: Tensor, edges: Tensor) -> Tensor:
    """Mark the pairs (2, n) that are among the edges (2, e), in bounded memory. Both are sorted by their rows."""
    marks = pairs.new_zeros(pairs.shape[1], dtype=torch.bool)
    for some in edges.split(_PLACES_AT_ONCE, dim=1) if edges.numel() else ():
        start, end = torch.searchsorted(pairs[0].contiguous(), torch.stack([some[0, 0], some[0, -1] + 1])).tolist()
        marks[start:end] |= EntrySet(some).contains(*pairs[:, start:end])
    return marks


def contains_shared(matrix: SparseMatrix, rows: Tensor, columns: Tensor, group_size: int) -> Tensor:
    """Whether `matrix` holds each of `rows` (B) with each of its group's `columns` (G, n): (B, n).

    Row b is in group b // group_size. A CPU walks the rows' entries once. A GPU searches B x n times, since the walk
    would have it wait for sizes.
    """
    groups = torch.arange(len(rows), device=rows.device) // group_size
    if not rows.is_cpu:
        if matrix not in _ENTRY_SETS:
            _ENTRY_SETS[matrix] = EntrySet(matrix.entries())
        return _ENTRY_SETS[matrix].to(rows.device).contains(rows[:, None], columns[groups])
    # A sequence repeats its user in every row, so take each run of a row within a group once.
    runs, run_of_row = (rows * len(columns) + groups).unique_consecutive(return_inverse=True)
    rows, groups = runs // len(columns), runs % len(columns)
    # A small hash table for each group rules out most entries. Those left are compared with all its columns.
    slots = min(2 ** (_SLOTS_PER_COLUMN * columns.shape[1]).bit_length(), 2 ** matrix.shape[1].bit_length())
    taken = columns.new_zeros((len(columns), slots), dtype=torch.bool).scatter_(1, columns & (slots - 1), True)
    picked = matrix.take_rows(rows)
    owners = torch.repeat_interleave(picked.offsets.diff(), output_size=len(picked.columns))
    starts = (groups * slots).index_select(0, owners)
    suspects = taken.view(-1).index_select(0, starts.add_(picked.columns & (slots - 1))).nonzero()[:, 0]
    held, narrow = taken.new_zeros(len(rows), columns.shape[1]), columns.int()
    for chunk in suspects.split(max(_PLACES_AT_ONCE // columns.shape[1], 1)):
        row = owners[chunk]
        entry, place = (narrow.index_select(0, groups[row]) == picked.columns[chunk, None]).nonzero().T
        held[row[entry], place] = True
    return held if len(rows) == len(run_of_row) else held.index_select(0, run_of_row)


class AbsentColumns(nn.Module):
    """Draws columns that a row lacks, exactly and without rejection.

    The columns lie on a line, each as long as its weight. A draw picks a point on that line with the row's
    own columns cut out, and one binary search tells how much was cut before the point.
    """

    ends: Tensor | None
    keys: Tensor
    cut_before: Tensor
    cut_before_row: Tensor

    def __init__(self, matrix: SparseMatrix, weights: Tensor | None = None) -> None:
        """`weights` (columns) makes some columns likelier; without it, all are equally likely."""
        super().__init__()
        columns = matrix.columns
        if weights is None:
            lengths = columns.new_ones(matrix.shape[1], dtype=torch.int64)
        else:  # whole numbers keep the arithmetic exact
            lengths = (precise(weights) / precise(weights).sum() * _WEIGHT_UNITS).long().clamp_(min=1)
        ends = lengths.cumsum(0)
        self.length = int(ends[-1])
        cut_before = F.pad(lengths[columns], (1, 0)).cumsum_(0)
        cut_before_row = cut_before[matrix.offsets]
        row_starts = torch.arange(matrix.shape[0], device=ends.device) * self.length + cut_before_row[:-1]
        keys = row_starts.repeat_interleave(matrix.row_lengths()).add_((ends - lengths)[columns]).sub_(cut_before[:-1])
        self.register_buffer("ends", None if weights is None else ends, persistent=False)
        self.register_buffer("keys", keys, persistent=False)
        self.register_buffer("cut_before", None if weights is None else cut_before, persistent=False)
        self.register_buffer("cut_before_row", cut_before_row, persistent=False)

    def draw(self, rows: Tensor, count: int) -> Tensor:
        """`count` independent draws for each of `rows` (B), none of which may be full: (B, count)."""
        rows, order = rows.sort(stable=True)  # searches that follow each other then take the same path
        rows = rows[:, None]
        earlier = self.cut_before_row[rows]
        remaining = self.length - (self.cut_before_row[rows + 1] - earlier)
        points = torch.randint(2**62, (len(rows), count), device=rows.device) % remaining
        passed = torch.searchsorted(self.keys, rows * self.length + points, right=True)
        if self.ends is None:
            columns = points.add_(passed).sub_(earlier)
        else:
            columns = torch.searchsorted(self.ends, points + self.cut_before[passed] - earlier, right=True)
        return torch.empty_like(columns).index_copy_(0, order, columns)
