"""`lightrec dashboard`."""

import argparse

import wandb

from lightrec.errors import LightrecError
from lightrec.tracking.dashboard import saved, title_of, workspace
from lightrec.tracking.wandb_log import require_login


def main(arguments: list[str]) -> None:
    description = "Save a workspace with sections for quality, negatives, speed and sweeps in a W&B project."
    parser = argparse.ArgumentParser(prog="lightrec dashboard", description=description, allow_abbrev=False)
    parser.add_argument("--entity", help="your W&B user name or team (default: your default one)")
    parser.add_argument("--project", default="lightrec", help="a project with runs in it (default: lightrec)")
    parser.add_argument("-k", type=int, default=20, help="the list length to plot, one of model.k (default: 20)")
    parser.add_argument("--dry-run", action="store_true", help="list the panels, and save nothing")
    options = parser.parse_args(arguments)
    if options.dry_run:
        for section in workspace(options.entity or "you", options.project, options.k).sections:
            print(section.name, *map(title_of, section.panels), sep="\n  ")
        return
    require_login("Saving a dashboard needs the server, so W&B must not be offline.")
    try:
        print(saved(workspace(options.entity or wandb.Api().default_entity or "", options.project, options.k)).url)
    except Exception as error:  # the client's failures have no common class
        raise LightrecError(f"W&B did not save the dashboard. Does the project exist? {error}") from error
