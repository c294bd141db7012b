"""A log's quantities, which tell a return of part of a purchase from one of all of it."""

import polars as pl
import torch

from lightrec.data.events import Events
from lightrec.data.ids import Ids
from lightrec.data.io.events import Frames
from lightrec.data.io.exports import with_copies
from lightrec.data.io.roles import PAIR
from lightrec.data.io.signs import are_partial_returns, without_partial_returns


def amounts_split_off(given: Frames) -> pl.DataFrame | None:
    """Take the quantities and the partial returns out of each part, and return the log's rows that have a quantity."""
    columns = [*PAIR, "amount", *(["time"] if "time" in given["train"] else [])]
    logged = [rows.select(columns) for part, rows in given.items() if part != "test" and {*columns} <= {*rows.columns}]
    given.update({part: without_partial_returns(rows) for part, rows in given.items()})
    return pl.concat(logged).drop_nulls() if logged else None


def numbered_amounts(rows: pl.DataFrame, users: Ids, items: Ids) -> Events:
    """Return the rows of known users and items as events, whose weights are the quantities."""
    pairs = torch.stack([ids.rows(rows[role].cast(pl.String)) for role, ids in zip(PAIR, (users, items), strict=True)])
    return Events.of_known(
        len(users), pairs, *(rows[name].to_torch() if name in rows else None for name in ("time", "amount"))
    )


def without_later_partial_returns(rows: pl.DataFrame, logged: Events | None, users: Ids, items: Ids) -> pl.DataFrame:
    """Leave out the returns after which the user still has some, counting the amounts that were `logged` before."""
    if "amount" not in rows or not (rows["amount"] < 0).any():
        return rows
    keys, rows = [*PAIR, *(["time"] if "time" in rows else []), "amount"], rows.with_row_index()
    old = rows.select(keys).clear()
    if logged is not None:
        own = logged.histories.filter(torch.isin(logged.histories.users, users.rows(rows["user"].unique())))
        assert own.weights is not None
        cells = {"user": users.at(own.users), "item": items.at(own.items), "amount": own.weights.numpy()}
        earlier = pl.DataFrame(cells).with_columns(time=None if own.times is None else own.times.numpy())
        old = earlier.select(keys).cast(old.schema)
    old = with_copies(old.join(rows, PAIR, "semi"), *keys)
    both = with_copies(rows, *keys).join(old, [*keys, "copy"], "full", nulls_equal=True, coalesce=True)
    is_partial = are_partial_returns(
        both if "time" in both and both["time"].count() else both.drop("time", strict=False)
    )
    return rows.filter(~pl.col("index").is_in(both["index"].filter(is_partial).drop_nulls().implode())).drop("index")
