"""What few users need is in an extra, whose absence gives one line."""

import subprocess
import sys
import tomllib

import pytest

from helpers import ROOT

HIDDEN = ["optuna", "tabulate", "wandb_workspaces", "pooch", "xlsxwriter", "fastapi", "sentence_transformers"]
HIDDEN += ["psycopg", "sqlalchemy"]
WITHOUT_EXTRAS = f"""
import sys
sys.modules.update(dict.fromkeys({HIDDEN}))
from lightrec.cli import main
sys.exit(max(main(command.split()) for command in sys.argv[1:]))
"""


def test_there_are_at_most_20_required_packages():
    assert len(tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]) <= 20


def test_the_usual_commands_need_no_extra(log):
    fits = [f"fit --data.path log.csv --trainer.max_epochs 1 --out {run}" for run in ("a", "b --report false")]
    subprocess.run([sys.executable, "-c", WITHOUT_EXTRAS, *fits, "compare a b", "recommend a", "test a"], check=True)


@pytest.mark.parametrize(
    ("command", "module", "extra"),
    [
        ("tune", "optuna", "experiments"),
        ("table", "tabulate", "experiments"),
        ("compare run run --format latex", "tabulate", "experiments"),
        ("dashboard", "wandb_workspaces", "dashboard"),
        ("recommend run --output lists.xlsx", "xlsxwriter", "excel"),
        ("serve run", "fastapi", "serve"),
    ],
)
def test_a_command_names_the_extra_that_it_lacks(lightrec, log, monkeypatch, command, module, extra):
    lightrec.fit("--config popular --data.path log.csv")
    monkeypatch.setitem(sys.modules, module, None)
    assert lightrec.refusal(command).endswith(f"pip install 'lightrec[{extra}]'")
