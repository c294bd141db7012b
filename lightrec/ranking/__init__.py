"""From a query to scores, and from scores to each user's top K."""

from lightrec.ranking.rankers import Ranker

__all__ = ["Ranker"]
