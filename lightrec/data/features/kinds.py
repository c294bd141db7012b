"""Which kind of feature a table's column holds."""

import re
from collections import defaultdict
from typing import Literal

import polars as pl

from lightrec.data.io.roles import words_of
from lightrec.data.io.types import DATES, FLOAT, MARKS, NEARLY_ALL, as_text, share_matching, typed, without_placeholders

Kind = Literal["category", "tags", "number", "text", "vector"]

_VECTOR = rf"^[\[(]?\s*{FLOAT}([\s,;|]+{FLOAT}){{2,}}\s*[\])]?$"
_LEAST_DIM = 8  # of a vector that is spread over columns
_MOST_CODES = 12  # distinct numbers that are still taken for categories
_CODE_WORDS = {"id", "code", "zip", "zipcode", "postcode", "category", "no", "nr", "ean", "isbn"}


def with_vectors_joined(table: pl.DataFrame) -> pl.DataFrame:
    """Join columns of numbers such as `emb_0` to `emb_63` into the one column `emb_*`."""
    families = defaultdict(list)
    for name in table.columns:
        if match := re.fullmatch(r"(\D*)\d+", name):
            families[f"{match[1]}*"].append(name)
    for family, names in families.items():
        if len(names) >= _LEAST_DIM:
            members = pl.selectors.by_name(names)
            numbers = table.select(members.cast(pl.Float32, strict=False))
            if all(of.count() >= NEARLY_ALL * without_placeholders(table[of.name]).count() for of in numbers):
                table = table.drop(members).with_columns(numbers.select(pl.concat_list(pl.all()).alias(family)))
    return table


def recognised(column: pl.Series) -> Kind | None:
    """Return a column's kind, or None if it is empty or constant, or holds ids or links."""
    cells = column.drop_nulls()
    if cells.dtype.base_type() in (pl.Struct, pl.Binary, pl.Object) or cells.n_unique() < 2:
        return None
    if cells.dtype.is_nested():
        if (elements := cells.explode()).dtype.is_nested():
            return None
        are_sentences = elements.dtype == pl.String and _words(elements) > 3
        return "vector" if elements.dtype.is_float() else "text" if are_sentences else "tags"
    text = as_text(cells).drop_nulls()
    distinct = text.n_unique()
    is_unique = distinct > 0.95 * len(text) > 20
    said = without_placeholders(text).drop_nulls()
    if share_matching(said, _VECTOR) >= NEARLY_ALL and said.str.contains(r"\.").any():
        lists = typed(said, "vector")
        return "vector" if (lists.list.len() == usual_length(lists)).sum() >= NEARLY_ALL * len(lists) else "tags"
    if spelling_of(cells):
        if not _CODE_WORDS.intersection(words_of(column.name)):
            return "number" if said.n_unique() > _MOST_CODES else "category"
        return None if is_unique else "category"
    if share_matching(text, r"^(https?://|www\.|/)\S+$") > 0.5:
        return None
    listed = typed(text, "tags").explode()
    has_several = len(listed) > 1.1 * len(text) or _has_bars(text)
    if has_several and listed.n_unique() < 0.5 * len(listed) and _words(listed) <= 2.5:
        return "tags"
    if _words(text) < 1.2:
        return None if is_unique else "category"
    return "category" if distinct <= 0.5 * len(text) and _words(text) <= 3 else "text"


def holds_tags(column: pl.Series) -> bool:
    """Return whether a column's cells have several values each, even if those are too rare to learn from."""
    return column.dtype.base_type() in (pl.List, pl.Array) or _has_bars(column) or recognised(column) == "tags"


def as_prose(column: pl.Series) -> pl.Series:
    """Return a column of text, with any list of sentences joined."""
    return column.cast(pl.List(pl.String)).list.join(" ") if column.dtype.is_nested() else as_text(column)


def spelling_of(column: pl.Series) -> str | None:
    """Return the spelling of numbers or dates that fits most of a column's cells, if that is nearly all."""
    cells = without_placeholders(column).drop_nulls()
    sample = cells.gather_every(len(cells) // 500 + 1)
    if share_matching(sample, r"\d") < NEARLY_ALL:
        return None
    counts = {}
    for spelling in (*MARKS, *DATES):
        counts[spelling] = typed(sample, "number", spelling).count()
        if counts[spelling] == len(sample):
            break
    best = max(counts, key=counts.__getitem__)
    return best if counts[best] >= NEARLY_ALL * len(sample) else None


def usual_length(lists: pl.Series) -> int:
    """Return the commonest length of the lists that are not empty."""
    lengths = lists.list.len()
    return max(lengths.filter(lengths > 0).mode(), default=0)


def _has_bars(column: pl.Series) -> bool:
    # A comma may be part of a name, so it takes the whole column to tell. A bar never is.
    return share_matching(column, r"\|") > 0


def _words(text: pl.Series) -> float:
    return int(text.str.count_matches(r"\S+").sum()) / max(text.count(), 1)
