"""A study in a folder of its own, which can be stopped and carried on."""

import logging
import traceback
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import optuna
import polars as pl
from optuna.storages.journal import JournalFileBackend, JournalFileOpenLock, JournalStorage
from optuna.trial import FrozenTrial, TrialState

from lightrec.data.profile import Profile
from lightrec.errors import LightrecError, is_from_plugin, require, warn
from lightrec.experiments.space import Space
from lightrec.storage import checkpoint
from lightrec.storage.folder import CONFIG, taken
from lightrec.storage.migrations import EARLIER_DEFAULTS, migrated_arguments
from lightrec.support.files import is_free, write_text
from lightrec.training.building import FitCLI
from lightrec.training.fitting import Fit
from lightrec.training.results import validation_results

log = logging.getLogger(__name__)

STUDY, BEST, TRIALS = "study.log", "best.yaml", "trials.csv"
_OUTCOME = "figures"  # the name that stored studies have for it
_EPOCHS_BEFORE_PRUNING = 5

# From a trial's settings and folder to its fit, within whatever must surround that.
MakeFit = Callable[[dict[str, str], Path], AbstractContextManager[FitCLI]]


@dataclass
class Search:
    folder: Path
    study: optuna.Study

    @classmethod
    def create(cls, folder: Path, plan: dict[str, Any]) -> "Search":
        """Start a search. `plan` holds the `space`, the number of `trials`, and what the caller needs to resume."""
        require(is_free(folder), taken(folder))
        folder.mkdir(parents=True, exist_ok=True)
        return cls(folder.resolve(), _new_study(folder, plan))

    @classmethod
    def open(cls, folder: Path) -> "Search":
        require((folder / STUDY).is_file(), f"{folder} has no {STUDY}. Give a folder that `lightrec tune` made.")
        latest = optuna.get_all_study_names(storage := _storage(folder))[-1]
        search = cls(folder.resolve(), optuna.load_study(study_name=latest, storage=storage))
        checkpoint.check_version(search.plan["format_version"], folder)
        return search

    @property
    def plan(self) -> dict[str, Any]:
        return self.study.user_attrs["plan"]

    def upgrade(self, fingerprint: str) -> None:
        """Bring a search of an earlier format up to date. If its trials would now give other scores, repeat them."""
        plan = self.plan | {"arguments": self.arguments, "fingerprint": fingerprint}
        if fingerprint == self.plan["fingerprint"]:
            return self.study.set_user_attr("plan", plan | {"format_version": checkpoint.FORMAT_VERSION})
        log.info("This search's split or model is not what it was, so its trials are repeated.")
        for earlier in self.folder.glob("trial-*"):
            earlier.rename(earlier.with_name(f"earlier-{earlier.name}"))
        ended, self.study = self._ended(), _new_study(self.folder, plan)  # or the old scores would prune the new
        for trial in ended:
            self.study.enqueue_trial(trial.params)

    @property
    def is_of_earlier_format(self) -> bool:
        return self.plan["format_version"] < checkpoint.FORMAT_VERSION

    @property
    def arguments(self) -> list[str]:
        """The arguments of `fit` that every trial starts from."""
        if self.is_of_earlier_format:
            return [f"--config={EARLIER_DEFAULTS}", *migrated_arguments(self.plan["arguments"])]
        return self.plan["arguments"]

    @property
    def profile(self) -> Profile:
        """What every trial's plan is made from. Searches of earlier formats had `default` as for an unknown log."""
        return Profile(**self.plan.get("profile") or {})

    def run(self, make_fit: MakeFit, seed: int, trials: int | None = None) -> FrozenTrial:
        """Go on until so many trials have ended, and return the best."""
        study, space = self.study, Space.parse(self.plan["space"])
        study.set_user_attr("plan", self.plan | {"trials": trials or self.plan["trials"]})
        for cut_off in study.get_trials(states=[TrialState.RUNNING]):
            study.tell(cut_off.number, state=TrialState.FAIL)
            self._discard_checkpoints(cut_off.number)
            if "repeats" not in cut_off.user_attrs:  # only once, since its settings may be what killed it
                study.enqueue_trial(cut_off.params, {"repeats": cut_off.number})
        study.sampler = optuna.samplers.TPESampler(seed=seed + len(study.trials))  # or a resume would repeat draws
        study.pruner = optuna.pruners.MedianPruner(n_warmup_steps=_EPOCHS_BEFORE_PRUNING)
        while len(self._ended()) < self.plan["trials"]:
            self._try(study.ask(), space, make_fit)
            self._write_summary()
        self._write_summary()  # in case it was killed just before
        return self.best()

    def best(self, among: int | None = None) -> FrozenTrial:
        """Return the best of the first so many trials, or of all."""
        ended = self._ended()[:among]
        complete = [trial for trial in ended if trial.state == TrialState.COMPLETE]
        require(complete, f"Every trial failed. The last: {ended[-1].user_attrs.get('error', 'cut off')}")
        return max(complete, key=lambda trial: trial.values[0])

    @staticmethod
    def score_of(trial: FrozenTrial) -> float:
        """Return the monitor's own value. The study maximises, so it holds the negative of one that should be low."""
        return trial.user_attrs[_OUTCOME]["score"]

    def _try(self, trial: optuna.Trial, space: Space, make_fit: MakeFit) -> None:
        is_as_given = self.plan.get("starts_as_given") and not self._ended()
        settings, folder = {} if is_as_given else space.draw(trial), self._folder_of(trial.number)
        trial.set_user_attr("settings", settings)
        described = f"Trial {trial.number + 1} ({', '.join(map(' '.join, settings.items())) or 'as given'})"
        try:
            with make_fit(settings, folder) as cli:
                was_pruned, results = _train(fit := cli.fit, trial), validation_results(fit)
                require(results["validation"], "It was never validated, so it has no score.")
                cli.wandb.summarise(results)
                score = results["validation"][fit.recorder.stopping.monitor]
        except Exception as error:  # whatever a setting may cause, the other trials are still worth running
            trial.set_user_attr("error", str(error) if isinstance(error, LightrecError) else repr(error))
            if is_from_plugin(error):
                traceback.print_exception(error)
            warn(f"{described} failed: {trial.user_attrs['error']}")
            merit, state = None, TrialState.FAIL
        else:
            merit, state = fit.recorder.direction * score, TrialState.PRUNED if was_pruned else TrialState.COMPLETE
            log.info("%s: %.4f%s", described, score, ", pruned" * was_pruned)
            trial.set_user_attr(_OUTCOME, {"score": score, "best_epoch": fit.recorder.best_epoch})
        finally:
            self._discard_checkpoints(trial.number)
        self.study.tell(trial, merit if state == TrialState.COMPLETE else None, state)

    def _ended(self) -> list[FrozenTrial]:
        """Return the trials that have ended, but for those that a later trial repeats."""
        repeated = {trial.user_attrs.get("repeats") for trial in self.study.trials}
        return [trial for trial in self.study.trials if trial.state.is_finished() and trial.number not in repeated]

    def _discard_checkpoints(self, number: int) -> None:
        for file in self._folder_of(number).rglob("*.ckpt"):  # they would soon fill a disk
            file.unlink()

    def _write_summary(self) -> None:
        rows = [
            {"trial": trial.number + 1, "state": trial.state.name.lower(), "score": None, "best_epoch": None}
            | trial.user_attrs.get(_OUTCOME, {})
            | trial.user_attrs.get("settings", {})
            for trial in self._ended()
        ]
        write_text(self.folder / TRIALS, pl.DataFrame(rows, infer_schema_length=None).write_csv())
        if self.study.get_trials(states=[TrialState.COMPLETE]):
            best = self._folder_of(self.best().number) / CONFIG
            refit = "true" if self.plan.get("refit") else "false"  # which no trial does
            write_text(
                self.folder / BEST, best.read_text(encoding="utf-8").replace("\nrefit: false", f"\nrefit: {refit}")
            )

    def _folder_of(self, number: int) -> Path:
        return self.folder / f"trial-{number + 1}"


def _train(fit: Fit, trial: optuna.Trial) -> bool:
    """Fit a trial, and say whether it was pruned. As with early stopping, a curriculum may first run its course."""
    key, pruned = f"validation/{fit.recorder.stopping.monitor}", False

    def report(curves: list[dict[str, float]]) -> None:
        nonlocal pruned
        if key in (row := curves[-1]):
            trial.report(fit.recorder.direction * row[key], int(row["epoch"]))
            is_last = fit.trainer.should_stop or row["epoch"] == fit.trainer.max_epochs
            if not is_last and fit.model.parts.is_settled(fit.model.progress) and trial.should_prune():
                pruned = fit.trainer.should_stop = True

    fit.recorder.listeners.append(report)
    fit.train()
    fit.calibrate()
    return pruned


def _new_study(folder: Path, plan: dict[str, Any]) -> optuna.Study:
    name = f"lightrec-{checkpoint.FORMAT_VERSION}"
    study = optuna.create_study(storage=_storage(folder), study_name=name, direction="maximize")
    study.set_user_attr("plan", plan | {"format_version": checkpoint.FORMAT_VERSION})
    return study


def _storage(folder: Path) -> JournalStorage:
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    path = str((folder / STUDY).absolute())
    return JournalStorage(JournalFileBackend(path, lock_obj=JournalFileOpenLock(path)))
