"""A saved run. This thin layer opens the files that a request names, and hands the request to the predictor."""

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import polars as pl

from lightrec.data.events import HeldOutPart
from lightrec.data.io.lookups import read_lookup
from lightrec.errors import suggest
from lightrec.serving.export import export
from lightrec.serving.inputs import IdList, LastRead, Reader
from lightrec.serving.predictor import Predictor
from lightrec.serving.request import AUDIENCE, OPTIONS, ListRequest
from lightrec.storage import checkpoint
from lightrec.storage.folder import require_finished


class Run:
    """A fitted model with its ids and events. It needs no other file.

    The `options` of its methods are the attributes of [`ListRequest`][lightrec.serving.request.ListRequest].

    Attributes:
        path: The run's folder, or its checkpoint file.
    """

    def __init__(self, path: str | Path) -> None:
        self.path, self._catalogs = Path(path), LastRead()
        self._file, self._saved = restore_for_serving(self.path)

    def recommend(self, users: IdList | None = None, k: int = 10, **options: Any) -> pl.DataFrame:
        """Return the top k unseen items for each of these users, or for all users.

        The columns are user, item, rank (from 1), score and source. A list is short when fewer than k items are left.
        """
        first, *others = self.stream(users, k, **options)
        return pl.concat([first, *others]) if others else first

    def stream(self, users: IdList | None = None, k: int = 10, **options: Any) -> Iterator[pl.DataFrame]:
        """Yield the rows of `recommend`, a few users at a time."""
        predictor, request = self._request("recommend", users=users, k=k, **options)
        return predictor.recommend(request)

    def similar(self, items: IdList, k: int = 10, **options: Any) -> pl.DataFrame:
        """Return the k items most like each of these. The columns are item, similar, rank and score."""
        predictor, request = self._request("similar", items=items, k=k, **options)
        return predictor.similar(request)

    def rerank(self, users: IdList | None = None, items: IdList = (), **options: Any) -> pl.DataFrame:
        """Return each of these items once, in the order that suits a user, or a visitor. Unknown items come last.

        The columns are user, item, rank and score, which is null for an unknown item.
        """
        predictor, request = self._request("rerank", users=users, items=items, **options)
        return predictor.rerank(request)

    def audience(self, items: IdList, k: int = AUDIENCE, **options: Any) -> pl.DataFrame:
        """Return the k users likeliest to take each of these items. The columns are item, user, rank and score."""
        predictor, request = self._request("audience", items=items, k=k, **options)
        return predictor.audience(request)

    def export(self, folder: str | Path, k: int = 100, *, catalog: Any = None) -> None:
        """Write the model's vectors, or if it has none, each user's k best items and each item's k nearest."""
        export(self._serving(catalog)[0], Path(folder), k, checkpoint.file_of(self._file))

    def evaluate(self, part: HeldOutPart = "test") -> dict[str, float]:
        """Return the metrics on the test or validation edges, from before any refit. Without such edges it is empty."""
        from lightrec.metrics.evaluation import Evaluation  # needs torchmetrics, which serving does without

        saved = self._saved if self._file == self.path else checkpoint.restore(self.path)
        return Evaluation.of_saved(saved, part).compute()

    def _request(self, command: str, /, **given: Any) -> tuple[Predictor, ListRequest]:
        """Build the request from a command's keywords, with each file's contents in place of its name."""
        options = OPTIONS[command]
        for name in given.keys() - options.keys():
            raise TypeError(f"{command} has no option {name!r}. {suggest(name, options)}")
        predictor, reader = self._serving(given.get("catalog"))
        values = {
            name: read(reader, value) if (read := options[name].read) else value
            for name, value in given.items()
            if value is not None
        }
        return predictor, ListRequest(**values)

    def _serving(self, catalog: Any) -> tuple[Predictor, Reader]:
        return self._without_catalog if catalog is None else self._catalogs(catalog, self._prepare)

    @cached_property
    def _without_catalog(self) -> tuple[Predictor, Reader]:
        return self._prepare(None)

    def _prepare(self, catalog: Any) -> tuple[Predictor, Reader]:
        dataset = self._saved.dataset
        table = None if catalog is None else read_lookup(catalog, "item", dataset.items, dataset.layout)
        predictor = Predictor.of(self._saved.parts, dataset, table)
        return predictor, Reader(dataset, predictor.catalog)


def load(run: str | Path) -> Run:
    """Open a finished run's folder, at its best epoch or its refit, or one checkpoint file."""
    return Run(run)


def restore_for_serving(path: Path) -> tuple[Path, checkpoint.Saved]:
    """Restore the model that serves for a run, and return where it came from too."""
    require_finished(path)
    file = checkpoint.serving_file(path)
    return file, checkpoint.restore(file, mapped=False)
