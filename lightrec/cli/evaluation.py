"""What `validate` and `test` share."""

import argparse
from pathlib import Path

from lightrec.data.events import HeldOutPart
from lightrec.data.splits import how_to_hold_out
from lightrec.errors import require
from lightrec.metrics.evaluation import Evaluation
from lightrec.report.results import NO_HISTORIES
from lightrec.report.terminal import print_metrics
from lightrec.storage import checkpoint
from lightrec.storage.folder import require_finished


def parser_for(command: str, part: HeldOutPart) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog=f"lightrec {command}", description=f"Score a saved run on its {part} edges.")
    parser.add_argument("run", metavar="RUN", help="a run folder, or a checkpoint file")
    return parser


def score_run(run: str, part: HeldOutPart) -> None:
    require_finished(Path(run))
    saved = checkpoint.restore(run)
    require(saved.dataset.edges[part].numel(), f"{run} has no {part} edges. {how_to_hold_out(part)}")
    evaluation = Evaluation.of_saved(saved, part)
    if evaluation.is_impersonal:
        print(NO_HISTORIES.format(part))
    else:
        print_metrics({part: evaluation.compute()})
