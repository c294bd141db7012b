"""From files to interactions, a split, the training graph and batches."""

from lightrec.data.batches import Batch
from lightrec.data.datamodule import InteractionData
from lightrec.data.dataset import Dataset
from lightrec.data.graph import Graph
from lightrec.data.ids import Ids

__all__ = ["Batch", "Dataset", "Graph", "Ids", "InteractionData"]
