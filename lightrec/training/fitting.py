"""One whole fit: train, take the best epoch, score it once on the test edges, and write the results."""

from __future__ import annotations

import json
import logging
import shutil
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from lightning.pytorch import Trainer
from lightning.pytorch.utilities.exceptions import MisconfigurationException

from lightrec.data.datamodule import InteractionData
from lightrec.encoders.base import Choice
from lightrec.errors import LightrecError, counted
from lightrec.metrics.evaluation import evaluate
from lightrec.module import Recommender
from lightrec.report.results import HeldOutResults
from lightrec.storage import checkpoint, shards
from lightrec.storage.flat import flat_config, flat_results
from lightrec.storage.folder import METRICS, RESULTS, claimed
from lightrec.support.files import locked, replacing, write_text
from lightrec.training import warm_start
from lightrec.training.recorder import Recorder

log = logging.getLogger(__name__)


@dataclass
class Fit:
    """The trainer's callbacks must hold `recorder` and its clock."""

    trainer: Trainer
    model: Recommender
    data: InteractionData
    recorder: Recorder
    init_from: Path | None = None
    keeps_stored_split: bool = False  # on a resume, in place of reading the log again

    def in_its_folder(self, resume: bool = False) -> AbstractContextManager[None]:
        """Surrounds all that the fit does. Of several processes, only the first writes."""
        if not self.trainer.is_global_zero:
            return nullcontext()
        return locked(self.recorder.folder) if resume else claimed(self.recorder.folder, self.recorder.config)

    def train(self) -> None:
        """From the folder's last epoch, if it has one. Leaves the model at its best epoch, and scores no test edge."""
        folder = self.recorder.folder
        # Without curves, a best.ckpt alone is of a fit that was killed as its first epoch ended.
        has_begun = (folder / checkpoint.LAST).exists() or (folder / METRICS).exists()
        last = folder / checkpoint.LAST if has_begun else None
        saved = checkpoint.read(last) if last else None  # for its clear refusals, which Lightning's loading lacks
        if saved and self.keeps_stored_split:
            log.info("Carrying on with the split that the run stored. The log is not read again.")
            self.data.dataset = checkpoint.dataset_of(saved)
        elif self.init_from and saved:  # the earlier run may be gone by now
            self.data.dataset = warm_start.without_leaks(self.data.dataset, checkpoint.dataset_of(saved))
        elif self.init_from:
            takes_refit = self.data.dataset.protocol > 1  # which changes the split
            self._start_from(
                checkpoint.restore(checkpoint.serving_file(self.init_from) if takes_refit else self.init_from)
            )
        del saved
        try:
            self.trainer.fit(self.model, datamodule=self.data, ckpt_path=last, weights_only=True)
        except MisconfigurationException as error:
            raise LightrecError(str(error)) from error
        self.model.zero_grad()
        for optimizer in self.trainer.optimizers:  # last.ckpt has its state, and scoring needs the room
            optimizer.state.clear()
        self.model.to(self.trainer.strategy.root_device).eval()
        if self.trainer.is_global_zero and (self.model.choice or (folder / shards.FOLDER).exists()):
            with replacing(folder / checkpoint.BEST) as partial:
                checkpoint.write(checkpoint.read(folder) | {"state_dict": self.model.state_dict()}, partial)
            checkpoint.remove_unused_shards(folder)

    @cached_property
    def validated(self) -> dict[str, Any]:
        """Once trained, the results but for the test's. The kept model may be one that no epoch validated."""
        summary = self.recorder.summary()
        if self.model.choice or self.recorder.keeps_last:
            model = self.model
            summary["validation"] = evaluate(
                model.parts.ranker(), self.data.dataset, "validation", model.k, model.extra_metrics
            )
        return summary

    def score(self) -> HeldOutResults:
        return HeldOutResults(self.model.parts.ranker(), self.data.dataset, self.model.k, self.model.extra_metrics)

    def record(self, held_out: HeldOutResults, **extras: Any) -> dict[str, Any]:
        """Write results.json, tell Lightning's loggers, and return the results."""
        recorder = self.recorder
        results = {
            "format_version": checkpoint.FORMAT_VERSION,
            "protocol": self.data.dataset.protocol,
            "data": self.data.dataset.counts(),
            **recorder.summary(),
            **held_out.metrics(),
            **_choice_entries(self.model.choice),
            **self._sample_entry(),
            **extras,
        }
        write_text(recorder.folder / RESULTS, json.dumps(results, indent=2) + "\n")
        for logger in self.trainer.loggers:
            logger.log_hyperparams(flat_config(recorder.config))
            logger.log_metrics(flat_results({"test": results["test"]}), self.trainer.global_step)
            logger.save()
        return results

    def refit(self, fresh: Fit) -> None:
        """Train `fresh`, which has a folder of its own, on the whole log as validation chose, and keep its weights."""
        target, working = self.recorder.folder / checkpoint.REFIT, fresh.recorder.folder
        if not target.exists():
            trains = self.model.parts.learns and self.model.encoder._ranks_by_its_weights
            epochs = self.recorder.best_epoch if trains else 1
            log.info("Refitting on the whole log%s.", f" for {counted(epochs, 'epoch')}" if trains else "")
            fresh.data.dataset, fresh.recorder.last_epoch = self.data.dataset.whole(), epochs
            fresh.model._replay(self.model)
            fresh.keeps_stored_split = False
            with fresh.in_its_folder(resume=working.exists()):
                fresh.train()
        if self.trainer.is_global_zero:
            if not target.exists():
                (working / checkpoint.BEST).replace(target)
            shutil.rmtree(working, ignore_errors=True)

    def score_refit(self) -> dict[str, Any]:
        """Its entry in the results. Only a given test file is left to score it on."""
        saved = checkpoint.restore(self.recorder.folder / checkpoint.REFIT)
        test = evaluate(saved.parts.ranker(), saved.dataset, "test", self.model.k, self.model.extra_metrics)
        return {"train": saved.dataset.graph.num_edges, "test": test}

    def _sample_entry(self) -> dict[str, int]:
        """Scores in `choice` differ from the headline's if only some of the validation users chose."""
        sample, everyone = len(self.data.val_dataloader().users), self.data.dataset.edges["validation"][0].unique()
        return {"choice_sample": sample} if self.model.choice and sample < len(everyone) else {}

    def _start_from(self, earlier: checkpoint.Saved) -> None:
        self.data.dataset = warm_start.without_leaks(self.data.dataset, earlier.dataset)
        self.model.bind(self.data.dataset)
        warm_start.copy_weights(earlier.parts, self.model.parts)


def _choice_entries(choice: Choice) -> dict[str, Choice]:
    """Programs read a weight from every row of an ensemble's `choice`, so what its members chose stands apart."""
    is_ensemble = all("weight" in values or "/" in row for row, values in choice.items())
    nested = {row: values for row, values in choice.items() if is_ensemble and "/" in row}
    own = {row: values for row, values in choice.items() if row not in nested}
    return {key: rows for key, rows in {"choice": own, "choice_of_parts": nested}.items() if rows}
