"""One whole fit: train, take the best epoch, score it once on the test edges, and write the results."""

from __future__ import annotations

import json
import logging
import shutil
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lightning.pytorch import Trainer
from lightning.pytorch.utilities.exceptions import MisconfigurationException

from lightrec import checkpoint
from lightrec.data import Dataset, InteractionData
from lightrec.errors import LightrecError, counted, require
from lightrec.files import write_text
from lightrec.metrics.evaluation import evaluate
from lightrec.module import Recommender
from lightrec.tracking import warm_start
from lightrec.tracking.findings import Findings
from lightrec.tracking.flat import flat_config, flat_results
from lightrec.tracking.folder import RESULTS, claimed, has_checkpoints
from lightrec.tracking.recorder import Recorder

log = logging.getLogger(__name__)


@dataclass
class Fit:
    """The trainer's callbacks must hold `recorder` and its clock."""

    trainer: Trainer
    model: Recommender
    data: InteractionData
    recorder: Recorder
    init_from: Path | None = None

    def train(self, resume: bool = False) -> None:
        """Leaves the model at its best epoch. No test edge is scored."""
        folder = self.recorder.folder
        # A fit that was killed within its first epoch has only its config, and starts again.
        last = folder / checkpoint.LAST if resume and has_checkpoints(folder) else None
        saved = checkpoint.read(last) if last else None  # for its clear refusals, which Lightning's loading lacks
        with nullcontext() if resume else claimed(folder, self.recorder.config):
            if self.init_from and saved:  # the earlier run may be gone by now
                earlier = Dataset.from_state(saved[checkpoint.KEY]["dataset"])
                self.data.dataset = warm_start.without_leaks(self.data.dataset, earlier)
            elif self.init_from:
                self._start_from(checkpoint.restore(self.init_from))
            del saved
            try:
                self.trainer.fit(self.model, datamodule=self.data, ckpt_path=last, weights_only=True)
            except MisconfigurationException as error:
                raise LightrecError(str(error)) from error
        require(self.recorder.curves, "No epoch was trained. Set --trainer.max_epochs to 1 or more.")
        self.recorder.save_config()  # a resume may have had no epoch left
        self.model.load_state_dict(checkpoint.read(folder)["state_dict"])
        self.model.to(self.trainer.strategy.root_device).eval()

    def score(self) -> Findings:
        return Findings(self.model.parts.ranker(), self.data.dataset, self.model.k)

    def record(self, findings: Findings, **extras: Any) -> dict[str, Any]:
        """Write results.json, tell Lightning's loggers, and return the results."""
        recorder = self.recorder
        results = {
            "format_version": checkpoint.FORMAT_VERSION,
            "data": self.data.dataset.counts(),
            **recorder.summary(),
            **findings.figures(),
            **extras,
        }
        write_text(recorder.folder / RESULTS, json.dumps(results, indent=2) + "\n")
        for logger in self.trainer.loggers:
            logger.log_hyperparams(flat_config(recorder.config))
            logger.log_metrics(flat_results({"test": results["test"]}), self.trainer.global_step)
            logger.save()
        return results

    def refit(self, fresh: Fit) -> dict[str, Any]:
        """Train `fresh`, which has a folder of its own, on the whole log for the chosen epochs, and keep its weights.

        Returns its entry in the results. Only a given test file is left to score it on.
        """
        target, working = self.recorder.folder / checkpoint.REFIT, fresh.recorder.folder
        if not target.exists():
            log.info("Refitting on the whole log for %s.", counted(self.recorder.best_epoch, "epoch"))
            fresh.data.dataset, fresh.recorder.last_epoch = self.data.dataset.whole(), self.recorder.best_epoch
            fresh.train(resume=working.exists())
            (working / checkpoint.BEST).replace(target)
        shutil.rmtree(working, ignore_errors=True)
        saved = checkpoint.restore(target)
        test = evaluate(saved.parts.ranker(), saved.dataset, "test", self.model.k)
        return {"train": saved.dataset.graph.num_edges, "test": test}

    def _start_from(self, earlier: checkpoint.Saved) -> None:
        self.data.dataset = warm_start.without_leaks(self.data.dataset, earlier.dataset)
        self.model.bind(self.data.dataset)
        warm_start.copy_weights(earlier.parts, self.model.parts)
