from lightrec.models.base import Model
from lightrec.ranking.rankers import Ranker, popularity


class Popular(Model):
    """The items with the most training edges, for everyone. It has no parameters."""

    def ranker(self) -> Ranker:
        return popularity(self.graph)
