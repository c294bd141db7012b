"""The public data sets that `data.name` knows."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from lightrec.data.columns import Columns
from lightrec.errors import require, suggest

DEMO = "demo"


@dataclass(frozen=True)
class NamedSet:
    """Where a data set's files lie under `LIGHTREC_DATA`, and how to read them."""

    log: str
    test: str | None = None
    format: str = "table"
    columns: Columns = field(default_factory=Columns)


_SETS = {
    "gowalla": NamedSet("gowalla/train.txt", "gowalla/test.txt", "lists"),
    "yelp2018": NamedSet("yelp2018/train.txt", "yelp2018/test.txt", "lists"),
    "amazon-book": NamedSet("amazon-book/train.txt", "amazon-book/test.txt", "lists"),
    "movielens-small": NamedSet("ml-latest-small/ratings.csv"),
    "lastfm": NamedSet("lastfm/train.tsv", "lastfm/test.tsv", columns=Columns(user=0, item=1)),
}


def named_set(name: str) -> NamedSet:
    require(name in _SETS, f"There is no data set named {name!r}. {suggest(name, [DEMO, *_SETS])}")
    return _SETS[name]


def locate(file: str) -> Path:
    """The path of one of a named set's files."""
    root = os.environ.get("LIGHTREC_DATA")
    require(root, f"Set LIGHTREC_DATA to the folder that holds {file}.")
    path = Path(str(root), file)
    require(path.is_file(), f"{path} does not exist. Set LIGHTREC_DATA to the folder that holds {file}.")
    return path
