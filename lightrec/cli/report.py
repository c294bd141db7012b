"""`lightrec report`."""

import argparse
from pathlib import Path

from lightrec.data.io.lookups import read_titles
from lightrec.errors import require
from lightrec.report.page import page_of, write_report
from lightrec.report.results import HeldOutResults
from lightrec.storage import checkpoint
from lightrec.storage.folder import REPORT, read_results, require_finished


def main(arguments: list[str]) -> None:
    description = f"Write a run's {REPORT} again."
    parser = argparse.ArgumentParser(prog="lightrec report", description=description, allow_abbrev=False)
    parser.add_argument("run", type=Path, metavar="RUN", help="a run folder")
    parser.add_argument("--show-users", action="store_true", help="show four users' ids, histories and lists")
    parser.add_argument("--item-names", type=Path, metavar="FILE", help="a table of item ids and titles")
    options = parser.parse_args(arguments)
    require_finished(run := options.run)
    saved = checkpoint.restore(run)
    require(run.is_dir(), f"{run} is one checkpoint. Give its run's folder.")
    dataset, names = saved.dataset, options.item_names
    titles = dict(read_titles(names, dataset.items, dataset.layout).drop_nulls().rows()) if names else None
    extra, most = checkpoint.extra_metrics(saved.settings), read_results(run).get("scored_users")
    held_out = HeldOutResults(saved.parts.ranker(), dataset, saved.metric, saved.settings["k"], extra, most)
    write_report(run, page_of(run, saved.parts, held_out, titles, options.show_users))
    print(run / REPORT)
