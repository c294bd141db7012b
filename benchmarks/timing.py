"""What the speed benchmarks share."""

import functools
import inspect
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any
from unittest import mock

from lightning.pytorch.callbacks import LambdaCallback
from torch.optim import Adam

from lightrec.ops.allocator import keep_freed_memory
from lightrec.support.messages import plain_messages
from lightrec.training.building import FitCLI, build

Timer = Callable[[], float]


@contextmanager
def quiet_fit(arguments: list[str]) -> Iterator[FitCLI]:
    """What these `lightrec fit` arguments describe, with a run folder that is thrown away."""
    with tempfile.TemporaryDirectory() as folder, plain_messages(notes=False):
        keep_freed_memory()  # as the command does
        yield build([*arguments, "--trainer.enable_progress_bar=false", f"--out={folder}"])


def lightrec_step(arguments: list[str], steps: int) -> Timer:
    """A timer of whole training steps, Lightning and batching included. One more step warms up, as for the peers."""

    def seconds_per_step() -> float:
        ends = []
        with quiet_fit([*arguments, f"--trainer.max_steps={steps + 1}"]) as cli:
            cli.trainer.callbacks.append(LambdaCallback(on_train_batch_end=lambda *_: ends.append(time.perf_counter())))
            cli.trainer.fit(cli.model, datamodule=cli.datamodule)
        return (ends[steps] - ends[0]) / steps

    return seconds_per_step


def lightning_share(arguments: list[str], steps: int) -> float:
    """The share of a step that is not the forward pass, the backward pass or Adam. It includes the batching."""
    spans, home_of_adam = [], inspect.getmodule(Adam)

    def watched(work: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(work)
        def timed_work(*args: Any, **kwargs: Any) -> Any:
            start = time.perf_counter()
            result = work(*args, **kwargs)
            spans.append(time.perf_counter() - start)
            return result

        return timed_work

    with quiet_fit([*arguments, f"--trainer.max_steps={steps}"]) as cli:
        cli.model.training_step, cli.model.backward = watched(cli.model.training_step), watched(cli.model.backward)
        with mock.patch.object(home_of_adam, "adam", watched(home_of_adam.adam)):
            cli.trainer.fit(cli.model, datamodule=cli.datamodule)
    assert len(spans) == 3 * steps
    return 1 - sum(spans) / cli.fit.recorder.clock.train


def timed(work: Callable[[], object], times: int = 1) -> float:
    start = time.perf_counter()
    for _ in range(times):
        work()
    return (time.perf_counter() - start) / times


def medians(timers: dict[str, Timer], rounds: int) -> dict[str, float]:
    """The timers take turns, so that a machine's drift falls on all alike."""
    times = [{name: timer() for name, timer in timers.items()} for _ in range(rounds)]
    return {name: statistics.median(turn[name] for turn in times) for name in timers}
