"""What `validate` and `test` share."""

import argparse

from lightrec.data.events import HeldOutPart
from lightrec.data.splits import how_to_hold_out
from lightrec.errors import require
from lightrec.report.terminal import print_metrics
from lightrec.serving.run import load


def score_run(command: str, part: HeldOutPart, arguments: list[str]) -> None:
    parser = argparse.ArgumentParser(prog=f"lightrec {command}", description=f"Score a saved run on its {part} edges.")
    parser.add_argument("run", metavar="RUN", help="a run folder, or a checkpoint file")
    run = parser.parse_args(arguments).run
    metrics = load(run).evaluate(part)
    require(metrics, f"{run} has no {part} edges. {how_to_hold_out(part)}")
    print_metrics({part: metrics})
