"""Parting users or edges into groups, each of which is a label and a mask over them."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from lightrec.data.features import kinds
from lightrec.data.io.types import as_text, typed

Groups = dict[str, np.ndarray]

_RANGES, _MOST_VALUES = 5, 20


def by_size(sizes: np.ndarray, spelt: Sequence[str] | None = None) -> Groups:
    """Part numbers (n) into ranges of about equal counts. Equal numbers stay together, and NaN is in no range.

    Args:
        spelt: Each number as a label should show it.
    """
    tops = np.unique(np.nanquantile(sizes, np.linspace(0, 1, _RANGES + 1)[1:], method="inverted_cdf"))
    groups, ranges = {}, np.searchsorted(tops, sizes)
    for place in range(len(tops)):
        members = np.flatnonzero(ranges == place)
        ends = members[sizes[members].argmin()], members[sizes[members].argmax()]
        labels = dict.fromkeys(spelt[end] if spelt else f"{sizes[end]:,}" for end in ends)
        groups[" to ".join(labels)] = ranges == place
    return groups


def by_value(cells: pl.Series) -> Groups:
    """Part a column's cells by range if they are numbers or dates, and else by their commonest values or tags."""
    if kinds.recognised(cells) == "number":
        numbers = typed(cells, "number", kinds.spelling_of(cells))
        groups, is_filled = by_size(numbers.to_numpy(), as_text(cells).to_list()), numbers.is_not_null().to_numpy()
    else:
        values = typed(cells, "tags") if kinds.holds_tags(cells) else as_text(cells).reshape((-1, 1)).arr.to_list()
        counts = values.alias("value").explode(empty_as_null=False).drop_nulls().value_counts()
        commonest = counts.sort("count", "value", descending=[True, False])["value"].head(_MOST_VALUES)
        groups = {value: values.list.contains(value).fill_null(False).to_numpy() for value in commonest}
        is_filled = (values.list.drop_nulls().list.len() > 0).fill_null(False).to_numpy()
    rest = {"(other)": is_filled & ~np.any([*groups.values(), is_filled & False], 0), "(none)": ~is_filled}
    return groups | {label: members for label, members in rest.items() if members.any()}
