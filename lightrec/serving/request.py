"""The request for lists. The command line's flags, Python's keywords and the HTTP bodies all follow from its fields."""

# ruff: noqa: RUF009
import inspect
import re
from argparse import ArgumentTypeError
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from datetime import date
from pathlib import Path
from typing import Any, NamedTuple

from lightrec.errors import require
from lightrec.serving.inputs import Reader, moment
from lightrec.serving.lookup import IdValues


class Option(NamedTuple):
    """How a field of the request is spelt.

    Attributes:
        flags: Its flags, each with argparse's settings. Of several, only one may be given.
        http: Its name in an HTTP body, and its type there in the terms of `http.bodies`. Without them, HTTP refuses it.
        read: What opens the file that the command line or Python names for it. HTTP never calls this.
        of: The one command that takes it, or None for all.
    """

    flags: Mapping[str, Mapping[str, Any]]
    http: tuple[str, str] | None = None
    read: Callable[[Reader, Any], Any] | None = None
    of: str | None = None
    is_required: bool = False


def _option(*spelling: Any, default: Any = None, **named: Any) -> Any:
    return field(default=default, metadata={"option": Option(*spelling, **named)})


def _cap(text: str) -> tuple[str, int]:
    column, _, most = text.rpartition("=")
    if not column or not most.strip().isdecimal():
        raise ArgumentTypeError(f"{text!r} is not like category=2")
    return column.strip(), int(most)


_FILE = {"type": Path, "metavar": "FILE"}
_FILES = {**_FILE, "action": "append"}
_IDS = {"action": "extend", "nargs": "+", "metavar": "ID"}
_SWITCH = {"action": "store_true"}
_CAPS = {"action": "append", "type": _cap, "metavar": "COLUMN=N"}


@dataclass(kw_only=True)
class ListRequest:
    """What `Run.recommend`, `Run.stream` and `Run.similar` are asked for. Each attribute is one of their keywords.

    For ids, give one, several, or the `Path` of a file that lists them. Text is always an id. For a table, give a
    path, or a polars or pandas frame. `Run.similar` takes `items`, and the keywords from `k` to `max_per`.

    Attributes:
        users: Who gets a list. The default is the history's users, or else all users, or over HTTP a visitor.
        items: The items whose most similar items are wanted.
        k: The length of each list, by default 10.
        only_items: List only these items.
        exclude_items: Never list these items.
        item_names: A file of item ids and titles, or in Python a dict, for a `title` column.
        catalog: Today's item table. It gives titles, the columns for rules, and new items.
        where: An SQL condition on the catalogue that an item must meet, such as "in_stock > 0 AND price < 20".
        filter: By catalogue column, the values that an item may have, such as {"colour": ["red", "blue"]}.
        max_per: By catalogue column, the most items with one value or tag that a list may hold.
        history: Further events, which join those in the run's log. Those without times are taken as oldest first.
        basket: Items that have just been had, by each of the users or else by a visitor without an id.
        user_table: Today's attributes of users, which give those without a history their lists.
        exclude_pairs: A table of users and items, or in Python a list of pairs: what each user must not get.
        include_seen: Let a list hold the user's own items.
        as_of: When the lists are for. The default, and the earliest, is the time of the run's last event.
        explain: Add `because`, which says why each item is listed.
    """

    users: IdValues | None = _option(
        {"--user": _IDS, "--users": _FILE}, ("user", "Id | None"), Reader.users, "recommend"
    )
    items: IdValues | None = _option(
        {"--item": _IDS, "--items": _FILE}, ("item", "Id"), Reader.items, "similar", is_required=True
    )
    k: int = _option({"-k": {"type": int}}, ("k", "Length"), default=10)
    only_items: IdValues | None = _option({"--only-items": _FILE}, ("only", "Ids | None"), Reader.only_items)
    exclude_items: IdValues | None = _option(
        {"--exclude-items": _FILES}, ("exclude", "Ids | None"), Reader.barred_items
    )
    item_names: Any = _option({"--item-names": _FILE}, read=Reader.titles)
    catalog: Any = _option({"--catalog": _FILE})
    where: str | Sequence[str] | None = _option({"--where": {"action": "append", "metavar": "SQL"}})
    filter: Mapping[str, Sequence[Any]] | None = _option({}, ("filter", "Filter"))
    max_per: Mapping[str, int] | None = _option({"--max-per": _CAPS}, ("max_per", "Caps"))
    history: Any = _option({"--history": _FILE}, ("history", "History"), Reader.history, "recommend")
    basket: IdValues | None = _option({"--basket": _IDS}, read=Reader.items, of="recommend")
    user_table: Any = _option({"--user-table": _FILE}, ("attributes", "Cells"), Reader.attributes, "recommend")
    exclude_pairs: Any = _option({"--exclude-pairs": _FILES}, read=Reader.pairs, of="recommend")
    include_seen: bool = _option({"--include-seen": _SWITCH}, of="recommend", default=False)
    as_of: str | int | date | None = _option({"--as-of": {"metavar": "TIME"}}, ("as_of", "Time"), of="recommend")
    explain: bool = _option({"--explain": _SWITCH}, ("explain", "StrictBool"), of="recommend", default=False)

    def __post_init__(self) -> None:
        require(self.k > 0, f"k must be 1 or more, not {self.k}.")
        require(self.basket is None or self.history is None, "Give a basket or a history, not both.")
        self.time = None if self.as_of is None else moment(self.as_of)
        caps: Any = self.max_per or {}  # a repeated flag gives pairs, of which the lowest limit holds
        self.max_per = dict(caps if isinstance(caps, Mapping) else sorted(caps, key=lambda cap: -cap[1]))
        for name, most in self.max_per.items():
            require(isinstance(most, int) and most > 0, f"max_per: the limit for {name} must be 1 or more, not {most}.")
        for name, values in self.filter.items() if self.filter else ():
            require(not isinstance(values, str), f"filter: give the values of {name} as a list.")


_ALL: dict[str, Option] = {of.name: of.metadata["option"] for of in fields(ListRequest)}

# By command, the options that it takes.
OPTIONS = {
    command: {name: option for name, option in _ALL.items() if option.of in (None, command)}
    for command in ("recommend", "similar")
}
HELP = dict(re.findall(r"^ {4}(\w+): (.*)", inspect.getdoc(ListRequest) or "", re.MULTILINE))
