"""Signals: what a reranker is told about each user and candidate, besides the models' scores."""

from lightrec.signals.base import Signal
from lightrec.signals.due import Due
from lightrec.signals.history import HistoryLength, OwnRecord
from lightrec.signals.items import ItemTrend, RebuyRate
from lightrec.signals.types import Conversion, Touches, Walks
from lightrec.signals.usual import signals_for as signals_for

__all__ = ["Conversion", "Due", "HistoryLength", "ItemTrend", "OwnRecord", "RebuyRate", "Signal", "Touches", "Walks"]
