"""What `validate` and `test` share."""

import argparse

from lightrec.data.events import HeldOutPart
from lightrec.data.splits import how_to_hold_out
from lightrec.errors import counted, require
from lightrec.metrics.evaluation import USER_MEANS, Evaluation
from lightrec.report.results import NO_HISTORIES, baselines
from lightrec.report.terminal import print_metrics
from lightrec.serving.monitoring import LaterEvents, baseline_predictor
from lightrec.serving.predictor import Predictor
from lightrec.storage import checkpoint


def score_run(command: str, part: HeldOutPart, arguments: list[str]) -> None:
    parser = argparse.ArgumentParser(prog=f"lightrec {command}", description=f"Score a saved run on its {part} edges.")
    parser.add_argument("run", metavar="RUN", help="a run folder, or a checkpoint file")
    if part == "test":
        parser.add_argument(
            "--data.test_path", dest="later", metavar="FILE", help="score the model that serves on these later events"
        )
    options = parser.parse_args(arguments)
    run = options.run
    if getattr(options, "later", None):
        return _score_later_events(run, options.later)
    saved = checkpoint.restore(run)
    require(saved.dataset.edges[part].numel(), f"{run} has no {part} edges. {how_to_hold_out(part)}")
    evaluation = Evaluation.of_saved(saved, part)
    if evaluation.is_impersonal:
        print(NO_HISTORIES.format(part))
    else:
        print_metrics({part: evaluation.compute()})


def _score_later_events(run: str, source: str) -> None:
    later = LaterEvents(source, [run])
    (saved,) = later.saved
    metrics = [(label, k) for label in USER_MEANS for k in saved.settings["k"]]
    rivals = baselines(checkpoint.dataset_of(checkpoint.read(run)), saved.dataset)
    predictors = {type(saved.parts.encoder).__name__: Predictor.of(saved.parts, saved.dataset)}
    predictors |= {name: baseline_predictor(ranker, saved.dataset) for name, ranker in rivals}
    print_metrics(
        {
            heading: {name: float(values.mean()) for name, values in later.by_user(predictor, metrics).items()}
            for heading, predictor in predictors.items()
        }
    )
    unseen = later.unseen_shares(saved.dataset)
    print(
        f"On {counted(len(later.edges), 'edge')} of {counted(len(later.users), 'user')}. The model has never seen "
        f"{unseen['user']:.1%} of these users and {unseen['item']:.1%} of these items."
    )
