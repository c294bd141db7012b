"""The request for lists. The command line's flags, Python's keywords and the HTTP bodies all follow from its fields."""

# ruff: noqa: RUF009
import inspect
import re
from argparse import ArgumentTypeError
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from datetime import date
from numbers import Real
from pathlib import Path
from typing import Any, NamedTuple

from lightrec.errors import require
from lightrec.serving.inputs import Reader, moment
from lightrec.serving.lookup import IdValues

AUDIENCE = 500  # users, unless k is given

_COMMANDS = ("recommend", "similar", "rerank", "audience")
_LISTS, _PERSONAL, _OF_USERS = ("recommend", "similar"), ("recommend", "rerank"), ("recommend", "rerank", "audience")


class Option(NamedTuple):
    """How a field of the request is spelt.

    Attributes:
        flags: Its flags, each with argparse's settings. Of several, only one may be given.
        http: Its name in an HTTP body, and its type there in the terms of `http.bodies`. Without them, HTTP refuses it.
        read: What opens the file that the command line or Python names for it. HTTP never calls this.
        of: The commands that take it.
    """

    flags: Mapping[str, Mapping[str, Any]]
    http: tuple[str, str] | None = None
    read: Callable[[Reader, Any], Any] | None = None
    of: Sequence[str] = _COMMANDS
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
_COLUMN, _COUNT = {"metavar": "COLUMN"}, {"type": int, "metavar": "N"}
_SHELVES = ("new", "again")
_SWITCH = {"action": "store_true"}
_CAPS = {"action": "append", "type": _cap, "metavar": "COLUMN=N"}


@dataclass(kw_only=True)
class ListRequest:
    """What the methods of `Run` are asked for. Each attribute is one of their keywords.

    For ids, give one, several, or the `Path` of a file that lists them. Text is always an id. For a table, give a
    path, or a polars or pandas frame. A method takes the keywords that its command has flags for.

    Attributes:
        users: Who gets a list, or may be in an audience. The default is the history's users, or all, or a visitor.
        items: The items to find similar items or an audience for, or the candidates to rerank.
        k: The length of each list, by default 10, or 500 for an audience.
        only_items: List only these items.
        exclude_items: Never list these items.
        item_names: A file of item ids and titles, or in Python a dict, for a `title` column.
        catalog: Today's item table. It gives titles, the columns for rules, and new items.
        where: An SQL condition on the catalogue that an item must meet, such as "in_stock > 0 AND price < 20".
        filter: By catalogue column, an item's values or range, such as {"colour": ["red"], "price": {"max": 5}}.
        max_per: By catalogue column, the most items with one value or tag that a list may hold.
        unlike: List no item that shares this catalogue column's value with the basket, or with the given item.
        history: Further events, which join those in the run's log. Those without times are taken as oldest first.
        basket: The order that each user, or else a visitor, is filling now. Its items are never listed.
        user_table: Today's attributes of users, which give those without a history their lists.
        exclude_pairs: A table of users and items, or in Python a list of pairs: what each user must not get.
        include_seen: Let a list hold the user's own items.
        shelf: `new` is only for items that the user has not had, and `again` only for those had, the most due first.
        max_repeats: The most items that a list may hold of those that the user has had.
        boost: Rank by the probability times this catalogue column, such as a margin.
        pin: These items come first, unless a rule excludes them.
        as_of: When the lists are for. The default, and the earliest, is the time of the run's last event.
        explain: Add `because`, which says why each item is listed.
    """

    users: IdValues | None = _option({"--user": _IDS, "--users": _FILE}, ("user", "Id | None"), Reader.users, _OF_USERS)
    items: IdValues | None = _option(
        {"--item": _IDS, "--items": _FILE}, ("item", "Id"), Reader.items, _COMMANDS[1:], is_required=True
    )
    k: int = _option({"-k": {"type": int}}, ("k", "Length"), of=(*_LISTS, "audience"), default=10)
    only_items: IdValues | None = _option({"--only-items": _FILE}, ("only", "Ids | None"), Reader.only_items, _LISTS)
    exclude_items: IdValues | None = _option(
        {"--exclude-items": _FILES}, ("exclude", "Ids | None"), Reader.barred_items, _LISTS
    )
    item_names: Any = _option({"--item-names": _FILE}, read=Reader.titles)
    catalog: Any = _option({"--catalog": _FILE})
    where: str | Sequence[str] | None = _option({"--where": {"action": "append", "metavar": "SQL"}}, of=_LISTS)
    filter: Mapping[str, Sequence[Any] | Mapping[str, Any]] | None = _option({}, ("filter", "Filter"), of=_LISTS)
    max_per: Mapping[str, int] | None = _option({"--max-per": _CAPS}, ("max_per", "Caps"), of=_LISTS)
    unlike: str | None = _option({"--unlike": _COLUMN}, ("unlike", "Text | None"), of=_LISTS)
    history: Any = _option({"--history": _FILE}, ("history", "History"), Reader.history, _PERSONAL)
    basket: IdValues | None = _option({"--basket": _IDS}, ("basket", "Few | None"), Reader.items, _PERSONAL)
    user_table: Any = _option({"--user-table": _FILE}, ("attributes", "Cells"), Reader.attributes, _PERSONAL)
    exclude_pairs: Any = _option({"--exclude-pairs": _FILES}, read=Reader.pairs, of=("recommend", "audience"))
    include_seen: bool = _option({"--include-seen": _SWITCH}, of=["recommend"], default=False)
    shelf: str | None = _option(
        {"--shelf": {"choices": _SHELVES}}, ("shelf", "Text | None"), of=("recommend", "audience")
    )
    max_repeats: int | None = _option({"--max-repeats": _COUNT}, ("max_repeats", "StrictInt | None"), of=["recommend"])
    boost: str | None = _option({"--boost": _COLUMN}, ("boost", "Text | None"), of=_PERSONAL)
    pin: IdValues | None = _option({"--pin": _IDS}, ("pin", "Few | None"), Reader.items, _PERSONAL)
    as_of: str | int | date | None = _option({"--as-of": {"metavar": "TIME"}}, ("as_of", "Time"), of=_OF_USERS)
    explain: bool = _option({"--explain": _SWITCH}, ("explain", "StrictBool"), of=["recommend"], default=False)

    def __post_init__(self) -> None:
        require(self.k > 0, f"k must be 1 or more, not {self.k}.")
        require(self.shelf in (None, *_SHELVES), f"shelf must be new or again, not {self.shelf!r}.")
        if (most := self.max_repeats) is not None:
            require(isinstance(most, int) and most >= 0, f"max_repeats must be 0 or more, not {most}.")
            require(self.shelf is None, "max_repeats mixes the two shelves, so give it or a shelf, not both.")
        has_anchor = self.basket is not None or self.items is not None
        require(self.unlike is None or has_anchor, "unlike needs a basket, whose items the list is to be unlike.")
        self.time = None if self.as_of is None else moment(self.as_of)
        caps: Any = self.max_per or {}  # a repeated flag gives pairs, of which the lowest limit holds
        self.max_per = dict(caps if isinstance(caps, Mapping) else sorted(caps, key=lambda cap: -cap[1]))
        for name, most in self.max_per.items():
            require(isinstance(most, int) and most > 0, f"max_per: the limit for {name} must be 1 or more, not {most}.")
        for name, values in self.filter.items() if self.filter else ():
            require(not isinstance(values, str), f"filter: give the values of {name} as a list.")
            if isinstance(values, Mapping):
                are_bounds = values.keys() <= {"min", "max"} and all(
                    isinstance(of, Real | str) for of in values.values()
                )
                require(
                    values and are_bounds, f"filter: give the range of {name} as numbers or dates named min and max."
                )


_ALL: dict[str, Option] = {of.name: of.metadata["option"] for of in fields(ListRequest)}

# By command, the options that it takes.
OPTIONS = {command: {name: option for name, option in _ALL.items() if command in option.of} for command in _COMMANDS}
HELP = dict(re.findall(r"^ {4}(\w+): (.*)", inspect.getdoc(ListRequest) or "", re.MULTILINE))
