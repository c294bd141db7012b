"""Taking up a new run or catalogue at the same path, while the old one serves."""

import logging
import threading
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from lightrec.data.io.folders import versions_of
from lightrec.errors import LightrecError, require
from lightrec.serving.predictor import Predictor
from lightrec.serving.run import Run
from lightrec.storage import checkpoint, folder

log = logging.getLogger(__name__)

_SECONDS_PER_LOOK = 1.0


@dataclass(frozen=True)
class Live:
    """What answers requests. `id` is a digest of the checkpoint, so it is the same on every copy of the server."""

    predictor: Predictor
    visitor: str
    id: str
    written: float
    catalog_ends_its_line: bool


class Watcher:
    """
    Attributes:
        live: Replaced whole, so a request that holds it is never disturbed.
        problem: Why what is now at the paths is not served, or None.
    """

    def __init__(self, run: Path, catalog: Path | None) -> None:
        self.run, self.catalog = run, catalog
        self.problem: str | None = None
        self._tried = self._seen = self._version()
        self.live = self._loaded()

    def watch(self, stopped: threading.Event) -> None:
        while not stopped.wait(_SECONDS_PER_LOOK):
            self.look()

    def look(self) -> None:
        """Files that have changed are tried once they have stayed the same from one look to the next."""
        earlier, self._seen = self._seen, self._version()
        if self._seen != earlier or self._seen == self._tried:
            return
        self._tried = self._seen
        try:
            folder.require_finished(self.run)
            live = self._loaded()
            self._require_whole_catalog(live)
            if self._version() == self._tried:
                self.live, self.problem = live, None
                log.info("Now serving the model %s.", live.id)
        except Exception as error:  # whatever is wrong with the new files, the old model must go on
            self.problem = str(error) if isinstance(error, LightrecError) else repr(error)
            log.warning("Still serving the model %s: %s", self.live.id, self.problem)

    def _version(self) -> Any:
        names = (checkpoint.BEST, checkpoint.REFIT, folder.RESULTS)
        paths = [self.run / name for name in names] if self.run.is_dir() else [self.run]
        try:
            return [versions_of(path) for path in (*paths, self.catalog) if path]
        except (OSError, LightrecError):  # they are being moved
            return None

    def _loaded(self) -> Live:
        run = Run(self.run)
        predictor, file = run._predictor(self.catalog), checkpoint.file_of(run._file)
        # Whatever is prepared on first use, so that no request waits for it.
        basket = pl.DataFrame(
            {"user": run._visitor, "item": predictor.catalog.items.at(predictor.rankable.nonzero()[:1, 0])}
        )
        for history in (basket, None):
            list(predictor.recommend([run._visitor], 1, history=history, tell=lambda note: None))
        return Live(
            predictor, run._visitor, checkpoint.digest(file), file.stat().st_mtime, self._catalog_ends_its_line()
        )

    def _catalog_ends_its_line(self) -> bool:
        if self.catalog is None or not self.catalog.is_file():
            return False
        with self.catalog.open("rb") as file:
            file.seek(max(self.catalog.stat().st_size - 1, 0))
            return file.read() in (b"\n", b"\r")

    def _require_whole_catalog(self, live: Live) -> None:
        """Half a text file is still a table, so it is known only by how it differs from the last."""
        old, new = self.live.predictor.catalog.table, live.predictor.catalog.table
        if old is not None and new is not None:
            lost = [name for name in old.columns if name not in new]
            require(
                not lost,
                f"{self.catalog} has lost the columns {', '.join(lost)}. If that is meant, restart the server.",
            )
            is_text = self.catalog is not None and self.catalog.suffix.lower() in (".csv", ".tsv", ".txt", ".jsonl")
            is_cut = is_text and self.live.catalog_ends_its_line and not live.catalog_ends_its_line
            require(not is_cut, f"{self.catalog} ends within a line, so it seems half copied. End its last line.")

    @property
    def age(self) -> float:
        """The seconds since the model's file was written."""
        return time.time() - self.live.written
