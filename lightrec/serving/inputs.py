"""Reading the files and frames that the command line or Python names in a request."""

from collections.abc import Callable, Mapping
from datetime import UTC, date, datetime, timedelta
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import polars as pl

from lightrec.data.dataset import Dataset
from lightrec.data.ids import Ids
from lightrec.data.io.folders import versions_of
from lightrec.data.io.history import read_history, read_pairs
from lightrec.data.io.lookups import ID, Role, one_row_each, read_list, read_lookup, read_titles, refuse_other_spellings
from lightrec.data.io.roles import USUAL_NAMES, place_of, words_of
from lightrec.data.io.types import parse_times, share_matching
from lightrec.errors import LightrecError, require, warn
from lightrec.ops import SparseMatrix
from lightrec.serving.catalog import Catalog
from lightrec.serving.features import described
from lightrec.serving.lookup import IdValues

T = TypeVar("T")
IdList = IdValues | Path

_STOCK_WORDS = {"stock", "instock", "available", "availability", "active", "inventory", "qty", "quantity", "status"}
_NO = r"(?i)^(0+(\.0+)?|false|no?|out[ _-]of[ _-]stock|sold[ _-]out)$"
_YES_OR_NO = rf"{_NO}|^(1(\.0+)?|true|y(es)?|in[ _-]stock)$"


class Attributes(NamedTuple):
    """The features (users, features) of users from a table."""

    users: Ids
    features: SparseMatrix


class LastRead:
    """Keeps what was last read of a file or a dict until it changes, since a service names it in every request."""

    def __init__(self) -> None:
        self._last: tuple[Any, Any] | None = None

    def __call__(self, given: Any, read: Callable[[Any], T]) -> T:
        if not isinstance(given, str | Path | Mapping):
            return read(given)
        version = dict(given) if isinstance(given, Mapping) else versions_of(Path(given).expanduser())
        last = self._last
        if last is None or last[0] != version:
            last = self._last = version, read(given)
        return last[1]


class Reader:
    """Turns what is given for an option into the value that the predictor takes. Among ids, only a `Path` is a file."""

    def __init__(self, dataset: Dataset, catalog: Catalog) -> None:
        self.dataset, self.catalog, self.layout = dataset, catalog, dataset.layout
        self._titles, self._user_tables = LastRead(), LastRead()

    def users(self, given: IdList) -> IdValues:
        return self._ids(given, "user", self.dataset.users) if isinstance(given, Path) else given

    def items(self, given: IdList) -> IdValues:
        return self._ids(given, "item", self.catalog.items) if isinstance(given, Path) else given

    def only_items(self, given: IdList) -> IdValues:
        """Return the ids of the items to choose from. A table of stock levels is refused, since only ids are read."""
        if not isinstance(given, Path):
            return given
        table = self._rule(given, "--only-items")
        for column in table[:, 2:]:
            is_unnamed_count = _is_unnamed(column) and share_matching(column, _NO) > 0
            if is_unnamed_count or _STOCK_WORDS.intersection(words_of(column.name)):
                raise _unread(given, "--only-items", column.name)
        return table[ID]

    def barred_items(self, given: IdList) -> IdValues:
        """Return the ids of the items to exclude, which may be in several files."""
        given = [given] if isinstance(given, Path) else given
        return pl.concat(map(self._barred, paths)) if (paths := _paths(given)) else given

    def history(self, given: Any) -> pl.DataFrame:
        return read_history(given, self.layout)

    def pairs(self, given: Any) -> pl.DataFrame:
        """Return the columns `user` and `item`, from a table, from several files or from a list of pairs."""
        if paths := _paths(given):
            return pl.concat(read_pairs(path, self.layout) for path in paths)
        if not isinstance(given, list | tuple | set):
            return read_pairs(given, self.layout)
        users, items = zip(*given, strict=True) if given else ((), ())
        return pl.DataFrame({"user": self.dataset.users.spell(users), "item": self.dataset.items.spell(items)})

    def titles(self, given: Any) -> pl.Series:
        """Return each item's title, from a file or a dict."""
        return self._titles(given, self._read_titles)

    def attributes(self, given: Any) -> Attributes:
        """Return the features of the users in a table."""
        return self._user_tables(given, self._read_attributes)

    def _ids(self, path: Path, role: Role, known: Ids) -> pl.Series:
        require(len(ids := read_list(path, role, known, self.layout)[ID]), f"{path} is empty.")
        return ids

    def _rule(self, path: Path, flag: str) -> pl.DataFrame:
        """Read a rule's file, and refuse one whose other columns may change what it means."""
        table = read_list(path, "item", items := self.catalog.items, self.layout)
        if "column 0" in table.columns[2:]:  # the row numbers that pandas saves
            table = table.drop("column 0")
        for column in table[:, 2:]:
            if share_matching(column, _YES_OR_NO) == 1 and share_matching(column, _NO) > 0:
                raise _unread(path, flag, column.name)
            require(
                not _is_unnamed(column) or not (items.rows(column) >= 0).any(),
                f"{path} has item ids in several columns. Put each id on its own line, or give the table a header.",
            )
        return table

    def _barred(self, path: Path) -> pl.Series:
        ids = (table := self._rule(path, "--exclude-items"))[ID]
        problem = f"{path} has users too, but --exclude-items bars its items for everyone."
        require(not _has_users(table, self.dataset), f"{problem} For each user's own, use --exclude-pairs.")
        refuse_other_spellings(ids, self.catalog.items, str(path))
        is_known = self.catalog.items.rows(ids) >= 0
        require(is_known.any() or not len(ids), f"The run knows none of the items in {path}, such as {ids.first()!r}.")
        return ids

    def _read_titles(self, given: Any) -> pl.Series:
        items = self.catalog.items
        if isinstance(given, Mapping):
            titles = pl.Series(list(given.values()), dtype=pl.String, strict=False)
            table = pl.DataFrame({"item": items.spell(given), "title": titles}).unique("item")
        else:
            is_path = isinstance(given, str | Path)
            require(is_path, "item_names must be the path of a file of ids and titles, or a dict.")
            table = read_titles(Path(given).expanduser(), items, self.layout)
        return items.spell(items).to_frame("item").join(table, "item", "left", maintain_order="left")["title"]

    def _read_attributes(self, given: Any) -> Attributes:
        dataset = self.dataset
        require("user" in dataset.features, "A user table needs a run that was fitted with one, by --data.users_path.")
        table = one_row_each(read_lookup(given, "user", dataset.users, self.layout))
        if not self.catalog.ranker.fallback.attribute_ridge:
            warn("In the fit, users' features did not beat one list for all, so new users get that list.")
        return Attributes(*described(dataset, "user", table, warn))


def moment(given: str | int | float | date) -> int:
    """Return a time in microseconds since 1970. A time without a zone counts as UTC."""
    if isinstance(given, datetime):
        return (given.replace(tzinfo=given.tzinfo or UTC) - datetime.fromtimestamp(0, UTC)) // timedelta(microseconds=1)

    def fault(row: int, problem: str) -> LightrecError:
        return LightrecError(
            f"as_of: {str(given)[:80]!r} is no clear time. Write it like 2024-03-31 or 2024-03-31T18:00:00Z."
        )

    return parse_times(pl.Series([str(given).strip()]), None, fault)[0]


def _paths(given: Any) -> list[Path]:
    """Return the files in a list that holds nothing else."""
    return list(given) if isinstance(given, list | tuple) and all(isinstance(one, Path) for one in given) else []


def _unread(path: Path, flag: str, column: str) -> LightrecError:
    problem = f"{flag} would take every item in {path}, whatever its {column}."
    return LightrecError(f"{problem} To heed that, use --catalog with --where. Or else give the ids alone.")


def _is_unnamed(column: pl.Series) -> bool:
    return column.name.startswith("column ")


def _has_users(table: pl.DataFrame, dataset: Dataset) -> bool:
    if place_of([str(dataset.layout["user_column"]), *USUAL_NAMES["user"]], table.columns[2:]) is not None:
        return True
    unnamed = list(filter(_is_unnamed, table))
    return len(unnamed) > 1 and any((dataset.users.rows(column) >= 0).all() for column in unnamed)
