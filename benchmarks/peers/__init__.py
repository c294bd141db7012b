"""Other libraries' models, behind one interface: `train(steps)` and `evaluate()` give seconds."""

import json
import subprocess
import venv
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor

from lightrec.data import Dataset

_HERE = Path(__file__).parent


class Peer(Protocol):
    def train(self, steps: int) -> float: ...


class Isolated:
    """A class of worker.py, running in the environment under `folder`, which is made on first use."""

    def __init__(self, name: str, dataset: Dataset, folder: Path, **settings: Any) -> None:
        self.folder = folder.absolute()
        python = _environment(self.folder / "environment")
        np.savez(self.folder / "edges.npz", **{part: edges.numpy() for part, edges in dataset.edges.items()})
        shape = [len(dataset.users), len(dataset.items)]
        command = [python, _HERE / "worker.py", name, json.dumps({"shape": shape, **settings})]
        self.process = subprocess.Popen(
            command, cwd=self.folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1
        )
        self.process.stdout.readline()  # it has read the edges

    def train(self, steps: int) -> float:
        return self._call("train", steps)

    def evaluate(self) -> float:
        return self._call("evaluate")

    def lists(self, log: Path, steps: int) -> tuple[float, Tensor]:
        return self._call("lists", str(log), steps), torch.from_numpy(np.load(self.folder / "lists.npy")).long()

    def _call(self, *request: Any) -> float:
        print(json.dumps(request), file=self.process.stdin)
        return float(self.process.stdout.readline())


def _environment(folder: Path) -> Path:
    python, installed = folder / "bin/python", folder / "installed"
    if not installed.exists():
        venv.create(folder, with_pip=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", "-r", _HERE / "requirements.txt"], check=True)
        installed.touch()
    return python
