"""`lightrec compare`."""

import argparse
import sys
from typing import Any

import polars as pl
from rich import box
from rich.console import Console
from rich.table import Table

from lightrec.data.events import HELD_OUT
from lightrec.data.io.database import with_query
from lightrec.metrics.paired import LEVEL
from lightrec.serving.comparison import compare, named_metrics
from lightrec.serving.output import without_formulas
from lightrec.support.extras import require_extra
from lightrec.support.text import markdown_text, printable

WORSE = 3  # 1 and 2 are errors

_STYLES = {"markdown": "pipe", "latex": "latex_booktabs"}
_HEADER = ("Metric", "Run", "Model", "Value", "Difference", "95% interval", "p (Holm)", "Verdict")


def main(arguments: list[str]) -> None:
    description = "Compare each run with the first, paired by user, with confidence intervals and corrected p-values."
    parser = argparse.ArgumentParser(prog="lightrec compare", description=description, allow_abbrev=False)
    parser.add_argument("runs", nargs="+", metavar="RUN", help="run folders on one split; the first is the baseline")
    parser.add_argument("--metric", action="append", metavar="NAME@K", help="repeatable (default: recall@20, ndcg@20)")
    parser.add_argument("--part", choices=HELD_OUT, default="test", help="the edges to score on (default: test)")
    parser.add_argument("--format", choices=["table", *_STYLES, "csv"], default="table", help="(default: table)")
    parser.add_argument(
        "--data.test_path", dest="later", metavar="FILE", help="later events, on which any runs compare"
    )
    parser.add_argument("--data.query", dest="query", metavar="SQL", help="with a database's URL, what gives them")
    parser.add_argument(
        "--fail-if-worse", action="store_true", help=f"exit with {WORSE} if a run is clearly worse than the first"
    )
    parser.add_argument(
        "--by", metavar="COLUMN", help="within groups too: activity, popularity or a column about users"
    )
    parser.add_argument("--data.users_path", dest="users", metavar="FILE", help="has that column, if no run's files do")
    parser.add_argument("--per-user", metavar="FILE", help="write each user's metrics: .csv, .parquet, .jsonl or .xlsx")
    parser.add_argument("--exact-ids", action="store_true", help="in that CSV, keep even what a spreadsheet would run")
    options = parser.parse_intermixed_args(arguments)
    named = {"metrics": options.metric} if options.metric else {}
    named |= {"by": options.by, "users_path": options.users, "per_user": options.per_user}
    later = with_query(options.later, options.query)
    table = compare(options.runs, part=options.part, test_path=later, exact_ids=options.exact_ids, **named)
    metrics = named_metrics(table["metric"].to_list(), options.runs)
    escaped = [name for name in ("run", "group") if name in table and options.format == "markdown"]
    shown = table.with_columns(pl.Series(name, map(markdown_text, table[name])) for name in escaped)
    rows = [_cells(row, metrics[row["metric"]][0].higher_is_better) for row in shown.iter_rows(named=True)]
    if options.format == "csv":
        sys.stdout.buffer.write(without_formulas(table).write_csv().encode())
    else:
        _print(rows, [*_HEADER[:1], *(("Group", "Users") if options.by else ()), *_HEADER[1:]], options.format)
        edges = later or f"the {options.part} edges"
        print(f"Paired t-tests over {table['users'][0]:,} users, on {edges}.", file=sys.stderr)
    if options.fail_if_worse and any(row[-1] == "worse" for row in rows):
        sys.exit(WORSE)


def _print(rows: list[list[str]], header: list[str], style: str) -> None:
    if style in _STYLES:
        require_extra("experiments", f"--format {style}")
        from tabulate import tabulate

        print(tabulate(rows, header, _STYLES[style], disable_numparse=True))
        return
    table = Table(*header, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for row in rows:
        table.add_row(*row)
    Console(markup=False, highlight=False, emoji=False, width=10_000).print(table)  # so wide that no name is cut


def _cells(row: dict[str, Any], higher_is_better: bool) -> list[str]:
    group = [printable(" ".join(row["group"].split())), f"{row['users']:,}"] if "group" in row else []
    cells = [row["metric"], *group, printable(row["run"]), row["model"], f"{row['value']:.4f}"]
    if row["difference"] is None:
        return [*cells, "", "", "", "baseline"]
    if row["p"] is None:
        return [*cells, f"{row['difference']:+.4f}", "", "", "not tested"]
    verdict = "unclear" if row["p"] >= LEVEL else "better" if (row["difference"] > 0) == higher_is_better else "worse"
    p = "< 0.001" if row["p"] < 0.001 else f"{row['p']:.3f}"
    return [*cells, f"{row['difference']:+.4f}", f"{row['low']:+.4f} to {row['high']:+.4f}", p, verdict]
