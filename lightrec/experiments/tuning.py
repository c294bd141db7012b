"""Tuning a fit: starting or reopening its search, and building each trial."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from contextlib import chdir, contextmanager
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple, Self

import polars as pl
from optuna.trial import FrozenTrial

from lightrec.data.splits import how_to_hold_out
from lightrec.errors import require
from lightrec.experiments.code import code_digest
from lightrec.experiments.search import BEST, STUDY, TRIALS, Search
from lightrec.experiments.space import Space
from lightrec.storage import folder
from lightrec.storage.migrations import EARLIER_DEFAULTS, migrated_arguments
from lightrec.storage.secrets import without_secrets
from lightrec.support.files import locked
from lightrec.support.messages import notes_shown
from lightrec.support.urls import without_password
from lightrec.training.api import Recipe, recipe_of, spelt
from lightrec.training.building import FitCLI
from lightrec.training.config.arguments import Settings
from lightrec.training.config.yaml_files import read_yaml

USUAL_TRIALS = 20


class BestTrial(NamedTuple):
    """What a search found.

    Attributes:
        config: The best trial's whole config, which `fit` takes.
        settings: Its value of each key that was searched, as a flag takes it.
        score: Its value of `stopping.monitor` on validation edges.
        trials: The rows of trials.csv.
    """

    config: Path
    settings: dict[str, str]
    score: float
    trials: pl.DataFrame


def tune(
    log: Any = None,
    config: str | Path | Sequence[str | Path] = "default",
    out: str | Path | None = None,
    *,
    space: str | Path | dict[str, Any],
    trials: int = USUAL_TRIALS,
    **keys: Any,
) -> BestTrial:
    """Do all that `lightrec tune` does, and return the best trial.

    Args:
        log: As for `fit`, and so are `config` and `keys`.
        out: The search's folder. If it holds this search already, that carries on. The default is a new one in `runs/`.
        space: The keys to search, as a file or a dict. A plugin may be a name, a class or an instance.
        trials: How many in all.
    """
    with notes_shown():
        tuning = Tuning.within(Path(out or folder.new_path("tune")), recipe_of(log, config, **keys), read_space(space))
        best, where = tuning.run(trials), tuning.search.folder
    rows = pl.read_csv((where / TRIALS).read_bytes(), infer_schema_length=None)
    return BestTrial(where / BEST, best.user_attrs["settings"], Search.score_of(best), rows)


def read_space(space: str | Path | dict[str, Any]) -> dict[str, Any]:
    """Return a space as plain values, from its file or from a dict that may hold plugins."""
    tree = read_yaml(Path(space), str(space)) if isinstance(space, str | Path) else spelt(space)
    return json.loads(json.dumps({key: form for key, form in tree.items() if key != "format_version"}, default=str))


@dataclass
class Tuning:
    """A search, and the fit that its trials vary.

    Attributes:
        base: That fit, whose data the trials share.
        is_saved: Whether the arguments come from the search's folder, and so may be someone else's.
    """

    search: Search
    recipe: Recipe
    base: FitCLI
    is_saved: bool = False

    @classmethod
    def start(cls, out: Path, recipe: Recipe, space: dict[str, Any], starts_as_given: bool = False) -> Self:
        """Begin a search in a new folder. With `starts_as_given`, its first trial changes no setting."""
        arguments = recipe.arguments
        typed = {key: of for key, of in Settings([], arguments).by_key().items() if key.startswith("trainer")}
        is_public = without_secrets(typed) == typed and without_password(arguments) == arguments
        require(is_public, "A search stores its arguments, so put secrets in the environment.")
        require(Space.parse(space).keys, "The space names no key to search.")
        base = _checked(recipe.build())
        plan = {"arguments": arguments, "directory": str(Path.cwd()), "space": space, "trials": USUAL_TRIALS}
        plan |= {"refit": base.config.refit, "starts_as_given": starts_as_given}
        plan |= {"code": code_digest(base.model, space), "fingerprint": _fingerprint(base)}
        return cls(Search.create(out, plan | {"profile": base.profile and asdict(base.profile)}), recipe, base)

    @classmethod
    def resume(cls, out: Path, given: Recipe) -> Self:
        """Reopen a search. The `given` arguments must be those that it began with, or none."""
        search = Search.open(out)
        require(
            given.arguments in ([], search.plan["arguments"]),
            f"{out} holds a search that began with other arguments of `fit`. Give those, or none.",
        )
        directory, recipe = Path(search.plan["directory"]), given._replace(arguments=search.arguments)
        require(directory.is_dir(), f"This search reads its files from {directory}, which is gone. Start a new one.")
        with chdir(directory):
            base = _checked(recipe.build(is_saved=not given.arguments, profile=search.profile))
        if search.is_of_earlier_format:
            with locked(search.folder):
                search.upgrade(_fingerprint(base))
        has_same_code = not given.arguments or search.plan.get("code") in (
            None,
            code_digest(base.model, search.plan["space"]),
        )
        require(
            _fingerprint(base) == search.plan["fingerprint"] and has_same_code,
            "The log, the model's settings or a plugin's code have changed since this search began, so new trials "
            "would not compare with the old. Start a new search.",
        )
        return cls(search, recipe._replace(arguments=search.arguments), base, is_saved=not given.arguments)

    @classmethod
    def within(cls, out: Path, recipe: Recipe, space: dict[str, Any], starts_as_given: bool = False) -> Self:
        """Reopen the search that a folder holds, or else begin it there."""
        if not (out / STUDY).is_file():
            return cls.start(out, recipe, space, starts_as_given)
        tuning = cls.resume(out, recipe)
        require(tuning.search.plan["space"] == space, f"{out} holds a search of another space. Choose another folder.")
        return tuning

    def run(self, trials: int | None, group: str | None = None) -> FrozenTrial:
        """Go on until so many trials have ended, and return the best. W&B shows them in this `group`."""
        require(trials is None or trials > 0, "--trials must be 1 or more.")

        @contextmanager
        def make_fit(settings: dict[str, str], trial: Path) -> Iterator[FitCLI]:
            flags = migrated_arguments(as_flags(settings))  # of a stored space
            recipe = self.recipe.plus(*flags, "--refit=false", f"--out={trial}")
            cli = recipe.build(is_saved=self.is_saved, profile=self.search.profile)
            _share_data(self.base, cli)
            if bar := cli.trainer.progress_bar_callback:
                bar.disable()
            of_wandb = cli.wandb.settings
            cli.wandb.settings = replace(of_wandb, name=None, group=group or of_wandb.group or self.search.folder.name)
            with cli.fit.in_its_folder(), cli.wandb.session():
                yield cli

        with locked(self.search.folder), chdir(self.search.plan["directory"]):  # where its relative paths start
            return self.search.run(make_fit, int(self.base.config.seed_everything), trials)


def as_flags(settings: dict[str, str]) -> list[str]:
    """Spell a trial's settings as flags of `fit`."""
    return [f"--{key}={value}" for key, value in settings.items()]


def _checked(base: FitCLI) -> FitCLI:
    """Refuse what would fail every trial, before the first."""
    base.wandb.settings.check_login()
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
    keys = (key for key in base.config.data.keys() if key not in ("batch_size", "sampling", "scored_users"))  # noqa: SIM118
    if all(trial.config.data[key] == base.config.data[key] for key in keys):
        trial.datamodule.dataset = base.datamodule.dataset
    else:
        ours, theirs = base.datamodule.dataset, trial.datamodule.dataset
        same_ids = ours.users == theirs.users and ours.items == theirs.items
        require(
            same_ids and ours.edges["validation"].equal(theirs.edges["validation"]),
            "Its data settings change the validation edges, so its score does not compare.",
        )
