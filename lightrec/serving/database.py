"""Replacing the rows of a database's table by new lists, in one transaction."""

from collections.abc import Iterable
from itertools import chain

import polars as pl
import sqlalchemy as sql

from lightrec.data.io.database import connected
from lightrec.errors import require
from lightrec.support.urls import sqlite_file, without_password


def replace_rows(frames: Iterable[pl.DataFrame], url: str, name: str) -> None:
    """Make these frames a table's only rows. Its rights, indexes and views stay, and no reader sees it half-filled."""
    first = next(frames := iter(frames))  # a request that is refused leaves the database untouched
    is_sqlite = sqlite_file(url) is not None
    schema, _, own = ("", "", name) if is_sqlite else name.rpartition(".")
    keys = (first.columns[0], "rank") if "rank" in first else ()
    columns = [sql.Column(of.name, _sql_type(of.dtype), primary_key=of.name in keys) for of in first]
    table = sql.Table(own, sql.MetaData(), *columns, schema=schema or None)
    with connected(url, "", writes=True) as connection, connection.begin():
        if is_sqlite:
            connection.exec_driver_sql("PRAGMA cache_spill = OFF")  # or readers would be shut out before the commit
            connection.exec_driver_sql("BEGIN IMMEDIATE")
        else:  # two writers at once would each keep their rows
            connection.execute(sql.select(sql.func.pg_advisory_xact_lock(sql.func.hashtext(own))))
        if (inspector := sql.inspect(connection)).has_table(own, table.schema):
            found = {of["name"]: of["type"] for of in inspector.get_columns(own, table.schema)}
            _require_lists(found, first, f"The table {name} in {without_password(url)}")
            connection.execute(table.delete())
        else:
            table.create(connection)
        for frame in chain([first], frames):
            for rows in frame.iter_slices():
                connection.execute(table.insert(), rows.to_dicts())


def _require_lists(found: dict[str, sql.types.TypeEngine], lists: pl.DataFrame, table: str) -> None:
    """Refuse a table that may hold something else than such lists, or that would turn the id 007 into 7."""
    remedy = "It is left as it is. Drop it, or choose another --table."
    require(
        found.keys() == set(lists.columns),
        f"{table} has the columns {', '.join(found)[:200]}, and these lists have {', '.join(lists.columns)}. {remedy}",
    )
    for name in lists.select(pl.col(pl.String)).columns:
        is_text = isinstance(found[name], sql.String | sql.types.NullType)
        require(is_text, f"{table} does not hold {name} as text, so ids might lose their spelling. {remedy}")


def _sql_type(dtype: pl.DataType) -> sql.types.TypeEngine:
    return sql.Integer() if dtype.is_integer() else sql.Double() if dtype.is_float() else sql.Text()
