"""From a ranking to the probability that a user takes an item in the next period."""

from dataclasses import dataclass
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from lightrec.data.orders import order_starts
from lightrec.data.trends import DAY, decay
from lightrec.ranking.query import Query

_PENALTY = 1.0  # on the weights of standardised values, against the summed log-likelihood
_LOW_SHARE = -10.0  # a log, below which shares fall slowly, or the other term would round their order away


class Evidence(NamedTuple):
    """What the probabilities of n items for each of m users rest on.

    Attributes:
        activity: How much and how lately each user was active, (m, a).
        shares: The log of each item's share of its shortlist's softmax, or minus infinity off the shortlist, (m, n).
        shortfalls: How far the first stage puts each item below the shortlist, as 0 or less, (m, n).
    """

    activity: Tensor
    shares: Tensor
    shortfalls: Tensor


@dataclass(frozen=True, eq=False)
class Calibration:
    """A logistic model that keeps the order of each list, and makes scores compare across users.

    An item's odds are the sum of two terms, one that rises with its share and one that falls with its shortfall.

    Attributes:
        half_lives: The days over which activity is counted.
        bounds: The least and the most activity that was met, beyond which nothing is extrapolated, (2, a).
        weights: For each term, the weights of the activity, (a, 2).
        biases: (2).
        slopes: For the shares and the shortfalls, (2). Both are positive.
        cold_items: How many items a user without a history takes in a period, given that the user comes.
    """

    half_lives: list[float]
    bounds: Tensor
    weights: Tensor
    biases: Tensor
    slopes: Tensor
    cold_items: float

    @classmethod
    def fitted(
        cls, evidence: Evidence, is_hit: Tensor, counts: Tensor, half_lives: list[float], cold_items: float
    ) -> "Calibration":
        """Maximise the likelihood of the hits (m, n), where each pair stands for so many, `counts` (m, n)."""
        spread, mean = torch.std_mean(evidence.activity, dim=0)
        spread, hits = spread.clamp(min=0.1), (counts * is_hit).sum()
        bounds = torch.stack(evidence.activity.aminmax(dim=0))
        weights = mean.new_zeros(len(mean), 2, requires_grad=True)
        biases = (hits / counts.sum()).log().add(mean.new_tensor([4.0, 0.0])).requires_grad_()
        slopes = mean.new_zeros(2, requires_grad=True)
        optimizer = torch.optim.LBFGS([weights, biases, slopes], max_iter=40, line_search_fn="strong_wolfe")

        def model() -> "Calibration":
            scaled = weights / spread[:, None]
            return cls(half_lives, bounds, scaled, biases - mean @ scaled, F.softplus(slopes) + 0.01, cold_items)

        def loss() -> Tensor:
            optimizer.zero_grad()
            misfit = F.binary_cross_entropy_with_logits(model().log_odds(evidence), is_hit.float(), counts)
            (value := (misfit * is_hit.numel() + _PENALTY * weights.square().sum()) / hits).backward()
            return value

        optimizer.step(loss)
        with torch.no_grad():
            return model()

    def log_odds(self, evidence: Evidence) -> Tensor:
        """Return the log-odds of each pair: (m, n)."""
        activity, shares, shortfalls = evidence
        shares = shares.clamp(min=_LOW_SHARE) - (_LOW_SHARE - shares).clamp(0, 1e30).log1p()
        return torch.logaddexp(self._term(0, activity, shares), self._term(1, activity, shortfalls))

    def off_shortlist(self, activity: Tensor, shortfalls: Tensor) -> Tensor:
        """Return the log-odds (m, n) of items that have no share, at less cost."""
        return self._term(1, activity, shortfalls)

    def _term(self, place: int, activity: Tensor, values: Tensor) -> Tensor:
        weights, bias, slope = (of.to(values.device)[..., place] for of in (self.weights, self.biases, self.slopes))
        return torch.addcmul((activity.clamp(*self.bounds.to(values.device)) @ weights + bias)[:, None], values, slope)

    def of_cold_users(self, scores: Tensor) -> Tensor:
        """Turn the fallback's scores (m, items) into probabilities, by sharing out the items that such a user takes."""
        shares = F.normalize(scores.clamp(min=0), p=1, dim=1)
        return -torch.expm1(-self.cold_items * shares)


def activity_of(query: Query, half_lives: list[float]) -> Tensor:
    """Describe how active each user is: (m, a).

    The values are the logs of decayed counts of events and orders, of the first and last one's age, and of the basket.
    """
    events = query.events
    users, is_start = events.users, order_starts(events)
    worth = torch.stack([decay(events, query.time, days) for days in half_lives], dim=1)
    worth = torch.cat([worth, worth * is_start[:, None]], dim=1)
    columns = [worth.new_zeros(len(query), worth.shape[1]).index_add_(0, users, worth)]
    if events.times is not None and query.time is not None:
        ends = torch.stack([events.offsets[:-1], events.offsets[1:] - 1], dim=1)
        columns.append((query.time - events.times[ends]).clamp(min=0) / DAY)
    in_basket = torch.zeros_like(query.users) if query.basket is None else query.basket.lengths
    return torch.cat([*columns, in_basket[:, None]], dim=1).log1p()
