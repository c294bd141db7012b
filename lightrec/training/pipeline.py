"""The stages of a whole fit: train, score, refit, report."""

import logging
import signal
from collections.abc import Iterator
from contextlib import contextmanager

from lightrec.metrics.evaluation import USER_MEANS
from lightrec.report.terminal import print_results
from lightrec.storage import checkpoint, folder
from lightrec.training.config.building import FitCLI
from lightrec.training.config.default import suited_to_data

log = logging.getLogger(__name__)


def run_fit(cli: FitCLI) -> None:
    cli = suited_to_data(cli)
    with cli.fit.in_its_folder(resume=bool(cli.resume)), cli.wandb.session():
        if cli.trainer.is_global_zero:
            with _ending_its_helpers(cli):
                _lead(cli)
        else:
            _help_to_train(cli)


def _lead(cli: FitCLI) -> None:
    fit, run = cli.fit, cli.fit.recorder.folder
    fit.train()
    if "item" in fit.data.dataset.features and not fit.model.parts.reads_item_features(fit.model.encoder):
        remedy = "add --model.feature_encoder FeatureSum" if fit.model.parts.learns else "`content`"
        log.info("This model reads no item features. Fit `default`, or %s.", remedy)
    held_out = fit.score()
    results = fit.record(held_out)
    if _wants_refit(cli):
        fit.refit(cli.afresh(run / folder.REFITTING))
        results = fit.record(held_out, refit=fit.score_refit())
    if cli.config.report:
        from lightrec.report.page import write_report  # slow to import

        write_report(run, fit.model.parts, held_out)
    cli.wandb.conclude(results, held_out)
    monitor = fit.recorder.stopping.monitor
    headline = monitor if monitor.partition("@")[0] in USER_MEANS else f"recall@{held_out.k}"
    print_results(results, fit.model.parts, headline, run)


@contextmanager
def _ending_its_helpers(cli: FitCLI) -> Iterator[None]:
    """Left alone, they would each print a traceback about the lost connection."""
    try:
        yield
    except BaseException:
        if launcher := cli.trainer.strategy.launcher:
            launcher.kill(getattr(signal, "SIGKILL", signal.SIGTERM))
        raise


def _help_to_train(cli: FitCLI) -> None:
    """What the other processes of a distributed fit do."""
    cli.fit.train()
    if _wants_refit(cli):
        cli.fit.refit(cli.afresh(cli.fit.recorder.folder / folder.REFITTING))


def _wants_refit(cli: FitCLI) -> bool:
    return cli.config.refit or (cli.fit.recorder.folder / checkpoint.REFIT).exists()
