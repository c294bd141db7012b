"""`lightrec backtest`."""

import argparse
from pathlib import Path

from lightrec.experiments.backtest import PERIODS, replay
from lightrec.ops.allocator import keep_freed_memory
from lightrec.report.backtest import NOT_CAUSED, headlines
from lightrec.storage.folder import REPORT, new_path


def main(arguments: list[str]) -> None:
    keep_freed_memory()
    options, fit_arguments = _parser().parse_known_args(arguments)
    out = (options.out or new_path("backtest")).expanduser()
    table = replay(fit_arguments, out, options.periods, options.days, options.by, options.k)
    print(*(sentence for _, sentence in headlines(table)), NOT_CAUSED, sep="\n")
    print(f"Saved in {out}: {REPORT}, {PERIODS}")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="lightrec backtest",
        usage="lightrec backtest LOG [--periods 4] [--days N] [--by COLUMN] [-k 10] [--out DIR] [--any.key VALUE]",
        description="Fit before each of the log's last periods, and count what the lists would have foreseen. "
        'Other arguments are those of `fit`. To count money, add --data.value "Quantity * UnitPrice" or the like.',
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("--periods", type=int, default=4, metavar="N", help="how many to replay, with a fit for each (default: 4)")
    add("--days", type=int, metavar="N", help="a period's length (default: about as long as users take to come back)")
    add("--by", metavar="COLUMN", help="also give the results for each value of this column")
    add("-k", type=int, default=10, help="the length of each list (default: 10)")
    add("--out", type=Path, metavar="DIR", help="a new folder (default: one in runs/)")
    return parser
