"""`lightrec test`."""

from lightrec.cli.evaluation import parser_for, score_run
from lightrec.data.io.database import with_query
from lightrec.errors import counted
from lightrec.metrics.evaluation import USER_MEANS
from lightrec.report.results import baselines
from lightrec.report.terminal import print_metrics
from lightrec.serving.monitoring import LaterEvents, baseline_predictor
from lightrec.serving.predictor import Predictor
from lightrec.storage import checkpoint


def main(arguments: list[str]) -> None:
    parser = parser_for("test", "test")
    parser.add_argument(
        "--data.test_path", dest="later", metavar="FILE", help="score the model that serves on these later events"
    )
    parser.add_argument("--data.query", dest="query", metavar="SQL", help="with a database's URL, what gives them")
    options = parser.parse_args(arguments)
    if later := with_query(options.later, options.query):
        _score_later_events(options.run, later)
    else:
        score_run(options.run, "test")


def _score_later_events(run: str, source: object) -> None:
    later = LaterEvents(source, [run])
    (saved,) = later.saved
    metrics = [(label, k) for label in USER_MEANS for k in saved.settings["k"]]
    rivals = baselines(checkpoint.dataset_of(checkpoint.read(run)), saved.metric, saved.parts.fallback, saved.dataset)
    predictors = {saved.parts.encoder.display_name: Predictor.of(saved.parts, saved.dataset)}
    predictors |= {name: baseline_predictor(ranker, saved.dataset) for name, ranker in rivals}
    print_metrics(
        {
            heading: {name: float(values.mean()) for name, values in later.by_user(predictor, metrics).items()}
            for heading, predictor in predictors.items()
        }
    )
    edges, users = counted(len(later.edges), "edge"), counted(len(later.users), "user")
    print(f"On {edges} of {users}. The model {later.unseen(saved.dataset)}.")
