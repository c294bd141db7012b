"""A saved run. This thin layer opens the files that a request names, and hands their values to the predictor."""

import warnings
from collections.abc import Iterator, Mapping
from datetime import date
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import polars as pl

from lightrec.data.events import HeldOutPart
from lightrec.data.io.history import read_history
from lightrec.data.io.lookups import read_lookup
from lightrec.errors import LightrecWarning, require
from lightrec.serving.export import export
from lightrec.serving.inputs import LastRead, attributes_in, ids_in, moment, pairs_in, titles_of
from lightrec.serving.lookup import IdValues, distinct
from lightrec.serving.predictor import Predictor
from lightrec.serving.rules import Rules
from lightrec.storage import checkpoint, folder

IdList = IdValues | Path
Titles = Mapping[Any, str | None]

VISITOR = "visitor"


class Run:
    """A fitted model with its ids and events. It needs no other file.

    Wherever ids are asked for, give one, several, or the `Path` of a file that lists them. Text is always an id.
    Wherever a table is asked for, give a path, or a polars or pandas frame.

    Attributes:
        path: The run's folder, or its checkpoint file.
    """

    def __init__(self, path: str | Path) -> None:
        self.path, self._file = Path(path), checkpoint.serving_file(Path(path))
        self._saved = checkpoint.restore(self._file, mapped=False)
        self._catalogs, self._titles, self._user_tables = (LastRead() for _ in range(3))
        if (self.path / folder.REFITTING).exists() and self._file == self.path:
            message = (
                f"The refit of {path} is unfinished, so the first fit is used. To finish it: lightrec fit --resume"
            )
            warnings.warn(f"{message} {path}", LightrecWarning, stacklevel=2)
        self._own = Predictor.of(self._saved.parts, self._saved.dataset)

    def recommend(
        self,
        users: IdList | None = None,
        k: int = 10,
        *,
        history: Any = None,
        basket: IdList | None = None,
        only_items: IdList | None = None,
        exclude_items: IdList | None = None,
        exclude_pairs: Any = None,
        include_seen: bool = False,
        item_names: str | Path | Titles | None = None,
        catalog: Any = None,
        where: str | None = None,
        max_per: Mapping[str, int] | None = None,
        user_table: Any = None,
        as_of: str | int | date | None = None,
        explain: bool = False,
    ) -> pl.DataFrame:
        """The top k unseen items for each of these users, or for all users.

        The columns are user, item, rank (from 1), score and source. A list is short when fewer than k items are left.

        Args:
            history: A table of further events, which join those that the run's own log held. Without `users`, its
                users are the ones who get lists.
            basket: Items that have just been had: by a visitor without an id, or by each of `users`.
            only_items: Recommend nothing else.
            exclude_items: Never recommend these.
            exclude_pairs: A table or a list of (user, item) pairs: what each user must not get.
            include_seen: Whether a user's own items may be recommended.
            item_names: For a `title` column: a file of ids and titles, or a dict from ids to titles.
            catalog: Today's item table. It gives titles, the columns for the next two rules, and new items.
            where: An SQL condition that an item must meet, such as "in_stock > 0 AND price < 20".
            max_per: The most items with one value that a list may hold, by column: {"category": 2}.
            user_table: Today's user table, whose attributes give users without a history their lists.
            as_of: When the lists are for. The default is the time of the latest event known.
            explain: Whether to add the column `because`.
        """
        settings = {name: value for name, value in locals().items() if name != "self"}
        first, *others = self.stream(**settings)
        return pl.concat([first, *others]) if others else first

    def stream(
        self,
        users: IdList | None = None,
        k: int = 10,
        *,
        history: Any = None,
        basket: IdList | None = None,
        only_items: IdList | None = None,
        exclude_items: IdList | None = None,
        exclude_pairs: Any = None,
        include_seen: bool = False,
        item_names: str | Path | Titles | None = None,
        catalog: Any = None,
        where: str | None = None,
        max_per: Mapping[str, int] | None = None,
        user_table: Any = None,
        as_of: str | int | date | None = None,
        explain: bool = False,
    ) -> Iterator[pl.DataFrame]:
        """The rows of `recommend`, a few users at a time."""
        dataset, predictor = self._saved.dataset, self._predictor(catalog)
        users = ids_in(users, "user", dataset.users, dataset)
        events = None if history is None else read_history(history, dataset.layout)
        if basket is not None:
            require(history is None, "Give a basket or a history, not both.")
            items = predictor.catalog.items
            users = distinct(self._visitor if users is None else users, dataset.users, "user")
            had = distinct(ids_in(basket, "item", items, dataset), items, "item")
            events = users.to_frame("user").join(had.to_frame("item"), how="cross", maintain_order="left_right")
        rules = self._rules(predictor, only_items, exclude_items, where, max_per)
        read_attributes = partial(attributes_in, user_table, dataset, self._saved.parts.fallback)
        yield from predictor.recommend(
            users,
            k,
            Rules(**rules, exclude_pairs=pairs_in(exclude_pairs, dataset), include_seen=include_seen),
            history=events,
            attributes=None if user_table is None else self._user_tables(user_table, read_attributes),
            as_of=None if as_of is None else moment(as_of),
            explain=explain,
            titles=self._titles_for(predictor, item_names),
        )

    def similar(
        self,
        items: IdList,
        k: int = 10,
        *,
        only_items: IdList | None = None,
        exclude_items: IdList | None = None,
        item_names: str | Path | Titles | None = None,
        catalog: Any = None,
        where: str | None = None,
        max_per: Mapping[str, int] | None = None,
    ) -> pl.DataFrame:
        """The k items most like each of these. The columns are item, similar, rank and score."""
        predictor = self._predictor(catalog)
        rules = Rules(**self._rules(predictor, only_items, exclude_items, where, max_per))
        ids = ids_in(items, "item", predictor.catalog.items, self._saved.dataset)
        return predictor.similar(ids, k, rules, titles=self._titles_for(predictor, item_names))

    def export(self, folder: str | Path, k: int = 100, *, catalog: Any = None) -> None:
        """Write the model's vectors, or if it has none, each user's k best items and each item's k nearest."""
        export(self._predictor(catalog), Path(folder), k)

    def evaluate(self, part: HeldOutPart = "test") -> dict[str, float]:
        """The metrics on the run's test or validation edges, from before any refit. Empty if it has no such edges."""
        from lightrec.metrics.evaluation import Evaluation  # needs torchmetrics, which serving does without

        saved = self._saved if self._file == self.path else checkpoint.restore(self.path)
        return Evaluation.of_saved(saved, part).compute()

    @cached_property
    def _visitor(self) -> str:
        """A name that no user has."""
        dataset, name = self._saved.dataset, VISITOR
        known = [
            dataset.users,
            *([dataset.dropped[0]] if dataset.dropped else []),
            *([dataset.features["user"].extra] if "user" in dataset.features else []),
        ]
        while any(ids.rows([name]) >= 0 for ids in known):
            name += "?"
        return name

    def _predictor(self, catalog: Any) -> Predictor:
        parts, dataset = self._saved.parts, self._saved.dataset

        def read() -> Predictor:
            return Predictor.of(parts, dataset, read_lookup(catalog, "item", dataset.items, dataset.layout))

        return self._own if catalog is None else self._catalogs(catalog, read)

    def _rules(self, predictor: Predictor, only: Any, exclude: Any, where: str | None, max_per: Any) -> dict[str, Any]:
        listed = partial(ids_in, role="item", known=predictor.catalog.items, dataset=self._saved.dataset)
        lists = {
            "only_items": listed(only, flag="--only-items"),
            "exclude_items": listed(exclude, flag="--exclude-items"),
        }
        return {**lists, "where": where, "max_per": max_per or {}}

    def _titles_for(self, predictor: Predictor, given: Any) -> pl.Series | None:
        read = partial(titles_of, given, predictor.catalog.items, self._saved.dataset)
        return None if given is None else self._titles(given, read, predictor)


def load(run: str | Path) -> Run:
    """Open a run folder, at its best epoch or its refit, or one checkpoint file."""
    return Run(run)
