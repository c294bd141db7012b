"""`lightrec test`."""

import argparse

from lightrec.data.splits import how_to_hold_out
from lightrec.errors import require
from lightrec.report.terminal import print_figures
from lightrec.serving.run import load


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser(prog="lightrec test", description="Score a saved run on its test edges.")
    parser.add_argument("run", metavar="RUN", help="a run folder, or a checkpoint file")
    run = parser.parse_args(arguments).run
    figures = load(run).evaluate("test")
    require(figures, f"{run} has no test edges. {how_to_hold_out('test')}")
    print_figures({"test": figures})
