"""`lightrec table`."""

import argparse
import hashlib
import itertools
import json
import logging
import re
import sys
from contextlib import redirect_stdout
from pathlib import Path

from lightrec.data.dataset import Dataset
from lightrec.data.events import HELD_OUT, HeldOutPart
from lightrec.data.named.sets import DEMO, SETS
from lightrec.data.splits import how_to_hold_out
from lightrec.errors import require
from lightrec.experiments import table
from lightrec.metrics.base import Metric
from lightrec.ops.allocator import keep_freed_memory
from lightrec.serving.comparison import named_metrics, split_difference
from lightrec.serving.output import without_formulas
from lightrec.storage import checkpoint, folder
from lightrec.support.files import is_free, locked, write_text
from lightrec.support.urls import is_url, without_password
from lightrec.training.building import build
from lightrec.training.config.arguments import NO_REFIT
from lightrec.training.stages import run_fit

log = logging.getLogger(__name__)

_MARKER = "table.json"
_SET_BY_TABLE = "A table sets each fit's seed, by --seeds, and carries on by itself when it is run again."


def main(arguments: list[str]) -> None:
    keep_freed_memory()
    options, flags = _parser().parse_known_args(arguments)
    require(options.seeds > 0, "--seeds must be 1 or more.")
    require(not {"--resume", "--seed_everything"} & {flag.split("=")[0] for flag in flags}, _SET_BY_TABLE)
    out, metrics = options.out, options.metric or ["recall@20", "ndcg@20"]
    models, sets = _labelled(options.models), _labelled(options.sets) or {"": ""}
    fits = {(data, model): _arguments(models[model], data, sets[data], flags) for data in sets for model in models}
    folders, own_metrics = _folders(fits, options.part)
    named_metrics(metrics, [], own_metrics)  # like the settings, these should fail before hours are spent
    require(
        is_free(out) or (out / _MARKER).is_file(), f"{out} holds something other than a table. Choose another --out."
    )
    out.mkdir(parents=True, exist_ok=True)
    with locked(out):
        write_text(out / _MARKER, json.dumps({"format_version": checkpoint.FORMAT_VERSION}) + "\n")
        runs: table.Runs = {data: {model: [] for model in models} for data in sets}
        for ((data, model), of_fit), seed in itertools.product(fits.items(), range(options.seeds)):
            run = out / folders[data, model] / f"seed-{seed}"
            _finish(run, [*of_fit, f"--seed_everything={seed}"])
            runs[data][model].append(run)
        summary = table.summary(runs, metrics, options.part)
        write_text(out / "table.csv", without_formulas(summary).write_csv())
        write_text(out / "table.tex", table.as_latex(summary))
        write_text(out / "table.md", table.as_markdown(summary))
    sys.stdout.buffer.write((out / "table.md").read_bytes())
    print(f"On the {options.part} edges. Saved in {out}.", file=sys.stderr)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="lightrec table",
        description="Fit each model on each data set with each seed, and write the results as Markdown, CSV and LaTeX. "
        "Other flags go to every fit. Run the same command again to carry on, or with more models, sets or seeds.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("--models", nargs="+", required=True, metavar="[LABEL=]CONFIG", help="presets or files; join several with +")
    add("--sets", nargs="+", default=[], metavar="[LABEL=]DATA", help="named sets, logs or YAML configs")
    add("--seeds", type=int, default=3, help="how many, from 0 up (default: 3)")
    add("--metric", action="append", metavar="NAME@K", help="repeatable (default: recall@20, ndcg@20)")
    add("--part", choices=HELD_OUT, default="test", help="the edges to score on (default: test)")
    add("--out", type=Path, default=Path("runs/table"), metavar="FOLDER", help="(default: runs/table)")
    return parser


def _labelled(entries: list[str]) -> dict[str, str]:
    pairs = [(of, of) if is_url(of) or Path(of).exists() or "=" not in of else of.split("=", 1) for of in entries]
    labelled = {without_password(pair[0]): pair[1] for pair in pairs}
    require(len(labelled) == len(entries), f"Each of {', '.join(entries)} needs a label of its own.")
    return labelled


def _arguments(model: str, label: str, data: str, flags: list[str]) -> list[str]:
    """Return one cell's arguments. `{set}` in a model stands for the set's label, for settings tuned by set."""
    model = model.replace("{set}", label)
    configs = [f"--config={name}" for name in ([model] if Path(model).is_file() else model.split("+"))]
    if data.endswith((".yaml", ".yml")):
        configs.append(f"--config={data}")
    elif data:
        name, path = (data, "null") if data in SETS or data == DEMO else ("null", data)
        configs += [f"--data.name={name}", f"--data.path={path}"]
    return [f"--config={NO_REFIT}", *configs, "--report=false", *flags]


def _folders(
    fits: dict[tuple[str, str], list[str]], part: HeldOutPart
) -> tuple[dict[tuple[str, str], Path], list[Metric]]:
    """Name each fit's folder by a digest, so that an edited config or log is fitted anew, and list extra metrics."""
    folders, metrics = {}, []
    for data, cells in itertools.groupby(fits, key=lambda cell: cell[0]):
        datasets: dict[str, Dataset] = {}
        for _, model in cells:
            cli = build(fits[data, model])
            metrics += cli.model.extra_metrics
            require(cli.trainer.world_size == 1, "A table is fitted in one process. Set --trainer.devices 1.")
            if (key := str(cli.config.data)) not in datasets:
                datasets[key] = cli.datamodule.dataset
            dataset = datasets[key]
            require(dataset.edges[part].numel(), f"This split has no {part} edges. {how_to_hold_out(part)}")
            cause = split_difference(next(iter(datasets.values())), dataset)
            require(not cause, f"{model} and the first model are on different splits: {cause}. Give them the same.")
            columns = (
                of for store in filter(None, (dataset.events, dataset.others)) for of in store.to_state().values()
            )
            events = b"".join(of.numpy().tobytes() for of in columns if of is not None)
            digest = hashlib.sha256(events + json.dumps(cli.arguments).encode()).hexdigest()[:8]
            folders[data, model] = Path(_file_name(data), f"{_file_name(model)}-{digest}")
    return folders, metrics


def _file_name(label: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]+", "-", label).strip("-")[-60:] or "data"


def _finish(run: Path, arguments: list[str]) -> None:
    if (run / folder.RESULTS).is_file():  # which is also written before a refit
        wants_refit = folder.read_config(run)["refit"]
        if not wants_refit or "refit" in folder.read_results(run):
            return
    log.info("Fitting %s", run)
    has_begun = (run / folder.CONFIG).is_file()
    with redirect_stdout(sys.stderr):  # which is for the table alone
        run_fit(build([*arguments, f"--resume={run}" if has_begun else f"--out={run}"]))
