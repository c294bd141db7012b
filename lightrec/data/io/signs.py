"""Rows that are no likes, as their rating, amount, outcome or status tells."""

import logging
import math
from dataclasses import replace

import polars as pl

from lightrec.data.io.open import Table
from lightrec.data.io.roles import PAIR, SIGNS, plain
from lightrec.data.io.types import MARKS, as_text, typed
from lightrec.errors import counted

log = logging.getLogger(__name__)

_LITTLE = 1e-9
_NO = r"(?i)^(0+([.,]0+)?|-1(\.0+)?|false|f|no|n)$"
_YES = r"(?i)^(1([.,]0+)?|true|t|yes|y)$"
# Not `returning`, `refundable` or `avoid`, but also `OrderCancelled` and `return_requested`.
_UNDONE = (
    r"(?i:return|refund|cancel(l?ation|l)?|\bvoid|fail(ure)?|reject|charge.?back|decline?)"
    r"(?i:s|ed)?([^a-zA-Z]|$|[A-Z][a-z])"
)


def bad_ratings(table: Table) -> list[float] | None:
    """Return from where and up to where ratings are dislikes, by the scale that they seem to have, if they fit one."""
    if "rating" not in table.cells or not len(ratings := _numbers(table.cells["rating"]).drop_nulls()):
        return None
    if (ratings >= 4).any() and (ratings.filter(ratings < 0) == -1).all():  # then -1 stands for "not rated"
        ratings = ratings.filter(ratings >= 0)
    lowest, highest = ratings.to_frame().select(pl.all().min(), pl.all().max().alias("max")).row(0)
    if lowest < 0 or (ratings.is_in([0.0, 1.0]).all() and highest == 1):  # a thumb up or down
        return [-math.inf, _LITTLE]
    least_good = 3 if 4 <= highest <= 5 else 5 if 8 <= highest <= 10 else None
    if least_good is None:  # they may be counts
        return None
    # More zeros than other low ratings stand for items that were had and not rated.
    return [_LITTLE if 2 * (ratings == 0).sum() > (ratings < least_good).sum() else 0, least_good]


def with_signs(table: Table, bad: list[float] | None) -> Table:
    """Replace the columns that may speak against a row by `sign`, which is the negative type that it has, or null.

    In a table without types, `amount` stays as numbers, by which `without_partial_returns` judges.
    """
    signs, amounts = [], []
    if "type" in table.cells:  # which says more than a flag beside it
        table = replace(table, cells=table.cells.drop("outcome", strict=False))
    elif "amount" in table.cells:
        amounts = [_numbers(table.cells["amount"]).alias("amount")]
    for role in (role for role in SIGNS if role in table.cells):
        name = table.names[role]
        is_negative, type_, told = _judged(role, table.cells[role], name, bad)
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
    cells = table.cells.with_columns(amounts)
    return replace(table, cells=cells.with_columns(sign=pl.coalesce(signs)) if signs else cells)


def are_partial_returns(events: pl.DataFrame) -> pl.Series:
    """Mark the returns after which the user still has some of the item, by the column `amount`."""
    net = pl.sum("amount").over(PAIR)
    if "time" in events:
        net = pl.col("amount").cum_sum().over(PAIR, order_by=["time", -pl.col("amount")])
    return events.select((pl.col("amount") < 0) & (net > 0)).to_series().fill_null(False)


def without_partial_returns(events: pl.DataFrame) -> pl.DataFrame:
    """Leave out the returns of part of a purchase, and the column `amount`."""
    if "amount" in events and (events["amount"] < 0).any():
        if count := int((is_partial := are_partial_returns(events)).sum()):
            log.info("%s of part of a purchase left out.", counted(count, "return"))
            events = events.with_columns(value=_net_values(events, is_partial)) if "value" in events else events
        events = events.filter(~is_partial)
    return events.drop("amount", strict=False)


def _net_values(rows: pl.DataFrame, is_partial: pl.Series) -> pl.Series:
    """Return each row's value, less that of the partial returns that follow it before the user's next purchase."""
    purchase = (pl.col("amount") > 0).cum_sum().over(PAIR, order_by=["time", -pl.col("amount")])
    rows = rows.with_columns(purchase=purchase, refund=pl.when(is_partial).then(pl.col("value").abs()))
    return rows.select(pl.col("value") - pl.sum("refund").over(*PAIR, "purchase")).to_series()


def _judged(role: str, cells: pl.Series, name: str, bad: list[float] | None) -> tuple[pl.Series, str, str]:
    """Mark the rows that a column speaks against, and name their type and what they hold."""
    if role == "rating":
        ratings, (low, high) = _numbers(cells), bad or (0, 0)
        return (
            (ratings >= low) & (ratings < high),
            "low_rating",
            f"a rating below {high:g}" if high > 1 else "a dislike",
        )
    if role == "amount":  # a gift costs nothing, but nobody buys none of an item
        return _numbers(cells) < (0 if plain(name) == "amount" else _LITTLE), "return", "a negative or zero amount"
    text = as_text(cells)
    if role == "cancelled":
        return text.str.contains("[1-9]"), "cancelled_order", "a date of cancellation"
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
