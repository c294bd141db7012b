"""The signals that a reranker gets unless others are named."""

from collections.abc import Sequence

from torch import nn

from lightrec.errors import require
from lightrec.signals.base import Signal
from lightrec.signals.due import Due
from lightrec.signals.history import HistoryLength, OwnRecord
from lightrec.signals.items import ItemTrend, RebuyRate

USUAL_SIGNALS = (ItemTrend, HistoryLength, RebuyRate, OwnRecord, Due)


def signals_for(reranker: nn.Module | None, signals: Sequence[Signal] | None) -> nn.ModuleList:
    """Return the given signals, or else the usual ones. Without a reranker there are none."""
    if reranker is not None:
        return nn.ModuleList([kind() for kind in USUAL_SIGNALS] if signals is None else signals)
    for kind in map(type, signals or ()):
        is_built_in = kind.__module__.startswith(f"{__package__}.")  # and so may be there without having been asked for
        require(is_built_in, f"Only a reranker reads the signal {kind.__name__}. Add --model.reranker MLP.")
    return nn.ModuleList()
