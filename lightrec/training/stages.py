"""The stages of a whole fit."""

import logging
import time

import torch

from lightrec.data.dataset import Dataset
from lightrec.data.events import HELD_OUT
from lightrec.encoders import SequenceEncoder
from lightrec.ranking import Query, Ranker
from lightrec.ranking.lists import top_items
from lightrec.report.results import HeldOutResults
from lightrec.report.terminal import print_results
from lightrec.storage import checkpoint
from lightrec.support import budget
from lightrec.support.progress import stage
from lightrec.training.building import FitCLI
from lightrec.training.fitting import Fit
from lightrec.training.plan import least_seconds
from lightrec.training.results import with_refit, write_results

log = logging.getLogger(__name__)

# Of the time that is left of a budget when each stage begins.
_FIT_SHARE, _REFIT_SHARE, _SCORING_SHARE = 0.75, 0.3, 0.5
_USERS_TIMED, _LEAST_USERS = 256, 1000
_PASSES = 3  # over a part's users, counting both parts and the baselines


def run_fit(cli: FitCLI) -> None:
    """Take a fit from its config, which `build` has planned from the log, to a finished run."""
    fit, model = cli.fit, cli.fit.model
    with fit.in_its_folder(resume=bool(cli.resume)), cli.wandb.session(), budget.until(cli.deadline), stage(""):
        _tell_the_plan(cli)
        with budget.share(_FIT_SHARE - _REFIT_SHARE * cli.config.refit):
            fit.train()  # each member, and then the model itself
            fit.calibrate()  # settings, weights and the reranker
            fit.save()
        wants_refit = cli.config.refit or (fit.folder / checkpoint.REFIT).exists()  # which more epochs would delete
        with budget.share(_SCORING_SHARE / (1 + wants_refit)):
            held_out = _score(fit)
        if held_out is None or not fit.trainer.is_global_zero:  # the other processes only help
            return fit.refit() if wants_refit else None
        _note_unread_features(cli)
        _note_unread_weights(cli)
        results, page = write_results(fit, held_out), None
        if cli.config.report:
            from lightrec.report.page import page_of, write_report  # slow to import

            with stage("Drawing the report"):
                page = page_of(fit.folder, model.parts, held_out)
        most, samples = held_out.most.get("test"), cli.wandb.samples_of(held_out)
        del held_out  # the refit needs the room
        if wants_refit:
            fit.refit()
            results = with_refit(fit, results, most)
        if page:
            write_report(fit.folder, page)
        cli.wandb.conclude(results, samples)
        print_results(results, model.parts, fit.recorder.stopping.monitor, fit.folder)


def _score(fit: Fit) -> HeldOutResults | None:
    """Score the model and the baselines on the held-out edges, in every process that takes part in that."""
    model, dataset, most = fit.model, fit.data.dataset, fit.data.scored_users
    with fit.divided() as takes_part, stage("Scoring"):
        if not takes_part:
            return None
        ranker = model.parts.ranker()
        if budget.is_limited():
            affordable = _affordable_users(ranker, dataset)
            most = {part: min(most.get(part, affordable), affordable) for part in HELD_OUT}
        return HeldOutResults(ranker, dataset, model.metric, model.k, model.extra_metrics, most)


def _affordable_users(ranker: Ranker, dataset: Dataset) -> int:
    """Return how many users of each held-out part there is time to score, from the time that a few take."""
    everyone = Query.of_dataset(dataset, "validation")
    query, start = everyone[torch.randint_like(everyone.users[:_USERS_TIMED], len(everyone))], time.monotonic()
    top_items(ranker, query, 1)
    return max(int(budget.seconds_left() * len(query) / (time.monotonic() - start) / _PASSES), _LEAST_USERS)


def _tell_the_plan(cli: FitCLI) -> None:
    model = cli.fit.model
    dataset = None if cli.resume else cli.fit.data.dataset  # reading the log tells of its columns and its split
    if dataset:
        budget.expect(least_seconds(len(dataset.events.labels), cli.config.refit))
    if cli.profile and not (cli.profile.is_personal or cli.profile.has_item_features):
        log.info("Nothing personal can be learnt, since hardly any user has two events. All get the popular items.")
    names = ", ".join(of.display_name for of in model.encoder.members() or [model.encoder])
    log.info("Models: %s%s. Change them with --config.", names, ", and a reranker" * (model.reranker is not None))
    replaced, kept = cli.settings.leftovers()
    if kept:
        listed = ", ".join(f"{key} {value}" for key, value in kept.items())
        log.info("These settings were made for %s, which you replaced: %s.", " and ".join(replaced), listed)
    if cli.config.refit:
        log.info("Refit: on the whole log, once that is scored. Change it with --refit.")


def _note_unread_features(cli: FitCLI) -> None:
    if "item" in cli.fit.data.dataset.features and not cli.fit.model.encoder.reads_item_features:
        remedy = "add --model.feature_encoder FeatureSum" if cli.fit.model.parts.learns else "`content`"
        log.info("This model reads no item features. Fit `default`, or %s.", remedy)


def _note_unread_weights(cli: FitCLI) -> None:
    """Name the models that count every edge once. A trained one reads weights by drawing its batches by them."""
    unweighted = [
        model.display_name
        for model in cli.fit.model.encoder.in_use()
        if not (model.members() or model.reads_weights) and isinstance(model.trainee(), SequenceEncoder | None)
    ]
    if unweighted and cli.fit.data.dataset.weights:
        log.info("%s cannot use weights, and so every edge counts alike there.", " and ".join(unweighted))
