"""`lightrec update`."""

import argparse
import shlex
from contextlib import suppress
from pathlib import Path

import yaml

from lightrec.training.update import write_update


def main(arguments: list[str]) -> None:
    description = "Fold new events into a run, and save that as a new run. Events that it has already count once."
    parser = argparse.ArgumentParser(prog="lightrec update", description=description, allow_abbrev=False)
    parser.add_argument("run", type=Path, metavar="RUN", help="a run folder, which is left as it is")
    parser.add_argument(
        "events",
        metavar="NEW_EVENTS",
        help="a file, folder, glob or database's URL, or those by type, as in '{view: a.csv, purchase: b.csv}'",
    )
    parser.add_argument("--out", type=Path, metavar="NEW_RUN", help="the new run's folder (default: one in runs/)")
    parser.add_argument("--query", metavar="SQL", help="with a URL, the SELECT that gives them (default: the run's)")
    options = parser.parse_args(arguments)
    out = write_update(options.run, _by_type(options.events), options.out, options.query)
    print(f"Saved in {out}. Next: lightrec recommend {shlex.quote(str(out))}")


def _by_type(events: str) -> str | dict[str, str]:
    """Return the paths by type that an argument spells, or else the argument itself."""
    with suppress(yaml.YAMLError):
        if events.startswith("{") and isinstance(paths := yaml.load(events, yaml.BaseLoader), dict):
            return paths if all(isinstance(path, str) and path for path in paths.values()) else events
    return events
