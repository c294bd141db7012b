"""What `default` adds once it has seen that the log is large, or has times, an order or features."""

import logging
import math

from lightrec.data.dataset import Dataset
from lightrec.encoders import RecencyRidge, SequenceEncoder, SequentialRidge
from lightrec.ranking.ensemble import Candidates
from lightrec.ranking.query import Query
from lightrec.storage import checkpoint
from lightrec.support.limits import TooLittleMemory
from lightrec.training.config.arguments import config_arguments, keys_set_over_default
from lightrec.training.config.building import FitCLI

log = logging.getLogger(__name__)

_LIST_OF_PARTS = ("model.encoder.others", "model.encoder.weights")
_SUIT_ANY_MAIN = (
    "model.k",
    "model.extra_metrics",
    "model.feature_encoder",
    "model.encoder.budget",
    "model.encoder.combiner",
)
_OF_TRAINING = ("model.", "optimizer", "lr_scheduler", "data.sampling")
_OF_DURATION = ("trainer.max_epochs", "trainer.max_steps", "trainer.max_time")
_LEAST_USERS, _MOST_USERS = 200, 4000
_CLEAR_LEAD = 1.15
_DENSE = 50  # events per item
_EVENTS_PER_SECOND = 18_000  # of the whole budget, that two cores train a sequence encoder on
_LEAST_EPOCHS, _MOST_EPOCHS = 5, 50
_MEDIUM, _LARGE = 500_000, 900_000  # training edges
_STEPS_PER_EPOCH, _LARGEST_BATCH = 45, 2**17


def suited_to_data(cli: FitCLI) -> FitCLI:
    """The same fit, with overlays between `default` and the user's own settings. The run's config holds the result."""
    keys = None if cli.resume else keys_set_over_default(cli.configs, cli.flags)
    if keys is None or any(key.startswith(_LIST_OF_PARTS) for key in keys):
        return cli
    data = cli.datamodule
    dataset = data.dataset
    overlays, sized = _overlays(cli, keys, dataset) if dataset.protocol > 1 else ([], [])
    overlays += ["default/features"] if "item" in dataset.features else []
    if not overlays:
        return cli
    configs = ["default", *overlays, *(name for name in cli.configs if name != "default")]
    suited = FitCLI([*sized, *config_arguments(configs, cli.flags)], cli.fit.recorder.folder, None)
    suited.datamodule.sources, suited.datamodule.dataset = data.sources, dataset
    suited.fit.keeps_stored_split = cli.fit.keeps_stored_split
    suited.fit.recorder.clock.load_state_dict(cli.fit.recorder.clock.state_dict())
    return suited


def _overlays(cli: FitCLI, keys: set[str], dataset: Dataset) -> tuple[list[str], list[str]]:
    """Their names, and the flags that suit them to the log's size. `keys` are those that the user set."""
    overlays: list[str] = []
    sized: list[str] = []
    may_choose_main = not any(key.startswith(_OF_TRAINING) for key in keys.difference(_SUIT_ANY_MAIN))
    if dataset.graph.histories.times is not None or cli.datamodule.splitting.split == "leave_one_out":
        events = len(dataset.graph.histories.items)
        seconds = max(120, round(1.2 * math.sqrt(events)))
        overlays.append("default/repeats" if dataset.repeats else "default/times")
        if not keys.intersection(_OF_DURATION):
            sized.append(f"--time_budget={seconds}")
        if may_choose_main and _wants_order(cli, dataset):
            log.info("Order matters in this log, so a sequence encoder is trained.")
            overlays += ["default/order", *(["default/dense"] if events >= _DENSE * len(dataset.items) else [])]
            return overlays, [*sized, f"--trainer.max_epochs={_epochs(cli, seconds, events)}"]
    if may_choose_main and (edges := dataset.graph.num_edges) >= _LARGE:
        overlays.append("default/large")
        sized.append(f"--data.batch_size={min(math.ceil(edges / _STEPS_PER_EPOCH), _LARGEST_BATCH)}")
    elif may_choose_main and edges >= _MEDIUM and not keys.intersection(_OF_DURATION):
        overlays.append("default/medium")
    return overlays, sized


def _epochs(cli: FitCLI, seconds: float, events: int) -> int:
    """As many as the budget should allow, so that the learning rate has fallen by the time it is spent."""
    affordable = _EVENTS_PER_SECOND * (cli.config.time_budget or seconds) / events / (2 if cli.config.refit else 1)
    return round(min(max(affordable, _LEAST_EPOCHS), _MOST_EPOCHS))


def _wants_order(cli: FitCLI, dataset: Dataset) -> bool:
    """If an earlier run is the start, as that did. Else, whether order clearly helps a linear model on validation."""
    if earlier := cli.config.init_from:
        return any(isinstance(part, SequenceEncoder) for part in checkpoint.restore(earlier).parts.encoder.modules())
    graph, held_out = dataset.graph, dataset.matrix("validation")
    users = ((held_out.row_lengths() > 0) & (graph.user_degrees > 0)).nonzero()[:, 0]
    if len(users) < _LEAST_USERS:
        return False
    log.info("Checking whether the order of events predicts the next one.")
    query, merits = Query.of_graph(graph)[users[:: math.ceil(len(users) / _MOST_USERS)]], []
    for encoder in (SequentialRidge(), RecencyRidge(half_life=None if dataset.repeats else math.inf)):
        encoder.setup(graph)
        try:
            merits.append(encoder.merit(Candidates.of([encoder.ranker()], query, held_out)))
        except TooLittleMemory:
            return False
    return merits[0] > _CLEAR_LEAD * merits[1]
