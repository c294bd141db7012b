"""Connecting to SQLite or PostgreSQL, and reading the rows of a query."""

from __future__ import annotations

import os
import re
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import polars as pl

from lightrec.data.io.dialect import distinct_names
from lightrec.data.io.types import as_text
from lightrec.errors import LightrecError, require
from lightrec.support.extras import require_extra
from lightrec.support.limits import require_memory
from lightrec.support.urls import refuse_remote, sqlite_file, urls_in, with_password_escaped, without_password

if TYPE_CHECKING:
    from sqlalchemy import Connection, Engine

_FORMS = "Write it like postgresql://user@host/shop or sqlite:///shop.db."
_NO_PASSWORD = "lightrec stores no password: put it in PGPASSWORD or ~/.pgpass, or in the URL."
_ROWS_PER_FETCH, _SECONDS_TO_CONNECT = 2**15, 10
_DTYPES = {str: pl.String, int: pl.Int64, float: pl.Float64, bool: pl.Boolean, bytes: pl.Binary}


@dataclass(frozen=True)
class Select:
    """The table that a query gives in a database. The one reader opens it as it does a path or a frame."""

    url: str = field(repr=False)
    query: str

    def __str__(self) -> str:
        return without_password(self.url)

    def rows(self) -> pl.DataFrame:
        """Run the query, which cannot change the database, and return all its rows."""
        with connected(self.url, "The query must be one SELECT.") as connection:
            # PostgreSQL's cursor also refuses a second statement, which could end the read-only transaction.
            options = {"stream_results": True, "no_parameters": True}
            result = connection.exec_driver_sql(self.query, execution_options=options)
            require(result.returns_rows, f"{self}: the query must be one SELECT.")
            names, pieces, size = distinct_names(result.keys()), [], 0.0
            for rows in result.partitions(_ROWS_PER_FETCH):
                pieces.append(pl.DataFrame(list(map(_column, names, zip(*rows, strict=True)))))
                size += pieces[-1].estimated_size()
                require_memory(int(size), f"Reading {self}", "Select only the rows and columns that are needed.")
        return pl.DataFrame([_joined([piece[name] for piece in pieces]).alias(name) for name in names])


def with_query(source: Any, query: str | None) -> Any:
    """Return what the one reader opens for a source: a `Select` in place of each URL, and anything else as it is."""
    for url in urls_in(source):
        refuse_remote(url)
    require(query is None or urls_in(source), f"A query needs a database's URL as the log. {_FORMS}")
    if isinstance(source, dict):
        return {name: with_query(of, query) if urls_in(of) else of for name, of in source.items()}
    return source if query is None else Select(str(source), query)


@contextmanager
def connected(url: str, advice: str, writes: bool = False) -> Iterator[Connection]:
    """Connect, read-only unless it `writes`, and turn any failure into one line without the password.

    Args:
        advice: Follows the message of a statement that the database refuses as such.
    """
    require_extra("database", "A database")
    from sqlalchemy.exc import SQLAlchemyError

    try:
        with _engine(url, writes).connect() as connection:
            yield connection
    except SQLAlchemyError as error:
        cause = str(getattr(error, "orig", error)).strip().partition("\n")[0][:400].rstrip(".")
        remedy = _NO_PASSWORD if "no password supplied" in cause else ""
        remedy = advice if re.search("syntax|read-?only|statement|multiple commands|attached", cause) else remedy
        verb = "was not written, and is as it was" if writes else "cannot be read"
        raise LightrecError(f"{without_password(url)} {verb}: {cause}. {remedy}".strip()) from None


def _engine(url: str, writes: bool) -> Engine:
    from sqlalchemy import NullPool, create_engine, make_url

    if file := sqlite_file(url):
        require(writes or file.is_file(), f"{file.absolute()} does not exist. Check the URL, {url}.")
        return create_engine("sqlite://", creator=lambda: _sqlite(file.absolute().as_uri(), writes), poolclass=NullPool)
    is_known = re.match(r"postgres(ql)?(\+\w+)?://", url)
    require(is_known, f"{without_password(url)} is no URL of a PostgreSQL or SQLite database. {_FORMS}")
    try:
        address = make_url(with_password_escaped(url)).set(drivername="postgresql+psycopg")
    except ValueError:  # whose text may show a password that was taken for the port
        raise LightrecError(f"The database's URL has a port that is no number. {_FORMS}") from None
    timeout = address.query.get("connect_timeout") or os.environ.get("PGCONNECT_TIMEOUT") or _SECONDS_TO_CONNECT
    return create_engine(
        address,
        poolclass=NullPool,
        isolation_level="READ COMMITTED",
        connect_args={"connect_timeout": timeout},
        execution_options={"postgresql_readonly": not writes},
    )


def _sqlite(uri: str, writes: bool) -> sqlite3.Connection:
    connection = sqlite3.connect(f"{uri}?mode={'rwc' if writes else 'ro'}", timeout=30, isolation_level=None, uri=True)
    connection.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)  # ATTACH and VACUUM INTO would write other files
    return connection


def _column(name: str, cells: Sequence[Any]) -> pl.Series:
    """Keep cells of one plain type as they are, and spell any others as text, so that no id passes through a float."""
    kinds = set(map(type, cells)) - {type(None)}
    if len(kinds) == 1 and (dtype := _DTYPES.get(kinds.pop())):
        return pl.Series(name, cells, dtype)
    return pl.Series(name, [None if cell is None else str(cell) for cell in cells], pl.String)


def _joined(pieces: list[pl.Series]) -> pl.Series:
    is_mixed = len({piece.dtype for piece in pieces}) > 1
    return pl.concat(map(as_text, pieces) if is_mixed else pieces) if pieces else pl.Series(dtype=pl.String)
