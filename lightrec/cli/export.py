"""`lightrec export`."""

import argparse
from pathlib import Path

from lightrec.serving.run import load


def main(arguments: list[str]) -> None:
    description = "Write a model's vectors, or if it has none, each user's list and each item's nearest items."
    parser = argparse.ArgumentParser(prog="lightrec export", description=description, allow_abbrev=False)
    parser.add_argument("run", metavar="RUN", help="a run folder, or a checkpoint file")
    parser.add_argument("--output", type=Path, metavar="DIR", required=True, help="a new folder")
    parser.add_argument("-k", type=int, default=100, help="the length of those lists (default: 100)")
    parser.add_argument("--catalog", type=Path, metavar="FILE", help="today's item table, for its new items")
    options = parser.parse_args(arguments)
    folder = options.output.expanduser()
    load(options.run).export(folder, options.k, catalog=options.catalog)
    print(f"Saved in {folder}: {', '.join(sorted(file.name for file in folder.iterdir()))}")
