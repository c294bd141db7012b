"""What `recommend` and `similar` share."""

import argparse
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import polars as pl

from lightrec.data.io.folders import would_read
from lightrec.errors import require
from lightrec.serving.output import write
from lightrec.storage.folder import files_read_by


def list_parser(command: str, description: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog=f"lightrec {command}", description=description, allow_abbrev=False)
    parser.add_argument("run", metavar="RUN", help="a run folder, or a checkpoint file")
    parser.add_argument("-k", type=int, default=10, help="items in each list (default: 10)")
    for flag, meaning in {
        "--output": "write to this .csv, .parquet, .jsonl or .xlsx file (default: CSV to standard output)",
        "--only-items": "list only the items in this file: an id on each line, or a table with an item column",
        "--exclude-items": "never list the items in this file",
        "--item-names": "a table of item ids and titles, for a title column",
        "--catalog": "today's item table: titles, the columns for --where and --max-per, and new items",
    }.items():
        parser.add_argument(flag, type=Path, metavar="FILE", help=meaning)
    parser.add_argument(
        "--where", action="append", metavar="SQL", help='list only items for which, say, "in_stock > 0"'
    )
    parser.add_argument(
        "--max-per", action="append", type=_cap, default=[], metavar="COLUMN=N", help="at most N items with one value"
    )
    parser.add_argument("--exact-ids", action="store_true", help="in CSV, keep even what a spreadsheet would run")
    return parser


def list_settings(options: argparse.Namespace) -> dict[str, Any]:
    """Also refuses an output that would replace an input, before any work is done."""
    _require_new_output(options)
    settings = {name: getattr(options, name) for name in ("k", "only_items", "exclude_items", "item_names", "catalog")}
    where = options.where and " AND ".join(f"({condition})" for condition in options.where)
    return {**settings, "where": where, "max_per": dict(options.max_per)}


def write_lists(frames: Iterable[pl.DataFrame], options: argparse.Namespace) -> None:
    write(frames, options.output, options.exact_ids)


def _cap(text: str) -> tuple[str, int]:
    column, _, most = text.rpartition("=")
    if not column or not most.strip().isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is not like category=2")
    return column.strip(), int(most)


def _require_new_output(options: argparse.Namespace) -> None:
    if options.output is None:
        return
    named = [path for name, path in vars(options).items() if isinstance(path, Path) and name != "output"]
    for path in (*named, *files_read_by(Path(options.run))):
        require(
            not would_read(path.expanduser(), options.output.expanduser()),
            f"{options.output} is an input too, of this command or of the run: it is read as {path}. "
            "Choose another --output.",
        )
