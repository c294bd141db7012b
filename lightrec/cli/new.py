"""`lightrec new`."""

import argparse
import importlib.util
import keyword
import re
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from lightrec.errors import require
from lightrec.plugin import registry
from lightrec.support.files import is_free, replacing
from lightrec.training.config.presets import presets


def main(arguments: list[str]) -> None:
    description = "Write the package ./NAME, which holds a small working plugin, its conformance test and a preset."
    parser = argparse.ArgumentParser(prog="lightrec new", description=description)
    add, kinds = parser.add_argument, list(registry.GROUPS)
    add("kind", metavar="KIND", type=lambda text: text.lower().replace("-", "_"), choices=kinds, help=", ".join(kinds))
    add("name", metavar="NAME", help="such as my-loss or MyLoss, whose class is then MyLoss")
    options = parser.parse_args(arguments)
    folder, names = Path(options.name), _names(options.kind, options.name)
    require(is_free(folder), f"{folder} already exists, and is never overwritten. Choose another name.")
    loader = PackageLoader("lightrec", "cli/templates")
    templates = Environment(loader=loader, undefined=StrictUndefined, keep_trailing_newline=True, trim_blocks=True)
    files = {
        "pyproject.toml": "pyproject.toml",
        "{module}/__init__.py": "{kind}.py",
        "{module}/presets/__init__.py": None,
        "{module}/presets/{preset}.yaml": "preset.yaml",
        "tests/test_{module}.py": "test.py",
    }
    with replacing(folder) as partial:
        for path, template in files.items():
            (file := partial / path.format(**names)).parent.mkdir(parents=True, exist_ok=True)
            text = templates.get_template(f"{template.format(**names)}.jinja").render(names) if template else ""
            file.write_text(text, encoding="utf-8")
    data = "--data.name citeulike-t" if options.kind == "feature_encoder" else "--data.name demo"
    print(f"Write your {options.kind.replace('_', ' ')} in {folder / names['module'] / '__init__.py'}. To try it:")
    print(f"  pip install -e ./{folder}\n  pytest {folder}\n  lightrec fit --config {names['preset']} {data}")


def _names(kind: str, given: str) -> dict[str, str]:
    """Spell a name as a class, a module, a package and a preset, none of which may be taken."""
    require(
        re.fullmatch(r"[A-Za-z][A-Za-z0-9]*([-_][A-Za-z0-9]+)*", given),
        f"{given!r} cannot name a package. Use letters, digits and hyphens, as in my-{kind.replace('_', '-')}.",
    )
    words = re.split(r"[-_]|(?<=[a-z0-9])(?=[A-Z])", given)
    name, label = "".join(word[0].upper() + word[1:] for word in words), "_".join(words).lower()
    # A module with the folder's own name would be hidden by that folder, which Python takes for an empty package.
    module, preset = f"lightrec_{label.removeprefix('lightrec_')}", label.replace("_", "-")
    is_taken = keyword.iskeyword(name) or importlib.util.find_spec(module) or preset in presets() or module == given
    is_taken = is_taken or any(entry.name == name for entry in registry.installed())
    require(not is_taken, f"An installed plugin, preset or module has the name {given}. Choose another.")
    return {
        "kind": kind,
        "group": registry.GROUPS[kind],
        "suite": f"{kind.title().replace('_', '')}Suite",
        "name": name,
        "label": label,
        "module": module,
        "path": f"{module}.{name}",
        "package": module.replace("_", "-"),
        "preset": preset,
    }
