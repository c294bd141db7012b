from lightrec.encoders.base import Encoder
from lightrec.ranking.rankers import Ranker, popularity


class Popular(Encoder):
    """The items with the most training edges, for everyone. It has no parameters."""

    def ranker(self) -> Ranker:
        return popularity(self.graph)
