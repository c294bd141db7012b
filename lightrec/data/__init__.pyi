from .batches import Batch as Batch
from .datamodule import InteractionData as InteractionData
from .dataset import Dataset as Dataset
from .graph import Graph as Graph
from .histories import Histories as Histories
from .ids import Ids as Ids
