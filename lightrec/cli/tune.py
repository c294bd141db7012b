"""`lightrec tune`."""

import argparse
import shlex
from pathlib import Path

from lightrec.cli.stopping import resumable
from lightrec.errors import require
from lightrec.experiments.search import BEST, TRIALS, Search
from lightrec.experiments.tuning import USUAL_TRIALS, Tuning, read_space
from lightrec.ops.allocator import keep_freed_memory
from lightrec.storage import folder
from lightrec.training.api import Recipe


def main(arguments: list[str]) -> None:
    keep_freed_memory()
    options, flags = _parser().parse_known_args(arguments)
    require(options.trials is None or options.trials > 0, "--trials must be 1 or more.")
    out = options.resume or options.out or folder.new_path("tune")
    if options.resume:
        require(
            not (options.space or options.out),
            "--resume takes only --trials, and the arguments of `fit` that the search began with.",
        )
        tuning = Tuning.resume(out, Recipe(flags))
    else:
        require(options.space, "Name the keys to search in a file, and give it as --space FILE.")
        tuning = Tuning.start(out, Recipe(flags), read_space(options.space))
    with resumable("tune", out):
        best = tuning.run(options.trials)
    score = f"validation {tuning.base.config.stopping.monitor} of {Search.score_of(best):.4f}"
    print(f"Trial {best.number + 1} is the best, with a {score}:")
    for key, value in best.user_attrs["settings"].items():
        print(f"  {key}: {value}")
    print(f"All are in {out / TRIALS}. Next: lightrec fit --config {shlex.quote(str(out / BEST))}")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="lightrec tune",
        usage="lightrec tune --config ... --space FILE [--trials N] [--out DIR] [--any.config.key VALUE]\n"
        "       lightrec tune --resume DIR [--trials N]",
        description="Search for the settings that do best on validation edges. Other arguments are those of `fit`.",
        epilog="A line of a space: `model.lr: {low: 0.001, high: 0.1, log: true}` or `model.sampler: [Uniform, DNS]`.",
        allow_abbrev=False,
    )
    parser.add_argument("--space", type=Path, metavar="FILE", help="the config keys to search, and their values")
    parser.add_argument("--trials", type=int, metavar="N", help=f"how many in all (default: {USUAL_TRIALS})")
    parser.add_argument("--out", type=Path, metavar="DIR", help="the search's folder (default: a new one in runs/)")
    parser.add_argument("--resume", type=Path, metavar="DIR", help="carry on with this search")
    return parser
