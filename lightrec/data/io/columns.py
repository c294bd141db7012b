"""Which column of a table holds what."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from lightrec.errors import LightrecError, require

Column = int | str | None


def _usual(nouns: str, others: str) -> tuple[str, ...]:
    """`productid` before `product`, then the others, and last `productname`: a name may not be unique."""
    ids, bare, names = ([noun + suffix for noun in nouns.split()] for suffix in ("id", "", "name"))
    return (*ids, *bare, *others.split(), *names)


# In order of preference, as `plain` spells them. A weight is used only when named.
USUAL_NAMES = {
    "user": _usual("user customer visitor member client reviewer", "uid"),
    "item": _usual("item product movie article book track song artist game", "iid sku asin isbn stockcode businessid"),
    "time": ("timestamp", "time", "datetime", "date", "eventtime", "createdat", "orderdate", "invoicedate", "ts"),
    "weight": (),
    "session": (),
}
OTHER = "other:"  # before the name of a column that has no role, but that a condition reads
CLOCK = "clock"  # the role of a time of day, beside a date


def words_of(name: str) -> list[str]:
    """Of a header name, in lower case: `orderDate` and `ORDER_DATE` have two."""
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())


def plain(name: str) -> str:
    """A header name without case, blanks, punctuation or RecBole's type suffix."""
    return re.sub(r":(token|float)$|[\W_]", "", name.strip().casefold())


def place_of(names: Iterable[str], header: Sequence[str]) -> int | None:
    """Where the header has the first of these names that it has at all."""
    cells = [plain(cell) for cell in header]
    return next((cells.index(name) for name in map(plain, names) if name and name in cells), None)


class MissingColumn(LightrecError):
    """A table lacks a column that was asked for."""

    def __init__(self, problem: str, remedy: str) -> None:
        super().__init__(f"{problem} {remedy}")
        self.problem = problem


@dataclass(frozen=True)
class Columns:
    """The columns asked for: each a header name, a 0-based position, or None for a usual name."""

    user: Column = None
    item: Column = None
    time: Column = None
    weight: Column = None
    session: Column = None
    others: tuple[str, ...] = ()
    may_guess: bool = False  # at a time column, or at its clock

    @property
    def by_position(self) -> bool:
        """Whether the table is taken to have no header."""
        return isinstance(self.user, int) and isinstance(self.item, int)

    def is_first_row(self, cells: Sequence[str]) -> bool:
        """Whether a table can start with these cells: they have both a user and an item column."""
        return self._find("user", cells) is not None and self._find("item", cells) is not None

    def is_header(self, first_row: Sequence[str]) -> bool:
        """Whether the first row holds names. Positions say that it does not, unless it plainly does."""
        return not self.by_position or Columns().is_first_row(first_row)

    def locate(self, first_row: Sequence[str], source: str) -> dict[str, int]:
        """The position of `user`, `item` and, where present, `time`, `weight`, `session` and the others."""
        places = {}
        for role in USUAL_NAMES:
            place, wanted = self._find(role, first_row), getattr(self, role)
            if place is not None:
                places[role] = place
            elif wanted is not None or role in ("user", "item"):
                raise self._missing(role, first_row, source)
        require(
            places["user"] != places["item"],
            f"{source}: users and items are the same column. Check --data.user_column and --data.item_column.",
        )
        for name in self.others:
            if (place := first_row.index(name) if name in first_row else place_of([name], first_row)) is None:
                problem = f"{source} has no column {name!r}. It starts with: {', '.join(first_row)[:200]}."
                raise MissingColumn(problem, "In data.where, put text in 'single quotes' and names in \"double\" ones.")
            places[OTHER + name] = place
        return places

    def _find(self, role: str, cells: Sequence[str]) -> int | None:
        wanted = getattr(self, role)
        if isinstance(wanted, int):
            return wanted if 0 <= wanted < len(cells) else None
        if wanted in cells:
            return cells.index(wanted)
        return place_of(USUAL_NAMES[role] if wanted is None else [wanted], cells)

    def _missing(self, role: str, cells: Sequence[str], source: str) -> MissingColumn:
        wanted = getattr(self, role)
        what = f"no {role} column" if wanted is None else f"no column {wanted!r}"
        return MissingColumn(
            f"{source} has {what}. It starts with: {', '.join(cells)[:200]}.",
            f"Name the column with --data.{role}_column, or give 0-based positions if there is no header.",
        )
