"""The `lightrec` command. Each subcommand is imported only when called, so that help comes at once."""

import argparse
import gc
import importlib
import os
import re
import sys
from collections.abc import Sequence
from types import ModuleType

from lightrec.cli.stopping import Stopped, stoppable
from lightrec.errors import LightrecError, is_from_plugin
from lightrec.support.budget import command_started
from lightrec.support.extras import require_extra
from lightrec.support.messages import error, passwords_hidden, plain_messages

_COMMANDS = {
    "fit": "train a model on an interaction log, and save the run",
    "update": "fold new events into a saved run, and save that as a new one",
    "validate": "score a saved run on its validation edges",
    "test": "score a saved run on its test edges, or on later events",
    "recommend": "write each user's top items from a saved run",
    "similar": "write the items most like a given one",
    "rerank": "put a page's own candidates in a user's order",
    "audience": "write the users who are likeliest to take an item",
    "serve": "answer requests for lists over HTTP",
    "export": "write a run's vectors, or else its lists, for another system",
    "compare": "test whether runs on one split really differ",
    "backtest": "replay the last periods, and report what the lists would have foreseen",
    "table": "fit models by data sets by seeds, and write a paper's table",
    "tune": "search for the best settings, on validation edges",
    "report": "write a run's report.html again, with titles if you like",
    "dashboard": "save a ready workspace in a W&B project",
    "new": "write a plugin package to start from, with its test and a preset",
    "plugins": "list the installed plugins of every kind, and the presets",
}
_EXTRAS = {"table": "experiments", "tune": "experiments", "dashboard": "dashboard"}


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status."""
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    with passwords_hidden(arguments):
        return _run(arguments)


def _run(arguments: list[str]) -> int:
    try:
        with stoppable(), plain_messages(), command_started():
            command = _parser().parse_args(arguments[:1] or ["--help"]).command
            if command in _EXTRAS:
                require_extra(_EXTRAS[command], f"`lightrec {command}`")
            _imported(f"lightrec.cli.{command}").main(arguments[1:])
            sys.stdout.flush()
    except BrokenPipeError:  # as in `lightrec recommend RUN | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (LightrecError, OSError, UnicodeError) as fault:
        if is_from_plugin(fault):
            raise
        error(str(fault))
        return 1
    except (MemoryError, RuntimeError) as fault:
        if not isinstance(fault, MemoryError) and not re.search("can't allocate memory|out of memory", str(fault)):
            raise
        error(f"Memory ran out. Allow more, or lower the model's size or a trained one's data.batch_size. ({fault})")
        return 1
    except Stopped as stop:
        return stop.status
    return 0


def _imported(name: str) -> ModuleType:
    """Import a module unseen by the garbage collector, which would spend two seconds on the libraries' objects."""
    is_new = name not in sys.modules
    gc.disable()
    try:
        return importlib.import_module(name)
    finally:
        if is_new:
            gc.freeze()
        gc.enable()


def _parser() -> argparse.ArgumentParser:
    from importlib.metadata import version  # slow enough for a Ctrl-C to fall within

    parser = argparse.ArgumentParser(
        prog="lightrec",
        description="Learn from a user-item log which items each user will want next.",
        epilog="To try it: lightrec fit --config demo",
    )
    parser.add_argument("--version", action="version", version=f"lightrec {version('lightrec')}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, summary in _COMMANDS.items():
        commands.add_parser(name, help=summary)
    return parser
