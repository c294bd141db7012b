"""What lightrec adds to a Lightning checkpoint, and reading it back. See docs/runs.md for the format."""

import hashlib
import zipfile
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from lightrec.data.dataset import Dataset
from lightrec.errors import LightrecError, require
from lightrec.parts import Parts
from lightrec.plugin import registry
from lightrec.plugin.initialisation import discarded_weights
from lightrec.ranking.accuracy import Accuracy
from lightrec.ranking.fallback import Fallback
from lightrec.storage import shards
from lightrec.storage.hyperparameters import plain_settings
from lightrec.storage.migrations import migrated_checkpoint
from lightrec.storage.stored_parts import StoredParts
from lightrec.support.archive import verified_load

FORMAT_VERSION = 3
KEY = "lightrec"
BEST, LAST, REFIT = "best.ckpt", "last.ckpt", "refit.ckpt"


@dataclass(frozen=True)
class Saved:
    """A fitted model as a checkpoint held it: set up, in evaluation mode and on the CPU."""

    parts: Parts
    dataset: Dataset
    settings: dict[str, Any]
    metric: Accuracy


def section(
    parts: Parts, dataset: Dataset, settings: dict[str, Any], metric: Accuracy, feedback: list[dict[str, float]]
) -> dict[str, Any]:
    """Return everything besides the weights that a model needs, as tensors and plain values."""
    plain = plain_settings(settings)
    return {
        "format_version": FORMAT_VERSION,
        "parts": registry.describe(parts.by_name()),
        "fallback": asdict(parts.fallback),
        "metric": str(metric),
        "settings": plain,
        "unsaved_settings": [name for name in settings if name not in plain],
        "dataset": dataset.to_state(),
        "feedback": feedback,
    }


def check_version(version: int, source: Path | str) -> None:
    require(
        version <= FORMAT_VERSION,
        f"{source} has format version {version}, but this lightrec reads up to {FORMAT_VERSION}. Upgrade lightrec.",
    )


def serving_file(path: Path) -> Path:
    """Return what to restore for recommendations, which is a run folder's refit if it has one."""
    return path / REFIT if (path / REFIT).is_file() else path


def file_of(path: Path) -> Path:
    """Return a checkpoint file itself, or a run folder's best one."""
    require(path.exists(), f"{path} does not exist. Give the folder that `lightrec fit` made.")
    file = path / BEST if path.is_dir() else path
    require(file.exists(), f"{path} has no {BEST}. Give the folder that `lightrec fit` made.")
    return file


def digest(file: Path) -> str:
    """Return a short name for a checkpoint's contents, from the checksums that it holds."""
    with zipfile.ZipFile(file) as archive:
        sums = [member.CRC for member in archive.infolist() if not member.filename.endswith("serialization_id")]
    return hashlib.sha256(str(sums).encode()).hexdigest()[:12]


def read(path: str | Path, map_location: Any = "cpu", mapped: bool = True) -> dict[str, Any]:
    """Read the contents of a checkpoint file, or of a run folder's best one, in the present format.

    Of a sharded one, the weights are put together, and the optimiser's state is left out.

    Args:
        mapped: Whether its tensors stay in the file, which kills the process if it is then overwritten in place.
    """
    file, contents = _opened(Path(path), map_location, mapped)
    entry = contents[KEY].pop("shards", None)
    return shards.filled(contents | {"optimizer_states": []}, file.parent, entry) if entry else contents


def read_to_resume(path: Path, columns: slice = shards.ALL) -> dict[str, Any]:
    """Read a checkpoint with its optimiser's state. Of a sharded one's tables, only these columns are read."""
    file, contents = _opened(path, "cpu", mapped=False)
    entry = contents[KEY].pop("shards", None)
    return shards.filled(contents, file.parent, entry, columns) if entry else contents


def remove_unused_shards(run: Path) -> None:
    entries = (_opened(file, "cpu")[1][KEY].get("shards") for file in run.glob("*.ckpt"))
    shards.remove_all_but(run, {entry["name"] for entry in entries if entry})


def _opened(path: Path, map_location: Any, mapped: bool = True) -> tuple[Path, dict[str, Any]]:
    file = file_of(path)
    try:
        contents = verified_load(file, map_location, mapped)
        version = contents[KEY]["format_version"]
    except Exception as error:
        raise LightrecError(
            f"{file} is damaged, or is not a lightrec checkpoint. Copy it again, or fit anew."
        ) from error
    check_version(version, file)
    return file, migrated_checkpoint(contents)


def dataset_of(contents: dict[str, Any]) -> Dataset:
    return Dataset.from_state(contents[KEY]["dataset"])


def extra_metrics(settings: dict[str, Any]) -> list[Any]:
    """Build a fit's extra metrics. They are no part of `restore`, since a server may lack their packages."""
    return registry.rebuild(settings.get("extra_metrics", []))


def restore(path: str | Path, mapped: bool = True) -> Saved:
    """Rebuild the model in a checkpoint file or run folder."""
    contents = read(path, mapped=mapped)
    dataset, entry = dataset_of(contents), contents[KEY]
    with discarded_weights():
        parts = StoredParts.restore(
            entry["parts"], contents["state_dict"], dataset.graph, Fallback(**entry["fallback"])
        )
    return Saved(parts, dataset, entry["settings"], Accuracy.named(entry["metric"]))
