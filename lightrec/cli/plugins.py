"""`lightrec plugins`."""

import argparse
import inspect
import json
from typing import Any

from rich.console import Console
from rich.padding import Padding
from rich.text import Text

from lightrec.plugin import registry
from lightrec.plugin.settings import settings_of
from lightrec.training.config.presets import presets


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser(prog="lightrec plugins", description="List the installed plugins and presets.")
    parser.parse_args(arguments)
    console = Console(markup=False, highlight=False)
    for kind, group in registry.GROUPS.items():
        console.print(group.removeprefix("lightrec.").replace("_", " ").capitalize(), style="bold underline")
        for entry in sorted(registry.installed(), key=lambda entry: entry.name):
            if entry.plugin.kind == kind:
                console.print(Text.assemble("  ", (entry.name, "bold"), f" ({entry.package})"))
                console.print(Padding.indent(_details(entry), 4))
        console.print()
    console.print("Presets", style="bold underline")
    console.print(Padding.indent(", ".join(sorted(presets())), 2))
    console.print("\nEach setting is explained by, for example: lightrec fit --model.loss.help BPR")


def _details(entry: registry.Entry) -> str:
    summary = inspect.cleandoc(entry.plugin.__doc__ or "").partition("\n")[0]
    settings = ", ".join(f"{name}={_shown(value)}" for name, value in settings_of(entry.plugin).items())
    return "\n".join(line for line in (summary, settings) if line)


def _shown(default: Any) -> str:
    if hasattr(default, "class_path"):
        return default.class_path.rpartition(".")[2]
    return json.dumps(default, default=str).strip('"')
