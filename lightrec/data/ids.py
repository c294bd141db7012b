"""Raw ids, and the rows that stand for them."""

from __future__ import annotations

from collections.abc import Container, Iterable, Iterator
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
import polars as pl
import torch
from torch import Tensor

_FEW = 1000
_WHOLE_NUMBER = r"^0*(-?\d+)(?:\.0)?$"


class Ids:
    """The ids of the users, or of the items, as text. An id's place is its row."""

    def __init__(self, ids: Iterable[str]) -> None:
        self._ids = pl.Series(values=ids if isinstance(ids, pl.Series) else list(ids), dtype=pl.String)

    @classmethod
    def of(cls, column: pl.Series) -> Ids:
        """Return the distinct ids of a column. Shorter ones come first, so numbers keep their natural order."""
        ids = pl.col("id")
        return cls(column.unique().to_frame("id").sort(ids.str.len_bytes(), ids)["id"])

    def __len__(self) -> int:
        return len(self._ids)

    def __iter__(self) -> Iterator[str]:
        return iter(self._ids)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Ids) and self._ids.equals(other._ids)

    def rows(self, ids: Iterable[Any]) -> Tensor:
        """Return the row of each id, or -1 for an unknown one. Among whole numbers, a `.0` makes no difference."""
        rows = self._exact_rows(text := self.spell(ids))
        if (is_missed := rows < 0).any() and self._are_whole_numbers:
            missed = bare(text.filter(is_missed.numpy()))
            rows[is_missed] = self._exact_rows(missed).maximum(self._exact_rows(missed + ".0"))
        return rows

    def respelt(self, ids: pl.Series) -> pl.Series:
        """Return each known id as it is spelt here, and each other one as it would be."""
        if not self._are_whole_numbers:
            return ids
        is_known = (rows := self.rows(ids)) >= 0
        return self.at(rows.clamp(min=0)).zip_with(pl.Series(is_known.numpy()), bare(ids)).alias(ids.name)

    def _exact_rows(self, ids: pl.Series) -> Tensor:
        if len(ids) <= _FEW:  # a cast goes over all the known ids, however few it is given
            return torch.from_numpy(np.array([self._row_of.get(one, -1) for one in ids.to_list()], dtype=np.int64))
        codes = ids.cast(self._enum, strict=False).to_physical()
        return torch.from_numpy(codes.cast(pl.Int64).fill_null(-1).to_numpy(writable=True))

    def spell(self, ids: Iterable[Any]) -> pl.Series:
        """Return ids of any type as text. The float 1.0 is `1`, as in a frame's column, unless only `1.0` is known."""
        if isinstance(ids, Ids):
            return ids._ids
        if isinstance(ids, pl.Series) and ids.dtype == pl.String:
            return ids
        values = ids.tolist() if isinstance(ids, Tensor) else ids
        return pl.Series(values=list(map(self._text, values)), dtype=pl.String)

    def at(self, rows: Tensor) -> pl.Series:
        """Return the ids in these rows."""
        return self._ids[as_index(rows.cpu().numpy())]

    def followed_by(self, others: Ids) -> Ids:
        """Return these ids in their rows, and then the others."""
        return Ids(pl.concat([self._ids, others._ids]))

    def to_list(self) -> list[str]:
        return self._ids.to_list()

    def _text(self, value: Any) -> str | None:
        if value is None or isinstance(value, str):
            return value
        text = str(value)
        if isinstance(value, Real) and text.endswith(".0") and (text[:-2] in self._row_of or text not in self._row_of):
            return text[:-2]
        return text

    @cached_property
    def _are_whole_numbers(self) -> bool:
        return are_whole_numbers(self._ids)

    @cached_property
    def _row_of(self) -> dict[str, int]:
        return {one: row for row, one in enumerate(self.to_list())}

    @cached_property
    def _padded(self) -> dict[str, str]:
        """The ids that are whole numbers with a `.0` or leading zeros, by their bare number."""
        padded = self._ids.filter(self._ids.str.starts_with("0") | self._ids.str.ends_with(".0"))
        return {number: one for number, one in zip(padded.str.extract(_WHOLE_NUMBER), padded, strict=True) if number}

    @cached_property
    def _enum(self) -> pl.Enum:
        return pl.Enum(self._ids)


def are_whole_numbers(ids: pl.Series) -> bool:
    """Return whether most of these distinct ids are whole numbers, and a `.0` is no fraction as in 1.0, 1.5 and 2.0."""
    whole, fractions = (ids.str.contains(form).sum() for form in (r"^-?(0|[1-9]\d*)(\.0+)?$", r"^-?\d+\.\d*[1-9]0*$"))
    return 2 * whole > len(ids) and 10 * fractions < whole


def bare(ids: pl.Series) -> pl.Series:
    """Return ids without the `.0` that exports add to whole numbers."""
    return ids.str.replace(r"^(-?\d+)\.0+$", "$1")


def other_spellings(missed: pl.Series, known: Ids, besides: Container[str] = ()) -> Iterator[tuple[str, str, int]]:
    """Find the missed ids that are known with a `.0` or leading zeros added or dropped, as exports do to numbers.

    If there are any, yield the first as it is known, that one as it was given, and how many there are. The known
    ids in `besides` do not count.
    """
    numbers = missed.str.extract(_WHOLE_NUMBER)
    if numbers.count():
        twins = [one if one in known._row_of else known._padded.get(one, "") for one in numbers]
        if hits := [place for place, twin in enumerate(twins) if twin and twin not in besides]:
            yield twins[hits[0]], missed[hits[0]], len(hits)


def as_index(places: np.ndarray) -> pl.Series:
    """Return places in a series in the one type that polars takes without checks and casts of its own."""
    return pl.Series(places.astype(np.uint32))
