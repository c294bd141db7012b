"""A public data set's files: found under `LIGHTREC_DATA`, or downloaded once into the user's cache."""

import hashlib
import logging
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lightrec.errors import LightrecError, require, warn
from lightrec.support.extras import require_extra

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Published:
    """A file or a folder of a public data set.

    Attributes:
        name: Its path under `LIGHTREC_DATA` and in the cache.
        url: Where it is published.
        edges: How many edges it holds. A copy in another order has the same number, but another checksum.
    """

    name: str
    url: str
    edges: int

    def check_edges(self, edges: int, path: Path) -> None:
        if edges != self.edges:
            message = (
                f"{path} holds {edges:,} edges, but the published file has {self.edges:,}, so the metrics will not "
                "compare with others. Remove it to download that file."
            )
            warn(message)

    def _own_copy(self) -> Path | None:
        root = os.environ.get("LIGHTREC_DATA")
        return own if root and (own := Path(root, self.name).expanduser()).exists() else None


@dataclass(frozen=True)
class PublicFile(_Published):
    """One published file. `blob_id` is its checksum, as git computes it."""

    blob_id: str

    def locate(self, credit: str) -> Path:
        """Return the file's path. If it is not on disk, show its `credit` and download it."""
        if own := self._own_copy():
            return own
        require_extra("download", f"Fetching {self.name}, which is not under LIGHTREC_DATA,")
        import pooch  # slow to import

        cached = pooch.os_cache("lightrec") / self.name
        if not cached.is_file():
            if credit:
                log.info("%s: %s", self.name, credit)
            # pooch moves a file into place only after the downloader has returned, and so has checked it.
            pooch.create(cached.parent, "", registry={cached.name: None}, urls={cached.name: self.url}).fetch(
                cached.name, downloader=self._download
            )
        return cached

    def _download(self, url: str, target: str, fetcher: Any) -> None:
        import requests
        from rich.console import Console
        from rich.progress import Progress

        remedy = f"Try again, or save it yourself as {self.name} in a folder, and set LIGHTREC_DATA to that folder."
        try:
            with requests.get(url, stream=True, timeout=30) as response:
                response.raise_for_status()
                size = int(response.headers.get("content-length", 0)) or None
                with Progress(console=Console(stderr=True)) as bar, Path(target).open("wb") as file:
                    task = bar.add_task(self.name, total=size)
                    for chunk in response.iter_content(2**16):
                        file.write(chunk)
                        bar.update(task, completed=response.raw.tell())  # as sent, which may be compressed
        except requests.HTTPError as error:
            raise LightrecError(f"{url} answered with status {error.response.status_code}. {remedy}") from error
        except requests.RequestException as error:
            raise LightrecError(f"{url} could not be downloaded. Are you offline? {remedy}") from error
        contents = Path(target).read_bytes()
        blob_id = hashlib.sha1(b"blob %d\0" % len(contents) + contents, usedforsecurity=False).hexdigest()
        require(blob_id == self.blob_id, f"What came from {url} has the wrong checksum, and was not kept. {remedy}")


@dataclass(frozen=True)
class PublicFolder(_Published):
    """Published files that make one log together. `blob_ids` has each one's name and checksum."""

    blob_ids: dict[str, str]

    def locate(self, credit: str) -> Path:
        if own := self._own_copy():
            return own
        for place, (name, blob_id) in enumerate(self.blob_ids.items()):
            file = PublicFile(f"{self.name}/{name}", f"{self.url}/{name}", 0, blob_id)
            path = file.locate(credit if place == 0 else "")
        return path.parent
