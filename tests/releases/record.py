"""Records what the installed lightrec offers and stores, for the tests that hold later releases to it.

python tests/releases/record.py FOLDER
"""

import contextlib
import importlib
import inspect
import io
import json
import random
import re
import shlex
import shutil
import sys
from importlib.metadata import distribution
from pathlib import Path

import yaml

from lightrec.cli import main

SUBPACKAGES = ["serving", "data", "encoders", "scorers", "losses", "samplers", "pacings", "metrics", "ops", "testing"]
MODULES = ["lightrec", *(f"lightrec.{name}" for name in SUBPACKAGES)]
OTHER_NAMES = [
    *("module.Recommender", "plugin.Plugin", "plugin.Progress", "plugin.Default", "ranking.Ranker", "parts.Parts"),
    *("step.Step", "step.Request", "step.Negatives", "embeddings.Embeddings"),
    *("errors.LightrecError", "errors.LightrecWarning"),
]
# As in mkdocs.yml.
NOT_PUBLIC = (
    r"(_(?!_init__)|on_).*|to_state|from_state|with_training|in_float16|dense_transposed|hardness_counts|is_used"
)

TRAINED = "--data.path log.csv --data.batch_size 128 --trainer.max_epochs 2"
WEIGHTED = "--data.weight_column rating --data.min_weight 4"
RUNS = {
    "blend": f"{TRAINED} --model.encoder.main.dim 4 --model.sampler.pool.count 4 --refit true",
    "ngcf": f"--config ngcf {TRAINED} --model.encoder.dim 4 --model.lr_schedule cosine --data.split random",
    "closed-form": "--config ease --data.path log.csv --data.test_path test.csv --data.min_item_edges 8",
    "weights": f"--config mf {TRAINED} --model.encoder.dim 4 --model.optimizer adagrad {WEIGHTED} --refit true "
    "--data.split date --data.validation_from 2024-08-01 --data.test_from 2024-10-15",
    "plugins": f"--config simgcl {TRAINED} --model.encoder.dim 4 --model.scorer MLP --model.scorer.widths [4] "
    "--model.sampler MixGCF",
}
LISTS = {
    "lists.csv": "recommend {} -k 3",
    "lists-from-history.csv": "recommend {} -k 3 --history history.csv",
    "similar.csv": "similar {} -k 3 --item i1 i20",
}


def output(command):
    with contextlib.redirect_stdout(io.TextIOWrapper(io.BytesIO())) as printed, contextlib.suppress(SystemExit):
        assert main(shlex.split(command)) == 0
    printed.seek(0)
    return printed.read()


def parameters(function):
    """As name, kind and default."""
    return [
        [name, of.kind.name, None if of.default is of.empty else repr(of.default)]
        for name, of in inspect.signature(function).parameters.items()
    ]


def public_names():
    """Each with its parameters, if it can be called. A class's members include those inherited within lightrec."""
    modules = map(importlib.import_module, MODULES)
    paths = [f"{module.__name__}.{name}" for module in modules for name in module.__all__]
    names = {}
    for path in [*paths, *(f"lightrec.{name}" for name in OTHER_NAMES)]:
        module, _, name = path.rpartition(".")
        value = getattr(importlib.import_module(module), name)
        names[path] = parameters(value) if inspect.isfunction(value) else None
        for owner in getattr(value, "__mro__", ()):
            for member in vars(owner) if owner.__module__.startswith("lightrec") else ():
                if not re.fullmatch(NOT_PUBLIC, member):
                    found = getattr(value, member)
                    names[f"{path}.{member}"] = parameters(found) if callable(found) else None
    return names


def flags():
    commands = re.findall(r"^    (\w+)", output("--help"), re.MULTILINE)
    found = {name: re.findall(r"^  (-.*?)(?:  |$)", output(f"{name} --help"), re.MULTILINE) for name in commands}
    return {name: sorted(set(re.findall(r"(?:^| )(--?[\w.-]+)", " ".join(lines)))) for name, lines in found.items()}


def surface():
    ours = distribution("lightrec").entry_points
    return {
        "names": public_names(),
        "flags": flags(),
        "config": yaml.safe_load(output("fit --config mf --print_config")),
        "presets": output("plugins").partition("Presets")[2].partition("Each setting")[0].replace(",", " ").split(),
        "plugins": sorted(f"{point.group}:{point.name}" for point in ours),
    }


def write_logs():
    """Three tastes, with repeats, low ratings, and users and items that come late."""
    chance, rows = random.Random(0), []
    for user in range(36):
        for _ in range(chance.randint(2, 22)):
            item = user % 3 * 12 + chance.randrange(12) if chance.random() < 0.8 else chance.randrange(40)
            month = chance.randint(11 if user > 33 else 1, 12)
            rows.append(f"u{user},i{item},2024-{month:02}-{chance.randint(1, 28):02},{chance.randint(1, 6)}\n")
    Path("log.csv").write_text("user,item,date,rating\n" + "".join(rows))
    Path("test.csv").write_text("user,item\n" + "".join(f"u{user},i{user * 7 % 41}\n" for user in range(38)))
    Path("history.csv").write_text("user,item\nnew,i1\nnew,i2\nu4,i30\nu35,i14\nlost,gone\n")


def record_run(name, arguments):
    output(f"fit {arguments} --report false --out {name}")
    Path(expected := f"{name}-expected").mkdir()
    for file, command in LISTS.items():
        Path(expected, file).write_text(output(command.format(name)))
    shutil.copytree(name, "resumed")
    output("fit --resume resumed --trainer.max_epochs 3")
    shutil.move("resumed/metrics.csv", f"{expected}/resumed-metrics.csv")
    Path(expected, "resumed-lists.csv").write_text(output("recommend resumed -k 3"))
    shutil.rmtree("resumed")


if __name__ == "__main__":
    Path(sys.argv[1], "runs").mkdir(parents=True)
    listing = surface()
    listing = {**{f"names/{name}": value for name, value in listing.pop("names").items()}, **listing}
    lines = (f"{json.dumps(key)}: {json.dumps(value)}" for key, value in listing.items())
    Path(sys.argv[1], "surface.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
    with contextlib.chdir(Path(sys.argv[1], "runs")):
        write_logs()
        for run in RUNS.items():
            record_run(*run)
        Path("space.yaml").write_text("model.lr: [0.01, 0.1]\n")
        output(f"tune {RUNS['weights']} --space space.yaml --trials 1 --out search")
        for file in [*Path().rglob("*.yaml"), Path("search/study.log")]:  # so that the folder can move
            file.write_text(file.read_text().replace(f"{Path.cwd()}/", "").replace(str(Path.cwd()), "."))
