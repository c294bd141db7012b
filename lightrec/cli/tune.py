"""`lightrec tune`."""

import argparse
import hashlib
import json
import shlex
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from dataclasses import asdict, replace
from pathlib import Path

from lightrec.cli.stopping import resumable
from lightrec.data.splits import how_to_hold_out
from lightrec.errors import require
from lightrec.experiments.search import BEST, TRIALS, Search
from lightrec.experiments.space import Space
from lightrec.ops.allocator import keep_freed_memory
from lightrec.storage import folder
from lightrec.storage.migrations import EARLIER_DEFAULTS, migrated_arguments
from lightrec.storage.secrets import without_secrets
from lightrec.support.files import locked
from lightrec.support.urls import without_password
from lightrec.training.building import FitCLI, build
from lightrec.training.config.arguments import Settings
from lightrec.training.config.yaml_files import read_yaml

_DEFAULT_TRIALS = 20


def main(arguments: list[str]) -> None:
    keep_freed_memory()
    options, fit_arguments = _parser().parse_known_args(arguments)
    require(options.trials is None or options.trials > 0, "--trials must be 1 or more.")
    if options.resume:
        out, search = options.resume, Search.open(options.resume)
        require(
            fit_arguments in ([], search.plan["arguments"]) and not (options.space or options.out),
            "--resume takes only --trials, and the arguments of `fit` that the search began with.",
        )
        directory = Path(search.plan["directory"])
        require(directory.is_dir(), f"This search reads its files from {directory}, which is gone. Start a new one.")
        with chdir(directory):
            base = _checked(build(search.arguments, is_saved=not fit_arguments, profile=search.profile))
        if search.is_of_earlier_format:
            with locked(search.folder):
                search.upgrade(_fingerprint(base))
        require(
            _fingerprint(base) == search.plan["fingerprint"],
            "The log or the model's settings have changed since this search began, so new trials would not compare "
            "with the old. Start a new search.",
        )
    else:
        require(options.space, "Name the keys to search in a file, and give it as --space FILE.")
        typed = {key: of for key, of in Settings([], fit_arguments).by_key().items() if key.startswith("trainer")}
        is_public = without_secrets(typed) == typed and without_password(fit_arguments) == fit_arguments
        require(is_public, "A search stores its arguments, so put secrets in the environment.")
        space = read_yaml(options.space, str(options.space))
        space.pop("format_version", None)
        require(Space.parse(space).keys, f"{options.space} names no key to search.")
        base, out = _checked(build(fit_arguments)), options.out or folder.new_path("tune")
        plan = {"arguments": fit_arguments, "directory": str(Path.cwd()), "space": space, "trials": _DEFAULT_TRIALS}
        plan |= {"refit": base.config.refit}
        plan |= {"fingerprint": _fingerprint(base), "profile": base.profile and asdict(base.profile)}
        search = Search.create(out, plan)

    @contextmanager
    def make_fit(settings: dict[str, str], trial: Path) -> Iterator[FitCLI]:
        flags = migrated_arguments([f"--{key}={value}" for key, value in settings.items()])  # of a stored space
        cli = build(
            [*search.arguments, *flags, "--refit=false", f"--out={trial}"],
            bool(options.resume) and not fit_arguments,
            search.profile,
        )
        _share_data(base, cli)
        if bar := cli.trainer.progress_bar_callback:
            bar.disable()
        cli.wandb.settings = replace(
            cli.wandb.settings, name=None, group=cli.wandb.settings.group or search.folder.name
        )
        with cli.fit.in_its_folder(), cli.wandb.session():
            yield cli

    # The arguments' relative paths start from that directory.
    with locked(search.folder), resumable("tune", out), chdir(search.plan["directory"]):
        best = search.run(make_fit, int(base.config.seed_everything), options.trials)
    score = f"validation {base.config.stopping.monitor} of {search.score_of(best):.4f}"
    print(f"Trial {best.number + 1} is the best, with a {score}:")
    for key, value in best.user_attrs["settings"].items():
        print(f"  {key}: {value}")
    print(f"All are in {out / TRIALS}. Next: lightrec fit --config {shlex.quote(str(out / BEST))}")


def _checked(base: FitCLI) -> FitCLI:
    """Refuse what would fail every trial, before the first."""
    base.wandb.check_login()
    require(base.trainer.world_size == 1, "A search runs in one process. Set --trainer.devices 1.")
    require(
        base.datamodule.dataset.edges["validation"].numel(),
        f"Tuning needs validation edges, and this split has none. {how_to_hold_out('validation')}",
    )
    return base


def _fingerprint(base: FitCLI) -> str:
    """Digest what a score depends on: the split, the plan, and the settings that the arguments' files hold."""
    dataset = base.datamodule.dataset
    tensors = [*dataset.edges.values(), *([dataset.graph.activity.items] if dataset.types else [])]
    arguments = [argument for argument in base.arguments if EARLIER_DEFAULTS not in argument]
    return hashlib.sha256(b"".join(of.numpy().tobytes() for of in tensors) + json.dumps(arguments).encode()).hexdigest()


def _share_data(base: FitCLI, trial: FitCLI) -> None:
    keys = (key for key in base.config.data.keys() if key not in ("batch_size", "sampling"))  # noqa: SIM118
    if all(trial.config.data[key] == base.config.data[key] for key in keys):
        trial.datamodule.dataset = base.datamodule.dataset
    else:
        ours, theirs = base.datamodule.dataset, trial.datamodule.dataset
        same_ids = ours.users == theirs.users and ours.items == theirs.items
        require(
            same_ids and ours.edges["validation"].equal(theirs.edges["validation"]),
            "Its data settings change the validation edges, so its score does not compare.",
        )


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
    parser.add_argument("--trials", type=int, metavar="N", help=f"how many in all (default: {_DEFAULT_TRIALS})")
    parser.add_argument("--out", type=Path, metavar="DIR", help="the search's folder (default: a new one in runs/)")
    parser.add_argument("--resume", type=Path, metavar="DIR", help="carry on with this search")
    return parser
