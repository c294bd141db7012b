"""What the commands that write lists share. Their flags follow from the fields of `ListRequest`."""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import Any

import polars as pl

from lightrec.data.io.folders import would_read
from lightrec.errors import require
from lightrec.ops.allocator import keep_freed_memory
from lightrec.serving.distributed import own_share, write_part
from lightrec.serving.output import Frames, write
from lightrec.serving.request import HELP, OPTIONS
from lightrec.serving.run import load
from lightrec.storage.folder import files_read_by
from lightrec.support.urls import is_url, sqlite_file


def write_lists(command: str, description: str, ask: Callable[..., Frames | pl.DataFrame], flags: list[str]) -> None:
    """Parse a command's flags, call the method `ask` of the run with them, and write its lists."""
    keep_freed_memory()
    given = vars(_parser(command, description).parse_args(flags))
    run, output, table, exact_ids = map(given.pop, ("run", "output", "table", "exact_ids"))
    if file := output and (sqlite_file(output) if is_url(output) else Path(output).expanduser()):
        values = [one for value in given.values() for one in (value if isinstance(value, list) else [value])]
        for path in (*(path for path in values if isinstance(path, Path)), *files_read_by(Path(run))):
            require(
                not would_read(path.expanduser(), file),
                f"{output} is an input too, of this command or of the run: it is read as {path}. "
                "Choose another --output.",
            )
    given = {name: value for name, value in given.items() if value is not None}
    if (share := own_share()) == (0, 1):
        return write(ask(load(run), **given), output, exact_ids, table)
    require(command == "recommend", f"Only `recommend` runs in several processes, and not `{command}`.")
    predictor, request = load(run)._request(command, **given)
    write_part(predictor.recommend(request, share=share), output)


class _Once(argparse.Action):
    """Stores a flag's value, and refuses a second one, which would replace the first."""

    def __call__(self, parser: Any, namespace: argparse.Namespace, value: Any, flag: str | None = None) -> None:
        require(getattr(namespace, self.dest) is None, f"{flag} is given twice, but takes one value.")
        setattr(namespace, self.dest, value)


def _parser(command: str, description: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog=f"lightrec {command}", description=description, allow_abbrev=False)
    parser.register("action", None, _Once)
    parser.add_argument("run", metavar="RUN", help="a run folder, or a checkpoint file")
    for name, option in OPTIONS[command].items():
        group = parser.add_mutually_exclusive_group(required=option.is_required) if len(option.flags) > 1 else parser
        for flag, settings in option.flags.items():
            group.add_argument(flag, dest=name, help=HELP.get(name, "").replace("%", "%%"), **settings)
    formats = "Write to this .csv, .parquet, .jsonl or .xlsx file, or database. The default is CSV to standard output."
    parser.add_argument("--output", metavar="FILE_OR_URL", help=formats)
    parser.add_argument("--table", metavar="NAME", help="With a database's URL, the table whose rows to replace.")
    parser.add_argument("--exact-ids", action="store_true", help="In CSV, keep even what a spreadsheet would run.")
    return parser
