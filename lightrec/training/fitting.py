"""A model's fit in a run folder: training it, calibrating it, and fitting it again on the whole log."""

from __future__ import annotations

import logging
import shutil
import signal
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import torch
from lightning.pytorch import Trainer
from lightning.pytorch.utilities.exceptions import MisconfigurationException

from lightrec.data.datamodule import InteractionData
from lightrec.errors import LightrecError, counted
from lightrec.member import Member
from lightrec.models.closed_form import ClosedForm
from lightrec.module import Recommender
from lightrec.ops.allocator import release_freed_memory
from lightrec.plugin.calibrated import choices_in, have_same_choices, load_choices
from lightrec.storage import checkpoint, shards
from lightrec.storage.folder import MEMBERS, METRICS, REFITTING, claimed, discard_results
from lightrec.storage.permissions import as_private_as
from lightrec.support import budget
from lightrec.support.archive import write_archive
from lightrec.support.files import locked, replacing
from lightrec.support.processes import together
from lightrec.support.progress import stage
from lightrec.training import warm_start
from lightrec.training.recorder import Recorder

log = logging.getLogger(__name__)

_TRAINING_SHARE = 0.9  # of a time budget, or half as much where others are weighed against the trained model
_EVENTS_TO_RELEASE = 10**6  # from which a refit frees the first fit's arrays


@dataclass
class Fit:
    """A trainer, a model and data, with the recorder that keeps their folder.

    Attributes:
        side_fit: Builds the same fit anew in another folder, with some config keys changed.
        init_from: The run whose weights are the start.
        keeps_stored_split: Whether a resume takes its data from the checkpoint, in place of reading the log again.
        refitted_edges: The number of edges of the refit, if this process has made one.
    """

    trainer: Trainer
    model: Recommender
    data: InteractionData
    recorder: Recorder
    side_fit: Callable[[Path, dict[str, Any]], Fit]
    init_from: Path | None = None
    keeps_stored_split: bool = False
    refitted_edges: int = 0
    _member_trainers: list[Trainer] = field(default_factory=list)

    @property
    def folder(self) -> Path:
        return self.recorder.folder

    @property
    def has_chosen(self) -> bool:
        """Whether calibration has made the model another than that of its best epoch."""
        return bool(self.model.summary) or any(choices_in(self.model).values())

    @contextmanager
    def in_its_folder(self, resume: bool = False) -> Iterator[None]:
        """Hold the folder while the fit runs. Of several processes, only the first writes."""
        if not self.trainer.is_global_zero:
            yield
            return
        tables = [table.source for table in self.data.tables.values()]
        with (
            locked(self.folder) if resume else claimed(self.folder, self.recorder.config),
            as_private_as([*self.data.sources.values(), *tables], self.folder),
        ):
            try:
                yield
            except BaseException:  # left alone, the other processes would each print a traceback
                for launcher in filter(None, (of.strategy.launcher for of in (self.trainer, *self._member_trainers))):
                    launcher.kill(getattr(signal, "SIGKILL", signal.SIGTERM))
                raise

    @contextmanager
    def divided(self) -> Iterator[bool]:
        """Divide solving and scoring among the processes, and yield whether this one takes part.

        Under a time budget the first works alone, since their clocks would have them choose differently.
        """
        is_shared = self.trainer.world_size > 1 and not budget.is_limited()
        with together(self.trainer.strategy.root_device if is_shared else None):
            yield is_shared or self.trainer.is_global_zero

    def train(self) -> None:
        """Train each member and then the model itself, from where the folder left off, and keep their best epochs."""
        # Without curves, a best.ckpt alone is of a fit that was killed as its first epoch ended.
        has_begun = (self.folder / checkpoint.LAST).exists() or (self.folder / METRICS).exists()
        last = self.folder / checkpoint.LAST if has_begun else None
        self.recorder.watch(self.model)
        self._prepare(last)
        self.model.automatic_calibration = False
        is_blend = self.model.encoder.members() and not self.recorder.last_epoch  # and no refit
        with budget.share(_TRAINING_SHARE / (2 if is_blend else 1)):
            if not has_begun:  # or else the checkpoint holds them
                self._train_members()
            try:
                with stage("" if sys.stderr.isatty() else "Training"):  # a terminal has its bar
                    self.trainer.fit(self.model, datamodule=self.data, ckpt_path=last, weights_only=True)
            except MisconfigurationException as error:
                raise LightrecError(str(error)) from error
        self.model.zero_grad()
        for optimizer in self.trainer.optimizers:  # last.ckpt has its state, and scoring needs the room
            optimizer.state.clear()
        self.model.to(self.trainer.strategy.root_device).eval()

    def calibrate(self) -> None:
        """Choose settings, weights and a reranker on the validation edges."""
        if self.trainer.world_size > 1 and self.model.parts.learns:  # only the first has gone back to the best epoch
            self.model.load_state_dict(self.trainer.strategy.broadcast(self.model.state_dict()))
        start = time.perf_counter()
        with self.divided() as takes_part:
            if takes_part:
                self.model.calibrate(self.data.val_dataloader().users)
        if not self.model.parts.learns:
            self.recorder.clock.train += time.perf_counter() - start
        load_choices(self.model, self.trainer.strategy.broadcast(choices_in(self.model)))

    def save(self) -> None:
        """Make best.ckpt the model as it is now, solved and whole."""
        with self.divided() as takes_part:
            if takes_part:
                self.model.parts.solve()
        is_new = self.trainer.strategy.broadcast(not (self.folder / checkpoint.LAST).exists())
        if is_new:
            with stage("Saving"):
                self.recorder.save_solved(self.trainer)
        if not self.trainer.is_global_zero:
            return
        if not is_new and (self.has_chosen or (self.folder / shards.FOLDER).exists()):
            stored, state = checkpoint.read(self.folder), self.model.state_dict()
            with replacing(self.folder / checkpoint.BEST) as partial:
                write_archive(stored | {"state_dict": state}, partial)
                if not have_same_choices(stored["state_dict"], state):  # as a resume under a time budget may not
                    discard_results(self.folder)
            checkpoint.remove_unused_shards(self.folder)
        for file in (self.folder / MEMBERS).glob("*/*"):
            if file.name != METRICS:
                file.unlink()

    def refit(self) -> None:
        """Fit a new model on the whole log, with all that validation chose, and keep it as refit.ckpt."""
        target, working = self.folder / checkpoint.REFIT, self.folder / REFITTING
        if not target.exists():
            trains = self.model.encoder.trainee() in self.model.encoder.in_use()
            epochs = self.recorder.best_epoch if trains else 1
            log.info("Refitting on the whole log%s.", f" for {counted(epochs, 'epoch')}" if trains else "")
            fresh = self.side_fit(working, {} if trains else {"init_from": None})
            fresh.data.dataset, fresh.recorder.last_epoch = self.data.dataset.whole(), epochs
            if trains and budget.is_limited():  # which may have ended the best epoch early
                fresh.recorder.last_step = int(self.recorder.curves[epochs - 1]["step"])
            fresh.model.repeat(self.model)
            if len(self.data.dataset.events.labels) >= _EVENTS_TO_RELEASE:
                self._release()
            with fresh.in_its_folder(resume=working.exists()), stage("Refitting"):
                fresh.model.bind(fresh.data.dataset)  # while the plugins can still meet the encoder that they train
                fresh.model.encoder.drop_unused()
                fresh.train()
                fresh.save()
            self.refitted_edges = fresh.data.dataset.graph.num_edges
        if self.trainer.is_global_zero:
            if not target.exists():
                (working / checkpoint.BEST).replace(target)
            shutil.rmtree(working, ignore_errors=True)

    def _release(self) -> None:
        """Free the model's tensors and all that was derived from the events. The checkpoint has them."""
        for model in self.model.modules():
            if isinstance(model, ClosedForm):
                model.set_extra_state(None)
        self.model.to("meta")
        self.data.dataset.release()
        release_freed_memory()

    def _prepare(self, last: Path | None) -> None:
        """Settle the split, which a resume or a warm start may change, and copy a warm start's weights."""
        saved = checkpoint.read(last) if last else None  # for its clear refusals, which Lightning's loading lacks
        if saved and (items := saved[checkpoint.KEY]["dataset"]["features"].get("item")):  # whatever is left out today
            self.data.tables["item"] = replace(self.data.tables["item"], names=[of["name"] for of in items["columns"]])
        if saved and self.keeps_stored_split:
            log.info("Carrying on with the split that the run stored. The log is not read again.")
            self.data.dataset = checkpoint.dataset_of(saved)
        elif self.init_from and saved:  # the earlier run may be gone by now
            self.data.dataset = warm_start.without_leaks(self.data.dataset, checkpoint.dataset_of(saved))
        elif self.init_from:
            earlier = checkpoint.restore(checkpoint.serving_file(self.init_from))
            if not earlier.parts.learns:  # a refit drops a trained part that has no weight
                earlier = checkpoint.restore(self.init_from)
            self.data.dataset = warm_start.without_leaks(self.data.dataset, earlier.dataset)
            self.model.bind(self.data.dataset)
            warm_start.copy_weights(earlier.parts, self.model.parts)

    def _train_members(self) -> None:
        members = [inner for inner in self.model.modules() if isinstance(inner, Member)]
        for place, member in enumerate(members, 1):
            self.model.bind(self.data.dataset)
            is_refit = bool(member.chosen)
            if is_refit and member not in self.model.encoder.in_use():
                continue
            log.info("Training the member %s.", member.display_name)
            # What follows must draw the same random numbers whether a member trains now or had finished before.
            with torch.random.fork_rng(devices=[]), member.trainable():
                fit = self._fit_of(member, self.folder / MEMBERS / f"{place}-{member.display_name}")
                if is_refit:
                    fit.recorder.last_epoch = member.chosen["best_epoch"]
                    fit.model.feedback.replayed = member.chosen["feedback"]
                turns = len(members) - place + 1 + self.model.parts.learns
                with fit.in_its_folder(resume=fit.folder.exists()), budget.share(1 / turns):
                    fit.train()
                if not is_refit:
                    fit.calibrate()
                    member.chosen = {"best_epoch": fit.recorder.best_epoch, "feedback": fit.model.feedback.epochs}
            self.model.train()  # the member has left itself and the graph evaluating

    def _fit_of(self, member: Member, folder: Path) -> Fit:
        """Build the fit of one member, which trains that member's own plugins in place."""
        epochs = {"trainer.max_epochs": member.epochs} if member.epochs else {}
        fit = self.side_fit(folder, {"data.batch_size": member.batch_size, "init_from": None, **epochs})
        fit.model = Recommender(**member.recommender_settings(), k=self.model.k, extra_metrics=self.model.extra_metrics)
        fit.model.fallback, fit.data.dataset = self.model.fallback, self.data.dataset
        self._member_trainers.append(fit.trainer)  # the first to train starts the other processes
        return fit
