"""What the report says, and its plots."""

import copy
import inspect
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
import polars as pl

from lightrec.data.dataset import Dataset
from lightrec.data.events import HeldOutPart
from lightrec.data.io.open import reading
from lightrec.data.io.types import spelt_moment
from lightrec.metrics.evaluation import Evaluation
from lightrec.metrics.paired import LEVEL, paired_difference
from lightrec.parts import PART_NAMES, Parts
from lightrec.ranking.validation import is_period
from lightrec.report import breakdowns, plots
from lightrec.report.examples import examples, reliability
from lightrec.report.results import KINDS, NO_HISTORIES, HeldOutResults, strongest_baseline
from lightrec.report.titles import titles_of_fit
from lightrec.storage.flat import flat_config
from lightrec.storage.folder import METRICS, REPORT, read_config, read_results
from lightrec.storage.secrets import without_sql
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


class Contribution(NamedTuple):
    name: str
    summary: str
    value: float


def page_of(
    run: Path, parts: Parts, held_out: HeldOutResults, titles: dict[str, str] | None = None, show_users: bool = False
) -> dict[str, Any]:
    """Return what the report shows, from a scored run's files and its held-out results.

    Args:
        titles: These stand in for item ids. The default is any that the fit's own files have.
        show_users: Whether to show a few users' ids, histories and lists.
    """
    results, config = read_results(run), without_sql(stored := flat_config(read_config(run)))
    results |= copy.deepcopy(held_out.metrics)  # an earlier release's run lacks the baselines
    with reading(run / METRICS):
        curves = pl.read_csv((run / METRICS).read_bytes(), infer_schema_length=None)
    kinds = list(PART_NAMES)  # the config names them all; a saved run builds only some
    if "sampler/hardness" not in curves:  # the loss used no negatives
        kinds.remove("sampler")
    if parts.reranker is not None and not parts.reranker.reorders:
        kinds = [kind for kind in kinds if kind not in ("reranker", "signals")]
    monitor = config["stopping.monitor"]
    is_trained = any(model is parts.encoder.trainee() for model in parts.encoder.in_use())  # and has some weight
    page: dict[str, Any] = {
        "run": run.resolve().name,
        "model": parts.encoder.display_name,
        "source": config["data.name"]
        or " and ".join(Path(of).name for key, of in config.items() if key.startswith("data.path") and of)
        or "a data frame",
        "parts": {kind: name for kind in kinds if is_trained and (name := config.get(f"model.{kind}"))},
        "results": results,
        "settings": _settings(config, is_trained),
        "part": held_out.part,
        "k": held_out.k,
        "kinds": {kind: label for kinds in KINDS for kind, label in kinds.items()},
        "training": list(_training(curves, results, monitor, held_out.directions[monitor])) if is_trained else [],
        "samples": held_out.samples(_SAMPLE_USERS) if show_users else [],
        "examples": examples(held_out.model[held_out.part or "test"]),
        "titles": titles_of_fit(stored, held_out.dataset, show_users) if titles is None else titles,
        "members": _members(parts, results),
        "signals": _signals(parts, results),
        "unscored": [NO_HISTORIES.format(part) for part in held_out.unscored],
    }
    if held_out.part:
        rival = results["strongest_baseline"]["name"]
        model, baseline = held_out.model[held_out.part], held_out.baselines[rival][held_out.part]
        reads_features = parts.encoder.reads_item_features
        page |= {"sources": breakdowns.sources(model, reads_features), "reads_features": reads_features}
        results["baselines"] = {rival: None} | results["baselines"]  # first, so that a phone shows it
        page |= {"rival": rival, "habit": _HABITS[rival]}
        recalls = [evaluation.by_user("recall", held_out.k) for evaluation in (model, baseline)]
        page |= {"lead": paired_difference(*recalls), "level": LEVEL, "users": len(recalls[0])}
        page["breakdowns"] = list(_breakdowns({"model": model, rival: baseline}, held_out.k))
        page["period"] = _period(held_out.dataset, held_out.part)
        if model.ranker.calibration is not None:
            image = plots.bars(reliability(model, held_out.dataset, held_out.part), "The score", "Share that was taken")
            caption = "Each score is the probability that the user takes the item. Bars of equal height bear that out."
            page["breakdowns"].insert(0, Plot("Predicted and observed", caption, image))
    return page


def write_report(run: Path, page: dict[str, Any]) -> None:
    """Write the page, with any refit that the run has by now."""
    page = page | {"results": read_results(run) | page["results"]}
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."), autoescape=True, undefined=jinja2.StrictUndefined
    )
    write_text(run / REPORT, templates.get_template("page.html.jinja").render(page))


def _period(dataset: Dataset, part: HeldOutPart) -> tuple[str, str] | None:
    """Return the first and the last day of a held-out part, if it is a period of real dates."""
    times = dataset.events.select(part).times
    if times is None or not is_period(dataset, part):
        return None
    return spelt_moment(int(times.min()))[:10], spelt_moment(int(times.max()))[:10]


def _members(parts: Parts, results: dict[str, Any]) -> list[Contribution]:
    """Return the models that were weighed, the weightiest first."""
    texts = {model.display_name: _summary(model) for model in parts.encoder.members()}
    weights = {name: row["weight"] for name, row in results.get("choice", {}).items() if "weight" in row}
    rows = (Contribution(name, texts.get(name.split(" ")[0], ""), weight) for name, weight in weights.items())
    return sorted(rows, key=lambda row: -row.value)


def _signals(parts: Parts, results: dict[str, Any]) -> list[Contribution]:
    """Return what the reranker would lose without each signal, the most first."""
    texts = {type(signal).__name__: _summary(signal) for signal in parts.signals}
    losses = results.get("choice_of_parts", {}).get("reranker/signals", {})
    rows = (Contribution(name, texts.get(name, ""), loss) for name, loss in losses.items())
    return sorted(rows, key=lambda row: -row.value)


def _summary(plugin: object) -> str:
    return (inspect.getdoc(type(plugin)) or "").partition("\n")[0].partition(". ")[0].removesuffix(".") + "."


def _settings(config: dict[str, Any], learns: bool) -> dict[str, Any]:
    """Return the settings to show. Files go by their names alone, since the page may be sent on."""
    shown = (
        ("seed_everything", "model", "data", "stopping", "trainer.max_epochs")
        if learns
        else ("model.encoder", "model.reranker", "model.signals", "data")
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
