"""Features from a table that came after the fit."""

from collections.abc import Callable

import polars as pl
import torch

from lightrec.data.dataset import Dataset
from lightrec.data.features.vectorizer import Column, blocks_of, cells_for, filled_from, side_by_side
from lightrec.data.ids import Ids
from lightrec.data.io.lookups import ID, Role
from lightrec.data.io.types import typed
from lightrec.errors import counted
from lightrec.ops import SparseMatrix

Tell = Callable[[str], None]


def new_items(dataset: Dataset, table: pl.DataFrame | None, tell: Tell) -> tuple[Ids, SparseMatrix]:
    """Return the items that the log lacks and their features, from this table or else from the fit's."""
    features = dataset.features["item"]
    if table is None:
        return features.extra, features.of_extra
    table = table.filter(((dataset.items.rows(table[ID]) < 0) & (features.filtered.rows(table[ID]) < 0)).numpy())
    ids, matrix = described(dataset, "item", table, tell)
    cells = cells_for(features.columns, table)
    absent = [column.name for column, of in zip(features.columns, cells, strict=True) if of is None]
    if absent and len(unmet := ids.spell(ids).filter((features.extra.rows(ids) < 0).numpy())):
        tell(
            f"The catalogue lacks {', '.join(absent)}, which the run learnt from. So its "
            f"{counted(len(unmet), 'new item')}, such as {unmet[0]!r}, may get few places or none."
        )
    return ids, matrix


def described(dataset: Dataset, role: Role, table: pl.DataFrame, tell: Tell) -> tuple[Ids, SparseMatrix]:
    """Return the ids of the rows that have features, and those features. The fit's table fills in empty cells."""
    features = dataset.features[role]
    if table.is_empty():
        return Ids([]), features.of_extra.take_rows(torch.arange(0))
    for column, cells in zip(features.columns, cells_for(features.columns, table), strict=True):
        if column.kind == "vector" and cells is not None:
            _tell_of_other_lengths(column, cells, table[ID], role, tell)
    blocks, logged = blocks_of(features.columns, table), dataset.items if role == "item" else dataset.users
    for known, earlier in ((logged, features.of_log), (features.extra, features.of_extra)):
        if ((places := known.rows(table[ID])) >= 0).any():
            blocks = filled_from(earlier.take_rows(places.to(earlier.offsets.device)), blocks)
    matrix = side_by_side(blocks)
    rows = matrix.row_lengths().nonzero()[:, 0]
    return Ids(table[ID].gather(rows.numpy())), matrix.take_rows(rows)


def _tell_of_other_lengths(column: Column, cells: pl.Series, ids: pl.Series, role: Role, tell: Tell) -> None:
    lengths = typed(cells, "vector").list.len()
    if len(odd := ids.filter((lengths > 0) & (lengths != column.width))):
        tell(
            f"The {column.name} of {counted(len(odd), role)}, such as {odd[0]!r}, does not have {column.width} "
            "numbers, and so counts as empty."
        )
