"""`lightrec fit`."""

from contextlib import nullcontext, suppress

from lightrec.cli.stopping import Stopped, resumable
from lightrec.ops.allocator import keep_freed_memory
from lightrec.tracking.wandb_log import in_sweep
from lightrec.training.building import build
from lightrec.training.stages import run_fit


def main(arguments: list[str]) -> None:
    keep_freed_memory()
    cli = build(arguments)
    with (
        suppress(Stopped) if in_sweep() else nullcontext(),
        resumable("fit", cli.fit.folder) if cli.trainer.is_global_zero else nullcontext(),
    ):
        run_fit(cli)
