"""`lightrec table`."""

import argparse
import sys
from pathlib import Path

from lightrec.data.events import HELD_OUT
from lightrec.experiments.grid import USUAL_METRICS, Grid, labelled, recipes
from lightrec.experiments.tuning import USUAL_TRIALS
from lightrec.ops.allocator import keep_freed_memory


def main(arguments: list[str]) -> None:
    keep_freed_memory()
    options, flags = _parser().parse_known_args(arguments)
    cells = {cell: of.plus(*flags) for cell, of in recipes(labelled(options.models), labelled(options.sets)).items()}
    grid = Grid(cells, options.out, options.seeds, options.folds, options.space, options.trials)
    grid.write_table(options.metric or USUAL_METRICS, options.part)
    sys.stdout.buffer.write((options.out / "table.md").read_bytes())
    print(f"On the {options.part} edges. Saved in {options.out}.", file=sys.stderr)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="lightrec table",
        description="Fit each model on each data set with each seed, and write the results as Markdown, CSV and LaTeX. "
        "Other flags go to every fit. Run it again to carry on, or with more models, sets, seeds, folds or trials.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("--models", nargs="+", required=True, metavar="[LABEL=]CONFIG", help="presets or files; join several with +")
    add("--sets", nargs="+", default=[], metavar="[LABEL=]DATA", help="named sets, logs or YAML configs")
    add("--seeds", type=int, default=3, help="how many, from 0 up (default: 3)")
    add("--folds", type=int, default=1, help="how many splits of each set, which hold out other edges (default: 1)")
    add("--space", type=Path, metavar="FILE", help="tune each model first, on these keys and on those under its label")
    add("--trials", type=int, metavar="N", help=f"for each model, set and fold (default: {USUAL_TRIALS})")
    add("--metric", action="append", metavar="NAME@K", help="repeatable (default: recall@20, ndcg@20)")
    add("--part", choices=HELD_OUT, default="test", help="the edges to score on (default: test)")
    add("--out", type=Path, default=Path("runs/table"), metavar="FOLDER", help="(default: runs/table)")
    return parser
