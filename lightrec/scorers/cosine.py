import torch.nn.functional as F
from torch import Tensor

from lightrec.embeddings import Embeddings
from lightrec.errors import require
from lightrec.ops.elementwise import unit
from lightrec.ranking.rankers import DotRanker, Ranker
from lightrec.scorers.base import Scorer


class Cosine(Scorer):
    """The cosine of the angle between the vectors, from -1 to 1."""

    is_cosine = True
    _shortcuts = ("matrix", "lookup", "ranker")

    def forward(self, users: Tensor, items: Tensor) -> Tensor:
        return (unit(users) * unit(items)).sum(-1)

    def matrix(self, users: Tensor, items: Tensor) -> Tensor:
        return unit(users) @ unit(items).mT

    def lookup(self, embeddings: Embeddings, users: Tensor, items: Tensor) -> Tensor:
        return embeddings.cosines(users, items)

    def ranker(self, embeddings: Embeddings) -> Ranker:
        return DotRanker(unit(embeddings.users()), unit(embeddings.items()))


class CosineDegree(Cosine):
    """Ranks by cosine / temperature + ln(degree), undoing the bias of in-batch negatives; trains as Cosine."""

    def __init__(self, temperature: float = 0.13) -> None:
        """
        Args:
            temperature: Usually the loss's own. A higher one favours popular items more.
        """
        super().__init__()
        require(temperature > 0, f"temperature must be above 0, not {temperature}.")
        self.temperature = temperature

    def ranker(self, embeddings: Embeddings) -> Ranker:
        degrees = F.pad(self.graph.item_degrees, (0, len(embeddings.items()) - self.graph.num_items))  # for new items
        log_degrees = degrees.clamp(min=1).to(embeddings.vectors.dtype).log()
        return DotRanker(unit(embeddings.users()) / self.temperature, unit(embeddings.items()), bias=log_degrees)
