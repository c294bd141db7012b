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
    results, model, data = fit.recorder.summary(), fit.model, fit.data
    if fit.has_chosen or fit.recorder.keeps_last:
        ranker = model.parts.ranker()
        results["validation"] = evaluate(
            ranker, data.dataset, "validation", model.k, model.extra_metrics, data.scored_users.get("validation")
        )
    return results


def write_results(fit: Fit, held_out: HeldOutResults) -> dict[str, Any]:
    """Write results.json, tell Lightning's loggers, and return the results."""
    results = {
        "format_version": checkpoint.FORMAT_VERSION,
        "protocol": fit.data.dataset.protocol,
        "data": fit.data.dataset.counts(),
        **({"types": fit.data.dataset.counts_by_type()} if fit.data.dataset.types else {}),
        **fit.recorder.summary(),
        **held_out.metrics,
        **_choices(fit),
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


def with_refit(fit: Fit, results: dict[str, Any], most: int | None) -> dict[str, Any]:
    """Add the refit to the results, and write them. A given test file, which it has not learnt, scores it too."""
    refit = {"train": fit.refitted_edges, "test": {}}
    if fit.data.dataset.test_is_given or not fit.refitted_edges:
        saved = checkpoint.restore(fit.folder / checkpoint.REFIT)
        test = evaluate(saved.parts.ranker(), saved.dataset, "test", fit.model.k, fit.model.extra_metrics, most)
        refit = {"train": saved.dataset.graph.num_edges, "test": test}
    results = results | {"seconds": fit.recorder.clock.state_dict(), "refit": refit}
    write_text(fit.folder / RESULTS, results_as_json(results))
    return results
