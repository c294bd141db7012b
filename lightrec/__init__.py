"""Graph recommenders on PyTorch Lightning.

Names are imported on first use, so that `lightrec --help` need not wait for torch.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from lightrec.data import Graph as Graph
    from lightrec.data import InteractionData as InteractionData
    from lightrec.embeddings import Embeddings as Embeddings
    from lightrec.encoders import Encoder as Encoder
    from lightrec.encoders import TableEncoder as TableEncoder
    from lightrec.errors import LightrecError as LightrecError
    from lightrec.errors import LightrecWarning as LightrecWarning
    from lightrec.losses import CosineLoss as CosineLoss
    from lightrec.losses import Loss as Loss
    from lightrec.metrics import RecallAtK as RecallAtK
    from lightrec.module import Recommender as Recommender
    from lightrec.pacings import Pacing as Pacing
    from lightrec.parts import Parts as Parts
    from lightrec.plugin import Default as Default
    from lightrec.plugin import Progress as Progress
    from lightrec.ranking import Ranker as Ranker
    from lightrec.samplers import Miner as Miner
    from lightrec.samplers import Sampler as Sampler
    from lightrec.scorers import Scorer as Scorer
    from lightrec.serving import compare as compare
    from lightrec.serving import load as load
    from lightrec.step import Negatives as Negatives
    from lightrec.step import Request as Request
    from lightrec.step import Step as Step

_EXPORTS = {
    "data": ("Graph", "InteractionData"),
    "embeddings": ("Embeddings",),
    "encoders": ("Encoder", "TableEncoder"),
    "errors": ("LightrecError", "LightrecWarning"),
    "losses": ("CosineLoss", "Loss"),
    "metrics": ("RecallAtK",),
    "module": ("Recommender",),
    "pacings": ("Pacing",),
    "parts": ("Parts",),
    "plugin": ("Default", "Progress"),
    "ranking": ("Ranker",),
    "samplers": ("Miner", "Sampler"),
    "scorers": ("Scorer",),
    "serving": ("compare", "load"),
    "step": ("Negatives", "Request", "Step"),
}
_HOMES = {name: module for module, names in _EXPORTS.items() for name in names}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'lightrec' has no attribute {name!r}")
    return getattr(importlib.import_module(f"lightrec.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
