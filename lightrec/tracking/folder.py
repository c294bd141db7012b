"""A run's folder."""

import itertools
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from lightrec.errors import require

CONFIG, METRICS, RESULTS = "config.yaml", "metrics.csv", "results.json"


def new_path(label: str) -> Path:
    """A path under `runs/` that is not taken."""
    stem = f"{time.strftime('%Y%m%d-%H%M%S')}-{label}"
    names = itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(2)))
    return next(path for name in names if not (path := Path("runs", name)).exists())


def check_unused(folder: Path) -> None:
    require(
        not folder.exists() or (folder.is_dir() and not any(folder.iterdir())),
        f"{folder} already exists, and is never overwritten. Choose another --out, or use --resume {folder}.",
    )


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A path to write to, which takes the place of `path` only once it is complete."""
    partial = path.with_name(f".{path.name}.partial")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as partial:
        partial.write_text(text, encoding="utf-8")
