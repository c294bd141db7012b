"""What a table's column holds, and its cells as values of that kind."""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import Literal

import polars as pl

from lightrec.data.io.cells import as_text
from lightrec.data.io.columns import place_of, words_of
from lightrec.data.io.values import SPELLINGS, spelt_as

Kind = Literal["category", "tags", "number", "text", "vector"]

_FLOAT = r"[-+]?\d*\.?\d+(?:[eE][-+]?\d+)?"
_VECTOR = rf"^[\[(]?\s*{_FLOAT}([\s,;|]+{_FLOAT}){{2,}}\s*[\])]?$"
_PLACEHOLDER = (
    r"(?i)^(#?n[./]?a\.?|<na>|na[nt]|null|none|nil|unknown|missing|tb[ad]|[-+]?inf(inity)?"
    r"|#(value|ref|num|div/0)!|\\N|[-\u2013\u2014?.]+|\[\s*\])$"
)
_NEARLY_ALL = 0.9
_LEAST_DIM = 8  # of a vector that is spread over columns
_MOST_CODES = 12  # distinct numbers that are still taken for categories
_CODE_WORDS = {"id", "code", "zip", "zipcode", "postcode", "category", "no", "nr", "ean", "isbn"}


def column_named(name: str, header: Sequence[str]) -> str | None:
    """That very name, or else one that differs only in case or punctuation."""
    place = header.index(name) if name in header else place_of([name], header)
    return None if place is None else header[place]


def without_placeholders(column: pl.Series) -> pl.Series:
    """Null for `N/A`, `NULL`, `[]` and the like. Not for categories, among which `NA` or `None` may be meant."""
    return column.set(column.str.contains(_PLACEHOLDER).fill_null(False), None) if column.dtype == pl.String else column


def with_vectors_joined(table: pl.DataFrame) -> pl.DataFrame:
    """Columns of numbers such as `emb_0` to `emb_63` become the one column `emb_*`."""
    families = defaultdict(list)
    for name in table.columns:
        if match := re.fullmatch(r"(\D*)\d+", name):
            families[f"{match[1]}*"].append(name)
    for family, names in families.items():
        numbers = (
            table.select(pl.selectors.by_name(names).cast(pl.Float32, strict=False))
            if len(names) >= _LEAST_DIM
            else None
        )
        if numbers is not None and all(
            numbers[name].count() >= _NEARLY_ALL * without_placeholders(table[name]).count() for name in names
        ):
            table = table.drop(pl.selectors.by_name(names)).with_columns(
                numbers.select(pl.concat_list(pl.all()).alias(family))
            )
    return table


def recognised(column: pl.Series) -> Kind | None:
    """None if no two cells could ever be alike or unlike: it is empty or constant, or holds ids or links."""
    cells = column.drop_nulls()
    if cells.dtype.base_type() in (pl.Struct, pl.Binary, pl.Object) or cells.n_unique() < 2:
        return None
    if cells.dtype.is_nested():
        return "vector" if cells.explode().dtype.is_float() else "tags"
    text = as_text(cells).drop_nulls()
    distinct = text.n_unique()
    is_unique = distinct > 0.95 * len(text) > 20
    said = without_placeholders(text).drop_nulls()
    if _share(said.str.contains(_VECTOR)) >= _NEARLY_ALL and said.str.contains(r"\.").any():
        lists = vectors(said)
        return "vector" if _share(lists.list.len() == usual_length(lists)) >= _NEARLY_ALL else "tags"
    if spelling_of(cells):
        if not _CODE_WORDS.intersection(words_of(column.name)):
            return "number" if said.n_unique() > _MOST_CODES else "category"
        return None if is_unique else "category"
    if _share(text.str.contains(r"^(https?://|www\.|/)\S+$")) > 0.5:
        return None
    listed = tags(text).explode()
    if len(listed) > 1.1 * len(text) and listed.n_unique() < 0.5 * len(listed) and _words(listed) <= 2.5:
        return "tags"
    if _words(text) < 1.2:
        return None if is_unique else "category"
    return "category" if distinct <= 0.5 * len(text) and _words(text) <= 3 else "text"


def spelling_of(column: pl.Series) -> str | None:
    """The way of reading its cells as numbers or dates that fits most, if that is nearly all."""
    cells = without_placeholders(column).drop_nulls()
    sample = cells.gather_every(len(cells) // 500 + 1)
    if _share(as_text(sample).str.contains(r"\d")) < _NEARLY_ALL:
        return None
    counts = {}
    for spelling in SPELLINGS:
        counts[spelling] = numbers(sample, spelling).count()
        if counts[spelling] == len(sample):
            break
    best = max(counts, key=counts.__getitem__)
    return best if counts[best] >= _NEARLY_ALL * len(sample) else None


def numbers(column: pl.Series, spelling: str) -> pl.Series:
    """Floats, and null for what is no number. A currency's sign is passed over."""
    return spelt_as(as_text(column).str.replace_all(r"^\p{Sc} ?| ?[\p{Sc}%]$", ""), spelling)


def tags(column: pl.Series) -> pl.Series:
    """Lists of text, from `a|b`, `a; b`, `a, b`, `a > b`, `["a", "b"]` or a list."""
    if column.dtype.is_nested():
        return column.cast(pl.List(pl.String))
    pieces = as_text(column).str.extract_all(r"[^|;,>\[\]{}]+")
    return pieces.list.eval(pl.element().str.strip_chars(" '\"").replace("", None).drop_nulls())


def vectors(column: pl.Series) -> pl.Series:
    lists = column if column.dtype.is_nested() else as_text(column).str.extract_all(_FLOAT)
    return lists.cast(pl.List(pl.Float32), strict=False)


def usual_length(lists: pl.Series) -> int:
    """The commonest, of those that are not empty."""
    lengths = lists.list.len()
    return max(lengths.filter(lengths > 0).mode(), default=0)


def _words(text: pl.Series) -> float:
    return _share(text.str.count_matches(r"\S+"))


def _share(values: pl.Series) -> float:
    return float(values.mean() or 0)  # type: ignore[arg-type]
