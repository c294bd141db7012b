"""`lightrec test`."""

import argparse

from lightrec.cli.tables import print_figures
from lightrec.errors import require
from lightrec.serving import load


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser(prog="lightrec test", description="Score a saved run on its test edges.")
    parser.add_argument("run", metavar="RUN", help="a run folder, or a checkpoint file")
    run = parser.parse_args(arguments).run
    figures = load(run).evaluate("test")
    require(figures, f"{run} has no test edges. Fit with a --data.test_share above 0, or a --data.test_path.")
    print_figures({"test": figures})
