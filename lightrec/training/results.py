"""A fit's results, as results.json holds them."""

from typing import Any

from lightrec.metrics.evaluation import evaluate
from lightrec.report.results import HeldOutResults
from lightrec.storage import checkpoint
from lightrec.storage.flat import flat_config, flat_results
from lightrec.storage.folder import RESULTS, results_as_json
from lightrec.support.files import write_text
from lightrec.training.fitting import Fit


def validation_results(fit: Fit) -> dict[str, Any]:
    """Return the results that read no test edge. The model that was kept may be one that no epoch validated."""
    results, model = fit.recorder.summary(), fit.model
    if fit.has_chosen or fit.recorder.keeps_last:
        ranker = model.parts.ranker()
        results["validation"] = evaluate(ranker, fit.data.dataset, "validation", model.k, model.extra_metrics)
    return results


def write_results(fit: Fit, held_out: HeldOutResults, with_refit: bool = False) -> dict[str, Any]:
    """Write results.json, tell Lightning's loggers, and return the results."""
    results = {
        "format_version": checkpoint.FORMAT_VERSION,
        "protocol": fit.data.dataset.protocol,
        "data": fit.data.dataset.counts(),
        **({"types": fit.data.dataset.counts_by_type()} if fit.data.dataset.types else {}),
        **fit.recorder.summary(),
        **held_out.metrics(),
        **_choices(fit),
        **({"refit": _of_refit(fit)} if with_refit else {}),
    }
    write_text(fit.folder / RESULTS, results_as_json(results))
    for logger in fit.trainer.loggers:
        logger.log_hyperparams(flat_config(fit.recorder.config))
        logger.log_metrics(flat_results({"test": results["test"]}), fit.trainer.global_step)
        logger.save()
    return results


def _choices(fit: Fit) -> dict[str, Any]:
    """Return the summary's own rows, those of the model's parts, and the size of the sample that they are from."""
    entries: dict[str, Any] = {}
    for row, values in fit.model.summary.items():
        entries.setdefault("choice_of_parts" if "/" in row else "choice", {})[row] = dict(values)
    sample, everyone = len(fit.data.val_dataloader().users), fit.data.dataset.scored_users("validation")
    return entries | ({"choice_sample": sample} if entries and sample < len(everyone) else {})


def _of_refit(fit: Fit) -> dict[str, Any]:
    """Score the refit on a given test file, which is all that it has not learnt."""
    saved = checkpoint.restore(fit.folder / checkpoint.REFIT)
    test = evaluate(saved.parts.ranker(), saved.dataset, "test", fit.model.k, fit.model.extra_metrics)
    return {"train": saved.dataset.graph.num_edges, "test": test}
