"""The roles of events that come after a fit."""

import polars as pl

from lightrec.data.types import EventTypes


def with_roles(events: pl.DataFrame, types: EventTypes) -> pl.DataFrame:
    """Give events a `role`, turn `type` into a place in the run's types or null, and drop the ignored ones."""
    keys, rows = ["type", "sign"], []
    events = events.with_columns(pl.lit(None, pl.String).alias(key) for key in keys if key not in events)
    for name, sign in events.select(keys).unique().rows():
        place, role = types.role_of(name)
        rows.append((name, sign, *(types.role_of(sign) if sign and role == "target" else (place, role))))
    roles = pl.DataFrame(
        rows, {"type": pl.String, "sign": pl.String, "place": pl.UInt8, "role": pl.String}, orient="row"
    )
    events = events.join(roles, on=keys, nulls_equal=True, maintain_order="left")
    return events.drop(keys).rename({"place": "type"}).filter(pl.col("role") != "ignored")
