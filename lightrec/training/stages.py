"""The stages of a whole fit."""

import logging

from lightrec.encoders import SequenceEncoder
from lightrec.report.results import HeldOutResults
from lightrec.report.terminal import print_results
from lightrec.storage import checkpoint
from lightrec.training.building import FitCLI
from lightrec.training.results import write_results

log = logging.getLogger(__name__)


def run_fit(cli: FitCLI) -> None:
    """Take a fit from its config, which `build` has planned from the log, to a finished run."""
    fit, model = cli.fit, cli.fit.model
    with fit.in_its_folder(resume=bool(cli.resume)), cli.wandb.session():
        _tell_the_plan(cli)
        fit.train()  # each member, and then the model itself
        fit.calibrate()  # settings, weights and the reranker
        fit.save()
        wants_refit = cli.config.refit or (fit.folder / checkpoint.REFIT).exists()
        if not fit.trainer.is_global_zero:  # the other processes only help to train
            return fit.refit() if wants_refit else None
        _note_unread_features(cli)
        _note_unread_weights(cli)
        held_out = HeldOutResults(model.parts.ranker(), fit.data.dataset, model.metric, model.k, model.extra_metrics)
        results = write_results(fit, held_out)
        if wants_refit:
            fit.refit()
            results = write_results(fit, held_out, with_refit=True)
        if cli.config.report:
            from lightrec.report.page import write_report  # slow to import

            write_report(fit.folder, model.parts, held_out)
        cli.wandb.conclude(results, held_out)
        print_results(results, model.parts, fit.recorder.stopping.monitor, fit.folder)


def _tell_the_plan(cli: FitCLI) -> None:
    model = cli.fit.model
    _ = cli.resume or cli.fit.data.dataset  # reading the log tells of the columns, the split and the repeats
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
