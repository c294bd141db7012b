"""What the speed benchmarks share."""

import statistics
import tempfile
from collections.abc import Callable

from lightrec.cli.building import build
from lightrec.cli.messages import plain_messages


def lightrec_step(arguments: list[str], steps: int) -> Callable[[], float]:
    """A timer of whole training steps, Lightning and batching included, for these `lightrec fit` arguments."""

    def seconds_per_step() -> float:
        limits = [f"--trainer.max_steps={steps}", "--trainer.enable_progress_bar=false"]
        with tempfile.TemporaryDirectory() as folder, plain_messages(notes=False):
            cli = build([*arguments, *limits, f"--out={folder}"])
            cli.trainer.fit(cli.model, datamodule=cli.datamodule)
        return cli.fit.recorder.clock.train / steps

    return seconds_per_step


def medians(timers: dict[str, Callable[[], float]], rounds: int) -> dict[str, float]:
    """The timers take turns, so that a machine's drift falls on all alike."""
    times = [{name: timer() for name, timer in timers.items()} for _ in range(rounds)]
    return {name: statistics.median(turn[name] for turn in times) for name in timers}
