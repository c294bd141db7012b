"""`lightrec export`."""

import argparse
from pathlib import Path

from lightrec.serving.run import load


def main(arguments: list[str]) -> None:
    description = "Write ids and vectors as Parquet and .npy, for an inner-product search."
    parser = argparse.ArgumentParser(prog="lightrec export", description=description, allow_abbrev=False)
    parser.add_argument("run", metavar="RUN", help="a run folder, or a checkpoint file")
    parser.add_argument("--output", type=Path, metavar="DIR", required=True, help="a new folder")
    options = parser.parse_args(arguments)
    folder = options.output.expanduser()
    load(options.run).export(folder)
    print(f"Saved in {folder}: {', '.join(sorted(file.name for file in folder.iterdir()))}")
