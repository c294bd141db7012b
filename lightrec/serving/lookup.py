"""From the caller's ids to the run's rows."""

import re
from collections.abc import Callable, Iterable
from typing import Any

import polars as pl
import torch
import torch.nn.functional as F
from torch import Tensor

from lightrec.data.dataset import Dataset
from lightrec.data.ids import Ids, other_spellings
from lightrec.data.io.events import SESSION
from lightrec.data.io.lookups import refuse_other_spellings
from lightrec.errors import LightrecError, counted, require
from lightrec.serving.catalog import Catalog

IdValues = Iterable[Any] | str | int | float

_BETWEEN_IDS = r"[,;|\s]+"


class NothingToList(LightrecError):
    """The ids that a request rests on are all unknown. A page gets an empty list instead, and the `note`."""

    def __init__(self, message: str, note: str = "") -> None:
        super().__init__(message)
        self.note = note or message


class Lookup:
    """Finds the rows of one request's ids, and keeps notes of the unknown ones for a single warning."""

    def __init__(self, dataset: Dataset, catalog: Catalog) -> None:
        self.dataset, self.catalog, self._items = dataset, catalog, catalog.items
        self._unknown: list[str] = []

    def users(
        self, given: IdValues | None, history: pl.DataFrame | None, tables: list[Ids], added: Ids | None, outcome: str
    ) -> tuple[pl.Series, Tensor]:
        """Return the ids and rows (m) of these users, or of the history's, or of all. Row -1 is not in the log.

        Args:
            tables: Users who are known by their attributes.
            added: Users who count among all users, though the log may lack them.
            outcome: What a note says of the unknown ones, or nothing for no note.
        """
        known = self.dataset.users
        if given is None and history is None:
            ids, rows = self._everyone()
            further = ids.clear() if added is None else added.spell(added).filter((known.rows(added) < 0).numpy())
            return pl.concat([ids, further]), F.pad(rows, (0, len(further)), value=-1)
        if given is None and history is not None:
            ids = history["user"].unique(maintain_order=True)
        else:
            ids = distinct(given, known, "user")
        rows = known.rows(ids)
        if (is_unknown := rows < 0).any():
            for others in (*tables, *([] if history is None else [Ids(history["user"].unique())])):
                is_unknown &= others.rows(ids) < 0
            if outcome and (history is None or len(history)):  # or a visitor has had nothing yet
                self.note(ids, is_unknown, "unknown user", outcome)
            self._note_other_spelling(ids, rows, known)
        return ids, rows

    def items(self, ids: pl.Series, outcome: str) -> Tensor:
        """Return the rows (n) of these items. An unknown one gets -1, and a note that ends with `outcome`."""
        rows = self._items.rows(ids)
        self.note(ids, rows < 0, "unknown item", outcome)
        self._note_other_spelling(ids, rows, self._items)
        return rows

    def rankable_items(self, given: IdValues | None, rankable: Tensor) -> tuple[pl.Series, Tensor]:
        """Return the ids and rows of those of these items that `rankable` (items) marks."""
        ids = distinct(given, self._items, "item")
        rows = self.items(ids, "got no list")
        untrained = (rows >= 0) & ~rankable[rows]
        self.note(ids, untrained, "item", "got no list for lack of training edges, which --refit true mends")
        kept = (rows >= 0) & ~untrained
        if not kept.any():
            raise NothingToList(" ".join([*self._unknown, self._example_item()]))
        return ids.filter(kept.numpy()), rows[kept]

    def allowed(self, only: IdValues | None, exclude: IdValues | None) -> list[Tensor]:
        """Return a mask (items) of what may be listed, for each of these two rules that is given."""
        masks = []
        if exclude is not None and len(barred := distinct(exclude, self._items, "item")):
            masks.append(~self._marked(barred, "to exclude", "exclude"))
        if only is not None:
            masks.append(self._marked(distinct(only, self._items, "item"), "to choose from", "only"))
        return masks

    def check_pairs(self, pairs: pl.DataFrame, asked: pl.Series) -> None:
        """Refuse pairs to exclude whose ids would miss. `asked` has the users who get lists, known or not."""
        for role, known in (("user", self.dataset.users), ("item", self._items)):
            ids = pairs[role].unique(maintain_order=True)
            refuse_other_spellings(ids, known, "exclude_pairs")
            is_known = (known.rows(ids) >= 0).any() or (role == "user" and (Ids(asked).rows(ids) >= 0).any())
            require(
                is_known or not len(ids),
                f"The run knows none of the {role}s in exclude_pairs, such as {ids.first()!r}.",
            )

    def tell_of_unknown_ids(self, tell: Callable[[str], None]) -> None:
        if self._unknown:
            tell(" ".join(self._unknown))

    def _everyone(self) -> tuple[pl.Series, Tensor]:
        known = self.dataset.users
        ids, rows = known.spell(known), torch.arange(len(known))
        is_guest = ids.str.starts_with(SESSION)
        if self.dataset.layout.get("session_column") is None or is_guest.all():
            return ids, rows
        return ids.filter(~is_guest), rows[~is_guest.to_numpy()]  # a guest's list has no one to go to

    def _marked(self, ids: pl.Series, purpose: str, rule: str) -> Tensor:
        """Return a mask (items) of a rule's ids. Refuse a rule that would miss what it means."""
        refuse_other_spellings(ids, self._items, f"the list of items {purpose}")
        rows = self.items(ids, f"among those {purpose} went unused")
        unknown = ids.filter((rows < 0).numpy())
        for one in unknown.filter(unknown.str.contains(_BETWEEN_IDS)):
            are_ids = (self._items.rows(re.split(_BETWEEN_IDS, one)) >= 0).all()
            require(
                not are_ids, f"{one[:80]!r} is several of the items {purpose}. Give each apart, or on its own line."
            )
        if (rows < 0).all():
            problem, notes = f"The run knows none of the items {purpose}", " ".join(self._unknown)
            message = f"{problem} ({rule}_items). {self._example_item()} {notes}"
            raise NothingToList(message, f"{problem} ({rule}). {notes}".strip())
        return torch.zeros(len(self._items), dtype=torch.bool).index_fill_(0, rows[rows >= 0], True)

    def remark(self, text: str) -> None:
        self._unknown.append(text)

    def note(self, ids: pl.Series, marked: Tensor, noun: str, outcome: str) -> None:
        """Note how many of these ids are `marked` (n), with an example and what became of them."""
        if marked.any():
            missed = ids.filter(marked.numpy()).unique(maintain_order=True)
            self._unknown.append(f"{counted(len(missed), noun)}, such as {missed[0]!r}, {outcome}.")

    def _note_other_spelling(self, ids: pl.Series, rows: Tensor, known: Ids) -> None:
        if not (rows < 0).any():
            return
        for logged, given, _ in other_spellings(ids.filter((rows < 0).numpy()), known):
            self._unknown.append(f"Ids are exact: the run knows {logged!r}, but not {given!r}.")

    def _example_item(self) -> str:
        return f"Its item ids look like {self.dataset.items.at(self.dataset.graph.item_degrees.argmax()[None])[0]!r}."


def distinct(given: Any, known: Ids, role: str) -> pl.Series:
    """Return one id or several as text, without repeats."""
    return pl.Series(list(dict.fromkeys(spelt(given, known, role))), dtype=pl.String)


def spelt(given: Any, known: Ids, role: str) -> list[str]:
    """Return one id or several as text."""
    require(not hasattr(given, "columns"), f"Give a frame's column of {role} ids, not the whole frame.")
    several = given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    are_texts = isinstance(several, list) and all(isinstance(one, str) for one in several)
    return [str(one).strip() for one in (several if are_texts else known.spell(several))]
