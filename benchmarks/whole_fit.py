"""What users wait for: whole commands from start to exit, and with --beside, the same at another commit."""

import argparse
import io
import json
import shutil
import subprocess
import tarfile
from collections.abc import Callable
from pathlib import Path

from next_month import CUT, earlier_files
from runs import formatted, measured, print_table
from synthetic import write_log, write_planted

FITS: dict[str, Callable[[Path], list]] = {
    "shop": lambda folder: [f"--data.path={earlier_files(folder / 'shop', CUT)}"],
    "gowalla": lambda folder: ["--data.name=gowalla"],
    "gfcf": lambda folder: ["--data.name=gowalla", "--config=gfcf"],
    "million": lambda folder: [f"--data.path={write_planted(folder / '1.csv', 10**6)}"],
    "budget": lambda folder: [*FITS["million"](folder), "--time_budget=30"],
    "ten-million": lambda folder: [
        f"--data.path={write_log(folder / 'edges.csv', 10**7, 250_000, 100_000, 100, 0.8, 0.8)}",
        "--refit=false",
    ],
}


def source_of(commit: str, folder: Path) -> Path:
    """Unpack the package as it was at a commit, and return the folder to import it from."""
    archive = subprocess.check_output(["git", "-C", Path(__file__).parent.parent, "archive", commit])
    shutil.rmtree(source := folder / commit, ignore_errors=True)
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(source, filter="data")
    (source / "configs").rename(source / "lightrec/configs")
    return source


def row(name: str, flags: list[str], folder: Path, source: Path | None) -> list[str]:
    shutil.rmtree(run := folder / "runs" / f"{name}-{source.name if source else 'now'}", ignore_errors=True)
    fit = measured(["fit", *FITS[name](folder), *flags, "--out", run], source)
    lists = measured(["recommend", run, "--output", run / "lists.parquet"], source) if name == "million" else None
    results = json.loads((run / "results.json").read_text())
    recalls = (formatted(results[part]["recall@20"]) if results[part] else "" for part in ("validation", "test"))
    costs = [f"{fit.seconds:.0f}", f"{fit.peak_bytes / 1e9:.1f}", f"{lists.processor_seconds:.1f}" if lists else ""]
    return [name, source.name if source else "now", *recalls, *costs]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fits", nargs="+", choices=FITS, default=list(FITS))
    parser.add_argument("--beside", metavar="COMMIT", help="which also gets any further flags")
    parser.add_argument("--folder", type=Path, default=Path("runs/whole-fit"))
    options, flags = parser.parse_known_args()
    folder = options.folder.absolute()
    sides = [([], None), *([(flags, source_of(options.beside, folder))] if options.beside else [])]
    header = ["Fit", "Code", "Validation Recall@20", "Test", "Seconds", "Peak GB", "All lists, processor seconds"]
    print_table(header, (row(name, own, folder, source) for name in options.fits for own, source in sides))
