"""What the report says, and its plots."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
import polars as pl

from lightrec.data.io.open import reading
from lightrec.metrics.evaluation import Evaluation
from lightrec.metrics.paired import LEVEL, paired_difference
from lightrec.parts import PART_NAMES, Parts
from lightrec.report import breakdowns, plots
from lightrec.report.results import KINDS, NO_HISTORIES, HeldOutResults, strongest_baseline
from lightrec.storage.flat import flat_config
from lightrec.storage.folder import METRICS, REPORT, read_config, read_results
from lightrec.storage.secrets import without_ids
from lightrec.support.files import write_text

_SAMPLE_USERS = 4
_HABITS = {
    "popular": "recommending the most popular items",
    "trending": "recommending the recent best sellers",
    "recently-viewed": "recommending what each user carted or viewed",
    "buy-again": "recommending what each user had before",
}


class Plot(NamedTuple):
    title: str
    caption: str
    image: str


def write_report(
    run: Path, parts: Parts, held_out: HeldOutResults, titles: dict[str, str] | None = None, show_users: bool = False
) -> None:
    """Write the report from a finished run's files and its held-out results.

    Args:
        titles: These stand in for item ids.
        show_users: Whether to show a few users' ids, histories and lists.
    """
    results, config = read_results(run), without_ids(flat_config(read_config(run)))
    results |= held_out.metrics()  # an earlier release's run lacks the baselines
    with reading(run / METRICS):
        curves = pl.read_csv((run / METRICS).read_bytes(), infer_schema_length=None)
    kinds = list(PART_NAMES)  # the config names them all; a saved run builds only some
    if "sampler/hardness" not in curves:  # the loss used no negatives
        kinds.remove("sampler")
    monitor = config["stopping.monitor"]
    page: dict[str, Any] = {
        "run": run.resolve().name,
        "model": parts.encoder.display_name,
        "source": config["data.name"]
        or " and ".join(Path(of).name for key, of in config.items() if key.startswith("data.path") and of)
        or "a data frame",
        "parts": {kind: name for kind in kinds if parts.learns and (name := config.get(f"model.{kind}"))},
        "results": results,
        "settings": _settings(config, parts.learns),
        "part": held_out.part,
        "k": held_out.k,
        "kinds": {kind: label for kinds in KINDS for kind, label in kinds.items()},
        "training": list(_training(curves, results, monitor, held_out.directions[monitor])) if parts.learns else [],
        "samples": held_out.samples(_SAMPLE_USERS) if show_users else [],
        "titles": titles or {},
        "unscored": [NO_HISTORIES.format(part) for part in held_out.unscored],
    }
    if held_out.part:
        rival = results["strongest_baseline"]["name"]
        model, baseline = held_out.model[held_out.part], held_out.baselines[rival][held_out.part]
        reads_features = parts.encoder.reads_item_features
        page |= {"sources": breakdowns.sources(model, reads_features), "reads_features": reads_features}
        page |= {"rival": rival, "habit": _HABITS[rival]}
        recalls = [evaluation.by_user("recall", held_out.k) for evaluation in (model, baseline)]
        page |= {"lead": paired_difference(*recalls), "level": LEVEL, "users": len(recalls[0])}
        page["breakdowns"] = list(_breakdowns({"model": model, rival: baseline}, held_out.k))
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."), autoescape=True, undefined=jinja2.StrictUndefined
    )
    write_text(run / REPORT, templates.get_template("page.html.jinja").render(page))


def _settings(config: dict[str, Any], learns: bool) -> dict[str, Any]:
    """Return the settings to show. Files go by their names alone, since the page may be sent on."""
    shown = (
        ("seed_everything", "model", "data", "stopping", "trainer.max_epochs") if learns else ("model.encoder", "data")
    )
    unused = () if config.get("model.reranker") else ("model.signals",)
    settings = {key: of for key, of in config.items() if key.startswith(shown) and not key.startswith(unused)}
    return {
        key: Path(value).name if Path(str(value)).is_absolute() else value
        for key, value in settings.items()
        if value is not None
    }


def _training(curves: pl.DataFrame, results: dict[str, Any], monitor: str, direction: int) -> Iterator[Plot]:
    if f"validation/{monitor}" in curves and results["validation"]:
        rival = strongest_baseline(results, "validation", monitor, direction)
        image = plots.validation(curves, monitor, results["epochs"]["best"], rival["name"], rival["value"])
        yield Plot("Accuracy by epoch", "The best epoch on the validation edges is the one that was kept.", image)
    yield Plot("Loss", "What training minimises. Harder negatives raise it, so judge by accuracy.", plots.loss(curves))
    if "sampler/hardness" in curves:
        caption = "Hardness is the share of a user's unseen items that a negative example outscores."
        yield Plot("How hard the negatives were", caption, plots.hardness(curves))
        caption = "Negatives that are too easy waste time. Those that the user really likes mislead the model."
        yield Plot("Negatives that did not help", caption, plots.wasted_negatives(curves))


def _breakdowns(evaluations: dict[str, Evaluation], k: int) -> Iterator[Plot]:
    image = plots.bars(breakdowns.by_user_activity(evaluations), "The user's training interactions", f"Recall@{k}")
    yield Plot("Recall by user activity", "Each group has about as many users.", image)
    image = plots.bars(breakdowns.by_item_popularity(evaluations), "The item's training interactions", "Share found")
    yield Plot("Recall by item popularity", "Each group has about as many held-out interactions.", image)
    image = plots.exposure({name: breakdowns.exposure(evaluation) for name, evaluation in evaluations.items()})
    covered = (evaluation.compute()[f"coverage@{k}"] for evaluation in evaluations.values())
    caption = "The model's lists hold {:.1%} of the catalogue, and the baseline's {:.1%}.".format(*covered)
    yield Plot("Coverage", f"{caption} A curve further right means more varied lists.", image)
