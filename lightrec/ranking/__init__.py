"""From a query to scores, and from scores to each user's top K."""

from lightrec.ranking.constraints import Constraints
from lightrec.ranking.query import Query
from lightrec.ranking.rankers import DotRanker, Ranker
from lightrec.ranking.validation import Validation

__all__ = ["Constraints", "DotRanker", "Query", "Ranker", "Validation"]
