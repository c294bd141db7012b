"""`lightrec fit`."""

from contextlib import nullcontext

from lightrec.cli.stopping import resumable
from lightrec.ops.allocator import keep_freed_memory
from lightrec.training.config.building import build
from lightrec.training.pipeline import run_fit


def main(arguments: list[str]) -> None:
    keep_freed_memory()
    cli = build(arguments)
    with resumable("fit", cli.fit.recorder.folder) if cli.trainer.is_global_zero else nullcontext():
        run_fit(cli)
