"""One whole fit: train, take the best epoch, score it once on the test edges, and write the results."""

import json
from contextlib import nullcontext
from typing import Any

from lightning.pytorch import Trainer

from lightrec import checkpoint
from lightrec.data import InteractionData
from lightrec.errors import require
from lightrec.files import write_text
from lightrec.metrics.evaluation import evaluate
from lightrec.module import Recommender
from lightrec.ranking import Ranker, popularity
from lightrec.tracking.folder import RESULTS, claimed, has_checkpoints
from lightrec.tracking.recorder import Recorder


def fit(
    trainer: Trainer, model: Recommender, data: InteractionData, recorder: Recorder, resume: bool = False
) -> dict[str, Any]:
    """Returns what it wrote to results.json. The trainer's callbacks must hold `recorder` and its clock."""
    # A fit that was killed within its first epoch has only its config, and starts again.
    last = recorder.folder / checkpoint.LAST if resume and has_checkpoints(recorder.folder) else None
    if last:
        checkpoint.read(last)  # for its clear refusals, which Lightning's own loading lacks
    with nullcontext() if resume else claimed(recorder.folder, recorder.config):
        trainer.fit(model, datamodule=data, ckpt_path=last, weights_only=True)
    require(recorder.curves, "No epoch was trained. Set --trainer.max_epochs to 1 or more.")
    model.load_state_dict(checkpoint.read(recorder.folder)["state_dict"])
    model.to(trainer.strategy.root_device).eval()

    def figures(ranker: Ranker) -> dict[str, dict[str, float]]:
        return {part: evaluate(ranker, data.dataset, part, model.k) for part in ("validation", "test")}

    results: dict[str, Any] = {
        "format_version": checkpoint.FORMAT_VERSION,
        "data": data.dataset.counts(),
        "epochs": {"best": recorder.best_epoch, "trained": len(recorder.curves)},
        **figures(model.parts.ranker()),
        "popular": figures(popularity(data.dataset.graph)),
        "seconds": recorder.clock.state_dict(),
    }
    write_text(recorder.folder / RESULTS, json.dumps(results, indent=2) + "\n")
    return results
