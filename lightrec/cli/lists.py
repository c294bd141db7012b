"""What `recommend` and `similar` share."""

import argparse
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import polars as pl

from lightrec.errors import require
from lightrec.serving.output import write


def list_parser(command: str, description: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog=f"lightrec {command}", description=description, allow_abbrev=False)
    parser.add_argument("run", metavar="RUN", help="a run folder, or a checkpoint file")
    parser.add_argument("-k", type=int, default=10, help="items in each list (default: 10)")
    for flag, meaning in {
        "--output": "write to this .csv, .parquet, .jsonl or .xlsx file (default: CSV to standard output)",
        "--only-items": "list only the items in this file: an id on each line, or a table with an item column",
        "--exclude-items": "never list the items in this file",
        "--item-names": "a table of item ids and titles, for a title column",
    }.items():
        parser.add_argument(flag, type=Path, metavar="FILE", help=meaning)
    parser.add_argument("--exact-ids", action="store_true", help="in CSV, keep even what a spreadsheet would run")
    return parser


def list_settings(options: argparse.Namespace) -> dict[str, Any]:
    return {name: getattr(options, name) for name in ("k", "only_items", "exclude_items", "item_names")}


def write_lists(frames: Iterable[pl.DataFrame], options: argparse.Namespace) -> None:
    files = {name: path.expanduser().resolve() for name, path in vars(options).items() if isinstance(path, Path)}
    target = files.pop("output", None)
    require(target not in files.values(), f"{options.output} is an input too. Choose another --output.")
    write(frames, options.output, options.exact_ids)
