"""Measuring a log, for the plan."""

import logging
import math
from dataclasses import replace
from pathlib import Path

from lightrec.data.datamodule import InteractionData
from lightrec.data.dataset import Dataset
from lightrec.data.profile import Profile
from lightrec.encoders import RecencyRidge, SequenceEncoder, SequentialRidge
from lightrec.ranking.accuracy import LONG_NDCG
from lightrec.ranking.fallback import Fallback
from lightrec.ranking.validation import Validation
from lightrec.storage import checkpoint
from lightrec.support import budget
from lightrec.support.limits import TooLittleMemory
from lightrec.support.progress import stage
from lightrec.training.plan import may_train_on_order

log = logging.getLogger(__name__)

_LEAST_USERS, _MOST_USERS = 200, 4000
_CLEAR_LEAD = 1.15
_TRIALS_SHARE = 0.1  # of a time budget
_HARDLY_ANY = 0.001  # of the users


def profile_of(data: InteractionData, init_from: Path | None = None) -> Profile:
    """Read and measure a log. For a fit that starts from an earlier run, order matters if it did for that run."""
    dataset, graph = data.dataset, data.dataset.graph
    histories = dataset.activity_before(None) or dataset.events.histories
    is_ordered = graph.histories.times is not None or data.splitting.split == "leave_one_out"
    profile = Profile(
        events=len(graph.histories.items),
        edges=graph.num_edges,
        users=graph.num_users,
        items=graph.num_items,
        auxiliary_events=int(graph.types.marks(graph.activity, *graph.types.auxiliary).sum()) if graph.types else 0,
        is_ordered=is_ordered,
        is_personal=int((histories.lengths > 1).sum()) > _HARDLY_ANY * graph.num_users,
        is_of_sessions=dataset.is_of_sessions,
        repeats=dataset.repeats,
        has_item_features="item" in dataset.features,
        starts_trained=init_from is not None,
    )
    if init_from:
        trainee = checkpoint.restore(init_from).parts.encoder.trainee()
        has_order = is_ordered and isinstance(trainee, SequenceEncoder)
        return replace(profile, order_matters=has_order, earlier_dim=getattr(trainee, "dim", None))
    if is_ordered and may_train_on_order(profile):
        with stage("Checking the order"), budget.share(_TRIALS_SHARE), budget.optional("The trial of order"):
            return replace(profile, order_matters=dataset.is_of_sessions or _order_helps(dataset))
    return profile


def _order_helps(dataset: Dataset) -> bool:
    """Say whether a linear model that reads the order clearly beats one that does not, on validation edges."""
    validation = Validation.of(dataset, LONG_NDCG, Fallback())
    if len(validation.users) < _LEAST_USERS:
        return False
    log.info("Checking whether the order of events predicts the next one.")
    sample, accuracies = validation.sample(_MOST_USERS), []
    for model in (SequentialRidge(), RecencyRidge(half_life=None if dataset.repeats else math.inf)):
        model.setup(dataset.graph)
        try:
            with model.sketched():
                accuracies.append(model.validation_accuracy(sample))
        except TooLittleMemory:
            return False
    if helps := accuracies[0] > _CLEAR_LEAD * accuracies[1]:
        log.info("Order matters in this log.")
    return helps
