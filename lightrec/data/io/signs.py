"""Rows that are no likes, as their rating, amount, outcome or status tells."""

import logging
from dataclasses import replace

import polars as pl

from lightrec.data.io.open import Table
from lightrec.data.io.roles import SIGNS, plain
from lightrec.data.io.types import MARKS, as_text, typed
from lightrec.errors import counted

log = logging.getLogger(__name__)

_NO = r"(?i)^(0+([.,]0+)?|-1(\.0+)?|false|f|no|n)$"
_YES = r"(?i)^(1([.,]0+)?|true|t|yes|y)$"
_UNDONE = r"(?i)return|refund|cancel|void|fail|reject|charge.?back|declin"


def least_good_rating(table: Table) -> float | None:
    """Return the lowest rating that is a like, by the scale that the ratings seem to have, or None if they fit none."""
    if "rating" not in table.cells or not len(ratings := _numbers(table.cells["rating"]).drop_nulls()):
        return None
    lowest, highest = ratings.to_frame().select(pl.all().min(), pl.all().max().alias("max")).row(0)
    if lowest < 0 or (highest == 1 and ratings.is_in([0.0, 1.0]).all()):  # a thumb up or down
        return 1e-9
    return 3 if 4 <= highest <= 5 else 5 if 8 <= highest <= 10 else None  # anything else may be a count


def with_signs(table: Table, least_rating: float | None) -> Table:
    """Replace the columns that may speak against a row by `sign`, which is the negative type that it has, or null."""
    signs = []
    for role in (role for role in SIGNS if role in table.cells):
        name = table.names[role]
        is_negative, type_, told = _judged(role, table.cells[role], name, least_rating)
        if count := int(is_negative.sum() or 0):
            advice = "To learn from them all the same, add --data.all_positive true."
            log.info(
                "%s: %s with %s in %r: not taken for a like. %s",
                table.source,
                counted(count, "row"),
                told,
                name,
                advice,
            )
            signs.append(pl.when(is_negative).then(pl.lit(type_, pl.Categorical)))
        table = replace(table, cells=table.cells.drop(role))
    return replace(table, cells=table.cells.with_columns(sign=pl.coalesce(signs))) if signs else table


def _judged(role: str, cells: pl.Series, name: str, least_rating: float | None) -> tuple[pl.Series, str, str]:
    """Mark the rows that a column speaks against, and name their type and what they hold."""
    if role == "rating":
        ratings, least = _numbers(cells), least_rating or -float("inf")
        # Where 0 is the commonest of many ratings, it stands for an item that was had and not rated.
        is_unrated = (ratings == 0) & (least > 1 and ratings.drop_nulls().mode().to_list() == [0])
        return (ratings < least) & ~is_unrated, "low_rating", f"a rating below {least:g}" if least > 1 else "a dislike"
    if role == "amount":  # a gift costs nothing, but nobody buys none of an item
        return _numbers(cells) < (0 if plain(name) == "amount" else 1e-9), "return", "a negative or zero amount"
    text = as_text(cells)
    if role == "outcome":
        is_no = text.str.contains(_NO)
        is_yes_or_no = (is_no | text.str.contains(_YES)).all()
        return is_no & (is_yes_or_no or plain(name) != "label"), "declined", "a no"
    is_undone = text.str.contains(_UNDONE) & ~text.str.contains("(?i)partial|^no[tn]?\\b")
    return is_undone, "cancelled_order", "a return, a refund or a cancellation"


def _numbers(cells: pl.Series) -> pl.Series:
    if cells.dtype.is_numeric():
        return cells.cast(pl.Float64)
    distinct = as_text(cells).drop_nulls().unique()
    values = min((typed(distinct, "number", marks) for marks in MARKS), key=pl.Series.null_count)
    return as_text(cells).replace_strict(distinct, values, default=None, return_dtype=pl.Float64)
