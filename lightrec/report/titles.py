"""The items' titles for the report, from the files that a run was fitted on."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import polars as pl

from lightrec.data.dataset import Dataset
from lightrec.data.io.folders import files_of
from lightrec.data.io.lookups import ID, one_row_each, read_lookup
from lightrec.data.io.open import Snapshot, open_tables
from lightrec.data.io.roles import find_column
from lightrec.data.io.types import as_text
from lightrec.errors import LightrecError

_MOST_EVENTS = 3_000_000  # in a log that is read again for its titles
_ENOUGH_FILES = 30
_AGREEMENT = 0.9  # of the rows, with their item's commonest title


def titles_of_fit(config: Mapping[str, Any], dataset: Dataset, of_all: bool) -> dict[str, str]:
    """Return the titles by item id from a flat config's item table, or else from its log. There may be none.

    Args:
        of_all: Whether rare items need titles too. If not, a sample of a log's many files will do.
    """
    paths = [
        config.get("data.items_path"),
        config.get("data.path") if len(dataset.events.labels) <= _MOST_EVENTS else None,
    ]
    for path in filter(None, paths):
        with suppress(LightrecError, OSError):  # such as a log that has since been moved
            files, is_log = list(filter(Path.is_file, files_of(Path(path)))), path == config.get("data.path")
            files = files[:: -max(len(files) // _ENOUGH_FILES, 1)] if is_log and not of_all else files
            tables = [of for file in files for of in open_tables(file, dataset.layout["encoding"], is_rule=True)]
            if tables and (titles := _titles(Snapshot(str(path), tables), dataset, is_log)):
                return titles
    return {}


def _titles(source: Snapshot, dataset: Dataset, is_log: bool) -> dict[str, str]:
    def title_among(names: list[str]) -> list[str]:
        return [] if (place := find_column("title", names)) is None else [names[place]]

    table = read_lookup(source, "item", dataset.items, dataset.layout, title_among)
    if table.width != 3:
        return {}
    rows = pl.DataFrame({ID: table[ID], "title": as_text(table.to_series(2))}).drop_nulls()
    # In a log, `name` may be the customer's, and `title` a review's. Those differ among an item's several users.
    if is_log or rows[ID].is_duplicated().any():
        items, size = dataset.items.rows(rows[ID]), len(dataset.items)
        users = dataset.logged_histories.matrix(size).columns.bincount(minlength=size)
        rows = rows.filter(((items >= 0) & (users[items] > 1)).numpy())
    titles = one_row_each(rows)
    agrees = len(rows.join(titles, [ID, "title"], "semi")) >= _AGREEMENT * len(rows)
    return dict(titles.rows()) if agrees else {}
