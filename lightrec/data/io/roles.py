"""Which column of a table has which role: by its name, or where that says too little, by its first rows."""

import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, fields
from functools import lru_cache
from typing import Any

import polars as pl

from lightrec.data.io.strays import without_no_times
from lightrec.data.io.types import SPREADSHEET_DAYS, as_days, as_text, share_matching, typed, without_placeholders
from lightrec.data.types import step_of
from lightrec.errors import LightrecError, require, suggest, warn

Column = int | str | None  # False stands for none, whatever the table's names


def _usual(nouns: str, others: str) -> tuple[str, ...]:
    """Return `productid`, then `product`, the others, and last `productname`, since a name may not be unique."""
    ids, bare, names = ([noun + suffix for noun in nouns.split()] for suffix in ("id", "", "name"))
    return (*ids, *bare, *others.split(), *names)


_EVENT_NOUNS = ("event", "action", "behavior", "behaviour", "interaction", "activity")
_ORDERS = [f"{noun}{end}" for noun in ("invoice", "basket", "transaction", "receipt") for end in ("number", "no", "id")]
_SESSIONS = ("sessionid", "session", "sessionkey", "usersession", "visitid", "sid")
_OTHER_USERS = ("email", "customeremail", "useremail", "userpseudoid", "anonymousid")
_ITEM_CODES = "iid sku asin isbn stockcode businessid lineitemsku variantsku productsku itemsku"
_ITEM_LISTS = ("itemids", "items", "productids", "products", "skus")
_OUTCOMES = ("purchased", "bought", "converted", "accepted", "liked", "like", "clicked", "click")

# In order of preference, as `plain` spells them. A role that is absent here is used only when its column is named.
USUAL_NAMES = {
    "user": (*_usual("user customer visitor member client reviewer", "uid"), *_OTHER_USERS, *_SESSIONS),
    "item": (
        *_usual("item product movie article book track song artist game", _ITEM_CODES),
        "lineitemname",
        *_ITEM_LISTS,
    ),
    "time": (
        "timestamp",
        "time",
        "datetime",
        "date",
        "eventtime",
        "createdat",
        "orderdate",
        "invoicedate",
        "ts",
        "timestamps",
    ),
    "type": tuple(f"{noun}{end}" for end in ("type", "name", "") for noun in _EVENT_NOUNS),
    "order": (*(f"order{end}" for end in ("number", "num", "no", "seq", "id")), *_ORDERS, "invoice", "basket"),
    "rating": ("rating", "ratings", "stars", "starrating", "userrating", "bookrating", "reviewrating", "overall"),
    "amount": ("quantity", "quantities", "qty", "units", "lineitemquantity", "itemquantity", "orderquantity", "amount"),
    "outcome": (*(f"{start}{verb}" for start in ("", "is") for verb in _OUTCOMES), "label"),
    "status": ("orderstatus", "financialstatus", "paymentstatus", "status"),
    "cancelled": ("cancelledat", "canceledat", "cancellationdate", "cancelleddate"),
    "title": ("title", "lineitemname", "name", "movietitle", "itemname", "productname", "producttitle", "description"),
}
PAIR = ["user", "item"]
SIGNS = ("rating", "amount", "outcome", "status", "cancelled")  # the roles of columns that may speak against their row
ID = "\x00id"  # the role of a lookup's ids, under a name that no table has
ID_ROLES = (*PAIR, "session", ID)
CLOCK = "clock"  # the role of a time of day, beside a date
OTHER = "other:"  # before the name of a column that has no role

_TIME_WORDS = re.compile(r"date|time|stamp|datum|zeit|fecha|^(at|on|ts|dt|day|when|epoch|data|tag)$")
_ORDER_WORDS = {"time", "date", "day", "timestamp", "step", "ts", "dt", "at", "datum"}
_CLOCK_WORDS = {"time", "clock", "hour", "zeit", "uhrzeit", "hora"}
_NOT_THE_EVENTS = re.compile(r"birth|dob|sign|regist|join|releas|publish|expir|updat|modif|ship|deliver|export|launch")
_NOT_OF_EVENTS = re.compile(r"categ|product|item|title|name|desc|tag|genre|brand|depart|channel|source|medium")
_HEADER_WORDS = {
    *("id", "no", "nr", "num", "number", "name", "code", "key", "source", "target", "buyer", "kunde", "artikel"),
    *USUAL_NAMES["user"],
    *USUAL_NAMES["item"],
}
_NUMBERED = r"(?i)(col|column|field|_c)[ _]?\d+"  # the names that tools give to columns without any
_DATE = r"^(\d{4}[./-]\d\d?[./-]\d\d?|\d\d?[./-]\d\d?[./-]\d{4})\b"
_CLOCK = r"^\d\d?:\d\d(:\d\d(\.\d+)?)?(\s?[AaPp][Mm]|Z| UTC| ?[+-]\d\d(:?\d\d)?)?$"
_BARE_CLOCK = r"^([01]\d|2[0-3])[0-5]\d([0-5]\d)?$"  # such as 0930 or 093000
_PLAUSIBLE = (631_152_000 * 10**6, 4_102_444_800 * 10**6)  # 1990 to 2100


def find_column(role: str, header: Sequence[str], asked: Column = None, in_lookup: bool = False) -> int | None:
    """Return the place of the column that has this role: the one that is asked for, or else one of a usual name.

    Args:
        in_lookup: Whether these are the ids of a table about users or items alone. `asked` is then the log's name for
            them, and only the first to be tried.
    """
    usual = USUAL_NAMES.get(role, ())
    if asked is False:
        return None
    if in_lookup:  # where `id` is likelier to hold the ids than `movie` or `product_name` is
        keys = sorted([*usual, "id"], key=lambda name: not name.endswith("id"))
        return place_of([asked, *keys] if isinstance(asked, str) else keys, header)
    if isinstance(asked, int):
        return asked if 0 <= asked < len(header) else None
    if asked is not None:
        return place_of([asked], header)
    if role == "order" and any(plain(cell).startswith("lineitem") for cell in header):  # as Shopify's exports are
        usual = (*usual, "name")
    place = place_of(usual, header)
    return _among_fields(usual, header) if place is None else place


def _among_fields(names: Sequence[str], header: Sequence[str]) -> int | None:
    """Find a nested field by its own name, or as `products.id` is found for `product_id`."""
    paths = [cell.split(".") if re.fullmatch(r"[^\s.]+(\.[^\s.]+)+", cell) else ["", ""] for cell in header]
    fields = [of for path in paths for of in (path[-1], path[-2].removesuffix("s") + path[-1])]
    return None if (place := place_of(names, fields)) is None else place // 2


def place_of(names: Iterable[str], header: Sequence[str]) -> int | None:
    """Return the place of the first of these names that the header has, exactly or but for case and punctuation."""
    cells = [plain(cell) for cell in header]
    for name in names:
        if name in header:
            return header.index(name)
        if (bare := plain(name)) and bare in cells:
            return cells.index(bare)
    return None


def column_named(name: str, header: Sequence[str], table: str) -> str:
    """Return the header's own spelling of a name that a user gave, or refuse with the choices."""
    if (place := place_of([name], header)) is None:
        raise LightrecError(f"{table} has no column {name!r}. {suggest(name, header)}")
    return header[place]


def words_of(name: str) -> list[str]:
    """Return the words of a column's name in lower case. `orderDate` and `ORDER_DATE` have the same two."""
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())


@lru_cache(maxsize=4096)
def plain(name: str) -> str:
    """Return a column's name without case, blanks, punctuation or RecBole's type suffix."""
    return re.sub(r":(token|float)$|[\W_]", "", name.strip().casefold())


class MissingColumn(LightrecError):
    """A table lacks a column that was asked for."""

    def __init__(self, source: str, what: str, first_row: Sequence[str], remedy: str) -> None:
        self.problem = f"{source} has no {what}. It starts with: {', '.join(first_row)[:200]}."
        super().__init__(f"{self.problem} {remedy}")


@dataclass(frozen=True)
class Columns:
    """The column that is asked for in each of a log's roles: a name, a 0-based position, or None for a usual name."""

    user: Column = None
    item: Column = None
    time: Column = None
    weight: Column = None
    session: Column = None
    type: Column = False
    order: Column = False
    rating: Column = False
    amount: Column = False
    outcome: Column = False
    status: Column = False
    cancelled: Column = False

    @property
    def by_position(self) -> bool:
        """Whether the table is taken to have no header."""
        return isinstance(self.user, int) and isinstance(self.item, int)

    def is_first_row(self, cells: Sequence[str]) -> bool:
        """Return whether a log can start with these cells, which must have both a user and an item column."""
        return all(self._place(role, cells, getattr(self, role)) is not None for role in PAIR)

    def _place(self, role: str, cells: Sequence[str], asked: Column) -> int | None:
        """Find a role's column. In a log that knows no users, the sessions are its users."""
        place = find_column(role, cells, asked)
        return find_column(role, cells, self.session) if (role, place, asked) == ("user", None, None) else place

    def _position(self, name: str, width: int) -> int | None:
        """Find what a condition calls a column of a table without a header: `column_2`, or its role, as in `time`."""
        found = re.fullmatch(r"column(\d+)", plain(name))
        place = int(found[1]) if found else vars(self).get(name.lower())
        return place if self.by_position and type(place) is int and place < width else None

    def locate(self, first_row: Sequence[str], others: Iterable[str], source: str) -> dict[str, int]:
        """Return the place of each role that the table has, and of the `others` that a condition reads."""
        places: dict[str, int] = {}
        for role, asked in {**vars(self), **{OTHER + name: name for name in others}}.items():
            place = self._position(role.removeprefix(OTHER), len(first_row)) if role not in ROLES else None
            if (place := self._place(role, first_row, asked) if place is None else place) is not None:
                taken = places if role == "type" else PAIR  # a rating or an amount may be the weight too
                if asked is not None or role not in ("type", "order", *SIGNS) or place not in map(places.get, taken):
                    places[role] = place
            elif (asked is not None and asked is not False) or role in PAIR:
                remedy = f"Name the column with --data.{role}_column, or give 0-based positions if there is no header."
                if role not in ROLES:
                    remedy = "In SQL, put text in 'single quotes' and names in \"double\" ones."
                    remedy += " Without a header, the columns are column_0, column_1 and so on." * self.by_position
                what = f"{role} column" if asked is None else f"column {asked!r}"
                raise MissingColumn(source, what, first_row, remedy)
        require(
            places["user"] != places["item"],
            f"{source}: users and items are the same column. Check --data.user_column and --data.item_column.",
        )
        return places


ROLES = tuple(field.name for field in fields(Columns))


def are_sessions(layout: Mapping[str, Any]) -> bool:
    """Say whether a log of this layout knows no users, so that its sessions stand for them."""
    user, session = (plain(str(layout.get(f"{role}_column"))) for role in ("user", "session"))
    return user in _SESSIONS or user == session != "none"


def is_header(first: Sequence[str], sample: pl.DataFrame, id_columns: Sequence[int]) -> bool:
    """Return whether a first row holds names, though unusual ones. `sample` has the rows below it."""
    if not all(re.search(r"[^\W\d]", cell) for cell in first if cell):
        return False
    if any(first[place] in sample.to_series(place).drop_nulls().to_list() for place in id_columns):
        return False

    def stands_out(name: str, column: pl.Series) -> bool:
        # One row says little, unless it has a plain number.
        return bool(name) and not re.search(r"\d", name) and _all_match(column, r"\d" if len(sample) > 1 else r"^\d+$")

    def is_name(cell: str) -> bool:
        is_worded = _HEADER_WORDS.intersection(words_of(cell)) and not re.search(r"\d", cell)
        return bool(is_worded or re.fullmatch(_NUMBERED, cell))

    # Above numbers, `A7` and `85123A` are ids, but `V1` and `V2` are names.
    have_one_stem = len({first[place].rstrip("0123456789") for place in id_columns}) == 1 < len(id_columns)
    above_numbers = have_one_stem and all(_all_match(sample.to_series(place), r"^\d+$") for place in id_columns)
    are_names = len(sample) > 1 and all(is_name(first[place]) for place in id_columns)
    return are_names or above_numbers or any(map(stands_out, first, sample))


def guess_type(places: dict[str, int], sample: pl.DataFrame) -> dict[str, int]:
    """Return the place of a column of an unusual name whose values are the usual names of events, if there is one."""
    taken = [place for role, place in places.items() if role not in SIGNS]
    for place, column in enumerate(sample):
        name = plain(column.name)
        is_other = _NOT_OF_EVENTS.search(name) and not name.endswith(_EVENT_NOUNS)
        if place in taken or column.dtype != pl.String or is_other or not 1 < column.n_unique() <= 30:
            continue
        named = {text: step_of(text) if len(text) <= 24 else None for text in column.drop_nulls().unique()}
        steps = column.replace_strict(named, default=None, return_dtype=pl.String)
        found, share = set(named.values()) - {None}, steps.count() / len(steps)
        is_funnel = "purchase" in found and found & {"view", "cart"} and share >= 0.5
        # A status of paid or cancelled is a sign, and only one of viewed or carted is a type.
        is_plain = name not in USUAL_NAMES["status"] and ("purchase" in found or name in ("type", "kind"))
        if is_funnel or (is_plain and len(found) > 1 and share >= 0.9):
            return {"type": place}
    return {}


def guess_times(
    places: dict[str, int], sample: pl.DataFrame, is_named: bool, time_format: str | None, source: str
) -> dict[str, int]:
    """Return the places of a time column, even one of an unusual name, and of the clock that goes with a date."""
    taken = {place for role, place in places.items() if role in ROLES}
    others = [column for place, column in enumerate(sample) if place not in taken]
    usual = sample.to_series(places["time"]) if "time" in places else None
    if usual is None:
        candidates, day = _time_columns(others, time_format)
        if day is None and candidates:
            named = " or ".join(repr(name.removeprefix("column ")) for name in candidates)
            dated = [
                of for of in others if of.name in candidates and _holds_dates(without_placeholders(of), time_format)
            ]
            require(
                sum(not any(map(_NOT_THE_EVENTS.search, words_of(of.name))) for of in dated) < 2,
                f"{source}: the times may be in {named}. Name them with --data.time_column, or set that to false.",
            )
            warn(f"{source} is read without times, though they may be in {named}. Name them with --data.time_column.")
    elif (is_clock := _all_match(usual, _CLOCK)) or (not is_named and _is_within_a_day(usual)):
        day = _time_columns(others, None)[1]
        alone = f"{source}: {usual.name!r} holds times of day alone. Name the dates with --data.time_column."
        require(day or not is_clock, alone)
        if day and _may_hold_clocks(usual):
            others = [usual]
        elif day:
            day = day if plain(day) in ("date", "day") else usual.name  # `account_date` is not the event's
            problem = f"{usual.name!r} holds neither dates nor clocks like 09:30, so the times are {day!r} alone."
            warn(f"{source}: {problem} Choose with --data.time_column.")
    else:
        day = usual.name
    if day is None:
        return {}
    clocks = [of.name for of in others if _is_clock_of(of.name, day) and _may_hold_clocks(of)]
    names = {"time": day, CLOCK: clocks[0]} if len(clocks) == 1 and _holds_days(sample[day]) else {"time": day}
    return {role: sample.columns.index(name) for role, name in names.items()}


def time_of_each_element(places: dict[str, int], sample: pl.DataFrame) -> dict[str, int]:
    """Return the place of a time that stands beside each listed item, unless it is that item's own, as a release is."""
    item = sample.columns[places["item"]]
    beside = [name for name in sample.columns if name.startswith(item.rpartition(".")[0] + ".")]
    if (place := find_column("time", beside)) is None:
        return {}
    is_the_items = sample.n_unique([item, beside[place]]) == sample[item].n_unique() < len(sample)
    return {} if is_the_items else {"time": sample.columns.index(beside[place])}


def own_time_column(sample: pl.DataFrame, time_format: str | None) -> int | None:
    """Return the place of a table's times, by a usual name or else by its dates."""
    if (place := find_column("time", sample.columns)) is None and (name := _time_columns(sample, time_format)[1]):
        return sample.columns.index(name)
    return place


def _time_columns(columns: Iterable[pl.Series], time_format: str | None) -> tuple[list[str], str | None]:
    """Return the columns whose values may be times, and the only one whose name says so or that holds dates."""
    candidates, likely, dated = [], [], []
    for column in map(without_placeholders, columns):
        words = words_of(column.name)
        is_named = any(map(_TIME_WORDS.search, words))
        is_dated = _holds_dates(column, time_format) or (is_named and _is_within(column, *SPREADSHEET_DAYS))
        if is_dated and not any(map(_NOT_THE_EVENTS.search, words)):
            dated.append(column.name)
            likely += [column.name] * is_named
        # A count of days or steps may be an order, and a time may be oddly spelt, but so may a duration look.
        if is_dated or share_matching(column, r"\d" if _ORDER_WORDS.intersection(words) else _DATE) > 1 / 2:
            candidates.append(column.name)
    return candidates, next((names[0] for names in (likely, dated) if len(names) == 1), None)


def _is_clock_of(name: str, date: str) -> bool:
    """Return whether the names match: `time` goes with any date, `order_time` with `order_date`, `watch_time` never."""
    words = set(words_of(name))
    return bool(words & _CLOCK_WORDS) and words - _CLOCK_WORDS <= {*words_of(date), "of", "day"}


def _may_hold_clocks(column: pl.Series) -> bool:
    is_empty = column.dtype == pl.String and not column.count()  # its later cells may be clocks
    return is_empty or _all_match(column, _CLOCK) or _all_match(column, _BARE_CLOCK)


def _is_within_a_day(column: pl.Series) -> bool:
    """Return whether a column called `time` is too small for a count since 1970, and so may hold hours or seconds."""
    return _is_clock_of(column.name, "") and (not column.count() or _is_within(column, 0, 240_000))


def _holds_days(column: pl.Series) -> bool:
    """Return whether a column's times are dates without a clock."""
    days = as_days(column)
    return days.str.contains(r"\d[./-]\d+[./-]|[A-Za-z]|^\d{8}$").all() and not days.str.contains(":").any()


def _holds_dates(column: pl.Series, time_format: str | None) -> bool:
    if column.dtype in (pl.Date, pl.Datetime):
        return True
    if column.dtype != pl.String and not column.dtype.is_numeric():
        return False
    if not len(cells := without_no_times(column).drop_nulls().cast(pl.String)):
        return False
    if cells.str.contains(r"^\d\d?[./-]\d\d?[./-](19|20)?\d\d\b").all():  # perhaps with days and months in doubt
        return True
    with suppress(LightrecError):
        return typed(cells, "time", time_format).is_between(*_PLAUSIBLE).sum() >= 0.8 * len(cells)  # but for strays
    return False


def _is_within(column: pl.Series, low: float, high: float) -> bool:
    if not _all_match(column, r"^\d+([.,]\d+)?$"):
        return False
    return as_text(column).str.replace(",", ".").cast(pl.Float64, strict=False).is_between(low, high).all()


def _all_match(column: pl.Series, pattern: str) -> bool:
    return share_matching(column, pattern) == 1
