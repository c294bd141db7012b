"""Taking up a new run or catalogue at the same path, while the old one serves."""

from __future__ import annotations

import logging
import threading
import time
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from lightrec.data.io.folders import versions_of
from lightrec.data.io.lookups import read_lookup
from lightrec.errors import LightrecError, require
from lightrec.serving.predictor import Predictor
from lightrec.serving.request import ListRequest
from lightrec.serving.run import restore_for_serving
from lightrec.storage import checkpoint, folder

log = logging.getLogger(__name__)

_SECONDS_PER_LOOK = 1.0


class _Versions(NamedTuple):
    run: Any
    catalog: Any


class _Model(NamedTuple):
    """A restored run. Its `id` is a digest of the checkpoint, so it is the same on every copy of the server."""

    saved: checkpoint.Saved
    id: str
    written: float
    version: Any

    @classmethod
    def read(cls, path: Path, version: Any) -> _Model:
        source, saved = restore_for_serving(path)
        file = checkpoint.file_of(source)
        return cls(saved, checkpoint.digest(file), file.stat().st_mtime, version)


class _Table(NamedTuple):
    """The catalogue as it was read. It is kept, since its file may be spoilt by the time that a new model comes."""

    rows: pl.DataFrame | None
    ends_its_line: bool
    version: Any

    @classmethod
    def read(cls, path: Path | None, model: _Model, version: Any) -> _Table:
        dataset = model.saved.dataset
        if path is None:
            return cls(None, False, version)
        return cls(read_lookup(path, "item", dataset.items, dataset.layout), _ends_its_line(path), version)


class Live(NamedTuple):
    """The predictor that answers requests, with the model and the catalogue that it was built from."""

    predictor: Predictor
    model: _Model
    table: _Table

    @classmethod
    def of(cls, model: _Model, table: _Table) -> Live:
        predictor = Predictor.of(model.saved.parts, model.saved.dataset, table.rows)
        # Whatever is prepared on first use is prepared now, so that no request waits for it.
        for basket in (predictor.catalog.items.at(predictor.rankable.nonzero()[:1, 0]), None):
            list(predictor.recommend(ListRequest(users=predictor.visitor, basket=basket, k=1), lambda note: None))
        return cls(predictor, model, table)


class Watcher:
    """Looks at the paths of a run and a catalogue, and loads what changes there.

    Attributes:
        live: Replaced whole, so a request that holds it is never disturbed.
        problem: Why what is now at the paths is not all served, or None.
    """

    def __init__(self, run: Path, catalog: Path | None) -> None:
        self.run, self.catalog = run, catalog
        self.problem: str | None = None
        self._tried = self._seen = self._versions()
        model = _Model.read(run, self._seen.run)
        self.live = Live.of(model, _Table.read(catalog, model, self._seen.catalog))

    def watch(self, stopped: threading.Event) -> None:
        while not stopped.wait(_SECONDS_PER_LOOK):
            self.look()

    def look(self) -> None:
        """Try the files that have changed, once they have stayed the same from one look to the next."""
        earlier, self._seen = self._seen, self._versions()
        if self._seen != earlier or self._seen == self._tried:
            return
        self._tried = self._seen
        live, problem = self._newest(self._tried)
        if self._versions() != self._tried:
            return
        if live is not self.live:
            news = " with a new catalogue" * (live.table is not self.live.table)
            log.info("Now serving the model %s%s.", live.model.id, news)
        if problem:
            log.warning("Serving the model %s, and refusing newer files: %s", live.model.id, problem)
        self.live, self.problem = live, problem

    @property
    def age(self) -> float:
        """The seconds since the model's file was written."""
        return time.time() - self.live.model.written

    def _newest(self, versions: _Versions) -> tuple[Live, str | None]:
        """Load both changes, or else either, so that a bad run never holds up the stock. Return any problem too."""

        @cache
        def new_model() -> _Model:
            return _Model.read(self.run, versions.run)

        live, problems = self.live, []
        is_new_table, is_new_model = versions.catalog != live.table.version, versions.run != live.model.version
        attempts = dict.fromkeys([(is_new_table, is_new_model), (is_new_table, False), (False, is_new_model)])
        for takes_table, takes_model in filter(any, attempts):
            try:
                model = new_model() if takes_model else live.model
                table = _Table.read(self.catalog, model, versions.catalog) if takes_table else live.table
                self._require_whole(table)
                live = Live.of(model, table)
                break
            except Exception as error:  # whatever is wrong with the new files, the old ones must go on
                problems.append(str(error) if isinstance(error, LightrecError) else repr(error))
        return live, " ".join(dict.fromkeys(problems)) or None

    def _versions(self) -> _Versions:
        names = (checkpoint.BEST, checkpoint.REFIT, folder.RESULTS, folder.CONFIG)
        files = [self.run / name for name in names] if self.run.is_dir() else [self.run]
        return _Versions(_version(files), _version([self.catalog] if self.catalog else []))

    def _require_whole(self, new: _Table) -> None:
        """Refuse a catalogue that seems half copied, which shows only in how it differs from the last one."""
        old = self.live.table
        if old.rows is not None and new.rows is not None:
            lost = [name for name in old.rows.columns if name not in new.rows]
            require(
                not lost,
                f"{self.catalog} has lost the columns {', '.join(lost)}. If that is meant, restart the server.",
            )
            is_text = self.catalog is not None and self.catalog.suffix.lower() in (".csv", ".tsv", ".txt", ".jsonl")
            is_cut = is_text and old.ends_its_line and not new.ends_its_line
            require(not is_cut, f"{self.catalog} ends within a line, so it seems half copied. End its last line.")


def _version(paths: list[Path]) -> Any:
    try:
        return list(map(versions_of, paths))
    except (OSError, LightrecError):  # they are being moved
        return None


def _ends_its_line(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - 1, 0))
        return file.read() in (b"\n", b"\r")
