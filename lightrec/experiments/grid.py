"""The fits behind a table: each model on each data set and fold, tuned if asked, with each seed."""

import hashlib
import json
import logging
import re
import sys
from collections.abc import Mapping, Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from lightrec.data.dataset import Dataset
from lightrec.data.events import HELD_OUT, HeldOutPart
from lightrec.data.named.sets import DEMO, SETS
from lightrec.data.splits import how_to_hold_out
from lightrec.errors import require
from lightrec.experiments.code import code_digest
from lightrec.experiments.space import own_space, unused_keys
from lightrec.experiments.table import Runs, as_latex, as_markdown, summary
from lightrec.experiments.tuning import USUAL_TRIALS, Tuning, as_flags, read_space
from lightrec.metrics.base import Metric
from lightrec.plugin import Plugin
from lightrec.serving.comparison import named_metrics, split_difference
from lightrec.serving.output import without_formulas
from lightrec.storage import checkpoint, folder
from lightrec.storage.flat import flat_config
from lightrec.support.files import is_free, locked, write_text
from lightrec.support.messages import notes_shown
from lightrec.support.urls import is_url, without_password
from lightrec.training.api import Recipe, recipe_of
from lightrec.training.building import FitCLI
from lightrec.training.config.arguments import NO_REFIT
from lightrec.training.stages import run_fit

log = logging.getLogger(__name__)

USUAL_METRICS = ("recall@20", "ndcg@20")
_MARKER = "table.json"

Cells = dict[tuple[str, str], Recipe]  # by the labels of the data set and the model


def table(
    models: Mapping[str, Any] | Sequence[Any],
    sets: Any = (),
    *,
    seeds: int = 3,
    folds: int = 1,
    space: str | Path | dict[str, Any] | None = None,
    trials: int | None = None,
    metrics: Sequence[str] = USUAL_METRICS,
    part: HeldOutPart = "test",
    out: str | Path = "runs/table",
    **keys: Any,
) -> pl.DataFrame:
    """Do all that `lightrec table` does, and return the rows of its table.csv.

    Args:
        models: A list, or a dict by label. A model is a preset, a file, a dict of `fit`'s keys, a plugin, or a list of
            those, as in `{"Mine": ["lightgcn", MyLoss]}`.
        sets: A named set, a log, a frame or a config file, or several in a list or in a dict by label.
        seeds: How many, from 0 up.
        folds: How many splits of each set, which hold out other edges.
        space: Tune each model first, on these keys and on those under its label. It is a file or a dict.
        trials: For each model, set and fold. The default is 20.
        metrics: The table's columns for each set.
        part: The edges to score on.
        out: The table's folder. Fits that it holds already are not run again.
        keys: As for `fit`. They go to every fit.
    """
    with notes_shown():
        cells = recipes(labelled(models), labelled(sets), keys)
        return Grid(cells, Path(out), seeds, folds, space, trials).write_table(metrics, part)


def labelled(entries: Any) -> dict[str, Any]:
    """Return models or data sets by their labels. A text may begin with `LABEL=`, and else is its own label."""
    if isinstance(entries, Mapping):
        return dict(entries)
    pairs = list(map(_with_label, entries if isinstance(entries, list | tuple) else [entries]))
    labels = [label for label, _ in pairs]
    require(len(set(labels)) == len(labels), f"Each of {', '.join(labels)} needs a label of its own.")
    return dict(pairs)


def _with_label(entry: Any) -> tuple[str, Any]:
    if isinstance(entry, str | Path):
        text = str(entry)
        label, value = (text, text) if is_url(text) or Path(text).exists() or "=" not in text else text.split("=", 1)
        return without_password(label), value
    if isinstance(entry, list | tuple):
        return "+".join(_with_label(of)[0] for of in entry), entry
    return (entry.__name__ if isinstance(entry, type) else type(entry).__name__ * isinstance(entry, Plugin)), entry


def recipes(models: dict[str, Any], sets: dict[str, Any], keys: dict[str, Any] | None = None) -> Cells:
    """Return the recipe of each model on each data set."""
    require(models, "Give one or more models.")
    cells = product((sets or {"": None}).items(), models.items())
    return {(data, name): _recipe(model, data, source, keys or {}) for (data, source), (name, model) in cells}


def _recipe(model: Any, label: str, source: Any, keys: dict[str, Any]) -> Recipe:
    """Return one cell's recipe. `{set}` in a model stands for the set's label, for settings tuned by set."""
    configs, own = [NO_REFIT], dict[str, Any]()
    for layer in model if isinstance(model, list | tuple) else [model]:
        if isinstance(layer, str | Path):
            name = str(layer).replace("{set}", label)
            configs += [name] if Path(name).is_file() else name.split("+")
        else:
            require(isinstance(layer, dict) or hasattr(layer, "kind"), f"{layer!r} is no config, dict or plugin.")
            own |= layer if isinstance(layer, dict) else {f"model.{layer.kind}": layer}
    if isinstance(source, str | Path) and str(source).endswith((".yaml", ".yml")):
        configs.append(str(source))
    elif source is not None:
        is_named = isinstance(source, str) and (source in SETS or source == DEMO)
        own |= {"name": source, "path": None} if is_named else {"name": None, "path": source}
    return recipe_of(None, configs, **own | keys).plus(*[] if "report" in keys else ["--report=false"])


class _Fold(NamedTuple):
    """One model on one split, with the folder of its runs, and its space if it is to be tuned."""

    recipe: Recipe
    folder: Path
    space: dict[str, Any]


@dataclass
class Grid:
    """The fits of a table, in its folder `out`."""

    cells: Cells
    out: Path
    seeds: int
    folds: int
    space: str | Path | dict[str, Any] | None
    trials: int | None

    def __post_init__(self) -> None:
        counts = (self.seeds, self.folds, 1 if self.trials is None else self.trials)
        require(min(counts) > 0, "--seeds, --folds and --trials must be 1 or more.")
        require(self.space is not None or self.trials is None, "--trials needs the keys to search. Add --space FILE.")
        flags = {flag.split("=")[0] for recipe in self.cells.values() for flag in recipe.arguments}
        require(
            not {"--resume", "--seed_everything"} & flags,
            "A table sets each fit's seed, by --seeds, and carries on by itself when it is run again.",
        )
        require(self.folds == 1 or "--data.fold" not in flags, "--folds sets data.fold. Give only one of them.")

    def write_table(self, metrics: Sequence[str], part: HeldOutPart) -> pl.DataFrame:
        """Run the fits that are missing, write the table in its three formats, and return its rows."""
        require(part in HELD_OUT, f"The part must be validation or test, not {part}.")
        out, (planned, own_metrics) = self.out, self._planned(part)
        named_metrics(metrics, [], own_metrics)  # like the settings, these should fail before hours are spent
        is_table = is_free(out) or (out / _MARKER).is_file()
        require(is_table, f"{out} holds something other than a table. Choose another --out.")
        out.mkdir(parents=True, exist_ok=True)
        runs: Runs = {data: {} for data, _ in planned}
        tuned = []
        with locked(out), redirect_stdout(sys.stderr):  # which is for the table alone
            write_text(out / _MARKER, json.dumps({"format_version": checkpoint.FORMAT_VERSION}) + "\n")
            for (data, model), folds in planned.items():
                group = " on ".join(filter(None, (model, data)))
                chosen, settings = zip(*(self._tuned(fold, group) for fold in folds), strict=True)
                runs[data][model] = [[_finished(of, seed, group) for seed in range(self.seeds)] for of in chosen]
                trials = (self.trials or USUAL_TRIALS) * bool(folds[0].space)
                tuned.append({"data": data, "model": model, "trials": trials, "settings": json.dumps(settings)})
            rows = summary(runs, metrics, part)
            if self.space is not None:
                rows = rows.join(pl.DataFrame(tuned), ["data", "model"], maintain_order="left")
            write_text(out / "table.csv", without_formulas(rows).write_csv())
            write_text(out / "table.tex", as_latex(rows))
            write_text(out / "table.md", as_markdown(rows))
        return rows

    def _planned(self, part: HeldOutPart) -> tuple[dict[tuple[str, str], list[_Fold]], list[Metric]]:
        """Check every fit before the first begins, and return each cell's folds and the fits' extra metrics."""
        planned: dict[tuple[str, str], list[_Fold]] = {cell: [] for cell in self.cells}
        sets, models = (list(dict.fromkeys(labels)) for labels in zip(*self.cells, strict=True))
        space, metrics = {} if self.space is None else read_space(self.space), []
        for data, fold in product(sets, range(self.folds)):
            datasets: dict[str, Dataset] = {}
            for model in models:
                recipe = self.cells[data, model].plus(*[f"--data.fold={fold}"] * bool(fold))
                metrics += (cli := recipe.build()).model.extra_metrics
                require(cli.trainer.world_size == 1, "A table is fitted in one process. Set --trainer.devices 1.")
                if (key := str(cli.config.data)) not in datasets:
                    datasets[key] = cli.datamodule.dataset
                dataset = datasets[key]
                require(dataset.edges[part].numel(), f"This split has no {part} edges. {how_to_hold_out(part)}")
                cause = split_difference(next(iter(datasets.values())), dataset)
                require(not cause, f"{model} and the first model are on different splits: {cause}. Give them the same.")
                name = Path(_file_name(data), f"{_file_name(model)}-{_digest(cli, dataset)}")
                keys = own_space(space, model, models, flat_config(cli.fit.recorder.config), cli.model)
                planned[data, model].append(_Fold(recipe, self.out / name, keys))
        unused = unused_keys(space, models, [folds[0].space for folds in planned.values()])
        require(not unused, f"No model of this table has {', '.join(unused)}, which the space names.")
        return planned, metrics

    def _tuned(self, fold: _Fold, group: str) -> tuple[_Fold, dict[str, str]]:
        """Return the fold with its best settings. Each is tuned apart, as one's validation edges are another's test."""
        if not fold.space:
            return fold, {}
        name = f"search-{_short((json.dumps(fold.space) + code_digest(fold.space)).encode())}"
        log.info("Tuning %s", fold.folder / name)
        tuning, trials = Tuning.within(fold.folder / name, fold.recipe, fold.space, True), self.trials or USUAL_TRIALS
        tuning.run(trials, f"{group}, tuning")
        best = tuning.search.best(among=trials)  # an earlier table may have given it more
        if not (settings := best.user_attrs["settings"]):
            return fold, {}
        runs = fold.folder / f"{name}-trial-{best.number + 1}"
        return fold._replace(recipe=fold.recipe.plus(*as_flags(settings)), folder=runs), settings


def _digest(cli: FitCLI, dataset: Dataset) -> str:
    """Digest a fit, so that one whose config, log or plugin has been edited is run anew."""
    columns = (of for store in filter(None, (dataset.events, dataset.others)) for of in store.to_state().values())
    events = b"".join(of.numpy().tobytes() for of in columns if of is not None)
    features = b"".join(of.numpy().tobytes() for side in dataset.features.values() for of in side.of_log.buffers())
    return _short(events + features + (json.dumps(cli.arguments) + code_digest(cli.model)).encode())


def _short(contents: bytes) -> str:
    return hashlib.sha256(contents).hexdigest()[:8]


def _file_name(label: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]+", "-", label).strip("-")[-60:] or "data"


def _finished(fold: _Fold, seed: int, group: str) -> Path:
    """Return the folder of a seed's run, once that has ended."""
    run = fold.folder / f"seed-{seed}"
    is_scored = (run / folder.RESULTS).is_file()  # as it also is before a refit
    if is_scored and (not folder.read_config(run)["refit"] or "refit" in folder.read_results(run)):
        return run
    log.info("Fitting %s", run)
    has_begun = (run / folder.CONFIG).is_file()
    cli = fold.recipe.plus(f"--seed_everything={seed}", f"--resume={run}" if has_begun else f"--out={run}").build()
    name = f"{group}, {f'fold {cli.config.data.fold}, ' * bool(cli.config.data.fold)}seed {seed}"
    cli.wandb.settings = replace(cli.wandb.settings, name=name, group=cli.wandb.settings.group or group)
    run_fit(cli)
    return run
