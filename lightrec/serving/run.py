"""A saved run. This thin layer opens the files that a request names, and hands their values to the predictor."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import polars as pl

from lightrec.data.events import HeldOutPart
from lightrec.data.io.folders import versions_of
from lightrec.data.io.history import read_history
from lightrec.data.io.lookups import Role, read_ids, read_titles
from lightrec.errors import require
from lightrec.serving.export import export_vectors
from lightrec.serving.lookup import IdValues
from lightrec.serving.predictor import Predictor
from lightrec.storage import checkpoint

IdList = IdValues | Path
Titles = Mapping[Any, str | None]


class Run:
    """A fitted model with its ids and events. It needs no other file.

    Wherever ids are asked for, give one, several, or the `Path` of a file that lists them. Text is always an id.

    Attributes:
        path: The run's folder, or its checkpoint file.
    """

    def __init__(self, path: str | Path) -> None:
        self.path, self._file = Path(path), checkpoint.serving_file(Path(path))
        self._saved = checkpoint.restore(self._file)
        self._predictor = Predictor(self._saved.parts.ranker(), self._saved.dataset)
        self._known_titles: tuple[Any, pl.Series] | None = None

    def recommend(
        self,
        users: IdList | None = None,
        k: int = 10,
        *,
        history: Any = None,
        only_items: IdList | None = None,
        exclude_items: IdList | None = None,
        include_seen: bool = False,
        item_names: str | Path | Titles | None = None,
    ) -> pl.DataFrame:
        """The top k unseen items for each of these users, or for all users.

        The columns are user, item, rank (from 1), score and source. A list is short when fewer than k items are left.

        Args:
            history: In place of `users`: a log's path, or a polars or pandas frame. Its users get lists from its
                items, together with those that the run's own log held for them.
            only_items: Recommend nothing else.
            exclude_items: Never recommend these.
            include_seen: Whether a user's own items may be recommended.
            item_names: For a `title` column: a file of ids and titles, or a dict from ids to titles.
        """
        frames = self.stream(
            users,
            k,
            history=history,
            only_items=only_items,
            exclude_items=exclude_items,
            include_seen=include_seen,
            item_names=item_names,
        )
        first, *others = frames
        return pl.concat([first, *others]) if others else first

    def stream(
        self,
        users: IdList | None = None,
        k: int = 10,
        *,
        history: Any = None,
        only_items: IdList | None = None,
        exclude_items: IdList | None = None,
        include_seen: bool = False,
        item_names: str | Path | Titles | None = None,
    ) -> Iterator[pl.DataFrame]:
        """The rows of `recommend`, a few users at a time."""
        yield from self._predictor.recommend(
            self._ids(users, "user"),
            k,
            history=None if history is None else read_history(history, self._saved.dataset.layout),
            include_seen=include_seen,
            **self._rules(only_items, exclude_items, item_names),
        )

    def similar(
        self,
        items: IdList,
        k: int = 10,
        *,
        only_items: IdList | None = None,
        exclude_items: IdList | None = None,
        item_names: str | Path | Titles | None = None,
    ) -> pl.DataFrame:
        """The k items most like each of these. The columns are item, similar, rank and score."""
        rules = self._rules(only_items, exclude_items, item_names)
        return self._predictor.similar(self._ids(items, "item"), k, **rules)

    def export(self, folder: str | Path) -> None:
        """Write ids and vectors, such that an inner-product search reproduces `recommend`."""
        export_vectors(self._saved, self._predictor.ranker, Path(folder))

    def evaluate(self, part: HeldOutPart = "test") -> dict[str, float]:
        """The metrics on the run's test or validation edges, from before any refit. Empty if it has no such edges."""
        from lightrec.metrics.evaluation import Evaluation  # needs torchmetrics, which serving does without

        saved = self._saved if self._file == self.path else checkpoint.restore(self.path)
        return Evaluation.of_saved(saved, part).compute()

    def _rules(self, only_items: IdList | None, exclude_items: IdList | None, item_names: Any) -> dict[str, Any]:
        only, exclude = self._ids(only_items, "item"), self._ids(exclude_items, "item")
        return {"only_items": only, "exclude_items": exclude, "titles": self._titles(item_names)}

    def _titles(self, given: Any) -> pl.Series | None:
        """For each item row. A service gives the same ones with every request, so they are read only if they change."""
        if given is None:
            return None
        is_file = isinstance(given, str | Path)
        require(
            is_file or isinstance(given, Mapping), "item_names must be the path of a file of ids and titles, or a dict."
        )
        version = versions_of(Path(given).expanduser()) if is_file else dict(given)
        known = self._known_titles
        if known is None or known[0] != version:
            dataset = self._saved.dataset
            if is_file:
                table = read_titles(Path(given).expanduser(), dataset)
            else:
                titles = pl.Series(list(given.values()), dtype=pl.String, strict=False)
                table = pl.DataFrame({"item": dataset.items.spell(given), "title": titles}).unique("item")
            items = dataset.items.spell(dataset.items).to_frame("item")
            known = self._known_titles = version, items.join(table, "item", "left", maintain_order="left")["title"]
        return known[1]

    def _ids(self, given: IdList | None, role: Role) -> Any:
        return read_ids(given.expanduser(), role, self._saved.dataset) if isinstance(given, Path) else given


def load(run: str | Path) -> Run:
    """Open a run folder, at its best epoch or its refit, or one checkpoint file."""
    return Run(run)
