"""From the files and values that a caller names to those that the predictor takes."""

import warnings
from collections.abc import Callable, Mapping
from datetime import UTC, date, datetime, timedelta
from pathlib import Path
from typing import Any, TypeVar

import polars as pl

from lightrec.data.dataset import Dataset
from lightrec.data.features.later import described
from lightrec.data.ids import Ids
from lightrec.data.io.folders import versions_of
from lightrec.data.io.history import read_pairs
from lightrec.data.io.lookups import ID, Role, one_row_each, read_lookup, read_titles
from lightrec.data.io.roles import USUAL_NAMES, place_of, words_of
from lightrec.data.io.types import parse_times
from lightrec.errors import LightrecError, LightrecWarning, require
from lightrec.ranking.fallback import Fallback
from lightrec.serving.queries import Attributes

T = TypeVar("T")

_STOCK_WORDS = {"stock", "instock", "available", "availability", "active", "inventory"}


class LastRead:
    """A service names the same table in every request, so it is read again only once it has changed."""

    def __init__(self) -> None:
        self._last: tuple[Any, Any] | None = None

    def __call__(self, given: Any, read: Callable[[], T], *depends_on: Any) -> T:
        if isinstance(given, str | Path):
            version: Any = versions_of(Path(given).expanduser())
        elif isinstance(given, Mapping):
            version = dict(given)
        else:
            return read()
        last = self._last
        if last is None or last[0] != (version, depends_on):
            last = self._last = (version, depends_on), read()
        return last[1]


def ids_in(given: Any, role: Role, known: Ids, dataset: Dataset, flag: str = "") -> Any:
    """A `Path` is a file that lists them. A table that says more than its ids, which `flag` ignores, gets a warning."""
    if not isinstance(given, Path):
        return given
    table = read_lookup(given, role, known, dataset.layout)
    others = table.columns[2:]
    if flag == "--exclude-items" and _has_users(table, dataset):
        _warn(
            f"{given} has users too, but {flag} bars its items for everyone. For each user's own, use --exclude-pairs."
        )
    stock = [name for name in others if _STOCK_WORDS.intersection(words_of(name))]
    if flag == "--only-items" and stock:
        _warn(
            f"{flag} allows every item in {given}, whatever its {stock[0]}. To heed that, use --catalog with --where."
        )
    return table[ID]


def pairs_in(given: Any, dataset: Dataset) -> pl.DataFrame | None:
    if isinstance(given, list | tuple | set):
        users, items = zip(*given, strict=True) if given else ((), ())
        return pl.DataFrame({"user": dataset.users.spell(users), "item": dataset.items.spell(items)})
    return None if given is None else read_pairs(given, dataset.layout)


def titles_of(given: Any, items: Ids, dataset: Dataset) -> pl.Series:
    """For each item, from a file or a dict."""
    if isinstance(given, Mapping):
        titles = pl.Series(list(given.values()), dtype=pl.String, strict=False)
        table = pl.DataFrame({"item": items.spell(given), "title": titles}).unique("item")
    else:
        require(isinstance(given, str | Path), "item_names must be the path of a file of ids and titles, or a dict.")
        table = read_titles(Path(given).expanduser(), items, dataset.layout)
    return items.spell(items).to_frame("item").join(table, "item", "left", maintain_order="left")["title"]


def attributes_in(given: Any, dataset: Dataset, fallback: Fallback) -> Attributes:
    require("user" in dataset.features, "A user table needs a run that was fitted with one, by --data.users_path.")
    table = one_row_each(read_lookup(given, "user", dataset.users, dataset.layout))
    if not fallback.attribute_ridge:
        _warn("In the fit, users' features did not beat one list for all, so new users get that list.")
    return Attributes(*described(dataset, "user", table, _warn))


def moment(given: str | int | float | date) -> int:
    """In microseconds since 1970. A time without a zone counts as UTC."""
    if isinstance(given, datetime):
        return (given.replace(tzinfo=given.tzinfo or UTC) - datetime.fromtimestamp(0, UTC)) // timedelta(microseconds=1)

    def fault(row: int, problem: str) -> LightrecError:
        return LightrecError(
            f"as_of: {str(given)[:80]!r} is no clear time. Write it like 2024-03-31 or 2024-03-31T18:00:00Z."
        )

    return parse_times(pl.Series([str(given).strip()]), None, fault)[0]


def _has_users(table: pl.DataFrame, dataset: Dataset) -> bool:
    others = table.drop(pl.selectors.by_index(0, 1))
    if place_of([str(dataset.layout["user_column"]), *USUAL_NAMES["user"]], others.columns) is not None:
        return True
    unnamed = [column for column in table[:, 1:] if column.name.startswith("column ")]
    return len(unnamed) > 1 and any((dataset.users.rows(column) >= 0).all() for column in unnamed)


def _warn(message: str) -> None:
    warnings.warn(message, LightrecWarning, stacklevel=3)
