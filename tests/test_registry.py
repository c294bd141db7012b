"""Plugins from other packages, and from local files."""

import ast
import importlib
import os
import subprocess
import sys
from pathlib import Path

import pytest

from helpers import ROOT
from lightrec import LightrecError, Recommender, load
from lightrec.plugin import registry
from lightrec.training.config.presets import presets

HINGE = '''
from lightrec import Loss
from lightrec import Step

class {name}(Loss):
    """A plain hinge."""

    def __init__(self, margin: float = 1.0) -> None:
        super().__init__()
        self.margin = margin

    def forward(self, step: Step):
        return (step.negative_scores - step.positive_scores[:, None] + self.margin).relu().mean()
'''
BRIEFLY = "--data.path log.csv --trainer.max_epochs 1"


class Site:
    """A folder on the path, holding packages as pip would leave them."""

    def __init__(self, folder):
        self.folder, self.modules = folder, []

    def install(self, package, name, source=HINGE):
        module = package.replace("-", "_")
        (self.folder / f"{module}.py").write_text(source.format(name=name))
        record = self.folder / f"{module}-1.0.dist-info"
        record.mkdir()
        (record / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {package}\nVersion: 1.0\n")
        (record / "entry_points.txt").write_text(f"[lightrec.losses]\n{name} = {module}:{name}\n")
        self.modules.append(module)
        self.refresh()

    def uninstall_all(self):
        for module in self.modules:
            (self.folder / f"{module}-1.0.dist-info" / "entry_points.txt").write_text("")
            # The parser walks all subclasses in memory, but passes over local ones.
            for value in vars(sys.modules.pop(module, Site)).values():
                if getattr(value, "__module__", None) == module:
                    value.__qualname__ = "gone.<locals>.Gone"
        self.refresh()

    def refresh(self):
        importlib.invalidate_caches()
        registry.installed.cache_clear()
        presets.cache_clear()


@pytest.fixture
def site(tmp_path, monkeypatch, log):
    (folder := tmp_path / "site").mkdir()
    monkeypatch.syspath_prepend(folder)
    yield (site := Site(folder))
    site.uninstall_all()


def test_an_installed_class_works_in_flags_help_the_list_and_a_checkpoint(lightrec, site):
    site.install("my-losses", "MyLoss")
    assert "my_losses.MyLoss" in lightrec("fit --help").out
    assert "--model.loss.margin" in lightrec("fit --model.loss.help MyLoss").out.replace("init_args.", "")
    assert "MyLoss (my-losses) A plain hinge. margin=1.0" in " ".join(lightrec("plugins").out.split())
    assert "Did you mean MyLoss?" in lightrec.refusal("fit --model.loss MyLos")
    closing = lightrec(f"fit --config mf {BRIEFLY} --model.loss MyLoss --model.loss.margin 0.5 --out run").out
    assert Recommender.load_from_checkpoint("run").loss.margin == 0.5
    assert "Parts: encoder MF, scorer Dot, loss MyLoss, sampler Uniform." in closing

    site.uninstall_all()
    assert len(lightrec("recommend run --user u1").rows) == 10  # only training needs a loss
    lightrec("report run")
    assert "Loss: MyLoss" in Path("run/report.html").read_text(encoding="utf-8")
    with pytest.raises(LightrecError, match=r"the loss MyLoss, which is missing\. Install the package my-losses"):
        Recommender.load_from_checkpoint("run")


@pytest.mark.parametrize("source", ["import not_installed", "raise SystemExit", "{name} = print", "def ("])
def test_a_broken_plugin_gives_one_warning_and_breaks_nothing_else(lightrec, site, source):
    site.install("my-broken", "Broken", source)
    assert lightrec(f"fit {BRIEFLY}").err.count("The loss Broken of the package my-broken is broken") == 1


def test_a_name_clash_names_both_packages(lightrec, site):
    site.install("my-rival", "BPR")
    message = lightrec.refusal(f"fit {BRIEFLY} --model.loss BPR")
    assert "lightrec.losses.BPR (package lightrec)" in message and "my_rival.BPR (package my-rival)" in message
    lightrec.fit(f"--config lightgcn {BRIEFLY}", out="preset")
    lightrec.fit(f"--config lightgcn {BRIEFLY} --model.loss my_rival.BPR", out="rival")
    losses = [type(Recommender.load_from_checkpoint(run).loss).__module__ for run in ("preset", "rival")]
    assert losses == ["lightrec.losses.bpr", "my_rival"]


def test_a_new_process_rebuilds_a_local_class_with_its_settings(lightrec, log):
    Path("my_local.py").write_text("from lightrec.encoders import LightGCN\nclass Mine(LightGCN): pass\n")
    importlib.invalidate_caches()
    encoder = "--model.encoder my_local.Mine --model.encoder.dim 12 --model.encoder.layers 1"
    lightrec.fit(f"{BRIEFLY} {encoder}")
    rebuilt = Recommender.load_from_checkpoint("run").encoder
    assert (type(rebuilt).__name__, rebuilt.dim, rebuilt.layers) == ("Mine", 12, 1)

    def recommend(**environment):
        command = [Path(sys.executable).with_name("lightrec"), "recommend", "run"]
        return subprocess.run(command, env={**os.environ, **environment}, capture_output=True, text=True)

    assert recommend(PYTHONPATH=".").stdout == load("run").recommend().write_csv()
    assert "If you trust that code, put its folder on PYTHONPATH" in recommend(PYTHONPATH="").stderr


@pytest.mark.parametrize("source", sorted(ROOT.glob("plugins/*/lightrec_*/*.py")), ids=lambda path: path.parent.name)
def test_the_plugin_packages_use_public_names_only(source):
    for node in ast.walk(ast.parse(source.read_text())):
        if isinstance(node, ast.ImportFrom) and node.module.split(".")[0] == "lightrec":
            assert {alias.name for alias in node.names} <= set(importlib.import_module(node.module).__all__)
        if isinstance(node, ast.Attribute) and node.attr.startswith("_") and not node.attr.endswith("__"):
            assert f"def {node.attr}(" in source.read_text()
